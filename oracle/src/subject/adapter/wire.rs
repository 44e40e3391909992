//! How types, bits and bytes are spelled in JSON, and how a line from an adapter is read.

use std::fmt::{self, Write};

use serde::de::{DeserializeOwned, Error};
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use sidexit_ir::{Literal, Type};

use crate::subject::last_words::one_line;

/// How much of a wrong line a message shows.
const QUOTED_CHARS: usize = 60;
const MOST_CAUSE_CHARS: usize = 400;

/// What is wrong with a line.
#[derive(Debug, PartialEq, Eq)]
pub(super) struct Flaw {
    /// Such as `patches[0].address`. It is empty if the line is wrong as a whole.
    pub field: String,
    pub cause: String,
    /// The part that differs from case to case.
    pub quoted: String,
}

impl Flaw {
    pub fn new(field: impl Into<String>, cause: impl Into<String>) -> Flaw {
        Flaw { field: field.into(), cause: cause.into(), quoted: String::new() }
    }

    pub fn quoting(cause: impl Into<String>, line: &[u8]) -> Flaw {
        let start = String::from_utf8_lossy(&line[..line.len().min(4 * QUOTED_CHARS)]);
        Flaw { quoted: shortened(&start, QUOTED_CHARS), ..Flaw::new("", cause) }
    }
}

impl fmt::Display for Flaw {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if !self.field.is_empty() {
            write!(f, "field `{}`: ", self.field)?;
        }
        f.write_str(&self.cause)?;
        if !self.quoted.is_empty() {
            write!(f, ": {}", self.quoted)?;
        }
        Ok(())
    }
}

/// One line of at most so many characters.
pub(super) fn shortened(text: &str, most: usize) -> String {
    let start = one_line(text, most);
    if text.chars().nth(most).is_some() { start + "…" } else { start }
}

pub(super) fn parse<T: DeserializeOwned>(line: &[u8]) -> Result<T, Flaw> {
    if !line.trim_ascii_start().starts_with(b"{") {
        return Err(Flaw::quoting("it is no JSON object (only replies may go to stdout)", line));
    }
    // Keeping track of the field costs time, so that is done only once something is wrong.
    let error = match serde_json::from_slice(line) {
        Ok(parsed) => return Ok(parsed),
        Err(error) => error,
    };
    let place = format!(" at line {} column {}", error.line(), error.column());
    let cause = shortened(error.to_string().trim_end_matches(&place), MOST_CAUSE_CHARS);
    if !error.is_data() {
        let cause = format!("it is no JSON: {cause} at column {}", error.column());
        return Err(Flaw::quoting(cause, line));
    }
    let mut reader = serde_json::Deserializer::from_slice(line);
    let placed = serde_path_to_error::deserialize::<_, T>(&mut reader).err();
    let field = placed.map(|error| error.path().to_string()).filter(|path| path != ".");
    Err(Flaw::new(shortened(&field.unwrap_or_default(), QUOTED_CHARS), cause))
}

/// The bits of a value of any type, from the lowest word up.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Bits([u64; 4]);

impl Bits {
    pub fn as_type(self, ty: Type) -> Literal {
        Literal::from_words(ty, &self.0)
    }
}

impl From<Literal> for Bits {
    fn from(literal: Literal) -> Bits {
        Bits(std::array::from_fn(|at| literal.words().get(at).copied().unwrap_or(0)))
    }
}

impl Serialize for Bits {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let top = self.0.iter().rposition(|&word| word != 0).unwrap_or(0);
        let mut digits = format!("{:x}", self.0[top]);
        for word in self.0[..top].iter().rev() {
            _ = write!(digits, "{word:016x}");
        }
        serializer.serialize_str(&digits)
    }
}

fn digit<E: Error>(byte: u8) -> Result<u8, E> {
    let value = char::from(byte).to_digit(16).map(|value| value as u8);
    value.ok_or_else(|| E::custom("expected hex digits alone, with no sign, space or 0x"))
}

impl<'de> Deserialize<'de> for Bits {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Bits, D::Error> {
        let digits = String::deserialize(deserializer)?;
        if !(1..=64).contains(&digits.len()) {
            return Err(D::Error::custom("expected 1 to 64 hex digits"));
        }
        let mut words = [0; 4];
        for (position, byte) in digits.bytes().rev().enumerate() {
            words[position / 16] |= u64::from(digit::<D::Error>(byte)?) << (position % 16 * 4);
        }
        Ok(Bits(words))
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(super) struct Bytes(pub Vec<u8>);

impl<'de> Deserialize<'de> for Bytes {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Bytes, D::Error> {
        let digits = String::deserialize(deserializer)?;
        let (pairs, []) = digits.as_bytes().as_chunks() else {
            return Err(D::Error::custom("expected two hex digits for each byte"));
        };
        let mut bytes = Vec::with_capacity(pairs.len());
        for &[high, low] in pairs {
            bytes.push(digit::<D::Error>(high)? << 4 | digit::<D::Error>(low)?);
        }
        Ok(Bytes(bytes))
    }
}
