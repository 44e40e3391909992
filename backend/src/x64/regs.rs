//! Registers. `rsp` and `rbp` bound the frame; `r11` and `xmm15` are scratch.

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
pub(super) const R10: Reg = Reg(10);
pub(super) const SCRATCH: Reg = Reg(11);
pub(super) const R12: Reg = Reg(12);
pub(super) const R13: Reg = Reg(13);
pub(super) const R14: Reg = Reg(14);
pub(super) const R15: Reg = Reg(15);
pub(super) const FLOAT_SCRATCH: Reg = xmm(15);

pub(super) const fn xmm(number: u8) -> Reg {
    Reg(32 + number)
}

/// The registers that can hold values, in the default order of preference.
#[rustfmt::skip]
pub(super) const ALLOCATABLE: [Reg; 28] = [
    RSI, RDI, R8, R9, R10, RAX, RDX, RCX, RBX, R14, R15, R12, R13,
    xmm(0), xmm(1), xmm(2), xmm(3), xmm(4), xmm(5), xmm(6), xmm(7),
    xmm(8), xmm(9), xmm(10), xmm(11), xmm(12), xmm(13), xmm(14),
];

pub(super) const ALLOCATABLE_SET: RegSet = RegSet::of(&ALLOCATABLE);

pub(super) fn name(reg: Reg) -> &'static str {
    #[rustfmt::skip]
    const NAMES: [[&str; 16]; 2] = [
        ["rax", "rcx", "rdx", "rbx", "rsp", "rbp", "rsi", "rdi", "r8", "r9", "r10", "r11", "r12", "r13", "r14", "r15"],
        ["xmm0", "xmm1", "xmm2", "xmm3", "xmm4", "xmm5", "xmm6", "xmm7",
         "xmm8", "xmm9", "xmm10", "xmm11", "xmm12", "xmm13", "xmm14", "xmm15"],
    ];
    NAMES[usize::from(reg.is_float())][usize::from(reg.number() % 16)]
}
