//! Edits of values, arguments and constants.

use std::ops::Range;

use rustc_hash::{FxHashMap, FxHashSet};
use sidexit_ir::case::{Answer, Case, Step};
use sidexit_ir::{Const, Descr, Effect, Entry, Op, Opcode, Operand, Type, Unit, Value};

use super::unit_mut;
use crate::reduce::tidy::{drop_loop_argument, for_each_call, substitute};
use crate::witness::interpreter::Position;

fn copy_of(value: Value, source: Operand) -> Op {
    Op::new(Opcode::SameAs, Some(value), &[source], Descr::None)
}

/// A label's arguments cannot be constants.
fn label_args(unit: &Unit) -> FxHashSet<Value> {
    unit.ops
        .iter()
        .filter(|op| op.opcode == Opcode::Label)
        .flat_map(|op| &op.args)
        .filter_map(|arg| arg.value())
        .collect()
}

pub(super) fn drop_ops(
    unit: &mut Unit,
    ops: Range<usize>,
    constant: impl Fn(Value) -> Operand,
) -> Option<()> {
    let (pinned, mut replacements) = (label_args(unit), FxHashMap::default());
    let remaining = |op: &Op| match op.result {
        _ if matches!(op.opcode.effect(), Effect::Header | Effect::Terminator) => Some(op.clone()),
        Some(result) if pinned.contains(&result) => Some(copy_of(result, constant(result))),
        result => {
            replacements.extend(result.map(|result| (result, constant(result))));
            None
        }
    };
    let remaining: Vec<Op> = unit.ops[ops.clone()].iter().filter_map(remaining).collect();
    unit.ops.splice(ops, remaining);
    substitute(&mut unit.ops, &replacements);
    Some(())
}

pub(super) fn forward(unit: &mut Unit, at: usize, arg: usize) -> Option<()> {
    let op = unit.ops.remove(at);
    let (result, source) = (op.result?, op.args[arg]);
    (result.ty() == source.ty() && source.value().is_some())
        .then(|| substitute(&mut unit.ops, &[(result, source)].into_iter().collect()))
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
    let Step::Loop { id, unit } = &mut case.steps[at.step] else { return None };
    let (id, result) = (*id, unit.ops.remove(at.op).result?);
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
    let Entry::Loop(id) = case.steps[step].unit()?.0 else { return None };
    replace_input(unit_mut(case, step)?, position, constant);
    drop_loop_argument(case, id, position);
    Some(())
}

fn replace_input(unit: &mut Unit, position: usize, constant: impl Fn(Value) -> Operand) {
    let input = unit.inputs.remove(position);
    substitute(&mut unit.ops, &[(input, constant(input))].into_iter().collect());
}

pub(super) fn drop_exit_args(
    case: &mut Case,
    at: Position,
    args: Range<usize>,
    constant: impl Fn(usize, Value) -> Operand,
) -> Option<()> {
    let exit = unit_mut(case, at.step)?.ops[at.op].exit.as_mut()?;
    let first_input = exit.args[..args.start].iter().flatten().count();
    let (id, inputs) = (exit.id, exit.args.drain(args).flatten().count());
    exit.frames.clear();
    if let Some(step) = case
        .steps
        .iter()
        .position(|step| matches!(step, Step::Bridge { guard, .. } if *guard == id))
    {
        let bridge = unit_mut(case, step)?;
        (0..inputs).for_each(|_| replace_input(bridge, first_input, |value| constant(step, value)));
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
    let (dropped, descr) = (unit.ops[at.op].args.remove(position), unit.ops[at.op].descr.clone());
    let replacement =
        || dropped.value().map(|value| (value, constant(value))).into_iter().collect();
    match descr {
        Descr::Block(block) => {
            unit.ops
                .iter_mut()
                .flat_map(Op::edges_mut)
                .filter(|edge| edge.block == block)
                .for_each(|edge| _ = edge.args.remove(position));
            substitute(&mut unit.ops, &replacement());
        }
        Descr::Label(_) => {
            substitute(&mut unit.ops[at.op..], &replacement());
            let ops =
                case.steps.iter_mut().filter_map(Step::unit_mut).flat_map(|unit| &mut unit.ops);
            ops.filter(|op| op.opcode == Opcode::Jump && op.descr == descr)
                .for_each(|jump| _ = jump.args.remove(position));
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

pub(super) fn for_each_constant(step: &mut Step, mut visit: impl FnMut(&mut Const)) {
    let mut operand = |operand: &mut Operand| {
        if let Operand::Const(constant) = operand {
            visit(constant);
        }
    };
    match step {
        Step::Run(run) => run.args.iter_mut().for_each(operand),
        Step::Osr(osr) => {
            osr.values.iter_mut().filter_map(|value| value.1.as_mut()).for_each(operand)
        }
        Step::Answers { answers, .. } => answers
            .iter_mut()
            .filter_map(
                |answer| if let Answer::Give(constant) = answer { Some(constant) } else { None },
            )
            .for_each(operand),
        _ => step
            .unit_mut()
            .into_iter()
            .flat_map(|unit| &mut unit.ops)
            .for_each(|op| op.for_each_use_mut(&mut operand)),
    }
}

pub(super) const SHRINK_WAYS: usize = 5;

pub(super) fn shrink_constant(step: &mut Step, which: usize, way: usize) -> Option<()> {
    let mut positions = 0..;
    for_each_constant(step, |constant| {
        let (value, top_bit) =
            (constant.signed(), constant.bits.checked_ilog2().map_or(0, |log| 1 << log));
        let smaller = match constant.ty {
            Type::F64 => [0, 1f64.to_bits()].get(way).copied(),
            Type::F32 => [0, 1f32.to_bits().into()].get(way).copied(),
            Type::Ref => None,
            // Trip counts shrink by halving, bit patterns by losing their upper or lower bits.
            Type::I64 | Type::I32 => Some(
                [
                    0,
                    value.signum() as u64,
                    (value >> 32) as u64,
                    (value >> 8) as u64,
                    if value > 0 { top_bit / 2 } else { (value / 2) as u64 },
                ][way],
            ),
        };
        if positions.next() == Some(which) {
            *constant = smaller.map_or(*constant, |bits| Const::new(constant.ty, bits));
        }
    });
    Some(())
}
