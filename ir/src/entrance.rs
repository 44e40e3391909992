//! What an entry into the middle of a unit must supply: the rule behind a case's `osr` step.

use rustc_hash::{FxBuildHasher, FxHashSet};

use crate::cfg::{Cfg, NodeId};
use crate::liveness::Liveness;
use crate::{BlockId, IrError, Operand, Unit, Value};

/// The most pairs of a value and a block or an edge that it is live into, behind an entry.
pub const MAX_CARRIED: usize = 4_000_000;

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
    let refuse = || IrError {
        token: Some(name()),
        ..IrError::on_line(unit.line, format!("nothing reaches block {}", name()))
    };
    cfg.block(block).filter(|&node| cfg.nodes[node].reachable).ok_or_else(refuse)
}

/// Checks that `values` names each live value once.
/// Gives the block's node, and what is live behind it.
pub fn entrance<'a>(
    unit: &Unit,
    cfg: &'a Cfg,
    block: BlockId,
    values: &[EntryValue],
) -> Result<(NodeId, Liveness<'a>), IrError> {
    if values.iter().map(|(value, _)| value.ty().words()).sum::<usize>() > Unit::MAX_INPUTS {
        return Err(IrError::on_line(
            unit.line,
            format!("the entry has more than {} values", Unit::MAX_INPUTS),
        ));
    }
    let mut listed = FxHashSet::with_capacity_and_hasher(values.len(), FxBuildHasher);
    for &(value, fixed) in values {
        if value.index() >= unit.value_count() || !listed.insert(value) {
            return Err(IrError::about(
                unit,
                None,
                value,
                "is listed twice, or is no value of the unit",
            ));
        }
        if fixed.is_some_and(|fixed| fixed.value().is_some() || fixed.ty() != value.ty()) {
            return Err(IrError::about(
                unit,
                None,
                value,
                "is fixed to something other than a constant of its type",
            ));
        }
    }
    let node = entry_node(unit, cfg, block)?;
    let liveness = Liveness::new(unit, cfg, node);
    if liveness.carrying_costs(unit).iter().sum::<usize>() > MAX_CARRIED
        || unit.ops.len() > Unit::MAX_OPS / 2
    {
        let ops = Unit::MAX_OPS / 2;
        return Err(IrError::on_line(
            unit.line,
            format!(
                "an entry copies at most {ops} ops, \
                 and carries values into blocks at most {MAX_CARRIED} times"
            ),
        ));
    }
    let missing = cfg
        .params(unit, node)
        .chain(liveness.at_entry.iter().copied())
        .find(|value| !listed.contains(value));
    if let Some(missing) = missing {
        let predicate =
            format!("is live at block {} and missing from the list", unit.block_name(block));
        return Err(IrError::about(unit, None, missing, &predicate));
    }
    Ok((node, liveness))
}

pub(crate) fn check_entry(
    unit: &Unit,
    block: BlockId,
    values: &[EntryValue],
) -> Result<(), IrError> {
    entrance(unit, &Cfg::of(unit)?, block, values)?;
    Ok(())
}
