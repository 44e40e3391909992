//! On-stack replacement: turns a unit into one that is entered at one of its blocks.
//!
//! The values live at the block become inputs, the loops around it are [peeled](peel) so that a
//! reducible graph stays reducible, and fixed values are [folded](fold).

mod fold;
mod liveness;
mod peel;

use rustc_hash::FxHashSet;

use crate::faults::Faults;
use crate::ir::cfg::{Cfg, NodeId};
use crate::ir::{BlockId, IrError, Operand, Unit, Value};
use liveness::Liveness;

/// The most pairs of a value and a block or an edge that it is live into, behind an entry.
const MAX_CARRIED: usize = 4_000_000;
/// Each round removes the idle parameters of one more level of loops. Any left cost only speed.
const MAX_FOLD_ROUNDS: usize = 8;

/// A value at the entry, and the constant that it is fixed to, if any.
pub type EntryValue = (Value, Option<Operand>);

/// The values that an entry at `block` must supply: its parameters, then all else that is live.
/// `unit` must have passed the IR check.
pub fn values_at(unit: &Unit, block: BlockId) -> Result<Vec<Value>, IrError> {
    let cfg = Cfg::of(unit)?;
    let node = entry_node(unit, &cfg, block)?;
    Ok(cfg.params(unit, node).chain(Liveness::new(unit, &cfg, node).at_entry).collect())
}

fn entry_node(unit: &Unit, cfg: &Cfg, block: BlockId) -> Result<NodeId, IrError> {
    let name = || unit.block_name(block);
    let refuse =
        || IrError { token: Some(name()), ..IrError::on_line(unit.line, format!("nothing reaches block {}", name())) };
    cfg.block(block).filter(|&node| cfg.nodes[node].reachable).ok_or_else(refuse)
}

/// Checks that `values` names each live value once.
pub(crate) fn check_entry(unit: &Unit, block: BlockId, values: &[EntryValue]) -> Result<(), IrError> {
    if values.len() > Unit::MAX_INPUTS {
        return Err(IrError::on_line(unit.line, format!("the entry has more than {} values", Unit::MAX_INPUTS)));
    }
    let mut listed = FxHashSet::default();
    for &(value, fixed) in values {
        if value.index() >= unit.value_count() || !listed.insert(value) {
            return Err(IrError::about(unit, None, value, "is listed twice, or is no value of the unit"));
        }
        if fixed.is_some_and(|fixed| fixed.value().is_some() || fixed.ty() != value.ty()) {
            return Err(IrError::about(unit, None, value, "is fixed to something other than a constant of its type"));
        }
    }
    let cfg = Cfg::of(unit)?;
    let node = entry_node(unit, &cfg, block)?;
    let liveness = Liveness::new(unit, &cfg, node);
    if liveness.carrying_costs(unit).iter().sum::<usize>() > MAX_CARRIED || unit.ops.len() > Unit::MAX_OPS / 2 {
        let (ops, pairs) = (Unit::MAX_OPS / 2, MAX_CARRIED);
        return Err(IrError::on_line(
            unit.line,
            format!("an entry copies at most {ops} ops, and carries values into blocks at most {pairs} times"),
        ));
    }
    match cfg.params(unit, node).chain(liveness.at_entry).find(|value| !listed.contains(value)) {
        Some(missing) => {
            let predicate = format!("is live at block {} and missing from the list", unit.block_name(block));
            Err(IrError::about(unit, None, missing, &predicate))
        }
        None => Ok(()),
    }
}

/// Builds the unit that enters `unit` at `block`. `check` runs after each pass.
pub(crate) fn transform<E: From<IrError>>(
    unit: &Unit,
    block: BlockId,
    values: &[EntryValue],
    faults: Faults,
    mut check: impl FnMut(&Unit) -> Result<(), E>,
) -> Result<Unit, E> {
    let _span = tracing::debug_span!("osr").entered();
    check_entry(unit, block, values)?;
    let cfg = Cfg::of(unit)?;
    let node = entry_node(unit, &cfg, block)?;
    let mut entered = peel::enter_at(unit, &cfg, node, values, faults);
    check(&entered)?;
    for _ in 0..MAX_FOLD_ROUNDS {
        if !fold::fold(&mut entered)? {
            break;
        }
        check(&entered)?;
    }
    Ok(entered)
}
