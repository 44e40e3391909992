//! Arithmetic, shifts and conversions.

use super::Lowering;
use crate::Optimization;
use crate::a64::inst::{Alu, Arg, Op, Shift};
use crate::ir::{self, Opcode};
use crate::mir::{Policy, VReg};
use crate::select::Source;

impl Lowering<'_> {
    pub(super) fn binary(&mut self, op: &ir::Op, alu: Alu) {
        let result = self.result(op);
        let [left, right] = self.args(op);
        let product = |source: Source| self.fusable(source, &[Opcode::IntMul]);
        let (machine, product, addend) = match (alu, product(left), product(right)) {
            (Alu::Add, _, Some(product)) => (Op::Madd, product, left),
            (Alu::Add, Some(product), _) => (Op::Madd, product, right),
            (Alu::Sub, _, Some(product)) => (Op::Msub, product, left),
            _ => return self.alu(result, alu, [left, right]),
        };
        let [left, right] = self.args(product);
        let args = [self.register(left), self.register(right), self.register_or_zero(addend)];
        self.emit_into(result, machine, &args);
    }

    pub(super) fn alu(&mut self, result: VReg, alu: Alu, sources: [Source; 2]) {
        let (alu, args) = self.alu_operands(alu, sources);
        self.emit_into(result, Op::Alu(alu), &args);
    }

    pub(super) fn against_zero(&mut self, op: &ir::Op, alu: Alu) {
        let [source] = self.args(op);
        let args = [Arg::Zero, self.shifted_register(source)];
        self.emit_into(self.result(op), Op::Alu(alu), &args);
    }

    pub(super) fn product(&mut self, result: VReg, [left, right]: [Source; 2]) {
        let [left, right] = if left.constant().is_some() { [right, left] } else { [left, right] };
        let factor = right.constant().filter(|_| self.enables(Optimization::Immediates));
        match factor.map(|factor| factor.bits) {
            Some(factor) if factor.is_power_of_two() => {
                self.shift_by(result, Shift::Lsl, left, factor.ilog2().into())
            }
            Some(factor @ 3..) if (factor - 1).is_power_of_two() => {
                self.with_own_shift(result, Alu::Add, left, Shift::Lsl, factor.ilog2())
            }
            _ => {
                let args = [self.register(left), self.register(right), Arg::Zero];
                self.emit_into(result, Op::Madd, &args);
            }
        }
    }

    /// Combines `value` with a shift of itself.
    fn with_own_shift(&mut self, result: VReg, alu: Alu, value: Source, shift: Shift, count: u32) {
        let position = self.read(value, Policy::Register);
        let args = [Arg::Operand(position), Arg::Shifted(position, shift, count as u8)];
        self.emit_into(result, Op::Alu(alu), &args);
    }

    pub(super) fn force_ge_zero(&mut self, op: &ir::Op) {
        let [value] = self.args(op);
        let top = self.ty(value).bits() - 1;
        self.with_own_shift(self.result(op), Alu::Bic, value, Shift::Asr, top);
    }

    pub(super) fn remainder(&mut self, op: &ir::Op) {
        let [dividend, divisor] = self.args(op);
        let divide = Op::Divide { signed: op.opcode == Opcode::IntMod };
        let quotient = self.computed(divide, &[dividend, divisor]);
        self.emit_on_registers(self.result(op), Op::Msub, &[quotient, divisor, dividend]);
    }

    pub(super) fn fused_product(&mut self, op: &ir::Op) {
        let [left, right, addend] = self.args(op);
        let args = [
            self.register(left),
            self.register(right),
            Arg::Operand(self.read(addend, Policy::Any)),
        ];
        self.emit_into(self.result(op), Op::Fmadd, &args);
    }

    pub(super) fn convert(&mut self, op: &ir::Op, signed: bool) {
        self.on_registers(op, Op::Cvt { from: op.args[0].ty(), signed });
    }

    pub(super) fn shift(&mut self, op: &ir::Op, shift: Shift) {
        let [value, count] = self.args(op);
        match self.known_count(count) {
            Some(count) => self.shift_by(self.result(op), shift, value, count),
            None => self.on_registers(op, Op::Shift(shift)),
        }
    }

    pub(super) fn shift_by(&mut self, result: VReg, shift: Shift, value: Source, count: u64) {
        let args = [self.register(value), Arg::Imm(count as i64)];
        self.emit_into(result, Op::Shift(shift), &args);
    }
}
