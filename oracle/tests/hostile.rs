//! The command outlives a compiler that panics, aborts or never returns.
//!
//! Workers are the running program, so this test is its own command: with [`MISDEED`] set, it is
//! `sidexit` with an allocator that misbehaves on any code that holds a single-precision value.

mod common;

use std::fs;
use std::path::Path;
use std::process::ExitCode;

use common::{Ran, command_of, finish};
use rustix::process::{Resource, Rlimit, setrlimit};
use serde_json::{Value, json};
use sidexit::backend::case::Case;
use sidexit::backend::faults::Faults;
use sidexit::backend::mir::{Allocation, Code, RegisterFile};
use sidexit::backend::{Allocator, LinearScan};

const MISDEED: &str = "SIDEXIT_TEST_MISDEED";
const CASES: u64 = 60;

#[derive(Default)]
struct Hostile(LinearScan);

impl Allocator for Hostile {
    fn allocate(
        &mut self,
        code: &Code,
        registers: &RegisterFile,
        faults: Faults,
        allocation: &mut Allocation,
    ) {
        if code.vregs.iter().any(|vreg| vreg.ty.letter() == 's') {
            match std::env::var(MISDEED).unwrap().as_str() {
                "panic" => panic!("no singles here"),
                "abort" => std::process::abort(),
                _ => loop {
                    std::hint::spin_loop();
                },
            }
        }
        self.0.allocate(code, registers, faults, allocation);
    }
}

#[track_caller]
fn hostile(dir: &Path, misdeed: &str, args: &str, status: i32) -> Ran {
    let ran = finish(command_of(std::env::current_exe().unwrap(), dir, args).env(MISDEED, misdeed));
    assert_eq!(ran.status, status, "{misdeed}: sidexit {args}\n{}{}", ran.out, ran.err);
    ran
}

fn run_reports_it_and_goes_on(dir: &Path, misdeed: &str, message: &str) {
    fs::write(dir.join("single.trace"), "[f0]\ns1 = float_demote(f0)\nfinish(s1)\nrun main(1.5)\n")
        .unwrap();
    fs::write(dir.join("double.trace"), "[f0]\nf1 = float_neg(f0)\nfinish(f1)\nrun main(1.5)\n")
        .unwrap();
    let cases = &hostile(dir, misdeed, "run single.trace double.trace --json", 1).json()["cases"];
    assert_eq!([&cases[0]["status"], &cases[1]["status"]], ["finding", "ok"]);
    assert!(cases[0]["message"].as_str().unwrap().contains(message), "{cases}");
}

/// Gives the finding's first case and its hits.
fn fuzz_minimizes_it_and_completes(dir: &Path, misdeed: &str, message: &str) -> Value {
    let json =
        hostile(dir, misdeed, &format!("fuzz --json --seed 1 --cases {CASES} --out {misdeed}"), 1)
            .json();
    let [found] = &json["findings"].as_array().unwrap()[..] else { panic!("{json}") };
    assert_eq!(json["cases"], CASES);
    let hits = found["hits"].as_u64().unwrap();
    assert!(
        hits < CASES && hits + json["witnesses"]["native"].as_u64().unwrap() >= CASES,
        "{json}"
    );

    let path = found["path"].as_str().unwrap();
    let text = fs::read_to_string(dir.join(path)).unwrap();
    assert!(text.contains(message) && Case::parse(&text).unwrap().op_count() <= 3, "{text}");
    hostile(dir, misdeed, &format!("run {path}"), 1);
    assert_eq!(common::sidexit(dir, &format!("run {path}")).status, 0);
    json!([found["first_case"], hits])
}

fn main() -> ExitCode {
    if std::env::var_os(MISDEED).is_some() {
        setrlimit(Resource::Core, Rlimit { current: Some(0), maximum: Some(0) }).unwrap();
        return sidexit::cli::main(|harness| harness.set_allocator(Box::<Hostile>::default()));
    }
    if std::env::args().any(|arg| arg == "--list") {
        return ExitCode::SUCCESS;
    }
    let dir = tempfile::tempdir().unwrap();
    let misdeeds = [
        ("panic", "the compiler panics: no singles here"),
        ("abort", "the worker dies of signal 6"),
        ("spin", "the compiler does not return"),
    ];
    for (misdeed, message) in misdeeds {
        run_reports_it_and_goes_on(dir.path(), misdeed, message);
        println!("run with {misdeed} ... ok");
    }
    // A hang takes seconds to notice, which is too slow for minimizing here.
    let [panics, aborts] = [misdeeds[0], misdeeds[1]].map(|(misdeed, message)| {
        let found = fuzz_minimizes_it_and_completes(dir.path(), misdeed, message);
        println!("fuzz with {misdeed} ... ok");
        found
    });
    assert_eq!(panics, aborts, "the same cases set off both");
    ExitCode::SUCCESS
}
