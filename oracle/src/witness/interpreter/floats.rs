//! What each float op gives on one lane. Rust's own arithmetic is the reference.

use sidexit_ir::{Opcode, Type};

use super::integers::{Int, signed_max, signed_min, unsigned_max};
use super::{Mark, Val};

/// Toward zero, with NaN and all that is out of range giving MIN.
pub(super) fn float_to_int(value: f64) -> i64 {
    if fits_signed(value, 64) { value as i64 } else { i64::MIN }
}

/// The result of arithmetic, whose bits are not defined if it is a NaN.
pub(super) fn made(bits: impl Into<u64>, is_nan: bool) -> Val {
    Val { bits: bits.into(), mark: if is_nan { Mark::MadeNan } else { Mark::Plain } }
}

macro_rules! float_ops {
    ($name:ident, $float:ty, $bits:ty) => {
        /// A comparison gives 0 or 1. An op with fewer than three operands ignores the rest.
        #[inline(always)]
        pub(super) fn $name(opcode: Opcode, [left, right, third]: [Val; 3]) -> Option<Val> {
            use Opcode::*;
            let float = |value: Val| <$float>::from_bits(value.bits as $bits);
            let a = float(left);
            let b = float(right);
            let sign: u64 = 1 << (<$bits>::BITS - 1);
            let number = |value: $float| made(value.to_bits(), value.is_nan());
            let truth = |holds: bool| Val::plain(holds.into());
            Some(match opcode {
                FloatAdd => number(a + b),
                FloatSub => number(a - b),
                FloatMul => number(a * b),
                FloatTruediv => number(a / b),
                FloatSqrt => number(a.sqrt()),
                FloatFma => number(a.mul_add(b, float(third))),
                FloatFloor => number(a.floor()),
                FloatCeil => number(a.ceil()),
                FloatTrunc => number(a.trunc()),
                FloatNearest => number(a.round_ties_even()),
                FloatMin | FloatMax if a.is_nan() || b.is_nan() => number(<$float>::NAN),
                FloatMin => number(std::cmp::min_by(a, b, <$float>::total_cmp)),
                FloatMax => number(std::cmp::max_by(a, b, <$float>::total_cmp)),
                FloatNeg => Val { bits: left.bits ^ sign, ..left },
                FloatAbs => Val { bits: left.bits & !sign, ..left },
                FloatCopysign => Val { bits: left.bits & !sign | right.bits & sign, ..left },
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

/// The number in a float of type `ty`. A double holds each single exactly.
pub(super) fn widened(ty: Type, bits: u64) -> f64 {
    if ty == Type::F32 { f32::from_bits(bits as u32).into() } else { f64::from_bits(bits) }
}

/// The bits of the nearest float of type `ty`.
pub(super) fn from_integer(opcode: Opcode, integer: Int, ty: Type) -> u64 {
    match (opcode, ty) {
        (Opcode::UintToFloat, Type::F32) => (integer.unsigned as f32).to_bits().into(),
        (Opcode::UintToFloat, _) => (integer.unsigned as f64).to_bits(),
        (_, Type::F32) => (integer.signed() as f32).to_bits().into(),
        _ => (integer.signed() as f64).to_bits(),
    }
}

/// Toward zero, clamped to `width` bits, and 0 for NaN.
pub(super) fn saturated(opcode: Opcode, value: f64, width: u32) -> u128 {
    match opcode {
        Opcode::FloatToUintSat => (value as u128).min(unsigned_max(width)),
        _ => (value as i128).clamp(signed_min(width), signed_max(width)) as u128,
    }
}

/// Whether the truncated value fits the `width` bits that a conversion gives.
pub(super) fn is_in_range(opcode: Opcode, value: f64, width: u32) -> bool {
    match opcode {
        Opcode::FloatToUintSat => value > -1.0 && value < 2.0 * signed_limit(width),
        _ => fits_signed(value.trunc(), width),
    }
}

/// The least number above all signed integers of `width` bits.
fn signed_limit(width: u32) -> f64 {
    (1u128 << (width - 1)) as f64
}

#[inline]
fn fits_signed(value: f64, width: u32) -> bool {
    value >= -signed_limit(width) && value < signed_limit(width)
}
