//! Typed bit patterns: [`Const`] for the types that are not wide, and [`Literal`] for all.

use std::fmt;

use crate::Type;

/// A typed bit pattern of one word. The upper half of a 32-bit constant is zero.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Const {
    pub ty: Type,
    pub bits: u64,
}

impl Const {
    pub const NULL: Const = Const { ty: Type::Ref, bits: 0 };

    /// Keeps the bits that fit `ty`.
    #[inline]
    pub fn new(ty: Type, bits: u64) -> Const {
        Const { ty, bits: bits & ty.mask() }
    }

    /// The bits, sign-extended from the type's width.
    #[inline]
    pub fn signed(self) -> i64 {
        let spare = self.ty.mask().leading_zeros();
        (self.bits as i64) << spare >> spare
    }

    pub fn is_nan(self) -> bool {
        match self.ty {
            Type::F64 => f64::from_bits(self.bits).is_nan(),
            Type::F32 => f32::from_bits(self.bits as u32).is_nan(),
            _ => false,
        }
    }
}

impl From<i64> for Const {
    fn from(value: i64) -> Const {
        Const::new(Type::I64, value as u64)
    }
}

impl From<f64> for Const {
    fn from(value: f64) -> Const {
        Const::new(Type::F64, value.to_bits())
    }
}

impl From<f32> for Const {
    fn from(value: f32) -> Const {
        Const::new(Type::F32, value.to_bits().into())
    }
}

/// Prints the constant without a type ending.
impl fmt::Display for Const {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.ty {
            _ if self.is_nan() => write!(f, "nan({:#x})", self.bits),
            Type::F64 => write!(f, "{:?}", f64::from_bits(self.bits)),
            Type::F32 => write!(f, "{:?}", f32::from_bits(self.bits as u32)),
            Type::Ref if self.bits == 0 => f.write_str("null"),
            Type::Ref => write!(f, "{:#x}", self.bits),
            Type::I64 | Type::I32 => write!(f, "{}", self.signed()),
            Type::Wide(_) => Literal::from(*self).fmt(f),
        }
    }
}

/// A bit pattern of any type. Its lanes are packed without gaps, lane 0 lowest.
///
/// Whatever makes one drops the bits that do not fit, and takes those that are missing as zero.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Literal {
    ty: Type,
    words: [u64; 4],
}

impl Literal {
    pub fn zero(ty: Type) -> Literal {
        Literal { ty, words: [0; 4] }
    }

    /// The same bits in every lane.
    pub fn splat(ty: Type, lane: u128) -> Literal {
        Literal::from_lanes(ty, std::iter::repeat(lane))
    }

    pub fn from_lanes(ty: Type, lanes: impl IntoIterator<Item = u128>) -> Literal {
        let mut literal = Literal::zero(ty);
        for (index, lane) in (0..ty.lanes()).zip(lanes) {
            literal.flip(index, lane & ty.lane_mask());
        }
        literal
    }

    /// From the lowest word up.
    #[inline]
    pub fn from_words(ty: Type, words: &[u64]) -> Literal {
        let mut literal = Literal::zero(ty);
        let count = ty.words();
        for (slot, &word) in literal.words[..count].iter_mut().zip(words) {
            *slot = word;
        }
        literal.words[count - 1] &= u64::MAX >> (64 * count as u32 - ty.bits());
        literal
    }

    pub fn from_le_bytes(ty: Type, bytes: &[u8]) -> Literal {
        let mut words = [0; 4];
        for (index, &byte) in bytes.iter().take(32).enumerate() {
            words[index / 8] |= u64::from(byte) << (index % 8 * 8);
        }
        Literal::from_words(ty, &words)
    }

    #[inline]
    pub fn ty(self) -> Type {
        self.ty
    }

    /// As many words as the type needs, the lowest first.
    pub fn words(&self) -> &[u64] {
        &self.words[..self.ty.words()]
    }

    pub fn to_le_bytes(self) -> [u8; 32] {
        std::array::from_fn(|index| self.words[index / 8].to_le_bytes()[index % 8])
    }

    /// The same constant, unless its type is wide.
    pub fn to_const(self) -> Option<Const> {
        (!self.ty.is_wide()).then_some(Const { ty: self.ty, bits: self.words[0] })
    }

    /// The same bits as a `ty`.
    pub fn bitcast(self, ty: Type) -> Literal {
        Literal::from_words(ty, &self.words)
    }

    pub fn is_zero(self) -> bool {
        self.words == [0; 4]
    }

    /// The bits of one lane.
    ///
    /// # Panics
    /// If there is no such lane, as do the other methods that take one.
    #[inline]
    pub fn lane(self, index: u32) -> u128 {
        let [low, high] = self.halves();
        let shifted = match self.start_of(index) {
            start @ 0..128 => low >> start | high.unbounded_shl(128 - start),
            start => high >> (start - 128),
        };
        shifted & self.ty.lane_mask()
    }

    /// The bits of one lane, sign-extended from its width.
    pub fn signed_lane(self, index: u32) -> i128 {
        let spare = 128 - self.ty.lane_bits();
        (self.lane(index) as i128) << spare >> spare
    }

    pub fn lanes(self) -> impl Iterator<Item = u128> + Clone {
        (0..self.ty.lanes()).map(move |index| self.lane(index))
    }

    pub fn with_lane(mut self, index: u32, lane: u128) -> Literal {
        self.flip(index, self.lane(index) ^ (lane & self.ty.lane_mask()));
        self
    }

    pub fn lane_is_nan(self, index: u32) -> bool {
        Const::new(self.ty.lane(), self.lane(index) as u64).is_nan()
    }

    /// One lane as a scalar.
    #[doc(hidden)]
    pub fn scalar(self, index: u32) -> Literal {
        Literal::splat(self.ty.lane(), self.lane(index))
    }

    /// The text without a type ending. Lane k reads `nan` if bit k of `nan_lanes` is set.
    #[doc(hidden)]
    pub fn text(self, nan_lanes: u32) -> String {
        let lane = |index: u32| match self.scalar(index).to_const() {
            _ if nan_lanes >> index & 1 == 1 => "nan".into(),
            Some(constant) => constant.to_string(),
            None => self.signed_lane(index).to_string(),
        };
        if !self.ty.is_vector() {
            return lane(0);
        }
        let lanes: Vec<String> = (0..self.ty.lanes()).map(lane).collect();
        format!("<{}>", lanes.join(", "))
    }

    fn start_of(self, index: u32) -> u32 {
        assert!(index < self.ty.lanes(), "{} has no lane {index}", self.ty);
        index * self.ty.lane_bits()
    }

    fn halves(self) -> [u128; 2] {
        [0, 2].map(|at| u128::from(self.words[at]) | u128::from(self.words[at + 1]) << 64)
    }

    /// Inverts the given bits of a lane.
    #[inline]
    fn flip(&mut self, index: u32, bits: u128) {
        let [low, high] = match self.start_of(index) {
            start @ 0..128 => [bits << start, bits.unbounded_shr(128 - start)],
            start => [0, bits << (start - 128)],
        };
        for (word, part) in self.words.iter_mut().zip([low, low >> 64, high, high >> 64]) {
            *word ^= part as u64;
        }
    }
}

impl From<Const> for Literal {
    #[inline]
    fn from(constant: Const) -> Literal {
        Literal::from_words(constant.ty, &[constant.bits])
    }
}

/// Prints integers signed and a vector as `<6, -1>`, without a type ending.
impl fmt::Display for Literal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text(0))
    }
}

impl fmt::Debug for Literal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{self}_{}", self.ty.name())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lanes_are_packed_from_the_lowest_bit_up() {
        let literal = Literal::from_lanes(Type::named("i12x4").unwrap(), [0x123, 0x456, 0xf789, 1]);
        assert_eq!(literal.words(), [0x0017_8945_6123]);
        let literal = Literal::from_lanes(Type::named("i65x2").unwrap(), [1 << 64, u128::MAX]);
        assert_eq!(literal.words(), [0, u64::MAX, 3]);
        assert_eq!(literal.to_string(), "<-18446744073709551616, -1>");
    }

    #[test]
    fn a_lane_of_any_type_changes_alone() {
        for ty in Type::every() {
            let ones = Literal::from_words(ty, &[u64::MAX; 4]);
            assert_eq!(ones, Literal::splat(ty, u128::MAX));
            assert_eq!(ones, Literal::from_le_bytes(ty, &ones.to_le_bytes()));
            for changed in 0..ty.lanes() {
                let expected = |index| if index == changed { 0 } else { ty.lane_mask() };
                assert!(ones.with_lane(changed, 0).lanes().eq((0..ty.lanes()).map(expected)));
            }
        }
    }
}
