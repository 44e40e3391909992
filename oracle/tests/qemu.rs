//! Where the CPU cannot run the code, qemu-user confirms a finding or disputes it.
//!
//! These tests need Debian's `qemu-user`.

mod common;

use std::fs;
use std::os::unix::fs::PermissionsExt;

use common::{assert_holds, command, expect, finish};
use sidexit::backend::Target;
use sidexit::backend::case::{Case, Settings};
use sidexit::backend::ir::{ExitId, LoopId, Unit};
use sidexit::subject::{Refusal, Runtime, Subject, Support};
use sidexit::{Config, Investigator, Stage};
use tempfile::TempDir;

/// A RISC-V compiler that answers every loop with the same instructions. They find the inputs in
/// `a1` and `a2`, and leave the result in `a1`.
struct Fixed(&'static [u32]);

impl Subject for Fixed {
    fn name(&self) -> &'static str {
        "fixed"
    }

    fn support(&self) -> Support {
        Support::version_2(Target::Riscv64)
    }

    fn reset(&mut self, _: &Settings) {}

    fn compile_loop(
        &mut self,
        runtime: &mut Runtime<'_>,
        id: LoopId,
        _: &Unit,
    ) -> Result<(), Refusal> {
        // `ld a1, 0(a0)` and `ld a2, 8(a0)`; then `sd a1, 0(a0)`, `li a0, 0` and `ret`.
        let words = [&[0x0005_3583, 0x0085_3603], self.0, &[0x00b5_3023, 0x0000_0513, 0x0000_8067]];
        let code: Vec<u8> = words.concat().into_iter().flat_map(u32::to_le_bytes).collect();
        let entry = runtime.install(&code)?;
        runtime.set_entry(id, entry)
    }

    fn attach_bridge(&mut self, _: &mut Runtime<'_>, _: ExitId, _: &Unit) -> Result<(), Refusal> {
        unreachable!("the case has no bridge")
    }
}

/// `a1 = a1 + a2`
const ADD: u32 = 0x00c5_85b3;
/// `a1 = a1 & a2`
const AND: u32 = 0x00c5_f5b3;
/// `a1 = a1 & !a2`, of the Zbb extension. qemu-user has it, and Unicorn does not.
const AND_NOT: u32 = 0x40c5_f5b3;
/// `s1 = 0`, which the caller wants kept.
const CLEAR_S1: u32 = 0x0000_0493;
/// `a2 = !a2`
const NOT: u32 = 0xfff6_4613;

/// Explains what `body` does as the code for `i0 & !i1`.
fn explain(body: &'static [u32]) -> (Stage, String) {
    let text = "set target riscv64
        set subject fixed
        loop clear [i0, i1]
        i2 = int_invert(i1)
        i3 = int_and(i0, i2)
        finish(i3)
        run clear(12, 10)";
    explain_case(text, body)
}

fn explain_case(text: &str, body: &'static [u32]) -> (Stage, String) {
    let case = Case::parse(text).unwrap();
    let mut investigator = Investigator::new(Config::default()).unwrap();
    investigator.harness_mut().add_subject(Box::new(Fixed(body)));
    let verdict = investigator.harness_mut().check(&case).verdict;
    let finding = verdict.finding().unwrap_or_else(|| panic!("{verdict}"));
    let (blame, explanation) = investigator.explain(&case, finding);
    (blame.stage, explanation)
}

#[test]
fn what_fails_on_both_emulators_is_the_compilers() {
    const ENDLESS_LOOP: u32 = 0x0000_006f;
    const LOAD_FROM_NULL: u32 = 0x0000_3583;
    for body in [&[ADD][..], &[ENDLESS_LOOP], &[LOAD_FROM_NULL], &[NOT, AND, CLEAR_S1]] {
        let (stage, explanation) = explain(body);
        assert_holds(&explanation, &["\nConfirmed: "]);
        assert_eq!(stage, Stage::Compiler, "{explanation}");
    }
}

#[test]
fn the_trace_shows_what_made_a_wrong_value_and_nothing_else() {
    const SET_T0: u32 = 0x0010_0293;
    let (_, explanation) = explain(&[SET_T0, ADD]);
    let (_, trace) = explanation.split_once("that made the exit's wrong value").unwrap();
    assert_holds(trace, &["ld x11", "ld x12", "x11=0xc x12=0xa -> x11=0x16", "sd x11"]);
    assert!(!trace.contains("x5"), "{trace}");
}

#[test]
fn the_write_that_spoils_a_register_is_marked() {
    let (_, explanation) = explain(&[NOT, CLEAR_S1, AND]);
    assert_holds(&explanation, &["The write to x9 that is never undone", "\n  > 000c  "]);
}

#[test]
fn a_wrong_wide_value_is_the_compilers() {
    // One 64-bit addition carries from lane to lane.
    let text = "set target riscv64
        set subject fixed
        loop lanes [v0: i16x4, v1: i16x4]
        v2: i16x4 = int_add(v0, v1)
        finish(v2)
        run lanes(<-1, 2, 3, 4>, <1, 0, 0, 0>)";
    let (stage, explanation) = explain_case(text, &[ADD]);
    assert_holds(&explanation, &["<0, 3, 3, 4>", "<0, 2, 3, 4>", "\nConfirmed: "]);
    assert_eq!(stage, Stage::Compiler);
}

#[test]
fn what_fails_on_unicorn_alone_is_the_emulators() {
    let (stage, explanation) = explain(&[AND_NOT]);
    assert_holds(
        &explanation,
        &["Disputed: under qemu-user, the code agrees with the interpreter"],
    );
    assert_eq!(stage, Stage::Emulator);
}

#[test]
fn emulators_that_fail_in_different_ways_convict_nobody() {
    let (stage, explanation) = explain(&[AND_NOT, ADD]);
    assert_holds(&explanation, &["the code faults", "Disputed: under qemu-user, ", "14"]);
    assert_eq!(stage, Stage::Emulator);
}

#[test]
fn an_access_that_only_unicorn_watches_stays_unconfirmed() {
    const STORE_BELOW_THE_STACK_POINTER: u32 = 0xfe01_3c23;
    let (stage, explanation) = explain(&[NOT, AND, STORE_BELOW_THE_STACK_POINTER]);
    assert_holds(&explanation, &["outside its frame", "Unconfirmed: qemu-user gets the right"]);
    assert_eq!(stage, Stage::Compiler);
}

/// The fault is in the bridge, behind a helper, an allocation, a collection and a patched guard.
const HISTORY: &str = "\
set target aarch64
struct Box {value: i64}
buffer bytes 8
loop keep [i0, f1]
p2 = new(descr=Box)
setfield_gc(p2, i0, descr=Box.value)
call(@collect)
i3 = call(@weigh, i0, f1)
raw_store(@bytes, 0, i3, descr=i64)
guard_false(i3, descr=weighed) [p2]
finish()
run keep(-1, 2.5)
bridge weighed [p0]
i1 = getfield_gc(p0, descr=Box.value)
i2 = int_and(i1, 0xf00000000000000f)
finish(i2)
run keep(-1, 2.5)
";
const FAULT: &str = "--fault bitmask-rotation";

fn with_history() -> TempDir {
    let dir = tempfile::tempdir().unwrap();
    fs::write(dir.path().join("case.trace"), HISTORY).unwrap();
    dir
}

#[test]
#[cfg_attr(target_arch = "aarch64", ignore = "this CPU runs the code")]
fn a_finding_says_that_it_is_confirmed() {
    let dir = with_history();
    let explained = expect(&dir, &format!("explain case.trace --json {FAULT}"), 1).json();
    assert_eq!(explained["stage"], "emit");
    assert_eq!(explained["confirmation"], "confirmed");

    let args = format!("fuzz --first --seed 1 --jobs 1 --target aarch64 --json {FAULT}");
    let finding = &expect(&dir, &args, 1).json()["findings"][0];
    assert_eq!(finding["confirmation"], "confirmed");
    let text = fs::read_to_string(dir.path().join(finding["path"].as_str().unwrap())).unwrap();
    assert_holds(&text, &["\n# Blame: emit", "\n# Confirmed: "]);
}

/// Minimizes the history with nothing in `PATH` but this script for qemu, and gives the new file.
fn minimized_with(qemu: Option<&str>) -> String {
    let dir = with_history();
    if let Some(script) = qemu {
        let path = dir.path().join("qemu-aarch64");
        fs::write(&path, format!("#!/bin/sh\n{script}\n")).unwrap();
        fs::set_permissions(&path, fs::Permissions::from_mode(0o755)).unwrap();
    }
    let args = format!("min case.trace -o small.trace {FAULT}");
    let ran = finish(command(dir.path(), &args).env("PATH", dir.path()));
    assert_eq!(ran.status, 0, "{}", ran.err);
    fs::read_to_string(dir.path().join("small.trace")).unwrap()
}

#[test]
#[cfg_attr(target_arch = "aarch64", ignore = "this CPU runs the code")]
fn without_a_working_qemu_a_finding_is_unconfirmed() {
    for (qemu, reason) in [
        (None, "qemu-aarch64 is not installed"),
        (Some("exit 1"), "qemu-user died"),
        (Some("read never"), "qemu-user does not answer"),
    ] {
        let text = minimized_with(qemu);
        assert_holds(&text, &["\n# Blame: emit", &format!("\n# Unconfirmed: {reason}")]);
    }
}
