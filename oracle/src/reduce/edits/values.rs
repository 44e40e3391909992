//! Edits that drop values and arguments. What used one gets the constant that it was seen to be.

use std::ops::Range;

use rustc_hash::{FxHashMap, FxHashSet};
use sidexit_ir::case::{Case, Step};
use sidexit_ir::{Descr, Effect, Op, Opcode, Operand, Unit, Value};

use super::unit_mut;
use crate::reduce::tidy::{
    copy_of, drop_loop_argument, for_each_call, ops_mut, replace_uses, substitute,
};
use crate::witness::interpreter::Position;

/// A label's arguments cannot be constants.
fn label_args(unit: &Unit) -> FxHashSet<Value> {
    unit.ops
        .iter()
        .filter(|op| op.opcode == Opcode::Label)
        .flat_map(|op| &op.args)
        .filter_map(|arg| arg.value())
        .collect()
}

/// Drops the ops that `is_dropped` names by index, but for those that start or end a block.
pub(in crate::reduce) fn drop_ops(
    unit: &mut Unit,
    is_dropped: impl Fn(usize, &Op) -> bool,
    constant: impl Fn(Value) -> Operand,
) {
    let pinned = label_args(unit);
    let mut replacements = FxHashMap::default();
    for (at, op) in std::mem::take(&mut unit.ops).into_iter().enumerate() {
        let is_structural = matches!(op.opcode.effect(), Effect::Header | Effect::Terminator);
        if is_structural || !is_dropped(at, &op) {
            unit.ops.push(op);
        } else if let Some(result) = op.result {
            if pinned.contains(&result) {
                unit.ops.push(copy_of(result, constant(result)));
            } else {
                replacements.insert(result, constant(result));
            }
        }
    }
    substitute(&mut unit.ops, &replacements);
}

fn used_values(unit: &Unit) -> FxHashSet<Value> {
    let mut used = FxHashSet::default();
    for op in &unit.ops {
        op.for_each_use(|operand| used.extend(operand.value()));
    }
    used
}

pub(super) fn drop_results(unit: &mut Unit, at: usize, args: Range<usize>) -> Option<()> {
    unit.ops[at].exit.as_mut()?.args.drain(args);
    let mut uses = vec![0; unit.value_count()];
    for op in &unit.ops {
        op.for_each_use(|operand| count_use(&mut uses, operand, 1));
    }
    // From the end, so that what only a dropped op used goes too.
    unit.ops.reverse();
    unit.ops.retain(|op| {
        let is_idle = matches!(op.opcode.effect(), Effect::Pure | Effect::Read)
            && op.result.is_some_and(|result| uses[result.index()] == 0);
        if is_idle {
            op.for_each_use(|operand| count_use(&mut uses, operand, -1));
        }
        !is_idle
    });
    unit.ops.reverse();
    Some(())
}

fn count_use(uses: &mut [i32], operand: Operand, change: i32) {
    if let Some(value) = operand.value() {
        uses[value.index()] += change;
    }
}

pub(super) fn forward(unit: &mut Unit, at: usize, arg: usize) -> Option<()> {
    let op = unit.ops.remove(at);
    let result = op.result?;
    let source = op.args[arg].value().filter(|source| source.ty() == result.ty())?;
    replace_uses(&mut unit.ops, result, source.into());
    Some(())
}

pub(super) fn freeze(
    unit: &mut Unit,
    at: usize,
    constant: impl Fn(Value) -> Operand,
) -> Option<()> {
    let result = unit.ops[at].result?;
    unit.ops[at] = copy_of(result, constant(result));
    Some(())
}

pub(super) fn hoist(
    case: &mut Case,
    at: Position,
    constant: impl Fn(Value) -> Operand,
) -> Option<()> {
    let Step::Loop { id, ref mut unit } = case.steps[at.step] else { return None };
    let result = unit.ops.remove(at.op).result?;
    unit.inputs.push(result);
    for_each_call(case, id, |args| args.push(constant(result)));
    Some(())
}

pub(super) fn drop_input(
    case: &mut Case,
    step: usize,
    position: usize,
    constant: impl Fn(Value) -> Operand,
) -> Option<()> {
    let Step::Loop { id, ref mut unit } = case.steps[step] else { return None };
    replace_input(unit, position, constant);
    drop_loop_argument(case, id, position);
    Some(())
}

pub(super) fn drop_unused_inputs(case: &mut Case, step: usize) -> Option<()> {
    let Step::Loop { id, ref mut unit } = case.steps[step] else { return None };
    let used = used_values(unit);
    let inputs = unit.inputs.clone();
    unit.inputs.retain(|input| used.contains(input));
    for (position, input) in inputs.iter().enumerate().rev() {
        if !used.contains(input) {
            drop_loop_argument(case, id, position);
        }
    }
    Some(())
}

fn replace_input(unit: &mut Unit, position: usize, constant: impl Fn(Value) -> Operand) {
    let input = unit.inputs.remove(position);
    replace_uses(&mut unit.ops, input, constant(input));
}

pub(super) fn drop_exit_args(
    case: &mut Case,
    at: Position,
    args: Range<usize>,
    constant: impl Fn(usize, Value) -> Operand,
) -> Option<()> {
    let exit = unit_mut(case, at.step)?.ops[at.op].exit.as_mut()?;
    let id = exit.id;
    let first_input = exit.args[..args.start].iter().flatten().count();
    let inputs = exit.args.drain(args).flatten().count();
    exit.frames.clear();
    for (index, step) in case.steps.iter_mut().enumerate() {
        if let Step::Bridge { guard, unit } = step
            && *guard == id
        {
            for _ in 0..inputs {
                replace_input(unit, first_input, |value| constant(index, value));
            }
        }
    }
    Some(())
}

pub(super) fn drop_arg(
    case: &mut Case,
    at: Position,
    position: usize,
    constant: impl Fn(Value) -> Operand,
) -> Option<()> {
    let unit = unit_mut(case, at.step)?;
    let dropped = unit.ops[at.op].args.remove(position);
    match unit.ops[at.op].descr {
        Descr::Block(block) => {
            let param = dropped.value()?;
            replace_uses(&mut unit.ops, param, constant(param));
            for edge in unit.ops.iter_mut().flat_map(Op::edges_mut) {
                if edge.block == block {
                    edge.args.remove(position);
                }
            }
        }
        Descr::Label(label) => {
            // It may have lost its definition already.
            if let Some(param) = dropped.value() {
                replace_uses(&mut unit.ops[at.op..], param, constant(param));
            }
            for op in ops_mut(case) {
                if op.opcode == Opcode::Jump && op.descr == Descr::Label(label) {
                    op.args.remove(position);
                }
            }
        }
        _ => {}
    }
    Some(())
}

pub(super) fn drop_answers(step: &mut Step, dropped: Range<usize>) -> Option<()> {
    let Step::Answers { answers, .. } = step else { return None };
    answers.drain(dropped);
    Some(())
}
