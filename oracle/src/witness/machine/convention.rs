//! The callee's side of the x86-64 conventions, written apart from the back end's caller's side.

use sidexit_backend::Memory;
use sidexit_backend::ir::{Abi, Const, Type};
use smallvec::SmallVec;

use super::{Registers, Trap};
use crate::verdict::Symptom;
use crate::witness::arena::{self, GuestMemory};

/// No address, no small number, no force token, and as a double far from all that is usual.
pub(super) const POISON: u64 = 0xdead_beef_bad0_d0d0;

pub(super) const RAX: usize = 0;
const RCX: usize = 1;
const RDX: usize = 2;
pub(super) const RSP: usize = 4;
pub(super) const RSI: usize = 6;
pub(super) const RDI: usize = 7;
const CALLEE_SAVED: [(usize, &str); 6] = [(3, "rbx"), (5, "rbp"), (12, "r12"), (13, "r13"), (14, "r14"), (15, "r15")];
/// How much of the stack below its return address a helper scribbles on.
const CALLEE_FRAME: u64 = 128;

/// Each register gets its own poison, so that one cannot pass for another.
pub(super) fn poisoned() -> Registers {
    let poison = |number: usize| POISON + 0x1_0001_0000 * number as u64;
    Registers { int: std::array::from_fn(poison), float: std::array::from_fn(|number| [poison(16 + number); 2]), pc: 0 }
}

pub(super) fn check_restored(on_entry: &Registers, on_return: &Registers) -> Result<(), Trap> {
    let changed = CALLEE_SAVED.iter().find(|&&(reg, _)| on_entry.int[reg] != on_return.int[reg]).map(|&(_, name)| name);
    match changed.or((on_return.int[RSP] != on_entry.int[RSP] + 8).then_some("rsp")) {
        Some(name) => Err(Trap::new(Symptom::Convention, format!("{name} is not restored on return"))),
        None => Ok(()),
    }
}

/// Checks the stack pointer on entry to a function.
pub(super) fn check_stack(registers: &Registers, memory: &GuestMemory) -> Result<(), Trap> {
    let (rsp, stack) = (registers.int[RSP], memory.region(&arena::STACK));
    if !(stack.start + CALLEE_FRAME..stack.end).contains(&rsp) {
        Err(Trap::new(Symptom::Convention, "rsp is outside the stack at a call"))
    } else if rsp % 16 != 8 {
        Err(Trap::new(Symptom::Convention, "the stack is not aligned to 16 bytes at a call"))
    } else {
        Ok(())
    }
}

/// Reads a function's arguments on entry, and counts the stack words that the function owns.
pub(super) fn arguments(
    abi: Abi,
    types: &[Type],
    registers: &Registers,
    memory: &GuestMemory,
) -> (SmallVec<[Const; 32]>, u64) {
    let (mut ints, mut floats) = ([RDI, RSI, RDX, RCX, 8, 9].into_iter(), 0..8);
    let mut words = if abi == Abi::Win64 { 4 } else { 0 };
    let read = |(position, &ty): (usize, &Type)| {
        let number = match abi {
            Abi::SysV if ty.is_float() => floats.next(),
            Abi::SysV => ints.next(),
            Abi::Win64 if position < 4 => Some(if ty.is_float() { position } else { [RCX, RDX, 8, 9][position] }),
            Abi::Win64 | Abi::CalleePops => None,
        };
        let bits = number.map(|number| if ty.is_float() { registers.float[number][0] } else { registers.int[number] });
        let from_stack = || {
            words += 1;
            memory.read(registers.int[RSP] + 8 * words)
        };
        Const::new(ty, bits.unwrap_or_else(from_stack))
    };
    (types.iter().enumerate().map(read).collect(), words)
}

/// Returns to the caller, after spoiling every register and stack word that a callee may.
pub(super) fn return_from(abi: Abi, stack_words: u64, registers: &mut Registers, memory: &mut GuestMemory) {
    let (rsp, poison) = (registers.int[RSP], poisoned());
    registers.pc = memory.read(rsp);
    memory.fill(rsp - CALLEE_FRAME..rsp + 8 + 8 * stack_words, POISON);
    registers.int[RSP] += 8 + if abi == Abi::CalleePops { 8 * stack_words } else { 0 };
    let (more_ints, floats): (&[usize], usize) = if abi == Abi::Win64 { (&[], 6) } else { (&[RSI, RDI], 16) };
    [RAX, RCX, RDX, 8, 9, 10, 11].iter().chain(more_ints).for_each(|&reg| registers.int[reg] = poison.int[reg]);
    registers.float[..floats].copy_from_slice(&poison.float[..floats]);
}
