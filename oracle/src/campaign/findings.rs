//! Sorts hits into buckets, and keeps a small case for each bucket in the folder.
//!
//! Hits with one blame share a bucket. The blame for another compiler's wrong code or its hang says
//! little, so such a hit joins a bucket only if that bucket's [pattern](Pattern) is
//! [seen to be its cause](super::recognize). Otherwise it is minimized, and gives a new pattern.
//!
//! A bug that fits no one pattern would have every hit minimized, so that has a budget. It counts
//! checks and cases, not seconds, so the buckets do not depend on the machine.

use std::cmp::Reverse;
use std::path::PathBuf;
use std::time::Instant;

use anyhow::Result;
use sidexit_ir::case::Case;

use super::epoch::Hits;
use super::folder::Folder;
use super::known::KnownBug;
use super::minimize::{Minimized, Minimizing, commented, minimize};
use super::pattern::Pattern;
use super::recognize::{Recognition, cured_without, reduce_until_known};
use super::state::{Bucket, Key, State};
use super::survey::{Survey, survey};
use super::worker::{Stopped, Worker};
use crate::blame::Stage;

/// Reducing hits may take so much [effort](Worker::effort), and one more for each case.
const FIRST_BUDGET: u64 = 20_000;

/// What entering hits did to the folder.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Entered {
    Counted,
    /// A bucket has a new case, which may have yet to be minimized.
    Written,
    /// The bucket at this position has a new, minimized case.
    Minimized(usize),
}

/// Where a coarse hit belongs.
enum Sorted {
    Known(Pattern),
    New(Box<Minimized>, Survey),
    /// There is no budget or no time left, or it does not fail again.
    Unsorted,
    /// It is no hang under the full limit, or there is no time left to tell it from a known bug.
    Uncounted,
}

pub(super) struct Sorter<'a> {
    pub folder: &'a Folder,
    pub worker: Worker<'a>,
    pub known: &'a [KnownBug],
}

impl Sorter<'_> {
    fn path(&self, bucket: &Bucket) -> PathBuf {
        self.folder.path.join(bucket.file())
    }

    /// Says of each bucket of an earlier run whether it is known now.
    pub fn mark_known(&self, state: &mut State) {
        for bucket in &mut state.findings {
            let key = bucket.key();
            let text = self.folder.read(bucket).or(bucket.case.clone()).unwrap_or_default();
            let case = Case::parse(&text).ok().filter(|_| key.pattern.is_some());
            bucket.known = self.known.iter().any(|known| match (&known.key.pattern, &case) {
                _ if known.key == key => true,
                (Some(pattern), Some(case)) => {
                    known.key.blame == key.blame && pattern.is_all_of(case)
                }
                _ => false,
            });
        }
    }

    pub fn enter(&mut self, state: &mut State, hits: &Hits) -> Result<Entered> {
        let started = Instant::now();
        let mut key = Key { blame: hits.blame.clone(), pattern: None };
        if hits.is_coarse {
            let sorted = match self.sort(state, hits) {
                Err(error) if error.is::<Stopped>() => self.sort_without_checks(state, hits)?,
                sorted => sorted?,
            };
            match sorted {
                Sorted::Known(pattern) => key.pattern = Some(pattern),
                Sorted::Unsorted => {}
                Sorted::Uncounted => return Ok(Entered::Counted),
                Sorted::New(minimized, survey) => {
                    key.pattern = Some(Pattern::of(&minimized.case, &survey.tried));
                    let position = count(state, key, hits);
                    self.keep(&mut state.findings[position], *minimized, survey, started)?;
                    return Ok(Entered::Minimized(position));
                }
            }
        }
        let known = self.known.iter().find(|known| known.key == key);
        let has_pattern = key.pattern.is_some();
        let position = count(state, key, hits);
        let bucket = &mut state.findings[position];
        let path = self.path(bucket);
        bucket.known |= known.is_some();
        // A file that the user has moved away comes back with the next hit.
        if path.exists() && bucket.ops != usize::MAX {
            let is_settled = has_pattern || bucket.known;
            if is_settled || hits.ops >= bucket.ops {
                return Ok(Entered::Counted);
            }
        }
        if let Some(known) = known {
            bucket.explanation = format!("It is the known bug of {}.", known.path.display());
            let text = format!("{}{}", commented(&bucket.explanation), known.case);
            self.folder.write(&bucket.file(), &text)?;
            bucket.case = Some(known.case.to_string());
            bucket.ops = known.case.op_count();
            bucket.minimize_seconds = Some(0.0);
        } else {
            self.folder.write(&bucket.file(), &hits.text)?;
            bucket.case = None;
            bucket.ops = hits.ops;
            bucket.minimize_seconds = None;
        }
        Ok(Entered::Written)
    }

    /// The patterns for the blame of `hits`: those with the most hits first, then the known bugs'.
    /// A bug that is fixed explains no hit.
    fn patterns(&self, state: &State, hits: &Hits) -> Vec<Pattern> {
        let mut buckets: Vec<&Bucket> =
            state.findings.iter().filter(|bucket| !bucket.fixed).collect();
        buckets.sort_by_key(|bucket| Reverse(bucket.hits));
        let known = self.known.iter().map(|known| known.key.clone());
        let mut patterns = Vec::new();
        for key in buckets.into_iter().map(Bucket::key).chain(known) {
            if let Some(pattern) = key.pattern
                && key.blame == hits.blame
                && !patterns.contains(&pattern)
            {
                patterns.push(pattern);
            }
        }
        patterns
    }

    /// Once the campaign is stopped, only a hit that holds no pattern is surely news.
    fn sort_without_checks(&self, state: &State, hits: &Hits) -> Result<Sorted> {
        let case = Case::parse(&hits.text)?;
        let may_be_known = self.patterns(state, hits).iter().any(|pattern| pattern.is_in(&case));
        Ok(if may_be_known { Sorted::Uncounted } else { Sorted::Unsorted })
    }

    fn sort(&mut self, state: &mut State, hits: &Hits) -> Result<Sorted> {
        let patterns = self.patterns(state, hits);
        let case = Case::parse(&hits.text)?;
        if let Some(pattern) = cured_without(&mut self.worker, &case, &patterns)? {
            return Ok(Sorted::Known(pattern.clone()));
        }
        if state.sorting_effort >= FIRST_BUDGET + state.totals.cases {
            return Ok(Sorted::Unsorted);
        }
        let effort_before = self.worker.effort;
        let sorted = self.reduce_and_sort(hits, &case, &patterns);
        state.sorting_effort += self.worker.effort - effort_before;
        sorted
    }

    fn reduce_and_sort(
        &mut self,
        hits: &Hits,
        case: &Case,
        patterns: &[Pattern],
    ) -> Result<Sorted> {
        let reduced = match reduce_until_known(&mut self.worker, hits, case, patterns)? {
            Recognition::Known(pattern) => return Ok(Sorted::Known(pattern.clone())),
            Recognition::Unknown(reduced) => reduced,
        };
        let minimized = match minimize(&mut self.worker, &reduced.to_string())? {
            Minimizing::Done(minimized) => minimized,
            Minimizing::Refused(_) if hits.is_hang => return Ok(Sorted::Uncounted),
            Minimizing::Refused(_) => return Ok(Sorted::Unsorted),
        };
        if let Some(pattern) = patterns.iter().find(|pattern| pattern.is_in(&minimized.case)) {
            return Ok(Sorted::Known(pattern.clone()));
        }
        let survey = survey(&mut self.worker, &minimized.case, hits.is_hang)?;
        Ok(Sorted::New(minimized, survey))
    }

    /// Minimizes the case in a bucket's file.
    pub fn minimize(&mut self, bucket: &mut Bucket) -> Result<()> {
        let started = Instant::now();
        let Some(text) = self.folder.read(bucket) else {
            bucket.minimize_seconds = Some(0.0);
            return Ok(());
        };
        match minimize(&mut self.worker, &text)? {
            Minimizing::Done(minimized) => {
                let survey = survey(&mut self.worker, &minimized.case, minimized.is_hang)?;
                self.keep(bucket, *minimized, survey, started)?;
            }
            Minimizing::Refused(verdict) => {
                bucket.explanation =
                    format!("It is kept as it was found. On a second check, {verdict}.");
                bucket.minimize_seconds = Some(started.elapsed().as_secs_f64());
            }
        }
        Ok(())
    }

    fn keep(
        &self,
        bucket: &mut Bucket,
        minimized: Minimized,
        survey: Survey,
        started: Instant,
    ) -> Result<()> {
        let old_file = bucket.file();
        // Only a minimized case is run on a second emulator, which may clear the compiler.
        let mut shown = bucket.key();
        if let Some(blame) = minimized.blame.clone().filter(|blame| blame.stage == Stage::Emulator)
        {
            shown.blame = blame;
        }
        bucket.show_as(shown.described());
        let Bucket { first_case, seed, .. } = bucket;
        let mut notes = vec![format!(
            "First seen in case {first_case} of seed {seed}, with {}",
            survey.versions
        )];
        notes.extend(survey.tried.iter().map(ToString::to_string));
        self.folder.write(&bucket.file(), &minimized.text_with(&notes))?;
        if bucket.file() != old_file {
            self.folder.remove(&old_file)?;
        }
        bucket.case = Some(minimized.case.to_string());
        bucket.ops = minimized.case.op_count();
        bucket.versions = survey.versions;
        bucket.tried = survey.tried;
        bucket.confirmation = minimized.confirmation;
        bucket.explanation = minimized.explanation;
        bucket.minimize_seconds = Some(started.elapsed().as_secs_f64());
        Ok(())
    }
}

/// Counts `hits` in the bucket of `key`, which may be new, and gives its position.
fn count(state: &mut State, key: Key, hits: &Hits) -> usize {
    let known = state.findings.iter().position(|bucket| bucket.key() == key);
    let position = known.unwrap_or_else(|| {
        state.findings.push(Bucket::new(key, state.parts[0].seed, hits.first_case));
        state.findings.len() - 1
    });
    let bucket = &mut state.findings[position];
    if bucket.fixed {
        // The bug is back, and the case that is kept no longer shows it.
        bucket.fixed = false;
        bucket.first_case = hits.first_case;
        bucket.ops = usize::MAX;
    }
    bucket.build = state.parts[0].build_id().map(String::from);
    bucket.hits += hits.count;
    position
}
