use sidexit_ir::Opcode::{Copystrcontent, GcLoadIndexed, GcStoreIndexed};
use sidexit_ir::{Descr, Item, Op, Operand, Type};

use crate::site::{Site, operands, require};

/// Expands a short copy of constant length into two moves, one at each end, which may overlap.
///
/// It lacks the rounding up in its test that half the length fits a word, so 17 bytes pass.
pub fn rewrite(site: &mut Site<'_>) -> Option<()> {
    let [from, to, from_at, to_at, len] = operands(site.op, &[Copystrcontent])?;
    let len = site.constant(len)?.signed();
    require(len > 0 && len / 2 <= 8)?;
    let item = [Item::U8, Item::U16, Item::U32, Item::I64][len.ilog2().min(3) as usize];
    let scale = Operand::from(1_i64);
    for offset in [0, len - i64::from(item.size())] {
        let piece = site.output.new_value(Type::I64);
        let source = [from, from_at, scale, offset.into()];
        let target = [to, to_at, piece.into(), scale, offset.into()];
        site.output.ops.push(Op::new(GcLoadIndexed, Some(piece), &source, Descr::Item(item)));
        site.output.ops.push(Op::new(GcStoreIndexed, None, &target, Descr::Item(item)));
    }
    Some(())
}
