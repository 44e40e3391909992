//! Comparisons.

use super::{Lowering, Source};
use crate::faults::{Fault, planted};
use crate::ir::Opcode;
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
