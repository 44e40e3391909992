//! Comparisons, and the guards and branches that they fuse with.

use super::{Lowering, Source};
use crate::Optimization;
use crate::faults::Fault;
use crate::ir::{self, Opcode, Type};
use crate::mir::Policy;
use crate::x64::inst::{Alu, Arg, Cond, Op};

fn integer_condition(opcode: Opcode) -> Option<Cond> {
    Some(match opcode {
        Opcode::IntLt => Cond::L,
        Opcode::IntLe => Cond::Le,
        Opcode::IntGt => Cond::G,
        Opcode::IntGe => Cond::Ge,
        Opcode::UintLt => Cond::B,
        Opcode::UintLe => Cond::Be,
        Opcode::UintGt => Cond::A,
        Opcode::UintGe => Cond::Ae,
        Opcode::IntEq | Opcode::PtrEq => Cond::E,
        Opcode::IntNe | Opcode::PtrNe => Cond::Ne,
        _ => return None,
    })
}

/// The condition, and whether the operands change places. Only "above" is false when unordered.
fn float_condition(opcode: Opcode) -> Option<(Cond, bool)> {
    Some(match opcode {
        Opcode::FloatGt => (Cond::A, false),
        Opcode::FloatGe => (Cond::Ae, false),
        Opcode::FloatLt => (Cond::A, true),
        Opcode::FloatLe => (Cond::Ae, true),
        Opcode::FloatEq => (Cond::FloatEq, false),
        Opcode::FloatNe => (Cond::FloatNe, false),
        _ => return None,
    })
}

impl Lowering<'_> {
    pub(super) fn test(&mut self, value: Source) {
        let arg = self.register(value);
        self.emit_op(Op::Test, self.ty(value), [arg, arg]);
    }

    fn compare_integers(&mut self, left: Source, right: Source, cond: Cond) -> Cond {
        let (left, right, cond) =
            if left.constant().is_some() { (right, left, cond.mirrored()) } else { (left, right, cond) };
        let args = match self.immediate(right) {
            Some(0) if self.load_operand(left).is_none() => {
                self.test(left);
                return cond;
            }
            Some(immediate) => [self.register_or_memory(left), Arg::Imm(immediate)],
            None => [self.register(left), self.register_or_memory(right)],
        };
        self.emit_op(Op::Alu(Alu::Cmp), self.ty(left), args);
        cond
    }

    /// Sets the flags for `op` if it compares two operands, and gives the condition for 1.
    fn compare(&mut self, op: &ir::Op) -> Option<Cond> {
        if let Some(cond) = integer_condition(op.opcode) {
            let [left, right] = self.args(op);
            return Some(self.compare_integers(left, right, cond));
        }
        let (cond, exchanged) = float_condition(op.opcode)?;
        let [left, right] = self.args(op);
        let (left, right) = if exchanged { (right, left) } else { (left, right) };
        let args = [self.register(left), self.register_or_memory(right)];
        self.emit_op(Op::Ucomis, self.ty(left), args);
        Some(cond)
    }

    fn negated(&self, cond: Cond) -> Cond {
        if cond == Cond::FloatEq && self.has(Fault::NanParity) { Cond::Ne } else { cond.negated() }
    }

    /// Sets the flags, and gives the condition that holds when `value` is not zero (or, if
    /// `inverted`, when it is zero).
    pub(super) fn truth(&mut self, mut value: Source, mut inverted: bool) -> Cond {
        let fuses = self.enables(Optimization::CompareFusion);
        while let Some(op) =
            self.sole_producer(value).filter(|op| fuses && matches!(op.opcode, Opcode::IntIsTrue | Opcode::IntIsZero))
        {
            inverted ^= op.opcode == Opcode::IntIsZero;
            [value] = self.args(op);
        }
        let fused = self.producer(value).filter(|_| fuses).and_then(|op| self.compare(op));
        let cond = fused.unwrap_or_else(|| {
            match self.sole_producer(value).filter(|op| fuses && op.opcode == Opcode::IntAnd) {
                Some(op) => {
                    let [left, right] = self.args(op);
                    let args = [self.register(left), self.register_or_immediate(right)];
                    self.emit_op(Op::Test, self.ty(left), args);
                    Cond::Ne
                }
                None => self.compare_integers(value, Source::Const(ir::Const::new(self.ty(value), 0)), Cond::Ne),
            }
        });
        if inverted { self.negated(cond) } else { cond }
    }

    pub(super) fn comparison(&mut self, op: &ir::Op) {
        let cond = self.compare(op).unwrap_or_else(|| {
            let [value] = self.args(op);
            self.truth(value, op.opcode == Opcode::IntIsZero)
        });
        self.keep_flags();
        self.emit_into(self.result(op), Policy::Register, Op::Set(cond), [Arg::None; 2]);
    }

    fn exit_if(&mut self, op: &ir::Op, fails: Cond) {
        self.fail_args(op);
        self.keep_flags();
        self.emit_op(Op::Guard(Some(fails)), Type::I64, [Arg::None; 2]);
    }

    /// Exits unless `passes` holds of the flags.
    pub(super) fn guard(&mut self, op: &ir::Op, passes: Cond) {
        self.exit_if(op, passes.negated());
    }

    pub(super) fn guard_truth(&mut self, op: &ir::Op) {
        let [value] = self.args(op);
        let fails = self.truth(value, matches!(op.opcode, Opcode::GuardTrue | Opcode::GuardNonnull));
        self.exit_if(op, fails);
    }

    pub(super) fn guard_value(&mut self, op: &ir::Op) {
        let [left, right] = self.args(op).map(|source| self.bits_of(source));
        let passes = self.compare_integers(left, right, Cond::E);
        self.guard(op, passes);
    }

    /// A float's bits as an integer; anything else as it is.
    fn bits_of(&mut self, source: Source) -> Source {
        let ty = if self.ty(source) == Type::F32 { Type::I32 } else { Type::I64 };
        match source {
            _ if !self.ty(source).is_float() => source,
            Source::Const(constant) => Source::Const(ir::Const::new(ty, constant.bits)),
            Source::VReg(_) => self.intermediate(ty, |this, bits| this.copy(bits, source, Policy::Any)),
        }
    }

    pub(super) fn branch(&mut self, op: &ir::Op) {
        let [value] = self.args(op);
        let cond = self.truth(value, false);
        self.keep_flags();
        self.emit_op(Op::Branch(cond), Type::I64, [Arg::None; 2]);
    }

    pub(super) fn switch(&mut self, op: &ir::Op) {
        let [value] = self.args(op);
        let args = [self.register(value), Arg::None];
        self.temp(Policy::Register);
        self.emit_op(Op::Switch, self.ty(value), args);
    }
}
