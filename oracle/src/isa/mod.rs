//! What the harness knows of each instruction set: its C convention, its decoder, and how Unicorn
//! is set up for it. Each is one [`Isa`] in one file, and none needs a back end of ours.

mod a64;
mod decode;
mod flow;
mod rv64;
pub(crate) mod spills;
mod step;
mod x64;

use sidexit_ir::Target;
use unicorn_engine::{Arch, Mode};

pub(crate) use decode::{Decoded, Encoding, Inspector, Instruction, Memory, instructions};
pub(crate) use flow::{Flow, Places};

/// The description of one instruction set.
#[derive(Debug)]
pub(crate) struct Isa {
    pub convention: Convention,
    pub emulation: Emulation,
    /// The length of every instruction, if they all have one length.
    pub instruction_size: Option<usize>,
    /// Whether its manual writes an instruction as bytes, and not as one number.
    pub is_byte_coded: bool,
    /// The most bytes of one instruction.
    pub longest_instruction: usize,
    /// The name of each condition flag, and its bit in their register.
    pub flags: &'static [(&'static str, u32)],
    decode: decode::Decoder,
}

impl Isa {
    pub fn of(target: Target) -> &'static Isa {
        match target {
            Target::X86_64 => &x64::ISA,
            Target::Aarch64 => &a64::ISA,
            Target::Riscv64 => &rv64::ISA,
            _ => unreachable!("{target} has no description"),
        }
    }
}

/// A processor's registers, in the order of their encoding. AArch64's `sp` is number 31.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Registers {
    pub int: [u64; 32],
    /// The low 128 bits of each.
    pub float: [[u64; 2]; 32],
    pub pc: u64,
    /// In the order of [`Convention::controls`].
    pub control: [u64; 2],
}

/// A C calling convention. Registers are named by their places in [`Registers`].
#[derive(Debug)]
pub(crate) struct Convention {
    pub names: &'static [&'static str],
    /// What stands before the number in a float register's name.
    pub float_prefix: &'static str,
    pub stack_pointer: usize,
    pub frame_pointer: usize,
    /// Without one, a call pushes its return address.
    pub link: Option<usize>,
    pub arguments: &'static [usize],
    pub float_arguments: &'static [usize],
    /// Whether a float takes an integer register once the float ones are used up.
    pub floats_overflow_to_integers: bool,
    /// Whether a single in a float register must have all ones above it.
    pub boxes_singles: bool,
    /// The low and the high word of an integer result.
    pub results: [usize; 2],
    pub float_result: usize,
    /// Those that a callee may change.
    pub spoiled: &'static [usize],
    pub kept: &'static [usize],
    /// The float registers whose low 64 bits a callee keeps.
    pub kept_floats: &'static [usize],
    pub controls: &'static [Control],
    /// The bytes below the stack pointer that a function may use.
    pub red_zone: u64,
    /// The stack pointer is always a multiple of this. It is a multiple of 16 at a call.
    pub stack_step: u64,
    /// Whether the CPU faults on an access through a stack pointer that is not.
    pub faults_on_misaligned_stack: bool,
    /// The bytes that one instruction pushes of a frame's return address and frame pointer.
    pub pushed_links: u64,
    /// What `abi=win64` means, if it differs from the above.
    pub windows: Option<Windows>,
}

impl Convention {
    /// The name of an integer register.
    pub fn name(&self, number: usize) -> &'static str {
        self.names[number]
    }
}

/// A register with bits that must be the same at every call and on return.
#[derive(Debug)]
pub(crate) struct Control {
    pub name: &'static str,
    pub initial: u64,
    pub kept_bits: u64,
}

/// Microsoft's convention, in which an argument's position alone picks its register.
#[derive(Debug)]
pub(crate) struct Windows {
    pub arguments: &'static [usize],
    pub spoiled: &'static [usize],
    /// A callee may change so many float registers, from the first on.
    pub spoiled_floats: usize,
}

/// How Unicorn is set up.
#[derive(Debug)]
pub(crate) struct Emulation {
    pub arch: Arch,
    pub mode: Mode,
    pub cpu_model: Option<i32>,
    /// Registers to write once, which switch on floats.
    pub setup: &'static [(i32, u64)],
    /// An instruction that stops the engine.
    pub halt: &'static [u8],
    /// An instruction that raises an interrupt.
    pub interrupt: &'static [u8],
    /// Unicorn's numbers for the three kinds of register in [`Registers`].
    pub int_ids: fn() -> Vec<i32>,
    pub float_ids: fn() -> Vec<i32>,
    pub control_ids: &'static [i32],
    /// Its number for the register of the condition flags.
    pub flags_id: Option<i32>,
    pub erratum: Option<Erratum>,
}

/// Instructions of four bytes that Unicorn gets wrong on some operands.
#[derive(Debug)]
pub(crate) struct Erratum {
    pub affects: fn(u32) -> bool,
    /// Does the instruction's job if Unicorn would get it wrong, and says whether it did.
    pub correct: fn(u32, &mut Registers, &mut dyn DataMemory) -> bool,
}

/// The memory that a corrected instruction works on, by numbers of up to 8 bytes.
pub(crate) trait DataMemory {
    fn load(&mut self, address: u64, size: usize) -> Option<u64>;
    fn store(&mut self, address: u64, size: usize, value: u64);
}
