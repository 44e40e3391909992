//! Reads cases from files.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, ensure};
use sidexit_ir::Line;
use sidexit_ir::case::{Case, ParseError};
use walkdir::{DirEntry, WalkDir};

pub(crate) struct Source {
    pub text: String,
    pub case: Case,
}

pub(crate) fn read_bytes(path: &Path) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    let read = File::open(path)
        .and_then(|file| file.take(Case::MAX_BYTES as u64 + 1).read_to_end(&mut bytes));
    read.with_context(|| format!("cannot read {}", path.display()))?;
    ensure!(
        bytes.len() <= Case::MAX_BYTES,
        "{}:1:1: the file is larger than the limit of {} MiB",
        path.display(),
        Case::MAX_BYTES >> 20
    );
    Ok(bytes)
}

pub(crate) fn parse(path: &Path, bytes: &[u8]) -> Result<Source> {
    let text = std::str::from_utf8(bytes).map_err(|error| {
        let good = String::from_utf8_lossy(&bytes[..error.valid_up_to()]);
        // Places are counted as the parser counts them.
        let good = good.trim_start_matches('\u{feff}').replace("\r\n", "\n").replace('\r', "\n");
        let line = good.matches('\n').count() + 1;
        let column = good.chars().rev().take_while(|&c| c != '\n').count() + 1;
        anyhow!("{}:{line}:{column}: the file is not UTF-8 text; save it as UTF-8", path.display())
    })?;
    let case = Case::parse(text).map_err(|error| anyhow!("{}:{error}", path.display()))?;
    Ok(Source { case, text: text.into() })
}

pub(crate) fn read(path: &Path) -> Result<Source> {
    parse(path, &read_bytes(path)?)
}

/// `path:line:column: message`, for the statement on `line`.
pub(crate) fn located(path: &Path, text: &str, line: u32, message: &str) -> String {
    format!("{}:{}", path.display(), ParseError::locate(text, Line(line), None, message.into()))
}

pub(crate) fn invalid(path: &Path, text: &str, line: u32, cause: &str) -> anyhow::Error {
    anyhow!(located(path, text, line, &format!("the case is invalid: {cause}")))
}

pub(crate) fn is_named_as_case(path: &Path) -> bool {
    path.extension().is_some_and(|ending| ending.eq_ignore_ascii_case("trace"))
}

/// The path itself, or each `.trace` file below it if it is a folder. What is hidden there is left
/// out, since editors, archivers and snapshots keep their own files under such names.
pub(crate) fn expand(path: &Path) -> Result<Vec<PathBuf>> {
    if !path.is_dir() {
        return Ok(vec![path.into()]);
    }
    let is_shown = |entry: &DirEntry| {
        entry.depth() == 0 || !entry.file_name().as_encoded_bytes().starts_with(b".")
    };
    let entries = WalkDir::new(path).sort_by_file_name().into_iter().filter_entry(is_shown);
    let entries = entries.collect::<Result<Vec<_>, _>>()?;
    let is_case = |path: &PathBuf| is_named_as_case(path) && !path.is_dir();
    let cases: Vec<PathBuf> =
        entries.into_iter().map(|entry| entry.into_path()).filter(is_case).collect();
    ensure!(!cases.is_empty(), "{} holds no .trace file", path.display());
    Ok(cases)
}
