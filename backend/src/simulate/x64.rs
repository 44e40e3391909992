//! What x86-64's computing instructions do to their operands and to the flags.

use std::cmp::Ordering;

use super::{Flags, Step, Stop, extended, float, float_bits, float_to_int, float_to_word32};
use crate::ir::{Const, Type};
use crate::x64::inst::{Alu, Arg, Cond, Inst, Op, Shift, Sse};

impl Cond {
    pub(crate) fn holds(self, step: &Step<'_, '_>) -> Result<bool, Stop> {
        let Flags { zero, sign, carry, overflow, unordered } = step.kept_flags()?;
        let less = sign != overflow;
        let pairs = [
            overflow,
            carry,
            zero,
            carry || zero,
            sign,
            unordered,
            less,
            less || zero,
            zero && !unordered,
        ];
        // Each condition is followed by its negation.
        Ok(pairs[self as usize / 2] != (self as usize % 2 == 1))
    }
}

impl Inst {
    /// Gives the result, which means nothing if the instruction defines none.
    pub(crate) fn simulate(self, step: &mut Step<'_, '_>) -> Result<u64, Stop> {
        let Inst { op, ty, args } = self;
        let size = match op {
            Op::Load(item) => item.size(),
            Op::Convert(from) => from.bits() / 8,
            _ => ty.bits() / 8,
        };
        let [a, b] = args.map(|arg| match arg {
            Arg::None => Ok(0),
            Arg::Imm(value) => Ok(value as u64),
            Arg::Operand(position) => Ok(step.operand(position)),
            Arg::Mem(address) if matches!(op, Op::Lea | Op::Store(_)) => Ok(step.address(address)),
            Arg::Mem(address) => step.load(address, size),
        });
        match op {
            Op::Store(item) => step.host.store(a?, item.size(), b?).map(|()| 0),
            Op::MoveIf(cond) if cond.holds(step)? => b,
            Op::MoveIf(_) => a,
            _ => compute(op, ty, a?, b?, step.flags),
        }
    }
}

fn compute(op: Op, ty: Type, a: u64, b: u64, flags: &mut Option<Flags>) -> Result<u64, Stop> {
    let signed = |bits: u64| i128::from(Const::new(ty, bits).signed());
    let x = a & ty.mask();
    let y = b & ty.mask();
    let count = b as u32 % ty.bits();
    let before = *flags;
    let mut arithmetic = |exact: i128, carry: bool| {
        let result = signed(exact as u64);
        *flags = Some(Flags {
            zero: result == 0,
            sign: result < 0,
            carry,
            overflow: result != exact,
            unordered: false,
        });
        exact as u64
    };
    let (result, kept) = match op {
        Op::Alu(Alu::Add) => {
            return Ok(arithmetic(signed(a) + signed(b), x.wrapping_add(y) & ty.mask() < x));
        }
        Op::Alu(Alu::Sub | Alu::Cmp) => return Ok(arithmetic(signed(a) - signed(b), x < y)),
        Op::Alu(Alu::And) | Op::Test => return Ok(arithmetic(signed(a & b), false)),
        Op::Alu(Alu::Or) => return Ok(arithmetic(signed(a | b), false)),
        Op::Alu(Alu::Xor) => return Ok(arithmetic(signed(a ^ b), false)),
        Op::Imul => return Ok(arithmetic(signed(a) * signed(b), false)),
        Op::Neg => return Ok(arithmetic(-signed(a), x != 0)),
        Op::Ucomis => {
            let order = float(ty, a).partial_cmp(&float(ty, b));
            let is = |wanted: Ordering| order.is_none_or(|order| order == wanted);
            let compared = Flags {
                zero: is(Ordering::Equal),
                carry: is(Ordering::Less),
                unordered: order.is_none(),
                ..Flags::default()
            };
            (0, Some(compared))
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
        Op::MulHigh { signed: false } => {
            (((u128::from(x) * u128::from(y)) >> ty.bits()) as u64, None)
        }
        Op::Divide { signed: is_signed, remainder, check_zero, check_minus_one } => {
            let (dividend, divisor) =
                if is_signed { (signed(a), signed(b)) } else { (x.into(), y.into()) };
            let overflows = divisor == -1 && signed((-dividend) as u64) != -dividend;
            if (divisor == 0 && !check_zero) || (overflows && !check_minus_one) {
                return Err(Stop::DivisionTraps);
            }
            let result = if remainder {
                dividend.checked_rem(divisor).unwrap_or(dividend)
            } else {
                dividend.checked_div(divisor).unwrap_or(0)
            };
            (result as u64, None)
        }
        Op::Load(item) => (extended(item, a), before),
        Op::Sse(sse) => (sse_op(sse, ty, a, b), before),
        Op::Convert(Type::I64) => (float_bits(ty, a as i64 as f64), before),
        Op::Convert(from) if ty.is_float() => (float_bits(ty, float(from, a)), before),
        Op::Convert(from) => (float_to_int(float(from, a)), before),
        Op::ToWord32 => (float_to_word32(a), None),
        Op::Store(_) | Op::MoveIf(_) => unreachable!("{op:?} computes nothing"),
    };
    *flags = kept;
    Ok(result)
}

fn sse_op(sse: Sse, ty: Type, a: u64, b: u64) -> u64 {
    let x = float(ty, a);
    let y = float(ty, b);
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
