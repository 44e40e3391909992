//! The `run` command.

use std::fmt::Write;
use std::path::{Path, PathBuf};

use anyhow::Result;
use serde_json::json;

use super::output::{Output, Status, counted, note};
use super::planted;
use crate::Witness;
use crate::campaign::worker::{Crew, Inquiry, Worker};
use crate::corpus::input::{self, invalid, located};
use crate::harness::Mode;
use crate::paths::exact;
use crate::verdict::{RunResult, Verdict};

struct Replayed {
    status: Status,
    runs: Vec<RunResult>,
    /// What is wrong, if anything is.
    message: Option<String>,
}

fn replay(worker: &mut Worker<'_>, path: &Path) -> Result<Replayed> {
    let source = input::read(path)?;
    planted::warn_of_absence(worker.config(), path, &source.case);
    let report = worker.check(&source.text, Mode::REPLAY, Inquiry::None)?.report;
    match report.verdict {
        Verdict::Agreed => {
            Ok(Replayed { status: Status::Agreed, runs: report.runs, message: None })
        }
        Verdict::Finding(finding) => {
            // Wild code may have damaged the worker.
            worker.restart();
            let message = located(path, &source.text, finding.line, &finding.message);
            Ok(Replayed { status: Status::Finding, runs: report.runs, message: Some(message) })
        }
        Verdict::Invalid { line, cause } => Err(invalid(path, &source.text, line, &cause)),
    }
}

fn what_ran(runs: &[RunResult]) -> String {
    let Some(last) = runs.last() else { return "compiled, with no run".into() };
    let witnesses: Vec<String> = last.witnesses.iter().map(ToString::to_string).collect();
    let mut text = format!("{} on {}", counted(runs.len() as u64, "run"), witnesses.join(", "));
    if last.witnesses.contains(&Witness::Unicorn) && !last.witnesses.contains(&Witness::Native) {
        text += "; the CPU did not run";
    }
    text
}

pub(super) fn run(paths: &[PathBuf], shows_results: bool, crew: &Crew) -> Result<Output> {
    let mut files = Vec::new();
    for path in paths {
        files.extend(input::expand(path)?);
    }
    let mut worker = crew.worker();
    worker.check_installed()?;

    let mut text = String::new();
    let mut cases = Vec::new();
    let mut statuses = Vec::new();
    for path in files {
        let Replayed { status, runs, message } =
            replay(&mut worker, &path).unwrap_or_else(|error| {
                let message = Some(format!("{error:#}"));
                Replayed { status: Status::BadInput, runs: Vec::new(), message }
            });
        let problem = message.as_deref().unwrap_or_default();
        let status_name = match status {
            Status::Agreed => {
                writeln!(text, "ok       {} ({})", exact(&path), what_ran(&runs))?;
                "ok"
            }
            Status::Finding => {
                writeln!(text, "finding  {problem}")?;
                "finding"
            }
            Status::BadInput => {
                note(&format!("error: {problem}"));
                "invalid"
            }
        };
        if shows_results {
            for (number, RunResult { exit, values, .. }) in (1..).zip(&runs) {
                writeln!(text, "  run {number} => {exit} [{}]", values.join(", "))?;
            }
        }
        statuses.push(status);
        cases.push(json!({
            "path": exact(&path),
            "status": status_name,
            "runs": runs,
            "message": message,
        }));
    }
    let count = |wanted: Status| statuses.iter().filter(|&&status| status == wanted).count();
    writeln!(
        text,
        "{} ok, {}, {} invalid",
        count(Status::Agreed),
        counted(count(Status::Finding) as u64, "finding"),
        count(Status::BadInput)
    )?;
    let status = statuses.into_iter().max().unwrap_or(Status::Agreed);
    Ok(Output { status, text, json: json!({ "cases": cases }) })
}
