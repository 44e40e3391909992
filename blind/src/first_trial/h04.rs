use sidexit_ir::Opcode::{IntRshift, IntSext, IntSignext, IntTrunc, SameAs};

use crate::site::{Site, operands, require};

/// Drops the sign extension of `x >> c` from n bits, when the signed shift leaves enough sign bits.
///
/// It lacks one bit: it takes a shift that leaves n + 1 significant bits to fit in n.
pub fn rewrite(site: &mut Site<'_>) -> Option<()> {
    let (shifted, kept) = match site.with_constant(site.op, &[IntSignext]) {
        Some((shifted, bytes)) => (shifted, bytes.bits * 8),
        None => {
            let [narrow] = operands(site.op, &[IntSext])?;
            let [shifted] = operands(site.def(narrow)?, &[IntTrunc])?;
            (shifted, 32)
        }
    };
    let (_, count) = site.with_constant(site.def(shifted)?, &[IntRshift])?;
    let width = u64::from(shifted.ty().bits());
    let sign_bits = count.bits % width + 1;
    require(sign_bits >= width - kept)?;
    site.becomes(SameAs, &[shifted])
}
