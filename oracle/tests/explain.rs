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
    let dir = after_a_loop(60_000, DIVISION);
    let explained = expect(&dir, "explain case.trace --fault cdq-for-cqo", 1).out;
    assert_holds(&explained, &[&format!("(line 9):\n  {DIVISION}"), "code for div is wrong"]);
    let minimized = expect(&dir, "min case.trace --fault cdq-for-cqo --json", 0).json();
    assert_eq!(minimized["ops"], 2);
}

#[test]
fn stale_flags_are_shown_with_the_instruction_that_set_them() {
    let dir = after_a_loop(60_000, OVERFLOWING_SUM);
    let explained = expect(&dir, "explain case.trace --fault stale-flags", 1).out;
    assert_holds(&explained, &["(line 10):\n  i4 = int_lt(w0, 0)", "Blame: select"]);
    let (_, slice) = explained.split_once("What they did there").unwrap();
    let line_of = |mnemonic: &str| slice.lines().find(|line| line.contains(mnemonic)).unwrap();
    assert_holds(line_of(" add "), &["=0x80000000 -> ", "=0x7fffffff flags=[CF PF OF]"]);
    assert_holds(line_of(" setl "), &["flags=[CF PF OF] ->"]);
}

#[test]
fn a_run_that_is_too_long_to_follow_blames_no_op_until_it_is_minimized() {
    // The copy alone takes more instructions than a window of the trace holds.
    let dir = with_case(
        "set target aarch64
        loop main [i0]
        p1 = newstr(800000)
        copystrcontent(p1, p1, 0, 400000, 400000)
        i2 = int_and(i0, 0xf00000000000000f)
        finish(i2)
        run main(-1)",
    );
    let explained = expect(&dir, "explain case.trace --fault bitmask-rotation", 1).out;
    assert_holds(&explained, &["Blame: unknown", "too long to follow"]);
    assert!(!explained.contains("The first op"), "{explained}");
    let minimized = expect(&dir, "min case.trace --fault bitmask-rotation --json", 0).json();
    assert_eq!(minimized["ops"], 2);
    assert_eq!(minimized["stage"], "emit");
}

/// LLVM 14's GlobalISel loses the mask, and the sum only passes that on.
#[test]
fn another_compilers_first_wrong_value_is_named() {
    let dir = with_case(
        "set target aarch64
        set subject llvm
        set option version 14
        set option selector global
        loop main [i0]
        i1 = int_or(i0, 0x10000)
        i2 = int_and(255, i1)
        i3 = int_add(i2, 1)
        finish(i3)
        run main(0x1234)",
    );
    let explained = expect(&dir, "explain case.trace", 1).out;
    assert_holds(&explained, &["(line 7):\n  i2 = int_and(255, i1)\n  i2 is 4660, not 52"]);
    assert_holds(&explained, &["x9=0x1234 x10=0x11234 -> x9=0x1234", "Blame: compiler"]);
}

#[test]
fn a_crash_comes_with_its_step_its_stack_and_the_compilers_input() {
    let dir = with_case(include_str!("../../upstream/llvm-22-byte-swap-of-zero-crashes.trace"));
    let explained = expect(&dir, "explain case.trace", 1).out;
    assert_holds(&explained, &["At loop u0 (line ", "The stack at the crash", "libLLVM"]);
    assert_holds(&explained, &["The compiler's input:\n; llc-22 ", "@llvm.bswap.i64(i64 0)"]);
}

#[test]
#[cfg(feature = "cranelift")]
fn another_compiler_has_no_alloc_stage_to_show() {
    let dir = after_a_loop(1, DIVISION);
    let refused = expect(&dir, "show case.trace --subject cranelift --stage alloc", 2);
    assert_holds(&refused.err, &["cranelift has no such stage"]);
}
