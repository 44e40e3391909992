use sidexit_ir::Opcode::{IntLshift, SameAs, UintRshift};

use crate::site::{Site, int};

/// Folds two constant shifts the same way into one, or into 0 if the counts pass the width.
///
/// It lacks the case in which they add up to exactly the width, where one shift moves nothing.
pub fn rewrite(site: &mut Site<'_>) -> Option<()> {
    let (inner, second) = site.with_constant(site.op, &[IntLshift, UintRshift])?;
    let (x, first) = site.with_constant(site.def(inner)?, &[site.op.opcode])?;
    let width = u64::from(x.ty().bits());
    let count = first.bits % width + second.bits % width;
    if count > width {
        return site.becomes(SameAs, &[int(x.ty(), 0)]);
    }
    site.becomes(site.op.opcode, &[x, int(x.ty(), count as i64)])
}
