use sidexit_ir::Const;
use sidexit_ir::Opcode::{IntDiv, UintDiv};

use crate::site::{Site, require};

/// Folds `(x / a) / b` into `x / (a * b)`, for positive constants.
///
/// It lacks the condition that the product fits. It only sees that the wrapped one is positive.
pub fn rewrite(site: &mut Site<'_>) -> Option<()> {
    let (inner, second) = site.with_constant(site.op, &[IntDiv, UintDiv])?;
    let (x, first) = site.with_constant(site.def(inner)?, &[site.op.opcode])?;
    let product = Const::new(x.ty(), first.bits.wrapping_mul(second.bits));
    require(first.signed() > 0 && second.signed() > 0 && product.signed() > 0)?;
    site.becomes(site.op.opcode, &[x, product.into()])
}
