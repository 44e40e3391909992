//! Branches: their reach, their long form, and the fields that change once code has an address.

use smallvec::SmallVec;

use super::inst::Cond;
use crate::emit::assembler::JumpForm;
use crate::faults::{Fault, planted};
use crate::ir::Type;
use crate::mir::Reg;

const NOP: u32 = 0xd503_201f;
/// The bits of distance that `b.cond` and `cbz` have.
const CONDITIONAL_WIDTH: u32 = 19;

/// The encoding of a branch. Its long form is the opposite branch over a `b`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Jump(pub u32);

impl Jump {
    pub const CALL: Jump = Jump(0x9400_0000);

    pub fn on_flags(cond: Cond) -> Jump {
        Jump(0x5400_0000 | cond.number())
    }

    /// `cbz`, `cbnz`, `tbz` or `tbnz`.
    pub fn on_register(cond: Cond, ty: Type, reg: Reg) -> Jump {
        let test = match cond {
            Cond::BitClear(bit) | Cond::BitSet(bit) => {
                0x3600_0000 | u32::from(bit / 32) << 31 | u32::from(bit % 32) << 19
            }
            _ => 0x3400_0000 | (ty.bits() / 64) << 31,
        };
        let if_set = matches!(cond, Cond::NonZero | Cond::BitSet(_));
        Jump(test | u32::from(if_set) << 24 | u32::from(reg.number()))
    }

    fn is_unconditional(self) -> bool {
        self.0 & 0x7c00_0000 == Jump::ALWAYS.0
    }

    fn opposite(self) -> Jump {
        Jump(self.0 ^ if self.0 >> 24 == 0x54 { 1 } else { 1 << 24 })
    }

    /// The bits that hold the distance, which counts instructions.
    fn width(self) -> u32 {
        match self.0 & 0x7e00_0000 {
            _ if self.is_unconditional() => 26,
            0x3600_0000 => 14,
            _ => CONDITIONAL_WIDTH,
        }
    }

    fn over(self, distance: i64) -> u32 {
        let mask = (1 << self.width()) - 1;
        let shift = if self.is_unconditional() { 0 } else { 5 };
        self.0 & !(mask << shift) | ((distance / 4) as u32 & mask) << shift
    }
}

fn fits(distance: i64, width: u32) -> bool {
    (-(2 << width)..2 << width).contains(&distance)
}

impl JumpForm for Jump {
    const ALWAYS: Jump = Jump(0x1400_0000);
    const SHORT: u32 = 4;

    fn growth(self) -> u32 {
        if self.is_unconditional() { 0 } else { 4 }
    }

    fn is_in_short_reach(self, distance: i64) -> bool {
        let least = if planted(Fault::TestBranchRange) { CONDITIONAL_WIDTH } else { 0 };
        fits(distance, self.width().max(least))
    }

    fn write(self, is_long: bool, distance: i64, code: &mut Vec<u8>) {
        if is_long && !self.is_unconditional() {
            code.extend(self.opposite().over(8).to_le_bytes());
            code.extend(Jump::ALWAYS.over(distance - 4).to_le_bytes());
        } else {
            code.extend(self.over(distance).to_le_bytes());
        }
    }

    /// Padding can be a megabyte long, so its first instruction skips the rest.
    fn pad(len: u32, code: &mut Vec<u8>) {
        let words = len.div_ceil(4);
        let first = if words > 2 { Jump::ALWAYS.over((4 * words).into()) } else { NOP };
        code.extend(first.to_le_bytes());
        code.extend(NOP.to_le_bytes().repeat(words as usize - 1));
    }
}

pub(super) fn aim(word: u32, distance_from_end: i64) -> Option<u32> {
    let jump = Jump(word);
    let distance = distance_from_end + 4;
    fits(distance, jump.width()).then(|| jump.over(distance))
}

/// A site is loaded by a `movz` and a `movk`, with sixteen bits in each.
pub(super) fn add_to_site(code: &mut [u8], first_site: u32) {
    let [.., low, high] = code.as_rchunks_mut::<4>().1 else {
        unreachable!("a site takes two instructions")
    };
    let half = |word: &[u8; 4]| u32::from_le_bytes(*word) >> 5 & 0xffff;
    let site = (half(high) << 16 | half(low)) + first_site;
    for (word, half) in [(low, site & 0xffff), (high, site >> 16)] {
        *word = (u32::from_le_bytes(*word) & !(0xffff << 5) | half << 5).to_le_bytes();
    }
}

pub(super) fn unconditional(distance: i64) -> SmallVec<[u8; 8]> {
    SmallVec::from_slice(&Jump::ALWAYS.over(distance).to_le_bytes())
}
