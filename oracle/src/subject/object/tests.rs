//! Each expected instruction is what an assembler makes of the text beside it.

use object::{Architecture, elf};

use super::relocate::{Error, Relocation, apply};
use super::veneer;

const ADDRESS: u64 = 0x7f00_0000_1000;

/// Applies one relocation at the start of `words`.
fn relocated(
    architecture: Architecture,
    kind: u32,
    distance: i64,
    words: &[u32],
) -> Result<Vec<u32>, Error> {
    let mut bytes: Vec<u8> = words.iter().flat_map(|word| word.to_le_bytes()).collect();
    let target = ADDRESS.wrapping_add_signed(distance);
    apply(architecture, &[Relocation { kind, place: ADDRESS, target }], ADDRESS, &mut bytes)?;
    Ok(words_of(&bytes))
}

fn words_of(bytes: &[u8]) -> Vec<u32> {
    bytes.as_chunks().0.iter().map(|&word| u32::from_le_bytes(word)).collect()
}

#[test]
fn a_call_reaches_exactly_as_far_as_its_field() {
    let call = |distance| {
        relocated(Architecture::Aarch64, elf::R_AARCH64_CALL26, distance, &[0x9400_0000])
    };
    assert_eq!(call((1 << 27) - 4), Ok(vec![0x95ff_ffff])); // bl #134217724
    assert_eq!(call(-(1 << 27)), Ok(vec![0x9600_0000])); // bl #-134217728
    assert_eq!(call(1 << 27), Err(Error::OutOfReach(elf::R_AARCH64_CALL26)));
    let far = relocated(Architecture::X86_64, elf::R_X86_64_PLT32, 1 << 31, &[0]);
    assert_eq!(far, Err(Error::OutOfReach(elf::R_X86_64_PLT32)));
}

#[test]
fn the_upper_half_makes_up_for_a_negative_lower_half() {
    let call = relocated(Architecture::Riscv64, elf::R_RISCV_CALL_PLT, 0x1800, &[0x97, 0x80e7]);
    assert_eq!(call, Ok(vec![0x0000_2097, 0x8000_80e7])); // auipc ra, 2; jalr -2048(ra)
}

#[test]
fn a_veneer_loads_its_word() {
    let code = |architecture| veneer::code(architecture, ADDRESS, ADDRESS - 0x4808).unwrap();
    // jmp [rip - 0x480e]
    assert_eq!(code(Architecture::X86_64)[..6], [0xff, 0x25, 0xf2, 0xb7, 0xff, 0xff]);
    // adrp x16, #-20480; ldr x16, [x16, #2040]; br x16
    assert_eq!(words_of(&code(Architecture::Aarch64)), [0xf0ff_ffd0, 0xf943_fe10, 0xd61f_0200]);
    // auipc t3, 0xffffb; ld t3, 2040(t3); jr t3
    assert_eq!(words_of(&code(Architecture::Riscv64)), [0xffff_be17, 0x7f8e_3e03, 0x000e_0067]);
}

#[test]
fn what_the_loader_cannot_do_is_an_error() {
    let unknown = relocated(Architecture::X86_64, elf::R_X86_64_TPOFF32, 0, &[0]);
    assert_eq!(unknown, Err(Error::Unknown(elf::R_X86_64_TPOFF32)));
    let kind = elf::R_AARCH64_LDST128_ABS_LO12_NC;
    assert_eq!(relocated(Architecture::Aarch64, kind, 8, &[0]), Err(Error::Malformed(kind)));
    let kind = elf::R_RISCV_PCREL_LO12_I;
    assert_eq!(relocated(Architecture::Riscv64, kind, 8, &[0]), Err(Error::Malformed(kind)));
}
