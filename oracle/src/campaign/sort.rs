//! Finds the bucket of a hit whose blame would fit many bugs.
//!
//! The blame for another compiler's wrong code or its hang says little, so such a hit joins a
//! bucket only if one of that bucket's [patterns](Pattern) is
//! [seen to be its cause](super::recognize). Otherwise it is minimized, and gives a new pattern:
//! that of a new bucket, or a further one for a bucket that it is [kin](super::kin) to.
//!
//! A bug that fits no one pattern would have every hit minimized, so that has a budget. It counts
//! checks and cases, not seconds, so the buckets do not depend on the machine.

use std::cmp::Reverse;

use anyhow::Result;
use sidexit_ir::case::Case;

use super::bucket::{Bucket, Key, Variant};
use super::epoch::Hits;
use super::folder::Folder;
use super::kin::{Specimen, are_kin};
use super::known::KnownBug;
use super::minimize::{Minimized, Minimizing, minimize};
use super::pattern::Pattern;
use super::recognize::{Recognition, cured_without, lone_op_that_hangs, reduce_until_known};
use super::state::State;
use super::survey::{Survey, survey};
use super::worker::{Inquiry, Stopped, Worker};
use crate::blame::Blame;
use crate::harness::Mode;

/// Reducing hits may take so much [effort](Worker::effort), and one more for each case.
const FIRST_BUDGET: u64 = 20_000;

/// Where a hit belongs.
pub(super) enum Sorted {
    Known(Key),
    /// It is that bug, through another op.
    Kin(Key, Variant),
    New(Box<Minimized>, Survey),
    /// There is no budget or no time left, or it does not fail again.
    Unsorted,
    /// It is no hang under the full limit, or there is no time left to tell it from a known bug
    /// or a slow compile.
    Uncounted,
}

pub(super) struct Sorter<'a> {
    pub folder: &'a Folder,
    pub worker: Worker<'a>,
    pub known: Vec<KnownBug>,
}

/// The patterns of the bugs with one blame, and the key of each one's bucket.
#[derive(Default)]
struct Suspects {
    patterns: Vec<Pattern>,
    keys: Vec<Key>,
}

impl Suspects {
    fn add(&mut self, pattern: &Pattern, key: &Key) {
        if !self.patterns.contains(pattern) {
            self.patterns.push(pattern.clone());
            self.keys.push(key.clone());
        }
    }

    fn owner_of(&self, pattern: &Pattern) -> Sorted {
        let position = self.patterns.iter().position(|other| other == pattern);
        Sorted::Known(self.keys[position.expect("it is one of them")].clone())
    }
}

/// Those with the most hits come first. A bug that is fixed explains no hit.
fn live_buckets<'a>(state: &'a State, blame: &Blame) -> Vec<&'a Bucket> {
    let is_live = |bucket: &&Bucket| !bucket.fixed && bucket.key().blame == *blame;
    let mut buckets: Vec<&Bucket> = state.findings.iter().filter(is_live).collect();
    buckets.sort_by_key(|bucket| Reverse(bucket.hits));
    buckets
}

impl Sorter<'_> {
    fn case_of(&self, bucket: &Bucket) -> Option<Case> {
        Case::parse(&bucket.case.clone().or_else(|| self.folder.read(bucket))?).ok()
    }

    /// This is no part of the campaign's own work, so it counts toward no limit on that.
    fn study_known(&mut self, blame: &Blame, case: &Case) -> Result<()> {
        let overtime = self.worker.overtime.take();
        let mut due = self.known.iter_mut().filter(|known| known.is_due_for(blame, case));
        let studied = due.try_for_each(|known| known.study(&mut self.worker));
        self.worker.overtime = overtime;
        studied
    }

    /// Says of a bucket of an earlier run whether it is known now.
    pub fn mark_known(&mut self, bucket: &mut Bucket) -> Result<()> {
        let key = bucket.key();
        let case = self.case_of(bucket).filter(|_| key.pattern.is_some());
        if let Some(case) = &case {
            self.study_known(&key.blame, case)?;
        }
        let is_the_same = |known: &KnownBug| match known.specimen() {
            Some(Specimen { pattern, .. }) => {
                let is_all = case.as_ref().is_some_and(|case| pattern.is_all_of(case));
                known.blame == key.blame && (is_all || bucket.patterns().contains(pattern))
            }
            None => known.key().as_ref() == Some(&key),
        };
        let mut position = self.known.iter().position(is_the_same);
        if let (None, Some(pattern), Some(case)) = (position, &key.pattern, &case) {
            let specimen = Specimen { pattern, case, tried: &bucket.tried };
            position = self.known_kin(&key.blame, specimen)?;
        }
        bucket.know_as(position.map(|position| self.known[position].path.as_path()));
        Ok(())
    }

    /// The position of the first known bug that `specimen` is kin to.
    fn known_kin(&mut self, blame: &Blame, specimen: Specimen<'_>) -> Result<Option<usize>> {
        for (position, known) in self.known.iter().enumerate() {
            if let Some(other) = known.specimen().filter(|_| known.blame == *blame)
                && are_kin(&mut self.worker, blame, specimen, other)?
            {
                return Ok(Some(position));
            }
        }
        Ok(None)
    }

    /// The key of the first bucket or known bug that `specimen` is kin to.
    fn kin(&mut self, state: &State, blame: &Blame, specimen: Specimen<'_>) -> Result<Option<Key>> {
        for bucket in live_buckets(state, blame) {
            let key = bucket.key();
            if let (Some(pattern), Some(case)) = (&key.pattern, &self.case_of(bucket)) {
                let other = Specimen { pattern, case, tried: &bucket.tried };
                if are_kin(&mut self.worker, blame, specimen, other)? {
                    return Ok(Some(key));
                }
            }
        }
        Ok(self.known_kin(blame, specimen)?.and_then(|position| self.known[position].key()))
    }

    fn suspects(&self, state: &State, blame: &Blame) -> Suspects {
        let mut suspects = Suspects::default();
        for bucket in live_buckets(state, blame) {
            for pattern in bucket.patterns() {
                suspects.add(&pattern, &bucket.key());
            }
        }
        for key in self.known.iter().filter_map(KnownBug::key) {
            if let Some(pattern) = key.pattern.as_ref().filter(|_| key.blame == *blame) {
                suspects.add(pattern, &key);
            }
        }
        suspects
    }

    pub fn sort(&mut self, state: &mut State, hits: &Hits) -> Result<Sorted> {
        let case = Case::parse(&hits.text)?;
        let mut hits = hits.clone();
        match self.sort_with_checks(state, &mut hits, &case) {
            Err(error) if error.is::<Stopped>() => {
                Ok(self.sort_without_checks(state, &hits, &case))
            }
            sorted => sorted,
        }
    }

    /// Once the campaign is stopped, only a real failure that holds no pattern is surely news.
    fn sort_without_checks(&self, state: &State, hits: &Hits, case: &Case) -> Sorted {
        let patterns = self.suspects(state, &hits.blame).patterns;
        let may_be_known = patterns.iter().any(|pattern| pattern.is_in(case))
            || self.known.iter().any(|known| known.may_turn_out_to_be_in(&hits.blame, case));
        if may_be_known || hits.may_be_slow { Sorted::Uncounted } else { Sorted::Unsorted }
    }

    /// Clears `may_be_slow` once the hit has hung under the full limit.
    fn sort_with_checks(
        &mut self,
        state: &mut State,
        hits: &mut Hits,
        case: &Case,
    ) -> Result<Sorted> {
        self.study_known(&hits.blame, case)?;
        let suspects = self.suspects(state, &hits.blame);
        if let Some(pattern) = cured_without(&mut self.worker, case, &suspects.patterns)? {
            return Ok(suspects.owner_of(pattern));
        }
        let lone = lone_op_that_hangs(&mut self.worker, hits, case)?;
        if let Some(lone) = &lone
            && let Some(pattern) = cured_without(&mut self.worker, lone, &suspects.patterns)?
        {
            return Ok(suspects.owner_of(pattern));
        }
        let has_budget = state.sorting_effort < FIRST_BUDGET + state.totals.cases;
        // The full limit is a long wait. A lone op is soon minimized, and gets that limit then.
        if lone.is_none() || !has_budget {
            if self.is_only_slow(hits)? {
                return Ok(Sorted::Uncounted);
            }
            hits.may_be_slow = false;
        }
        if !has_budget {
            return Ok(Sorted::Unsorted);
        }
        let effort_before = self.worker.effort;
        let sorted = self.reduce_and_sort(state, hits, lone.as_ref().unwrap_or(case), &suspects);
        // Whether a slow compile is a hit at all depends on which worker had the case.
        if !(hits.may_be_slow && matches!(sorted, Ok(Sorted::Uncounted))) {
            state.sorting_effort += self.worker.effort - effort_before;
        }
        sorted
    }

    /// Whether a hit under the short limit is not seen to hang under the full one.
    pub fn is_only_slow(&mut self, hits: &Hits) -> Result<bool> {
        if !hits.may_be_slow {
            return Ok(false);
        }
        self.prepare_for_a_long_wait();
        match self.worker.check(&hits.text, Mode::REPLAY, Inquiry::None) {
            Ok(checked) => Ok(!checked.is_compiler_hang),
            Err(error) if error.is::<Stopped>() => Ok(true),
            Err(error) => Err(error),
        }
    }

    /// A hang that fills the memory of a used process would be waited for again in a fresh one.
    fn prepare_for_a_long_wait(&mut self) {
        self.worker.restart();
    }

    fn reduce_and_sort(
        &mut self,
        state: &State,
        hits: &Hits,
        case: &Case,
        suspects: &Suspects,
    ) -> Result<Sorted> {
        let reduced = match reduce_until_known(&mut self.worker, hits, case, &suspects.patterns)? {
            Recognition::Known(pattern) => return Ok(suspects.owner_of(pattern)),
            Recognition::Unknown(reduced) => reduced,
        };
        if hits.is_hang {
            self.prepare_for_a_long_wait();
        }
        let minimized = match minimize(&mut self.worker, &reduced.to_string())? {
            Minimizing::Done(minimized) => minimized,
            Minimizing::Refused(_) if hits.is_hang => return Ok(Sorted::Uncounted),
            Minimizing::Refused(_) => return Ok(Sorted::Unsorted),
        };
        let case = &minimized.case;
        if let Some(pattern) = suspects.patterns.iter().find(|pattern| pattern.is_in(case)) {
            return Ok(suspects.owner_of(pattern));
        }
        let survey = survey(&mut self.worker, case, hits.is_hang)?;
        let pattern = Pattern::of(case, &survey.tried);
        let specimen = Specimen { pattern: &pattern, case, tried: &survey.tried };
        let kin = match self.kin(state, &hits.blame, specimen) {
            // A file too many is better than a minimized case that is lost.
            Err(error) if error.is::<Stopped>() => None,
            kin => kin?,
        };
        let Some(key) = kin else { return Ok(Sorted::New(minimized, survey)) };
        let seed = state.parts[0].seed;
        let variant =
            Variant { pattern, case: case.to_string(), seed, first_case: hits.first_case };
        Ok(Sorted::Kin(key, variant))
    }
}
