//! What selection asks of a target.

use std::fmt::Debug;

use super::{Place, Selected, Selector, Source, Update};
use crate::Options;
use crate::ir::{Abi, Item, Op, Opcode, Type};
use crate::mir::{Reg, RegSet, VReg};

/// Something that a guard or a branch can test.
pub(crate) trait Condition: Copy + Debug + Eq {
    const EQUAL: Self;
    /// Signed.
    const GREATER_OR_EQUAL: Self;

    fn negated(self) -> Self;
}

/// The steps of the computations that every target shares. Each works in its result's type.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Integer {
    Add,
    Sub,
    Mul,
    And,
    Or,
    Xor,
    /// By a constant.
    ShiftLeft,
    /// By a constant.
    ShiftRight {
        signed: bool,
    },
    MulHigh {
        signed: bool,
    },
}

/// Where a call's arguments go, and what it destroys.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Convention {
    pub ints: &'static [Reg],
    pub floats: &'static [Reg],
    /// An argument uses up a register of each class.
    pub by_position: bool,
    /// The stack words that the callee owns before the first argument.
    pub shadow_words: u32,
    pub clobbers: RegSet,
}

pub(crate) trait Isa: Debug + Sized {
    type Inst: Copy + Debug + Eq;
    type Cond: Condition;

    const ALLOCATABLE: RegSet;
    /// Carries a function's result, and the first value of an exit.
    const RESULT: Reg;
    const FLOAT_RESULT: Reg;
    /// The source, the destination and the count of a copy of bytes, which destroys all three.
    const COPY_REGISTERS: [Reg; 3];

    fn convention(abi: Abi) -> Convention;

    /// Selects an op that is none of the [`shared_ops`](super::shared_ops).
    fn lower(selector: &mut Selector<'_, Self>, op: &Op);

    fn integer(
        selector: &mut Selector<'_, Self>,
        into: VReg,
        step: Integer,
        left: Source,
        right: Source,
    );

    /// Takes an item from the low bits of `source`.
    fn extend(selector: &mut Selector<'_, Self>, into: VReg, item: Item, source: Source);

    fn address(selector: &mut Selector<'_, Self>, into: VReg, place: Place);

    fn load(selector: &mut Selector<'_, Self>, into: VReg, item: Item, place: Place);

    /// A constant `value` is an integer.
    fn store(selector: &mut Selector<'_, Self>, place: Place, item: Item, value: Source);

    /// Sets the flags, and gives the condition on which the comparison gives 1, or with `negated`
    /// 0.
    fn compare(
        selector: &mut Selector<'_, Self>,
        opcode: Opcode,
        args: [Source; 2],
        negated: bool,
    ) -> Self::Cond;

    /// Sets the flags by comparing an integer in memory with a constant.
    fn compare_memory(selector: &mut Selector<'_, Self>, place: Place, ty: Type, constant: i32);

    /// Leaves "equal" in the flags if the two have no bit in common.
    fn test(selector: &mut Selector<'_, Self>, args: [Source; 2]);

    /// Sets the flags, and gives the condition on which this `_overflows` op gives 1. A sum or a
    /// difference leaves its wrapped result in `into`, if there is one.
    fn overflows(
        selector: &mut Selector<'_, Self>,
        into: Option<VReg>,
        opcode: Opcode,
        args: [Source; 2],
    ) -> Self::Cond;

    /// Gives `then` if `cond` holds, and else `otherwise`. It keeps the flags.
    fn choose(
        selector: &mut Selector<'_, Self>,
        into: VReg,
        cond: Self::Cond,
        then: Source,
        otherwise: Source,
    );

    /// Updates memory in one step, and gives what it held.
    fn atomic(
        selector: &mut Selector<'_, Self>,
        into: VReg,
        update: Update,
        place: Place,
        value: Source,
    );

    /// Stores `new` if memory holds `expected`, and gives what it held.
    fn compare_and_swap(
        selector: &mut Selector<'_, Self>,
        into: VReg,
        pointer: Source,
        expected: Source,
        new: Source,
    );

    /// The condition on which this `_ovf` op has overflowed.
    fn overflow(opcode: Opcode) -> Self::Cond;

    /// Improves the finished selection.
    fn peephole(selected: &mut Selected<Self>, options: &Options);

    /// The instruction's name, and its arguments given the text of its operands.
    fn describe(inst: &Self::Inst, operands: &[String]) -> (String, Vec<String>);
}
