//! What AArch64's computing instructions do to their operands and to the flags.

use std::cmp::Ordering;

use super::{Flags, Step, Stop, extended, float, float_bits, float_to_int, float_to_word32};
use crate::a64::inst::{Alu, Arg, Cond, Float, Inst, Op, Shift};
use crate::ir::{Const, Type};

impl Cond {
    pub(crate) fn holds(self, step: &Step<'_, '_>) -> Result<bool, Stop> {
        Ok(match self {
            Cond::Zero | Cond::NonZero => (step.operand(0) == 0) == (self == Cond::Zero),
            Cond::BitClear(bit) => step.operand(0) >> bit & 1 == 0,
            Cond::BitSet(bit) => step.operand(0) >> bit & 1 == 1,
            _ => {
                let Flags { zero, sign, carry, overflow, .. } = step.kept_flags()?;
                let pairs = [
                    zero,
                    carry,
                    sign,
                    overflow,
                    carry && !zero,
                    sign == overflow,
                    sign == overflow && !zero,
                ];
                pairs[self.number() as usize / 2] != (self.number() % 2 == 1)
            }
        })
    }
}

impl Inst {
    /// Gives the result, which means nothing if the instruction defines none.
    pub(crate) fn simulate(self, step: &mut Step<'_, '_>) -> Result<u64, Stop> {
        let Inst { op, ty, args } = self;
        let [a, b, c] = args.map(|arg| match arg {
            Arg::None | Arg::Zero => 0,
            Arg::Imm(value) => value as u64,
            Arg::Operand(position) => step.operand(position),
            Arg::Shifted(position, shift, count) => {
                shifted(shift, ty, step.operand(position), count.into())
            }
            Arg::Mem(address) => step.address(address),
        });
        let x = signed(ty, a);
        let y = signed(ty, b);
        Ok(match (op, args) {
            (Op::Alu(alu) | Op::Compare(alu), [Arg::Zero, Arg::Imm(_), _]) if !alu.is_logical() => {
                return Err(Stop::ReadsStackPointer);
            }
            (Op::Alu(alu) | Op::Compare(alu), _) => {
                compute(alu, ty, a & ty.mask(), b & ty.mask(), step.flags)
            }
            (Op::Shift(shift), _) => shifted(shift, ty, a, b),
            (Op::Madd, _) => c.wrapping_add(a.wrapping_mul(b)),
            (Op::Msub, _) => c.wrapping_sub(a.wrapping_mul(b)),
            (Op::MulHigh { signed: true }, _) => ((x * y) >> ty.bits()) as u64,
            (Op::MulHigh { signed: false }, _) => {
                ((u128::from(a) * u128::from(b)) >> ty.bits()) as u64
            }
            (Op::MulChecked, _) => {
                *step.flags =
                    Some(Flags { zero: signed(ty, (x * y) as u64) == x * y, ..Flags::default() });
                (x * y) as u64
            }
            (Op::Divide { signed: true }, _) => x.checked_div(y).unwrap_or(0) as u64,
            (Op::Divide { signed: false }, _) => a.checked_div(b).unwrap_or(0),
            (Op::Extend(item), _) => extended(item, a),
            (Op::Load(item), [Arg::Mem(address), ..]) => {
                extended(item, step.load(address, item.size())?)
            }
            (Op::Load(_) | Op::Address, _) => a,
            (Op::Store(item), _) => step.host.store(a, item.size(), b).map(|()| 0)?,
            (Op::Float(op), _) => compute_float(op, ty, a, b),
            (Op::Fcmp, _) => {
                let order = float(ty, a).partial_cmp(&float(ty, b));
                let less = order == Some(Ordering::Less);
                *step.flags = Some(Flags {
                    zero: order == Some(Ordering::Equal),
                    sign: less,
                    carry: !less,
                    overflow: order.is_none(),
                    unordered: false,
                });
                0
            }
            (Op::Convert(Type::I64), _) => float_bits(ty, a as i64 as f64),
            (Op::Convert(from), _) if ty.is_float() => float_bits(ty, float(from, a)),
            (Op::Convert(from), _) => float_to_int(float(from, a)),
            (Op::ToWord32, _) => float_to_word32(a),
        })
    }
}

fn signed(ty: Type, bits: u64) -> i128 {
    Const::new(ty, bits).signed().into()
}

fn shifted(shift: Shift, ty: Type, value: u64, count: u64) -> u64 {
    let count = count % u64::from(ty.bits());
    match shift {
        Shift::Lsl => value << count,
        Shift::Lsr => (value & ty.mask()) >> count,
        Shift::Asr => (signed(ty, value) >> count) as u64,
    }
}

fn compute(alu: Alu, ty: Type, a: u64, b: u64, flags: &mut Option<Flags>) -> u64 {
    let logical = |bits: u64| (signed(ty, bits), false);
    let (exact, carry) = match alu {
        Alu::Add | Alu::Adds => (signed(ty, a) + signed(ty, b), a.wrapping_add(b) & ty.mask() < a),
        // The carry is set where x86 would clear it: when nothing is borrowed.
        Alu::Sub | Alu::Subs => (signed(ty, a) - signed(ty, b), a >= b),
        Alu::And | Alu::Ands => logical(a & b),
        Alu::Orr => logical(a | b),
        Alu::Eor => logical(a ^ b),
        Alu::Bic => logical(a & !b),
        Alu::Orn => logical(a | !b),
        Alu::Eon => logical(a ^ !b),
    };
    if matches!(alu, Alu::Adds | Alu::Subs | Alu::Ands) {
        let result = signed(ty, exact as u64);
        *flags = Some(Flags {
            zero: result == 0,
            sign: result < 0,
            carry,
            overflow: result != exact,
            unordered: false,
        });
    }
    exact as u64
}

fn compute_float(op: Float, ty: Type, a: u64, b: u64) -> u64 {
    let x = float(ty, a);
    let y = float(ty, b);
    let sign = 1 << (ty.bits() - 1);
    let value = match op {
        Float::Abs => return a & !sign,
        Float::Neg => return a ^ sign,
        Float::Sqrt => x.sqrt(),
        Float::Add => x + y,
        Float::Sub => x - y,
        Float::Mul => x * y,
        Float::Div => x / y,
    };
    float_bits(ty, value)
}
