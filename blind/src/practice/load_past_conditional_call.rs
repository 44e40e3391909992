use sidexit_ir::Effect;
use sidexit_ir::Opcode::{
    self, CallAssembler, CallMayForce, CallReleaseGil, CondCallValue, RawLoad, SameAs,
};

use crate::site::{Site, require};

/// Reuses an earlier raw load of the same place, when nothing between may write.
///
/// It lacks `cond_call` in its list of the calls that may.
pub fn rewrite(site: &mut Site<'_>) -> Option<()> {
    require(site.op.opcode == RawLoad)?;
    for op in site.earlier() {
        if op.opcode == RawLoad && op.args == site.op.args && op.descr == site.op.descr {
            return site.becomes(SameAs, &[op.result?.into()]);
        }
        let calls = [Opcode::Call, CallMayForce, CallReleaseGil, CondCallValue, CallAssembler];
        require(op.opcode.effect() != Effect::Write && !calls.contains(&op.opcode))?;
    }
    None
}
