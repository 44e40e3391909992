use sidexit_ir::Opcode::{IntAdd, IntAnd};

use crate::site::{Site, require};

/// Folds `(x + a) & m` into `x & m`, when `a` has no bit in `m`.
///
/// It lacks the condition that `a` has no bit below the top of `m` either, where it could carry.
pub fn rewrite(site: &mut Site<'_>) -> Option<()> {
    let (sum, mask) = site.with_constant(site.op, &[IntAnd])?;
    let (x, addend) = site.with_constant(site.def(sum)?, &[IntAdd])?;
    require(addend.bits & mask.bits == 0)?;
    site.becomes(IntAnd, &[x, mask.into()])
}
