//! Ops that choose between two values. Each sets the flags and then makes a conditional move.

use super::{Integer, Isa, Selector, Source};
use crate::ir::{Op, Opcode};

impl<I: Isa> Selector<'_, I> {
    pub(super) fn select(&mut self, op: &Op) {
        let [condition, then, otherwise] = self.args(op);
        let cond = self.truth(condition, false);
        I::choose(self, self.result(op), cond, then, otherwise);
    }

    pub(super) fn min_or_max(&mut self, op: &Op) {
        let keeps_left = match op.opcode {
            Opcode::IntMin => Opcode::IntLt,
            Opcode::IntMax => Opcode::IntGt,
            Opcode::UintMin => Opcode::UintLt,
            _ => Opcode::UintGt,
        };
        let [left, right] = self.args(op);
        let cond = self.compare(keeps_left, [left, right], false);
        I::choose(self, self.result(op), cond, left, right);
    }

    pub(super) fn saturating(&mut self, op: &Op) {
        let [left, right] = self.args(op);
        let ty = self.ty(left);
        let (check, limit) = match op.opcode {
            Opcode::IntAddSat => (Opcode::IntAddOverflows, self.signed_limit(left)),
            Opcode::IntSubSat => (Opcode::IntSubOverflows, self.signed_limit(left)),
            Opcode::UintAddSat => (Opcode::UintAddOverflows, Source::bits(ty, u64::MAX)),
            _ => (Opcode::UintSubOverflows, Source::bits(ty, 0)),
        };
        let wrapped = self.new_vreg(ty);
        let overflows = I::overflows(self, Some(wrapped), check, [left, right]);
        I::choose(self, self.result(op), overflows, limit, Source::VReg(wrapped));
    }

    /// A sum or a difference can overflow only on the side of its first operand's sign.
    fn signed_limit(&mut self, first: Source) -> Source {
        let ty = self.ty(first);
        let top = Source::number(ty.bits() - 1);
        let sign = self.combine(Integer::ShiftRight { signed: true }, first, top);
        self.combine(Integer::Xor, sign, Source::bits(ty, ty.mask() >> 1))
    }

    /// Gives a new value that is `then` if `cond` holds, and else `otherwise`.
    pub fn chosen(&mut self, cond: I::Cond, then: Source, otherwise: Source) -> Source {
        self.intermediate(self.ty(then), |this, into| I::choose(this, into, cond, then, otherwise))
    }
}
