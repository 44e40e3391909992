//! What x86-64's computing instructions do to their operands and to the flags.

use std::cmp::Ordering;

use super::step::{extremum, from_pair, int_to_float};
use super::{Flags, Step, Stop, extended, float, float_bits, float_to_int, float_to_word32};
use crate::ir::{Const, Type};
use crate::select::Update;
use crate::x64::inst::{Alu, Arg, Cond, Count, Inst, Op, Rounding, Shift, Sse};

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
            Arg::Mem(address) if takes_address(op) => Ok(step.address(address)),
            Arg::Mem(address) => step.load(address, size),
        });
        match op {
            Op::Store(item) => step.host.store(a?, item.size(), b?).map(|()| 0),
            Op::MoveIf(cond) if cond.holds(step)? => b,
            Op::MoveIf(_) => a,
            Op::DoubleShift { left, count } => {
                *step.flags = None;
                let count = count.map_or_else(|| step.operand(2) as u32, u32::from) % ty.bits();
                Ok(if left {
                    from_pair(ty, a?, b?, ty.bits() - count)
                } else {
                    from_pair(ty, b?, a?, count)
                })
            }
            Op::Exchange { adds } => {
                step.update(if adds { Update::Add } else { Update::Swap }, ty, b?, a?)
            }
            Op::Locked(alu) => step.update(as_update(alu), ty, a?, b?),
            Op::AtomicLoop(update) => step.update(update, ty, a?, b?),
            Op::CompareExchange => step.compare_and_swap(ty, a?, step.operand(2), b?),
            _ => compute(op, ty, a?, b?, step.flags),
        }
    }
}

fn takes_address(op: Op) -> bool {
    matches!(
        op,
        Op::Lea
            | Op::Store(_)
            | Op::Exchange { .. }
            | Op::Locked(_)
            | Op::AtomicLoop(_)
            | Op::CompareExchange
    )
}

fn as_update(alu: Alu) -> Update {
    match alu {
        Alu::Add => Update::Add,
        Alu::Sub => Update::Sub,
        Alu::And => Update::And,
        Alu::Or => Update::Or,
        Alu::Xor => Update::Xor,
        Alu::Cmp => unreachable!("a comparison cannot be locked"),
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
                Shift::Rol => from_pair(ty, x, x, ty.bits() - count),
                Shift::Ror => from_pair(ty, x, x, count),
                Shift::Shl => x << count,
                Shift::Shr => x >> count,
                Shift::Sar => (signed(a) >> count) as u64,
            };
            (shifted, before.filter(|_| op == Op::ShiftFree(shift)))
        }
        Op::MulHigh { signed: true } => (((signed(a) * signed(b)) >> ty.bits()) as u64, None),
        Op::MulHigh { signed: false } => {
            let high = ((u128::from(x) * u128::from(y)) >> ty.bits()) as u64;
            (high, Some(Flags { carry: high != 0, overflow: high != 0, ..Flags::default() }))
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
        Op::Count(Count::Popcnt) => (x.count_ones().into(), None),
        Op::Count(Count::Tzcnt) => (x.trailing_zeros().min(ty.bits()).into(), None),
        Op::Count(Count::Lzcnt) => ((x.leading_zeros() + ty.bits() - 64).into(), None),
        Op::BitScan { if_zero, .. } if x == 0 => (if_zero.unwrap_or(0).into(), None),
        Op::BitScan { highest: true, .. } => (x.ilog2().into(), None),
        Op::BitScan { highest: false, .. } => (x.trailing_zeros().into(), None),
        Op::ByteSwap => (x.swap_bytes() >> (64 - ty.bits()), before),
        Op::Extremum { max } => (float_bits(ty, extremum(max, float(ty, a), float(ty, b))), None),
        Op::Round(rounding) => (float_bits(ty, rounded(rounding, float(ty, a))), before),
        Op::Convert(from) if from.is_int() => {
            (int_to_float(ty, Const::new(from, a).signed().into()), before)
        }
        Op::Convert(from) if ty.is_float() => (float_bits(ty, float(from, a)), before),
        Op::Convert(from) => {
            let whole = float_to_int(float(from, a));
            let fits = signed(whole) == i128::from(whole as i64);
            (if fits { whole } else { 1 << (ty.bits() - 1) }, before)
        }
        Op::ToWord32 => (float_to_word32(a), None),
        Op::Store(_)
        | Op::MoveIf(_)
        | Op::DoubleShift { .. }
        | Op::Exchange { .. }
        | Op::Locked(_)
        | Op::AtomicLoop(_)
        | Op::CompareExchange => unreachable!("{op:?} needs more than two numbers"),
    };
    *flags = kept;
    Ok(result)
}

fn rounded(rounding: Rounding, value: f64) -> f64 {
    match rounding {
        Rounding::Nearest => value.round_ties_even(),
        Rounding::Floor => value.floor(),
        Rounding::Ceil => value.ceil(),
        Rounding::Trunc => value.trunc(),
    }
}

fn sse_op(sse: Sse, ty: Type, a: u64, b: u64) -> u64 {
    let x = float(ty, a);
    let y = float(ty, b);
    let value = match sse {
        Sse::And => return a & b,
        Sse::Or => return a | b,
        Sse::Xor => return a ^ b,
        Sse::Min => return if x < y { a } else { b },
        Sse::Max => return if x > y { a } else { b },
        Sse::Sqrt => x.sqrt(),
        Sse::Add => x + y,
        Sse::Sub => x - y,
        Sse::Mul => x * y,
        Sse::Div => x / y,
    };
    float_bits(ty, value)
}
