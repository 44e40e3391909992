use sidexit_ir::Opcode::{IntAnd, IntEq, IntNe, IntOr};

use crate::site::{Site, int, operands, require};

/// Folds `x == a | x == b` into `(x | d) == (a | d)`, when `a` and `b` are `d` = 2^k apart. It does
/// the same for `x != a & x != b`.
///
/// It lacks the condition that they differ in that bit alone, with no carry.
pub fn rewrite(site: &mut Site<'_>) -> Option<()> {
    let [left, right] = operands(site.op, &[IntOr, IntAnd])?;
    let test = if site.op.opcode == IntOr { IntEq } else { IntNe };
    let (x, first) = site.with_constant(site.def(left)?, &[test])?;
    let (other, second) = site.with_constant(site.def(right)?, &[test])?;
    let distance = first.bits.abs_diff(second.bits);
    require(x == other && distance.is_power_of_two())?;
    let merged = site.emit(IntOr, x.ty(), &[x, int(x.ty(), distance as i64)]);
    site.becomes(test, &[merged, int(x.ty(), (first.bits | distance) as i64)])
}
