//! Edits of steps, settings and control flow.

use std::ops::Range;

use rustc_hash::FxHashMap;
use sidexit_ir::case::{Case, Settings, Step};
use sidexit_ir::{BlockId, Descr, Edge, Effect, Op, Opcode, Operand, Unit, Value, entrance};

use super::unit_mut;
use super::values::label_args;
use crate::reduce::tidy::{copy_of, finish, for_each_call, substitute_through, unused_exit};
use crate::witness::interpreter::Position;

pub(super) fn drop_runs(case: &mut Case, runs: Range<usize>) -> Option<()> {
    let mut position = 0;
    case.steps.retain(|step| {
        if !matches!(step, Step::Run(_)) {
            return true;
        }
        position += 1;
        !runs.contains(&(position - 1))
    });
    Some(())
}

/// Declarations stay, since much depends on them. Those that nothing uses have a sweep.
pub(super) fn drop_steps(case: &mut Case, steps: Range<usize>) -> Option<()> {
    let is_declaration = |step: &&Step| {
        matches!(step, Step::Struct { .. } | Step::Data { .. } | Step::Function { .. })
    };
    let kept: Vec<Step> =
        case.steps[steps.clone()].iter().filter(is_declaration).cloned().collect();
    if kept.len() == steps.len() {
        return None;
    }
    case.steps.splice(steps, kept);
    Some(())
}

/// The ops from `at` to the end of its block.
fn rest_of_block(unit: &Unit, at: usize) -> Option<Range<usize>> {
    let before_end =
        unit.ops[at..].iter().position(|op| op.opcode.effect() == Effect::Terminator)?;
    Some(at..at + before_end + 1)
}

fn goto(block: BlockId, args: impl IntoIterator<Item = Operand>) -> Op {
    Op::new(Opcode::Goto, None, &[], Descr::Edges(vec![Edge::new(block, args)]))
}

pub(super) fn end_at(case: &mut Case, at: Position) -> Option<()> {
    let exit = unused_exit(case);
    let unit = unit_mut(case, at.step)?;
    let op = &unit.ops[at.op];
    let mut values = Vec::new();
    let first = match op.result.filter(|_| op.exit.is_none()) {
        Some(result) => {
            values.push(result.into());
            at.op + 1
        }
        None => {
            op.for_each_use(|operand| values.extend(operand.value().map(Operand::Value)));
            at.op
        }
    };
    unit.ops.splice(rest_of_block(unit, first)?, [finish(exit, values)]);
    Some(())
}

/// The values live at the header become the inputs, and every run passes what they were there.
pub(super) fn start_at(
    case: &mut Case,
    at: Position,
    constant: impl Fn(Value) -> Operand,
) -> Option<()> {
    let Step::Loop { id, ref mut unit } = case.steps[at.step] else { return None };
    let live = match unit.ops[at.op].descr {
        Descr::Block(block) => start_at_block(unit, at.op, block)?,
        _ => start_at_label(unit, at.op)?,
    };
    let args: Vec<Operand> = live.into_iter().map(constant).collect();
    for_each_call(case, id, |passed| passed.clone_from(&args));
    Some(())
}

/// Starts at a label, which goes, so that each jump to it becomes a `finish`.
pub(super) fn keep_lap(
    case: &mut Case,
    at: Position,
    constant: impl Fn(Value) -> Option<Operand>,
) -> Option<()> {
    let Step::Loop { id, ref mut unit } = case.steps[at.step] else { return None };
    let inputs = start_at_label(unit, at.op)?;
    let args: Vec<Operand> = inputs.into_iter().map(constant).collect::<Option<_>>()?;
    drop_label(unit, 0)?;
    for_each_call(case, id, |passed| passed.clone_from(&args));
    Some(())
}

/// Gives the values that the new inputs stand for.
fn start_at_block(unit: &mut Unit, at: usize, block: BlockId) -> Option<Vec<Value>> {
    let live = entrance::values_at(unit, block).ok()?;
    let (params, others) = live.split_at(unit.ops[at].args.len());
    let copies: Vec<Value> = params.iter().map(|param| unit.new_value(param.ty())).collect();
    unit.inputs = [&copies, others].concat();
    let entry = goto(block, copies.into_iter().map(Operand::Value));
    unit.ops.splice(rest_of_block(unit, 0)?, [entry]);
    Some(live)
}

/// Gives the new inputs.
fn start_at_label(unit: &mut Unit, at: usize) -> Option<Vec<Value>> {
    unit.inputs = unit.ops[at].args.iter().filter_map(|arg| arg.value()).collect();
    let own: Vec<Op> = unit.ops.drain(rest_of_block(unit, at)?).collect();
    match unit.ops[..at].iter().rposition(|op| op.opcode == Opcode::Block) {
        Some(header) => {
            // What is left of the label's block leads nowhere.
            unit.ops.drain(header..at);
            unit.ops.splice(rest_of_block(unit, 0)?, own);
        }
        None => {
            unit.ops.splice(..at, own);
        }
    }
    Some(unit.inputs.clone())
}

pub(super) fn drop_label(unit: &mut Unit, at: usize) -> Option<()> {
    (unit.ops.remove(at).opcode == Opcode::Label).then_some(())
}

pub(super) fn take_edge(unit: &mut Unit, at: usize, edge: usize) -> Option<()> {
    let kept = unit.ops[at].edges().get(edge)?;
    unit.ops[at] = goto(kept.block, kept.args.clone());
    Some(())
}

pub(super) fn drop_edges(unit: &mut Unit, at: usize, dropped: Range<usize>) -> Option<()> {
    let Descr::Edges(edges) = &mut unit.ops[at].descr else { return None };
    edges.drain(dropped);
    Some(())
}

/// Puts a block in place of each chosen goto that is the only way to it.
pub(super) fn merge_blocks(unit: &mut Unit, is_chosen: impl Fn(usize) -> bool) {
    let pinned = label_args(unit);
    let mut ways_in: FxHashMap<BlockId, usize> = FxHashMap::default();
    for edge in unit.ops.iter().flat_map(Op::edges) {
        *ways_in.entry(edge.block).or_default() += 1;
    }
    let mut merged: FxHashMap<BlockId, &[Op]> = FxHashMap::default();
    for (at, op) in unit.ops.iter().enumerate() {
        if op.opcode == Opcode::Goto && is_chosen(at) && ways_in[&op.edges()[0].block] == 1 {
            merged.insert(op.edges()[0].block, &[]);
        }
    }
    let mut kept: Vec<&[Op]> = Vec::new();
    for block in unit.ops.split_inclusive(|op| op.opcode.effect() == Effect::Terminator) {
        match block[0].descr {
            Descr::Block(id) if merged.contains_key(&id) => _ = merged.insert(id, block),
            _ => kept.push(block),
        }
    }

    let mut ops: Vec<Op> = Vec::new();
    let mut passed: FxHashMap<Value, Operand> = FxHashMap::default();
    for block in kept {
        ops.extend_from_slice(block);
        while let Some([edge]) = ops.last().map(|last| last.edges().to_vec()).as_deref()
            && let Some([header, body @ ..]) = merged.remove(&edge.block)
        {
            ops.pop();
            for (param, &arg) in header.defs().zip(&edge.args) {
                if pinned.contains(&param) && arg.value().is_none() {
                    ops.push(copy_of(param, arg));
                } else {
                    passed.insert(param, arg);
                }
            }
            ops.extend_from_slice(body);
        }
    }
    substitute_through(&mut ops, passed);
    unit.ops = ops;
}

/// Each puts one setting back to its default.
pub(super) const RESTORATIONS: [fn(&mut Settings); 8] = [
    |settings| settings.options.registers.clear(),
    |settings| settings.options.features = Default::default(),
    |settings| settings.options.disabled.clear(),
    |settings| settings.options.jump_span = 0,
    |settings| settings.options.reserved_slots = 0,
    |settings| settings.options.frame_padding = 0,
    |settings| settings.options.counters = false,
    |settings| settings.nursery = None,
];
