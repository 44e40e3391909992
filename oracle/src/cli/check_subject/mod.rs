//! The `check-subject` command: it tries a subject on ever harder cases, up to the first that fails.

mod lessons;

use anyhow::{Result, ensure};
use serde_json::json;
use sidexit_ir::case::Case;

use super::checking::Checking;
use super::output::{Output, Status, counted, note};
use crate::campaign::worker::{Inquiry, Worker};
use crate::campaign::{Customize, Minimizing, minimize_watched};
use crate::generate::Aim;
use crate::harness::{Harness, Mode};
use crate::subject::{Adapter, OWN_NAME};
use crate::verdict::Verdict;
use lessons::Lesson;

const MODE: Mode = Mode { keep_results: false, ..Mode::REPLAY };

/// How a subject fares in one lesson.
enum Grade {
    /// Some of its cases may have been invalid, the last for this reason.
    Passed {
        cases: u64,
        refusal: String,
    },
    /// It has declined every case, the last for this reason.
    Declined(String),
    Failed {
        case: Box<Case>,
        message: String,
    },
}

pub(super) fn check_subject(checking: &Checking, customize: Customize) -> Result<Output> {
    let crew = checking.compiling_crew()?;
    // Only a worker loads the compiler that the command names, such as the user's own LLVM.
    let mut worker = crew.worker();
    let version = worker.describe("[]\nfinish()")?.version;
    let mut harness = Harness::new(crew.config.clone())?;
    customize(&mut harness);
    harness.add_adapter(crew.adapter.as_ref().map(Adapter::connect).as_ref());
    let settings = crew.config.settings();
    let support = harness.subjects.stated_support(&settings).map_err(anyhow::Error::msg)?;
    let aim = Aim::new(settings, support);
    let subject = version.or(crew.config.subject.clone()).unwrap_or(OWN_NAME.into());
    note(&format!("{subject} on {}", aim.settings.options.target));

    let mut passed = Vec::new();
    let mut declined = Vec::new();
    for lesson in lessons::all(&aim) {
        match grade(&mut worker, &lesson)? {
            Grade::Passed { cases, refusal } => {
                let mut remark = counted(cases, "case");
                let left_out = lesson.cases.len() as u64 - cases;
                if left_out > 0 {
                    remark += &format!("; {left_out} more declined: {refusal}");
                }
                note(&format!("ok        {} ({remark})", lesson.name));
                passed.push(lesson.name);
            }
            Grade::Declined(cause) => {
                ensure!(!passed.is_empty(), "the subject declines the simplest case: {cause}");
                note(&format!("declined  {}: {cause}", lesson.name));
                declined.push(lesson.name);
            }
            Grade::Failed { case, message } => {
                let Failure { case, message, explanation } = failure(&mut worker, &case, message)?;
                let text = format!("FAILS     {}: {message}\n\n{case}\n{explanation}", lesson.name);
                let failed = json!({
                    "name": lesson.name,
                    "message": message,
                    "case": case,
                    "explanation": explanation,
                });
                let json = json!({
                    "subject": subject, "passed": passed, "declined": declined, "failed": failed,
                });
                return Ok(Output { status: Status::Finding, text, json });
            }
        }
    }
    ensure!(
        passed.len() > declined.len(),
        "{subject} declines {} of {} checks, so it is hardly tested",
        declined.len(),
        declined.len() + passed.len()
    );
    let mut text = format!("{subject} passes {}", counted(passed.len() as u64, "check"));
    if !declined.is_empty() {
        text += &format!(", and declines {}", declined.join(", "));
    }
    let json =
        json!({ "subject": subject, "passed": passed, "declined": declined, "failed": null });
    Ok(Output::ok(text + ". `sidexit fuzz` goes further.\n", json))
}

fn grade(worker: &mut Worker<'_>, lesson: &Lesson) -> Result<Grade> {
    let mut cases = 0;
    let mut refusal = String::new();
    for case in &lesson.cases {
        match worker.check(&case.to_string(), MODE, Inquiry::None)?.report.verdict {
            Verdict::Agreed => cases += 1,
            Verdict::Invalid { cause, .. } => refusal = cause,
            Verdict::Finding(finding) => {
                return Ok(Grade::Failed { case: case.clone().into(), message: finding.message });
            }
        }
    }
    Ok(if cases == 0 { Grade::Declined(refusal) } else { Grade::Passed { cases, refusal } })
}

struct Failure {
    case: String,
    message: String,
    explanation: String,
}

fn failure(worker: &mut Worker<'_>, case: &Case, message: String) -> Result<Failure> {
    // Wrong code may have damaged the worker.
    worker.restart();
    let whole = worker.config().imposed_on(case).to_string();
    Ok(match minimize_watched(worker, &whole, &mut |_, _| {})? {
        Minimizing::Done(minimized) => {
            let case = minimized.case.to_string();
            let mode = if minimized.is_hang { Mode::impatient(&minimized.case) } else { MODE };
            let checked = worker.check(&case, mode, Inquiry::Explain)?;
            let message = checked.report.verdict.finding().map_or(message, |it| it.message.clone());
            Failure { case, message, explanation: checked.explanation }
        }
        Minimizing::Refused(_) => Failure {
            case: whole,
            message,
            explanation: "It passes in a new process, so an earlier case has left something \
                behind.\n"
                .into(),
        },
    })
}
