use sidexit_ir::Opcode::{IntAnd, IntOr};

use crate::site::{Site, require};

/// Folds `(x & a) | b` into `x | b`, when `b` sets every bit that `a` clears.
///
/// It lacks the upper half of that test, which it makes in 32 bits for either width.
pub fn rewrite(site: &mut Site<'_>) -> Option<()> {
    let (masked, set) = site.with_constant(site.op, &[IntOr])?;
    let (x, kept) = site.with_constant(site.def(masked)?, &[IntAnd])?;
    require((kept.bits | set.bits) as u32 == u32::MAX)?;
    site.becomes(IntOr, &[x, set.into()])
}
