//! `sidexit export`, and the reproducers that it writes.

mod common;
#[path = "../src/export/templates/player.rs"]
mod player;

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::panic::catch_unwind;
use std::path::Path;
use std::process::Command;

use common::{Ran, assert_holds, expect, finish};
use tempfile::TempDir;

const EVERYTHING: &str = include_str!("fixtures/export/everything.trace");

/// For each target, options and a loop `bug` that LLVM 14 gets wrong on (-1, 2).
const BUGS: [(&str, &str); 3] = [
    (
        "x86_64",
        "set option opt_level 0\nset option selector fast\nloop bug [i0, i1]\n\
         v2: i1 = uint_add_overflows(i0, i1)\ni3 = select(v2, 0, i0)\nfinish(i3)\n",
    ),
    (
        "aarch64",
        "set option selector global\nloop bug [i0, i1]\n\
         i2 = int_or(i0, 0x10000)\ni3 = int_and(255, i2)\nfinish(i3)\n",
    ),
    (
        "riscv64",
        "loop bug [i0, i1]\nw2 = int_trunc(i0)\nv3: i8x4 = bitcast(w2)\nv4: i4 = int_trunc(i1)\n\
         v5: i1x4 = bitcast(v4)\nv6: i8x4 = int_sub(v3, v3)\nv7: i8x4 = select(v5, 9, v6)\n\
         w8 = bitcast(v7)\ni9 = int_zext(w8)\nfinish(i9)\n",
    ),
];

const DIVISION: &str = "buffer bytes 8\nloop u [i0, i1]\nraw_store(@bytes, 2, i1, descr=u8)\n\
                        i2 = int_div(i0, i1)\nfinish(i2, descr=done)\nrun u(4294967295, 3)\n";

fn upstream(name: &str) -> String {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("../upstream");
    fs::read_to_string(folder.join(format!("{name}.trace"))).unwrap()
}

/// The bug for a target, and then `rest`.
fn case_for((target, bug): (&str, &str), rest: &str) -> String {
    format!("set target {target}\nset subject llvm\nset option version 14\n{bug}{rest}")
}

fn folder_with(case: &str) -> TempDir {
    let dir = TempDir::new().unwrap();
    fs::write(dir.path().join("case.trace"), case).unwrap();
    dir
}

/// The reproducer is in the folder `out`, and its script has passed shellcheck.
#[track_caller]
fn exported(case: &str, flags: &str) -> TempDir {
    let dir = folder_with(case);
    expect(&dir, &format!("export case.trace --out out {flags}"), 0);
    let linted = finish(Command::new("shellcheck").arg("out/run.sh").current_dir(&dir));
    assert_eq!(linted.status, 0, "{}", linted.out);
    dir
}

fn read(dir: &TempDir, name: &str) -> String {
    fs::read_to_string(dir.path().join("out").join(name)).unwrap()
}

/// Runs `run.sh` with the system's own programs alone.
#[track_caller]
fn script(dir: &TempDir, variables: &[(&str, &str)], status: i32) -> Ran {
    let mut command = Command::new(dir.path().join("out/run.sh"));
    command.current_dir(dir).env_clear().env("PATH", "/usr/bin:/bin");
    let ran = finish(command.envs(variables.iter().copied()));
    assert_eq!(ran.status, status, "{variables:?}\n{}{}", ran.out, ran.err);
    ran
}

#[track_caller]
fn assert_refused(case: &str, flags: &str, cause: &str) {
    let dir = folder_with(case);
    let ran = expect(&dir, &format!("export case.trace --out out {flags}"), 2);
    assert_holds(&ran.err, &["case.trace", cause]);
    assert!(!dir.path().join("out").exists());
}

#[test]
fn a_miscompile_on_each_target_shows_under_llvm_14_and_not_under_22() {
    for (name, expected) in [
        ("llvm-14-zero-clobbers-the-carry", "-i64 at words+0: 0x0000000000000000"),
        ("llvm-14-mask-after-or", "-i64 at words+0: 0x0000000000000034"),
        ("llvm-14-select-of-a-zero-vector", "-i8x4 at words+0: 0x09 0x00 0x09 0x09"),
    ] {
        let dir = exported(&upstream(name), "");
        assert_holds(&script(&dir, &[], 1).out, &[expected]);
        script(&dir, &[("LLC", "llc-19")], 0);
        script(&dir, &[("LLC", "llc-22")], 0);
        assert_holds(&script(&dir, &[("LLC", "llc-0")], 2).err, &["llc-0 is missing"]);
        script(&dir, &[("LLC", "false")], 2);

        let module = read(&dir, "bug.ll");
        assert!(module.lines().count() <= 20, "{module}");
        let parts = ["# LLVM 14 miscompiles", "llc-14 -O", &module, expected, "## Disassembly"];
        assert_holds(&read(&dir, "report.md"), &parts);
    }
}

#[test]
fn a_driver_stands_in_for_buffers_helpers_bridges_and_earlier_runs() {
    for bug in BUGS {
        let dir = exported(&case_for(bug, EVERYTHING), "");
        let parts =
            ["call poke:", "call weigh:", "f32x4 at words+40: 0x00000000 nan nan", ": 0x05"];
        assert_holds(&read(&dir, "expected.txt"), &parts);
        let ran = script(&dir, &[], 1);
        let wrong = ran.out.lines().filter(|line| line.starts_with("+i64 at words+88"));
        assert_eq!(wrong.count(), 1, "{}", ran.out);
        script(&dir, &[("LLC", "llc-22")], 0);
    }
}

#[cfg(target_arch = "x86_64")]
#[test]
fn library_calls_are_linked() {
    let rest = "loop u [f0, v1: i128, v2: i128]\nf3 = float_floor(f0)\nv4: i128 = int_div(v1, v2)\n\
                i5 = call_assembler(-1, 2, descr=bug)\nfinish(f3, v4, i5)\nrun u(-2.5, 100, -7)\n";
    let dir = exported(&case_for(BUGS[0], rest), "");
    script(&dir, &[], 1);
    script(&dir, &[("LLC", "llc-22")], 0);
}

#[test]
fn a_script_sees_a_changed_register_a_crash_and_a_hang_of_the_code() {
    let codes = [
        ("mov $1, %r12; ret", "r12 is", "ud2"),
        ("fmov d9, xzr; ret", "d9 is", "udf 0"),
        ("li x18, 1; ret", "x18 is", "unimp"),
    ];
    for (bug, (clobber, register, trap)) in BUGS.into_iter().zip(codes) {
        let dir = exported(&case_for(bug, "run bug(-1, 2)\n"), "");
        let run_with = |code: &str, seconds: &str| {
            let triple = format!("target triple = \"{}-unknown-linux-gnu\"", bug.0);
            let mut module = format!("{triple}\nmodule asm \".globl loop0; loop0: {code}\"\n");
            // RISC-V's ABI is named in the metadata.
            for line in read(&dir, "bug.ll").lines().filter(|line| line.starts_with('!')) {
                module += &format!("{line}\n");
            }
            fs::write(dir.path().join("out/bug.ll"), module).unwrap();
            script(&dir, &[("LLC", "llc-22"), ("TIMEOUT", seconds)], 1)
        };
        assert_holds(&run_with(clobber, "10").out, &[&format!("+{register} not restored")]);
        assert_holds(&run_with(trap, "10").err, &["ends with status 132"]);
        if bug.0 == "x86_64" {
            assert_holds(&run_with("jmp loop0", "2").err, &["does not end within 2 seconds"]);
        }
    }
}

#[test]
fn a_crash_of_llvm_is_exported_and_then_llc_alone_is_run() {
    let case = "set target riscv64\nset subject llvm\nset option selector global\n\
                set option version 22\nloop u []\ni0 = int_bswap(0)\nfinish(i0)\n";
    let dir = exported(case, "");
    assert!(!dir.path().join("out/driver.ll").exists());
    assert_holds(&read(&dir, "report.md"), &["# LLVM 22 fails to compile", "Stack dump"]);
    script(&dir, &[], 1);
    script(&dir, &[("LLC", "llc-14")], 0);

    let hanging = dir.path().join("hanging llc");
    fs::write(&hanging, "#!/bin/sh\ncase \"$*\" in *bug.ll*) exec sleep 60 ;; esac\n").unwrap();
    fs::set_permissions(&hanging, fs::Permissions::from_mode(0o755)).unwrap();
    let ran = script(&dir, &[("LLC", "./hanging llc"), ("TIMEOUT", "0.1")], 1);
    assert_holds(&ran.err, &["does not end"]);

    fs::write(dir.path().join("out/bug.ll"), "no module\n").unwrap();
    assert_holds(&script(&dir, &[], 2).err, &["cannot read bug.ll"]);
}

/// Their scripts build Cranelift, which takes too long for a test.
#[cfg(feature = "cranelift")]
#[test]
fn cranelift_gets_a_test_file() {
    let dir = exported(&upstream("cranelift-x86_64-bzhi-with-a-wide-count"), "");
    assert_holds(&read(&dir, "bug.clif"), &["test compile\n", "has_bmi2", "function %loop0(i64)"]);
    assert_holds(&read(&dir, "report.md"), &["fails to compile", "Option::unwrap()"]);

    let dir = exported(&upstream("cranelift-aarch64-narrow-atomic-umax"), "");
    assert_holds(&read(&dir, "bug.clif"), &["target aarch64", "atomic_rmw.i8"]);
    assert_holds(&read(&dir, "expected.txt"), &[": 0x20\n"]);
}

#[test]
fn our_back_end_gets_a_rust_test() {
    let dir = exported(DIVISION, "--target x86_64 --fault cdq-for-cqo");
    let call = "play(CASE, &[\"cdq-for-cqo\"], true, &[(2, 3)]);";
    assert_holds(&read(&dir, "bug.rs"), &["=> done [1431655765]", call, "pub fn play("]);
    assert_holds(&script(&dir, &[], 2).err, &["SIDEXIT_SOURCE"]);
}

#[test]
fn the_rust_test_fails_on_a_wrong_value_or_byte() {
    let target = sidexit::backend::Target::HOST;
    let passes = |value: &str, bytes: &[(usize, u8)]| {
        let case = format!("set target {target}\n{} => done [{value}]", DIVISION.trim_end());
        catch_unwind(|| player::play(&case, &[], true, bytes)).is_ok()
    };
    assert!(passes("1431655765", &[(2, 3)]));
    assert!(!passes("1", &[(2, 3)]));
    assert!(!passes("1431655765", &[]));
}

#[test]
fn what_cannot_be_exported_is_refused() {
    assert_refused(DIVISION, "", "all witnesses agree");
    assert_refused("[]\nfinish(1, descr=done)\nrun main() => done [2]\n", "", "the expectation");
    let calling = |op: &str| {
        let rest = format!("loop u []\n{op}\ni1 = call_assembler(-1, 2, descr=bug)\nfinish(i1)\n");
        case_for(BUGS[1], &format!("{rest}run u()\n"))
    };
    assert_refused(&calling("p0 = newstr(3)"), "", "newstr on line 10 needs sidexit's heap");
    assert_refused(&calling("call(@raise, null)"), "", "needs sidexit's helper @raise");
    let with_a_call = DIVISION.replace("finish", "call(@weigh, 1)\nfinish");
    assert_refused(&with_a_call, "--target x86_64 --fault cdq-for-cqo", "helper @weigh");
}

#[test]
fn a_reproducer_that_passes_is_not_written() {
    let dir = folder_with(&upstream("llvm-14-mask-after-or"));
    let mut command = common::command(dir.path(), "export case.trace --out out");
    let ran = finish(command.env("LLC", "llc-22"));
    assert_eq!(ran.status, 2);
    assert_holds(&ran.err, &["does not fail under llc"]);
    assert!(!dir.path().join("out").exists());
}

#[test]
fn only_an_earlier_export_is_overwritten() {
    let dir = exported(&upstream("llvm-14-mask-after-or"), "");
    let again = expect(&dir, "export case.trace --out out --json", 0).json();
    assert_eq!(again["reproduced"], true);

    fs::write(dir.path().join("run.sh"), "mine").unwrap();
    assert_holds(&expect(&dir, "export case.trace --out .", 2).err, &["run.sh is in the way"]);
    assert_eq!(fs::read_to_string(dir.path().join("run.sh")).unwrap(), "mine");
}
