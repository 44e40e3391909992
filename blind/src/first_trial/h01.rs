use sidexit_ir::Opcode::{FloatAdd, FloatDemote, FloatMul, FloatPromote, FloatSub, FloatTruediv};

use crate::site::{Site, operands, require};

/// Does `demote(promote(x) op c)` in single precision, when `c` has a short enough mantissa.
///
/// It lacks the condition that the exponent of `c` fits a single too.
pub fn rewrite(site: &mut Site<'_>) -> Option<()> {
    let [double] = operands(site.op, &[FloatDemote])?;
    let arithmetic = site.def(double)?;
    let (promoted, constant) =
        site.with_constant(arithmetic, &[FloatAdd, FloatSub, FloatMul, FloatTruediv])?;
    let [x] = operands(site.def(promoted)?, &[FloatPromote])?;
    require(constant.bits.trailing_zeros() >= 29)?;
    site.becomes(arithmetic.opcode, &[x, (f64::from_bits(constant.bits) as f32).into()])
}
