//! The command outlives a compiler that panics, aborts or never returns.
//!
//! Workers are the running program, so this test is its own command: with [`MISDEED`] set, it is
//! `sidexit` with an allocator that misbehaves on any code that holds a single-precision value.

mod common;

use std::fs;
use std::path::Path;
use std::process::ExitCode;

use common::{Ran, command_of, finish};
use serde_json::{Value, json};
use sidexit::backend::case::Case;
use sidexit::backend::faults::Faults;
use sidexit::backend::mir::{Allocation, Code, RegisterFile};
use sidexit::backend::{Allocator, LinearScan};
use tempfile::TempDir;

const MISDEED: &str = "SIDEXIT_TEST_MISDEED";
const CASES: u64 = 60;
const PANIC: &str = "the compiler panics: no singles here";
const ABORT: &str = "the worker dies of signal 6";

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
        let misdeed = std::env::var(MISDEED).unwrap();
        let has_single = code.vregs.iter().any(|vreg| vreg.ty.letter() == 's');
        if misdeed == "dawdle" {
            dawdle(has_single);
        } else if has_single {
            match misdeed.as_str() {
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

/// Runs out of time on every single. After some of those it does so once on other code too, as a
/// slow compile does under the short limit that follows a hang.
fn dawdle(has_single: bool) {
    let hangs = fs::read("hangs").unwrap_or_default().len();
    if has_single {
        fs::write("hangs", vec![0; hangs + 1]).unwrap();
    }
    if has_single || (hangs >= 4 && fs::File::create_new("has-dawdled").is_ok()) {
        signal_hook::low_level::raise(libc::SIGXCPU).unwrap();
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
    let names_its_place = found["evidence"].as_str().unwrap().contains("(at hostile.rs:");
    assert_eq!(names_its_place, misdeed == "panic", "{found}");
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

fn run_outlives_each_misdeed(dir: &TempDir) {
    run_reports_it_and_goes_on(dir.path(), "panic", PANIC);
    run_reports_it_and_goes_on(dir.path(), "abort", ABORT);
    run_reports_it_and_goes_on(dir.path(), "spin", "the compiler does not return");
}

fn explain_gives_the_step_and_the_stack(dir: &TempDir) {
    let case = "loop demote [f0]\ns1 = float_demote(f0)\nfinish(s1)\n";
    fs::write(dir.path().join("single.trace"), case).unwrap();
    for (misdeed, stack) in [("panic", "at the panic"), ("abort", "at the crash")] {
        let explained = hostile(dir.path(), misdeed, "explain single.trace", 1).out;
        common::assert_holds(&explained, &["At loop demote (line 1):", stack]);
    }
}

fn a_campaign_counts_panics_and_aborts_alike(dir: &TempDir) {
    let panics = fuzz_minimizes_it_and_completes(dir.path(), "panic", PANIC);
    let aborts = fuzz_minimizes_it_and_completes(dir.path(), "abort", ABORT);
    assert_eq!(panics, aborts, "the same cases set off both");
}

fn a_slow_compile_after_a_hang_is_not_counted(dir: &TempDir) {
    let [aborts, hangs] = ["abort", "dawdle"].map(|misdeed| {
        let args = format!("fuzz --json --seed 1 --cases {CASES} --jobs 1 --out {misdeed}");
        hostile(dir.path(), misdeed, &args, 1).json()["findings"][0]["hits"].clone()
    });
    assert!(dir.path().join("has-dawdled").exists());
    assert_eq!(hangs, aborts);
}

fn main() -> ExitCode {
    if std::env::var_os(MISDEED).is_some() {
        return sidexit::cli::main(|harness| harness.set_allocator(Box::<Hostile>::default()));
    }
    common::run_scenarios(&[
        ("run_outlives_each_misdeed", run_outlives_each_misdeed),
        ("explain_gives_the_step_and_the_stack", explain_gives_the_step_and_the_stack),
        ("a_campaign_counts_panics_and_aborts_alike", a_campaign_counts_panics_and_aborts_alike),
        ("a_slow_compile_after_a_hang_is_not_counted", a_slow_compile_after_a_hang_is_not_counted),
    ])
}
