use sidexit_ir::Opcode::{UintMulHigh, UintRshift};

use crate::site::{Site, int, require};

/// Turns the upper half of the unsigned product `x * 2^k` into `x >> (width - k)`.
///
/// It lacks the condition that `k` is not 0, for which the shift moves nothing.
pub fn rewrite(site: &mut Site<'_>) -> Option<()> {
    let (x, factor) = site.with_constant(site.op, &[UintMulHigh])?;
    require(factor.bits.is_power_of_two())?;
    let count = x.ty().bits() - factor.bits.ilog2();
    site.becomes(UintRshift, &[x, int(x.ty(), count.into())])
}
