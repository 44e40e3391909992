//! The memory that code lies in. One memfd is mapped twice, so no mapping is both writable and
//! executable. The context lies just before the executable view.

use std::io;
use std::ptr::null_mut;

use rustix::fs::{MemfdFlags, ftruncate, memfd_create};
use rustix::mm::{MapFlags, ProtFlags, mmap, mmap_anonymous, munmap};

use crate::context;

/// The bytes of code memory.
#[doc(hidden)]
pub const CODE_SIZE: u32 = 512 << 20;

/// Memory for a [`Jit`](crate::Jit). A test harness lends its own.
///
/// # Safety
/// The context has [`context::SIZE`] writable bytes, and lies within 1 GiB of all of the code. The
/// executable and the writable view show the same [`CODE_SIZE`] bytes. All three stay mapped as
/// long as `self` lives, and no Rust reference covers them.
#[doc(hidden)]
pub unsafe trait CodeMemory {
    fn context(&self) -> *mut u8;
    fn executable(&self) -> u64;
    fn writable(&self) -> *mut u8;
}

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

pub(super) struct Mappings {
    context_and_code: Mapping,
    writable: Mapping,
}

impl Mappings {
    pub fn new() -> io::Result<Mappings> {
        let file = memfd_create("sidexit-code", MemfdFlags::CLOEXEC)?;
        ftruncate(&file, CODE_SIZE.into())?;
        let data = ProtFlags::READ | ProtFlags::WRITE;
        let code = ProtFlags::READ | ProtFlags::EXEC;
        let len = CODE_SIZE as usize;
        let total = context::SIZE as usize + len;
        // SAFETY: the kernel picks the addresses, but for the fixed mapping, which replaces part
        // of our own.
        unsafe {
            let flags = MapFlags::PRIVATE | MapFlags::NORESERVE;
            let start = mmap_anonymous(null_mut(), total, data, flags)?;
            let context_and_code = Mapping { start: start.cast(), len: total };
            let executable = start.add(context::SIZE as usize);
            mmap(executable, len, code, MapFlags::SHARED | MapFlags::FIXED, &file, 0)?;
            let start = mmap(null_mut(), len, data, MapFlags::SHARED, &file, 0)?;
            Ok(Mappings { context_and_code, writable: Mapping { start: start.cast(), len } })
        }
    }
}

// SAFETY: `new` maps them so, and only dropping unmaps them.
unsafe impl CodeMemory for Mappings {
    fn context(&self) -> *mut u8 {
        self.context_and_code.start
    }

    fn executable(&self) -> u64 {
        self.context_and_code.start as u64 + context::SIZE
    }

    fn writable(&self) -> *mut u8 {
        self.writable.start
    }
}
