//! The edits that the reducer tries, and the order in which it tries them.

mod structure;
mod values;

use std::ops::Range;

use sidexit_ir::case::{Case, Step};
use sidexit_ir::{Effect, Op, Opcode, Takes, Unit};

use super::observe::{Observed, Visit};
use crate::witness::interpreter::Position;
pub(crate) use structure::for_each_struct;

#[derive(Clone, Debug)]
pub(super) enum Edit {
    DropSteps(Range<usize>),
    /// Their results become constants.
    DropOps(usize, Range<usize>, Visit),
    /// Ends the block with a `finish` in place of the op, or just after it.
    EndAt(Position),
    /// Makes a label or a block the unit's entry.
    StartAt(Position, Visit),
    BridgeToLoop(usize, Visit),
    /// Puts a bridge's code in place of its guard.
    InlineBridge(usize),
    DropLabel(Position),
    /// Turns a branch or a switch into a goto.
    TakeEdge(Position, usize),
    DropEdge(Position, usize),
    /// Puts a block in place of a goto that leads to it.
    MergeBlock(Position),
    /// Lets one of an op's operands stand for its result.
    Forward(Position, usize),
    /// Makes a result an input of its loop.
    Hoist(Position, Visit),
    /// Makes an op a copy of the constant that it gives.
    Freeze(Position, Visit),
    DropInput(usize, usize, Visit),
    DropExitArgs(Position, Range<usize>),
    /// A parameter of a label or a block, or an argument of a call.
    DropArg(Position, usize),
    /// Shrinks the n-th constant of a step, in the m-th way.
    ShrinkConstant(usize, usize, usize),
    DropLastField(usize),
    DropAnswers(usize, Range<usize>),
    RestoreSetting(usize),
    DropChoice(String),
    DropRegister(usize),
}

/// Lists some of the edits that may suit a case.
pub(super) type Pass = fn(&Case) -> Vec<Edit>;

/// Coarse edits come first, as they save the most work.
pub(super) const PASSES: [Pass; 5] = [steps, units, runs_of_ops, single_ops, details];

/// `0..len` whole, then in halves, quarters and so on, each time from the end.
fn chunks(len: usize) -> impl Iterator<Item = Range<usize>> {
    let sizes = std::iter::successors(Some(len), |&size| (size > 1).then(|| size.div_ceil(2)))
        .filter(|&size| size > 0);
    sizes.flat_map(move |size| {
        (0..len).step_by(size).rev().map(move |start| start..len.min(start + size))
    })
}

fn units_of(case: &Case) -> impl DoubleEndedIterator<Item = (usize, &Unit)> {
    case.steps.iter().enumerate().filter_map(|(index, step)| Some((index, step.unit()?.1)))
}

fn ops_of(case: &Case) -> impl Iterator<Item = (Position, &Op)> {
    units_of(case).rev().flat_map(|(step, unit)| {
        unit.ops.iter().enumerate().rev().map(move |(op, found)| (Position { step, op }, found))
    })
}

const VISITS: [Visit; 2] = [Visit::Last, Visit::First];

fn steps(case: &Case) -> Vec<Edit> {
    chunks(case.steps.len()).map(Edit::DropSteps).collect()
}

fn units(case: &Case) -> Vec<Edit> {
    let mut edits = Vec::new();
    for (index, step) in case.steps.iter().enumerate().rev() {
        if matches!(step, Step::Bridge { .. }) {
            edits.extend(VISITS.map(|visit| Edit::BridgeToLoop(index, visit)));
            edits.push(Edit::InlineBridge(index));
        }
    }
    for (at, op) in ops_of(case) {
        match op.opcode {
            Opcode::Label | Opcode::Block => {
                edits.extend(VISITS.map(|visit| Edit::StartAt(at, visit)));
                edits.push(Edit::DropLabel(at));
            }
            Opcode::Branch | Opcode::Switch => {
                edits.extend((0..op.edges().len()).map(|edge| Edit::TakeEdge(at, edge)));
            }
            Opcode::Goto => edits.push(Edit::MergeBlock(at)),
            _ => {}
        }
    }
    edits
}

fn runs_of_ops(case: &Case) -> Vec<Edit> {
    let mut edits = Vec::new();
    for (step, unit) in units_of(case).rev() {
        edits.extend(chunks(unit.ops.len()).map(|ops| Edit::DropOps(step, ops, Visit::Last)));
    }
    edits
}

fn single_ops(case: &Case) -> Vec<Edit> {
    let mut edits = Vec::new();
    for (at, op) in ops_of(case).filter(|(_, op)| op.opcode.effect() != Effect::Header) {
        edits.push(Edit::EndAt(at));
        if op.result.is_some() {
            edits.push(Edit::DropOps(at.step, at.op..at.op + 1, Visit::First));
            edits.extend((0..op.args.len()).map(|arg| Edit::Forward(at, arg)));
            for visit in VISITS {
                edits.extend([Edit::Hoist(at, visit), Edit::Freeze(at, visit)]);
            }
        }
    }
    edits
}

fn details(case: &Case) -> Vec<Edit> {
    let mut edits = Vec::new();
    for (at, op) in ops_of(case) {
        edits.extend(chunks(op.exit_args().len()).map(|args| Edit::DropExitArgs(at, args)));
        let info = op.opcode.info();
        if matches!(info.takes, Takes::Call | Takes::Block) || op.opcode == Opcode::Label {
            let extra = info.args.len()..op.args.len();
            edits.extend(extra.rev().map(|arg| Edit::DropArg(at, arg)));
        }
        if op.opcode == Opcode::Switch {
            // The default edge comes last, and stays.
            edits.extend((0..op.edges().len() - 1).map(|edge| Edit::DropEdge(at, edge)));
        }
    }
    for (step, unit) in units_of(case) {
        for input in (0..unit.inputs.len()).rev() {
            edits.extend(VISITS.map(|visit| Edit::DropInput(step, input, visit)));
        }
    }
    edits.extend((0..structure::RESTORATIONS.len()).map(Edit::RestoreSetting));
    let choices = case.settings.choices.keys();
    let droppable = choices.filter(|&name| name != crate::subject::Choice::VERSION);
    edits.extend(droppable.cloned().map(Edit::DropChoice));
    edits.extend((0..case.settings.options.registers.len()).rev().map(Edit::DropRegister));
    for (index, step) in case.steps.iter().enumerate() {
        match step {
            Step::Struct { .. } => edits.push(Edit::DropLastField(index)),
            Step::Answers { answers, .. } => {
                edits.extend(chunks(answers.len()).map(|range| Edit::DropAnswers(index, range)));
            }
            _ => {}
        }
        let mut constants = 0;
        values::for_each_constant(&mut step.clone(), |_| constants += 1);
        for constant in 0..constants {
            let ways = 0..values::SHRINK_WAYS;
            edits.extend(ways.map(|way| Edit::ShrinkConstant(index, constant, way)));
        }
    }
    edits
}

fn unit_mut(case: &mut Case, step: usize) -> Option<&mut Unit> {
    case.steps.get_mut(step)?.unit_mut()
}

impl Edit {
    /// Gives `None` if the edit does not apply. What it leaves may still need mending, or be
    /// invalid.
    pub fn apply(&self, case: &mut Case, observed: &Observed) -> Option<()> {
        match self.clone() {
            Edit::DropSteps(steps) => structure::drop_steps(case, steps),
            Edit::EndAt(at) => structure::end_at(case, at),
            Edit::StartAt(at, visit) => {
                structure::start_at(case, at, |value| observed.constant(at.step, value, visit))
            }
            Edit::BridgeToLoop(step, visit) => {
                structure::bridge_to_loop(case, step, |value| observed.constant(step, value, visit))
            }
            Edit::InlineBridge(step) => structure::inline_bridge(case, step),
            Edit::DropLabel(at) => structure::drop_label(unit_mut(case, at.step)?, at.op),
            Edit::TakeEdge(at, edge) => structure::take_edge(unit_mut(case, at.step)?, at.op, edge),
            Edit::DropEdge(at, edge) => structure::drop_edge(unit_mut(case, at.step)?, at.op, edge),
            Edit::MergeBlock(at) => structure::merge_block(unit_mut(case, at.step)?, at.op),
            Edit::DropOps(step, ops, visit) => {
                values::drop_ops(unit_mut(case, step)?, ops, |value| {
                    observed.constant(step, value, visit)
                })
            }
            Edit::Forward(at, arg) => values::forward(unit_mut(case, at.step)?, at.op, arg),
            Edit::Hoist(at, visit) => {
                values::hoist(case, at, |value| observed.constant(at.step, value, visit))
            }
            Edit::Freeze(at, visit) => values::freeze(unit_mut(case, at.step)?, at.op, |value| {
                observed.constant(at.step, value, visit)
            }),
            Edit::DropInput(step, input, visit) => {
                values::drop_input(case, step, input, |value| observed.constant(step, value, visit))
            }
            Edit::DropExitArgs(at, args) => {
                values::drop_exit_args(case, at, args, |step, value| {
                    observed.constant(step, value, Visit::Last)
                })
            }
            Edit::DropArg(at, arg) => values::drop_arg(case, at, arg, |value| {
                observed.constant(at.step, value, Visit::Last)
            }),
            Edit::ShrinkConstant(step, constant, way) => {
                values::shrink_constant(&mut case.steps[step], constant, way)
            }
            Edit::DropLastField(step) => structure::drop_last_field(&mut case.steps[step]),
            Edit::DropAnswers(step, answers) => {
                values::drop_answers(&mut case.steps[step], answers)
            }
            Edit::RestoreSetting(which) => {
                structure::RESTORATIONS[which](&mut case.settings);
                Some(())
            }
            Edit::DropChoice(name) => case.settings.choices.remove(&name).map(drop),
            Edit::DropRegister(at) => {
                case.settings.options.registers.remove(at);
                Some(())
            }
        }
    }
}
