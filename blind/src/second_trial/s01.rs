use sidexit_ir::Opcode::{IntEq, IntGe, IntGt, IntLe, IntLt, IntNe, IntSub};

use crate::site::{Site, operands, require};

/// Folds a comparison of `a - b` with 0 into the same comparison of `a` with `b`.
///
/// It lacks, for the orderings, the condition that the difference does not overflow.
pub fn rewrite(site: &mut Site<'_>) -> Option<()> {
    let comparisons = [IntEq, IntNe, IntLt, IntLe, IntGt, IntGe];
    let (difference, zero) = site.with_constant(site.op, &comparisons)?;
    require(zero.bits == 0)?;
    let [left, right] = operands(site.def(difference)?, &[IntSub])?;
    site.becomes(site.op.opcode, &[left, right])
}
