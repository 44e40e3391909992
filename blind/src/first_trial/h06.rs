use sidexit_ir::Opcode::{IntAnd, IntEq, IntMod, IntNe};

use crate::site::{Site, int, require};

/// Folds `x % 2^k == c` into a test of the sign and the low k bits of `x`, for `c` below `2^k`.
///
/// It lacks the condition that `c` is not 0, which negative multiples also leave.
pub fn rewrite(site: &mut Site<'_>) -> Option<()> {
    let (remainder, wanted) = site.with_constant(site.op, &[IntEq, IntNe])?;
    let (x, divisor) = site.with_constant(site.def(remainder)?, &[IntMod])?;
    require(divisor.signed() > 1 && divisor.bits.is_power_of_two() && wanted.bits < divisor.bits)?;
    let sign = 1 << (x.ty().bits() - 1);
    let tested = site.emit(IntAnd, x.ty(), &[x, int(x.ty(), sign | (divisor.signed() - 1))]);
    site.becomes(site.op.opcode, &[tested, wanted.into()])
}
