//! Calling conventions.

use super::regs::{ALLOCATABLE_SET, R8, R9, R12, R13, R14, R15, RBX, RCX, RDI, RDX, RSI, xmm};
use crate::ir::Abi;
use crate::mir::{Reg, RegSet};
use crate::select::Convention;

pub(super) const CALLEE_SAVED: [Reg; 5] = [RBX, R12, R13, R14, R15];
const FLOAT_ARGUMENTS: &[Reg] = &[xmm(0), xmm(1), xmm(2), xmm(3), xmm(4), xmm(5), xmm(6), xmm(7)];

pub(super) fn convention(abi: Abi) -> Convention {
    const WIN64_ALSO_SAVED: RegSet = RegSet::of(&[
        RSI,
        RDI,
        xmm(6),
        xmm(7),
        xmm(8),
        xmm(9),
        xmm(10),
        xmm(11),
        xmm(12),
        xmm(13),
        xmm(14),
    ]);
    let clobbers = ALLOCATABLE_SET - const { RegSet::of(&CALLEE_SAVED) };
    let on_the_stack =
        Convention { ints: &[], floats: &[], by_position: false, shadow_words: 0, clobbers };
    match abi {
        Abi::SysV => Convention {
            ints: &[RDI, RSI, RDX, RCX, R8, R9],
            floats: FLOAT_ARGUMENTS,
            ..on_the_stack
        },
        Abi::Win64 => Convention {
            ints: &[RCX, RDX, R8, R9],
            floats: &FLOAT_ARGUMENTS[..4],
            by_position: true,
            shadow_words: 4,
            clobbers: clobbers - WIN64_ALSO_SAVED,
        },
        Abi::CalleePops => on_the_stack,
    }
}
