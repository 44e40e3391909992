//! Edits of steps, units and control flow.

use std::ops::Range;

use rustc_hash::FxHashMap;
use sidexit_ir::case::{Case, Data, Osr, Run, Settings, Step};
use sidexit_ir::{
    BlockId, Descr, Edge, Effect, Entry, ExitId, Line, LoopId, Op, Opcode, Operand, StructId, Unit,
    Value, entrance,
};

use super::unit_mut;
use crate::reduce::tidy::{finish, for_each_call, ops_mut, substitute, unused_exit};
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

/// Declarations go only one at a time, since much depends on them.
pub(super) fn drop_steps(case: &mut Case, steps: Range<usize>) -> Option<()> {
    let is_struct = |step: &&Step| matches!(step, Step::Struct { .. });
    if let [Step::Struct { .. }] = case.steps[steps.clone()] {
        let dropped = case.steps[..steps.start].iter().filter(is_struct).count() as u32;
        for_each_struct(case, |id| {
            if id.0 == dropped {
                // It now names no struct, and the case is refused.
                id.0 = u32::MAX / 2;
            } else if id.0 > dropped {
                id.0 -= 1;
            }
        });
    }
    let mut kept = Vec::new();
    if steps.len() > 1 {
        kept.extend(case.steps[steps.clone()].iter().filter(|step| is_declaration(step)).cloned());
    }
    case.steps.splice(steps, kept);
    Some(())
}

fn is_declaration(step: &Step) -> bool {
    matches!(step, Step::Struct { .. } | Step::Data { .. } | Step::Function { .. })
}

pub(crate) fn for_each_struct(case: &mut Case, mut change: impl FnMut(&mut StructId)) {
    for step in &mut case.steps {
        if let Step::Struct { parent: Some(id), .. }
        | Step::Data { data: Data::Object(id) | Data::Records(id, _), .. } = step
        {
            change(id);
        }
    }
    for op in ops_mut(case) {
        if let Descr::Struct(id) | Descr::Field(id, _) = &mut op.descr {
            change(id);
        }
    }
}

pub(super) fn drop_last_field(step: &mut Step) -> Option<()> {
    if let Step::Struct { fields, .. } = step { fields.pop().map(drop) } else { None }
}

/// The ops from `at` to the end of its block.
fn rest_of_block(unit: &Unit, at: usize) -> Option<Range<usize>> {
    let before_end =
        unit.ops[at..].iter().position(|op| op.opcode.effect() == Effect::Terminator)?;
    Some(at..at + before_end + 1)
}

/// Where the op with this exit stands.
fn find_exit(case: &Case, id: ExitId) -> Option<Position> {
    let has_it = |op: &Op| op.exit.as_ref().is_some_and(|exit| exit.id == id);
    super::ops_of(case).find(|(_, op)| has_it(op)).map(|(at, _)| at)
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

pub(super) fn bridge_to_loop(
    case: &mut Case,
    step: usize,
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
    // On its own this is no smaller, so the unit that held the guard goes too.
    case.steps.remove(find_exit(case, guard)?.step);
    Some(())
}

pub(super) fn inline_bridge(case: &mut Case, step: usize) -> Option<()> {
    let Step::Bridge { guard, unit: mut bridge } = case.steps.remove(step) else { return None };
    let at = find_exit(case, guard)?;
    let parent = unit_mut(case, at.step)?;

    let fail_args = parent.ops[at.op].exit_args().iter().flatten().copied();
    let mut renamed: FxHashMap<Value, Operand> =
        bridge.inputs.iter().copied().zip(fail_args).collect();
    for value in bridge.ops.iter().flat_map(Op::defs) {
        renamed.insert(value, parent.new_value(value.ty()).into());
    }
    substitute(&mut bridge.ops, &renamed);

    let first_block = unused_block(parent).0;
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
    parent.ops.splice(rest_of_block(parent, at.op)?, bridge.ops);
    Some(())
}

fn unused_block(unit: &Unit) -> BlockId {
    let after = |op: &Op| if let Descr::Block(id) = op.descr { id.0 + 1 } else { 0 };
    BlockId(unit.ops.iter().map(after).max().unwrap_or(0))
}

pub(super) fn drop_label(unit: &mut Unit, at: usize) -> Option<()> {
    (unit.ops.remove(at).opcode == Opcode::Label).then_some(())
}

pub(super) fn take_edge(unit: &mut Unit, at: usize, edge: usize) -> Option<()> {
    let kept = unit.ops[at].edges().get(edge)?;
    unit.ops[at] = goto(kept.block, kept.args.clone());
    Some(())
}

pub(super) fn drop_edge(unit: &mut Unit, at: usize, edge: usize) -> Option<()> {
    let Descr::Edges(edges) = &mut unit.ops[at].descr else { return None };
    edges.remove(edge);
    Some(())
}

pub(super) fn merge_block(unit: &mut Unit, at: usize) -> Option<()> {
    let edge = unit.ops[at].edges().first()?.clone();
    let header = unit.ops.iter().position(|op| op.descr == Descr::Block(edge.block))?;
    let block = rest_of_block(unit, header)?;
    let ways_in = unit.ops.iter().flat_map(Op::edges).filter(|other| other.block == edge.block);
    if block.contains(&at) || ways_in.count() > 1 {
        return None;
    }
    let passed: FxHashMap<Value, Operand> = unit.ops[header].defs().zip(edge.args).collect();
    let body: Vec<Op> = unit.ops.drain(block.clone()).skip(1).collect();
    let at = if header < at { at - block.len() } else { at };
    unit.ops.splice(at..=at, body);
    substitute(&mut unit.ops, &passed);
    Some(())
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
