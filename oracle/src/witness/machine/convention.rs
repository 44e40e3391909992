//! The callee's side of the calling conventions, written apart from the back end's caller's side.

use sidexit_backend::{Memory, Target};
use sidexit_ir::{Abi, Const, Type};
use smallvec::SmallVec;

use super::{Registers, Trap};
use crate::verdict::Symptom;
use crate::witness::arena::{self, GuestMemory};

/// No address, no small number, no force token, and as a double far from all that is usual.
pub(super) const POISON: u64 = 0xdead_beef_bad0_d0d0;

/// How much of the stack below its caller's a helper scribbles on.
const CALLEE_FRAME: u64 = 128;

/// Each register has its own poison, so that one cannot pass for another.
static POISONED: Registers = {
    let (mut registers, mut number) = (Registers { int: [0; 32], float: [[0; 2]; 32], pc: 0 }, 0);
    while number < 32 {
        registers.int[number] = POISON + 0x1_0001_0000 * number as u64;
        registers.float[number] = [POISON + 0x1_0001_0000 * (32 + number as u64); 2];
        number += 1;
    }
    registers
};

/// What a target's registers are for, by their places in [`Registers::int`]. Results go in register 0 of their class.
#[derive(Debug)]
pub(crate) struct Convention {
    target: Target,
    pub stack_pointer: usize,
    pub frame_pointer: usize,
    /// Without one, a call pushes its return address.
    link: Option<usize>,
    arguments: &'static [usize],
    /// Those that a callee may change.
    spoiled: &'static [usize],
    kept: &'static [usize],
    /// The float registers whose low halves a callee keeps.
    kept_floats: std::ops::Range<usize>,
}

static X86_64: Convention = Convention {
    target: Target::X86_64,
    stack_pointer: 4,
    frame_pointer: 5,
    link: None,
    arguments: &[7, 6, 2, 1, 8, 9],
    spoiled: &[0, 1, 2, 8, 9, 10, 11, 6, 7],
    kept: &[3, 5, 12, 13, 14, 15],
    kept_floats: 0..0,
};

static AARCH64: Convention = Convention {
    target: Target::Aarch64,
    stack_pointer: 31,
    frame_pointer: 29,
    link: Some(30),
    arguments: &[0, 1, 2, 3, 4, 5, 6, 7],
    spoiled: &[0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18],
    kept: &[19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29],
    kept_floats: 8..16,
};

impl Convention {
    pub fn of(target: Target) -> &'static Convention {
        if target == Target::X86_64 { &X86_64 } else { &AARCH64 }
    }

    /// The name of an integer register.
    pub fn name(&self, number: usize) -> String {
        const X86_NAMES: [&str; 8] = ["rax", "rcx", "rdx", "rbx", "rsp", "rbp", "rsi", "rdi"];
        match self.target {
            Target::X86_64 => {
                X86_NAMES.get(number).map_or_else(|| format!("r{number}"), ToString::to_string)
            }
            _ if number == self.stack_pointer => "sp".into(),
            _ => format!("x{number}"),
        }
    }

    /// The bytes that a call pushes.
    fn pushed(&self) -> u64 {
        if self.link.is_some() { 0 } else { 8 }
    }

    /// On entry to a function, the stack pointer as it was before the call.
    fn callers_stack(&self, registers: &Registers) -> u64 {
        registers.int[self.stack_pointer].wrapping_add(self.pushed())
    }

    fn is_win64(&self, abi: Abi) -> bool {
        abi == Abi::Win64 && self.target == Target::X86_64
    }

    /// The registers on entry to `function`, all poison but for what a call sets.
    pub(super) fn call(
        &self,
        function: u64,
        argument: u64,
        returns_to: u64,
        memory: &mut GuestMemory,
    ) -> Registers {
        let (mut registers, stack) =
            (Registers { pc: function, ..POISONED }, memory.region(&arena::STACK).end - 16);
        (registers.int[self.arguments[0]], registers.int[self.stack_pointer]) =
            (argument, stack - self.pushed());
        match self.link {
            Some(link) => registers.int[link] = returns_to,
            None => memory.write(stack - 8, returns_to),
        }
        registers
    }

    fn return_address(&self, registers: &Registers, memory: &GuestMemory) -> u64 {
        self.link.map_or_else(
            || memory.read(registers.int[self.stack_pointer]),
            |link| registers.int[link],
        )
    }

    pub(super) fn argument(&self, position: usize, registers: &Registers) -> u64 {
        registers.int[self.arguments[position]]
    }

    pub(super) fn check_restored(
        &self,
        on_entry: &Registers,
        on_return: &Registers,
    ) -> Result<(), Trap> {
        let int = self.kept.iter().copied().find(|&reg| on_entry.int[reg] != on_return.int[reg]);
        let stack = (on_return.int[self.stack_pointer] != self.callers_stack(on_entry))
            .then_some(self.stack_pointer);
        let float =
            self.kept_floats.clone().find(|&reg| on_entry.float[reg][0] != on_return.float[reg][0]);
        match int.or(stack).map(|reg| self.name(reg)).or(float.map(|reg| format!("d{reg}"))) {
            Some(name) => {
                Err(Trap::new(Symptom::Convention, format!("{name} is not restored on return")))
            }
            None => Ok(()),
        }
    }

    /// Checks the stack pointer on entry to a function.
    pub(super) fn check_stack(
        &self,
        registers: &Registers,
        memory: &GuestMemory,
    ) -> Result<(), Trap> {
        let (top, stack) = (self.callers_stack(registers), memory.region(&arena::STACK));
        if !(stack.start + CALLEE_FRAME..stack.end).contains(&top) {
            Err(Trap::new(Symptom::Convention, "the stack pointer is outside the stack at a call"))
        } else if !top.is_multiple_of(16) {
            Err(Trap::new(Symptom::Convention, "the stack is not aligned to 16 bytes at a call"))
        } else {
            Ok(())
        }
    }

    /// Reads a function's arguments on entry, and counts the stack words that the function owns.
    pub(super) fn arguments(
        &self,
        abi: Abi,
        types: &[Type],
        registers: &Registers,
        memory: &GuestMemory,
    ) -> (SmallVec<[Const; 32]>, u64) {
        let (mut ints, mut floats) = (self.arguments.iter().copied(), 0..8);
        let mut words = if self.is_win64(abi) { 4 } else { 0 };
        let read = |(position, &ty): (usize, &Type)| {
            let number = match abi {
                Abi::CalleePops => None,
                _ if self.is_win64(abi) => [1, 2, 8, 9]
                    .get(position)
                    .map(|&int| if ty.is_float() { position } else { int }),
                _ if ty.is_float() => floats.next(),
                _ => ints.next(),
            };
            let bits = number.map(|number| {
                if ty.is_float() { registers.float[number][0] } else { registers.int[number] }
            });
            let from_stack = || {
                words += 1;
                memory.read(self.callers_stack(registers) + 8 * (words - 1))
            };
            Const::new(ty, bits.unwrap_or_else(from_stack))
        };
        (types.iter().enumerate().map(read).collect(), words)
    }

    /// Returns to the caller, after spoiling every register and stack word that a callee may.
    pub(super) fn return_from(
        &self,
        abi: Abi,
        stack_words: u64,
        registers: &mut Registers,
        memory: &mut GuestMemory,
    ) {
        let top = self.callers_stack(registers);
        registers.pc = self.return_address(registers, memory);
        memory.fill(top - CALLEE_FRAME..top + 8 * stack_words, POISON);
        // An AArch64 stack pointer moves only by whole pairs of words.
        let popped =
            (8 * stack_words).next_multiple_of(if self.target == Target::Aarch64 { 16 } else { 8 });
        registers.int[self.stack_pointer] = top + if abi == Abi::CalleePops { popped } else { 0 };
        // Windows keeps `rsi`, `rdi` and all but six float registers.
        let (ints, floats) =
            if self.is_win64(abi) { (&self.spoiled[..7], 6) } else { (self.spoiled, 32) };
        ints.iter().for_each(|&reg| registers.int[reg] = POISONED.int[reg]);
        for (number, (register, poison)) in
            registers.float[..floats].iter_mut().zip(&POISONED.float).enumerate()
        {
            *register = [
                if self.kept_floats.contains(&number) { register[0] } else { poison[0] },
                poison[1],
            ];
        }
    }
}
