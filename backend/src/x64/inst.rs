//! Machine instructions over operands that are yet to get locations.

use crate::ir::{Item, LoopId, Type};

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

impl Cond {
    pub fn negated(self) -> Cond {
        use Cond::*;
        [No, O, Ae, B, Ne, E, A, Be, Ns, S, Np, P, Ge, L, G, Le, FloatNe, FloatEq][self as usize]
    }

    /// The same test with the compared operands exchanged.
    pub fn mirrored(self) -> Cond {
        use Cond::*;
        let pairs = [(B, A), (Ae, Be), (L, G), (Ge, Le)];
        pairs.iter().find_map(|&(a, b)| (self == a).then_some(b).or((self == b).then_some(a))).unwrap_or(self)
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
    /// Sets ZF if the first argument is not null and has the class in the second.
    CmpNullableClass,
    /// Sets ZF if the first argument's class is or extends the second.
    CmpSubclass,
    Set(Cond),
    /// Overwrites the first argument with the second.
    MoveIf(Cond),
    Sse(Sse),
    Ucomis,
    /// From this type to the instruction's.
    Convert(Type),
    ToWord32,
    /// Exits if the condition holds, or always.
    Guard(Option<Cond>),
    /// Takes the first successor if the condition holds.
    Branch(Cond),
    Switch,
    Call {
        address: u64,
        stack_words: u8,
        callee_pops: bool,
        only_if: Option<Cond>,
        /// The first operand is no argument, but the result if the call is not made.
        has_fallback: bool,
    },
    CallLoop(LoopId),
    /// Gives as many zeroed bytes as the first argument says.
    Allocate,
    WriteBarrier,
    /// Copies `rcx` bytes from `rsi` to `rdi`.
    CopyBytes,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Base {
    None,
    Frame,
    Context,
    Operand(u8),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Address {
    pub base: Base,
    pub index: Option<u8>,
    /// The index is shifted left by this.
    pub shift: u8,
    /// The encoder copes with one that passes 32 bits.
    pub disp: i64,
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

impl Arg {
    pub fn at(base: Base, disp: i64) -> Arg {
        Arg::Mem(Address { base, index: None, shift: 0, disp })
    }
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
                sized([["div", "rem"], ["idiv", "irem"]][usize::from(signed)][usize::from(remainder)]) + &checks
            }
            Op::Load(item) => format!("load.{}", item.name()),
            Op::Store(item) => format!("store.{}", item.name()),
            Op::Set(cond) => format!("set.{}", lower(&cond)),
            Op::MoveIf(cond) => sized(&format!("cmov{}", lower(&cond))),
            Op::Convert(from) => sized(&format!("convert.{}", from.letter())),
            Op::Guard(None) => "exit".into(),
            Op::Guard(Some(cond)) => format!("exit.{}", lower(&cond)),
            Op::Branch(cond) => format!("branch.{}", lower(&cond)),
            Op::Call { only_if: Some(cond), .. } => format!("call.{}", lower(&cond)),
            Op::Call { .. } => "call".into(),
            Op::CallLoop(_) => "call_loop".into(),
            Op::CmpNullableClass => "cmp_nullable_class".into(),
            Op::CmpSubclass => "cmp_subclass".into(),
            Op::ToWord32 => "to_word32".into(),
            Op::Allocate => "allocate".into(),
            Op::WriteBarrier => "write_barrier".into(),
            Op::CopyBytes => "copy_bytes".into(),
            Op::Sum | Op::Imul | Op::Neg | Op::Not | Op::Lea | Op::Test | Op::Ucomis | Op::Switch => {
                sized(&lower(&self.op))
            }
        };
        let text = |arg: &Arg| match *arg {
            Arg::None => None,
            Arg::Operand(position) => Some(operands[usize::from(position)].clone()),
            Arg::Imm(value) => Some(value.to_string()),
            Arg::Mem(Address { base, index, shift, disp }) => {
                let base = match base {
                    Base::None => None,
                    Base::Operand(position) => Some(operands[usize::from(position)].clone()),
                    other => Some(lower(&other)),
                };
                let index = index.map(|position| format!("{}*{}", operands[usize::from(position)], 1 << shift));
                let terms: Vec<String> =
                    [base, index, (disp != 0).then(|| disp.to_string())].into_iter().flatten().collect();
                Some(format!("[{}]", terms.join(" + ")))
            }
        };
        (name, if self.args[0] == Arg::None { operands.to_vec() } else { self.args.iter().filter_map(text).collect() })
    }
}
