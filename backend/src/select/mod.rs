//! Instruction selection: the part that every target shares.
//!
//! The selector walks the unit backwards. An op whose result nothing has read by then is dead, or
//! was folded into all its users, and costs nothing. Each target supplies [`Isa::lower`].

mod blocks;
mod builder;
mod dump;
mod stream;

pub(crate) use builder::{Selector, Source};
pub use stream::{Instruction, Stream};

use crate::Options;
use crate::ir::cfg::Cfg;
use crate::ir::{Const, Exit, LabelId, Layouts, Op, Opcode, Unit};
use crate::mir::{Code, Location, Reg, Safepoint, VReg};
use crate::runtime::Linker;

/// What a target tells the shared stages.
pub(crate) trait Isa: Sized {
    type Inst: Copy + std::fmt::Debug;
    /// Carries the first value of an exit back to the caller.
    const RESULT: Reg;

    /// Selects one op that is not a header, a goto, a jump, a finish or a hint.
    fn lower(selector: &mut Selector<'_, Self>, op: &Op);
    /// Selects the load of a loop's input from the context's argument area.
    fn load_argument(selector: &mut Selector<'_, Self>, position: usize, into: VReg);
    fn is_guard(inst: &Self::Inst) -> bool;
    /// Improves the finished selection.
    fn peephole(selected: &mut Selected<Self>, options: &Options);
    /// The instruction's name, and its arguments given the text of its operands.
    fn describe(inst: &Self::Inst, operands: &[String]) -> (String, Vec<String>);
}

/// What an instruction does.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Kind<T> {
    /// Starts a block and defines its parameters.
    Params,
    Goto,
    /// Leaves for a label of another unit.
    Jump(LabelId),
    /// Leaves through the exit table.
    Finish,
    /// Leaves with at most one value, in the result register.
    Return,
    /// Emits nothing; its operands' policies are its whole effect.
    Keep,
    /// Copies bits, within a register class or across.
    Copy,
    /// The place that invalidation patches.
    Invalidation,
    Target(T),
}

/// Selected code: what the allocator sees, and what each instruction does.
#[derive(Debug)]
pub(crate) struct Selected<I: Isa> {
    pub code: Code,
    pub kinds: Vec<Kind<I::Inst>>,
    workspace: builder::Workspace,
}

impl<I: Isa> Default for Selected<I> {
    fn default() -> Self {
        Selected { code: Code::default(), kinds: Vec::new(), workspace: builder::Workspace::default() }
    }
}

impl<I: Isa> Selected<I> {
    /// The exit that `inst` can leave by: its op's own, or for a call that of the guard behind it.
    pub fn exit_of<'a>(&self, unit: &'a Unit, inst: usize) -> Option<&'a Exit> {
        let info = &self.code.insts[inst];
        let op = match &self.kinds[inst] {
            _ if info.safepoint == Safepoint::Slots => {
                unit.ops.get(info.origin as usize + 1).filter(|op| op.opcode == Opcode::GuardNotForced)?
            }
            Kind::Target(target) if !I::is_guard(target) => return None,
            Kind::Finish | Kind::Return | Kind::Invalidation | Kind::Target(_) => &unit.ops[info.origin as usize],
            _ => return None,
        };
        op.exit.as_deref()
    }
}

/// Where a bridge finds one of its inputs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Arrival {
    At(Location),
    Const(Const),
}

/// What selection needs to know of the world outside the unit.
pub(crate) struct Surroundings<'a> {
    pub options: &'a Options,
    pub layouts: &'a Layouts,
    pub linker: &'a mut dyn Linker,
    /// Where an installed label expects its arguments.
    pub label_locations: &'a dyn Fn(LabelId) -> &'a [Location],
    /// `None` for a loop, which takes its inputs from the argument area.
    pub arrivals: Option<&'a [Arrival]>,
}

pub(crate) fn select<I: Isa>(unit: &Unit, cfg: &Cfg, surroundings: Surroundings<'_>, selected: &mut Selected<I>) {
    let Surroundings { options, layouts, linker, label_locations, arrivals } = surroundings;
    let label_locations = |label| label_locations(label);
    let surroundings = Surroundings { options, layouts, linker, label_locations: &label_locations, arrivals };
    Selector::new(unit, cfg, surroundings, selected).select_blocks();
    I::peephole(selected, options);
}
