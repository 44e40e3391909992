//! Division. A constant divisor becomes a multiplication, after Granlund and Montgomery.

use super::{Lowering, Source, fixed};
use crate::Optimization;
use crate::faults::Fault;
use crate::ir::{self, Const, Item, Opcode, Type};
use crate::mir::{Policy, RegSet};
use crate::x64::inst::{Alu, Arg, Op, Shift};
use crate::x64::regs::{RAX, RDX};

fn wide(bits: u64) -> Source {
    Source::Const(Const::new(Type::I64, bits))
}

impl Lowering<'_> {
    pub(super) fn divide(&mut self, op: &ir::Op) {
        let [dividend, divisor] = self.args(op);
        let signed = matches!(op.opcode, Opcode::IntDiv | Opcode::IntMod);
        let remainder = matches!(op.opcode, Opcode::IntMod | Opcode::UintMod);
        let known = divisor.constant().filter(|_| self.enables(Optimization::ConstantDivision));
        if let Some(divisor) = known.filter(|divisor| divisor.bits > 1 && !(signed && divisor.signed() == -1)) {
            return self.divide_by_constant(op, dividend, divisor, signed, remainder);
        }
        let check_zero = known.is_none_or(|divisor| divisor.bits == 0);
        let check_minus_one = signed
            && known.is_none_or(|divisor| divisor.signed() == -1)
            && !(remainder && self.has(Fault::ModMinByMinusOne));
        let args =
            [Arg::Operand(self.read(dividend, fixed(RAX))), Arg::Operand(self.read_late(divisor, Policy::Register))];
        let (wanted, other) = if remainder { (RDX, RAX) } else { (RAX, RDX) };
        self.clobber(RegSet::of(&[other]));
        self.emit_into(
            self.result(op),
            fixed(wanted),
            Op::Divide { signed, remainder, check_zero, check_minus_one },
            args,
        );
    }

    /// Works in 64 bits; a 32-bit division is widened first.
    fn divide_by_constant(&mut self, op: &ir::Op, dividend: Source, divisor: Const, signed: bool, remainder: bool) {
        let dividend = if divisor.ty == Type::I64 {
            dividend
        } else {
            self.step(Op::Load(if signed { Item::I32 } else { Item::U32 }), dividend)
        };
        let divisor =
            if signed && !self.has(Fault::NarrowConstDivisor) { divisor.signed() as u64 } else { divisor.bits };
        let answer = if remainder && !signed && divisor.is_power_of_two() {
            self.combine(Op::Alu(Alu::And), dividend, wide(divisor - 1))
        } else {
            let quotient = if signed {
                self.signed_quotient(dividend, divisor as i64)
            } else {
                self.unsigned_quotient(dividend, divisor)
            };
            if remainder {
                let product = self.combine(Op::Imul, quotient, wide(divisor));
                self.combine(Op::Alu(Alu::Sub), dividend, product)
            } else {
                quotient
            }
        };
        if op.args[0].ty() == Type::I64 {
            return self.copy(self.result(op), answer, Policy::Any);
        }
        let args = [self.register_or_memory(answer), Arg::None];
        self.emit_into(self.result(op), Policy::Register, Op::Load(Item::U32), args);
    }

    fn unsigned_quotient(&mut self, dividend: Source, divisor: u64) -> Source {
        if divisor.is_power_of_two() {
            return self.shifted(Shift::Shr, dividend, divisor.ilog2());
        }
        let log = divisor.ilog2() + 1;
        let magic = (((1u128 << log) - u128::from(divisor)) << 64) / u128::from(divisor) + 1;
        let high = self.intermediate(Type::I64, |this, high| this.high_half(high, false, wide(magic as u64), dividend));
        let gap = self.combine(Op::Alu(Alu::Sub), dividend, high);
        let half = self.shifted(Shift::Shr, gap, 1);
        let sum = self.combine(Op::Alu(Alu::Add), half, high);
        self.shifted(Shift::Shr, sum, log - 1)
    }

    fn signed_quotient(&mut self, dividend: Source, divisor: i64) -> Source {
        let magnitude = divisor.unsigned_abs();
        let log = (magnitude - 1).ilog2() + 1;
        let sign = self.shifted(Shift::Sar, dividend, 63);
        let quotient = if magnitude.is_power_of_two() {
            let bias = self.shifted(Shift::Shr, sign, 64 - log);
            let biased = self.combine(Op::Alu(Alu::Add), bias, dividend);
            self.shifted(Shift::Sar, biased, log)
        } else {
            let magic = (1u128 << (63 + log)) / u128::from(magnitude) + 1;
            let high =
                self.intermediate(Type::I64, |this, high| this.high_half(high, true, wide(magic as u64), dividend));
            let sum = self.combine(Op::Alu(Alu::Add), high, dividend);
            let floor = self.shifted(Shift::Sar, sum, log - 1);
            self.combine(Op::Alu(Alu::Sub), floor, sign)
        };
        if divisor > 0 {
            quotient
        } else {
            self.intermediate(Type::I64, |this, negated| this.in_place(negated, Op::Neg, quotient, Arg::None))
        }
    }

    fn step(&mut self, machine: Op, source: Source) -> Source {
        let args = [self.register_or_memory(source), Arg::None];
        self.intermediate(Type::I64, |this, result| this.emit_into(result, Policy::Register, machine, args))
    }

    fn combine(&mut self, machine: Op, left: Source, right: Source) -> Source {
        self.intermediate(Type::I64, |this, result| this.two_address(result, machine, left, right))
    }

    fn shifted(&mut self, shift: Shift, source: Source, count: u32) -> Source {
        self.intermediate(Type::I64, |this, result| {
            this.in_place(result, Op::Shift(shift), source, Arg::Imm(count as i32))
        })
    }
}
