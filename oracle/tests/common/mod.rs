//! What the tests and the benchmarks share.
#![allow(dead_code)]

pub mod corrupt;

use std::ffi::OsStr;
use std::path::Path;
use std::process::{Command, ExitCode};

use serde_json::Value;
use tempfile::TempDir;

pub struct Ran {
    pub status: i32,
    pub out: String,
    pub err: String,
}

impl Ran {
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.out)
            .unwrap_or_else(|error| panic!("{error}: {}{}", self.out, self.err))
    }
}

/// The command, with `args` split at spaces, to be run in `dir`.
pub fn command_of(program: impl AsRef<OsStr>, dir: &Path, args: &str) -> Command {
    let mut command = Command::new(program);
    command.current_dir(dir).args(args.split_whitespace()).env_remove("RUST_LOG");
    command
}

pub fn command(dir: &Path, args: &str) -> Command {
    command_of(env!("CARGO_BIN_EXE_sidexit"), dir, args)
}

pub fn finish(command: &mut Command) -> Ran {
    let output = command.output().unwrap();
    let out = String::from_utf8(output.stdout).unwrap();
    let err = String::from_utf8(output.stderr).unwrap();
    Ran {
        status: output.status.code().unwrap_or_else(|| panic!("{}: {err}", output.status)),
        out,
        err,
    }
}

pub fn sidexit(dir: &Path, args: &str) -> Ran {
    finish(&mut command(dir, args))
}

#[track_caller]
pub fn assert_holds(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(text.contains(part), "{part:?} is not in:\n{text}");
    }
}

/// Runs the command, which must end with `status`.
#[track_caller]
pub fn expect(dir: &TempDir, args: &str, status: i32) -> Ran {
    let ran = sidexit(dir.path(), args);
    assert_eq!(ran.status, status, "sidexit {args}\n{}{}", ran.out, ran.err);
    ran
}

/// A test's name, and its body, which gets an empty folder.
pub type Scenario = (&'static str, fn(&TempDir));

/// Stands in for the test harness in a test that is its own command. Arguments pick by name.
pub fn run_scenarios(scenarios: &[Scenario]) -> ExitCode {
    let args: Vec<String> = std::env::args().skip(1).collect();
    let filters: Vec<&String> = args.iter().filter(|arg| !arg.starts_with('-')).collect();
    for (name, scenario) in scenarios {
        if !filters.is_empty() && !filters.iter().any(|filter| name.contains(filter.as_str())) {
            continue;
        }
        if args.iter().any(|arg| arg == "--list") {
            println!("{name}: test");
        } else {
            scenario(&TempDir::new().unwrap());
            println!("test {name} ... ok");
        }
    }
    ExitCode::SUCCESS
}
