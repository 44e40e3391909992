use sidexit_ir::Effect;

use crate::site::{Site, require};

/// How many positions a reference to an earlier fail arg can tell apart.
const POSITIONS: usize = 16;

/// Saves a value that a guard's fail args repeat only once. The repeats refer to the first of them
/// by its type and four bits of position.
///
/// It lacks the condition that the position fits those bits.
pub fn rewrite(site: &mut Site<'_>) -> Option<()> {
    require(site.op.opcode.effect() == Effect::Guard)?;
    let args = site.op.exit_args();
    let mut guard = site.op.clone();
    for (position, slot) in guard.exit.as_mut()?.args.iter_mut().enumerate() {
        let Some(value) = slot.and_then(|arg| arg.value()) else { continue };
        if let Some(first) = args[..position].iter().position(|arg| arg == slot)
            && let Some(saved) = args[first % POSITIONS]
            && saved.ty() == value.ty()
        {
            *slot = Some(saved);
        }
    }
    site.replace(guard)
}
