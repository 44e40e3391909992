//! Memory for code. One memfd is mapped twice, so no mapping is both writable and executable.
//!
//! ```text
//! context    within reach of PC-relative addressing
//! window     lent to a subject that lays out and patches its code by itself
//! installed  the table of parent classes, then what subjects hand to `Runtime::install`
//! ```

use std::io;
use std::ops::Range;
use std::os::fd::OwnedFd;
use std::rc::Rc;

use rustix::fs::{MemfdFlags, ftruncate, memfd_create};
use rustix::mm::{MapFlags, ProtFlags, mmap};

use super::arena::Pages;
use super::{context, covers};

pub(crate) const WINDOW_SIZE: u64 = 512 << 20;
const SIZE: u64 = WINDOW_SIZE + (256 << 20);
const PARENTS_SIZE: u64 = 128 << 10;
const FIRST_FREE: u64 = WINDOW_SIZE + PARENTS_SIZE;
/// No instruction set runs past these: `int3` on x86-64, and undefined on AArch64.
const FILLER: u8 = 0xcc;

/// The two views of code memory.
#[derive(Debug)]
pub(crate) struct Views {
    context_and_code: Pages,
    writable: Pages,
    /// What both map.
    pub file: OwnedFd,
}

impl Views {
    fn new() -> io::Result<Views> {
        let file = memfd_create("sidexit-code", MemfdFlags::CLOEXEC)?;
        ftruncate(&file, SIZE)?;
        let views = Views {
            context_and_code: Pages::new(context::SIZE + SIZE)?,
            writable: Pages::new(SIZE)?,
            file,
        };
        let flags = MapFlags::SHARED | MapFlags::FIXED;
        for (start, protection) in [
            (views.executable(), ProtFlags::READ | ProtFlags::EXEC),
            (views.writable(), ProtFlags::READ | ProtFlags::WRITE),
        ] {
            // SAFETY: the mapping replaces pages of our own that nothing has used.
            unsafe { mmap(start as *mut _, SIZE as usize, protection, flags, &views.file, 0) }?;
        }
        Ok(views)
    }

    pub fn context(&self) -> u64 {
        self.context_and_code.address()
    }

    pub fn executable(&self) -> u64 {
        self.context() + context::SIZE
    }

    pub fn writable(&self) -> u64 {
        self.writable.address()
    }
}

#[derive(Debug)]
pub(crate) struct CodeMemory {
    pub views: Rc<Views>,
    /// The offset from which all is free.
    top: u64,
    /// Covers all that was written since it was last taken.
    written: Vec<Range<u64>>,
}

impl CodeMemory {
    pub fn new() -> io::Result<CodeMemory> {
        Ok(CodeMemory { views: Rc::new(Views::new()?), top: FIRST_FREE, written: Vec::new() })
    }

    /// All executable addresses.
    pub fn range(&self) -> Range<u64> {
        self.views.executable()..self.views.executable() + SIZE
    }

    /// The address of a table of 32-bit words, by class number.
    pub fn parents(&self) -> u64 {
        self.views.executable() + WINDOW_SIZE
    }

    /// The addresses that have been handed out for this case.
    pub fn installed(&self) -> Range<u64> {
        self.views.executable() + FIRST_FREE..self.views.executable() + self.top
    }

    /// Forgets what is installed, and makes sure that a stray jump does not find it.
    pub fn clear(&mut self) {
        let installed = self.installed();
        self.write(installed.start, &vec![FILLER; (installed.end - installed.start) as usize]);
        self.top = FIRST_FREE;
    }

    /// Hands out `size` bytes at a multiple of `alignment`, if there is room.
    pub fn reserve(&mut self, size: u64, alignment: u64) -> Option<u64> {
        let address = self.installed().end.checked_next_multiple_of(alignment)?;
        let end = address.checked_add(size).filter(|&end| end <= self.range().end)?;
        self.top = end - self.views.executable();
        Some(address)
    }

    /// Where the writable view has the `len` bytes at `address`.
    fn pointer(&self, address: u64, len: usize) -> *mut u8 {
        let place = address..address.saturating_add(len as u64);
        assert!(covers(&self.range(), &place), "{address:#x} is outside the memory for code");
        (self.views.writable() + (address - self.views.executable())) as *mut u8
    }

    /// Copies out code. It is not borrowed, since a patch may change it at any time.
    pub fn read(&self, address: u64, into: &mut [u8]) {
        let source = self.pointer(address, into.len());
        // SAFETY: `pointer` checks the range, and `into` cannot overlap it.
        unsafe { source.copy_to_nonoverlapping(into.as_mut_ptr(), into.len()) }
    }

    pub fn write(&mut self, address: u64, bytes: &[u8]) {
        unsafe extern "C" {
            fn __clear_cache(start: u64, end: u64);
        }
        let destination = self.pointer(address, bytes.len());
        let end = address + bytes.len() as u64;
        // SAFETY: `pointer` checks the range, and no Rust reference covers the mapping.
        unsafe { destination.copy_from_nonoverlapping(bytes.as_ptr(), bytes.len()) }
        if cfg!(target_arch = "aarch64") {
            // SAFETY: the range is in the executable view. This CPU does not see new code unaided.
            unsafe { __clear_cache(address, end) };
        }
        self.note_written(address..end);
    }

    /// Tells an emulator that its translations of `range` are out of date.
    pub fn note_written(&mut self, range: Range<u64>) {
        if range.is_empty() {
            return;
        }
        self.written.push(range);
        if self.written.len() > 16 {
            // The two parts lie far apart, and an emulator walks every page of a range.
            let boundary = self.parents();
            let mut hulls = [None, None];
            for range in self.written.drain(..) {
                let part = &mut hulls[usize::from(range.start >= boundary)];
                let hull: &mut Range<u64> = part.get_or_insert(range.clone());
                hull.start = hull.start.min(range.start);
                hull.end = hull.end.max(range.end);
            }
            self.written.extend(hulls.into_iter().flatten());
        }
    }

    pub fn take_written(&mut self) -> impl Iterator<Item = Range<u64>> {
        self.written.drain(..)
    }
}
