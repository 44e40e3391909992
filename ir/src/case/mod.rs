//! A case: a history of declarations, compiles and runs, and its `.trace` text.

mod cursor;
mod literal;
mod names;
mod parse;
mod parse_op;
mod parse_setting;
mod print;
mod renumber;
mod scope;
mod validate;

use std::collections::BTreeMap;

pub use cursor::ParseError;
pub use names::Names;

use crate::{
    BlockId, Class, Const, Entry, ExitId, GlobalId, Item, Line, Literal, LoopId, Op, Operand,
    Options, StructId, Target, Type, Unit, Value,
};

/// The functions that every case can call.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Helper {
    Weigh,
    Poke,
    Raise,
    Collect,
    Force,
}

impl Helper {
    pub const ALL: [Helper; 5] =
        [Helper::Weigh, Helper::Poke, Helper::Raise, Helper::Collect, Helper::Force];
    /// The first id of a buffer, an object or an external function. Those below are for helpers.
    pub const FIRST_DATA_GLOBAL: u32 = 32;

    pub fn name(self) -> &'static str {
        ["weigh", "poke", "raise", "collect", "force"][self as usize]
    }

    pub fn id(self) -> GlobalId {
        GlobalId(self as u32)
    }

    pub fn operand(self) -> Operand {
        Operand::Global(self.id(), Type::I64)
    }

    pub fn of(operand: Operand) -> Option<Helper> {
        let Operand::Global(id, _) = operand else { return None };
        Helper::ALL.get(id.index()).copied()
    }
}

/// Zeroed memory that a case declares.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Data {
    Buffer(u64),
    Object(StructId),
    Array(Item, u64),
    /// An array of structs.
    Records(StructId, u64),
    Str(u64),
    Unicode(u64),
}

impl Data {
    /// The type of `@name`.
    pub fn ty(self) -> Type {
        if matches!(self, Data::Buffer(_)) { Type::I64 } else { Type::Ref }
    }

    /// The class and the length, unless it is a buffer. A struct has the length 0.
    pub fn object(self) -> Option<(Class, u64)> {
        Some(match self {
            Data::Buffer(_) => return None,
            Data::Object(id) => (Class::Struct(id), 0),
            Data::Array(item, len) => (Class::Array(item), len),
            Data::Records(id, len) => (Class::Records(id), len),
            Data::Str(len) => (Class::Str, len),
            Data::Unicode(len) => (Class::Unicode, len),
        })
    }
}

/// What an external function does at one call.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Answer {
    /// Returns a constant.
    Give(Operand),
    /// Makes a fixed struct the pending exception, and returns zero.
    Raise(GlobalId),
}

/// One value after `=>`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Expected {
    /// `_`
    Anything,
    /// `None`
    Hole,
    /// `ref`
    NonNull,
    /// `nan`
    AnyNan,
    Bits(Const),
    Global(GlobalId),
    /// A constant of a wide type.
    Wide {
        literal: Literal,
        /// Bit k is set if any NaN will do in lane k.
        nan_lanes: u32,
    },
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Run {
    pub target: LoopId,
    pub args: Vec<Operand>,
    pub expect: Option<(ExitId, Vec<Expected>)>,
    pub line: Line,
}

/// An entry into the middle of another unit.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Osr {
    pub id: LoopId,
    pub source: Entry,
    pub block: BlockId,
    /// Values of the source unit, each with the constant that it is fixed to, if any.
    pub values: Vec<(Value, Option<Operand>)>,
    pub line: Line,
}

impl Osr {
    /// The values that a run passes.
    pub fn inputs(&self) -> impl Iterator<Item = Value> + Clone {
        self.values.iter().filter(|(_, fixed)| fixed.is_none()).map(|&(value, _)| value)
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Step {
    /// Declares the next [`StructId`].
    Struct {
        parent: Option<StructId>,
        fields: Vec<Item>,
        line: Line,
    },
    Data {
        id: GlobalId,
        data: Data,
        line: Line,
    },
    /// Declares an external function, which has no answers yet.
    Function {
        id: GlobalId,
        line: Line,
    },
    /// Replaces a function's answers. Each call takes the next, and the last one repeats.
    Answers {
        function: GlobalId,
        answers: Vec<Answer>,
        line: Line,
    },
    Loop {
        id: LoopId,
        unit: Unit,
    },
    Bridge {
        guard: ExitId,
        unit: Unit,
    },
    Osr(Osr),
    Run(Run),
    Invalidate {
        target: LoopId,
        line: Line,
    },
}

impl Step {
    /// The unit of a `loop` or a `bridge`.
    pub fn unit(&self) -> Option<(Entry, &Unit)> {
        match self {
            Step::Loop { id, unit } => Some((Entry::Loop(*id), unit)),
            Step::Bridge { guard, unit } => Some((Entry::Bridge(*guard), unit)),
            _ => None,
        }
    }

    pub fn unit_mut(&mut self) -> Option<&mut Unit> {
        match self {
            Step::Loop { unit, .. } | Step::Bridge { unit, .. } => Some(unit),
            _ => None,
        }
    }

    pub fn line(&self) -> Line {
        match self {
            Step::Struct { line, .. }
            | Step::Data { line, .. }
            | Step::Function { line, .. }
            | Step::Answers { line, .. }
            | Step::Invalidate { line, .. } => *line,
            Step::Loop { unit, .. } | Step::Bridge { unit, .. } => unit.line,
            Step::Osr(osr) => osr.line,
            Step::Run(run) => run.line,
        }
    }
}

/// The `set` lines of a case. None of them changes what a run must give.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Settings {
    /// The text holds all of these but `check`, `verify` and `faults`.
    pub options: Options,
    /// The bytes allocated between two collections; 0 collects at every allocation.
    pub nursery: Option<u32>,
    /// The compiler under test, if it is not this back end.
    pub subject: Option<String>,
    /// Options of that compiler, by name. Only a harness knows what they mean.
    pub choices: BTreeMap<String, String>,
}

/// A case means the same on every host, so its default target is not the host's.
impl Default for Settings {
    fn default() -> Settings {
        let options = Options { target: Target::X86_64, ..Options::default() };
        Settings { options, nursery: None, subject: None, choices: BTreeMap::new() }
    }
}

impl Settings {
    pub const MAX_NURSERY: u32 = 65_536;
    pub const MAX_RESERVED_SLOTS: u16 = 1300;
    pub const MAX_FRAME_PADDING: u16 = 4200;

    /// The largest `jump_span`: a little past the reach of the target's short conditional jumps.
    pub fn max_jump_span(target: Target) -> u32 {
        match target {
            Target::X86_64 => 255,
            Target::Aarch64 => (1 << 20) + 64,
            Target::Riscv64 => 0,
        }
    }

    /// Changes the target, and drops what was set for another.
    pub fn retarget(&mut self, target: Target) {
        let options = &mut self.options;
        if options.target != target {
            options.target = target;
            options.registers.clear();
            options.features = Default::default();
            options.jump_span = 0;
            self.choices.remove("cpu");
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Case {
    pub settings: Settings,
    pub steps: Vec<Step>,
    pub names: Names,
}

impl Case {
    /// The newest format that this release reads. It writes the oldest that can say the case.
    pub const VERSION: u64 = 2;
    /// The largest text that is parsed, in bytes.
    pub const MAX_BYTES: usize = 32 << 20;
    /// The most bytes of all buffers together, and of all fixed objects together.
    pub const MAX_DATA_BYTES: u64 = 64 << 20;
    pub const MAX_BUFFERS: usize = 4096;

    pub fn units(&self) -> impl Iterator<Item = (Entry, &Unit)> {
        self.steps.iter().filter_map(Step::unit)
    }

    pub fn unit(&self, entry: Entry) -> Option<&Unit> {
        self.units().find(|&(found, _)| found == entry).map(|(_, unit)| unit)
    }

    pub fn runs(&self) -> impl Iterator<Item = &Run> {
        self.steps
            .iter()
            .filter_map(|step| if let Step::Run(run) = step { Some(run) } else { None })
    }

    /// Whether version 1 of the IR has all the types and ops of its units.
    pub fn is_version_1(&self) -> bool {
        self.units().all(|(_, unit)| unit.is_version_1())
    }

    /// The number of op lines.
    pub fn op_count(&self) -> usize {
        self.units().map(|(_, unit)| unit.ops.len()).sum()
    }
}

#[doc(hidden)]
impl Case {
    pub fn ops(&self) -> impl Iterator<Item = &Op> {
        self.units().flat_map(|(_, unit)| &unit.ops)
    }

    pub fn ops_mut(&mut self) -> impl Iterator<Item = &mut Op> {
        self.steps.iter_mut().filter_map(Step::unit_mut).flat_map(|unit| &mut unit.ops)
    }

    pub fn clear_expectations(&mut self) {
        for step in &mut self.steps {
            if let Step::Run(run) = step {
                run.expect = None;
            }
        }
    }

    pub fn drop_runs(&mut self) {
        self.steps.retain(|step| !matches!(step, Step::Run(_)));
    }
}
