//! Reads emitted code with decoders that owe nothing to any compiler under test.

use std::hash::BuildHasher;
use std::mem::discriminant;

use rustc_hash::FxBuildHasher;
use sidexit_ir::Target;

use super::{Isa, a64, rv64, x64};

/// Hands each instruction of the code at an address to a visitor. It lends them, since moving one
/// costs about as much as decoding it.
pub(super) type Decoder = fn(&[u8], u64, &mut dyn FnMut(&Instruction));

#[derive(Clone, Copy, Debug)]
pub(super) enum Reading {
    Invalid,
    /// A run of AArch64 `nop`s. It may be a megabyte long.
    Padding,
    X64(iced_x86::Instruction),
    A64(yaxpeax_arm::armv8::a64::Instruction),
    Rv64(riscv_isa::Instruction),
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Instruction {
    pub address: u64,
    pub len: usize,
    pub(super) reading: Reading,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Jump {
    pub target: u64,
    /// It reaches too little of the code space to be emitted for a place outside its unit.
    pub is_short: bool,
}

/// Where an instruction's memory operand points. Spills, reloads and operands that are left in
/// their slots all show as `Frame`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Memory {
    None,
    Frame,
    Outgoing,
    Context,
    Based,
    Indexed,
}

/// An instruction without its operands.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Encoding {
    X64(iced_x86::Code),
    A64(yaxpeax_arm::armv8::a64::Opcode),
}

impl Encoding {
    /// Tells encodings apart within one process.
    pub fn key(self) -> u64 {
        match self {
            Encoding::X64(code) => code as u64,
            Encoding::A64(opcode) => FxBuildHasher.hash_one(discriminant(&opcode)) << 32 >> 32,
        }
    }
}

impl std::fmt::Display for Encoding {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Encoding::X64(code) => write!(f, "{code:?}"),
            Encoding::A64(yaxpeax_arm::armv8::a64::Opcode::Bcc(_)) => f.write_str("b.cond"),
            Encoding::A64(opcode) => write!(f, "{opcode}"),
        }
    }
}

pub(crate) fn instructions(
    target: Target,
    code: &[u8],
    address: u64,
) -> impl Iterator<Item = Instruction> + use<> {
    let mut all = Vec::new();
    (Isa::of(target).decode)(code, address, &mut |instruction| all.push(*instruction));
    all.into_iter()
}

impl Instruction {
    /// An empty one that ends at `address`, for a decoder to fill again and again.
    pub(super) fn before(address: u64) -> Instruction {
        Instruction { address, len: 0, reading: Reading::Invalid }
    }

    pub fn end(&self) -> u64 {
        self.address + self.len as u64
    }

    pub fn is_invalid(&self) -> bool {
        matches!(self.reading, Reading::Invalid)
    }

    pub fn is_padding(&self) -> bool {
        match self.reading {
            Reading::X64(instruction) => instruction.mnemonic() == iced_x86::Mnemonic::Nop,
            reading => matches!(reading, Reading::Padding),
        }
    }

    /// Whether Unicorn is trusted with it. Its known errors are all in x86-64.
    pub fn is_emulable(&self) -> bool {
        match &self.reading {
            Reading::X64(instruction) => x64::is_emulable(instruction),
            Reading::Invalid | Reading::Padding | Reading::A64(_) | Reading::Rv64(_) => true,
        }
    }

    /// The same for our back end, which keeps the upper half of a 32-bit integer zero. Unicorn's
    /// only error in a 32-bit `cmpxchg` is to clear that half of `rax` when the exchange succeeds.
    fn is_emulable_in_own_code(&self) -> bool {
        match &self.reading {
            Reading::X64(own) if own.code() == iced_x86::Code::Cmpxchg_rm32_r32 => true,
            _ => self.is_emulable(),
        }
    }

    pub fn text(&self) -> String {
        match &self.reading {
            Reading::Invalid => "(no instruction)".into(),
            Reading::Padding if self.len > 4 => format!("nop ({} times)", self.len / 4),
            Reading::Padding => "nop".into(),
            Reading::X64(instruction) => x64::text(instruction),
            Reading::A64(instruction) => a64::text(instruction, self.address),
            Reading::Rv64(instruction) => rv64::text(instruction, self.address),
        }
    }

    /// Where it goes, if it is a direct jump.
    pub fn jump(&self) -> Option<Jump> {
        match &self.reading {
            Reading::X64(instruction) => x64::jump(instruction),
            Reading::A64(instruction) => a64::jump(instruction, self.address),
            Reading::Rv64(instruction) => rv64::jump(instruction, self.address),
            Reading::Invalid | Reading::Padding => None,
        }
    }

    /// The bytes by which it lowers the stack pointer, if it also accesses the stack there.
    /// An x86-64 push stays within the red zone, so it is not counted.
    pub fn pushed_bytes(&self) -> Option<u64> {
        match &self.reading {
            Reading::A64(instruction) => a64::pushed_bytes(instruction),
            Reading::Invalid | Reading::Padding | Reading::X64(_) | Reading::Rv64(_) => None,
        }
    }

    /// What it is, and where its memory operand points. Coverage counts these for our back end.
    pub fn form(&self) -> Option<(Encoding, Memory)> {
        match &self.reading {
            Reading::X64(instruction) => {
                Some((Encoding::X64(instruction.code()), x64::memory(instruction)))
            }
            Reading::A64(instruction) => {
                Some((Encoding::A64(instruction.opcode), a64::memory(instruction)))
            }
            Reading::Invalid | Reading::Padding | Reading::Rv64(_) => None,
        }
    }

    /// The registers that it names, as [`Reg::index`](sidexit_ir::Reg::index) numbers them.
    pub fn registers(&self) -> Vec<usize> {
        match &self.reading {
            Reading::X64(instruction) => x64::registers(instruction),
            Reading::A64(instruction) => a64::registers(instruction),
            Reading::Rv64(instruction) => rv64::registers(instruction),
            Reading::Invalid | Reading::Padding => Vec::new(),
        }
    }
}

/// What decoding a unit showed.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Decoded {
    Emulable,
    /// It holds this instruction, which Unicorn is not trusted with.
    NotEmulable(String),
    /// The offset, and what is wrong there.
    Malformed(u64, &'static str),
}

/// Checks units, reusing its memory from one to the next.
#[derive(Debug, Default)]
pub(crate) struct Inspector {
    starts: Vec<u64>,
    /// The offset of each jump within the unit, and of its target.
    jumps: Vec<(u64, u64)>,
}

impl Inspector {
    /// Decodes a unit of our back end, and checks that each jump within it lands on an instruction.
    pub fn inspect(
        &mut self,
        target: Target,
        code: &[u8],
        mut each: impl FnMut(&Instruction),
    ) -> Decoded {
        self.starts.clear();
        self.jumps.clear();
        let isa = Isa::of(target);
        let mut verdict = Decoded::Emulable;
        (isa.decode)(code, 0, &mut |instruction| {
            if matches!(verdict, Decoded::Malformed(..)) {
                return;
            }
            if let Err(cause) = self.note(instruction, code.len() as u64) {
                verdict = Decoded::Malformed(instruction.address, cause);
                return;
            }
            if !instruction.is_emulable_in_own_code() {
                verdict = Decoded::NotEmulable(instruction.text());
            }
            each(instruction);
        });
        // Where all instructions have one length, a jump cannot name a place inside one.
        if matches!(verdict, Decoded::Malformed(..)) || isa.instruction_size.is_some() {
            return verdict;
        }
        match self.jumps.iter().find(|(_, to)| self.starts.binary_search(to).is_err()) {
            Some(&(from, _)) => Decoded::Malformed(from, "a jump lands inside an instruction"),
            None => verdict,
        }
    }

    fn note(&mut self, instruction: &Instruction, unit_size: u64) -> Result<(), &'static str> {
        if instruction.is_invalid() {
            return Err("the bytes are no instruction");
        }
        match instruction.jump() {
            Some(jump) if jump.target < unit_size => {
                self.jumps.push((instruction.address, jump.target));
            }
            Some(jump) if jump.is_short => return Err("a short jump leaves the unit"),
            _ => {}
        }
        self.starts.push(instruction.address);
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn inspect(code: &[u8]) -> Decoded {
        Inspector::default().inspect(Target::X86_64, code, |_| {})
    }

    #[test]
    fn broken_code_is_caught() {
        assert_eq!(inspect(&[0x90, 0xeb, 0xfd]), Decoded::Emulable);
        assert_eq!(inspect(&[0x90, 0x06]), Decoded::Malformed(1, "the bytes are no instruction"));
        assert_eq!(
            inspect(&[0x48, 0x99, 0xeb, 0xfd]),
            Decoded::Malformed(2, "a jump lands inside an instruction")
        );
        assert_eq!(inspect(&[0xeb, 0x40]), Decoded::Malformed(0, "a short jump leaves the unit"));
    }

    #[test]
    fn broken_aarch64_code_is_caught() {
        let inspect = |word: u32| {
            Inspector::default().inspect(
                Target::Aarch64,
                &[a64::NOP, word.to_le_bytes()].concat(),
                |_| {},
            )
        };
        assert_eq!(inspect(0xb4ff_ffe0), Decoded::Emulable, "cbz to the nop");
        assert_eq!(inspect(0xb4ff_ffc0), Decoded::Malformed(4, "a short jump leaves the unit"));
        assert_eq!(inspect(0), Decoded::Malformed(4, "the bytes are no instruction"));
        assert_eq!(inspect(0xcccc_cccc), Decoded::Malformed(4, "the bytes are no instruction"));
    }

    #[test]
    fn broken_riscv_code_is_caught() {
        let inspect = |code: &[u8]| Inspector::default().inspect(Target::Riscv64, code, |_| {});
        assert_eq!(inspect(&[0x01, 0x00, 0xfd, 0xbf]), Decoded::Emulable, "c.j to the c.nop");
        assert_eq!(
            inspect(&[0x13, 0, 0, 0, 0xfd, 0xbf]),
            Decoded::Malformed(4, "a jump lands inside an instruction")
        );
        assert_eq!(inspect(&[0, 0]), Decoded::Malformed(0, "the bytes are no instruction"));
    }

    #[test]
    fn unicorn_is_kept_from_what_it_gets_wrong() {
        let distrusted: [(&[u8], &str); 6] = [
            (&[0x66, 0x0f, 0x38, 0x02, 0xc0], "phaddd xmm0, xmm0"),
            (&[0xc5, 0xfb, 0x58, 0xc1], "vaddsd xmm0, xmm0, xmm1"),
            (&[0xc4, 0xe2, 0x70, 0xf5, 0xc2], "bzhi eax, edx, ecx"),
            (&[0x66, 0x0f, 0x3a, 0x0b, 0x07, 0x09], "roundsd xmm0, [rdi], 9"),
            (&[0xc4, 0xe3, 0x7b, 0xf0, 0x05, 0, 0, 0, 0, 3], "rorx eax, [rip], 3"),
            (&[0xd9, 0xe8], "fld1"),
        ];
        for (code, text) in distrusted {
            assert_eq!(inspect(code), Decoded::NotEmulable(text.into()));
        }
        let trusted: [&[u8]; 4] = [
            &[0x66, 0x0f, 0x38, 0x02, 0xc1],
            &[0x66, 0x0f, 0x3a, 0x0b, 0xc1, 0x09],
            &[0x66, 0x0f, 0x38, 0x37, 0xc1],
            &[0xc4, 0xe2, 0x70, 0xf2, 0xc2],
        ];
        for code in trusted {
            assert_eq!(inspect(code), Decoded::Emulable);
        }

        let cmpxchg = [0x0f, 0xb1, 0x0f];
        assert_eq!(inspect(&cmpxchg), Decoded::Emulable);
        assert!(!instructions(Target::X86_64, &cmpxchg, 0).next().unwrap().is_emulable());
    }
}
