//! The pending exception, which is a word of the context. The collector takes it as a root, so it
//! needs no barrier.

use super::{Condition, Isa, Place, Selector, Source};
use crate::context::EXCEPTION;
use crate::ir::{Const, Item, Op, Opcode, Type};

impl<I: Isa> Selector<'_, I> {
    fn store_exception(&mut self, exception: Source) {
        self.store_to(Place::in_context(EXCEPTION), Item::Ref, exception);
    }

    pub(super) fn guard_exception(&mut self, op: &Op) {
        if op.opcode == Opcode::GuardNoException {
            I::compare_memory(self, Place::in_context(EXCEPTION), Type::I64, 0);
            return self.guard(op, I::Cond::EQUAL);
        }
        let exception =
            if op.result.is_some() { self.result(op) } else { self.new_vreg(Type::Ref) };
        I::load(self, exception, Item::Ref, Place::in_context(EXCEPTION));
        self.compare_class(op, Source::VReg(exception));
        self.guard(op, I::Cond::EQUAL);
        self.store_exception(Source::Const(Const::NULL));
    }

    pub(super) fn save_exception(&mut self, op: &Op) {
        I::load(self, self.result(op), Item::Ref, Place::in_context(EXCEPTION));
        self.store_exception(Source::Const(Const::NULL));
    }

    pub(super) fn restore_exception(&mut self, op: &Op) {
        let [exception] = self.args(op);
        self.store_exception(exception);
    }
}
