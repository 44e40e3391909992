//! Registers. `rsp` and `rbp` bound the frame; `r11` and `xmm15` are scratch.

use crate::Target;
use crate::mir::{Reg, RegSet};

pub(super) const RAX: Reg = Reg(0);
pub(super) const RCX: Reg = Reg(1);
pub(super) const RDX: Reg = Reg(2);
pub(super) const RBX: Reg = Reg(3);
pub(super) const RSP: Reg = Reg(4);
pub(super) const RBP: Reg = Reg(5);
pub(super) const RSI: Reg = Reg(6);
pub(super) const RDI: Reg = Reg(7);
pub(super) const R8: Reg = Reg(8);
pub(super) const R9: Reg = Reg(9);
pub(super) const SCRATCH: Reg = Reg(11);
pub(super) const R12: Reg = Reg(12);
pub(super) const R13: Reg = Reg(13);
pub(super) const R14: Reg = Reg(14);
pub(super) const R15: Reg = Reg(15);
pub(super) const FLOAT_SCRATCH: Reg = xmm(15);

pub(super) const fn xmm(number: u8) -> Reg {
    Reg(32 + number)
}

pub(super) const ALLOCATABLE_SET: RegSet = RegSet::of(Target::X86_64.registers());
