//! The ops on bits that take more than one instruction.

use super::Lowering;
use crate::Optimization;
use crate::a64::inst::{Alu, Arg, Bits, Op, Shift};
use crate::faults::{Fault, planted};
use crate::ir::{self, Opcode};
use crate::mir::Policy;
use crate::select::{Integer, Source};

impl Lowering<'_> {
    /// A constant count, modulo its width.
    pub(super) fn known_count(&self, count: Source) -> Option<u64> {
        let count = count.constant().filter(|_| self.enables(Optimization::ConstantShifts))?;
        Some(count.bits % u64::from(count.ty.bits()))
    }

    /// Gives a new value: `source` negated by [`Alu::Sub`], or inverted by [`Alu::Orn`].
    fn opposite(&mut self, alu: Alu, source: Source) -> Source {
        let args = [Arg::Zero, self.register(source)];
        self.intermediate(self.ty(source), |this, into| this.emit_into(into, Op::Alu(alu), &args))
    }

    /// The hardware rotates only to the right.
    pub(super) fn rotate_left(&mut self, op: &ir::Op) {
        let [value, count] = self.args(op);
        let result = self.result(op);
        let width = u64::from(self.ty(value).bits());
        if let Some(count) = self.known_count(count) {
            return self.shift_by(result, Shift::Ror, value, (width - count) % width);
        }
        let negated = self.opposite(Alu::Sub, count);
        self.emit_on_registers(result, Op::Shift(Shift::Ror), &[value, negated]);
    }

    pub(super) fn funnel(&mut self, op: &ir::Op) {
        let [high, low, count] = self.args(op);
        let result = self.result(op);
        let is_left = op.opcode == Opcode::IntFunnelLeft;
        let (kept, forth, fill, back) = if is_left {
            (high, Shift::Lsl, low, Shift::Lsr)
        } else {
            (low, Shift::Lsr, high, Shift::Lsl)
        };
        match self.known_count(count) {
            Some(0) => self.copy(result, kept, Policy::Any),
            Some(count) => {
                let lowest = if is_left { u64::from(self.ty(low).bits()) - count } else { count };
                let args = [self.register(high), self.register(low), Arg::Imm(lowest as i64)];
                self.emit_into(result, Op::Extr, &args);
            }
            None => {
                let kept = self.computed(Op::Shift(forth), &[kept, count]);
                let fill = self.shifted_by_the_rest(fill, back, count);
                self.alu(result, Alu::Orr, [kept, fill]);
            }
        }
    }

    /// Shifts by the width less `count`. One shift by the whole width would shift by nothing, so
    /// this takes a first step of one bit.
    fn shifted_by_the_rest(&mut self, value: Source, shift: Shift, count: Source) -> Source {
        let (step, rest) = if planted(Fault::FunnelByZero) { (0, Alu::Sub) } else { (1, Alu::Orn) };
        let stepped =
            self.intermediate(self.ty(value), |this, into| this.shift_by(into, shift, value, step));
        let rest = self.opposite(rest, count);
        self.computed(Op::Shift(shift), &[stepped, rest])
    }

    pub(super) fn trailing_zeros(&mut self, op: &ir::Op) {
        let [value] = self.args(op);
        let reversed = self.computed(Op::Bits(Bits::Rbit), &[value]);
        self.emit_on_registers(self.result(op), Op::Bits(Bits::Clz), &[reversed]);
    }

    pub(super) fn copy_sign(&mut self, op: &ir::Op) {
        let [value, signed] = self.args(op).map(|source| self.bits_of(source));
        let ty = self.ty(value);
        let sign_bit = 1 << (ty.bits() - 1);
        let magnitude = self.combine(Integer::And, value, Source::bits(ty, !sign_bit));
        let sign = self.combine(Integer::And, signed, Source::bits(ty, sign_bit));
        let bits = self.combine(Integer::Or, magnitude, sign);
        self.copy(self.result(op), bits, Policy::Any);
    }
}
