//! A campaign as one HTML page that needs no other file and runs no script.

mod bugs;
mod chart;
mod combinations;
mod reach;

use std::path::Path;

use indicatif::HumanCount;
use maud::{DOCTYPE, Markup, PreEscaped, html};

use crate::campaign::State;
use crate::harness::Config;
use crate::paths::shell_word;
use crate::subject::OWN_NAME;
pub(crate) use combinations::combinations_json;
pub(crate) use reach::{never_reached, shapes};

/// A folder never stores the command that starts an adapter.
pub(crate) const UNKNOWN_ADAPTER: &str = "--subject-cmd 'PROGRAM ARGS'";

/// A shell command that checks `case` as the campaign did.
pub(crate) fn replay_command(command: &str, case: &Path, config: &Config) -> String {
    // A relative path may start with a dash.
    let path = if case.as_os_str().as_encoded_bytes().starts_with(b"-") {
        Path::new(".").join(case)
    } else {
        case.into()
    };

    // A program with subjects of its own has to replay their cases itself.
    let program = std::env::args_os().next().unwrap_or_default();
    let program = Path::new(&program).file_name().unwrap_or_default();
    let mut words = vec![shell_word(program), command.into(), shell_word(path)];
    words.extend(config.faults.iter().map(|fault| format!("--fault {}", shell_word(fault))));
    if config.has_adapter {
        words.push(UNKNOWN_ADAPTER.into());
    }
    if !config.verify {
        words.push("--no-verify".into());
    }
    if config.max_steps > Config::default().max_steps {
        words.push(format!("--max-steps {}", config.max_steps));
    }
    words.join(" ")
}

pub(crate) fn page(folder: &Path, state: &State) -> String {
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                title { "sidexit: " (folder.display()) }
                style { (PreEscaped(include_str!("page.css"))) }
            }
            body {
                h1 { "Campaign " (folder.display()) }
                (recipe(state))
                (figures(state))
                h2 { "Findings" }
                (bugs::list(folder, state))
                h2 { "Progress" }
                .charts {
                    (chart::over_time("Cases", &state.history, |sample| sample.cases))
                    (chart::over_time("Features reached", &state.history, |sample| sample.features))
                    (chart::over_time("Findings", &state.history, |sample| sample.findings))
                }
                h2 { "Never reached" }
                (missed(state))
                (combinations::section(state))
                h2 { "Ops" }
                p {
                    "Each op that the subject supports, and how many of them ran. What is struck "
                    "out never did. iN stands for the widths that are not listed, and xL for any "
                    "number of lanes."
                }
                (reach::op_table(state))
                h2 { "Ops and guards" }
                p {
                    "Each cell counts the guards that tested an op's result, or else came straight "
                    "after it. Darker is more; a dot marks a pair that only passed or only failed."
                }
                (reach::heat_map(state))
            }
        }
    };
    page.into_string()
}

/// What was tested, and with which cases.
fn recipe(state: &State) -> Markup {
    let recipe = &state.recipe;
    let config = &recipe.config;
    html! {
        p {
            @for part in &state.parts {
                "Seed " (part.seed) ", shard " (part.shard.index) "/" (part.shard.count) ". "
            }
            "Subject " (config.subject.as_deref().unwrap_or(OWN_NAME))
            @if let Some(target) = config.target { " for " (target) }
            @for (name, value) in &config.options { ", " (name) " " (value) }
            ". "
            @if let Some(build) = state.build() { "Build " (build.id) " of " (build.versions) ". " }
            @if let Some(note) = state.other_builds() { (note) " " }
            @if let Some(complaint) = state.complaint() { strong { (complaint) ". " } }
            @if let Some(note) = recipe.absent_cpu(&state.totals) { (note) " " }
            @if recipe.corpus.is_some() { "The cases are " (recipe.origin()) ". " }
            @if !config.focus.is_empty() { "Focus: " (config.focus.join(", ")) ". " }
            @if !config.exclude.is_empty() { "Excluded: " (config.exclude.join(", ")) ". " }
            @if !config.faults.is_empty() { "Planted: " (config.faults.join(", ")) "." }
        }
    }
}

fn figures(state: &State) -> Markup {
    let totals = &state.totals;
    let share =
        |part: u64, whole: u64| format!("{:.1}%", 100.0 * part as f64 / whole.max(1) as f64);
    let unfixed = state.findings.iter().filter(|bucket| !bucket.fixed);
    let figures = [
        ("findings", unfixed.count().to_string()),
        ("cases", HumanCount(totals.cases).to_string()),
        ("on Unicorn", share(totals.unicorn, totals.cases)),
        ("invalid", share(totals.invalid, totals.cases)),
        ("ops compiled", HumanCount(totals.ops_compiled).to_string()),
        ("of them run", share(totals.ops_reached, totals.ops_compiled)),
        ("CPU seconds", HumanCount(state.cpu_seconds.ceil() as u64).to_string()),
    ];
    html! {
        dl.figures { @for (name, value) in figures { div { dd { (value) } dt { (name) } } } }
    }
}

fn missed(state: &State) -> Markup {
    let missed = never_reached(state);
    html! {
        @if missed.is_empty() {
            p {
                "Every op ran on every type and with every promise, "
                "and every guard that can pass or fail did."
            }
        } @else {
            ul.missed { @for what in missed { li { (what) } } }
        }
    }
}
