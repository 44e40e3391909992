use sidexit_ir::Opcode::{IntAnd, IntSignext, RawLoad, RawStore};
use sidexit_ir::{Effect, Operand, Type};

use crate::site::{Site, int, operands, require};

/// Forwards a narrow raw store to a load of the same place and size, and extends the value.
///
/// It lacks the condition that the two agree in sign, and extends as the store's type says.
pub fn rewrite(site: &mut Site<'_>) -> Option<()> {
    let place: [Operand; 2] = operands(site.op, &[RawLoad])?;
    let store =
        site.earlier().find(|op| matches!(op.opcode.effect(), Effect::Write | Effect::Call))?;
    let [base, offset, value] = operands(store, &[RawStore])?;
    let loaded = site.op.item(site.layouts)?;
    let stored = store.item(site.layouts)?;
    require(place == [base, offset] && loaded.size() == stored.size())?;
    require(loaded.is_narrow() && stored.is_narrow())?;
    let bytes = i64::from(stored.size());
    if stored.is_signed() {
        site.becomes(IntSignext, &[value, bytes.into()])
    } else {
        site.becomes(IntAnd, &[value, int(Type::I64, (1 << (8 * bytes)) - 1)])
    }
}
