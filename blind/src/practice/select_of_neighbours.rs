use sidexit_ir::Opcode::{IntAdd, IntAnd, IntOr, IntSub, IntXor, Select};
use sidexit_ir::{Const, Operand, Rule};

use crate::site::{Site, operands, require};

/// Folds `select(c, k + 1, k)` into `c + k`, when `c` is known to be 0 or 1.
///
/// It lacks the condition that both sides of an `or` or `xor` are; one is enough only for `and`.
pub fn rewrite(site: &mut Site<'_>) -> Option<()> {
    let [condition, yes, no] = operands(site.op, &[Select])?;
    require(condition.ty() == yes.ty() && is_truth(site, condition, 3))?;
    let step = site.constant(yes)?.bits.wrapping_sub(site.constant(no)?.bits);
    match Const::new(yes.ty(), step).signed() {
        1 => site.becomes(IntAdd, &[no, condition]),
        -1 => site.becomes(IntSub, &[no, condition]),
        _ => None,
    }
}

fn is_truth(site: &Site<'_>, x: Operand, depth: u32) -> bool {
    site.def(x).is_some_and(|op| match op.opcode {
        IntAnd | IntOr | IntXor if depth > 0 => {
            op.args.iter().any(|&side| is_truth(site, side, depth - 1))
        }
        opcode => opcode.info().rule == Rule::Truth,
    })
}
