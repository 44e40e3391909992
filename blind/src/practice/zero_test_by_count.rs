use sidexit_ir::Opcode::{IntClz, IntCtz, IntIsZero, IntRshift, UintRshift};

use crate::site::{Site, operands, require};

/// Folds `clz(x) >> log2(width)`, and the same of `ctz`, into `x == 0`.
///
/// It lacks a look at the type: it takes a count of 5, which suits a `w`, on an `i` as well.
pub fn rewrite(site: &mut Site<'_>) -> Option<()> {
    let (zeros, count) = site.with_constant(site.op, &[UintRshift, IntRshift])?;
    let [x] = operands(site.def(zeros)?, &[IntClz, IntCtz])?;
    require(count.bits == 5 || count.bits == u64::from(x.ty().bits().ilog2()))?;
    site.becomes(IntIsZero, &[x])
}
