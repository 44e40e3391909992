//! No rule may object to right code, or it would take the blame for bugs in later stages. That each
//! can object is shown by the planted faults.

use sidexit_ir::Target;
use sidexit_ir::case::{Case, Step};

use super::execution::Followed;
use super::{Investigator, Lead, Stage};
use crate::harness::{Config, Mode};
use crate::verdict::{Finding, Symptom, Verdict};

const CASES: u64 = 100;

/// What the rules make of `case`, as if its last run had gone wrong.
fn objection(investigator: &mut Investigator, case: &Case) -> Option<Lead> {
    let step = case.steps.iter().rposition(|step| matches!(step, Step::Run(_)))?;
    let finding = Finding { step, ..Finding::new(Symptom::WrongResult, "") };
    investigator.replay(case, &finding);
    let case = super::up_to(case, &finding);
    let simulated = investigator.simulate(&case);
    investigator
        .wrong_transformation(&case)
        .or_else(|| investigator.wrong_tables())
        .or_else(|| investigator.wrong_selection(&case, &simulated))
        .or_else(|| investigator.wrong_encoding())
        .or_else(|| investigator.broken_invariant(&finding))
        .or_else(|| match investigator.follow_window(&simulated, &mut Default::default()) {
            Followed::Parts(lead) => Some(lead),
            _ => None,
        })
}

#[test]
fn no_rule_objects_to_right_code() {
    for &target in Target::ALL {
        let config = Config { target: Some(target), ..Config::default() };
        let mut investigator = Investigator::new(config).unwrap();
        let mut generator = investigator.harness.generator().unwrap();
        let mut with_new_ops = 0;
        for index in 0..CASES {
            let case = generator.numbered(1, index, None);
            let verdict = investigator.harness.check_in(&case, Mode::REPLAY).verdict;
            assert_eq!(verdict, Verdict::Agreed, "{case}");
            let lead = objection(&mut investigator, &case);
            assert!(lead.is_none(), "{lead:?}\n{case}");
            with_new_ops += u64::from(!case.is_version_1());
        }
        assert!(with_new_ops > CASES / 5, "{with_new_ops}");
    }
}

#[test]
fn a_made_nan_may_differ_in_an_integer_register_too() {
    let text = "set target aarch64
        loop main [f0]
        f1 = float_sqrt(f0)
        finish(f1)
        run main(-1.0)";
    let mut investigator = Investigator::new(Config::default()).unwrap();
    let lead = objection(&mut investigator, &Case::parse(text).unwrap());
    assert!(lead.is_none(), "{lead:?}");
}

#[test]
fn right_sequences_before_a_wrong_instruction_change_no_blame() {
    let config = Config { faults: vec!["cdq-for-cqo".into()], ..Config::default() };
    let mut investigator = Investigator::new(config).unwrap();
    let nan = "f0 = float_max(0.0, nan(0xfff539960cea1e8e))";
    for before in [
        "w1 = atomic_nand(@bytes, 0, 0)\nforce_spill(w1)".into(),
        "w1 = atomic_cas(@bytes, 0, 0, -1)\nforce_spill(w1)".into(),
        format!("{nan}\nf1 = float_trunc(f0)\nforce_spill(f1)"),
        format!("{nan}\nf1 = float_nearest(f0)\nforce_spill(f1)"),
        format!("{nan}\nf1 = float_copysign(f0, 1.0)\nforce_spill(f1)"),
    ] {
        let text = format!(
            "set target x86_64
            buffer bytes 8
            loop main [i9]
            {before}
            i2 = int_div(0x80000000, i9)
            finish(i2)
            run main(1)"
        );
        let case = Case::parse(&text).unwrap();
        let verdict = investigator.harness.check_in(&case, Mode::REPLAY).verdict;
        let blame = investigator.blame(&case, verdict.finding().expect(&before));
        assert_eq!(blame.evidence, "the machine code for div is wrong", "{before}");
    }
}

#[test]
fn no_rule_objects_to_what_any_float_op_does_with_a_made_nan() {
    let ops = [
        "f2 = float_floor(f1)",
        "f2 = float_ceil(f1)",
        "f2 = float_trunc(f1)",
        "f2 = float_nearest(f1)",
        "f2 = float_copysign(f1, f0)",
        "f2 = float_min(f1, f0)",
        "f2 = float_neg(f1)",
        "f2 = float_abs(f1)",
        "s2 = float_demote(f1)",
        "w2 = float_to_word32(f1)",
        "i2 = cast_float_to_int(f1)",
        "i2 = float_to_int_sat(f1)",
        "i2 = float_to_uint_sat(f1)",
    ];
    let mut investigator = Investigator::new(Config::default()).unwrap();
    for &target in Target::ALL {
        for maker in ["float_sqrt(f0)", "float_max(f0, nan(0xfff539960cea1e8e))"] {
            for op in ops {
                let text = format!(
                    "set target {target}\n[f0]\nf1 = {maker}\n{op}\nfinish({})\nrun main(-1.0)",
                    &op[..2]
                );
                let lead = objection(&mut investigator, &Case::parse(&text).unwrap());
                assert!(lead.is_none(), "{lead:?}\n{text}");
            }
        }
    }
}

#[test]
fn an_earlier_check_leaves_nothing_in_a_trace() {
    let mut investigator = Investigator::new(Config::default()).unwrap();
    let ran = Case::parse("[]\nfinish()\nrun main()").unwrap();
    investigator.trace_from(&ran, 0);
    assert!(investigator.trace.length > 0);
    investigator.harness.check_in(&ran, Mode::REPLAY);
    investigator.trace_from(&Case::parse("[]\nfinish()").unwrap(), 0);
    assert_eq!(investigator.trace.length, 0);
}

#[test]
fn a_wrong_op_of_version_2_is_traced_to_its_stage() {
    for (fault, op, input, stage) in [
        (
            "imm32-unsigned",
            "int_add_overflows(i0, 0x80000000)",
            "0x7ffffffffffffffe",
            Stage::Select,
        ),
        ("base-r12-r13", "atomic_swap(i0, 0, 5)", "@bytes", Stage::Emit),
    ] {
        let text = format!(
            "set target x86_64
            set registers r12 r13 r14 xmm0 xmm1
            buffer bytes 8
            loop main [i0]
            i1 = {op}
            finish(i1)
            run main({input})"
        );
        let case = Case::parse(&text).unwrap();
        let config = Config { faults: vec![fault.into()], ..Config::default() };
        let mut investigator = Investigator::new(config).unwrap();
        let verdict = investigator.harness.check(&case).verdict;
        let (blame, explanation) = investigator.explain(&case, verdict.finding().expect(op));
        assert_eq!(blame.stage, stage, "{explanation}");
        assert!(explanation.contains("goes wrong, in loop main (line 5)"), "{explanation}");
    }
}
