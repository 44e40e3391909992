//! The edits that the reducer tries. An edit names its place by the step's index, or by the op's
//! position, in the case that it was listed for.

mod bridges;
mod constants;
mod cuts;
mod declarations;
mod fit;
mod passes;
mod plain_call;
mod structure;
mod sweeps;
mod types;
mod values;

use std::ops::Range;

use sidexit_ir::case::Case;
use sidexit_ir::{Op, Promises, Unit};

use super::observe::{Observed, Visit};
use crate::witness::interpreter::Position;
use bridges::Ancestor;
use constants::Shrink;
pub(super) use cuts::{CUTS, Cut};
pub(crate) use declarations::for_each_struct;
pub(crate) use fit::fit;
pub(super) use passes::{COARSE_PASSES, FINE_PASSES, Pass, TYPE_PASSES};
use sweeps::Sweep;
use types::Retyping;
pub(super) use values::drop_ops;

#[derive(Clone, Debug)]
pub(super) enum Edit {
    /// By their positions among the runs.
    DropRuns(Range<usize>),
    DropSteps(Range<usize>),
    /// By their positions among the places that suit it.
    Sweep(Sweep, Range<usize>),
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
    BridgeToLoop(usize, Ancestor, Visit),
    /// Puts a bridge's code in place of its guard.
    InlineBridge(usize),
    DropLabel(Position),
    /// Turns a branch or a switch into a goto.
    TakeEdge(Position, usize),
    DropEdges(Position, Range<usize>),
    /// Puts a block in place of a goto that leads to it.
    MergeBlock(Position),
    /// Lets one of an op's operands stand for its result.
    Forward(Position, usize),
    /// Makes a result an input of its loop.
    Hoist(Position, Visit),
    /// Makes an op a copy of the constant that it gives.
    Freeze(Position, Visit),
    DropInputs(usize, Range<usize>, Visit),
    DropUnusedInputs(usize),
    DropExitArgs(Position, Range<usize>),
    /// Parameters of a label or a block, or arguments of a call.
    DropArgs(Position, Range<usize>),
    Retype(Retyping),
    DropAllPromises,
    DropPromise(Position, Promises),
    /// Shrinks the n-th constant of a step.
    ShrinkConstant(usize, usize, Shrink),
    DropFields(usize, Range<usize>),
    DropAnswers(usize, Range<usize>),
    RestoreSetting(usize),
    /// By its position among the CPU features.
    DropFeature(usize),
    DropChoice(String),
    DropRegister(usize),
    PlainCall(Position),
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
                for op in case.ops_mut() {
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
            Edit::Sweep(sweep, which) => sweep.apply(case, observed, which),
            Edit::EndAt(at) => structure::end_at(case, at),
            Edit::StartAt(at, visit) => {
                structure::start_at(case, at, |value| observed.constant(at.step, value, visit))
            }
            Edit::KeepLap(at, lap) => {
                structure::keep_lap(case, at, |value| observed.on_lap(at.step, value, lap))
            }
            Edit::BridgeToLoop(step, dropped, visit) => {
                bridges::to_loop(case, step, dropped, |value| observed.constant(step, value, visit))
            }
            Edit::InlineBridge(step) => bridges::inline(case, &[step].into_iter().collect()),
            Edit::DropLabel(at) => structure::drop_label(unit_mut(case, at.step)?, at.op),
            Edit::TakeEdge(at, edge) => structure::take_edge(unit_mut(case, at.step)?, at.op, edge),
            Edit::DropEdges(at, edges) => {
                structure::drop_edges(unit_mut(case, at.step)?, at.op, edges)
            }
            Edit::MergeBlock(at) => {
                structure::merge_blocks(unit_mut(case, at.step)?, |op| op == at.op);
                Some(())
            }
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
            Edit::DropInputs(step, inputs, visit) => {
                values::drop_inputs(case, step, inputs, |value| {
                    observed.constant(step, value, visit)
                })
            }
            Edit::DropExitArgs(at, args) => {
                values::drop_exit_args(case, at, args, |step, value| {
                    observed.constant(step, value, Visit::Last)
                })
            }
            Edit::DropArgs(at, args) => values::drop_args(case, at, args, |value| {
                observed.constant(at.step, value, Visit::Last)
            }),
            Edit::ShrinkConstant(step, which, how) => {
                constants::shrink(&mut case.steps[step], which, how)
            }
            Edit::DropFields(step, fields) => declarations::drop_fields(case, step, fields),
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
            Edit::PlainCall(at) => {
                plain_call::apply(unit_mut(case, at.step)?, at.op);
                Some(())
            }
            Edit::DropRegister(at) => {
                case.settings.options.registers.remove(at);
                Some(())
            }
        }
    }
}
