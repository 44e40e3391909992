//! What an operand means to its op, beyond its type.

use sidexit_ir::{Opcode, Place, Rule};

/// It decides which values are of interest there.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Role {
    Value,
    Condition,
    Count,
    Divisor,
    /// The number of a lane.
    Lane,
    ByteCount,
}

impl Role {
    #[inline]
    pub fn of(opcode: Opcode, position: usize) -> Role {
        use Opcode::*;
        match (opcode, position) {
            (Select, 0) => Role::Condition,
            (IntLshift | IntRshift | UintRshift | IntRotl | IntRotr, 1) => Role::Count,
            (IntFunnelLeft | IntFunnelRight, 2) => Role::Count,
            (IntDiv | IntMod | UintDiv | UintMod, 1) => Role::Divisor,
            (VecGet | VecSet, 1) => Role::Lane,
            _ if opcode.info().args[position] == Place::ByteCount => Role::ByteCount,
            _ => Role::Value,
        }
    }
}

/// Whether the op looks at the bits of a NaN in this position.
pub(crate) fn exposes_nan(opcode: Opcode, position: usize) -> bool {
    use Opcode::*;
    matches!((opcode, position), (Bitcast | FloatToBits, 0) | (FloatCopysign, 1))
}

/// Whether an op that gives floats may give a NaN whose bits are not defined.
pub(crate) fn makes_nans(opcode: Opcode) -> bool {
    use Opcode::*;
    let is_arithmetic = matches!(opcode.info().rule, Rule::Lanewise | Rule::Demote | Rule::Promote);
    is_arithmetic && !matches!(opcode, FloatNeg | FloatAbs | FloatCopysign)
}
