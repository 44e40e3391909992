use sidexit_ir::Opcode::{RawLoad, RawStore, SameAs};
use sidexit_ir::Effect;

use crate::site::{Site, operands, require};

/// Reuses an earlier raw load, past stores at other constant offsets from the same base.
///
/// It lacks the size of the store: one that starts below the load may still reach into it.
pub fn rewrite(site: &mut Site<'_>) -> Option<()> {
    let [base, offset] = operands(site.op, &[RawLoad])?;
    let start = site.constant(offset)?.bits;
    let size = u64::from(site.op.item(site.layouts)?.size());
    for op in site.earlier() {
        if op.opcode == RawLoad && op.args == site.op.args && op.descr == site.op.descr {
            return site.becomes(SameAs, &[op.result?.into()]);
        }
        if let Some([other_base, at, _]) = operands(op, &[RawStore]) {
            require(other_base == base && site.constant(at)?.bits.wrapping_sub(start) >= size)?;
        } else {
            require(!matches!(op.opcode.effect(), Effect::Write | Effect::Call))?;
        }
    }
    None
}
