//! Calling conventions. Both `sysv` and `win64` mean AAPCS64.

use super::regs::{ALLOCATABLE_SET, CONTEXT, v, x};
use crate::ir::Abi;
use crate::mir::{Reg, RegSet};
use crate::select::Convention;

/// Of the float registers a callee keeps the low 64 bits, which is all that a value takes.
#[rustfmt::skip]
pub(super) const CALLEE_SAVED: [Reg; 18] = [
    x(19), x(20), x(21), x(22), x(23), x(24), x(25), x(26), x(27), CONTEXT,
    v(8), v(9), v(10), v(11), v(12), v(13), v(14), v(15),
];

const INT_ARGUMENTS: &[Reg] = &[x(0), x(1), x(2), x(3), x(4), x(5), x(6), x(7)];
const FLOAT_ARGUMENTS: &[Reg] = &[v(0), v(1), v(2), v(3), v(4), v(5), v(6), v(7)];

pub(super) fn convention(abi: Abi) -> Convention {
    let clobbers = ALLOCATABLE_SET - const { RegSet::of(&CALLEE_SAVED) };
    let (ints, floats) =
        if abi == Abi::CalleePops { (&[][..], &[][..]) } else { (INT_ARGUMENTS, FLOAT_ARGUMENTS) };
    Convention { ints, floats, by_position: false, shadow_words: 0, clobbers }
}
