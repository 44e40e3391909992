//! The operations that a subject spells. They are the IR's, less those that others can express.

use sidexit_ir::Item;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Sign {
    Signed,
    Unsigned,
}

impl Sign {
    pub fn of(item: Item) -> Sign {
        if item.is_signed() { Sign::Signed } else { Sign::Unsigned }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Relation {
    Equal,
    NotEqual,
    Less,
    LessOrEqual,
    Greater,
    GreaterOrEqual,
}

/// Each means what the IR's op of that name does, lane by lane, unless it says otherwise here.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Operation {
    Add,
    Sub,
    Mul,
    And,
    Or,
    Xor,
    Neg,
    Not,
    Abs,
    Min(Sign),
    Max(Sign),
    MulHigh(Sign),
    /// The divisor is never 0, and signed operands are never MIN and -1.
    Div(Sign),
    /// As for `Div`.
    Rem(Sign),
    AddSat(Sign),
    SubSat(Sign),
    /// The count is taken modulo the width, unless `in_range` is promised.
    ShiftLeft,
    /// As for `ShiftLeft`.
    ShiftRight(Sign),
    RotateLeft,
    RotateRight,
    FunnelLeft,
    FunnelRight,
    Clz,
    Ctz,
    Popcount,
    Bitreverse,
    Bswap,
    /// -1, 0 or 1.
    ThreeWay(Sign),
    Trunc,
    Extend(Sign),
    /// The two types may be the same.
    Bitcast,
    Copy,

    /// Gives a condition.
    Compare(Relation, Sign),
    /// Gives a condition. With a NaN only `NotEqual` holds.
    FloatCompare(Relation),
    /// Gives the condition that an integer is not 0.
    NonZero,
    /// A condition as an integer: 1 or 0 for a scalar, and all ones or 0 in each lane of a vector.
    Truth,
    /// The first operand is a condition, on a scalar or on as many lanes as the others have.
    Select,

    FloatAdd,
    FloatSub,
    FloatMul,
    FloatDiv,
    FloatSqrt,
    FloatNeg,
    FloatAbs,
    FloatMin,
    FloatMax,
    Copysign,
    Floor,
    Ceil,
    FloatTrunc,
    Nearest,
    Fma,
    Demote,
    Promote,
    ToFloat(Sign),
    /// It saturates, unless `in_range` is promised.
    ToInt(Sign),

    Splat,
    /// The position is a 64-bit integer below the number of lanes.
    GetLane,
    /// The operands are the vector, a position as for `GetLane`, and the lane's new value.
    SetLane,
    /// The third operand is a constant, with a position for each lane of the result.
    Shuffle,
    ReduceAdd,
    ReduceAnd,
    ReduceOr,
    ReduceXor,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Atomic {
    Add,
    Sub,
    And,
    Or,
    Xor,
    Nand,
    Swap,
    Min(Sign),
    Max(Sign),
    CompareAndSwap,
}
