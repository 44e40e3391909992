//! The switch between the harness and compiled code on an AArch64 CPU. It takes `x16` and `x17`,
//! which any call may destroy.

use std::arch::naked_asm;
use std::mem::offset_of;

use super::Switch;
use crate::isa::Registers;

/// How far past a gate's start the saved program counter is.
pub(super) const PAST_GATE: u64 = 0;

/// The code that every gate leads to:
/// `ldr x16, switch; str x17, [x16, pc]; ldr x17, target; br x17`.
pub(super) fn gate_header(switch: u64) -> Vec<u8> {
    let store_pc = 0xf900_0211 | (offset_of!(Registers, pc) as u32 / 8) << 10;
    let code = [0x5800_0090, store_pc, 0x5800_0091, 0xd61f_0220].map(u32::to_le_bytes).concat();
    [code, [switch, save_and_land as *const () as u64].map(u64::to_le_bytes).concat()].concat()
}

/// A gate so many bytes behind the header: `adr x17, .; b header`.
pub(super) fn gate(distance: u64) -> [u8; 8] {
    let branch = 0x1400_0000 | (distance / 4 + 1).wrapping_neg() & 0x3ff_ffff;
    (branch << 32 | 0x1000_0011).to_le_bytes()
}

/// Makes a signal's handler return to [`land`].
pub(super) fn abandon(context: &mut libc::mcontext_t, switch: *mut Switch) {
    context.regs[16] = switch as u64;
    context.pc = land as *const () as u64;
}

/// Whether vector registers have more than the 128 bits that are switched.
pub(super) fn has_wide_vectors() -> bool {
    false
}

/// Loads every register from `switch` and jumps to its `pc`. It returns through [`land`].
#[unsafe(naked)]
pub(super) unsafe extern "C" fn launch(switch: *mut Switch) {
    naked_asm!(
        "sub sp, sp, 256",
        ".irp n, 19,20,21,22,23,24,25,26,27,28,29,30", "str x\\n, [sp, 8 * \\n]", ".endr",
        ".irp n, 8,9,10,11,12,13,14,15", "str d\\n, [sp, 8 * \\n]", ".endr",
        "mov x16, x0",
        "mov x17, sp",
        "str x17, [x16, {host_sp}]",
        "mrs x17, fpcr",
        "str x17, [x16, {host_control}]",
        "ldr x17, [x16, {control}]",
        "msr fpcr, x17",
        ".irp n, 0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15",
        "ldr q\\n, [x16, {float} + 16 * \\n]",
        ".endr",
        ".irp n, 16,17,18,19,20,21,22,23,24,25,26,27,28,29,30,31",
        "ldr q\\n, [x16, {float} + 16 * \\n]",
        ".endr",
        ".irp n, 0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,18,19,20,21,22,23,24,25,26,27,28,29,30",
        "ldr x\\n, [x16, 8 * \\n]",
        ".endr",
        "ldr x17, [x16, 8 * 31]",
        "mov sp, x17",
        "ldr x17, [x16, {pc}]",
        "br x17",
        host_control = const offset_of!(Switch, host_control),
        control = const offset_of!(Registers, control),
        host_sp = const offset_of!(Switch, host_sp),
        float = const offset_of!(Registers, float),
        pc = const offset_of!(Registers, pc),
    )
}

/// Reached from a gate, with the [`Switch`] in `x16`.
#[unsafe(naked)]
unsafe extern "C" fn save_and_land() {
    naked_asm!(
        "mrs x17, fpcr",
        "str x17, [x16, {control}]",
        ".irp n, 0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15",
        "str q\\n, [x16, {float} + 16 * \\n]",
        ".endr",
        ".irp n, 16,17,18,19,20,21,22,23,24,25,26,27,28,29,30,31",
        "str q\\n, [x16, {float} + 16 * \\n]",
        ".endr",
        ".irp n, 0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,18,19,20,21,22,23,24,25,26,27,28,29,30",
        "str x\\n, [x16, 8 * \\n]",
        ".endr",
        "mov x17, sp",
        "str x17, [x16, 8 * 31]",
        "b {land}",
        float = const offset_of!(Registers, float),
        control = const offset_of!(Registers, control),
        land = sym land,
    )
}

/// Returns from [`launch`], with the [`Switch`] in `x16`.
#[unsafe(naked)]
unsafe extern "C" fn land() {
    naked_asm!(
        "ldr x17, [x16, {host_sp}]",
        "mov sp, x17",
        "str xzr, [x16, {host_sp}]",
        "ldr x17, [x16, {host_control}]",
        "msr fpcr, x17",
        ".irp n, 19,20,21,22,23,24,25,26,27,28,29,30", "ldr x\\n, [sp, 8 * \\n]", ".endr",
        ".irp n, 8,9,10,11,12,13,14,15", "ldr d\\n, [sp, 8 * \\n]", ".endr",
        "add sp, sp, 256",
        "ret",
        host_control = const offset_of!(Switch, host_control),
        host_sp = const offset_of!(Switch, host_sp),
    )
}
