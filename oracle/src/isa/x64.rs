//! x86-64: the System V and Windows conventions, and instructions as iced-x86 reads them.

use std::sync::LazyLock;

use iced_x86::{
    Code, CpuidFeature, Decoder, DecoderOptions, FlowControl, Formatter, Instruction,
    IntelFormatter, Mnemonic, OpKind, Register,
};
use unicorn_engine::{Arch, Mode, RegisterX86, X86CpuModel};

use super::decode::{self, Jump, Memory, Reading};
use super::{Control, Convention, Emulation, Isa, Windows};

pub(super) static ISA: Isa = Isa {
    convention: Convention {
        names: &[
            "rax", "rcx", "rdx", "rbx", "rsp", "rbp", "rsi", "rdi", "r8", "r9", "r10", "r11",
            "r12", "r13", "r14", "r15",
        ],
        float_prefix: "xmm",
        stack_pointer: 4,
        frame_pointer: 5,
        link: None,
        arguments: &[7, 6, 2, 1, 8, 9],
        float_arguments: &[0, 1, 2, 3, 4, 5, 6, 7],
        floats_overflow_to_integers: false,
        boxes_singles: false,
        results: [0, 2],
        float_result: 0,
        spoiled: &[0, 1, 2, 6, 7, 8, 9, 10, 11],
        kept: &[3, 5, 12, 13, 14, 15],
        kept_floats: &[],
        controls: &[
            Control { name: "MXCSR", initial: 0x1f80, kept_bits: 0xffc0 },
            Control { name: "the direction flag", initial: 0x202, kept_bits: 0x400 },
        ],
        red_zone: 128,
        stack_step: 8,
        faults_on_misaligned_stack: false,
        pushed_links: 8,
        windows: Some(Windows {
            arguments: &[1, 2, 8, 9],
            spoiled: &[0, 1, 2, 8, 9, 10, 11],
            spoiled_floats: 6,
        }),
    },
    emulation: Emulation {
        arch: Arch::X86,
        mode: Mode::MODE_64,
        cpu_model: Some(X86CpuModel::BROADWELL as i32),
        setup: &[],
        // `hlt` and `int3`.
        halt: &[0xf4],
        interrupt: &[0xcc],
        int_ids,
        float_ids: || (RegisterX86::XMM0 as i32..=RegisterX86::XMM15 as i32).collect(),
        control_ids: &[RegisterX86::MXCSR as i32, RegisterX86::RFLAGS as i32],
        flags_id: Some(RegisterX86::RFLAGS as i32),
        erratum: None,
    },
    instruction_size: None,
    is_byte_coded: true,
    longest_instruction: 15,
    flags: &[("CF", 0), ("PF", 2), ("ZF", 6), ("SF", 7), ("OF", 11)],
    decode,
};

fn int_ids() -> Vec<i32> {
    use RegisterX86::*;
    let registers = [RAX, RCX, RDX, RBX, RSP, RBP, RSI, RDI, R8, R9, R10, R11, R12, R13, R14, R15];
    registers.map(|register| register as i32).into()
}

fn decode(code: &[u8], address: u64, visit: &mut dyn FnMut(&decode::Instruction)) {
    let mut decoder = Decoder::with_ip(64, code, address, DecoderOptions::NONE);
    let mut current = decode::Instruction::before(address);
    while decoder.can_decode() {
        current.address = current.end();
        current.reading = Reading::X64(Instruction::new());
        let Reading::X64(instruction) = &mut current.reading else {
            unreachable!("it was just set")
        };
        decoder.decode_out(instruction);
        current.len = instruction.len().max(1);
        if instruction.is_invalid() {
            current.reading = Reading::Invalid;
        }
        visit(&current);
    }
}

pub(super) fn text(instruction: &Instruction) -> String {
    let mut formatter = IntelFormatter::new();
    let options = formatter.options_mut();
    options.set_hex_prefix("0x");
    options.set_hex_suffix("");
    options.set_uppercase_hex(false);
    options.set_space_after_operand_separator(true);
    options.set_branch_leading_zeros(false);
    options.set_show_branch_size(false);
    options.set_rip_relative_addresses(true);
    let mut text = String::new();
    formatter.format(instruction, &mut text);
    text
}

/// The extensions that Unicorn may run. It has no AVX, and gets 128-bit VEX forms silently wrong.
#[rustfmt::skip]
const TRUSTED_EXTENSIONS: &[CpuidFeature] = {
    use CpuidFeature::*;
    &[
        INTEL8086, INTEL186, INTEL286, INTEL386, INTEL486, X64, CMOV, MULTIBYTENOP, PAUSE,
        SSE, SSE2, SSE3, SSSE3, SSE4_1, SSE4_2, POPCNT, LZCNT, MOVBE, BMI1, BMI2,
    ]
};

/// Whether Unicorn is known to give a wrong result for this form of a trusted extension.
fn has_known_error(code: Code) -> bool {
    use Mnemonic::*;
    matches!(code.mnemonic(), Bzhi | Bextr | Blsi)
        || matches!(code, Code::VEX_Pdep_r32_r32_rm32 | Code::Cmpxchg_rm32_r32)
}

pub(super) fn is_emulable(instruction: &Instruction) -> bool {
    use Mnemonic::*;
    static BY_CODE: LazyLock<Vec<bool>> = LazyLock::new(|| {
        let is_trusted = |extension| TRUSTED_EXTENSIONS.contains(extension);
        Code::values()
            .map(|code| code.cpuid_features().iter().all(is_trusted) && !has_known_error(code))
            .collect()
    });
    let has_wrong_operand = match instruction.mnemonic() {
        // Unicorn reads 16 bytes for these.
        Roundss | Roundsd | Cvtps2pd | Cvtdq2pd => instruction.op1_kind() == OpKind::Memory,
        // It forgets that an immediate follows the displacement.
        Rorx | Shld | Shrd => instruction.is_ip_rel_memory_operand(),
        // It overwrites lanes of the source before it has read them.
        Phaddw | Phaddd | Phaddsw | Phsubw | Phsubd | Phsubsw => {
            instruction.op1_kind() == OpKind::Register
                && instruction.op0_register() == instruction.op1_register()
        }
        _ => false,
    };
    BY_CODE[instruction.code() as usize] && !has_wrong_operand
}

pub(super) fn jump(instruction: &Instruction) -> Option<Jump> {
    let flow = instruction.flow_control();
    matches!(flow, FlowControl::UnconditionalBranch | FlowControl::ConditionalBranch).then(|| {
        Jump { target: instruction.near_branch_target(), is_short: instruction.len() == 2 }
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
