//! Calls to functions and to other loops.

use smallvec::SmallVec;

use super::{Anchor, Call, Condition, Convention, Isa, Kind, KindOf, Place, Selector, Source};
use crate::context;
use crate::faults::{Fault, planted};
use crate::ir::{Descr, Item, Op, Opcode, Operand, Type};
use crate::link::Signature;
use crate::mir::{Location, Policy, Reg, Safepoint};

/// Hands out the locations of a call's arguments, in order.
pub(crate) struct Arguments {
    convention: Convention,
    ints: usize,
    floats: usize,
    /// The stack words used so far.
    words: u32,
    /// Which of the convention's float registers are used so far.
    float_registers: u8,
}

impl Arguments {
    pub fn new(convention: Convention) -> Arguments {
        let words = convention.shadow_words;
        Arguments { convention, ints: 0, floats: 0, words, float_registers: 0 }
    }

    pub fn next(&mut self, ty: Type) -> Location {
        let Convention { ints, floats, by_position, .. } = self.convention;
        let reg = if ty.is_float() { floats.get(self.floats) } else { ints.get(self.ints) };
        if ty.is_float() && reg.is_some() {
            self.float_registers |= 1 << self.floats;
        }
        self.ints += usize::from(by_position || !ty.is_float());
        self.floats += usize::from(by_position || ty.is_float());
        reg.map(|&reg| Location::Reg(reg)).unwrap_or_else(|| {
            self.words += 1;
            Location::Outgoing(self.words - 1)
        })
    }
}

impl<I: Isa> Selector<'_, I> {
    pub(super) fn call(&mut self, op: &Op) {
        let Descr::Call { abi, ret } = op.descr else { unreachable!("a call has a convention") };
        let only_if = self.call_condition(op);
        let (function, args) =
            op.args[usize::from(only_if.is_some())..].split_first().expect("a call has a function");
        let types: SmallVec<[Type; 32]> = args.iter().map(|arg| arg.ty()).collect();
        let signature =
            Signature { abi, args: &types, result: op.result.map(|result| result.ty()), ret };
        let address = match *function {
            Operand::Global(id, _) => self.around.linker.function(id, &signature),
            other => other.constant().expect("a function is a constant").bits,
        };
        let has_fallback = only_if.is_some() && op.result.is_some();
        if has_fallback {
            let [value] = self.args(op);
            self.read(value, Policy::Register);
        }
        let convention = I::convention(abi);
        let mut arguments = Arguments::new(convention);
        for &arg in args {
            let source = self.source(arg);
            let place = Policy::Fixed(arguments.next(arg.ty()));
            // A conditional call's slow path fetches its arguments from wherever they are.
            self.read(source, if only_if.is_some() { Policy::Recorded } else { place });
        }
        let call = Kind::Call(Call {
            address,
            abi,
            stack_words: arguments.words as u8,
            float_registers: arguments.float_registers,
            only_if,
            has_fallback,
        });
        if only_if.is_some() {
            if has_fallback {
                self.define(self.result(op), Policy::SameAsFirst);
            }
            self.safepoint(Safepoint::SlotsAndRegisters);
            return self.emit(call);
        }
        self.clobber(convention.clobbers);
        let is_trusted = |item: Item| planted(Fault::NarrowResultDirty) && !item.is_signed();
        let narrow = ret.filter(|&item| item.is_narrow() && !is_trusted(item));
        let gives_float = signature.result.is_some_and(|ty| ty.is_float());
        self.finish_call(op, call, narrow, if gives_float { I::FLOAT_RESULT } else { I::RESULT });
    }

    /// Sets the flags for a conditional call, and gives the condition on which it is made.
    fn call_condition(&mut self, op: &Op) -> Option<I::Cond> {
        let cond = match op.opcode {
            Opcode::CondCall => {
                let [condition] = self.args(op);
                self.truth(condition, false)
            }
            Opcode::CondCallValue => {
                let [value] = self.args(op);
                I::test(self, [value; 2]);
                I::Cond::EQUAL
            }
            _ => return None,
        };
        self.keep_flags();
        Some(cond)
    }

    pub(super) fn call_loop(&mut self, op: &Op) {
        let Descr::Loop(target) = op.descr else { unreachable!("call_assembler names a loop") };
        for (position, &arg) in op.args.iter().enumerate() {
            let source = self.source(arg);
            let place = Place::in_context(context::argument(position));
            self.store_to(place, Item::holding(arg.ty()), source);
        }
        self.clobber(I::ALLOCATABLE);
        self.finish_call(op, Kind::CallLoop(target), None, I::RESULT);
    }

    /// Emits the call with its result and its lazy exit, then cleans the result's upper bits.
    fn finish_call(&mut self, op: &Op, call: KindOf<I>, narrow: Option<Item>, returned_in: Reg) {
        let result = op.result.map(|result| (self.result(op), result.ty()));
        let raw = result.map(|(result, ty)| match ty {
            _ if returned_in.is_float() => result,
            Type::I64 | Type::Ref if narrow.is_none() => result,
            Type::F32 => self.new_vreg(Type::I32),
            _ => self.new_vreg(Type::I64),
        });
        if let Some(raw) = raw {
            self.define(raw, Policy::fixed(returned_in));
        }
        // Forcing happens inside the callee, where only the frame can be read and the result is not
        // made yet.
        if let Some(exit) = self.lazy_exit() {
            self.state(exit, |this, source| match source {
                Source::VReg(vreg) if result.is_some_and(|(result, _)| vreg == result) => None,
                Source::Const(_) => Some(Policy::Recorded),
                _ if planted(Fault::ForceSkipsFloats) && this.ty(source).is_float() => {
                    Some(Policy::Recorded)
                }
                Source::VReg(_) => Some(Policy::Slot),
            });
        }
        self.safepoint(Safepoint::Slots);
        self.emit(call);
        let (Some((result, ty)), Some(raw)) = (result, raw) else { return };
        if result == raw {
            return;
        }
        if ty.is_float() {
            self.copy(result, Source::VReg(raw), Policy::Any);
        } else {
            I::extend(self, result, narrow.unwrap_or(Item::U32), Source::VReg(raw));
        }
    }

    pub(super) fn guard_not_forced(&mut self, op: &Op) {
        let forced = Place::anchored(Anchor::Frame, context::FRAME_FORCED.into());
        I::compare_memory(self, forced, Type::I32, 0);
        self.guard(op, I::Cond::EQUAL);
    }
}
