//! The relocations of position-independent code, as each instruction set's ELF ABI defines them.

use object::{Architecture, elf};
use rustc_hash::FxHashMap;

#[derive(Clone, Copy, Debug)]
pub(super) struct Relocation {
    /// Its ELF type.
    pub kind: u32,
    /// The address of the bytes that it changes.
    pub place: u64,
    /// The symbol's address plus the addend.
    pub target: u64,
}

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub(super) enum Error {
    #[error("the instruction set {0:?} is unknown")]
    Architecture(Architecture),
    #[error("relocations of type {0} are unknown")]
    Unknown(u32),
    #[error("a relocation of type {0} does not reach its target")]
    OutOfReach(u32),
    #[error("a relocation of type {0} is malformed")]
    Malformed(u32),
}

/// Applies `relocations` to a section that will lie at `address`.
pub(super) fn apply(
    architecture: Architecture,
    relocations: &[Relocation],
    address: u64,
    section: &mut [u8],
) -> Result<(), Error> {
    let upper_halves: FxHashMap<u64, i64> = relocations
        .iter()
        .filter(|relocation| relocation.kind == elf::R_RISCV_PCREL_HI20)
        .map(|relocation| (relocation.place, relocation.distance()))
        .collect();
    for &relocation in relocations {
        let bytes = section.get_mut((relocation.place - address) as usize..).unwrap_or_default();
        let mut site = Site { relocation, bytes };
        match architecture {
            Architecture::X86_64 => site.x86_64()?,
            Architecture::Aarch64 => site.aarch64()?,
            Architecture::Riscv64 => site.riscv64(&upper_halves)?,
            unknown => return Err(Error::Architecture(unknown)),
        }
    }
    Ok(())
}

impl Relocation {
    fn distance(self) -> i64 {
        self.target.wrapping_sub(self.place) as i64
    }
}

/// A relocation, and the section from its place on.
struct Site<'a> {
    relocation: Relocation,
    bytes: &'a mut [u8],
}

impl Site<'_> {
    fn x86_64(&mut self) -> Result<(), Error> {
        match self.relocation.kind {
            elf::R_X86_64_PC32 | elf::R_X86_64_PLT32 => self.distance_word(),
            unknown => Err(Error::Unknown(unknown)),
        }
    }

    fn aarch64(&mut self) -> Result<(), Error> {
        let Relocation { kind, place, target } = self.relocation;
        match kind {
            elf::R_AARCH64_PREL32 => self.distance_word(),
            elf::R_AARCH64_CALL26 | elf::R_AARCH64_JUMP26 => {
                let distance = self.fitting(self.relocation.distance(), 28)?;
                self.set_field(0, 26, distance >> 2)
            }
            elf::R_AARCH64_ADR_PREL_PG_HI21 => {
                let pages = self.fitting((target >> 12).wrapping_sub(place >> 12) as i64, 21)?;
                self.set_field(29, 2, pages)?;
                self.set_field(5, 19, pages >> 2)
            }
            elf::R_AARCH64_ADD_ABS_LO12_NC | elf::R_AARCH64_LDST8_ABS_LO12_NC => self.in_page(1),
            elf::R_AARCH64_LDST16_ABS_LO12_NC => self.in_page(2),
            elf::R_AARCH64_LDST32_ABS_LO12_NC => self.in_page(4),
            elf::R_AARCH64_LDST64_ABS_LO12_NC => self.in_page(8),
            elf::R_AARCH64_LDST128_ABS_LO12_NC => self.in_page(16),
            unknown => Err(Error::Unknown(unknown)),
        }
    }

    /// The target's offset in its page, for an AArch64 instruction that counts in `unit` bytes.
    fn in_page(&mut self, unit: u64) -> Result<(), Error> {
        let offset = self.relocation.target % 4096;
        if !offset.is_multiple_of(unit) {
            return Err(Error::Malformed(self.relocation.kind));
        }
        self.set_field(10, 12, (offset / unit) as i64)
    }

    /// The lower half of a distance names the `auipc` with the upper half, and not the target.
    fn riscv64(&mut self, upper_halves: &FxHashMap<u64, i64>) -> Result<(), Error> {
        let Relocation { kind, target, .. } = self.relocation;
        match kind {
            elf::R_RISCV_32_PCREL => self.distance_word(),
            elf::R_RISCV_PCREL_HI20 => self.auipc(),
            elf::R_RISCV_PCREL_LO12_I => {
                let distance = upper_halves.get(&target).ok_or(Error::Malformed(kind))?;
                self.set_field(20, 12, *distance)
            }
            elf::R_RISCV_CALL | elf::R_RISCV_CALL_PLT => {
                self.auipc()?;
                let mut jalr = Site { relocation: self.relocation, bytes: &mut self.bytes[4..] };
                jalr.set_field(20, 12, self.relocation.distance())
            }
            elf::R_RISCV_ADD32 => self.change_word(|word| word.wrapping_add(target as u32)),
            elf::R_RISCV_SUB32 => self.change_word(|word| word.wrapping_sub(target as u32)),
            unknown => Err(Error::Unknown(unknown)),
        }
    }

    /// The lower half is signed, so the upper half is rounded to the nearest.
    fn auipc(&mut self) -> Result<(), Error> {
        let rounded = self.fitting(self.relocation.distance().wrapping_add(0x800), 32)?;
        self.set_field(12, 20, rounded >> 12)
    }

    fn distance_word(&mut self) -> Result<(), Error> {
        let distance = self.fitting(self.relocation.distance(), 32)?;
        self.set_field(0, 32, distance)
    }

    fn fitting(&self, value: i64, signed_bits: u32) -> Result<i64, Error> {
        match value >> (signed_bits - 1) {
            0 | -1 => Ok(value),
            _ => Err(Error::OutOfReach(self.relocation.kind)),
        }
    }

    /// Puts the low `width` bits of `value` into the word, from its bit `lowest` up.
    fn set_field(&mut self, lowest: u32, width: u32, value: i64) -> Result<(), Error> {
        let mask = (u32::MAX >> (32 - width)) << lowest;
        self.change_word(|word| (word & !mask) | (((value as u32) << lowest) & mask))
    }

    fn change_word(&mut self, change: impl FnOnce(u32) -> u32) -> Result<(), Error> {
        let word = self.bytes.first_chunk_mut().ok_or(Error::Malformed(self.relocation.kind))?;
        *word = change(u32::from_le_bytes(*word)).to_le_bytes();
        Ok(())
    }
}
