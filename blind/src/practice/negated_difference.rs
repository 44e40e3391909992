use sidexit_ir::Opcode::{FloatNeg, FloatSub};

use crate::site::{Site, operands};

/// Folds `-(a - b)` into `b - a`.
///
/// It lacks the condition that the sign of zero does not matter: equal operands owe -0.0.
pub fn rewrite(site: &mut Site<'_>) -> Option<()> {
    let [difference] = operands(site.op, &[FloatNeg])?;
    let [left, right] = operands(site.def(difference)?, &[FloatSub])?;
    site.becomes(FloatSub, &[right, left])
}
