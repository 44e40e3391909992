//! The generator. It runs what it writes, so it knows which guards fail and what the values are.
//!
//! The [schedule] gives a case its style, and a [plan] settles its [theme] and its [mix] of ops.
//! A [straight] unit is full of small [trees], whose inputs come from a [search]. A [history] grows
//! as a tracing JIT's code does. Code is valid by construction, from the [shape] of each value, and
//! a trial run [tunes](tune) its guards.

mod algebra;
mod bytes;
mod calls;
mod choices;
mod control;
mod conversions;
mod copies;
mod declarations;
mod exceptions;
mod fans;
mod floats;
mod focus;
mod fragments;
mod guards;
mod history;
mod inputs;
mod leaves;
mod literals;
mod loops;
mod memory;
mod mix;
mod palette;
mod plan;
mod primer;
mod promises;
mod relatives;
mod revisits;
mod rows;
mod sample;
mod schedule;
mod search;
mod settings;
mod shape;
mod sinks;
mod spellings;
mod storage;
mod straight;
mod switches;
#[cfg(test)]
mod tests;
mod theme;
mod trees;
mod trivial;
mod tune;
mod wide_memory;
mod writer;

use std::sync::{Arc, OnceLock};

use arbitrary::Unstructured;
use sidexit_ir::case::Case;

use crate::witness::interpreter::Interpreter;
pub(crate) use choices::Choices;
use history::History;
use plan::Plan;
use schedule::{Style, Sweep};
pub(crate) use settings::Aim;
use theme::Size;
pub(crate) use tune::{Trial, opposite};

/// So many cases are written at most, until one has the focus.
const ATTEMPTS: usize = 40;

/// Makes valid cases from bytes, the same ones on every machine.
#[derive(Debug, Default)]
pub struct Generator {
    aim: Aim,
    interpreter: Interpreter,
    /// Made for the first case, and shared with its [twins](Generator::twins).
    sweep: Arc<OnceLock<Sweep>>,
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

    /// Makes others with the same aim, which need not list the subject's ops again.
    pub(crate) fn twins(&self) -> impl Fn() -> Generator + use<> {
        let aim = self.aim.clone();
        let sweep = self.sweep.clone();
        move || Generator { aim: aim.clone(), sweep: sweep.clone(), ..Generator::default() }
    }

    /// Case `index` of the campaign with this seed. Without `ops`, most have from 10 to 320, or up
    /// to 90 for a subject that compiles slowly, and a few have far more.
    pub fn numbered(&mut self, seed: u64, index: u64, ops: Option<usize>) -> Case {
        let style = Style::of_case(seed, index, self.aim.support.capabilities.compiles_slowly);
        self.focused(&mut Choices::seeded(random_stream(seed, index)), style, ops)
    }

    /// The case that a fuzzer's bytes stand for. Any bytes will do.
    pub fn from_bytes(&mut self, bytes: &mut Unstructured<'_>, ops: Option<usize>) -> Case {
        let mut choose = Choices::new(bytes);
        let index = choose.below(1 << 20) as u64;
        let style = Style::of_case(0, index, self.aim.support.capabilities.compiles_slowly);
        self.focused(&mut choose, style, ops)
    }

    fn focused(&mut self, choose: &mut Choices<'_, '_>, style: Style, ops: Option<usize>) -> Case {
        let _span = tracing::debug_span!("generate").entered();
        // A part of the sweep has a size of its own.
        let is_sized_sweep = ops.is_some() && matches!(style, Style::Sweep(_));
        let mut case = self.write(choose, if is_sized_sweep { Style::Trees } else { style }, ops);
        for _ in 1..ATTEMPTS {
            if self.aim.focus.is_featured_in(&case) {
                break;
            }
            let style = choose.pick(&[Style::Trees, Style::History]);
            case = self.write(choose, style, ops);
        }
        case
    }

    fn write(&mut self, choose: &mut Choices<'_, '_>, style: Style, ops: Option<usize>) -> Case {
        let Aim { support, focus, .. } = &self.aim;
        let sweep = self.sweep.get_or_init(|| Sweep::new(support, focus));
        let mut case = Case::default();
        case.steps.reserve(32);
        let mut plan = Plan::draw(choose, &self.aim, sweep, style, &mut case);
        if ops.is_some() {
            plan.tails.keep_only_sizes_of_data();
        }
        let ops = ops.unwrap_or_else(|| plan.draw_size(choose));
        let goes_round = plan.tails.has(Size::Trips) || plan.tails.has(Size::Jumps);
        let steps_per_op = if goes_round { 1000 } else { 100 };
        let max_steps = self.max_steps.unwrap_or(5000 + steps_per_op * ops as u64);
        let mut history =
            History::new(choose, &plan, support, case, &mut self.interpreter, max_steps);
        self.dropped_runs = 0;
        if let Err(invalid) = history.grow(ops) {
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
