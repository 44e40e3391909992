//! Finds out whether a hit is a bug that already has a pattern, as cheaply as that can be done.
//!
//! A case may hold a pattern by chance. The evidence that counts is that it passes once the
//! pattern's ops are replaced by their values. That takes one check. Where it does not settle the
//! matter, the case is reduced, and asked again as it shrinks.

use anyhow::Result;
use sidexit_ir::case::Case;

use super::epoch::Hits;
use super::pattern::Pattern;
use super::worker::{Inquiry, Worker};
use crate::harness::Mode;
use crate::reduce::{lone_ops, reduce, without_ops};
use crate::verdict::Verdict;

/// Enough for the runs of a generated case, and soon reached by one whose loop has lost its end.
const MAX_STEPS: u64 = 200_000;
/// Each smaller case that still hangs the compiler costs a time limit.
const MOST_HANGS: u32 = 40;

#[derive(Debug)]
pub(super) enum Recognition<'a> {
    Known(&'a Pattern),
    /// It is none of them, and this much of it still fails.
    Unknown(Box<Case>),
}

pub(super) fn mode_for(case: &Case) -> Mode {
    Mode { portable: true, keep_results: false, max_steps: MAX_STEPS, ..Mode::impatient(case) }
}

/// The first of `patterns` without which `case` passes. A case may meet several bugs, so each
/// pattern that has been taken out stays out.
pub(super) fn cured_without<'a>(
    worker: &mut Worker<'_>,
    case: &Case,
    patterns: &'a [Pattern],
) -> Result<Option<&'a Pattern>> {
    let mut remaining = case.clone();
    for pattern in patterns.iter().filter(|pattern| pattern.is_in(case)) {
        if pattern.is_all_of(case) {
            return Ok(Some(pattern));
        }
        let Some(without) = without_ops(&remaining, MAX_STEPS, |op| pattern.has(op)) else {
            continue;
        };
        match worker.check(&without.to_string(), mode_for(case), Inquiry::None)?.report.verdict {
            Verdict::Agreed => return Ok(Some(pattern)),
            Verdict::Finding(_) => remaining = without,
            Verdict::Invalid { .. } => {}
        }
    }
    Ok(None)
}

/// Reduces `case`, which fails as `hits` do, until one of `patterns` is seen to be its cause.
pub(super) fn reduce_until_known<'a>(
    worker: &mut Worker<'_>,
    hits: &Hits,
    case: &Case,
    patterns: &'a [Pattern],
) -> Result<Recognition<'a>> {
    let mut search = Search { worker, hits, patterns, asked_at: case.op_count(), hangs: 0 };
    let mut ending = Ok(None);
    let reduced = reduce(case, MAX_STEPS, |candidate| match search.try_candidate(candidate) {
        Ok(Step::Passes) => Some(false),
        Ok(Step::Fails) => (search.hangs < MOST_HANGS).then_some(true),
        Ok(Step::Cured(pattern)) => {
            ending = Ok(Some(pattern));
            None
        }
        Err(error) => {
            ending = Err(error);
            None
        }
    });
    let known = match ending? {
        Some(pattern) => Some(pattern),
        None if reduced == *case => None,
        None => cured_without(worker, &reduced, patterns)?,
    };
    Ok(known.map_or_else(|| Recognition::Unknown(Box::new(reduced)), Recognition::Known))
}

/// A hang is costly to reduce, and often needs just one of the case's ops.
pub(super) fn lone_op_that_hangs(
    worker: &mut Worker<'_>,
    hits: &Hits,
    case: &Case,
) -> Result<Option<Case>> {
    if !hits.is_hang {
        return Ok(None);
    }
    for lone in lone_ops(case) {
        let checked = worker.check(&lone.to_string(), mode_for(&lone), Inquiry::QuickBlame)?;
        if checked.blame.is_some_and(|blame| blame.evidence == hits.blame.evidence) {
            return Ok(Some(lone));
        }
    }
    Ok(None)
}

enum Step<'a> {
    /// Or it fails in another way.
    Passes,
    Fails,
    Cured(&'a Pattern),
}

struct Search<'s, 'w, 'a> {
    worker: &'s mut Worker<'w>,
    hits: &'s Hits,
    patterns: &'a [Pattern],
    /// The ops of the last case that was tried without the patterns.
    asked_at: usize,
    hangs: u32,
}

impl<'a> Search<'_, '_, 'a> {
    fn try_candidate(&mut self, candidate: &Case) -> Result<Step<'a>> {
        let text = candidate.to_string();
        let checked = self.worker.check(&text, mode_for(candidate), Inquiry::QuickBlame)?;
        self.hangs += u32::from(checked.is_compiler_hang);
        if checked.blame.is_none_or(|blame| blame.evidence != self.hits.blame.evidence) {
            return Ok(Step::Passes);
        }
        let ops = candidate.op_count();
        if 3 * ops > 2 * self.asked_at {
            return Ok(Step::Fails);
        }
        self.asked_at = ops;
        Ok(cured_without(self.worker, candidate, self.patterns)?.map_or(Step::Fails, Step::Cured))
    }
}
