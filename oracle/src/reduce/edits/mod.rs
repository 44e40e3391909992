//! The edits that the reducer tries. An edit names its place by the step's index, or by the op's
//! position, in the case that it was listed for.

mod constants;
mod fit;
mod passes;
mod structure;
mod types;
mod values;

use std::ops::Range;

use sidexit_ir::case::Case;
use sidexit_ir::{Op, Promises, Unit};

use super::observe::{Observed, Visit};
use super::tidy::ops_mut;
use crate::witness::interpreter::Position;
use constants::Shrink;
pub(crate) use fit::fit;
pub(super) use passes::{COARSE_PASSES, FINE_PASSES, Pass, TYPE_PASSES};
pub(crate) use structure::for_each_struct;
use types::Retyping;
pub(super) use values::drop_ops;

#[derive(Clone, Debug)]
pub(super) enum Edit {
    /// By their positions among the runs.
    DropRuns(Range<usize>),
    DropSteps(Range<usize>),
    /// Drops values of a `finish`, and the ops that nothing needs then.
    DropResults(Position, Range<usize>),
    /// Their results become constants.
    DropOps(usize, Range<usize>, Visit),
    /// Ends the block with a `finish` in place of the op, or just after it.
    EndAt(Position),
    /// Makes a label or a block the unit's entry.
    StartAt(Position, Visit),
    /// Leaves of a loop only its n-th lap from a label.
    KeepLap(Position, usize),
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
    DropUnusedInputs(usize),
    DropExitArgs(Position, Range<usize>),
    /// A parameter of a label or a block, or an argument of a call.
    DropArg(Position, usize),
    Retype(Retyping),
    DropAllPromises,
    DropPromise(Position, Promises),
    /// Shrinks the n-th constant of a step.
    ShrinkConstant(usize, usize, Shrink),
    DropLastField(usize),
    DropAnswers(usize, Range<usize>),
    RestoreSetting(usize),
    /// By its position among the CPU features.
    DropFeature(usize),
    DropChoice(String),
    DropRegister(usize),
}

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

fn unit_mut(case: &mut Case, step: usize) -> Option<&mut Unit> {
    case.steps.get_mut(step)?.unit_mut()
}

impl Edit {
    /// Gives `None` if the edit does not apply. What it leaves may still need mending, or be
    /// invalid.
    pub fn apply(&self, case: &mut Case, observed: &Observed) -> Option<()> {
        match self.clone() {
            Edit::DropRuns(runs) => structure::drop_runs(case, runs),
            Edit::DropResults(at, args) => {
                values::drop_results(unit_mut(case, at.step)?, at.op, args)
            }
            Edit::DropUnusedInputs(step) => values::drop_unused_inputs(case, step),
            Edit::Retype(retyping) => retyping.apply(case),
            Edit::DropAllPromises => {
                for op in ops_mut(case) {
                    op.promises = Promises::NONE;
                }
                Some(())
            }
            Edit::DropPromise(at, promise) => {
                let op = &mut unit_mut(case, at.step)?.ops[at.op];
                op.promises = op.promises.without(promise);
                Some(())
            }
            Edit::DropSteps(steps) => structure::drop_steps(case, steps),
            Edit::EndAt(at) => structure::end_at(case, at),
            Edit::StartAt(at, visit) => {
                structure::start_at(case, at, |value| observed.constant(at.step, value, visit))
            }
            Edit::KeepLap(at, lap) => {
                structure::keep_lap(case, at, |value| observed.on_lap(at.step, value, lap))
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
                let constant = |value| observed.constant(step, value, visit);
                values::drop_ops(unit_mut(case, step)?, |at, _| ops.contains(&at), constant);
                Some(())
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
            Edit::ShrinkConstant(step, which, how) => {
                constants::shrink(&mut case.steps[step], which, how)
            }
            Edit::DropLastField(step) => structure::drop_last_field(&mut case.steps[step]),
            Edit::DropAnswers(step, answers) => {
                values::drop_answers(&mut case.steps[step], answers)
            }
            Edit::RestoreSetting(which) => {
                structure::RESTORATIONS[which](&mut case.settings);
                Some(())
            }
            Edit::DropFeature(which) => {
                *case.settings.options.features.switches()[which] = false;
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
