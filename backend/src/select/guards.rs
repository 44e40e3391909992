//! Comparisons, and the guards and branches that they fuse with.

use super::{Condition, Isa, Kind, Selector, Source};
use crate::Optimization;
use crate::ir::{Const, Op, Opcode, Type};
use crate::mir::{Policy, VReg};

fn compares_two(opcode: Opcode) -> bool {
    use Opcode::*;
    matches!(
        opcode,
        IntLt
            | IntLe
            | IntEq
            | IntNe
            | IntGt
            | IntGe
            | UintLt
            | UintLe
            | UintGt
            | UintGe
            | PtrEq
            | PtrNe
    ) || matches!(opcode, FloatLt | FloatLe | FloatEq | FloatNe | FloatGt | FloatGe)
}

fn tells_overflow(opcode: Opcode) -> bool {
    use Opcode::*;
    matches!(opcode, IntAddOverflows | IntSubOverflows | IntMulOverflows)
        || matches!(opcode, UintAddOverflows | UintSubOverflows | UintMulOverflows)
}

/// The same comparison of integers with its operands exchanged.
fn mirrored(opcode: Opcode) -> Opcode {
    use Opcode::*;
    match opcode {
        IntLt => IntGt,
        IntGt => IntLt,
        IntLe => IntGe,
        IntGe => IntLe,
        UintLt => UintGt,
        UintGt => UintLt,
        UintLe => UintGe,
        UintGe => UintLe,
        _ => opcode,
    }
}

impl<I: Isa> Selector<'_, I> {
    /// Puts an integer constant second, where it can be an immediate.
    pub(super) fn compare(
        &mut self,
        opcode: Opcode,
        [left, right]: [Source; 2],
        negated: bool,
    ) -> I::Cond {
        match left.constant().filter(|constant| !constant.ty.is_float()) {
            Some(_) => I::compare(self, mirrored(opcode), [right, left], negated),
            None => I::compare(self, opcode, [left, right], negated),
        }
    }

    /// Sets the flags, and gives the condition that holds when `value` is not zero (or, if
    /// `inverted`, when it is zero).
    pub(super) fn truth(&mut self, mut value: Source, mut inverted: bool) -> I::Cond {
        let fuses = self.enables(Optimization::CompareFusion);
        while let Some(op) = self
            .sole_producer(value)
            .filter(|op| fuses && matches!(op.opcode, Opcode::IntIsTrue | Opcode::IntIsZero))
        {
            inverted ^= op.opcode == Opcode::IntIsZero;
            [value] = self.args(op);
        }
        match self.producer(value).filter(|_| fuses) {
            Some(op) if compares_two(op.opcode) => {
                let args = self.args(op);
                self.compare(op.opcode, args, inverted)
            }
            Some(op) if tells_overflow(op.opcode) => {
                let args = self.args(op);
                let overflows = I::overflows(self, None, op.opcode, args);
                if inverted { overflows.negated() } else { overflows }
            }
            Some(op) if op.opcode == Opcode::IntAnd && self.sole_producer(value).is_some() => {
                let args = self.args(op);
                I::test(self, args);
                if inverted { I::Cond::EQUAL } else { I::Cond::EQUAL.negated() }
            }
            _ => {
                let zero = Source::Const(Const::new(self.ty(value), 0));
                self.compare(Opcode::IntNe, [value, zero], inverted)
            }
        }
    }

    pub(super) fn comparison(&mut self, op: &Op) {
        let cond = if compares_two(op.opcode) {
            let args = self.args(op);
            self.compare(op.opcode, args, false)
        } else if tells_overflow(op.opcode) {
            let args = self.args(op);
            I::overflows(self, None, op.opcode, args)
        } else {
            let [value] = self.args(op);
            self.truth(value, op.opcode == Opcode::IntIsZero)
        };
        self.set(self.result(op), cond);
    }

    /// Gives 1 if `cond` holds, and else 0.
    pub fn set(&mut self, into: VReg, cond: I::Cond) {
        self.keep_flags();
        self.define(into, Policy::Register);
        self.emit(Kind::Set(cond));
    }

    fn exit_if(&mut self, op: &Op, fails: I::Cond) {
        self.fail_args(op);
        self.keep_flags();
        self.emit(Kind::Guard(Some(fails)));
    }

    /// Exits unless `passes` holds of the flags.
    pub(super) fn guard(&mut self, op: &Op, passes: I::Cond) {
        self.exit_if(op, passes.negated());
    }

    pub(super) fn guard_truth(&mut self, op: &Op) {
        let [value] = self.args(op);
        let fails =
            self.truth(value, matches!(op.opcode, Opcode::GuardTrue | Opcode::GuardNonnull));
        self.exit_if(op, fails);
    }

    pub(super) fn guard_value(&mut self, op: &Op) {
        let args = self.args(op).map(|source| self.bits_of(source));
        let passes = self.compare(Opcode::IntEq, args, false);
        self.guard(op, passes);
    }

    pub(super) fn guard_overflow(&mut self, op: &Op) {
        let overflow = I::overflow(self.unit.ops[self.at - 1].opcode);
        let passes = if op.opcode == Opcode::GuardOverflow { overflow } else { overflow.negated() };
        self.guard(op, passes);
    }

    /// A float's bits as an integer; anything else as it is.
    pub fn bits_of(&mut self, source: Source) -> Source {
        let ty = if self.ty(source) == Type::F32 { Type::I32 } else { Type::I64 };
        match source {
            _ if !self.ty(source).is_float() => source,
            Source::Const(constant) => Source::Const(Const::new(ty, constant.bits)),
            Source::VReg(_) => {
                self.intermediate(ty, |this, bits| this.copy(bits, source, Policy::Any))
            }
        }
    }

    pub(super) fn branch(&mut self, op: &Op) {
        let [value] = self.args(op);
        let cond = self.truth(value, false);
        self.keep_flags();
        self.emit(Kind::Branch(cond));
    }

    pub(super) fn switch(&mut self, op: &Op) {
        let [value] = self.args(op);
        self.read(value, Policy::Register);
        self.temp(Policy::Register);
        self.emit(Kind::Switch(self.ty(value)));
    }
}
