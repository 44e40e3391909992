//! The harness's side of a C call, as the caller of a loop and as the callee at a gate. It is
//! written apart from any compiler's side, and leaves poison wherever the convention allows.

use sidexit_ir::{Abi, Const, Type};
use smallvec::SmallVec;

use super::arena::{self, GuestMemory};
use super::{Call, POISON};
use crate::isa::{Convention, Registers, Windows};
use crate::verdict::{Evidence, Trap};

/// How much of the stack below its caller's a helper scribbles on.
const CALLEE_FRAME: u64 = 128;
const UPPER_HALF: u64 = 0xffff_ffff_0000_0000;

/// Each register has its own poison, so that one cannot pass for another.
static POISONED: Registers = {
    let mut registers = Registers { int: [0; 32], float: [[0; 2]; 32], pc: 0, control: [0; 2] };
    let mut number = 0;
    while number < 32 {
        registers.int[number] = POISON + 0x1_0001_0000 * number as u64;
        registers.float[number] = [POISON + 0x1_0001_0000 * (32 + number as u64); 2];
        number += 1;
    }
    registers
};

/// The arguments that a function finds on entry.
pub(super) struct Arguments {
    pub values: SmallVec<[Const; 32]>,
    /// The words of the stack that the function owns.
    pub stack_words: u64,
}

/// What a function returns.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Returned {
    Nothing,
    /// A word that holds a value of this type in its low bits.
    Word(Type, u64),
    TwoWords(u128),
}

impl Convention {
    /// The bytes that a call pushes.
    fn pushed(&self) -> u64 {
        if self.link.is_some() { 0 } else { 8 }
    }

    /// On entry to a function, the stack pointer as it was before the call.
    fn callers_stack(&self, registers: &Registers) -> u64 {
        registers.int[self.stack_pointer].wrapping_add(self.pushed())
    }

    fn windows_for(&self, abi: Abi) -> Option<&Windows> {
        self.windows.as_ref().filter(|_| abi == Abi::Win64)
    }

    /// The registers on entry to a function, all poison but for what the call sets.
    pub(super) fn enter(&self, call: Call, returns_to: u64, memory: &mut GuestMemory) -> Registers {
        let stack = memory.region(&arena::STACK).end - 16;
        let mut registers = Registers { pc: call.function, ..POISONED };
        registers.int[self.arguments[0]] = call.argument;
        registers.int[self.stack_pointer] = stack - self.pushed();
        for (value, control) in registers.control.iter_mut().zip(self.controls) {
            *value = control.initial;
        }
        match self.link {
            Some(link) => registers.int[link] = returns_to,
            None => memory.write(stack - 8, returns_to),
        }
        registers
    }

    pub(super) fn check_restored(
        &self,
        on_entry: &Registers,
        on_return: &Registers,
    ) -> Result<(), Trap> {
        let changed = |name: &str| {
            Err(Trap::convention(
                Evidence::NotRestored,
                format!("{name} is not restored on return"),
            ))
        };
        for &number in self.kept {
            if on_entry.int[number] != on_return.int[number] {
                return changed(self.name(number));
            }
        }
        if on_return.int[self.stack_pointer] != self.callers_stack(on_entry) {
            return changed(self.name(self.stack_pointer));
        }
        for &number in self.kept_floats {
            if on_entry.float[number][0] != on_return.float[number][0] {
                return changed(&format!("{}{number}", self.float_prefix));
            }
        }
        self.check_controls(on_return, "on return")
    }

    fn check_controls(&self, registers: &Registers, when: &str) -> Result<(), Trap> {
        for (value, control) in registers.control.iter().zip(self.controls) {
            if (value ^ control.initial) & control.kept_bits != 0 {
                let cause = format!("{} is not restored {when}", control.name);
                return Err(Trap::convention(Evidence::ControlState, cause));
            }
        }
        Ok(())
    }

    /// Checks what a function may take for granted on entry.
    pub(crate) fn check_call(
        &self,
        registers: &Registers,
        memory: &GuestMemory,
    ) -> Result<(), Trap> {
        let top = self.callers_stack(registers);
        let stack = memory.region(&arena::STACK);
        if !(stack.start + CALLEE_FRAME..stack.end).contains(&top) {
            let cause = "the stack pointer is outside the stack at a call";
            return Err(Trap::convention(Evidence::StackPointerAstray, cause));
        }
        if !top.is_multiple_of(16) {
            let cause = "the stack is not aligned to 16 bytes at a call";
            return Err(Trap::convention(Evidence::MisalignedStack, cause));
        }
        self.check_controls(registers, "at a call")
    }

    pub(super) fn read_arguments(
        &self,
        abi: Abi,
        types: &[Type],
        registers: &Registers,
        memory: &GuestMemory,
    ) -> Arguments {
        let windows = self.windows_for(abi);
        let mut ints = self.arguments.iter().map(|&number| registers.int[number]);
        let mut floats = self.float_arguments.iter();
        // A Windows caller leaves a word of stack for each argument register.
        let mut stack_words = windows.map_or(0, |windows| windows.arguments.len() as u64);
        let mut values = SmallVec::new();
        for (position, &ty) in types.iter().enumerate() {
            let in_register = if abi == Abi::CalleePops {
                None
            } else if let Some(windows) = windows {
                windows.arguments.get(position).map(|&number| {
                    if ty.is_float() { registers.float[position][0] } else { registers.int[number] }
                })
            } else if !ty.is_float() {
                ints.next()
            } else if let Some(&number) = floats.next() {
                // A single's upper half goes unchecked: on riscv64 Unicorn does not NaN-box it.
                Some(registers.float[number][0])
            } else if self.floats_overflow_to_integers {
                ints.next()
            } else {
                None
            };
            let bits = in_register.unwrap_or_else(|| {
                stack_words += 1;
                memory.read(self.callers_stack(registers) + 8 * (stack_words - 1))
            });
            values.push(Const::new(ty, bits));
        }
        Arguments { values, stack_words }
    }

    /// Returns to the caller, after spoiling every register and stack word that a callee may.
    pub(super) fn return_from(
        &self,
        abi: Abi,
        stack_words: u64,
        result: Returned,
        registers: &mut Registers,
        memory: &mut GuestMemory,
    ) {
        let top = self.callers_stack(registers);
        registers.pc = match self.link {
            Some(link) => registers.int[link],
            None => memory.read(registers.int[self.stack_pointer]),
        };
        memory.fill(top - CALLEE_FRAME..top + 8 * stack_words, POISON);
        let popped = if abi == Abi::CalleePops { 8 * stack_words } else { 0 };
        registers.int[self.stack_pointer] = top + popped.next_multiple_of(self.stack_step);
        self.spoil(abi, registers);
        match result {
            Returned::Nothing => {}
            Returned::Word(Type::F32, bits) if self.boxes_singles => {
                registers.float[self.float_result][0] = bits | UPPER_HALF;
            }
            Returned::Word(ty, bits) if ty.is_float() => {
                registers.float[self.float_result][0] = bits;
            }
            Returned::Word(_, bits) => registers.int[self.results[0]] = bits,
            Returned::TwoWords(bits) => {
                registers.int[self.results[0]] = bits as u64;
                registers.int[self.results[1]] = (bits >> 64) as u64;
            }
        }
    }

    fn spoil(&self, abi: Abi, registers: &mut Registers) {
        let windows = self.windows_for(abi);
        for &number in windows.map_or(self.spoiled, |windows| windows.spoiled) {
            registers.int[number] = POISONED.int[number];
        }
        let before = registers.float;
        let floats = windows.map_or(before.len(), |windows| windows.spoiled_floats);
        registers.float[..floats].copy_from_slice(&POISONED.float[..floats]);
        for &number in self.kept_floats {
            registers.float[number][0] = before[number][0];
        }
    }
}
