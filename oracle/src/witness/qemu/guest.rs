//! What differs between qemu-user's processors: the monitor's code, the numbers of the system
//! calls, and where Linux puts the registers in a signal's frame.
//!
//! Each monitor does the same. It writes its first and third argument registers to file 0, reads
//! six arguments and a number from there, makes that system call, and starts again with the result
//! as its first argument. It ends when its input does. It leaves the stack pointer alone, so as a
//! signal handler it can be told to call `rt_sigreturn`.

use sidexit_ir::Target;

use super::frame::Frame;
use crate::isa::Registers;

pub(super) struct Guest {
    /// As an ELF header names it.
    pub machine: u16,
    pub monitor: fn() -> Vec<u8>,
    pub calls: SystemCalls,
    /// Copies each register to or from its place in a `ucontext_t`. `None` if that is cut short.
    pub exchange: fn(&mut Frame, &mut Registers) -> Option<()>,
}

impl Guest {
    pub fn of(target: Target) -> Option<&'static Guest> {
        match target {
            Target::X86_64 => Some(&X86_64),
            Target::Aarch64 => Some(&AARCH64),
            Target::Riscv64 => Some(&RISCV64),
            _ => None,
        }
    }
}

pub(super) struct SystemCalls {
    pub getpid: u64,
    pub kill: u64,
    pub mmap: u64,
    pub mprotect: u64,
    pub rt_sigaction: u64,
    pub rt_sigreturn: u64,
    pub setitimer: u64,
    pub sigaltstack: u64,
}

/// The numbers that all of Linux's newer architectures share.
const GENERIC_CALLS: SystemCalls = SystemCalls {
    getpid: 172,
    kill: 129,
    mmap: 222,
    mprotect: 226,
    rt_sigaction: 134,
    rt_sigreturn: 139,
    setitimer: 103,
    sigaltstack: 132,
};

fn little_endian(words: &[u32]) -> Vec<u8> {
    words.iter().flat_map(|word| word.to_le_bytes()).collect()
}

static AARCH64: Guest = Guest {
    machine: 183,
    monitor: || little_endian(AARCH64_MONITOR),
    calls: GENERIC_CALLS,
    exchange: exchange_aarch64,
};

const AARCH64_MONITOR: &[u32] = &[
    0xa93c_0be0, // report: stp x0, x2, [sp, #-64]
    0xd280_0000, // mov x0, #0
    0xd101_03e1, // sub x1, sp, #64
    0xd280_0202, // mov x2, #16
    0xd280_0808, // mov x8, #64
    0xd400_0001, // svc #0
    0xd280_0000, // mov x0, #0
    0xd280_0702, // mov x2, #56
    0xd280_07e8, // mov x8, #63
    0xd400_0001, // svc #0
    0xf100_e01f, // cmp x0, #56
    0x5400_00e1, // b.ne quit
    0xf940_1828, // ldr x8, [x1, #48]
    0xa942_1424, // ldp x4, x5, [x1, #32]
    0xa941_0c22, // ldp x2, x3, [x1, #16]
    0xa940_0420, // ldp x0, x1, [x1]
    0xd400_0001, // svc #0
    0x17ff_ffef, // b report
    0xd280_0bc8, // quit: mov x8, #94
    0xd400_0001, // svc #0
];

fn exchange_aarch64(frame: &mut Frame, registers: &mut Registers) -> Option<()> {
    frame.words(184, &mut registers.int)?;
    frame.word(440, &mut registers.pc)?;
    frame.bits(472, 32..64, &mut registers.control[0])?;
    frame.words(480, registers.float.as_flattened_mut())?;
    // The list of records ends here, since one for SVE would override the float registers.
    frame.word(992, &mut 0)
}

static RISCV64: Guest = Guest {
    machine: 243,
    monitor: || little_endian(RISCV64_MONITOR),
    calls: GENERIC_CALLS,
    exchange: exchange_riscv64,
};

const RISCV64_MONITOR: &[u32] = &[
    0xfc01_0593, // report: addi a1, sp, -64
    0x00a5_b023, // sd a0, 0(a1)
    0x00c5_b423, // sd a2, 8(a1)
    0x0000_0513, // li a0, 0
    0x0100_0613, // li a2, 16
    0x0400_0893, // li a7, 64
    0x0000_0073, // ecall
    0x0000_0513, // li a0, 0
    0x0380_0613, // li a2, 56
    0x03f0_0893, // li a7, 63
    0x0000_0073, // ecall
    0x02c5_1463, // bne a0, a2, quit
    0x0305_b883, // ld a7, 48(a1)
    0x0285_b783, // ld a5, 40(a1)
    0x0205_b703, // ld a4, 32(a1)
    0x0185_b683, // ld a3, 24(a1)
    0x0105_b603, // ld a2, 16(a1)
    0x0005_b503, // ld a0, 0(a1)
    0x0085_b583, // ld a1, 8(a1)
    0x0000_0073, // ecall
    0xfb1f_f06f, // j report
    0x05e0_0893, // quit: li a7, 94
    0x0000_0073, // ecall
];

fn exchange_riscv64(frame: &mut Frame, registers: &mut Registers) -> Option<()> {
    frame.word(176, &mut registers.pc)?;
    frame.words(184, &mut registers.int[1..])?;
    for (number, [low, _]) in registers.float.iter_mut().enumerate() {
        frame.word(432 + 8 * number, low)?;
    }
    frame.bits(688, 5..8, &mut registers.control[0])
}

static X86_64: Guest = Guest {
    machine: 62,
    monitor: || X86_64_MONITOR.concat(),
    calls: SystemCalls {
        getpid: 39,
        kill: 62,
        mmap: 9,
        mprotect: 10,
        rt_sigaction: 13,
        rt_sigreturn: 15,
        setitimer: 38,
        sigaltstack: 131,
    },
    exchange: exchange_x86_64,
};

/// It first drops the handler's return address, as `rt_sigreturn` expects.
#[rustfmt::skip]
const X86_64_MONITOR: &[&[u8]] = &[
    &[0x58],                           // pop rax
    &[0x48, 0x8d, 0x74, 0x24, 0xc0],   // report: lea rsi, [rsp-64]
    &[0x48, 0x89, 0x3e],               // mov [rsi], rdi
    &[0x48, 0x89, 0x56, 0x08],         // mov [rsi+8], rdx
    &[0x31, 0xff],                     // xor edi, edi
    &[0xba, 0x10, 0x00, 0x00, 0x00],   // mov edx, 16
    &[0xb8, 0x01, 0x00, 0x00, 0x00],   // mov eax, 1
    &[0x0f, 0x05],                     // syscall
    &[0xba, 0x38, 0x00, 0x00, 0x00],   // mov edx, 56
    &[0x31, 0xc0],                     // xor eax, eax
    &[0x0f, 0x05],                     // syscall
    &[0x48, 0x39, 0xd0],               // cmp rax, rdx
    &[0x75, 0x22],                     // jne quit
    &[0x48, 0x8b, 0x46, 0x30],         // mov rax, [rsi+48]
    &[0x4c, 0x8b, 0x4e, 0x28],         // mov r9, [rsi+40]
    &[0x4c, 0x8b, 0x46, 0x20],         // mov r8, [rsi+32]
    &[0x4c, 0x8b, 0x56, 0x18],         // mov r10, [rsi+24]
    &[0x48, 0x8b, 0x56, 0x10],         // mov rdx, [rsi+16]
    &[0x48, 0x8b, 0x3e],               // mov rdi, [rsi]
    &[0x48, 0x8b, 0x76, 0x08],         // mov rsi, [rsi+8]
    &[0x0f, 0x05],                     // syscall
    &[0x48, 0x89, 0xc7],               // mov rdi, rax
    &[0xeb, 0xb6],                     // jmp report
    &[0xb8, 0xe7, 0x00, 0x00, 0x00],   // quit: mov eax, 231
    &[0x0f, 0x05],                     // syscall
];

fn exchange_x86_64(frame: &mut Frame, registers: &mut Registers) -> Option<()> {
    const ORDER: [usize; 16] = [8, 9, 10, 11, 12, 13, 14, 15, 7, 6, 5, 3, 2, 0, 1, 4];
    for (position, number) in ORDER.into_iter().enumerate() {
        frame.word(40 + 8 * position, &mut registers.int[number])?;
    }
    frame.word(168, &mut registers.pc)?;
    frame.word(176, &mut registers.control[1])?;
    let floats = frame.follow(224)?;
    frame.bits(floats + 24, 0..32, &mut registers.control[0])?;
    frame.words(floats + 160, registers.float[..16].as_flattened_mut())
}
