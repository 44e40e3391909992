use sidexit_ir::Opcode::{
    GetarrayitemGc, IntAdd, IntSext, IntZext, RawLoad, RawStore, SetarrayitemGc, Strgetitem,
    Strsetitem,
};
use sidexit_ir::Type;

use crate::site::{Site, operands, require};

/// Moves the constant of an index `extend(w + c)` out of the extension, into the address.
///
/// It lacks the condition that the 32-bit sum does not wrap.
pub fn rewrite(site: &mut Site<'_>) -> Option<()> {
    let accesses = [RawLoad, RawStore, GetarrayitemGc, SetarrayitemGc, Strgetitem, Strsetitem];
    require(accesses.contains(&site.op.opcode))?;
    let extension = site.def(site.op.args[1])?;
    let [sum] = operands(extension, &[IntZext, IntSext])?;
    let (x, addend) = site.with_constant(site.def(sum)?, &[IntAdd])?;
    let extended = site.emit(extension.opcode, Type::I64, &[x]);
    let mut access = site.op.clone();
    access.args[1] = site.emit(IntAdd, Type::I64, &[extended, addend.signed().into()]);
    site.replace(access)
}
