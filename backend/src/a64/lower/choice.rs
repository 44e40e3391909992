//! Conditional selects, and the checks for overflow whose flags they read.

use super::Lowering;
use crate::a64::inst::{Alu, Cond, Op, Otherwise};
use crate::ir::{self, Opcode};
use crate::mir::VReg;
use crate::select::Source;

impl Lowering<'_> {
    /// Gives `then` if `cond` holds, and else what `otherwise` makes of `other`.
    pub(super) fn conditional(
        &mut self,
        result: VReg,
        cond: Cond,
        then: Source,
        otherwise: Otherwise,
        other: Source,
    ) {
        // Floats have no zero register.
        let read = if self.ty(then).is_float() { Self::register } else { Self::register_or_zero };
        let args = [read(self, then), read(self, other)];
        self.keep_flags();
        self.emit_into(result, Op::Select(cond, otherwise), &args);
    }

    pub(super) fn absolute(&mut self, op: &ir::Op) {
        let [value] = self.args(op);
        self.set_flags(Alu::Subs, [value, Source::bits(self.ty(value), 0)]);
        self.conditional(self.result(op), Cond::Ge, value, Otherwise::Negate, value);
    }

    pub(super) fn three_way(&mut self, op: &ir::Op) {
        let args = self.args(op);
        let result = self.result(op);
        let ty = self.ty(Source::VReg(result));
        let not_below = if op.opcode == Opcode::IntCompare { Cond::Ge } else { Cond::Hs };
        self.set_flags(Alu::Subs, args);
        let differs = self.intermediate(ty, |this, into| this.set(into, Cond::Ne));
        self.conditional(result, not_below, differs, Otherwise::Invert, Source::bits(ty, 0));
    }

    pub(super) fn check_overflow(
        &mut self,
        into: Option<VReg>,
        opcode: Opcode,
        args: [Source; 2],
    ) -> Cond {
        let (alu, cond) = match opcode {
            Opcode::IntAddOverflows => (Alu::Adds, Cond::Vs),
            Opcode::UintAddOverflows => (Alu::Adds, Cond::Hs),
            Opcode::IntSubOverflows => (Alu::Subs, Cond::Vs),
            Opcode::UintSubOverflows => (Alu::Subs, Cond::Lo),
            Opcode::IntMulOverflows => {
                self.computed(Op::MulChecked, &args);
                return Cond::Ne;
            }
            _ => {
                let high = self.computed(Op::MulHigh { signed: false }, &args);
                self.set_flags(Alu::Subs, [high, Source::bits(self.ty(high), 0)]);
                return Cond::Ne;
            }
        };
        match into {
            Some(result) => self.alu(result, alu, args),
            None => self.set_flags(alu, args),
        }
        cond
    }
}
