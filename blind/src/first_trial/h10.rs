use sidexit_ir::Opcode::{GetfieldGc, New, NewWithVtable, SameAs, SetfieldGc};
use sidexit_ir::{Const, Descr, Effect, Op};

use crate::site::{Site, operands, require};

/// How many ops the search for a store looks at.
const SCAN_LIMIT: usize = 32;

/// Folds a load from an object made in this block to zero, when nothing may have stored there.
///
/// It lacks the difference between finding no store and giving up at the limit.
pub fn rewrite(site: &mut Site<'_>) -> Option<()> {
    let [object] = operands(site.op, &[GetfieldGc])?;
    let age = site
        .earlier()
        .position(|op| matches!(op.opcode, New | NewWithVtable) && op.result == object.value())?;
    let may_store = |op: &Op| match (&op.descr, &site.op.descr) {
        (Descr::Field(_, stored), Descr::Field(_, loaded)) => {
            op.opcode == SetfieldGc && stored == loaded
        }
        _ => op.opcode.effect() == Effect::Call,
    };
    require(!site.earlier().take(age.min(SCAN_LIMIT)).any(may_store))?;
    site.becomes(SameAs, &[Const::new(site.op.result?.ty(), 0).into()])
}
