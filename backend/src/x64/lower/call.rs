//! Calls to functions and to other loops.

use smallvec::SmallVec;

use super::memory::in_context;
use super::{Lowering, Source, fixed};
use crate::faults::Fault;
use crate::ir::{self, Abi, Descr, Item, Opcode, Operand, Type};
use crate::mir::{Policy, Safepoint};
use crate::runtime::{Signature, context};
use crate::x64::abi::{self, Arguments};
use crate::x64::inst::{Alu, Arg, Base, Cond, Op};
use crate::x64::regs::{ALLOCATABLE_SET, RAX, xmm};

impl Lowering<'_> {
    pub(super) fn call(&mut self, op: &ir::Op) {
        let Descr::Call { abi, ret } = op.descr else { unreachable!("a call has a convention") };
        let only_if = self.call_condition(op);
        let (function, args) = op.args[usize::from(only_if.is_some())..].split_first().expect("a call has a function");
        let types: SmallVec<[Type; 32]> = args.iter().map(|arg| arg.ty()).collect();
        let address = match *function {
            Operand::Global(id, _) => self
                .around
                .linker
                .function(id, &Signature { abi, args: &types, result: op.result.map(|result| result.ty()), ret }),
            other => other.constant().expect("a function is a constant").bits,
        };
        let mut arguments = Arguments::new(abi);
        for &arg in args {
            let source = self.source(arg);
            self.read(source, Policy::Fixed(arguments.next(arg.ty())));
        }
        self.clobber(abi::clobbers(abi));
        let (stack_words, has_fallback) = (arguments.words as u8, op.opcode == Opcode::CondCallValue);
        let call = Op::Call { address, stack_words, callee_pops: abi == Abi::CalleePops, only_if, has_fallback };
        let narrow = ret.filter(|&item| item.is_narrow() && (item.is_signed() || !self.has(Fault::NarrowResultDirty)));
        self.finish_call(op, call, narrow, true);
    }

    /// Sets the flags for a conditional call, and gives the condition on which it is made.
    fn call_condition(&mut self, op: &ir::Op) -> Option<Cond> {
        let cond = match op.opcode {
            Opcode::CondCall => {
                let [condition] = self.args(op);
                self.truth(condition, false)
            }
            // No convention passes an argument in the result's register, so the value can wait there.
            Opcode::CondCallValue => {
                let [value] = self.args(op);
                self.test(value);
                self.read(value, fixed(RAX));
                Cond::E
            }
            _ => return None,
        };
        self.keep_flags();
        Some(cond)
    }

    pub(super) fn call_loop(&mut self, op: &ir::Op) {
        let Descr::Loop(target) = op.descr else { unreachable!("call_assembler names a loop") };
        for (position, &arg) in op.args.iter().enumerate() {
            let source = self.source(arg);
            self.store_to(in_context(context::argument(position)), Item::holding(arg.ty()), source);
        }
        self.clobber(ALLOCATABLE_SET);
        self.finish_call(op, Op::CallLoop(target), None, false);
    }

    /// Emits the call with its result and its lazy exit, then cleans the result's upper bits.
    fn finish_call(&mut self, op: &ir::Op, call: Op, narrow: Option<Item>, floats_in_xmm: bool) {
        let result = op.result.map(|result| (self.result(op), result.ty()));
        let raw = result.map(|(result, ty)| match ty {
            Type::F64 | Type::F32 if floats_in_xmm => (result, xmm(0)),
            Type::I64 | Type::Ref if narrow.is_none() => (result, RAX),
            Type::F32 => (self.new_vreg(Type::I32), RAX),
            _ => (self.new_vreg(Type::I64), RAX),
        });
        if let Some((raw, reg)) = raw {
            self.define(raw, fixed(reg));
        }
        // Forcing happens inside the callee, where only the frame can be read and the result is not made yet.
        if let Some(exit) = self.lazy_exit() {
            self.state(exit, |this, source| match source {
                Source::VReg(vreg) if result.is_some_and(|(result, _)| vreg == result) => None,
                Source::VReg(_) if !(this.ty(source).is_float() && this.has(Fault::ForceSkipsFloats)) => {
                    Some(Policy::Slot)
                }
                _ => Some(Policy::Recorded),
            });
        }
        self.safepoint(Safepoint::Slots);
        self.emit_op(call, Type::I64, [Arg::None; 2]);
        match result.zip(raw) {
            Some(((result, _), (raw, _))) if result == raw => {}
            Some(((result, ty), (raw, _))) if ty.is_float() => self.copy(result, Source::VReg(raw), Policy::Any),
            Some(((result, _), (raw, _))) => {
                let args = [self.register(Source::VReg(raw)), Arg::None];
                self.emit_into(result, Policy::Register, Op::Load(narrow.unwrap_or(Item::U32)), args);
            }
            None => {}
        }
    }

    pub(super) fn guard_not_forced(&mut self, op: &ir::Op) {
        self.emit_op(Op::Alu(Alu::Cmp), Type::I32, [Arg::at(Base::Frame, context::FRAME_FORCED.into()), Arg::Imm(0)]);
        self.guard(op, Cond::E);
    }
}
