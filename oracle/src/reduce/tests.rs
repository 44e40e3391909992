//! Each test makes up a bug, as a predicate on cases, and checks what the reducer leaves.

use std::collections::BTreeSet;

use sidexit_ir::case::{Case, Expected, Step};
use sidexit_ir::{Literal, Op, Opcode, Promises, Signature, Target, Type};

use super::{fit, reduce};
use crate::promote::with_expectations;
use crate::subject::Support;
use crate::witness::interpreter::{Interpreter, Limits, Observer, Position, Val};

const MAX_STEPS: u64 = 10_000;

fn ty(name: &str) -> Type {
    Type::named(name).unwrap()
}

fn ops(case: &Case) -> impl Iterator<Item = &Op> {
    case.ops()
}

fn find(case: &Case, opcode: Opcode) -> Option<&Op> {
    ops(case).find(|op| op.opcode == opcode)
}

fn signature(case: &Case, opcode: Opcode) -> String {
    find(case, opcode).unwrap_or_else(|| panic!("{case}")).signature().to_string()
}

/// The numbers that the runs leave with. It panics if a run is invalid.
fn results(case: &Case) -> Vec<Literal> {
    let case = with_expectations(case, MAX_STEPS).unwrap_or_else(|_| panic!("invalid:\n{case}"));
    let values = case.runs().flat_map(|run| &run.expect.as_ref().unwrap().1);
    let literal = |value: &Expected| match *value {
        Expected::Bits(constant) => Some(constant.into()),
        Expected::Wide { literal, .. } => Some(literal),
        _ => None,
    };
    values.filter_map(literal).collect()
}

fn gives_a_lane(case: &Case, wanted: impl Fn(Type, u128) -> bool) -> bool {
    results(case).iter().any(|result| result.lanes().any(|lane| wanted(result.ty().lane(), lane)))
}

struct Reduced {
    case: Case,
    /// Each case that the reducer put forward.
    asked: Vec<Case>,
}

fn reduced_within(text: &str, support: &Support, fails: impl Fn(&Case) -> bool) -> Reduced {
    let case = Case::parse(text).unwrap();
    assert!(fails(&case), "the case does not show the bug");
    let mut asked = Vec::new();
    let case = reduce(&case, MAX_STEPS, |candidate| {
        let text = candidate.to_string();
        Case::parse(&text).unwrap_or_else(|error| panic!("{error}\n{text}"));
        asked.push(candidate.clone());
        // As the harness does.
        Some(support.check_steps(candidate).is_ok() && fails(candidate))
    });
    Reduced { case, asked }
}

fn reduced(text: &str, fails: impl Fn(&Case) -> bool) -> Case {
    reduced_within(text, &Support::version_2(Target::X86_64), fails).case
}

/// A saturating sum that reaches the greatest number, in lane 5.
const SATURATES: &str = "
    loop main [v0: i32x8, v1: i32x8, i2]
    v3: i32x8 = int_xor(v0, v1)
    v4: i32x8 = int_add_sat(v3, <1, 2, 3, 4, 5, 6, 7, 8>)
    i5 = int_mul(i2, 3)
    finish(i5, v4, v0)
    run main(<0, 0, 0, 0, 0, 0x7ffffffe, 0, 0>, 1, 9)";

fn saturates(case: &Case) -> bool {
    let Some(sum) = find(case, Opcode::IntAddSat) else { return false };
    let is_returned = ops(case).any(|op| op.exit_args() == [sum.result.map(Into::into)]);
    let is_among_others = ops(case).any(|op| op.exit_args().len() > 1);
    (is_returned || is_among_others) && gives_a_lane(case, |ty, lane| lane == ty.lane_mask() >> 1)
}

#[test]
fn a_vector_op_becomes_a_narrow_scalar_one() {
    let case = reduced(SATURATES, saturates);
    assert_eq!(case.op_count(), 2, "{case}");
    assert_eq!(signature(&case, Opcode::IntAddSat), "int_add_sat(i8, i8) -> i8");
}

#[test]
fn lanes_are_dropped_as_far_as_the_bug_allows() {
    let needs_four_lanes = |case: &Case| {
        saturates(case) && find(case, Opcode::IntAddSat).unwrap().args[0].ty().lanes() >= 4
    };
    let case = reduced(SATURATES, needs_four_lanes);
    assert_eq!(signature(&case, Opcode::IntAddSat), "int_add_sat(i8x4, i8x4) -> i8x4");
    // The other lanes are zero.
    assert_eq!(results(&case)[0].lanes().filter(|&lane| lane != 0).count(), 1, "{case}");
}

#[test]
fn a_vector_becomes_a_scalar_though_the_subject_lacks_shorter_vectors() {
    let support = Support::everything(Target::X86_64)
        .with_version_2(|ty| ty == Type::named("i32x8").unwrap(), |_| Some(Promises::NONE));
    let case = reduced_within(SATURATES, &support, saturates).case;
    assert_eq!(signature(&case, Opcode::IntAddSat), "int_add_sat(i32, i32) -> i32");
}

#[test]
fn an_unusual_width_narrows_to_the_least_of_its_kind() {
    let text = "[v0: i100]\nv1: i100 = int_ctz(v0)\nfinish(v1)\nrun main(12)";
    let needs_two_words =
        |case: &Case| find(case, Opcode::IntCtz).is_some_and(|op| op.args[0].ty().words() == 2);
    assert_eq!(signature(&reduced(text, needs_two_words), Opcode::IntCtz), "int_ctz(i65) -> i65");
}

#[test]
fn doubles_narrow_to_singles_of_the_same_value() {
    let text = "[v0: f64x2]\nv1: f64x2 = float_floor(v0)\nfinish(v1)\nrun main(<0.5, -2.5>)";
    let floors = |case: &Case| {
        let gives =
            |text: &str| results(case).iter().any(|result| result.to_string().contains(text));
        find(case, Opcode::FloatFloor).is_some() && gives("-3.0")
    };
    let case = reduced(text, floors);
    assert_eq!(signature(&case, Opcode::FloatFloor), "float_floor(f32) -> f32");
    assert!(case.to_string().contains("-2.5"), "{case}");
}

#[test]
fn a_type_changes_across_labels_blocks_bridges_and_memory() {
    let text = "
        buffer b 64
        loop main [v0: i32x4, v1: i16]
        label(v0, v1, descr=top)
        raw_store(@b, 8, v0, descr=i32x4)
        switch v1 [-32768: again(v0)] default out()
        block again(v2: i32x4)
        jump(v2, 1, descr=top)
        block out()
        guard_false(v1, descr=g) [v0]
        finish()
        bridge g [v0: i32x4]
        v1: i32x4 = raw_load(@b, 8, descr=i32x4)
        finish(v0, v1)
        run main(<1, 2, 3, 77>, -32768)";
    let original = Case::parse(text).unwrap();
    let opcodes = |case: &Case| ops(case).map(|op| op.opcode).collect::<Vec<_>>();
    let keeps_its_shape = |case: &Case| {
        let has_77 = |result: &Literal| result.lanes().any(|lane| lane == 77);
        opcodes(case) == opcodes(&original)
            && results(case).iter().filter(|r| has_77(r)).count() == 2
    };
    let case = reduced(text, keeps_its_shape);
    assert_eq!(signature(&case, Opcode::RawLoad), "raw_load(i64, i64) -> i8");
    assert_eq!(signature(&case, Opcode::Switch), "switch(i8)");
}

/// What is left of an op whose result has to hold lane 6 of its operand.
fn least_form(op: &str, opcode: Opcode) -> String {
    let text = format!("[v0: i8x8]\n{op}\nfinish(v1)\nrun main(<1, 2, 3, 4, 5, 6, 77, 0>)");
    let fails = |case: &Case| {
        find(case, opcode).is_some()
            && ops(case).all(|other| {
                other.opcode != Opcode::Finish
                    || other.exit_args() == [find(case, opcode).unwrap().result.map(Into::into)]
            })
            && gives_a_lane(case, |_, lane| lane == 77)
    };
    signature(&reduced(&text, fails), opcode)
}

#[test]
fn ops_that_name_a_lane_follow_it() {
    let get = least_form("v1: i8 = vec_get(v0, 6)", Opcode::VecGet);
    assert_eq!(get, "vec_get(i8x2, i64) -> i8");
    let set = least_form("v1: i8x8 = vec_set(v0, 7, 0)", Opcode::VecSet);
    assert_eq!(set, "vec_set(i8x2, i64, i8) -> i8x2");
    let shuffle = "v1: i8x8 = vec_shuffle(v0, v0, <0, 0, 0, 0, 0, 0, 0, 14>)";
    assert_eq!(least_form(shuffle, Opcode::VecShuffle), "vec_shuffle(i8x2, i8x2) -> i8x2");
}

#[test]
fn both_sides_of_a_bitcast_lose_half_their_lanes() {
    let form = least_form("v1: i16x4 = bitcast(v0)", Opcode::Bitcast);
    assert_eq!(form, "bitcast(i8x2) -> i16");
}

#[test]
fn only_the_promise_that_matters_stays() {
    let text =
        "[i0]\ni1 = int_add(i0, 1, assume=nsw+nuw)\ni2 = int_lshift(i1, 2, assume=nuw+in_range)
        finish(i2)\nrun main(3)";
    let fails = |case: &Case| {
        find(case, Opcode::IntLshift).is_some()
            && find(case, Opcode::IntAdd).is_some_and(|op| op.promises.contains(Promises::NUW))
    };
    let case = reduced(text, fails);
    let promises: Vec<Promises> = ops(&case).map(|op| op.promises).collect();
    assert_eq!(promises, [Promises::NUW, Promises::NONE, Promises::NONE], "{case}");
}

#[test]
fn a_promise_that_the_subject_requires_stays_and_is_kept() {
    let takes = |signature: Signature| {
        Some(if signature.opcode == Opcode::IntDiv { Promises::IN_RANGE } else { Promises::NONE })
    };
    let support = Support::everything(Target::X86_64).with_version_2(|ty| ty == Type::I8, takes);
    let text = "[v0: i8]\nv1: i8 = int_div(8, v0, assume=exact+in_range)\nfinish(v1)\nrun main(4)";
    // A divisor of zero would make `results` panic.
    let divides = |case: &Case| !results(case).is_empty() && find(case, Opcode::IntDiv).is_some();
    let case = reduced_within(text, &support, divides).case;
    assert_eq!(find(&case, Opcode::IntDiv).unwrap().promises, Promises::IN_RANGE);
}

#[test]
fn a_wide_constant_shrinks() {
    let text = "[v0: i128]\nfinish(v0)\nrun main(0x123456789abcdef0123456789abcdef)";
    let case = reduced(text, |case| gives_a_lane(case, |_, lane| lane >= 1 << 70));
    assert_eq!(results(&case), [Literal::splat(ty("i128"), 1 << 70)]);
}

#[test]
fn one_run_of_many_is_found_by_halving() {
    let runs: String = (0..64).map(|input| format!("run main({input})\n")).collect();
    let text = format!("[v0: i8]\nv1: i8 = int_neg(v0)\nfinish(v1)\n{runs}");
    let support = Support::version_2(Target::X86_64);
    let gives_minus_41 = |case: &Case| gives_a_lane(case, |_, lane| lane == 215);
    let Reduced { case, asked } = reduced_within(&text, &support, gives_minus_41);
    assert_eq!(case.runs().count(), 1);
    let spent = asked.iter().filter(|candidate| candidate.runs().count() > 1).count();
    assert!(spent <= 12, "{spent} checks had several runs");
    let distinct: BTreeSet<String> = asked.iter().map(Case::to_string).collect();
    assert_eq!(distinct.len(), asked.len());
}

#[test]
fn one_result_of_many_takes_few_checks() {
    let mut text = String::from("[v0: i16x8]\n");
    for index in 1..=32 {
        text += &format!("v{index}: i16x8 = int_add(v0, {index})\n");
    }
    let all: Vec<String> = (1..=32).map(|index| format!("v{index}")).collect();
    text += &format!("finish({})\nrun main(<0, 0, 0, 1000, 0, 0, 0, 0>)", all.join(", "));
    let support = Support::version_2(Target::X86_64);
    let fails = |case: &Case| {
        find(case, Opcode::IntAdd).is_some() && gives_a_lane(case, |_, lane| lane == 1021)
    };
    let Reduced { case, asked } = reduced_within(&text, &support, fails);
    assert_eq!(case.op_count(), 2, "{case}");
    assert!(asked.len() <= 60, "{} checks", asked.len());
}

#[test]
fn a_case_of_version_1_stays_one() {
    let case = Case::parse("[i0]\ni1 = int_mul(i0, 7)\nfinish(i1)\nrun main(6)").unwrap();
    let left = reduce(&case, MAX_STEPS, |candidate| {
        assert!(candidate.is_version_1(), "{candidate}");
        Some(find(candidate, Opcode::IntMul).is_some())
    });
    assert_eq!(signature(&left, Opcode::IntMul), "int_mul(i64, i64) -> i64");
}

#[test]
fn fitting_a_case_to_a_subject_keeps_what_the_rest_computes() {
    let text = "
        loop main [i0, v1: i8x4]
        label(i0, v1, descr=top)
        v2: i8 = vec_reduce_add(v1)
        i3 = int_sext(v2)
        i4 = int_add(i0, i3, assume=nsw)
        guard_false(i4, descr=g) [v1, i4]
        finish(v2)
        bridge g [v0: i8x4, i1]
        finish(v0, i1)
        loop narrow [v0: i8]
        branch v0 ? out() : out()
        block out()
        finish()
        run main(100, <1, 2, 3, 4>)
        run narrow(1)";
    let mut case = Case::parse(text).unwrap();
    let support = Support::everything(Target::X86_64);
    fit(&mut case, &support, MAX_STEPS);
    assert!(case.validate().is_ok() && support.check_steps(&case).is_ok(), "{case}");
    assert_eq!(results(&case), [Literal::splat(Type::I64, 110)], "{case}");
    assert!(find(&case, Opcode::IntAdd).is_some() && case.runs().count() == 1, "{case}");
}

#[test]
fn only_the_feature_that_matters_stays() {
    let text = "set features bmi2 lzcnt popcnt\n[i0]\nfinish(i0)";
    let case = reduced(text, |case| case.settings.options.features.lzcnt);
    assert_eq!(case.settings.options.features.names().collect::<Vec<_>>(), ["lzcnt"]);
}

#[test]
fn a_loop_that_only_leads_up_to_the_failing_value_goes() {
    let text = "
        buffer b 8
        loop main [i0]
        label(i0, descr=top)
        raw_store(@b, 0, i0, descr=i64)
        i1 = int_mul(i0, 3)
        i2 = int_lt(i1, 100000)
        guard_true(i2) []
        jump(i1, descr=top)
        run main(1)";
    struct Stores243(bool);
    impl Observer for Stores243 {
        fn op(&mut self, _: Position, op: &Op, values: &[Val]) {
            let stored = op.args.get(2).and_then(|arg| arg.value());
            self.0 |= stored.is_some_and(|value| values[value.index()].bits == 243);
        }
    }
    let case = reduced(text, |case| {
        let mut interpreter = Interpreter::default();
        let mut seen = Stores243(false);
        for (index, step) in case.steps.iter().enumerate() {
            interpreter.declare(step, index, 1 << 32);
            if let Step::Run(run) = step {
                let limits = Limits { max_steps: MAX_STEPS, portable: true };
                _ = interpreter.run(&case.steps, run, limits, &mut seen, None);
            }
        }
        seen.0
    });
    assert_eq!(case.op_count(), 2, "{case}");
}

#[test]
fn an_op_that_only_reads_the_constant_that_matters_goes() {
    let text = "[i0]\ni1 = int_mul(i0, 4294967294)\nfinish(i1)\nrun main(3)";
    let has_the_constant = |case: &Case| Some(case.to_string().contains("4294967294"));
    let reduced = reduce(&Case::parse(text).unwrap(), MAX_STEPS, has_the_constant);
    assert_eq!(reduced.op_count(), 1, "{reduced}");
}
