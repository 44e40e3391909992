//! The memory that code lies in. The same pages are mapped twice, so no mapping is both writable
//! and executable. The context lies just before the executable view.
//!
//! The pages are anonymous, because `perf` reads a process's map only for such code. Where
//! `mremap` cannot make a second view of them, as under qemu-user and Valgrind, they are a memfd's.

use std::cell::RefCell;
use std::ffi::c_void;
use std::io;
use std::ops::Range;
use std::ptr::null_mut;

use rustix::fs::{MemfdFlags, ftruncate, memfd_create};
use rustix::io::Errno;
use rustix::mm::{
    MapFlags, MprotectFlags, MremapFlags, ProtFlags, mmap, mmap_anonymous, mprotect, mremap, munmap,
};
use rustix::process::{Resource, getrlimit};

use super::ranges::Ranges;
use crate::context;

/// The bytes of code memory that a [`Jit`](crate::Jit) lays out.
#[doc(hidden)]
pub const CODE_SIZE: u32 = 512 << 20;

const DATA: ProtFlags = ProtFlags::READ.union(ProtFlags::WRITE);
const CODE: ProtFlags = ProtFlags::READ.union(ProtFlags::EXEC);

#[derive(Debug)]
struct Mapping {
    start: *mut c_void,
    len: usize,
}

impl Drop for Mapping {
    fn drop(&mut self) {
        // SAFETY: this is a whole mapping of our own, and no borrow of it outlives its owner.
        _ = unsafe { munmap(self.start, self.len) };
    }
}

/// A context and code. A test harness shares its own with a [`Jit`](crate::Jit), and keeps other
/// code behind the first [`CODE_SIZE`] bytes. No Rust reference covers any of it.
#[doc(hidden)]
#[derive(Debug)]
pub struct CodeMemory {
    context_and_code: Mapping,
    writable: Mapping,
    /// Covers all that was written since it was last drained.
    fresh: RefCell<Ranges>,
    /// Covers all that was ever written.
    used: RefCell<Ranges>,
}

impl CodeMemory {
    /// Each size is a whole number of pages, and no less than a `Jit` needs.
    pub fn new(context_size: u64, code_size: u64) -> io::Result<CodeMemory> {
        assert!(context_size >= context::SIZE && code_size >= CODE_SIZE.into());
        assert!(context_size + code_size <= 1 << 30, "all code must reach the context");
        let map =
            |views: MapViews| CodeMemory::map(context_size as usize, code_size as usize, views);
        let memory = map(anonymous_views).or_else(|first| map(file_views).map_err(|_| first));
        memory.map_err(|error| explain(error, code_size))
    }

    fn map(context_size: usize, len: usize, views: MapViews) -> Result<CodeMemory, Errno> {
        let total = context_size + len;
        let flags = MapFlags::PRIVATE | MapFlags::NORESERVE;
        // SAFETY: the kernel picks the address.
        let start = unsafe { mmap_anonymous(null_mut(), total, DATA, flags) }?;
        let context_and_code = Mapping { start, len: total };
        // SAFETY: these pages are the rest of that mapping, and nothing has used them.
        let writable = unsafe { views(start.byte_add(context_size), len) }?;
        Ok(CodeMemory {
            context_and_code,
            writable,
            fresh: RefCell::default(),
            used: RefCell::default(),
        })
    }

    /// The address of the context, which is writable.
    pub fn context(&self) -> u64 {
        self.context_and_code.start as u64
    }

    /// All executable addresses.
    pub fn range(&self) -> Range<u64> {
        let end = self.context() + self.context_and_code.len as u64;
        end - self.writable.len as u64..end
    }

    fn context_word(&self, offset: u64) -> *mut u64 {
        assert!(offset < context::SIZE && offset.is_multiple_of(8));
        self.context_and_code.start.wrapping_byte_add(offset as usize).cast()
    }

    pub(super) fn read_context(&self, offset: u64) -> u64 {
        // SAFETY: the word is in the context, which no Rust reference covers.
        unsafe { self.context_word(offset).read() }
    }

    pub(super) fn write_context(&self, offset: u64, value: u64) {
        // SAFETY: as in `read_context`.
        unsafe { self.context_word(offset).write(value) }
    }

    /// Where the writable view has the `len` bytes at `address`.
    fn pointer(&self, address: u64, len: usize) -> *mut u8 {
        let Range { start, end } = self.range();
        let is_inside = start <= address && address.saturating_add(len as u64) <= end;
        assert!(is_inside, "{address:#x} is outside the memory for code");
        self.writable.start.wrapping_byte_add((address - start) as usize).cast()
    }

    /// Copies out code. It is not borrowed, since a patch may change it at any time.
    pub fn read(&self, address: u64, into: &mut [u8]) {
        let source = self.pointer(address, into.len());
        // SAFETY: `pointer` checks the range, and `into` cannot overlap it.
        unsafe { source.copy_to_nonoverlapping(into.as_mut_ptr(), into.len()) }
    }

    pub fn write(&self, address: u64, bytes: &[u8]) {
        let destination = self.pointer(address, bytes.len());
        // SAFETY: `pointer` checks the range, and no Rust reference covers the mapping.
        unsafe { destination.copy_from_nonoverlapping(bytes.as_ptr(), bytes.len()) }
        self.publish(address..address + bytes.len() as u64);
    }

    /// Makes sure that a stray jump to these addresses traps.
    pub fn erase(&self, addresses: Range<u64>) {
        /// `int3` on x86-64, and undefined on AArch64.
        const TRAP: u8 = 0xcc;
        let len = (addresses.end - addresses.start) as usize;
        // SAFETY: as in `write`.
        unsafe { self.pointer(addresses.start, len).write_bytes(TRAP, len) };
        self.publish(addresses);
    }

    fn publish(&self, written: Range<u64>) {
        unsafe extern "C" {
            fn __clear_cache(start: u64, end: u64);
        }
        if cfg!(target_arch = "aarch64") {
            // SAFETY: the range is in the executable view. This CPU does not see new code unaided.
            unsafe { __clear_cache(written.start, written.end) };
        }
        self.used.borrow_mut().add(written.clone());
        self.fresh.borrow_mut().add(written);
    }

    /// Visits ranges that cover all that was written since the last call, for an emulator's cache.
    pub fn drain_written(&self, visit: impl FnMut(Range<u64>)) {
        self.fresh.borrow_mut().drain(visit);
    }

    /// Ranges outside which every byte of code is zero.
    pub fn used(&self) -> Vec<Range<u64>> {
        self.used.borrow().to_vec()
    }
}

/// Replaces so many bytes at an address with executable pages, and gives a writable view of them.
/// The caller must own the pages that are replaced.
type MapViews = unsafe fn(*mut c_void, usize) -> Result<Mapping, Errno>;

/// The executable view comes first, since a hardened host lets no mapping become executable later.
unsafe fn anonymous_views(executable: *mut c_void, len: usize) -> Result<Mapping, Errno> {
    let flags = MapFlags::SHARED | MapFlags::FIXED | MapFlags::NORESERVE;
    // SAFETY: the caller owns what the first mapping replaces. With an old size of zero, `mremap`
    // moves nothing, and maps the same pages at an address that the kernel picks.
    unsafe {
        mmap_anonymous(executable, len, CODE, flags)?;
        let second = Mapping { start: mremap(executable, 0, len, MremapFlags::MAYMOVE)?, len };
        mprotect(second.start, len, MprotectFlags::READ | MprotectFlags::WRITE)?;
        Ok(second)
    }
}

unsafe fn file_views(executable: *mut c_void, len: usize) -> Result<Mapping, Errno> {
    // Going past this limit would raise a signal.
    if getrlimit(Resource::Fsize).current.is_some_and(|limit| limit < len as u64) {
        return Err(Errno::FBIG);
    }
    let file = memfd_create("sidexit-code", MemfdFlags::CLOEXEC)?;
    ftruncate(&file, len as u64)?;
    // SAFETY: the caller owns what the first mapping replaces, and the kernel places the second.
    unsafe {
        mmap(executable, len, CODE, MapFlags::SHARED | MapFlags::FIXED, &file, 0)?;
        Ok(Mapping { start: mmap(null_mut(), len, DATA, MapFlags::SHARED, &file, 0)?, len })
    }
}

fn explain(error: Errno, len: u64) -> io::Error {
    let what = match error {
        Errno::ACCESS | Errno::PERM => "this host forbids executable mappings, which compiled \
                                        code needs; look for an SELinux or seccomp rule"
            .into(),
        Errno::NOMEM => format!(
            "compiled code needs {} MiB of address space, which `ulimit -v` may deny",
            (2 * len) >> 20
        ),
        _ => String::from("the memory for compiled code cannot be mapped"),
    };
    io::Error::new(error.kind(), format!("{what}: {error}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn both_ways_to_map_show_a_write_in_the_executable_view() {
        for views in [anonymous_views as MapViews, file_views] {
            let memory = CodeMemory::map(1 << 20, 1 << 20, views).unwrap();
            let address = memory.range().end - 4;
            memory.write(address, b"code");
            memory.erase(address + 1..address + 2);
            // SAFETY: the executable view is readable, and nothing writes to it meanwhile.
            assert_eq!(&unsafe { (address as *const [u8; 4]).read() }, b"c\xccde");
        }
    }

    #[test]
    #[should_panic = "outside the memory for code"]
    fn a_write_past_the_end_is_refused() {
        let memory = CodeMemory::new(context::SIZE, CODE_SIZE.into()).unwrap();
        memory.write(memory.range().end - 3, b"code");
    }

    #[test]
    fn a_refusal_is_explained() {
        let error = explain(Errno::PERM, 0);
        assert_eq!(error.kind(), io::ErrorKind::PermissionDenied);
        assert!(error.to_string().starts_with("this host forbids executable mappings"));
    }
}
