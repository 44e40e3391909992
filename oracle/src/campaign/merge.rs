//! Joins campaign folders.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use super::folder::{Folder, read_state, write_atomically};
use super::state::{Part, Sample, State};

/// Shards of one seed are apart only if they cut it in the same number.
fn may_overlap(a: &Part, b: &Part) -> bool {
    a.seed == b.seed && (a.shard.count != b.shard.count || a.shard.index == b.shard.index)
}

pub(crate) fn merge(sources: &[PathBuf], out: &Path) -> Result<State> {
    let states = sources.iter().map(|source| read_state(source)).collect::<Result<Vec<State>>>()?;
    let mut merged =
        State::new(states.first().context("there is nothing to merge")?.recipe.clone(), Vec::new());
    let mut kept_from: Vec<&Path> = Vec::new();
    for (source, state) in sources.iter().zip(&states) {
        ensure!(
            state.parts.len() > 1 || out.canonicalize().ok() != Some(source.canonicalize()?),
            "{} could not be resumed after the merge; give another --out",
            out.display()
        );
        ensure!(
            state.recipe.corpus == merged.recipe.corpus,
            "{} holds {}, and {} holds {}",
            source.display(),
            state.recipe.origin(),
            sources[0].display(),
            merged.recipe.origin()
        );
        ensure!(
            state.recipe == merged.recipe,
            "{} was run with other options than {}",
            source.display(),
            sources[0].display()
        );
        let repeats = state
            .parts
            .iter()
            .any(|part| merged.parts.iter().any(|other| may_overlap(part, other)));
        ensure!(!repeats, "{} holds cases that an earlier folder holds too", source.display());
        merged.parts.extend(&state.parts);
        merged.totals.add(&state.totals);
        merged.seconds = merged.seconds.max(state.seconds);
        merged.cpu_seconds += state.cpu_seconds;
        merged.worker_peak_bytes = merged.worker_peak_bytes.max(state.worker_peak_bytes);
        for bucket in &state.findings {
            let Some(position) =
                merged.findings.iter().position(|known| known.blame == bucket.blame)
            else {
                merged.findings.push(bucket.clone());
                kept_from.push(source);
                continue;
            };
            let known = &mut merged.findings[position];
            let (hits, (first_case, seed)) = (
                known.hits + bucket.hits,
                (known.first_case, known.seed).min((bucket.first_case, bucket.seed)),
            );
            if (bucket.ops, bucket.first_case) < (known.ops, known.first_case) {
                (*known, kept_from[position]) = (bucket.clone(), source);
            }
            (known.hits, known.first_case, known.seed) = (hits, first_case, seed);
        }
    }
    merged.history = side_by_side(&states, merged.seconds);
    merged.sample();

    let folder = Folder::lock(out)?;
    // An earlier merge of the same campaigns may be brought up to date. Anything else would be lost.
    let is_superseded = |old: &Part| {
        merged
            .parts
            .iter()
            .any(|new| (new.seed, new.shard) == (old.seed, old.shard) && new.done >= old.done)
    };
    let replaceable =
        |old: State| old.recipe == merged.recipe && old.parts.iter().all(is_superseded);
    ensure!(folder.state()?.is_none_or(replaceable), "{} holds another campaign", out.display());
    for (bucket, source) in merged.findings.iter().zip(kept_from) {
        let path = source.join(bucket.file());
        write_atomically(
            &out.join(bucket.file()),
            &std::fs::read_to_string(&path)
                .with_context(|| format!("cannot read {}", path.display()))?,
        )?;
    }
    merged.findings.sort_by_key(|bucket| bucket.first_case);
    folder.save(&merged)?;
    Ok(merged)
}

/// The history as if all had started together. Features and findings are those of the best part.
fn side_by_side(states: &[State], seconds: f64) -> Vec<Sample> {
    let at = |seconds: f64| {
        let samples = states
            .iter()
            .filter_map(|state| state.history.iter().rfind(|sample| sample.seconds <= seconds));
        samples.fold(Sample { seconds, ..Sample::default() }, |sum, sample| Sample {
            seconds,
            cases: sum.cases + sample.cases,
            features: sum.features.max(sample.features),
            findings: sum.findings.max(sample.findings),
        })
    };
    (0..100).map(|step| at(seconds * f64::from(step) / 100.0)).collect()
}
