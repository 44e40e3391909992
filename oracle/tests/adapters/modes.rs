//! Right code passes in each mode, and each part of a wrong result is seen.

use std::fs;

use crate::common::assert_holds;
use crate::{MINIMAL, expect, folder, minimal, only_finding, python, text_of};

#[test]
fn the_minimal_adapter_passes_a_campaign() {
    let summary = expect(&folder(), &minimal(), "fuzz --seed 1 --cases 100 --json", 0).json();
    assert_eq!(summary["subject"], "minimal");
    // It declines the rare unit that overflows its frame.
    assert!(summary["witnesses"]["unicorn"].as_u64() > Some(95), "{summary}");
    assert!(summary["cases_with"]["bridge"].as_u64() > Some(10), "{summary}");
    assert!(fs::read_to_string(MINIMAL).unwrap().lines().count() < 150);
}

#[test]
fn a_unit_says_all_that_its_compiler_needs_of_objects_and_calls() {
    let args = "fuzz --seed 1 --cases 250 --json";
    let summary = expect(&folder(), &python("objects.py"), args, 0).json();
    assert!(summary["invalid"].as_u64() < Some(7), "{summary}");
    let missed = summary["never_reached"].to_string();
    assert!(!missed.contains("guard_subclass never passed"), "{missed}");
    for op in ["getfield", "setinteriorfield", "gc_store", "newstr", "assembler"] {
        assert!(!missed.contains(op), "{missed}");
    }
}

#[test]
fn a_subject_that_runs_its_code_is_the_only_witness_besides_the_interpreter() {
    let dir = folder();
    let adapter = python("interpreting.py");
    let summary = expect(&dir, &adapter, "fuzz --seed 1 --cases 120 --out c --json", 0).json();
    let witnesses =
        serde_json::json!({ "interpreter": 120, "subject": 120, "native": 0, "unicorn": 0 });
    assert_eq!(summary["witnesses"], witnesses);
    assert_eq!(summary["invalid"], 0);
    assert_eq!(summary["not_emulated"], 0);
    assert!(!summary["never_reached"].to_string().contains("int_lshift on"), "{summary}");
    assert_holds(&expect(&dir, &adapter, "run add.trace", 0).out, &["on interpreter, subject)"]);
    crate::common::expect(&dir, "report c", 0);
    let page = fs::read_to_string(dir.path().join("c/report.html")).unwrap();
    assert_holds(&page, &["The subject ran its own code", "interpreting 2"]);
    assert_holds(&expect(&dir, &adapter, "show add.trace --stage asm", 2).err, &["keeps its code"]);
}

#[test]
fn each_part_of_what_such_a_subject_returns_is_compared() {
    let dir = folder();
    let case = "buffer a 8\nbuffer b 3\nloop u [i0, i1]\nraw_store(i1, 1, i0, descr=i16)
        i2 = call(@weigh, 1, i0)\ni3 = int_mul(i0, i0)\nfinish(i3, i1, descr=done)
        run u(3, @b) => done [9, @b]";
    fs::write(dir.path().join("all.trace"), case).unwrap();
    expect(&dir, &python("interpreting.py"), "run all.trace", 0);
    for (wrong, message) in [
        ("value", "subject: value 1 of done is 6, not 9"),
        ("buffer", "subject: byte 9 of the buffers is 0, not 3"),
        ("call", "subject: value 1 of helper call 1 (@weigh) is 3, not 1"),
        ("crash", "the adapter dies of signal 11 in a run"),
        ("end", "the adapter does not reply in a run"),
    ] {
        let ran = expect(&dir, &python(&format!("interpreting.py {wrong}")), "run all.trace", 1);
        assert_holds(&ran.out, &["all.trace:8:", message]);
    }
}

#[test]
fn a_wrong_run_is_minimized_and_explained() {
    let dir = folder();
    let adapter = python("interpreting.py value");
    let summary = expect(&dir, &adapter, "fuzz --seed 1 --first --jobs 1 --json", 1).json();
    let finding = only_finding(&summary);
    assert_eq!(finding["stage"], "compiler");
    assert_eq!(finding["ops"], 2);
    let explained = expect(&dir, &adapter, &format!("explain {}", text_of(finding, "path")), 1);
    assert_holds(&explained.out, &["The first value that goes wrong", "int_mul", "\"exit\": 0"]);
}

#[test]
fn a_required_promise_must_be_made() {
    let dir = folder();
    let case = "[i0]\ni1 = int_lshift(i0, i0)\nfinish(i1)\nrun main(3)";
    fs::write(dir.path().join("shift.trace"), case).unwrap();
    let ran = expect(&dir, &python("interpreting.py"), "run shift.trace", 2);
    assert_holds(&ran.err, &["shift.trace:2:", "without assume=in_range"]);
}
