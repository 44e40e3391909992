//! The reducer. It edits the IR, to a fixpoint, and keeps each edit after which the case is
//! smaller, still valid, and still fails in the same way.
//!
//! Asking whether a case still fails is what costs, since that compiles it. So a candidate is put
//! forward only once, and only if the interpreter can run it. One that the subject does not support
//! costs little and is never kept: the harness refuses it before it compiles anything.

mod edits;
mod observe;
mod size;
#[cfg(test)]
mod tests;
mod tidy;
mod without;

use std::hash::{BuildHasher, RandomState};

use rustc_hash::FxHashSet;
use sidexit_ir::case::{Case, Step};

use edits::{COARSE_PASSES, Edit, FINE_PASSES, Pass, TYPE_PASSES};
pub(crate) use edits::{fit, for_each_struct};
use observe::Observed;
pub(crate) use observe::runs_are_valid;
use size::Size;
pub(crate) use tidy::{tidy, unused_exit};
pub(crate) use without::without_ops;

/// Gives the smallest case that it can reach from `case` for which `still_fails` holds. That is
/// asked only of cases that pass [`Case::validate`]. It may return `None` to stop the search.
///
/// A case of version 1 stays one. Any other may also get narrower types and fewer lanes.
pub fn reduce(
    case: &Case,
    max_steps: u64,
    mut still_fails: impl FnMut(&Case) -> Option<bool>,
) -> Case {
    let _span = tracing::debug_span!("reduce", ops = case.op_count()).entered();
    let mut best = case.clone();
    // Expectations are about the case as it was.
    for step in &mut best.steps {
        if let Step::Run(run) = step {
            run.expect = None;
        }
    }
    tidy(&mut best);
    best.renumber();
    if best.validate().is_err() || still_fails(&best) != Some(true) {
        return case.clone();
    }
    let mut search = Search {
        size: Size::of(&best),
        observed: Observed::of(&best, max_steps),
        best,
        max_steps,
        still_fails,
        hasher: RandomState::new(),
        tried: FxHashSet::default(),
    };
    search.run();
    search.best.renumber();
    search.best
}

struct Search<F> {
    /// The smallest failing case so far, its size and the values that it computes.
    best: Case,
    size: Size,
    observed: Observed,
    max_steps: u64,

    still_fails: F,
    hasher: RandomState,
    /// The hashes of the candidates so far. Different edits often give the same one.
    tried: FxHashSet<u64>,
}

/// Each method that gives an `Option` gives `None` once the caller has stopped the search.
impl<F: FnMut(&Case) -> Option<bool>> Search<F> {
    fn run(&mut self) -> Option<()> {
        let type_passes = if self.best.is_version_1() { &[] } else { TYPE_PASSES };
        loop {
            // The later passes try much for each op, so they wait until few are left.
            self.repeat(COARSE_PASSES)?;
            let before = self.size;
            self.repeat(type_passes)?;
            self.repeat(FINE_PASSES)?;
            if self.size == before {
                return Some(());
            }
        }
    }

    /// Runs `passes` until they find nothing more.
    fn repeat(&mut self, passes: &[Pass]) -> Option<()> {
        loop {
            let before = self.size;
            for &pass in passes {
                self.run_pass(pass)?;
            }
            if self.size == before {
                return Some(());
            }
        }
    }

    fn run_pass(&mut self, pass: Pass) -> Option<()> {
        let mut edits = pass(&self.best);
        let mut next = 0;
        while let Some(edit) = edits.get(next) {
            if !self.try_edit(edit)? {
                next += 1;
                continue;
            }
            let fresh = pass(&self.best);
            // The list has shrunk, mostly before this point.
            let lost = edits.len().saturating_sub(fresh.len());
            next = next.saturating_sub(lost.saturating_sub(1));
            edits = fresh;
        }
        Some(())
    }

    /// Gives whether the edit was kept.
    fn try_edit(&mut self, edit: &Edit) -> Option<bool> {
        let mut candidate = self.best.clone();
        let applies = edit.apply(&mut candidate, &self.observed).is_some();
        if !applies || tidy(&mut candidate).is_none() || !self.is_worth_asking(&candidate) {
            return Some(false);
        }
        if !(self.still_fails)(&candidate)? {
            return Some(false);
        }
        tracing::debug!(?edit, ops = candidate.op_count(), "kept");
        self.size = Size::of(&candidate);
        self.observed = Observed::of(&candidate, self.max_steps);
        self.best = candidate;
        Some(true)
    }

    fn is_worth_asking(&mut self, candidate: &Case) -> bool {
        Size::of(candidate) < self.size && !candidate.steps.is_empty()
            && candidate.validate().is_ok()
            && self.tried.insert(self.hasher.hash_one(candidate.to_string()))
            // A case can fail before it comes to an invalid run, and then so may its candidates.
            && (self.observed.has_invalid_run || runs_are_valid(candidate, self.max_steps))
    }
}
