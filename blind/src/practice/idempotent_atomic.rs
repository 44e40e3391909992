use sidexit_ir::Opcode::{
    AtomicAdd, AtomicAnd, AtomicOr, AtomicSub, AtomicUmax, AtomicUmin, AtomicXor, RawLoad,
};
use sidexit_ir::{Descr, Op};

use crate::site::{Site, operands, require};

/// Turns an atomic update that cannot change memory, such as `or` with 0, into a load.
///
/// It lacks the width in its test for all ones, which 0xffffffff passes on an `i` as well.
pub fn rewrite(site: &mut Site<'_>) -> Option<()> {
    let updates = [AtomicAdd, AtomicSub, AtomicOr, AtomicXor, AtomicUmax, AtomicAnd, AtomicUmin];
    let [base, offset, operand] = operands(site.op, &updates)?;
    let constant = site.constant(operand)?;
    require(match site.op.opcode {
        AtomicAnd | AtomicUmin => constant.bits == u64::MAX || constant.bits == u64::from(u32::MAX),
        _ => constant.bits == 0,
    })?;
    site.replace(Op::new(RawLoad, site.op.result, &[base, offset], Descr::raw(operand.ty())))
}
