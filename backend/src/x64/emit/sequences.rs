//! The selected instructions that take several of the machine's, often with a branch inside.

use super::Emission;
use crate::faults::{Fault, planted};
use crate::ir::Type;
use crate::mir::Reg;
use crate::select::{Condition, Update};
use crate::x64::encode::{Rm, Unary};
use crate::x64::inst::{Alu, Cond, Shift, Sse};
use crate::x64::regs::{RAX, RCX, RDX, SCRATCH};

impl Emission<'_> {
    /// The hardware traps on 0 and on MIN / -1, so those divisors get their answers without it.
    pub(super) fn divide(
        &mut self,
        ty: Type,
        divisor: Reg,
        signed: bool,
        remainder: bool,
        checks: [bool; 2],
    ) {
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
    pub(super) fn float_to_word32(&mut self, result: Reg, value: Reg) {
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

    pub(super) fn move_if(&mut self, cond: Cond, ty: Type, from: Rm) {
        let result = self.result();
        if ty.is_float() {
            let done = self.asm.new_label();
            self.jump_by_parts(cond.negated(), |this, part| this.asm.jump(Some(part), done));
            self.asm.copy(ty, result, from);
            return self.asm.bind(done);
        }
        match cond {
            Cond::FloatEq => unreachable!("selection has exchanged the two values"),
            Cond::FloatNe => {
                self.asm.move_if(Cond::Ne, ty, result, from);
                if !planted(Fault::CmovNanParity) {
                    self.asm.move_if(Cond::P, ty, result, from);
                }
            }
            _ => self.asm.move_if(cond, ty, result, from),
        }
    }

    pub(super) fn bit_scan(&mut self, highest: bool, ty: Type, from: Rm, if_zero: Option<u8>) {
        let result = self.result();
        self.asm.bit_scan(highest, ty, result, from);
        if let Some(answer) = if_zero {
            self.asm.constant(SCRATCH, answer.into());
            self.asm.move_if(Cond::E, ty, result, SCRATCH.into());
        }
    }

    /// The hardware gives its second operand whenever the two are equal or unordered.
    pub(super) fn extremum(&mut self, max: bool, ty: Type, other: Reg) {
        let result = self.result();
        let [differ, unordered, done] = std::array::from_fn(|_| self.asm.new_label());
        self.asm.ucomis(ty, result, other.into());
        self.asm.jump(Some(Cond::Ne), differ);
        self.asm.jump(Some(Cond::P), unordered);
        // Equal numbers have the same bits, but for the sign of a zero.
        self.asm.sse(if max { Sse::And } else { Sse::Or }, ty, result, other.into());
        self.asm.jump(None, done);
        self.asm.bind(unordered);
        self.asm.sse(Sse::Add, ty, result, other.into());
        self.asm.jump(None, done);
        self.asm.bind(differ);
        self.asm.sse(if max { Sse::Max } else { Sse::Min }, ty, result, other.into());
        self.asm.bind(done);
    }

    /// A `cmpxchg` that fails loads `rax` again for the next try.
    pub(super) fn atomic_loop(&mut self, update: Update, ty: Type, memory: Rm, operand: Reg) {
        self.asm.copy(ty, RAX, memory);
        let again = self.asm.here();
        self.asm.copy(ty, SCRATCH, RAX.into());
        let mut replace_if = |cond: Cond| {
            self.asm.alu(Alu::Cmp, ty, operand, SCRATCH.into());
            self.asm.move_if(cond, ty, SCRATCH, operand.into());
        };
        match update {
            Update::Min => replace_if(Cond::L),
            Update::Max => replace_if(Cond::G),
            Update::Umin => replace_if(Cond::B),
            Update::Umax => replace_if(Cond::A),
            Update::And | Update::Nand => self.asm.alu(Alu::And, ty, SCRATCH, operand.into()),
            Update::Or => self.asm.alu(Alu::Or, ty, SCRATCH, operand.into()),
            Update::Xor => self.asm.alu(Alu::Xor, ty, SCRATCH, operand.into()),
            Update::Add | Update::Sub | Update::Swap => unreachable!("{update:?} needs no loop"),
        }
        if update == Update::Nand {
            self.asm.unary(Unary::Not, ty, SCRATCH.into());
        }
        self.asm.locked_compare_exchange(ty, memory, SCRATCH);
        self.asm.jump(Some(Cond::Ne), again);
    }
}
