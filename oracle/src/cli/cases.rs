//! The commands that work on one case file: `show`, `explain` and `promote`.

use std::ffi::OsString;
use std::path::Path;

use anyhow::{Result, bail, ensure};
use serde_json::{Value, json};

use super::output::{Output, Status, is_free_for, note};
use super::planted;
use crate::blame::{Confirmation, Listing};
use crate::campaign::worker::{Crew, Inquiry, Shown};
use crate::campaign::write_atomically;
use crate::corpus::input::{self, Source, invalid};
use crate::harness::{Config, Mode};
use crate::paths::exact;
use crate::promote;
use crate::verdict::Verdict;

fn read_text(crew: &Crew, path: &Path) -> Result<String> {
    let source = input::read(path)?;
    planted::warn_of_absence(&crew.config, path, &source.case);
    Ok(source.text)
}

pub(super) fn show(path: &Path, stage: Listing, crew: &Crew) -> Result<Output> {
    let text = read_text(crew, path)?;
    let (units, problem) = match crew.worker().list(&text, stage)? {
        Shown::Listed(listed) => listed,
        Shown::Died { message } => (Vec::new(), Some(message)),
        Shown::Refused(Verdict::Invalid { line, cause }) => {
            return Err(invalid(path, &text, line, &cause));
        }
        Shown::Refused(other) => bail!("{other}"),
    };
    let mut status = Status::Agreed;
    if let Some(problem) = &problem {
        note(&format!("{}: {problem}", path.display()));
        status = Status::Finding;
    }
    let separator = if stage == Listing::Ir { " " } else { "\n" };
    let mut texts = Vec::new();
    let mut described: Vec<Value> = Vec::new();
    for (heading, text) in units {
        texts.push(format!("{heading}{separator}{text}"));
        described.push(json!({ "unit": heading, "text": text }));
    }
    let json = json!({ "stage": stage, "units": described, "message": problem });
    Ok(Output { status, text: texts.join("\n"), json })
}

pub(super) fn explain(path: &Path, crew: &Crew) -> Result<Output> {
    let text = read_text(crew, path)?;
    let checked = crew.worker().check(&text, Mode::REPLAY, Inquiry::Explain)?;
    let name = exact(path);
    match checked.report.verdict {
        Verdict::Invalid { line, cause } => Err(invalid(path, &text, line, &cause)),
        Verdict::Agreed => Ok(Output::ok(
            format!("{name}: all witnesses agree\n"),
            json!({ "path": name, "status": "ok" }),
        )),
        Verdict::Finding(finding) => {
            let blame = checked.blame.as_ref();
            let json = json!({
                "path": name,
                "status": "finding",
                "symptom": finding.symptom,
                "line": finding.line,
                "message": finding.message,
                "stage": blame.map(|blame| blame.stage),
                "evidence": blame.map(|blame| &blame.evidence),
                "confirmation": checked.confirmation.as_ref().map(Confirmation::name),
                "explanation": checked.explanation,
            });
            Ok(Output { status: Status::Finding, text: checked.explanation, json })
        }
    }
}

/// The comment lines that a file opens with.
fn heading_of(text: &str) -> String {
    text.trim_start_matches('\u{feff}')
        .split(['\r', '\n'])
        .map(str::trim)
        .filter(|line| !line.is_empty())
        .take_while(|line| line.starts_with('#'))
        .flat_map(|line| [line, "\n"])
        .collect()
}

pub(super) fn promote(path: &Path, dir: &Path, name: Option<OsString>) -> Result<Output> {
    let Source { text, case } = input::read(path)?;
    let case = promote::with_expectations(&case, Config::default().max_steps)
        .map_err(|error| invalid(path, &text, error.line.0, &error.cause))?;
    let promoted = format!("{}{case}", heading_of(&text));
    let mut name = name.unwrap_or_else(|| path.file_stem().unwrap_or_default().into());
    let bytes = name.as_encoded_bytes();
    ensure!(!bytes.is_empty() && !bytes.contains(&b'/'), "{name:?} is no file name");
    name.push(".trace");
    let out = dir.join(name);
    ensure!(
        is_free_for(&out, &[&promoted, &text]),
        "{} holds another case; choose a --name",
        out.display()
    );
    write_atomically(&out, &promoted)?;
    Ok(Output::wrote(&out))
}
