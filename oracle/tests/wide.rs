//! Version 2 of the IR from end to end: the cases in `wide/`, what makes a run invalid, and what
//! a subject is handed.

mod common;

use std::fs;
use std::path::{Path, PathBuf};

use serde_json::json;
use sidexit::backend::Target;
use sidexit::backend::case::{Case, Settings, Step};
use sidexit::backend::ir::{ExitId, LoopId, Opcode, Promises, Signature, Type, Unit};
use sidexit::subject::{Refusal, Runtime, Subject, Support};
use sidexit::{Config, Harness, Symptom, Verdict, fuzzing};

struct Sample {
    path: PathBuf,
    case: Case,
}

fn samples() -> Vec<Sample> {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/wide");
    let mut paths: Vec<PathBuf> =
        fs::read_dir(folder).unwrap().map(|it| it.unwrap().path()).collect();
    paths.sort();
    let read = |path: PathBuf| match Case::parse(&fs::read_to_string(&path).unwrap()) {
        Ok(case) => Sample { path, case },
        Err(error) => panic!("{}:{error}", path.display()),
    };
    paths.into_iter().map(read).collect()
}

/// One case for each loop, so that a subject is given all those that it can take.
fn pieces(case: &Case) -> Vec<Case> {
    let is_loop = |step: &Step| matches!(step, Step::Loop { .. });
    let (declarations, rest) = case.steps.split_at(case.steps.iter().position(is_loop).unwrap());
    let piece = |steps: &[Step]| {
        let mut piece = case.clone();
        piece.steps = [declarations, steps].concat();
        piece
    };
    rest.chunk_by(|_, next| !is_loop(next)).map(piece).collect()
}

fn harness(subject: &str, target: Target) -> Harness {
    let mut config = Config::default();
    config.subject = Some(subject.into());
    config.target = Some(target);
    config.max_steps = 10_000;
    Harness::new(config).unwrap()
}

fn interpreted(text: &str) -> Verdict {
    harness("none", Target::X86_64).check(&Case::parse(text).unwrap()).verdict
}

#[test]
fn the_interpreter_gives_the_expected_values() {
    let mut harness = harness("none", Target::X86_64);
    for Sample { path, case } in samples() {
        assert!(case.runs().all(|run| run.expect.is_some()), "{}", path.display());
        assert_eq!(harness.check(&case).verdict, Verdict::Agreed, "{}", path.display());
    }
}

#[test]
fn the_cases_hold_every_new_op_and_every_promise() {
    let samples = samples();
    let units = samples.iter().flat_map(|sample| sample.case.units());
    let ops: Vec<_> = units.flat_map(|(_, unit)| &unit.ops).collect();
    for &opcode in Opcode::ALL {
        let uses = || ops.iter().filter(|op| op.opcode == opcode);
        assert!(opcode.is_version_1() || uses().next().is_some(), "{}", opcode.name());
        let promised = uses().fold(Promises::NONE, |all, op| all | op.promises);
        assert_eq!(promised, opcode.info().promises, "{}", opcode.name());
    }
}

/// Each piece must pass, unless the subject declares that it lacks something in it.
fn replay_on(subject: &str, targets: &[Target]) {
    for &target in targets {
        let mut harness = harness(subject, target);
        let mut passed = 0;
        for Sample { path, case } in samples() {
            for piece in pieces(&case) {
                match harness.check(&piece).verdict {
                    Verdict::Agreed => passed += 1,
                    Verdict::Invalid { cause, .. } if cause.contains("does not support") => {}
                    verdict => panic!("{} on {target}: {verdict}\n{piece}", path.display()),
                }
            }
        }
        assert!(passed >= 90, "only {passed} pieces suit {subject} on {target}");
    }
}

#[test]
fn our_back_end_gives_them_wherever_it_can() {
    replay_on("sidexit", Target::ALL);
}

#[cfg(feature = "cranelift")]
#[test]
fn cranelift_gives_them_wherever_it_can() {
    replay_on("cranelift", Target::ALL);
}

#[test]
fn llvm_gives_them() {
    replay_on("llvm", Target::EVERY);
}

#[test]
fn the_cases_survive_printing_and_renumbering() {
    for Sample { path, mut case } in samples() {
        assert_eq!(Case::parse(&case.to_string()).as_ref(), Ok(&case), "{}", path.display());
        case.renumber();
        assert_eq!(Case::parse(&case.to_string()).as_ref(), Ok(&case), "{}", path.display());
    }
}

#[test]
fn damaged_text_gives_a_located_error_or_a_case_that_can_be_run() {
    let mut texts = Vec::new();
    for Sample { case, .. } in samples() {
        for piece in pieces(&case).iter().take(8) {
            // A few runs are enough, and leave more of the damage to the ops.
            let text = piece.to_string();
            let end = text.match_indices("\nrun ").nth(2).map_or(text.len(), |(at, _)| at);
            texts.push(text[..end].to_string());
        }
    }
    let is_in_word = |c: char| c.is_alphanumeric() || "_-.".contains(c);
    let words: Vec<&str> = texts.iter().flat_map(|text| text.split(|c| !is_in_word(c))).collect();
    let marks = ["<", ">", ":", ",", "+", "_i8", "_f32x4", "é", "<1, 2>_i64x2", "assume=nsw"];
    let mut rng = fastrand::Rng::with_seed(1);
    let mut harness = harness("none", Target::X86_64);
    let mut parsed = 0;
    for _ in 0..5000 {
        let mut text = rng.choice(&texts).unwrap().clone();
        let at = rng.usize(..text.len());
        let start = text[..at].trim_end_matches(is_in_word).len();
        let end = text.len() - text[at..].trim_start_matches(is_in_word).len();
        match rng.u8(..6) {
            0 => text.truncate(at),
            1 => text.insert_str(end, rng.choice(marks).unwrap()),
            2 => text.replace_range(start..end, rng.choice(marks).unwrap()),
            3 => text.replace_range(start..end, rng.choice(Opcode::ALL).unwrap().name()),
            _ => text.replace_range(start..end, rng.choice(&words).unwrap()),
        }
        fuzzing::parser(text.as_bytes());
        if let Ok(case) = Case::parse(&text) {
            harness.check(&case);
            parsed += 1;
        }
    }
    assert!(parsed > 250, "{parsed}");
}

/// The last line of `ops` must make the run invalid.
#[track_caller]
fn refuses(ops: &str, why: &str) {
    let text = format!("buffer b 16\nbuffer odd 9\n[]\n{ops}\nfinish()\nrun main()");
    let Verdict::Invalid { line, cause } = interpreted(&text) else { panic!("{ops} is accepted") };
    assert!(cause.contains(why), "{ops}: {cause}");
    assert_eq!(line as usize, 3 + ops.lines().count(), "{ops}");
}

#[test]
fn a_broken_promise_makes_the_run_invalid() {
    refuses("v0: i8 = int_add(127, 1, assume=nsw+nuw)", "int_add(127, 1) breaks the promise nsw");
    for op in [
        "i0 = int_div(1, 0, assume=in_range)",
        "w0 = int_rshift(8, 32, assume=in_range)",
        "v0: i128 = int_abs(0x80000000000000000000000000000000, assume=in_range)",
        "v0: i8x2 = uint_div(4, <2, 0>, assume=in_range)",
        "v0: i8 = vec_get(0_i8x4, 4, assume=in_range)",
        "v0: i8x4 = vec_set(0, -1, 0, assume=in_range)",
        "v0: i8 = float_to_int_sat(128.0, assume=in_range)",
        "v0: i8 = float_to_int_sat(-129.0, assume=in_range)",
        "v0: i8 = float_to_uint_sat(256.0, assume=in_range)",
        "v0: i8 = float_to_uint_sat(-1.0, assume=in_range)",
        "v0: i8x2 = float_to_int_sat(<0.0, nan>_f32x2, assume=in_range)",
        "v0: i128 = float_to_uint_sat(inf_s, assume=in_range)",
        "i0 = cast_float_to_int(9223372036854775808.0, assume=in_range)",
        "w0 = float_to_word32(2147483648.0, assume=in_range)",
    ] {
        refuses(op, "breaks the promise in_range");
    }
}

#[test]
fn the_bits_of_a_made_nan_stay_hidden_in_any_lane() {
    let made = "v0: f32x2 = float_floor(<1.5, nan>)\nv1: f32x2 = vec_shuffle(v0, v0, <3, 0>)\n\
                v2: f32x2 = select(<1, 0>_i1x2, v1, 0.0)\nv3: f32x2 = float_copysign(v2, 1.0)\n\
                label(v3, descr=L)\ns4 = vec_get(v3, 0)";
    for exposing in [
        "i5 = bitcast(v3)",
        "w5 = bitcast(s4)",
        "v5: f32x2 = float_copysign(1.0, v3)",
        "raw_store(@b, 0, v3, descr=f32x2)",
        "v5: f32x4 = vec_splat(s4)\nraw_store(@b, 0, v5, descr=f32x4)",
    ] {
        refuses(&format!("{made}\n{exposing}"), "exposes the bits");
    }
    for arithmetic in ["min(nan, 1.0)", "max(1.0, nan)", "nearest(nan)", "fma(inf, 0.0, 1.0)"] {
        refuses(&format!("f0 = float_{arithmetic}\ni1 = bitcast(f0)"), "exposes the bits");
    }
}

#[test]
fn a_misaligned_atomic_or_an_access_past_a_buffer_is_invalid() {
    refuses("v0: i16 = atomic_add(@b, 1, 1)", "not aligned to its 2 bytes");
    refuses("i0 = atomic_cas(@b, 4, 0, 1)", "not aligned to its 8 bytes");
    refuses("i0 = atomic_or(@odd, 1, 1)\ni1 = atomic_or(@odd, 0, 1)", "not aligned");
    refuses("w0 = atomic_swap(@b, 16, 1)", "within one buffer");
    refuses("v0: i8x16 = raw_load(@b, 1, descr=i8x16)", "within one buffer");
    refuses("raw_store(@b, 0, 0, descr=i64x4)", "within one buffer");
}

#[test]
fn an_expectation_of_a_wide_value_can_be_unmet() {
    let run = |expected: &str| {
        interpreted(&format!(
            "[]\nfinish(-1_i128, <nan, 1.0>_f64x2, descr=done)\nrun main() => done [{expected}]"
        ))
    };
    assert_eq!(run("-1, <nan, 1.0>"), Verdict::Agreed);
    for wrong in [
        "0xffffffffffffffff, _",
        "-1_i127, _",
        "-1_i, _",
        "_, nan",
        "_, <nan, -1.0>",
        "_, <nan(0x7ff8000000000001), 1.0>",
    ] {
        let symptom = run(wrong).finding().map(|finding| finding.symptom);
        assert_eq!(symptom, Some(Symptom::UnmetExpectation), "{wrong}");
    }
}

#[test]
fn the_command_prints_wide_values_and_locates_bad_ones() {
    let dir = tempfile::tempdir().unwrap();
    let run = |ops: &str, flags: &str, status: i32| {
        let text = format!("[v0: i16x2]\n{ops}\nrun main(<6, 0xffff>)");
        fs::write(dir.path().join("a.trace"), text).unwrap();
        common::expect(&dir, &format!("run a.trace --subject none {flags}"), status)
    };
    let ran = run("v1: i1 = int_eq(1, 1)\nfinish(v0, v1, -5_i128)", "--json", 0);
    assert_eq!(ran.json()["cases"][0]["runs"][0]["values"], json!(["<6, -1>", "-1", "-5"]));
    for (op, place) in [
        ("v1: i129 = int_zext(1)", "a.trace:2:5"),
        ("v1: i16x3 = int_neg(v0)", "a.trace:2:5"),
        ("v1: i16x2 = int_add(v0, <1, 70000>)", "a.trace:2:29"),
        ("v1: i16x2 = int_neg(v0, assume=exact)", "a.trace:2:32"),
        ("v1: i16x2 = int_neg(v0, assume=nuw)", "a.trace:2:1"),
    ] {
        let ran = run(&format!("{op}\nfinish()"), "", 2);
        assert!((ran.out + &ran.err).contains(place), "{op}: {}", ran.err);
    }
}

const HANDED: &str = "it was handed the unit";

/// Declares some support, and compiles nothing.
struct Declaring(Support);

impl Subject for Declaring {
    fn name(&self) -> &'static str {
        "declaring"
    }

    fn support(&self) -> Support {
        self.0.clone()
    }

    fn reset(&mut self, _: &Settings) {}

    fn compile_loop(&mut self, _: &mut Runtime<'_>, _: LoopId, _: &Unit) -> Result<(), Refusal> {
        Err(Refusal::limit(HANDED))
    }

    fn attach_bridge(&mut self, _: &mut Runtime<'_>, _: ExitId, _: &Unit) -> Result<(), Refusal> {
        Err(Refusal::limit(HANDED))
    }
}

/// What the harness says of a loop that holds `op`, for a subject with this support.
#[track_caller]
fn says(support: &Support, op: &str, expected: &str) {
    let mut harness = harness("declaring", Target::X86_64);
    harness.add_subject(Box::new(Declaring(support.clone())));
    let case = Case::parse(&format!("buffer b 8\n[i0]\n{op}\nfinish()\nrun main(1)")).unwrap();
    let verdict = harness.check(&case).verdict.to_string();
    assert!(verdict.contains(expected), "{op}: {verdict}");
}

#[test]
fn a_subject_of_the_first_release_is_handed_nothing_new() {
    let mut support = Support::everything(Target::X86_64);
    support.ops = Opcode::ALL.into();
    says(&support, "i1 = int_lt(i0, 1)", HANDED);
    says(&support, "i1 = int_min(i0, 1)", "does not support int_min");
    says(&support, "w1 = int_lt(i0, 1)", "does not support int_lt(i64, i64) -> i32");
    says(&support, "w1 = raw_load(@b, 0, descr=i32)", "does not support raw_load(i64, i64) -> i32");
    says(&support, "i1 = int_add(i0, 1, assume=nsw)", "does not support assume=nsw");
    says(&support, "guard_true(i0) [1_i8]", "does not support the type i8");
}

#[test]
fn a_subject_states_signatures_and_the_promises_that_they_require() {
    let takes = |signature: Signature| match signature.opcode {
        Opcode::IntDiv => Some(Promises::IN_RANGE),
        _ => (signature.result != Some(Type::I32)).then_some(Promises::NONE),
    };
    let mut support = Support::everything(Target::X86_64);
    support.ops.retain(|opcode| !matches!(opcode, Opcode::IntDiv | Opcode::IntMul));
    let support = support.with_version_2(|ty| ty == Type::I8, takes);
    assert_eq!(support.wide_types(), [Type::I8]);
    says(&support, "v1: i8 = int_lt(i0, 1)", HANDED);
    says(&support, "w1 = int_add(1, 1, assume=nsw)", HANDED);
    says(&support, "i1 = int_div(i0, 1, assume=exact+in_range)", HANDED);
    says(&support, "i1 = int_div(i0, 1, assume=exact)", "-> i64 without assume=in_range");
    says(&support, "i1 = int_mul(i0, 1)", "does not support int_mul");
    says(&support, "w1 = int_lt(i0, 1)", "does not support int_lt(i64, i64) -> i32");
    says(&support, "v1: i16 = int_trunc(i0)", "does not support the type i16");
}
