//! Lowers IR ops to x86-64 instructions.

mod address;
mod arithmetic;
mod call;
mod compare;
mod divide;
mod exception;
mod memory;

use super::X64;
use super::inst::{Alu, Arg, Base, Cond, Inst, Op, Shift, Sse};
use crate::Optimization;
use crate::faults::Fault;
use crate::ir::{self, Item, Opcode, Type};
use crate::mir::{Location, Policy, Reg, VReg};
use crate::select::{Kind, Selector, Source};

type Lowering<'a> = Selector<'a, X64>;

fn fixed(reg: Reg) -> Policy {
    Policy::Fixed(Location::Reg(reg))
}

impl Lowering<'_> {
    pub(super) fn lower(&mut self, op: &ir::Op) {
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
            IntLt | IntLe | IntEq | IntNe | IntGt | IntGe | UintLt | UintLe | UintGt | UintGe | IntIsTrue
            | IntIsZero | PtrEq | PtrNe | FloatLt | FloatLe | FloatEq | FloatNe | FloatGt | FloatGe => {
                self.comparison(op)
            }
            IntForceGeZero => self.force_ge_zero(op),
            IntSignext => self.sign_extend(op),
            IntTrunc => self.convert(op, Op::Load(Item::U32)),
            IntSext => self.convert(op, Op::Load(Item::I32)),
            // A slot holds 32 bits of a `w`; only a register has the zeros above them.
            IntZext | FloatToBits | FloatFromBits => {
                let [source] = self.args(op);
                self.copy(self.result(op), source, if op.opcode == IntZext { Policy::Register } else { Policy::Any });
            }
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

            New | NewWithVtable => self.new_struct(op),
            NewArray | NewArrayClear | Newstr | Newunicode => self.new_array(op),
            GetfieldGc | ArraylenGc | GetarrayitemGc | GetinteriorfieldGc | GcLoadIndexed | RawLoad | Strlen
            | Strgetitem | Unicodelen | Unicodegetitem => self.load(op),
            SetfieldGc | SetarrayitemGc | SetinteriorfieldGc | GcStoreIndexed | RawStore | Strsetitem
            | Unicodesetitem => self.store(op),
            Copystrcontent | Copyunicodecontent => self.copy_string(op),

            Call | CallMayForce | CallReleaseGil | CondCall | CondCallValue => self.call(op),
            SaveException => self.save_exception(op),
            RestoreException => self.restore_exception(op),
            CallAssembler => self.call_loop(op),
            // The low bit tells the collector that this is no object.
            ForceToken => {
                self.emit_into(self.result(op), Policy::Register, Op::Lea, [Arg::at(Base::Frame, 1), Arg::None])
            }

            GuardTrue | GuardFalse | GuardNonnull | GuardIsnull => self.guard_truth(op),
            GuardValue => self.guard_value(op),
            GuardNoOverflow => self.guard(op, Cond::No),
            GuardOverflow => self.guard(op, Cond::O),
            GuardClass | GuardNonnullClass | GuardSubclass => self.guard_class(op),
            GuardIsObject | GuardGcType => self.guard_kind(op),
            GuardNoException | GuardException => self.guard_exception(op),
            GuardNotForced => self.guard_not_forced(op),
            GuardAlwaysFails => {
                self.fail_args(op);
                self.emit_op(Op::Guard(None), Type::I64, [Arg::None; 2]);
            }
            Branch => self.branch(op),
            Switch => self.switch(op),

            SameAs | ForceSpill | Keepalive | BeginRegion | FinishRegion | EnterPortalFrame | LeavePortalFrame
            | GuardNotInvalidated | Label | Block | Jump | Finish | Goto => {
                unreachable!("{} is selected alike on every target", op.opcode.name())
            }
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

    /// Gives a new virtual register that `define` fills.
    fn intermediate(&mut self, ty: Type, define: impl FnOnce(&mut Self, VReg)) -> Source {
        let vreg = self.new_vreg(ty);
        define(self, vreg);
        Source::VReg(vreg)
    }

    fn register(&mut self, source: Source) -> Arg {
        Arg::Operand(self.read(source, Policy::Register))
    }

    /// The constant in `source`, if an instruction can hold it.
    fn immediate(&self, source: Source) -> Option<i32> {
        let constant =
            source.constant().filter(|constant| !constant.ty.is_float() && self.enables(Optimization::Immediates))?;
        let fits = i32::try_from(constant.signed()).is_ok()
            || (self.has(Fault::Imm32Unsigned) && u32::try_from(constant.bits).is_ok());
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
        Arg::Operand(self.read(source, if is_integer_constant { Policy::Register } else { Policy::Any }))
    }

    fn any_operand(&mut self, source: Source) -> Arg {
        self.immediate(source).map_or_else(|| self.register_or_memory(source), Arg::Imm)
    }
}
