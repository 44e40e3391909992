use sidexit_ir::Opcode::{IntAdd, IntGe, IntGt, IntLe, IntLt};
use sidexit_ir::Promises;

use crate::site::{Site, int, require};

/// Folds the signed comparison `x + a < b` into `x < b - a`, when the sum promises `nsw`.
///
/// It lacks the condition that `b - a` does not overflow.
pub fn rewrite(site: &mut Site<'_>) -> Option<()> {
    let (sum, bound) = site.with_constant(site.op, &[IntLt, IntLe, IntGt, IntGe])?;
    let add = site.def(sum)?;
    let (x, addend) = site.with_constant(add, &[IntAdd])?;
    require(add.promises.contains(Promises::NSW))?;
    site.becomes(site.op.opcode, &[x, int(x.ty(), bound.signed().wrapping_sub(addend.signed()))])
}
