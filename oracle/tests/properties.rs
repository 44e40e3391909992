//! Seeded properties of the generator, the text format, the back end and its verifier.

mod common;

use std::cell::RefCell;

use proptest::prelude::*;
use proptest::strategy::ValueTree;
use proptest::test_runner::{Config as ProptestConfig, RngAlgorithm, TestRng, TestRunner};
use sidexit::backend::Target;
use sidexit::backend::case::Case;
use sidexit::backend::ir::Type;
use sidexit::strategies::{self, Cell};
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
        assert_eq!(report.runs[0].exit, if cell.passes { "passed" } else { "failed" });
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
    let mut generator = Generator::new();
    for index in 0..3000 {
        let mut text = generator.numbered(2, index, Some(12)).to_string().into_bytes();
        let at = rng.usize(..text.len());
        let from = rng.usize(..text.len());
        match rng.u8(..3) {
            0 => text.truncate(at),
            1 => text[at] = text[from],
            _ => drop(text.drain(at..text.len().min(at + rng.usize(..30)))),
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
