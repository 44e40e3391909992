//! The `import` command.

use std::fmt::Write;
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use indicatif::ProgressBar;
use serde_json::json;

use super::output::{Output, Status, counted, is_free_for, note};
use crate::campaign::write_atomically;
use crate::import::{Import, MAX_BYTES, Summary, plain_text};
use crate::paths::exact;

fn read(path: &Path) -> Result<Vec<u8>> {
    let unreadable = || format!("cannot read {}", path.display());
    let too_large = || {
        format!(
            "{}:1:1: the log is larger than the limit of {} GiB",
            path.display(),
            MAX_BYTES >> 30
        )
    };
    let file = File::open(path).with_context(unreadable)?;
    ensure!(file.metadata().with_context(unreadable)?.len() <= MAX_BYTES, too_large());
    let mut bytes = Vec::new();
    file.take(MAX_BYTES + 1).read_to_end(&mut bytes).with_context(unreadable)?;
    ensure!(bytes.len() as u64 <= MAX_BYTES, too_large());
    Ok(bytes)
}

/// A file that is new, or holds this case already. Logs of two programs often have one name.
fn place_for(log: &Path, name: &str, text: &str, out: &Path) -> PathBuf {
    let numbered = |number: u64| {
        let mut file = log.file_stem().unwrap_or_default().to_os_string();
        file.push(if number == 1 {
            format!("-{name}.trace")
        } else {
            format!("-{name}-{number}.trace")
        });
        out.join(file)
    };
    (1..).map(numbered).find(|path| is_free_for(path, &[text])).expect("a folder is finite")
}

/// A line for each reason to skip a unit, and for each loop whose runs may fall short.
fn remarks(log: &Path, summary: &Summary) -> Result<String> {
    let shown = |unit: &str| unit.chars().take(80).flat_map(char::escape_debug).collect::<String>();
    let log = log.display();
    let mut text = String::new();
    // A flaw of the whole log is the same for each of its units.
    for alike in summary.skipped.chunk_by(|a, b| a.line == b.line && a.why == b.why) {
        let units = match alike {
            [only] => shown(&only.unit),
            _ => counted(alike.len() as u64, "unit"),
        };
        writeln!(text, "{log}:{}:1: skipped {units}: {}", alike[0].line, alike[0].why)?;
    }
    for unit in &summary.cut_short {
        let unit = shown(unit);
        writeln!(
            text,
            "{log}: the search for runs of {unit} was cut short, so they miss some ops"
        )?;
    }
    Ok(text)
}

pub(super) fn pypy(log: &Path, out: &Path) -> Result<Output> {
    let bytes = read(log)?;
    let text = plain_text(&bytes);
    let mut import = Import::new(&text);
    let advice = if text.contains('\0') {
        "it is not UTF-8 text, and PyPy writes one"
    } else if text.contains("{jit-log-opt-") {
        "its sections do not start on lines that end in `{jit-log-opt-loop`, as PyPy writes them"
    } else {
        "PyPy writes them"
    };
    ensure!(
        import.summary.units > 0,
        "{}:1:1: the file holds no optimized trace; \
         {advice} with PYPYLOG=jit-log-opt:FILE, once a loop is hot",
        log.display()
    );

    let bar = ProgressBar::new(import.loops_left() as u64);
    let mut paths = Vec::new();
    while let Some((name, text)) = import.next_case() {
        let path = place_for(log, &name, &text, out);
        write_atomically(&path, &text)?;
        paths.push(exact(&path));
        bar.inc(1);
    }
    bar.finish_and_clear();

    let summary = &import.summary;
    let mut text = remarks(log, summary)?;
    let mut json = json!(summary);
    json["cases"] = json!(paths);
    if paths.is_empty() {
        note(&format!("{text}error: no unit of {} can be imported", log.display()));
        return Ok(Output { status: Status::BadInput, text: String::new(), json });
    }
    writeln!(
        text,
        "{} in {}: {} of {}, whose runs reach {} of {} ({}%)",
        counted(paths.len() as u64, "case"),
        exact(out),
        summary.units_imported,
        counted(summary.units as u64, "unit"),
        indicatif::HumanCount(summary.ops_reached as u64),
        counted(summary.ops as u64, "op"),
        100 * summary.ops_reached / summary.ops
    )?;
    Ok(Output::ok(text, json))
}
