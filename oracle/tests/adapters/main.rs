//! Compilers in other processes: each mode of the protocol, each command, and each misbehaviour.
//!
//! The Python files beside this one are adapters that build on `subjects/minimal/run`.

mod commands;
#[path = "../common/mod.rs"]
mod common;
mod misbehaviour;
mod modes;

use std::fs;
use std::process::Command;
use std::sync::LazyLock;

use common::{Ran, finish};
use serde_json::Value;
use tempfile::TempDir;

const MINIMAL: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../subjects/minimal/run");
/// The op at which `misbehaving.py` misbehaves, among others.
const MULTIPLY: &str = "[i0]\ni1 = int_add(i0, 1)\ni2 = int_mul(i1, i0)\nfinish(i2)\nrun main(3)\n";
const ADD: &str = "[i0]\ni1 = int_add(i0, 1)\nfinish(i1)\nrun main(3)\n";

/// A folder with `multiply.trace` and `add.trace`.
fn folder() -> TempDir {
    let dir = TempDir::new().unwrap();
    fs::write(dir.path().join("multiply.trace"), MULTIPLY).unwrap();
    fs::write(dir.path().join("add.trace"), ADD).unwrap();
    dir
}

/// The command for one of the adapters here, such as `misbehaving.py spin`.
fn python(script_and_args: &str) -> String {
    // `python3` may be a slow wrapper, and the tests start it hundreds of times.
    static PYTHON: LazyLock<String> = LazyLock::new(|| {
        let path =
            finish(Command::new("python3").args(["-c", "import sys; print(sys.executable)"]));
        shlex::try_quote(path.out.trim_end()).unwrap().into()
    });
    let here = shlex::try_quote(env!("CARGO_MANIFEST_DIR")).unwrap();
    format!("{} -BS {here}/tests/adapters/{script_and_args}", *PYTHON)
}

fn minimal() -> String {
    shlex::try_quote(MINIMAL).unwrap().into()
}

fn command(dir: &TempDir, adapter: &str, args: &str) -> Command {
    let mut command = common::command(dir.path(), args);
    command.args(["--target", "x86_64", "--subject-cmd", adapter]);
    command
}

#[track_caller]
fn expect(dir: &TempDir, adapter: &str, args: &str, status: i32) -> Ran {
    let ran = finish(&mut command(dir, adapter, args));
    assert_eq!(ran.status, status, "{adapter}: sidexit {args}\n{}{}", ran.out, ran.err);
    ran
}

#[track_caller]
fn only_finding(summary: &Value) -> &Value {
    let [finding] = &summary["findings"].as_array().unwrap()[..] else { panic!("{summary}") };
    finding
}

fn text_of<'a>(value: &'a Value, key: &str) -> &'a str {
    value[key].as_str().unwrap()
}
