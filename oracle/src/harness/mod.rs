//! Plays a case step by step on every witness, and compares them after each run.

mod compare;
mod compile;
mod config;

use std::io;
use std::ops::Range;

use rustc_hash::FxHashMap;
use rustix::mm::MprotectFlags;
use sidexit_backend::{Allocator, Features, Jit, Options, Target};
use sidexit_ir::case::{Case, Data, Settings, Step};
use sidexit_ir::faults::Faults;
use sidexit_ir::{Entry, GlobalId, Line, Unit};

use crate::coverage::Recorder;
use crate::generate::{Aim, Generator};
use crate::outcome::Outcome;
use crate::subject::{self, OWN_NAME, Subject, Support};
use crate::verdict::{Finding, Verdict};
use crate::witness::arena::{self, GuestMemory, PAGE};
use crate::witness::decode::Inspector;
use crate::witness::emulator::Emulator;
use crate::witness::interpreter::{Interpreter, Invalid, Limits};
use crate::witness::machine::{Foreign, Machine, Placement, Trap, World, stack_needed};
use crate::witness::native::Cpu;
pub(crate) use config::Mode;
pub use config::{Config, Report};

/// How much stack is poisoned for a frame whose size another compiler keeps to itself.
const FOREIGN_FRAME: u32 = 1024;

/// The subjects and the three witnesses. Making one takes milliseconds, so keep it for many cases.
///
/// Compiled code runs in this process. Its crashes and hangs are caught and become findings, as do
/// the compiler's panics. If the compiler itself hangs, the process ends with `SIGXCPU`.
pub struct Harness {
    // The machines point into the back end's memory, so they are dropped before it.
    pub(crate) emulated: Machine<Emulator>,
    pub(crate) native: Machine<Cpu>,
    pub(crate) jit: Jit<Placement>,
    pub(crate) interpreter: Interpreter,
    pub(crate) config: Config,
    pub(crate) recorder: Recorder,
    /// The interpreter's, the CPU's and Unicorn's, for the last run.
    pub(crate) outcomes: [Outcome; 3],
    /// Where Unicorn stopped, if the last run trapped there.
    pub(crate) emulator_trap: Option<Trap>,
    subjects: Vec<(Box<dyn Subject>, Support)>,
    /// The position of the present case's subject.
    subject: usize,
    faults: Faults,
    inspector: Inspector,
    code: Vec<u8>,
    /// The unmapped pages among the buffers, in rising order.
    guard_pages: Vec<u64>,
    /// Code written since Unicorn last ran.
    stale: Vec<Range<u64>>,
}

/// One case being played.
struct Play<'a> {
    case: &'a Case,
    limits: Limits,
    keep_results: bool,
    report: Report,
    frame_size: u32,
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
}

impl Harness {
    pub fn new(config: Config) -> io::Result<Harness> {
        let unknown = |name: &String| {
            io::Error::new(
                io::ErrorKind::InvalidInput,
                format!("no fault is named {name:?}; `sidexit faults` lists them"),
            )
        };
        let faults = config.faults.iter().try_fold(Faults::default(), |faults, name| {
            faults.with(name).ok_or_else(|| unknown(name))
        })?;
        let mut jit = Jit::with_linker(Options::default(), Placement::default())?;
        let (cpu, space) = (Cpu::new()?, jit.address_space());
        let memory = GuestMemory::native(space.context)?;
        let twin = memory.twin()?;
        *jit.linker_mut() = Placement::new(memory.base, cpu.gates());
        let emulator =
            Emulator::new(config.target.unwrap_or(Target::HOST), &space, &twin, cpu.gates())?;
        let subjects =
            subject::built_in(&mut jit).into_iter().map(|subject| (subject.support(), subject));
        Ok(Harness {
            subjects: subjects.map(|(support, subject)| (subject, support)).collect(),
            subject: 0,
            emulated: Machine { processor: emulator, world: World::new(twin) },
            native: Machine { processor: cpu, world: World::new(memory) },
            jit,
            interpreter: Interpreter::default(),
            config,
            recorder: Recorder::default(),
            outcomes: Default::default(),
            emulator_trap: None,
            faults,
            inspector: Inspector::default(),
            code: Vec::new(),
            guard_pages: Vec::new(),
            stale: Vec::new(),
        })
    }

    /// Puts another register allocator under test, in place of all that the option `allocator` names.
    pub fn set_allocator(&mut self, allocator: Box<dyn Allocator>) {
        self.jit.set_allocator(allocator);
    }

    /// Lets cases and [`Config::subject`] name another compiler.
    pub fn add_subject(&mut self, subject: Box<dyn Subject>) {
        let support = subject.support();
        self.subjects.push((subject, support));
    }

    /// A generator for the configured target and subject, if the subject exists and has that target and those options.
    pub fn generator(&self) -> io::Result<Generator> {
        self.aim()
            .map(Generator::aimed)
            .map_err(|cause| io::Error::new(io::ErrorKind::InvalidInput, cause))
    }

    pub(crate) fn aim(&self) -> Result<Aim, String> {
        let mut settings = Settings::default();
        settings.retarget(Target::HOST);
        self.config.impose(&mut settings);
        let support = self.subjects[self.subject_for(&settings)?].1.clone();
        Ok(Aim { settings, support })
    }

    /// The position of the subject that `settings` name, if it takes them.
    fn subject_for(&self, settings: &Settings) -> Result<usize, String> {
        let (name, names) = (
            settings.subject.as_deref().unwrap_or(OWN_NAME),
            self.subjects.iter().map(|known| known.0.name()),
        );
        let unknown = || {
            format!(
                "no subject is named {name}; there are {}",
                names.clone().collect::<Vec<_>>().join(", ")
            )
        };
        let position = names.clone().position(|known| known == name).ok_or_else(unknown)?;
        self.subjects[position]
            .1
            .check_settings(settings)
            .map_err(|cause| format!("the subject {name} {cause}"))?;
        Ok(position)
    }

    /// The subject of the case that was checked last.
    pub(crate) fn subject(&self) -> (&dyn Subject, &Support) {
        let (subject, support) = &self.subjects[self.subject];
        (&**subject, support)
    }

    /// Compiles `case` and runs it on every witness. The CPU is one only for its own target.
    pub fn check(&mut self, case: &Case) -> Report {
        self.check_in(&self.config.imposed_on(case), Mode::REPLAY)
    }

    /// The configuration has been imposed on `case`.
    pub(crate) fn check_in(&mut self, case: &Case, mode: Mode) -> Report {
        let _span = tracing::debug_span!("case", ops = case.op_count()).entered();
        if let Some(Err(error)) = mode.validate.then(|| case.validate()) {
            return Report::of(Verdict::Invalid { line: error.line.0, cause: error.cause });
        }
        if let Err(Invalid { line, cause }) = self.reset(case) {
            return Report::of(Verdict::Invalid { line: line.0, cause });
        }
        let native = case.settings.options.target == Target::HOST;
        let mut play = Play {
            case,
            limits: Limits {
                max_steps: self.config.max_steps.min(mode.max_steps),
                portable: mode.portable,
            },
            keep_results: mode.keep_results,
            report: Report { native, emulated: mode.emulate, ..Report::of(Verdict::Agreed) },
            frame_size: if case.settings.subject.is_some() { FOREIGN_FRAME } else { 0 },
            units: FxHashMap::default(),
            last_counter: 0,
        };
        for (index, step) in case.steps.iter().enumerate() {
            // The interpreter goes on past a finding, since an invalid case is never one.
            match self.step(&mut play, index, step) {
                Ok(None) => {}
                Ok(Some(finding)) => {
                    play.report.verdict =
                        Verdict::Finding(Finding { step: index, line: step.line().0, ..finding })
                }
                Err(Invalid { line, cause }) => {
                    return Report {
                        verdict: Verdict::Invalid { line: line.0, cause },
                        ..play.report
                    };
                }
            }
        }
        play.report
    }

    /// Gets ready for `case`, if its subject can take it.
    pub(crate) fn reset(&mut self, case: &Case) -> Result<(), Invalid> {
        let (settings, unplaced) =
            (&case.settings, |cause: String| Invalid { line: Line::default(), cause });
        self.subject = self.subject_for(settings).map_err(unplaced)?;
        let ((subject, support), is_foreign) =
            (&mut self.subjects[self.subject], settings.subject.is_some());
        if is_foreign {
            let named = |error: Invalid| Invalid {
                cause: format!("the subject {} {}", subject.name(), error.cause),
                ..error
            };
            support.check_steps(case).map_err(named)?;
        }
        subject.reset(settings);
        let mut options = settings.options.clone();
        (options.faults, options.verify) = (self.faults, self.config.verify);
        options.features.bmi2 &= Features::host().bmi2 || Target::HOST != Target::X86_64;
        self.jit.reset(options).expect("a valid case has a valid register file");
        self.jit.linker_mut().clear();
        self.jit.linker_mut().foreign = is_foreign.then(Foreign::default);
        self.interpreter.reset();
        self.interpreter.counts =
            (settings.options.counters && !is_foreign).then(FxHashMap::default);
        self.recorder.reset(case);
        self.native.world.reset(settings);
        let Machine { processor, world } = &mut self.emulated;
        world.reset(settings);
        processor
            .reset(settings.options.target, is_foreign, &world.memory)
            .map_err(|error| unplaced(error.to_string()))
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
        self.interpreter.declare(step, index, address);
        let undecided = play.report.verdict == Verdict::Agreed;
        match step {
            Step::Run(run) => {
                let outcome = undecided.then_some(&mut self.outcomes[0]);
                let (_, effort) = self.interpreter.run(
                    &play.case.steps,
                    run,
                    play.limits,
                    &mut self.recorder,
                    outcome,
                )?;
                play.report.ops_executed += effort.ops;
                if stack_needed(play.frame_size, effort) > arena::MAX_FRAME_BYTES {
                    let (depth, size, limit) =
                        (effort.deepest, play.frame_size, arena::MAX_FRAME_BYTES >> 20);
                    let cause = format!(
                        "{depth} frames of up to {size} bytes pass the limit of {limit} MiB of stack"
                    );
                    return Err(Invalid { line: step.line(), cause });
                }
                Ok(undecided.then(|| self.run(play, run, effort)).flatten())
            }
            Step::Loop { .. } | Step::Bridge { .. } | Step::Osr(_) if undecided => {
                play.units.extend(step.unit());
                let unit = if let Step::Osr(osr) = step {
                    play.units[&osr.source]
                } else {
                    step.unit().expect("the step has a unit").1
                };
                self.compile(play, step, unit)
            }
            Step::Invalidate { .. } if undecided => self.compile(play, step, &Unit::default()),
            _ => Ok(None),
        }
    }

    /// Tells the back end and the machines of a step that is no code and no run. Gives the address of any data.
    pub(crate) fn declare(&mut self, step: &Step) -> io::Result<u64> {
        match *step {
            Step::Struct { parent, ref fields, .. } => _ = self.jit.declare_struct(parent, fields),

            Step::Answers { function, ref answers, .. } => {
                self.native.world.set_answers(function, answers);
                self.emulated.world.set_answers(function, answers);
            }
            Step::Data { id, data, .. } => return self.add_data(id, data),
            _ => {}
        }
        Ok(0)
    }

    fn add_data(&mut self, id: GlobalId, data: Data) -> io::Result<u64> {
        let size = match data {
            Data::Buffer(size) => size,
            _ => data
                .object()
                .and_then(|(class, len)| self.jit.layouts().size_of(class, len))
                .expect("the case is valid"),
        };
        let place = self.jit.linker_mut().place(id, data, size);
        if let Data::Buffer(_) = data {
            let (memory, position) =
                (&self.native.world.memory, self.jit.linker().buffers.len() - 1);
            let guard = place.end - memory.base;
            // Small buffers always fall on the same pages, so most cases change nothing here.
            if self.guard_pages.get(position) != Some(&guard) {
                let rest = self.guard_pages[..position]
                    .last()
                    .map_or(arena::BUFFERS.start, |last| last + PAGE)
                    ..arena::BUFFERS.end;
                memory.arena.protect(rest, MprotectFlags::READ | MprotectFlags::WRITE)?;
                memory.arena.protect(guard..guard + PAGE, MprotectFlags::empty())?;
                self.guard_pages.truncate(position);
                self.guard_pages.push(guard);
            }
        }
        self.native.world.add_data(place.clone(), data);
        self.emulated.world.add_data(place.clone(), data);
        Ok(place.start)
    }
}
