//! The memory of the machines. The CPU and Unicorn see the same addresses, each with its own copy
//! of all that is writable.

use std::cell::Cell;
use std::io;
use std::ops::Range;
use std::os::fd::OwnedFd;
use std::ptr::null_mut;

use rustix::mm::{
    Advice, MapFlags, MprotectFlags, ProtFlags, madvise, mmap, mmap_anonymous, mprotect, munmap,
};
use sidexit_ir::case::Case;

use super::context;
use super::limits::{explain_ban, memory_file};

pub(crate) const PAGE: u64 = 4096;
const MIB: u64 = 1 << 20;

/// The regions, as offsets. An unmapped page lies below the stack.
pub(crate) const STACK: Range<u64> = PAGE..128 * MIB;
/// What a run's frames may take of the stack.
pub(crate) const MAX_FRAME_BYTES: u64 = 120 * MIB;
pub(crate) const FIXED: Range<u64> = STACK.end..STACK.end + Case::MAX_DATA_BYTES;
pub(crate) const NURSERY: Range<u64> = FIXED.end..FIXED.end + MIB / 4;
pub(crate) const OLD: [Range<u64>; 2] = [256 * MIB..384 * MIB, 384 * MIB..512 * MIB];
pub(crate) const BUFFERS: Range<u64> =
    OLD[1].end..OLD[1].end + Case::MAX_DATA_BYTES + 2 * PAGE * Case::MAX_BUFFERS as u64;
pub(crate) const SIZE: u64 = BUFFERS.end;

/// Anonymous pages that no Rust reference covers for longer than a call here.
#[derive(Debug)]
pub(crate) struct Pages {
    start: *mut u8,
    len: u64,
    is_shared: bool,
}

impl Pages {
    pub fn new(len: u64) -> io::Result<Pages> {
        let protection = ProtFlags::READ | ProtFlags::WRITE;
        let flags = MapFlags::PRIVATE | MapFlags::NORESERVE;
        // SAFETY: the kernel picks an address that nothing uses.
        let start = unsafe { mmap_anonymous(null_mut(), len as usize, protection, flags) }?;
        Ok(Pages { start: start.cast(), len, is_shared: false })
    }

    /// Replaces the pages with zeroed ones that another process can map, and gives their file.
    pub fn share(&mut self) -> io::Result<OwnedFd> {
        let file = memory_file("sidexit-memory", self.len)?;
        let protection = ProtFlags::READ | ProtFlags::WRITE;
        let flags = MapFlags::SHARED | MapFlags::FIXED;
        // SAFETY: the pages are ours and not borrowed. That process counts as a machine, so it runs
        // only while they are not.
        unsafe { mmap(self.start.cast(), self.len as usize, protection, flags, &file, 0) }?;
        self.is_shared = true;
        Ok(file)
    }

    pub fn address(&self) -> u64 {
        self.start as u64
    }

    fn pointer(&self, range: &Range<u64>) -> (*mut u8, usize) {
        assert!(range.start <= range.end && range.end <= self.len);
        (self.start.wrapping_add(range.start as usize), (range.end - range.start) as usize)
    }

    pub fn protect(&self, range: Range<u64>, flags: MprotectFlags) -> io::Result<()> {
        let (start, len) = self.pointer(&range);
        // SAFETY: the pages are ours. The harness stays out of those that it has closed.
        let changed = unsafe { mprotect(start.cast(), len, flags) }.map_err(io::Error::from);
        if flags.contains(MprotectFlags::EXEC) { changed.map_err(explain_ban) } else { changed }
    }

    /// Gives the pages back to the system. They read as zeros afterwards.
    pub fn release(&self, range: Range<u64>) {
        let (start, len) = self.pointer(&range);
        let advice = if self.is_shared { Advice::LinuxRemove } else { Advice::LinuxDontNeed };
        // SAFETY: the pages are ours and not borrowed.
        _ = unsafe { madvise(start.cast(), len, advice) };
    }

    pub fn bytes_mut(&mut self, range: Range<u64>) -> &mut [u8] {
        let (start, len) = self.pointer(&range);
        // SAFETY: the range is mapped, and no machine runs while `self` is borrowed.
        unsafe { std::slice::from_raw_parts_mut(start, len) }
    }

    pub fn bytes(&self, range: Range<u64>) -> &[u8] {
        let (start, len) = self.pointer(&range);
        // SAFETY: as in `bytes_mut`.
        unsafe { std::slice::from_raw_parts(start, len) }
    }
}

impl Drop for Pages {
    fn drop(&mut self) {
        // SAFETY: this is a whole mapping of our own.
        _ = unsafe { munmap(self.start.cast(), self.len as usize) };
    }
}

/// One machine's memory, by the addresses that compiled code uses.
#[derive(Debug)]
pub(crate) struct GuestMemory {
    pub arena: Pages,
    /// The address that the arena has for compiled code.
    pub base: u64,
    pub context: u64,
    /// This machine's own context. The CPU has none: it uses the one before the code.
    pub own_context: Option<Pages>,
    /// The first address outside the stack, heap and context that a word was asked of.
    pub strayed: Cell<Option<u64>>,
}

impl GuestMemory {
    /// The memory of the CPU. The code memory that holds `context` must outlive it.
    pub fn native(context: u64) -> io::Result<GuestMemory> {
        let arena = Pages::new(SIZE)?;
        arena.protect(0..STACK.start, MprotectFlags::empty())?;
        Ok(GuestMemory {
            base: arena.address(),
            arena,
            context,
            own_context: None,
            strayed: Cell::new(None),
        })
    }

    /// Fresh memory at the same addresses.
    pub fn twin(&self) -> io::Result<GuestMemory> {
        Ok(GuestMemory {
            arena: Pages::new(SIZE)?,
            own_context: Some(Pages::new(context::SIZE)?),
            strayed: Cell::new(None),
            ..*self
        })
    }

    /// Zeroes all that is this machine's own.
    pub fn clear(&mut self) {
        self.arena.release(0..SIZE);
        if let Some(own_context) = &self.own_context {
            own_context.release(0..context::SIZE);
        }
    }

    /// The addresses of a region.
    pub fn region(&self, offsets: &Range<u64>) -> Range<u64> {
        self.base + offsets.start..self.base + offsets.end
    }

    pub fn bytes(&self, addresses: Range<u64>) -> &[u8] {
        self.arena.bytes(addresses.start - self.base..addresses.end - self.base)
    }

    pub fn bytes_mut(&mut self, addresses: Range<u64>) -> &mut [u8] {
        self.arena.bytes_mut(addresses.start - self.base..addresses.end - self.base)
    }

    pub fn fill(&mut self, addresses: Range<u64>, word: u64) {
        self.bytes_mut(addresses).as_chunks_mut().0.fill(word.to_le_bytes());
    }

    pub fn context_word(&self, offset: u64) -> u64 {
        self.read(self.context + offset)
    }

    pub fn set_context_word(&mut self, offset: u64, value: u64) {
        self.write(self.context + offset, value);
    }

    /// Where a word lies in this process. Addresses come from code under test, so each is checked.
    #[inline]
    fn word(&self, address: u64) -> Option<*mut u64> {
        let in_arena = address.wrapping_sub(self.base);
        let in_context = address.wrapping_sub(self.context);
        if (STACK.start..=BUFFERS.start - 8).contains(&in_arena) {
            Some((self.arena.address() + in_arena) as *mut u64)
        } else if in_context <= context::SIZE - 8 {
            let context = self.own_context.as_ref().map_or(self.context, Pages::address);
            Some((context + in_context) as *mut u64)
        } else {
            self.strayed.set(self.strayed.get().or(Some(address)));
            None
        }
    }

    #[inline]
    pub fn read(&self, address: u64) -> u64 {
        // SAFETY: `word` gives only words of open pages.
        self.word(address).map_or(0, |word| unsafe { word.read_unaligned() })
    }

    #[inline]
    pub fn write(&mut self, address: u64, value: u64) {
        if let Some(word) = self.word(address) {
            // SAFETY: as in `read`.
            unsafe { word.write_unaligned(value) };
        }
    }
}
