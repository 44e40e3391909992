//! What the ops that only compute give. Rust's own arithmetic is the reference.

use sidexit_ir::{Opcode, Type};

use super::{Mark, Val};

/// Toward zero, with NaN and all that is out of range giving MIN.
pub(super) fn float_to_int(value: f64) -> i64 {
    let limit = -(i64::MIN as f64);
    if value >= -limit && value < limit { value as i64 } else { i64::MIN }
}

fn made(bits: impl Into<u64>, is_nan: bool) -> Val {
    Val { bits: bits.into(), mark: if is_nan { Mark::MadeNan } else { Mark::Plain } }
}

macro_rules! integer_ops {
    ($name:ident, $signed:ty, $unsigned:ty) => {
        /// The result, and whether the op overflowed.
        #[inline(always)]
        fn $name(opcode: Opcode, left: u64, right: u64) -> Option<(u64, bool)> {
            use Opcode::*;
            let (a, b, x, y) =
                (left as $signed, right as $signed, left as $unsigned, right as $unsigned);
            let exact = |value: $signed| (value, false);
            let (value, overflowed) = match opcode {
                IntAdd | IntAddOvf => a.overflowing_add(b),
                IntSub | IntSubOvf => a.overflowing_sub(b),
                IntMul | IntMulOvf => a.overflowing_mul(b),
                IntAnd => exact(a & b),
                IntOr => exact(a | b),
                IntXor => exact(a ^ b),
                IntNeg => exact(a.wrapping_neg()),
                IntInvert => exact(!a),
                UintMulHigh => {
                    exact(((u128::from(x) * u128::from(y)) >> <$unsigned>::BITS) as $signed)
                }
                IntLshift => exact(a.wrapping_shl(right as u32)),
                IntRshift => exact(a.wrapping_shr(right as u32)),
                UintRshift => exact(x.wrapping_shr(right as u32) as $signed),
                IntDiv => exact(if b == 0 { 0 } else { a.wrapping_div(b) }),
                IntMod => exact(if b == 0 { a } else { a.wrapping_rem(b) }),
                UintDiv => exact(x.checked_div(y).unwrap_or(0) as $signed),
                UintMod => exact(x.checked_rem(y).unwrap_or(x) as $signed),
                IntLt => exact((a < b).into()),
                IntLe => exact((a <= b).into()),
                IntEq => exact((a == b).into()),
                IntNe => exact((a != b).into()),
                IntGt => exact((a > b).into()),
                IntGe => exact((a >= b).into()),
                UintLt => exact((x < y).into()),
                UintLe => exact((x <= y).into()),
                UintGt => exact((x > y).into()),
                UintGe => exact((x >= y).into()),
                IntIsTrue => exact((a != 0).into()),
                IntIsZero => exact((a == 0).into()),
                IntForceGeZero => exact(a.max(0)),
                IntSignext if b == 1 => exact((a as i8).into()),
                IntSignext if b == 2 => exact((a as i16).into()),
                IntSignext => exact((left as i32).into()),
                _ => return None,
            };
            Some(((value as $unsigned).into(), overflowed))
        }
    };
}

integer_ops!(wide_op, i64, u64);
integer_ops!(narrow_op, i32, u32);

macro_rules! float_ops {
    ($name:ident, $float:ty, $bits:ty) => {
        fn $name(opcode: Opcode, left: Val, right: Val) -> Option<Val> {
            use Opcode::*;
            let (a, b) =
                (<$float>::from_bits(left.bits as $bits), <$float>::from_bits(right.bits as $bits));
            let sign: u64 = 1 << (<$bits>::BITS - 1);
            let number = |value: $float| made(value.to_bits(), value.is_nan());
            let truth = |holds: bool| Val::plain(holds.into());
            Some(match opcode {
                FloatAdd => number(a + b),
                FloatSub => number(a - b),
                FloatMul => number(a * b),
                FloatTruediv => number(a / b),
                FloatSqrt => number(a.sqrt()),
                FloatNeg => Val { bits: left.bits ^ sign, ..left },
                FloatAbs => Val { bits: left.bits & !sign, ..left },
                FloatLt => truth(a < b),
                FloatLe => truth(a <= b),
                FloatEq => truth(a == b),
                FloatNe => truth(a != b),
                FloatGt => truth(a > b),
                FloatGe => truth(a >= b),
                _ => return None,
            })
        }
    };
}

float_ops!(double_op, f64, u64);
float_ops!(single_op, f32, u32);

fn conversion(opcode: Opcode, bits: u64) -> Option<Val> {
    let (double, single) = (f64::from_bits(bits), f32::from_bits(bits as u32));
    Some(match opcode {
        Opcode::IntTrunc => Val::plain((bits as u32).into()),
        Opcode::IntSext => Val::plain(bits as i32 as u64),
        Opcode::IntZext | Opcode::FloatToBits | Opcode::FloatFromBits => Val::plain(bits),
        Opcode::CastIntToFloat => Val::plain((bits as i64 as f64).to_bits()),
        Opcode::CastFloatToInt => Val::plain(float_to_int(double) as u64),
        // The remainder is exact. It is NaN for NaN and the infinities, and that casts to 0.
        Opcode::FloatToWord32 => Val::plain(((double % 4_294_967_296.0) as i64 as u32).into()),
        Opcode::FloatDemote => made((double as f32).to_bits(), double.is_nan()),
        Opcode::FloatPromote => made(f64::from(single).to_bits(), single.is_nan()),
        _ => return None,
    })
}

/// The result of an arithmetic op whose first operand has type `ty`, and whether it overflowed.
#[inline(always)]
pub(crate) fn evaluate(opcode: Opcode, ty: Type, left: Val, right: Val) -> (Val, bool) {
    let integer = |result: Option<(u64, bool)>| {
        result.map(|(bits, overflowed)| (Val::plain(bits), overflowed))
    };
    let result = match ty {
        Type::I64 | Type::Ref => integer(wide_op(opcode, left.bits, right.bits)),
        Type::I32 => integer(narrow_op(opcode, left.bits, right.bits)),
        Type::F64 => double_op(opcode, left, right).map(|value| (value, false)),
        Type::F32 => single_op(opcode, left, right).map(|value| (value, false)),
    };
    result
        .or_else(|| Some((conversion(opcode, left.bits)?, false)))
        .expect("the op is arithmetic on this type")
}
