//! Draws choices, from a fuzzer's bytes or from a seed. When the bytes run out, every draw is zero.

use arbitrary::Unstructured;

use super::relatives::Recent;

enum Source<'a, 'b> {
    Bytes {
        bytes: &'a mut Unstructured<'b>,
        /// Taken from those and not yet used. A case draws thousands of single bytes.
        taken: &'b [u8],
    },
    Seeded(fastrand::Rng),
}

pub(crate) struct Choices<'a, 'b> {
    source: Source<'a, 'b>,
    /// The latest constants, for the next to be related to.
    pub(super) recent: Recent,
}

impl<'a, 'b> Choices<'a, 'b> {
    pub fn new(bytes: &'a mut Unstructured<'b>) -> Self {
        Choices { source: Source::Bytes { bytes, taken: &[] }, recent: Recent::default() }
    }

    pub(super) fn seeded(stream: fastrand::Rng) -> Self {
        Choices { source: Source::Seeded(stream), recent: Recent::default() }
    }

    /// Choices for a search, which would use up a fuzzer's bytes.
    pub(super) fn fork(&mut self) -> Choices<'static, 'static> {
        Choices::seeded(fastrand::Rng::with_seed(self.bits()))
    }

    #[inline]
    fn byte(&mut self) -> u8 {
        match &mut self.source {
            Source::Seeded(stream) => stream.u64(..) as u8,
            Source::Bytes { bytes, taken } => {
                if taken.is_empty() {
                    *taken = bytes.bytes(bytes.len().min(64)).unwrap_or_default();
                }
                taken.split_off_first().copied().unwrap_or(0)
            }
        }
    }

    pub fn bits(&mut self) -> u64 {
        match &mut self.source {
            Source::Seeded(stream) => stream.u64(..),
            Source::Bytes { .. } => u64::from_le_bytes(std::array::from_fn(|_| self.byte())),
        }
    }

    #[inline]
    pub fn below(&mut self, bound: usize) -> usize {
        match bound {
            0 | 1 => 0,
            2..=64 => (usize::from(self.byte()) * bound) >> 8,
            _ => u32::from_le_bytes(std::array::from_fn(|_| self.byte())) as usize % bound,
        }
    }

    pub fn between(&mut self, lowest: usize, highest: usize) -> usize {
        lowest + self.below(highest + 1 - lowest)
    }

    /// True about `percent` times in a hundred.
    #[inline]
    pub fn chance(&mut self, percent: u32) -> bool {
        u32::from(!self.byte()) * 100 < percent * 256 && percent > 0
    }

    pub fn pick<T: Copy>(&mut self, items: &[T]) -> T {
        items[self.below(items.len())]
    }

    /// One of `items`, if there are any.
    pub fn among<T>(&mut self, mut items: impl Iterator<Item = T> + Clone) -> Option<T> {
        let count = items.clone().count();
        items.nth(self.below(count))
    }

    /// One of `items`, about `percent` times in a hundred.
    pub fn sometimes_among<T>(
        &mut self,
        percent: u32,
        items: impl Iterator<Item = T> + Clone,
    ) -> Option<T> {
        let item = self.among(items)?;
        self.chance(percent).then_some(item)
    }

    pub fn shuffle<T>(&mut self, items: &mut [T]) {
        for last in (1..items.len()).rev() {
            items.swap(last, last - self.below(last + 1));
        }
    }

    /// A size from 1 to `most`, which is at least 2. Each order of magnitude is as likely as any
    /// other, and most sizes are a power of two or next to one, where code changes its ways.
    pub fn long_tail(&mut self, most: usize) -> usize {
        let power = 1 << self.between(1, most.ilog2() as usize);
        let size = match self.below(8) {
            0..=2 => power,
            3 => power - 1,
            4 => power + 1,
            _ => self.between(power, 2 * power - 1),
        };
        size.min(most)
    }

    /// A position among `count` things: often the first or the last, or one from the long tail.
    pub fn place(&mut self, count: usize) -> usize {
        match self.below(8) {
            _ if count <= 4 => self.below(count),
            0 => 0,
            1 | 2 => count - 1,
            3 | 4 => self.long_tail(count - 1),
            _ => self.below(count),
        }
    }
}
