use sidexit_ir::Opcode::RawStore;
use sidexit_ir::{Descr, Effect, Item, Op};

use crate::site::{Site, operands, require};

/// Merges two narrow raw stores of constants to neighbouring places into one of twice the size.
///
/// It lacks the cut of the lower constant to its size, so a negative one spills into the upper.
pub fn rewrite(site: &mut Site<'_>) -> Option<()> {
    let [base, offset, value] = operands(site.op, &[RawStore])?;
    let previous = site.earlier().find(|op| op.opcode.effect() != Effect::Pure)?;
    let [other_base, other_offset, other_value] = operands(previous, &[RawStore])?;
    let item = site.op.item(site.layouts)?;
    let other_item = previous.item(site.layouts)?;
    require(item.is_narrow() && other_item.is_narrow() && item.size() == other_item.size())?;
    let mut halves = [
        (site.constant(offset)?.signed(), site.constant(value)?.signed()),
        (site.constant(other_offset)?.signed(), site.constant(other_value)?.signed()),
    ];
    halves.sort_unstable();
    let [(low_at, low), (high_at, high)] = halves;
    require(base == other_base && high_at.abs_diff(low_at) == u64::from(item.size()))?;
    let merged = low | (high << (8 * item.size()));
    let wider = [Item::U16, Item::U32, Item::I64][item.size().ilog2() as usize];
    site.replace(Op::new(RawStore, None, &[base, low_at.into(), merged.into()], Descr::Item(wider)))
}
