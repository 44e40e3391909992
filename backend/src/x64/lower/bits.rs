//! Counting, reversing and funnelling bits. A count has an instruction only on newer CPUs, and a
//! fallback for the others.

use super::{Lowering, Source};
use crate::Optimization;
use crate::faults::{Fault, planted};
use crate::ir::{self, Opcode};
use crate::mir::Policy;
use crate::select::{Integer, Isa, is_in_range};
use crate::x64::X64;
use crate::x64::inst::{Arg, Count, Op};
use crate::x64::regs::RCX;

/// The lower half of each group of 2, 4 and 8 bits.
const LOW_BITS: u64 = 0x5555_5555_5555_5555;
const LOW_PAIRS: u64 = 0x3333_3333_3333_3333;
const LOW_NIBBLES: u64 = 0x0f0f_0f0f_0f0f_0f0f;

impl Lowering<'_> {
    pub(super) fn funnel(&mut self, op: &ir::Op) {
        let [high, low, by] = self.args(op);
        let left = op.opcode == Opcode::IntFunnelLeft;
        let known = by.constant().filter(|_| self.enables(Optimization::ConstantShifts));
        let count = known.map(|count| (count.bits % u64::from(count.ty.bits())) as u8);
        let args = if left { [high, low] } else { [low, high] }.map(|half| self.register(half));
        if count.is_none() {
            self.read(by, Policy::fixed(RCX));
        }
        self.emit_into(self.result(op), Policy::SameAsFirst, Op::DoubleShift { left, count }, args);
    }

    /// The count is the top position less that of the highest bit, which a `xor` can work out.
    pub(super) fn leading_zeros(&mut self, op: &ir::Op) {
        if self.around.options.features.lzcnt {
            return self.convert(op, Op::Count(Count::Lzcnt));
        }
        let [value] = self.args(op);
        let ty = self.ty(value);
        let top = ty.bits() - 1;
        let if_zero = (!is_in_range(op)).then_some((ty.bits() ^ top) as u8);
        let position = self.computed(ty, Op::BitScan { highest: true, if_zero }, value);
        X64::integer(self, self.result(op), Integer::Xor, position, Source::bits(ty, top.into()));
    }

    pub(super) fn trailing_zeros(&mut self, op: &ir::Op) {
        if self.around.options.features.bmi1 {
            return self.convert(op, Op::Count(Count::Tzcnt));
        }
        let width = if planted(Fault::CtzZeroIs64) { 64 } else { op.args[0].ty().bits() };
        let if_zero = (!is_in_range(op)).then_some(width as u8);
        self.convert(op, Op::BitScan { highest: false, if_zero });
    }

    /// The fallback counts within pairs, then nibbles, then bytes. A product adds the bytes up.
    pub(super) fn population(&mut self, op: &ir::Op) {
        if self.around.options.features.popcnt {
            return self.convert(op, Op::Count(Count::Popcnt));
        }
        let [value] = self.args(op);
        let ty = self.ty(value);
        let upper = self.field(value, 1, LOW_BITS);
        let pairs = self.combine(Integer::Sub, value, upper);
        let upper = self.field(pairs, 2, LOW_PAIRS);
        let lower = self.masked(pairs, LOW_PAIRS);
        let nibbles = self.combine(Integer::Add, lower, upper);
        let upper = self.shifted_down(nibbles, 4);
        let sums = self.combine(Integer::Add, nibbles, upper);
        let bytes = self.masked(sums, LOW_NIBBLES);
        let total = self.combine(Integer::Mul, bytes, Source::bits(ty, 0x0101_0101_0101_0101));
        let top_byte = Source::number(ty.bits() - 8);
        X64::integer(self, self.result(op), Integer::ShiftRight { signed: false }, total, top_byte);
    }

    /// Exchanges neighbouring bits, pairs and nibbles, and then reverses the bytes.
    pub(super) fn reverse_bits(&mut self, op: &ir::Op) {
        let [mut value] = self.args(op);
        for (distance, mask) in [(1, LOW_BITS), (2, LOW_PAIRS), (4, LOW_NIBBLES)] {
            let lowered = self.field(value, distance, mask);
            let lower = self.masked(value, mask);
            let raised = self.combine(Integer::ShiftLeft, lower, Source::number(distance));
            value = self.combine(Integer::Or, lowered, raised);
        }
        self.in_place(self.result(op), Op::ByteSwap, value, Arg::None);
    }

    fn shifted_down(&mut self, value: Source, count: u32) -> Source {
        self.combine(Integer::ShiftRight { signed: false }, value, Source::number(count))
    }

    fn masked(&mut self, value: Source, mask: u64) -> Source {
        self.combine(Integer::And, value, Source::bits(self.ty(value), mask))
    }

    fn field(&mut self, value: Source, lowest: u32, mask: u64) -> Source {
        let shifted = self.shifted_down(value, lowest);
        self.masked(shifted, mask)
    }
}
