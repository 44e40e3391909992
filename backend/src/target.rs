//! The instruction sets, and all that the runtime has to know of one.

use smallvec::SmallVec;

use crate::emit::tables::Shared;
use crate::faults::Faults;
use crate::mir::{Reg, RegSet, RegisterFile};
use crate::{Target, a64, x64};

/// A target's registers, and how its installed code is changed.
pub(crate) struct Description {
    pub int_scratch: Reg,
    pub float_scratch: Reg,
    /// An integer register that passes an argument in every convention that uses registers.
    pub argument: Reg,
    /// Code stays within so many bytes, so that one jump reaches all of it.
    pub reach: u32,
    /// Emits the shared stubs for an address, and notes where they are.
    pub stubs: fn(u64, &mut Shared, Faults) -> Vec<u8>,
    /// Makes the four bytes of a jump or an operand refer to a distance from their end, if they reach that far.
    pub aim: fn(u32, i64) -> Option<u32>,
    /// Adds to the site number that is loaded by the last of these bytes.
    pub add_to_site: fn(&mut [u8], u32),
    /// A jump over a distance from its start.
    pub jump: fn(i64) -> SmallVec<[u8; 8]>,
}

pub(crate) fn description(target: Target) -> &'static Description {
    match target {
        Target::X86_64 => &x64::DESCRIPTION,
        Target::Aarch64 => &a64::DESCRIPTION,
        _ => unreachable!("the back end has refused {target}"),
    }
}

pub(crate) fn register_file(target: Target, chosen: &[Reg]) -> RegisterFile {
    let description = description(target);
    let preferred = if chosen.is_empty() { target.registers() } else { chosen };
    RegisterFile {
        preferred: preferred.to_vec(),
        runs: preferred.chunk_by(|a, b| a < b).map(RegSet::of).collect(),
        allowed: RegSet::of(preferred),
        allocatable: RegSet::of(target.registers()),
        int_scratch: description.int_scratch,
        float_scratch: description.float_scratch,
        first_slot: 0,
        argument: description.argument,
        target,
    }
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
