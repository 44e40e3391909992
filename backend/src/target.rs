//! The instruction sets, and all that the runtime has to know of one.

use std::fmt;

use smallvec::SmallVec;

use crate::emit::tables::Shared;
use crate::faults::Faults;
use crate::mir::{Reg, RegSet, RegisterFile};
use crate::{a64, x64};

/// An instruction set to compile for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Target {
    X86_64,
    Aarch64,
}

/// A target's registers, and how its installed code is changed.
pub(crate) struct Description {
    pub name: &'static str,
    /// In the default order of preference.
    pub allocatable: &'static [Reg],
    pub register_name: fn(Reg) -> &'static str,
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

impl Target {
    pub const ALL: &[Target] = &[Target::X86_64, Target::Aarch64];
    /// The one whose code this CPU runs.
    pub const HOST: Target = if cfg!(target_arch = "aarch64") { Target::Aarch64 } else { Target::X86_64 };

    pub(crate) fn description(self) -> &'static Description {
        match self {
            Target::X86_64 => &x64::DESCRIPTION,
            Target::Aarch64 => &a64::DESCRIPTION,
        }
    }

    pub fn name(self) -> &'static str {
        self.description().name
    }

    pub fn named(name: &str) -> Option<Target> {
        Target::ALL.iter().copied().find(|target| target.name() == name)
    }

    /// The registers that can hold values, in the default order of preference.
    pub fn registers(self) -> &'static [Reg] {
        self.description().allocatable
    }

    pub fn register_name(self, reg: Reg) -> &'static str {
        (self.description().register_name)(reg)
    }

    pub(crate) fn check_register_file(self, chosen: &[Reg]) -> Result<(), &'static str> {
        let set = RegSet::of(chosen);
        let floats = chosen.iter().filter(|reg| reg.is_float()).count();
        if set.iter().count() != chosen.len() || !(set - RegSet::of(self.registers())).is_empty() {
            Err("the register file repeats a register, or names one that cannot hold values")
        } else if !chosen.is_empty() && (chosen.len() - floats < 3 || floats < 2) {
            Err("a register file needs at least three integer and two float registers")
        } else {
            Ok(())
        }
    }

    pub(crate) fn register_file(self, chosen: &[Reg]) -> RegisterFile {
        let description = self.description();
        let preferred = if chosen.is_empty() { description.allocatable } else { chosen };
        RegisterFile {
            preferred: preferred.to_vec(),
            runs: preferred.chunk_by(|a, b| a < b).map(RegSet::of).collect(),
            allowed: RegSet::of(preferred),
            allocatable: RegSet::of(description.allocatable),
            int_scratch: description.int_scratch,
            float_scratch: description.float_scratch,
            first_slot: 0,
            argument: description.argument,
            name: description.register_name,
        }
    }
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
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
