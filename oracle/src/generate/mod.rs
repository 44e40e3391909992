//! The generator. It runs what it writes, so it knows which guards fail and what the values are.
//!
//! A [plan](plan) settles a case's mix of ops. The case then grows as a tracing JIT's code does
//! (see [`history`]). Code is valid by construction, from the [shape](plan::Shape) of each value,
//! and a trial run [tunes](tune) its guards.
//!
//! For a subject that takes version 2 of the IR, a case may also have a [palette](palette) of
//! types, [trees](trees) of ops on those, and [promises](promises). Nothing of that draws a byte
//! for any other subject, so a seed gives it the cases of the first release.

mod bytes;
mod calls;
mod choices;
mod control;
mod declarations;
mod exceptions;
mod guards;
mod history;
mod idioms;
mod inputs;
mod literals;
mod memory;
mod motifs;
mod palette;
mod plan;
mod promises;
mod sample;
mod settings;
mod straight;
#[cfg(test)]
mod tests;
mod trees;
mod tune;
mod wide_memory;
mod writer;

use arbitrary::Unstructured;
use sidexit_ir::case::Case;

use crate::witness::interpreter::Interpreter;
pub(crate) use choices::Choices;
use history::History;
use plan::Plan;
pub(crate) use settings::Aim;
pub(crate) use tune::{Trial, opposite};

/// Makes valid cases from bytes, the same ones on every machine.
#[derive(Debug, Default)]
pub struct Generator {
    aim: Aim,
    interpreter: Interpreter,
    bytes: Vec<u8>,
    /// Replaces the limit on a run's steps, which otherwise grows with the size of the case.
    max_steps: Option<u64>,
    dropped_runs: u64,
}

impl Generator {
    /// For our own back end and this CPU, in version 1 of the IR.
    /// [`Harness::generator`](crate::Harness::generator) gives others.
    pub fn new() -> Generator {
        Generator::default()
    }

    pub(crate) fn aimed(aim: Aim) -> Generator {
        Generator { aim, ..Generator::default() }
    }

    /// Case `index` of the campaign with this seed. Without `ops`, the size varies around 50, or
    /// around 20 for a subject that compiles slowly.
    pub fn numbered(&mut self, seed: u64, index: u64, ops: Option<usize>) -> Case {
        let mut bytes = std::mem::take(&mut self.bytes);
        // Most of version 2's bytes go to the lanes of the runs' arguments.
        let fixed = if self.aim.support.is_version_1() { 4096 } else { 32_768 };
        bytes.resize(fixed + 64 * ops.unwrap_or(0), 0);
        random_stream(seed, index).fill(&mut bytes);
        let case = self.from_bytes(&mut Unstructured::new(&bytes), ops);
        self.bytes = bytes;
        case
    }

    /// The case that a fuzzer's bytes stand for. Any bytes will do.
    pub fn from_bytes(&mut self, bytes: &mut Unstructured<'_>, ops: Option<usize>) -> Case {
        let _span = tracing::debug_span!("generate").entered();
        let mut choose = Choices::new(bytes);
        let mut case = Case::default();
        case.steps.reserve(32);
        let plan = Plan::draw(&mut choose, &self.aim, &mut case);
        let (fewest, most) = choose.pick(plan.sizes);
        let ops = ops.unwrap_or_else(|| choose.between(fewest, most));
        let max_steps = self.max_steps.unwrap_or(5000 + 100 * ops as u64);
        let mut history =
            History::new(choose, &plan, &self.aim.support, case, &mut self.interpreter, max_steps);
        self.dropped_runs = 0;
        if let Err(invalid) = history.grow(ops.max(4)) {
            tracing::debug!("the case ends before an invalid run: {}", invalid.cause);
            self.dropped_runs += 1;
        }
        self.dropped_runs += history.add_promises();
        history.case
    }

    /// How many runs were left out of the latest case because they were invalid or too long.
    pub fn dropped_runs(&self) -> u64 {
        self.dropped_runs
    }
}

/// The random numbers of one case. They depend on nothing but the seed and the index.
pub(crate) fn random_stream(seed: u64, index: u64) -> fastrand::Rng {
    let mixed = |value: u64| fastrand::Rng::with_seed(value).u64(..);
    fastrand::Rng::with_seed(mixed(mixed(seed) ^ index))
}
