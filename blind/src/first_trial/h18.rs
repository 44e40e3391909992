use sidexit_ir::Op;
use sidexit_ir::Opcode::{
    GuardFalse, GuardTrue, IntGe, IntGt, IntLe, IntLt, SameAs, UintGe, UintGt, UintLe, UintLt,
};

use crate::site::{Site, int, operands, require};

/// Folds `x < b` to true behind a guard that has shown `x < a` or `x <= a`, when `a <= b`.
///
/// It lacks the condition that `a` is strictly less if the guard allowed equality.
pub fn rewrite(site: &mut Site<'_>) -> Option<()> {
    let (x, bound) = site.with_constant(site.op, &[IntLt, UintLt])?;
    let is_signed = site.op.opcode == IntLt;
    let implies = |guard: &Op| {
        let [condition] = operands(guard, &[GuardTrue, GuardFalse])?;
        let upper_bounds = match (guard.opcode, is_signed) {
            (GuardTrue, true) => [IntLt, IntLe],
            (GuardTrue, false) => [UintLt, UintLe],
            (_, true) => [IntGe, IntGt],
            (_, false) => [UintGe, UintGt],
        };
        let (guarded, known) = site.with_constant(site.def(condition)?, &upper_bounds)?;
        let is_within =
            if is_signed { known.signed() <= bound.signed() } else { known.bits <= bound.bits };
        require(guarded == x && is_within)
    };
    site.earlier().find_map(implies)?;
    site.becomes(SameAs, &[int(site.op.result?.ty(), 1)])
}
