//! Folds constants, shifts and inversions into the second operand of a sum or a logical op.

use super::Lowering;
use crate::Optimization;
use crate::a64::immediate;
use crate::a64::inst::{Alu, Arg, Op, Shift};
use crate::faults::{Fault, planted};
use crate::ir::{self, Opcode};
use crate::mir::Policy;
use crate::select::Source;

impl<'a> Lowering<'a> {
    pub(super) fn register(&mut self, source: Source) -> Arg {
        Arg::Operand(self.read(source, Policy::Register))
    }

    pub(super) fn register_or_zero(&mut self, source: Source) -> Arg {
        let is_zero = source.constant().is_some_and(|constant| constant.bits == 0);
        if is_zero && self.enables(Optimization::Immediates) {
            Arg::Zero
        } else {
            self.register(source)
        }
    }

    /// The op that gives `source`, if its user can do it on the way.
    pub(super) fn fusable(&self, source: Source, opcodes: &[Opcode]) -> Option<&'a ir::Op> {
        self.sole_producer(source)
            .filter(|op| opcodes.contains(&op.opcode) && self.enables(Optimization::OperandFusion))
    }

    fn constant_shift(&mut self, source: Source) -> Option<(Source, Shift, u8)> {
        let op =
            self.fusable(source, &[Opcode::IntLshift, Opcode::IntRshift, Opcode::UintRshift])?;
        let [value, count] = self.args(op);
        let shift = match op.opcode {
            Opcode::IntLshift => Shift::Lsl,
            Opcode::IntRshift => Shift::Asr,
            _ => Shift::Lsr,
        };
        count
            .constant()
            .map(|count| (value, shift, (count.bits % u64::from(count.ty.bits())) as u8))
    }

    pub(super) fn shifted_register(&mut self, source: Source) -> Arg {
        match self.constant_shift(source) {
            Some((value, shift, count)) => {
                Arg::Shifted(self.read(value, Policy::Register), shift, count)
            }
            None => self.register_or_zero(source),
        }
    }

    /// How much there is to fold if `source` comes second.
    fn rank(&mut self, source: Source) -> (bool, bool, bool) {
        let is_inverted = self.fusable(source, &[Opcode::IntInvert]).is_some();
        (source.constant().is_some(), self.constant_shift(source).is_some(), is_inverted)
    }

    /// Reads the operands of `alu`, and gives the op that takes them as they were read.
    pub(super) fn alu_operands(&mut self, alu: Alu, [left, right]: [Source; 2]) -> (Alu, [Arg; 2]) {
        let commutes = !matches!(alu, Alu::Sub | Alu::Subs);
        let [left, right] = if commutes && self.rank(left) > self.rank(right) {
            [right, left]
        } else {
            [left, right]
        };
        let constant = right.constant().filter(|_| self.enables(Optimization::Immediates));
        if let Some((alu, value)) =
            constant.and_then(|constant| immediate::fitted(alu, constant.ty, constant.signed()))
        {
            let takes_zero = alu.is_logical() || planted(Fault::ZeroRegisterAsSp);
            let first = if takes_zero { self.register_or_zero(left) } else { self.register(left) };
            return (alu, [first, Arg::Imm(value)]);
        }
        let (alu, right) = match alu.inverting().zip(self.fusable(right, &[Opcode::IntInvert])) {
            Some((inverting, inversion)) => (inverting, self.source(inversion.args[0])),
            None => (alu, right),
        };
        let first = self.register_or_zero(left);
        (alu, [first, if left == right { first } else { self.shifted_register(right) }])
    }

    pub(super) fn set_flags(&mut self, alu: Alu, sources: [Source; 2]) {
        let (alu, args) = self.alu_operands(alu, sources);
        self.emit_op(Op::Compare(alu), self.ty(sources[0]), &args);
    }
}
