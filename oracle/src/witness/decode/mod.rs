//! Reads emitted code with decoders that owe nothing to our encoders.

mod a64;
mod x64;

use std::hash::BuildHasher;

use iced_x86::{Decoder, DecoderOptions};
use rustc_hash::FxBuildHasher;
use sidexit_ir::Target;

use crate::coverage::Memory;

#[derive(Clone, Copy, Debug)]
enum Reading {
    Invalid,
    /// A run of AArch64 `nop`s. It may be a megabyte long.
    Padding,
    X64(iced_x86::Instruction),
    A64(yaxpeax_arm::armv8::a64::Instruction),
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Instruction {
    pub address: u64,
    pub len: usize,
    reading: Reading,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Jump {
    pub target: u64,
    pub is_conditional: bool,
    /// It reaches too little of the code space to be emitted for a place outside its unit.
    pub is_short: bool,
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
            Encoding::A64(opcode) => {
                FxBuildHasher.hash_one(std::mem::discriminant(&opcode)) << 32 >> 32
            }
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

/// Decodes each instruction into one place. Moving one costs about as much as decoding it.
struct Reader<'a> {
    target: Target,
    rest: &'a [u8],
    x64: Decoder<'a>,
    current: Instruction,
}

impl<'a> Reader<'a> {
    fn new(target: Target, code: &'a [u8], address: u64) -> Reader<'a> {
        let x64 = Decoder::with_ip(64, code, address, DecoderOptions::NONE);
        Reader {
            target,
            rest: code,
            x64,
            current: Instruction { address, len: 0, reading: Reading::Invalid },
        }
    }

    #[inline(always)]
    fn advance(&mut self) -> Option<&Instruction> {
        if self.rest.is_empty() {
            return None;
        }
        let reading = &mut self.current.reading;
        let len = if self.target == Target::X86_64 {
            x64::decode(&mut self.x64, reading)
        } else {
            a64::decode(self.rest, reading)
        };
        (self.current.address, self.current.len) = (self.current.end(), len);
        self.rest = self.rest.get(len..).unwrap_or_default();
        Some(&self.current)
    }
}

pub(crate) fn instructions(
    target: Target,
    code: &[u8],
    address: u64,
) -> impl Iterator<Item = Instruction> {
    let mut reader = Reader::new(target, code, address);
    std::iter::from_fn(move || reader.advance().copied())
}

impl Instruction {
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

    /// Whether Unicorn is known to get it right. No error is known in its scalar AArch64 instructions.
    pub fn is_emulable(&self) -> bool {
        if let Reading::X64(instruction) = &self.reading {
            x64::is_emulable(instruction)
        } else {
            true
        }
    }

    pub fn text(&self) -> String {
        match &self.reading {
            Reading::Invalid => "(no instruction)".into(),
            Reading::Padding if self.len > 4 => format!("nop ({} times)", self.len / 4),
            Reading::Padding => "nop".into(),
            Reading::X64(instruction) => x64::text(instruction),
            Reading::A64(instruction) => a64::text(instruction, self.address),
        }
    }

    /// Where it goes, if it is a direct jump.
    pub fn jump(&self) -> Option<Jump> {
        match &self.reading {
            Reading::X64(instruction) => x64::jump(instruction),
            Reading::A64(instruction) => a64::jump(instruction, self.address),
            Reading::Invalid | Reading::Padding => None,
        }
    }

    /// What it is, and where its memory operand points.
    pub fn form(&self) -> Option<(Encoding, Memory)> {
        match &self.reading {
            Reading::X64(instruction) => {
                Some((Encoding::X64(instruction.code()), x64::memory(instruction)))
            }
            Reading::A64(instruction) => {
                Some((Encoding::A64(instruction.opcode), a64::memory(instruction)))
            }
            Reading::Invalid | Reading::Padding => None,
        }
    }

    /// The registers that it names, as [`Reg::index`](sidexit_backend::mir::Reg::index) numbers them.
    pub fn registers(&self) -> Vec<usize> {
        match &self.reading {
            Reading::X64(instruction) => x64::registers(instruction),
            Reading::A64(instruction) => a64::registers(instruction),
            Reading::Invalid | Reading::Padding => Vec::new(),
        }
    }
}

/// What decoding a unit showed.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Decoded {
    Emulable,
    /// It holds this instruction, which Unicorn is not known to get right.
    NotEmulable(String),
    /// The offset, and what is wrong there.
    Malformed(u64, &'static str),
}

/// Checks units, reusing its memory from one to the next.
#[derive(Debug, Default)]
pub(crate) struct Inspector {
    starts: Vec<u64>,
    jumps: Vec<(u64, u64)>,
}

impl Inspector {
    /// Decodes all of `code`, and checks that each jump within it lands on an instruction.
    pub fn inspect(
        &mut self,
        target: Target,
        code: &[u8],
        mut each: impl FnMut(&Instruction),
    ) -> Decoded {
        self.starts.clear();
        self.jumps.clear();
        let (mut reader, mut verdict) = (Reader::new(target, code, 0), Decoded::Emulable);
        while let Some(instruction) = reader.advance() {
            if instruction.is_invalid() {
                return Decoded::Malformed(instruction.address, "the bytes are no instruction");
            }
            if !instruction.is_emulable() {
                verdict = Decoded::NotEmulable(instruction.text());
            }
            match instruction.jump() {
                Some(jump) if jump.target < code.len() as u64 => {
                    self.jumps.push((instruction.address, jump.target))
                }
                Some(jump) if jump.is_short => {
                    return Decoded::Malformed(instruction.address, "a short jump leaves the unit");
                }
                _ => {}
            }
            self.starts.push(instruction.address);
            each(instruction);
        }
        // An AArch64 jump cannot name a place inside an instruction.
        let is_astray = |&&(_, to): &&(u64, u64)| {
            target == Target::X86_64 && self.starts.binary_search(&to).is_err()
        };
        let astray = self.jumps.iter().find(is_astray);
        astray.map_or(verdict, |&(from, _)| {
            Decoded::Malformed(from, "a jump lands inside an instruction")
        })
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
    fn vex_floats_are_kept_from_unicorn() {
        assert_eq!(
            inspect(&[0xc5, 0xfb, 0x58, 0xc1]),
            Decoded::NotEmulable("vaddsd xmm0, xmm0, xmm1".into())
        );
    }
}
