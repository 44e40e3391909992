//! Sorts hits into buckets, and keeps a small case for each bucket in the folder.
//!
//! Hits with one blame share a bucket. The blame for another compiler's wrong code says little, so
//! such a hit is minimized first, and sorted by the [pattern](Pattern) that is left. Minimizing
//! costs as much as hundreds of cases, so it has a budget that grows with the cases that have run.
//! A hit that is not minimized joins a bucket whose pattern it holds, or else the plain bucket of
//! its blame. The budget counts cases and not seconds, so the buckets do not depend on the machine.

use std::path::PathBuf;
use std::time::Instant;

use anyhow::{Context, Result};
use sidexit_ir::case::Case;

use super::epoch::Hits;
use super::folder::{Folder, write_atomically};
use super::minimize::{Minimized, Minimizing, minimize};
use super::pattern::Pattern;
use super::state::{Bucket, Key, State};
use super::worker::{Stopped, Worker};
use crate::blame::Stage;

/// So many hits may be minimized to be sorted, and one more for every so many cases.
const FIRST_BUDGET: u64 = 8;
const CASES_PER_SORTED_HIT: u64 = 1000;

/// What entering hits did to the folder.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Entered {
    Counted,
    /// A bucket has a new case, which has yet to be minimized.
    Written,
    /// The bucket at this position has a new, minimized case.
    Minimized(usize),
}

pub(super) struct Sorter<'a> {
    pub folder: &'a Folder,
    pub worker: Worker<'a>,
}

impl Sorter<'_> {
    fn path(&self, bucket: &Bucket) -> PathBuf {
        self.folder.path.join(bucket.file())
    }

    pub fn enter(&mut self, state: &mut State, hits: &Hits) -> Result<Entered> {
        let mut key = Key { blame: hits.blame.clone(), pattern: None };
        if hits.is_coarse {
            let pattern = Pattern::of(&Case::parse(&hits.text)?, &state.recipe.config);
            key.pattern = known_pattern(state, hits, &pattern);
            let budget = FIRST_BUDGET + state.totals.cases / CASES_PER_SORTED_HIT;
            // A hit may hold a known pattern by chance, so those get a part of the budget too.
            let allowed = if key.pattern.is_some() { budget / 2 } else { budget };
            if state.sorted_hits < allowed
                && let Some(entered) = self.enter_minimized(state, hits)?
            {
                return Ok(entered);
            }
        }
        let position = count(state, key, hits);
        let bucket = &mut state.findings[position];
        if !self.needs_case(bucket, hits.ops) {
            return Ok(Entered::Counted);
        }
        write_atomically(&self.path(bucket), &hits.text)?;
        bucket.ops = hits.ops;
        bucket.minimize_seconds = None;
        Ok(Entered::Written)
    }

    /// Gives `None` if the hit cannot be minimized, or if the campaign is stopped meanwhile.
    fn enter_minimized(&mut self, state: &mut State, hits: &Hits) -> Result<Option<Entered>> {
        let started = Instant::now();
        let minimizing = match minimize(&mut self.worker, &hits.text) {
            Err(error) if error.is::<Stopped>() => return Ok(None),
            minimizing => minimizing?,
        };
        state.sorted_hits += 1;
        let Minimizing::Done(minimized) = minimizing else { return Ok(None) };
        let pattern = Pattern::of(&minimized.case, &state.recipe.config);
        let pattern = known_pattern(state, hits, &pattern).unwrap_or(pattern);
        let position =
            count(state, Key { blame: hits.blame.clone(), pattern: Some(pattern) }, hits);
        if !self.needs_case(&state.findings[position], minimized.case.op_count()) {
            return Ok(Some(Entered::Counted));
        }
        self.keep(&mut state.findings[position], *minimized, started)?;
        Ok(Some(Entered::Minimized(position)))
    }

    /// A file that the user has moved away comes back with the next hit.
    fn needs_case(&self, bucket: &Bucket, ops: usize) -> bool {
        ops < bucket.ops || !self.path(bucket).exists()
    }

    /// Minimizes the case in a bucket's file.
    pub fn minimize(&mut self, bucket: &mut Bucket) -> Result<()> {
        let started = Instant::now();
        let path = self.path(bucket);
        if !path.exists() {
            bucket.minimize_seconds = Some(0.0);
            return Ok(());
        }
        let text = std::fs::read_to_string(&path)
            .with_context(|| format!("cannot read {}", path.display()))?;
        match minimize(&mut self.worker, &text)? {
            Minimizing::Done(minimized) => self.keep(bucket, *minimized, started)?,
            Minimizing::Refused(verdict) => {
                bucket.explanation =
                    format!("It is kept as it was found. On a second check, {verdict}.");
                bucket.minimize_seconds = Some(started.elapsed().as_secs_f64());
            }
        }
        Ok(())
    }

    fn keep(&self, bucket: &mut Bucket, minimized: Minimized, started: Instant) -> Result<()> {
        let old_path = self.path(bucket);
        // Only a minimized case is run on a second emulator, which may clear the compiler.
        let mut shown = bucket.key();
        if let Some(blame) = minimized.blame.filter(|blame| blame.stage == Stage::Emulator) {
            shown.blame = blame;
        }
        bucket.show_as(shown.described());
        let path = self.path(bucket);
        if path != old_path && old_path.exists() {
            std::fs::rename(&old_path, &path)
                .with_context(|| format!("cannot rename {}", old_path.display()))?;
        }
        write_atomically(&path, &minimized.text)?;
        bucket.ops = minimized.case.op_count();
        bucket.confirmation = minimized.confirmation;
        bucket.explanation = minimized.explanation;
        bucket.minimize_seconds = Some(started.elapsed().as_secs_f64());
        Ok(())
    }
}

/// The pattern of the first bucket with the blame of `hits` whose pattern is in `pattern`.
fn known_pattern(state: &State, hits: &Hits, pattern: &Pattern) -> Option<Pattern> {
    let keys = state.findings.iter().map(Bucket::key);
    keys.filter(|key| key.blame == hits.blame)
        .filter_map(|key| key.pattern)
        .find(|known| known.is_in(pattern))
}

/// Counts `hits` in the bucket of `key`, which may be new, and gives its position.
fn count(state: &mut State, key: Key, hits: &Hits) -> usize {
    let known = state.findings.iter().position(|bucket| bucket.key() == key);
    let position = known.unwrap_or_else(|| {
        state.findings.push(Bucket::new(key, state.parts[0].seed, hits.first_case));
        state.findings.len() - 1
    });
    state.findings[position].hits += hits.count;
    position
}
