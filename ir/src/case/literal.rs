//! Constants in text.

use std::fmt;

use super::cursor::{Parsed, Word};
use crate::{Const, Type};

/// Splits a type ending such as `_w` from a constant.
fn split_ending(text: &str) -> (&str, Option<Type>) {
    let endings = [("_i", Type::I64), ("_w", Type::I32), ("_f", Type::F64), ("_s", Type::F32)];
    let found =
        endings.iter().find_map(|&(ending, ty)| Some((text.strip_suffix(ending)?, Some(ty))));
    found.unwrap_or((text, None))
}

/// The sign, the digits and their radix, if `text` is an integer.
fn integer_parts(text: &str) -> Option<(bool, &str, u32)> {
    let unsigned = text.strip_prefix(['-', '+']).unwrap_or(text);
    let hex = unsigned.strip_prefix("0x").or_else(|| unsigned.strip_prefix("0X"));
    let (digits, radix) = hex.map_or((unsigned, 10), |digits| (digits, 16));
    (!digits.is_empty() && digits.chars().all(|c| c.is_digit(radix))).then_some((
        text.starts_with('-'),
        digits,
        radix,
    ))
}

/// The type that the text itself fixes.
pub(super) fn written_type(text: &str) -> Option<Type> {
    if text == "null" { Some(Type::Ref) } else { split_ending(text).1 }
}

/// Reads a constant for a place that needs `required`. A type ending wins; the IR check then objects.
pub(super) fn parse(word: Word<'_>, required: Option<Type>) -> Parsed<Const> {
    if word.text == "null" {
        return Ok(Const::NULL);
    }
    let (text, ending) = split_ending(word.text);
    let integer = integer_parts(text);
    let ty = ending.or(required).unwrap_or(if integer.is_some() { Type::I64 } else { Type::F64 });
    let refuse = |why: &str| word.error(format!("{} {why}", word.quoted()));
    let too_large = || refuse(&format!("does not fit {} bits", ty.bits()));
    let pattern = text.strip_prefix("nan(").and_then(|rest| rest.strip_suffix(')'));
    if integer.is_none() && pattern.is_none() && text.parse::<f64>().is_err() {
        return Err(refuse("is neither a value nor a constant"));
    }
    if ty == Type::Ref || (ty.is_int() && integer.is_none()) {
        return Err(refuse(&format!("stands where {ty} is needed")));
    }
    if let Some(pattern) = pattern {
        let bits = pattern
            .trim()
            .strip_prefix("0x")
            .and_then(|digits| u64::from_str_radix(digits, 16).ok());
        let nan = bits
            .filter(|&bits| bits <= ty.mask())
            .map(|bits| Const::new(ty, bits))
            .filter(|nan| nan.is_nan());
        return nan
            .ok_or_else(|| refuse(&format!("does not hold the {} bits of a NaN", ty.bits())));
    }
    match integer {
        Some((negative, digits, radix)) if ty.is_int() || radix == 16 => {
            let magnitude = u64::from_str_radix(digits, radix).map_err(|_| too_large())?;
            if magnitude > if negative { ty.mask() / 2 + 1 } else { ty.mask() } {
                return Err(too_large());
            }
            Ok(Const::new(ty, if negative { magnitude.wrapping_neg() } else { magnitude }))
        }
        _ if ty == Type::F32 => text.parse::<f32>().map(Const::from).map_err(|_| too_large()),
        _ => text.parse::<f64>().map(Const::from).map_err(|_| too_large()),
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
        }
    }
}
