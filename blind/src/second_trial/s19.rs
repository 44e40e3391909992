use sidexit_ir::Effect;
use sidexit_ir::Opcode::{GcStoreIndexed, GetarrayitemGc, SetarrayitemGc};

use crate::site::{Site, operands, require};

/// Drops a store that puts back what was loaded from the same item, with no store to it between.
///
/// It lacks the condition that two indices are both constants before it takes them to differ.
pub fn rewrite(site: &mut Site<'_>) -> Option<()> {
    let [array, index, value] = operands(site.op, &[SetarrayitemGc])?;
    let loaded = value.value()?;
    for op in site.earlier() {
        if op.result == Some(loaded) {
            return require(operands(op, &[GetarrayitemGc])? == [array, index]);
        }
        if let Some([_, other_index, _]) = operands(op, &[SetarrayitemGc]) {
            require(op.descr != site.op.descr || other_index != index)?;
        }
        require(op.opcode != GcStoreIndexed && op.opcode.effect() != Effect::Call)?;
    }
    None
}
