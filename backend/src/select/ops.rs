//! Sends each op to the code that selects it.

use super::{Anchor, Isa, Kind, Place, Selector, Source};
use crate::ir::{Item, Op, Opcode};
use crate::mir::Policy;

/// A pattern for the ops that no target's lowering sees. With it, a match there is exhaustive.
macro_rules! shared_ops {
    () => {
        IntLt
            | IntLe
            | IntEq
            | IntNe
            | IntGt
            | IntGe
            | UintLt
            | UintLe
            | UintGt
            | UintGe
            | IntIsTrue
            | IntIsZero
            | PtrEq
            | PtrNe
            | FloatLt
            | FloatLe
            | FloatEq
            | FloatNe
            | FloatGt
            | FloatGe
            | IntSignext
            | IntTrunc
            | IntSext
            | IntZext
            | FloatToBits
            | FloatFromBits
            | SameAs
            | ForceSpill
            | Keepalive
            | BeginRegion
            | FinishRegion
            | EnterPortalFrame
            | LeavePortalFrame
            | New
            | NewWithVtable
            | NewArray
            | NewArrayClear
            | Newstr
            | Newunicode
            | GetfieldGc
            | ArraylenGc
            | GetarrayitemGc
            | GetinteriorfieldGc
            | GcLoadIndexed
            | RawLoad
            | Strlen
            | Strgetitem
            | Unicodelen
            | Unicodegetitem
            | SetfieldGc
            | SetarrayitemGc
            | SetinteriorfieldGc
            | GcStoreIndexed
            | RawStore
            | Strsetitem
            | Unicodesetitem
            | Copystrcontent
            | Copyunicodecontent
            | Call
            | CallMayForce
            | CallReleaseGil
            | CondCall
            | CondCallValue
            | CallAssembler
            | ForceToken
            | SaveException
            | RestoreException
            | GuardTrue
            | GuardFalse
            | GuardNonnull
            | GuardIsnull
            | GuardValue
            | GuardNoOverflow
            | GuardOverflow
            | GuardClass
            | GuardNonnullClass
            | GuardSubclass
            | GuardIsObject
            | GuardGcType
            | GuardNoException
            | GuardException
            | GuardNotForced
            | GuardNotInvalidated
            | GuardAlwaysFails
            | Label
            | Block
            | Jump
            | Finish
            | Goto
            | Branch
            | Switch
            | Select
            | Bitcast
            | IntAddOverflows
            | IntSubOverflows
            | IntMulOverflows
            | UintAddOverflows
            | UintSubOverflows
            | UintMulOverflows
            | IntMin
            | IntMax
            | UintMin
            | UintMax
            | IntAddSat
            | IntSubSat
            | UintAddSat
            | UintSubSat
            | AtomicAdd
            | AtomicSub
            | AtomicAnd
            | AtomicOr
            | AtomicXor
            | AtomicNand
            | AtomicSwap
            | AtomicMin
            | AtomicMax
            | AtomicUmin
            | AtomicUmax
            | AtomicCas
            | VecSplat
            | VecGet
            | VecSet
            | VecShuffle
            | VecReduceAdd
            | VecReduceAnd
            | VecReduceOr
            | VecReduceXor
    };
}
pub(crate) use shared_ops;

impl<I: Isa> Selector<'_, I> {
    pub(super) fn select_op(&mut self, op: &Op) {
        use Opcode::*;
        match op.opcode {
            IntLt | IntLe | IntEq | IntNe | IntGt | IntGe | UintLt | UintLe | UintGt | UintGe
            | IntIsTrue | IntIsZero | PtrEq | PtrNe | FloatLt | FloatLe | FloatEq | FloatNe
            | FloatGt | FloatGe => self.comparison(op),
            IntAddOverflows | IntSubOverflows | IntMulOverflows | UintAddOverflows
            | UintSubOverflows | UintMulOverflows => self.comparison(op),
            Select => self.select(op),
            IntMin | IntMax | UintMin | UintMax => self.min_or_max(op),
            IntAddSat | IntSubSat | UintAddSat | UintSubSat => self.saturating(op),
            IntSignext | IntTrunc | IntSext => self.extension(op),
            // A slot holds 32 bits of a `w`; only a register has the zeros above them.
            IntZext | FloatToBits | FloatFromBits | Bitcast | SameAs => {
                let [source] = self.args(op);
                let policy = if op.opcode == IntZext { Policy::Register } else { Policy::Any };
                self.copy(self.result(op), source, policy);
            }
            IntDiv | IntMod | UintDiv | UintMod => match self.constant_divisor(op) {
                Some(divisor) => self.divide_by_constant(op, divisor),
                None => I::lower(self, op),
            },
            Label | Block | BeginRegion | FinishRegion | EnterPortalFrame | LeavePortalFrame => {}
            ForceSpill | Keepalive => {
                if let [source @ Source::VReg(_)] = self.args(op) {
                    let policy =
                        if op.opcode == ForceSpill { Policy::Slot } else { Policy::Recorded };
                    self.read(source, policy);
                    self.emit(Kind::Keep);
                }
            }
            New | NewWithVtable => self.new_struct(op),
            NewArray | NewArrayClear | Newstr | Newunicode => self.new_array(op),
            GetfieldGc | ArraylenGc | GetarrayitemGc | GetinteriorfieldGc | GcLoadIndexed
            | RawLoad | Strlen | Strgetitem | Unicodelen | Unicodegetitem => self.load(op),
            SetfieldGc | SetarrayitemGc | SetinteriorfieldGc | GcStoreIndexed | RawStore
            | Strsetitem | Unicodesetitem => self.store(op),
            AtomicAdd | AtomicSub | AtomicAnd | AtomicOr | AtomicXor | AtomicNand | AtomicSwap
            | AtomicMin | AtomicMax | AtomicUmin | AtomicUmax | AtomicCas => self.atomic(op),
            Copystrcontent | Copyunicodecontent => self.copy_string(op),
            Call | CallMayForce | CallReleaseGil | CondCall | CondCallValue => self.call(op),
            CallAssembler => self.call_loop(op),
            // The low bit tells the collector that this is no object.
            ForceToken => I::address(self, self.result(op), Place::anchored(Anchor::Frame, 1)),
            SaveException => self.save_exception(op),
            RestoreException => self.restore_exception(op),
            GuardTrue | GuardFalse | GuardNonnull | GuardIsnull => self.guard_truth(op),
            GuardValue => self.guard_value(op),
            GuardNoOverflow | GuardOverflow => self.guard_overflow(op),
            GuardClass | GuardNonnullClass | GuardSubclass => self.guard_class(op),
            GuardIsObject | GuardGcType => self.guard_kind(op),
            GuardNoException | GuardException => self.guard_exception(op),
            GuardNotForced => self.guard_not_forced(op),
            GuardNotInvalidated => {
                self.fail_args(op);
                self.emit(Kind::Invalidation);
            }
            GuardAlwaysFails => {
                self.fail_args(op);
                self.emit(Kind::Guard(None));
            }
            Goto | Switch if op.edges().len() == 1 => self.goto(&op.edges()[0].args),
            Branch => self.branch(op),
            Switch => self.switch(op),
            Jump => self.jump(op),
            Finish => self.finish(op),
            VecSplat | VecGet | VecSet | VecShuffle | VecReduceAdd | VecReduceAnd | VecReduceOr
            | VecReduceXor => unreachable!("vectors have been refused"),
            _ => I::lower(self, op),
        }
    }

    fn extension(&mut self, op: &Op) {
        let item = match op.args.get(1).and_then(|bytes| bytes.constant()).map(|bytes| bytes.bits) {
            Some(1) => Item::I8,
            Some(2) => Item::I16,
            _ if op.opcode == Opcode::IntTrunc => Item::U32,
            _ => Item::I32,
        };
        let [source] = self.args(op);
        I::extend(self, self.result(op), item, source);
    }
}
