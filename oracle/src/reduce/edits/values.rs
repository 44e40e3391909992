//! Edits of values, arguments and constants.

use std::ops::Range;

use rustc_hash::{FxHashMap, FxHashSet};
use sidexit_ir::case::{Answer, Case, Step};
use sidexit_ir::{Const, Descr, Effect, Op, Opcode, Operand, Type, Unit, Value};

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

pub(super) fn drop_ops(
    unit: &mut Unit,
    ops: Range<usize>,
    constant: impl Fn(Value) -> Operand,
) -> Option<()> {
    let pinned = label_args(unit);
    let mut replacements = FxHashMap::default();
    let mut remaining = Vec::new();
    for op in &unit.ops[ops.clone()] {
        if matches!(op.opcode.effect(), Effect::Header | Effect::Terminator) {
            remaining.push(op.clone());
        } else if let Some(result) = op.result {
            if pinned.contains(&result) {
                remaining.push(copy_of(result, constant(result)));
            } else {
                replacements.insert(result, constant(result));
            }
        }
    }
    unit.ops.splice(ops, remaining);
    substitute(&mut unit.ops, &replacements);
    Some(())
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
            let param = dropped.value()?;
            replace_uses(&mut unit.ops[at.op..], param, constant(param));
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

pub(super) fn for_each_constant(step: &mut Step, mut visit: impl FnMut(&mut Const)) {
    for_each_operand(step, |operand| {
        if let Operand::Const(constant) = operand {
            visit(constant);
        }
    });
}

pub(super) fn for_each_operand(step: &mut Step, mut visit: impl FnMut(&mut Operand)) {
    match step {
        Step::Loop { unit, .. } | Step::Bridge { unit, .. } => {
            for op in &mut unit.ops {
                op.for_each_use_mut(&mut visit);
            }
        }
        Step::Run(run) => {
            for arg in &mut run.args {
                visit(arg);
            }
        }
        Step::Osr(osr) => {
            for fixed in osr.values.iter_mut().filter_map(|(_, fixed)| fixed.as_mut()) {
                visit(fixed);
            }
        }
        Step::Answers { answers, .. } => {
            for answer in answers {
                if let Answer::Give(constant) = answer {
                    visit(constant);
                }
            }
        }
        _ => {}
    }
}

pub(super) const SHRINK_WAYS: usize = 5;

pub(super) fn shrink_constant(step: &mut Step, which: usize, way: usize) -> Option<()> {
    let mut position = 0;
    for_each_constant(step, |constant| {
        if position == which
            && let Some(&bits) = smaller(*constant).get(way)
        {
            *constant = Const::new(constant.ty, bits);
        }
        position += 1;
    });
    Some(())
}

fn smaller(constant: Const) -> Vec<u64> {
    match constant.ty {
        Type::F64 => vec![0, 1f64.to_bits()],
        Type::F32 => vec![0, 1f32.to_bits().into()],
        Type::Ref => Vec::new(),
        _ => {
            // Trip counts shrink by halving, bit patterns by losing their upper or lower bits.
            let value = constant.signed();
            let half = if value > 0 { (1 << value.ilog2()) / 2 } else { value / 2 };
            [0, value.signum(), value >> 32, value >> 8, half].map(|small| small as u64).into()
        }
    }
}
