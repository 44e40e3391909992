//! Constants that are related to recent ones.
//!
//! A rule that merges two ops has a condition on their constants: that a mask covers what a shift
//! leaves, that two counts stay below the width, that a product does not overflow. Two constants
//! that are drawn apart would hardly ever lie on the edge of such a condition.

use sidexit_ir::{Literal, Opcode, Type};

use super::choices::Choices;
use super::floats::{bits_of, number_in};

/// A constant that was drawn earlier.
#[derive(Clone, Copy, Debug)]
pub(super) enum Model {
    /// The bits of a scalar.
    Value(Type, u128),
    /// A number of bits.
    Count(u32),
}

impl Model {
    /// A float is rounded toward zero.
    fn integer(self) -> i128 {
        match self {
            Model::Value(ty, bits) if ty.is_float() => number_in(ty, bits) as i128,
            Model::Value(ty, bits) => Literal::splat(ty, bits).signed_lane(0),
            Model::Count(count) => count.into(),
        }
    }
}

/// How a compiler merges the constants of an op with others, and so which of them are of interest.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Kinship {
    Sum,
    Product,
    Bits,
}

impl Kinship {
    pub fn of(opcode: Opcode) -> Option<Kinship> {
        use Opcode::*;
        match opcode {
            IntAdd | IntSub | IntAddOvf | IntSubOvf | IntAddSat | IntSubSat | UintAddSat
            | UintSubSat | Select => Some(Kinship::Sum),
            IntMul | IntMulOvf | IntDiv | IntMod | UintDiv | UintMod => Some(Kinship::Product),
            IntAnd | IntOr | IntXor => Some(Kinship::Bits),
            _ => None,
        }
    }
}

/// The latest constants, and the kinships of the latest ops. The newest come first.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Recent {
    models: [Option<Model>; 3],
    kinships: [Option<Kinship>; 2],
}

impl Recent {
    pub fn push(&mut self, model: Model) {
        self.models = [Some(model), self.models[0], self.models[1]];
    }

    /// The next constants are for this op.
    pub fn note_op(&mut self, opcode: Opcode) {
        self.kinships = [Kinship::of(opcode), self.kinships[0]];
    }

    pub fn clear(&mut self) {
        *self = Recent::default();
    }
}

impl Choices<'_, '_> {
    pub(super) fn remember_count(&mut self, count: u32) {
        self.recent.push(Model::Count(count));
    }

    /// The latest constant, if that is a `ty`.
    pub(super) fn latest_value(&self, ty: Type) -> Option<u128> {
        match self.recent.models[0] {
            Some(Model::Value(latest, bits)) if latest == ty => Some(bits),
            _ => None,
        }
    }

    pub(super) fn recent_model(&mut self, percent: u32) -> Option<Model> {
        if !self.chance(percent) {
            return None;
        }
        let age = self.pick(&[0, 0, 0, 1, 2]);
        self.recent.models[age].or(self.recent.models[0])
    }

    /// A scalar `ty` that fits `model` in some way, or just fails to.
    pub(super) fn relative(&mut self, ty: Type, model: Model) -> u128 {
        let width = ty.bits();
        let exact = match model {
            _ if ty.is_float() => self.relative_float(ty, model),
            Model::Count(count) => self.fitting_a_count(width, count % width),
            Model::Value(..) => self.fitting_a_value(ty, model.integer()),
        };
        exact.wrapping_add_signed(self.slip()) & ty.lane_mask()
    }

    /// Mostly 0, and else 1 or -1.
    pub(super) fn slip(&mut self) -> i128 {
        self.pick(&[0, 0, 0, 0, 0, 0, 1, -1])
    }

    /// Such as the mask of the bits that a shift by `count` keeps, or of those that it clears.
    fn fitting_a_count(&mut self, width: u32, count: u32) -> u128 {
        let position = self.pick(&[count, count, width - count, width - count, width - 1 - count]);
        let bit = 1u128.unbounded_shl(position);
        let low = bit.wrapping_sub(1);
        match self.below(12) {
            0..=2 => bit,
            3..=5 => low,
            6 | 7 => !low,
            8 => count.into(),
            9 => self.wide_bits() & low,
            _ => self.unrelated_lane(Type::I128).unbounded_shl(position),
        }
    }

    fn fitting_a_value(&mut self, ty: Type, value: i128) -> u128 {
        let kinships = self.recent.kinships.into_iter().flatten();
        let kinship = self.sometimes_among(80, kinships);
        let any = self.pick(&[Kinship::Sum, Kinship::Sum, Kinship::Product, Kinship::Bits]);
        let relative = match kinship.unwrap_or(any) {
            _ if self.chance(15) => value,
            Kinship::Sum => self.fitting_a_sum(ty, value),
            Kinship::Product => self.fitting_a_product(ty, value),
            Kinship::Bits => self.fitting_its_bits(ty, value),
        };
        relative as u128
    }

    /// The least or the greatest signed value.
    fn signed_limit(&mut self, ty: Type) -> i128 {
        let greatest = (ty.lane_mask() >> 1) as i128;
        self.pick(&[greatest, !greatest])
    }

    /// A neighbour, or one whose sum with `value` or difference from it is about 0 or just fits.
    fn fitting_a_sum(&mut self, ty: Type, value: i128) -> i128 {
        match self.below(10) {
            0..=2 => value.wrapping_add(self.pick(&[1, -1])),
            3 => value.wrapping_add(self.pick(&[2, 3, 4, 8, -2, -4, 255, 256])),
            4 | 5 => value.wrapping_neg(),
            6 | 7 => self.signed_limit(ty).wrapping_sub(value),
            8 => self.signed_limit(ty).wrapping_add(value),
            _ => self.signed_limit(ty),
        }
    }

    /// A multiple or a divisor, or one whose product with `value` just fits or wraps round.
    fn fitting_a_product(&mut self, ty: Type, value: i128) -> i128 {
        let small = self.between(2, 9) as i128;
        let most = ty.lane_mask().checked_div(value.unsigned_abs()).unwrap_or(0) as i128;
        match self.below(10) {
            0..=2 => value.wrapping_mul(small),
            3 => value / self.pick(&[2, small]),
            4 => value.wrapping_neg(),
            5 | 6 => self.signed_limit(ty).checked_div(value).unwrap_or(0),
            7 => most,
            _ => most.wrapping_add(self.pick(&[1, small, most / small])),
        }
    }

    /// The complement, or one whose bits lie within those of `value`, around them or apart.
    fn fitting_its_bits(&mut self, ty: Type, value: i128) -> i128 {
        let other = self.unrelated_lane(ty) as i128;
        match self.below(10) {
            0..=2 => !value,
            3 => value.wrapping_add(self.pick(&[1, -1])),
            4 | 5 => value & other,
            6 => value | other,
            7 => !value & other,
            8 => value & value.wrapping_neg(),
            // The two are the same in the lower half.
            _ => value ^ (self.pick(&[1, -1]) << (ty.bits() / 2)),
        }
    }

    fn relative_float(&mut self, ty: Type, model: Model) -> u128 {
        let number = match model {
            Model::Value(ty, bits) if ty.is_float() => number_in(ty, bits),
            _ => model.integer() as f64,
        };
        let single = f64::from(number as f32);
        let kin =
            [number, number, -number, -number, 1.0 / number, 2.0 * number, number / 2.0, single];
        bits_of(ty, self.pick(&kin))
    }

    /// A count from 0 to `width` that fits `model` in some way, or just fails to.
    pub(super) fn relative_count(&mut self, width: u32, model: Model) -> u32 {
        let exact = match model {
            Model::Count(count) => {
                let count = count.min(width);
                let half = width / 2;
                self.pick(&[
                    count,
                    count,
                    count,
                    width - count,
                    width - count,
                    half.abs_diff(count),
                ])
            }
            Model::Value(..) => {
                let value = model.integer();
                let length = 128 - (value ^ value >> 127).leading_zeros();
                let edge = self.pick(&[
                    length,
                    length.saturating_sub(1),
                    value.trailing_zeros(),
                    value.trailing_ones(),
                ]);
                let edge = edge.min(width);
                self.pick(&[edge, edge, width - edge])
            }
        };
        exact.saturating_add_signed(self.slip() as i32).min(width)
    }
}
