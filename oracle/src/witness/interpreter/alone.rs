//! Plays a case where no machine runs it too, so that its buffers need no real addresses.

use sidexit_ir::case::{Case, Step};

use super::{Interpreter, Invalid, Limits, Observer};
use crate::outcome::Outcome;

#[derive(Debug)]
pub(crate) struct InvalidRun {
    /// Its index among the steps.
    pub step: usize,
    pub error: Invalid,
}

impl Interpreter {
    pub fn declare_anywhere(&mut self, step: &Step, index: usize) {
        // Any address will do for a buffer, so long as they lie apart.
        self.declare(step, index, (index as u64 + 1) << 32);
    }

    /// Gives the steps that the longest run took, or the first invalid run. With `outcome`, records
    /// all that the last run left.
    pub fn play(
        &mut self,
        case: &Case,
        limits: Limits,
        observer: &mut impl Observer,
        mut outcome: Option<&mut Outcome>,
    ) -> Result<u64, InvalidRun> {
        self.reset();
        let mut longest = 0;
        for (index, step) in case.steps.iter().enumerate() {
            self.declare_anywhere(step, index);
            if let Step::Run(run) = step {
                let (_, effort) = self
                    .run(&case.steps, run, limits, observer, outcome.as_deref_mut())
                    .map_err(|error| InvalidRun { step: index, error })?;
                longest = longest.max(effort.work);
            }
        }
        Ok(longest)
    }
}
