//! Lowers IR ops to AArch64 instructions.

mod arithmetic;
mod bits;
mod choice;
mod operands;

use super::inst::{Alu, Arg, Bits, Cond, Float, Inst, Op, Otherwise, Shift};
use super::{A64, abi, branches, regs};
use crate::Options;
use crate::faults::{Fault, planted};
use crate::ir::{self, Abi, Const, Item, Opcode, Type};
use crate::mir::{Policy, Reg, RegSet, VReg};
use crate::select::{
    Condition, Convention, Integer, Isa, Kind, Place, Selected, Selector, Source, Update,
    is_in_range, shared_ops,
};

type Lowering<'a> = Selector<'a, A64>;

impl Isa for A64 {
    type Inst = Inst;
    type Cond = Cond;

    const ALLOCATABLE: RegSet = regs::ALLOCATABLE_SET;
    const RESULT: Reg = regs::x(0);
    const FLOAT_RESULT: Reg = regs::v(0);
    const COPY_REGISTERS: [Reg; 3] = [regs::x(0), regs::x(1), regs::x(2)];

    fn convention(abi: Abi) -> Convention {
        abi::convention(abi)
    }

    fn lower(this: &mut Lowering<'_>, op: &ir::Op) {
        use Opcode::*;
        let result = this.result(op);
        match op.opcode {
            IntAdd => this.binary(op, Alu::Add),
            IntSub => this.binary(op, Alu::Sub),
            IntAnd => this.binary(op, Alu::And),
            IntOr => this.binary(op, Alu::Orr),
            IntXor => this.binary(op, Alu::Eor),
            IntAddOvf => this.binary(op, Alu::Adds),
            IntSubOvf => this.binary(op, Alu::Subs),
            IntNeg => this.against_zero(op, Alu::Sub),
            IntInvert => this.against_zero(op, Alu::Orn),
            IntMul => {
                let args = this.args(op);
                this.product(result, args);
            }
            IntMulOvf => this.on_registers(op, Op::MulChecked),
            IntMulHigh | UintMulHigh => {
                this.on_registers(op, Op::MulHigh { signed: op.opcode == IntMulHigh })
            }
            IntLshift => this.shift(op, Shift::Lsl),
            IntRshift => this.shift(op, Shift::Asr),
            UintRshift => this.shift(op, Shift::Lsr),
            // The hardware's answers for 0 and for MIN / -1 are those of the IR.
            IntDiv | UintDiv => this.on_registers(op, Op::Divide { signed: op.opcode == IntDiv }),
            IntMod | UintMod => this.remainder(op),
            IntForceGeZero => this.force_ge_zero(op),
            IntAbs => this.absolute(op),
            IntCompare | UintCompare => this.three_way(op),
            IntRotl => this.rotate_left(op),
            IntRotr => this.shift(op, Shift::Ror),
            IntFunnelLeft | IntFunnelRight => this.funnel(op),
            IntClz => this.on_registers(op, Op::Bits(Bits::Clz)),
            IntCtz => this.trailing_zeros(op),
            IntPopcount => this.on_registers(op, Op::Popcount),
            IntBitreverse => this.on_registers(op, Op::Bits(Bits::Rbit)),
            IntBswap => this.on_registers(op, Op::Bits(Bits::Rev)),
            FloatAdd => this.on_registers(op, Op::Float(Float::Add)),
            FloatSub => this.on_registers(op, Op::Float(Float::Sub)),
            FloatMul => this.on_registers(op, Op::Float(Float::Mul)),
            FloatTruediv => this.on_registers(op, Op::Float(Float::Div)),
            FloatSqrt => this.on_registers(op, Op::Float(Float::Sqrt)),
            FloatNeg => this.on_registers(op, Op::Float(Float::Neg)),
            FloatAbs => this.on_registers(op, Op::Float(Float::Abs)),
            FloatMin => this.on_registers(op, Op::Float(Float::Min)),
            FloatMax => this.on_registers(op, Op::Float(Float::Max)),
            FloatFloor => this.on_registers(op, Op::Float(Float::Rintm)),
            FloatCeil => this.on_registers(op, Op::Float(Float::Rintp)),
            FloatTrunc => this.on_registers(op, Op::Float(Float::Rintz)),
            FloatNearest => this.on_registers(op, Op::Float(Float::Rintn)),
            FloatCopysign => this.copy_sign(op),
            FloatFma => this.fused_product(op),
            IntToFloat | FloatToIntSat => this.convert(op, true),
            UintToFloat | FloatToUintSat => this.convert(op, false),
            CastFloatToInt | FloatToWord32 if is_in_range(op) => this.convert(op, true),
            CastIntToFloat | CastFloatToInt | FloatDemote | FloatPromote => {
                this.on_registers(op, Op::Convert(op.args[0].ty()))
            }
            FloatToWord32 => this.on_registers(op, Op::ToWord32),
            shared_ops!() => unreachable!("{} is selected alike on every target", op.opcode.name()),
        }
    }

    fn integer(this: &mut Lowering<'_>, into: VReg, step: Integer, left: Source, right: Source) {
        let count = || right.constant().expect("the count is a constant").bits;
        match step {
            Integer::Add => this.alu(into, Alu::Add, [left, right]),
            Integer::Sub => this.alu(into, Alu::Sub, [left, right]),
            Integer::And => this.alu(into, Alu::And, [left, right]),
            Integer::Or => this.alu(into, Alu::Orr, [left, right]),
            Integer::Xor => this.alu(into, Alu::Eor, [left, right]),
            Integer::Mul => this.product(into, [left, right]),
            Integer::MulHigh { signed } => {
                this.emit_on_registers(into, Op::MulHigh { signed }, &[left, right])
            }
            Integer::ShiftLeft => this.shift_by(into, Shift::Lsl, left, count()),
            Integer::ShiftRight { signed: true } => this.shift_by(into, Shift::Asr, left, count()),
            Integer::ShiftRight { signed: false } => this.shift_by(into, Shift::Lsr, left, count()),
        }
    }

    fn extend(this: &mut Lowering<'_>, into: VReg, item: Item, source: Source) {
        this.emit_on_registers(into, Op::Extend(item), &[source]);
    }

    fn address(this: &mut Lowering<'_>, into: VReg, place: Place) {
        let address = Arg::Mem(this.read_place(place));
        this.emit_into(into, Op::Address, &[address]);
    }

    fn load(this: &mut Lowering<'_>, into: VReg, item: Item, place: Place) {
        let address = Arg::Mem(this.read_place(place));
        this.emit_into(into, Op::Load(item), &[address]);
    }

    fn store(this: &mut Lowering<'_>, place: Place, item: Item, value: Source) {
        let args = [Arg::Mem(this.read_place(place)), this.register_or_zero(value)];
        this.emit_op(Op::Store(item), this.ty(value), &args);
    }

    fn compare(
        this: &mut Lowering<'_>,
        opcode: Opcode,
        [left, right]: [Source; 2],
        negated: bool,
    ) -> Cond {
        if this.ty(left).is_float() {
            let args = [this.register(left), this.register_or_zero(right)];
            this.emit_op(Op::Fcmp, this.ty(left), &args);
        } else {
            this.set_flags(Alu::Subs, [left, right]);
        }
        // An unordered compare sets carry and overflow, which the signed "less" conditions take for
        // less.
        let cond = match opcode {
            Opcode::IntEq | Opcode::PtrEq | Opcode::FloatEq => Cond::Eq,
            Opcode::IntNe | Opcode::PtrNe | Opcode::FloatNe => Cond::Ne,
            Opcode::IntGt | Opcode::FloatGt => Cond::Gt,
            Opcode::IntGe | Opcode::FloatGe => Cond::Ge,
            Opcode::IntLt => Cond::Lt,
            Opcode::IntLe => Cond::Le,
            Opcode::FloatLe if planted(Fault::UnorderedLess) => Cond::Le,
            Opcode::FloatLt => Cond::Mi,
            Opcode::UintLt => Cond::Lo,
            Opcode::UintLe | Opcode::FloatLe => Cond::Ls,
            Opcode::UintGt => Cond::Hi,
            Opcode::UintGe => Cond::Hs,
            _ => unreachable!("{} does not compare", opcode.name()),
        };
        if negated { cond.negated() } else { cond }
    }

    fn compare_memory(this: &mut Lowering<'_>, place: Place, ty: Type, constant: i32) {
        let loaded =
            this.intermediate(ty, |this, loaded| A64::load(this, loaded, Item::holding(ty), place));
        this.set_flags(Alu::Subs, [loaded, Source::Const(Const::new(ty, constant as u64))]);
    }

    fn test(this: &mut Lowering<'_>, args: [Source; 2]) {
        this.set_flags(Alu::Ands, args);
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
        this.conditional(into, cond, then, Otherwise::Keep, otherwise);
    }

    fn atomic(this: &mut Lowering<'_>, into: VReg, update: Update, place: Place, value: Source) {
        // The loop writes its result and then reads both of these again.
        let pointer = this.pointer_to(place);
        let args =
            [pointer, value].map(|source| Arg::Operand(this.read_late(source, Policy::Register)));
        this.emit_into(into, Op::Atomic(update), &args);
    }

    fn compare_and_swap(
        this: &mut Lowering<'_>,
        into: VReg,
        pointer: Source,
        expected: Source,
        new: Source,
    ) {
        this.emit_on_registers(into, Op::CompareAndSwap, &[pointer, expected, new]);
    }

    fn overflow(opcode: Opcode) -> Cond {
        if opcode == Opcode::IntMulOvf { Cond::Ne } else { Cond::Vs }
    }

    fn peephole(selected: &mut Selected<A64>, options: &Options) {
        branches::fuse_tests(selected, options);
    }

    fn describe(inst: &Inst, operands: &[String]) -> (String, Vec<String>) {
        inst.describe(operands)
    }
}

impl Lowering<'_> {
    fn emit_op(&mut self, op: Op, ty: Type, args: &[Arg]) {
        let args = std::array::from_fn(|position| args.get(position).copied().unwrap_or(Arg::None));
        self.emit(Kind::Target(Inst { op, ty, args }));
    }

    /// Emits an instruction that works in the type of its result.
    fn emit_into(&mut self, result: VReg, op: Op, args: &[Arg]) {
        self.define(result, Policy::Register);
        self.emit_op(op, self.ty(Source::VReg(result)), args);
    }

    fn emit_on_registers(&mut self, result: VReg, op: Op, sources: &[Source]) {
        let args: [Arg; 3] = std::array::from_fn(|at| {
            sources.get(at).map_or(Arg::None, |&source| self.register(source))
        });
        self.emit_into(result, op, &args);
    }

    /// Gives a new value of the type of the first source.
    fn computed(&mut self, op: Op, sources: &[Source]) -> Source {
        self.intermediate(self.ty(sources[0]), |this, into| {
            this.emit_on_registers(into, op, sources)
        })
    }

    /// Selects an op as one instruction with its arguments in registers.
    fn on_registers(&mut self, op: &ir::Op, machine: Op) {
        let sources = [0, op.args.len() - 1].map(|position| self.source(op.args[position]));
        self.emit_on_registers(self.result(op), machine, &sources[..op.args.len()]);
    }
}
