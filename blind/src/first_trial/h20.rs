use sidexit_ir::Opcode::Switch;

use crate::site::{Site, int, operands, require};

/// In a block that only a switch leads to, takes the switch's operand for the key of that case.
///
/// It lacks the condition that no second edge of the switch leads to the block.
pub fn rewrite(site: &mut Site<'_>) -> Option<()> {
    let preds = site.cfg.preds(site.node);
    let &source = preds.first()?;
    require(preds.iter().all(|&pred| pred == source) && !site.cfg.nodes[site.node].is_label)?;
    let switch = site.unit.ops[site.cfg.nodes[source].ops.clone()].last()?;
    let [x] = operands(switch, &[Switch])?;
    let edge = switch.edges().iter().find(|edge| site.cfg.block(edge.block) == Some(site.node))?;
    let key = int(x.ty(), edge.key?);
    require(x.value().is_some())?;
    site.change_uses(|operand| (operand == x).then_some(key))
}
