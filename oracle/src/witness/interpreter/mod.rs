//! The reference interpreter. It shares the IR's definitions with the back end and nothing else.
//!
//! It also decides whether a case is valid, so it sees each run before any machine does.
//!
//! [`execute`] steps through a run. Version 1's arithmetic takes the fast path in [`arithmetic`].
//! All else that computes goes through [`lanes`], which applies the rules of [`integers`] and
//! [`floats`] to each lane.

mod alone;
mod arithmetic;
mod calls;
mod control;
mod execute;
mod floats;
mod guards;
mod heap;
mod integers;
mod lane_op;
mod lanes;
mod memory;
#[cfg(test)]
mod tests;
mod wide;

use rustc_hash::{FxHashMap, FxHashSet};
use sidexit_ir::Counter;
use sidexit_ir::case::{Data, Run, Step};
use sidexit_ir::{
    BlockId, Descr, Entry, ExitId, GlobalId, LabelId, Line, LoopId, Op, Opcode, Operand,
};

pub(crate) use crate::outcome::Lanes;
use crate::outcome::{Numbering, Outcome};
pub(crate) use alone::InvalidRun;
pub(crate) use arithmetic::evaluate;
pub(crate) use calls::Answers;
pub(crate) use heap::{Heap, narrowed};
pub(crate) use lane_op::LaneOp;
pub(crate) use lanes::{compute, overflows, promises_that_hold};

pub(crate) use wide::lanes_in;

/// The most frames that `call_assembler` may nest.
pub(crate) const MAX_DEPTH: usize = 10_000;
/// The most values in all frames together, counting each frame as wide as the widest unit.
const MAX_STACK_VALUES: usize = 2_000_000;

/// What the interpreter knows of a value besides its bits.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Mark {
    #[default]
    Plain,
    /// A NaN that arithmetic made: its bits are not defined.
    MadeNan,
    /// An integer that is some distance from the start of this buffer.
    Address(u16),
    /// The bits are an index into the heap's objects.
    Object,
    /// The bits number the activation that made it.
    Token,
    /// A value of a wide type, which [`lanes_in`] reads. Bit k says that lane k is a made NaN.
    Wide(u32),
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Val {
    pub bits: u64,
    pub mark: Mark,
}

impl Val {
    pub fn plain(bits: u64) -> Val {
        Val { bits, mark: Mark::Plain }
    }
}

/// Why a case is invalid.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Invalid {
    pub line: Line,
    pub cause: String,
}

/// An op, by the index of its step and its index in that step's unit.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Position {
    pub step: usize,
    pub op: usize,
}

/// Watches a run.
pub(crate) trait Observer {
    /// Follows each op but a terminator, and precedes a terminator. `values` is the frame.
    fn op(&mut self, _at: Position, _op: &Op, _values: &[Val]) {}

    /// Precedes [`Observer::op`] for a guard, and decides whether it passes.
    fn guard(&mut self, _at: Position, _op: &Op, _values: &[Val], passes: bool) -> bool {
        passes
    }
}

impl Observer for () {}

/// What a run took.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Effort {
    pub ops: u64,
    /// Ops, plus all else that makes a machine work: long operand lists, copied bytes and so on.
    pub work: u64,
    pub deepest: usize,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Limits {
    pub max_steps: u64,
    /// Refuses a run whose outcome depends on where a buffer lies.
    pub portable: bool,
}

/// The code declared so far, by indices into the case's steps.
#[derive(Debug, Default)]
struct Program {
    loops: FxHashMap<LoopId, usize>,
    bridges: FxHashMap<ExitId, usize>,
    labels: FxHashMap<LabelId, Position>,
    blocks: FxHashMap<(usize, BlockId), usize>,
    /// The loop that each guard belongs to.
    owners: FxHashMap<ExitId, LoopId>,
    valid_guards: FxHashMap<LoopId, Vec<ExitId>>,
    invalidated: FxHashSet<ExitId>,
    /// Steps whose unit stands in for an OSR copy.
    copies: FxHashSet<usize>,
    globals: FxHashMap<GlobalId, Val>,
    /// The most values of any unit.
    widest: usize,
    has_wide_values: bool,
}

#[derive(Debug, Default)]
pub(crate) struct Interpreter {
    program: Program,
    pub heap: Heap,
    pub answers: Answers,
    stack: Vec<Val>,
    /// The values of a parallel assignment, and in their order those of them that are wide.
    passed: Vec<Val>,
    passed_wide: Vec<Lanes>,
    numbering: Numbering,
    /// How often each entry, label and bridge was reached, if that is wanted.
    pub counts: Option<FxHashMap<Counter, u64>>,
}

impl Interpreter {
    pub fn reset(&mut self) {
        self.program.clear();
        self.heap.clear();
        self.answers.clear();
        self.stack.clear();
    }

    /// Takes in a step other than a run. `address` is where a buffer lies.
    pub fn declare(&mut self, step: &Step, index: usize, address: u64) {
        let program = &mut self.program;
        match *step {
            Step::Struct { parent, ref fields, .. } => {
                self.heap.layouts.declare(parent, fields);
            }
            Step::Data { id, data: Data::Buffer(size), .. } => {
                program.globals.insert(id, self.heap.add_buffer(address, size));
            }
            Step::Data { id, data, .. } => {
                program.globals.insert(id, self.heap.add_fixed(data));
            }
            Step::Answers { function, ref answers, .. } => self.answers.replace(function, answers),
            Step::Osr(ref osr) => {
                program.loops.insert(osr.id, index);
            }
            Step::Invalidate { target, .. } => {
                let guards = program.valid_guards.remove(&target).unwrap_or_default();
                program.invalidated.extend(guards);
            }
            Step::Loop { .. } | Step::Bridge { .. } => program.add_unit(step, index),
            Step::Function { .. } | Step::Run(_) => {}
        }
    }

    /// Makes the loop of step `index`, which is yet to be declared, behave as an OSR copy does.
    pub fn mark_as_copy(&mut self, index: usize) {
        self.program.copies.insert(index);
    }

    /// The value of a constant or a global.
    pub fn constant(&self, operand: Operand) -> Val {
        self.program.constant(operand)
    }

    /// Runs `run` against the steps declared so far. With `outcome`, records all that it left.
    pub fn run(
        &mut self,
        steps: &[Step],
        run: &Run,
        limits: Limits,
        observer: &mut impl Observer,
        outcome: Option<&mut Outcome>,
    ) -> Result<(ExitId, Effort), Invalid> {
        execute::run(self, steps, run, limits, observer, outcome)
    }
}

impl Program {
    fn clear(&mut self) {
        self.loops.clear();
        self.bridges.clear();
        self.labels.clear();
        self.blocks.clear();
        self.owners.clear();
        self.valid_guards.clear();
        self.invalidated.clear();
        self.copies.clear();
        self.globals.clear();
        self.widest = 0;
        self.has_wide_values = false;
    }

    /// The length of every frame.
    fn frame_len(&self) -> usize {
        if self.has_wide_values { self.widest * (1 + wide::WORDS) } else { self.widest }
    }

    fn add_unit(&mut self, step: &Step, index: usize) {
        let Some((entry, unit)) = step.unit() else { return };
        let owner = match entry {
            Entry::Loop(id) | Entry::Osr(id) => {
                self.loops.insert(id, index);
                id
            }
            Entry::Bridge(guard) => {
                self.bridges.insert(guard, index);
                self.owners[&guard]
            }
        };
        self.widest = self.widest.max(unit.value_count());
        let is_copy = self.copies.contains(&index);
        self.has_wide_values |= unit.inputs.iter().any(|input| input.ty().is_wide());
        for (at, op) in unit.ops.iter().enumerate() {
            self.has_wide_values |= op.result.is_some_and(|result| result.ty().is_wide());
            match (op.opcode, &op.descr, &op.exit) {
                (Opcode::Label, &Descr::Label(id), _) => {
                    self.labels.insert(id, Position { step: index, op: at });
                }
                (_, &Descr::Block(id), _) => {
                    self.blocks.insert((index, id), at);
                    self.has_wide_values |= op.args.iter().any(|param| param.ty().is_wide());
                }
                (opcode, _, Some(exit)) if !is_copy => {
                    self.owners.entry(exit.id).or_insert(owner);
                    if opcode == Opcode::GuardNotInvalidated {
                        self.valid_guards.entry(owner).or_default().push(exit.id);
                    }
                }
                _ => {}
            }
        }
    }

    #[inline(always)]
    fn constant(&self, operand: Operand) -> Val {
        match operand {
            Operand::Const(constant) => Val::plain(constant.bits),
            Operand::Global(id, _) => self.global(id),
            Operand::Wide(_) => Val { bits: 0, mark: Mark::Wide(0) },
            Operand::Value(_) => unreachable!("a value is no constant"),
        }
    }

    #[inline(never)]
    fn global(&self, id: GlobalId) -> Val {
        self.globals.get(&id).copied().unwrap_or_default()
    }
}
