use sidexit_ir::Effect;
use sidexit_ir::Opcode::{GuardNoOverflow, GuardOverflow, SetfieldGc};

use crate::site::{Site, operands, require};

/// Drops a store to a field that the same block stores again, with no read or call between.
///
/// It lacks the condition that no overflow guard lies between, though it stops at all other guards.
pub fn rewrite(site: &mut Site<'_>) -> Option<()> {
    let [object, _] = operands(site.op, &[SetfieldGc])?;
    for op in &site.unit.ops[site.at + 1..site.cfg.nodes[site.node].ops.end] {
        if op.opcode == SetfieldGc && op.args[0] == object && op.descr == site.op.descr {
            return Some(());
        }
        let is_arithmetic = matches!(op.opcode, GuardNoOverflow | GuardOverflow)
            || matches!(op.opcode.effect(), Effect::Pure | Effect::Overflow);
        require(is_arithmetic || matches!(op.opcode.effect(), Effect::Write | Effect::Hint))?;
    }
    None
}
