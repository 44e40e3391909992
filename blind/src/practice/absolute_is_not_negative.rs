use sidexit_ir::Opcode::{
    IntAbs, IntAnd, IntDiv, IntForceGeZero, IntMod, IntPopcount, IntRshift, IntSext, IntZext,
    UintDiv, UintMod, UintRshift,
};
use sidexit_ir::Operand;

use crate::site::{Site, require};

/// Makes a signed division, remainder, shift or extension unsigned, when no operand is negative.
///
/// It lacks the exception that `abs(MIN)` is negative.
pub fn rewrite(site: &mut Site<'_>) -> Option<()> {
    let (unsigned, signed_operands) = match site.op.opcode {
        IntDiv => (UintDiv, 2),
        IntMod => (UintMod, 2),
        IntRshift => (UintRshift, 1),
        IntSext => (IntZext, 1),
        _ => return None,
    };
    let args = &site.op.args;
    require(args[..signed_operands].iter().all(|&arg| is_not_negative(site, arg)))?;
    site.becomes(unsigned, args)
}

fn is_not_negative(site: &Site<'_>, x: Operand) -> bool {
    if let Some(constant) = site.constant(x) {
        return constant.signed() >= 0;
    }
    site.def(x).is_some_and(|op| {
        matches!(op.opcode, IntZext | IntForceGeZero | IntPopcount | IntAbs)
            || site.with_constant(op, &[IntAnd]).is_some_and(|(_, mask)| mask.signed() >= 0)
    })
}
