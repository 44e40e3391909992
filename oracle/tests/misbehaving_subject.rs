//! A campaign goes on past a compiler that crashes, aborts, exits, hangs, leaks or miscompiles.
//!
//! Workers are the running program, so this test is its own command: with [`MISDEED`] set, it is
//! `sidexit` with a subject that misbehaves in that way.

mod common;
#[path = "../examples/template_jit/compiler.rs"]
mod compiler;

use std::fs::{self, File, OpenOptions};
use std::hint::black_box;
use std::io::Write;
use std::process::{Command, ExitCode, abort, exit};
use std::time::Duration;

use common::{Ran, assert_holds, command_of, finish};
use compiler::TemplateJit;
use rustix::time::{ClockId, clock_gettime};
use serde_json::{Value, json};
use sidexit::backend::case::Settings;
use sidexit::backend::ir::{ExitId, LoopId, Opcode, Unit};
use sidexit::subject::{Refusal, Runtime, Subject, Support};
use tempfile::TempDir;

const MISDEED: &str = "SIDEXIT_TEST_MISDEED";
/// The subject adds a byte to this file for each case that it starts.
const LOG: &str = "cases.log";
const MULTIPLY: &str = "[i0]\ni1 = int_mul(i0, i0)\nfinish(i1)\nrun main(3)\n";

struct Misbehaving {
    honest: TemplateJit,
    misdeed: String,
}

/// Each `PLACE` gives a function of its own.
#[inline(never)]
fn crash<const PLACE: u64>() {
    // SAFETY: none; the store is meant to fault, and nothing runs after it.
    unsafe { *black_box(std::ptr::dangling_mut()) = PLACE };
}

fn cpu_time() -> Duration {
    clock_gettime(ClockId::ThreadCPUTime).try_into().unwrap()
}

impl Misbehaving {
    /// Gives the unit to compile in place of `unit`, if it returns at all.
    fn misbehave(&self, unit: &Unit) -> Unit {
        let has = |opcode: Opcode| unit.ops.iter().any(|op| op.opcode == opcode);
        let mut unit = unit.clone();
        let size = unit.ops.len();
        match self.misdeed.as_str() {
            "die" if has(Opcode::UintGe) => {
                eprintln!("a line before\nfold.c:12: Assertion `size != {size}' failed.");
                abort()
            }
            "die" if has(Opcode::UintGt) => {
                eprintln!("out of slots at op {size}");
                exit(3)
            }
            "abort" if has(Opcode::UintGe) => abort(),
            "crash" if has(Opcode::IntMul) => {
                println!("this is not why");
                crash::<1>()
            }
            "crash" if has(Opcode::UintGe) => crash::<2>(),
            "spin" if has(Opcode::IntMul) => {
                // A hang takes seconds to notice, so only the first runs into the limit. The
                // others get the signal for it at once.
                if File::create_new("has-spun").is_err() {
                    signal_hook::low_level::raise(libc::SIGXCPU).unwrap();
                }
                loop {
                    std::hint::spin_loop();
                }
            }
            "dawdle" if has(Opcode::IntMul) => {
                fs::write("has-hung", "").unwrap();
                signal_hook::low_level::raise(libc::SIGXCPU).unwrap();
            }
            // This is past the short limit that follows a hang, and within the full one.
            "dawdle" if has(Opcode::UintGe) && fs::exists("has-hung").unwrap() => {
                fs::write("has-dawdled", "").unwrap();
                let started = cpu_time();
                while cpu_time() - started < Duration::from_millis(1500) {}
            }
            "wait" if has(Opcode::IntMul) => loop {
                std::thread::park();
            },
            "doze" if has(Opcode::IntMul) => loop {
                std::thread::sleep(Duration::from_millis(1));
            },
            "wait_for_child" if has(Opcode::IntMul) => {
                let mut child = Command::new("sleep").arg("1000").spawn().unwrap();
                fs::write("child", child.id().to_string()).unwrap();
                child.wait().unwrap();
            }
            "devour" if has(Opcode::IntMul) => loop {
                black_box(vec![1u8; 1 << 20].leak());
            },
            "leak" => {
                black_box(vec![1u8; 4 << 20].leak());
            }
            "miscompile" => {
                for op in &mut unit.ops {
                    op.opcode = match op.opcode {
                        Opcode::IntMul => Opcode::IntAdd,
                        Opcode::UintLe => Opcode::IntLe,
                        right => right,
                    };
                }
            }
            _ => {}
        }
        unit
    }
}

impl Subject for Misbehaving {
    fn name(&self) -> &'static str {
        "misbehaving"
    }

    fn support(&self) -> Support {
        self.honest.support()
    }

    fn check_installed(&self, _: &Settings) -> Result<(), String> {
        if self.misdeed == "absent" { Err("install the package libfoo".into()) } else { Ok(()) }
    }

    fn reset(&mut self, settings: &Settings) {
        let mut log = OpenOptions::new().create(true).append(true).open(LOG).unwrap();
        log.write_all(b".").unwrap();
        self.honest.reset(settings);
    }

    fn compile_loop(
        &mut self,
        runtime: &mut Runtime<'_>,
        id: LoopId,
        unit: &Unit,
    ) -> Result<(), Refusal> {
        let unit = self.misbehave(unit);
        self.honest.compile_loop(runtime, id, &unit)
    }

    fn attach_bridge(
        &mut self,
        runtime: &mut Runtime<'_>,
        guard: ExitId,
        unit: &Unit,
    ) -> Result<(), Refusal> {
        runtime.count("bridges attached");
        self.honest.attach_bridge(runtime, guard, unit)
    }
}

#[track_caller]
fn expect(dir: &TempDir, misdeed: &str, args: &str, status: i32) -> Ran {
    let args = format!("{args} --subject misbehaving --target x86_64 --json");
    let mut command = command_of(std::env::current_exe().unwrap(), dir.path(), &args);
    let ran = finish(command.env(MISDEED, misdeed));
    assert_eq!(ran.status, status, "{misdeed}: sidexit {args}\n{}{}", ran.out, ran.err);
    ran
}

fn findings(summary: &Value) -> &[Value] {
    summary["findings"].as_array().unwrap()
}

fn text_of<'a>(value: &'a Value, key: &str) -> &'a str {
    value[key].as_str().unwrap()
}

fn deaths_are_told_apart_by_their_messages(dir: &TempDir) {
    let ran = expect(dir, "die", "fuzz --seed 1 --cases 60 --jobs 1", 1);
    let summary = ran.json();
    assert_eq!(summary["cases"], 60);
    assert!(!ran.err.contains("a line before"), "last words are printed:\n{}", ran.err);
    let mut evidence: Vec<&str> =
        findings(&summary).iter().map(|finding| text_of(finding, "evidence")).collect();
    evidence.sort();
    let expected = [
        "the worker dies of signal 6: fold.c:12: Assertion `size != N' failed.",
        "the worker ends with exit status: 3: out of slots at op N",
    ];
    assert_eq!(evidence, expected);
    for finding in findings(&summary) {
        assert_eq!(finding["stage"], "compiler");
        assert!(finding["ops"].as_u64().unwrap() <= 2, "{finding}");
        assert!(finding["hits"].as_u64().unwrap() > 1, "{finding}");
        let path = text_of(finding, "path");
        expect(dir, "none", &format!("run {path}"), 0);
        let explained = expect(dir, "die", &format!("explain {path}"), 1).json();
        let file = fs::read_to_string(dir.path().join(path)).unwrap();
        assert_holds(&file, &[text_of(&explained, "message")]);
        if text_of(finding, "evidence").contains("Assertion") {
            assert_holds(text_of(&explained, "explanation"), &["a line before", "size != 2"]);
        }
    }
}

fn a_death_costs_one_case_and_not_an_epoch(dir: &TempDir) {
    // Minimizing is over by the end of the first run.
    let first = expect(dir, "abort", "fuzz --seed 1 --cases 40 --jobs 1 --out c", 1).json();
    fs::remove_file(dir.path().join(LOG)).unwrap();
    let second = expect(dir, "abort", "fuzz --cases 140 --jobs 1 --out c", 1).json();
    let hits = |summary: &Value| -> u64 {
        findings(summary).iter().map(|finding| finding["hits"].as_u64().unwrap()).sum()
    };
    assert!(hits(&second) >= hits(&first) + 10, "{second}");
    // A case whose unit is too large for the subject may have run before that.
    let finished = hits(&second) + second["witnesses"]["unicorn"].as_u64().unwrap();
    let invalid = second["invalid"].as_u64().unwrap();
    assert!(invalid < 10 && (140 - invalid..=140).contains(&finished), "{second}");
    let started = fs::metadata(dir.path().join(LOG)).unwrap().len();
    assert!((100..150).contains(&started), "100 cases were started {started} times");
}

fn crashes_are_told_apart_by_their_places(dir: &TempDir) {
    let summary = expect(dir, "crash", "fuzz --seed 1 --cases 40 --jobs 1", 1).json();
    assert_eq!(findings(&summary).len(), 2, "{summary}");
    let mut files = String::new();
    for finding in findings(&summary) {
        assert_holds(text_of(finding, "evidence"), &["the worker dies of signal 11 in sidexit+0x"]);
        assert_eq!(finding["ops"], 2);
        files += &fs::read_to_string(dir.path().join(text_of(finding, "path"))).unwrap();
    }
    assert_holds(&files, &["int_mul", "uint_ge"]);
}

fn a_deadlock_is_a_finding(dir: &TempDir) {
    fs::write(dir.path().join("multiply.trace"), MULTIPLY).unwrap();
    std::thread::scope(|scope| {
        for misdeed in ["wait", "doze", "wait_for_child"] {
            scope.spawn(move || {
                let replayed = expect(dir, misdeed, "run multiply.trace", 1).json();
                let message = text_of(&replayed["cases"][0], "message");
                assert_holds(message, &["the compiler waits and does not return"]);
            });
        }
    });
    let child = fs::read_to_string(dir.path().join("child")).unwrap();
    // It may be dead and not yet reaped, and then it has no program.
    assert!(fs::read_link(format!("/proc/{child}/exe")).is_err());
}

fn show_does_not_wait_for_a_hang(dir: &TempDir) {
    fs::write(dir.path().join("multiply.trace"), MULTIPLY).unwrap();
    let shown = expect(dir, "spin", "show multiply.trace --stage asm", 1);
    assert_holds(&shown.err, &["does not return"]);
}

fn a_campaign_goes_on_past_a_hang(dir: &TempDir) {
    let summary = expect(dir, "spin", "fuzz --seed 1 --cases 30 --jobs 1", 1).json();
    let [finding] = findings(&summary) else { panic!("{summary}") };
    assert_eq!(summary["cases"], 30);
    assert_eq!(finding["evidence"], "the compiler does not return: int_mul on x86_64");
    assert_eq!(finding["ops"], 2);
}

fn a_slow_compile_after_a_hang_is_no_finding(dir: &TempDir) {
    // The time is up before any hit is sorted, and reducing a slow case would outlast the overtime.
    let args = "fuzz --seed 1 --cases 6 --time 1 --jobs 1 --focus int_mul,uint_ge";
    let summary = expect(dir, "dawdle", args, 1).json();
    assert!(dir.path().join("has-dawdled").exists());
    for finding in findings(&summary) {
        expect(dir, "dawdle", &format!("run {}", text_of(finding, "path")), 1);
    }
}

fn a_compile_that_devours_memory_is_a_hang(dir: &TempDir) {
    fs::create_dir(dir.path().join("known")).unwrap();
    let case = format!("set subject misbehaving\n{MULTIPLY}");
    fs::write(dir.path().join("known/multiply.trace"), case).unwrap();
    let summary = expect(dir, "devour", "fuzz --seed 1 --cases 8 --known known", 0).json();
    let [finding] = findings(&summary) else { panic!("{summary}") };
    assert_holds(text_of(finding, "evidence"), &["the compiler does not return"]);
}

fn a_worker_that_grows_is_replaced(dir: &TempDir) {
    // All of these loops together leak over 800 MB.
    let args = "fuzz --seed 1 --cases 200 --jobs 1";
    let leaking = expect(dir, "leak", args, 0).json();
    let peak = leaking["worker_peak_bytes"].as_u64().unwrap();
    assert!((300_000_000..500_000_000).contains(&peak), "{peak}");
    let honest = expect(dir, "none", args, 0).json();
    for key in ["cases", "runs", "ops_compiled", "witnesses"] {
        assert_eq!(leaking[key], honest[key]);
    }
}

fn two_miscompiles_get_a_file_each(dir: &TempDir) {
    let buckets = |args: &str| -> Vec<Value> {
        let summary = expect(dir, "miscompile", &format!("fuzz --seed 1 {args}"), 1).json();
        let bucket = |found: &Value| json!([found["evidence"], found["first_case"], found["hits"]]);
        findings(&summary).iter().map(bucket).collect()
    };
    let whole = buckets("--cases 300 --jobs 2 --out whole");
    for op in ["int_mul", "uint_le"] {
        let ending = format!(": {op} on x86_64");
        let is_its_own = |bucket: &Value| bucket[0].as_str().unwrap().ends_with(&ending);
        assert!(whole.iter().any(is_its_own), "no file for {op}: {whole:#?}");
    }
    assert!(whole.len() <= 4, "{whole:#?}");
    buckets("--cases 70 --jobs 1 --out steps");
    assert_eq!(buckets("--cases 300 --jobs 1 --out steps"), whole);
}

fn measure_goes_on_past_a_failure(dir: &TempDir) {
    fs::write(dir.path().join("a.trace"), MULTIPLY).unwrap();
    fs::write(dir.path().join("b.trace"), MULTIPLY.replace("int_mul", "int_add")).unwrap();
    fs::write(dir.path().join("has-spun"), "").unwrap();
    for (misdeed, cause) in
        [("crash", "dies of signal 11"), ("spin", "does not return"), ("miscompile", "unicorn")]
    {
        let report = expect(dir, misdeed, "measure . --subject sidexit", 1).json();
        assert_eq!([&report["compared"], &report["left_out"]], [1, 1], "{report:#}");
        assert_holds(text_of(&report["cases"][0]["results"][1], "message"), &["a.trace", cause]);
        let ours = &report["cases"][1]["results"][0];
        assert_eq!(report["subjects"][0]["code_bytes"], ours["code_bytes"]);
    }
}

fn a_missing_compiler_stops_the_command(dir: &TempDir) {
    fs::write(dir.path().join("multiply.trace"), MULTIPLY).unwrap();
    for args in ["fuzz --cases 1", "run multiply.trace multiply.trace", "explain multiply.trace"] {
        let ran = expect(dir, "absent", args, 2);
        assert_eq!(ran.err.matches("install the package libfoo").count(), 1, "{}", ran.err);
    }
    assert!(!dir.path().join("campaigns").exists());
}

fn the_counts_of_a_subject_add_up(dir: &TempDir) {
    let bridges = |summary: &Value| summary["counts"]["bridges attached"].as_u64().unwrap();
    let first = expect(dir, "none", "fuzz --seed 1 --cases 20 --out a", 0).json();
    let resumed = expect(dir, "none", "fuzz --seed 1 --cases 40 --out a", 0).json();
    let whole = expect(dir, "none", "fuzz --seed 1 --cases 40 --out whole", 0).json();
    assert!(bridges(&first) < bridges(&resumed));
    assert_eq!(bridges(&resumed), bridges(&whole));
    let compile_seconds = resumed["compile_seconds"].as_f64().unwrap();
    assert!(compile_seconds > first["compile_seconds"].as_f64().unwrap());
    assert!(compile_seconds < resumed["cpu_seconds"].as_f64().unwrap());

    let other = expect(dir, "none", "fuzz --seed 2 --cases 20 --out b", 0).json();
    let line = format!("bridges attached: {}", bridges(&resumed) + bridges(&other));
    assert_holds(&common::expect(dir, "merge a b --out all", 0).out, &[&line]);
}

fn main() -> ExitCode {
    if std::env::var_os(MISDEED).is_some() {
        return sidexit::cli::main(|harness| {
            let misdeed = std::env::var(MISDEED).unwrap();
            harness.add_subject(Box::new(Misbehaving { honest: TemplateJit::default(), misdeed }));
        });
    }
    common::run_scenarios(&[
        ("deaths_are_told_apart_by_their_messages", deaths_are_told_apart_by_their_messages),
        ("a_death_costs_one_case_and_not_an_epoch", a_death_costs_one_case_and_not_an_epoch),
        ("crashes_are_told_apart_by_their_places", crashes_are_told_apart_by_their_places),
        ("a_deadlock_is_a_finding", a_deadlock_is_a_finding),
        ("show_does_not_wait_for_a_hang", show_does_not_wait_for_a_hang),
        ("a_campaign_goes_on_past_a_hang", a_campaign_goes_on_past_a_hang),
        ("a_slow_compile_after_a_hang_is_no_finding", a_slow_compile_after_a_hang_is_no_finding),
        ("a_compile_that_devours_memory_is_a_hang", a_compile_that_devours_memory_is_a_hang),
        ("a_worker_that_grows_is_replaced", a_worker_that_grows_is_replaced),
        ("two_miscompiles_get_a_file_each", two_miscompiles_get_a_file_each),
        ("measure_goes_on_past_a_failure", measure_goes_on_past_a_failure),
        ("a_missing_compiler_stops_the_command", a_missing_compiler_stops_the_command),
        ("the_counts_of_a_subject_add_up", the_counts_of_a_subject_add_up),
    ])
}
