use sidexit_ir::Opcode::{IntAdd, RawLoad, RawStore};

use crate::site::{Site, require};

/// Folds the constants of a raw access at `(base + a) + b` into a signed offset of 9 bits.
///
/// It lacks the exclusion of 256, which those bits hold as -256.
pub fn rewrite(site: &mut Site<'_>) -> Option<()> {
    require(matches!(site.op.opcode, RawLoad | RawStore))?;
    let (base, first) = site.with_constant(site.def(site.op.args[0])?, &[IntAdd])?;
    let offset = first.signed().checked_add(site.constant(site.op.args[1])?.signed())?;
    require(offset.unsigned_abs() <= 256)?;
    let mut access = site.op.clone();
    access.args[0] = base;
    access.args[1] = (offset << 55 >> 55).into();
    site.replace(access)
}
