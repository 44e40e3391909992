//! The bugs that the user knows already, as a folder of cases that show them.
//!
//! A campaign starts after one quick check of each case, which gives its blame. A pattern takes
//! hundreds of checks, or a time limit for each that hangs, so it is found once a hit calls for it.

use std::path::{Path, PathBuf};

use anyhow::Result;
use sidexit_ir::case::Case;

use super::bucket::Key;
use super::epoch::is_coarse;
use super::kin::Specimen;
use super::minimize::step_budget;
use super::pattern::{Pattern, Tried};
use super::survey::survey;
use super::worker::{Inquiry, Worker};
use crate::blame::Blame;
use crate::corpus::input;
use crate::harness::Mode;
use crate::reduce::reduce;
use crate::subject::OWN_NAME;
use crate::verdict::{Symptom, Verdict};

#[derive(Clone, Debug)]
pub(crate) struct KnownBug {
    pub(super) blame: Blame,
    pub(super) path: PathBuf,
    /// What is left of the file's case, with the campaign's target and options.
    pub(super) case: Case,
    is_hang: bool,
    max_steps: u64,
    study: Study,
}

#[derive(Clone, Debug)]
enum Study {
    /// The blame alone tells the bug.
    Needless,
    Due,
    Done(Pattern, Vec<Tried>),
    /// Its compile was slow, and no hang.
    Refuted,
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
        bugs.extend(KnownBug::of(worker, &path, &case, Mode::impatient(&case))?);
    }
    Ok(bugs)
}

impl KnownBug {
    fn of(worker: &mut Worker<'_>, path: &Path, case: &Case, mode: Mode) -> Result<Option<Self>> {
        let checked = worker.check(&case.to_string(), mode, Inquiry::Blame)?;
        let (Verdict::Finding(finding), Some(blame)) = (&checked.report.verdict, checked.blame)
        else {
            return Ok(None);
        };
        if finding.symptom == Symptom::UnmetExpectation {
            return Ok(None);
        }
        let is_hang = checked.is_compiler_hang;
        let study = if is_coarse(&blame, finding, is_hang) { Study::Due } else { Study::Needless };
        let max_steps = step_budget(case, &checked.report, worker.config());
        let path = path.into();
        Ok(Some(KnownBug { blame, path, case: case.clone(), is_hang, max_steps, study }))
    }

    /// `None` while it has yet to be studied.
    pub(super) fn key(&self) -> Option<Key> {
        let pattern = match &self.study {
            Study::Needless => None,
            Study::Done(pattern, _) => Some(pattern.clone()),
            Study::Due | Study::Refuted => return None,
        };
        Some(Key { blame: self.blame.clone(), pattern })
    }

    pub(super) fn specimen(&self) -> Option<Specimen<'_>> {
        let Study::Done(pattern, tried) = &self.study else { return None };
        Some(Specimen { pattern, case: &self.case, tried })
    }

    /// Whether it must be studied before a hit with this blame and case can be told from it.
    pub(super) fn is_due_for(&self, blame: &Blame, case: &Case) -> bool {
        // A hang is not reduced, so its ops are those of its pattern already.
        if self.is_hang {
            return self.may_turn_out_to_be_in(blame, case);
        }
        matches!(self.study, Study::Due) && self.blame == *blame
    }

    /// Whether it has yet to be studied, and a hit with this blame and case has all of its ops.
    pub(super) fn may_turn_out_to_be_in(&self, blame: &Blame, case: &Case) -> bool {
        matches!(self.study, Study::Due)
            && self.blame == *blame
            && Pattern::of(&self.case, &[]).is_in(case)
    }

    /// Finds its pattern.
    pub(super) fn study(&mut self, worker: &mut Worker<'_>) -> Result<()> {
        if self.is_hang {
            let Some(patient) = KnownBug::of(worker, &self.path, &self.case, Mode::REPLAY)? else {
                self.study = Study::Refuted;
                return Ok(());
            };
            *self = patient;
            if matches!(self.study, Study::Needless) {
                return Ok(());
            }
        }
        // A pattern with an op too many would miss hits. A hang is too slow to reduce.
        if !self.is_hang {
            let mode = Mode { max_steps: self.max_steps, ..Mode::impatient(&self.case) };
            self.case = reduce(&self.case, mode.max_steps, |candidate| {
                // An error shows again in the survey.
                let checked =
                    worker.check(&candidate.to_string(), mode, Inquiry::QuickBlame).ok()?;
                Some(checked.blame.as_ref() == Some(&self.blame))
            });
            worker.config().impose(&mut self.case.settings);
        }
        let tried = survey(worker, &self.case, self.is_hang)?.tried;
        self.study = Study::Done(Pattern::of(&self.case, &tried), tried);
        Ok(())
    }
}
