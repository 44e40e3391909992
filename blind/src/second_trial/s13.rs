use sidexit_ir::Opcode::{GetfieldGc, New, NewWithVtable, SameAs, SetfieldGc};
use sidexit_ir::{Descr, Effect};

use crate::site::{Site, operands, require};

/// Forwards a store to a field of a new object, past stores to objects that are fixed, new or
/// loaded from memory.
///
/// It lacks the condition that the object has not been stored anywhere, for a load to find.
pub fn rewrite(site: &mut Site<'_>) -> Option<()> {
    let [object] = operands(site.op, &[GetfieldGc])?;
    let Descr::Field(_, field) = site.op.descr else { return None };
    require(matches!(site.def(object)?.opcode, New | NewWithVtable))?;
    require(!site.op.item(site.layouts)?.is_narrow())?;
    for op in site.earlier() {
        require(op.opcode.effect() != Effect::Call)?;
        let Some([target, value]) = operands(op, &[SetfieldGc]) else { continue };
        if !matches!(op.descr, Descr::Field(_, stored) if stored == field) {
            continue;
        }
        if target == object {
            return site.becomes(SameAs, &[value]);
        }
        if target.value().is_some() {
            require(matches!(site.def(target)?.opcode.effect(), Effect::Read | Effect::Allocate))?;
        }
    }
    None
}
