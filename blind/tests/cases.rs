//! Each bug's case passes with no bug on, and is a finding with its own.

use std::path::Path;
use std::process::{Command, Output};

fn blind(bug: Option<&str>, args: &[&str]) -> Output {
    let mut command = Command::new(env!("CARGO_BIN_EXE_blind"));
    command.current_dir(env!("CARGO_MANIFEST_DIR")).args(args).env_remove("SIDEXIT_BLIND_BUG");
    command.envs(bug.map(|bug| ("SIDEXIT_BLIND_BUG", bug)));
    command.output().unwrap()
}

/// A failure names the bug and prints nothing of its case, which may be held out.
#[test]
fn each_case_is_a_finding_only_with_its_bug() {
    let clean = blind(None, &["run", "--subject", "flawed", "cases"]);
    assert_eq!(clean.status.code(), Some(0), "a case fails with no bug on");

    let list = String::from_utf8(blind(None, &["list"]).stdout).unwrap();
    let sets = Path::new(env!("CARGO_MANIFEST_DIR")).join("cases").read_dir().unwrap();
    let cases: usize = sets.map(|set| set.unwrap().path().read_dir().unwrap().count()).sum();
    assert_eq!(list.lines().count(), cases);
    for line in list.lines() {
        let (name, set) = line.split_once(' ').unwrap();
        let case = format!("cases/{set}/{name}.trace");
        let flawed = blind(Some(name), &["run", "--subject", "flawed", &case]);
        assert_eq!(flawed.status.code(), Some(1), "{name} is not shown by its case");
    }
}

#[test]
fn an_unknown_bug_is_bad_usage() {
    let output = blind(Some("no_such_bug"), &["run", "cases"]);
    assert_eq!(output.status.code(), Some(2));
    assert!(String::from_utf8_lossy(&output.stderr).contains("no bug is named"));
}
