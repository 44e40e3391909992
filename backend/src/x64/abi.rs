//! Calling conventions, and the frame.
//!
//! ```text
//! rbp + 8    return address
//! rbp        the caller's rbp
//! rbp - 8    the site of the call under way (low half) and the forced flag (high half)
//! rbp - 16   slot 0, then the other slots
//! rsp        stack arguments of calls
//! ```
//!
//! Between units every register is caller-saved, and arguments pass through the context.

use super::regs::{ALLOCATABLE_SET, R8, R9, R12, R13, R14, R15, RBX, RCX, RDI, RDX, RSI, xmm};
use crate::ir::{Abi, Type};
use crate::mir::{Location, Reg, RegSet};

pub(super) const CALLEE_SAVED: [Reg; 5] = [RBX, R12, R13, R14, R15];

pub(super) fn clobbers(abi: Abi) -> RegSet {
    const SYSV_SAVED: RegSet = RegSet::of(&CALLEE_SAVED);
    const WIN64_ALSO_SAVED: RegSet =
        RegSet::of(&[RSI, RDI, xmm(6), xmm(7), xmm(8), xmm(9), xmm(10), xmm(11), xmm(12), xmm(13), xmm(14)]);
    match abi {
        Abi::SysV | Abi::CalleePops => ALLOCATABLE_SET - SYSV_SAVED,
        Abi::Win64 => ALLOCATABLE_SET - SYSV_SAVED - WIN64_ALSO_SAVED,
    }
}

/// Hands out the locations of a call's arguments, in order.
#[derive(Debug)]
pub(super) struct Arguments {
    abi: Abi,
    ints: u8,
    floats: u8,
    /// The stack words used so far.
    pub words: u32,
}

impl Arguments {
    pub fn new(abi: Abi) -> Arguments {
        // A Win64 callee owns four words of shadow space.
        Arguments { abi, ints: 0, floats: 0, words: if abi == Abi::Win64 { 4 } else { 0 } }
    }

    pub fn next(&mut self, ty: Type) -> Location {
        let position = self.ints + self.floats;
        let reg = match (self.abi, ty.is_float()) {
            (Abi::SysV, false) => [RDI, RSI, RDX, RCX, R8, R9].get(usize::from(self.ints)).copied(),
            (Abi::SysV, true) => (self.floats < 8).then(|| xmm(self.floats)),
            (Abi::Win64, false) => [RCX, RDX, R8, R9].get(usize::from(position)).copied(),
            (Abi::Win64, true) => (position < 4).then(|| xmm(position)),
            (Abi::CalleePops, _) => None,
        };
        *(if ty.is_float() { &mut self.floats } else { &mut self.ints }) += 1;
        reg.map(Location::Reg).unwrap_or_else(|| {
            self.words += 1;
            Location::Outgoing(self.words - 1)
        })
    }
}
