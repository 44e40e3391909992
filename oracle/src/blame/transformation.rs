//! Evidence from interpreting the units that OSR made, in place of those that they were made of.

use sidexit_ir::Entry;
use sidexit_ir::case::{Case, Step};

use super::{Investigator, Lead, Stage};
use crate::outcome::Outcome;
use crate::witness::interpreter::{Interpreter, Limits, Observer};

/// How the interpreter takes an OSR entry.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Reading {
    AsWritten,
    Transformed,
}

pub(super) struct Interpreted {
    /// Of each run, or `None` for an invalid one.
    outcomes: Vec<Option<Outcome>>,
    most_work: u64,
}

impl Investigator {
    pub(super) fn wrong_transformation(&self, case: &Case) -> Option<Lead> {
        self.units.iter().find(|unit| matches!(unit.entry, Entry::Osr(_)))?;
        let written =
            self.interpret(case, Reading::AsWritten, self.harness.config.max_steps, &mut ());
        // A wrong unit may never stop, and a right one takes about as long as its source.
        let max_steps = 100_000 + 10 * written.most_work;
        let transformed = self.interpret(case, Reading::Transformed, max_steps, &mut ());
        let remark =
            written.outcomes.iter().zip(&transformed.outcomes).find_map(|pair| match pair {
                (Some(written), Some(transformed)) => written.difference(transformed, &case.names),
                _ => Some("the transformed unit makes an invalid access or does not stop".into()),
            })?;
        let evidence = "the transformed unit is wrong in the interpreter too";
        Some(Lead { remark, ..Lead::new(Stage::Osr, evidence) })
    }

    /// The case has been found valid. `observer` sees its last step.
    pub(super) fn interpret(
        &self,
        case: &Case,
        reading: Reading,
        max_steps: u64,
        observer: &mut impl Observer,
    ) -> Interpreted {
        let mut interpreter = Interpreter::default();
        let mut steps = case.steps.clone();
        let limits = Limits { max_steps, portable: false };
        if reading == Reading::Transformed {
            for (unit, source) in self.units.iter().zip(&self.sources) {
                if let (Entry::Osr(id), Some(step)) = (unit.entry, steps.get_mut(source.step)) {
                    *step = Step::Loop { id, unit: unit.unit.clone() };
                    interpreter.mark_as_copy(source.step);
                }
            }
        }
        let mut interpreted = Interpreted { outcomes: Vec::new(), most_work: 0 };
        for (index, step) in steps.iter().enumerate() {
            let address = match step {
                Step::Data { id, .. } => self.harness.image.placement.address(*id),
                _ => None,
            };
            interpreter.declare(step, index, address.unwrap_or(0));
            let Step::Run(run) = step else { continue };
            let mut outcome = Outcome::default();
            let ran = if index + 1 == steps.len() {
                interpreter.run(&steps, run, limits, observer, Some(&mut outcome))
            } else {
                interpreter.run(&steps, run, limits, &mut (), Some(&mut outcome))
            };
            if let Ok((_, effort)) = &ran {
                interpreted.most_work = interpreted.most_work.max(effort.work);
            }
            interpreted.outcomes.push(ran.is_ok().then_some(outcome));
        }
        interpreted
    }
}
