//! Atomic updates, as loops round an exclusive load and store, which every AArch64 CPU has.

use super::Emission;
use crate::a64::inst::{Alu, Cond, Otherwise};
use crate::a64::jump::Jump;
use crate::a64::regs::{SCRATCH, TEMP, ZERO};
use crate::emit::assembler::Label;
use crate::faults::{Fault, planted};
use crate::ir::Type;
use crate::mir::Reg;
use crate::select::Update;

impl Emission<'_> {
    pub(super) fn atomic(&mut self, update: Update, ty: Type, pointer: Reg, operand: Reg) {
        let old = self.result();
        let again = self.asm.here();
        self.asm.load_exclusive(ty, old, pointer);
        let mut keep_old_if = |cond: Cond| {
            let compared = if planted(Fault::AtomicMinWidened) { Type::I64 } else { ty };
            self.asm.alu(Alu::Subs, compared, ZERO, old, operand);
            self.asm.select(cond, ty, SCRATCH, old, (Otherwise::Keep, operand));
        };
        match update {
            Update::Min => keep_old_if(Cond::Lt),
            Update::Max => keep_old_if(Cond::Gt),
            Update::Umin => keep_old_if(Cond::Lo),
            Update::Umax => keep_old_if(Cond::Hi),
            Update::Add => self.asm.alu(Alu::Add, ty, SCRATCH, old, operand),
            Update::Sub => self.asm.alu(Alu::Sub, ty, SCRATCH, old, operand),
            Update::And | Update::Nand => self.asm.alu(Alu::And, ty, SCRATCH, old, operand),
            Update::Or => self.asm.alu(Alu::Orr, ty, SCRATCH, old, operand),
            Update::Xor => self.asm.alu(Alu::Eor, ty, SCRATCH, old, operand),
            Update::Swap => {}
        }
        if update == Update::Nand {
            self.asm.alu(Alu::Orn, ty, SCRATCH, ZERO, SCRATCH);
        }
        let new = if update == Update::Swap { operand } else { SCRATCH };
        self.store_or_retry(ty, new, pointer, again);
    }

    /// The result is written last, so it may share a register with any of the three.
    pub(super) fn compare_and_swap(&mut self, ty: Type, pointer: Reg, expected: Reg, new: Reg) {
        let done = self.asm.new_label();
        let again = self.asm.here();
        self.asm.load_exclusive(ty, SCRATCH, pointer);
        self.asm.alu(Alu::Subs, ty, ZERO, SCRATCH, expected);
        self.asm.jump(Jump::on_flags(Cond::Ne), done);
        self.store_or_retry(ty, new, pointer, again);
        self.asm.bind(done);
        self.asm.copy(ty, self.result(), SCRATCH);
    }

    fn store_or_retry(&mut self, ty: Type, new: Reg, pointer: Reg, again: Label) {
        self.asm.store_exclusive(ty, TEMP, new, pointer);
        self.asm.jump_unpadded(Jump::on_register(Cond::NonZero, Type::I32, TEMP), again);
    }
}
