use sidexit_ir::Effect;
use sidexit_ir::Opcode::{GetfieldGc, SameAs, SetfieldGc};

use crate::site::{Site, operands, require};

/// Reuses an earlier load of a field, past stores whose descr is another.
///
/// It lacks the rule that `A.x` and `B.x` are one field when `B` extends `A`.
pub fn rewrite(site: &mut Site<'_>) -> Option<()> {
    let [object] = operands(site.op, &[GetfieldGc])?;
    for op in site.earlier() {
        let is_same_field = op.descr == site.op.descr;
        if op.opcode == GetfieldGc && is_same_field && op.args[0] == object {
            return site.becomes(SameAs, &[op.result?.into()]);
        }
        require(op.opcode.effect() != Effect::Call && !(op.opcode == SetfieldGc && is_same_field))?;
    }
    None
}
