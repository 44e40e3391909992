//! A short list of address ranges that covers all that were added to it, and perhaps more.

use std::ops::Range;

/// Beyond so many ranges, neighbours are joined.
const LIMIT: usize = 16;
/// Ranges this far apart stay so, since whoever reads the list walks every page of a range.
const FAR: u64 = 64 << 20;

#[derive(Debug, Default)]
pub(super) struct Ranges(Vec<Range<u64>>);

impl Ranges {
    pub fn add(&mut self, new: Range<u64>) {
        let covers = |range: &Range<u64>| range.start <= new.start && new.end <= range.end;
        if new.is_empty() || self.0.iter().any(covers) {
            return;
        }
        self.0.push(new);
        if self.0.len() > LIMIT {
            self.0.sort_unstable_by_key(|range| range.start);
            self.0.dedup_by(|next, kept| {
                let is_near = next.start < kept.end + FAR;
                if is_near {
                    kept.end = kept.end.max(next.end);
                }
                is_near
            });
        }
    }

    pub fn drain(&mut self, mut visit: impl FnMut(Range<u64>)) {
        for range in self.0.drain(..) {
            visit(range);
        }
    }

    pub fn to_vec(&self) -> Vec<Range<u64>> {
        self.0.clone()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn many_ranges_stay_covered_by_few_that_span_no_great_gap() {
        let mut ranges = Ranges::default();
        let starts = (0..1000).map(|index: u64| index % 2 * 8 * FAR + index * 7919 % 1000 * 100);
        for start in starts.clone() {
            ranges.add(start..start + 50);
        }
        let kept = ranges.to_vec();
        assert!(kept.len() <= LIMIT);
        assert!(kept.iter().all(|range| range.end - range.start < FAR));
        for start in starts {
            assert!(kept.iter().any(|range| range.start <= start && start + 50 <= range.end));
        }
    }
}
