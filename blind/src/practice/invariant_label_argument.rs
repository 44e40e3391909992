use sidexit_ir::Opcode::{GuardValue, Jump, Label, SameAs};
use sidexit_ir::{Effect, Operand};

use crate::site::{Site, require};

/// Takes a label's argument for a constant, when it enters as one and each jump passes it on as is.
///
/// It lacks the jumps of other units: a bridge that is compiled later may pass another value.
pub fn rewrite(site: &mut Site<'_>) -> Option<()> {
    let label = site.label()?;
    let region = site.cfg.nodes[site.node].region;
    let above = &site.cfg.nodes[region.checked_sub(1)?];
    let above = &site.unit.ops[above.ops.clone()];
    require(above.last()?.opcode.effect() != Effect::Terminator)?;
    let on_entry = |value: Operand| {
        above.iter().find_map(|op| match (op.opcode, &op.args[..]) {
            (SameAs, [source]) if op.result == value.value() => source.constant(),
            (GuardValue, [guarded, wanted]) if *guarded == value => wanted.constant(),
            _ => None,
        })
    };
    let unit = site.unit;
    site.change_uses(|operand| {
        let position = label.args.iter().position(|&arg| arg == operand)?;
        let constant = on_entry(operand)?;
        let mut jumps = unit.ops.iter().filter(|op| op.opcode == Jump && op.descr == label.descr);
        let mut labels = unit.ops.iter().filter(|op| op.opcode == Label);
        // Behind another label, the same name may stand for another value.
        require(labels.all(|other| other.descr == label.descr || !other.args.contains(&operand)))?;
        jumps.all(|jump| jump.args[position] == operand).then_some(constant.into())
    })
}
