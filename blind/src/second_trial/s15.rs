use sidexit_ir::Opcode::{IntAdd, IntLshift, IntOr, IntRotl, IntSub, IntXor, UintRshift};
use sidexit_ir::Operand;

use crate::site::{Site, operands, require};

/// Folds `(x << n) | (x >> (width - n))` into a rotation, and the same with `^` or `+`.
///
/// It lacks, for those two, the condition that `n` is not 0, when both halves are all of `x`.
pub fn rewrite(site: &mut Site<'_>) -> Option<()> {
    let [first, second] = operands(site.op, &[IntOr, IntXor, IntAdd])?;
    let args = rotation(site, first, second).or_else(|| rotation(site, second, first))?;
    site.becomes(IntRotl, &args)
}

/// The value and the count of the left rotation that has these two halves.
fn rotation(site: &Site<'_>, upper: Operand, lower: Operand) -> Option<[Operand; 2]> {
    let [x, left] = operands(site.def(upper)?, &[IntLshift])?;
    let [other, right] = operands(site.def(lower)?, &[UintRshift])?;
    let width = u64::from(x.ty().bits());
    let is_rest = |rest: Operand, count: Operand| {
        let [whole, taken] = operands(site.def(rest)?, &[IntSub])?;
        require(taken == count && site.constant(whole)?.bits.is_multiple_of(width))
    };
    require(x == other)?;
    match (site.constant(left), site.constant(right)) {
        (Some(up), Some(down)) => require(up.bits.wrapping_add(down.bits).is_multiple_of(width))?,
        _ => is_rest(right, left).or_else(|| is_rest(left, right))?,
    }
    Some([x, left])
}
