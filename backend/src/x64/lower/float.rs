//! The float ops that SSE2 has no one instruction for: signs, extremes, rounding, and conversions
//! that are unsigned or saturate.

use super::{Lowering, Source};
use crate::faults::{Fault, planted};
use crate::ir::{self, Item, Opcode, Type};
use crate::mir::{Policy, VReg};
use crate::select::{Integer, Isa, is_in_range};
use crate::x64::X64;
use crate::x64::inst::{Arg, Cond, Op, Rounding, Sse};
use crate::x64::regs::RCX;

fn sign_bit(ty: Type) -> u64 {
    1 << (ty.bits() - 1)
}

fn power_of_two(ty: Type, exponent: u32) -> Source {
    Source::float(ty, (1u128 << exponent) as f64)
}

impl Lowering<'_> {
    /// The logical ops read 16 aligned bytes from memory, so both operands go in registers.
    fn logical(&mut self, result: VReg, sse: Sse, left: Source, right: Source) {
        let args = [self.register(left), self.register(right)];
        self.emit_into(result, Policy::SameAsFirst, Op::Sse(sse), args);
    }

    fn only_bits(&mut self, value: Source, mask: u64) -> Source {
        let ty = self.ty(value);
        self.intermediate(ty, |this, into| {
            this.logical(into, Sse::And, value, Source::bits(ty, mask))
        })
    }

    fn arithmetic(&mut self, sse: Sse, left: Source, right: Source) -> Source {
        self.intermediate(self.ty(left), |this, into| {
            this.two_address(into, Op::Sse(sse), left, right)
        })
    }

    pub(super) fn change_sign(&mut self, op: &ir::Op) {
        let [value] = self.args(op);
        let ty = self.ty(value);
        let sign = sign_bit(ty);
        let (sse, mask) =
            if op.opcode == Opcode::FloatNeg { (Sse::Xor, sign) } else { (Sse::And, !sign) };
        self.logical(self.result(op), sse, value, Source::bits(ty, mask));
    }

    pub(super) fn copy_sign(&mut self, op: &ir::Op) {
        let [value, signed] = self.args(op);
        let magnitude = self.only_bits(value, !sign_bit(self.ty(value)));
        let sign = self.only_bits(signed, sign_bit(self.ty(value)));
        self.logical(self.result(op), Sse::Or, magnitude, sign);
    }

    pub(super) fn extremum(&mut self, op: &ir::Op) {
        let args = self.args(op).map(|source| self.register(source));
        let max = op.opcode == Opcode::FloatMax;
        self.emit_into(self.result(op), Policy::SameAsFirst, Op::Extremum { max }, args);
    }

    pub(super) fn round(&mut self, op: &ir::Op, rounding: Rounding) {
        let [value] = self.args(op);
        if self.around.options.features.sse41 {
            let args = [self.register(value), Arg::None];
            return self.emit_into(self.result(op), Policy::Register, Op::Round(rounding), args);
        }
        // From this power of two up every float is whole, so adding it rounds to the nearest.
        let ty = self.ty(value);
        let whole = power_of_two(ty, if ty == Type::F64 { 52 } else { 23 });
        let sign = self.only_bits(value, sign_bit(ty));
        let magnitude = self.only_bits(value, !sign_bit(ty));
        let raised = self.arithmetic(Sse::Add, magnitude, whole);
        let nearest = self.arithmetic(Sse::Sub, raised, whole);
        let rounded = match rounding {
            Rounding::Nearest => self.with_sign(nearest, sign),
            Rounding::Trunc => {
                let truncated = self.step_back(nearest, Opcode::FloatGt, magnitude);
                self.with_sign(truncated, sign)
            }
            Rounding::Floor => {
                let nearest = self.with_sign(nearest, sign);
                self.step_back(nearest, Opcode::FloatGt, value)
            }
            Rounding::Ceil => {
                let nearest = self.with_sign(nearest, sign);
                let ceiling = self.step_back(nearest, Opcode::FloatLt, value);
                // A step up from -1 gives a zero that has lost its sign.
                if planted(Fault::CeilLosesSign) { ceiling } else { self.with_sign(ceiling, sign) }
            }
        };
        let has_fraction = self.set_flags(Opcode::FloatLt, [magnitude, whole], false);
        self.move_if(self.result(op), has_fraction, rounded, value);
    }

    fn with_sign(&mut self, value: Source, sign: Source) -> Source {
        self.intermediate(self.ty(value), |this, into| this.logical(into, Sse::Or, value, sign))
    }

    /// Moves `rounded` by 1 towards `exact`, if it is on the side of it that `overshoots` tests.
    fn step_back(&mut self, rounded: Source, overshoots: Opcode, exact: Source) -> Source {
        let towards = if overshoots == Opcode::FloatGt { Sse::Sub } else { Sse::Add };
        let stepped = self.arithmetic(towards, rounded, Source::float(self.ty(rounded), 1.0));
        let cond = self.set_flags(overshoots, [rounded, exact], false);
        self.chosen(cond, stepped, rounded)
    }

    /// The hardware converts only signed integers, so one with its top bit set is halved first.
    pub(super) fn convert_unsigned(&mut self, op: &ir::Op) {
        let [value] = self.args(op);
        let result = self.result(op);
        if self.ty(value) == Type::I32 {
            // In a register, and only there, a `w` is already zero-extended.
            let args = [self.register(value), Arg::None];
            return self.emit_into(result, Policy::Register, Op::Convert(Type::I64), args);
        }
        // The bit that is shifted out still decides ties.
        let one = Source::number(1u64);
        let half = self.combine(Integer::ShiftRight { signed: false }, value, one);
        let lowest = self.combine(Integer::And, value, one);
        let halved = self.combine(Integer::Or, half, lowest);
        self.test(value, value);
        let signed = self.chosen(Cond::S, halved, value);
        let converted =
            self.computed(self.ty(Source::VReg(result)), Op::Convert(Type::I64), signed);
        let doubled = self.arithmetic(Sse::Add, converted, converted);
        self.test(value, value);
        self.move_if(result, Cond::S, doubled, converted);
    }

    /// The hardware gives MIN for all that does not fit, which is right only below the range.
    pub(super) fn saturate_signed(&mut self, op: &ir::Op) {
        let [value] = self.args(op);
        let result = self.result(op);
        let from = self.ty(value);
        let ty = self.ty(Source::VReg(result));
        let converted = self.computed(ty, Op::Convert(from), value);
        let beyond =
            if planted(Fault::SatLimitExcluded) { Opcode::FloatGt } else { Opcode::FloatGe };
        let too_large = self.set_flags(beyond, [value, power_of_two(from, ty.bits() - 1)], false);
        let clamped = self.chosen(too_large, Source::bits(ty, ty.mask() >> 1), converted);
        self.move_if(result, Cond::P, Source::bits(ty, 0), clamped);
    }

    pub(super) fn saturate_unsigned(&mut self, op: &ir::Op) {
        let [value] = self.args(op);
        let result = self.result(op);
        if is_in_range(op) {
            return self.truncate_unsigned(result, value);
        }
        let from = self.ty(value);
        let ty = self.ty(Source::VReg(result));
        let converted = self.intermediate(ty, |this, into| this.truncate_unsigned(into, value));
        let too_large =
            self.set_flags(Opcode::FloatGe, [value, power_of_two(from, ty.bits())], false);
        let clamped = self.chosen(too_large, Source::bits(ty, u64::MAX), converted);
        let is_positive = self.set_flags(Opcode::FloatGt, [value, Source::float(from, 0.0)], false);
        self.move_if(result, is_positive, clamped, Source::bits(ty, 0));
    }

    /// From 2^63 up the signed conversion gives the top bit alone, and a second one the others.
    fn truncate_unsigned(&mut self, result: VReg, value: Source) {
        let from = self.ty(value);
        let direct = self.computed(Type::I64, Op::Convert(from), value);
        if self.ty(Source::VReg(result)) == Type::I32 {
            return X64::extend(self, result, Item::U32, direct);
        }
        let excess = self.arithmetic(Sse::Sub, value, power_of_two(from, 63));
        let excess = self.computed(Type::I64, Op::Convert(from), excess);
        let is_large =
            self.combine(Integer::ShiftRight { signed: true }, direct, Source::number(63u64));
        let low_bits = self.combine(Integer::And, excess, is_large);
        X64::integer(self, result, Integer::Or, direct, low_bits);
    }

    pub(super) fn float_to_word32(&mut self, op: &ir::Op) {
        let [value] = self.args(op);
        let args = [self.register(value), Arg::None];
        self.temp(Policy::fixed(RCX));
        self.define(self.result(op), Policy::Register);
        self.emit_op(Op::ToWord32, Type::I32, args);
    }
}
