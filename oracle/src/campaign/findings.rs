//! Counts hits in their buckets, and keeps a small case for each bucket in the folder.
//!
//! Hits with one blame share a bucket, unless that blame is so coarse that they must be
//! [sorted](super::sort).

use std::time::Instant;

use anyhow::Result;

use super::bucket::{Bucket, Key};
use super::epoch::Hits;
use super::minimize::{Minimized, Minimizing, commented, minimize};
use super::pattern::Pattern;
use super::sort::{Sorted, Sorter};
use super::state::State;
use super::survey::{Survey, survey};
use crate::blame::Stage;

/// What entering hits did to the folder.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Entered {
    Counted,
    /// A bucket has a new case, which may have yet to be minimized.
    Written,
    /// The bucket at this position has a new, minimized case.
    Minimized(usize),
}

impl Sorter<'_> {
    pub fn enter(&mut self, state: &mut State, hits: &Hits) -> Result<Entered> {
        let started = Instant::now();
        let mut key = Key { blame: hits.blame.clone(), pattern: None };
        let mut variant = None;
        if hits.is_coarse {
            match self.sort(state, hits)? {
                Sorted::Known(owner) => key = owner,
                Sorted::Kin(owner, new) => {
                    key = owner;
                    variant = Some(new);
                }
                Sorted::Unsorted => {}
                Sorted::Uncounted => return Ok(Entered::Counted),
                Sorted::New(minimized, survey) => {
                    key.pattern = Some(Pattern::of(&minimized.case, &survey.tried));
                    let position = count(state, key, hits);
                    self.keep(&mut state.findings[position], *minimized, survey, started)?;
                    return Ok(Entered::Minimized(position));
                }
            }
        } else if self.is_only_slow(hits)? {
            return Ok(Entered::Counted);
        }
        let known = self.known.iter().find(|known| known.key().as_ref() == Some(&key));
        let has_pattern = key.pattern.is_some();
        let position = count(state, key, hits);
        let bucket = &mut state.findings[position];
        let path = self.folder.path.join(bucket.file());
        bucket.variants.extend(variant);
        if let Some(known) = known {
            bucket.know_as(Some(&known.path));
        }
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
            bucket.tried = known.specimen().map(|known| known.tried.into()).unwrap_or_default();
            bucket.minimize_seconds = Some(0.0);
        } else {
            self.folder.write(&bucket.file(), &hits.text)?;
            bucket.case = None;
            bucket.ops = hits.ops;
            bucket.minimize_seconds = None;
        }
        Ok(Entered::Written)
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
