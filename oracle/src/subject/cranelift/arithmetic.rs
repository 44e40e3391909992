//! The ops that only compute.

use cranelift_codegen::ir::condcodes::{FloatCC, IntCC};
use cranelift_codegen::ir::{InstBuilder, MemFlagsData, Value, types};
use sidexit_ir::{Op, Opcode, Type};

use super::translate::{Translator, clif_type};

fn integer_condition(opcode: Opcode) -> Option<IntCC> {
    Some(match opcode {
        Opcode::IntLt => IntCC::SignedLessThan,
        Opcode::IntLe => IntCC::SignedLessThanOrEqual,
        Opcode::IntGt => IntCC::SignedGreaterThan,
        Opcode::IntGe => IntCC::SignedGreaterThanOrEqual,
        Opcode::UintLt => IntCC::UnsignedLessThan,
        Opcode::UintLe => IntCC::UnsignedLessThanOrEqual,
        Opcode::UintGt => IntCC::UnsignedGreaterThan,
        Opcode::UintGe => IntCC::UnsignedGreaterThanOrEqual,
        Opcode::IntEq | Opcode::PtrEq | Opcode::IntIsZero => IntCC::Equal,
        Opcode::IntNe | Opcode::PtrNe | Opcode::IntIsTrue => IntCC::NotEqual,
        _ => return None,
    })
}

fn float_condition(opcode: Opcode) -> Option<FloatCC> {
    Some(match opcode {
        Opcode::FloatLt => FloatCC::LessThan,
        Opcode::FloatLe => FloatCC::LessThanOrEqual,
        Opcode::FloatGt => FloatCC::GreaterThan,
        Opcode::FloatGe => FloatCC::GreaterThanOrEqual,
        Opcode::FloatEq => FloatCC::Equal,
        Opcode::FloatNe => FloatCC::NotEqual,
        _ => return None,
    })
}

impl Translator<'_, '_> {
    pub fn compute(&mut self, op: &Op) {
        let Some(result) = op.result else { return };
        if op.opcode == Opcode::ForceToken {
            let token = self.record_address(1);
            return self.define(op.result, token);
        }
        let a = self.read(op.args[0]);
        let b = match op.opcode {
            Opcode::IntIsTrue | Opcode::IntIsZero | Opcode::IntForceGeZero => {
                self.constant(op.args[0].ty(), 0)
            }
            _ => op.args.get(1).map_or(a, |&second| self.read(second)),
        };
        let holds =
            integer_condition(op.opcode).map(|condition| self.cursor.ins().icmp(condition, a, b));
        let holds = holds.or_else(|| {
            float_condition(op.opcode).map(|condition| self.cursor.ins().fcmp(condition, a, b))
        });
        let value = match holds {
            Some(holds) => self.cursor.ins().uextend(types::I64, holds),
            None => self.arithmetic(op, result.ty(), a, b),
        };
        self.define(op.result, value);
    }

    fn arithmetic(&mut self, op: &Op, result: Type, a: Value, b: Value) -> Value {
        use Opcode::*;
        let (ins, ty) = (self.cursor.ins(), clif_type(result));
        match op.opcode {
            IntAdd => ins.iadd(a, b),
            IntSub => ins.isub(a, b),
            IntMul => ins.imul(a, b),
            IntAnd => ins.band(a, b),
            IntOr => ins.bor(a, b),
            IntXor => ins.bxor(a, b),
            IntNeg => ins.ineg(a),
            IntInvert => ins.bnot(a),
            UintMulHigh => ins.umulhi(a, b),
            IntLshift => ins.ishl(a, b),
            IntRshift => ins.sshr(a, b),
            UintRshift => ins.ushr(a, b),
            IntForceGeZero => ins.smax(a, b),
            IntTrunc => ins.ireduce(ty, a),
            IntSext => ins.sextend(ty, a),
            IntZext => ins.uextend(ty, a),
            FloatAdd => ins.fadd(a, b),
            FloatSub => ins.fsub(a, b),
            FloatMul => ins.fmul(a, b),
            FloatTruediv => ins.fdiv(a, b),
            FloatSqrt => ins.sqrt(a),
            FloatNeg => ins.fneg(a),
            FloatAbs => ins.fabs(a),
            CastIntToFloat => ins.fcvt_from_sint(ty, a),
            FloatDemote => ins.fdemote(ty, a),
            FloatPromote => ins.fpromote(ty, a),
            FloatToBits | FloatFromBits => ins.bitcast(ty, MemFlagsData::new(), a),
            SameAs | FinishRegion => a,
            IntAddOvf | IntSubOvf | IntMulOvf => {
                let (value, overflowed) = match op.opcode {
                    IntAddOvf => ins.sadd_overflow(a, b),
                    IntSubOvf => ins.ssub_overflow(a, b),
                    _ => ins.smul_overflow(a, b),
                };
                self.overflowed = Some(overflowed);
                value
            }
            IntSignext => {
                match op.args[1]
                    .constant()
                    .and_then(|bytes| types::Type::int_with_byte_size(bytes.bits as u16))
                {
                    Some(narrow) if narrow != ty => {
                        let low = ins.ireduce(narrow, a);
                        self.cursor.ins().sextend(ty, low)
                    }
                    _ => a,
                }
            }
            IntDiv | IntMod | UintDiv | UintMod => self.divide(op, result, a, b),
            CastFloatToInt => {
                let otherwise = self.constant(Type::I64, i64::MIN as u64);
                self.truncate_or(a, otherwise)
            }
            FloatToWord32 => self.float_to_word32(a),
            other => unreachable!("{} does more than compute", other.name()),
        }
    }

    /// Cranelift's division traps on 0 and on MIN / -1, so those divisors give way to 1.
    fn divide(&mut self, op: &Op, ty: Type, dividend: Value, divisor: Value) -> Value {
        let is_signed = matches!(op.opcode, Opcode::IntDiv | Opcode::IntMod);
        let plain = |this: &mut Self, divisor: Value| match op.opcode {
            Opcode::IntDiv => this.cursor.ins().sdiv(dividend, divisor),
            Opcode::IntMod => this.cursor.ins().srem(dividend, divisor),
            Opcode::UintDiv => this.cursor.ins().udiv(dividend, divisor),
            _ => this.cursor.ins().urem(dividend, divisor),
        };
        if op.args[1]
            .constant()
            .is_some_and(|known| known.bits != 0 && !(is_signed && known.signed() == -1))
        {
            return plain(self, divisor);
        }
        let [zero, one, minus_one] = [0, 1, u64::MAX].map(|bits| self.constant(ty, bits));
        let mut safe = self.cursor.ins().select(divisor, divisor, one);
        let is_minus_one = self.cursor.ins().icmp(IntCC::Equal, divisor, minus_one);
        if is_signed {
            safe = self.cursor.ins().select(is_minus_one, one, safe);
        }
        let mut answer = plain(self, safe);
        if op.opcode == Opcode::IntDiv {
            let negated = self.cursor.ins().ineg(dividend);
            answer = self.cursor.ins().select(is_minus_one, negated, answer);
        }
        let by_zero =
            if matches!(op.opcode, Opcode::IntMod | Opcode::UintMod) { dividend } else { zero };
        self.cursor.ins().select(divisor, answer, by_zero)
    }

    /// A double as a 64-bit integer if it fits one.
    fn truncate_or(&mut self, value: Value, otherwise: Value) -> Value {
        let (magnitude, limit) =
            (self.cursor.ins().fabs(value), self.constant(Type::F64, 2f64.powi(63).to_bits()));
        let fits = self.cursor.ins().fcmp(FloatCC::LessThan, magnitude, limit);
        let truncated = self.cursor.ins().fcvt_to_sint_sat(types::I64, value);
        self.cursor.ins().select(fits, truncated, otherwise)
    }

    /// The low bits of a large double are those of its mantissa, shifted by its exponent.
    fn float_to_word32(&mut self, value: Value) -> Value {
        let bits = self.cursor.ins().bitcast(types::I64, MemFlagsData::new(), value);
        let signed_exponent = self.cursor.ins().ushr_imm_u(bits, 52);
        let exponent = self.cursor.ins().band_imm_u(signed_exponent, 0x7ff);
        let count = self.cursor.ins().iadd_imm_s(exponent, -1075);
        let (shifted, zero) = (self.cursor.ins().ishl(bits, count), self.constant(Type::I64, 0));
        let has_low_bits = self.cursor.ins().icmp_imm_s(IntCC::SignedLessThan, count, 32);
        let magnitude = self.cursor.ins().select(has_low_bits, shifted, zero);
        let (is_negative, negated) = (
            self.cursor.ins().icmp(IntCC::SignedLessThan, bits, zero),
            self.cursor.ins().ineg(magnitude),
        );
        let large = self.cursor.ins().select(is_negative, negated, magnitude);
        let wide = self.truncate_or(value, large);
        self.cursor.ins().ireduce(types::I32, wide)
    }
}
