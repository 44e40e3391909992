//! What cases in version 2 reach, and that they keep to their subject.

use std::collections::{BTreeMap, BTreeSet};
use std::hash::BuildHasher;

use rustc_hash::{FxBuildHasher, FxHashMap};
use sidexit_ir::case::{Case, Step};
use sidexit_ir::{
    Descr, Effect, Op, Opcode, Operand, Promises, Signature, Target, Type, Unit, Value,
};

use super::{ops_of, outside, replay};
use crate::generate::Generator;
use crate::subject::Support;
use crate::witness::interpreter::{Observer, Position, Val};

fn everything() -> Support {
    Support::version_2(Target::X86_64)
}

fn slow(mut support: Support) -> Support {
    support.capabilities.compiles_slowly = true;
    support
}

/// Few types, and an arbitrary two thirds of the signatures on those.
fn patchy() -> Support {
    let holds = |ty: Type| ty == Type::I8 || (ty.bits() == 128 && ty.lane_bits() >= 8);
    let takes = |signature: Signature| {
        let is_lacking = FxBuildHasher.hash_one(signature.to_string()).is_multiple_of(3);
        (!is_lacking).then_some(Promises::NONE)
    };
    Support::everything(Target::X86_64).with_version_2(holds, takes)
}

/// Every promise is required wherever it can be.
fn demanding() -> Support {
    let mut support = Support::everything(Target::X86_64);
    support.ops.retain(|opcode| opcode.info().promises.is_empty());
    support.with_version_2(|_| true, |signature| Some(signature.opcode.info().promises))
}

fn cases(support: &Support, count: u64) -> impl Iterator<Item = Case> + use<> {
    let mut generator = Generator::aimed(outside(support.clone()));
    (0..count).map(move |index| generator.numbered(5, index, None))
}

#[test]
fn cases_are_valid_and_keep_to_the_subject_and_few_lose_a_run() {
    let core = Support::core(Target::X86_64).with_version_2(|_| false, |_| None);
    for support in [everything(), slow(everything()), slow(patchy()), slow(demanding()), core] {
        let mut generator = Generator::aimed(outside(support.clone()));
        let mut cut_short = 0;
        for index in 0..500 {
            let mut case = generator.numbered(4, index, None);
            cut_short += u32::from(generator.dropped_runs() > 0);
            case.validate().unwrap_or_else(|error| panic!("{error}\n{case}"));
            assert_eq!(support.check_steps(&case), Ok(()), "{case}");
            replay(&case, &mut ());
            case.renumber();
            assert_eq!(Case::parse(&case.to_string()).as_ref(), Ok(&case), "{case}");
        }
        assert!(cut_short < 10, "{cut_short} of 500");
    }
}

#[test]
fn any_bytes_make_a_valid_case() {
    let support = slow(patchy());
    let mut generator = Generator::aimed(outside(support.clone()));
    let mut rng = fastrand::Rng::with_seed(1);
    for _ in 0..500 {
        let len = rng.usize(..300);
        let mut byte = || [0, 255, rng.u8(..)][rng.usize(..3)];
        let bytes: Vec<u8> = std::iter::repeat_with(&mut byte).take(len).collect();
        let case = generator.from_bytes(&mut arbitrary::Unstructured::new(&bytes), None);
        case.validate().unwrap_or_else(|error| panic!("{error}\n{case}"));
        assert_eq!(support.check_steps(&case), Ok(()), "{case}");
    }
}

#[derive(Default)]
struct Executed(BTreeSet<Signature>);

impl Observer for Executed {
    fn op(&mut self, _: Position, op: &Op, _: &[Val]) {
        self.0.insert(op.signature());
    }
}

#[test]
fn every_op_runs_and_each_that_can_runs_on_wide_types() {
    let mut executed = Executed::default();
    for case in cases(&everything(), 2000).chain(cases(&slow(everything()), 3000)) {
        replay(&case, &mut executed);
    }
    let is_wide = |signature: &Signature| signature.types().any(Type::is_wide);
    let some_types = ["i8", "i16", "i64", "f32", "f64", "i32x2", "i64x2", "f32x2", "f64x2"];
    let some_types = some_types.map(|name| Type::named(name).unwrap());
    for &opcode in Opcode::ALL {
        let forms = || executed.0.iter().filter(|signature| signature.opcode == opcode);
        assert!(forms().next().is_some(), "{} never ran", opcode.name());
        if opcode.signatures(&some_types).iter().any(is_wide) {
            assert!(forms().any(is_wide), "{} never ran on a wide type", opcode.name());
        }
    }
}

/// Types that back ends treat alike.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Kind {
    NotWide(Type),
    ByteOrShort,
    OddWidth,
    TwoWords,
    Mask,
    Vector,
    FloatVector,
    LargestVector,
}

const KINDS: usize = Type::ALL.len() + 7;

fn kind(ty: Type) -> Kind {
    match (ty.is_vector(), ty.lane_bits()) {
        _ if !ty.is_wide() => Kind::NotWide(ty),
        (false, 8 | 16) => Kind::ByteOrShort,
        (false, 128) => Kind::TwoWords,
        (false, _) => Kind::OddWidth,
        (true, 1) => Kind::Mask,
        _ if ty.bits() == Type::MAX_BITS => Kind::LargestVector,
        _ if ty.lane().is_float() => Kind::FloatVector,
        _ => Kind::Vector,
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Crossing {
    FailedGuard,
    Bridge,
    Label,
    Edge,
    Call,
    Spill,
}

/// What values of each kind have crossed in a run.
struct Crossings<'a> {
    case: &'a Case,
    seen: &'a mut BTreeSet<(Crossing, Kind)>,
}

impl Crossings<'_> {
    fn note(&mut self, crossing: Crossing, values: impl IntoIterator<Item = Value>) {
        self.seen.extend(values.into_iter().map(|value| (crossing, kind(value.ty()))));
    }
}

/// The values that are defined before the op at `at` and used after it, within its block.
fn live_across(unit: &Unit, at: usize) -> Vec<Value> {
    let mut defined: Vec<Value> = unit.ops[at].defs().collect();
    let mut live = Vec::new();
    for op in unit.ops[at + 1..].iter().take_while(|op| op.opcode.effect() != Effect::Header) {
        op.for_each_use(|used| live.extend(used.value().filter(|used| !defined.contains(used))));
        defined.extend(op.defs());
    }
    live
}

impl Observer for Crossings<'_> {
    fn op(&mut self, at: Position, op: &Op, _: &[Val]) {
        let step = &self.case.steps[at.step];
        let (_, unit) = step.unit().unwrap();
        if at.op == 0 && matches!(step, Step::Bridge { .. }) {
            self.note(Crossing::Bridge, unit.inputs.iter().copied());
        }
        let args = op.args.iter().filter_map(|arg| arg.value());
        match op.opcode {
            Opcode::Jump => self.note(Crossing::Label, args),
            Opcode::Block => self.note(Crossing::Edge, args),
            Opcode::ForceSpill => self.note(Crossing::Spill, args),
            _ if matches!(op.descr, Descr::Call { .. }) => {
                self.note(Crossing::Call, live_across(unit, at.op));
            }
            _ => {}
        }
    }

    fn guard(&mut self, _: Position, op: &Op, _: &[Val], passes: bool) -> bool {
        if !passes {
            let fail_args = op.exit_args().iter().flatten().filter_map(|arg| arg.value());
            self.note(Crossing::FailedGuard, fail_args);
        }
        passes
    }
}

#[test]
fn every_kind_of_value_crosses_a_guard_a_bridge_a_label_an_edge_a_call_and_a_spill() {
    let mut seen = BTreeSet::new();
    for case in cases(&slow(everything()), 6000) {
        replay(&case, &mut Crossings { case: &case, seen: &mut seen });
    }
    assert_eq!(seen.len(), 6 * KINDS, "{seen:?}");
}

#[test]
fn each_kind_of_type_is_in_one_case_of_twenty() {
    let mut counts = BTreeMap::<Kind, u32>::new();
    for case in cases(&slow(everything()), 1000) {
        let results = ops_of(&case).filter_map(|op| op.result);
        for kind in BTreeSet::from_iter(results.map(|result| kind(result.ty()))) {
            *counts.entry(kind).or_default() += 1;
        }
    }
    assert_eq!(counts.values().filter(|&&count| count >= 50).count(), KINDS, "{counts:?}");
}

#[test]
fn each_promise_is_made_of_values_in_some_cases_and_none_in_others() {
    let mut made = BTreeSet::new();
    let mut without = 0;
    for case in cases(&slow(everything()), 4000) {
        without += u32::from(ops_of(&case).all(|op| op.promises.is_empty()));
        for op in ops_of(&case).filter(|op| op.args.first().and_then(|arg| arg.value()).is_some()) {
            made.extend(op.promises.iter().map(|promise| (op.opcode, promise)));
        }
    }
    assert!((2000..3500).contains(&without), "{without} of 4000");
    for &opcode in Opcode::ALL {
        for promise in opcode.info().promises.iter() {
            assert!(made.contains(&(opcode, promise)), "{} never has {promise}", opcode.name());
        }
    }
}

#[test]
fn an_op_that_needs_a_promise_still_gets_values() {
    let mut support = Support::everything(Target::X86_64);
    let partial = [Opcode::IntDiv, Opcode::UintMod, Opcode::IntLshift, Opcode::IntClz];
    support.ops.retain(|opcode| !partial.contains(opcode));
    let takes = move |signature: Signature| {
        partial.contains(&signature.opcode).then_some(Promises::IN_RANGE)
    };
    let support = slow(support.with_version_2(|_| false, takes));
    let mut on_values = BTreeSet::new();
    for case in cases(&support, 500) {
        replay(&case, &mut ());
        for op in ops_of(&case).filter(|op| partial.contains(&op.opcode)) {
            assert!(op.promises.contains(Promises::IN_RANGE), "{case}");
            if op.args.iter().all(|arg| arg.value().is_some()) {
                on_values.insert(op.opcode);
            }
        }
    }
    assert_eq!(on_values, partial.into());
}

#[test]
fn a_slow_compiler_gets_small_cases_and_many_runs() {
    let cases: Vec<Case> = cases(&slow(everything()), 500).collect();
    let small = cases.iter().filter(|case| case.op_count() <= 100).count();
    let runs: usize = cases.iter().map(|case| case.runs().count()).sum();
    assert!(small > 400 && runs > 14 * 500, "{small} small cases, {runs} runs");
}

/// Counts the forms such as `(x & y) ^ (y | x)`, by their three ops.
#[test]
fn a_slow_compiler_gets_many_ops_of_two_ops_on_the_same_two_values() {
    use Opcode::*;
    let is_counted = |op: &&Op| {
        matches!(op.opcode, IntAnd | IntOr | IntXor | IntMin | IntMax | UintMin | UintMax)
            && op.args[0] != op.args[1]
            && op.args.iter().all(|arg| arg.value().is_some())
    };
    let mut forms = BTreeSet::new();
    for case in cases(&slow(everything()), 1500) {
        for (_, unit) in case.units() {
            let ops = || unit.ops.iter().filter(is_counted);
            let source = |arg: Operand| ops().find(|op| op.result == arg.value());
            for op in ops() {
                if let (Some(left), Some(right)) = (source(op.args[0]), source(op.args[1]))
                    && left.args.iter().all(|arg| right.args.contains(arg))
                {
                    forms.insert([op.opcode, left.opcode, right.opcode]);
                }
            }
        }
    }
    assert!(forms.len() >= 25, "only {forms:?}");
}

#[test]
fn most_results_have_one_use_so_that_a_selector_can_fold_them() {
    let mut results = 0;
    let mut foldable = 0;
    for case in cases(&slow(everything()), 300) {
        for (_, unit) in case.units() {
            let mut users = FxHashMap::<Operand, Vec<Effect>>::default();
            for op in &unit.ops {
                op.for_each_use(|used| users.entry(used).or_default().push(op.opcode.effect()));
            }
            for result in unit.ops.iter().filter_map(|op| op.result) {
                results += 1;
                let users = users.get(&result.into());
                foldable += u32::from(users.is_some_and(|users| users.len() == 1));
            }
        }
    }
    assert!(4 * foldable > 3 * results, "{foldable} of {results}");
}
