//! Runs compiled code on the machines, and compares what they leave with the interpreter's outcome.

use rustc_hash::FxHashMap;
use sidexit_ir::case::{Case, Expected, Run, Step};
use sidexit_ir::{Const, Counter};

use super::{Harness, Play};
use crate::machine::arena::GuestMemory;
use crate::machine::{Budget, Image, Linkage, Machine, Placement, Processor};
use crate::outcome::{Datum, Outcome};
use crate::subject::{Refusal, Subject};
use crate::verdict::{Finding, RunResult, Symptom, Trap, Witness};

/// One run, and all that the interpreter expects of it.
struct Trial<'a> {
    image: &'a Image,
    subject: &'a dyn Subject,
    case: &'a Case,
    run: &'a Run,
    budget: Budget,
    reference: &'a Outcome,
    counts: Option<&'a FxHashMap<Counter, u64>>,
}

/// How one machine fared. Without a trap, it agrees with the interpreter.
struct Testimony {
    witness: Witness,
    trap: Option<Trap>,
}

impl Harness {
    pub(super) fn compare(
        &mut self,
        play: &mut Play<'_>,
        step: &Step,
        run: &Run,
        budget: Budget,
    ) -> Result<Option<Finding>, Refusal> {
        let mut machines = Vec::with_capacity(2);
        if play.report.ran_in_subject {
            let trap = self.run_in_subject(play, step, run, budget.work)?;
            machines.push(Testimony { witness: Witness::Subject, trap });
        }
        if play.report.emulated {
            self.catch_up(play);
        }
        let case = play.case;
        let [reference, on_cpu, on_unicorn] = &mut self.outcomes;
        let trial = Trial {
            image: &self.image,
            subject: self.subjects.present(),
            case,
            run,
            budget,
            reference,
            counts: self.interpreter.counts.as_ref(),
        };
        if play.report.emulated {
            let _span = tracing::debug_span!("unicorn").entered();
            let trap = trial.on(&mut self.emulated, on_unicorn).err();
            match self.emulated.processor.unemulable() {
                Some(instruction) => play.leave_out_unicorn(instruction),
                None => machines.push(Testimony { witness: Witness::Unicorn, trap }),
            }
        }
        if play.report.native {
            let _span = tracing::debug_span!("native").entered();
            let trap = trial.on(&mut self.native, on_cpu).err();
            machines.insert(0, Testimony { witness: Witness::Native, trap });
        }
        play.report.machine_runs += u64::from(!machines.is_empty());
        if play.keep_results {
            let mut witnesses = vec![Witness::Interpreter];
            witnesses.extend(machines.iter().map(|machine| machine.witness));
            play.report.runs.push(RunResult {
                exit: case.names.exit(reference.exit.expect("the interpreter has left")),
                values: reference.values.iter().map(Datum::to_string).collect(),
                witnesses,
            });
        }
        let Some(finding) = divergence(&machines, || on_cpu.agrees_with_peer(on_unicorn)) else {
            return Ok(unmet_expectation(run, reference, case, &self.image.placement));
        };
        let unicorn = machines.pop().filter(|machine| machine.witness == Witness::Unicorn);
        self.emulator_trap = unicorn.and_then(|machine| machine.trap);
        Ok(Some(finding))
    }

    /// Tells Unicorn of the code and the counters that are new since it last ran.
    fn catch_up(&mut self, play: &mut Play<'_>) {
        self.image.code.views.drain_written(|range| self.emulated.processor.forget(range));
        if self.interpreter.counts.is_none() {
            return;
        }
        let known = play.last_counter;
        for (offset, _) in counters(&*self.subjects.present().linkage(&self.image), play.case) {
            if offset > known {
                self.emulated.world.memory.set_context_word(offset, 0);
                play.last_counter = play.last_counter.max(offset);
            }
        }
    }
}

/// The finding, if a machine has parted from the interpreter.
fn divergence(machines: &[Testimony], same_outcome: impl Fn() -> bool) -> Option<Finding> {
    // Unicorn comes last. It sees more than the CPU, so its symptom is the more telling one.
    let telling = machines.iter().rev().find_map(|machine| machine.trap.as_ref())?;
    let message = match machines {
        [Testimony { trap: Some(cpu), .. }, Testimony { trap: Some(unicorn), .. }]
            if cpu.cause == unicorn.cause
                && (telling.symptom != Symptom::WrongResult || same_outcome()) =>
        {
            format!("native and unicorn: {}", cpu.cause)
        }
        _ => {
            let told = machines.iter().map(|Testimony { witness, trap }| match trap {
                Some(trap) => format!("{witness}: {}", trap.cause),
                None => format!("{witness}: agrees with the interpreter"),
            });
            told.collect::<Vec<_>>().join("; ")
        }
    };
    Some(Finding {
        machines: machines
            .iter()
            .map(|machine| (machine.witness, machine.trap.is_none()))
            .collect(),
        evidence: telling.evidence,
        ..Finding::new(telling.symptom, message)
    })
}

/// The offset and the meaning of each debug counter so far.
fn counters(linkage: &dyn Linkage, case: &Case) -> Vec<(u64, Counter)> {
    let loops = case.steps.iter().filter_map(|step| match step {
        Step::Loop { id, .. } => Some(*id),
        Step::Osr(osr) => Some(osr.id),
        _ => None,
    });
    loops.flat_map(|id| linkage.counters(id)).collect()
}

impl Trial<'_> {
    fn on<P: Processor>(&self, machine: &mut Machine<P>, seen: &mut Outcome) -> Result<(), Trap> {
        let mut linkage = self.subject.linkage(self.image);
        machine.run(self.image, &mut *linkage, self.run, self.budget, seen)?;
        let difference = self
            .reference
            .difference(seen, &self.case.names)
            .or_else(|| self.wrong_count(&*linkage, &machine.world.memory));
        match difference {
            Some(difference) => Err(Trap::new(Symptom::WrongResult, difference)),
            None => Ok(()),
        }
    }

    fn wrong_count(&self, linkage: &dyn Linkage, memory: &GuestMemory) -> Option<String> {
        let expected = self.counts?;
        let mut counted = FxHashMap::default();
        for (offset, counter) in counters(linkage, self.case) {
            counted.insert(counter, memory.context_word(offset));
        }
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
            placement.fixed.get(number as usize).is_some_and(|&(fixed, _)| fixed == id)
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
