//! The context: the writable words that compiled code and the harness share, as byte offsets.
//! Those that are not named here are a subject's to use.

/// The next free byte of the nursery. All from here to the limit is zero.
pub(crate) const NURSERY_TOP: u64 = 0;
pub(crate) const NURSERY_LIMIT: u64 = 8;
/// The pending exception, or null.
pub(crate) const EXCEPTION: u64 = 16;
/// It has room for the most inputs of the widest type.
pub(crate) const SIZE: u64 = 4 << 20;

/// A word of those in which a loop finds its inputs.
pub(crate) const fn word(position: usize) -> u64 {
    1024 + 8 * position as u64
}

const _: () = assert!(word(4 * sidexit_ir::Unit::MAX_INPUTS) <= SIZE);
