//! Registers. `sp` and `x29` bound the frame, and `x18` belongs to the platform.

use crate::mir::{Reg, RegSet};

pub(super) const fn x(number: u8) -> Reg {
    Reg(number)
}

pub(super) const fn v(number: u8) -> Reg {
    Reg(32 + number)
}

pub(super) const SCRATCH: Reg = x(16);
/// Builds what does not fit an instruction's fields. No move goes through it, so a move may use it too.
pub(super) const TEMP: Reg = x(17);
/// Holds the address of the context while compiled code runs.
pub(super) const CONTEXT: Reg = x(28);
pub(super) const FRAME: Reg = x(29);
pub(super) const LINK: Reg = x(30);
/// Register 31 is the stack pointer as a base, and in a sum with an immediate or an extended register.
pub(super) const SP: Reg = x(31);
/// Everywhere else it is zero.
pub(super) const ZERO: Reg = x(31);
pub(super) const FLOAT_SCRATCH: Reg = v(31);

/// The registers that can hold values, in the default order of preference.
#[rustfmt::skip]
pub(super) const ALLOCATABLE: [Reg; 56] = [
    x(9), x(10), x(11), x(12), x(13), x(14), x(15), x(8), x(7), x(6), x(5), x(4), x(3), x(2), x(1), x(0),
    x(19), x(20), x(21), x(22), x(23), x(24), x(25), x(26), x(27),
    v(16), v(17), v(18), v(19), v(20), v(21), v(22), v(23), v(24), v(25), v(26), v(27), v(28), v(29), v(30),
    v(0), v(1), v(2), v(3), v(4), v(5), v(6), v(7), v(8), v(9), v(10), v(11), v(12), v(13), v(14), v(15),
];

pub(super) const ALLOCATABLE_SET: RegSet = RegSet::of(&ALLOCATABLE);

pub(super) fn name(reg: Reg) -> &'static str {
    #[rustfmt::skip]
    const NAMES: [&str; Reg::COUNT] = [
        "x0", "x1", "x2", "x3", "x4", "x5", "x6", "x7", "x8", "x9", "x10", "x11", "x12", "x13", "x14", "x15",
        "x16", "x17", "x18", "x19", "x20", "x21", "x22", "x23", "x24", "x25", "x26", "x27", "x28", "x29", "x30", "sp",
        "v0", "v1", "v2", "v3", "v4", "v5", "v6", "v7", "v8", "v9", "v10", "v11", "v12", "v13", "v14", "v15",
        "v16", "v17", "v18", "v19", "v20", "v21", "v22", "v23", "v24", "v25", "v26", "v27", "v28", "v29", "v30", "v31",
    ];
    NAMES[reg.index()]
}
