//! Runs compiled code on the machines, and compares what they leave with the interpreter's outcome.

use rustc_hash::FxHashMap;
use sidexit_backend::{Counter, Jit};
use sidexit_ir::Const;
use sidexit_ir::case::{Case, Expected, Run, Step};

use super::{Harness, Play};
use crate::outcome::{Datum, Outcome};
use crate::verdict::{Finding, RunResult, Symptom};
use crate::witness::Witness;
use crate::witness::arena::GuestMemory;
use crate::witness::interpreter::Effort;
use crate::witness::machine::{Machine, Placement, Processor, Trap};

/// One run, and all that the interpreter expects of it.
struct Trial<'a> {
    jit: &'a Jit<Placement>,
    case: &'a Case,
    run: &'a Run,
    effort: Effort,
    frame_size: u32,
    reference: &'a Outcome,
    counts: Option<&'a FxHashMap<Counter, u64>>,
}

impl Harness {
    pub(super) fn run(
        &mut self,
        play: &mut Play<'_>,
        run: &Run,
        effort: Effort,
    ) -> Option<Finding> {
        self.catch_up(play);
        let ([reference, on_cpu, on_unicorn], case) = (&mut self.outcomes, play.case);
        let counts = self.interpreter.counts.as_ref();
        let trial = Trial {
            jit: &self.jit,
            case,
            run,
            effort,
            frame_size: play.frame_size,
            reference,
            counts,
        };
        let emulated = play.report.emulated.then(|| {
            tracing::debug_span!("unicorn").in_scope(|| trial.on(&mut self.emulated, on_unicorn))
        });
        self.emulated
            .processor
            .unemulable()
            .into_iter()
            .for_each(|instruction| play.leave_out_unicorn(instruction));
        let emulated = emulated.filter(|_| play.report.emulated);
        let native = play.report.native.then(|| {
            tracing::debug_span!("native").in_scope(|| trial.on(&mut self.native, on_cpu))
        });
        let machines = || {
            [(Witness::Native, &native), (Witness::Unicorn, &emulated)]
                .into_iter()
                .filter_map(|(witness, ran)| Some((witness, ran.as_ref()?.as_ref().err())))
        };
        play.report.machine_runs += u64::from(machines().next().is_some());
        if play.keep_results {
            play.report.runs.push(RunResult {
                exit: case.names.exit(reference.exit.expect("the interpreter has left")),
                values: reference.values.iter().map(Datum::to_string).collect(),
                witnesses: [Witness::Interpreter]
                    .into_iter()
                    .chain(machines().map(|machine| machine.0))
                    .collect(),
            });
        }
        // Unicorn sees more than the CPU, so its symptom is the more telling one.
        let Some(symptom) =
            machines().filter_map(|machine| machine.1).next_back().map(|trap| trap.symptom)
        else {
            return unmet_expectation(run, reference, case, self.jit.linker());
        };
        let told = |(witness, trap): (Witness, Option<&Trap>)| {
            format!("{witness}: {}", trap.map_or("agrees with the interpreter", |trap| &trap.cause))
        };
        let same = |a: &Trap, b: &Trap| {
            a.cause == b.cause
                && (symptom != Symptom::WrongResult || on_cpu.agrees_with_peer(on_unicorn))
        };
        let message = match (&native, &emulated) {
            (Some(Err(cpu)), Some(Err(unicorn))) if same(cpu, unicorn) => {
                format!("native and unicorn: {}", cpu.cause)
            }
            _ => machines().map(told).collect::<Vec<_>>().join("; "),
        };
        let machines = machines().map(|(witness, trap)| (witness, trap.is_none())).collect();
        self.emulator_trap = emulated.and_then(Result::err);
        Some(Finding { machines, ..Finding::new(symptom, message) })
    }

    /// Tells Unicorn of the code and the counters that are new since it last ran.
    fn catch_up(&mut self, play: &mut Play<'_>) {
        self.jit.drain_written(|range| self.stale.push(range));
        if self.stale.len() > 16 {
            let hull = self.stale.drain(..).reduce(|a, b| a.start.min(b.start)..a.end.max(b.end));
            self.stale.extend(hull);
        }
        if !play.report.emulated {
            return;
        }
        self.stale.drain(..).for_each(|range| self.emulated.processor.forget(range));
        if self.interpreter.counts.is_some() {
            let known = play.last_counter;
            for (offset, _) in counters(&self.jit, play.case).filter(|&(offset, _)| offset > known)
            {
                self.emulated.world.memory.set_context_word(offset, 0);
                play.last_counter = play.last_counter.max(offset);
            }
        }
    }
}

/// The offset and the meaning of each debug counter so far.
fn counters(jit: &Jit<Placement>, case: &Case) -> impl Iterator<Item = (u64, Counter)> {
    let loops = case.steps.iter().filter_map(|step| match step {
        Step::Loop { id, .. } => Some(*id),
        Step::Osr(osr) => Some(osr.id),
        _ => None,
    });
    loops.flat_map(|id| jit.counter_offsets(id))
}

impl Trial<'_> {
    fn on<P: Processor>(&self, machine: &mut Machine<P>, seen: &mut Outcome) -> Result<(), Trap> {
        machine.run(self.jit, self.run, self.effort, self.frame_size, seen)?;
        let difference = self
            .reference
            .difference(seen, &self.case.names)
            .or_else(|| self.wrong_count(&machine.world.memory));
        difference.map_or(Ok(()), |difference| Err(Trap::new(Symptom::WrongResult, difference)))
    }

    fn wrong_count(&self, memory: &GuestMemory) -> Option<String> {
        let expected = self.counts?;
        let counted: FxHashMap<Counter, u64> = counters(self.jit, self.case)
            .map(|(offset, counter)| (counter, memory.context_word(offset)))
            .collect();
        let differs =
            |counter: &&Counter| counted.get(counter) != expected.get(counter).or(Some(&0));
        let wrong = expected.keys().chain(counted.keys()).find(differs)?;
        Some(format!(
            "the debug counter {wrong:?} is {:?}, not {:?}",
            counted.get(wrong),
            expected.get(wrong)
        ))
    }
}

fn unmet_expectation(
    run: &Run,
    outcome: &Outcome,
    case: &Case,
    placement: &Placement,
) -> Option<Finding> {
    let (exit, expected) = run.expect.as_ref()?;
    let meets = |(&expected, &datum): (&Expected, &Datum)| match (expected, datum) {
        (Expected::Global(id), Datum::Object(number)) => {
            placement.fixed.get(number as usize).is_some_and(|fixed| fixed.0 == id)
        }
        (Expected::Global(id), Datum::Bits(seen)) => {
            placement.address(id).is_some_and(|address| seen == Const::from(address as i64))
        }
        _ => datum.meets(expected),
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
