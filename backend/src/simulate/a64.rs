//! What AArch64's computing instructions do to their operands and to the flags.

use std::cmp::Ordering;

use super::step::{extremum, from_pair, int_to_float};
use super::{Flags, Step, Stop, extended, float, float_bits, float_to_int, float_to_word32};
use crate::a64::inst::{Alu, Arg, Bits, Cond, Float, Inst, Op, Otherwise, Shift};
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
            (Op::Extr, _) => from_pair(ty, a, b, c as u32),
            (Op::Bits(Bits::Rbit), _) => a.reverse_bits() >> (64 - ty.bits()),
            (Op::Bits(Bits::Rev), _) => a.swap_bytes() >> (64 - ty.bits()),
            (Op::Bits(Bits::Clz), _) => ((a & ty.mask()).leading_zeros() + ty.bits() - 64).into(),
            (Op::Popcount, _) => (a & ty.mask()).count_ones().into(),
            (Op::Select(cond, _), _) if cond.holds(step)? => a,
            (Op::Select(_, Otherwise::Keep), _) => b,
            (Op::Select(_, Otherwise::Increment), _) => b.wrapping_add(1),
            (Op::Select(_, Otherwise::Invert), _) => !b,
            (Op::Select(_, Otherwise::Negate), _) => b.wrapping_neg(),
            (Op::Atomic(update), _) => step.update(update, ty, a, b)?,
            (Op::CompareAndSwap, _) => step.compare_and_swap(ty, a, b, c)?,
            (Op::Fmadd, _) => fused_product(ty, [a, b, c]),
            (Op::Cvt { from, signed }, _) => convert(from, ty, signed, a),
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
        Shift::Ror => from_pair(ty, value, value, count as u32),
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
        Float::Min | Float::Max => extremum(op == Float::Max, x, y),
        Float::Rintn => x.round_ties_even(),
        Float::Rintp => x.ceil(),
        Float::Rintm => x.floor(),
        Float::Rintz => x.trunc(),
        Float::Add => x + y,
        Float::Sub => x - y,
        Float::Mul => x * y,
        Float::Div => x / y,
    };
    float_bits(ty, value)
}

fn fused_product(ty: Type, operands: [u64; 3]) -> u64 {
    if ty == Type::F32 {
        let [x, y, addend] = operands.map(|bits| f32::from_bits(bits as u32));
        x.mul_add(y, addend).to_bits().into()
    } else {
        let [x, y, addend] = operands.map(f64::from_bits);
        x.mul_add(y, addend).to_bits()
    }
}

fn convert(from: Type, to: Type, is_signed: bool, bits: u64) -> u64 {
    if from.is_int() {
        return int_to_float(to, if is_signed { signed(from, bits) } else { bits.into() });
    }
    let lowest = if is_signed { -1 << (to.bits() - 1) } else { 0 };
    (float(from, bits) as i128).clamp(lowest, lowest + i128::from(to.mask())) as u64
}
