//! Edits that do away with bridges.

use rustc_hash::{FxHashMap, FxHashSet};
use sidexit_ir::case::{Case, Osr, Run, Step};
use sidexit_ir::{Descr, Effect, Entry, ExitId, Line, LoopId, Op, Operand, Unit, Value};

use super::units_of;
use crate::reduce::tidy::{remove_at, substitute};

/// Which unit goes when a bridge becomes a loop, which on its own makes a case no smaller.
#[derive(Clone, Copy, Debug)]
pub(in crate::reduce) enum Ancestor {
    /// The one that holds the guard.
    Parent,
    /// The loop, and so all the bridges on the way from it.
    Root,
}

pub(super) fn to_loop(
    case: &mut Case,
    step: usize,
    dropped: Ancestor,
    constant: impl Fn(Value) -> Operand,
) -> Option<()> {
    let ids = case.steps.iter().filter_map(|step| match step {
        Step::Loop { id, .. } | Step::Osr(Osr { id, .. }) => Some(id.0 + 1),
        _ => None,
    });
    let id = LoopId(ids.max()?);
    let Step::Bridge { guard, unit } = case.steps[step].clone() else { return None };
    let run = Step::Run(Run {
        target: id,
        args: unit.inputs.iter().map(|&input| constant(input)).collect(),
        expect: None,
        line: Line::default(),
    });
    case.steps[step] = Step::Loop { id, unit };
    for later in &mut case.steps[step..] {
        if let Step::Osr(osr) = later
            && osr.source == Entry::Bridge(guard)
        {
            osr.source = Entry::Loop(id);
        }
    }
    case.steps.push(run);
    case.steps.remove(ancestor(case, guard, dropped)?);
    Some(())
}

/// The step of that ancestor of the bridge out of `guard`.
fn ancestor(case: &Case, guard: ExitId, which: Ancestor) -> Option<usize> {
    let mut holders: FxHashMap<ExitId, usize> = FxHashMap::default();
    for (step, unit) in units_of(case) {
        holders.extend(unit.ops.iter().filter_map(|op| Some((op.exit.as_ref()?.id, step))));
    }
    let mut step = *holders.get(&guard)?;
    while let (Ancestor::Root, Step::Bridge { guard, .. }) = (which, &case.steps[step]) {
        step = *holders.get(guard)?;
    }
    Some(step)
}

/// Puts the code of the bridges at `steps` in place of their guards.
pub(super) fn inline(case: &mut Case, steps: &FxHashSet<usize>) -> Option<()> {
    let mut bridges: FxHashMap<ExitId, Unit> = FxHashMap::default();
    for &step in steps {
        let Step::Bridge { guard, unit } = &mut case.steps[step] else { return None };
        bridges.insert(*guard, std::mem::take(unit));
    }
    remove_at(&mut case.steps, |step| steps.contains(&step));
    for unit in case.steps.iter_mut().filter_map(Step::unit_mut) {
        let mut first_block = block_count(unit);
        // The ops that are yet to be looked at, last first. A bridge's own guards get their turn.
        let mut waiting = std::mem::take(&mut unit.ops);
        waiting.reverse();
        while let Some(op) = waiting.pop() {
            let Some(bridge) = op.exit.as_ref().and_then(|exit| bridges.remove(&exit.id)) else {
                unit.ops.push(op);
                continue;
            };
            let end = waiting.iter().rposition(|op| op.opcode.effect() == Effect::Terminator)?;
            waiting.truncate(end);
            let blocks = block_count(&bridge);
            waiting.extend(moved(bridge, &op, unit, first_block)?.into_iter().rev());
            first_block += blocks;
        }
    }
    Some(())
}

/// The ops of the bridge out of `guard`, with values of `parent` and blocks from `first_block` on.
fn moved(mut bridge: Unit, guard: &Op, parent: &mut Unit, first_block: u32) -> Option<Vec<Op>> {
    let fail_args = guard.exit_args().iter().flatten().copied();
    let mut renamed: FxHashMap<Value, Operand> =
        bridge.inputs.iter().copied().zip(fail_args).collect();
    for value in bridge.ops.iter().flat_map(Op::defs) {
        renamed.insert(value, parent.new_value(value.ty()).into());
    }
    substitute(&mut bridge.ops, &renamed);
    for op in &mut bridge.ops {
        op.result = op.result.and_then(|result| renamed[&result].value());
        for edge in op.edges_mut() {
            edge.block.0 += first_block;
        }
        if let Descr::Block(id) = &mut op.descr {
            id.0 += first_block;
            for param in &mut op.args {
                *param = renamed[&param.value()?];
            }
        }
    }
    Some(bridge.ops)
}

/// No block of the unit has this number, or a higher one.
fn block_count(unit: &Unit) -> u32 {
    let after = |op: &Op| if let Descr::Block(id) = op.descr { id.0 + 1 } else { 0 };
    unit.ops.iter().map(after).max().unwrap_or(0)
}
