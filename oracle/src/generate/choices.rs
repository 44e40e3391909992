//! Draws choices and boundary values from fuzzer bytes. When they run out, every draw is zero.

use arbitrary::Unstructured;
use sidexit_ir::{Const, Type};

pub(crate) struct Choices<'a, 'b> {
    source: &'a mut Unstructured<'b>,
    /// Taken from the source and not yet used. A case draws thousands of single bytes.
    taken: &'b [u8],
    /// Recent integers. Drawing them again makes operands meet on a boundary.
    recent: [i64; 4],
    /// The same for [lanes](Choices::lane) and for [positions](Choices::position) of bits.
    pub(super) recent_lanes: [u128; 2],
    pub(super) recent_positions: [u32; 2],
}

#[rustfmt::skip]
const EDGE_INTEGERS: [i64; 16] = [
    0, 0, 1, -1, -1, i64::MIN, i64::MIN, i64::MAX,
    i32::MIN as i64, i32::MAX as i64, u32::MAX as i64, 1 << 31, 127, -128, 255, 65_535,
];

#[rustfmt::skip]
const EDGE_DOUBLES: [f64; 20] = [
    0.0, -0.0, 1.0, -1.0, 0.5, f64::NAN, f64::NAN, f64::INFINITY, f64::NEG_INFINITY,
    f64::MAX, f64::MIN_POSITIVE, 5e-324, f32::MAX as f64, f32::MIN_POSITIVE as f64, 1e-45,
    16_777_217.0, 2_147_483_648.0, -2_147_483_649.0,
    9_223_372_036_854_775_808.0, -9_223_372_036_854_775_808.0,
];

impl<'a, 'b> Choices<'a, 'b> {
    pub fn new(bytes: &'a mut Unstructured<'b>) -> Self {
        Choices {
            source: bytes,
            taken: &[],
            recent: [0, 1, -1, 2],
            recent_lanes: [1, u128::MAX],
            recent_positions: [8, 1],
        }
    }

    #[inline]
    fn byte(&mut self) -> u8 {
        if self.taken.is_empty() {
            self.taken = self.source.bytes(self.source.len().min(64)).unwrap_or_default();
        }
        self.taken.split_off_first().copied().unwrap_or(0)
    }

    pub fn bits(&mut self) -> u64 {
        u64::from_le_bytes(std::array::from_fn(|_| self.byte()))
    }

    #[inline]
    pub fn below(&mut self, bound: usize) -> usize {
        match bound {
            0 | 1 => 0,
            2..=64 => (usize::from(self.byte()) * bound) >> 8,
            _ => u32::from_le_bytes(std::array::from_fn(|_| self.byte())) as usize % bound,
        }
    }

    pub fn between(&mut self, lowest: usize, highest: usize) -> usize {
        lowest + self.below(highest + 1 - lowest)
    }

    /// True about `percent` times in a hundred.
    #[inline]
    pub fn chance(&mut self, percent: u32) -> bool {
        u32::from(!self.byte()) * 100 < percent * 256 && percent > 0
    }

    pub fn pick<T: Copy>(&mut self, items: &[T]) -> T {
        items[self.below(items.len())]
    }

    /// One of `items`, if there are any.
    pub fn among<T>(&mut self, mut items: impl Iterator<Item = T> + Clone) -> Option<T> {
        let count = items.clone().count();
        items.nth(self.below(count))
    }

    /// One of `items`, about `percent` times in a hundred.
    pub fn sometimes_among<T>(
        &mut self,
        percent: u32,
        items: impl Iterator<Item = T> + Clone,
    ) -> Option<T> {
        let item = self.among(items)?;
        self.chance(percent).then_some(item)
    }

    pub fn shuffle<T>(&mut self, items: &mut [T]) {
        for last in (1..items.len()).rev() {
            items.swap(last, last - self.below(last + 1));
        }
    }

    pub fn integer(&mut self, ty: Type) -> i64 {
        let value = match self.below(16) {
            0..=2 => self.below(10) as i64,
            3 => self.below(140) as i64 - 70,
            4..=6 => match self.pick(&EDGE_INTEGERS) {
                i64::MIN if ty == Type::I32 => i32::MIN.into(),
                i64::MAX if ty == Type::I32 => i32::MAX.into(),
                edge => edge,
            },
            7..=9 => {
                let power = 1i64 << self.below(ty.bits().min(64) as usize);
                let near_power = power.wrapping_add(self.pick(&[0, 0, -1, 1]));
                if self.chance(30) { near_power.wrapping_neg() } else { near_power }
            }
            10 | 11 => {
                let recent = self.recent[self.below(4)];
                return recent.wrapping_add(self.pick(&[0, 0, 0, 1, -1]));
            }
            12 => self.bits() as i64 >> self.below(64),
            13 => i64::from(self.bits() as u32),
            _ => self.bits() as i64,
        };
        self.recent[self.below(4)] = value;
        value
    }

    fn float(&mut self, ty: Type) -> Const {
        let value = match self.below(8) {
            0 | 1 => (self.below(64) as f64 - 24.0) / 4.0,
            2..=4 => self.pick(&EDGE_DOUBLES),
            5 => self.integer(Type::I64) as f64,
            // Around the place where the integer bits run out.
            6 => (self.bits() as i64 as f64) * 2f64.powi(self.below(64) as i32 - 40),
            _ => {
                let exponent = if ty == Type::F32 { 0x7f80_0000 } else { 0x7ff << 52 };
                return Const::new(ty, self.bits() | if self.chance(25) { exponent } else { 0 });
            }
        };
        match ty {
            // A cast would leave the NaN's bits to the host.
            Type::F32 if value.is_nan() => f32::NAN.into(),
            Type::F32 => (value as f32).into(),
            _ => value.into(),
        }
    }

    /// For a type that is not wide. [`Choices::literal`] takes any.
    pub fn constant(&mut self, ty: Type) -> Const {
        match ty {
            Type::I64 | Type::I32 | Type::Wide(_) => Const::new(ty, self.integer(ty) as u64),
            Type::F64 | Type::F32 => self.float(ty),
            Type::Ref => Const::NULL,
        }
    }
}
