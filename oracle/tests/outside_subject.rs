//! A compiler from outside gets campaigns, minimizing and reports, and a wrong one is caught.
//!
//! Workers are the running program, so with [`AS_COMMAND`] set this test is `sidexit` with more
//! subjects.

mod common;
#[path = "../examples/template_jit/compiler.rs"]
mod compiler;

use std::fs;
use std::process::ExitCode;

use compiler::TemplateJit;
use serde_json::json;
use sidexit::backend::Target;
use sidexit::backend::case::Settings;
use sidexit::backend::ir::{ExitId, LoopId, Opcode, Unit};
use sidexit::subject::{Refusal, Runtime, Subject, Support};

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

fn main() -> ExitCode {
    if std::env::var_os(AS_COMMAND).is_some() {
        return sidexit::cli::main(|harness| {
            harness.add_subject(Box::<TemplateJit>::default());
            harness.add_subject(Box::<Wrong>::default());
            harness.add_subject(Box::new(Counting));
        });
    }
    if std::env::args().any(|arg| arg == "--list") {
        return ExitCode::SUCCESS;
    }
    let dir = tempfile::tempdir().unwrap();
    let expect = |args: &str, status: i32| {
        let mut command = common::command_of(std::env::current_exe().unwrap(), dir.path(), args);
        let ran = common::finish(command.env(AS_COMMAND, "1"));
        assert_eq!(ran.status, status, "sidexit {args}\n{}{}", ran.out, ran.err);
        ran
    };

    let clean =
        expect("fuzz --json --subject template --target x86_64 --seed 1 --cases 1000", 0).json();
    assert_eq!(
        json!([clean["invalid"], clean["witnesses"]["unicorn"], clean["never_reached"]]),
        json!([0, 1000, []])
    );
    assert!(clean["ops_compiled"].as_u64().unwrap() > 30_000, "{clean}");
    println!("a right subject has no finding ... ok");

    let summary =
        expect("fuzz --json --subject wrong --target x86_64 --seed 1 --cases 1000 --out found", 1)
            .json();
    let [finding] = &summary["findings"].as_array().unwrap()[..] else { panic!("{summary}") };
    let path = finding["path"].as_str().unwrap();
    let text = fs::read_to_string(dir.path().join(path)).unwrap();
    assert!(finding["ops"].as_u64().unwrap() <= 5, "{text}");
    for part in ["set subject wrong", "bridge", "uint_le", "# in its own words"] {
        assert!(text.contains(part), "{text}");
    }
    expect(&format!("run {path}"), 1);
    expect(&format!("run {path} --subject template"), 0);
    expect("report found", 0);
    assert!(
        fs::read_to_string(dir.path().join("found/report.html"))
            .unwrap()
            .contains("the code from wrong is wrong")
    );
    assert!(
        common::sidexit(dir.path(), &format!("run {path}"))
            .err
            .contains("no subject is named wrong")
    );
    println!("a wrong subject is caught and minimized ... ok");

    fs::write(dir.path().join("xor.trace"), "[i0]\ni1 = int_xor(i0, 1)\nfinish(i1)\nrun main(2)\n")
        .unwrap();
    let refused = expect("run xor.trace --subject template", 2).err;
    assert!(
        refused.contains(
            "xor.trace:2:1: the case is invalid: the subject template does not support int_xor"
        ),
        "{refused}"
    );
    println!("an op that a subject lacks is bad input ... ok");

    fs::write(dir.path().join("dead.trace"), DEAD_BLOCKS).unwrap();
    let refused = expect("run dead.trace --subject counting", 2).err;
    assert!(refused.contains("operands [2]"), "{refused}");
    println!("a subject gets no unchecked op ... ok");
    ExitCode::SUCCESS
}
