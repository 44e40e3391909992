//! An adapter that does not greet is bad input, and what it does wrong after that is a finding.

use std::fs;
use std::path::Path;
use std::process::Stdio;
use std::thread;
use std::time::Duration;

use tempfile::TempDir;

use crate::common::assert_holds;
use crate::{command, expect, folder, only_finding, python, text_of};

fn misbehaving(misdeed: &str) -> String {
    python(&format!("misbehaving.py {misdeed}"))
}

/// The processes that `misbehaving.py` has been, and has started.
fn pids(dir: &TempDir) -> Vec<String> {
    let text = fs::read_to_string(dir.path().join("pids")).unwrap();
    text.lines().map(String::from).collect()
}

fn survivors(dir: &TempDir) -> Vec<String> {
    pids(dir).into_iter().filter(|pid| Path::new("/proc").join(pid).exists()).collect()
}

/// The limit only keeps a failing test from waiting for ever.
#[track_caller]
fn wait_until(holds: impl Fn() -> bool) {
    for _ in 0..6000 {
        if holds() {
            return;
        }
        thread::sleep(Duration::from_millis(10));
    }
    panic!("it never came about");
}

/// Most of these wait for a time limit, so they do that side by side.
fn in_parallel<T: Sync>(items: &[T], test: impl Fn(&T) + Sync) {
    thread::scope(|scope| {
        for item in items {
            scope.spawn(|| test(item));
        }
    });
}

#[test]
fn a_program_that_does_not_greet_is_bad_input() {
    let programs: [(&str, &[&str]); 12] = [
        ("", &["names no program"]),
        ("'sh", &["a quote that is not closed"]),
        ("./missing", &["cannot start ./missing: No such file"]),
        ("./add.trace", &["cannot start ./add.trace: Permission denied"]),
        ("sh -c 'echo no libfoo >&2; exit 3'", &["exits with status 3", "\n  no libfoo"]),
        ("sh -c 'kill -SEGV $$'", &["dies of signal 11"]),
        ("echo Welcome", &["line 1 of its output: it is no JSON object", ": Welcome"]),
        ("cat", &["line 1 of its output: field `request`: unknown field"]),
        ("cat /dev/zero", &["over 64 KiB"]),
        (r#"yes '{"preparing":""}'"#, &["over 100 times"]),
        ("sh -c 'echo waiting >&2; printf {; sleep 1000'", &["within 8 seconds", "\n  waiting"]),
        ("sh -c 'while echo more >&2; do sleep 0.01; done'", &["within 8 seconds", "\n  more"]),
    ];
    in_parallel(&programs, |(program, parts)| {
        let dir = folder();
        assert_holds(&expect(&dir, program, "fuzz --cases 1", 2).err, parts);
        assert!(!dir.path().join("campaigns").exists());
    });
    for args in ["run add.trace", "min add.trace", "gen --seed 1", "check-subject"] {
        assert_holds(&expect(&folder(), "false", args, 2).err, &["the adapter `false` cannot be"]);
    }
}

#[test]
fn an_adapter_that_prepares_is_waited_for() {
    let ran = expect(&folder(), &misbehaving("prepare"), "gen --seed 1", 0);
    assert_holds(&ran.err, &["the adapter is preparing: building the compiler"]);
}

#[test]
fn after_the_greeting_each_misdeed_is_a_finding_and_the_next_case_runs() {
    let misdeeds = [
        ("raise", "exits with status 1 while it compiles: ValueError: no register for op 3"),
        ("segfault", "dies of signal 11 while it compiles"),
        ("error", "reports an error: no register for op 3"),
        ("spin", "does not reply"),
        ("sleep", "does not reply"),
        ("doze", "does not reply"),
        ("complain", "does not reply"),
        ("spin_in_child", "does not reply"),
        ("chatter", "`loop` is wrong, in line 3 of its output: it is no JSON object"),
        ("flood", "replies with over 64 MiB"),
        ("stray_patch", "field `patches[0].address`: the patch lies outside the code"),
    ];
    in_parallel(&misdeeds, |(misdeed, message)| {
        let dir = folder();
        let ran = expect(&dir, &misbehaving(misdeed), "run multiply.trace add.trace", 1);
        assert_holds(&ran.out, &["finding  multiply.trace:1:", message, "ok       add.trace"]);
        assert_eq!(survivors(&dir), [""; 0]);
    });
}

#[test]
fn what_is_not_the_compilers_doing_is_no_finding() {
    in_parallel(&["be_held_up", "be_killed_once"], |misdeed| {
        expect(&folder(), &misbehaving(misdeed), "run multiply.trace", 0);
    });
    let limited = expect(&folder(), &misbehaving("limit"), "run multiply.trace", 2);
    assert_holds(&limited.err, &["multiply.trace:1:", "it is too large"]);
}

#[test]
fn a_campaign_buckets_and_minimizes_deaths_and_hangs_and_goes_on() {
    let misdeeds = [
        ("raise", "exits with status 1 while it compiles: ValueError: no register for op N"),
        ("segfault", "dies of signal 11 while it compiles: int_mul on x86_64"),
        ("error", "reports an error: no register for op N"),
        ("sleep", "does not reply while it compiles: int_mul on x86_64"),
    ];
    in_parallel(&misdeeds, |(misdeed, evidence)| {
        let dir = folder();
        let adapter = misbehaving(misdeed);
        let summary = expect(&dir, &adapter, "fuzz --seed 1 --cases 12 --jobs 1 --json", 1).json();
        let finding = only_finding(&summary);
        assert_eq!(text_of(finding, "evidence"), format!("the adapter {evidence}"));
        assert_eq!(finding["stage"], "compiler");
        assert_eq!(finding["ops"], 2);
        let hits = finding["hits"].as_u64().unwrap();
        assert!(hits > 1 && summary["witnesses"]["unicorn"].as_u64() >= Some(12 - hits));
        let explained = expect(&dir, &adapter, &format!("explain {}", text_of(finding, "path")), 1);
        assert_holds(&explained.out, &["\"op\":\"int_mul\""]);
    });
}

#[test]
fn an_adapter_that_cannot_start_again_ends_the_campaign() {
    let args = "fuzz --seed 1 --cases 100 --jobs 1";
    let ran = expect(&folder(), &misbehaving("break_for_good"), args, 2);
    assert_holds(&ran.err, &["cannot be used", "the installation is broken"]);
}

#[test]
fn an_adapter_may_ask_for_a_new_process() {
    let starts = |misdeed: &str| {
        let dir = folder();
        expect(&dir, &misbehaving(misdeed), "run multiply.trace add.trace add.trace", 0);
        pids(&dir).len()
    };
    assert_eq!(starts("restart"), starts("none") + 1);
}

#[test]
fn nothing_outlives_sidexit() {
    let dir = folder();
    expect(&dir, &misbehaving("none with_grandchild"), "fuzz --seed 1 --cases 5", 0);
    assert!(pids(&dir).len() >= 4);
    assert_eq!(survivors(&dir), [""; 0]);

    let mut sidexit = command(&dir, &misbehaving("sleep with_grandchild"), "fuzz --seed 1");
    let mut sidexit = sidexit.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
    wait_until(|| dir.path().join("asleep").exists() && survivors(&dir).len() >= 2);
    sidexit.kill().unwrap();
    sidexit.wait().unwrap();
    wait_until(|| survivors(&dir).is_empty());
}
