//! Minimizes a failing case, with each attempt in a worker.

use anyhow::Result;
use sidexit_ir::case::Case;

use super::worker::{Checked, Inquiry, Worker};
use crate::harness::Mode;
use crate::reduce::reduce;
use crate::verdict::{Symptom, Verdict};

/// Wrong code can fail at one address and not at another, and each process has its own. A reduction
/// that holds in one process alone is done again in so many others.
const RETRIES: u32 = 5;

#[derive(Debug)]
pub(crate) struct Minimized {
    /// The case, under a comment that says what is wrong with it.
    pub text: String,
    pub ops: usize,
    pub checked: Checked,
}

/// Gives a verdict if `text` is no finding, or if what is left of it depends on where a buffer lies.
pub(crate) fn minimize(worker: &mut Worker<'_>, text: &str) -> Result<Result<Minimized, Verdict>> {
    attempt(worker, text, RETRIES)
}

fn attempt(
    worker: &mut Worker<'_>,
    text: &str,
    retries: u32,
) -> Result<Result<Minimized, Verdict>> {
    let portable = Mode { portable: true, keep_results: false, ..Mode::REPLAY };
    let mut original = worker.check(text, portable, Inquiry::Explain)?;
    let refusal = Some(original.report.verdict.clone())
        .filter(|verdict| matches!(verdict, Verdict::Invalid { .. }));
    let mut mode = Mode { portable: refusal.is_none(), ..portable };
    if refusal.is_some() {
        original = worker.check(text, mode, Inquiry::Explain)?;
    }
    let Verdict::Finding(finding) = original.report.verdict else {
        return Ok(Err(original.report.verdict));
    };
    let mut case = Case::parse(text)?;
    if finding.symptom == Symptom::UnmetExpectation {
        // Any edit would fail to meet it too, so only the steps behind it can go.
        case.steps.truncate(finding.step + 1);
    } else {
        mode.max_steps = 10_000 + 40 * original.report.ops_executed;
        let mut error = None;
        case = reduce(&case, mode.max_steps, |candidate| {
            let checked =
                worker.check(&candidate.to_string(), mode, Inquiry::BlameIfLike(finding.clone()));
            checked
                .map(|checked| checked.blame == original.blame)
                .map_err(|failure| error = Some(failure))
                .ok()
        });
        error.map_or(Ok(()), Err)?;
    }
    if let Some(refusal) = refusal {
        let left = worker.check(&case.to_string(), portable, Inquiry::None)?.report.verdict;
        if matches!(left, Verdict::Invalid { .. }) {
            // The lines of this one are the file's.
            return Ok(Err(refusal));
        }
    }
    worker.config().impose(&mut case.settings);
    // It has to fail in a new process too, not only after all that this one has run.
    worker.restart();
    let mut verdict = worker.check(&case.to_string(), Mode::REPLAY, Inquiry::None)?.report.verdict;
    if verdict.finding().is_none() {
        if retries > 0 {
            return attempt(worker, text, retries - 1);
        }
        (case, verdict) = (
            worker.config().imposed_on(&Case::parse(text)?).into_owned(),
            Verdict::Finding(finding),
        );
    }
    let blame = original
        .blame
        .iter()
        .map(|blame| format!("Blame: {}, because {}", blame.stage, blame.evidence));
    let comment: String =
        [verdict.to_string()].into_iter().chain(blame).map(|line| commented(&line)).collect();
    let text = format!("{comment}{case}");
    let checked = worker.check(&text, Mode::REPLAY, Inquiry::Explain)?;
    let listing: String = checked.listing.lines().map(commented).collect();
    let text = if listing.is_empty() { text } else { format!("{text}\n{listing}") };
    Ok(Ok(Minimized { ops: case.op_count(), checked, text }))
}

fn commented(line: &str) -> String {
    format!("# {}", line.replace(char::is_control, " ")).trim_end().to_string() + "\n"
}
