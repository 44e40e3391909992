//! What is printed of a campaign: its status line, and its summary at the end.

use std::fmt::Write;
use std::path::Path;

use indicatif::HumanCount;
use serde_json::{Value, json};
use sidexit_ir::Target;

use super::checking::Checking;
use super::output::{Output, Status, counted, note};
use crate::blame::Confirmation;
use crate::campaign::{Bucket, Ending, State};
use crate::paths::{exact, shell_word};
use crate::report::{UNKNOWN_ADAPTER, combinations_json, never_reached, replay_command, shapes};
use crate::subject::OWN_NAME;

pub(super) fn status_line(state: &State) -> String {
    let totals = &state.totals;
    let rate = totals.cases as f64 / state.seconds.max(1e-3);
    let fixed = state.findings.iter().filter(|bucket| bucket.fixed).count();
    let mut findings = counted((state.findings.len() - fixed) as u64, "finding");
    if fixed > 0 {
        findings += &format!(", {fixed} fixed");
    }
    format!(
        "{} in {:.1} s ({}/s), {} on Unicorn, {} invalid, {findings}",
        counted(totals.cases, "case"),
        state.seconds,
        HumanCount(rate as u64),
        HumanCount(totals.unicorn),
        HumanCount(totals.invalid),
    )
}

/// The commands that replay a finding must name the user's own LLVM or adapter too.
pub(super) fn of_run(folder: &Path, ending: &Ending, checking: &Checking) -> Output {
    let state = &ending.state;
    let mut output = Output {
        status: if state.has_open_finding() { Status::Finding } else { Status::Agreed },
        text: text(folder, state, novelty(ending), Some(checking)),
        json: json(folder, state, ending.new_cases),
    };
    match state.complaint() {
        Some(complaint) if output.status == Status::Agreed => {
            note(&format!("error: {complaint}"));
            output.status = Status::BadInput;
            output.json["error"] = complaint.into();
        }
        Some(complaint) => note(&format!("warning: {complaint}")),
        None => {}
    }
    output
}

pub(super) fn of_merge(folder: &Path, state: &State) -> Output {
    if let Some(complaint) = state.complaint() {
        note(&format!("warning: {complaint}"));
    }
    Output::ok(text(folder, state, None, None), json(folder, state, 0))
}

/// What this run has added, unless that is all that the folder holds.
fn novelty(ending: &Ending) -> Option<String> {
    let Ending { state, new_cases, is_complete } = ending;
    if *new_cases > 0 {
        let is_all = *new_cases == state.totals.cases;
        return (!is_all).then(|| format!("This run added {}.", counted(*new_cases, "new case")));
    }
    let cause = match (is_complete, state.build_cases()) {
        (false, _) => "the campaign stopped before one was counted",
        (true, 0) => "none was asked for",
        (true, _) => "this same build has already run all that were asked for. Raise --cases",
    };
    Some(format!("No new case was run: {cause}."))
}

fn text(
    folder: &Path,
    state: &State,
    novelty: Option<String>,
    checking: Option<&Checking>,
) -> String {
    let totals = &state.totals;
    let seed = state.parts.first().map_or(0, |part| part.seed);
    let mut text = format!("{} (seed {seed}): {}\n", exact(folder), status_line(state));
    if state.compile_seconds > 0.0 {
        let share = 100.0 * state.compile_seconds / state.cpu_seconds;
        _ = writeln!(text, "  compiling: {share:.0}% of {:.1} CPU seconds", state.cpu_seconds);
    }
    let own_counts = [
        ("cases not emulated", totals.not_emulated),
        ("runs dropped by the generator", totals.dropped_runs),
    ];
    let subject_counts = totals.counts.iter().map(|(name, &count)| (name.as_str(), count));
    for (name, count) in own_counts.into_iter().chain(subject_counts) {
        if count > 0 {
            _ = writeln!(text, "  {name}: {}", HumanCount(count));
        }
    }
    let remarks = [novelty, state.other_builds(), state.recipe.absent_cpu(totals)];
    for remark in remarks.into_iter().flatten() {
        _ = writeln!(text, "{remark}");
    }
    for bucket in &state.findings {
        let ops = counted(bucket.ops as u64, "op");
        let mut hits = counted(bucket.hits, "hit");
        if bucket.known {
            hits += ", known";
        }
        if bucket.fixed {
            hits += ", fixed";
        }
        let blame = &bucket.blame;
        _ = writeln!(text, "\n{}: {} ({ops}, {hits})", blame.stage, blame.evidence);
        for variant in &bucket.variants {
            _ = writeln!(text, "  also through {}", variant.pattern);
        }
        if let Some(name) = &bucket.known_as {
            _ = writeln!(text, "  known from {name}");
        }
        let path = folder.join(bucket.file());
        if !path.exists() {
            _ = writeln!(text, "  Its file has been removed, and comes back with the next hit.");
            continue;
        }
        let mut command = replay_command("explain", &path, &state.recipe.config);
        if let Some(adapter) = checking.and_then(Checking::subject_cmd) {
            let flag = format!("--subject-cmd {}", shell_word(adapter));
            command = command.replace(UNKNOWN_ADAPTER, &flag);
        }
        if let Some(library) = checking.and_then(|checking| checking.llvm_library.as_ref()) {
            command = format!("{command} --llvm-library={}", shell_word(library));
        }
        _ = writeln!(text, "  {command}");
        if let Some(confirmation) = &bucket.confirmation {
            _ = writeln!(text, "  {confirmation}");
        }
    }
    text
}

fn finding_json(folder: &Path, bucket: &Bucket) -> Value {
    let path = folder.join(bucket.file());
    let variants: Vec<Value> = bucket
        .variants
        .iter()
        .map(|variant| json!({ "pattern": variant.pattern.to_string(), "case": variant.case }))
        .collect();
    json!({
        "path": exact(&path),
        "removed": !path.exists(),
        "ops": bucket.ops,
        "stage": bucket.blame.stage,
        "evidence": bucket.blame.evidence,
        "confirmation": bucket.confirmation.as_ref().map(Confirmation::name),
        "first_case": bucket.first_case,
        "hits": bucket.hits,
        "known": bucket.known,
        "known_as": bucket.known_as,
        "variants": variants,
        "fixed": bucket.fixed,
        "seed": bucket.seed,
        "versions": bucket.versions,
        "options": bucket.tried,
        "minimize_seconds": bucket.minimize_seconds,
    })
}

fn json(folder: &Path, state: &State, new_cases: u64) -> Value {
    let totals = &state.totals;
    let config = &state.recipe.config;
    let findings: Vec<Value> =
        state.findings.iter().map(|bucket| finding_json(folder, bucket)).collect();
    let mut witnesses =
        json!({ "interpreter": totals.cases, "native": totals.native, "unicorn": totals.unicorn });
    if totals.subject > 0 {
        witnesses["subject"] = totals.subject.into();
    }
    json!({
        "out": exact(folder),
        "seed": state.parts.first().map(|part| part.seed),
        "target": config.target.map(Target::name),
        "subject": config.subject.as_deref().unwrap_or(OWN_NAME),
        "cases": totals.cases,
        "new_cases": new_cases,
        "build": state.build().map(|build| &build.id),
        "build_cases": state.build_cases(),
        "runs": totals.runs,
        "invalid": totals.invalid,
        "invalid_causes": state.invalid().causes(),
        "dropped_runs": totals.dropped_runs,
        "not_emulated": totals.not_emulated,
        "counts": totals.counts,
        "ops_compiled": totals.ops_compiled,
        "ops_executed": totals.ops_executed,
        "ops_reached": totals.ops_reached,
        "seconds": state.seconds,
        "cpu_seconds": state.cpu_seconds,
        "compile_seconds": state.compile_seconds,
        "worker_peak_bytes": state.worker_peak_bytes,
        "witnesses": witnesses,
        "findings": findings,
        "cases_with": shapes(state),
        "never_reached": never_reached(state),
        "combinations": combinations_json(state),
    })
}
