//! Finds the first value that another compiler gets wrong, by having it give each one away.
//!
//! For each value, in the order in which the failing run defines them, the case is compiled again
//! with an exit right behind that value's op. This sees only the first time that the op runs, and
//! the exit may keep the bug from happening. So a value that shows wrong is wrong, and an earlier
//! one may be too.

use rustc_hash::FxHashSet;
use sidexit_ir::case::Case;
use sidexit_ir::{Builder, ExitId, Op, Opcode, Type, Value};

use super::Investigator;
use super::transformation::Reading;
use crate::harness::Mode;
use crate::outcome::Datum;
use crate::reduce::unused_exit;
use crate::verdict::{Symptom, Witness};
use crate::witness::interpreter::{Observer, Position, Val};

/// Each costs a compile. A minimized case has fewer values than this.
const MOST_PROBES: usize = 100;

/// Whether the compiler may be given these variants of a case. One of them may crash it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Probing {
    Allowed,
    Forbidden,
}

/// A value that the compiled code gets wrong.
#[derive(Debug)]
pub(super) struct WrongValue {
    pub at: Position,
    pub value: Value,
    pub seen: Datum,
    pub expected: Datum,
}

/// The results of a run's ops, each once.
#[derive(Default)]
struct Results {
    in_order: Vec<(Position, Value)>,
    seen: FxHashSet<(usize, usize)>,
}

impl Observer for Results {
    fn op(&mut self, at: Position, op: &Op, _: &[Val]) {
        if let Some(value) = op.result.filter(|value| value.ty() != Type::Ref)
            && self.seen.insert((at.step, at.op))
        {
            self.in_order.push((at, value));
        }
    }
}

impl Investigator {
    /// `case` ends in the run that fails.
    pub(super) fn first_wrong_value(&mut self, case: &Case) -> Option<WrongValue> {
        self.forget_units();
        self.harness.reset(case).ok()?;
        for step in &case.steps {
            self.harness.declare(step).ok()?;
        }
        let mut results = Results::default();
        self.interpret(case, Reading::AsWritten, self.harness.config.max_steps, &mut results);
        results.in_order.truncate(MOST_PROBES);
        results.in_order.into_iter().find_map(|(at, value)| self.probe(case, at, value))
    }

    fn probe(&mut self, case: &Case, at: Position, value: Value) -> Option<WrongValue> {
        let (case, exit) = with_exit(case, at, value)?;
        let verdict = self.harness.check_in(&case, Mode::REPLAY).verdict;
        let finding =
            verdict.finding().filter(|finding| finding.symptom == Symptom::WrongResult)?;
        let [expected, on_cpu, on_unicorn] = &self.harness.outcomes;
        let is_unicorns = finding.machines.contains(&(Witness::Unicorn, false));
        let seen = if is_unicorns { on_unicorn } else { on_cpu };
        let is_probed = finding.step + 1 == case.steps.len()
            && expected.exit == Some(exit)
            && seen.exit == Some(exit);
        let expected = *expected.values.first().filter(|_| is_probed)?;
        let seen = *seen.values.first()?;
        (!expected.admits(seen)).then_some(WrongValue { at, value, seen, expected })
    }
}

/// The case with a new exit that carries `value`, behind the op at `at`.
fn with_exit(case: &Case, at: Position, value: Value) -> Option<(Case, ExitId)> {
    let exit = unused_exit(case);
    let mut builder = Builder::new();
    builder.guard(Opcode::GuardTrue, &[0i64.into()], exit, &[value.into()]);
    let guard = builder.build().ops.pop()?;

    let mut case = case.clone();
    case.clear_expectations();
    let unit = case.steps[at.step].unit_mut()?;
    let attached = unit.ops[at.op + 1..].iter().take_while(|op| op.opcode.follows_its_op()).count();
    unit.ops.insert(at.op + 1 + attached, guard);
    Some((case, exit))
}
