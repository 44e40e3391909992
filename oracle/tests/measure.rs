//! `measure`, on cases whose figures can be worked out by hand.

mod common;

use std::fs;

use common::{assert_holds, command, expect, finish};
use serde_json::{Value, json};
use tempfile::TempDir;

const SMALL: &str = "[i0]\ni1 = int_add(i0, 1)\nfinish(i1)\nrun main(3)\n";

/// Each of 100 rounds makes a call across which a double lives. On x86-64 no callee keeps one.
const CALLS: &str = "\
[i0, f1]
label(i0, f1, descr=top)
f2 = float_add(f1, f1)
CALL
i3 = int_sub(i0, 1)
f4 = float_sqrt(f2)
guard_true(i3) [f4]
jump(i3, f4, descr=top)
run main(100, 1.5)
";

fn folder(cases: &[(&str, &str)]) -> TempDir {
    let dir = TempDir::new().unwrap();
    for (name, text) in cases {
        fs::write(dir.path().join(format!("{name}.trace")), text).unwrap();
    }
    dir
}

fn measure(dir: &TempDir, args: &str) -> Value {
    expect(dir, &format!("measure --json --repeat 1 {args}"), 0).json()
}

/// What each subject has in total.
fn column(report: &Value, key: &str) -> Value {
    report["subjects"].as_array().unwrap().iter().map(|subject| subject[key].clone()).collect()
}

fn compilers() -> &'static str {
    if cfg!(feature = "cranelift") { "sidexit,cranelift,llvm" } else { "sidexit,llvm" }
}

#[test]
fn every_compiler_spills_a_double_once_for_each_call() {
    let dir = folder(&[("call", &CALLS.replace("CALL", "call(@weigh)")), ("small", SMALL)]);
    let report = measure(&dir, &format!(". --target x86_64 --subject {}", compilers()));
    for result in report["cases"][0]["results"].as_array().unwrap() {
        assert_eq!([&result["executed_stores"], &result["executed_loads"]], [100, 100]);
    }
    let ours = &report["subjects"][0];
    assert_eq!([&ours["spill_stores"], &ours["spill_loads"]], [1, 1]);
    for subject in report["subjects"].as_array().unwrap() {
        assert_eq!(subject["executed_loads"], 100, "the other case adds none");
        assert!((60..400).contains(&subject["code_bytes"].as_u64().unwrap()), "{subject}");
        assert!(subject["compile_micros"].as_u64().unwrap() > 0);
    }
}

#[test]
fn saving_registers_for_the_caller_is_no_spill_on_any_target() {
    // Here a register that the callee keeps holds the double.
    let dir = folder(&[("call", &CALLS.replace("CALL", "call(@weigh)"))]);
    for args in [". --target aarch64 --subject sidexit,llvm", ". --target riscv64 --subject llvm"] {
        for subject in measure(&dir, args)["subjects"].as_array().unwrap() {
            assert_eq!([&subject["spill_stores"], &subject["spill_loads"]], [0, 0], "{subject}");
        }
    }
}

#[test]
fn a_conditional_call_spills_only_when_it_is_made() {
    let call = "i5 = int_eq(i0, 7)\ncond_call(i5, @weigh)";
    let dir = folder(&[("rare", &CALLS.replace("CALL", call))]);
    let report = measure(&dir, ". --target x86_64,aarch64 --option allocator=linear_scan,ion");
    assert_eq!(column(&report, "executed_stores"), column(&report, "spill_stores"));
    for subject in report["subjects"].as_array().unwrap() {
        // The double and the count are all that lives, and one round in 100 makes the call.
        assert!((1..=2).contains(&subject["executed_loads"].as_u64().unwrap()), "{subject}");
    }
}

#[test]
fn options_multiply_and_go_to_the_subjects_that_have_them() {
    let dir = folder(&[("small", SMALL)]);
    let args = ". --subject sidexit --subject llvm --option allocator=ion --option opt_level=0,2 \
                --option allocator=fastalloc --option size=minsize";
    let labels = json!([
        "sidexit allocator=ion",
        "sidexit allocator=fastalloc",
        "llvm opt_level=0 size=minsize",
        "llvm opt_level=2 size=minsize",
    ]);
    assert_eq!(column(&measure(&dir, args), "label"), labels);
    for (args, cause) in [
        ("--option alocator=ion", "no subject here has an option alocator"),
        ("--option allocator=ion,iron", "has the allocator \"iron\"; there are fastalloc,"),
        ("--subject gcc", "no subject is named gcc"),
        ("--subject none", "compiles nothing"),
        ("--target riscv64", "does not compile for riscv64"),
        ("missing.trace", "cannot read missing.trace"),
    ] {
        assert_holds(&expect(&dir, &format!("measure . {args}"), 2).err, &[cause]);
    }
}

#[test]
fn a_case_that_one_subject_lacks_counts_for_none() {
    let popping = CALLS.replace("CALL", "call(@weigh, abi=callee_pops)");
    let dir = folder(&[("popping", &popping), ("small", SMALL)]);
    let both = measure(&dir, ". --subject sidexit,llvm");
    assert_eq!([&both["compared"], &both["left_out"]], [1, 1]);
    assert_eq!(both["cases"][0]["results"][1]["status"], "invalid");
    let alone = measure(&dir, "small.trace --subject sidexit,llvm");
    assert_eq!(column(&both, "code_bytes"), column(&alone, "code_bytes"));

    let text = expect(&dir, "measure . --subject sidexit,llvm --by bytes", 0).out;
    let parts = ["spill stores", "2 llvm", "1 case compared, 1 left out", "llvm does not take 1"];
    assert_holds(&text, &parts);
    let nothing = expect(&dir, "measure popping.trace --subject llvm", 2);
    assert_holds(&nothing.err, &["0 cases compared", "callee_pops"]);
}

#[test]
fn the_cases_that_differ_most_come_first() {
    let with_calls = |count: usize| CALLS.replace("CALL", &"call(@weigh, f2)\n".repeat(count));
    let dir = folder(&[("a", SMALL), ("b", &with_calls(1)), ("c", &with_calls(9))]);
    let report = measure(&dir, ". --target x86_64,aarch64 --by executed");
    let listed = report["differ_most"].as_array().unwrap();
    assert_eq!(
        listed.iter().map(|case| &case["path"]).collect::<Vec<_>>(),
        ["./c.trace", "./b.trace"]
    );
    assert_eq!(listed[1]["values"], json!([200, 0]));
}

#[test]
fn a_loop_that_is_compiled_again_counts_once() {
    let looping = "[i0]\nguard_true(i0, descr=g) [i0]\nfinish(i0)\n";
    let bridged = format!("{looping}bridge g [i0]\nfinish(i0)\n");
    let dir = folder(&[("a", looping), ("b", &bridged)]);
    let report = measure(&dir, ". --subject sidexit,llvm");
    let bytes = |case: usize, subject: usize| {
        report["cases"][case]["results"][subject]["code_bytes"].as_u64().unwrap()
    };
    assert!(bytes(1, 0) > bytes(0, 0), "our bridge is added");
    assert!(2 * bytes(1, 1) < 3 * bytes(0, 1), "{report:#}");
}

#[test]
fn the_settings_of_a_case_hold_only_when_asked_for() {
    let padded = format!("set counters on\n{SMALL}");
    let dir = folder(&[("padded", &padded), ("plain", SMALL)]);
    let sizes = |args: &str| {
        let report = measure(&dir, args);
        [0, 1].map(|case| report["cases"][case]["results"][0]["code_bytes"].as_u64().unwrap())
    };
    let [padded, plain] = sizes(".");
    assert_eq!(padded, plain);
    let [padded, plain] = sizes(". --keep-settings");
    assert!(padded > plain);
}

#[test]
fn a_compiler_in_another_process_is_measured_too() {
    let dir = folder(&[("small", SMALL)]);
    let adapter = concat!("'", env!("CARGO_MANIFEST_DIR"), "/../subjects/minimal/run'");
    let mut measuring = command(dir.path(), "measure . --json --subject sidexit --subject-cmd");
    let report = finish(measuring.arg(adapter)).json();
    assert_eq!(column(&report, "subject"), json!(["sidexit", "minimal"]), "{report:#}");
    assert!(report["subjects"][1]["code_bytes"].as_u64().unwrap() > 0);
}

#[test]
fn a_subject_that_shows_neither_code_nor_time_has_no_figures() {
    let script = r#"read -r hello
        echo '{"protocol":1,"name":"closed","version":"1","mode":"run","targets":["x86_64"]}'
        while read -r request; do echo '{}'; done"#;
    let dir = folder(&[("idle", SMALL.trim_end_matches("run main(3)\n"))]);
    fs::write(dir.path().join("closed.sh"), script).unwrap();
    let mut measuring = command(dir.path(), "measure . --json --subject sidexit --subject-cmd");
    let report = finish(measuring.arg("sh closed.sh")).json();
    assert_eq!(report["compared"], 1, "{report:#}");
    assert_eq!(column(&report, "executed_loads"), json!([0, null]));
    assert_eq!(report["subjects"][1]["compile_micros"], Value::Null);
}
