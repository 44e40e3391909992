//! Types and constants in text.

use super::cursor::{Parsed, Word};
use crate::{Const, Descr, Item, Literal, Type};

const TYPES: &str =
    "a type is i1 to i128, f32, f64, or 2, 4, 8, 16 or 32 of those in up to 256 bits, as in i16x4";

/// Reads the type that a `v` declares.
pub(super) fn number_type(word: Word<'_>) -> Parsed<Type> {
    let ty = Type::named(word.text).filter(|&ty| ty != Type::Ref);
    ty.ok_or_else(|| word.error(format!("{} is no type; {TYPES}", word.quoted())))
}

/// Reads the `descr=` of a raw access, whose value has the type `value` if its text shows one.
pub(super) fn raw_descr(word: Word<'_>, value: Option<Type>) -> Parsed<Descr> {
    let item = Item::ALL.into_iter().find(|item| item.name() == word.text);
    let signed = word.text.strip_prefix('u').map(|rest| format!("i{rest}"));
    let named = Type::named(signed.as_deref().unwrap_or(word.text));
    match (item, named) {
        (Some(_), Some(ty)) if value == Some(ty) => Ok(Descr::raw(ty)),
        (Some(item), _) => Ok(Descr::Item(item)),
        (None, Some(ty)) => Ok(Descr::raw(ty)),
        (None, None) => {
            Err(word.error(format!("expected an item type, found {}; {TYPES}", word.quoted())))
        }
    }
}

/// Splits a type ending such as `_w` or `_i12` from a constant.
fn split_ending(word: Word<'_>) -> Parsed<(Word<'_>, Option<Type>)> {
    let Some((bare, ending)) = word.text.rsplit_once('_') else { return Ok((word, None)) };
    let ty = match ending.as_bytes() {
        b"i" => Type::I64,
        b"w" => Type::I32,
        b"f" => Type::F64,
        b"s" => Type::F32,
        [b'i' | b'f', b'0'..=b'9', ..] => number_type(word.part(bare.len() + 1..word.text.len()))?,
        _ => return Ok((word, None)),
    };
    Ok((word.part(0..bare.len()), Some(ty)))
}

/// The type that the text itself fixes.
pub(super) fn written_type(word: Word<'_>) -> Option<Type> {
    match word.text {
        "null" => Some(Type::Ref),
        text if text.starts_with('@') => None,
        _ => split_ending(word).ok()?.1,
    }
}

/// A constant as it was written.
#[derive(Debug)]
pub(super) struct Written {
    pub literal: Literal,
    /// Bit k is set if lane k is a plain `nan`, which in an expectation stands for any.
    pub nan_lanes: u32,
}

/// Reads a constant for a place that needs `required`. An ending wins; the IR check then objects.
pub(super) fn parse(word: Word<'_>, required: Option<Type>) -> Parsed<Written> {
    if word.text == "null" {
        return Ok(Written { literal: Const::NULL.into(), nan_lanes: 0 });
    }
    let (bare, ending) = split_ending(word)?;
    if bare.text.starts_with('<') {
        return vector(bare, ending.or(required));
    }
    let default = if Integer::of(bare.text).is_some() { Type::I64 } else { Type::F64 };
    let ty = ending.or(required).unwrap_or(default);
    let lane = lane(bare.text, ty.lane()).map_err(|why| refusal(word, &why))?;
    let nan_lanes = if bare.text == "nan" { u32::MAX >> (32 - ty.lanes()) } else { 0 };
    Ok(Written { literal: Literal::splat(ty, lane), nan_lanes })
}

fn refusal(word: Word<'_>, why: &str) -> super::ParseError {
    word.error(format!("{} {why}", word.quoted()))
}

fn vector(word: Word<'_>, ty: Option<Type>) -> Parsed<Written> {
    let mut cursor = word.cursor();
    let lanes = cursor.list("<", ">", |cursor| cursor.atom("a number"))?;
    cursor.end()?;
    let ty = ty.ok_or_else(|| refusal(word, "needs its type here, as in <1, 2>_i64x2"))?;
    if !ty.is_vector() {
        return Err(refusal(word, &format!("stands where {ty} is needed")));
    }
    if lanes.len() != ty.lanes() as usize {
        return Err(refusal(word, &format!("does not have the {} lanes of {ty}", ty.lanes())));
    }
    let mut written = Written { literal: Literal::zero(ty), nan_lanes: 0 };
    for (index, word) in (0..).zip(lanes) {
        let bits = lane(word.text, ty.lane()).map_err(|why| refusal(word, &why))?;
        written.literal = written.literal.with_lane(index, bits);
        written.nan_lanes |= u32::from(word.text == "nan") << index;
    }
    Ok(written)
}

struct Integer<'a> {
    is_negative: bool,
    digits: &'a str,
    radix: u32,
}

impl Integer<'_> {
    fn of(text: &str) -> Option<Integer<'_>> {
        let unsigned = text.strip_prefix(['-', '+']).unwrap_or(text);
        let hex = unsigned.strip_prefix("0x").or_else(|| unsigned.strip_prefix("0X"));
        let digits = hex.unwrap_or(unsigned);
        let radix = if hex.is_some() { 16 } else { 10 };
        let is_integer = !digits.is_empty() && digits.chars().all(|c| c.is_digit(radix));
        is_integer.then_some(Integer { is_negative: text.starts_with('-'), digits, radix })
    }

    /// The bits, if it fits `ty` as a signed or as an unsigned number.
    fn bits(&self, ty: Type) -> Option<u128> {
        let magnitude = u128::from_str_radix(self.digits, self.radix).ok()?;
        if self.is_negative {
            (magnitude <= ty.lane_mask() / 2 + 1).then_some(magnitude.wrapping_neg())
        } else {
            (magnitude <= ty.lane_mask()).then_some(magnitude)
        }
    }
}

/// The bits of a scalar. The error reads on from its text.
fn lane(text: &str, ty: Type) -> Result<u128, String> {
    let integer = Integer::of(text);
    let pattern = text.strip_prefix("nan(").and_then(|rest| rest.strip_suffix(')'));
    if integer.is_none() && pattern.is_none() && text.parse::<f64>().is_err() {
        return Err("is neither a value nor a constant".into());
    }
    if ty == Type::Ref || (ty.is_int() && integer.is_none()) {
        return Err(format!("stands where {ty} is needed"));
    }
    if let Some(pattern) = pattern {
        let digits = pattern.trim().strip_prefix("0x");
        return match digits.and_then(|digits| u64::from_str_radix(digits, 16).ok()) {
            Some(bits) if bits <= ty.mask() && Const::new(ty, bits).is_nan() => Ok(bits.into()),
            _ => Err(format!("does not hold the {} bits of a NaN", ty.bits())),
        };
    }
    let bits = match integer {
        Some(integer) if ty.is_int() || integer.radix == 16 => integer.bits(ty),
        _ if ty == Type::F32 => text.parse::<f32>().ok().map(|number| number.to_bits().into()),
        _ => text.parse::<f64>().ok().map(|number| number.to_bits().into()),
    };
    let unit = if ty.bits() == 1 { "bit" } else { "bits" };
    bits.ok_or_else(|| format!("does not fit {} {unit}", ty.bits()))
}
