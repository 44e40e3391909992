//! Instruction selection: the part that every target shares.
//!
//! The selector walks the unit backwards. An op whose result nothing has read by then is dead, or
//! was folded into all its users, and costs nothing. Memory, calls, guards and control flow are
//! broken down here into the few steps of [`Isa`]; a target adds the ops that compute.

mod address;
mod atomic;
mod blocks;
mod builder;
mod call;
mod choice;
mod divide;
mod dump;
mod exception;
mod guards;
mod isa;
mod memory;
mod ops;

pub(crate) use address::{Address, Anchor, Place, fits_a_mode};
pub(crate) use atomic::Update;
pub(crate) use builder::{Selector, Source, is_in_range};
pub(crate) use call::Arguments;
pub(crate) use isa::{Condition, Convention, Integer, Isa};
pub(crate) use ops::shared_ops;

use crate::Options;
use crate::ir::cfg::Cfg;
use crate::ir::{Abi, Const, Exit, LabelId, Layouts, LoopId, Opcode, Type, Unit};
use crate::link::Linker;
use crate::mir::{Code, Location};
use crate::support::Unsupported;

/// What an instruction does. `T` is a target's own instruction, and `C` its condition.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Kind<T, C> {
    /// Starts a block and defines its parameters.
    Params,
    Goto,
    /// Takes the first successor if the condition holds.
    Branch(C),
    Switch(Type),
    /// Leaves for a label of another unit.
    Jump(LabelId),
    /// Exits if the condition holds, or always.
    Guard(Option<C>),
    /// Leaves through the exit table.
    Finish,
    /// Leaves with at most one value, in the result register.
    Return,
    /// Emits nothing; its operands' policies are its whole effect.
    Keep,
    /// Copies bits, within a register class or across.
    Copy,
    /// Gives 1 if the condition holds, and else 0.
    Set(C),
    /// The place that invalidation patches.
    Invalidation,
    Call(Call<C>),
    CallLoop(LoopId),
    /// Gives so many zeroed bytes, or as many as its operand says.
    Allocate(Option<i32>),
    WriteBarrier,
    /// Takes a source, a destination and a count.
    CopyBytes,
    /// Leaves "equal" in the flags if its operand is not null and has this class.
    MatchClass(u32),
    /// Leaves "equal" in the flags if its operand's class is or extends this one.
    MatchSubclass(u32),
    Target(T),
}

#[cfg(feature = "inspect")]
impl<T, C> Kind<T, C> {
    pub fn map<U, D>(self, inst: fn(T) -> U, cond: fn(C) -> D) -> Kind<U, D> {
        match self {
            Kind::Params => Kind::Params,
            Kind::Goto => Kind::Goto,
            Kind::Branch(tested) => Kind::Branch(cond(tested)),
            Kind::Switch(ty) => Kind::Switch(ty),
            Kind::Jump(label) => Kind::Jump(label),
            Kind::Guard(tested) => Kind::Guard(tested.map(cond)),
            Kind::Finish => Kind::Finish,
            Kind::Return => Kind::Return,
            Kind::Keep => Kind::Keep,
            Kind::Copy => Kind::Copy,
            Kind::Set(tested) => Kind::Set(cond(tested)),
            Kind::Invalidation => Kind::Invalidation,
            Kind::Call(call) => Kind::Call(Call {
                address: call.address,
                abi: call.abi,
                stack_words: call.stack_words,
                float_registers: call.float_registers,
                only_if: call.only_if.map(cond),
                has_fallback: call.has_fallback,
            }),
            Kind::CallLoop(id) => Kind::CallLoop(id),
            Kind::Allocate(size) => Kind::Allocate(size),
            Kind::WriteBarrier => Kind::WriteBarrier,
            Kind::CopyBytes => Kind::CopyBytes,
            Kind::MatchClass(class) => Kind::MatchClass(class),
            Kind::MatchSubclass(class) => Kind::MatchSubclass(class),
            Kind::Target(own) => Kind::Target(inst(own)),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Call<C> {
    pub address: u64,
    pub abi: Abi,
    pub stack_words: u8,
    /// Bit n is set if the convention's nth float register holds an argument.
    pub float_registers: u8,
    /// With a condition, the call is on a slow path that keeps every register.
    pub only_if: Option<C>,
    /// The first operand is no argument, but the result if the call is not made.
    pub has_fallback: bool,
}

pub(crate) type KindOf<I> = Kind<<I as Isa>::Inst, <I as Isa>::Cond>;

/// Selected code: what the allocator sees, and what each instruction does.
#[derive(Debug)]
pub(crate) struct Selected<I: Isa> {
    pub code: Code,
    pub kinds: Vec<KindOf<I>>,
    workspace: builder::Workspace,
}

impl<I: Isa> Default for Selected<I> {
    fn default() -> Self {
        Selected {
            code: Code::default(),
            kinds: Vec::new(),
            workspace: builder::Workspace::default(),
        }
    }
}

impl<I: Isa> Selected<I> {
    /// The exit that `inst` can leave by: its op's own, or for a call that of the guard behind it.
    pub fn exit_of<'a>(&self, unit: &'a Unit, inst: usize) -> Option<&'a Exit> {
        let origin = self.code.insts[inst].origin as usize;
        let op = match self.kinds[inst] {
            Kind::Call(_) | Kind::CallLoop(_) => {
                unit.ops.get(origin + 1).filter(|op| op.opcode == Opcode::GuardNotForced)?
            }
            Kind::Guard(_) | Kind::Finish | Kind::Return | Kind::Invalidation => &unit.ops[origin],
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

pub(crate) fn select<I: Isa>(
    unit: &Unit,
    cfg: &Cfg,
    surroundings: Surroundings<'_>,
    selected: &mut Selected<I>,
) -> Result<(), Unsupported> {
    let Surroundings { options, layouts, linker, label_locations, arrivals } = surroundings;
    let label_locations = |label| label_locations(label);
    let surroundings =
        Surroundings { options, layouts, linker, label_locations: &label_locations, arrivals };
    Selector::new(unit, cfg, surroundings, selected)?.select_blocks();
    I::peephole(selected, options);
    Ok(())
}
