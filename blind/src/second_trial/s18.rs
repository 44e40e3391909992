use sidexit_ir::Opcode::{IntAddSat, IntSubSat};

use crate::site::{Site, int, require};

/// Folds two signed saturating sums with constants into one, when the sum of the constants fits.
/// It does the same for differences.
///
/// It lacks the condition that the constants have one sign: else the second undoes a clamp.
pub fn rewrite(site: &mut Site<'_>) -> Option<()> {
    let (inner, second) = site.with_constant(site.op, &[IntAddSat, IntSubSat])?;
    let (x, first) = site.with_constant(site.def(inner)?, &[site.op.opcode])?;
    let sum = first.signed().checked_add(second.signed())?;
    let merged = int(x.ty(), sum);
    require(merged.constant()?.signed() == sum)?;
    site.becomes(site.op.opcode, &[x, merged])
}
