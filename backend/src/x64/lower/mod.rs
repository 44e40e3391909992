//! Lowers IR ops to x86-64 instructions.

mod arithmetic;
mod compare;
mod memory;

use super::inst::{Alu, Arg, Cond, Inst, Op, Shift, Sse};
use super::{X64, abi, flags, regs};
use crate::faults::{Fault, planted};
use crate::ir::{self, Abi, Item, Opcode, Type};
use crate::mir::{Policy, Reg, RegSet, VReg};
use crate::select::{
    Convention, Integer, Isa, Kind, Place, Selected, Selector, Source, shared_ops,
};
use crate::{Optimization, Options};

type Lowering<'a> = Selector<'a, X64>;

impl Isa for X64 {
    type Inst = Inst;
    type Cond = Cond;

    const ALLOCATABLE: RegSet = regs::ALLOCATABLE_SET;
    const RESULT: Reg = regs::RAX;
    const FLOAT_RESULT: Reg = regs::xmm(0);
    const FALLBACK: Reg = regs::RAX;
    const COPY_REGISTERS: [Reg; 3] = [regs::RSI, regs::RDI, regs::RCX];

    fn convention(abi: Abi) -> Convention {
        abi::convention(abi)
    }

    fn lower(this: &mut Lowering<'_>, op: &ir::Op) {
        this.lower(op);
    }

    fn integer(this: &mut Lowering<'_>, into: VReg, step: Integer, left: Source, right: Source) {
        match step {
            Integer::Add => this.sum(into, left, right),
            Integer::Sub => this.two_address(into, Op::Alu(Alu::Sub), left, right),
            Integer::And => this.two_address(into, Op::Alu(Alu::And), left, right),
            Integer::Mul => this.product(into, left, right),
            Integer::MulHigh { signed } => this.high_half(into, signed, left, right),
            Integer::ShiftRight { signed } => {
                let count =
                    Arg::Imm(right.constant().expect("the count is a constant").bits as i32);
                let shift = if signed { Shift::Sar } else { Shift::Shr };
                this.in_place(into, Op::Shift(shift), left, count);
            }
        }
    }

    fn extend(this: &mut Lowering<'_>, into: VReg, item: Item, source: Source) {
        let args = [this.register_or_memory(source), Arg::None];
        this.emit_into(into, Policy::Register, Op::Load(item), args);
    }

    fn address(this: &mut Lowering<'_>, into: VReg, place: Place) {
        this.lea(into, place);
    }

    fn load(this: &mut Lowering<'_>, into: VReg, item: Item, place: Place) {
        let args = [this.memory(place), Arg::None];
        this.emit_into(into, Policy::Register, Op::Load(item), args);
    }

    fn store(this: &mut Lowering<'_>, place: Place, item: Item, value: Source) {
        let args = [this.memory(place), this.register_or_immediate(value)];
        this.emit_op(Op::Store(item), this.ty(value), args);
    }

    fn compare(this: &mut Lowering<'_>, opcode: Opcode, args: [Source; 2], negated: bool) -> Cond {
        this.set_flags(opcode, args, negated)
    }

    fn compare_memory(this: &mut Lowering<'_>, place: Place, ty: Type, constant: i32) {
        let args = [this.memory(place), Arg::Imm(constant)];
        this.emit_op(Op::Alu(Alu::Cmp), ty, args);
    }

    fn test(this: &mut Lowering<'_>, [left, right]: [Source; 2]) {
        this.test(left, right);
    }

    fn overflow(_: Opcode) -> Cond {
        Cond::O
    }

    fn peephole(selected: &mut Selected<X64>, options: &Options) {
        flags::reuse_flags(selected, options);
    }

    fn describe(inst: &Inst, operands: &[String]) -> (String, Vec<String>) {
        inst.describe(operands)
    }
}

impl Lowering<'_> {
    fn lower(&mut self, op: &ir::Op) {
        use Opcode::*;
        match op.opcode {
            IntAdd => self.add(op),
            IntSub => self.subtract(op),
            IntMul => self.multiply(op),
            IntAnd => self.binary(op, Op::Alu(Alu::And), true),
            IntOr => self.binary(op, Op::Alu(Alu::Or), true),
            IntXor => self.binary(op, Op::Alu(Alu::Xor), true),
            IntAddOvf => self.binary(op, Op::Alu(Alu::Add), true),
            IntSubOvf => self.binary(op, Op::Alu(Alu::Sub), false),
            IntMulOvf => self.binary(op, Op::Imul, true),
            IntNeg => self.unary(op, Op::Neg),
            IntInvert => self.unary(op, Op::Not),
            UintMulHigh => self.multiply_high(op),
            IntLshift => self.shift(op, Shift::Shl),
            IntRshift => self.shift(op, Shift::Sar),
            UintRshift => self.shift(op, Shift::Shr),
            IntDiv | IntMod | UintDiv | UintMod => self.divide(op),
            IntForceGeZero => self.force_ge_zero(op),
            FloatAdd => self.binary(op, Op::Sse(Sse::Add), true),
            FloatSub => self.binary(op, Op::Sse(Sse::Sub), false),
            FloatMul => self.binary(op, Op::Sse(Sse::Mul), true),
            FloatTruediv => self.binary(op, Op::Sse(Sse::Div), false),
            FloatSqrt => self.convert(op, Op::Sse(Sse::Sqrt)),
            FloatNeg | FloatAbs => self.change_sign(op),
            CastIntToFloat | CastFloatToInt | FloatDemote | FloatPromote => {
                self.convert(op, Op::Convert(op.args[0].ty()))
            }
            FloatToWord32 => self.float_to_word32(op),

            shared_ops!() => unreachable!("{} is selected alike on every target", op.opcode.name()),
            _ => unreachable!("{} is not supported", op.opcode.name()),
        }
    }

    fn emit_op(&mut self, op: Op, ty: Type, args: [Arg; 2]) {
        self.emit(Kind::Target(Inst { op, ty, args }));
    }

    /// Emits an instruction that works in the type of its result.
    fn emit_into(&mut self, result: VReg, policy: Policy, op: Op, args: [Arg; 2]) {
        self.define(result, policy);
        self.emit_op(op, self.ty(Source::VReg(result)), args);
    }

    fn register(&mut self, source: Source) -> Arg {
        Arg::Operand(self.read(source, Policy::Register))
    }

    /// The constant in `source`, if an instruction can hold it.
    fn immediate(&self, source: Source) -> Option<i32> {
        let constant = source
            .constant()
            .filter(|constant| !constant.ty.is_float() && self.enables(Optimization::Immediates))?;
        let fits = i32::try_from(constant.signed()).is_ok()
            || (planted(Fault::Imm32Unsigned) && u32::try_from(constant.bits).is_ok());
        fits.then_some(constant.bits as i32)
    }

    fn register_or_immediate(&mut self, source: Source) -> Arg {
        self.immediate(source).map_or_else(|| self.register(source), Arg::Imm)
    }

    /// A register, a slot, a pooled float constant or a folded load.
    fn register_or_memory(&mut self, source: Source) -> Arg {
        if let Some(load) = self.load_operand(source) {
            let (place, _) = self.accessed(load);
            return self.memory(place);
        }
        let is_integer_constant = source.constant().is_some_and(|constant| !constant.ty.is_float());
        let policy = if is_integer_constant { Policy::Register } else { Policy::Any };
        Arg::Operand(self.read(source, policy))
    }

    fn any_operand(&mut self, source: Source) -> Arg {
        self.immediate(source).map_or_else(|| self.register_or_memory(source), Arg::Imm)
    }
}
