//! How the harness lays out its memory for code, which is mapped as the back end maps its own.
//!
//! ```text
//! context    within reach of PC-relative addressing
//! window     lent to a subject that lays out and patches its code by itself
//! installed  the table of parent classes, then what subjects hand to `Runtime::install`
//! ```

use std::io;
use std::ops::Range;
use std::rc::Rc;

use super::context;

/// The context, and a writable and an executable view of the code.
pub(crate) type Views = sidexit_backend::CodeMemory;

const WINDOW_SIZE: u64 = sidexit_backend::CODE_SIZE as u64;
const SIZE: u64 = WINDOW_SIZE + (256 << 20);
const PARENTS_SIZE: u64 = 128 << 10;
const FIRST_FREE: u64 = WINDOW_SIZE + PARENTS_SIZE;

#[derive(Debug)]
pub(crate) struct CodeMemory {
    pub views: Rc<Views>,
    /// The offset from which all is free.
    top: u64,
}

impl CodeMemory {
    pub fn new() -> io::Result<CodeMemory> {
        Ok(CodeMemory { views: Rc::new(Views::new(context::SIZE, SIZE)?), top: FIRST_FREE })
    }

    /// All executable addresses.
    pub fn range(&self) -> Range<u64> {
        self.views.range()
    }

    /// The address of a table of 32-bit words, by class number.
    pub fn parents(&self) -> u64 {
        self.range().start + WINDOW_SIZE
    }

    /// The addresses that have been handed out for this case.
    pub fn installed(&self) -> Range<u64> {
        self.range().start + FIRST_FREE..self.range().start + self.top
    }

    /// Forgets what is installed, and makes sure that a stray jump does not find it.
    pub fn clear(&mut self) {
        self.views.erase(self.installed());
        self.top = FIRST_FREE;
    }

    /// Hands out `size` bytes at a multiple of `alignment`, if there is room.
    pub fn reserve(&mut self, size: u64, alignment: u64) -> Option<u64> {
        let address = self.installed().end.checked_next_multiple_of(alignment)?;
        let end = address.checked_add(size).filter(|&end| end <= self.range().end)?;
        self.top = end - self.range().start;
        Some(address)
    }

    pub fn read(&self, address: u64, into: &mut [u8]) {
        self.views.read(address, into);
    }

    pub fn write(&mut self, address: u64, bytes: &[u8]) {
        self.views.write(address, bytes);
    }
}
