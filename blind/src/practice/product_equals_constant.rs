use sidexit_ir::Opcode::{IntEq, IntMul, IntNe};

use crate::site::{Site, int, require};

/// Folds `x * a == b` into `x == b / a`, when the positive `a` divides `b`.
///
/// It lacks the condition that `a` is odd or the product cannot wrap: else other `x` match too.
pub fn rewrite(site: &mut Site<'_>) -> Option<()> {
    let (product, wanted) = site.with_constant(site.op, &[IntEq, IntNe])?;
    let (x, factor) = site.with_constant(site.def(product)?, &[IntMul])?;
    require(factor.signed() > 0 && wanted.signed() % factor.signed() == 0)?;
    site.becomes(site.op.opcode, &[x, int(x.ty(), wanted.signed() / factor.signed())])
}
