//! Minimizes a failing case, with each attempt in a worker.

use anyhow::Result;
use sidexit_ir::case::Case;

use super::worker::{Checked, Inquiry, Worker};
use crate::blame::{Blame, Confirmation};
use crate::harness::{Config, Mode, Report};
use crate::reduce::{reduce, runs_are_valid};
use crate::verdict::{Finding, Symptom, Verdict};

/// Wrong code can fail at one address and not at another, and each process has its own. A reduction
/// that holds in one process alone is done again in so many others.
const RETRIES: u32 = 5;

/// Each smaller case that still hangs the compiler costs a time limit. So the limit is a short one,
/// and the search ends after so many. What is left must hang under the full limit.
const MOST_HANGS: u32 = 50;

const PORTABLE: Mode = Mode { portable: true, keep_results: false, ..Mode::REPLAY };

#[derive(Debug)]
pub(crate) struct Minimized {
    pub case: Case,
    /// The case, under a comment that says what is wrong with it.
    pub text: String,
    pub blame: Option<Blame>,
    pub confirmation: Option<Confirmation>,
    pub explanation: String,
    /// The compiler does not return.
    pub is_hang: bool,
    /// Where the subject's listing starts in the text.
    listing_start: usize,
}

impl Minimized {
    /// The text with more comments, where they do not move the lines that the explanation names.
    pub(super) fn text_with(&self, notes: &[String]) -> String {
        let (case, listing) = self.text.split_at(self.listing_start);
        let notes: String = notes.iter().map(|note| commented(note)).collect();
        format!("{case}\n{notes}{listing}")
    }
}

#[derive(Debug)]
pub(crate) enum Minimizing {
    Done(Box<Minimized>),
    /// The case is no finding, or what is left of it depends on where a buffer lies.
    Refused(Verdict),
}

/// Is told of each candidate that was checked, and whether it is kept.
type Watch<'a> = &'a mut dyn FnMut(&Case, bool);

pub(crate) fn minimize(worker: &mut Worker<'_>, text: &str) -> Result<Minimizing> {
    minimize_watched(worker, text, &mut |_, _| {})
}

pub(crate) fn minimize_watched(
    worker: &mut Worker<'_>,
    text: &str,
    watch: Watch<'_>,
) -> Result<Minimizing> {
    let mut retries = RETRIES;
    loop {
        let mut mode = PORTABLE;
        let mut original = worker.check(text, mode, Inquiry::Blame)?;
        let mut unportable = None;
        if let Verdict::Invalid { .. } = original.report.verdict {
            unportable = Some(original.report.verdict);
            mode.portable = false;
            original = worker.check(text, mode, Inquiry::Blame)?;
        }
        let Some(finding) = original.report.verdict.finding() else {
            return Ok(Minimizing::Refused(original.report.verdict));
        };
        let whole = Case::parse(text)?;
        let mut case = shrink(worker, &whole, mode, finding, &original, watch)?;
        if let Some(verdict) = unportable
            && let Verdict::Invalid { .. } = verdict_on(worker, &case, PORTABLE)?
        {
            // The lines in the first verdict are the file's.
            return Ok(Minimizing::Refused(verdict));
        }
        // It has to fail in a new process too, not only after all that this one has run.
        worker.restart();
        worker.config().impose(&mut case.settings);
        let is_hang = original.is_compiler_hang;
        let mut verdict = if is_hang && case == *worker.config().imposed_on(&whole) {
            original.report.verdict.clone()
        } else {
            verdict_on(worker, &case, Mode::REPLAY)?
        };
        if verdict.finding().is_none() {
            if retries > 0 && !is_hang {
                retries -= 1;
                continue;
            }
            case = worker.config().imposed_on(&whole).into_owned();
            verdict = original.report.verdict;
        }
        let minimized = write_up(worker, case, &verdict, original.blame, is_hang)?;
        return Ok(Minimizing::Done(Box::new(minimized)));
    }
}

fn verdict_on(worker: &mut Worker<'_>, case: &Case, mode: Mode) -> Result<Verdict> {
    Ok(worker.check(&case.to_string(), mode, Inquiry::None)?.report.verdict)
}

/// The steps that a run may take while `case` is reduced. An edit may leave a loop without its end.
pub(super) fn step_budget(case: &Case, report: &Report, config: &Config) -> u64 {
    let mut steps = 10_000 + 40 * report.ops_executed;
    // One op may take many steps, as a long copy does.
    while steps < config.max_steps && !runs_are_valid(case, steps) {
        steps = steps.saturating_mul(4);
    }
    steps
}

fn shrink(
    worker: &mut Worker<'_>,
    case: &Case,
    mut mode: Mode,
    finding: &Finding,
    original: &Checked,
    watch: Watch<'_>,
) -> Result<Case> {
    // The reducer must see the subject and the options that the case is checked with.
    let mut case = worker.config().imposed_on(case).into_owned();
    if finding.symptom == Symptom::UnmetExpectation {
        // Any edit would fail to meet it too, so only the steps behind it can go.
        case.steps.truncate(finding.step + 1);
        return Ok(case);
    }
    if finding.symptom.shows_in_the_code() {
        // What comes after the run that fails has no part in it.
        case.steps.truncate(finding.step + 1);
    }
    let is_same_bug = |checked: &Checked| match finding.symptom {
        Symptom::WorkerDied => checked.report.verdict.finding().is_some_and(|other| {
            other.symptom == Symptom::WorkerDied && other.detail == finding.detail
        }),
        _ => original.blame.iter().zip(&checked.blame).any(|(first, other)| first.admits(other)),
    };
    mode.max_steps = step_budget(&case, &original.report, worker.config());
    let mut hangs = 0;
    let mut failure = None;
    let reduced = reduce(&case, mode.max_steps, |candidate| {
        if original.is_compiler_hang {
            if hangs == MOST_HANGS {
                return None;
            }
            mode.max_compile_ms = Mode::impatient(candidate).max_compile_ms;
        }
        let inquiry = Inquiry::BlameIfLike(finding.clone());
        match worker.check(&candidate.to_string(), mode, inquiry) {
            Ok(checked) => {
                hangs += u32::from(checked.is_compiler_hang);
                let is_kept = is_same_bug(&checked);
                watch(candidate, is_kept);
                Some(is_kept)
            }
            Err(error) => {
                failure = Some(error);
                None
            }
        }
    });
    failure.map_or(Ok(reduced), Err)
}

/// Explaining may gather more evidence than blaming did, such as a second emulator's, so its blame
/// is the one that is written down.
fn write_up(
    worker: &mut Worker<'_>,
    case: Case,
    verdict: &Verdict,
    blame: Option<Blame>,
    is_hang: bool,
) -> Result<Minimized> {
    let headed = |blame: &Option<Blame>, confirmation: Option<&Confirmation>| {
        let mut text = commented(&verdict.to_string());
        if let Some(Blame { stage, evidence, .. }) = blame {
            text += &commented(&format!("Blame: {stage}, because {evidence}"));
        }
        if verdict.finding().is_some_and(Confirmation::is_due) {
            text += &commented(&confirmation.map(Confirmation::to_string).unwrap_or_default());
        }
        format!("{text}{case}")
    };
    // The explanation names lines, so it is made from a text whose heading is as long.
    let mode = if is_hang { Mode::impatient(&case) } else { Mode::REPLAY };
    let explained = worker.check(&headed(&blame, None), mode, Inquiry::Explain)?;
    let blame = explained.blame.or(blame);
    let confirmation = explained.confirmation;
    let mut text = headed(&blame, confirmation.as_ref());
    let listing_start = text.len();
    if !explained.listing.is_empty() {
        text.push('\n');
        text.extend(explained.listing.lines().map(commented));
    }
    Ok(Minimized {
        case,
        text,
        blame,
        confirmation,
        explanation: explained.explanation,
        is_hang,
        listing_start,
    })
}

pub(super) fn commented(line: &str) -> String {
    let comment = format!("# {}", line.replace(char::is_control, " "));
    format!("{}\n", comment.trim_end())
}
