//! Float constants: the special values, every exponent, and the places where a rounding or a
//! conversion changes its mind.

use sidexit_ir::Type;

use super::choices::Choices;
use crate::coverage::Boundaries;

/// The number in a float of type `ty`.
pub(super) fn number_in(ty: Type, bits: u128) -> f64 {
    if ty == Type::F32 { f32::from_bits(bits as u32).into() } else { f64::from_bits(bits as u64) }
}

/// The nearest float of type `ty`. Every NaN gives the same one, whatever the host has made.
pub(super) fn bits_of(ty: Type, number: f64) -> u128 {
    match ty {
        Type::F32 if number.is_nan() => 0x7fc0_0000,
        Type::F32 => (number as f32).to_bits().into(),
        _ if number.is_nan() => 0x7ff8 << 48,
        _ => number.to_bits().into(),
    }
}

fn fraction_bits(ty: Type) -> u32 {
    if ty == Type::F32 { f32::MANTISSA_DIGITS - 1 } else { f64::MANTISSA_DIGITS - 1 }
}

impl Choices<'_, '_> {
    pub(super) fn float(&mut self, ty: Type) -> u128 {
        let sign = 1 << (ty.bits() - 1);
        let magnitude = match self.below(16) {
            0 | 1 => return self.pick(&[0, sign]),
            2 | 3 => bits_of(ty, self.pick(&[1.0, 1.0, 2.0, 0.5])),
            4 | 5 => Boundaries::Float.value(ty, self.pick(&[3, 3, 5, 5, 6, 7])),
            6 => bits_of(ty, self.below(48) as f64 / 4.0),
            7 => bits_of(ty, self.between(1, 20) as f64 / self.pick(&[1.0, 3.0, 10.0])),
            8..=10 => self.rounding_edge(ty),
            11..=13 => self.of_any_exponent(ty),
            14 => bits_of(ty, self.of_any_magnitude(64) as i64 as f64),
            // Any bits, and now and then a NaN with a payload.
            _ => {
                self.wide_bits() | if self.chance(25) { Boundaries::Float.value(ty, 3) } else { 0 }
            }
        };
        magnitude & (sign - 1) | if self.chance(35) { sign } else { 0 }
    }

    /// A number of moderate size that uses all of its digits.
    pub(super) fn ordinary_float(&mut self, ty: Type) -> u128 {
        let scale = (1u128 << self.between(40, 66)) as f64;
        bits_of(ty, self.bits() as i64 as f64 / scale)
    }

    /// Next to a whole or a half number, or to the limit of an integer type or of a single.
    fn rounding_edge(&mut self, ty: Type) -> u128 {
        let whole = match self.below(8) {
            0..=2 => self.below(4) as f64,
            3 => self.pick(&[f32::MAX, f32::MIN_POSITIVE, f32::from_bits(1)]).into(),
            _ => {
                let exponents =
                    [7, 8, 15, 16, 22, 23, 24, 24, 31, 31, 32, 51, 52, 53, 53, 62, 63, 63, 64, 127];
                (1u128 << self.pick(&exponents)) as f64
            }
        };
        let number = whole + self.pick(&[0.0, 0.0, 0.0, 0.5, 0.5, -0.5, 1.0, -1.0]);
        bits_of(ty, number).saturating_add_signed(self.pick(&[0, 0, 1, -1]))
    }

    /// Mostly a power of two. The exponents at both ends, subnormal ones too, are the likeliest.
    fn of_any_exponent(&mut self, ty: Type) -> u128 {
        let digits = fraction_bits(ty);
        let greatest = (1 << (ty.bits() - 1 - digits)) - 2;
        let exponent = match self.below(8) {
            0 => return 1 << self.below(digits as usize),
            1 => self.below(3),
            2 => greatest - self.below(3),
            3 | 4 => greatest / 2 - 60 + self.below(130),
            // Round the ends of a single's range.
            5 if ty == Type::F64 => (greatest / 2 - 155 + self.below(35)) + self.pick(&[0, 260]),
            _ => self.between(1, greatest),
        };
        let all = (1 << digits) - 1;
        let any = self.wide_bits() & all;
        (exponent as u128) << digits | self.pick(&[0, 0, 0, 1, all, all / 2 + 1, any, any])
    }
}
