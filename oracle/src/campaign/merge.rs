//! Joins campaign folders.

use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use super::bucket::{Bucket, Variant};
use super::folder::{Folder, read_state};
use super::state::{Part, Sample, State};

/// A bucket of the merge.
struct Kept {
    bucket: Bucket,
    /// That of its file, which the user may have removed.
    text: Option<String>,
}

impl Kept {
    fn read(bucket: &Bucket, source: &Path) -> Result<Kept> {
        let path = source.join(bucket.file());
        let text = match std::fs::read_to_string(&path) {
            Err(error) if error.kind() == ErrorKind::NotFound => None,
            read => Some(read.with_context(|| format!("cannot read {}", path.display()))?),
        };
        Ok(Kept { bucket: bucket.clone(), text })
    }

    /// The least is kept: a case that is there, that still fails, and that is small.
    fn rank(&self) -> impl Ord + use<> {
        (self.text.is_none(), self.bucket.fixed, self.bucket.ops, self.bucket.first_case)
    }
}

pub(crate) fn merge(sources: &[PathBuf], out: &Path) -> Result<State> {
    let states: Vec<State> =
        sources.iter().map(|source| read_state(source)).collect::<Result<_>>()?;
    let first = states.first().context("there is nothing to merge")?;
    let mut merged = State::new(first.recipe.clone(), Vec::new());
    let mut kept = Vec::new();
    for (source, state) in sources.iter().zip(&states) {
        ensure!(
            state.parts.len() > 1 || out.canonicalize().ok() != Some(source.canonicalize()?),
            "{} could not be resumed after the merge; give another --out",
            out.display()
        );
        check_fit(&merged, &sources[0], state, source)?;
        add_counts(&mut merged, state);
        for bucket in &state.findings {
            add_bucket(&mut kept, Kept::read(bucket, source)?);
        }
    }

    let folder = Folder::lock(out)?;
    ensure!(
        folder.state()?.is_none_or(|old| supersedes(&merged, &old)),
        "{} holds another campaign",
        out.display()
    );
    for Kept { bucket, text } in kept {
        if let Some(text) = text {
            folder.write(&bucket.file(), &text)?;
        }
        merged.findings.push(bucket);
    }
    merged.findings.sort_by_key(|bucket| bucket.first_case);
    merged.history = side_by_side(&states, merged.seconds);
    merged.sample();
    folder.save(&merged)?;
    Ok(merged)
}

/// Shards of one seed are apart only if they cut it in the same number.
fn may_overlap(a: &Part, b: &Part) -> bool {
    a.seed == b.seed && (a.shard.count != b.shard.count || a.shard.index == b.shard.index)
}

fn check_fit(merged: &State, first_source: &Path, state: &State, source: &Path) -> Result<()> {
    let first_source = first_source.display();
    let source = source.display();
    ensure!(
        state.recipe.corpus == merged.recipe.corpus,
        "{source} holds {}, and {first_source} holds {}",
        state.recipe.origin(),
        merged.recipe.origin()
    );
    ensure!(
        state.recipe.has_options_of(&merged.recipe),
        "{source} was run with other options than {first_source}"
    );
    let is_repeat = |part: &Part| merged.parts.iter().any(|other| may_overlap(part, other));
    ensure!(
        !state.parts.iter().any(is_repeat),
        "{source} holds cases that an earlier folder holds too"
    );
    Ok(())
}

fn add_counts(merged: &mut State, state: &State) {
    // A folder of the first release does not say what its subject supports.
    if merged.recipe.supported.is_empty() {
        merged.recipe.clone_from(&state.recipe);
    }
    merged.parts.extend_from_slice(&state.parts);
    merged.totals.add(&state.totals);
    merged.seconds = merged.seconds.max(state.seconds);
    merged.cpu_seconds += state.cpu_seconds;
    merged.compile_seconds += state.compile_seconds;
    merged.worker_peak_bytes = merged.worker_peak_bytes.max(state.worker_peak_bytes);
    merged.sorting_effort += state.sorting_effort;
}

/// Each shard keys a bug by the pattern that it met first.
fn is_one_bug(a: &Bucket, b: &Bucket) -> bool {
    let share_a_pattern = || a.patterns().iter().any(|pattern| b.patterns().contains(pattern));
    a.key() == b.key() || (a.key().blame == b.key().blame && share_a_pattern())
}

/// Its own case, and those of its variants.
fn as_variants(Kept { bucket, text }: Kept) -> impl Iterator<Item = Variant> {
    let Bucket { seed, first_case, .. } = bucket;
    let own = bucket.key().pattern.zip(bucket.case.or(text));
    let own = own.map(|(pattern, case)| Variant { pattern, case, seed, first_case });
    own.into_iter().chain(bucket.variants)
}

/// Two buckets of one bug become one, which is fixed only if both are: no folder can tell whose
/// build is the later.
fn add_bucket(kept: &mut Vec<Kept>, mut new: Kept) {
    let Some(old) = kept.iter_mut().find(|old| is_one_bug(&old.bucket, &new.bucket)) else {
        return kept.push(new);
    };
    let hits = old.bucket.hits + new.bucket.hits;
    let is_known = old.bucket.known || new.bucket.known;
    let is_fixed = old.bucket.fixed && new.bucket.fixed;
    let first_hit = |kept: &Kept| (kept.bucket.first_case, kept.bucket.seed);
    let (first_case, seed) = first_hit(old).min(first_hit(&new));
    if new.rank() < old.rank() {
        std::mem::swap(old, &mut new);
    }
    old.bucket.known_as = old.bucket.known_as.take().or(new.bucket.known_as.take());
    for variant in as_variants(new) {
        if !old.bucket.patterns().contains(&variant.pattern) {
            old.bucket.variants.push(variant);
        }
    }
    old.bucket.hits = hits;
    old.bucket.known = is_known;
    old.bucket.fixed = is_fixed;
    old.bucket.first_case = first_case;
    old.bucket.seed = seed;
}

/// An earlier merge of the same campaigns may be brought up to date. Anything else would be lost.
fn supersedes(merged: &State, old: &State) -> bool {
    let is_covered = |old: &Part| {
        let covers = |new: &Part| new.seed == old.seed && new.shard == old.shard;
        let cases = |part: &Part| part.earlier + part.done;
        merged.parts.iter().any(|new| covers(new) && cases(new) >= cases(old))
    };
    old.recipe.has_options_of(&merged.recipe) && old.parts.iter().all(is_covered)
}

/// The history as if all had started together. Features and findings are those of the best part.
fn side_by_side(states: &[State], seconds: f64) -> Vec<Sample> {
    let sum_at = |seconds: f64| {
        let mut sum = Sample { seconds, ..Sample::default() };
        for state in states {
            if let Some(sample) = state.history.iter().rfind(|sample| sample.seconds <= seconds) {
                sum.cases += sample.cases;
                sum.features = sum.features.max(sample.features);
                sum.findings = sum.findings.max(sample.findings);
            }
        }
        sum
    };
    (0..100).map(|step| sum_at(seconds * f64::from(step) / 100.0)).collect()
}
