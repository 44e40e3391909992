//! A compiler from outside gets campaigns, minimizing and reports, and a wrong one is caught.
//!
//! Workers are the running program, so with [`AS_COMMAND`] set this test is `sidexit` with more
//! subjects.

mod common;
#[path = "../examples/template_jit/compiler.rs"]
mod compiler;

use std::fs;
use std::process::ExitCode;

use common::{Ran, assert_holds};
use compiler::TemplateJit;
use serde_json::json;
use sidexit::backend::Target;
use sidexit::backend::case::Settings;
use sidexit::backend::ir::{ExitId, LoopId, Opcode, Unit};
use sidexit::subject::{Refusal, Runtime, Subject, Support};
use tempfile::TempDir;

const AS_COMMAND: &str = "SIDEXIT_TEST_AS_COMMAND";

/// The additions that no edge or label leads to lack an operand.
const DEAD_BLOCKS: &str = "\
[i0]
finish(i0)
block a()
i1 = int_add(i0)
label(i1, descr=L)
i3 = int_add(i1, 1)
finish(i3)
block b()
i2 = int_add(i0)
finish()
run main(2)";

/// Takes `uint_le` for a signed comparison, in bridges only. It also prints, which is no bug.
#[derive(Default)]
struct Wrong(TemplateJit);

impl Subject for Wrong {
    fn name(&self) -> &'static str {
        "wrong"
    }

    fn support(&self) -> Support {
        self.0.support()
    }

    fn reset(&mut self, settings: &Settings) {
        self.0.reset(settings);
    }

    fn compile_loop(
        &mut self,
        runtime: &mut Runtime<'_>,
        id: LoopId,
        unit: &Unit,
    ) -> Result<(), Refusal> {
        self.0.compile_loop(runtime, id, unit)
    }

    fn attach_bridge(
        &mut self,
        runtime: &mut Runtime<'_>,
        guard: ExitId,
        unit: &Unit,
    ) -> Result<(), Refusal> {
        println!("a bridge");
        let mut unit = unit.clone();
        for op in &mut unit.ops {
            if op.opcode == Opcode::UintLe {
                op.opcode = Opcode::IntLe;
            }
        }
        self.0.attach_bridge(runtime, guard, &unit)
    }

    fn listing(&self) -> String {
        "in its own words".into()
    }
}

/// Compiles nothing, and says how many operands each addition that it was given has.
struct Counting;

impl Subject for Counting {
    fn name(&self) -> &'static str {
        "counting"
    }

    fn support(&self) -> Support {
        Support::everything(Target::X86_64)
    }

    fn reset(&mut self, _: &Settings) {}

    fn compile_loop(&mut self, _: &mut Runtime<'_>, _: LoopId, unit: &Unit) -> Result<(), Refusal> {
        let additions = unit.ops.iter().filter(|op| op.opcode == Opcode::IntAdd);
        Err(Refusal::limit(format!(
            "operands {:?}",
            additions.map(|op| op.args.len()).collect::<Vec<_>>()
        )))
    }

    fn attach_bridge(&mut self, _: &mut Runtime<'_>, _: ExitId, _: &Unit) -> Result<(), Refusal> {
        unreachable!("no loop compiles")
    }
}

#[track_caller]
fn expect(dir: &TempDir, args: &str, status: i32) -> Ran {
    let mut command = common::command_of(std::env::current_exe().unwrap(), dir.path(), args);
    let ran = common::finish(command.env(AS_COMMAND, "1"));
    assert_eq!(ran.status, status, "sidexit {args}\n{}{}", ran.out, ran.err);
    ran
}

fn a_right_subject_has_no_finding(dir: &TempDir) {
    let args = "fuzz --json --subject template --target x86_64 --seed 1 --cases 1000";
    let summary = expect(dir, args, 0).json();
    // It declines the rare unit that overflows its frame.
    for cause in summary["invalid_causes"].as_array().unwrap() {
        assert_holds(cause["cause"].as_str().unwrap(), &["the unit has over"]);
    }
    assert!(summary["witnesses"]["unicorn"].as_u64() > Some(960), "{summary}");
    assert_eq!(summary["never_reached"], json!([]));
    assert!(summary["ops_compiled"].as_u64().unwrap() > 30_000, "{summary}");
}

fn a_wrong_subject_is_caught_and_minimized(dir: &TempDir) {
    let args = "fuzz --json --subject wrong --target x86_64 --seed 1 --cases 1000 --out found";
    let ran = expect(dir, args, 1);
    assert_holds(&ran.err, &["a bridge"]);
    let summary = ran.json();
    let [finding] = &summary["findings"].as_array().unwrap()[..] else { panic!("{summary}") };
    let path = finding["path"].as_str().unwrap();
    let text = fs::read_to_string(dir.path().join(path)).unwrap();
    assert!(finding["ops"].as_u64().unwrap() <= 5, "{text}");
    assert_holds(&text, &["set subject wrong", "bridge", "uint_le", "# in its own words"]);
    expect(dir, &format!("run {path}"), 1);
    expect(dir, &format!("run {path} --subject template"), 0);
    expect(dir, "report found", 0);
    let page = fs::read_to_string(dir.path().join("found/report.html")).unwrap();
    assert_holds(&page, &["the code from wrong is wrong"]);
    let without_it = common::expect(dir, &format!("run {path}"), 2);
    assert_holds(&without_it.err, &["no subject is named wrong"]);
}

fn an_op_that_a_subject_lacks_is_bad_input(dir: &TempDir) {
    let case = "[i0]\ni1 = int_xor(i0, 1)\nfinish(i1)\nrun main(2)\n";
    fs::write(dir.path().join("xor.trace"), case).unwrap();
    let error = "xor.trace:2:1: the case is invalid: the subject template does not support int_xor";
    assert_holds(&expect(dir, "run xor.trace --subject template", 2).err, &[error]);
}

fn a_subject_gets_no_unchecked_op(dir: &TempDir) {
    fs::write(dir.path().join("dead.trace"), DEAD_BLOCKS).unwrap();
    assert_holds(&expect(dir, "run dead.trace --subject counting", 2).err, &["operands [2]"]);
}

fn main() -> ExitCode {
    if std::env::var_os(AS_COMMAND).is_some() {
        return sidexit::cli::main(|harness| {
            harness.add_subject(Box::<TemplateJit>::default());
            harness.add_subject(Box::<Wrong>::default());
            harness.add_subject(Box::new(Counting));
        });
    }
    common::run_scenarios(&[
        ("a_right_subject_has_no_finding", a_right_subject_has_no_finding),
        ("a_wrong_subject_is_caught_and_minimized", a_wrong_subject_is_caught_and_minimized),
        ("an_op_that_a_subject_lacks_is_bad_input", an_op_that_a_subject_lacks_is_bad_input),
        ("a_subject_gets_no_unchecked_op", a_subject_gets_no_unchecked_op),
    ])
}
