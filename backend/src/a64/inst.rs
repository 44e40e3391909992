//! Machine instructions over operands that are yet to get locations.

use crate::ir::{Item, Type};
use crate::select::{Address, Condition, Update};

/// A test of the flags, or for the last four of the instruction's first operand.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Cond {
    Eq,
    Ne,
    Hs,
    Lo,
    Mi,
    Pl,
    Vs,
    Vc,
    Hi,
    Ls,
    Ge,
    Lt,
    Gt,
    Le,
    Zero,
    NonZero,
    BitClear(u8),
    BitSet(u8),
}

impl Cond {
    /// The tests of the flags by their hardware numbers. Each is followed by its negation.
    pub(super) const NUMBERED: [Cond; 14] = {
        use Cond::*;
        [Eq, Ne, Hs, Lo, Mi, Pl, Vs, Vc, Hi, Ls, Ge, Lt, Gt, Le]
    };

    pub(crate) fn number(self) -> u32 {
        Cond::NUMBERED.iter().position(|&cond| cond == self).expect("the condition tests the flags")
            as u32
    }
}

impl Condition for Cond {
    const EQUAL: Cond = Cond::Eq;
    const GREATER_OR_EQUAL: Cond = Cond::Ge;

    fn negated(self) -> Cond {
        match self {
            Cond::Zero => Cond::NonZero,
            Cond::NonZero => Cond::Zero,
            Cond::BitClear(bit) => Cond::BitSet(bit),
            Cond::BitSet(bit) => Cond::BitClear(bit),
            _ => Cond::NUMBERED[self.number() as usize ^ 1],
        }
    }
}

/// The values are the top halves of the encodings with a shifted register.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Alu {
    Add = 0x0b00,
    Adds = 0x2b00,
    Sub = 0x4b00,
    Subs = 0x6b00,
    And = 0x0a00,
    Ands = 0x6a00,
    Orr = 0x2a00,
    Eor = 0x4a00,
    Bic = 0x0a20,
    Orn = 0x2a20,
    Eon = 0x4a20,
}

impl Alu {
    /// The op that gives the same result and flags from the negative of an operand that is not
    /// zero.
    pub(super) fn opposite(self) -> Option<Alu> {
        match self {
            Alu::Add => Some(Alu::Sub),
            Alu::Sub => Some(Alu::Add),
            Alu::Adds => Some(Alu::Subs),
            Alu::Subs => Some(Alu::Adds),
            _ => None,
        }
    }

    /// The op that inverts its second operand first.
    pub(super) fn inverting(self) -> Option<Alu> {
        match self {
            Alu::And => Some(Alu::Bic),
            Alu::Orr => Some(Alu::Orn),
            Alu::Eor => Some(Alu::Eon),
            _ => None,
        }
    }

    pub(crate) fn is_logical(self) -> bool {
        self.opposite().is_none()
    }
}

/// The values are the hardware's.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Shift {
    Lsl = 0,
    Lsr = 1,
    Asr = 2,
    Ror = 3,
}

/// The values are the opcode bits.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Float {
    Mul = 0x0800,
    Div = 0x1800,
    Add = 0x2800,
    Sub = 0x3800,
    Max = 0x4800,
    Min = 0x5800,
    Abs = 0xc000,
    Neg = 0x1_4000,
    Sqrt = 0x1_c000,
    Rintn = 0x4_4000,
    Rintp = 0x4_c000,
    Rintm = 0x5_4000,
    Rintz = 0x5_c000,
}

/// What a conditional select does to its second operand. The values are the encodings.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Otherwise {
    Keep = 0x1a80_0000,
    Increment = 0x1a80_0400,
    Invert = 0x5a80_0000,
    Negate = 0x5a80_0400,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Bits {
    Rbit,
    Rev,
    Clz,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Op {
    Alu(Alu),
    /// Sets the flags and gives no result.
    Compare(Alu),
    Shift(Shift),
    /// The low half of the first two arguments side by side, shifted right by the third.
    Extr,
    Bits(Bits),
    /// By way of a vector register.
    Popcount,
    /// The first argument if the condition holds, and else what is made of the second.
    Select(Cond, Otherwise),
    /// The third argument plus the product of the first two.
    Madd,
    /// The third argument less that product.
    Msub,
    MulHigh {
        signed: bool,
    },
    /// Multiplies, and leaves "not equal" in the flags if the product did not fit.
    MulChecked,
    Divide {
        signed: bool,
    },
    /// Takes an item from the low bits of a register.
    Extend(Item),
    Address,
    Load(Item),
    Store(Item),
    /// Takes a pointer and an operand, and tries an exclusive store until it succeeds.
    Atomic(Update),
    /// Takes a pointer, the expected value and the new one.
    CompareAndSwap,
    Float(Float),
    /// The addend may be outside a register, since a register file may have only two for floats.
    Fmadd,
    Fcmp,
    /// Between a float and an integer, as the hardware does it: saturating, and 0 for a NaN.
    Cvt {
        from: Type,
        signed: bool,
    },
    /// From this type to the instruction's.
    Convert(Type),
    ToWord32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Arg {
    None,
    /// Register 31, or the 0.0 of `fcmp`.
    Zero,
    /// A position among the instruction's operands.
    Operand(u8),
    Shifted(u8, Shift, u8),
    /// Sign-extended. It fits the instruction's field.
    Imm(i64),
    Mem(Address),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Inst {
    pub op: Op,
    /// The width and class that it works in.
    pub ty: Type,
    pub args: [Arg; 3],
}

impl Inst {
    pub fn describe(&self, operands: &[String]) -> (String, Vec<String>) {
        let lower = |value: &dyn std::fmt::Debug| format!("{value:?}").to_lowercase();
        let sized = |name: &str| format!("{name}.{}", self.ty.letter());
        let name = match self.op {
            Op::Alu(alu) => sized(&lower(&alu)),
            Op::Compare(Alu::Ands) => sized("tst"),
            Op::Compare(alu) => sized(if alu == Alu::Adds { "cmn" } else { "cmp" }),
            Op::Shift(shift) => sized(&lower(&shift)),
            Op::Float(float) => sized(&format!("f{}", lower(&float))),
            Op::MulHigh { signed } => sized(if signed { "smulh" } else { "umulh" }),
            Op::MulChecked => sized("mul_checked"),
            Op::Divide { signed } => sized(if signed { "sdiv" } else { "udiv" }),
            Op::Extend(item) => format!("extend.{}", item.name()),
            Op::Load(item) => format!("load.{}", item.name()),
            Op::Store(item) => format!("store.{}", item.name()),
            Op::Convert(from) => sized(&format!("convert.{}", from.letter())),
            Op::ToWord32 => "to_word32".into(),
            Op::Bits(bits) => sized(&lower(&bits)),
            Op::Select(cond, otherwise) => {
                let name = match otherwise {
                    Otherwise::Keep => "csel",
                    Otherwise::Increment => "csinc",
                    Otherwise::Invert => "csinv",
                    Otherwise::Negate => "csneg",
                };
                sized(&format!("{name}.{}", lower(&cond)))
            }
            Op::Atomic(update) => sized(&format!("atomic_{}", lower(&update))),
            Op::CompareAndSwap => sized("cas"),
            Op::Cvt { from, signed } => {
                sized(&format!("{}cvt.{}", if signed { 's' } else { 'u' }, from.letter()))
            }
            Op::Madd | Op::Msub | Op::Address | Op::Fcmp | Op::Fmadd | Op::Extr | Op::Popcount => {
                sized(&lower(&self.op))
            }
        };
        let operand = |position: u8| &operands[usize::from(position)];
        let text = |arg: &Arg| match *arg {
            Arg::None => None,
            Arg::Zero => Some("zero".into()),
            Arg::Operand(position) => Some(operand(position).clone()),
            Arg::Shifted(position, shift, count) => {
                Some(format!("{} {} {count}", operand(position), lower(&shift)))
            }
            Arg::Imm(value) => Some(value.to_string()),
            Arg::Mem(address) => Some(address.describe(operands)),
        };
        (name, self.args.iter().filter_map(text).collect())
    }
}
