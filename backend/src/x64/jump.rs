//! Jumps: their short and long forms, and the fields that change once code has an address.

use smallvec::SmallVec;

use super::inst::Cond;
use crate::emit::assembler::JumpForm;
use crate::faults::{Fault, planted};

/// A jump on one of the hardware's conditions, or with `None` always.
pub(crate) type Jump = Option<Cond>;

impl JumpForm for Jump {
    const ALWAYS: Jump = None;
    const SHORT: u32 = 2;

    fn growth(self) -> u32 {
        3 + u32::from(self.is_some())
    }

    fn is_in_short_reach(self, distance: i64) -> bool {
        let slack = i64::from(planted(Fault::ShortJumpRange));
        (-128 - slack..=127 + slack).contains(&(distance - i64::from(Jump::SHORT)))
    }

    fn write(self, is_long: bool, distance: i64, code: &mut Vec<u8>) {
        match self {
            None => code.push(if is_long { 0xe9 } else { 0xeb }),
            Some(cond) if is_long => code.extend([0x0f, 0x80 | cond as u8]),
            Some(cond) => code.push(0x70 | cond as u8),
        }
        let size = Jump::SHORT + if is_long { self.growth() } else { 0 };
        let displacement = (distance - i64::from(size)) as i32;
        code.extend_from_slice(&displacement.to_le_bytes()[..if is_long { 4 } else { 1 }]);
    }

    fn pad(len: u32, code: &mut Vec<u8>) {
        const NOPS: [&[u8]; 8] = [
            &[0x90],
            &[0x66, 0x90],
            &[0x0f, 0x1f, 0x00],
            &[0x0f, 0x1f, 0x40, 0],
            &[0x0f, 0x1f, 0x44, 0, 0],
            &[0x66, 0x0f, 0x1f, 0x44, 0, 0],
            &[0x0f, 0x1f, 0x80, 0, 0, 0, 0],
            &[0x0f, 0x1f, 0x84, 0, 0, 0, 0, 0],
        ];

        for left in (1..=len).rev().step_by(8) {
            code.extend_from_slice(NOPS[left.min(8) as usize - 1]);
        }
    }
}

pub(super) fn aim(_: u32, distance: i64) -> Option<u32> {
    i32::try_from(distance).ok().map(i32::cast_unsigned)
}

pub(super) fn add_to_site(code: &mut [u8], first_site: u32) {
    let field: &mut [u8; 4] = code.last_chunk_mut().expect("a site is a 32-bit immediate");
    *field = (u32::from_le_bytes(*field) + first_site).to_le_bytes();
}

pub(super) fn unconditional(distance: i64) -> SmallVec<[u8; 8]> {
    [0xe9].into_iter().chain((distance as i32 - 5).to_le_bytes()).collect()
}
