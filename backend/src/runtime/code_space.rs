//! Hands out and writes the bytes of code memory.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::ops::Range;
use std::rc::Rc;

use super::mappings::{CODE_SIZE, CodeMemory};
use crate::context;

const ALIGNMENT: u32 = 16;
/// `int3` on x86-64, and undefined on AArch64, so that a stray jump into freed code traps.
const TRAP: u8 = 0xcc;

pub(super) struct CodeSpace {
    /// Keeps the three addresses below valid.
    _memory: Rc<dyn CodeMemory>,
    context: *mut u8,
    executable: u64,
    writable: *mut u8,
    /// All from here on is free.
    top: u32,
    /// The start and length of each free range below `top`.
    holes: BTreeMap<u32, u32>,
    /// Covers all that was written since it was last taken.
    written: RefCell<Vec<Range<u32>>>,
}

impl CodeSpace {
    pub fn new(memory: Rc<dyn CodeMemory>) -> CodeSpace {
        CodeSpace {
            context: memory.context(),
            executable: memory.executable(),
            writable: memory.writable(),
            _memory: memory,
            top: 0,
            holes: BTreeMap::new(),
            written: RefCell::default(),
        }
    }

    pub fn context(&self) -> u64 {
        self.context as u64
    }

    pub fn address(&self, offset: u32) -> u64 {
        self.executable + u64::from(offset)
    }

    pub fn read_context(&self, offset: u64) -> u64 {
        assert!(offset < context::SIZE && offset.is_multiple_of(8));
        // SAFETY: the word is in the context, which no Rust reference covers.
        unsafe { self.context.add(offset as usize).cast::<u64>().read() }
    }

    pub fn write_context(&self, offset: u64, value: u64) {
        assert!(offset < context::SIZE && offset.is_multiple_of(8));
        // SAFETY: as in `read_context`.
        unsafe { self.context.add(offset as usize).cast::<u64>().write(value) }
    }

    /// Copies out code. It is not borrowed, as patching may change it at any time.
    pub fn read(&self, offset: u32, into: &mut [u8]) {
        assert!(offset as usize + into.len() <= CODE_SIZE as usize);
        // SAFETY: the range is in the mapping, and `into` cannot overlap it.
        unsafe {
            self.writable.add(offset as usize).copy_to_nonoverlapping(into.as_mut_ptr(), into.len())
        }
    }

    pub fn write(&self, offset: u32, bytes: &[u8]) {
        // SAFETY: `prepare` checks the range, and no Rust reference covers the mapping.
        unsafe {
            self.prepare(offset, bytes.len()).copy_from_nonoverlapping(bytes.as_ptr(), bytes.len())
        }
        self.flush(offset, bytes.len());
    }

    /// An AArch64 CPU does not see writes to code by itself.
    fn flush(&self, offset: u32, len: usize) {
        unsafe extern "C" {
            fn __clear_cache(start: u64, end: u64);
        }
        if cfg!(target_arch = "aarch64") {
            // SAFETY: the range is in the executable view, which `prepare` has checked.
            unsafe { __clear_cache(self.address(offset), self.address(offset) + len as u64) };
        }
    }

    fn prepare(&self, offset: u32, len: usize) -> *mut u8 {
        assert!(offset as usize + len <= CODE_SIZE as usize);
        let mut written = self.written.borrow_mut();
        written.push(offset..offset + len as u32);
        if written.len() > 64 {
            let hull = written.drain(..).reduce(|a, b| a.start.min(b.start)..a.end.max(b.end));
            written.extend(hull);
        }
        self.writable.wrapping_add(offset as usize)
    }

    pub fn drain_written(&self, mut visit: impl FnMut(Range<u32>)) {
        for range in self.written.borrow_mut().drain(..) {
            visit(range);
        }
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
        let len = (end - start) as usize;
        // SAFETY: as in `write`.
        unsafe { self.prepare(start, len).write_bytes(TRAP, len) };
        self.flush(start, len);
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
