use sidexit_ir::Opcode::{IntAddOverflows, IntAddOvf, IntSubOverflows, IntSubOvf};

use crate::site::{Site, int};

/// Turns a checked `x - c` into a checked `x + -c`.
///
/// It lacks the condition that `c` is not MIN, for which the two overflow on opposite signs of `x`.
pub fn rewrite(site: &mut Site<'_>) -> Option<()> {
    let (x, constant) = site.with_constant(site.op, &[IntSubOvf, IntSubOverflows])?;
    let addition = if site.op.opcode == IntSubOvf { IntAddOvf } else { IntAddOverflows };
    site.becomes(addition, &[x, int(x.ty(), constant.signed().wrapping_neg())])
}
