//! The reducer. It edits the IR, to a fixpoint, and keeps each edit after which the case is
//! smaller, still valid, and still fails in the same way.
//!
//! Asking whether a case still fails is what costs, since that compiles it. So a candidate is put
//! forward only once, and only if the interpreter can run it. One that the subject does not support
//! costs little and is never kept: the harness refuses it before it compiles anything.
//!
//! To try each edit on a large case would cost the square of its size. So such a case is first cut
//! down by a few bold edits of each kind, and more are tried only when those gain little. While it
//! shrinks by a share of its size, all the checks together cost a multiple of the first.

mod edits;
#[cfg(test)]
mod large_cases;
mod lone;
mod observe;
mod size;
#[cfg(test)]
mod tests;
mod tidy;
mod without;

use std::hash::{BuildHasher, RandomState};

use rustc_hash::FxHashSet;
use sidexit_ir::case::Case;

use edits::{COARSE_PASSES, CUTS, Cut, Edit, FINE_PASSES, Pass, TYPE_PASSES};
pub(crate) use edits::{fit, for_each_struct};
pub(crate) use lone::lone_ops;
use observe::Observed;
pub(crate) use observe::runs_are_valid;
use size::Size;
pub(crate) use tidy::{tidy, unused_exit};
pub(crate) use without::without_ops;

/// How many edits of each cut are tried at first: the whole, both halves and all quarters.
const FIRST_PATIENCE: usize = 7;
/// A case is large while it has more than so many parts for each edit that a cut may try.
const PARTS_FOR_EACH_TRY: usize = 40;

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
    best.clear_expectations();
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

fn is_much_less(now: usize, before: usize) -> bool {
    8 * now <= 7 * before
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
        self.cut_down()?;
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

    fn cut_down(&mut self) -> Option<()> {
        let mut patience = FIRST_PATIENCE;
        while self.is_large(patience) {
            let before = self.size.total();
            for &cut in CUTS {
                if self.is_large(FIRST_PATIENCE) {
                    self.run_cut(cut, patience)?;
                }
            }
            if !is_much_less(self.size.total(), before) {
                patience = 2 * patience + 1;
            }
        }
        // Tables by value, block or exit would stay as long as the case was.
        self.best.renumber();
        self.observed = Observed::of(&self.best, self.max_steps);
        Some(())
    }

    fn is_large(&self, patience: usize) -> bool {
        self.size.total() > PARTS_FOR_EACH_TRY * patience
    }

    /// Goes on until `patience` edits in a row have gained little or nothing.
    fn run_cut(&mut self, cut: Cut, patience: usize) -> Option<()> {
        let mut edits = cut.edits(&self.best, &self.observed);
        let mut next = 0;
        let mut tries_left = patience;
        while let Some(edit) = edits.get(next).filter(|_| tries_left > 0) {
            tries_left -= 1;
            let before = self.size.total();
            if !self.try_edit(edit)? {
                next += 1;
                continue;
            }
            let fresh = cut.edits(&self.best, &self.observed);
            if is_much_less(self.size.total(), before) || is_much_less(fresh.len(), edits.len()) {
                next = 0;
                tries_left = patience;
            }
            edits = fresh;
        }
        Some(())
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
