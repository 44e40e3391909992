//! Real traces: runs Python programs on PyPy, and imports its logs.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Instant;

use serde_json::Value;

use crate::common;

pub fn files_in(folder: &Path, ending: &str) -> Vec<PathBuf> {
    let paths = std::fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let mut paths: Vec<PathBuf> =
        paths.filter(|path| path.extension().is_some_and(|own| own == ending)).collect();
    paths.sort();
    paths
}

/// Leaves each program's log and cases in `dir`, and gives its name and the importer's summary.
pub fn programs(dir: &Path) -> Vec<(String, Value)> {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures/programs");
    let mut summaries = Vec::new();
    for program in files_in(&folder, "py") {
        let name = program.file_stem().unwrap().to_string_lossy().into_owned();
        let mut pypy = Command::new("pypy3");
        pypy.arg(&program).current_dir(dir).env("PYPYLOG", format!("jit-log-opt:{name}.log"));
        assert_eq!(common::finish(&mut pypy).status, 0);
        let imported = common::sidexit(dir, &format!("import pypy {name}.log --out . --json"));
        summaries.push((name, imported.json()));
    }
    summaries
}

pub fn run() {
    let dir = tempfile::tempdir().unwrap();
    println!("| Program | Units imported | Ops that run |\n|---|--:|--:|");
    for (name, summary) in programs(dir.path()) {
        let units = format!("{} of {}", summary["units_imported"], summary["units"]);
        let ops = format!("{} of {}", summary["ops_reached"], summary["ops"]);
        println!("| {name} | {units} | {ops} |");
    }
    let started = Instant::now();
    assert_eq!(common::sidexit(dir.path(), "run .").status, 0);
    eprintln!("All cases pass, in {:.0?}.", started.elapsed());
}
