//! The code that all units share: the way in, the way out, and the ways to the collector.

use super::abi::{self, CALLEE_SAVED};
use super::encode::Transfer::{self, Load, Store};
use super::inst::Alu;
use super::regs::{ALLOCATABLE_SET, CONTEXT, FRAME, SCRATCH, SP, TEMP, x};
use super::{Assembler, DESCRIPTION};

use crate::context;
use crate::emit::tables::{Shared, Stub};
use crate::faults::{Fault, planted};
use crate::ir::{Abi, Type};
use crate::mir::{Reg, RegSet};

struct Stubs<'a> {
    asm: &'a mut Assembler,
    context: u64,
}

pub(super) fn build(base: u64, shared: &mut Shared) -> Vec<u8> {
    let context = shared.context;
    shared.assemble(&DESCRIPTION, base, |asm, stub| {
        let mut stubs = Stubs { asm, context };
        match stub {
            Stub::Enter => stubs.enter(),
            Stub::Exit => stubs.exit(),
            Stub::Allocate => stubs.allocate(),
            Stub::WriteBarrier => stubs.write_barrier(),
        }
    })
}

impl Stubs<'_> {
    fn field(&mut self, transfer: Transfer, reg: Reg, offset: u64) {
        self.asm.transfer_word(transfer, reg, CONTEXT, offset as i64);
    }

    /// Moves registers to or from their words in the context, neighbours in pairs.
    fn registers(&mut self, transfer: Transfer, regs: RegSet) {
        let first = context::register(x(0));
        self.asm.alu_immediate(Alu::Add, Type::I64, TEMP, CONTEXT, first as i64);
        let mut regs = regs.iter().peekable();
        while let Some(reg) = regs.next() {
            match regs.next_if(|next| next.index() == reg.index() + 1) {
                Some(next) => self.asm.transfer_pair(
                    transfer,
                    [reg, next],
                    TEMP,
                    (context::register(reg) - first) as i32,
                ),
                None => self.field(transfer, reg, context::register(reg)),
            }
        }
    }

    fn callee_saved(&mut self, transfer: Transfer) {
        for (&pair, offset) in CALLEE_SAVED.as_chunks().0.iter().zip((0..).step_by(16)) {
            self.asm.transfer_pair(transfer, pair, SP, offset);
        }
    }

    fn call_hook(&mut self, hook: u64) {
        self.asm.copy(Type::I64, x(1), SCRATCH);
        self.field(Load, x(0), context::HOOK_DATA);
        self.field(Load, TEMP, hook);
        self.asm.call_indirect(TEMP);
    }

    /// A C function that takes a loop's address. Its frame ends a walk of the stack, and links
    /// to the frames of any run that is under way around it.
    fn enter(&mut self) {
        let outer_frame = context::frame_slot(0);
        self.asm.open_frame();
        self.asm.alu_immediate(Alu::Sub, Type::I64, SP, SP, 16 + 8 * CALLEE_SAVED.len() as i64);
        self.callee_saved(Store);
        self.asm.constant(CONTEXT, self.context);
        self.field(Load, SCRATCH, context::FRAME);
        self.asm.constant(TEMP, context::ENTRY_SITE.into());
        self.asm.transfer_pair(Store, [SCRATCH, TEMP], FRAME, outer_frame);
        self.asm.call_indirect(x(0));
        self.field(Store, x(0), context::RESULT);
        self.field(Store, x(1), context::EXIT_SITE);
        self.asm.transfer_word(Load, SCRATCH, FRAME, outer_frame.into());
        self.field(Store, SCRATCH, context::FRAME);
        self.callee_saved(Load);
        self.asm.close_frame_and_return();
    }

    /// Jumped to with a site in the scratch register. Returns from the unit.
    fn exit(&mut self) {
        let site = CALLEE_SAVED[0];
        self.registers(Store, ALLOCATABLE_SET);
        self.field(Store, FRAME, context::FRAME);
        self.asm.copy(Type::I64, site, SCRATCH);
        self.call_hook(context::HOOK_EXIT);
        self.asm.copy(Type::I64, x(1), site);
        self.asm.close_frame_and_return();
    }

    /// Called with a size in the scratch register, where it leaves the object. Keeps all others,
    /// with their references updated.
    fn allocate(&mut self) {
        self.field(Store, FRAME, context::FRAME);
        self.around_hook(context::HOOK_ALLOCATE, ALLOCATABLE_SET);
    }

    /// Called with an object in the scratch register. Keeps all others.
    fn write_barrier(&mut self) {
        self.around_hook(context::HOOK_WRITE_BARRIER, abi::convention(Abi::SysV).clobbers);
    }

    fn around_hook(&mut self, hook: u64, saved: RegSet) {
        let loses_link = planted(Fault::StubLosesLink) && hook == context::HOOK_WRITE_BARRIER;
        self.registers(Store, saved);
        if !loses_link {
            self.asm.push_frame_and_link();
        }
        self.call_hook(hook);
        if !loses_link {
            self.asm.pop_frame_and_link();
        }
        self.asm.copy(Type::I64, SCRATCH, x(0));
        self.registers(Load, saved);
        self.asm.ret();
    }
}
