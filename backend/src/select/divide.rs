//! Division by a constant, as a multiplication after Granlund and Montgomery.

use super::{Integer, Isa, Selector, Source};
use crate::Optimization;
use crate::faults::{Fault, planted};
use crate::ir::{Const, Item, Op, Opcode, Promises, Type};

/// The last step of a computation, whose caller says where the result goes.
#[derive(Clone, Copy)]
struct Pending {
    step: Integer,
    left: Source,
    right: Source,
}

fn difference(left: Source, right: Source) -> Pending {
    Pending { step: Integer::Sub, left, right }
}

fn is_signed(op: &Op) -> bool {
    matches!(op.opcode, Opcode::IntDiv | Opcode::IntMod)
}

fn shift(signed: bool, source: Source, count: u32) -> Pending {
    Pending { step: Integer::ShiftRight { signed }, left: source, right: Source::number(count) }
}

impl<I: Isa> Selector<'_, I> {
    /// Gives a new value, of the type of `left`.
    pub fn combine(&mut self, step: Integer, left: Source, right: Source) -> Source {
        self.intermediate(self.ty(left), |this, into| I::integer(this, into, step, left, right))
    }

    fn perform(&mut self, Pending { step, left, right }: Pending) -> Source {
        self.combine(step, left, right)
    }

    /// The divisor, unless it is unknown, 0, 1 or -1.
    pub(super) fn constant_divisor(&mut self, op: &Op) -> Option<Const> {
        let divisor = self
            .source(op.args[1])
            .constant()
            .filter(|_| self.enables(Optimization::ConstantDivision))?;
        (divisor.bits > 1 && !(is_signed(op) && divisor.signed() == -1)).then_some(divisor)
    }

    /// Works in 64 bits; a 32-bit division is widened first.
    pub(super) fn divide_by_constant(&mut self, op: &Op, divisor: Const) {
        let [mut dividend] = self.args(op);
        let signed = is_signed(op);
        let result = self.result(op);
        if divisor.ty == Type::I32 {
            let item = if signed { Item::I32 } else { Item::U32 };
            dividend =
                self.intermediate(Type::I64, |this, wide| I::extend(this, wide, item, dividend));
        }
        let extends_sign = signed && !planted(Fault::NarrowConstDivisor);
        let bits = if extends_sign { divisor.signed() as u64 } else { divisor.bits };
        let answer = match op.opcode {
            Opcode::UintMod if bits.is_power_of_two() => {
                Pending { step: Integer::And, left: dividend, right: Source::number(bits - 1) }
            }
            Opcode::IntDiv | Opcode::UintDiv if op.promises.contains(Promises::EXACT) => {
                self.exact_quotient(signed, dividend, bits)
            }
            Opcode::IntDiv | Opcode::UintDiv => self.quotient(signed, dividend, bits),
            _ => {
                let quotient = self.quotient(signed, dividend, bits);
                let quotient = self.perform(quotient);
                difference(dividend, self.combine(Integer::Mul, quotient, Source::number(bits)))
            }
        };
        if divisor.ty == Type::I64 {
            return I::integer(self, result, answer.step, answer.left, answer.right);
        }
        let wide = self.perform(answer);
        I::extend(self, result, Item::U32, wide);
    }

    fn quotient(&mut self, signed: bool, dividend: Source, divisor: u64) -> Pending {
        if signed {
            self.signed_quotient(dividend, divisor as i64)
        } else {
            self.unsigned_quotient(dividend, divisor)
        }
    }

    /// With no remainder, dividing by an odd number is multiplying by its inverse modulo 2^64.
    fn exact_quotient(&mut self, signed: bool, dividend: Source, divisor: u64) -> Pending {
        let zeros = divisor.trailing_zeros();
        let odd = if signed { (divisor as i64 >> zeros) as u64 } else { divisor >> zeros };
        let shifted = shift(signed && !planted(Fault::ExactDivLogicalShift), dividend, zeros);
        if odd == 1 {
            return shifted;
        }
        // An odd number is its own inverse in three bits, and each of Newton's steps doubles those.
        let mut inverse = odd;
        while odd.wrapping_mul(inverse) != 1 {
            inverse = inverse.wrapping_mul(2u64.wrapping_sub(odd.wrapping_mul(inverse)));
        }
        let left = if zeros == 0 { dividend } else { self.perform(shifted) };
        Pending { step: Integer::Mul, left, right: Source::number(inverse) }
    }

    fn unsigned_quotient(&mut self, dividend: Source, divisor: u64) -> Pending {
        let log = divisor.ilog2();
        let wide = u128::from(divisor);
        if divisor.is_power_of_two() {
            return shift(false, dividend, log);
        }
        let high_half = |this: &mut Self, magic: u128| {
            this.combine(Integer::MulHigh { signed: false }, Source::number(magic as u64), dividend)
        };
        // A multiplier of 64 bits will do if rounding it up errs little enough.
        if wide - (1 << (64 + log)) % wide < 1 << log {
            return shift(false, high_half(self, (1 << (64 + log)) / wide + 1), log);
        }
        let high = high_half(self, (((2u128 << log) - wide) << 64) / wide + 1);
        let gap = self.combine(Integer::Sub, dividend, high);
        let half = self.perform(shift(false, gap, 1));
        shift(false, self.combine(Integer::Add, half, high), log)
    }

    fn signed_quotient(&mut self, dividend: Source, divisor: i64) -> Pending {
        let magnitude = divisor.unsigned_abs();
        let log = (magnitude - 1).ilog2() + 1;
        let sign = self.perform(shift(true, dividend, 63));
        if magnitude.is_power_of_two() {
            let bias = self.perform(shift(false, sign, 64 - log));
            let quotient = shift(true, self.combine(Integer::Add, bias, dividend), log);
            return if divisor > 0 {
                quotient
            } else {
                difference(Source::number(0u64), self.perform(quotient))
            };
        }
        let magic = Source::number(((1u128 << (63 + log)) / u128::from(magnitude) + 1) as u64);
        let high = self.combine(Integer::MulHigh { signed: true }, magic, dividend);
        let sum = self.combine(Integer::Add, high, dividend);
        let floor = self.perform(shift(true, sum, log - 1));
        if divisor > 0 { difference(floor, sign) } else { difference(sign, floor) }
    }
}
