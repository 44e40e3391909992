//! A function as a subject gets it: SSA blocks of arithmetic, loads, stores and calls.
//!
//! There are no references here. An address is a 64-bit integer.

use rustc_hash::{FxHashMap, FxHashSet};
use sidexit_ir::{Abi, ExitId, Item, LoopId, Promises, Type};

use super::operation::{Atomic, Operation, Sign};
use super::spelling::Spelling;

/// An SSA value.
///
/// The result of a comparison is a *condition*, which the subject keeps in whatever form suits its
/// compiler. Its `ty` is that of the operands. Only [`Operation::Truth`], [`Operation::Select`]
/// and [`End::Branch`] read one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Var {
    /// Below [`Function::var_count`].
    pub index: usize,
    pub ty: Type,
}

/// The C function `fn(words: *mut u64) -> u32` for one loop.
#[derive(Debug)]
pub struct Function {
    pub id: LoopId,
    /// The first is the entry, which nothing jumps to, and its one parameter is `words`. Each block
    /// is reachable, and comes after all that dominate it.
    pub blocks: Vec<Block>,
    pub var_count: usize,
    /// The bytes of the frame's one slot, which is aligned to 8. It is 0 if nothing needs the slot.
    pub slot_size: u32,
    /// The draw for what has none of its own, such as calls and constants.
    pub spelling: Spelling,
    pub(super) constants: FxHashMap<Var, Vec<u128>>,
    pub(super) guards: FxHashSet<ExitId>,
}

impl Function {
    /// The bits of each lane, if an [`Inst::Constant`] defines `var`.
    pub fn constant(&self, var: Var) -> Option<&[u128]> {
        self.constants.get(&var).map(Vec::as_slice)
    }
}

#[derive(Debug)]
pub struct Block {
    pub params: Vec<Var>,
    pub insts: Vec<Inst>,
    pub end: End,
    /// Whether it is the exit of a guard that has no bridge.
    pub is_cold: bool,
}

#[derive(Debug)]
pub enum Inst {
    /// [`Function::constant`] has its bits.
    Constant(Var),
    Compute(Compute),
    /// Scalar or vector arithmetic that wraps, and the condition that it overflowed.
    Checked {
        result: Var,
        overflowed: Var,
        operation: Checked,
        sign: Sign,
        args: [Var; 2],
        spelling: Spelling,
    },
    /// With `narrow`, it reads that item and extends it to 64 bits.
    Load {
        result: Var,
        from: Access,
        narrow: Option<Item>,
    },
    /// With `narrow`, it writes only as many bytes as that item has.
    Store {
        value: Var,
        to: Access,
        narrow: Option<Item>,
    },
    /// It gives the old value. `args` holds the operand, or what is expected and what is new.
    Atomic {
        result: Var,
        operation: Atomic,
        at: Access,
        args: Vec<Var>,
    },
    /// The address of the frame's slot.
    SlotAddress(Var),
    /// With `narrow`, the callee returns that item, which the call extends to 64 bits.
    Call {
        result: Option<Var>,
        callee: Var,
        abi: Abi,
        args: Vec<Var>,
        narrow: Option<Item>,
    },
}

#[derive(Debug)]
pub struct Compute {
    pub result: Var,
    pub operation: Operation,
    pub args: Vec<Var>,
    /// They hold on every run.
    pub promises: Promises,
    pub spelling: Spelling,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Checked {
    Add,
    Sub,
    Mul,
}

/// The memory at `base + offset`. No access traps.
///
/// In `words` and in the frame's slot, a value has as many whole words as its bits need, and the
/// bits past its own mean nothing. Elsewhere, every lane is a whole number of bytes.
#[derive(Clone, Copy, Debug)]
pub struct Access {
    pub base: Var,
    pub offset: u32,
    /// A power of two that divides the address on every run.
    pub alignment: u32,
    pub region: Region,
    pub spelling: Spelling,
}

/// No byte lies in two regions. A call may read and write all of them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Region {
    /// The function's argument.
    Words,
    Objects,
    Buffers,
    /// The frame's slot, the pending exception and the runtime's tables.
    Runtime,
}

/// A position in [`Function::blocks`].
pub type BlockIndex = usize;

#[derive(Clone, Debug)]
pub struct Jump {
    pub to: BlockIndex,
    pub args: Vec<Var>,
}

/// How a block ends. Two of its jumps may go to one block, with different arguments.
#[derive(Debug)]
pub enum End {
    Jump(Jump),
    Branch {
        condition: Var,
        yes: Jump,
        no: Jump,
    },
    /// The keys are distinct and ascending, and each is sign-extended from the width of `tested`.
    Switch {
        tested: Var,
        cases: Vec<(i64, Jump)>,
        default: Jump,
        spelling: Spelling,
    },
    /// A 32-bit integer.
    Return(Var),
}
