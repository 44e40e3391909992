use sidexit_ir::Opcode::{IntAnd, IntRshift, SameAs, UintRshift};

use crate::site::{Site, require};

/// Drops the mask of `(x >> c) & m`, when `m` is exactly the bits that the shift leaves.
///
/// It lacks the condition that the shift is unsigned: a signed one fills the rest with the sign.
pub fn rewrite(site: &mut Site<'_>) -> Option<()> {
    let (shifted, mask) = site.with_constant(site.op, &[IntAnd])?;
    let (x, count) = site.with_constant(site.def(shifted)?, &[UintRshift, IntRshift])?;
    let left = x.ty().mask() >> (count.bits % u64::from(x.ty().bits()));
    require(mask.bits == left)?;
    site.becomes(SameAs, &[shifted])
}
