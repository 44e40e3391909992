//! Evidence from interpreting the units that OSR made, in place of those that they were made of.

use sidexit_ir::Entry;
use sidexit_ir::case::{Case, Step};

use super::{Investigator, Lead, MAX_TRACE, Stage};
use crate::outcome::Outcome;
use crate::witness::interpreter::{Interpreter, Limits, Observer};

/// How the interpreter takes an OSR entry.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Reading {
    AsWritten,
    Transformed,
}

impl Investigator {
    pub(super) fn wrong_transformation(&self, case: &Case) -> Option<Lead> {
        self.units.iter().find(|unit| matches!(unit.entry, Entry::Osr(_)))?;
        let written = self.interpret(case, Reading::AsWritten, &mut ());
        let transformed = self.interpret(case, Reading::Transformed, &mut ());
        let remark = written.iter().zip(&transformed).find_map(|pair| match pair {
            (Some(written), Some(transformed)) => written.difference(transformed, &case.names),
            _ => Some("the transformed unit makes an invalid access or does not stop".into()),
        })?;
        let evidence = "the transformed unit is wrong in the interpreter too";
        Some(Lead { remark, ..Lead::new(Stage::Osr, evidence) })
    }

    /// Gives the outcome of each run, or `None` for an invalid one. `observer` sees the last step.
    pub(super) fn interpret(
        &self,
        case: &Case,
        reading: Reading,
        observer: &mut impl Observer,
    ) -> Vec<Option<Outcome>> {
        let mut interpreter = Interpreter::default();
        let mut steps = case.steps.clone();
        let mut limits = Limits { max_steps: self.harness.config.max_steps, portable: false };
        if reading == Reading::Transformed {
            limits.max_steps = limits.max_steps.min(10 * MAX_TRACE as u64);
            for (unit, source) in self.units.iter().zip(&self.sources) {
                if let (Entry::Osr(id), Some(step)) = (unit.entry, steps.get_mut(source.step)) {
                    *step = Step::Loop { id, unit: unit.unit.clone() };
                    interpreter.mark_as_copy(source.step);
                }
            }
        }
        let mut outcomes = Vec::new();
        for (index, step) in steps.iter().enumerate() {
            let address = match step {
                Step::Data { id, .. } => self.harness.image.placement.address(*id),
                _ => None,
            };
            interpreter.declare(step, index, address.unwrap_or(0));
            let Step::Run(run) = step else { continue };
            let mut outcome = Outcome::default();
            let is_valid = if index + 1 == steps.len() {
                interpreter.run(&steps, run, limits, observer, Some(&mut outcome)).is_ok()
            } else {
                interpreter.run(&steps, run, limits, &mut (), Some(&mut outcome)).is_ok()
            };
            outcomes.push(is_valid.then_some(outcome));
        }
        outcomes
    }
}
