//! The pending exception, which is a word of the context.

use super::memory::in_context;
use super::{Lowering, Source};
use crate::ir::{self, Const, Item, Opcode, Type};
use crate::mir::{Policy, VReg};
use crate::runtime::context::EXCEPTION;
use crate::x64::inst::{Alu, Arg, Cond, Op};

impl Lowering<'_> {
    fn load_exception(&mut self, into: VReg) {
        self.emit_into(into, Policy::Register, Op::Load(Item::Ref), [in_context(EXCEPTION), Arg::None]);
    }

    /// The collector takes the word as a root, so it needs no barrier.
    fn store_exception(&mut self, exception: Source) {
        self.store_to(in_context(EXCEPTION), Item::Ref, exception);
    }

    pub(super) fn guard_exception(&mut self, op: &ir::Op) {
        if op.opcode == Opcode::GuardNoException {
            self.emit_op(Op::Alu(Alu::Cmp), Type::I64, [in_context(EXCEPTION), Arg::Imm(0)]);
            return self.guard(op, Cond::E);
        }
        let exception = if op.result.is_some() { self.result(op) } else { self.new_vreg(Type::Ref) };
        self.load_exception(exception);
        self.compare_class(op, Source::VReg(exception));
        self.guard(op, Cond::E);
        self.store_exception(Source::Const(Const::NULL));
    }

    pub(super) fn save_exception(&mut self, op: &ir::Op) {
        self.load_exception(self.result(op));
        self.store_exception(Source::Const(Const::NULL));
    }

    pub(super) fn restore_exception(&mut self, op: &ir::Op) {
        let [exception] = self.args(op);
        self.store_exception(exception);
    }
}
