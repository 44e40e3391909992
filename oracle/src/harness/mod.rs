//! Plays a case step by step on every witness, and compares them after each run.

#[cfg(test)]
mod broken_code;
mod compare;
mod compile;
mod config;
mod data;
mod measure;
mod own_runtime;
mod subjects;

use std::io;

use rustc_hash::FxHashMap;
use sidexit_backend::{Allocator, Jit};
use sidexit_ir::case::{Case, Run, Step};
use sidexit_ir::{Entry, Faults, Line, Target, Unit};

use crate::coverage::Recorder;
use crate::isa::Inspector;
use crate::machine::arena::{self, GuestMemory};
use crate::machine::code::CodeMemory;
use crate::machine::{Budget, Image, Machine, Placement, World};
use crate::outcome::Outcome;
use crate::subject::{self, Connection, Listener, Progress, Refusal, Subject, Support};
use crate::verdict::{Evidence, Finding, Trap, Verdict};
use crate::witness::emulator::Emulator;
use crate::witness::interpreter::{Interpreter, Invalid, Limits};
use crate::witness::native::Cpu;
pub(crate) use compile::Compiling;
pub(crate) use config::Mode;
pub use config::{Config, Report};
use measure::Meter;
pub(crate) use measure::{Figures, Measured, Method};
use subjects::Subjects;

/// Room on the stack for what is not a unit's frame.
const STACK_SLACK: u64 = 256;
/// What a frame is taken to need if its subject does not say.
const ASSUMED_FRAME: u32 = 1024;
/// So much more is then poisoned, since spilled vectors can make one frame far larger.
const ASSUMED_SLACK: u64 = 4096;

/// The subjects and the three witnesses. Making one takes milliseconds, so keep it for many cases.
///
/// A subject and the code that it makes both run in this process. The code's crashes and hangs are
/// caught and become findings, as do the compiler's panics, but wrong code can still write to any
/// of the process's memory. If the compiler aborts, so does the process, and if it hangs, the
/// process ends with `SIGXCPU`. The `sidexit` command keeps all that in worker processes.
pub struct Harness {
    // The machines point into the image's memory, so they are dropped before it.
    pub(crate) emulated: Machine<Emulator>,
    pub(crate) native: Machine<Cpu>,
    pub(crate) image: Image,
    pub(crate) subjects: Subjects,
    pub(crate) interpreter: Interpreter,
    pub(crate) config: Config,
    pub(crate) recorder: Recorder,
    /// The interpreter's, the CPU's and Unicorn's, for the last run.
    pub(crate) outcomes: [Outcome; 3],
    /// Where Unicorn stopped, if the last run trapped there.
    pub(crate) emulator_trap: Option<Trap>,
    pub(crate) listener: Option<Box<Listener>>,
    /// There while a case is measured.
    meter: Option<Meter>,
    faults: Faults,
    inspector: Inspector,
    code: Vec<u8>,
    /// The unmapped pages among the buffers, in rising order.
    guard_pages: Vec<u64>,
}

/// One case being played.
struct Play<'a> {
    case: &'a Case,
    limits: Limits,
    max_compile_ms: u64,
    keep_results: bool,
    report: Report,
    /// The largest so far, if the subject describes its units.
    frame_size: Option<u32>,
    units: FxHashMap<Entry, &'a Unit>,
    /// The offset of the last debug counter that has been cleared for Unicorn.
    last_counter: u64,
}

impl Play<'_> {
    fn leave_out_unicorn(&mut self, instruction: &str) {
        if std::mem::take(&mut self.report.emulated) {
            tracing::info!(instruction, "Unicorn sits this case out");
        }
    }

    fn is_undecided(&self) -> bool {
        self.report.verdict == Verdict::Agreed
    }
}

impl Harness {
    pub fn new(config: Config) -> io::Result<Harness> {
        let mut faults = Faults::default();
        for name in &config.faults {
            faults = faults.with(name).ok_or_else(|| {
                let cause = format!("no fault is named {name:?}; `sidexit faults` lists them");
                io::Error::new(io::ErrorKind::InvalidInput, cause)
            })?;
        }
        let cpu = Cpu::new()?;
        let code = CodeMemory::new()?;
        let memory = GuestMemory::native(code.views.context())?;
        let twin = memory.twin()?;
        let image = Image::new(code, Placement::new(memory.base, cpu.gates()));
        let target = config.target.unwrap_or(Target::HOST);
        let emulator = Emulator::new(target, image.code.range(), &twin, cpu.gates())?;
        Ok(Harness {
            emulated: Machine { processor: emulator, world: World::new(twin) },
            native: Machine { processor: cpu, world: World::new(memory) },
            subjects: Subjects::new(subject::built_in(&image)?),
            image,
            interpreter: Interpreter::default(),
            config,
            recorder: Recorder::default(),
            outcomes: Default::default(),
            emulator_trap: None,
            listener: None,
            meter: None,
            faults,
            inspector: Inspector::default(),
            code: Vec::new(),
            guard_pages: Vec::new(),
        })
    }

    /// Puts another register allocator under test, in place of all that the option `allocator`
    /// names.
    pub fn set_allocator(&mut self, allocator: Box<dyn Allocator>) {
        let mut subjects = self.subjects.all_mut().iter_mut();
        let back_end = subjects.find_map(|subject| subject.stages_mut(&self.image));
        back_end.expect("our back end is built in").set_allocator(allocator);
    }

    /// Lets cases and [`Config::subject`] name another compiler.
    pub fn add_subject(&mut self, subject: Box<dyn Subject>) {
        self.subjects.add(subject);
    }

    /// Adds a subject that is our back end behind `pass`, and is given the same cases.
    #[doc(hidden)]
    pub fn add_pass(&mut self, name: &'static str, pass: subject::Pass) -> io::Result<()> {
        let subject = subject::AfterPass::new(name, pass, &self.image)?;
        self.add_subject(Box::new(subject));
        Ok(())
    }

    pub(crate) fn add_adapter(&mut self, adapter: Option<&Connection>) {
        if let Some(adapter) = adapter {
            self.subjects.add_in_front(adapter.subject());
        }
    }

    /// Says what to install, if the configured subject lacks its compiler.
    pub(crate) fn check_installed(&self) -> Result<(), String> {
        self.subjects.check_installed(&self.config.settings())
    }

    /// The version and the options of the subject that `settings` name.
    pub(crate) fn describe(
        &self,
        settings: &sidexit_ir::case::Settings,
    ) -> Result<(Option<String>, Support), String> {
        Ok((self.subjects.version(settings), self.subjects.support_for(settings)?))
    }

    /// The subject of the case that was checked last.
    pub(crate) fn subject(&self) -> &dyn Subject {
        self.subjects.present()
    }

    /// What that subject supports on that case's target.
    pub(crate) fn support(&self) -> &Support {
        self.subjects.support()
    }

    /// That subject's stages, if it has stage evidence.
    pub(crate) fn back_end(&self) -> Option<&Jit<Placement>> {
        self.subject().stages()
    }

    pub(crate) fn back_end_mut(&mut self) -> Option<&mut Jit<Placement>> {
        self.subjects.present_mut().stages_mut(&self.image)
    }

    /// The case that was checked last, in its compiler's own terms.
    #[doc(hidden)]
    pub fn listing(&self) -> String {
        self.subject().listing()
    }

    /// Compiles `case` and runs it on every witness. The CPU is one only for its own target.
    pub fn check(&mut self, case: &Case) -> Report {
        self.check_in(&self.config.imposed_on(case), Mode::REPLAY)
    }

    /// The configuration has been imposed on `case`.
    pub(crate) fn check_in(&mut self, case: &Case, mode: Mode) -> Report {
        let report = self.play(case, mode);
        // A user or the out-of-memory killer may have ended an adapter. If the case did, it will
        // do so again.
        match report.verdict.finding() {
            Some(finding) if finding.evidence == Evidence::Killed => self.play(case, mode),
            _ => report,
        }
    }

    fn play(&mut self, case: &Case, mode: Mode) -> Report {
        let _span = tracing::debug_span!("case", ops = case.op_count()).entered();
        if mode.validate
            && let Err(error) = case.validate()
        {
            return Report::of(Verdict::Invalid { line: error.line.0, cause: error.cause });
        }
        if let Err(Invalid { line, cause }) = self.reset(case) {
            return Report::of(Verdict::Invalid { line: line.0, cause });
        }
        let capabilities = self.support().capabilities;
        let has_code = !capabilities.interprets_only && !capabilities.runs_its_code;
        let max_steps = self.config.max_steps.min(mode.max_steps);
        let mut play = Play {
            case,
            limits: Limits { max_steps, portable: mode.portable },
            max_compile_ms: mode.max_compile_ms,
            keep_results: mode.keep_results,
            report: Report {
                native: has_code && case.settings.options.target == Target::HOST,
                emulated: has_code && mode.emulate,
                ran_in_subject: capabilities.runs_its_code,
                ..Report::of(Verdict::Agreed)
            },
            frame_size: None,
            units: FxHashMap::default(),
            last_counter: 0,
        };
        // The interpreter goes on past a finding, since an invalid case is never one.
        for (index, step) in case.steps.iter().enumerate() {
            if let Some(listener) = &self.listener {
                listener(Progress::Step(index));
            }
            match self.step(&mut play, index, step) {
                Ok(None) => {}
                Ok(Some(finding)) => {
                    let placed = Finding { step: index, line: step.line().0, ..finding };
                    play.report.verdict = Verdict::Finding(placed);
                }
                Err(Invalid { line, cause }) => {
                    play.report.verdict = Verdict::Invalid { line: line.0, cause };
                    break;
                }
            }
        }
        play.report
    }

    /// Gets ready for `case`, if its subject can take it.
    pub(crate) fn reset(&mut self, case: &Case) -> Result<(), Invalid> {
        self.subjects.choose(case)?;
        let capabilities = self.support().capabilities;
        let mut settings = case.settings.clone();
        settings.options.verify = self.config.verify;
        if capabilities.stage_evidence {
            settings.options.faults = self.faults;
        }
        let target = settings.options.target;
        self.image.reset(target);
        self.subjects.present_mut().reset(&settings);
        self.interpreter.reset();
        self.interpreter.counts =
            (settings.options.counters && capabilities.counters).then(FxHashMap::default);
        self.recorder.reset(case);
        self.native.world.reset(&settings, capabilities.stack_maps);
        self.emulated.world.reset(&settings, capabilities.stack_maps);
        let Machine { processor, world } = &mut self.emulated;
        processor
            .reset(target, &world.memory)
            .map_err(|error| Invalid { line: Line::default(), cause: error.to_string() })
    }

    fn step<'a>(
        &mut self,
        play: &mut Play<'a>,
        index: usize,
        step: &'a Step,
    ) -> Result<Option<Finding>, Invalid> {
        let address = self.declare(step).map_err(|error| Invalid {
            line: step.line(),
            cause: format!("the buffer cannot be mapped: {error}"),
        })?;
        let lent = self.declare_in_subject(play, step);
        self.interpreter.declare(step, index, lent.clone().ok().flatten().unwrap_or(address));
        if let Err(refusal) = lent {
            return judged(refusal, step);
        }
        match step {
            Step::Run(run) => self.run_step(play, step, run),
            _ if !play.is_undecided() => Ok(None),
            Step::Loop { .. } | Step::Bridge { .. } => {
                let (entry, unit) = step.unit().expect("the step has a unit");
                play.units.insert(entry, unit);
                self.compile(play, step, unit)
            }
            Step::Osr(osr) => self.compile(play, step, play.units[&osr.source]),
            Step::Invalidate { .. } => self.compile(play, step, &Unit::default()),
            _ => Ok(None),
        }
    }

    fn run_step(
        &mut self,
        play: &mut Play<'_>,
        step: &Step,
        run: &Run,
    ) -> Result<Option<Finding>, Invalid> {
        let reference = play.is_undecided().then_some(&mut self.outcomes[0]);
        let (_, effort) = self.interpreter.run(
            &play.case.steps,
            run,
            play.limits,
            &mut self.recorder,
            reference,
        )?;
        play.report.ops_executed += effort.ops;
        let frame_size = play.frame_size.unwrap_or(ASSUMED_FRAME);
        let mut stack = STACK_SLACK + (u64::from(frame_size) + 16) * effort.deepest as u64;
        if stack > arena::MAX_FRAME_BYTES {
            let cause = format!(
                "{} frames of up to {frame_size} bytes pass the limit of {} MiB of stack",
                effort.deepest,
                arena::MAX_FRAME_BYTES >> 20
            );
            return Err(Invalid { line: step.line(), cause });
        }
        if !play.is_undecided() {
            return Ok(None);
        }
        if play.frame_size.is_none() {
            stack += ASSUMED_SLACK;
        }
        let budget = Budget { work: effort.work, stack };
        self.compare(play, step, run, budget).or_else(|refusal| judged(refusal, step))
    }
}

/// A refusal is a finding, or else it makes the case invalid.
fn judged(refusal: Refusal, step: &Step) -> Result<Option<Finding>, Invalid> {
    refusal.into_finding().map(Some).map_err(|cause| Invalid { line: step.line(), cause })
}
