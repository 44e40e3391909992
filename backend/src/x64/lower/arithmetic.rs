//! Two-address arithmetic, products, quotients and shifts.

use super::{Lowering, Source};
use crate::Optimization;
use crate::faults::{Fault, planted};
use crate::ir::{self, Const, Opcode};
use crate::mir::{Policy, RegSet, VReg};
use crate::select::{Place, is_in_range};
use crate::x64::inst::{Alu, Arg, Cond, Op, Shift};
use crate::x64::regs::{RAX, RCX, RDX};

impl Lowering<'_> {
    /// Puts second the operand that can be an immediate or memory, or else one that lives on.
    fn commuted(&self, [left, right]: [Source; 2]) -> [Source; 2] {
        let rank = |source: Source| {
            (
                source.constant().is_some(),
                self.load_operand(source).is_some(),
                self.lives_on(source),
            )
        };
        if rank(left) > rank(right) { [right, left] } else { [left, right] }
    }

    pub(super) fn binary(&mut self, op: &ir::Op, machine: Op, commutes: bool) {
        let args = self.args(op);
        let [left, right] = if commutes { self.commuted(args) } else { args };
        self.two_address(self.result(op), machine, left, right);
    }

    pub(super) fn two_address(&mut self, result: VReg, machine: Op, left: Source, right: Source) {
        if let Some(factor) = self.immediate(right).filter(|_| machine == Op::Imul) {
            let args = [self.register_or_memory(left), Arg::Imm(factor)];
            return self.emit_into(result, Policy::Register, machine, args);
        }
        let args = [self.register(left), self.any_operand(right)];
        self.emit_into(result, Policy::SameAsFirst, machine, args);
    }

    pub(super) fn unary(&mut self, op: &ir::Op, machine: Op) {
        let [source] = self.args(op);
        self.in_place(self.result(op), machine, source, Arg::None);
    }

    pub(super) fn in_place(&mut self, result: VReg, machine: Op, source: Source, second: Arg) {
        let args = [self.register(source), second];
        self.emit_into(result, Policy::SameAsFirst, machine, args);
    }

    pub(super) fn convert(&mut self, op: &ir::Op, machine: Op) {
        let [source] = self.args(op);
        let args = [self.register_or_memory(source), Arg::None];
        self.emit_into(self.result(op), Policy::Register, machine, args);
    }

    pub(super) fn add(&mut self, op: &ir::Op) {
        let args = self.args(op);
        let [left, right] = self.commuted(args);
        if let Some(place) = self.sum_as_place(left, right) {
            self.lea(self.result(op), place);
        } else if self.load_operand(right).is_some() {
            self.two_address(self.result(op), Op::Alu(Alu::Add), left, right);
        } else {
            self.sum(self.result(op), left, right);
        }
    }

    pub(super) fn sum(&mut self, result: VReg, left: Source, right: Source) {
        let args = [self.register(left), self.register_or_immediate(right)];
        self.emit_into(result, Policy::Register, Op::Sum, args);
    }

    pub(super) fn subtract(&mut self, op: &ir::Op) {
        let [left, right] = self.args(op);
        match self.immediate(right).and_then(i32::checked_neg) {
            Some(negated) => {
                let args = [self.register(left), Arg::Imm(negated)];
                self.emit_into(self.result(op), Policy::Register, Op::Sum, args);
            }
            None => self.two_address(self.result(op), Op::Alu(Alu::Sub), left, right),
        }
    }

    pub(super) fn multiply(&mut self, op: &ir::Op) {
        let args = self.args(op);
        let [left, right] = self.commuted(args);
        self.product(self.result(op), left, right);
    }

    pub(super) fn product(&mut self, result: VReg, left: Source, right: Source) {
        match self.immediate(right) {
            Some(factor @ (3 | 5 | 9)) if left.constant().is_none() => {
                let shift = factor.ilog2() as u8;
                self.lea(
                    result,
                    Place { base: Some(left), index: Some(left), shift, ..Place::default() },
                );
            }
            Some(factor @ 2..) if factor.count_ones() == 1 => {
                self.in_place(result, Op::Shift(Shift::Shl), left, Arg::Imm(factor.ilog2() as i32))
            }
            _ => self.two_address(result, Op::Imul, left, right),
        }
    }

    pub(super) fn multiply_high(&mut self, op: &ir::Op) {
        let [left, right] = self.args(op);
        self.high_half(self.result(op), op.opcode == Opcode::IntMulHigh, left, right);
    }

    pub(super) fn high_half(&mut self, result: VReg, signed: bool, left: Source, right: Source) {
        // With two registers fixed, a small file has no room for an address.
        let args =
            [Arg::Operand(self.read(left, Policy::fixed(RAX))), self.register_or_slot(right)];
        self.clobber(RegSet::of(&[RAX]));
        self.emit_into(result, Policy::fixed(RDX), Op::MulHigh { signed }, args);
    }

    pub(super) fn divide(&mut self, op: &ir::Op) {
        let [dividend, divisor] = self.args(op);
        let signed = matches!(op.opcode, Opcode::IntDiv | Opcode::IntMod);
        let remainder = matches!(op.opcode, Opcode::IntMod | Opcode::UintMod);
        let known = divisor.constant().filter(|_| self.enables(Optimization::ConstantDivision));
        let check_zero = !is_in_range(op) && known.is_none_or(|divisor| divisor.bits == 0);
        let check_minus_one = signed
            && !is_in_range(op)
            && known.is_none_or(|divisor| divisor.signed() == -1)
            && !(remainder && planted(Fault::ModMinByMinusOne));
        let args = [
            Arg::Operand(self.read(dividend, Policy::fixed(RAX))),
            Arg::Operand(self.read_late(divisor, Policy::Register)),
        ];
        let (wanted, other) = if remainder { (RDX, RAX) } else { (RAX, RDX) };
        self.clobber(RegSet::of(&[other]));
        self.emit_into(
            self.result(op),
            Policy::fixed(wanted),
            Op::Divide { signed, remainder, check_zero, check_minus_one },
            args,
        );
    }

    pub(super) fn shift(&mut self, op: &ir::Op, shift: Shift) {
        let [value, count] = self.args(op);
        let result = self.result(op);
        if let Some(count) = count.constant().filter(|_| self.enables(Optimization::ConstantShifts))
        {
            let width = if planted(Fault::ShiftMask5) { 32 } else { count.ty.bits() };
            self.shift_by(result, shift, value, Source::number(count.bits % u64::from(width)));
        } else if self.around.options.features.bmi2 && !matches!(shift, Shift::Rol | Shift::Ror) {
            let args = [self.register_or_memory(value), self.register(count)];
            self.emit_into(result, Policy::Register, Op::ShiftFree(shift), args);
        } else {
            let args = [self.register(value), Arg::Operand(self.read(count, Policy::fixed(RCX)))];
            self.emit_into(result, Policy::SameAsFirst, Op::Shift(shift), args);
        }
    }

    pub(super) fn shift_by(&mut self, result: VReg, shift: Shift, value: Source, count: Source) {
        let count = count.constant().expect("the count is a constant").bits;
        self.in_place(result, Op::Shift(shift), value, Arg::Imm(count as i32));
    }

    pub(super) fn absolute(&mut self, op: &ir::Op) {
        let [value] = self.args(op);
        let negated = self.changed(Op::Neg, value);
        self.move_if(self.result(op), Cond::S, value, negated);
    }

    pub(super) fn force_ge_zero(&mut self, op: &ir::Op) {
        let [value] = self.args(op);
        self.test(value, value);
        let args =
            [self.register(Source::Const(Const::new(self.ty(value), 0))), self.register(value)];
        self.keep_flags();
        self.emit_into(self.result(op), Policy::SameAsFirst, Op::MoveIf(Cond::Ns), args);
    }
}
