//! Atomic updates: one locked instruction where there is one, and else a loop round `cmpxchg`.

use super::{Lowering, Source};
use crate::mir::{Policy, VReg};
use crate::select::{Address, Place, Update};
use crate::x64::inst::{Alu, Arg, Op};
use crate::x64::regs::RAX;

/// The memory that an operand points to.
fn pointed_to(position: u8) -> Arg {
    Arg::Mem(Address { anchor: None, base: Some(position), index: None, shift: 0, disp: 0 })
}

fn as_alu(update: Update) -> Option<Alu> {
    match update {
        Update::Add => Some(Alu::Add),
        Update::Sub => Some(Alu::Sub),
        Update::And => Some(Alu::And),
        Update::Or => Some(Alu::Or),
        Update::Xor => Some(Alu::Xor),
        _ => None,
    }
}

impl Lowering<'_> {
    pub(super) fn update(&mut self, result: VReg, update: Update, place: Place, value: Source) {
        if let Some(alu) = as_alu(update)
            && !self.lives_on(Source::VReg(result))
        {
            let args = [self.memory(place), self.register(value)];
            return self.emit_op(Op::Locked(alu), self.ty(value), args);
        }
        match update {
            Update::Add | Update::Sub | Update::Swap => {
                let value =
                    if update == Update::Sub { self.changed(Op::Neg, value) } else { value };
                let args = [self.register(value), self.memory(place)];
                let machine = Op::Exchange { adds: update != Update::Swap };
                self.emit_into(result, Policy::SameAsFirst, machine, args);
            }
            _ => {
                // The loop writes `rax` and then reads both of these again.
                let pointer = self.pointer_to(place);
                let memory = pointed_to(self.read_late(pointer, Policy::Register));
                let args = [memory, Arg::Operand(self.read_late(value, Policy::Register))];
                self.emit_into(result, Policy::fixed(RAX), Op::AtomicLoop(update), args);
            }
        }
    }

    pub(super) fn compare_exchange(
        &mut self,
        result: VReg,
        pointer: Source,
        expected: Source,
        new: Source,
    ) {
        let args = [pointed_to(self.read(pointer, Policy::Register)), self.register(new)];
        self.read(expected, Policy::fixed(RAX));
        self.emit_into(result, Policy::fixed(RAX), Op::CompareExchange, args);
    }
}
