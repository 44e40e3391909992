//! The bugs that the user knows already, as a folder of cases that show them.

use std::path::{Path, PathBuf};

use anyhow::Result;
use sidexit_ir::case::Case;

use super::epoch::is_coarse;
use super::minimize::step_budget;
use super::pattern::Pattern;
use super::state::Key;
use super::survey::survey;
use super::worker::{Inquiry, Worker};
use crate::corpus::input;
use crate::harness::Mode;
use crate::reduce::reduce;
use crate::subject::OWN_NAME;
use crate::verdict::{Symptom, Verdict};

#[derive(Debug)]
pub(crate) struct KnownBug {
    pub(super) key: Key,
    pub(super) path: PathBuf,
    /// What is left of the file's case, with the campaign's target and options.
    pub(super) case: Case,
}

/// The bugs that the cases below `folder` show in the campaign's subject, on its target. A case
/// for another subject, or one that passes or is invalid here, stands for none.
pub(crate) fn known_bugs(worker: &mut Worker<'_>, folder: &Path) -> Result<Vec<KnownBug>> {
    let subject = worker.config().subject.clone().unwrap_or(OWN_NAME.into());
    let mut bugs = Vec::new();
    for path in input::expand(folder)? {
        let mut case = input::read(&path)?.case;
        if case.settings.subject.as_deref().unwrap_or(OWN_NAME) != subject {
            continue;
        }
        worker.config().impose(&mut case.settings);
        bugs.extend(known_bug(worker, path, case)?);
    }
    Ok(bugs)
}

fn known_bug(worker: &mut Worker<'_>, path: PathBuf, mut case: Case) -> Result<Option<KnownBug>> {
    let checked = worker.check(&case.to_string(), Mode::REPLAY, Inquiry::Blame)?;
    let (Verdict::Finding(finding), Some(blame)) = (&checked.report.verdict, checked.blame) else {
        return Ok(None);
    };
    if finding.symptom == Symptom::UnmetExpectation {
        return Ok(None);
    }
    let is_hang = checked.is_compiler_hang;
    if !is_coarse(&blame, finding, is_hang) {
        return Ok(Some(KnownBug { key: Key { blame, pattern: None }, path, case }));
    }
    // A pattern with an op too many would miss hits. A hang is too slow to reduce at each start.
    if !is_hang {
        let max_steps = step_budget(&case, &checked.report, worker.config());
        let mode = Mode { max_steps, ..Mode::impatient(&case) };
        case = reduce(&case, mode.max_steps, |candidate| {
            // An error shows again in the survey.
            let checked = worker.check(&candidate.to_string(), mode, Inquiry::QuickBlame).ok()?;
            Some(checked.blame.as_ref() == Some(&blame))
        });
        worker.config().impose(&mut case.settings);
    }
    let pattern = Pattern::of(&case, &survey(worker, &case, is_hang)?.tried);
    Ok(Some(KnownBug { key: Key { blame, pattern: Some(pattern) }, path, case }))
}
