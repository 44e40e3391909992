//! RV64GC: the LP64D convention, and instructions as riscv-isa reads them.

use std::sync::LazyLock;

use riscv_isa::Instruction;
use unicorn_engine::{Arch, Mode, RegisterRISCV};

use super::decode::{self, Jump, Reading};
use super::{Control, Convention, DataMemory, Emulation, Erratum, Isa, Registers};

pub(super) static ISA: Isa = Isa {
    convention: Convention {
        // By number, as the decoder prints them.
        names: &[
            "x0", "x1", "x2", "x3", "x4", "x5", "x6", "x7", "x8", "x9", "x10", "x11", "x12", "x13",
            "x14", "x15", "x16", "x17", "x18", "x19", "x20", "x21", "x22", "x23", "x24", "x25",
            "x26", "x27", "x28", "x29", "x30", "x31",
        ],
        float_prefix: "f",
        stack_pointer: 2,
        frame_pointer: 8,
        link: Some(1),
        arguments: &[10, 11, 12, 13, 14, 15, 16, 17],
        float_arguments: &[10, 11, 12, 13, 14, 15, 16, 17],
        floats_overflow_to_integers: true,
        boxes_singles: true,
        results: [10, 11],
        float_result: 10,
        spoiled: &[5, 6, 7, 10, 11, 12, 13, 14, 15, 16, 17, 28, 29, 30, 31],
        kept: &[3, 4, 8, 9, 18, 19, 20, 21, 22, 23, 24, 25, 26, 27],
        kept_floats: &[8, 9, 18, 19, 20, 21, 22, 23, 24, 25, 26, 27],
        controls: &[Control { name: "the rounding mode", initial: 0, kept_bits: u64::MAX }],
        red_zone: 0,
        stack_step: 16,
        faults_on_misaligned_stack: false,
        pushed_links: 0,
        windows: None,
    },
    emulation: Emulation {
        arch: Arch::RISCV,
        mode: Mode::RISCV64,
        cpu_model: None,
        setup: &[(RegisterRISCV::MSTATUS as i32, 0x6000)],
        // `wfi` and `ecall`.
        halt: &[0x73, 0x00, 0x50, 0x10],
        interrupt: &[0x73, 0x00, 0x00, 0x00],
        int_ids: || (RegisterRISCV::X0 as i32..=RegisterRISCV::X31 as i32).collect(),
        float_ids: || (RegisterRISCV::F0 as i32..=RegisterRISCV::F31 as i32).collect(),
        control_ids: &[RegisterRISCV::FRM as i32],
        flags_id: None,
        erratum: Some(Erratum { affects: is_fmin_or_fmax, correct: pass_over_a_nan }),
    },
    instruction_size: None,
    is_byte_coded: false,
    longest_instruction: 4,
    flags: &[],
    decode,
};

fn is_fmin_or_fmax(word: u32) -> bool {
    word & 0xfc00_607f == 0x2800_0053
}

/// Of a NaN and a number, `fmin` and `fmax` give the number. Unicorn follows a draft of the
/// manual, by which a signalling NaN wins.
fn pass_over_a_nan(word: u32, registers: &mut Registers, _: &mut dyn DataMemory) -> bool {
    let register = |shift: u32| (word >> shift & 31) as usize;
    let is_double = word & 1 << 25 != 0;
    let is_nan = |bits: u64| {
        if is_double { f64::from_bits(bits).is_nan() } else { f32::from_bits(bits as u32).is_nan() }
    };
    let first = registers.float[register(15)][0];
    let second = registers.float[register(20)][0];
    if is_nan(first) == is_nan(second) {
        return false;
    }
    registers.float[register(7)][0] = if is_nan(first) { second } else { first };
    true
}

fn decode(mut code: &[u8], address: u64, visit: &mut dyn FnMut(&decode::Instruction)) {
    static RV64GC: LazyLock<riscv_isa::Target> =
        LazyLock::new(|| "RV64IMAFDCZicsr_Zifencei".parse().expect("the name is well formed"));
    let mut current = decode::Instruction::before(address);
    while !code.is_empty() {
        let cut_short = (Instruction::UNIMP, code.len());
        let (instruction, len) = riscv_isa::decode_le_bytes(code, &RV64GC).unwrap_or(cut_short);
        current.address = current.end();
        current.len = len;
        current.reading = match instruction {
            Instruction::UNIMP => code
                .first_chunk()
                .and_then(|&half| overlooked(u16::from_le_bytes(half)))
                .map_or(Reading::Invalid, Reading::Rv64),
            _ => Reading::Rv64(instruction),
        };
        visit(&current);
        code = &code[len..];
    }
}

/// The compressed instructions that the library does not know: `c.and`, and shifts by 32 or more.
fn overlooked(half: u16) -> Option<Instruction> {
    let field = |shift: u32, mask: u32| u32::from(half) >> shift & mask;
    let rd = 8 + field(7, 7);
    let shamt = 32 + field(2, 31);
    Some(match half {
        _ if half & 0xfc63 == 0x8c61 => Instruction::AND { rd, rs1: rd, rs2: 8 + field(2, 7) },
        _ if half & 0xfc03 == 0x9001 => Instruction::SRLI { rd, rs1: rd, shamt },
        _ if half & 0xfc03 == 0x9401 => Instruction::SRAI { rd, rs1: rd, shamt },
        _ if half & 0xf003 == 0x1002 => {
            Instruction::SLLI { rd: field(7, 31), rs1: field(7, 31), shamt }
        }
        _ => return None,
    })
}

/// The library ends a jump with its distance, and an address is easier to follow.
pub(super) fn text(instruction: &Instruction, address: u64) -> String {
    let text = instruction.to_string();
    match (text.rsplit_once(' '), jump(instruction, address)) {
        (Some((before, _)), Some(jump)) => format!("{before} {:#x}", jump.target),
        _ => text,
    }
}

pub(super) fn jump(instruction: &Instruction, address: u64) -> Option<Jump> {
    use Instruction::*;
    let (offset, is_conditional) = match *instruction {
        JAL { rd: 0, offset } => (offset, false),
        BEQ { offset, .. }
        | BNE { offset, .. }
        | BLT { offset, .. }
        | BGE { offset, .. }
        | BLTU { offset, .. }
        | BGEU { offset, .. } => (offset, true),
        _ => return None,
    };
    let target = address.wrapping_add_signed(offset.into());
    Some(Jump { target, is_short: is_conditional })
}

/// The library has a variant for each instruction and no list of operands, so they are read from
/// its text.
pub(super) fn registers(instruction: &Instruction) -> Vec<usize> {
    let index = |word: &str| match word.split_at_checked(1)? {
        ("x", number) => number.parse().ok(),
        ("f", number) => Some(32 + number.parse::<usize>().ok()?),
        _ => None,
    };
    instruction.to_string().split([' ', ',', '(', ')']).filter_map(index).collect()
}

#[cfg(test)]
mod tests {
    use sidexit_ir::Target;

    #[test]
    fn what_the_library_overlooks_is_decoded() {
        let code = [0xf1, 0x8d, 0x55, 0x92, 0x55, 0x96, 0xd2, 0x15];
        let decoded = crate::isa::instructions(Target::Riscv64, &code, 0);
        assert_eq!(
            decoded.map(|instruction| instruction.text()).collect::<Vec<_>>(),
            ["and x11, x11, x12", "srli x12, x12, 53", "srai x12, x12, 53", "slli x11, x11, 52"]
        );
    }
}
