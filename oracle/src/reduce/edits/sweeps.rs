//! Edits of many places at once, across units. Each takes one walk over the case.
//!
//! A sweep lists the places that suit it, and is applied to a stretch of that list. So a search can
//! halve its way through them, however they are spread over the case.

use std::ops::Range;

use rustc_hash::FxHashSet;
use sidexit_ir::case::{Case, Step};
use sidexit_ir::{Effect, Op, Opcode};

use super::{bridges, declarations, structure, unit_mut, units_of, values};
use crate::reduce::observe::{Observed, Visit};
use crate::reduce::tidy::remove_at;
use crate::witness::interpreter::Position;

#[derive(Clone, Copy, Debug)]
pub(in crate::reduce) enum Sweep {
    Steps(StepSweep),
    Ops(OpSweep),
}

#[derive(Clone, Copy, Debug)]
pub(in crate::reduce) enum StepSweep {
    /// Drops the structs, data and functions that nothing names.
    UnusedDeclarations,
    /// Drops the units that no run enters.
    IdleUnits,
    /// Puts each bridge that a run enters in place of its guard.
    InlineBridges,
}

#[derive(Clone, Copy, Debug)]
pub(in crate::reduce) enum OpSweep {
    /// Makes a goto of each branch and switch that always goes the same way.
    TakeEdges,
    MergeBlocks,
    DropLabels,
    /// The results become constants.
    Drop,
    /// An operand stands for each result, so that a chain gets shorter and stays one.
    Forward,
    /// The results that are still needed become inputs, which a compiler cannot fold.
    Hoist,
}

impl Sweep {
    /// How many places suit it.
    pub fn count(self, case: &Case, observed: &Observed) -> usize {
        match self {
            Sweep::Steps(sweep) => sweep.steps(case, observed).len(),
            Sweep::Ops(sweep) => sweep.places(case, observed).len(),
        }
    }

    pub fn apply(self, case: &mut Case, observed: &Observed, which: Range<usize>) -> Option<()> {
        match self {
            Sweep::Steps(sweep) => {
                let steps = sweep.steps(case, observed)[which].iter().copied().collect();
                sweep.apply(case, &steps)
            }
            Sweep::Ops(sweep) => {
                for places in sweep.places(case, observed)[which].chunk_by(|a, b| a.step == b.step)
                {
                    let ops = places.iter().map(|at| at.op).collect();
                    sweep.apply(case, observed, places[0].step, &ops)?;
                }
                Some(())
            }
        }
    }
}

impl StepSweep {
    fn steps(self, case: &Case, observed: &Observed) -> Vec<usize> {
        let units = units_of(case).map(|(step, _)| step);
        match self {
            StepSweep::UnusedDeclarations => declarations::unused(case),
            StepSweep::IdleUnits => units.filter(|&step| !observed.is_entered(step)).collect(),
            StepSweep::InlineBridges => {
                let is_bridge = |&step: &usize| matches!(case.steps[step], Step::Bridge { .. });
                units.filter(is_bridge).filter(|&step| observed.is_entered(step)).collect()
            }
        }
    }

    fn apply(self, case: &mut Case, steps: &FxHashSet<usize>) -> Option<()> {
        match self {
            StepSweep::UnusedDeclarations => declarations::remove(case, steps),
            StepSweep::IdleUnits => remove_at(&mut case.steps, |step| steps.contains(&step)),
            StepSweep::InlineBridges => return bridges::inline(case, steps),
        }
        Some(())
    }
}

impl OpSweep {
    fn places(self, case: &Case, observed: &Observed) -> Vec<Position> {
        let mut places = Vec::new();
        for (step, unit) in units_of(case) {
            for (index, op) in unit.ops.iter().enumerate() {
                let at = Position { step, op: index };
                if self.suits(op, at, observed) {
                    places.push(at);
                }
            }
        }
        places
    }

    fn suits(self, op: &Op, at: Position, observed: &Observed) -> bool {
        match self {
            OpSweep::TakeEdges => observed.only_edge(at).is_some(),
            OpSweep::MergeBlocks => op.opcode == Opcode::Goto,
            OpSweep::DropLabels => op.opcode == Opcode::Label,
            OpSweep::Forward => values::like_its_result(op).is_some(),
            OpSweep::Drop | OpSweep::Hoist => {
                !matches!(op.opcode.effect(), Effect::Header | Effect::Terminator)
            }
        }
    }

    fn apply(
        self,
        case: &mut Case,
        observed: &Observed,
        step: usize,
        ops: &FxHashSet<usize>,
    ) -> Option<()> {
        let constant = |value| observed.constant(step, value, Visit::Last);
        let unit = unit_mut(case, step)?;
        match self {
            OpSweep::TakeEdges => {
                for &op in ops {
                    structure::take_edge(unit, op, observed.only_edge(Position { step, op })?)?;
                }
            }
            OpSweep::MergeBlocks => structure::merge_blocks(unit, |op| ops.contains(&op)),
            OpSweep::DropLabels => remove_at(&mut unit.ops, |op| ops.contains(&op)),
            OpSweep::Drop => values::drop_ops(unit, |op, _| ops.contains(&op), constant),
            OpSweep::Forward => values::forward_all(unit, ops),
            OpSweep::Hoist => return values::hoist_all(case, step, ops, constant),
        }
        Some(())
    }
}
