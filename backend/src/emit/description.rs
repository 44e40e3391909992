//! What the runtime has to know of a target.

use smallvec::SmallVec;

use super::tables::Shared;
use crate::mir::Reg;

/// A target's registers, and how its installed code is changed.
pub(crate) struct Description {
    pub int_scratch: Reg,
    pub float_scratch: Reg,
    /// An integer register that passes an argument in every convention that uses registers.
    pub argument: Reg,
    /// Code stays within so many bytes, so that one jump reaches all of it.
    pub reach: u32,
    /// Emits the shared stubs for an address, and notes where they are.
    pub stubs: fn(u64, &mut Shared) -> Vec<u8>,
    /// Makes the four bytes of a jump or an operand refer to a distance from their end, if they
    /// reach that far.
    pub aim: fn(u32, i64) -> Option<u32>,
    /// Adds to the site number that is loaded by the last of these bytes.
    pub add_to_site: fn(&mut [u8], u32),
    /// A jump over a distance from its start.
    pub jump: fn(i64) -> SmallVec<[u8; 8]>,
}
