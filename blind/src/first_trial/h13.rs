use sidexit_ir::Opcode::{Copystrcontent, GcStoreIndexed, IntAnd, Strgetitem, Strsetitem};
use sidexit_ir::{Effect, Type};

use crate::site::{Site, int, operands, require};

/// Forwards a character stored at a constant position, past copies that do not cover it.
///
/// It lacks the right offset: it takes a copy to write at the positions that it reads.
pub fn rewrite(site: &mut Site<'_>) -> Option<()> {
    let [string, position] = operands(site.op, &[Strgetitem])?;
    let position = site.constant(position)?.bits;
    for op in site.earlier() {
        if let Some([target, at, character]) = operands(op, &[Strsetitem]) {
            if site.constant(at)?.bits == position {
                require(target == string)?;
                return site.becomes(IntAnd, &[character, int(Type::I64, 0xff)]);
            }
        } else if let Some([_, _, start, _, len]) = operands(op, &[Copystrcontent]) {
            let distance = position.wrapping_sub(site.constant(start)?.bits);
            require(distance >= site.constant(len)?.bits)?;
        } else {
            require(op.opcode != GcStoreIndexed && op.opcode.effect() != Effect::Call)?;
        }
    }
    None
}
