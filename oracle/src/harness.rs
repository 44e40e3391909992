//! Plays a case step by step on every witness, and compares them after each run.

use std::io;
use std::ops::Range;
use std::panic::AssertUnwindSafe;

use rustc_hash::FxHashMap;
use rustix::mm::MprotectFlags;
use serde::{Deserialize, Serialize};
use sidexit_backend::case::{Case, Data, Expected, Run, Step};
use sidexit_backend::faults::Faults;
use sidexit_backend::ir::{Const, Entry, GlobalId, Unit};
use sidexit_backend::{Allocator, CompileError, CompiledUnit, Counter, Features, Jit, Options};

use crate::coverage::Recorder;
use crate::verdict::{Finding, RunResult, Symptom, Verdict};
use crate::witness::Witness;
use crate::witness::arena::{self, GuestMemory, PAGE};
use crate::witness::decode::{Decoded, Inspector};
use crate::witness::emulator::Emulator;
use crate::witness::interpreter::{Effort, Interpreter, Invalid, Limits};
use crate::witness::machine::{GATES, Machine, Placement, Trap, World};
use crate::witness::native::{self, Cpu};
use crate::witness::outcome::{Datum, Outcome};

/// How cases are checked.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Config {
    /// Planted faults, by name. They go to the back end unread.
    pub faults: Vec<String>,
    /// Whether the allocation verifier runs.
    pub verify: bool,
    /// The most steps that the interpreter takes in one run.
    pub max_steps: u64,
}

impl Default for Config {
    fn default() -> Config {
        Config { faults: Vec::new(), verify: true, max_steps: 10_000_000 }
    }
}

/// How to check one case.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Mode {
    pub emulate: bool,
    /// A case whose outcome depends on where a buffer lies counts as invalid.
    pub portable: bool,
    /// Whether the case may break the static rules. The compile checks its units again in any event.
    pub validate: bool,
    /// Lowers the step limit.
    pub max_steps: u64,
    /// Whether each run's result is kept as text.
    pub keep_results: bool,
}

impl Mode {
    pub const REPLAY: Mode =
        Mode { emulate: true, portable: false, validate: true, max_steps: u64::MAX, keep_results: true };
}

/// All that checking a case gave.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Report {
    pub verdict: Verdict,
    /// One for each run up to the first finding.
    pub runs: Vec<RunResult>,
    /// The runs that the CPU took.
    pub native_runs: u64,
    /// Whether Unicorn took all of them too.
    pub emulated: bool,
    pub ops_compiled: u64,
    /// By the interpreter.
    pub ops_executed: u64,
}

impl Report {
    pub(crate) fn of(verdict: Verdict) -> Report {
        Report { verdict, runs: Vec::new(), native_runs: 0, emulated: false, ops_compiled: 0, ops_executed: 0 }
    }
}

/// The back end and the three witnesses. Making one takes milliseconds, so keep it for many cases.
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
}

impl Harness {
    pub fn new(config: Config) -> io::Result<Harness> {
        let unknown = |name: &String| {
            io::Error::new(
                io::ErrorKind::InvalidInput,
                format!("no fault is named {name:?}; `sidexit faults` lists them"),
            )
        };
        let faults = config
            .faults
            .iter()
            .try_fold(Faults::default(), |faults, name| faults.with(name).ok_or_else(|| unknown(name)))?;
        let mut jit = Jit::with_linker(Options::default(), Placement::default())?;
        let (cpu, space) = (Cpu::new()?, jit.address_space());
        let memory = GuestMemory::native(space.context)?;
        let twin = memory.twin()?;
        *jit.linker_mut() = Placement::new(memory.base, cpu.gates());
        Ok(Harness {
            emulated: Machine { processor: Emulator::new(&space, &twin, cpu.gates())?, world: World::new(twin) },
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

    /// Puts another register allocator under test.
    pub fn set_allocator(&mut self, allocator: Box<dyn Allocator>) {
        self.jit.set_allocator(allocator);
    }

    /// Compiles and runs `case` on all three witnesses.
    pub fn check(&mut self, case: &Case) -> Report {
        self.check_in(case, Mode::REPLAY)
    }

    pub(crate) fn check_in(&mut self, case: &Case, mode: Mode) -> Report {
        let _span = tracing::debug_span!("case", ops = case.op_count()).entered();
        if let Some(Err(error)) = mode.validate.then(|| case.validate()) {
            return Report::of(Verdict::Invalid { line: error.line.0, cause: error.cause });
        }
        self.reset(case);
        let limits = Limits { max_steps: self.config.max_steps.min(mode.max_steps), portable: mode.portable };
        let report = Report { emulated: mode.emulate, ..Report::of(Verdict::Agreed) };
        let mut play =
            Play { case, limits, keep_results: mode.keep_results, report, frame_size: 0, units: FxHashMap::default() };
        for (index, step) in case.steps.iter().enumerate() {
            // The interpreter goes on past a finding, since an invalid case is never one.
            match self.step(&mut play, index, step) {
                Ok(None) => {}
                Ok(Some(finding)) => {
                    play.report.verdict = Verdict::Finding(Finding { step: index, line: step.line().0, ..finding })
                }
                Err(Invalid { line, cause }) => {
                    return Report { verdict: Verdict::Invalid { line: line.0, cause }, ..play.report };
                }
            }
        }
        play.report
    }

    pub(crate) fn reset(&mut self, case: &Case) {
        let mut options = case.settings.options.clone();
        (options.faults, options.verify) = (self.faults, self.config.verify);
        options.features.bmi2 &= Features::host().bmi2;
        self.jit.reset(options).expect("a valid case has a valid register file");
        self.jit.linker_mut().clear();
        self.interpreter.reset();
        self.interpreter.counts = case.settings.options.counters.then(FxHashMap::default);
        self.recorder.reset(case);
        self.native.world.reset(case.settings.nursery);
        self.emulated.world.reset(case.settings.nursery);
    }

    fn step<'a>(&mut self, play: &mut Play<'a>, index: usize, step: &'a Step) -> Result<Option<Finding>, Invalid> {
        let address = self
            .declare(step)
            .map_err(|error| Invalid { line: step.line(), cause: format!("the buffer cannot be mapped: {error}") })?;
        self.interpreter.declare(step, index, address);
        let undecided = play.report.verdict == Verdict::Agreed;
        match step {
            Step::Run(run) => {
                let outcome = undecided.then_some(&mut self.outcomes[0]);
                let (_, effort) =
                    self.interpreter.run(&play.case.steps, run, play.limits, &mut self.recorder, outcome)?;
                play.report.ops_executed += effort.ops;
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
            _ => Ok(None),
        }
    }

    /// Tells the back end and the machines of a step that is no code and no run. Gives the address of any data.
    pub(crate) fn declare(&mut self, step: &Step) -> io::Result<u64> {
        match *step {
            Step::Struct { parent, ref fields, .. } => _ = self.jit.declare_struct(parent, fields),
            Step::Invalidate { target, .. } => self.jit.invalidate(target),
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
            let (memory, position) = (&self.native.world.memory, self.jit.linker().buffers.len() - 1);
            let guard = place.end - memory.base;
            // Small buffers always fall on the same pages, so most cases change nothing here.
            if self.guard_pages.get(position) != Some(&guard) {
                let rest = self.guard_pages[..position].last().map_or(arena::BUFFERS.start, |last| last + PAGE)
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

    /// Hands a step's unit to the back end.
    pub(crate) fn compile_step(&mut self, step: &Step, unit: &Unit) -> Result<CompiledUnit, CompileError> {
        match step {
            Step::Loop { id, .. } => self.jit.compile_loop(*id, "", unit),
            Step::Bridge { guard, .. } => self.jit.compile_bridge(*guard, "", unit),
            Step::Osr(osr) => self.jit.compile_osr(osr.id, "", unit, osr.block, &osr.values),
            _ => unreachable!("the step compiles nothing"),
        }
    }

    fn compile(&mut self, play: &mut Play<'_>, step: &Step, unit: &Unit) -> Result<Option<Finding>, Invalid> {
        let over_limit = |cause: String| Err(Invalid { line: step.line(), cause });
        // An OSR copy may be far larger than its source.
        let limit_ms =
            2000 + (unit.ops.len() + unit.value_count()) as u64 * if let Step::Osr(_) = step { 20 } else { 1 };
        let found = |symptom: Symptom, message: String, detail: String| {
            Ok(Some(Finding { detail, ..Finding::new(symptom, message) }))
        };
        let compiled = match native::with_compile_limit(limit_ms, AssertUnwindSafe(|| self.compile_step(step, unit))) {
            Ok(Ok(_)) if self.jit.linker().is_overfull() => {
                return over_limit(format!("the case calls helpers in more than {GATES} ways"));
            }
            Ok(Ok(compiled)) => compiled,
            Ok(Err(error @ CompileError::OutOfCodeMemory)) => return over_limit(error.to_string()),
            Ok(Err(ref error @ CompileError::Osr(ref broken))) => {
                let rule =
                    if broken.token.is_some() { "a value is used where it is not defined" } else { &broken.cause };
                return found(Symptom::RejectedOsr, error.to_string(), rule.into());
            }
            Ok(Err(CompileError::Allocation(error))) => {
                let line = if error.line.0 == 0 { String::new() } else { format!(" for line {}", error.line.0) };
                return found(
                    Symptom::RejectedAllocation,
                    format!("the verifier rejects the allocation{line} {error}"),
                    error.likely_cause.into(),
                );
            }
            Ok(Err(error)) => {
                return found(
                    Symptom::CompilerPanic,
                    format!("the compiler refuses a valid unit: {error}"),
                    String::new(),
                );
            }
            Err(panic) => {
                let text = panic
                    .downcast_ref::<String>()
                    .map(String::as_str)
                    .or(panic.downcast_ref::<&str>().copied())
                    .unwrap_or("no message");
                return found(
                    Symptom::CompilerPanic,
                    format!("the compiler panics: {text}"),
                    text.replace(|c: char| c.is_ascii_digit(), ""),
                );
            }
        };
        play.report.ops_compiled += unit.ops.len() as u64;
        play.frame_size = play.frame_size.max(compiled.frame_size);
        self.code.resize(compiled.code_size as usize, 0);
        self.jit.read_code(compiled.address, &mut self.code);
        match self.inspector.inspect(&self.code, |instruction| self.recorder.instruction(instruction)) {
            Decoded::Emulable => {}
            Decoded::NotEmulable(mnemonic) => {
                tracing::info!(?mnemonic, "Unicorn sits this case out");
                play.report.emulated = false;
            }
            Decoded::Malformed(offset, cause) => {
                return found(
                    Symptom::Undecodable,
                    format!("at offset {offset:#x} of the unit's code, {cause}"),
                    String::new(),
                );
            }
        }
        Ok(None)
    }

    fn run(&mut self, play: &mut Play<'_>, run: &Run, effort: Effort) -> Option<Finding> {
        let ([reference, on_cpu, on_unicorn], names) = (&mut self.outcomes, &play.case.names);
        self.jit.drain_written(|range| self.stale.push(range));
        if self.stale.len() > 16 {
            let hull = self.stale.drain(..).reduce(|a, b| a.start.min(b.start)..a.end.max(b.end));
            self.stale.extend(hull);
        }
        let judge = |ran: Result<(), Trap>, seen: &Outcome| {
            ran.err().or_else(|| Some(Trap::new(Symptom::WrongResult, reference.difference(seen, names)?)))
        };
        let emulated = play.report.emulated.then(|| {
            self.stale.drain(..).for_each(|range| self.emulated.processor.forget(range));
            let ran = tracing::debug_span!("unicorn")
                .in_scope(|| self.emulated.run(&self.jit, run, effort, play.frame_size, on_unicorn));
            (Witness::Unicorn, judge(ran, on_unicorn))
        });
        let ran = tracing::debug_span!("native")
            .in_scope(|| self.native.run(&self.jit, run, effort, play.frame_size, on_cpu));
        let native = (Witness::Native, judge(ran, on_cpu).or_else(|| wrong_count(&self.jit, &self.interpreter)));
        let machines = || [Some(&native), emulated.as_ref()].into_iter().flatten();

        play.report.native_runs += 1;
        if play.keep_results {
            let witnesses = [Witness::Interpreter].into_iter().chain(machines().map(|machine| machine.0)).collect();
            let exit = names.exit(reference.exit.expect("the interpreter has left"));
            play.report.runs.push(RunResult {
                exit,
                values: reference.values.iter().map(Datum::to_string).collect(),
                witnesses,
            });
        }
        // Unicorn sees more than the CPU, so its symptom is the more telling one.
        let Some(symptom) = machines().filter_map(|machine| machine.1.as_ref()).next_back().map(|trap| trap.symptom)
        else {
            return unmet_expectation(run, reference, play.case, self.jit.linker());
        };
        let told = |(witness, trap): &(Witness, Option<Trap>)| {
            format!("{witness}: {}", trap.as_ref().map_or("agrees with the interpreter", |trap| &trap.cause))
        };
        let same = |a: &Trap, b: &Trap| {
            a.cause == b.cause && (symptom != Symptom::WrongResult || on_cpu.agrees_with_peer(on_unicorn))
        };
        let message = match (&native.1, &emulated) {
            (Some(cpu), Some((_, Some(unicorn)))) if same(cpu, unicorn) => format!("native and unicorn: {}", cpu.cause),
            _ => machines().map(told).collect::<Vec<_>>().join("; "),
        };
        let machines = machines().map(|(witness, trap)| (*witness, trap.is_none())).collect();
        self.emulator_trap = emulated.and_then(|machine| machine.1);
        Some(Finding { machines, ..Finding::new(symptom, message) })
    }
}

/// Compares the debug counters, which the CPU has counted in, with the interpreter's counts.
fn wrong_count(jit: &Jit<Placement>, interpreter: &Interpreter) -> Option<Trap> {
    let expected = interpreter.counts.as_ref()?;
    let loops = expected.keys().filter_map(|counter| if let Counter::Entry(id) = counter { Some(*id) } else { None });
    let counted: FxHashMap<Counter, u64> = loops.flat_map(|id| jit.counters(id)).collect();
    // A loop that never ran may have labels that others jump to, and its counters are not asked for.
    let is_wrong = |counter: &&Counter| {
        counted
            .get(counter)
            .map_or(matches!(counter, Counter::Entry(_)), |count| *count != expected.get(counter).copied().unwrap_or(0))
    };
    let wrong = expected.keys().chain(counted.keys()).find(is_wrong)?;
    Some(Trap::new(
        Symptom::WrongResult,
        format!("the debug counter {wrong:?} is {:?}, not {:?}", counted.get(wrong), expected.get(wrong)),
    ))
}

fn unmet_expectation(run: &Run, outcome: &Outcome, case: &Case, placement: &Placement) -> Option<Finding> {
    let (exit, expected) = run.expect.as_ref()?;
    let meets = |(&expected, &datum): (&Expected, &Datum)| match (expected, datum) {
        (Expected::Anything, _) | (Expected::Hole, Datum::Hole) | (Expected::AnyNan, Datum::AnyNan(_)) => true,
        (Expected::NonNull, Datum::Object(_) | Datum::Token) => true,
        (Expected::AnyNan, Datum::Bits(seen)) => seen.is_nan(),
        (Expected::Bits(constant), Datum::Bits(seen)) => constant == seen,
        (Expected::Global(id), Datum::Object(number)) => {
            placement.fixed.get(number as usize).is_some_and(|fixed| fixed.0 == id)
        }
        (Expected::Global(id), Datum::Bits(seen)) => {
            placement.address(id).is_some_and(|address| seen == Const::from(address as i64))
        }
        _ => false,
    };
    if outcome.exit == Some(*exit)
        && expected.len() == outcome.values.len()
        && expected.iter().zip(&outcome.values).all(meets)
    {
        return None;
    }
    let values: Vec<String> = expected.iter().map(|&value| case.names.expected(value)).collect();
    let message = format!(
        "expected {} [{}], and every witness gives {}",
        case.names.exit(*exit),
        values.join(", "),
        outcome.summary(&case.names)
    );
    Some(Finding::new(Symptom::UnmetExpectation, message))
}
