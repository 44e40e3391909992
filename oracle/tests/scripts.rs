//! `gen` and `min` for people who drive their compiler with a script, and `min` under Ctrl-C.

mod common;

use std::fs;
use std::io::{BufRead, BufReader};
use std::process::Stdio;

use common::{Ran, assert_holds, command, expect, finish};
use rustix::process::{Pid, Signal, kill_process};
use serde_json::Value;
use sidexit::backend::case::Case;
use tempfile::TempDir;

const BIG: &str = "\
loop main [i0, v1: i16x4]
i2 = int_add(i0, 40)
i3 = int_mul(i2, 7)
v4: i16x4 = int_neg(v1)
i5 = int_xor(i3, i0)
finish(i5, v4, i3, descr=done)
run main(2, <1, 2, 3, 4>) => done [292, <-1, -2, -3, -4>, 294]
";

fn with_big_case() -> TempDir {
    let dir = TempDir::new().unwrap();
    fs::write(dir.path().join("big.trace"), BIG).unwrap();
    dir
}

fn read(dir: &TempDir, name: &str) -> String {
    fs::read_to_string(dir.path().join(name)).unwrap()
}

fn min_with(dir: &TempDir, test: &str) -> Ran {
    finish(command(dir.path(), "min big.trace --json -o small.trace --test").arg(test))
}

/// Signals the command once a line of its stderr holds `cue`, and gives its JSON.
fn interrupted(mut command: std::process::Command, cue: &str) -> Value {
    let mut child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    let mut notes = BufReader::new(child.stderr.take().unwrap()).lines().map(Result::unwrap);
    assert!(notes.any(|line| line.contains(cue)), "it ended without saying {cue:?}");
    kill_process(Pid::from_child(&child), Signal::INT).unwrap();
    let output = child.wait_with_output().unwrap();
    assert_eq!(output.status.code(), Some(0));
    serde_json::from_slice(&output.stdout).unwrap()
}

#[test]
fn many_cases_are_written_with_expectations_that_hold() {
    let dir = TempDir::new().unwrap();
    let ran = expect(&dir, "gen --seed 7 --index 3 --count 20 --out cases --expect --json", 0);
    let paths = ran.json()["cases"].as_array().unwrap().clone();
    assert_eq!(paths.len(), 20);
    for path in &paths {
        let case = Case::parse(&read(&dir, path.as_str().unwrap())).unwrap();
        assert!(case.runs().all(|run| run.expect.is_some()));
    }
    expect(&dir, "run cases", 0);
    let printed = expect(&dir, "gen --seed 7 --index 22 --expect", 0).out;
    assert!(printed.contains(" => "));
    assert_eq!(read(&dir, "cases/seed7-000022.trace"), printed);

    expect(&dir, "gen --seed 7 --out plain", 0);
    assert_eq!(read(&dir, "plain/seed7-000000.trace"), expect(&dir, "gen --seed 7", 0).out);
}

#[test]
fn a_count_needs_a_folder_and_indices_that_exist() {
    let dir = with_big_case();
    for (args, cause) in [
        ("--count 2".into(), "--out"),
        ("--count 0 --out cases".into(), "--count"),
        (format!("--count 2 --index {} --out cases", u64::MAX), "pass the last index"),
        ("--count 2 --out big.trace".to_string(), "cannot write"),
    ] {
        assert_holds(&expect(&dir, &format!("gen --seed 1 {args}"), 2).err, &[cause]);
    }
}

#[test]
fn a_program_judges_the_candidates_and_their_expectations_stay_true() {
    let dir = with_big_case();
    let ran = min_with(&dir, "grep -q -e '= int_mul('");
    assert_eq!((ran.status, &ran.json()["ops"]), (0, &Value::from(2)), "{}", ran.err);
    assert_holds(&ran.err, &["minimizing: 5 ops and 1 run after 1 check"]);

    let ran = min_with(&dir, r#"sh -c 'grep -q int_mul "$0" && grep -q "=> .*[1-9][0-9]" "$0"'"#);
    assert_eq!((ran.status, &ran.json()["ops"]), (0, &Value::from(2)), "{}", ran.err);
    assert_holds(&read(&dir, "small.trace"), &["int_mul", " => "]);
    expect(&dir, "run small.trace --subject none", 0);
}

#[test]
fn a_program_that_cannot_judge_is_an_error() {
    let dir = with_big_case();
    for (test, cause) in [
        ("grep -q int_div", "does not exit with status 0"),
        ("grep -q descr=done", "its names renumbered"),
        ("./missing", "cannot start ./missing"),
        ("grep 'open", "a quote that is not closed"),
        ("", "names no program"),
    ] {
        let ran = min_with(&dir, test);
        assert_eq!(ran.status, 2, "{test}");
        assert_holds(&ran.err, &[cause]);
    }
    expect(&dir, "min big.trace --test true --fault cdq-for-cqo", 2);
    assert!(!dir.path().join("small.trace").exists());
}

#[test]
fn a_candidate_on_which_the_program_hangs_is_not_kept() {
    let dir = with_big_case();
    // Only the first candidate that has no run hangs it.
    let script = "grep -q '^run' $1 && exit 0\ntest -e hung && exit 1\ntouch hung\nsleep 600\n";
    fs::write(dir.path().join("judge.sh"), script).unwrap();
    assert_eq!(min_with(&dir, "sh judge.sh").status, 0);
    assert!(dir.path().join("hung").exists());
    assert_holds(&read(&dir, "small.trace"), &["\nrun "]);
}

#[test]
fn an_interrupted_search_with_a_program_writes_its_best_case() {
    let dir = with_big_case();
    // Once it has kept a case without the vector op, it has `min` interrupted.
    let script = "test -e kept && kill -INT $PPID && sleep 600
        grep -q int_mul $1 || exit 1
        grep -q int_neg $1 || touch kept";
    fs::write(dir.path().join("judge.sh"), script).unwrap();
    let ran = min_with(&dir, "sh judge.sh");
    assert_eq!((ran.status, &ran.json()["interrupted"]), (0, &Value::from(true)), "{}", ran.err);
    let best = read(&dir, "small.trace");
    assert!(best.contains("int_mul") && !best.contains("int_neg"), "{best}");
    expect(&dir, "run small.trace --subject none", 0);
}

#[test]
fn an_interrupted_search_with_the_witnesses_writes_a_case_that_fails() {
    let dir = TempDir::new().unwrap();
    // It is large, so that the search is still on when the signal comes.
    let mut text = String::from("[i0]\n");
    for index in 0..3000 {
        text += &format!("i{} = int_add(i{index}, 1)\n", index + 1);
    }
    text += "i9000 = int_div(i3000, i0)\nfinish(i9000)\nrun main(0x80000000)\n";
    fs::write(dir.path().join("big.trace"), text).unwrap();
    let min = command(dir.path(), "min big.trace --json -o small.trace --fault cdq-for-cqo");
    assert_eq!(interrupted(min, "minimizing: ")["interrupted"], true);
    expect(&dir, "run small.trace --fault cdq-for-cqo", 1);
}
