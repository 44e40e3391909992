//! The switch between the harness and compiled code on an x86-64 CPU.

use std::arch::naked_asm;
use std::mem::offset_of;

use super::Switch;
use crate::isa::Registers;

/// How far past a gate's start the saved program counter is.
pub(super) const PAST_GATE: u64 = 5;

/// The code that every gate leads to: `movabs r11, switch; jmp [rip]`, then where it jumps.
pub(super) fn gate_header(switch: u64) -> Vec<u8> {
    let target = save_and_land as *const () as u64;
    [&[0x49, 0xbb][..], &switch.to_le_bytes(), &[0xff, 0x25, 0, 0, 0, 0], &target.to_le_bytes()]
        .concat()
}

/// A gate so many bytes behind the header: `call header; int3`.
pub(super) fn gate(distance: u64) -> [u8; 8] {
    let [a, b, c, d] = (-((distance + PAST_GATE) as i32)).to_le_bytes();
    [0xe8, a, b, c, d, 0xcc, 0xcc, 0xcc]
}

/// Makes a signal's handler return to [`land`].
pub(super) fn abandon(context: &mut libc::mcontext_t, switch: *mut Switch) {
    context.gregs[libc::REG_R11 as usize] = switch as i64;
    context.gregs[libc::REG_RIP as usize] = land as *const () as i64;
}

/// Whether vector registers have upper halves, which are poisoned too.
pub(super) fn has_wide_vectors() -> bool {
    std::arch::is_x86_feature_detected!("avx")
}

/// Loads every register from `switch` and jumps to its `pc`. It returns through [`land`].
#[unsafe(naked)]
pub(super) unsafe extern "sysv64" fn launch(switch: *mut Switch) {
    naked_asm!(
        ".irp r, rbx,rbp,r12,r13,r14,r15", "push \\r", ".endr",
        "mov r11, rdi",
        "mov [r11 + {host_sp}], rsp",
        "stmxcsr [r11 + {host_control}]",
        "ldmxcsr [r11 + {control}]",
        "cmp byte ptr [r11 + {wide}], 0",
        "je 2f",
        ".irp n, 0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15",
        "vbroadcastsd ymm\\n, qword ptr [r11 + {poison}]",
        ".endr",
        "2:",
        ".irp n, 0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15",
        "movups xmm\\n, [r11 + {float} + 16 * \\n]",
        ".endr",
        "mov rax, [r11]", "mov rcx, [r11 + 8]", "mov rdx, [r11 + 16]", "mov rbx, [r11 + 24]",
        "mov rsp, [r11 + 32]", "mov rbp, [r11 + 40]", "mov rsi, [r11 + 48]", "mov rdi, [r11 + 56]",
        ".irp n, 8,9,10,12,13,14,15", "mov r\\n, [r11 + 8 * \\n]", ".endr",
        "jmp [r11 + {pc}]",
        host_sp = const offset_of!(Switch, host_sp),
        host_control = const offset_of!(Switch, host_control),
        wide = const offset_of!(Switch, has_wide_vectors),
        // x86-64 has no register 31, so its place still holds poison.
        poison = const offset_of!(Registers, int) + 8 * 31,
        control = const offset_of!(Registers, control),
        float = const offset_of!(Registers, float),
        pc = const offset_of!(Registers, pc),
    )
}

/// Reached from a gate, with the [`Switch`] in `r11` and the gate's end on the stack.
#[unsafe(naked)]
unsafe extern "sysv64" fn save_and_land() {
    naked_asm!(
        "pop qword ptr [r11 + {pc}]",
        "stmxcsr [r11 + {control}]",
        "pushfq",
        "pop qword ptr [r11 + {control} + 8]",
        ".irp n, 0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15",
        "movups [r11 + {float} + 16 * \\n], xmm\\n",
        ".endr",
        "mov [r11], rax", "mov [r11 + 8], rcx", "mov [r11 + 16], rdx", "mov [r11 + 24], rbx",
        "mov [r11 + 32], rsp", "mov [r11 + 40], rbp", "mov [r11 + 48], rsi", "mov [r11 + 56], rdi",
        ".irp n, 8,9,10,12,13,14,15", "mov [r11 + 8 * \\n], r\\n", ".endr",
        "jmp {land}",
        float = const offset_of!(Registers, float),
        pc = const offset_of!(Registers, pc),
        control = const offset_of!(Registers, control),
        land = sym land,
    )
}

/// Returns from [`launch`], with the [`Switch`] in `r11`.
#[unsafe(naked)]
unsafe extern "sysv64" fn land() {
    naked_asm!(
        "mov rsp, [r11 + {host_sp}]",
        "mov qword ptr [r11 + {host_sp}], 0",
        "cld",
        "ldmxcsr [r11 + {host_control}]",
        "cmp byte ptr [r11 + {wide}], 0",
        "je 2f",
        "vzeroupper",
        "2:",
        ".irp r, r15,r14,r13,r12,rbp,rbx", "pop \\r", ".endr",
        "ret",
        host_sp = const offset_of!(Switch, host_sp),
        host_control = const offset_of!(Switch, host_control),
        wide = const offset_of!(Switch, has_wide_vectors),
    )
}
