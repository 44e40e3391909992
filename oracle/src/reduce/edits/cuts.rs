//! The edits that take the most off a large case. Each list starts with its boldest ones, since the
//! search tries only the first few.

use std::cmp::Reverse;

use sidexit_ir::case::{Case, Step};
use sidexit_ir::{Effect, Opcode};

use super::bridges::Ancestor;
use super::sweeps::{OpSweep, StepSweep, Sweep};
use super::{Edit, Pass, chunks, ops_of, passes};
use crate::reduce::observe::{Observed, Visit};

#[derive(Clone, Copy)]
pub(in crate::reduce) enum Cut {
    Sweep(Sweep),
    Listed(Pass),
}

pub(in crate::reduce) const CUTS: &[Cut] = &[
    Cut::Sweep(Sweep::Steps(StepSweep::UnusedDeclarations)),
    Cut::Listed(passes::earlier_runs),
    Cut::Sweep(Sweep::Steps(StepSweep::IdleUnits)),
    Cut::Listed(passes::steps),
    Cut::Listed(passes::runs),
    Cut::Listed(passes::all_promises),
    Cut::Listed(later_bridges),
    Cut::Sweep(Sweep::Steps(StepSweep::InlineBridges)),
    Cut::Sweep(Sweep::Ops(OpSweep::TakeEdges)),
    Cut::Listed(later_headers),
    Cut::Sweep(Sweep::Ops(OpSweep::MergeBlocks)),
    Cut::Sweep(Sweep::Ops(OpSweep::DropLabels)),
    Cut::Sweep(Sweep::Ops(OpSweep::Drop)),
    Cut::Listed(longest_lists),
    Cut::Sweep(Sweep::Ops(OpSweep::Forward)),
    Cut::Sweep(Sweep::Ops(OpSweep::Hoist)),
    Cut::Listed(earlier_ends),
];

impl Cut {
    pub fn edits(self, case: &Case, observed: &Observed) -> Vec<Edit> {
        match self {
            Cut::Listed(pass) => pass(case),
            Cut::Sweep(sweep) => {
                chunks(sweep.count(case, observed)).map(|which| Edit::Sweep(sweep, which)).collect()
            }
        }
    }
}

/// The first item, then the middle one, then those at the quarters, and so on.
fn by_bisection<T: Copy>(items: &[T]) -> impl Iterator<Item = T> {
    let mut is_given = vec![false; items.len()];
    let starts = chunks(items.len()).map(|chunk| chunk.start);
    starts.filter(move |&at| !std::mem::replace(&mut is_given[at], true)).map(|at| items[at])
}

fn later_bridges(case: &Case) -> Vec<Edit> {
    let is_bridge = |&step: &usize| matches!(case.steps[step], Step::Bridge { .. });
    let steps: Vec<usize> = (0..case.steps.len()).rev().filter(is_bridge).collect();
    by_bisection(&steps).map(|step| Edit::BridgeToLoop(step, Ancestor::Root, Visit::Last)).collect()
}

fn later_headers(case: &Case) -> Vec<Edit> {
    let headers = ops_of(case).filter(|(_, op)| matches!(op.opcode, Opcode::Label | Opcode::Block));
    let places: Vec<_> = headers.map(|(at, _)| at).collect();
    by_bisection(&places).map(|at| Edit::StartAt(at, Visit::Last)).collect()
}

fn earlier_ends(case: &Case) -> Vec<Edit> {
    let ops = ops_of(case).filter(|(_, op)| op.opcode.effect() != Effect::Header);
    let places: Vec<_> = ops.map(|(at, _)| at).collect();
    by_bisection(&places).skip(1).map(Edit::EndAt).collect()
}

fn longest_lists(case: &Case) -> Vec<Edit> {
    let mut edits = passes::results(case);
    edits.extend(passes::lists(case));
    edits.sort_by_key(|edit| Reverse(items_dropped(edit)));
    edits
}

fn items_dropped(edit: &Edit) -> usize {
    match edit {
        Edit::DropResults(_, items)
        | Edit::DropExitArgs(_, items)
        | Edit::DropArgs(_, items)
        | Edit::DropEdges(_, items)
        | Edit::DropInputs(_, items, _)
        | Edit::DropFields(_, items)
        | Edit::DropAnswers(_, items) => items.len(),
        _ => 0,
    }
}
