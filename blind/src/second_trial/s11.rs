use sidexit_ir::Opcode::{FloatEq, FloatNe, GuardFalse, GuardTrue};
use sidexit_ir::{Op, Operand};

use crate::site::{Site, operands, require};

/// Takes a float for a constant, behind a guard that has shown the two equal.
///
/// It lacks the condition that the constant is not a zero, which the other zero equals too.
pub fn rewrite(site: &mut Site<'_>) -> Option<()> {
    let shown = |guard: &Op| {
        let [condition] = operands(guard, &[GuardTrue, GuardFalse])?;
        let test = if guard.opcode == GuardTrue { FloatEq } else { FloatNe };
        let (x, constant) = site.with_constant(site.def(condition)?, &[test])?;
        require(x.value().is_some() && !constant.is_nan())?;
        Some((x, Operand::from(constant)))
    };
    let known: Vec<_> = site.earlier().filter_map(shown).collect();
    site.change_uses(|operand| {
        known.iter().find(|(x, _)| *x == operand).map(|&(_, constant)| constant)
    })
}
