//! Registers. `sp` and `x29` bound the frame, and `x18` belongs to the platform.

use crate::Target;
use crate::mir::{Reg, RegSet};

pub(super) const fn x(number: u8) -> Reg {
    Reg(number)
}

pub(super) const fn v(number: u8) -> Reg {
    Reg(32 + number)
}

pub(super) const SCRATCH: Reg = x(16);
/// Builds what does not fit an instruction's fields. No move goes through it, so a move may use it
/// too.
pub(super) const TEMP: Reg = x(17);
/// Holds the address of the context while compiled code runs.
pub(super) const CONTEXT: Reg = x(28);
pub(super) const FRAME: Reg = x(29);
pub(super) const LINK: Reg = x(30);
/// Register 31 is the stack pointer as a base, and in a sum with an immediate or an extended
/// register.
pub(super) const SP: Reg = x(31);
/// Everywhere else it is zero.
pub(super) const ZERO: Reg = x(31);
pub(super) const FLOAT_SCRATCH: Reg = v(31);

pub(super) const ALLOCATABLE_SET: RegSet = RegSet::of(Target::Aarch64.registers());
