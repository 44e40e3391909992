//! Edits that drop values and arguments. What used one gets the constant that it was seen to be.

use std::ops::Range;

use rustc_hash::{FxHashMap, FxHashSet};
use sidexit_ir::case::{Case, Step};
use sidexit_ir::{Descr, Effect, Entry, Op, Opcode, Operand, Unit, Value};

use super::unit_mut;
use crate::reduce::tidy::{
    copy_of, drop_loop_arguments, for_each_call, replace_uses, substitute, substitute_through,
};
use crate::witness::interpreter::Position;

/// A label's arguments cannot be constants.
pub(super) fn label_args(unit: &Unit) -> FxHashSet<Value> {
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

fn used_values<'a>(ops: impl IntoIterator<Item = &'a Op>) -> FxHashSet<Value> {
    let mut used = FxHashSet::default();
    for op in ops {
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
    // It may be a constant, since a bug in loading one shows through any op that reads it.
    let source = Some(op.args[arg]).filter(|source| source.ty() == result.ty())?;
    replace_uses(&mut unit.ops, result, source);
    Some(())
}

/// The first operand that is a value of the result's type.
pub(super) fn like_its_result(op: &Op) -> Option<Operand> {
    let ty = op.result?.ty();
    op.args.iter().copied().find(|arg| arg.value().is_some() && arg.ty() == ty)
}

/// Lets an operand stand for the result of each of these ops, but for a label's arguments.
pub(super) fn forward_all(unit: &mut Unit, chosen: &FxHashSet<usize>) {
    let pinned = label_args(unit);
    let mut replacements = FxHashMap::default();
    for (at, op) in std::mem::take(&mut unit.ops).into_iter().enumerate() {
        match op.result.zip(like_its_result(&op)) {
            Some((result, source)) if chosen.contains(&at) && !pinned.contains(&result) => {
                replacements.insert(result, source);
            }
            _ => unit.ops.push(op),
        }
    }
    substitute_through(&mut unit.ops, replacements);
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

/// Drops these ops. A result that others use becomes an input, or else a copy of a constant: a
/// bridge takes no more inputs, and behind a label they are out of scope.
pub(super) fn hoist_all(
    case: &mut Case,
    step: usize,
    chosen: &FxHashSet<usize>,
    constant: impl Fn(Value) -> Operand,
) -> Option<()> {
    let entry = case.steps[step].unit()?.0;
    let unit = unit_mut(case, step)?;
    let others = unit.ops.iter().enumerate().filter(|(at, _)| !chosen.contains(at));
    let used = used_values(others.map(|(_, op)| op));
    let mut takes_inputs = matches!(entry, Entry::Loop(_));
    let mut passed = Vec::new();
    for (at, op) in std::mem::take(&mut unit.ops).into_iter().enumerate() {
        takes_inputs &= op.opcode != Opcode::Label;
        match op.result.filter(|result| used.contains(result)) {
            _ if !chosen.contains(&at) => unit.ops.push(op),
            Some(result) if takes_inputs => {
                unit.inputs.push(result);
                passed.push(constant(result));
            }
            Some(result) => unit.ops.push(copy_of(result, constant(result))),
            None => {}
        }
    }
    if let Entry::Loop(id) = entry
        && !passed.is_empty()
    {
        for_each_call(case, id, |args| args.extend(&passed));
    }
    Some(())
}

pub(super) fn drop_inputs(
    case: &mut Case,
    step: usize,
    positions: Range<usize>,
    constant: impl Fn(Value) -> Operand,
) -> Option<()> {
    let Step::Loop { id, ref mut unit } = case.steps[step] else { return None };
    replace_inputs(unit, positions.clone(), constant);
    drop_loop_arguments(case, id, |at| positions.contains(&at));
    Some(())
}

pub(super) fn drop_unused_inputs(case: &mut Case, step: usize) -> Option<()> {
    let Step::Loop { id, ref mut unit } = case.steps[step] else { return None };
    let used = used_values(&unit.ops);
    let inputs = unit.inputs.clone();
    unit.inputs.retain(|input| used.contains(input));
    drop_loop_arguments(case, id, |at| !used.contains(&inputs[at]));
    Some(())
}

fn replace_inputs(unit: &mut Unit, positions: Range<usize>, constant: impl Fn(Value) -> Operand) {
    let replacements = unit.inputs.drain(positions).map(|input| (input, constant(input))).collect();
    substitute(&mut unit.ops, &replacements);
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
            replace_inputs(unit, first_input..first_input + inputs, |value| constant(index, value));
        }
    }
    Some(())
}

pub(super) fn drop_args(
    case: &mut Case,
    at: Position,
    positions: Range<usize>,
    constant: impl Fn(Value) -> Operand,
) -> Option<()> {
    let unit = unit_mut(case, at.step)?;
    let dropped = unit.ops[at.op].args.drain(positions.clone()).filter_map(|arg| arg.value());
    let replacements = dropped.map(|param| (param, constant(param))).collect();
    match unit.ops[at.op].descr {
        Descr::Block(block) => {
            substitute(&mut unit.ops, &replacements);
            for edge in unit.ops.iter_mut().flat_map(Op::edges_mut) {
                if edge.block == block {
                    edge.args.drain(positions.clone());
                }
            }
        }
        Descr::Label(label) => {
            substitute(&mut unit.ops[at.op..], &replacements);
            for op in case.ops_mut() {
                if op.opcode == Opcode::Jump && op.descr == Descr::Label(label) {
                    op.args.drain(positions.clone());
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
