//! Takes up what a folder holds, for the build that is to run in it now.
//!
//! What one build has passed says nothing about another. So a new build starts again at the first
//! case, and each finding is replayed to see whether it is still there.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Result, bail, ensure};
use sidexit_ir::case::Case;

use super::bucket::{Bucket, Key, Variant};
use super::build::Build;
use super::folder::Folder;
use super::known::KnownBug;
use super::state::{Part, Recipe, Shard, State};
use super::worker::{Inquiry, Worker};
use crate::harness::Mode;
use crate::verdict::Verdict;

/// Wrong code can fail at one address and not at another, so a fixed case must pass in so many
/// processes.
const PASSES: u32 = 3;

#[derive(Debug)]
pub(crate) struct Plan {
    pub recipe: Recipe,
    pub build: Build,
    /// Where the recipe's corpus lies.
    pub corpus: Option<PathBuf>,
    /// `None` takes the folder's, or else `fresh_seed`.
    pub seed: Option<u64>,
    pub fresh_seed: u64,
    pub shard: Shard,
    /// The campaign ends before the case with this index.
    pub end: u64,
    pub time: Option<Duration>,
    pub jobs: usize,
    /// A known bug does not count, nor does one that the folder has already.
    pub stop_at_finding: bool,
    pub known: Vec<KnownBug>,
}

pub(super) fn open(folder: &Folder, plan: &Plan) -> Result<State> {
    let Some(mut state) = folder.state()? else {
        let part = Part::new(plan.seed.unwrap_or(plan.fresh_seed), plan.shard);
        return Ok(State::new(plan.recipe.clone(), vec![part]));
    };
    let path = folder.path.display();
    let advice = "give the same options to resume it, or another --out";
    let [part] = &state.parts[..] else {
        bail!("{path} is a merge of several campaigns; resume those and merge them again")
    };
    ensure!(
        plan.seed.is_none_or(|seed| seed == part.seed),
        "{path} holds a campaign with seed {}; {advice}",
        part.seed
    );
    ensure!(
        plan.shard == part.shard,
        "{path} holds shard {}/{}; {advice}",
        part.shard.index,
        part.shard.count
    );
    ensure!(
        plan.recipe.corpus == state.recipe.corpus,
        "{path} holds a campaign of {}, not of {}; {advice}",
        state.recipe.origin(),
        plan.recipe.origin()
    );
    if let Some(subject) = &state.recipe.config.subject {
        ensure!(
            plan.recipe.config.has_adapter || !state.recipe.config.has_adapter,
            "{path} holds a campaign on the subject {subject}; to resume it, pass --subject-cmd \
             with the command that starts its adapter"
        );
    }
    ensure!(
        plan.recipe.has_options_of(&state.recipe),
        "{path} holds a campaign with the options {}; {advice}",
        serde_json::to_string(&Recipe {
            supported: Default::default(),
            combinations: Default::default(),
            lacking: Vec::new(),
            ..state.recipe
        })?
    );
    state.recipe.clone_from(&plan.recipe);
    Ok(state)
}

/// Makes `build` the one that the state's progress is about. If that loses progress, it says why.
pub(super) fn change_build(state: &mut State, build: &Build) -> Option<String> {
    let part = &mut state.parts[0];
    if part.build_id() == Some(&build.id) {
        return None;
    }
    let cause = match (&part.build, &build.doubt) {
        (_, Some(doubt)) => format!("this build cannot be told from another, since {doubt}"),
        (None, None) => "the folder does not say which build ran its cases".into(),
        (Some(_), None) => "the build has changed".into(),
    };
    let had_progress = part.done > 0;
    *part = Part {
        build: Some(Build { doubt: None, ..build.clone() }),
        earlier: part.earlier + part.done,
        ..Part::new(part.seed, part.shard)
    };
    state.sorting_effort = 0;
    had_progress.then(|| format!("{cause}, so the campaign starts again at its first case"))
}

/// Marks a finding of an earlier build as fixed or not. Without a valid case, it stays as it was.
pub(super) fn replay(
    folder: &Folder,
    worker: &mut Worker<'_>,
    state: &mut State,
    position: usize,
) -> Result<()> {
    let mut bucket = state.findings[position].clone();
    bucket.build = state.parts[0].build_id().map(String::from);
    for text in folder.read(&bucket).iter().chain(&bucket.case) {
        if let Some(passes) = passes(worker, text)? {
            bucket.fixed = passes;
            break;
        }
    }
    if bucket.fixed {
        for variant in std::mem::take(&mut bucket.variants) {
            if passes(worker, &variant.case)? == Some(false) {
                set_apart(folder, state, &bucket, variant)?;
            }
        }
    }
    state.findings[position] = bucket;
    Ok(())
}

/// A variant that outlives the bug of its bucket is a bug of its own.
fn set_apart(folder: &Folder, state: &mut State, fixed: &Bucket, variant: Variant) -> Result<()> {
    let key = Key { pattern: Some(variant.pattern), ..fixed.key() };
    let mut bucket = Bucket::new(key.clone(), variant.seed, variant.first_case);
    bucket.hits = 1;
    bucket.ops = Case::parse(&variant.case)?.op_count();
    bucket.build.clone_from(&fixed.build);
    folder.write(&bucket.file(), &variant.case)?;
    match state.findings.iter_mut().find(|other| other.key() == key) {
        Some(other) => *other = bucket,
        None => state.findings.push(bucket),
    }
    Ok(())
}

/// `None` if the case is invalid.
fn passes(worker: &mut Worker<'_>, text: &str) -> Result<Option<bool>> {
    for _ in 0..PASSES {
        let verdict = worker.check(text, Mode::REPLAY, Inquiry::None)?.report.verdict;
        worker.restart();
        match verdict {
            Verdict::Agreed => {}
            Verdict::Finding(_) => return Ok(Some(false)),
            Verdict::Invalid { .. } => return Ok(None),
        }
    }
    Ok(Some(true))
}
