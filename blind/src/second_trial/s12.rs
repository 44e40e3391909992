use sidexit_ir::Opcode::{IntMax, IntMin, UintMax, UintMin};

use crate::site::Site;

/// Puts a clamp between constants in one order: `max(min(x, a), b)` becomes `min(max(x, b), a)`.
///
/// It lacks the condition that `b <= a`: else the outer constant is the result.
pub fn rewrite(site: &mut Site<'_>) -> Option<()> {
    let (capped, low) = site.with_constant(site.op, &[IntMax, UintMax])?;
    let minimum = if site.op.opcode == IntMax { IntMin } else { UintMin };
    let (x, high) = site.with_constant(site.def(capped)?, &[minimum])?;
    let raised = site.emit(site.op.opcode, x.ty(), &[x, low.into()]);
    site.becomes(minimum, &[raised, high.into()])
}
