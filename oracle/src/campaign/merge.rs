//! Joins campaign folders.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use super::folder::{Folder, read_state, write_atomically};
use super::state::{Bucket, Part, Sample, State};

/// A bucket of the merge, and the folder that has its case.
struct Kept<'a> {
    bucket: Bucket,
    source: &'a Path,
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
            add_bucket(&mut kept, bucket, source);
        }
    }

    let folder = Folder::lock(out)?;
    ensure!(
        folder.state()?.is_none_or(|old| supersedes(&merged, &old)),
        "{} holds another campaign",
        out.display()
    );
    for Kept { bucket, source } in kept {
        let path = source.join(bucket.file());
        let text = std::fs::read_to_string(&path)
            .with_context(|| format!("cannot read {}", path.display()))?;
        write_atomically(&out.join(bucket.file()), &text)?;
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
    merged.parts.extend(&state.parts);
    merged.totals.add(&state.totals);
    merged.seconds = merged.seconds.max(state.seconds);
    merged.cpu_seconds += state.cpu_seconds;
    merged.compile_seconds += state.compile_seconds;
    merged.worker_peak_bytes = merged.worker_peak_bytes.max(state.worker_peak_bytes);
    merged.sorting_effort += state.sorting_effort;
}

/// Of two buckets with one key, the smaller case and the earlier first hit are kept.
fn add_bucket<'a>(kept: &mut Vec<Kept<'a>>, bucket: &Bucket, source: &'a Path) {
    let new = Kept { bucket: bucket.clone(), source };
    let Some(known) = kept.iter_mut().find(|known| known.bucket.key() == bucket.key()) else {
        return kept.push(new);
    };
    let old = &known.bucket;
    let hits = old.hits + bucket.hits;
    let is_known = old.known || bucket.known;
    let (first_case, seed) = (old.first_case, old.seed).min((bucket.first_case, bucket.seed));
    if (bucket.ops, bucket.first_case) < (old.ops, old.first_case) {
        *known = new;
    }
    known.bucket.hits = hits;
    known.bucket.known = is_known;
    known.bucket.first_case = first_case;
    known.bucket.seed = seed;
}

/// An earlier merge of the same campaigns may be brought up to date. Anything else would be lost.
fn supersedes(merged: &State, old: &State) -> bool {
    let is_covered = |old: &Part| {
        let covers = |new: &Part| new.seed == old.seed && new.shard == old.shard;
        merged.parts.iter().any(|new| covers(new) && new.done >= old.done)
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
