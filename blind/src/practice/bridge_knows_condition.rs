use std::cell::RefCell;
use std::collections::HashMap;

use sidexit_ir::Opcode::{GuardFalse, GuardTrue};
use sidexit_ir::{Entry, ExitId, Operand};

use crate::site::{Site, int, operands, require};

thread_local! {
    /// For each guard compiled so far, the inputs of its bridge that are its condition.
    static KNOWN: RefCell<HashMap<ExitId, Vec<(usize, Operand)>>> = RefCell::default();
}

/// In a bridge, takes the condition that its guard failed on for a constant.
///
/// It lacks the condition that what fails `guard_false` is a truth, and so is 1.
pub fn rewrite(site: &mut Site<'_>) -> Option<()> {
    if let Some(exit) = &site.op.exit {
        let mut known = Vec::new();
        if let Some([condition]) = operands(site.op, &[GuardTrue, GuardFalse]) {
            let failed_as = int(condition.ty(), (site.op.opcode == GuardFalse).into());
            for (position, &arg) in exit.args.iter().flatten().enumerate() {
                if arg == condition {
                    known.push((position, failed_as));
                }
            }
        }
        KNOWN.with_borrow_mut(|guards| guards.insert(exit.id, known));
    }
    let Entry::Bridge(guard) = site.entry else { return None };
    require(site.label().is_none())?;
    let known = KNOWN.with_borrow(|guards| guards.get(&guard).cloned())?;
    let inputs = &site.unit.inputs;
    site.change_uses(|operand| {
        let value = operand.value()?;
        known.iter().find(|(position, _)| inputs[*position] == value).map(|&(_, constant)| constant)
    })
}
