use sidexit_ir::Opcode::{IntLshift, IntTrunc};
use sidexit_ir::Type;

use crate::site::{Site, int, operands, require};

/// Does `trunc(x << c)` in 32 bits, as `trunc(x) << c`.
///
/// It lacks the condition that `c` is below 32, past which the narrow shift wraps its count.
pub fn rewrite(site: &mut Site<'_>) -> Option<()> {
    let [shifted] = operands(site.op, &[IntTrunc])?;
    let (x, count) = site.with_constant(site.def(shifted)?, &[IntLshift])?;
    require(x.ty() == Type::I64 && site.op.result?.ty() == Type::I32)?;
    let narrow = site.emit(IntTrunc, Type::I32, &[x]);
    site.becomes(IntLshift, &[narrow, int(Type::I32, count.signed())])
}
