//! Lowers IR ops to x86-64 instructions.

mod arithmetic;
mod atomic;
mod bits;
mod compare;
mod float;
mod memory;

use super::inst::{Alu, Arg, Cond, Inst, Op, Rounding, Shift, Sse};
use super::{X64, abi, flags, regs};
use crate::faults::{Fault, planted};
use crate::ir::{self, Abi, Item, Opcode, Type};
use crate::mir::{Policy, Reg, RegSet, VReg};
use crate::select::{
    Convention, Integer, Isa, Kind, Place, Selected, Selector, Source, Update, is_in_range,
    shared_ops,
};
use crate::{Optimization, Options};

type Lowering<'a> = Selector<'a, X64>;

impl Isa for X64 {
    type Inst = Inst;
    type Cond = Cond;

    const ALLOCATABLE: RegSet = regs::ALLOCATABLE_SET;
    const RESULT: Reg = regs::RAX;
    const FLOAT_RESULT: Reg = regs::xmm(0);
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
            Integer::Or => this.two_address(into, Op::Alu(Alu::Or), left, right),
            Integer::Xor => this.two_address(into, Op::Alu(Alu::Xor), left, right),
            Integer::Mul => this.product(into, left, right),
            Integer::MulHigh { signed } => this.high_half(into, signed, left, right),
            Integer::ShiftLeft => this.shift_by(into, Shift::Shl, left, right),
            Integer::ShiftRight { signed: true } => this.shift_by(into, Shift::Sar, left, right),
            Integer::ShiftRight { signed: false } => this.shift_by(into, Shift::Shr, left, right),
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

    fn overflows(
        this: &mut Lowering<'_>,
        into: Option<VReg>,
        opcode: Opcode,
        args: [Source; 2],
    ) -> Cond {
        this.check_overflow(into, opcode, args)
    }

    fn choose(this: &mut Lowering<'_>, into: VReg, cond: Cond, then: Source, otherwise: Source) {
        this.move_if(into, cond, then, otherwise);
    }

    fn atomic(this: &mut Lowering<'_>, into: VReg, update: Update, place: Place, value: Source) {
        this.update(into, update, place, value);
    }

    fn compare_and_swap(
        this: &mut Lowering<'_>,
        into: VReg,
        pointer: Source,
        expected: Source,
        new: Source,
    ) {
        this.compare_exchange(into, pointer, expected, new);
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
            IntMulHigh | UintMulHigh => self.multiply_high(op),
            IntLshift => self.shift(op, Shift::Shl),
            IntRshift => self.shift(op, Shift::Sar),
            UintRshift => self.shift(op, Shift::Shr),
            IntDiv | IntMod | UintDiv | UintMod => self.divide(op),
            IntForceGeZero => self.force_ge_zero(op),
            IntAbs => self.absolute(op),
            IntCompare | UintCompare => self.three_way(op),
            IntRotl => self.shift(op, Shift::Rol),
            IntRotr => self.shift(op, Shift::Ror),
            IntFunnelLeft | IntFunnelRight => self.funnel(op),
            IntClz => self.leading_zeros(op),
            IntCtz => self.trailing_zeros(op),
            IntPopcount => self.population(op),
            IntBswap => self.unary(op, Op::ByteSwap),
            IntBitreverse => self.reverse_bits(op),
            FloatAdd => self.binary(op, Op::Sse(Sse::Add), true),
            FloatSub => self.binary(op, Op::Sse(Sse::Sub), false),
            FloatMul => self.binary(op, Op::Sse(Sse::Mul), true),
            FloatTruediv => self.binary(op, Op::Sse(Sse::Div), false),
            FloatSqrt => self.convert(op, Op::Sse(Sse::Sqrt)),
            FloatNeg | FloatAbs => self.change_sign(op),
            FloatCopysign => self.copy_sign(op),
            FloatMin | FloatMax => self.extremum(op),
            FloatFloor => self.round(op, Rounding::Floor),
            FloatCeil => self.round(op, Rounding::Ceil),
            FloatTrunc => self.round(op, Rounding::Trunc),
            FloatNearest => self.round(op, Rounding::Nearest),
            CastIntToFloat | CastFloatToInt | FloatDemote | FloatPromote | IntToFloat => {
                self.convert(op, Op::Convert(op.args[0].ty()))
            }
            FloatToWord32 | FloatToIntSat if is_in_range(op) => {
                self.convert(op, Op::Convert(op.args[0].ty()))
            }
            FloatToWord32 => self.float_to_word32(op),
            FloatToIntSat => self.saturate_signed(op),
            FloatToUintSat => self.saturate_unsigned(op),
            UintToFloat => self.convert_unsigned(op),
            FloatFma => unreachable!("float_fma has been refused"),
            shared_ops!() => unreachable!("{} is selected alike on every target", op.opcode.name()),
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

    /// Gives a new value of type `ty`, made in any register from one operand.
    fn computed(&mut self, ty: Type, op: Op, source: Source) -> Source {
        let args = [self.register_or_memory(source), Arg::None];
        self.intermediate(ty, |this, into| this.emit_into(into, Policy::Register, op, args))
    }

    /// Gives a new value, made by an instruction that overwrites its one operand.
    fn changed(&mut self, op: Op, source: Source) -> Source {
        self.intermediate(self.ty(source), |this, into| this.in_place(into, op, source, Arg::None))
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

    /// Never a folded load, whose address would take more registers.
    fn register_or_slot(&mut self, source: Source) -> Arg {
        let policy = if source.constant().is_some() { Policy::Register } else { Policy::Any };
        Arg::Operand(self.read(source, policy))
    }

    fn any_operand(&mut self, source: Source) -> Arg {
        self.immediate(source).map_or_else(|| self.register_or_memory(source), Arg::Imm)
    }
}
