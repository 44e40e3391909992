//! Checks the rules over width and lanes against the fast path, and promises against their
//! definitions.

use sidexit_ir::{Const, Descr, Effect, Literal, Opcode, Promises, Rule, Signature, Type};

use super::{Lanes, Mark, Val, compute, evaluate, overflows, promises_that_hold};

fn scalar(ty: Type, number: i64) -> Lanes {
    Literal::splat(ty, number as u128).into()
}

#[test]
fn the_fast_path_and_the_general_rules_agree() {
    let mut rng = fastrand::Rng::with_seed(1);
    let numbers = &Type::ALL[..4];
    let computes = |opcode: &&Opcode| {
        matches!(opcode.effect(), Effect::Pure | Effect::Overflow)
            && opcode.info().rule != Rule::Move
    };
    let signatures =
        Opcode::VERSION_1.iter().filter(computes).flat_map(|it| it.signatures(numbers));
    for signature in signatures.filter(|signature| signature.is_version_1()) {
        let ty = signature.operands()[0];
        let top = 1u64 << (ty.bits() - 1);
        for _ in 0..200 {
            let mut bits = [(); 2].map(|()| {
                let choices = [0, 1, 32, 64, top, top - 1, u64::MAX, rng.u64(..), rng.u64(..)];
                choices[rng.usize(..choices.len())] & ty.mask()
            });
            if signature.opcode == Opcode::IntSignext {
                bits[1] = 1 << rng.u32(..3);
            }
            let [left, right] = bits.map(Val::plain);
            let (fast, overflowed) = evaluate(signature.opcode, ty, left, right);
            let args = bits.map(|bits| scalar(ty, bits as i64));
            let args = &args[..signature.operands().len()];
            let general = compute(signature, &Descr::None, args).unwrap();
            assert_eq!(general.made_nans == 1, fast.mark == Mark::MadeNan, "{signature} {args:?}");
            if general.made_nans == 0 {
                let fast = Const { ty: signature.result.unwrap(), bits: fast.bits };
                assert_eq!(general.literal.to_const(), Some(fast), "{signature} {args:?}");
            }
            if signature.opcode.effect() == Effect::Overflow {
                assert_eq!(overflows(signature, args), overflowed, "{signature} {args:?}");
            }
        }
    }
}

/// Which promises hold of 5-bit operands, worked out on numbers that cannot overflow.
fn defined(opcode: Opcode, a: i64, b: i64) -> Promises {
    use Opcode::*;
    let x = a & 31;
    let y = b & 31;
    let scale = 1 << (y % 5);
    let when = |holds: bool, promise: Promises| if holds { promise } else { Promises::NONE };
    let loses_nothing = |signed: i64, unsigned: i64| {
        when((-16..16).contains(&signed), Promises::NSW)
            | when((0..32).contains(&unsigned), Promises::NUW)
    };
    let divides = |by: i64, number: i64| (-32..32).any(|quotient| quotient * by == number);
    let in_range = |holds: bool| when(holds, Promises::IN_RANGE);
    match opcode {
        IntAdd => loses_nothing(a + b, x + y),
        IntSub => loses_nothing(a - b, x - y),
        IntMul => loses_nothing(a * b, x * y),
        IntNeg => loses_nothing(-a, -x),
        // To 3 bits.
        IntTrunc => loses_nothing(a * 4, x * 4),
        IntLshift => loses_nothing(a * scale, x * scale) | in_range(y < 5),
        IntRshift | UintRshift => when(divides(scale, x), Promises::EXACT) | in_range(y < 5),
        IntDiv => when(divides(b, a), Promises::EXACT) | in_range(b != 0 && a / b < 16),
        UintDiv => when(divides(y, x), Promises::EXACT) | in_range(y != 0),
        IntMod => in_range(b != 0 && a / b < 16),
        UintMod => in_range(y != 0),
        IntOr => when(x + y == x | y, Promises::DISJOINT),
        IntClz | IntCtz => in_range(x != 0),
        IntAbs => in_range(a.abs() < 16),
        _ => Promises::NONE,
    }
}

#[test]
fn each_promise_on_integers_holds_exactly_where_it_is_defined_to() {
    let ty = Type::int(5).unwrap();
    for &opcode in Opcode::ALL {
        for signature in opcode.signatures(&[ty, Type::int(3).unwrap()]) {
            if signature.types().next() != Some(ty) || opcode.info().promises.is_empty() {
                continue;
            }
            for a in -16..16 {
                for b in -16..16 {
                    let args = [scalar(ty, a), scalar(ty, b)];
                    let held = promises_that_hold(signature, &args[..signature.operands().len()]);
                    assert_eq!(held, defined(opcode, a, b), "{signature} {a} {b}");
                }
            }
        }
    }
}

#[test]
fn a_promise_must_hold_in_every_lane() {
    let ty = Type::I8.vector(32).unwrap();
    let signature = Signature::new(Opcode::IntAdd, &[ty, ty], Some(ty));
    let ones = scalar(ty, 1);
    assert_eq!(promises_that_hold(signature, &[ones, ones]), Promises::NSW | Promises::NUW);
    for lane in 0..32 {
        let large = ones.literal.with_lane(lane, 127).into();
        assert_eq!(promises_that_hold(signature, &[ones, large]), Promises::NUW);
    }
}
