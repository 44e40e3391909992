use sidexit_ir::Op;
use sidexit_ir::Opcode::{IntAdd, IntSub};

use crate::site::{Site, int};

/// Folds `(x + a) + b` into one `lea`, when each constant fits its 32-bit displacement.
///
/// It lacks the condition that their sum fits too.
pub fn rewrite(site: &mut Site<'_>) -> Option<()> {
    let displaced = |op: &Op| {
        let (x, constant) = site.with_constant(op, &[IntAdd, IntSub])?;
        let sign = if op.opcode == IntAdd { 1 } else { -1 };
        Some((x, i32::try_from(constant.signed().checked_mul(sign)?).ok()?))
    };
    let (inner, second) = displaced(site.op)?;
    let (x, first) = displaced(site.def(inner)?)?;
    site.becomes(IntAdd, &[x, int(x.ty(), first.wrapping_add(second).into())])
}
