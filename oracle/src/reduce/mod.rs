//! The reducer. It edits the IR, to a fixpoint, and keeps each edit after which the case is
//! smaller, still valid, and still fails in the same way.

mod edits;
mod observe;
mod size;
mod tidy;

use sidexit_ir::case::{Case, Step};

pub(crate) use edits::for_each_struct;
use edits::{Edit, PASSES, Pass};
use observe::Observed;
use size::Size;
pub(crate) use tidy::{tidy, unused_exit};

/// Gives the smallest case that it can reach from `case` for which `still_fails` holds. That is
/// asked only of cases that pass [`Case::validate`]. It may return `None` to stop the search.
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
    let observed = Observed::of(&best, max_steps);
    let mut search = Search { size: Size::of(&best), best, observed, max_steps, still_fails };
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
}

/// Each method that gives an `Option` gives `None` once the caller has stopped the search.
impl<F: FnMut(&Case) -> Option<bool>> Search<F> {
    fn run(&mut self) -> Option<()> {
        loop {
            let before = self.size;
            for pass in PASSES {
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
        let Some(candidate) = self.candidate(edit) else { return Some(false) };
        if !(self.still_fails)(&candidate)? {
            return Some(false);
        }
        tracing::debug!(?edit, ops = candidate.op_count(), "kept");
        self.size = Size::of(&candidate);
        self.observed = Observed::of(&candidate, self.max_steps);
        self.best = candidate;
        Some(true)
    }

    /// The best case after `edit`, if that is smaller and valid.
    fn candidate(&self, edit: &Edit) -> Option<Case> {
        let mut candidate = self.best.clone();
        edit.apply(&mut candidate, &self.observed)?;
        tidy(&mut candidate)?;
        let is_worth_trying = Size::of(&candidate) < self.size && candidate.validate().is_ok();
        is_worth_trying.then_some(candidate)
    }
}
