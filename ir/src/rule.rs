//! The families of ops whose types follow one rule. [`Signature`](crate::Signature) checks each.

/// How the types of an op's operands and result depend on each other.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Rule {
    /// As the op's places say, so nothing is wide.
    Fixed,
    /// All share one type, whose lanes are integers or floats as the places say.
    Lanewise,
    /// The same, for lanes of a multiple of 16 bits.
    Swap,
    /// As the places say, or all share a scalar integer type.
    Scalar,
    /// All share any one type.
    Move,
    /// The operands share a type. The result has as many integer lanes, of any width.
    Truth,
    /// The same, and the result's lanes have at least 2 bits.
    Order,
    /// A scalar integer or one for each lane, then two operands of the result's type.
    Select,
    /// Integers to narrower ones.
    Narrow,
    /// Integers to wider ones.
    Widen,
    /// Doubles to singles.
    Demote,
    /// Singles to doubles.
    Promote,
    /// Any numbers to others of the same total size.
    Bitcast,
    /// Integers to as many floats.
    ToFloat,
    /// Floats to as many integers.
    ToInt,
    /// A lane to a vector.
    Splat,
    /// A vector and an `i` to a lane.
    Get,
    /// A vector, an `i` and a lane to the vector.
    Set,
    /// Two vectors of one type to any vector of such lanes.
    Shuffle,
    /// An integer vector to a lane.
    Reduce,
    /// Two `i` for the address, and numbers whose lanes are whole bytes.
    Raw,
    /// Two `i` for the address, and the rest share `i8`, `i16`, `i32` or `i64`.
    Atomic,
}

impl Rule {
    /// Whether a signature has a second type that the first does not fix.
    pub(crate) fn has_two_types(self) -> bool {
        use Rule::*;
        !matches!(self, Fixed | Lanewise | Swap | Scalar | Move | Get | Set | Raw | Atomic)
    }
}
