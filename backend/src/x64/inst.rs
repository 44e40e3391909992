//! Machine instructions over operands that are yet to get locations.

use crate::ir::{Item, Type};
use crate::select::{Address, Condition};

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
    Shl = 4,
    Shr = 5,
    Sar = 7,
}

/// The values are the opcodes after `0f`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Sse {
    Sqrt = 0x51,
    And = 0x54,
    Xor = 0x57,
    Add = 0x58,
    Mul = 0x59,
    Sub = 0x5c,
    Div = 0x5e,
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
    /// `rdx` takes the high half of `rax` times the second argument.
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
    /// Overwrites the first argument with the second.
    MoveIf(Cond),
    Sse(Sse),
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
        (name, self.args.iter().filter_map(text).collect())
    }
}
