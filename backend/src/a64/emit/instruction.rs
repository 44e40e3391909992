//! Emits one instruction, which may be a short sequence.

use super::Emission;
use crate::a64::A64;
use crate::a64::encode::{Product, Transfer, Widening};
use crate::a64::inst::{Alu, Arg, Cond, Inst, Op, Otherwise, Shift};
use crate::a64::jump::Jump;
use crate::a64::regs::{CONTEXT, FLOAT_SCRATCH, FRAME, SCRATCH, TEMP, ZERO};
use crate::emit::Emit;
use crate::ir::{Item, Type};
use crate::mir::{Location, Reg};
use crate::select::{Address, Anchor};

/// The registers and the offset that an address adds up.
struct Terms {
    base: Option<Reg>,
    /// With its shift.
    index: Option<(Reg, u8)>,
    offset: i64,
}

impl Emission<'_> {
    fn register(&self, arg: Arg) -> Option<Reg> {
        if let Arg::Operand(position) | Arg::Shifted(position, ..) = arg {
            Some(self.reg(position))
        } else {
            None
        }
    }

    fn terms(&self, arg: Arg) -> Terms {
        let Arg::Mem(Address { anchor, base, index, shift, disp }) = arg else {
            unreachable!("the argument is memory")
        };
        let anchor = anchor.map(|anchor| if anchor == Anchor::Frame { FRAME } else { CONTEXT });
        Terms {
            base: anchor.or(base.map(|base| self.reg(base))),
            index: index.map(|index| (self.reg(index), shift)),
            offset: disp,
        }
    }

    pub(super) fn target_instruction(&mut self, Inst { op, ty, args }: Inst) {
        if op == Op::Fmadd {
            return self.fused_product(ty);
        }
        let regs @ [left, right, third] = args.map(|arg| self.register(arg).unwrap_or(ZERO));
        let result = if matches!(op, Op::Compare(_) | Op::Fcmp | Op::Store(_)) {
            ZERO
        } else {
            self.result()
        };
        match (op, args[1]) {
            (Op::Alu(alu) | Op::Compare(alu), Arg::Imm(value)) => {
                self.asm.alu_immediate(alu, ty, result, left, value)
            }
            (Op::Alu(alu) | Op::Compare(alu), Arg::Shifted(_, shift, count)) => {
                self.asm.alu_shifted(alu, ty, result, left, (right, shift, count))
            }
            (Op::Alu(alu) | Op::Compare(alu), _) => self.asm.alu(alu, ty, result, left, right),
            (Op::Shift(shift), Arg::Imm(count)) => {
                self.asm.shift_immediate(shift, ty, result, left, count as u32)
            }
            (Op::Shift(shift), _) => self.asm.shift(shift, ty, result, left, right),
            (Op::Extr, _) => {
                let Arg::Imm(lowest) = args[2] else { unreachable!("the position is a constant") };
                self.asm.extract_from_pair(ty, result, left, right, lowest as u32);
            }
            (Op::Bits(bits), _) => self.asm.bits(bits, ty, result, left),
            (Op::Popcount, _) => {
                self.asm.copy(ty, FLOAT_SCRATCH, left);
                self.asm.count_ones(FLOAT_SCRATCH);
                self.asm.copy(Type::I32, result, FLOAT_SCRATCH);
            }
            (Op::Select(cond, otherwise), _) => {
                self.asm.select(cond, ty, result, left, (otherwise, right))
            }
            (Op::Atomic(update), _) => self.atomic(update, ty, left, right),
            (Op::CompareAndSwap, _) => self.compare_and_swap(ty, left, right, third),
            (Op::Cvt { from, signed: true }, _) => self.asm.convert(ty, from, result, left),
            (Op::Cvt { from, signed: false }, _) => {
                self.asm.convert_unsigned(ty, from, result, left)
            }
            (Op::Fmadd, _) => unreachable!("it has been emitted"),
            (Op::Madd, _) => self.asm.multiply(Product::Madd, ty, result, regs),
            (Op::Msub, _) => self.asm.multiply(Product::Msub, ty, result, regs),
            (Op::MulHigh { signed }, _) => self.high_half(signed, ty, result, regs),
            (Op::MulChecked, _) => self.checked_product(ty, result, regs),
            (Op::Divide { signed }, _) => self.asm.divide(signed, ty, result, left, right),
            (Op::Extend(item), _) => self.asm.extend(item, ty, result, left),
            (Op::Address, _) => self.address(result, args[0]),
            (Op::Load(item), _) if item.is_narrow() && item.is_signed() => {
                self.access(Transfer::LoadSigned, item, result, args[0])
            }
            (Op::Load(item), _) => self.access(Transfer::Load, item, result, args[0]),
            (Op::Store(item), _) => self.access(Transfer::Store, item, right, args[0]),
            (Op::Float(float), second) => {
                self.asm.float(float, ty, result, left, self.register(second))
            }
            (Op::Fcmp, second) => self.asm.fcmp(ty, left, self.register(second)),
            (Op::Convert(_), _) if ty.is_int() => self.float_to_int(result, left),
            (Op::Convert(from), _) => self.asm.convert(ty, from, result, left),
            (Op::ToWord32, _) => self.float_to_word32(result, left),
        }
    }

    fn fused_product(&mut self, ty: Type) {
        let addend = self.location(2).reg().unwrap_or_else(|| {
            A64::copy(self, ty, Location::Reg(FLOAT_SCRATCH), self.location(2));
            FLOAT_SCRATCH
        });
        self.asm.fmadd(ty, self.result(), [self.reg(0), self.reg(1), addend]);
    }

    fn access(&mut self, transfer: Transfer, item: Item, reg: Reg, place: Arg) {
        let Terms { base, index, offset } = self.terms(place);
        let mode = self.asm.mode(item.size(), base, index, offset);
        self.asm.transfer(transfer, item.size(), reg, mode);
    }

    fn address(&mut self, result: Reg, place: Arg) {
        let Terms { base: mut sum, index, offset } = self.terms(place);
        if let Some((index, shift)) = index {
            self.asm.alu_shifted(
                Alu::Add,
                Type::I64,
                result,
                sum.unwrap_or(ZERO),
                (index, Shift::Lsl, shift),
            );
            sum = Some(result);
        }
        match sum {
            None => self.asm.constant(result, offset as u64),
            Some(sum) if sum == result && offset == 0 => {}
            Some(sum) => self.asm.alu_constant(Alu::Add, Type::I64, result, sum, offset),
        }
    }

    fn high_half(&mut self, signed: bool, ty: Type, result: Reg, factors: [Reg; 3]) {
        let (high, long) = if signed {
            (Product::SignedHigh, Product::SignedLong)
        } else {
            (Product::UnsignedHigh, Product::UnsignedLong)
        };
        if ty == Type::I64 {
            return self.asm.multiply(high, ty, result, factors);
        }
        self.asm.multiply(long, Type::I64, result, factors);
        self.asm.shift_immediate(Shift::Lsr, Type::I64, result, result, 32);
    }

    /// The product fits if its high half only repeats the sign of its low half.
    fn checked_product(&mut self, ty: Type, result: Reg, factors: [Reg; 3]) {
        if ty == Type::I64 {
            self.asm.multiply(Product::SignedHigh, ty, TEMP, factors);
            self.asm.multiply(Product::Madd, ty, result, factors);
            self.asm.alu_shifted(Alu::Subs, ty, ZERO, TEMP, (result, Shift::Asr, 63));
        } else {
            self.asm.multiply(Product::SignedLong, Type::I64, TEMP, factors);
            self.asm.alu_widened(Alu::Subs, ZERO, TEMP, TEMP, Widening::SignedWord);
            self.asm.copy(ty, result, TEMP);
        }
    }

    /// The hardware gives 0 for a NaN and MAX for what is too large, where the IR wants MIN.
    fn float_to_int(&mut self, result: Reg, value: Reg) {
        const OVERFLOW_FLAG: u32 = 1;
        self.asm.convert(Type::I64, Type::F64, result, value);
        self.asm.fcmp(Type::F64, value, Some(value));
        self.asm.add_for_flags_if(Cond::Vc, result, 1, OVERFLOW_FLAG);
        self.asm.constant(TEMP, i64::MIN as u64);
        self.asm.select(Cond::Vs, Type::I64, result, TEMP, (Otherwise::Keep, result));
    }

    /// Past the range of the hardware's conversion, the low bits come from shifting the mantissa.
    fn float_to_word32(&mut self, result: Reg, value: Reg) {
        const EXPONENT_OF_UNITS: i64 = 1075;
        const MANTISSA_BITS: u32 = 52;
        let bits = SCRATCH;
        let count = TEMP;
        let done = self.asm.new_label();
        self.asm.convert(Type::I64, Type::F64, result, value);
        self.asm.copy(Type::I64, bits, value);
        self.asm.extract(count, bits, MANTISSA_BITS, 11);
        self.asm.alu_immediate(Alu::Sub, Type::I64, count, count, EXPONENT_OF_UNITS);
        self.asm.compare_constant(Type::I64, count, (63 - MANTISSA_BITS).into());
        self.asm.jump(Jump::on_flags(Cond::Lt), done);
        self.asm.shift(Shift::Lsl, Type::I32, result, bits, count);
        self.asm.compare_constant(Type::I64, count, 32);
        self.asm.select(Cond::Lt, Type::I64, result, result, (Otherwise::Keep, ZERO));
        self.asm.compare_constant(Type::I64, bits, 0);
        self.asm.select(Cond::Ge, Type::I64, result, result, (Otherwise::Negate, result));
        self.asm.bind(done);
        self.asm.copy(Type::I32, result, result);
    }
}
