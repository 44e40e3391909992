//! The generator. It runs what it writes, so it knows which guards fail and what the values are.
//!
//! A [plan](plan) settles a case's mix of ops. The case then grows as a tracing JIT's code does
//! (see [`history`]). Code is valid by construction, from the [shape](plan::Shape) of each value,
//! and a trial run [tunes](tune) its guards.

mod bytes;
mod calls;
mod choices;
mod control;
mod declarations;
mod exceptions;
mod guards;
mod history;
mod idioms;
mod memory;
mod plan;
mod sample;
mod settings;
#[cfg(test)]
mod tests;
mod tune;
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
    /// For our own back end and this CPU. [`Harness::generator`](crate::Harness::generator) gives
    /// others.
    pub fn new() -> Generator {
        Generator::default()
    }

    pub(crate) fn aimed(aim: Aim) -> Generator {
        Generator { aim, ..Generator::default() }
    }

    /// Case `index` of the campaign with this seed. Without `ops`, the size varies around 50.
    pub fn numbered(&mut self, seed: u64, index: u64, ops: Option<usize>) -> Case {
        let mut bytes = std::mem::take(&mut self.bytes);
        bytes.resize(4096 + 64 * ops.unwrap_or(0), 0);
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
        let (fewest, most) = choose.pick(&[(6, 30), (25, 65), (25, 65), (50, 140)]);
        let ops = ops.unwrap_or_else(|| choose.between(fewest, most));
        let max_steps = self.max_steps.unwrap_or(5000 + 100 * ops as u64);
        let mut history = History::new(choose, &plan, case, &mut self.interpreter, max_steps);
        self.dropped_runs = 0;
        if let Err(invalid) = history.grow(ops.max(4)) {
            tracing::debug!("the case ends before an invalid run: {}", invalid.cause);
            self.dropped_runs += 1;
        }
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
