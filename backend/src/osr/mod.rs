//! On-stack replacement: turns a unit into one that is entered at one of its blocks.
//!
//! The values live at the block become inputs, the loops around it are peeled so that a
//! reducible graph stays reducible, and fixed values are folded.

mod fold;
mod peel;

use crate::ir::cfg::Cfg;
use crate::ir::{BlockId, IrError, Unit};
pub(crate) use fold::fold;
use sidexit_ir::entrance::entrance;
pub use sidexit_ir::entrance::{EntryValue, values_at};

/// Each round removes the idle parameters of one more level of loops. Any left cost only speed.
pub(crate) const MAX_FOLD_ROUNDS: usize = 8;

/// Builds the unit that enters `unit` at `block`, before any folding.
pub(crate) fn enter(
    unit: &Unit,
    cfg: &Cfg,
    block: BlockId,
    values: &[EntryValue],
) -> Result<Unit, IrError> {
    let (node, liveness) = entrance(unit, cfg, block, values)?;
    Ok(peel::enter_at(unit, cfg, node, &liveness, values))
}
