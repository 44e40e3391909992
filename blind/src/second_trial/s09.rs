use sidexit_ir::Opcode::{
    FloatEq, FloatGe, FloatGt, FloatLe, FloatLt, FloatNe, IntEq, IntIsZero, IntXor,
};

use crate::site::{Site, operands, require};

/// Folds the negation of a float comparison into the opposite comparison.
///
/// It lacks, for the orderings, the condition that no operand is a NaN, which fails both.
pub fn rewrite(site: &mut Site<'_>) -> Option<()> {
    let truth = match operands(site.op, &[IntIsZero]) {
        Some([truth]) => truth,
        None => {
            let (truth, constant) = site.with_constant(site.op, &[IntEq, IntXor])?;
            require(constant.bits == u64::from(site.op.opcode == IntXor))?;
            truth
        }
    };
    let comparison = site.def(truth)?;
    let opposite = match comparison.opcode {
        FloatEq => FloatNe,
        FloatNe => FloatEq,
        FloatLt => FloatGe,
        FloatLe => FloatGt,
        FloatGt => FloatLe,
        FloatGe => FloatLt,
        _ => return None,
    };
    site.becomes(opposite, &comparison.args)
}
