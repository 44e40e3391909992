//! The commands that work on case files.

use std::fmt::Write;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail, ensure};
use serde_json::{Value, json};

use super::{Output, Status, note, planted};
use crate::blame::Listing;
use crate::campaign::worker::{Crew, Inquiry, Worker};
use crate::campaign::{minimize, write_atomically};
use crate::corpus::input::{self, Source, invalid, located};
use crate::harness::{Config, Mode};
use crate::verdict::{RunResult, Verdict};
use crate::{Witness, fuzzing, promote};

/// Gives a case's text, and warns of a planted fault that cannot act on it.
fn text_for(config: &Config, path: &Path, Source { text, case }: Source) -> String {
    if let Some(absence) = planted::absence(config, case.settings) {
        note(&format!("warning: {}: {absence}", path.display()));
    }
    text
}

/// A case's runs, and what is wrong if it has a finding.
fn replay(
    worker: &mut Worker<'_>,
    path: &Path,
    text: &str,
) -> Result<(Vec<RunResult>, Option<String>)> {
    let report = worker.check(text, Mode::REPLAY, Inquiry::None)?.report;
    match report.verdict {
        Verdict::Agreed => Ok((report.runs, None)),
        Verdict::Finding(finding) => {
            Ok((report.runs, Some(located(path, text, finding.line, &finding.message))))
        }
        Verdict::Invalid { line, cause } => Err(invalid(path, text, line, &cause)),
    }
}

pub(super) fn run(paths: &[PathBuf], config: Config) -> Result<Output> {
    let crew = Crew::new(config);
    let mut worker = crew.worker();
    let (mut text, mut cases, mut counts, mut worst) =
        (String::new(), Vec::new(), [0; 3], Status::Agreed);
    for path in paths.iter().map(|path| input::expand(path)).collect::<Result<Vec<_>>>()?.concat() {
        let replayed = input::read(&path)
            .and_then(|source| replay(&mut worker, &path, &text_for(&crew.config, &path, source)));
        let (status, runs, message) = match replayed {
            Ok((runs, None)) => {
                let ran = runs.last().map_or("compiled, with no run".into(), |run| {
                    let witnesses = run
                        .witnesses
                        .iter()
                        .map(ToString::to_string)
                        .collect::<Vec<_>>()
                        .join(", ");
                    let absent = if run.witnesses.contains(&Witness::Native) {
                        ""
                    } else {
                        "; the CPU did not run"
                    };
                    format!("{} on {witnesses}{absent}", counted(runs.len() as u64, "run"))
                });
                writeln!(text, "ok       {} ({ran})", path.display())?;
                (Status::Agreed, runs, None)
            }
            Ok((runs, Some(message))) => {
                writeln!(text, "finding  {message}")?;
                // Wild code may have damaged the worker.
                worker.restart();
                (Status::Finding, runs, Some(message))
            }
            Err(error) => {
                note(&format!("error: {error:#}"));
                (Status::BadInput, Vec::new(), Some(format!("{error:#}")))
            }
        };
        counts[status as usize] += 1;
        worst = worst.max(status);
        let status = ["ok", "finding", "invalid"][status as usize];
        cases.push(json!({ "path": path.to_string_lossy(), "status": status, "runs": runs, "message": message }));
    }
    writeln!(text, "{} ok, {}, {} invalid", counts[0], counted(counts[1], "finding"), counts[2])?;
    Ok(Output { status: worst, text, json: json!({ "cases": cases }) })
}

pub(super) fn counted(count: u64, noun: &str) -> String {
    format!("{} {noun}{}", indicatif::HumanCount(count), if count == 1 { "" } else { "s" })
}

pub(super) fn min(path: &Path, out: Option<PathBuf>, config: Config) -> Result<Output> {
    let bytes = input::read_bytes(path)?;
    // What is neither named as a case nor reads as one is taken for a libFuzzer input.
    let (text, unreadable) = match input::parse(path, &bytes) {
        Ok(source) => (text_for(&config, path, source), None),
        Err(error) if path.extension().is_some_and(|ending| ending == "trace") => {
            return Err(error);
        }
        Err(error) => (fuzzing::case_from(&bytes).to_string(), Some(error)),
    };
    let minimized = match (minimize(&mut Crew::new(config).worker(), &text)?, unreadable) {
        (Ok(minimized), _) => minimized,
        (Err(_), Some(error)) => {
            bail!("{error}; and as a libFuzzer input it gives a case that does not fail")
        }
        (Err(Verdict::Invalid { line, cause }), _) => {
            return Err(invalid(path, &text, line, &cause));
        }
        (Err(_), _) => bail!(
            "{}: all witnesses agree, so there is nothing to minimize (was it found with --fault?)",
            path.display()
        ),
    };
    let out = out.unwrap_or_else(|| path.with_extension("min.trace"));
    write_atomically(&out, &minimized.text)?;
    let json = json!({ "path": out.to_string_lossy(), "ops": minimized.ops, "stage": minimized.checked.blame.map(|blame| blame.stage) });
    Ok(Output::ok(format!("{} ({})\n", out.display(), counted(minimized.ops as u64, "op")), json))
}

pub(super) fn show(path: &Path, stage: Listing, config: Config) -> Result<Output> {
    let text = text_for(&config, path, input::read(path)?);
    let (units, problem) = match Crew::new(config).worker().list(&text, stage)? {
        Ok(listed) => listed,
        Err(Verdict::Invalid { line, cause }) => return Err(invalid(path, &text, line, &cause)),
        Err(other) => bail!("{other}"),
    };
    problem.iter().for_each(|problem| note(&format!("{}: {problem}", path.display())));
    let separator = if stage == Listing::Ir { " " } else { "\n" };
    let text = units
        .iter()
        .map(|(heading, text)| format!("{heading}{separator}{text}"))
        .collect::<Vec<_>>()
        .join("\n");
    let units: Vec<Value> =
        units.iter().map(|(heading, text)| json!({ "unit": heading, "text": text })).collect();
    let status = if problem.is_some() { Status::Finding } else { Status::Agreed };
    Ok(Output { status, text, json: json!({ "stage": stage, "units": units, "message": problem }) })
}

pub(super) fn explain(path: &Path, config: Config) -> Result<Output> {
    let text = text_for(&config, path, input::read(path)?);
    let checked = Crew::new(config).worker().check(&text, Mode::REPLAY, Inquiry::Explain)?;
    let (name, (stage, evidence)) =
        (path.to_string_lossy(), checked.blame.map(|blame| (blame.stage, blame.evidence)).unzip());
    match checked.report.verdict {
        Verdict::Invalid { line, cause } => Err(invalid(path, &text, line, &cause)),
        Verdict::Agreed => Ok(Output::ok(
            format!("{name}: all witnesses agree\n"),
            json!({ "path": name, "status": "ok" }),
        )),
        Verdict::Finding(finding) => {
            let json = json!({
                "path": name, "status": "finding", "symptom": finding.symptom, "line": finding.line, "message": finding.message,
                "stage": stage, "evidence": evidence, "explanation": checked.explanation,
            });
            Ok(Output { status: Status::Finding, text: checked.explanation, json })
        }
    }
}

/// Whether a write to `path` would lose nothing but one of these texts.
pub(super) fn is_free_for(path: &Path, texts: &[&str]) -> bool {
    std::fs::read_to_string(path).map_or(!path.exists(), |present| texts.contains(&&*present))
}

pub(super) fn promote(path: &Path, dir: &Path, name: Option<String>) -> Result<Output> {
    let Source { text, case } = input::read(path)?;
    let promoted = promote::with_expectations(&case, Config::default().max_steps)
        .map_err(|error| invalid(path, &text, error.line.0, &error.cause))?;
    let comment = text
        .trim_start_matches('\u{feff}')
        .split(['\r', '\n'])
        .map(str::trim)
        .filter(|line| !line.is_empty())
        .take_while(|line| line.starts_with('#'));
    let promoted =
        comment.map(|line| format!("{line}\n")).collect::<String>() + &promoted.to_string();
    let name =
        name.unwrap_or_else(|| path.file_stem().unwrap_or_default().to_string_lossy().into_owned());
    ensure!(!name.is_empty() && !name.contains('/'), "{name:?} is no file name");
    let out = dir.join(format!("{name}.trace"));
    ensure!(
        is_free_for(&out, &[&promoted, &text]),
        "{} holds another case; choose a --name",
        out.display()
    );
    write_atomically(&out, &promoted)?;
    Ok(Output::ok(format!("{}\n", out.display()), json!({ "path": out.to_string_lossy() })))
}
