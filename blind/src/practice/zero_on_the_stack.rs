use sidexit_ir::{Abi, Const, Descr};

use crate::site::Site;

/// Passes a float constant of zero that goes on the stack as an immediate 0.
///
/// It lacks the condition that the zero is positive.
pub fn rewrite(site: &mut Site<'_>) -> Option<()> {
    let Descr::Call { abi, .. } = site.op.descr else { return None };
    let mut call = site.op.clone();
    let mut floats = 0;
    for (position, arg) in call.args[site.op.opcode.info().args.len()..].iter_mut().enumerate() {
        if !arg.ty().is_float() {
            continue;
        }
        floats += 1;
        let is_on_stack = match abi {
            Abi::SysV => floats > 8,
            Abi::Win64 => position >= 4,
            Abi::CalleePops => true,
        };
        let magnitude = arg.ty().mask() >> 1;
        if is_on_stack && site.constant(*arg).is_some_and(|zero| zero.bits & magnitude == 0) {
            *arg = Const::new(arg.ty(), 0).into();
        }
    }
    site.replace(call)
}
