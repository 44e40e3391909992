//! Seeded properties of the generator, the text format, the back end and its verifier.

mod common;

use std::cell::RefCell;

use proptest::prelude::*;
use proptest::strategy::ValueTree;
use proptest::test_runner::{Config as ProptestConfig, RngAlgorithm, TestRng, TestRunner};
use sidexit::backend::Target;
use sidexit::backend::case::{Case, Expected};
use sidexit::backend::ir::{Opcode, Promises, Signature, Type};
use sidexit::strategies::{self, Cell, OperandForm, Sample, SignatureCell};
use sidexit::subject::Support;
use sidexit::{Config, Generator, Harness, Verdict, Witness, fuzzing};

fn runner(cases: u32) -> TestRunner {
    let config = ProptestConfig {
        cases,
        failure_persistence: None,
        max_shrink_iters: 2000,
        ..ProptestConfig::default()
    };
    TestRunner::new_with_rng(config, TestRng::deterministic_rng(RngAlgorithm::ChaCha))
}

fn harness_for(subject: &str) -> Harness {
    let mut config = Config::default();
    config.subject = Some(subject.into());
    Harness::new(config).unwrap()
}

fn every_cell_agrees_and_takes_its_exit(target: Target) {
    let mut config = Config::default();
    config.target = Some(target);
    let mut harness = Harness::new(config).unwrap();
    let mut runner = runner(1);
    let cells = Cell::all();
    let mut witnesses = vec![Witness::Interpreter, Witness::Native, Witness::Unicorn];
    witnesses.retain(|&witness| witness != Witness::Native || target == Target::HOST);
    assert!(cells.len() > 15_000);
    for cell in cells {
        let sample = cell.cases().new_tree(&mut runner).unwrap().current();
        let report = harness.check(&sample.case);
        assert_eq!(report.verdict, Verdict::Agreed, "{sample:?}");
        let exit = if cell.passes { "passed" } else { "failed" };
        assert!(report.runs.iter().all(|run| run.exit == exit), "{sample:?}");
        assert_eq!(report.runs[0].witnesses, witnesses);
    }
}

#[test]
fn the_matrix_holds_on_x86_64() {
    every_cell_agrees_and_takes_its_exit(Target::X86_64);
}

#[test]
fn the_matrix_holds_on_aarch64() {
    every_cell_agrees_and_takes_its_exit(Target::Aarch64);
}

#[test]
fn the_matrix_catches_a_planted_fault() {
    let mut config = Config::default();
    config.faults.push("shift-mask-5".into());
    let harness = RefCell::new(Harness::new(config).unwrap());
    let shifts = strategies::matrix(|cell| cell.op.name() == "int_lshift");
    let result = runner(500).run(&shifts, |sample| {
        prop_assert_eq!(harness.borrow_mut().check(&sample.case).verdict, Verdict::Agreed);
        Ok(())
    });
    assert!(result.unwrap_err().to_string().contains("int_lshift"));
}

/// The property of docs/properties.md, with as many cases as proptest runs by default.
#[test]
fn the_property_over_divisions_always_meets_two_extremes_at_once() {
    let mut config = Config::default();
    config.faults.push("mod-min-by-minus-one".into());
    let harness = RefCell::new(Harness::new(config).unwrap());
    let divisions = [Opcode::IntDiv, Opcode::IntMod, Opcode::UintDiv, Opcode::UintMod];
    let samples = strategies::matrix(|cell| divisions.contains(&cell.op));
    for seed in 0..30 {
        let config = ProptestConfig {
            failure_persistence: None,
            max_shrink_iters: 0,
            ..ProptestConfig::default()
        };
        let rng = TestRng::from_seed(RngAlgorithm::ChaCha, &[seed; 32]);
        let result = TestRunner::new_with_rng(config, rng).run(&samples, |sample| {
            prop_assert_eq!(harness.borrow_mut().check(&sample.case).verdict, Verdict::Agreed);
            Ok(())
        });
        assert!(result.unwrap_err().to_string().contains("int_mod"), "seed {seed}");
    }
}

#[test]
fn generated_cases_are_valid_and_agree() {
    let harness = RefCell::new(Harness::new(Config::default()).unwrap());
    let agrees = |sample: strategies::Sample| {
        prop_assert_eq!(harness.borrow_mut().check(&sample.case).verdict, Verdict::Agreed);
        Ok(())
    };
    runner(2000).run(&strategies::cases(), agrees).unwrap();
}

#[test]
fn any_bytes_make_a_valid_case() {
    let few = proptest::collection::vec(prop_oneof![Just(0u8), Just(255), any::<u8>()], 0..200);
    let agrees = |bytes: Vec<u8>| {
        fuzzing::case_from(&bytes)
            .validate()
            .map_err(|error| TestCaseError::fail(error.to_string()))?;
        fuzzing::differential(&bytes);
        fuzzing::allocator(&bytes);
        Ok(())
    };
    runner(500).run(&few, agrees).unwrap();
}

#[test]
fn parsing_a_printed_case_gives_it_back() {
    let survives = |mut sample: strategies::Sample| {
        sample.case.renumber();
        prop_assert_eq!(Case::parse(&sample.case.to_string()), Ok(sample.case));
        Ok(())
    };
    runner(2000).run(&strategies::cases(), survives).unwrap();
}

#[test]
fn constants_keep_their_bits_in_text() {
    let mut harness = Harness::new(Config::default()).unwrap();
    let mut runner = runner(1);
    for ty in [Type::I64, Type::I32, Type::F64, Type::F32].repeat(200) {
        let constant = strategies::constants(ty).new_tree(&mut runner).unwrap().current();
        let letter = ty.letter();
        let case = Case::parse(&format!(
            "[{letter}0]\nfinish({letter}0, descr=done)\nrun main({constant}) => done [{constant}]"
        ))
        .unwrap();
        assert_eq!(case.runs().next().unwrap().args, [constant.into()]);
        assert_eq!(harness.check(&case).verdict, Verdict::Agreed);
    }
}

#[test]
fn damaged_text_gives_a_case_or_a_located_error() {
    let mut rng = fastrand::Rng::with_seed(1);
    let mut generators = [Generator::new(), harness_for("none").generator().unwrap()];
    for index in 0..3000 {
        let case = generators[index % 2].numbered(2, index as u64, Some(12));
        let mut text = case.to_string().into_bytes();
        let at = rng.usize(..text.len());
        let from = rng.usize(..text.len());
        match rng.u8(..4) {
            0 => text.truncate(at),
            1 => text[at] = text[from],
            2 => drop(text.drain(at..text.len().min(at + rng.usize(..30)))),
            // Mostly a width, a number of lanes or a constant.
            _ => {
                if let Some(digit) = text[at..].iter_mut().find(|byte| byte.is_ascii_digit()) {
                    *digit = rng.u8(b'0'..=b'9');
                }
            }
        }
        fuzzing::parser(&text);
    }
}

#[test]
fn a_case_depends_on_its_seed_and_index_alone() {
    let mut used = Generator::new();
    let earlier = used.numbered(7, 1, None);
    assert_eq!(used.numbered(7, 2, None), Generator::new().numbered(7, 2, None));
    assert_ne!(earlier, used.numbered(8, 1, None));
}

#[test]
fn the_reducer_keeps_only_the_answer_that_matters() {
    let text = "struct A {}\nobject e A\nfunction f\nfunction unused\nanswers unused [1, 2]\n\
                answers f [3, raise @e, 0x4000000, 4]\n\
                []\ni0 = call(@f)\nfinish(i0)\nrun main()\nrun main()\nrun main()";
    let mut harness = Harness::new(Config::default()).unwrap();
    let reduced = sidexit::reduce(&Case::parse(text).unwrap(), 1000, |case| {
        let is_large = |value: &String| value.parse::<i64>().is_ok_and(|value| value >= 1000);
        let gives_a_large_value =
            harness.check(case).runs.iter().any(|run| run.values.iter().any(is_large));
        Some(gives_a_large_value && case.to_string().contains("call("))
    });
    let text = reduced.to_string();
    let answers: Vec<&str> = text.lines().filter(|line| line.starts_with("answers")).collect();
    assert!(matches!(answers[..], [only] if only.ends_with(" [1024]")), "{text}");
}

#[test]
fn no_corrupted_allocation_that_the_verifier_accepts_is_wrong() {
    let tally = common::corrupt::corrupt_allocations(5000, true);
    assert_eq!(tally.escaped, [""; 0]);
    assert!(tally.rejected > 2500 && tally.harmless > 100, "{tally:?}");
}

/// Checks every `stride`-th cell, and gives how many there are.
fn signature_cells_agree(subject: &str, stride: usize) -> usize {
    let mut harness = harness_for(subject);
    let mut runner = runner(1);
    let cells = SignatureCell::all(&harness.configured_support().unwrap());
    for cell in cells.iter().step_by(stride) {
        let sample = cell.cases().new_tree(&mut runner).unwrap().current();
        let report = harness.check(&sample.case);
        assert_eq!(report.verdict, Verdict::Agreed, "{sample:?}");
        let exit = if cell.passes { "passed" } else { "failed" };
        assert!(report.runs.iter().all(|run| run.exit == exit), "{sample:?}");
        let mut ops = sample.case.units().flat_map(|(_, unit)| &unit.ops);
        assert!(ops.any(|op| op.signature() == cell.signature && op.promises == cell.promises));
    }
    cells.len()
}

#[test]
fn the_matrix_over_its_signatures_holds_for_our_back_end() {
    assert!(signature_cells_agree("sidexit", 1) > 500);
}

#[test]
fn the_matrix_over_its_signatures_holds_for_cranelift() {
    assert!(signature_cells_agree("cranelift", 23) > 5000);
}

#[test]
fn any_signature_has_valid_cases() {
    assert!(signature_cells_agree("none", 31) > 50_000);
}

#[test]
fn the_matrix_over_signatures_catches_a_planted_fault() {
    let mut config = Config::default();
    config.faults.push("shift-mask-5".into());
    let harness = RefCell::new(Harness::new(config).unwrap());
    let support = harness.borrow().configured_support().unwrap();
    let shifts =
        strategies::matrix_for(&support, |cell| cell.signature.opcode == Opcode::IntLshift);
    let result = runner(500).run(&shifts, |sample| {
        prop_assert_eq!(harness.borrow_mut().check(&sample.case).verdict, Verdict::Agreed);
        Ok(())
    });
    assert!(result.unwrap_err().to_string().contains("int_lshift(i64, i64) -> i64"));
}

#[test]
fn cells_keep_to_what_a_subject_has_and_requires() {
    let core = SignatureCell::all(&Support::core(Target::HOST));
    assert!(core.iter().all(|cell| {
        Support::CORE.contains(&cell.signature.opcode)
            && cell.signature.is_version_1()
            && cell.promises.is_empty()
            && cell.form != OperandForm::Spilled
    }));

    let divides =
        |signature: Signature| (signature.opcode == Opcode::IntDiv).then_some(Promises::IN_RANGE);
    let support = Support::core(Target::HOST).with_version_2(|_| false, divides);
    let mut cells = SignatureCell::all(&support);
    cells.retain(|cell| cell.signature.opcode == Opcode::IntDiv);
    let mut promises: Vec<String> = cells.iter().map(|cell| cell.promises.to_string()).collect();
    promises.dedup();
    assert_eq!(promises, ["in_range", "exact+in_range"]);
}

#[test]
fn cases_for_cranelift_are_valid_and_reach_version_2() {
    let harness = RefCell::new(harness_for("cranelift"));
    let cases = strategies::cases_for(&harness.borrow().configured_support().unwrap());
    let of_version_2 = std::cell::Cell::new(0);
    let agrees = |sample: Sample| {
        of_version_2.set(of_version_2.get() + u32::from(!sample.case.is_version_1()));
        prop_assert_eq!(harness.borrow_mut().check(&sample.case).verdict, Verdict::Agreed);
        Ok(())
    };
    runner(60).run(&cases, agrees).unwrap();
    assert!(of_version_2.get() > 20);
}

#[test]
fn the_strategies_of_the_first_release_keep_to_version_1() {
    assert!(Cell::all().iter().all(|cell| cell.op.is_version_1()));
    let is_old = |sample: Sample| {
        prop_assert!(sample.case.is_version_1());
        Ok(())
    };
    runner(200).run(&strategies::cases(), is_old).unwrap();
    runner(200).run(&strategies::matrix(|_| true), is_old).unwrap();
}

#[test]
fn literals_keep_their_bits_in_text_and_in_expectations() {
    let dir = tempfile::tempdir().unwrap();
    let mut runner = runner(1);
    let mut text = String::new();
    let mut passed = Vec::new();
    for (index, ty) in Type::every().filter(|ty| ty.is_wide()).enumerate() {
        let literal = strategies::literals(ty).new_tree(&mut runner).unwrap().current();
        text +=
            &format!("loop l{index} [v0: {}]\nfinish(v0)\nrun l{index}({literal})\n", ty.name());
        passed.push(vec![Expected::Wide { literal, nan_lanes: 0 }]);
    }
    text += "loop nan [v0: f32x2]\nv1: f32x2 = float_sqrt(v0)\nfinish(v1)\nrun nan(<-1.0, 4.0>)\n";
    std::fs::write(dir.path().join("wide.trace"), text).unwrap();
    std::fs::create_dir(dir.path().join("regressions")).unwrap();
    common::expect(&dir, "promote wide.trace", 0);

    let promoted = std::fs::read_to_string(dir.path().join("regressions/wide.trace")).unwrap();
    assert!(promoted.contains("[<nan, 2.0>]"), "{promoted}");
    let case = Case::parse(&promoted).unwrap();
    let expected = case.runs().map(|run| run.expect.clone().unwrap().1);
    assert_eq!(expected.take(passed.len()).collect::<Vec<_>>(), passed);
    common::expect(&dir, "run regressions --subject none", 0);
}
