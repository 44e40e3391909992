//! Hands out the bytes of code memory, by offset.

use std::collections::BTreeMap;
use std::ops::Range;
use std::rc::Rc;

use super::mappings::{CODE_SIZE, CodeMemory};

const ALIGNMENT: u32 = 16;

pub(super) struct CodeSpace {
    pub memory: Rc<CodeMemory>,
    /// All from here on is free.
    top: u32,
    /// The start and length of each free range below `top`.
    holes: BTreeMap<u32, u32>,
}

impl CodeSpace {
    pub fn new(memory: Rc<CodeMemory>) -> CodeSpace {
        CodeSpace { memory, top: 0, holes: BTreeMap::new() }
    }

    pub fn address(&self, offset: u32) -> u64 {
        self.memory.range().start + u64::from(offset)
    }

    pub fn read(&self, offset: u32, into: &mut [u8]) {
        self.memory.read(self.address(offset), into);
    }

    pub fn write(&self, offset: u32, bytes: &[u8]) {
        self.memory.write(self.address(offset), bytes);
    }

    /// Finds room below the offset `limit`.
    pub fn allocate(&mut self, size: usize, limit: u32) -> Option<Range<u32>> {
        let size = u32::try_from(size).ok()?.checked_next_multiple_of(ALIGNMENT)?;
        if let Some((&start, &len)) = self.holes.iter().take(64).find(|&(_, &len)| len >= size) {
            self.holes.remove(&start);
            if len > size {
                self.holes.insert(start + size, len - size);
            }
            return Some(start..start + size);
        }
        let end = self.top.checked_add(size).filter(|&end| end <= CODE_SIZE.min(limit))?;
        Some(std::mem::replace(&mut self.top, end)..end)
    }

    pub fn free(&mut self, Range { mut start, mut end }: Range<u32>) {
        self.memory.erase(self.address(start)..self.address(end));
        end += self.holes.remove(&end).unwrap_or(0);
        if let Some((&before, _)) =
            self.holes.range(..start).next_back().filter(|&(before, len)| before + len == start)
        {
            self.holes.remove(&before);
            start = before;
        }
        if end == self.top {
            self.top = start;
        } else {
            self.holes.insert(start, end - start);
        }
    }

    /// Frees everything from `offset` on, and keeps everything below it.
    pub fn truncate(&mut self, offset: u32) {
        self.holes.clear();
        if self.top > offset {
            self.free(offset..self.top);
        }
        self.top = offset;
    }

    pub fn in_use(&self) -> u64 {
        u64::from(self.top - self.holes.values().sum::<u32>())
    }
}
