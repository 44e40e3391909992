use sidexit_ir::Opcode::{GuardNotInvalidated, GuardTrue};
use sidexit_ir::{Descr, Effect, Op, Type};

use crate::site::{Site, int, require};

/// Lets a `guard_not_invalidated` always pass, when the trace has one above it and no call between.
///
/// It lacks the stop at a label, where a jump from another unit comes in below the first guard.
pub fn rewrite(site: &mut Site<'_>) -> Option<()> {
    require(site.op.opcode == GuardNotInvalidated)?;
    let above = site.unit.ops[..site.at].iter().rev().find(|op| {
        op.opcode == GuardNotInvalidated
            || matches!(op.opcode.effect(), Effect::Call | Effect::Terminator)
    })?;
    require(above.opcode == GuardNotInvalidated)?;
    // The exit stays, since a bridge may yet be attached to it.
    let exit = site.op.exit.as_deref()?.clone();
    site.replace(Op::new(GuardTrue, None, &[int(Type::I64, 1)], Descr::None).with_exit(exit))
}
