//! The types of values: integers of 1 to 128 bits, floats, vectors of those, and references.
//!
//! The five that fit a register and have a letter are variants of their own. All others are
//! [`Wide`]. No type has two forms, so `==` compares types.

use std::fmt;

/// The type of a value. Each has the letter that starts a value's name.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Type {
    /// `i`
    I64,
    /// `w`
    I32,
    /// `f`
    F64,
    /// `s`
    F32,
    /// `p`
    Ref,
    /// `v`
    Wide(Wide),
}

/// A vector, or an integer of neither 32 nor 64 bits. [`Type::int`] and [`Type::vector`] make one.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Wide {
    /// The number of lanes, plus [`FLOAT_LANES`] if they are floats.
    shape: u8,
    lane_bits: u8,
}

const FLOAT_LANES: u8 = 0x80;

impl Type {
    /// The types that are not wide.
    pub const ALL: [Type; 5] = [Type::I64, Type::I32, Type::F64, Type::F32, Type::Ref];
    pub const I1: Type = Type::int(1).unwrap();
    pub const I8: Type = Type::int(8).unwrap();
    pub const I16: Type = Type::int(16).unwrap();
    pub const I128: Type = Type::int(128).unwrap();
    /// The size of the largest vector.
    pub const MAX_BITS: u32 = 256;

    /// The integer of 1 to 128 bits.
    pub const fn int(bits: u32) -> Option<Type> {
        match bits {
            32 => Some(Type::I32),
            64 => Some(Type::I64),
            1..=128 => Some(Type::Wide(Wide { shape: 1, lane_bits: bits as u8 })),
            _ => None,
        }
    }

    /// The vector of 2, 4, 8, 16 or 32 such numbers, up to 256 bits. One lane is the type itself.
    pub fn vector(self, lanes: u32) -> Option<Type> {
        if lanes == 1 && !self.is_vector() {
            return Some(self);
        }
        let is_number = self.is_int() || self.is_float();
        if !is_number || !matches!(lanes, 2 | 4 | 8 | 16 | 32) {
            return None;
        }
        let kind = if self.is_float() { FLOAT_LANES } else { 0 };
        let wide = Wide { shape: kind | lanes as u8, lane_bits: self.bits() as u8 };
        (lanes * self.bits() <= Type::MAX_BITS).then_some(Type::Wide(wide))
    }

    /// The type with as many lanes, each a `lane`.
    pub fn with_lane(self, lane: Type) -> Option<Type> {
        lane.vector(self.lanes())
    }

    /// Every type: the scalars, then the vectors by their number of lanes.
    pub fn every() -> impl Iterator<Item = Type> + Clone {
        let scalars = (1..=128).filter_map(Type::int).chain([Type::F32, Type::F64, Type::Ref]);
        [1, 2, 4, 8, 16, 32]
            .into_iter()
            .flat_map(move |lanes| scalars.clone().filter_map(move |lane| lane.vector(lanes)))
    }

    /// The type whose [name](Type::name) this is.
    pub fn named(name: &str) -> Option<Type> {
        let number = |digits: &str| match digits.as_bytes() {
            [b'1'..=b'9', ..] => digits.parse::<u32>().ok(),
            _ => None,
        };
        let scalar = |name: &str| match name {
            "f32" => Some(Type::F32),
            "f64" => Some(Type::F64),
            "ref" => Some(Type::Ref),
            _ => Type::int(number(name.strip_prefix('i')?)?),
        };
        match name.split_once('x') {
            Some((lane, lanes)) => scalar(lane)?.vector(number(lanes)?).filter(|ty| ty.is_vector()),
            None => scalar(name),
        }
    }

    /// Such as `i64`, `i12`, `f32x4` or `ref`.
    pub fn name(self) -> String {
        let kind = if self.lane().is_float() { 'f' } else { 'i' };
        match self.lanes() {
            _ if self == Type::Ref => "ref".into(),
            1 => format!("{kind}{}", self.bits()),
            lanes => format!("{kind}{}x{lanes}", self.lane_bits()),
        }
    }

    /// The position in [`Type::ALL`]. Every wide type comes straight after those.
    #[inline]
    pub fn ordinal(self) -> usize {
        match self {
            Type::I64 => 0,
            Type::I32 => 1,
            Type::F64 => 2,
            Type::F32 => 3,
            Type::Ref => 4,
            Type::Wide(_) => 5,
        }
    }

    pub fn letter(self) -> char {
        ['i', 'w', 'f', 's', 'p', 'v'][self.ordinal()]
    }

    #[inline]
    pub fn is_wide(self) -> bool {
        matches!(self, Type::Wide(_))
    }

    #[inline]
    pub fn is_vector(self) -> bool {
        self.lanes() > 1
    }

    /// Whether this is a scalar integer, of any width.
    #[inline]
    pub fn is_int(self) -> bool {
        matches!(self, Type::I64 | Type::I32 | Type::Wide(Wide { shape: 1, .. }))
    }

    /// Whether this is a scalar float.
    #[inline]
    pub fn is_float(self) -> bool {
        matches!(self, Type::F64 | Type::F32)
    }

    /// The type of one lane. A scalar is its own lane.
    pub fn lane(self) -> Type {
        let Type::Wide(Wide { shape, lane_bits }) = self else { return self };
        match (shape & FLOAT_LANES != 0, lane_bits) {
            (true, 32) => Type::F32,
            (true, _) => Type::F64,
            (false, 32) => Type::I32,
            (false, 64) => Type::I64,
            (false, _) => Type::Wide(Wide { shape: 1, lane_bits }),
        }
    }

    #[inline]
    pub fn lanes(self) -> u32 {
        match self {
            Type::Wide(wide) => (wide.shape & !FLOAT_LANES).into(),
            _ => 1,
        }
    }

    #[inline]
    pub fn lane_bits(self) -> u32 {
        match self {
            Type::I32 | Type::F32 => 32,
            Type::I64 | Type::F64 | Type::Ref => 64,
            Type::Wide(wide) => wide.lane_bits.into(),
        }
    }

    /// The width in bits, of all lanes together.
    #[inline]
    pub fn bits(self) -> u32 {
        self.lanes() * self.lane_bits()
    }

    /// The number of 64-bit words that hold a value.
    #[inline]
    pub fn words(self) -> usize {
        self.bits().div_ceil(64) as usize
    }

    /// The bits that a value of this type occupies in its first word.
    #[inline]
    pub fn mask(self) -> u64 {
        match self {
            Type::I32 | Type::F32 => u32::MAX.into(),
            Type::I64 | Type::F64 | Type::Ref => u64::MAX,
            Type::Wide(_) => u64::MAX >> (64 - self.bits().min(64)),
        }
    }

    /// The bits that one lane occupies.
    pub fn lane_mask(self) -> u128 {
        u128::MAX >> (128 - self.lane_bits())
    }
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Type::I64 => f.write_str("an integer (i)"),
            Type::I32 => f.write_str("a 32-bit integer (w)"),
            Type::F64 => f.write_str("a double (f)"),
            Type::F32 => f.write_str("a single (s)"),
            Type::Ref => f.write_str("a reference (p)"),
            Type::Wide(_) => write!(f, "an {}", self.name()),
        }
    }
}

impl fmt::Debug for Wide {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&Type::Wide(*self).name())
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    #[test]
    fn each_type_has_one_form_and_one_name() {
        let types: BTreeSet<Type> = Type::every().collect();
        let integers = 128 + 128 + 64 + 32 + 16 + 8;
        let floats = 4 + 3;
        assert_eq!(types.len(), integers + floats + 1);
        for ty in types {
            assert_eq!(Type::named(&ty.name()), Some(ty));
            assert_eq!(ty.lane().vector(ty.lanes()), Some(ty));
            assert_eq!(ty.is_wide(), !Type::ALL.contains(&ty));
        }
    }

    #[test]
    fn a_wrong_width_or_lane_count_names_no_type() {
        let names = "i0 i129 i08 i+8 f16 i8x1 i8x3 i8x64 i16x32 f64x8 refx2 i8x2x2 i8x i";
        for name in names.split(' ') {
            assert_eq!(Type::named(name), None, "{name}");
        }
    }
}
