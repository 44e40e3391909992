//! The findings of a campaign, one section for each bug.

use std::io::ErrorKind;
use std::path::Path;

use indicatif::HumanCount;
use maud::{Markup, html};

use super::replay_command;
use crate::campaign::{Bucket, State};

/// New bugs come before known ones, and fixed ones last.
pub(super) fn list(folder: &Path, state: &State) -> Markup {
    let mut buckets: Vec<&Bucket> = state.findings.iter().collect();
    buckets.sort_by_key(|bucket| (bucket.fixed, bucket.known));
    html! {
        @if buckets.is_empty() { p { "None: the witnesses agreed on every case." } }
        @for bucket in buckets { (bug(folder, state, bucket)) }
    }
}

fn bug(folder: &Path, state: &State, bucket: &Bucket) -> Markup {
    let path = folder.join(bucket.file());
    let case = std::fs::read_to_string(&path).unwrap_or_else(|error| match error.kind() {
        ErrorKind::NotFound => {
            format!("# Its file has been removed.\n{}", bucket.case.as_deref().unwrap_or_default())
        }
        _ => format!("The case cannot be read: {error}"),
    });
    let command = |name: &str| replay_command(name, &path, &state.recipe.config);
    html! {
        section.finding {
            h3 {
                span.stage { (bucket.blame.stage) } " "
                @if bucket.known { span.known { "known" } " " }
                @if bucket.fixed { span.known { "fixed" } " " }
                (bucket.blame.evidence)
            }
            p {
                "Hits: " (HumanCount(bucket.hits)) ", first in case " (bucket.first_case)
                " of seed " (bucket.seed) ". Ops: " (bucket.ops) "."
                @if let Some(name) = &bucket.known_as { " Known from " (name) "." }
                @if let Some(confirmation) = &bucket.confirmation { " " (confirmation) "." }
            }
            @if !bucket.versions.is_empty() { p.versions { "Versions: " (bucket.versions) } }
            (options(bucket))
            dl.commands {
                dt { "Replay" }
                dd { pre.command { (command("run")) } }
                @if !state.recipe.config.has_adapter {
                    dt { "Export" }
                    dd { pre.export { (command("export")) " --out bug" } }
                }
            }
            .columns {
                pre.case { (case) }
                pre.explanation { (bucket.explanation) }
            }
            @for variant in &bucket.variants {
                details {
                    summary { "Also through " (variant.pattern) }
                    pre { (variant.case) }
                }
            }
        }
    }
}

/// How the minimized case fares when one option at a time is changed.
fn options(bucket: &Bucket) -> Markup {
    html! {
        @if !bucket.tried.is_empty() {
            table.options {
                thead { tr {
                    @for title in ["Option", "Fails with", "Passes with"] {
                        th scope="col" { (title) }
                    }
                } }
                @for tried in &bucket.tried {
                    tr {
                        th scope="row" { (tried.option) }
                        td { (tried.fails.join(", ")) }
                        td { (tried.passes.join(", ")) }
                    }
                }
            }
        }
    }
}
