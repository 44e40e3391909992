//! The operations that compute, and their spellings for scalars.

use cranelift_codegen::ir::condcodes::{CondCode, FloatCC, IntCC};
use cranelift_codegen::ir::{self as clif, InstBuilder, TrapCode, Value, types};
use sidexit_ir::{Promises, Target};

use super::emit::{Emitter, clif_type};
use crate::subject::function::Operation::{self, *};
use crate::subject::function::Sign::{self, Signed, Unsigned};
use crate::subject::function::{Checked, Compute, Relation, Spelling, Var};

/// For a trap that no run reaches.
const NEVER: TrapCode = TrapCode::unwrap_user(1);

fn integer_condition(relation: Relation, sign: Sign) -> IntCC {
    let signed = match relation {
        Relation::Equal => IntCC::Equal,
        Relation::NotEqual => IntCC::NotEqual,
        Relation::Less => IntCC::SignedLessThan,
        Relation::LessOrEqual => IntCC::SignedLessThanOrEqual,
        Relation::Greater => IntCC::SignedGreaterThan,
        Relation::GreaterOrEqual => IntCC::SignedGreaterThanOrEqual,
    };
    if sign == Signed { signed } else { signed.unsigned() }
}

fn float_condition(relation: Relation) -> FloatCC {
    match relation {
        Relation::Equal => FloatCC::Equal,
        Relation::NotEqual => FloatCC::NotEqual,
        Relation::Less => FloatCC::LessThan,
        Relation::LessOrEqual => FloatCC::LessThanOrEqual,
        Relation::Greater => FloatCC::GreaterThan,
        Relation::GreaterOrEqual => FloatCC::GreaterThanOrEqual,
    }
}

impl Emitter<'_> {
    pub fn compute(&mut self, compute: &Compute) -> Value {
        let own = if compute.result.ty.is_vector() || compute.args[0].ty.is_vector() {
            self.on_vectors(compute)
        } else {
            self.on_scalars(compute)
        };
        own.unwrap_or_else(|| {
            let args: Vec<Value> = compute.args.iter().map(|&arg| self.value(arg)).collect();
            self.plain(compute.operation, &args, clif_type(compute.result.ty))
        })
    }

    /// The one instruction that does `operation`.
    pub fn plain(&mut self, operation: Operation, args: &[Value], ty: clif::Type) -> Value {
        let a = args[0];
        let b = args.get(1).copied().unwrap_or(a);
        let ins = self.cursor.ins();
        match operation {
            Add => ins.iadd(a, b),
            Sub => ins.isub(a, b),
            Mul => ins.imul(a, b),
            And => ins.band(a, b),
            Or => ins.bor(a, b),
            Xor => ins.bxor(a, b),
            Neg => ins.ineg(a),
            Not => ins.bnot(a),
            Abs => ins.iabs(a),
            Min(Signed) => ins.smin(a, b),
            Min(Unsigned) => ins.umin(a, b),
            Max(Signed) => ins.smax(a, b),
            Max(Unsigned) => ins.umax(a, b),
            MulHigh(Signed) => ins.smulhi(a, b),
            MulHigh(Unsigned) => ins.umulhi(a, b),
            Div(Signed) => ins.sdiv(a, b),
            Div(Unsigned) => ins.udiv(a, b),
            Rem(Signed) => ins.srem(a, b),
            Rem(Unsigned) => ins.urem(a, b),
            AddSat(Signed) => ins.sadd_sat(a, b),
            AddSat(Unsigned) => ins.uadd_sat(a, b),
            SubSat(Signed) => ins.ssub_sat(a, b),
            SubSat(Unsigned) => ins.usub_sat(a, b),
            ShiftLeft => ins.ishl(a, b),
            ShiftRight(Signed) => ins.sshr(a, b),
            ShiftRight(Unsigned) => ins.ushr(a, b),
            RotateLeft => ins.rotl(a, b),
            RotateRight => ins.rotr(a, b),
            Clz => ins.clz(a),
            Ctz => ins.ctz(a),
            Popcount => ins.popcnt(a),
            Bitreverse => ins.bitrev(a),
            Bswap => ins.bswap(a),
            Trunc => ins.ireduce(ty, a),
            Extend(Signed) => ins.sextend(ty, a),
            Extend(Unsigned) => ins.uextend(ty, a),
            Bitcast => self.bitcast(ty, a),
            Copy => a,

            Compare(relation, sign) => ins.icmp(integer_condition(relation, sign), a, b),
            FloatCompare(relation) => ins.fcmp(float_condition(relation), a, b),
            Select => self.select(a, b, args[2]),

            FloatAdd => ins.fadd(a, b),
            FloatSub => ins.fsub(a, b),
            FloatMul => ins.fmul(a, b),
            FloatDiv => ins.fdiv(a, b),
            FloatSqrt => ins.sqrt(a),
            FloatNeg => ins.fneg(a),
            FloatAbs => ins.fabs(a),
            FloatMin => ins.fmin(a, b),
            FloatMax => ins.fmax(a, b),
            Copysign => ins.fcopysign(a, b),
            Floor => ins.floor(a),
            Ceil => ins.ceil(a),
            FloatTrunc => ins.trunc(a),
            Nearest => ins.nearest(a),
            Fma => ins.fma(a, b, args[2]),
            Demote => ins.fdemote(ty, a),
            Promote => ins.fpromote(ty, a),
            ToFloat(Signed) => ins.fcvt_from_sint(ty, a),
            ToFloat(Unsigned) => ins.fcvt_from_uint(ty, a),
            ToInt(Signed) => ins.fcvt_to_sint_sat(ty, a),
            ToInt(Unsigned) => ins.fcvt_to_uint_sat(ty, a),
            Splat => ins.splat(ty, a),

            FunnelLeft | FunnelRight | ThreeWay(_) | NonZero | Truth | GetLane | SetLane
            | Shuffle | ReduceAdd | ReduceAnd | ReduceOr | ReduceXor => {
                unreachable!("{operation:?} is no single instruction")
            }
        }
    }

    /// Gives `None` where the plain instruction is wanted.
    fn on_scalars(&mut self, compute: &Compute) -> Option<Value> {
        let Compute { operation, spelling, promises, .. } = *compute;
        let ty = clif_type(compute.result.ty);
        let a = self.value(compute.args[0]);
        let b = compute.args.get(1).map_or(a, |&second| self.value(second));
        let is_respelled = spelling.pick(2) == 1;
        Some(match operation {
            NonZero => {
                self.loose_conditions.insert(compute.result);
                a
            }
            Truth => self.truth(compute.args[0], ty, is_respelled),
            ToInt(Signed) if promises.contains(Promises::IN_RANGE) => {
                self.cursor.ins().fcvt_to_sint(ty, a)
            }
            ToInt(Unsigned) if promises.contains(Promises::IN_RANGE) => {
                self.cursor.ins().fcvt_to_uint(ty, a)
            }
            _ if !is_respelled => return None,

            Add if promises.contains(Promises::NUW) && matches!(ty, types::I32 | types::I64) => {
                self.cursor.ins().uadd_overflow_trap(a, b, NEVER)
            }
            And | Or | Xor if ty == types::I128 => {
                let (a_low, a_high) = self.cursor.ins().isplit(a);
                let (b_low, b_high) = self.cursor.ins().isplit(b);
                let low = self.plain(operation, &[a_low, b_low], types::I64);
                let high = self.plain(operation, &[a_high, b_high], types::I64);
                self.cursor.ins().iconcat(low, high)
            }
            Div(_) => {
                self.cursor.ins().trapz(b, NEVER);
                return None;
            }
            Rem(_) => {
                let is_zero = self.cursor.ins().icmp_imm_u(IntCC::Equal, b, 0);
                self.cursor.ins().trapnz(is_zero, NEVER);
                return None;
            }
            // A count may have any type, and only its low bits matter.
            ShiftLeft | ShiftRight(_) | RotateLeft | RotateRight => {
                let widths = [types::I8, types::I16, types::I32, types::I64, types::I128];
                let count = self.resize(widths[spelling.pick(widths.len() + 1) - 1], Signed, b);
                self.plain(operation, &[a, count], ty)
            }
            Clz => {
                let signs = self.cursor.ins().cls(a);
                let [zero, one] = [0, 1].map(|bits| self.number(ty, bits));
                let zeros = self.cursor.ins().iadd(signs, one);
                let is_negative = self.cursor.ins().icmp(IntCC::SignedLessThan, a, zero);
                self.select(is_negative, zero, zeros)
            }
            Select if ty.is_int() => {
                let no = self.value(compute.args[2]);
                if spelling.pick(3) == 1 || ty == types::I128 {
                    self.cursor.ins().select_spectre_guard(a, b, no)
                } else {
                    let mask = self.cursor.ins().bmask(ty, a);
                    self.cursor.ins().bitselect(mask, b, no)
                }
            }
            FloatCompare(relation) => {
                let opposite = self.cursor.ins().fcmp(float_condition(relation).complement(), a, b);
                self.cursor.ins().bxor_imm_u(opposite, 1)
            }
            FloatNeg | FloatAbs | Copysign => self.change_sign(operation, a, b),
            Demote | Promote if self.target() != Target::Riscv64 => {
                self.convert_in_a_vector(operation, a)
            }
            _ => return None,
        })
    }

    /// Cranelift documents that its optimizer may turn a `select` of `i128` into a minimum or a
    /// maximum that it cannot lower. It leaves the other kind of select alone.
    pub fn select(&mut self, condition: Value, yes: Value, no: Value) -> Value {
        let may_be_stuck = self.options.optimizes() && self.target() != Target::Riscv64;
        if may_be_stuck && self.type_of(yes) == types::I128 {
            self.cursor.ins().select_spectre_guard(condition, yes, no)
        } else {
            self.cursor.ins().select(condition, yes, no)
        }
    }

    fn truth(&mut self, condition: Var, ty: clif::Type, is_respelled: bool) -> Value {
        let mut holds = self.value(condition);
        if is_respelled {
            let mask = self.cursor.ins().bmask(ty, holds);
            return self.cursor.ins().ineg(mask);
        }
        if self.loose_conditions.contains(&condition) {
            let zero = self.number(self.type_of(holds), 0);
            holds = self.cursor.ins().icmp(IntCC::NotEqual, holds, zero);
        }
        self.resize(ty, Unsigned, holds)
    }

    /// With bit operations on the floats themselves.
    pub fn change_sign(&mut self, operation: Operation, value: Value, source: Value) -> Value {
        let ty = self.type_of(value);
        let sign = self.number(ty, 1 << (ty.lane_bits() - 1));
        if operation == FloatNeg {
            return self.cursor.ins().bxor(value, sign);
        }
        let others = self.cursor.ins().bnot(sign);
        let magnitude = self.cursor.ins().band(value, others);
        if operation == FloatAbs {
            return magnitude;
        }
        let source_sign = self.cursor.ins().band(source, sign);
        self.cursor.ins().bor(magnitude, source_sign)
    }

    /// The value, and whether it overflowed.
    pub fn checked(
        &mut self,
        operation: Checked,
        sign: Sign,
        args: [Var; 2],
        spelling: Spelling,
    ) -> [Value; 2] {
        let [mut a, mut b] = args.map(|arg| self.value(arg));
        if operation != Checked::Sub && spelling.pick(2) == 1 {
            std::mem::swap(&mut a, &mut b);
        }
        let ins = self.cursor.ins();
        let results = match (operation, sign) {
            (Checked::Add, Signed) => ins.sadd_overflow(a, b),
            (Checked::Add, Unsigned) => ins.uadd_overflow(a, b),
            (Checked::Sub, Signed) => ins.ssub_overflow(a, b),
            (Checked::Sub, Unsigned) => ins.usub_overflow(a, b),
            (Checked::Mul, Signed) => ins.smul_overflow(a, b),
            (Checked::Mul, Unsigned) => ins.umul_overflow(a, b),
        };
        results.into()
    }
}
