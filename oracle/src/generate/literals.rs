//! Constants of any type: boundaries of the lane's width, and relatives of recent constants.
//!
//! A selection rule often fires only when two constants fit together, such as a mask and the shift
//! that it follows. So shift counts and the edges of masks come from one small pool of positions.

use sidexit_ir::{Literal, Type};

use super::choices::Choices;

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

    /// The bits of one scalar.
    pub fn lane(&mut self, ty: Type) -> u128 {
        if ty.is_float() {
            return self.float_lane(ty);
        }
        let width = ty.bits();
        let sign = 1 << (width - 1);
        let value = match self.below(20) {
            0 | 1 => self.below(10) as u128,
            2 => (self.below(40) as i128 - 20) as u128,
            3..=6 => self.pick(&[0, 0, 1, u128::MAX, u128::MAX, sign, sign, sign - 1, sign + 1]),
            7 | 8 => {
                let power = 1u128 << self.position(width);
                let near = power.wrapping_add_signed(self.pick(&[0, 0, 0, -1, 1]));
                if self.chance(30) { near.wrapping_neg() } else { near }
            }
            9..=12 => self.mask(width),
            13 | 14 => {
                let recent = self.recent_lanes[self.below(2)];
                let above = recent.wrapping_add(1);
                let below = recent.wrapping_sub(1);
                return self.pick(&[recent, recent, !recent, recent.wrapping_neg(), above, below])
                    & ty.lane_mask();
            }
            15 => self.repeated_pattern(),
            16 => (self.wide_bits() as i128 >> (127 - self.position(width))) as u128,
            _ if width <= 64 => self.bits().into(),
            _ => self.wide_bits(),
        };
        self.recent_lanes[self.below(2)] = value;
        value & ty.lane_mask()
    }

    /// Now and then a float at which a rounding or a conversion to an integer changes its mind.
    fn float_lane(&mut self, ty: Type) -> u128 {
        if !self.chance(20) {
            return self.constant(ty).bits.into();
        }
        let exponent = self.pick(&[0, 0, 7, 8, 15, 16, 22, 23, 31, 32, 51, 52, 63, 64, 127]);
        let limit = (1u128 << exponent) as f64 + self.pick(&[0.0, 0.0, 0.5, -0.5, -1.0]);
        let limit = if self.chance(35) { -limit } else { limit };
        let bits = if ty == Type::F32 { (limit as f32).to_bits().into() } else { limit.to_bits() };
        u128::from(bits.wrapping_add_signed(self.pick(&[0, 0, 1, -1]))) & ty.lane_mask()
    }

    fn wide_bits(&mut self) -> u128 {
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
    pub fn position(&mut self, width: u32) -> u32 {
        let recent = self.recent_positions[self.below(2)];
        let position = match self.below(16) {
            0..=2 => recent,
            3 | 4 => width.wrapping_sub(recent),
            5 | 6 => width - 1,
            7 | 8 => self.pick(&[width / 2, width / 2, width / 4, (width / 2).saturating_sub(1)]),
            9 => 8 * self.below(width.div_ceil(8) as usize) as u32,
            10 => self.pick(&[7, 8, 15, 16, 31, 32]),
            11 | 12 => self.between(1, 4) as u32,
            _ => self.below(width as usize) as u32,
        } % width;
        self.recent_positions[self.below(2)] = position;
        position
    }

    /// A shift count for the scalar `ty`: mostly below its width, else at the width or beyond.
    pub fn count(&mut self, ty: Type) -> u128 {
        let width = ty.bits();
        match self.below(16) {
            0..=11 => self.position(width).into(),
            12 => 0,
            13 => width.into(),
            14 => (width + self.position(width)).into(),
            _ => self.lane(ty),
        }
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
