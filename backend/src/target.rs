//! Chooses between the instruction sets.

use crate::emit::Description;
use crate::mir::{Reg, RegisterFile};
use crate::{Target, a64, x64};

pub(crate) fn description(target: Target) -> &'static Description {
    match target {
        Target::X86_64 => &x64::DESCRIPTION,
        Target::Aarch64 => &a64::DESCRIPTION,
        _ => unreachable!("the back end has refused {target}"),
    }
}

pub(crate) fn register_file(target: Target, chosen: &[Reg]) -> RegisterFile {
    let description = description(target);
    let scratch = [description.int_scratch, description.float_scratch];
    RegisterFile::new(target, chosen, scratch, description.argument)
}

/// Something whose type depends on the target.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum PerTarget<X, A> {
    X64(X),
    A64(A),
}

/// Evaluates generic code on whatever a [`PerTarget`] holds.
macro_rules! on_target {
    ($held:expr, |$name:ident| $body:expr) => {
        match $held {
            $crate::target::PerTarget::X64($name) => $body,
            $crate::target::PerTarget::A64($name) => $body,
        }
    };
}
pub(crate) use on_target;
