use sidexit_ir::Opcode::{FloatMul, FloatTruediv};
use sidexit_ir::Type;

use crate::site::{Site, require};

/// Turns a division by a power of two into a product with its reciprocal.
///
/// It lacks the condition that the reciprocal is finite, which fails for small subnormals.
pub fn rewrite(site: &mut Site<'_>) -> Option<()> {
    let (x, divisor) = site.with_constant(site.op, &[FloatTruediv])?;
    let single = f32::from_bits(divisor.bits as u32);
    let is_single = x.ty() == Type::F32;
    let double = if is_single { single.into() } else { f64::from_bits(divisor.bits) };
    let magnitude = double.abs().to_bits();
    let is_power_of_two = if double.is_subnormal() {
        magnitude.is_power_of_two()
    } else {
        double.is_normal() && magnitude.trailing_zeros() >= 52
    };
    require(is_power_of_two)?;
    let reciprocal = if is_single { single.recip().into() } else { double.recip().into() };
    site.becomes(FloatMul, &[x, reciprocal])
}
