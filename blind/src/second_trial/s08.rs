use sidexit_ir::Opcode::{IntSignext, RawStore, SetarrayitemGc, SetfieldGc, SetinteriorfieldGc};

use crate::site::{Site, operands, require};

/// Drops the sign extension of a value that a narrow store cuts anyway.
///
/// It lacks the condition that the store is no wider than the bytes that were extended.
pub fn rewrite(site: &mut Site<'_>) -> Option<()> {
    let stores = [RawStore, SetfieldGc, SetarrayitemGc, SetinteriorfieldGc];
    require(stores.contains(&site.op.opcode) && site.op.item(site.layouts)?.is_narrow())?;
    let mut store = site.op.clone();
    let value = store.args.last_mut()?;
    let [x, _] = operands(site.def(*value)?, &[IntSignext])?;
    *value = x;
    site.replace(store)
}
