//! Emits one instruction, which may be a short sequence.

use super::{Cold, Emission};
use crate::faults::Fault;
use crate::ir::layout::{FLAGS_OFFSET, NEEDS_BARRIER};
use crate::ir::{Item, Type};
use crate::mir::{Location, Reg, Role};
use crate::runtime::context;
use crate::select::Kind;
use crate::x64::assembler::Target;
use crate::x64::encode::{Rm, Unary};
use crate::x64::inst::{Address, Alu, Arg, Base, Cond, Inst, Op, Shift, Sse};
use crate::x64::regs::{RAX, RBP, RCX, RDX, SCRATCH};

impl Emission<'_> {
    fn location(&self, position: u8) -> Location {
        self.input.allocation.locations
            [self.input.selected.code.insts[self.inst].operands.start as usize + usize::from(position)]
    }

    fn reg(&self, arg: Arg) -> Reg {
        let Arg::Operand(position) = arg else { unreachable!("the argument is an operand") };
        self.location(position).reg().expect("the operand is in a register")
    }

    fn with_role(&self, role: Role) -> Reg {
        let position = self.input.selected.code.operands_of(self.inst).iter().position(|operand| operand.role == role);
        self.reg(Arg::Operand(position.expect("the instruction has such an operand") as u8))
    }

    fn result(&self) -> Reg {
        self.with_role(Role::Def)
    }

    /// A register or memory argument. A wide displacement takes the scratch register.
    fn arg(&mut self, arg: Arg) -> Rm {
        let Address { base, index, shift, disp } = match arg {
            Arg::Operand(position) => return self.rm(self.location(position)),
            Arg::Mem(address) => address,
            Arg::None | Arg::Imm(_) => unreachable!("the argument is a register or memory"),
        };
        let index = index.map(|position| self.reg(Arg::Operand(position)));
        let base = match base {
            Base::Context => return self.context(disp as u64),
            Base::Frame => Some(RBP),
            Base::None => None,
            Base::Operand(position) => Some(self.reg(Arg::Operand(position))),
        };
        if i32::try_from(disp).is_ok() || (base.is_some() && index.is_some() && self.asm.faults.has(Fault::DispOver32))
        {
            return Rm::Mem { base, index, shift, disp: disp as i32 };
        }
        self.asm.constant(SCRATCH, disp as u64);
        match (base, index) {
            (Some(base), None) => return Rm::indexed(SCRATCH, base, 0),
            (Some(base), Some(_)) => self.asm.lea(Type::I64, SCRATCH, Rm::indexed(SCRATCH, base, 0)),
            (None, _) => {}
        }
        Rm::Mem { base: Some(SCRATCH), index, shift, disp: 0 }
    }

    pub(super) fn instruction(&mut self) {
        match self.input.selected.kinds[self.inst] {
            Kind::Params => self.count_entry_or_label(),
            Kind::Keep => {}
            Kind::Goto => self.goto(0),
            Kind::Jump(label) => self.jump_to_other_unit(label),
            Kind::Return => self.leave_directly(),
            Kind::Invalidation => self.invalidation_point(),
            Kind::Finish => {
                let site = self.out.add_site(self.input, self.inst);
                self.leave_by_table(site);
            }
            Kind::Copy => {
                let code = &self.input.selected.code;
                self.copy(code.ty(code.operands_of(self.inst)[1].vreg), self.result(), self.location(0));
            }
            Kind::Target(inst) => self.target_instruction(inst),
        }
    }

    fn target_instruction(&mut self, Inst { op, ty, args: [first, second] }: Inst) {
        let immediate = if let Arg::Imm(value) = second { Some(value) } else { None };
        // At most one argument is in memory, so resolving both takes the scratch register once.
        let [left, right] = [first, second]
            .map(|arg| if matches!(arg, Arg::None | Arg::Imm(_)) { Rm::Reg(SCRATCH) } else { self.arg(arg) });
        match (op, immediate) {
            (Op::Alu(alu), Some(value)) => self.asm.alu_immediate(alu, ty, left, value),
            (Op::Alu(alu), None) => self.asm.alu(alu, ty, self.reg(first), right),
            (Op::Sum, _) => self.sum(ty, self.reg(first), second),
            (Op::Imul, Some(factor)) => self.asm.imul_immediate(ty, self.result(), left, factor),
            (Op::Imul, None) => self.asm.imul(ty, self.result(), right),
            (Op::Neg, _) => self.asm.unary(Unary::Neg, ty, left),
            (Op::Not, _) => self.asm.unary(Unary::Not, ty, left),
            (Op::Shift(shift), count) => self.asm.shift(shift, ty, self.result(), count.map(|count| count as u8)),
            (Op::ShiftFree(shift), _) => self.asm.shift_free(shift, ty, self.result(), left, self.reg(second)),
            (Op::MulHigh { signed }, _) => self.asm.unary(if signed { Unary::Imul } else { Unary::Mul }, ty, right),
            (Op::Divide { signed, remainder, check_zero, check_minus_one }, _) => {
                self.divide(ty, self.reg(second), signed, remainder, [check_zero, check_minus_one]);
            }
            (Op::Lea, _) => self.asm.lea(ty, self.result(), left),
            (Op::Load(item), _) => self.asm.load(item, ty, self.result(), left),
            (Op::Store(item), Some(value)) => self.asm.store_immediate(item.size(), left, value),
            (Op::Store(item), None) => self.asm.store(item.size(), left, self.reg(second)),
            (Op::Test, Some(mask)) => self.asm.test_immediate(ty, left, mask),
            (Op::Test, None) => self.asm.test(ty, left, self.reg(second)),
            (Op::CmpNullableClass, class) => {
                self.compare_nullable_class(self.reg(first), class.expect("the class is an immediate"))
            }
            (Op::CmpSubclass, class) => {
                self.compare_subclass(self.reg(first), class.expect("the class is an immediate"))
            }
            (Op::Set(cond), _) => self.set(cond, self.result()),
            (Op::MoveIf(cond), _) => self.asm.move_if(cond, ty, self.result(), right),
            (Op::Sse(sse), _) => self.asm.sse(sse, ty, self.result(), if sse == Sse::Sqrt { left } else { right }),
            (Op::Ucomis, _) => self.asm.ucomis(ty, self.reg(first), right),
            (Op::Convert(from), _) => {
                // The conversion keeps the register's upper bits, and would wait for whatever wrote them.
                if from.is_int() {
                    self.asm.sse(Sse::Xor, ty, self.result(), self.result().into());
                }
                self.asm.convert(ty, from, self.result(), left);
            }
            (Op::ToWord32, _) => self.float_to_word32(self.result(), self.reg(first)),
            (Op::Guard(cond), _) => self.guard(cond),
            (Op::Branch(cond), _) => self.branch(cond),
            (Op::Switch, _) => self.switch(ty, self.reg(first), self.with_role(Role::Temp)),
            (Op::Call { address, stack_words, callee_pops, only_if, .. }, _) => {
                self.call(address, if callee_pops { stack_words } else { 0 }, only_if)
            }
            (Op::CallLoop(id), _) => self.call_loop(id),
            (Op::Allocate, _) => {
                self.allocate(self.result(), if let Arg::Imm(size) = first { Ok(size) } else { Err(self.reg(first)) })
            }
            (Op::WriteBarrier, _) => self.write_barrier(self.reg(first)),
            (Op::CopyBytes, _) => self.asm.copy_bytes(),
        }
    }

    fn sum(&mut self, ty: Type, left: Reg, right: Arg) {
        let result = self.result();
        match right {
            Arg::Imm(value) if result == left => self.asm.alu_immediate(Alu::Add, ty, result.into(), value),
            Arg::Imm(value) => self.asm.lea(ty, result, Rm::at(left, value)),
            _ if result == left => self.asm.alu(Alu::Add, ty, result, self.reg(right).into()),
            _ => self.asm.lea(ty, result, Rm::indexed(left, self.reg(right), 0)),
        }
    }

    fn set(&mut self, cond: Cond, result: Reg) {
        let (first, parity) = match cond {
            Cond::FloatEq => (Cond::E, Some((Cond::Np, Alu::And))),
            Cond::FloatNe => (Cond::Ne, Some((Cond::P, Alu::Or))),
            _ => (cond, None),
        };
        self.asm.set(first, result);
        if let Some((second, combine)) = parity {
            self.asm.set(second, SCRATCH);
            self.asm.alu(combine, Type::I32, result, SCRATCH.into());
        }
        self.asm.load(Item::U8, Type::I64, result, result.into());
    }

    /// The hardware traps on 0 and on MIN / -1, so those divisors get their answers without it.
    fn divide(&mut self, ty: Type, divisor: Reg, signed: bool, remainder: bool, checks: [bool; 2]) {
        let done = self.asm.new_label();
        for (special, _) in [0, -1].into_iter().zip(checks).filter(|&(_, checked)| checked) {
            let ordinary = self.asm.new_label();
            self.asm.alu_immediate(Alu::Cmp, ty, divisor.into(), special);
            self.asm.jump_if(Cond::Ne, ordinary);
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
        self.asm.jump_if(Cond::No, done);
        self.asm.copy(Type::I64, SCRATCH, value.into());
        self.asm.lea(Type::I64, RCX, Rm::indexed(SCRATCH, SCRATCH, 0));
        self.asm.shift(Shift::Shr, Type::I64, RCX, Some(53));
        self.asm.alu_immediate(Alu::Sub, Type::I32, RCX.into(), EXPONENT_OF_UNITS);
        self.asm.alu_immediate(Alu::Cmp, Type::I32, RCX.into(), 32);
        self.asm.jump_if(Cond::Ae, done);
        self.asm.copy(Type::I32, result, SCRATCH.into());
        self.asm.shift(Shift::Shl, Type::I32, result, None);
        self.asm.shift(Shift::Sar, Type::I64, SCRATCH, Some(63));
        self.asm.alu(Alu::Xor, Type::I32, result, SCRATCH.into());
        self.asm.alu(Alu::Sub, Type::I32, result, SCRATCH.into());
        self.asm.bind(done);
        self.asm.copy(Type::I32, result, result.into());
    }

    fn compare_nullable_class(&mut self, object: Reg, class: i32) {
        let done = self.asm.new_label();
        // Null is below 1, which also leaves "not equal" in the flags.
        self.asm.alu_immediate(Alu::Cmp, Type::I64, object.into(), 1);
        self.asm.jump_if(Cond::B, done);
        self.asm.alu_immediate(Alu::Cmp, Type::I32, Rm::at(object, 0), class);
        self.asm.bind(done);
    }

    /// A parent has a lower number than its extensions, so the walk up stops at or below `class`.
    fn compare_subclass(&mut self, object: Reg, class: i32) {
        let (current, done) = (self.with_role(Role::Temp), self.asm.new_label());
        self.asm.copy(Type::I32, current, Rm::at(object, 0));
        self.asm.lea(Type::I64, SCRATCH, Rm::Rip(Target::Absolute(self.input.shared.parents)));
        let again = self.asm.here();
        self.asm.alu_immediate(Alu::Cmp, Type::I32, current.into(), class);
        self.asm.jump_if(Cond::Be, done);
        self.asm.copy(Type::I32, current, Rm::indexed(SCRATCH, current, 2));
        self.asm.jump(None, again);
        self.asm.bind(done);
    }

    /// The result is written last, since until then its register may be one of the roots.
    fn allocate(&mut self, result: Reg, size: Result<i32, Reg>) {
        let (site, resume) = (self.out.add_site(self.input, self.inst), self.asm.new_label());
        let (top, limit) = (self.context(context::NURSERY_TOP), self.context(context::NURSERY_LIMIT));
        let slow = self.out_of_line(Cold::Allocate { site, result, size, resume });
        self.asm.copy(Type::I64, SCRATCH, top);
        self.asm.lea(
            Type::I64,
            SCRATCH,
            size.map_or_else(|reg| Rm::indexed(SCRATCH, reg, 0), |size| Rm::at(SCRATCH, size)),
        );
        self.asm.alu(Alu::Cmp, Type::I64, SCRATCH, limit);
        self.asm.jump_if(Cond::A, slow);
        self.asm.copy(Type::I64, result, top);
        self.asm.store(8, top, SCRATCH);
        self.asm.bind(resume);
    }

    fn write_barrier(&mut self, object: Reg) {
        let resume = self.asm.new_label();
        let slow = self.out_of_line(Cold::WriteBarrier { object, resume });
        self.asm.test_byte(Rm::at(object, FLAGS_OFFSET as i32), NEEDS_BARRIER);
        self.asm.jump_if(Cond::Ne, slow);
        self.asm.bind(resume);
    }
}
