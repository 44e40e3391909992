//! Edits of steps, units and control flow.

use std::ops::Range;

use rustc_hash::FxHashMap;
use sidexit_ir::case::{Case, Data, Run, Settings, Step};
use sidexit_ir::{Descr, Edge, Effect, Line, LoopId, Op, Opcode, Operand, StructId, Unit, Value};

use super::unit_mut;
use crate::reduce::tidy::{finish, for_each_call, substitute, unused_exit};
use crate::witness::interpreter::Position;

/// Declarations go only one at a time, since much depends on them.
pub(super) fn drop_steps(case: &mut Case, steps: Range<usize>) -> Option<()> {
    let is_declaration = |step: &Step| {
        matches!(step, Step::Struct { .. } | Step::Data { .. } | Step::Function { .. })
    };
    if let [Step::Struct { .. }] = case.steps[steps.clone()] {
        let dropped = case.steps[..steps.start]
            .iter()
            .filter(|step| matches!(step, Step::Struct { .. }))
            .count() as u32;
        // A use of the dropped struct now names none, and the case is refused.
        for_each_struct(case, |id| {
            id.0 = if id.0 == dropped { u32::MAX / 2 } else { id.0 - u32::from(id.0 > dropped) }
        });
    }
    let mut indices = 0..;
    case.steps.retain(|step| {
        !indices.next().is_some_and(|index| steps.contains(&index))
            || (steps.len() > 1 && is_declaration(step))
    });
    Some(())
}

pub(crate) fn for_each_struct(case: &mut Case, mut change: impl FnMut(&mut StructId)) {
    for step in &mut case.steps {
        if let Step::Struct { parent: Some(id), .. }
        | Step::Data { data: Data::Object(id) | Data::Records(id, _), .. } = step
        {
            change(id);
        }
        for op in step.unit_mut().into_iter().flat_map(|unit| &mut unit.ops) {
            if let Descr::Struct(id) | Descr::Field(id, _) = &mut op.descr {
                change(id);
            }
        }
    }
}

pub(super) fn drop_last_field(step: &mut Step) -> Option<()> {
    if let Step::Struct { fields, .. } = step { fields.pop().map(drop) } else { None }
}

/// The ops from `at` to the end of its block.
fn rest_of_block(unit: &Unit, at: usize) -> Option<Range<usize>> {
    Some(
        at..at
            + 1
            + unit.ops[at..].iter().position(|op| op.opcode.effect() == Effect::Terminator)?,
    )
}

pub(super) fn end_at(case: &mut Case, at: Position) -> Option<()> {
    let exit = unused_exit(case);
    let unit = unit_mut(case, at.step)?;
    let (op, mut values) = (&unit.ops[at.op], Vec::new());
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
    let Step::Loop { id, unit } = &mut case.steps[at.step] else { return None };
    let id = *id;
    let header = unit.ops[at.op].clone();
    let mut inputs: Vec<Value> = header.args.iter().filter_map(|arg| arg.value()).collect();
    let args;
    if let Descr::Block(block) = header.descr {
        let live = sidexit_backend::osr::values_at(unit, block).ok()?;
        args = live.iter().map(|&value| constant(value)).collect();
        let params: Vec<Value> = inputs.iter().map(|param| unit.new_value(param.ty())).collect();
        inputs = params.iter().chain(&live[params.len()..]).copied().collect();
        let goto = Op::new(
            Opcode::Goto,
            None,
            &[],
            Descr::Edges(vec![Edge::new(block, params.into_iter().map(Operand::Value))]),
        );
        unit.ops.splice(rest_of_block(unit, 0)?, [goto]);
    } else {
        args = inputs.iter().map(|&value| constant(value)).collect();
        let own: Vec<Op> = unit.ops.drain(rest_of_block(unit, at.op)?).collect();
        // What is left of the label's block, if that was not the entry, leads nowhere.
        let start = unit.ops[..at.op].iter().rposition(|op| op.opcode == Opcode::Block);
        unit.ops.drain(start.unwrap_or(0)..at.op);
        unit.ops.splice(if start.is_some() { rest_of_block(unit, 0)? } else { 0..0 }, own);
    }
    unit.inputs = inputs;
    for_each_call(case, id, |passed: &mut Vec<Operand>| passed.clone_from(&args));
    Some(())
}

pub(super) fn bridge_to_loop(
    case: &mut Case,
    step: usize,
    constant: impl Fn(Value) -> Operand,
) -> Option<()> {
    let ids = case.steps.iter().filter_map(|step| match step {
        Step::Loop { id, .. } | Step::Osr(sidexit_ir::case::Osr { id, .. }) => Some(id.0 + 1),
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
        match later {
            Step::Osr(osr) if osr.source == sidexit_ir::Entry::Bridge(guard) => {
                osr.source = sidexit_ir::Entry::Loop(id)
            }
            _ => {}
        }
    }
    case.steps.push(run);
    // On its own this is no smaller, so the unit that held the guard goes too.
    let parent = case.steps.iter().position(|step| {
        step.unit().is_some_and(|(_, unit)| {
            unit.ops.iter().any(|op| op.exit.as_ref().is_some_and(|exit| exit.id == guard))
        })
    })?;
    case.steps.remove(parent);
    Some(())
}

pub(super) fn inline_bridge(case: &mut Case, step: usize) -> Option<()> {
    let Step::Bridge { guard, unit: mut bridge } = case.steps.remove(step) else { return None };
    let (parent, at) = case.steps.iter_mut().filter_map(Step::unit_mut).find_map(|unit| {
        let at =
            unit.ops.iter().position(|op| op.exit.as_ref().is_some_and(|exit| exit.id == guard))?;
        Some((unit, at))
    })?;
    let mut renamed: FxHashMap<Value, Operand> = bridge
        .inputs
        .iter()
        .copied()
        .zip(parent.ops[at].exit_args().iter().flatten().copied())
        .collect();
    renamed.extend(
        bridge
            .ops
            .iter()
            .flat_map(Op::defs)
            .map(|value| (value, parent.new_value(value.ty()).into())),
    );
    substitute(&mut bridge.ops, &renamed);
    let first_block = parent
        .ops
        .iter()
        .filter_map(|op| if let Descr::Block(id) = op.descr { Some(id.0 + 1) } else { None })
        .max()
        .unwrap_or(0);
    for op in &mut bridge.ops {
        op.result = op.result.and_then(|result| renamed[&result].value());
        op.edges_mut().iter_mut().for_each(|edge| edge.block.0 += first_block);
        if let Descr::Block(id) = &mut op.descr {
            id.0 += first_block;
            op.args
                .iter_mut()
                .for_each(|param| *param = param.value().map_or(*param, |value| renamed[&value]));
        }
    }
    parent.ops.splice(rest_of_block(parent, at)?, bridge.ops);
    Some(())
}

pub(super) fn drop_label(unit: &mut Unit, at: usize) -> Option<()> {
    (unit.ops.remove(at).opcode == Opcode::Label).then_some(())
}

pub(super) fn take_edge(unit: &mut Unit, at: usize, edge: usize) -> Option<()> {
    let edge =
        unit.ops[at].edges().get(edge).map(|kept| Edge::new(kept.block, kept.args.clone()))?;
    unit.ops[at] = Op::new(Opcode::Goto, None, &[], Descr::Edges(vec![edge]));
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
    let block = Some(rest_of_block(unit, header)?).filter(|block| !block.contains(&at))?;
    if unit.ops.iter().flat_map(Op::edges).filter(|other| other.block == edge.block).count() > 1 {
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
