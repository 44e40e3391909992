//! What is printed of a campaign: its status line, and its summary at the end.

use std::fmt::Write;
use std::path::Path;

use indicatif::HumanCount;
use serde_json::{Value, json};
use sidexit_ir::Target;

use super::output::{Output, Status, counted};
use crate::blame::Confirmation;
use crate::campaign::{Bucket, State};
use crate::report::{never_reached, replay_command, shapes};
use crate::subject::OWN_NAME;

pub(super) fn status_line(state: &State) -> String {
    let totals = &state.totals;
    let rate = totals.cases as f64 / state.seconds.max(1e-3);
    format!(
        "{} in {:.1} s ({}/s), {} on Unicorn, {} invalid, {}",
        counted(totals.cases, "case"),
        state.seconds,
        HumanCount(rate as u64),
        HumanCount(totals.unicorn),
        HumanCount(totals.invalid),
        counted(state.findings.len() as u64, "finding")
    )
}

/// `library` is the user's own LLVM, which the commands that replay a finding must name too.
pub(super) fn summary(folder: &Path, state: &State, library: Option<&Path>) -> Output {
    let status = if state.has_new_finding() { Status::Finding } else { Status::Agreed };
    Output { status, text: text(folder, state, library), json: json(folder, state) }
}

fn text(folder: &Path, state: &State, library: Option<&Path>) -> String {
    let totals = &state.totals;
    let seed = state.parts.first().map_or(0, |part| part.seed);
    let mut text = format!("{} (seed {seed}): {}\n", folder.display(), status_line(state));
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
    if let Some(note) = state.recipe.absent_cpu(totals) {
        _ = writeln!(text, "{note}");
    }
    for bucket in &state.findings {
        let ops = counted(bucket.ops as u64, "op");
        let mut hits = counted(bucket.hits, "hit");
        if bucket.known {
            hits += ", known";
        }
        let blame = &bucket.blame;
        let path = folder.join(bucket.file());
        let mut command = replay_command("explain", &path, &state.recipe.config);
        if let Some(library) = library {
            let flag = format!("--llvm-library={}", library.display());
            command = format!("{command} {}", shlex::try_quote(&flag).unwrap_or_default());
        }
        _ = writeln!(text, "\n{}: {} ({ops}, {hits})\n  {command}", blame.stage, blame.evidence);
        if let Some(confirmation) = &bucket.confirmation {
            _ = writeln!(text, "  {confirmation}");
        }
    }
    text
}

fn finding_json(folder: &Path, bucket: &Bucket) -> Value {
    json!({
        "path": folder.join(bucket.file()).to_string_lossy(),
        "ops": bucket.ops,
        "stage": bucket.blame.stage,
        "evidence": bucket.blame.evidence,
        "confirmation": bucket.confirmation.as_ref().map(Confirmation::name),
        "first_case": bucket.first_case,
        "hits": bucket.hits,
        "known": bucket.known,
        "seed": bucket.seed,
        "versions": bucket.versions,
        "options": bucket.tried,
        "minimize_seconds": bucket.minimize_seconds,
    })
}

fn json(folder: &Path, state: &State) -> Value {
    let totals = &state.totals;
    let config = &state.recipe.config;
    let findings: Vec<Value> =
        state.findings.iter().map(|bucket| finding_json(folder, bucket)).collect();
    json!({
        "out": folder.to_string_lossy(),
        "seed": state.parts.first().map(|part| part.seed),
        "target": config.target.map(Target::name),
        "subject": config.subject.as_deref().unwrap_or(OWN_NAME),
        "cases": totals.cases,
        "runs": totals.runs,
        "invalid": totals.invalid,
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
        "witnesses": {
            "interpreter": totals.cases,
            "native": totals.native,
            "unicorn": totals.unicorn,
        },
        "findings": findings,
        "cases_with": shapes(state),
        "never_reached": never_reached(state),
    })
}
