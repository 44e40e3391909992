use sidexit_ir::Opcode::{IntDiv, IntNeg, IntSub};

use crate::site::{Site, int};

/// Folds `-(x / c)` into `x / -c`.
///
/// It lacks the condition that `c` is not MIN, which is its own negation.
pub fn rewrite(site: &mut Site<'_>) -> Option<()> {
    let quotient = match (site.op.opcode, &site.op.args[..]) {
        (IntNeg, &[quotient]) => quotient,
        (IntSub, &[zero, quotient]) if site.constant(zero)?.bits == 0 => quotient,
        _ => return None,
    };
    let (x, divisor) = site.with_constant(site.def(quotient)?, &[IntDiv])?;
    site.becomes(IntDiv, &[x, int(x.ty(), divisor.signed().wrapping_neg())])
}
