//! Constants of any type: the boundaries of a width, masks, the limits of encodings, and every
//! exponent of a float. Many are [relatives](super::relatives) of recent ones instead.

use sidexit_ir::{Const, Literal, Type};

use super::choices::Choices;
use super::relatives::Model;

/// The sizes of the fields that instruction sets have for a constant, with and without the sign.
const FIELD_BITS: [u32; 20] =
    [4, 5, 6, 7, 7, 8, 8, 9, 11, 12, 12, 15, 16, 16, 20, 21, 24, 31, 31, 32];

impl Choices<'_, '_> {
    /// A constant of any type but a reference. A vector is mostly the same in all lanes.
    pub fn literal(&mut self, ty: Type) -> Literal {
        self.spread(ty, |choose| choose.lane(ty.lane()))
    }

    /// Fills the lanes of a `ty`: all alike, all but one alike, by turns, or each on its own.
    pub fn spread(&mut self, ty: Type, mut lane: impl FnMut(&mut Self) -> u128) -> Literal {
        let first = lane(self);
        if !ty.is_vector() {
            return Literal::splat(ty, first);
        }
        match self.below(16) {
            0..=9 => Literal::splat(ty, first),
            10 => {
                let odd_one = self.below(ty.lanes() as usize) as u32;
                Literal::splat(ty, first).with_lane(odd_one, lane(self))
            }
            11 | 12 => {
                let pair = [first, lane(self)];
                let run = 1 << self.below(ty.lanes().ilog2() as usize);
                Literal::from_lanes(ty, (0..).map(|index: usize| pair[index / run % 2]))
            }
            _ => {
                let others = std::iter::repeat_with(|| lane(self));
                Literal::from_lanes(ty, std::iter::once(first).chain(others))
            }
        }
    }

    /// For a type that is not wide. [`Choices::literal`] takes any.
    pub fn constant(&mut self, ty: Type) -> Const {
        if ty == Type::Ref { Const::NULL } else { Const::new(ty, self.lane(ty) as u64) }
    }

    /// An integer of the type `ty`, sign-extended or cut to 64 bits.
    pub fn integer(&mut self, ty: Type) -> i64 {
        Literal::splat(ty, self.lane(ty)).signed_lane(0) as i64
    }

    /// The bits of one scalar.
    pub fn lane(&mut self, ty: Type) -> u128 {
        self.related_lane(ty, 15)
    }

    /// The same, and about `percent` times in a hundred a relative of a recent constant.
    pub(super) fn related_lane(&mut self, ty: Type, percent: u32) -> u128 {
        let bits = match self.recent_model(percent) {
            Some(model) => self.relative(ty, model),
            None => self.unrelated_lane(ty),
        };
        self.recent.push(Model::Value(ty, bits));
        bits
    }

    pub(super) fn unrelated_lane(&mut self, ty: Type) -> u128 {
        let bits = if ty.is_float() { self.float(ty) } else { self.unrelated_integer(ty.bits()) };
        bits & ty.lane_mask()
    }

    fn unrelated_integer(&mut self, width: u32) -> u128 {
        let sign = 1 << (width - 1);
        match self.below(32) {
            0..=3 => self.below(11) as u128,
            4 => (self.below(20) as u128).wrapping_neg(),
            5 => self.below(300) as u128,
            6..=13 => {
                let minus_one = u128::MAX;
                self.pick(&[
                    0,
                    0,
                    1,
                    1,
                    minus_one,
                    minus_one,
                    sign,
                    sign,
                    sign,
                    sign - 1,
                    sign - 1,
                    sign + 1,
                ])
            }
            14..=17 => {
                let power = 1u128 << self.position(width);
                let near = power.wrapping_add_signed(self.pick(&[0, 0, 0, 0, -1, 1]));
                if self.chance(25) { near.wrapping_neg() } else { near }
            }
            18..=20 => self.narrow_limit(width),
            21 | 22 => i128::from(self.encoding_limit()) as u128,
            23 => self.in_pieces(),
            24..=27 => self.mask(width),
            28 => self.repeated_pattern(),
            29 | 30 => self.of_any_magnitude(width),
            _ => self.wide_bits(),
        }
    }

    /// The least or the greatest value of a narrower type, or the first that does not fit it.
    fn narrow_limit(&mut self, width: u32) -> u128 {
        let narrow = self.pick(&[8, 16, 32, width / 2, width / 2]).max(1);
        let half = 1u128 << (narrow - 1);
        let least = half.wrapping_neg();
        self.pick(&[2 * half - 1, 2 * half - 1, 2 * half, half - 1, half, half, least, least - 1])
    }

    /// A value that just fits an instruction's field or just does not, perhaps after scaling.
    pub(super) fn encoding_limit(&mut self) -> i64 {
        let scale = self.pick(&[1, 1, 1, 1, 1, 2, 4, 8]);
        let limit = 1i64 << self.pick(&FIELD_BITS);
        scale * self.pick(&[limit, limit, limit - 1, limit - 1, limit + 1, -limit, -limit, !limit])
    }

    /// One that a target builds from a shifted field, or from pieces of 16 bits.
    fn in_pieces(&mut self) -> u128 {
        if self.chance(40) {
            let field = u128::from(self.bits()) & self.pick(&[0xff, 0xfff, 0xffff]);
            let shifted = field << self.pick(&[8, 12, 12, 16, 24, 32, 48]);
            return self.pick(&[shifted, shifted, !shifted, shifted.wrapping_neg()]);
        }
        let mut value = 0;
        for _ in 0..8 {
            let any = u128::from(self.bits() as u16);
            value = value << 16 | self.pick(&[0, 0, 0xffff, 0xffff, 0x8000, any, any]);
        }
        value
    }

    /// Random bits below a random position, with either sign.
    pub(super) fn of_any_magnitude(&mut self, width: u32) -> u128 {
        (self.wide_bits() as i128 >> (127 - self.below(width as usize))) as u128
    }

    pub(super) fn wide_bits(&mut self) -> u128 {
        u128::from(self.bits()) << 64 | u128::from(self.bits())
    }

    /// A run of ones at the bottom, at the top or in the middle, or all but such a run.
    fn mask(&mut self, width: u32) -> u128 {
        let low = (1u128 << self.position(width)) - 1;
        match self.below(8) {
            0..=3 => low,
            4 | 5 => !low,
            6 => low << self.position(width),
            _ => !(low << self.position(width)),
        }
    }

    /// Such as `0x5555…` or `0x00ff00ff…`.
    fn repeated_pattern(&mut self) -> u128 {
        let period = 2 << self.below(6);
        let ones = u128::MAX / ((1 << period) - 1);
        let half = (1 << (period / 2)) - 1;
        let any = u128::from(self.bits()) & ((1 << period) - 1);
        ones * self.pick(&[1, half, half << (period / 2), any])
    }

    /// The place of a bit, below `width`.
    pub(super) fn position(&mut self, width: u32) -> u32 {
        let position = match self.below(16) {
            0 | 1 => width - 1,
            2 | 3 => self.pick(&[width / 2, width / 2, width / 4, (width / 2).saturating_sub(1)]),
            4 => 8 * self.below(width.div_ceil(8) as usize) as u32,
            5 | 6 => self.pick(&[7, 8, 15, 16, 24, 31, 32, 33]),
            7 | 8 => self.between(1, 3) as u32,
            9..=11 => self.between(1, 8) as u32,
            _ => self.below(width as usize) as u32,
        };
        position % width
    }

    /// A shift count for the scalar `ty`: mostly below its width, else at the width or beyond.
    pub fn count(&mut self, ty: Type) -> u128 {
        let width = ty.bits();
        let count = match self.recent_model(45) {
            Some(model) => self.relative_count(width, model),
            None => match self.below(24) {
                0 | 1 => 0,
                2 => width,
                3 => width + self.position(width),
                4 => return self.unrelated_lane(ty),
                _ => self.position(width),
            },
        };
        self.remember_count(count);
        u128::from(count) & ty.lane_mask()
    }

    /// For each of a shuffle's `results` lanes, a position among two vectors of `lanes` lanes.
    /// Mostly they follow a pattern that some instruction has, or miss it by one lane.
    pub fn shuffle_positions(&mut self, lanes: usize, results: usize) -> Vec<u8> {
        // Lanes move in groups, as if they were fewer and wider.
        let group = if self.chance(35) { 1 << self.below(lanes.ilog2() as usize) } else { 1 };
        let groups = lanes / group;
        let any = self.below(2 * groups);
        let half = any % 2 * groups / 2;
        let pattern = self.below(10);
        let mut sources = Vec::with_capacity(results);
        for index in 0..results.div_ceil(group) {
            let by_turns = index % 2 * groups;
            sources.push(match pattern {
                0 => any,
                1 => index + any,
                2 => index ^ any,
                3 => by_turns + half + index / 2,
                4 => 2 * index + any % 2,
                5 => by_turns + (index & !1) + any % 2,
                6 => index + groups * self.below(2),
                7 => self.below(groups),
                _ => self.below(2 * groups),
            });
        }
        let position =
            |index: usize| (sources[index / group] * group + index % group) % (2 * lanes);
        let mut positions: Vec<u8> = (0..results).map(|index| position(index) as u8).collect();
        if self.chance(15) {
            positions[self.below(results)] = self.below(2 * lanes) as u8;
        }
        positions
    }
}
