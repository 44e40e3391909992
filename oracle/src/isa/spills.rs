//! Finds the spills in any compiler's machine code, by one rule.
//!
//! A *spill store* writes memory at the stack pointer or the frame pointer, and a *spill load* reads
//! it, also as an operand of another instruction. A pair counts twice. Left out are:
//!
//! - what calls and returns push and pop;
//! - a prologue's saves: stores of a register that still holds what the caller left in it;
//! - an epilogue's restores: loads of a register that nothing reads before the return;
//! - the word in which our back end names the call under way.

use std::collections::BTreeMap;

use sidexit_ir::Target;

use super::decode::instructions;
use super::step::{Access, Control, Step};
use super::{Convention, Isa, Places};

/// How a piece of code is entered.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Entered {
    /// As a C function, at this address.
    ByCall { entry: u64 },
    /// In the frame of earlier code, which may have a frame pointer.
    ByJump { has_frame_pointer: bool },
    /// It is a unit of our back end, which keeps no register for its caller.
    AsOurUnit,
}

/// An instruction that spills or reloads.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Spill {
    pub address: u64,
    pub stores: u64,
    pub loads: u64,
}

#[derive(Debug)]
pub(crate) struct Found {
    pub spills: Vec<Spill>,
    pub has_frame_pointer: bool,
}

pub(crate) fn find(target: Target, code: &[u8], address: u64, entered: Entered) -> Found {
    let convention = &Isa::of(target).convention;
    let steps = match entered {
        Entered::ByCall { entry } => reached_from(entry, target, code, address),
        _ => instructions(target, code, address).map(Step::of).collect(),
    };
    let has_frame_pointer = match entered {
        Entered::ByCall { .. } => sets_up_frame_pointer(convention, &steps),
        Entered::ByJump { has_frame_pointer } => has_frame_pointer,
        Entered::AsOurUnit => true,
    };
    let is_in_frame = |access: &&Access| match access.base {
        base if base == convention.frame_pointer && has_frame_pointer => {
            entered != Entered::AsOurUnit || !(-8..0).contains(&access.offset)
        }
        base => base == convention.stack_pointer,
    };
    let saves = saves(convention, &steps, entered);
    let restores = restores(convention, &steps);
    let mut spills = Vec::new();
    for (position, step) in steps.iter().enumerate() {
        let Some(access) = step.access.as_ref().filter(is_in_frame) else { continue };
        let count = (access.moved.len().max(1) - saves[position] - restores[position]) as u64;
        if count > 0 {
            spills.push(Spill {
                address: step.instruction.address,
                stores: if access.stores { count } else { 0 },
                loads: if access.loads { count } else { 0 },
            });
        }
    }
    Found { spills, has_frame_pointer }
}

/// The instructions in order, without the constants that a compiler may keep among them. Where a
/// jump goes through a table, all that no other jump reaches is taken for code too.
fn reached_from(entry: u64, target: Target, code: &[u8], address: u64) -> Vec<Step> {
    let addresses = address..address + code.len() as u64;
    let decode = |at: u64| {
        let rest = &code[(at - address) as usize..];
        let bytes = &rest[..rest.len().min(Isa::of(target).longest_instruction)];
        Step::of(instructions(target, bytes, at).next().expect("there is a byte to decode"))
    };
    let mut steps = BTreeMap::new();
    let mut pending = vec![entry];
    while let Some(at) = pending.pop() {
        if !addresses.contains(&at) || steps.contains_key(&at) {
            continue;
        }
        let step = decode(at);
        pending.extend(step.instruction.jump().map(|jump| jump.target));
        if matches!(step.control, Control::GoesOn | Control::Branches | Control::Calls) {
            pending.push(step.instruction.end());
        }
        steps.insert(at, step);
    }
    if steps.values().any(|step| step.control == Control::Dispatches) {
        let mut at = address;
        while at < addresses.end {
            let next_known = steps.range(at + 1..).next().map_or(addresses.end, |(&at, _)| at);
            let step = steps.entry(at).or_insert_with(|| decode(at));
            at = step.instruction.end();
            if step.control == Control::Dispatches {
                at += table_size(&code[(at - address) as usize..], code.len());
            }
            at = at.min(next_known);
        }
    }
    steps.into_values().collect()
}

/// The bytes of the table that `rest` starts with, if any: 32-bit distances within the code.
fn table_size(rest: &[u8], code_size: usize) -> u64 {
    let is_distance =
        |word: &&[u8; 4]| (i32::from_le_bytes(**word).unsigned_abs() as usize) < code_size;
    4 * rest.as_chunks().0.iter().take_while(is_distance).count() as u64
}

/// Without one, a compiler may keep any value in that register.
fn sets_up_frame_pointer(convention: &Convention, steps: &[Step]) -> bool {
    let first = steps.iter().find(|step| step.flow.writes.contains(convention.frame_pointer));
    first.is_some_and(|step| {
        step.access.is_none() && step.instruction.registers().contains(&convention.stack_pointer)
    })
}

/// For each step, how many registers it saves for the caller.
fn saves(convention: &Convention, steps: &[Step], entered: Entered) -> Vec<usize> {
    let links = [convention.frame_pointer].into_iter().chain(convention.link);
    let kept_floats = convention.kept_floats.iter().map(|number| 32 + number);
    let mut untouched: Vec<usize> = match entered {
        Entered::ByCall { .. } => {
            links.chain(convention.kept.iter().copied()).chain(kept_floats).collect()
        }
        Entered::ByJump { .. } => Vec::new(),
        Entered::AsOurUnit => links.collect(),
    };
    // A push of the result's register aligns the stack, if no call can have filled that yet.
    let filler = convention.results[0];
    if matches!(entered, Entered::ByCall { .. }) && convention.link.is_none() {
        untouched.push(filler);
    }
    let mut counts = Vec::new();
    for step in steps {
        let stored = step.access.iter().filter(|access| access.stores);
        let stored = stored.flat_map(|access| &access.moved);
        counts.push(stored.filter(|register| untouched.contains(register)).count());
        untouched.retain(|&register| {
            let is_filled = register == filler && step.control == Control::Calls;
            !step.flow.writes.contains(register) && !is_filled
        });
    }
    counts
}

/// For each step, how many registers it restores for the caller.
fn restores(convention: &Convention, steps: &[Step]) -> Vec<usize> {
    let mut counts = vec![0; steps.len()];
    // What is read from here to a return, if the code goes straight to one.
    let mut needed: Option<Places> = None;
    for (count, step) in counts.iter_mut().zip(steps).rev() {
        match (step.control, &mut needed) {
            (Control::Returns, _) => needed.insert(Places::default()).insert(convention.results[0]),
            (Control::GoesOn, Some(needed)) => {
                let loaded = step.access.iter().filter(|access| access.loads);
                let loaded = loaded.flat_map(|access| &access.moved);
                *count = loaded.filter(|&&register| !needed.contains(register)).count();
                for register in step.flow.writes.iter() {
                    needed.remove(register);
                }
                for register in step.flow.reads.iter() {
                    needed.insert(register);
                }
            }
            _ => needed = None,
        }
    }
    counts
}

#[cfg(test)]
mod tests {
    use super::*;

    const CALLED: Entered = Entered::ByCall { entry: 0 };

    /// Each instruction comes with the stores and loads that it counts for.
    #[track_caller]
    fn check(target: Target, entered: Entered, listing: &[(&[u8], u64, u64)]) {
        let mut code = Vec::new();
        let mut expected = Vec::new();
        for &(bytes, stores, loads) in listing {
            if stores + loads > 0 {
                expected.push(Spill { address: code.len() as u64, stores, loads });
            }
            code.extend(bytes);
        }
        assert_eq!(find(target, &code, 0, entered).spills, expected);
    }

    #[test]
    #[rustfmt::skip]
    fn x86_64_with_a_frame_pointer() {
        check(Target::X86_64, CALLED, &[
            (&[0x55], 0, 0),                               // push rbp
            (&[0x48, 0x89, 0xe5], 0, 0),                   // mov rbp, rsp
            (&[0x48, 0x89, 0x1c, 0x24], 0, 0),             // mov [rsp], rbx
            (&[0x48, 0x8b, 0x1f], 0, 0),                   // mov rbx, [rdi]
            (&[0x48, 0x89, 0x5d, 0xf8], 1, 0),             // mov [rbp-8], rbx
            (&[0xf2, 0x0f, 0x11, 0x44, 0x24, 0x08], 1, 0), // movsd [rsp+8], xmm0
            (&[0x48, 0x8d, 0x4d, 0xf8], 0, 0),             // lea rcx, [rbp-8]
            (&[0xff, 0xd1], 0, 0),                         // call rcx
            (&[0x48, 0xff, 0x45, 0xf8], 1, 1),             // inc qword [rbp-8]
            (&[0x48, 0x03, 0x4d, 0xf8], 0, 1),             // add rcx, [rbp-8]
            (&[0x48, 0x8b, 0x5d, 0xf8], 0, 1),             // mov rbx, [rbp-8]
            (&[0x48, 0x89, 0x1f], 0, 0),                   // mov [rdi], rbx
            (&[0x8b, 0x45, 0xf8], 0, 1),                   // mov eax, [rbp-8]
            (&[0x48, 0x8b, 0x1c, 0x24], 0, 0),             // mov rbx, [rsp]
            (&[0xc9], 0, 0),                               // leave
            (&[0xc3], 0, 0),                               // ret
        ]);
    }

    #[test]
    #[rustfmt::skip]
    fn x86_64_with_a_value_in_rbp() {
        check(Target::X86_64, CALLED, &[
            (&[0x55], 0, 0),                   // push rbp
            (&[0x50], 0, 0),                   // push rax
            (&[0x48, 0x89, 0xfd], 0, 0),       // mov rbp, rdi
            (&[0x48, 0x8b, 0x45, 0x00], 0, 0), // mov rax, [rbp]
            (&[0x48, 0x89, 0x04, 0x24], 1, 0), // mov [rsp], rax
            (&[0x59], 0, 0),                   // pop rcx
            (&[0x5d], 0, 0),                   // pop rbp
            (&[0xc3], 0, 0),                   // ret
        ]);
    }

    #[test]
    #[rustfmt::skip]
    fn constants_are_no_code_but_the_cases_of_a_table_are() {
        let spill = [0x48, 0x89, 0x3c, 0x24]; // mov [rsp], rdi
        check(Target::X86_64, CALLED, &[
            (&[0x74, 0x06], 0, 0), // je past the constant
            (&[0xeb, 0x08], 0, 0), // jmp to the return
            (&spill, 0, 0),
            (&spill, 1, 0),
            (&[0xc3], 0, 0),       // ret
            (&spill, 0, 0),
        ]);
        check(Target::X86_64, CALLED, &[
            (&[0xff, 0xe7], 0, 0), // jmp rdi
            (&[4, 0, 0, 0], 0, 0),
            (&[5, 0, 0, 0], 0, 0), // As an instruction, it would swallow the next byte.
            (&spill, 1, 0),
        ]);
    }

    #[test]
    #[rustfmt::skip]
    fn code_that_is_no_c_function_saves_nothing() {
        let site = [0x48, 0xc7, 0x45, 0xf8, 1, 0, 0, 0]; // mov qword [rbp-8], 1
        let spill = [0x48, 0x89, 0x5d, 0xf0];            // mov [rbp-16], rbx
        check(Target::X86_64, Entered::AsOurUnit, &[(&[0x55], 0, 0), (&site, 0, 0), (&spill, 1, 0)]);
        check(Target::X86_64, Entered::ByJump { has_frame_pointer: true }, &[(&spill, 1, 0)]);
        check(Target::X86_64, Entered::ByJump { has_frame_pointer: false }, &[(&spill, 0, 0)]);
    }

    #[test]
    #[rustfmt::skip]
    fn aarch64() {
        let word = u32::to_le_bytes;
        check(Target::Aarch64, CALLED, &[
            (&word(0xa9bf_7bfd), 0, 0), // stp x29, x30, [sp, #-16]!
            (&word(0x9100_03fd), 0, 0), // mov x29, sp
            (&word(0xa900_03f3), 1, 0), // stp x19, x0, [sp]
            (&word(0xfd00_0be8), 0, 0), // str d8, [sp, #16]
            (&word(0xf81f_83a1), 1, 0), // stur x1, [x29, #-8]
            (&word(0xa940_0be1), 0, 2), // ldp x1, x2, [sp]
            (&word(0xa900_0801), 0, 0), // stp x1, x2, [x0]
            (&word(0xf940_03f3), 0, 0), // ldr x19, [sp]
            (&word(0xa8c1_7bfd), 0, 0), // ldp x29, x30, [sp], #16
            (&word(0xd65f_03c0), 0, 0), // ret
        ]);
    }

    #[test]
    #[rustfmt::skip]
    fn riscv64() {
        check(Target::Riscv64, CALLED, &[
            (&[0x06, 0xe4], 0, 0), // sd ra, 8(sp)
            (&[0x22, 0xe0], 0, 0), // sd s0, 0(sp)
            (&[0x2a, 0x84], 0, 0), // mv s0, a0
            (&[0x0c, 0x60], 0, 0), // ld a1, 0(s0)
            (&[0x2e, 0xe8], 1, 0), // sd a1, 16(sp)
            (&[0x2a, 0xac], 1, 0), // fsd fa0, 24(sp)
            (&[0x42, 0x65], 0, 1), // ld a0, 16(sp)
            (&[0xa2, 0x60], 0, 0), // ld ra, 8(sp)
            (&[0x02, 0x64], 0, 0), // ld s0, 0(sp)
            (&[0x82, 0x80], 0, 0), // ret
        ]);
    }
}
