//! `explain` shows where a case goes wrong: for any subject, and however long its run is.

mod common;

use std::fs;

use common::{assert_holds, expect};
use tempfile::TempDir;

fn with_case(text: &str) -> TempDir {
    let dir = tempfile::tempdir().unwrap();
    fs::write(dir.path().join("case.trace"), text).unwrap();
    dir
}

/// `ending` comes behind a loop that counts `i2` up to `trips`.
fn after_a_loop(trips: u32, ending: &str) -> TempDir {
    with_case(&format!(
        "set target x86_64
        loop main [i0]
        goto again(0)
        block again(i1)
        i2 = int_add(i1, 1)
        i3 = int_lt(i2, {trips})
        branch i3 ? again(i2) : done()
        block done()
        {ending}
        finish(i4)
        run main(4000000000)"
    ))
}

const DIVISION: &str = "i4 = int_div(i0, i2)";
const OVERFLOWING_SUM: &str = "w0 = int_add(-2147483648, -1)\ni4 = int_lt(w0, 0)";

#[test]
fn a_wrong_instruction_is_found_behind_a_long_loop() {
    let dir = after_a_loop(80_000, DIVISION);
    let explained = expect(&dir, "explain case.trace --fault cdq-for-cqo", 1).out;
    assert_holds(&explained, &[&format!("(line 9):\n  {DIVISION}"), "code for div is wrong"]);
    let minimized = expect(&dir, "min case.trace --fault cdq-for-cqo --json", 0).json();
    assert_eq!(minimized["ops"], 2);
}

#[test]
fn stale_flags_are_shown_with_the_instruction_that_set_them() {
    let dir = after_a_loop(80_000, OVERFLOWING_SUM);
    let explained = expect(&dir, "explain case.trace --fault stale-flags", 1).out;
    assert_holds(&explained, &["(line 10):\n  i4 = int_lt(w0, 0)", "Blame: select"]);
    let (_, slice) = explained.split_once("What they did there").unwrap();
    let line_of = |mnemonic: &str| slice.lines().find(|line| line.contains(mnemonic)).unwrap();
    assert_holds(line_of(" add "), &["=0x80000000 -> ", "=0x7fffffff flags=[CF PF OF]"]);
    assert_holds(line_of(" setl "), &["flags=[CF PF OF] ->"]);
}

#[test]
fn a_run_that_is_too_long_to_follow_blames_no_op() {
    let dir = after_a_loop(900_000, DIVISION);
    let explained = expect(&dir, "explain case.trace --fault cdq-for-cqo", 1).out;
    assert_holds(&explained, &["Blame: unknown", "too long to follow"]);
    assert!(!explained.contains("The first op"), "{explained}");
}

#[test]
#[cfg(feature = "cranelift")]
fn another_compiler_has_no_alloc_stage_to_show() {
    let dir = after_a_loop(1, DIVISION);
    let refused = expect(&dir, "show case.trace --subject cranelift --stage alloc", 2);
    assert_holds(&refused.err, &["cranelift has no such stage"]);
}
