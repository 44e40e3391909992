use sidexit_ir::Opcode::{
    IntAnd, IntEq, IntIsTrue, IntIsZero, IntNe, IntPopcount, IntSub, UintGt, UintLt,
};

use crate::site::{Site, int, operands};

/// Lowers `popcount(x) == 1` and `popcount(x) < 2` to a test of `x & (x - 1)`.
///
/// It lacks, for the first, the condition that `x` is not 0.
pub fn rewrite(site: &mut Site<'_>) -> Option<()> {
    let (count, bound) = site.with_constant(site.op, &[IntEq, IntNe, UintLt, UintGt])?;
    let [x] = operands(site.def(count)?, &[IntPopcount])?;
    let test = match (site.op.opcode, bound.bits) {
        (IntEq, 1) | (UintLt, 2) => IntIsZero,
        (IntNe | UintGt, 1) => IntIsTrue,
        _ => return None,
    };
    let below = site.emit(IntSub, x.ty(), &[x, int(x.ty(), 1)]);
    let others = site.emit(IntAnd, x.ty(), &[x, below]);
    site.becomes(test, &[others])
}
