//! Comparisons, checks for overflow, and the conditional moves that read their flags.

use super::{Lowering, Source};
use crate::faults::{Fault, planted};
use crate::ir::{self, Opcode};
use crate::mir::{Policy, VReg};
use crate::select::Condition;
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
    pub(super) fn test(&mut self, left: Source, right: Source) {
        let first = self.register(left);
        let second = if left == right { first } else { self.register_or_immediate(right) };
        self.emit_op(Op::Test, self.ty(left), [first, second]);
    }

    fn compare_integers(&mut self, left: Source, right: Source) {
        let args = match self.immediate(right) {
            Some(0) if self.load_operand(left).is_none() => return self.test(left, left),
            Some(immediate) => [self.register_or_memory(left), Arg::Imm(immediate)],
            None => [self.register(left), self.register_or_memory(right)],
        };
        self.emit_op(Op::Alu(Alu::Cmp), self.ty(left), args);
    }

    pub(super) fn three_way(&mut self, op: &ir::Op) {
        let [left, right] = self.args(op);
        let result = self.result(op);
        let ty = self.ty(Source::VReg(result));
        let conds =
            if op.opcode == Opcode::IntCompare { [Cond::G, Cond::L] } else { [Cond::A, Cond::B] };
        self.compare_integers(left, right);
        let [above, below] =
            conds.map(|cond| self.intermediate(ty, |this, into| this.set(into, cond)));
        self.two_address(result, Op::Alu(Alu::Sub), above, below);
    }

    pub(super) fn check_overflow(
        &mut self,
        into: Option<VReg>,
        opcode: Opcode,
        [left, right]: [Source; 2],
    ) -> Cond {
        let (machine, cond) = match opcode {
            Opcode::IntAddOverflows => (Op::Alu(Alu::Add), Cond::O),
            Opcode::UintAddOverflows => (Op::Alu(Alu::Add), Cond::B),
            Opcode::IntSubOverflows => (Op::Alu(Alu::Sub), Cond::O),
            Opcode::UintSubOverflows => (Op::Alu(Alu::Sub), Cond::B),
            Opcode::IntMulOverflows => (Op::Imul, Cond::O),
            _ => (Op::MulHigh { signed: false }, Cond::O),
        };
        if machine == Op::Alu(Alu::Sub) && into.is_none() {
            self.compare_integers(left, right);
            return cond;
        }
        let result = into.unwrap_or_else(|| self.new_vreg(self.ty(left)));
        match machine {
            Op::MulHigh { signed } => self.high_half(result, signed, left, right),
            _ => self.two_address(result, machine, left, right),
        }
        cond
    }

    pub(super) fn move_if(&mut self, result: VReg, cond: Cond, then: Source, otherwise: Source) {
        // "Not equal or unordered" is two conditional moves. Its opposite cannot be.
        if cond == Cond::FloatEq {
            return self.move_if(result, Cond::FloatNe, otherwise, then);
        }
        let first = self.register(otherwise);
        // The first of two moves could overwrite a register that the address of a load needs.
        let second = if cond == Cond::FloatNe {
            self.register_or_slot(then)
        } else {
            self.register_or_memory(then)
        };
        self.keep_flags();
        self.emit_into(result, Policy::SameAsFirst, Op::MoveIf(cond), [first, second]);
    }

    pub(super) fn set_flags(
        &mut self,
        opcode: Opcode,
        [left, right]: [Source; 2],
        negated: bool,
    ) -> Cond {
        let cond = if let Some((cond, exchanged)) = float_condition(opcode) {
            let (left, right) = if exchanged { (right, left) } else { (left, right) };
            let args = [self.register(left), self.register_or_memory(right)];
            self.emit_op(Op::Ucomis, self.ty(left), args);
            cond
        } else {
            self.compare_integers(left, right);
            integer_condition(opcode).expect("the op compares")
        };
        match cond {
            Cond::FloatEq if negated && planted(Fault::NanParity) => Cond::Ne,
            _ if negated => cond.negated(),
            _ => cond,
        }
    }
}
