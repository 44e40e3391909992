//! A function of the runtime may lie beyond a call's reach. The call then goes to a veneer, which
//! jumps through a word that holds the address, in a register that no convention keeps.

use object::{Architecture, elf};

use super::relocate::{self, Error, Relocation};

/// The length of the longest veneer.
pub(super) const SIZE: usize = 12;

/// `jmp [rip + word]`, padded with `int3`
const X86_64: [u32; 3] = [0x0000_25ff, 0xcccc_0000, 0xcccc_cccc];
/// `adrp x16, word`; `ldr x16, [x16, :lo12:word]`; `br x16`
const AARCH64: [u32; 3] = [0x9000_0010, 0xf940_0210, 0xd61f_0200];
/// `auipc t3, word`; `ld t3, word(t3)`; `jr t3`
const RISCV64: [u32; 3] = [0x0000_0e17, 0x000e_3e03, 0x000e_0067];

/// The code of a veneer at `address` that jumps through the word at `word`.
pub(super) fn code(architecture: Architecture, address: u64, word: u64) -> Result<Vec<u8>, Error> {
    let at = |offset: u64, kind, target| Relocation { kind, place: address + offset, target };
    let (instructions, relocations) = match architecture {
        Architecture::X86_64 => (X86_64, vec![at(2, elf::R_X86_64_PC32, word - 4)]),
        Architecture::Aarch64 => {
            let page = at(0, elf::R_AARCH64_ADR_PREL_PG_HI21, word);
            (AARCH64, vec![page, at(4, elf::R_AARCH64_LDST64_ABS_LO12_NC, word)])
        }
        Architecture::Riscv64 => {
            let upper = at(0, elf::R_RISCV_PCREL_HI20, word);
            (RISCV64, vec![upper, at(4, elf::R_RISCV_PCREL_LO12_I, address)])
        }
        unknown => return Err(Error::Architecture(unknown)),
    };
    let mut code: Vec<u8> = instructions.into_iter().flat_map(u32::to_le_bytes).collect();
    relocate::apply(architecture, &relocations, address, &mut code)?;
    Ok(code)
}
