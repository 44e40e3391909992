//! Matches sums to addressing modes.

use super::{Integer, Isa, Selector, Source};
use crate::Optimization;
use crate::faults::{Fault, planted};
use crate::ir::{self, Opcode, Type};
use crate::mir::Policy;

/// An address that compiled code always has at hand.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Anchor {
    Frame,
    Context,
}

/// `base + (index << shift) + disp`, or `anchor + disp`. A target makes the nearest mode that it
/// has of this.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Place {
    pub anchor: Option<Anchor>,
    pub base: Option<Source>,
    pub index: Option<Source>,
    pub shift: u8,
    pub disp: i64,
}

impl Place {
    pub(super) fn anchored(anchor: Anchor, disp: i64) -> Place {
        Place { anchor: Some(anchor), disp, ..Place::default() }
    }

    pub(super) fn in_context(offset: u64) -> Place {
        Place::anchored(Anchor::Context, offset as i64)
    }
}

/// A [`Place`] whose registers have become operands, by their positions in the instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Address {
    pub anchor: Option<Anchor>,
    pub base: Option<u8>,
    pub index: Option<u8>,
    pub shift: u8,
    pub disp: i64,
}

impl Address {
    pub fn describe(self, operands: &[String]) -> String {
        let terms = [
            self.anchor.map(|anchor| format!("{anchor:?}").to_lowercase()),
            self.base.map(|base| operands[usize::from(base)].clone()),
            self.index.map(|index| format!("{}*{}", operands[usize::from(index)], 1 << self.shift)),
            (self.disp != 0).then(|| self.disp.to_string()),
        ];
        format!("[{}]", terms.into_iter().flatten().collect::<Vec<_>>().join(" + "))
    }
}

/// Whether an addressing mode can multiply `index` by `stride` on its own.
pub(crate) fn fits_a_mode(index: ir::Operand, stride: u32) -> bool {
    matches!(stride, 1 | 2 | 4 | 8) || index.constant().is_some()
}

impl<'a, I: Isa> Selector<'a, I> {
    /// Adds the registers of `place` to the instruction being built.
    pub fn read_place(&mut self, Place { anchor, base, index, shift, disp }: Place) -> Address {
        let base = base.map(|base| self.read(base, Policy::Register));
        let index = index.map(|index| self.read(index, Policy::Register));
        Address { anchor, base, index, shift, disp }
    }

    /// The place `base + (index << shift) + disp`, with as much folded in as one mode can hold.
    pub fn place(&mut self, base: Source, index: Option<Source>, shift: u8, disp: i64) -> Place {
        let mut place = Place { disp, ..Place::default() };
        let index = index.and_then(|index| self.strip_offset(index, shift, &mut place));
        let base = self.strip_offset(base, 0, &mut place);
        // An index that has no scale of its own can change places with a base that has one.
        let scaled_base = base.filter(|_| shift == 0).map(|base| self.strip_scale(base, 0));
        let (base, scaled) = match scaled_base {
            Some(scaled @ (_, 1..)) => (index, Some(scaled)),
            _ => (base, index.map(|index| self.strip_scale(index, shift))),
        };
        match (base, scaled) {
            (None, Some((index, 0))) => Place { base: Some(index), ..place },
            (_, Some((index, shift))) => Place { base, index: Some(index), shift, ..place },
            (_, None) => Place { base, ..place },
        }
    }

    /// The place `base + index * stride + disp`. Unless [`fits_a_mode`] holds, this emits a
    /// multiplication.
    pub(super) fn strided_place(
        &mut self,
        base: Source,
        index: Source,
        stride: u32,
        disp: i64,
    ) -> Place {
        let shift = stride.trailing_zeros().min(3) as u8;
        if stride == 1 << shift {
            return self.place(base, Some(index), shift, disp);
        }
        let mut constant_part = Place::default();
        let scaled = self
            .strip_offset(index, 0, &mut constant_part)
            .map(|rest| self.combine(Integer::Mul, rest, Source::number(stride >> shift)));
        let skipped = constant_part.disp.wrapping_mul(stride.into());
        self.place(base, scaled, shift, disp.wrapping_add(skipped))
    }

    /// The place `base + (index << shift) + offset + disp`. Unless `index` or `offset` is a
    /// constant, this emits their sum.
    pub(super) fn offset_place(
        &mut self,
        [base, index, offset]: [Source; 3],
        shift: u8,
        disp: i64,
    ) -> Place {
        match (index.constant(), offset.constant()) {
            (_, Some(offset)) => {
                self.place(base, Some(index), shift, disp.wrapping_add(offset.signed()))
            }
            (Some(index), _) => {
                self.place(base, Some(offset), 0, disp.wrapping_add(index.signed() << shift))
            }
            (None, None) => {
                let sum = self.place(offset, Some(index), shift, 0);
                let sum = self.intermediate(Type::I64, |this, into| I::address(this, into, sum));
                self.place(base, Some(sum), 0, disp)
            }
        }
    }

    fn foldable(&self, source: Source) -> Option<&'a ir::Op> {
        self.sole_producer(source).filter(|_| self.enables(Optimization::AddressModes))
    }

    /// The op that gives `source`, its first operand and its constant second one.
    fn with_constant(&mut self, source: Source) -> Option<(Opcode, Source, i64)> {
        let op = self.foldable(source).filter(|op| {
            matches!(
                op.opcode,
                Opcode::IntAdd | Opcode::IntSub | Opcode::IntMul | Opcode::IntLshift
            )
        })?;
        match self.args(op) {
            [other, Source::Const(constant)] => Some((op.opcode, other, constant.signed())),
            [Source::Const(constant), other]
                if matches!(op.opcode, Opcode::IntAdd | Opcode::IntMul) =>
            {
                Some((op.opcode, other, constant.signed()))
            }
            _ => None,
        }
    }

    /// Moves the constant part of `term << shift` into the displacement, and gives the rest.
    fn strip_offset(&mut self, term: Source, shift: u8, place: &mut Place) -> Option<Source> {
        let (rest, offset) = match self.with_constant(term) {
            Some((Opcode::IntAdd, rest, offset)) => (rest, offset),
            Some((Opcode::IntSub, rest, offset)) => (rest, offset.wrapping_neg()),
            _ => (term, 0),
        };
        let offset = offset.wrapping_add(rest.constant().map_or(0, |constant| constant.signed()));
        place.disp = place.disp.wrapping_add(offset << shift);
        rest.constant().is_none().then_some(rest)
    }

    fn strip_scale(&mut self, term: Source, shift: u8) -> (Source, u8) {
        let (term, shift) = self.scale_of(term, shift).unwrap_or((term, shift));
        let Some(widening) = self.foldable(term).filter(|op| op.opcode == Opcode::IntZext) else {
            return (term, shift);
        };
        // A `w` in a register is already zero-extended.
        let [narrow] = self.args(widening);
        if planted(Fault::ScaleNarrowShift) {
            return self.scale_of(narrow, shift).unwrap_or((narrow, shift));
        }
        (narrow, shift)
    }

    fn scale_of(&mut self, term: Source, shift: u8) -> Option<(Source, u8)> {
        let (rest, more) = match self.with_constant(term)? {
            (Opcode::IntLshift, rest, count @ 1..=3) => (rest, count as u8),
            (Opcode::IntMul, rest, factor @ (2 | 4 | 8)) => (rest, factor.ilog2() as u8),
            _ => return None,
        };
        (shift + more <= 3).then_some((rest, shift + more))
    }
}
