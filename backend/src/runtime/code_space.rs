//! Memory for code. One memfd is mapped twice, so no mapping is both writable and executable.
//! The context lies just before the executable view, within reach of PC-relative addressing.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::io;
use std::ops::Range;
use std::ptr::null_mut;

use rustix::fs::{MemfdFlags, ftruncate, memfd_create};
use rustix::mm::{MapFlags, ProtFlags, mmap, mmap_anonymous, munmap};

use crate::context;

pub(super) const CODE_SIZE: u32 = 512 << 20;
const ALIGNMENT: u32 = 16;
/// `int3` on x86-64, and four of them are undefined on AArch64: a stray jump into freed code traps.
const TRAP: u8 = 0xcc;

#[derive(Debug)]
struct Mapping {
    start: *mut u8,
    len: usize,
}

impl Drop for Mapping {
    fn drop(&mut self) {
        // SAFETY: this is a whole mapping of our own, and no borrow of it outlives its owner.
        _ = unsafe { munmap(self.start.cast(), self.len) };
    }
}

#[derive(Debug)]
pub(super) struct CodeSpace {
    context_and_code: Mapping,
    writable: Mapping,
    /// All from here on is free.
    top: u32,
    /// The start and length of each free range below `top`.
    holes: BTreeMap<u32, u32>,
    /// Covers all that was written since it was last taken.
    written: RefCell<Vec<Range<u32>>>,
}

impl CodeSpace {
    pub fn new() -> io::Result<CodeSpace> {
        let file = memfd_create("sidexit-code", MemfdFlags::CLOEXEC)?;
        ftruncate(&file, CODE_SIZE.into())?;
        let (data, len) = (ProtFlags::READ | ProtFlags::WRITE, CODE_SIZE as usize);
        let total = context::SIZE as usize + len;
        // SAFETY: the kernel picks the addresses, but for the fixed mapping, which replaces part of our own.
        unsafe {
            let start =
                mmap_anonymous(null_mut(), total, data, MapFlags::PRIVATE | MapFlags::NORESERVE)?;
            let context_and_code = Mapping { start: start.cast(), len: total };
            mmap(
                start.add(context::SIZE as usize),
                len,
                ProtFlags::READ | ProtFlags::EXEC,
                MapFlags::SHARED | MapFlags::FIXED,
                &file,
                0,
            )?;
            let writable = Mapping {
                start: mmap(null_mut(), len, data, MapFlags::SHARED, &file, 0)?.cast(),
                len,
            };
            Ok(CodeSpace {
                context_and_code,
                writable,
                top: 0,
                holes: BTreeMap::new(),
                written: RefCell::default(),
            })
        }
    }

    pub fn context(&self) -> u64 {
        self.context_and_code.start as u64
    }

    pub fn address(&self, offset: u32) -> u64 {
        self.context() + context::SIZE + u64::from(offset)
    }

    pub fn read_context(&self, offset: u64) -> u64 {
        assert!(offset < context::SIZE && offset.is_multiple_of(8));
        // SAFETY: the word is in the context, which no Rust reference covers.
        unsafe { self.context_and_code.start.add(offset as usize).cast::<u64>().read() }
    }

    pub fn write_context(&self, offset: u64, value: u64) {
        assert!(offset < context::SIZE && offset.is_multiple_of(8));
        // SAFETY: as in `read_context`.
        unsafe { self.context_and_code.start.add(offset as usize).cast::<u64>().write(value) }
    }

    /// Copies out code. It is not borrowed, as patching may change it at any time.
    pub fn read(&self, offset: u32, into: &mut [u8]) {
        assert!(offset as usize + into.len() <= self.writable.len);
        // SAFETY: the range is in the mapping, and `into` cannot overlap it.
        unsafe {
            self.writable
                .start
                .add(offset as usize)
                .copy_to_nonoverlapping(into.as_mut_ptr(), into.len())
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
        assert!(offset as usize + len <= self.writable.len);
        let (mut written, range) = (self.written.borrow_mut(), offset..offset + len as u32);
        written.push(range);
        if written.len() > 64 {
            let hull = written.drain(..).reduce(|a, b| a.start.min(b.start)..a.end.max(b.end));
            written.extend(hull);
        }
        self.writable.start.wrapping_add(offset as usize)
    }

    pub fn drain_written(&self, visit: impl FnMut(Range<u32>)) {
        self.written.borrow_mut().drain(..).for_each(visit);
    }

    /// Finds room below the offset `limit`.
    pub fn allocate(&mut self, size: usize, limit: u32) -> Option<Range<u32>> {
        let size = u32::try_from(size).ok()?.checked_next_multiple_of(ALIGNMENT)?;
        if let Some((&start, &len)) = self.holes.iter().take(64).find(|&(_, &len)| len >= size) {
            self.holes.remove(&start);
            self.holes.extend((len > size).then_some((start + size, len - size)));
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
