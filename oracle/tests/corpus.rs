//! Campaigns on mutants of a corpus.

mod common;

use std::fs;
use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::Stdio;

use common::{command, expect};
use serde_json::{Value, json};
use sidexit::backend::case::Case;
use sidexit::backend::ir::{Entry, Opcode};
use tempfile::TempDir;
use walkdir::WalkDir;

const FUZZ: &str = "fuzz --json --seed 1 --jobs 1 --emulate-every 50";

const COUNT: &str = "\
loop count [i0]
label(i0, descr=top)
i1 = int_add(i0, 1)
i2 = int_le(i1, 9)
guard_true(i2, descr=g1) [i1]
jump(i1, descr=top)
run count(2) => g1 [10]
";

const BOXED_ROOT: &str = "\
struct Box {x: f64}
loop root [f0]
p1 = new(descr=Box)
f2 = float_sqrt(f0)
setfield_gc(p1, f2, descr=Box.x)
finish(p1, descr=done)
run root(4.0)
";

const LANES: &str = "\
buffer b 32
loop lanes [v0: i16x8, i1]
v2: i16x8 = int_add(v0, 3, assume=nsw)
v3: i16x8 = vec_shuffle(v0, v2, <0, 9, 2, 11, 4, 13, 6, 15>)
raw_store(@b, 8, v3, descr=i16x8)
v4: i16 = atomic_add(@b, 8, 5)
i5 = int_sext(v4)
i6 = int_mul(i5, i1)
guard_true(i6, descr=zero) [v2]
finish(v3, i6, descr=done)
run lanes(<1, 2, 3, 4, 5, 6, 7, 8>, 7)
";

#[track_caller]
fn refused(dir: &TempDir, args: &str, cause: &str) {
    let error = expect(dir, args, 2).err;
    assert!(error.contains(cause), "{cause:?} is not in {error:?}");
}

fn write(dir: &TempDir, folder: &str, cases: &[impl AsRef<[u8]>]) {
    fs::create_dir_all(dir.path().join(folder)).unwrap();
    for (index, case) in cases.iter().enumerate() {
        fs::write(dir.path().join(format!("{folder}/{index}.trace")), case).unwrap();
    }
}

fn with_corpus(cases: &[impl AsRef<[u8]>]) -> TempDir {
    let dir = TempDir::new().unwrap();
    write(&dir, "corpus", cases);
    dir
}

fn stored_cases() -> Vec<Vec<u8>> {
    let entries = WalkDir::new(Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/cases"))
        .into_iter()
        .flatten();
    entries
        .filter(|entry| entry.file_type().is_file())
        .map(|entry| fs::read(entry.path()).unwrap())
        .collect()
}

fn mutants(dir: &TempDir, folder: &str, count: usize) -> Vec<Case> {
    let mutant =
        |index| expect(dir, &format!("gen --seed 1 --index {index} --corpus {folder}"), 0).out;
    (0..count).map(|index| Case::parse(&mutant(index)).unwrap()).collect()
}

fn totals(dir: &TempDir, out: &str) -> Value {
    let state: Value =
        serde_json::from_slice(&fs::read(dir.path().join(out).join("campaign.json")).unwrap())
            .unwrap();
    state["totals"].clone()
}

fn has(case: &Case, opcode: Opcode) -> bool {
    case.units().flat_map(|(_, unit)| &unit.ops).any(|op| op.opcode == opcode)
}

#[test]
fn only_the_seed_the_index_and_the_content_decide_a_case() {
    let mut cases = stored_cases();
    let dir = with_corpus(&cases);
    cases.reverse();
    cases.push(cases[0].clone());
    write(&dir, "renamed", &cases);
    assert_eq!(mutants(&dir, "corpus", 5), mutants(&dir, "renamed", 5));

    expect(&dir, &format!("{FUZZ} --corpus corpus --cases 600 --out whole"), 0);
    expect(&dir, &format!("{FUZZ} --corpus corpus --cases 100 --shard 0/2 --out a"), 0);
    expect(
        &dir,
        &format!(
            "{} --corpus renamed --cases 600 --shard 0/2 --out a",
            FUZZ.replace("jobs 1", "jobs 2")
        ),
        0,
    );
    expect(&dir, &format!("{FUZZ} --corpus renamed --cases 600 --shard 1/2 --out b"), 0);
    expect(&dir, "merge a b --out joined", 0);
    assert_eq!(totals(&dir, "whole"), totals(&dir, "joined"));
}

#[test]
fn mutants_are_valid_and_run() {
    let dir = with_corpus(&stored_cases());
    let generated: Vec<String> =
        (0..30).map(|seed| expect(&dir, &format!("gen --seed {seed}"), 0).out).collect();
    write(&dir, "corpus/generated", &generated);
    let summary = expect(&dir, &format!("{FUZZ} --corpus corpus --cases 1000 --out out"), 0).json();
    assert_eq!((&summary["invalid"], &summary["witnesses"]["native"]), (&json!(0), &json!(1000)));
    assert!(
        2 * summary["ops_reached"].as_u64().unwrap() > summary["ops_compiled"].as_u64().unwrap(),
        "{summary}"
    );
}

#[test]
fn mutants_differ_expect_nothing_and_hold_splices() {
    let mutants = mutants(&with_corpus(&[COUNT, BOXED_ROOT]), "corpus", 60);
    let count = |holds: &dyn Fn(&Case) -> bool| mutants.iter().filter(|case| holds(case)).count();
    assert!(
        count(&|case| mutants.iter().filter(|other| other.steps == case.steps).count() == 1) > 50
    );
    assert!(count(&|case| !case.settings.options.registers.is_empty()) > 30);
    assert_eq!(count(&|case| case.runs().any(|run| run.expect.is_some())), 0);
    assert!(
        count(&|case| case.runs().any(|run| ![2.into(), 4.0.into()].contains(&run.args[0]))) > 5
    );
    assert!(count(&|case| has(case, Opcode::Jump) && has(case, Opcode::SetfieldGc)) > 3);
}

#[test]
fn a_slice_has_the_setup_and_the_answers_of_its_run_and_little_else() {
    let group = |n: usize| {
        format!(
            "struct S{n} {{next: ref}}\nobject a{n} S{n}\nfunction get{n}\n\
             loop fill{n} []\np0 = new(descr=S{n})\nsetfield_gc(@a{n}, p0, descr=S{n}.next)\n\
             finish()\nrun fill{n}()\n\
             loop walk{n} []\np0 = call(@get{n})\np1 = getfield_gc(p0, descr=S{n}.next)\n\
             {}finish(p1)\n",
            format!("guard_subclass(p1, S{n}) [p0]\n").repeat(250)
        )
    };
    let runs = (0..8).map(|n| format!("answers get{n} [@a{n}]\nrun walk{n}()\n"));
    let dir = with_corpus(&[(0..8).map(group).chain(runs).collect::<String>()]);
    let mutants = mutants(&dir, "corpus", 10);
    assert!(mutants.iter().all(|case| case.op_count() < 500 && case.steps.len() < 20));
    // Without its setup or its answers a walk would be invalid, and left out.
    let runs_a_walk = |case: &&Case| {
        case.runs()
            .any(|run| case.unit(Entry::Loop(run.target)).is_some_and(|unit| unit.ops.len() > 200))
    };
    let walks: Vec<&Case> =
        mutants.iter().filter(|case| has(case, Opcode::GuardSubclass)).collect();
    assert!(walks.len() > 5 && walks.iter().all(runs_a_walk));
}

#[test]
fn a_fault_that_the_corpus_misses_is_found_in_a_mutant_and_minimized() {
    let dir = with_corpus(&[COUNT, BOXED_ROOT]);
    expect(&dir, "run corpus --fault cdq-for-cqo", 0);
    let summary = expect(
        &dir,
        &format!("{FUZZ} --corpus corpus --fault cdq-for-cqo --first --cases 50000"),
        1,
    )
    .json();
    let finding = &summary["findings"][0];
    assert!(finding["stage"] == "emit" && finding["ops"].as_u64().unwrap() <= 4, "{finding}");
    let path = finding["path"].as_str().unwrap();
    expect(&dir, &format!("run {path} --fault cdq-for-cqo"), 1);
    expect(&dir, &format!("run {path}"), 0);

    let first =
        expect(&dir, &format!("gen --seed 1 --index {} --corpus corpus", finding["first_case"]), 0);
    write(&dir, "first", &[first.out]);
    expect(&dir, "run first --fault cdq-for-cqo", 1);
}

#[test]
fn a_folder_keeps_to_its_corpus() {
    let dir = with_corpus(&[COUNT]);
    write(&dir, "other", &[BOXED_ROOT]);
    expect(&dir, &format!("{FUZZ} --cases 10 --corpus corpus --out a"), 0);
    refused(
        &dir,
        &format!("{FUZZ} --cases 20 --corpus other --out a"),
        ", not of mutants of the corpus ",
    );
    refused(&dir, &format!("{FUZZ} --cases 20 --out a"), ", not of generated cases");
    expect(&dir, "fuzz --seed 2 --jobs 1 --emulate-every 50 --cases 10 --corpus other --out b", 0);
    refused(&dir, "merge a b --out all", "b holds mutants of the corpus ");
}

#[test]
fn a_corpus_that_changes_ends_the_campaign() {
    let dir = with_corpus(&[COUNT]);
    // The fault crashes code, after which a new worker starts and reads the corpus.
    let args = format!("{FUZZ} --corpus corpus --fault call-misaligned --time 120");
    let mut child =
        command(dir.path(), &args).stdout(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap();
    let mut notes = BufReader::new(child.stderr.take().unwrap()).lines().map(Result::unwrap);
    notes.next().unwrap();
    write(&dir, "corpus", &[BOXED_ROOT]);
    let last = notes.last().unwrap();
    assert_eq!(child.wait().unwrap().code(), Some(2));
    assert!(last.contains("the corpus corpus has changed"), "{last}");
}

#[test]
fn bad_input_is_refused_before_the_campaign_starts() {
    let dir = TempDir::new().unwrap();
    write(&dir, "empty", &[""; 0]);
    write(&dir, "idle", &["[i0]\nfinish(i0)\n"]);
    write(&dir, "placed", &["buffer b 8\n[]\ni1 = int_neg(@b)\nfinish(i1)\nrun main()\n"]);
    write(&dir, "unparsed", &[COUNT, "[i0]\n  i1 = int_frob(i0)\n"]);
    write(&dir, "invalid", &[COUNT, "[p0]\n  i1 = strlen(p0)\nfinish(i1)\nrun main(null)\n"]);
    for (folder, cause) in [
        ("missing", "cannot read missing"),
        ("empty", "empty holds no .trace file"),
        ("idle", "idle holds no case with a run"),
        ("placed", "depends on where a buffer lies"),
        ("unparsed", "unparsed/1.trace:2:8: "),
        ("invalid", "invalid/1.trace:2:3: the case is invalid"),
    ] {
        refused(&dir, &format!("{FUZZ} --cases 1 --corpus {folder} --out out"), cause);
        refused(&dir, &format!("gen --seed 1 --corpus {folder}"), cause);
    }
    assert!(!dir.path().join("out").exists());
}

#[test]
fn mutants_keep_to_what_the_subject_supports() {
    let dir = with_corpus(&[COUNT, BOXED_ROOT, LANES]);
    for (subject, cases) in [("sidexit", 500), ("cranelift", 100)] {
        let args =
            format!("{FUZZ} --corpus corpus --subject {subject} --cases {cases} --out {subject}");
        assert_eq!(expect(&dir, &args, 0).json()["invalid"], 0);
    }
    // Our back end has no vectors, and still gets the ops that used their results.
    let mutants = mutants(&with_corpus(&[LANES]), "corpus", 10);
    assert!(mutants.iter().filter(|case| has(case, Opcode::IntMul)).count() > 3);
}

#[test]
fn a_corpus_of_which_the_subject_can_run_nothing_is_refused() {
    let narrow = "[v0: i8]\nbranch v0 ? out() : out()\nblock out()\nfinish()\nrun main(1)\n";
    let dir = with_corpus(&[narrow]);
    let cause = "needs something that the subject does not support";
    refused(&dir, &format!("{FUZZ} --cases 1 --corpus corpus --out out"), cause);
    refused(&dir, "gen --seed 1 --corpus corpus", cause);
}
