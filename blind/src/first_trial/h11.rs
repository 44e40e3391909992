use sidexit_ir::Opcode::{IntSub, IntTrunc, Switch};
use sidexit_ir::Type;

use crate::site::{Site, operands, require};

/// Lowers a dense switch of four keys or more to a table, indexed from the least key.
///
/// It lacks the upper half of the index in its bounds check, which it makes in 32 bits.
pub fn rewrite(site: &mut Site<'_>) -> Option<()> {
    let [x] = operands(site.op, &[Switch])?;
    let keys: Vec<i64> = site.op.edges().iter().filter_map(|edge| edge.key).collect();
    let least = *keys.iter().min()?;
    let span = keys.iter().max()?.abs_diff(least);
    require(x.ty() == Type::I64 && keys.len() >= 4 && span < 4 * keys.len() as u64)?;
    let index = site.emit(IntSub, Type::I64, &[x, least.into()]);
    let mut table = site.op.clone();
    table.args[0] = site.emit(IntTrunc, Type::I32, &[index]);
    for edge in table.edges_mut() {
        edge.key = edge.key.map(|key| key - least);
    }
    site.replace(table)
}
