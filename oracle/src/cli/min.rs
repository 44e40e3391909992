//! The `min` command. The witnesses judge each candidate, or else a program of the user's does.

use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::{Result, bail, ensure};
use indicatif::ProgressBar;
use serde_json::{Value, json};
use sidexit_ir::case::Case;

use super::args::Min;
use super::output::{Output, counted, note};
use super::planted;
use super::signals::stop_on_signals;
use super::test_program::TestProgram;
use crate::blame::Confirmation;
use crate::campaign::worker::{Crew, Stopped};
use crate::campaign::{Minimizing, minimize_watched, write_atomically};
use crate::corpus::input::{self, Source, invalid};
use crate::fuzzing;
use crate::paths::exact;
use crate::promote::with_expectations;
use crate::reduce::reduce;
use crate::verdict::Verdict;

/// Without a terminal, progress is a line at most this often.
const LOG_EVERY: Duration = Duration::from_secs(5);

/// A case to write.
struct Smallest {
    text: String,
    ops: usize,
    /// What the witnesses add to the command's JSON.
    stage: Value,
    confirmation: Value,
}

impl Smallest {
    fn without_blame(text: String, ops: usize) -> Smallest {
        Smallest { text, ops, stage: Value::Null, confirmation: Value::Null }
    }
}

pub(super) fn min(args: &Min) -> Result<Output> {
    let crew = args.checking.compiling_crew()?;
    stop_on_signals(&crew.shared.stop)?;
    let mut progress = Progress::new();
    let searched = match &args.test {
        Some(command) => by_program(&args.file, command, &crew, &mut progress),
        None => by_witnesses(&args.file, &crew, &mut progress),
    };
    progress.bar.finish_and_clear();
    let interrupted = searched.as_ref().is_err_and(|error| error.is::<Stopped>());
    let smallest = if interrupted { progress.best_so_far()? } else { searched? };

    let out = args.out.clone().unwrap_or_else(|| args.file.with_extension("min.trace"));
    write_atomically(&out, &smallest.text)?;
    let json = json!({
        "path": exact(&out),
        "ops": smallest.ops,
        "stage": smallest.stage,
        "confirmation": smallest.confirmation,
        "interrupted": interrupted,
    });
    let ops = counted(smallest.ops as u64, "op");
    let remark = if interrupted { ", interrupted" } else { "" };
    Ok(Output::ok(format!("{} ({ops}{remark})\n", exact(&out)), json))
}

/// Shows on stderr how the search is going, and keeps its best case.
struct Progress {
    bar: ProgressBar,
    checks: u64,
    best: Option<Case>,
    /// When the status was last printed as a line.
    logged: Option<Instant>,
}

impl Progress {
    fn new() -> Progress {
        Progress { bar: ProgressBar::new_spinner(), checks: 0, best: None, logged: None }
    }

    fn checked(&mut self, candidate: &Case, is_kept: bool) {
        self.checks += 1;
        // A search that starts again does so from the whole case.
        let is_best = self.best.as_ref().is_none_or(|best| candidate.op_count() <= best.op_count());
        if is_kept && is_best {
            self.best = Some(candidate.clone());
        }
        let Some(best) = &self.best else { return };
        let status = format!(
            "minimizing: {} and {} after {}",
            counted(best.op_count() as u64, "op"),
            counted(best.runs().count() as u64, "run"),
            counted(self.checks, "check"),
        );
        if !self.bar.is_hidden() {
            self.bar.set_message(status);
        } else if self.logged.is_none_or(|logged| logged.elapsed() >= LOG_EVERY) {
            self.logged = Some(Instant::now());
            note(&status);
        }
    }

    fn best_so_far(self) -> Result<Smallest> {
        let Some(mut best) = self.best else {
            bail!("interrupted before the case was seen to fail, so nothing is written");
        };
        best.renumber();
        let text = format!("# Minimizing was interrupted; `min` can go on from here.\n{best}");
        Ok(Smallest::without_blame(text, best.op_count()))
    }
}

fn by_witnesses(path: &Path, crew: &Crew, progress: &mut Progress) -> Result<Smallest> {
    let bytes = input::read_bytes(path)?;
    // What is neither named as a case nor reads as one is taken for a libFuzzer input.
    let mut unreadable = None;
    let text = match input::parse(path, &bytes) {
        Ok(source) => {
            planted::warn_of_absence(&crew.config, path, &source.case);
            source.text
        }
        Err(error) if input::is_named_as_case(path) => return Err(error),
        Err(error) => {
            unreadable = Some(error);
            fuzzing::case_from(&bytes).to_string()
        }
    };
    let mut watch = |candidate: &Case, is_kept: bool| progress.checked(candidate, is_kept);
    match (minimize_watched(&mut crew.worker(), &text, &mut watch)?, unreadable) {
        (Minimizing::Done(minimized), _) => Ok(Smallest {
            ops: minimized.case.op_count(),
            stage: json!(minimized.blame.map(|blame| blame.stage)),
            confirmation: json!(minimized.confirmation.as_ref().map(Confirmation::name)),
            text: minimized.text,
        }),
        (Minimizing::Refused(_), Some(error)) => {
            bail!("{error}; and as a libFuzzer input it gives a case that does not fail")
        }
        (Minimizing::Refused(Verdict::Invalid { line, cause }), None) => {
            Err(invalid(path, &text, line, &cause))
        }
        (Minimizing::Refused(_), None) => bail!(
            "{}: all witnesses agree, so there is nothing to minimize (was it found with --fault?)",
            path.display()
        ),
    }
}

fn by_program(
    path: &Path,
    command: &str,
    crew: &Crew,
    progress: &mut Progress,
) -> Result<Smallest> {
    let Source { text, case } = input::read(path)?;
    let max_steps = crew.config.max_steps;
    let mut program = TestProgram::new(command, &crew.shared.stop)?;
    ensure!(
        program.accepts_original(&text)?,
        "{}: `{command}` does not exit with status 0 on it, so there is nothing to minimize",
        path.display()
    );
    progress.checked(&case, true);

    // A script compares its compiler's results with the expectations, so those must stay true.
    let has_expectations = case.runs().any(|run| run.expect.is_some());
    let as_shown = |candidate: &Case| {
        let mut shown = candidate.clone();
        shown.renumber();
        if has_expectations { with_expectations(&shown, max_steps).ok() } else { Some(shown) }
    };
    let mut kept = None;
    let mut failure = None;
    reduce(&case, max_steps, |candidate| {
        let Some(shown) = as_shown(candidate) else { return Some(false) };
        let text = shown.to_string();
        let is_kept = program.accepts(&text).map_err(|error| failure = Some(error)).ok()?;
        progress.checked(&shown, is_kept);
        if is_kept {
            kept = Some(Smallest::without_blame(text, shown.op_count()));
        }
        Some(is_kept)
    });
    match (failure, kept) {
        (Some(error), _) => Err(error),
        (None, Some(smallest)) => Ok(smallest),
        (None, None) => bail!(
            "{}: `{command}` accepts the file, but not the same case with its comments dropped, \
             its names renumbered and the interpreter's results as expectations",
            path.display()
        ),
    }
}
