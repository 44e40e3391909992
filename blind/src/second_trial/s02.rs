use sidexit_ir::Opcode::{IntEq, IntNe, IntRshift, UintRshift};
use sidexit_ir::Promises;

use crate::site::{Site, int, require};

/// Folds `x >> c == k` into `x == k << c`, when the shift promises `exact`.
///
/// It lacks the condition that `k << c` loses no bit, without which no `x` gives `k`.
pub fn rewrite(site: &mut Site<'_>) -> Option<()> {
    let (shifted, wanted) = site.with_constant(site.op, &[IntEq, IntNe])?;
    let shift = site.def(shifted)?;
    let (x, count) = site.with_constant(shift, &[IntRshift, UintRshift])?;
    require(shift.promises.contains(Promises::EXACT))?;
    let count = count.bits % u64::from(x.ty().bits());
    site.becomes(site.op.opcode, &[x, int(x.ty(), wanted.signed() << count)])
}
