//! AArch64 instructions as yaxpeax-arm reads them.

use yaxpeax_arch::{Decoder, U8Reader};
use yaxpeax_arm::armv8::a64::{InstDecoder, Instruction, Opcode, Operand};

use super::{Jump, Reading};
use crate::coverage::Memory;

pub(super) const NOP: [u8; 4] = 0xd503_201fu32.to_le_bytes();

/// Reads the start of `code` into `reading`, and gives its length.
#[inline(always)]
pub(super) fn decode(code: &[u8], reading: &mut Reading) -> usize {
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
    Some(Jump {
        target: relative_target(instruction, address)?,
        is_conditional,
        is_short: is_conditional,
    })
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
        Operand::SIMDRegister(_, number) => vec![32 + number],
        _ => Vec::new(),
    };
    instruction.operands.iter().flat_map(named).map(usize::from).collect()
}
