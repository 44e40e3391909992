//! What a case may promise about an op's operands, so that a compiler can use its own partial op.

use std::fmt;
use std::ops::{BitAnd, BitOr, BitOrAssign};

/// A set of promises. A promise changes no result, and a run that breaks one is invalid.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Promises(u8);

const NAMES: [&str; 5] = ["nsw", "nuw", "exact", "disjoint", "in_range"];

impl Promises {
    pub const NONE: Promises = Promises(0);
    /// No signed value is lost.
    pub const NSW: Promises = Promises(1);
    /// No unsigned value is lost.
    pub const NUW: Promises = Promises(2);
    /// No remainder and no set bit is dropped.
    pub const EXACT: Promises = Promises(4);
    /// No bit is set in both operands.
    pub const DISJOINT: Promises = Promises(8);
    /// The operands are none of those for which the op has a special rule.
    pub const IN_RANGE: Promises = Promises(16);

    /// The one promise of this name.
    pub fn named(name: &str) -> Option<Promises> {
        NAMES.iter().position(|&known| known == name).map(|bit| Promises(1 << bit))
    }

    #[inline]
    pub fn is_empty(self) -> bool {
        self == Promises::NONE
    }

    /// Whether it has all of `other`.
    pub fn contains(self, other: Promises) -> bool {
        self & other == other
    }

    pub const fn with(self, other: Promises) -> Promises {
        Promises(self.0 | other.0)
    }

    #[inline]
    pub fn without(self, other: Promises) -> Promises {
        Promises(self.0 & !other.0)
    }

    /// Each of the promises alone.
    #[inline]
    pub fn iter(self) -> impl Iterator<Item = Promises> + Clone {
        let mut left = self;
        std::iter::from_fn(move || {
            let lowest = Promises(left.0 & left.0.wrapping_neg());
            left = left.without(lowest);
            (!lowest.is_empty()).then_some(lowest)
        })
    }
}

impl BitOr for Promises {
    type Output = Promises;

    fn bitor(self, other: Promises) -> Promises {
        self.with(other)
    }
}

impl BitOrAssign for Promises {
    fn bitor_assign(&mut self, other: Promises) {
        *self = self.with(other);
    }
}

impl BitAnd for Promises {
    type Output = Promises;

    fn bitand(self, other: Promises) -> Promises {
        Promises(self.0 & other.0)
    }
}

/// As after `assume=`, such as `exact+in_range`.
impl fmt::Display for Promises {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let names: Vec<&str> = self.iter().map(|one| NAMES[one.0.ilog2() as usize]).collect();
        f.pad(&names.join("+"))
    }
}

impl fmt::Debug for Promises {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Promises({self})")
    }
}
