//! Sets of the pairs of ops, and of the pairs of boundaries, that cases can reach or have reached.
//!
//! LLVM has a hundred thousand such pairs, so a folder stores them as bits and not as counts.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};
use sidexit_ir::Opcode;

use super::forms::Family;

/// A set of the numbers of ops, or of [pairs of classes](super::boundaries). Both are stable from
/// release to release, since the op table only grows at its end.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub(crate) struct Bits([u128; 2]);

const _: () = assert!(Opcode::ALL.len() <= 256);

impl Bits {
    #[inline]
    pub fn insert(&mut self, number: usize) {
        self.0[number / 128] |= 1 << (number % 128);
    }

    pub fn contains(self, number: usize) -> bool {
        self.0[number / 128] >> (number % 128) & 1 == 1
    }

    pub fn add(&mut self, other: Bits) {
        self.0 = [self.0[0] | other.0[0], self.0[1] | other.0[1]];
    }

    pub fn without(self, other: Bits) -> Bits {
        Bits([self.0[0] & !other.0[0], self.0[1] & !other.0[1]])
    }

    pub fn count(self) -> usize {
        (self.0[0].count_ones() + self.0[1].count_ones()) as usize
    }

    pub fn numbers(self) -> impl Iterator<Item = usize> + Clone {
        (0..256).filter(move |&number| self.contains(number))
    }

    pub fn opcodes(self) -> impl Iterator<Item = Opcode> + Clone {
        Opcode::ALL.iter().copied().filter(move |&opcode| self.contains(opcode as usize))
    }
}

impl From<u64> for Bits {
    fn from(word: u64) -> Bits {
        Bits([word.into(), 0])
    }
}

impl From<Bits> for String {
    fn from(Bits([low, high]): Bits) -> String {
        format!("{high:x}:{low:x}")
    }
}

impl TryFrom<String> for Bits {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Bits, &'static str> {
        let half = |digits| u128::from_str_radix(digits, 16).ok();
        let bits = text.split_once(':').and_then(|(high, low)| Some([half(low)?, half(high)?]));
        bits.map(Bits).ok_or("expected two hexadecimal numbers with a colon between them")
    }
}

/// A set for each op and family of types.
pub(crate) type ByOp = FxHashMap<(Opcode, Family), Bits>;

/// The same by names, such as `int_add w`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Sets(BTreeMap<String, Bits>);

impl From<&ByOp> for Sets {
    fn from(sets: &ByOp) -> Sets {
        let named = |(&(opcode, family), &set): (&(Opcode, Family), &Bits)| {
            (format!("{} {family}", opcode.name()), set)
        };
        Sets(sets.iter().map(named).collect())
    }
}

impl Sets {
    fn add(&mut self, other: &Sets) {
        for (name, &set) in &other.0 {
            self.0.entry(name.clone()).or_default().add(set);
        }
    }

    pub fn count(&self) -> usize {
        self.0.values().map(|set| set.count()).sum()
    }

    pub fn without(&self, other: &Sets) -> Sets {
        let mut rest = self.clone();
        for (name, set) in &mut rest.0 {
            *set = set.without(other.0.get(name).copied().unwrap_or_default());
        }
        rest.0.retain(|_, set| set.count() > 0);
        rest
    }

    /// Each op, the name of a family, and their set.
    pub fn rows(&self) -> impl Iterator<Item = (Opcode, &str, Bits)> {
        self.0.iter().filter_map(|(name, &set)| {
            let (op, family) = name.split_once(' ')?;
            Some((Opcode::named(op)?, family, set))
        })
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Combinations {
    /// For an op and the family of its result, the ops that read it.
    pub pairs: Sets,
    /// For an op and the family of its operands, their pairs of boundaries.
    pub boundaries: Sets,
}

impl Combinations {
    pub fn add(&mut self, other: &Combinations) {
        self.pairs.add(&other.pairs);
        self.boundaries.add(&other.boundaries);
    }

    pub fn is_empty(&self) -> bool {
        *self == Combinations::default()
    }
}
