use sidexit_ir::Opcode::{CastIntToFloat, FloatDemote, IntToFloat, UintToFloat};

use crate::site::{Site, operands};

/// Converts an integer straight to a single, where it went through a double.
///
/// It lacks the condition that the double is exact: past 53 bits, two roundings differ from one.
pub fn rewrite(site: &mut Site<'_>) -> Option<()> {
    let [double] = operands(site.op, &[FloatDemote])?;
    let conversion = site.def(double)?;
    let [x] = operands(conversion, &[CastIntToFloat, IntToFloat, UintToFloat])?;
    let direct = if conversion.opcode == UintToFloat { UintToFloat } else { IntToFloat };
    site.becomes(direct, &[x])
}
