//! What a client may choose about the code that is generated.

use crate::faults::Faults;
use crate::mir::Reg;

/// An optimization of instruction selection that can be switched off, to see whether a bug needs it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Optimization {
    BarrierElision,
    ConstantDivision,
    ConstantShifts,
    LoadFolding,
    AddressModes,
    FlagReuse,
    Immediates,
    CompareFusion,
}

impl Optimization {
    /// Those that others build on come last.
    pub const ALL: &[Optimization] = &[
        Optimization::BarrierElision,
        Optimization::ConstantDivision,
        Optimization::ConstantShifts,
        Optimization::LoadFolding,
        Optimization::FlagReuse,
        Optimization::AddressModes,
        Optimization::Immediates,
        Optimization::CompareFusion,
    ];

    pub fn name(self) -> &'static str {
        match self {
            Optimization::BarrierElision => "barrier_elision",
            Optimization::ConstantDivision => "constant_division",
            Optimization::ConstantShifts => "constant_shifts",
            Optimization::LoadFolding => "load_folding",
            Optimization::AddressModes => "address_modes",
            Optimization::FlagReuse => "flag_reuse",
            Optimization::Immediates => "immediates",
            Optimization::CompareFusion => "compare_fusion",
        }
    }
}

/// Instruction set extensions that selection may use. The default is none.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Features {
    /// Shifts by any register.
    pub bmi2: bool,
}

impl Features {
    /// Those of this CPU.
    pub fn host() -> Features {
        Features { bmi2: std::arch::is_x86_feature_detected!("bmi2") }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Options {
    /// The registers that the allocator may choose, in order of preference. Empty means all.
    /// Otherwise it holds at least three integer and two float registers.
    pub registers: Vec<Reg>,
    pub features: Features,
    pub disabled: Vec<Optimization>,
    /// Pads code so that each jump within a unit spans at least this many bytes.
    pub jump_span: u8,
    /// Leaves so many slots of each frame unused, which gives a small unit a large frame.
    pub reserved_slots: u16,
    /// Counts how often each entry, label and bridge is reached.
    pub counters: bool,
    /// Runs the allocation verifier on every compile.
    pub verify: bool,
    pub faults: Faults,
}

impl Default for Options {
    fn default() -> Options {
        Options {
            registers: Vec::new(),
            features: Features::default(),
            disabled: Vec::new(),
            jump_span: 0,
            reserved_slots: 0,
            counters: false,
            verify: true,
            faults: Faults::default(),
        }
    }
}

impl Options {
    pub(crate) fn enables(&self, optimization: Optimization) -> bool {
        !self.disabled.contains(&optimization)
    }
}
