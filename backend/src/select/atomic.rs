//! Atomic updates of raw memory.

use super::{Isa, Place, Selector, Source};
use crate::ir::{Op, Opcode, Type};

/// How an atomic op makes the new value from the old one and its operand.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Update {
    Add,
    Sub,
    And,
    Or,
    Xor,
    Nand,
    Swap,
    Min,
    Max,
    Umin,
    Umax,
}

impl Update {
    pub fn of(opcode: Opcode) -> Option<Update> {
        Some(match opcode {
            Opcode::AtomicAdd => Update::Add,
            Opcode::AtomicSub => Update::Sub,
            Opcode::AtomicAnd => Update::And,
            Opcode::AtomicOr => Update::Or,
            Opcode::AtomicXor => Update::Xor,
            Opcode::AtomicNand => Update::Nand,
            Opcode::AtomicSwap => Update::Swap,
            Opcode::AtomicMin => Update::Min,
            Opcode::AtomicMax => Update::Max,
            Opcode::AtomicUmin => Update::Umin,
            Opcode::AtomicUmax => Update::Umax,
            _ => return None,
        })
    }
}

impl<I: Isa> Selector<'_, I> {
    pub(super) fn atomic(&mut self, op: &Op) {
        let [base, offset, value] = self.args(op);
        let place = self.place(base, Some(offset), 0, 0);
        match Update::of(op.opcode) {
            Some(update) => I::atomic(self, self.result(op), update, place, value),
            None => {
                let pointer = self.pointer_to(place);
                let new = self.source(op.args[3]);
                I::compare_and_swap(self, self.result(op), pointer, value, new);
            }
        }
    }

    /// The address of `place` in one register, for an instruction with no room for more.
    pub fn pointer_to(&mut self, place: Place) -> Source {
        match place {
            Place { anchor: None, base: Some(base), index: None, disp: 0, .. } => base,
            _ => self.intermediate(Type::I64, |this, pointer| I::address(this, pointer, place)),
        }
    }
}
