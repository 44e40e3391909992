use sidexit_ir::Opcode::{IntAnd, IntEq, IntIsTrue, IntIsZero, IntNe, IntOr, IntTrunc, IntZext};
use sidexit_ir::Operand;

use crate::site::{Site, operands, require};

/// Folds `(x == 0) & (y == 0)` into `(x | y) == 0`, and `(x != 0) | (y != 0)` into `(x | y) != 0`.
///
/// It lacks the condition that the two are as wide, and cuts `y` to the type of `x`.
pub fn rewrite(site: &mut Site<'_>) -> Option<()> {
    let [left, right] = operands(site.op, &[IntAnd, IntOr])?;
    let (test, comparison) =
        if site.op.opcode == IntAnd { (IntIsZero, IntEq) } else { (IntIsTrue, IntNe) };
    let tested = |truth: Operand| {
        let op = site.def(truth)?;
        if let Some([x]) = operands(op, &[test]) {
            return Some(x);
        }
        let (x, zero) = site.with_constant(op, &[comparison])?;
        (zero.bits == 0).then_some(x)
    };
    let x = tested(left)?;
    let mut y = tested(right)?;
    require(!x.ty().is_wide() && !y.ty().is_wide())?;
    if x.ty() != y.ty() {
        let conversion = if x.ty().bits() < y.ty().bits() { IntTrunc } else { IntZext };
        y = site.emit(conversion, x.ty(), &[y]);
    }
    let either = site.emit(IntOr, x.ty(), &[x, y]);
    site.becomes(test, &[either])
}
