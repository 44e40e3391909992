//! The IR's ops that only compute, as operations.
//!
//! The IR's ops are total and some operations are not. Those get a check around them, unless a
//! promise or a constant makes it needless: the bare operation is the one worth testing.

use sidexit_ir::{Opcode, Promises, Type};

use super::builder::{Builder, Wrapped};
use super::graph::{Checked, Var};
use super::operation::Operation::{self, *};
use super::operation::Relation::*;
use super::operation::Sign::{self, Signed, Unsigned};

/// How an op is translated.
enum Recipe {
    /// One operation with the same operands.
    Plain(Operation),
    /// The truth of a comparison.
    Comparison(Operation),
    /// The truth of an overflow.
    Overflows(Checked, Sign),
    Division(Operation, Sign),
    Special,
}

fn recipe(opcode: Opcode) -> Recipe {
    use Recipe::{Comparison, Division, Overflows, Plain};
    match opcode {
        Opcode::IntAdd | Opcode::IntAddOvf => Plain(Add),
        Opcode::IntSub | Opcode::IntSubOvf => Plain(Sub),
        Opcode::IntMul | Opcode::IntMulOvf => Plain(Mul),
        Opcode::IntAnd => Plain(And),
        Opcode::IntOr => Plain(Or),
        Opcode::IntXor => Plain(Xor),
        Opcode::IntNeg => Plain(Neg),
        Opcode::IntInvert => Plain(Not),
        Opcode::IntAbs => Plain(Abs),
        Opcode::IntMin => Plain(Min(Signed)),
        Opcode::IntMax => Plain(Max(Signed)),
        Opcode::UintMin => Plain(Min(Unsigned)),
        Opcode::UintMax => Plain(Max(Unsigned)),
        Opcode::IntMulHigh => Plain(MulHigh(Signed)),
        Opcode::UintMulHigh => Plain(MulHigh(Unsigned)),
        Opcode::IntAddSat => Plain(AddSat(Signed)),
        Opcode::IntSubSat => Plain(SubSat(Signed)),
        Opcode::UintAddSat => Plain(AddSat(Unsigned)),
        Opcode::UintSubSat => Plain(SubSat(Unsigned)),
        Opcode::IntLshift => Plain(ShiftLeft),
        Opcode::IntRshift => Plain(ShiftRight(Signed)),
        Opcode::UintRshift => Plain(ShiftRight(Unsigned)),
        Opcode::IntRotl => Plain(RotateLeft),
        Opcode::IntRotr => Plain(RotateRight),
        Opcode::IntFunnelLeft => Plain(FunnelLeft),
        Opcode::IntFunnelRight => Plain(FunnelRight),
        Opcode::IntClz => Plain(Clz),
        Opcode::IntCtz => Plain(Ctz),
        Opcode::IntPopcount => Plain(Popcount),
        Opcode::IntBitreverse => Plain(Bitreverse),
        Opcode::IntBswap => Plain(Bswap),
        Opcode::IntCompare => Plain(ThreeWay(Signed)),
        Opcode::UintCompare => Plain(ThreeWay(Unsigned)),
        Opcode::IntTrunc => Plain(Trunc),
        Opcode::IntSext => Plain(Extend(Signed)),
        Opcode::IntZext => Plain(Extend(Unsigned)),
        Opcode::Bitcast | Opcode::FloatToBits | Opcode::FloatFromBits => Plain(Bitcast),
        Opcode::SameAs | Opcode::FinishRegion => Plain(Copy),

        Opcode::FloatAdd => Plain(FloatAdd),
        Opcode::FloatSub => Plain(FloatSub),
        Opcode::FloatMul => Plain(FloatMul),
        Opcode::FloatTruediv => Plain(FloatDiv),
        Opcode::FloatSqrt => Plain(FloatSqrt),
        Opcode::FloatNeg => Plain(FloatNeg),
        Opcode::FloatAbs => Plain(FloatAbs),
        Opcode::FloatMin => Plain(FloatMin),
        Opcode::FloatMax => Plain(FloatMax),
        Opcode::FloatCopysign => Plain(Copysign),
        Opcode::FloatFloor => Plain(Floor),
        Opcode::FloatCeil => Plain(Ceil),
        Opcode::FloatTrunc => Plain(FloatTrunc),
        Opcode::FloatNearest => Plain(Nearest),
        Opcode::FloatFma => Plain(Fma),
        Opcode::FloatDemote => Plain(Demote),
        Opcode::FloatPromote => Plain(Promote),
        Opcode::IntToFloat | Opcode::CastIntToFloat => Plain(ToFloat(Signed)),
        Opcode::UintToFloat => Plain(ToFloat(Unsigned)),
        Opcode::FloatToIntSat => Plain(ToInt(Signed)),
        Opcode::FloatToUintSat => Plain(ToInt(Unsigned)),

        Opcode::VecSplat => Plain(Splat),
        Opcode::VecShuffle => Plain(Shuffle),
        Opcode::VecReduceAdd => Plain(ReduceAdd),
        Opcode::VecReduceAnd => Plain(ReduceAnd),
        Opcode::VecReduceOr => Plain(ReduceOr),
        Opcode::VecReduceXor => Plain(ReduceXor),

        Opcode::IntEq | Opcode::PtrEq => Comparison(Compare(Equal, Unsigned)),
        Opcode::IntNe | Opcode::PtrNe => Comparison(Compare(NotEqual, Unsigned)),
        Opcode::IntLt => Comparison(Compare(Less, Signed)),
        Opcode::IntLe => Comparison(Compare(LessOrEqual, Signed)),
        Opcode::IntGt => Comparison(Compare(Greater, Signed)),
        Opcode::IntGe => Comparison(Compare(GreaterOrEqual, Signed)),
        Opcode::UintLt => Comparison(Compare(Less, Unsigned)),
        Opcode::UintLe => Comparison(Compare(LessOrEqual, Unsigned)),
        Opcode::UintGt => Comparison(Compare(Greater, Unsigned)),
        Opcode::UintGe => Comparison(Compare(GreaterOrEqual, Unsigned)),
        Opcode::IntIsTrue => Comparison(NonZero),
        Opcode::FloatEq => Comparison(FloatCompare(Equal)),
        Opcode::FloatNe => Comparison(FloatCompare(NotEqual)),
        Opcode::FloatLt => Comparison(FloatCompare(Less)),
        Opcode::FloatLe => Comparison(FloatCompare(LessOrEqual)),
        Opcode::FloatGt => Comparison(FloatCompare(Greater)),
        Opcode::FloatGe => Comparison(FloatCompare(GreaterOrEqual)),

        Opcode::IntAddOverflows => Overflows(Checked::Add, Signed),
        Opcode::IntSubOverflows => Overflows(Checked::Sub, Signed),
        Opcode::IntMulOverflows => Overflows(Checked::Mul, Signed),
        Opcode::UintAddOverflows => Overflows(Checked::Add, Unsigned),
        Opcode::UintSubOverflows => Overflows(Checked::Sub, Unsigned),
        Opcode::UintMulOverflows => Overflows(Checked::Mul, Unsigned),

        Opcode::IntDiv => Division(Div(Signed), Signed),
        Opcode::IntMod => Division(Rem(Signed), Signed),
        Opcode::UintDiv => Division(Div(Unsigned), Unsigned),
        Opcode::UintMod => Division(Rem(Unsigned), Unsigned),
        _ => Recipe::Special,
    }
}

impl Builder<'_> {
    /// The result of an op that only computes. A shuffle's positions are its third argument.
    pub fn arithmetic(
        &mut self,
        opcode: Opcode,
        args: &[Var],
        ty: Type,
        promises: Promises,
    ) -> Var {
        match recipe(opcode) {
            Recipe::Plain(operation) => self.spelled(operation, args, ty, promises),
            Recipe::Comparison(operation) => {
                let condition = self.spelled(operation, args, args[0].ty, Promises::NONE);
                self.truth(condition, ty)
            }
            Recipe::Overflows(operation, sign) => {
                let wrapped = self.spelled_checked(operation, sign, args[0], args[1]);
                self.truth(wrapped.overflowed, ty)
            }
            Recipe::Division(operation, sign) => self.divide(operation, sign, args, promises),
            Recipe::Special => self.special(opcode, args, ty, promises),
        }
    }

    /// An `_ovf` op.
    pub fn overflowing(&mut self, opcode: Opcode, a: Var, b: Var) -> Wrapped {
        let operation = match opcode {
            Opcode::IntAddOvf => Checked::Add,
            Opcode::IntSubOvf => Checked::Sub,
            _ => Checked::Mul,
        };
        self.spelled_checked(operation, Signed, a, b)
    }

    /// The condition that `value` is not 0. For a truth, that may be the one that it was made from.
    pub fn condition(&mut self, value: Var) -> Var {
        match self.truths.get(&value).copied() {
            Some(condition) if self.draw().pick(2) == 0 => condition,
            _ => self.spelled(NonZero, &[value], value.ty, Promises::NONE),
        }
    }

    fn truth(&mut self, condition: Var, ty: Type) -> Var {
        let truth = self.spelled(Truth, &[condition], ty, Promises::NONE);
        self.truths.insert(truth, condition);
        truth
    }

    fn special(&mut self, opcode: Opcode, args: &[Var], ty: Type, promises: Promises) -> Var {
        let first = args[0];
        let is_in_range = promises.contains(Promises::IN_RANGE);
        match opcode {
            Opcode::IntIsZero => {
                let condition = self.equals(first, 0);
                self.truth(condition, ty)
            }
            Opcode::IntForceGeZero => {
                let zero = self.constant(ty, 0);
                self.spelled(Max(Signed), &[first, zero], ty, Promises::NONE)
            }
            Opcode::IntSignext => {
                let narrow = self.known(args[1]).and_then(|bytes| Type::int(8 * bytes as u32));
                let Some(narrow) = narrow.filter(|&narrow| narrow != ty) else { return first };
                let extended = self.attempt(|this| {
                    let low = this.compute(Trunc, &[first], narrow);
                    Some(this.spelled(Extend(Signed), &[low], ty, Promises::NONE))
                });
                extended.unwrap_or_else(|| {
                    let spare = u128::from(ty.bits() - narrow.bits());
                    let raised = self.apply_with(ShiftLeft, first, spare);
                    self.apply_with(ShiftRight(Signed), raised, spare)
                })
            }
            Opcode::Select => {
                let condition = self.condition(first);
                self.spelled(Select, &[condition, args[1], args[2]], ty, Promises::NONE)
            }
            Opcode::CastFloatToInt | Opcode::FloatToWord32 if is_in_range => {
                self.promised(ToInt(Signed), args, ty, promises)
            }
            Opcode::CastFloatToInt => {
                let least = self.word(i64::MIN as u64);
                self.truncate_or(first, least)
            }
            Opcode::FloatToWord32 => self.float_to_word32(first),
            Opcode::VecGet | Opcode::VecSet => {
                let last = u128::from(first.ty.lanes() - 1);
                let mut args = args.to_vec();
                args[1] = match self.known(args[1]) {
                    Some(position) => self.constant(Type::I64, position & last),
                    None if is_in_range => args[1],
                    None => self.apply_with(And, args[1], last),
                };
                let operation = if opcode == Opcode::VecGet { GetLane } else { SetLane };
                self.spelled(operation, &args, ty, Promises::NONE)
            }
            _ => unreachable!("{} does more than compute", opcode.name()),
        }
    }

    /// A compiler's division is undefined for 0 and for MIN / -1, so those divisors give way to 1.
    fn divide(
        &mut self,
        operation: Operation,
        sign: Sign,
        args: &[Var],
        promises: Promises,
    ) -> Var {
        let &[dividend, divisor] = args else { unreachable!("a division has two operands") };
        let ty = dividend.ty;
        let is_remainder = operation == Rem(sign);
        let is_harmless = |&lane: &u128| lane != 0 && (sign == Unsigned || lane != ty.lane_mask());
        if promises.contains(Promises::IN_RANGE)
            || self.known_lanes(divisor).is_some_and(|lanes| lanes.iter().all(is_harmless))
        {
            return self.spelled(operation, args, ty, promises);
        }
        if ty.lane_bits() == 1 {
            // Here 1 is -1, so no divisor is harmless.
            let kept = if is_remainder { self.apply(Not, &[divisor]) } else { divisor };
            return self.apply(And, &[dividend, kept]);
        }
        let one = self.constant(ty, 1);
        let is_zero = self.equals(divisor, 0);
        let is_minus_one = (sign == Signed).then(|| self.equals(divisor, u128::MAX));
        let mut harmless = self.select(is_zero, one, divisor);
        if let Some(is_minus_one) = is_minus_one {
            harmless = self.select(is_minus_one, one, harmless);
        }
        let mut answer = self.spelled(operation, &[dividend, harmless], ty, promises);
        if let Some(is_minus_one) = is_minus_one.filter(|_| !is_remainder) {
            let negated = self.apply(Neg, &[dividend]);
            answer = self.select(is_minus_one, negated, answer);
        }
        let by_zero = if is_remainder { dividend } else { self.constant(ty, 0) };
        self.select(is_zero, by_zero, answer)
    }

    /// A double as a 64-bit integer if it fits one.
    fn truncate_or(&mut self, value: Var, otherwise: Var) -> Var {
        let magnitude = self.apply(FloatAbs, &[value]);
        let limit = 2f64.powi(63).to_bits();
        let fits = self.apply_with(FloatCompare(Less), magnitude, limit.into());
        let truncated = self.compute(ToInt(Signed), &[value], Type::I64);
        self.select(fits, truncated, otherwise)
    }

    /// The low bits of a large double are those of its mantissa, shifted by its exponent.
    fn float_to_word32(&mut self, value: Var) -> Var {
        let bits = self.compute(Bitcast, &[value], Type::I64);
        let sign_and_exponent = self.apply_with(ShiftRight(Unsigned), bits, 52);
        let exponent = self.apply_with(And, sign_and_exponent, 0x7ff);
        let count = self.apply_with(Sub, exponent, 1075);
        let shifted = self.apply(ShiftLeft, &[bits, count]);
        let has_low_bits = self.apply_with(Compare(Less, Signed), count, 32);
        let zero = self.word(0);
        let magnitude = self.select(has_low_bits, shifted, zero);
        let is_negative = self.is_negative(bits);
        let negated = self.apply(Neg, &[magnitude]);
        let large = self.select(is_negative, negated, magnitude);
        let wide = self.truncate_or(value, large);
        self.compute(Trunc, &[wide], Type::I32)
    }
}
