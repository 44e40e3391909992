//! Fits a unit's guards to its runs.
//!
//! A trial run lets every tunable guard pass and notes what it saw. Each is then changed so that
//! it passes, on a tight bound where it can, or so that it fails on one chosen visit. Left alone,
//! half of all guards would fail at once and little of a unit would run.

use rustc_hash::FxHashMap;
use sidexit_ir::{Class, Const, Descr, ExitId, Op, Opcode, Operand, Unit};
use smallvec::SmallVec;

use super::choices::Choices;
use crate::witness::interpreter::{Heap, Mark, Observer, Position, Val};

#[derive(Debug, Default)]
struct Visits {
    /// The op that compares a value for this guard and for nothing else.
    comparison: Option<usize>,
    /// That value, or else the guard's own first operand.
    watched: Option<Operand>,
    seen: SmallVec<[Val; 8]>,
    passed: u32,
    failed: u32,
}

#[derive(Debug)]
pub(crate) struct Trial {
    step: usize,
    guards: FxHashMap<usize, Visits>,
}

impl Observer for Trial {
    fn guard(&mut self, at: Position, _: &Op, values: &[Val], passes: bool) -> bool {
        let Some(visits) = self.guards.get_mut(&at.op).filter(|_| at.step == self.step) else {
            return passes;
        };
        *(if passes { &mut visits.passed } else { &mut visits.failed }) += 1;
        visits
            .seen
            .extend(visits.watched.and_then(Operand::value).map(|value| values[value.index()]));
        true
    }
}

pub(crate) fn opposite(guard: Opcode) -> Option<Opcode> {
    let pairs = [
        (Opcode::GuardTrue, Opcode::GuardFalse),
        (Opcode::GuardNoOverflow, Opcode::GuardOverflow),
        (Opcode::GuardNonnull, Opcode::GuardIsnull),
    ];
    pairs.iter().find_map(|&(a, b)| (guard == a).then_some(b).or((guard == b).then_some(a)))
}

impl Trial {
    pub fn new(step: usize, unit: &Unit, tunable: impl Fn(ExitId) -> bool) -> Trial {
        let mut guards = FxHashMap::default();
        for (at, op) in unit
            .ops
            .iter()
            .enumerate()
            .filter(|(_, op)| op.exit.as_ref().is_some_and(|exit| tunable(exit.id)))
        {
            let compares = |before: &Op| {
                (Opcode::IntLt..=Opcode::UintGe).contains(&before.opcode)
                    && before.args[0].value().is_some()
                    && before.result.map(Operand::Value) == op.args.first().copied()
            };
            let comparison = at.checked_sub(1).filter(|&before| {
                matches!(op.opcode, Opcode::GuardTrue | Opcode::GuardFalse)
                    && compares(&unit.ops[before])
            });
            let watched = comparison.map_or(op, |at| &unit.ops[at]).args.first().copied();
            guards.insert(at, Visits { comparison, watched, ..Visits::default() });
        }
        Trial { step, guards }
    }

    pub fn is_empty(&self) -> bool {
        self.guards.is_empty()
    }

    /// Changes the guards, and gives those that it removed because they could not be made to pass.
    pub fn tune(self, choose: &mut Choices<'_, '_>, unit: &mut Unit, heap: &Heap) -> Vec<ExitId> {
        let mut guards: Vec<(usize, Visits)> = self
            .guards
            .into_iter()
            .filter(|(_, visits)| visits.passed + visits.failed > 0)
            .collect();
        guards.sort_unstable_by_key(|guard| guard.0);
        let fail_rate = (70 / guards.len().max(1) as u32).clamp(1, 35);
        let mut removed = Vec::new();
        for (at, visits) in guards {
            let (mixed, should_fail) =
                (visits.passed > 0 && visits.failed > 0, choose.chance(fail_rate));
            if let Some(comparison) =
                visits.comparison.filter(|_| mixed != should_fail || choose.chance(20))
            {
                let compared = &mut unit.ops[comparison];
                unit.ops[at].opcode = bound(choose, compared, &visits.seen, should_fail);
                continue;
            }
            let guard = &mut unit.ops[at];
            match opposite(guard.opcode) {
                Some(opposite) if visits.failed > visits.passed => guard.opcode = opposite,
                None if visits.failed > 0
                    && !expect_first(guard, &visits.seen, heap)
                    && !should_fail =>
                {
                    removed.push(at)
                }
                _ => {}
            }
            if mixed && !should_fail && !guard.opcode.follows_its_op() && choose.chance(70) {
                removed.push(at);
            }
        }
        removed.dedup();
        removed.iter().rev().filter_map(|&at| Some(unit.ops.remove(at).exit?.id)).collect()
    }
}

/// Makes a guard on a value or a class expect what it saw first. Tells whether it never saw another.
fn expect_first(guard: &mut Op, seen: &[Val], heap: &Heap) -> bool {
    let Some(&first) = seen.first() else { return false };
    match (&mut guard.descr, heap.shape(first)) {
        // The class that it sees is known beforehand, so it fails on purpose.
        _ if matches!(guard.opcode, Opcode::GuardIsObject | Opcode::GuardGcType) => false,
        (Descr::Struct(expected), Some((Class::Struct(class), _))) => {
            *expected = class;
            seen.iter().all(|&other| {
                heap.shape(other).is_some_and(|shape| shape.0 == Class::Struct(class))
            })
        }
        (Descr::None, _) if first.mark == Mark::Plain => {
            guard.args[1] = Const::new(guard.args[0].ty(), first.bits).into();
            seen.iter().all(|&other| other == first)
        }
        _ => false,
    }
}

/// Compares with a constant that all of `seen` just meet, or that one of them does not. Gives the guard to use.
fn bound(
    choose: &mut Choices<'_, '_>,
    comparison: &mut Op,
    seen: &[Val],
    should_fail: bool,
) -> Opcode {
    use Opcode::*;
    let ty = comparison.args[0].ty();
    let seen = || seen.iter().map(|value| Const::new(ty, value.bits));
    // Each row: the test that passes, the one that then fails, and the bound.
    let rows = [
        (IntLe, IntGt, seen().max_by_key(|value| value.signed())),
        (IntGe, IntLt, seen().min_by_key(|value| value.signed())),
        (UintLe, UintGt, seen().max_by_key(|value| value.bits)),
        (UintGe, UintLt, seen().min_by_key(|value| value.bits)),
    ];
    let (passing, failing, constant) =
        if should_fail { (IntNe, IntEq, choose.among(seen())) } else { choose.pick(&rows) };
    comparison.args[1] = constant.expect("the guard was visited").into();
    let guard;
    (comparison.opcode, guard) = choose.pick(&[(passing, GuardTrue), (failing, GuardFalse)]);
    guard
}
