//! What the commands have to say, and the helpers that they share for saying it.

use std::io::Write;
use std::path::Path;

use indicatif::HumanCount;
use serde_json::{Value, json};

use crate::paths::exact;

/// The exit status. Of several, the greatest counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Status {
    Agreed = 0,
    Finding = 1,
    BadInput = 2,
}

/// What a command has to say, for people and for programs.
pub(super) struct Output {
    pub status: Status,
    pub text: String,
    pub json: Value,
}

impl Output {
    pub fn ok(text: String, json: Value) -> Output {
        Output { status: Status::Agreed, text, json }
    }

    pub fn wrote(path: &Path) -> Output {
        Output::ok(format!("{}\n", exact(path)), json!({ "path": exact(path) }))
    }
}

/// Writes a line to stderr, if that is still there.
pub(super) fn note(line: &str) {
    _ = writeln!(std::io::stderr(), "{line}");
}

pub(super) fn counted(count: u64, noun: &str) -> String {
    let plural = if count == 1 { "" } else { "s" };
    format!("{} {noun}{plural}", HumanCount(count))
}

/// Whether a write to `path` would lose nothing but one of these texts.
pub(super) fn is_free_for(path: &Path, texts: &[&str]) -> bool {
    match std::fs::read_to_string(path) {
        Ok(present) => texts.contains(&present.as_str()),
        Err(_) => !path.exists(),
    }
}
