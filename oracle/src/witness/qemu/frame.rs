//! A copy of a signal's frame. One description of its layout serves to read it and to write it.

use std::ops::Range;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Direction {
    FromFrame,
    ToFrame,
}

/// Offsets count from the `ucontext_t`. Each method gives `None` for one past the end.
#[derive(Debug)]
pub(super) struct Frame {
    pub address: u64,
    pub bytes: Vec<u8>,
    pub direction: Direction,
}

impl Frame {
    /// Copies some bits of the word at `offset`.
    pub fn bits(&mut self, offset: usize, bits: Range<u32>, value: &mut u64) -> Option<()> {
        let place = self.bytes.get_mut(offset..)?.first_chunk_mut()?;
        let word = u64::from_le_bytes(*place);
        let mask = u64::MAX >> (64 - bits.len()) << bits.start;
        match self.direction {
            Direction::FromFrame => *value = (word & mask) >> bits.start,
            Direction::ToFrame => {
                *place = (word & !mask | *value << bits.start & mask).to_le_bytes()
            }
        }
        Some(())
    }

    pub fn word(&mut self, offset: usize, value: &mut u64) -> Option<()> {
        self.bits(offset, 0..64, value)
    }

    pub fn words(&mut self, offset: usize, values: &mut [u64]) -> Option<()> {
        for (position, value) in values.iter_mut().enumerate() {
            self.word(offset + 8 * position, value)?;
        }
        Some(())
    }

    /// The offset of what the word at `offset` points to.
    pub fn follow(&self, offset: usize) -> Option<usize> {
        let pointer = u64::from_le_bytes(*self.bytes.get(offset..)?.first_chunk()?);
        let target = usize::try_from(pointer.checked_sub(self.address)?).ok()?;
        (target < self.bytes.len()).then_some(target)
    }
}
