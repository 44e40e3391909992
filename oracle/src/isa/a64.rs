//! AArch64: the standard procedure call convention, and instructions as yaxpeax-arm reads them.

use unicorn_engine::{Arch, Arm64CpuModel, Mode, RegisterARM64};
use yaxpeax_arch::{Decoder, U8Reader};
use yaxpeax_arm::armv8::a64::{InstDecoder, Instruction, Opcode, Operand};

use super::decode::{self, Jump, Memory, Reading};
use super::{Control, Convention, DataMemory, Emulation, Erratum, Isa, Registers};

pub(super) static ISA: Isa = Isa {
    convention: Convention {
        names: &[
            "x0", "x1", "x2", "x3", "x4", "x5", "x6", "x7", "x8", "x9", "x10", "x11", "x12", "x13",
            "x14", "x15", "x16", "x17", "x18", "x19", "x20", "x21", "x22", "x23", "x24", "x25",
            "x26", "x27", "x28", "x29", "x30", "sp",
        ],
        float_prefix: "d",
        stack_pointer: 31,
        frame_pointer: 29,
        link: Some(30),
        arguments: &[0, 1, 2, 3, 4, 5, 6, 7],
        float_arguments: &[0, 1, 2, 3, 4, 5, 6, 7],
        floats_overflow_to_integers: false,
        boxes_singles: false,
        results: [0, 1],
        float_result: 0,
        spoiled: &[0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18],
        kept: &[19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29],
        kept_floats: &[8, 9, 10, 11, 12, 13, 14, 15],
        controls: &[Control { name: "FPCR", initial: 0, kept_bits: u64::MAX }],
        red_zone: 0,
        stack_step: 16,
        faults_on_misaligned_stack: true,
        pushed_links: 16,
        windows: None,
    },
    emulation: Emulation {
        arch: Arch::ARM64,
        mode: Mode::ARM,
        // The default, a Cortex-A72, lacks the LSE atomics.
        cpu_model: Some(Arm64CpuModel::MAX as i32),
        setup: &[(RegisterARM64::CPACR_EL1 as i32, 3 << 20)],
        // `wfi` and `svc 0`.
        halt: &[0x7f, 0x20, 0x03, 0xd5],
        interrupt: &[0x01, 0x00, 0x00, 0xd4],
        int_ids,
        float_ids: || (RegisterARM64::Q0 as i32..=RegisterARM64::Q31 as i32).collect(),
        control_ids: &[RegisterARM64::FPCR as i32],
        flags_id: Some(RegisterARM64::NZCV as i32),
        erratum: Some(Erratum { affects: is_narrow_atomic_min_or_max, correct: atomic_min_or_max }),
    },
    instruction_size: Some(4),
    is_byte_coded: false,
    longest_instruction: 4,
    flags: &[("N", 31), ("Z", 30), ("C", 29), ("V", 28)],
    decode,
};

fn int_ids() -> Vec<i32> {
    use RegisterARM64::*;
    (X0 as i32..=X28 as i32).chain([X29 as i32, X30 as i32, SP as i32]).collect()
}

/// `ldsmax`, `ldsmin`, `ldumax` and `ldumin` of fewer than 8 bytes.
fn is_narrow_atomic_min_or_max(word: u32) -> bool {
    word & 0x3f20_cc00 == 0x3820_4000 && word >> 30 != 3
}

/// Unicorn compares these as 64 bits, without extending each side from its own size.
fn atomic_min_or_max(word: u32, registers: &mut Registers, memory: &mut dyn DataMemory) -> bool {
    const ZERO_REGISTER: usize = 31;
    let register = |shift: u32| (word >> shift & 31) as usize;
    let size = 1 << (word >> 30);
    let address = registers.int[register(5)];
    // Unicorn is left to fault on a bad address.
    if !address.is_multiple_of(size as u64) {
        return false;
    }
    let Some(old) = memory.load(address, size) else { return false };
    let operand = if register(16) == ZERO_REGISTER { 0 } else { registers.int[register(16)] };
    let is_min = word & 1 << 12 != 0;
    let is_signed = word & 1 << 13 == 0;
    let rank = |value: &u64| value << (64 - 8 * size) ^ u64::from(is_signed) << 63;
    let choose = if is_min { std::cmp::min_by_key } else { std::cmp::max_by_key };
    memory.store(address, size, choose(old, operand, rank));
    if register(0) != ZERO_REGISTER {
        registers.int[register(0)] = old;
    }
    true
}

pub(super) const NOP: [u8; 4] = 0xd503_201fu32.to_le_bytes();

fn decode(mut code: &[u8], address: u64, visit: &mut dyn FnMut(&decode::Instruction)) {
    let mut current = decode::Instruction::before(address);
    while !code.is_empty() {
        current.address = current.end();
        current.len = read(code, &mut current.reading);
        visit(&current);
        code = &code[current.len..];
    }
}

/// Reads the start of `code` into `reading`, and gives its length.
#[inline(always)]
fn read(code: &[u8], reading: &mut Reading) -> usize {
    let nops = code.as_chunks().0.iter().take_while(|&&word| word == NOP).count();
    if nops > 0 {
        *reading = Reading::Padding;
        return 4 * nops;
    }
    *reading = Reading::A64(Instruction::default());
    if let Reading::A64(instruction) = reading
        && (InstDecoder::default().decode_into(instruction, &mut U8Reader::new(code)).is_err()
            || instruction.opcode == Opcode::UDF)
    {
        *reading = Reading::Invalid;
    }
    code.len().min(4)
}

fn relative_target(instruction: &Instruction, address: u64) -> Option<u64> {
    instruction.operands.iter().find_map(|operand| match *operand {
        Operand::PCOffset(offset) => Some(address.wrapping_add_signed(offset)),
        _ => None,
    })
}

/// The library writes a target as `$+0x10`, and an address is easier to follow.
pub(super) fn text(instruction: &Instruction, address: u64) -> String {
    let text = instruction.to_string();
    match (text.split_once('$'), relative_target(instruction, address)) {
        (Some((before, _)), Some(target)) => format!("{before}{target:#x}"),
        _ => text,
    }
}

pub(super) fn jump(instruction: &Instruction, address: u64) -> Option<Jump> {
    let is_conditional = match instruction.opcode {
        Opcode::B => false,
        Opcode::Bcc(_) | Opcode::CBZ | Opcode::CBNZ | Opcode::TBZ | Opcode::TBNZ => true,
        _ => return None,
    };
    Some(Jump { target: relative_target(instruction, address)?, is_short: is_conditional })
}

pub(super) fn memory(instruction: &Instruction) -> Memory {
    let of = |operand: &Operand| match *operand {
        Operand::RegPreIndex(28, ..) | Operand::RegRegOffset(28, ..) => Some(Memory::Context),
        Operand::RegPreIndex(29, ..) | Operand::RegRegOffset(29, ..) => Some(Memory::Frame),
        Operand::RegPreIndex(31, ..) => Some(Memory::Outgoing),
        Operand::RegPreIndex(..) | Operand::RegPostIndex(..) => Some(Memory::Based),
        Operand::RegRegOffset(..) => Some(Memory::Indexed),
        _ => None,
    };
    instruction.operands.iter().find_map(of).unwrap_or(Memory::None)
}

pub(super) fn registers(instruction: &Instruction) -> Vec<usize> {
    let named = |operand: &Operand| match *operand {
        Operand::Register(_, number)
        | Operand::RegisterOrSP(_, number)
        | Operand::RegShift(.., number)
        | Operand::RegPreIndex(number, ..)
        | Operand::RegPostIndex(number, _) => vec![number],
        Operand::RegRegOffset(base, index, ..) => vec![base, index],
        Operand::SIMDRegister(_, number)
        | Operand::SIMDRegisterElements(_, number, _)
        | Operand::SIMDRegisterElementsLane(_, number, ..) => vec![32 + number],
        _ => Vec::new(),
    };
    instruction.operands.iter().flat_map(named).map(usize::from).collect()
}

pub(super) fn pushed_bytes(instruction: &Instruction) -> Option<u64> {
    instruction.operands.iter().find_map(|operand| match *operand {
        Operand::RegPreIndex(31, offset, true) if offset < 0 => Some(offset.unsigned_abs().into()),
        _ => None,
    })
}
