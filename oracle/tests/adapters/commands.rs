//! Each command works with an adapter, and only the command line can name one.

use std::fs;

use crate::common::{self, assert_holds};
use crate::{MINIMAL, expect, folder, minimal, only_finding, python, text_of};

#[test]
fn a_finding_names_its_subject_and_never_the_command() {
    let dir = folder();
    let adapter = python("misbehaving.py miscompile");
    let ran = expect(&dir, &adapter, "fuzz --seed 1 --first --jobs 1 --out c", 1);
    assert_holds(&ran.out, &["explain c/findings/", "--subject-cmd", "misbehaving.py miscompile"]);
    let summary = expect(&dir, &adapter, "fuzz --cases 1 --out c --json", 1).json();
    let finding = only_finding(&summary);
    assert_eq!(finding["evidence"], "the code from minimal is wrong: int_mul on x86_64");
    let path = text_of(finding, "path");
    let file = fs::read_to_string(dir.path().join(path)).unwrap();
    assert_holds(&file, &["set subject minimal\n", "minimal 1.0", "# my listing of 2 ops"]);

    common::expect(&dir, "report c", 0);
    for stored in [path, "c/campaign.json", "c/report.html"] {
        let text = fs::read_to_string(dir.path().join(stored)).unwrap();
        assert!(text.contains("minimal 1.0") && !text.contains("misbehaving"), "{text}");
    }
    let page = fs::read_to_string(dir.path().join("c/report.html")).unwrap();
    assert_holds(&page, &["--subject-cmd 'PROGRAM ARGS'"]);
    for args in [format!("run {path}"), format!("explain {path}"), "fuzz --out c".into()] {
        assert_holds(&common::expect(&dir, &args, 2).err, &["minimal", "pass --subject-cmd"]);
    }

    expect(&dir, &adapter, &format!("run {path}"), 1);
    expect(&dir, &minimal(), &format!("run {path}"), 0);
    let explained = expect(&dir, &adapter, &format!("explain {path}"), 1);
    assert_holds(&explained.out, &["Blame: compiler", "on Unicorn", "my listing of 2 ops"]);
    let exported = expect(&dir, &adapter, &format!("export {path} --out bug"), 2);
    assert_holds(&exported.err, &["behind an adapter"]);
    let args = "fuzz --seed 2 --cases 30 --known c/findings --json";
    assert_eq!(only_finding(&expect(&dir, &adapter, args, 0).json())["known"], true);
}

#[test]
fn a_campaign_resumes_only_with_the_same_adapter() {
    let dir = folder();
    let script = dir.path().join("adapter.py");
    let original = fs::read_to_string(MINIMAL).unwrap();
    fs::write(&script, &original).unwrap();
    let new_cases = |adapter: &str, cases: u64| {
        let args = format!("fuzz --seed 1 --cases {cases} --jobs 1 --out c --json");
        expect(&dir, adapter, &args, 0).json()["new_cases"].clone()
    };
    assert_eq!(new_cases("python3 adapter.py", 10), 10);
    assert_eq!(new_cases("python3 adapter.py", 15), 5);
    assert_eq!(new_cases("python3 adapter.py --faster", 15), 15);
    fs::write(&script, original + "# A change\n").unwrap();
    assert_eq!(new_cases("python3 adapter.py --faster", 15), 15);
    expect(&dir, &python("objects.py"), "fuzz --cases 20 --out c", 2);
}

#[test]
fn gen_show_and_min_take_an_adapter() {
    let dir = folder();
    expect(&dir, &minimal(), "gen --seed 1 --count 5 --out cases", 0);
    assert_holds(&expect(&dir, &minimal(), "run cases", 0).out, &["5 ok"]);
    assert_holds(&expect(&dir, &minimal(), "show multiply.trace --stage asm", 0).out, &["imul"]);
    let requests = expect(&dir, &minimal(), "show multiply.trace --stage select", 0).out;
    assert_holds(&requests, &["→ {\"request\":\"loop\"", "← {\"code\""]);
    let adapter = python("misbehaving.py miscompile");
    assert_eq!(expect(&dir, &adapter, "min multiply.trace --json", 0).json()["ops"], 2);
    let other = expect(&dir, &minimal(), "run add.trace --subject llvm", 2);
    assert_holds(&other.err, &["starts the subject minimal, and not llvm"]);
}

#[test]
fn no_shell_reads_the_command() {
    let dir = folder();
    let adapter = format!("{} 'a b' $(touch one) ; touch two > three", minimal());
    expect(&dir, &adapter, "run add.trace", 0);
    assert_eq!(fs::read_dir(&dir).unwrap().count(), 2);
}

#[test]
fn check_subject_names_the_first_op_that_fails() {
    let dir = folder();
    let passing = expect(&dir, &minimal(), "check-subject --json", 0).json();
    assert_holds(&passing["passed"].to_string(), &["int_mul", "bridge", "generated cases"]);
    for (misdeed, message) in [("miscompile", "value 1 of"), ("raise", "ValueError: no register")] {
        let adapter = python(&format!("misbehaving.py {misdeed}"));
        let ran = expect(&dir, &adapter, "check-subject", 1);
        assert!(ran.out.starts_with("FAILS     int_mul: "), "{}", ran.out);
        assert_holds(&ran.out, &[message, "= int_mul("]);
        assert_holds(&ran.err, &["ok        int_sub"]);
    }
    let declining = expect(&dir, &python("misbehaving.py limit"), "check-subject --json", 0).json();
    assert_eq!(declining["declined"], serde_json::json!(["int_mul"]));
}

#[test]
fn check_subject_does_not_pass_one_that_declines_nearly_everything() {
    let ran = expect(&folder(), &python("misbehaving.py take_no_values"), "check-subject", 2);
    assert_holds(&ran.err, &["declined  int_add: it has a value", "so it is hardly tested"]);
}
