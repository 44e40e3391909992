//! x86-64 instructions as iced-x86 reads them.

use std::sync::LazyLock;

use iced_x86::{
    Decoder, FlowControl, Formatter, Instruction, IntelFormatter, Mnemonic, OpKind, Register,
};

use super::{Jump, Reading};
use crate::coverage::Memory;

/// Reads the next instruction into `reading`, and gives its length.
#[inline(always)]
pub(super) fn decode(decoder: &mut Decoder<'_>, reading: &mut Reading) -> usize {
    *reading = Reading::X64(Instruction::new());
    let Reading::X64(instruction) = reading else { unreachable!("it was just set") };
    decoder.decode_out(instruction);
    let len = instruction.len().max(1);
    if instruction.is_invalid() {
        *reading = Reading::Invalid;
    }
    len
}

pub(super) fn text(instruction: &Instruction) -> String {
    let (mut formatter, mut text) = (IntelFormatter::new(), String::new());
    let options = formatter.options_mut();
    options.set_hex_prefix("0x");
    options.set_hex_suffix("");
    options.set_uppercase_hex(false);
    options.set_space_after_operand_separator(true);
    options.set_branch_leading_zeros(false);
    options.set_show_branch_size(false);
    options.set_rip_relative_addresses(true);
    formatter.format(instruction, &mut text);
    text
}

/// Unicorn has no AVX, gets 128-bit VEX forms silently wrong, and has known errors in several BMI
/// instructions. So it runs only what is listed here.
#[rustfmt::skip]
const EMULABLE: &[Mnemonic] = {
    use Mnemonic::*;
    &[
        Add, Adc, Sub, Sbb, And, Or, Xor, Cmp, Test, Bt, Neg, Not, Imul, Mul, Div, Idiv, Cdq, Cqo, Lea,
        Shl, Shr, Sar, Rol, Ror, Shlx, Shrx, Sarx, Mov, Movsx, Movsxd, Movzx, Movsb, Bswap, Nop,
        Push, Pop, Leave, Call, Ret, Jmp, Ud2, Hlt,
        Jo, Jno, Jb, Jae, Je, Jne, Jbe, Ja, Js, Jns, Jp, Jnp, Jl, Jge, Jle, Jg,
        Seto, Setno, Setb, Setae, Sete, Setne, Setbe, Seta, Sets, Setns, Setp, Setnp,
        Setl, Setge, Setle, Setg,
        Cmovo, Cmovno, Cmovb, Cmovae, Cmove, Cmovne, Cmovbe, Cmova, Cmovs, Cmovns, Cmovp, Cmovnp,
        Cmovl, Cmovge, Cmovle, Cmovg,
        Movaps, Movapd, Movups, Movupd, Movdqa, Movdqu, Movd, Movq, Movss, Movsd,
        Andps, Andpd, Xorps, Xorpd, Pxor, Ucomiss, Ucomisd,
        Addss, Addsd, Subss, Subsd, Mulss, Mulsd, Divss, Divsd, Sqrtss, Sqrtsd,
        Cvtsi2sd, Cvttsd2si, Cvtsd2ss, Cvtss2sd,
    ]
};

pub(super) fn is_emulable(instruction: &Instruction) -> bool {
    static BY_MNEMONIC: LazyLock<Vec<bool>> =
        LazyLock::new(|| Mnemonic::values().map(|mnemonic| EMULABLE.contains(&mnemonic)).collect());
    BY_MNEMONIC[instruction.mnemonic() as usize]
}

pub(super) fn jump(instruction: &Instruction) -> Option<Jump> {
    let is_conditional = match instruction.flow_control() {
        FlowControl::UnconditionalBranch => false,
        FlowControl::ConditionalBranch => true,
        _ => return None,
    };
    Some(Jump {
        target: instruction.near_branch_target(),
        is_conditional,
        is_short: instruction.len() == 2,
    })
}

pub(super) fn memory(instruction: &Instruction) -> Memory {
    match instruction.memory_base() {
        _ if ![instruction.op0_kind(), instruction.op1_kind()].contains(&OpKind::Memory) => {
            Memory::None
        }
        Register::RBP => Memory::Frame,
        Register::RSP => Memory::Outgoing,
        Register::RIP => Memory::Context,
        _ if instruction.memory_index() == Register::None => Memory::Based,
        _ => Memory::Indexed,
    }
}

fn named(instruction: &Instruction) -> impl Iterator<Item = Register> {
    let operands =
        (0..instruction.op_count()).filter(|&at| instruction.op_kind(at) == OpKind::Register);
    operands
        .map(|at| instruction.op_register(at))
        .chain([instruction.memory_base(), instruction.memory_index()])
}

pub(super) fn registers(instruction: &Instruction) -> Vec<usize> {
    let full = named(instruction)
        .map(Register::full_register)
        .filter(|full| full.is_gpr() || full.is_zmm());
    full.map(|full| full.number() + if full.is_zmm() { 32 } else { 0 }).collect()
}
