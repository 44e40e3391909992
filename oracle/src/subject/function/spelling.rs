//! Which of its equivalent forms each op is given in.
//!
//! One option decides for a whole case. An op's spelling depends on that option and on the op's
//! name alone, so the reducer can drop, move and narrow ops and leave the rest spelled as before.

use sidexit_ir::Opcode;
use sidexit_ir::case::Settings;

use crate::subject::Choice;

/// 0 gives each op in its plainest form.
#[rustfmt::skip]
pub const SPELLING: Choice = Choice {
    name: "spelling",
    values: &[
        ("0", 16),
        ("1", 1), ("2", 1), ("3", 1), ("4", 1), ("5", 1), ("6", 1), ("7", 1), ("8", 1),
        ("9", 1), ("10", 1), ("11", 1), ("12", 1), ("13", 1), ("14", 1), ("15", 1), ("16", 1),
        ("17", 1), ("18", 1), ("19", 1), ("20", 1), ("21", 1), ("22", 1), ("23", 1), ("24", 1),
        ("25", 1), ("26", 1), ("27", 1), ("28", 1), ("29", 1), ("30", 1), ("31", 1), ("32", 1),
        ("33", 1), ("34", 1), ("35", 1), ("36", 1), ("37", 1), ("38", 1), ("39", 1), ("40", 1),
        ("41", 1), ("42", 1), ("43", 1), ("44", 1), ("45", 1), ("46", 1), ("47", 1), ("48", 1),
        ("49", 1), ("50", 1), ("51", 1), ("52", 1), ("53", 1), ("54", 1), ("55", 1), ("56", 1),
        ("57", 1), ("58", 1), ("59", 1), ("60", 1), ("61", 1), ("62", 1), ("63", 1),
    ],
};

/// The spellings of one case.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Spellings(u64);

impl Spellings {
    pub fn of(settings: &Settings) -> Spellings {
        Spellings(SPELLING.value_in(settings).parse().expect("the settings have been checked"))
    }

    pub(super) fn for_op(self, opcode: Opcode) -> Spelling {
        let letters = opcode.name().bytes();
        letters.fold(Spelling(self.0), |spelling, letter| spelling.derive(letter.into()))
    }
}

/// The draw for one instruction. The default is the plainest.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Spelling(u64);

impl Spelling {
    /// One of `count` forms. Form 0, the plainest, gets half of the draws.
    pub fn pick(self, count: usize) -> usize {
        if count < 2 || self.0 & 1 == 0 { 0 } else { 1 + (self.0 >> 32) as usize % (count - 1) }
    }

    /// An independent draw for each `salt`. The plainest stays the plainest.
    pub fn derive(self, salt: u64) -> Spelling {
        if self.0 == 0 {
            return self;
        }
        // Stored cases rely on this function, so it is ours and not a library's.
        let mixed = (self.0.rotate_left(8) ^ salt).wrapping_mul(0x9e37_79b9_7f4a_7c15);
        let mixed = (mixed ^ (mixed >> 29)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        Spelling(mixed ^ (mixed >> 32))
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    #[test]
    fn the_default_is_plain_and_the_draws_reach_every_form() {
        for &opcode in Opcode::ALL {
            assert_eq!(Spellings::of(&Settings::default()).for_op(opcode).derive(3).pick(4), 0);
            let draws = (1..SPELLING.values.len() as u64).map(Spellings);
            let forms: BTreeSet<usize> = draws.map(|draw| draw.for_op(opcode).pick(4)).collect();
            assert_eq!(forms.len(), 4, "{}", opcode.name());
        }
    }
}
