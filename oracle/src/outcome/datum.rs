//! One value of an outcome, and when two of them are the same.
//!
//! Values are compared by their bits. The exception is a NaN that arithmetic made, which stands for
//! any NaN. In a vector that holds lane by lane.

use std::fmt;

use sidexit_ir::case::Expected;
use sidexit_ir::{Class, Const, Literal, Type};

/// A number of any type, and which of its lanes have no defined bits.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Lanes {
    pub literal: Literal,
    /// Bit k is set if lane k is a NaN that arithmetic made. Only the interpreter knows these.
    pub made_nans: u32,
}

impl Lanes {
    pub fn is_made_nan(&self, index: u32) -> bool {
        self.made_nans >> index & 1 == 1
    }

    /// Whether `seen` is right where `self` is expected.
    fn admits(self, seen: Lanes) -> bool {
        let admits_lane = |index: u32| {
            if self.is_made_nan(index) {
                seen.literal.lane_is_nan(index)
            } else {
                !seen.is_made_nan(index) && self.literal.lane(index) == seen.literal.lane(index)
            }
        };
        let ty = self.literal.ty();
        ty == seen.literal.ty() && (self == seen || (0..ty.lanes()).all(admits_lane))
    }

    /// The same, with each NaN taken as one that arithmetic made.
    fn with_any_nans(mut self) -> Lanes {
        for index in 0..self.literal.ty().lanes() {
            self.made_nans |= u32::from(self.literal.lane_is_nan(index)) << index;
        }
        self
    }
}

impl From<Literal> for Lanes {
    fn from(literal: Literal) -> Lanes {
        Lanes { literal, made_nans: 0 }
    }
}

impl fmt::Display for Lanes {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.literal.text(self.made_nans))
    }
}

/// One value of an outcome.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Datum {
    #[default]
    Hole,
    Bits(Const),
    /// A NaN that arithmetic made. Only the interpreter knows these.
    AnyNan(Type),
    /// A value of a wide type.
    Wide(Lanes),
    /// Fixed objects come first, in order of declaration; the others as a walk finds them.
    Object(u32),
    /// A reference in the log of calls, where identity is not followed.
    SomeObject(Class),
    Token,
    /// A reference to no object.
    Dangling,
}

impl From<Lanes> for Datum {
    fn from(lanes: Lanes) -> Datum {
        match lanes.literal.to_const() {
            None => Datum::Wide(lanes),
            Some(constant) if lanes.made_nans == 0 => Datum::Bits(constant),
            Some(constant) => Datum::AnyNan(constant.ty),
        }
    }
}

impl From<Literal> for Datum {
    fn from(literal: Literal) -> Datum {
        Lanes::from(literal).into()
    }
}

impl Datum {
    /// Whether `seen` is right where `self` is expected.
    pub fn admits(self, seen: Datum) -> bool {
        match (self, seen) {
            (Datum::AnyNan(ty), Datum::Bits(nan)) => nan.ty == ty && nan.is_nan(),
            (Datum::Wide(ours), Datum::Wide(theirs)) => ours.admits(theirs),
            _ => self == seen,
        }
    }

    /// Whether two machines agree. Which NaN arithmetic makes is up to each.
    pub(super) fn agrees_with_peer(self, peer: Datum) -> bool {
        match (self, peer) {
            (Datum::Bits(ours), Datum::Bits(theirs)) if ours.is_nan() => theirs.is_nan(),
            (Datum::Wide(ours), Datum::Wide(theirs)) => ours.with_any_nans().admits(theirs),
            _ => self == peer,
        }
    }

    /// Whether it is what a `run` expects. Only a machine can say that of an `@name`.
    pub fn meets(self, expected: Expected) -> bool {
        match (expected, self) {
            (Expected::Anything, _)
            | (Expected::Hole, Datum::Hole)
            | (Expected::AnyNan, Datum::AnyNan(_))
            | (Expected::NonNull, Datum::Object(_) | Datum::Token) => true,
            (Expected::AnyNan, Datum::Bits(seen)) => seen.is_nan(),
            (Expected::AnyNan, Datum::Wide(Lanes { literal, .. })) => {
                (0..literal.ty().lanes()).all(|index| literal.lane_is_nan(index))
            }
            (Expected::Bits(constant), Datum::Bits(seen)) => constant == seen,
            (Expected::Wide { literal, nan_lanes }, Datum::Wide(seen)) => {
                Lanes { literal, made_nans: nan_lanes }.admits(seen)
            }
            _ => false,
        }
    }

    /// The strictest expectation that it meets wherever objects lie.
    pub fn expectation(self) -> Expected {
        match self {
            Datum::Hole => Expected::Hole,
            Datum::Bits(constant) => Expected::Bits(constant),
            Datum::AnyNan(_) => Expected::AnyNan,
            Datum::Wide(lanes) => {
                // A plain `nan` in text is read as these bits.
                let nan = match lanes.literal.ty().lane() {
                    Type::F32 => Const::from(f32::NAN),
                    _ => Const::from(f64::NAN),
                };
                let mut literal = lanes.literal;
                for index in (0..literal.ty().lanes()).filter(|&index| lanes.is_made_nan(index)) {
                    literal = literal.with_lane(index, nan.bits.into());
                }
                Expected::Wide { literal, nan_lanes: lanes.made_nans }
            }
            Datum::Object(_) | Datum::Token => Expected::NonNull,
            Datum::SomeObject(_) | Datum::Dangling => Expected::Anything,
        }
    }
}

impl fmt::Display for Datum {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Datum::Hole => f.write_str("None"),
            Datum::Bits(constant) => constant.fmt(f),
            Datum::AnyNan(_) => f.write_str("nan"),
            Datum::Wide(lanes) => lanes.fmt(f),
            Datum::Object(number) if f.alternate() => write!(f, "object {number}"),
            Datum::Object(_) | Datum::SomeObject(_) | Datum::Token => f.write_str("ref"),
            Datum::Dangling => f.write_str("a dangling reference"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const NAN: u128 = 0x7fc0_0000;
    const OTHER_NAN: u128 = 0xffc0_0001;
    const ONE: u128 = 0x3f80_0000;

    fn vector(lanes: [u128; 2], made_nans: u32) -> Datum {
        let literal = Literal::from_lanes(Type::F32.vector(2).unwrap(), lanes);
        Lanes { literal, made_nans }.into()
    }

    #[test]
    fn only_a_lane_that_arithmetic_made_admits_another_nan() {
        let reference = vector([NAN, NAN], 0b01);
        assert_eq!(reference.to_string(), "<nan, nan(0x7fc00000)>");
        assert!(reference.admits(vector([OTHER_NAN, NAN], 0)));
        assert!(!reference.admits(vector([NAN, OTHER_NAN], 0)));
        assert!(!reference.admits(vector([ONE, NAN], 0)));
    }

    #[test]
    fn machines_may_differ_in_their_nans_alone() {
        assert!(vector([NAN, ONE], 0).agrees_with_peer(vector([OTHER_NAN, ONE], 0)));
        assert!(!vector([NAN, ONE], 0).agrees_with_peer(vector([NAN, NAN], 0)));
        assert!(!vector([NAN, ONE], 0).agrees_with_peer(vector([ONE, ONE], 0)));
    }

    #[test]
    fn every_bit_and_the_type_of_a_wide_value_count() {
        let ty = Type::I128.vector(2).unwrap();
        let zero = Datum::from(Literal::zero(ty));
        for bit in 0..256 {
            let seen = Datum::from(Literal::zero(ty).with_lane(bit / 128, 1 << (bit % 128)));
            assert!(!zero.admits(seen) && !seen.meets(zero.expectation()), "{bit}");
        }
        assert!(!zero.admits(Literal::zero(Type::I128).into()));
    }

    #[test]
    fn a_made_nan_meets_no_expectation_of_bits() {
        let made = vector([NAN, ONE], 0b01);
        assert!(made.meets(made.expectation()));
        assert!(!made.meets(vector([NAN, ONE], 0).expectation()));
        assert!(!made.meets(Expected::AnyNan));
    }
}
