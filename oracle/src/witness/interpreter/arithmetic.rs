//! The fast path: version 1's arithmetic, on values of one word.
//!
//! [`lanes`](super::lanes) gives the same results for all types, several times more slowly.

use sidexit_ir::{Opcode, Type};

use super::Val;
use super::floats::{double_op, float_to_int, made, single_op};

macro_rules! integer_ops {
    ($name:ident, $signed:ty, $unsigned:ty) => {
        /// The result, and whether the op overflowed.
        #[inline(always)]
        fn $name(opcode: Opcode, left: u64, right: u64) -> Option<(u64, bool)> {
            use Opcode::*;
            let a = left as $signed;
            let b = right as $signed;
            let x = left as $unsigned;
            let y = right as $unsigned;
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

integer_ops!(i64_op, i64, u64);
integer_ops!(i32_op, i32, u32);

fn conversion(opcode: Opcode, bits: u64) -> Option<Val> {
    let double = f64::from_bits(bits);
    let single = f32::from_bits(bits as u32);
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

/// The result of an op of version 1 whose first operand is a `ty`, and whether it overflowed.
#[inline(always)]
pub(crate) fn evaluate(opcode: Opcode, ty: Type, left: Val, right: Val) -> (Val, bool) {
    let integer = |result: Option<(u64, bool)>| {
        result.map(|(bits, overflowed)| (Val::plain(bits), overflowed))
    };
    let result = match ty {
        Type::I64 | Type::Ref => integer(i64_op(opcode, left.bits, right.bits)),
        Type::I32 => integer(i32_op(opcode, left.bits, right.bits)),
        Type::F64 => double_op(opcode, [left, right, right]).map(|value| (value, false)),
        Type::F32 => single_op(opcode, [left, right, right]).map(|value| (value, false)),
        Type::Wide(_) => unreachable!("{ty} is computed lane by lane"),
    };
    result
        .or_else(|| Some((conversion(opcode, left.bits)?, false)))
        .expect("the op is arithmetic on this type")
}
