//! Emits one instruction, which may be a short sequence.

use super::Emission;
use crate::faults::{Fault, planted};
use crate::ir::Type;
use crate::mir::Reg;
use crate::select::{Address, Anchor};
use crate::x64::encode::{Rm, Unary};
use crate::x64::inst::{Alu, Arg, Cond, Inst, Op, Shift, Sse};
use crate::x64::regs::{RAX, RBP, RCX, RDX, SCRATCH};

impl Emission<'_> {
    fn register(&self, arg: Arg) -> Reg {
        let Arg::Operand(position) = arg else { unreachable!("the argument is an operand") };
        self.reg(position)
    }

    /// A register or memory argument. For any other, the result means nothing.
    #[inline]
    fn arg(&mut self, arg: Arg) -> Rm {
        match arg {
            Arg::Operand(position) => self.rm(self.location(position)),
            Arg::Mem(address) => self.address(address),
            Arg::None | Arg::Imm(_) => Rm::Reg(SCRATCH),
        }
    }

    /// A wide displacement takes the scratch register.
    fn address(&mut self, Address { anchor, base, index, shift, disp }: Address) -> Rm {
        let base = base.map(|base| self.reg(base));
        let index = index.map(|index| self.reg(index));
        let base = match anchor {
            Some(Anchor::Context) => return self.context(disp as u64),
            Some(Anchor::Frame) => Some(RBP),
            None => base,
        };
        let is_cut = planted(Fault::DispOver32) && base.is_some() && index.is_some();
        if i32::try_from(disp).is_ok() || is_cut {
            return Rm::Mem { base, index, shift, disp: disp as i32 };
        }
        self.asm.constant(SCRATCH, disp as u64);
        match (base, index) {
            (Some(base), None) => return Rm::indexed(SCRATCH, base, 0),
            (Some(base), Some(_)) => {
                self.asm.lea(Type::I64, SCRATCH, Rm::indexed(SCRATCH, base, 0))
            }
            (None, _) => {}
        }
        Rm::Mem { base: Some(SCRATCH), index, shift, disp: 0 }
    }

    pub(super) fn target_instruction(&mut self, Inst { op, ty, args: [first, second] }: Inst) {
        let immediate = if let Arg::Imm(value) = second { Some(value) } else { None };
        // At most one argument is in memory, so resolving both takes the scratch register once.
        let left = self.arg(first);
        let right = self.arg(second);
        match (op, immediate) {
            (Op::Alu(alu), Some(value)) => self.asm.alu_immediate(alu, ty, left, value),
            (Op::Alu(alu), None) => self.asm.alu(alu, ty, self.register(first), right),
            (Op::Sum, _) => self.sum(ty, self.register(first), second),
            (Op::Imul, Some(factor)) => self.asm.imul_immediate(ty, self.result(), left, factor),
            (Op::Imul, None) => self.asm.imul(ty, self.result(), right),
            (Op::Neg, _) => self.asm.unary(Unary::Neg, ty, left),
            (Op::Not, _) => self.asm.unary(Unary::Not, ty, left),
            (Op::Shift(shift), count) => {
                self.asm.shift(shift, ty, self.result(), count.map(|count| count as u8))
            }
            (Op::ShiftFree(shift), _) => {
                self.asm.shift_free(shift, ty, self.result(), left, self.register(second))
            }
            (Op::MulHigh { signed }, _) => {
                self.asm.unary(if signed { Unary::Imul } else { Unary::Mul }, ty, right)
            }
            (Op::Divide { signed, remainder, check_zero, check_minus_one }, _) => {
                self.divide(
                    ty,
                    self.register(second),
                    signed,
                    remainder,
                    [check_zero, check_minus_one],
                );
            }
            (Op::Lea, _) => self.asm.lea(ty, self.result(), left),
            (Op::Load(item), _) => self.asm.load(item, ty, self.result(), left),
            (Op::Store(item), Some(value)) => self.asm.store_immediate(item.size(), left, value),
            (Op::Store(item), None) => self.asm.store(item.size(), left, self.register(second)),
            (Op::Test, Some(mask)) => self.asm.test_immediate(ty, left, mask),
            (Op::Test, None) => self.asm.test(ty, left, self.register(second)),
            (Op::MoveIf(cond), _) => self.asm.move_if(cond, ty, self.result(), right),
            (Op::Sse(sse), _) => {
                self.asm.sse(sse, ty, self.result(), if sse == Sse::Sqrt { left } else { right })
            }
            (Op::Ucomis, _) => self.asm.ucomis(ty, self.register(first), right),
            (Op::Convert(from), _) => {
                // The conversion keeps the register's upper bits, and would wait for whatever wrote
                // them.
                if from.is_int() {
                    self.asm.sse(Sse::Xor, ty, self.result(), self.result().into());
                }
                self.asm.convert(ty, from, self.result(), left);
            }
            (Op::ToWord32, _) => self.float_to_word32(self.result(), self.register(first)),
        }
    }

    fn sum(&mut self, ty: Type, left: Reg, right: Arg) {
        let result = self.result();
        match right {
            Arg::Imm(value) if result == left => {
                self.asm.alu_immediate(Alu::Add, ty, result.into(), value)
            }
            Arg::Imm(value) => self.asm.lea(ty, result, Rm::at(left, value)),
            _ if result == left => self.asm.alu(Alu::Add, ty, result, self.register(right).into()),
            _ => self.asm.lea(ty, result, Rm::indexed(left, self.register(right), 0)),
        }
    }

    /// The hardware traps on 0 and on MIN / -1, so those divisors get their answers without it.
    fn divide(&mut self, ty: Type, divisor: Reg, signed: bool, remainder: bool, checks: [bool; 2]) {
        let done = self.asm.new_label();
        for (special, _) in [0, -1].into_iter().zip(checks).filter(|&(_, checked)| checked) {
            let ordinary = self.asm.new_label();
            self.asm.alu_immediate(Alu::Cmp, ty, divisor.into(), special);
            self.asm.jump(Some(Cond::Ne), ordinary);
            match (special, remainder) {
                (0, true) => self.asm.copy(ty, RDX, RAX.into()),
                (0, false) => self.asm.constant(RAX, 0),
                (_, true) => self.asm.constant(RDX, 0),
                (_, false) => self.asm.unary(Unary::Neg, ty, RAX.into()),
            }
            self.asm.jump(None, done);
            self.asm.bind(ordinary);
        }
        if signed {
            self.asm.extend_dividend(ty);
        } else {
            self.asm.alu(Alu::Xor, Type::I32, RDX, RDX.into());
        }
        self.asm.unary(if signed { Unary::Idiv } else { Unary::Div }, ty, divisor.into());
        self.asm.bind(done);
    }

    /// Past the range of the hardware's conversion, the low bits come from shifting the mantissa.
    fn float_to_word32(&mut self, result: Reg, value: Reg) {
        const EXPONENT_OF_UNITS: i32 = 1075;
        let done = self.asm.new_label();
        self.asm.convert(Type::I64, Type::F64, result, value.into());
        // Subtracting 1 overflows from MIN alone, which is what a failed conversion gives.
        self.asm.alu_immediate(Alu::Cmp, Type::I64, result.into(), 1);
        self.asm.jump(Some(Cond::No), done);
        self.asm.copy(Type::I64, SCRATCH, value.into());
        self.asm.lea(Type::I64, RCX, Rm::indexed(SCRATCH, SCRATCH, 0));
        self.asm.shift(Shift::Shr, Type::I64, RCX, Some(53));
        self.asm.alu_immediate(Alu::Sub, Type::I32, RCX.into(), EXPONENT_OF_UNITS);
        self.asm.alu_immediate(Alu::Cmp, Type::I32, RCX.into(), 32);
        self.asm.jump(Some(Cond::Ae), done);
        self.asm.copy(Type::I32, result, SCRATCH.into());
        self.asm.shift(Shift::Shl, Type::I32, result, None);
        self.asm.shift(Shift::Sar, Type::I64, SCRATCH, Some(63));
        self.asm.alu(Alu::Xor, Type::I32, result, SCRATCH.into());
        self.asm.alu(Alu::Sub, Type::I32, result, SCRATCH.into());
        self.asm.bind(done);
        self.asm.copy(Type::I32, result, result.into());
    }
}
