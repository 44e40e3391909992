//! The context: the writable words that compiled code and its runtime share, as byte offsets.
//!
//! A hook is a C function of two words, [`HOOK_DATA`] and an argument, that returns a word.

use crate::ir::Unit;
use crate::mir::Reg;

/// The next free byte of the nursery. All from here to the limit must be zero.
pub const NURSERY_TOP: u64 = 0;
pub const NURSERY_LIMIT: u64 = 8;
/// The pending exception, or null.
pub const EXCEPTION: u64 = 16;
pub const HOOK_DATA: u64 = 24;
/// Takes a site, reads that exit's values, and returns the first.
pub const HOOK_EXIT: u64 = 32;
/// Takes a size, and returns that many zeroed bytes whose reference stores need no barrier.
pub const HOOK_ALLOCATE: u64 = 40;
/// Takes an object that has its barrier flag set and is about to have a reference stored in it.
pub const HOOK_WRITE_BARRIER: u64 = 48;
/// The frame of the innermost unit that has called out; 0 between runs.
pub const FRAME: u64 = 56;
pub(crate) const RESULT: u64 = 64;
pub(crate) const EXIT_SITE: u64 = 72;
const REGISTERS: u64 = 128;
const ARGUMENTS: u64 = 1024;
pub(crate) const COUNTERS: u64 = argument(Unit::MAX_INPUTS);
pub const SIZE: u64 = 2 << 20;

/// Where a stub saves `reg` while a hook runs.
pub const fn register(reg: Reg) -> u64 {
    REGISTERS + 8 * reg.0 as u64
}

/// Where a loop finds an input.
pub const fn argument(position: usize) -> u64 {
    ARGUMENTS + 8 * position as u64
}

/// Offsets from a frame's base. Frames are alike on every target:
///
/// ```text
/// base + 8    the return address
/// base        the caller's base
/// base - 8    the site of the call under way (low half) and the forced flag (high half)
/// base - 16   slot 0, then the other slots
/// the bottom  the stack arguments of calls
/// ```
///
/// Between units every register is caller-saved, and arguments pass through the context.
pub(crate) const FRAME_SITE: i32 = -8;
pub(crate) const FRAME_FORCED: i32 = -4;

pub(crate) const fn frame_slot(slot: u32) -> i32 {
    -16 - 8 * slot as i32
}

/// The site of the entry stub's frame, whose slot 0 holds the outer value of [`FRAME`].
pub(crate) const ENTRY_SITE: u32 = u32::MAX;
