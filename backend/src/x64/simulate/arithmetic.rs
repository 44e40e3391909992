//! What the computing instructions do to their operands and to the flags.

use std::cmp::Ordering;

use super::Stop;
use crate::ir::{Const, Type};
use crate::x64::inst::{Alu, Cond, Op, Shift, Sse};

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Flags {
    pub zero: bool,
    pub sign: bool,
    pub carry: bool,
    pub overflow: bool,
    pub unordered: bool,
}

impl Flags {
    pub fn satisfy(self, cond: Cond) -> bool {
        let less = self.sign != self.overflow;
        let pairs = [
            self.overflow,
            self.carry,
            self.zero,
            self.carry || self.zero,
            self.sign,
            self.unordered,
            less,
            less || self.zero,
            self.zero && !self.unordered,
        ];
        // Each condition is followed by its negation.
        pairs[cond as usize / 2] != (cond as usize % 2 == 1)
    }
}

fn float(ty: Type, bits: u64) -> f64 {
    if ty == Type::F32 { f32::from_bits(bits as u32).into() } else { f64::from_bits(bits) }
}

/// A double has enough bits that rounding twice gives what single arithmetic does.
fn float_bits(ty: Type, value: f64) -> u64 {
    if ty == Type::F32 { (value as f32).to_bits().into() } else { value.to_bits() }
}

pub(super) fn compute(op: Op, ty: Type, a: u64, b: u64, flags: &mut Option<Flags>) -> Result<u64, Stop> {
    let signed = |bits: u64| i128::from(Const::new(ty, bits).signed());
    let (x, y, count) = (a & ty.mask(), b & ty.mask(), b as u32 % ty.bits());
    let before = *flags;
    let mut arithmetic = |exact: i128, carry: bool| {
        let result = signed(exact as u64);
        *flags =
            Some(Flags { zero: result == 0, sign: result < 0, carry, overflow: result != exact, unordered: false });
        exact as u64
    };
    let (result, kept) = match op {
        Op::Alu(Alu::Add) => return Ok(arithmetic(signed(a) + signed(b), x.wrapping_add(y) & ty.mask() < x)),
        Op::Alu(Alu::Sub | Alu::Cmp) => return Ok(arithmetic(signed(a) - signed(b), x < y)),
        Op::Alu(Alu::And) | Op::Test => return Ok(arithmetic(signed(a & b), false)),
        Op::Alu(Alu::Or) => return Ok(arithmetic(signed(a | b), false)),
        Op::Alu(Alu::Xor) => return Ok(arithmetic(signed(a ^ b), false)),
        Op::Imul => return Ok(arithmetic(signed(a) * signed(b), false)),
        Op::Neg => return Ok(arithmetic(-signed(a), x != 0)),
        Op::Ucomis => {
            let order = float(ty, a).partial_cmp(&float(ty, b));
            let is = |wanted: Ordering| order.is_none_or(|order| order == wanted);
            (
                0,
                Some(Flags {
                    zero: is(Ordering::Equal),
                    carry: is(Ordering::Less),
                    unordered: order.is_none(),
                    ..Flags::default()
                }),
            )
        }
        Op::Sum => (a.wrapping_add(b), None),
        Op::Lea => (a, before),
        Op::Not => (!a, before),
        Op::Shift(shift) | Op::ShiftFree(shift) => {
            let shifted = match shift {
                Shift::Shl => x << count,
                Shift::Shr => x >> count,
                Shift::Sar => (signed(a) >> count) as u64,
            };
            (shifted, before.filter(|_| op == Op::ShiftFree(shift)))
        }
        Op::MulHigh { signed: true } => (((signed(a) * signed(b)) >> ty.bits()) as u64, None),
        Op::MulHigh { signed: false } => (((u128::from(x) * u128::from(y)) >> ty.bits()) as u64, None),
        Op::Divide { signed: is_signed, remainder, check_zero, check_minus_one } => {
            let (dividend, divisor) = if is_signed { (signed(a), signed(b)) } else { (x.into(), y.into()) };
            if (divisor == 0 && !check_zero)
                || (divisor == -1 && !check_minus_one && signed((-dividend) as u64) != -dividend)
            {
                return Err("a division traps".into());
            }
            (
                if remainder {
                    dividend.checked_rem(divisor).unwrap_or(dividend)
                } else {
                    dividend.checked_div(divisor).unwrap_or(0)
                } as u64,
                None,
            )
        }
        Op::Load(item) => {
            let spare = 64 - 8 * item.size();
            (if item.is_signed() { ((a << spare) as i64 >> spare) as u64 } else { a << spare >> spare }, before)
        }
        Op::Sse(sse) => (sse_op(sse, ty, a, b), before),
        Op::Convert(Type::I64) => (float_bits(ty, a as i64 as f64), before),
        Op::Convert(from) if ty.is_float() => (float_bits(ty, float(from, a)), before),
        Op::Convert(from) => (
            Some(float(from, a)).filter(|value| value.abs() < 2f64.powi(63)).map_or(i64::MIN, |value| value as i64)
                as u64,
            before,
        ),
        Op::ToWord32 => (f64::from_bits(a).trunc().rem_euclid(2f64.powi(32)) as u64, None),
        _ => unreachable!("{op:?} computes nothing"),
    };
    *flags = kept;
    Ok(result)
}

fn sse_op(sse: Sse, ty: Type, a: u64, b: u64) -> u64 {
    let (x, y) = (float(ty, a), float(ty, b));
    let value = match sse {
        Sse::And => return a & b,
        Sse::Xor => return a ^ b,
        Sse::Sqrt => x.sqrt(),
        Sse::Add => x + y,
        Sse::Sub => x - y,
        Sse::Mul => x * y,
        Sse::Div => x / y,
    };
    float_bits(ty, value)
}
