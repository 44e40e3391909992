//! Each bug of another compiler gets about one file, and known bugs do not hide a new one.
//!
//! Workers are the running program, so this test is its own command: with [`BUGS`] set, it is
//! `sidexit` with a subject that has so many bugs.

mod common;
#[path = "../examples/template_jit/compiler.rs"]
mod compiler;

use std::collections::BTreeSet;
use std::fs;
use std::path::PathBuf;
use std::process::ExitCode;

use common::{Ran, assert_holds, command_of, finish};
use compiler::TemplateJit;
use serde_json::{Value, json};
use sidexit::backend::case::Settings;
use sidexit::backend::ir::{ExitId, LoopId, Op, Opcode, Unit};
use sidexit::subject::{Choice, Refusal, Runtime, Subject, Support};
use tempfile::TempDir;

/// The digits of the bugs that are on. With a `?`, the subject does not know its sources.
const BUGS: &str = "SIDEXIT_TEST_BUGS";
/// Set this for a longer campaign.
const CASES: &str = "SIDEXIT_TEST_CASES";
/// A file in the test's folder, which stands for the compiler's source if it is there.
const SOURCE: &str = "source";
const MODE: Choice = Choice { name: "mode", values: &[("plain", 2), ("fast", 1), ("small", 1)] };

struct Buggy {
    honest: TemplateJit,
    bugs: String,
    is_fast: bool,
    is_small: bool,
}

impl Buggy {
    fn miscompile(&self, op: &mut Op) {
        let has = |bug: char| self.bugs.contains(bug);
        let has_constant = op.args.iter().any(|arg| arg.constant().is_some());
        op.opcode = match op.opcode {
            Opcode::IntMul if has('1') => Opcode::IntAdd,
            Opcode::UintLe if has('2') => Opcode::IntLe,
            Opcode::UintGt if has('3') && self.is_fast => Opcode::IntGt,
            Opcode::IntGe if has('4') && has_constant => Opcode::IntGt,
            Opcode::IntEq if has('5') && self.is_fast && !has_constant => panic!("no registers"),
            Opcode::UintGe if has('6') && has_constant && self.is_fast => Opcode::IntGe,
            // Together these are one bug: a comparison loses its sign.
            Opcode::IntLt if has('a') && self.is_small => Opcode::UintLt,
            Opcode::IntLe if has('b') && self.is_small => Opcode::UintLe,
            Opcode::IntGt if has('c') && self.is_small => Opcode::UintGt,
            Opcode::IntGe if has('d') && self.is_small => Opcode::UintGe,
            right => right,
        };
    }

    fn miscompiled(&self, unit: &Unit) -> Unit {
        let mut unit = unit.clone();
        for op in &mut unit.ops {
            self.miscompile(op);
        }
        unit
    }
}

impl Subject for Buggy {
    fn name(&self) -> &'static str {
        "buggy"
    }

    fn version(&self, _: &Settings) -> Option<String> {
        Some("Buggy 7.1".into())
    }

    fn sources(&self, _: &Settings) -> Option<Vec<PathBuf>> {
        let source = Some(PathBuf::from(SOURCE)).filter(|source| source.exists());
        (!self.bugs.contains('?')).then(|| source.into_iter().collect())
    }

    fn support(&self) -> Support {
        let mut support = self.honest.support();
        support.options.push(MODE);
        support
    }

    fn reset(&mut self, settings: &Settings) {
        self.is_fast = MODE.value_in(settings) == "fast";
        self.is_small = MODE.value_in(settings) == "small";
        self.honest.reset(settings);
    }

    fn compile_loop(
        &mut self,
        runtime: &mut Runtime<'_>,
        id: LoopId,
        unit: &Unit,
    ) -> Result<(), Refusal> {
        let unit = self.miscompiled(unit);
        self.honest.compile_loop(runtime, id, &unit)
    }

    fn attach_bridge(
        &mut self,
        runtime: &mut Runtime<'_>,
        guard: ExitId,
        unit: &Unit,
    ) -> Result<(), Refusal> {
        let unit = self.miscompiled(unit);
        self.honest.attach_bridge(runtime, guard, &unit)
    }
}

fn sidexit(dir: &TempDir, bugs: &str, args: &str) -> Ran {
    finish(command_of(std::env::current_exe().unwrap(), dir.path(), args).env(BUGS, bugs))
}

#[track_caller]
fn fuzz(dir: &TempDir, bugs: &str, args: &str, status: i32) -> Vec<Value> {
    let args = format!("fuzz --json --subject buggy --target x86_64 {args}");
    let ran = sidexit(dir, bugs, &args);
    assert_eq!(ran.status, status, "sidexit {args}\n{}{}", ran.out, ran.err);
    ran.json()["findings"].as_array().unwrap().clone()
}

/// The bugs that are each enough to make a finding's case fail.
fn causes(dir: &TempDir, finding: &Value) -> String {
    let run = format!("run {}", finding["path"].as_str().unwrap());
    "123456".chars().filter(|bug| sidexit(dir, &bug.to_string(), &run).status == 1).collect()
}

fn five_bugs_get_a_file_each_and_a_sixth_stands_out(dir: &TempDir) {
    let cases: u64 = std::env::var(CASES).map_or(1000, |cases| cases.parse().unwrap());
    let five = fuzz(dir, "12345", &format!("--seed 1 --cases {cases} --out five"), 1);
    assert!((5..=7).contains(&five.len()), "{five:#?}");
    let found: BTreeSet<String> = five.iter().map(|finding| causes(dir, finding)).collect();
    assert_eq!(json!(found), json!(["1", "2", "3", "4", "5"]));
    let most_hits = five.iter().filter_map(|finding| finding["hits"].as_u64()).max().unwrap();
    // The first bug alone breaks a third of all cases. Some of those count for another.
    assert!(most_hits > cases / 5, "{five:#?}");

    let known = format!("--seed 2 --cases {cases} --known five/findings");
    let again = fuzz(dir, "12345", &known, 0);
    assert!(again.len() >= 5 && again.iter().all(|finding| finding["known"] == true));

    let mut six = fuzz(dir, "123456", &known, 1);
    six.retain(|finding| finding["known"] == false);
    let new: Vec<String> = six.iter().map(|finding| causes(dir, finding)).collect();
    assert_eq!(new, ["6"], "{six:#?}");
}

fn a_finding_says_where_it_fails_and_where_it_came_from(dir: &TempDir) {
    let found = fuzz(dir, "3", "--seed 9 --first --option mode=fast", 1);
    let finding = &found[0];
    let passes = ["plain", "small"];
    let mode = json!({ "option": "mode", "default": "plain", "fails": ["fast"], "passes": passes });
    assert_eq!(finding["options"], json!([mode]));
    assert_holds(finding["evidence"].as_str().unwrap(), &["uint_gt on x86_64 with mode=fast"]);
    let text = fs::read_to_string(dir.path().join(finding["path"].as_str().unwrap())).unwrap();
    let origin = format!(
        "case {} of seed 9, with sidexit {}, Buggy 7.1",
        finding["first_case"],
        env!("CARGO_PKG_VERSION")
    );
    assert_holds(&text, &[&origin, "mode: fails with fast; passes with plain, small"]);
}

fn a_bug_is_known_only_while_its_case_is_given_and_fails(dir: &TempDir) {
    let campaign = "--seed 1 --cases 60 --out c";
    fuzz(dir, "1", campaign, 1);
    fuzz(dir, "1", &format!("{campaign} --known c/findings"), 0);
    fuzz(dir, "1", campaign, 1);
    // The case passes without its bug, so it excuses nothing.
    fuzz(dir, "2", "--seed 1 --cases 100 --known c/findings", 1);
    let first = fuzz(dir, "12", "--seed 1 --first --known c/findings", 1);
    assert!(first.iter().any(|finding| causes(dir, finding) == "2"), "{first:#?}");
    assert_holds(&sidexit(dir, "1", "fuzz --known absent").err, &["cannot read absent"]);
}

fn a_planted_fault_can_be_known(dir: &TempDir) {
    let campaign = "fuzz --seed 1 --cases 300 --emulate-every 0 --fault cdq-for-cqo";
    common::expect(dir, &format!("{campaign} --out c"), 1);
    let again = common::expect(dir, &format!("{campaign} --known c/findings"), 0);
    assert_holds(&again.out, &[", known)"]);
    common::expect(dir, &format!("{campaign} --known c/findings --fault shift-mask-5"), 1);
}

/// A run of the build that has these bugs.
#[track_caller]
fn fuzz_build(dir: &TempDir, bugs: &str, args: &str, status: i32) -> Value {
    fs::write(dir.path().join(SOURCE), bugs).unwrap();
    let args = format!("fuzz --json --subject buggy --target x86_64 --seed 1 {args}");
    let ran = sidexit(dir, bugs, &args);
    assert_eq!(ran.status, status, "sidexit {args}\n{}{}", ran.out, ran.err);
    ran.json()
}

fn fixed(summary: &Value) -> Vec<bool> {
    let findings = summary["findings"].as_array().unwrap().iter();
    findings.map(|finding| finding["fixed"].as_bool().unwrap()).collect()
}

fn a_finding_is_fixed_by_a_build_and_comes_back_with_another(dir: &TempDir) {
    let campaign = "--cases 30 --out c";
    assert!(fixed(&fuzz_build(dir, "", campaign, 0)).is_empty());
    let broken = fuzz_build(dir, "1", campaign, 1);
    assert_eq!(json!([broken["cases"], broken["new_cases"]]), json!([60, 30]));
    assert_eq!(fixed(&broken), [false]);
    assert_eq!(fixed(&fuzz_build(dir, "1x", "--cases 0 --out c", 1)), [false]);

    assert_eq!(fixed(&fuzz_build(dir, "", campaign, 0)), [true]);
    assert_eq!(fuzz_build(dir, "", campaign, 0)["new_cases"], 0);
    assert_eq!(sidexit(dir, "", "report c").status, 0);
    assert_holds(&fs::read_to_string(dir.path().join("c/report.html")).unwrap(), &[">fixed<"]);
    assert_eq!(fixed(&fuzz_build(dir, "1", "--cases 0 --out c", 1)), [false]);

    // The folder can do without the file.
    let path = dir.path().join(broken["findings"][0]["path"].as_str().unwrap());
    fs::remove_file(&path).unwrap();
    assert_eq!(fixed(&fuzz_build(dir, "", campaign, 0)), [true]);

    // A fix for the one case is none for the bug.
    fs::write(&path, "[i0]\nfinish(i0)\nrun main(1)").unwrap();
    let back = fuzz_build(dir, "1", "--first --out c", 1);
    assert_eq!(fixed(&back), [false]);
    assert_eq!(causes(dir, &back["findings"][0]), "1");
}

fn a_merged_finding_is_fixed_only_if_it_is_in_each_shard(dir: &TempDir) {
    let shards = ["--shard 0/2 --cases 30 --out a", "--shard 1/2 --cases 280 --out b"];
    for shard in shards {
        fuzz_build(dir, "1", shard, 1);
    }
    let merge = || sidexit(dir, "", "merge a b --out all --json").json();
    fuzz_build(dir, "", shards[0], 0);
    let mixed = merge();
    assert_eq!(fixed(&mixed), [false]);
    assert_eq!(mixed["build"], Value::Null);
    assert_holds(&sidexit(dir, "", "merge a b --out all").out, &["different builds"]);

    let mended = fuzz_build(dir, "", shards[1], 0);
    let merged = merge();
    assert_eq!(fixed(&merged), [true]);
    assert_eq!(merged["build"], mended["build"]);
    assert_eq!(json!([merged["cases"], merged["build_cases"]]), json!([120, 60]));
}

fn a_subject_that_does_not_know_its_sources_is_always_tested_again(dir: &TempDir) {
    for _ in 0..2 {
        assert_eq!(fuzz_build(dir, "?", "--cases 5 --out c", 0)["new_cases"], 5);
    }
}

fn one_bug_in_four_ops_gets_one_file(dir: &TempDir) {
    let campaign = "--option mode=small --cases 150 --out c";
    let summary = fuzz_build(dir, "abcd", campaign, 1);
    let [found] = &summary["findings"].as_array().unwrap()[..] else { panic!("{summary:#}") };
    assert_eq!(found["variants"].as_array().unwrap().len(), 3, "{found:#}");

    // Its one file stands for all four, and for no bug in other ops.
    let known = fuzz(dir, "abcd", "--seed 2 --cases 300 --known c/findings", 0);
    assert!(found["path"].as_str().unwrap().ends_with(known[0]["known_as"].as_str().unwrap()));
    let mut new = fuzz(dir, "abcd23", "--seed 2 --cases 500 --known c/findings", 1);
    new.retain(|finding| finding["known"] == false);
    let new: BTreeSet<String> = new.iter().map(|finding| causes(dir, finding)).collect();
    assert_eq!(json!(new), json!(["2", "3"]));

    // Another shard meets them in another order.
    fuzz(dir, "abcd", "--option mode=small --seed 3 --cases 150 --out d", 1);
    let merged = sidexit(dir, "", "merge c d --out all --json").json();
    assert_eq!(merged["findings"].as_array().unwrap().len(), 1, "{merged:#}");

    // A variant that outlives the fix gets its own file, though no case is run.
    let run = format!("run {}", found["path"].as_str().unwrap());
    let others: String =
        "abcd".chars().filter(|bug| sidexit(dir, &bug.to_string(), &run).status == 0).collect();
    let half_fixed = fuzz_build(dir, &others[..1], "--option mode=small --cases 0 --out c", 1);
    assert_eq!(fixed(&half_fixed), [true, false]);
}

fn two_bugs_in_sibling_ops_stay_apart(dir: &TempDir) {
    assert_eq!(fuzz(dir, "ab", "--option mode=small --seed 1 --cases 150", 1).len(), 2);
}

fn main() -> ExitCode {
    if std::env::var_os(BUGS).is_some() {
        return sidexit::cli::main(|harness| {
            let bugs = std::env::var(BUGS).unwrap();
            let honest = TemplateJit::default();
            harness.add_subject(Box::new(Buggy { honest, bugs, is_fast: false, is_small: false }));
        });
    }
    common::run_scenarios(&[
        ("where_it_fails", a_finding_says_where_it_fails_and_where_it_came_from),
        ("known_while_given", a_bug_is_known_only_while_its_case_is_given_and_fails),
        ("a_planted_fault_can_be_known", a_planted_fault_can_be_known),
        ("fixed_and_back", a_finding_is_fixed_by_a_build_and_comes_back_with_another),
        ("fixed_in_each_shard", a_merged_finding_is_fixed_only_if_it_is_in_each_shard),
        ("unknown_sources", a_subject_that_does_not_know_its_sources_is_always_tested_again),
        ("one_bug_in_four_ops", one_bug_in_four_ops_gets_one_file),
        ("two_sibling_bugs", two_bugs_in_sibling_ops_stay_apart),
        ("five_bugs_and_a_sixth", five_bugs_get_a_file_each_and_a_sixth_stands_out),
    ])
}
