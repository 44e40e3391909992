//! The code that all units share: the way in, the way out, and the ways to the collector.

use super::abi::{self, CALLEE_SAVED};
use super::encode::Rm;
use super::inst::Alu;
use super::regs::{ALLOCATABLE_SET, RAX, RBP, RBX, RDI, RDX, RSI, RSP, SCRATCH};
use super::{Assembler, DESCRIPTION};

use crate::context;
use crate::emit::assembler::Destination;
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
    fn field(&self, offset: u64) -> Rm {
        Rm::Rip(Destination::Absolute(self.context + offset))
    }

    fn load(&mut self, to: Reg, offset: u64) {
        self.asm.copy(Type::I64, to, self.field(offset));
    }

    fn store(&mut self, offset: u64, from: Reg) {
        self.asm.store(8, self.field(offset), from);
    }

    fn save(&mut self, regs: RegSet) {
        for reg in regs.iter() {
            self.store(context::register(reg), reg);
        }
    }

    fn restore(&mut self, regs: RegSet) {
        for reg in regs.iter() {
            self.load(reg, context::register(reg));
        }
    }

    fn call_hook(&mut self, hook: u64, argument: Reg) {
        self.asm.copy(Type::I64, RSI, argument.into());
        self.load(RDI, context::HOOK_DATA);
        self.asm.call_indirect(self.field(hook));
    }

    /// A C function that takes a loop's address. Its frame ends a walk of the stack, and links
    /// to the frames of any run that is under way around it.
    fn enter(&mut self) {
        self.asm.push(RBP);
        self.asm.copy(Type::I64, RBP, RSP.into());
        self.asm.constant(RAX, context::ENTRY_SITE.into());
        self.asm.push(RAX);
        self.load(RAX, context::FRAME);
        self.asm.push(RAX);
        for reg in CALLEE_SAVED.into_iter().chain([RAX]) {
            self.asm.push(reg);
        }
        self.asm.call_indirect(RDI.into());
        self.store(context::RESULT, RAX);
        self.store(context::EXIT_SITE, RDX);
        self.asm.pop(RAX);
        self.store(context::FRAME, RAX);
        for reg in CALLEE_SAVED.into_iter().rev() {
            self.asm.pop(reg);
        }
        self.asm.leave_and_return();
    }

    /// Jumped to with a site in the scratch register. Returns from the unit.
    fn exit(&mut self) {
        self.save(ALLOCATABLE_SET);
        self.store(context::FRAME, RBP);
        self.asm.copy(Type::I64, RBX, SCRATCH.into());
        self.call_hook(context::HOOK_EXIT, SCRATCH);
        self.asm.copy(Type::I64, RDX, RBX.into());
        self.asm.leave_and_return();
    }

    /// Called with a size in the scratch register, where it leaves the object. Keeps all others,
    /// with their references updated.
    fn allocate(&mut self) {
        self.store(context::FRAME, RBP);
        self.around_hook(ALLOCATABLE_SET, |stubs| {
            stubs.call_hook(context::HOOK_ALLOCATE, SCRATCH);
            stubs.asm.copy(Type::I64, SCRATCH, RAX.into());
        });
    }

    /// Called with an object in the scratch register. Keeps all others.
    fn write_barrier(&mut self) {
        let object = if planted(Fault::CalleeSavedScratch) { RBX } else { SCRATCH };
        self.asm.copy(Type::I64, object, SCRATCH.into());
        self.around_hook(abi::convention(Abi::SysV).clobbers, |stubs| {
            stubs.call_hook(context::HOOK_WRITE_BARRIER, object)
        });
    }

    fn around_hook(&mut self, saved: RegSet, call: impl FnOnce(&mut Stubs)) {
        self.save(saved);
        self.asm.alu_immediate(Alu::Sub, Type::I64, RSP.into(), 8);
        call(self);
        self.asm.alu_immediate(Alu::Add, Type::I64, RSP.into(), 8);
        self.restore(saved);
        self.asm.ret();
    }
}
