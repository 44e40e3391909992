//! The boundary values of an op's operands, and their pairs.
//!
//! An operand is on one of a few boundaries or on none, which makes its *class*. A campaign counts
//! the pairs of classes that each op has met, the generator aims at them, and the property matrix
//! runs them all.

use std::ops::Range;

use sidexit_ir::{Effect, Opcode, Place, Rule, Type};

use super::roles::Role;

/// No operand has more classes, so a word holds a set of pairs. Class 0 is for all other values.
pub(crate) const CLASSES: usize = 8;

/// Which boundaries an operand has.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Boundaries {
    Integer,
    Count,
    Float,
}

impl Boundaries {
    pub fn of(opcode: Opcode, position: usize, lane: Type) -> Boundaries {
        let is_count = lane.is_int() && Role::of(opcode, position) == Role::Count;
        if is_count { Boundaries::Count } else { Boundaries::of_type(lane) }
    }

    /// Those of a value that has no role.
    pub fn of_type(lane: Type) -> Boundaries {
        if lane.is_float() { Boundaries::Float } else { Boundaries::Integer }
    }

    /// By class.
    pub fn names(self) -> &'static [&'static str] {
        match self {
            Boundaries::Integer => &["x", "0", "1", "-1", "MIN", "MAX"],
            Boundaries::Count => &["x", "0", "1", "-1", "width-1", "width"],
            Boundaries::Float => &["x", "0.0", "-0.0", "inf", "-inf", "nan", "subnormal", "MAX"],
        }
    }

    /// The bits of a `lane` of this class, which is not 0.
    pub fn value(self, lane: Type, class: usize) -> u128 {
        let width = u128::from(lane.bits());
        let sign = 1 << (width - 1);
        let value = match self {
            Boundaries::Integer => [0, 1, u128::MAX, sign, sign - 1][class - 1],
            Boundaries::Count => [0, 1, u128::MAX, width - 1, width][class - 1],
            Boundaries::Float => {
                let infinity = infinity(lane);
                let nan = infinity | infinity >> 1;
                [0, sign, infinity, sign | infinity, nan, 1, infinity - 1][class - 1]
            }
        };
        value & lane.lane_mask()
    }

    #[inline]
    pub fn class(self, lane: Type, bits: u128) -> usize {
        let width = u128::from(lane.bits());
        let sign = 1 << (width - 1);
        match self {
            _ if bits == 0 => 1,
            Boundaries::Float => float_class(lane, bits, sign),
            _ if bits == 1 => 2,
            _ if bits == lane.lane_mask() => 3,
            Boundaries::Integer if bits == sign => 4,
            Boundaries::Integer if bits == sign - 1 => 5,
            Boundaries::Count if bits == width - 1 => 4,
            Boundaries::Count if bits == width => 5,
            _ => 0,
        }
    }
}

fn infinity(float: Type) -> u128 {
    if float == Type::F32 { 0x7f80_0000 } else { 0x7ff << 52 }
}

fn float_class(float: Type, bits: u128, sign: u128) -> usize {
    let infinity = infinity(float);
    let magnitude = bits & !sign;
    match magnitude {
        0 => 2,
        _ if bits == infinity => 3,
        _ if magnitude == infinity => 4,
        _ if magnitude > infinity => 5,
        _ if magnitude & infinity == 0 => 6,
        _ if magnitude == infinity - 1 => 7,
        _ => 0,
    }
}

/// The one or two operands whose boundaries matter, which share a type. An op that only moves
/// bits has none.
#[inline]
pub(crate) fn bounded_operands(opcode: Opcode) -> Range<usize> {
    use Rule::*;
    let info = opcode.info();
    let computes = matches!(info.effect, Effect::Pure | Effect::Overflow)
        && !matches!(info.rule, Move | Select | Bitcast | Splat | Get | Set | Shuffle | Reduce);
    match info.args {
        _ if !computes => 0..0,
        [Place::Is(Type::Ref), ..] => 0..0,
        [_, Place::ByteCount] => 0..1,
        args => args.len().saturating_sub(2)..args.len(),
    }
}

/// The number of the pair of classes that the [bounded operands](bounded_operands) have.
#[inline]
pub(crate) fn pair_of(opcode: Opcode, lane: Type, bits_at: impl Fn(usize) -> u128) -> usize {
    let mut pair = 0;
    for position in bounded_operands(opcode) {
        let class = Boundaries::of(opcode, position, lane).class(lane, bits_at(position));
        pair = pair * CLASSES + class;
    }
    pair
}

/// The position and the class of each bounded operand in the pair with this number.
pub(crate) fn classes_in(opcode: Opcode, pair: usize) -> impl Iterator<Item = (usize, usize)> {
    let positions = bounded_operands(opcode);
    let classes = [pair / CLASSES, pair % CLASSES].into_iter().skip(2 - positions.len());
    positions.zip(classes)
}

/// The numbers of the op's pairs, apart from that with no boundary in it.
pub(crate) fn pairs_of(opcode: Opcode, lane: Type) -> impl Iterator<Item = usize> {
    let count = CLASSES.pow(bounded_operands(opcode).len() as u32);
    (1..count).filter(move |&pair| {
        classes_in(opcode, pair)
            .all(|(position, class)| class < Boundaries::of(opcode, position, lane).names().len())
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_boundary_value_has_its_own_class() {
        let kinds = [
            (Boundaries::Integer, Type::I8),
            (Boundaries::Integer, Type::I128),
            (Boundaries::Count, Type::I32),
            (Boundaries::Float, Type::F32),
            (Boundaries::Float, Type::F64),
        ];
        for (boundaries, lane) in kinds {
            for class in 1..boundaries.names().len() {
                assert_eq!(boundaries.class(lane, boundaries.value(lane, class)), class);
            }
        }
        assert_eq!(Boundaries::Integer.class(Type::I8, 0x81), 0);
        assert_eq!(Boundaries::Float.class(Type::F64, 1.5f64.to_bits().into()), 0);
    }

    #[test]
    fn a_pair_s_number_gives_its_classes_back() {
        let pair = pair_of(Opcode::IntMod, Type::I32, |position| [1 << 31, 0xffff_ffff][position]);
        assert!(classes_in(Opcode::IntMod, pair).eq([(0, 4), (1, 3)]));
        assert_eq!(pairs_of(Opcode::IntMod, Type::I32).count(), 35);
        assert_eq!(pairs_of(Opcode::FloatNeg, Type::F64).count(), 7);
        assert_eq!(pairs_of(Opcode::Select, Type::I64).count(), 0);
    }
}
