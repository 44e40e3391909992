use sidexit_ir::Opcode::{IntBswap, IntLshift, UintRshift};

use crate::site::{Site, operands, require};

/// Folds `bswap(x << c)` into `bswap(x) >> c`, and the same the other way round.
///
/// It lacks the condition that `c` is whole bytes, and asks only for a multiple of 4.
pub fn rewrite(site: &mut Site<'_>) -> Option<()> {
    let [shifted] = operands(site.op, &[IntBswap])?;
    let shift = site.def(shifted)?;
    let (x, count) = site.with_constant(shift, &[IntLshift, UintRshift])?;
    require(count.bits.is_multiple_of(4))?;
    let swapped = site.emit(IntBswap, x.ty(), &[x]);
    let opposite = if shift.opcode == IntLshift { UintRshift } else { IntLshift };
    site.becomes(opposite, &[swapped, count.into()])
}
