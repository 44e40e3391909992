//! Emits one selected instruction.

use super::Emission;
use crate::faults::{Fault, planted};
use crate::ir::Type;
use crate::mir::Reg;
use crate::select::{Address, Anchor};
use crate::x64::encode::{Rm, Unary};
use crate::x64::inst::{Alu, Arg, Inst, Op, Sse};
use crate::x64::regs::{RBP, SCRATCH};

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
            (Op::MoveIf(cond), _) => self.move_if(cond, ty, right),
            (Op::DoubleShift { left, count }, _) => {
                self.asm.double_shift(left, ty, self.result(), self.register(second), count)
            }
            (Op::Count(count), _) => self.asm.count_bits(count, ty, self.result(), left),
            (Op::BitScan { highest, if_zero }, _) => self.bit_scan(highest, ty, left, if_zero),
            (Op::ByteSwap, _) => self.asm.byte_swap(ty, self.result()),
            (Op::Exchange { adds: true }, _) => {
                self.asm.locked_exchange_and_add(ty, right, self.result())
            }
            (Op::Exchange { adds: false }, _) => self.asm.exchange(ty, right, self.result()),
            (Op::Locked(alu), _) => self.asm.locked_alu(alu, ty, left, self.register(second)),
            (Op::AtomicLoop(update), _) => {
                self.atomic_loop(update, ty, left, self.register(second))
            }
            (Op::CompareExchange, _) => {
                self.asm.locked_compare_exchange(ty, left, self.register(second))
            }
            (Op::Extremum { max }, _) => self.extremum(max, ty, self.register(second)),
            (Op::Round(rounding), _) => {
                self.asm.round(rounding, ty, self.result(), self.register(first))
            }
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
}
