use sidexit_ir::Opcode::{
    IntEq, IntGe, IntGt, IntLe, IntLt, IntNe, IntSext, IntZext, UintGe, UintGt, UintLe, UintLt,
};

use crate::site::{Site, int, operands, require};

/// Compares an extended `w` with a constant in 32 bits, when the constant is in its range.
///
/// It lacks the exclusion of the range's end: 2^32 for a zero extension, and 2^31 for a signed one.
pub fn rewrite(site: &mut Site<'_>) -> Option<()> {
    let comparisons = [IntEq, IntNe, UintLt, UintLe, UintGt, UintGe, IntLt, IntLe, IntGt, IntGe];
    let (extended, bound) = site.with_constant(site.op, &comparisons)?;
    let extension = site.def(extended)?;
    let [x] = operands(extension, &[IntZext, IntSext])?;
    let is_signed = matches!(site.op.opcode, IntLt | IntLe | IntGt | IntGe);
    require(match extension.opcode {
        IntZext => !is_signed && bound.bits <= 1 << 32,
        _ => bound.signed().unsigned_abs() <= 1 << 31,
    })?;
    site.becomes(site.op.opcode, &[x, int(x.ty(), bound.signed())])
}
