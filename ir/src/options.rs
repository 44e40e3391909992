//! What a client may choose about the code that is generated.

use crate::Target;
use crate::faults::Faults;
use crate::{ExitId, LabelId, LoopId, Reg};

/// An optimization of instruction selection that can be switched off, to see whether a bug needs
/// it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Optimization {
    BarrierElision,
    ConstantDivision,
    ConstantShifts,
    LoadFolding,
    OperandFusion,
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
        Optimization::OperandFusion,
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
            Optimization::OperandFusion => "operand_fusion",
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
    /// On x86-64, shifts by any register.
    pub bmi2: bool,
    /// On x86-64, `tzcnt`.
    pub bmi1: bool,
    pub lzcnt: bool,
    pub popcnt: bool,
    /// On x86-64, `roundsd`.
    pub sse41: bool,
}

impl Features {
    /// As `set features` spells them.
    #[doc(hidden)]
    pub const NAMES: [&str; 5] = ["bmi2", "bmi1", "lzcnt", "popcnt", "sse41"];

    /// Those of this CPU.
    pub fn host() -> Features {
        #[cfg(target_arch = "x86_64")]
        return Features {
            bmi2: is_x86_feature_detected!("bmi2"),
            bmi1: is_x86_feature_detected!("bmi1"),
            lzcnt: is_x86_feature_detected!("lzcnt"),
            popcnt: is_x86_feature_detected!("popcnt"),
            sse41: is_x86_feature_detected!("sse4.1"),
        };
        #[cfg(not(target_arch = "x86_64"))]
        Features::default()
    }

    /// The switch for each of [`Features::NAMES`].
    #[doc(hidden)]
    pub fn switches(&mut self) -> [&mut bool; Features::NAMES.len()] {
        let Features { bmi2, bmi1, lzcnt, popcnt, sse41 } = self;
        [bmi2, bmi1, lzcnt, popcnt, sse41]
    }

    /// The names of those that are on.
    #[doc(hidden)]
    pub fn names(mut self) -> impl Iterator<Item = &'static str> {
        let are_on = self.switches().map(|is_on| *is_on);
        Features::NAMES.into_iter().zip(are_on).filter_map(|(name, is_on)| is_on.then_some(name))
    }

    /// Switches off those that `available` lacks.
    #[doc(hidden)]
    pub fn keep_only(&mut self, mut available: Features) {
        for (is_on, is_available) in self.switches().into_iter().zip(available.switches()) {
            *is_on &= *is_available;
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Options {
    pub target: Target,
    /// The registers that the allocator may choose, in order of preference. Empty means all.
    /// Otherwise it holds at least three integer and two float registers.
    pub registers: Vec<Reg>,
    pub features: Features,
    pub disabled: Vec<Optimization>,
    /// Pads code so that the jumps within a unit span at least this many bytes, until it has grown
    /// large.
    pub jump_span: u32,
    /// Leaves so many slots of each frame unused, which gives a small unit a large frame.
    pub reserved_slots: u16,
    /// Leaves so many words unused below the slots, which puts those far from the stack pointer.
    pub frame_padding: u16,
    /// Counts how often each entry, label and bridge is reached.
    pub counters: bool,
    /// Runs the IR check on every unit. Without it, an invalid unit gives a panic or wrong code.
    pub check: bool,
    /// Runs the allocation verifier on every compile.
    pub verify: bool,
    pub faults: Faults,
}

impl Default for Options {
    fn default() -> Options {
        Options {
            target: Target::HOST,
            check: true,
            registers: Vec::new(),
            features: Features::default(),
            disabled: Vec::new(),
            jump_span: 0,
            reserved_slots: 0,
            frame_padding: 0,
            counters: false,
            verify: true,
            faults: Faults::default(),
        }
    }
}

impl Options {
    #[doc(hidden)]
    pub fn enables(&self, optimization: Optimization) -> bool {
        !self.disabled.contains(&optimization)
    }
}

/// A place that [`Options::counters`] counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Counter {
    Entry(LoopId),
    Label(LabelId),
    Bridge(ExitId),
}
