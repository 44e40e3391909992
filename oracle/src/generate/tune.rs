//! Fits a unit's guards to its runs.
//!
//! A trial run lets every tunable guard pass and notes what it saw. Each is then changed so that
//! it passes, on a tight bound where it can, or so that it fails on one chosen visit. Left alone,
//! half of all guards would fail at once and little of a unit would run.

use rustc_hash::FxHashMap;
use sidexit_ir::{Class, Const, Descr, ExitId, Literal, Op, Opcode, Operand, Type, Unit};
use smallvec::SmallVec;

use super::choices::Choices;
use crate::subject::Support;
use crate::witness::interpreter::{Heap, Mark, Observer, Position, Val, lanes_in};

#[derive(Debug, Default)]
struct Visits {
    /// The op that compares a value for this guard and for nothing else.
    comparison: Option<usize>,
    /// That value, or else the guard's own first operand.
    watched: Option<Operand>,
    seen: SmallVec<[Val; 8]>,
    /// In place of `seen`, if the value is wide.
    seen_wide: Vec<Literal>,
    passed: u32,
    failed: u32,
}

impl Visits {
    /// Prepares to watch the guard at `at`.
    fn of(unit: &Unit, at: usize) -> Visits {
        let guard = &unit.ops[at];
        let tests_a_comparison = at > 0 && tests_comparison(guard, &unit.ops[at - 1]);
        let comparison = tests_a_comparison.then(|| at - 1);
        let watched = unit.ops[comparison.unwrap_or(at)].args.first().copied();
        Visits { comparison, watched, ..Visits::default() }
    }

    /// What it has seen of a `ty`.
    fn numbers(&self, ty: Type) -> impl Iterator<Item = Literal> + Clone {
        let narrow = self.seen.iter().map(move |value| Const::new(ty, value.bits).into());
        narrow.chain(self.seen_wide.iter().copied())
    }
}

const COMPARISONS: &[Opcode] = {
    use Opcode::*;
    &[IntLt, IntLe, IntEq, IntNe, IntGt, IntGe, UintLt, UintLe, UintGt, UintGe]
};

/// Whether `guard` tests the result of `before`, which compares an integer value with something.
fn tests_comparison(guard: &Op, before: &Op) -> bool {
    matches!(guard.opcode, Opcode::GuardTrue | Opcode::GuardFalse)
        && COMPARISONS.contains(&before.opcode)
        && before.args[0].value().is_some()
        && before.result.map(Operand::Value) == Some(guard.args[0])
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
        if passes {
            visits.passed += 1;
        } else {
            visits.failed += 1;
        }
        match visits.watched {
            Some(watched @ Operand::Value(value)) if value.ty().is_wide() => {
                visits.seen_wide.extend(lanes_in(values, watched).map(|lanes| lanes.literal));
            }
            Some(Operand::Value(value)) => visits.seen.push(values[value.index()]),
            _ => {}
        }
        true
    }
}

pub(crate) fn opposite(guard: Opcode) -> Option<Opcode> {
    match guard {
        Opcode::GuardTrue => Some(Opcode::GuardFalse),
        Opcode::GuardFalse => Some(Opcode::GuardTrue),
        Opcode::GuardNoOverflow => Some(Opcode::GuardOverflow),
        Opcode::GuardOverflow => Some(Opcode::GuardNoOverflow),
        Opcode::GuardNonnull => Some(Opcode::GuardIsnull),
        Opcode::GuardIsnull => Some(Opcode::GuardNonnull),
        _ => None,
    }
}

impl Trial {
    pub fn new(step: usize, unit: &Unit, tunable: impl Fn(ExitId) -> bool) -> Trial {
        let mut guards = FxHashMap::default();
        for (at, op) in unit.ops.iter().enumerate() {
            if op.exit.as_ref().is_some_and(|exit| tunable(exit.id)) {
                guards.insert(at, Visits::of(unit, at));
            }
        }
        Trial { step, guards }
    }

    /// Leaves alone what could be tuned into a form that the subject lacks.
    pub fn within(mut self, support: &Support, unit: &Unit) -> Trial {
        let takes = |op: &Op, opcode: Opcode| {
            let mut signature = op.signature();
            signature.opcode = opcode;
            support.requires(signature).is_some()
        };
        self.guards.retain(|&at, visits| {
            let guard = &unit.ops[at];
            if let Some(comparison) = visits.comparison
                && !COMPARISONS.iter().all(|&opcode| takes(&unit.ops[comparison], opcode))
            {
                *visits = Visits::default();
            }
            opposite(guard.opcode).is_none_or(|opposite| takes(guard, opposite))
        });
        self
    }

    pub fn is_empty(&self) -> bool {
        self.guards.is_empty()
    }

    /// Changes the guards. Those that cannot be made to pass are removed, and returned.
    pub fn tune(self, choose: &mut Choices<'_, '_>, unit: &mut Unit, heap: &Heap) -> Vec<ExitId> {
        let mut guards: Vec<(usize, Visits)> = self.guards.into_iter().collect();
        guards.retain(|(_, visits)| visits.passed + visits.failed > 0);
        guards.sort_unstable_by_key(|&(at, _)| at);
        let fail_rate = (100 / guards.len().max(1) as u32).clamp(1, 35);
        let mut removed = Vec::new();
        for (at, visits) in guards {
            let mixed = visits.passed > 0 && visits.failed > 0;
            let should_fail = choose.chance(fail_rate);
            if let Some(comparison) = visits.comparison
                && (mixed != should_fail || choose.chance(20))
            {
                let compared = &mut unit.ops[comparison];
                unit.ops[at].opcode = bound(choose, compared, &visits, should_fail);
                continue;
            }
            let guard = &mut unit.ops[at];
            if let Some(opposite) = opposite(guard.opcode) {
                if visits.failed > visits.passed {
                    guard.opcode = opposite;
                }
            } else if visits.failed > 0 && !(mixed && should_fail) {
                let always_passes = expect_first(guard, &visits, heap);
                if !always_passes && !should_fail {
                    removed.push(at);
                }
            }
            if mixed && !should_fail && !guard.opcode.follows_its_op() && choose.chance(70) {
                removed.push(at);
            }
        }
        removed.dedup();
        removed.iter().rev().filter_map(|&at| Some(unit.ops.remove(at).exit?.id)).collect()
    }
}

/// Makes a guard on a value or a class expect what it saw first. Tells whether it never saw
/// another.
fn expect_first(guard: &mut Op, visits: &Visits, heap: &Heap) -> bool {
    if let Some(&first) = visits.seen_wide.first() {
        guard.args[1] = first.into();
        return visits.seen_wide.iter().all(|&other| other == first);
    }
    let seen = &visits.seen;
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

/// Compares with a constant that all of `seen` just meet, or that one of them does not. Gives the
/// guard to use.
fn bound(
    choose: &mut Choices<'_, '_>,
    comparison: &mut Op,
    visits: &Visits,
    should_fail: bool,
) -> Opcode {
    use Opcode::*;
    let ty = comparison.args[0].ty();
    let seen = || visits.numbers(ty);
    // Each row: the test that passes, the one that then fails, and the bound.
    let rows = [
        (IntLe, IntGt, seen().max_by_key(|value| value.signed_lane(0))),
        (IntGe, IntLt, seen().min_by_key(|value| value.signed_lane(0))),
        (UintLe, UintGt, seen().max_by_key(|value| value.lane(0))),
        (UintGe, UintLt, seen().min_by_key(|value| value.lane(0))),
    ];
    let (passing, failing, constant) = match choose.pick(&rows) {
        row if !should_fail => row,
        // The strict test fails on just the visit that gave the bound.
        (IntLe, _, bound) => (IntLt, IntGe, bound),
        (IntGe, _, bound) => (IntGt, IntLe, bound),
        (UintLe, _, bound) => (UintLt, UintGe, bound),
        _ => (IntNe, IntEq, choose.among(seen())),
    };
    comparison.args[1] = constant.expect("the guard was visited").into();
    let (test, guard) = choose.pick(&[(passing, GuardTrue), (failing, GuardFalse)]);
    comparison.opcode = test;
    guard
}
