//! Machine instructions over operands that are yet to get locations.

use crate::ir::{Item, Type};
use crate::select::{Address, Condition, Update};

/// A test of the flags. The first sixteen have their hardware numbers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Cond {
    O,
    No,
    B,
    Ae,
    E,
    Ne,
    Be,
    A,
    S,
    Ns,
    P,
    Np,
    L,
    Ge,
    Le,
    G,
    /// Equal and ordered, after `ucomis`.
    FloatEq,
    FloatNe,
}

impl Condition for Cond {
    const EQUAL: Cond = Cond::E;
    const GREATER_OR_EQUAL: Cond = Cond::Ge;

    fn negated(self) -> Cond {
        use Cond::*;
        [No, O, Ae, B, Ne, E, A, Be, Ns, S, Np, P, Ge, L, G, Le, FloatNe, FloatEq][self as usize]
    }
}

/// The values are the hardware's opcode extensions.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Alu {
    Add = 0,
    Or = 1,
    And = 4,
    Sub = 5,
    Xor = 6,
    Cmp = 7,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Shift {
    Rol = 0,
    Ror = 1,
    Shl = 4,
    Shr = 5,
    Sar = 7,
}

/// The values are the opcodes after `0f`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Sse {
    Sqrt = 0x51,
    And = 0x54,
    Or = 0x56,
    Xor = 0x57,
    Add = 0x58,
    Mul = 0x59,
    Sub = 0x5c,
    Min = 0x5d,
    Div = 0x5e,
    Max = 0x5f,
}

/// The values are the opcodes after `f3 0f`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Count {
    Popcnt = 0xb8,
    Tzcnt = 0xbc,
    Lzcnt = 0xbd,
}

/// The values are the modes of `roundsd`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Rounding {
    Nearest = 0,
    Floor = 1,
    Ceil = 2,
    Trunc = 3,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Op {
    /// Overwrites its first argument, except `Cmp`.
    Alu(Alu),
    /// An addition into any register, by `add` or `lea`. The flags mean nothing afterwards.
    Sum,
    /// Overwrites its first argument unless the second is an immediate.
    Imul,
    Neg,
    Not,
    /// By an immediate or `cl`.
    Shift(Shift),
    /// By any register, into any register (BMI2).
    ShiftFree(Shift),
    /// Shifts the first argument, filling it from the second. Without a count, a third operand is
    /// in `cl`.
    DoubleShift {
        left: bool,
        count: Option<u8>,
    },
    Count(Count),
    /// The position of the highest or the lowest set bit. Only `if_zero` gives 0 an answer.
    BitScan {
        highest: bool,
        if_zero: Option<u8>,
    },
    ByteSwap,
    /// `rdx` takes the high half of `rax` times the second argument. The overflow flag tells
    /// whether the low half is not enough.
    MulHigh {
        signed: bool,
    },
    /// Divides `rax`, stepping round the divisors that it is told to check for.
    Divide {
        signed: bool,
        remainder: bool,
        check_zero: bool,
        check_minus_one: bool,
    },
    Lea,
    /// Reads an item from memory or from the low part of an operand, and extends it.
    Load(Item),
    Store(Item),
    Test,
    /// Overwrites the first argument with the second. A float takes a branch.
    MoveIf(Cond),
    /// `xadd` or `xchg` of the first argument with memory.
    Exchange {
        adds: bool,
    },
    /// Updates memory and gives nothing.
    Locked(Alu),
    /// Takes a pointer and an operand, and tries `cmpxchg` until it succeeds. `rax` takes the old
    /// value.
    AtomicLoop(Update),
    /// Takes a pointer and the new value. A third operand, the expected value, is in `rax`.
    CompareExchange,
    Sse(Sse),
    /// `minsd` or `maxsd`, stepping round their answers for NaNs and for zeros of both signs.
    Extremum {
        max: bool,
    },
    Round(Rounding),
    Ucomis,
    /// From this type to the instruction's.
    Convert(Type),
    ToWord32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Arg {
    None,
    /// A position among the instruction's operands.
    Operand(u8),
    /// Sign-extended.
    Imm(i32),
    Mem(Address),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Inst {
    pub op: Op,
    /// The width and class that it works in.
    pub ty: Type,
    pub args: [Arg; 2],
}

impl Inst {
    pub fn describe(&self, operands: &[String]) -> (String, Vec<String>) {
        let lower = |value: &dyn std::fmt::Debug| format!("{value:?}").to_lowercase();
        let sized = |name: &str| format!("{name}.{}", self.ty.letter());
        let name = match self.op {
            Op::Alu(alu) => sized(&lower(&alu)),
            Op::Shift(shift) => sized(&lower(&shift)),
            Op::ShiftFree(shift) => sized(&(lower(&shift) + "x")),
            Op::Sse(sse) => sized(&lower(&sse)),
            Op::MulHigh { signed } => sized(if signed { "imul_high" } else { "mul_high" }),
            Op::Divide { signed, remainder, check_zero, check_minus_one } => {
                let checks = [(check_zero, "?0"), (check_minus_one, "?-1")]
                    .map(|(on, text)| if on { text } else { "" })
                    .concat();
                sized(
                    [["div", "rem"], ["idiv", "irem"]][usize::from(signed)][usize::from(remainder)],
                ) + &checks
            }
            Op::Load(item) => format!("load.{}", item.name()),
            Op::Store(item) => format!("store.{}", item.name()),
            Op::MoveIf(cond) => sized(&format!("cmov{}", lower(&cond))),
            Op::Convert(from) => sized(&format!("convert.{}", from.letter())),
            Op::ToWord32 => "to_word32".into(),
            Op::DoubleShift { left, .. } => sized(if left { "shld" } else { "shrd" }),
            Op::Count(count) => sized(&lower(&count)),
            Op::BitScan { highest, if_zero } => {
                sized(if highest { "bsr" } else { "bsf" })
                    + if if_zero.is_some() { "?0" } else { "" }
            }
            Op::ByteSwap => sized("bswap"),
            Op::Exchange { adds } => sized(if adds { "xadd" } else { "xchg" }),
            Op::Locked(alu) => sized(&format!("lock_{}", lower(&alu))),
            Op::AtomicLoop(update) => sized(&format!("atomic_{}", lower(&update))),
            Op::CompareExchange => sized("cmpxchg"),
            Op::Extremum { max } => sized(if max { "max" } else { "min" }),
            Op::Round(rounding) => sized(&lower(&rounding)),
            Op::Sum | Op::Imul | Op::Neg | Op::Not | Op::Lea | Op::Test | Op::Ucomis => {
                sized(&lower(&self.op))
            }
        };
        let text = |arg: &Arg| match *arg {
            Arg::None => None,
            Arg::Operand(position) => Some(operands[usize::from(position)].clone()),
            Arg::Imm(value) => Some(value.to_string()),
            Arg::Mem(address) => Some(address.describe(operands)),
        };
        let third = match self.op {
            Op::DoubleShift { count: Some(count), .. }
            | Op::BitScan { if_zero: Some(count), .. } => Arg::Imm(count.into()),
            Op::DoubleShift { count: None, .. } | Op::CompareExchange => Arg::Operand(2),
            _ => Arg::None,
        };
        (name, self.args.iter().chain([&third]).filter_map(text).collect())
    }
}
