//! Feeds the machines code that is broken by hand, to show that each of their checks can fail.

use sidexit_ir::Target;
use sidexit_ir::case::Case;

use super::*;
use crate::harness::{Config, Harness};
use crate::verdict::Symptom::{BadAccess, Convention as Unconventional, Crash, Hang};

/// Gives the address of a function with these bytes, and the end of a buffer.
fn install(harness: &mut Harness, target: Target, code: &[u8]) -> (u64, u64) {
    let case =
        Case::parse(&format!("set target {target}\nbuffer b 8\n[]\nfinish()\nrun main()")).unwrap();
    assert_eq!(harness.check(&case).verdict, crate::Verdict::Agreed);
    let function = harness.jit.install_foreign(code).unwrap();
    harness.emulated.processor.forget(function..function + code.len() as u64);
    (function, harness.jit.linker().buffers[0].end)
}

/// What the CPU and Unicorn make of a function that is handed the end of a buffer.
/// The CPU gives nothing for a target that is not its own.
fn traps(harness: &mut Harness, target: Target, code: &[u8]) -> [Option<Option<Symptom>>; 2] {
    let (function, end) = install(harness, target, code);
    let (jit, outcome) = (&harness.jit, &mut Outcome::default());
    let native =
        (target == Target::HOST).then(|| harness.native.call(jit, function, end, 4096, 1, outcome));
    let emulated = Some(harness.emulated.call(jit, function, end, 4096, 1, outcome));
    [native, emulated].map(|ran| ran.map(|ran| ran.err().map(|trap| trap.symptom)))
}

/// What the code is, its bytes, and the symptoms on the CPU and in Unicorn.
type Row<'a> = (&'a str, &'a [u8], [Option<Symptom>; 2]);

fn expect(target: Target, table: &[Row<'_>]) {
    let mut harness = Harness::new(Config::default()).unwrap();
    // Twice, as a fault must leave nothing behind that changes the next one.
    for &(what, code, [native, emulated]) in table.iter().chain(table) {
        assert_eq!(
            traps(&mut harness, target, code),
            [(target == Target::HOST).then_some(native), Some(emulated)],
            "{what}"
        );
    }
}

#[test]
fn broken_x86_code_is_caught_and_the_machines_live_on() {
    let table: [(_, &[u8], _); 14] = [
        ("ret", &[0xc3], [None, None]),
        ("a read of the buffer's last byte", &[0x8a, 0x47, 0xff, 0xc3], [None, None]),
        ("a read past its end", &[0x8a, 0x07, 0xc3], [Some(Crash), Some(BadAccess)]),
        ("a read before its start", &[0x8a, 0x47, 0xf7, 0xc3], [None, Some(BadAccess)]),
        ("a write below the frame", &[0x88, 0x44, 0x24, 0xc0, 0xc3], [None, Some(BadAccess)]),
        (
            "a push far below the last",
            &[0x66, 0x81, 0xec, 0x00, 0x20, 0x55, 0xcc],
            [Some(Crash), Some(BadAccess)],
        ),
        ("a read through poison", &[0x8a, 0x00, 0xc3], [Some(Crash), Some(Crash)]),
        ("rbx is not restored", &[0x31, 0xdb, 0xc3], [Some(Unconventional), Some(Unconventional)]),
        ("rsp is not restored", &[0xc2, 0x10, 0x00], [Some(Unconventional), Some(Unconventional)]),
        ("an endless loop", &[0xeb, 0xfe], [Some(Hang), Some(Hang)]),
        (
            "a write to the code",
            &[0x88, 0x05, 0xfa, 0xff, 0xff, 0xff, 0xc3],
            [Some(Crash), Some(Crash)],
        ),
        ("int3", &[0xcc, 0xc3], [Some(Crash), Some(Crash)]),
        ("ud2", &[0x0f, 0x0b], [Some(Crash), Some(Crash)]),
        ("a division by zero", &[0x31, 0xc9, 0xf7, 0xf1, 0xc3], [Some(Crash), Some(Crash)]),
    ];
    expect(Target::X86_64, &table);
}

#[test]
fn broken_aarch64_code_is_caught_and_the_machines_live_on() {
    let table: [(_, &[u32], _); 13] = [
        ("nothing", &[], [None, None]),
        ("ldurb w0, [x0, -1]", &[0x385f_f000], [None, None]),
        ("ldrb w0, [x0]", &[0x3940_0000], [Some(Crash), Some(BadAccess)]),
        ("ldurb w0, [x0, -9]", &[0x385f_7000], [None, Some(BadAccess)]),
        ("stur x0, [sp, -64]", &[0xf81c_03e0], [None, Some(BadAccess)]),
        ("ldrb w0, [x1]", &[0x3940_0020], [Some(Crash), Some(Crash)]),
        ("mov x19, 0", &[0xd280_0013], [Some(Unconventional), Some(Unconventional)]),
        ("fmov d8, x0", &[0x9e67_0008], [Some(Unconventional), Some(Unconventional)]),
        ("sub sp, sp, 16", &[0xd100_43ff], [Some(Unconventional), Some(Unconventional)]),
        ("b .", &[0x1400_0000], [Some(Hang), Some(Hang)]),
        ("adr x0, .; str w0, [x0]", &[0x1000_0000, 0xb900_0000], [Some(Crash), Some(Crash)]),
        ("brk 0", &[0xd420_0000], [Some(Crash), Some(Crash)]),
        ("udf", &[0], [Some(Crash), Some(Crash)]),
    ];
    let code = table.map(|row| then_return(row.1));
    expect(
        Target::Aarch64,
        &table.iter().zip(&code).map(|(row, code)| (row.0, &code[..], row.2)).collect::<Vec<_>>(),
    );
}

fn then_return(words: &[u32]) -> Vec<u8> {
    words.iter().chain(&[0xd65f_03c0]).flat_map(|word| word.to_le_bytes()).collect()
}

#[test]
fn an_access_through_a_misaligned_aarch64_stack_pointer_is_caught() {
    let mut harness = Harness::new(Config::default()).unwrap();
    for (bytes, expected) in [(16, None), (8, Some(Unconventional))] {
        // sub sp, sp, bytes; str x0, [sp]; add sp, sp, bytes
        let code =
            then_return(&[0xd100_03ff | bytes << 10, 0xf900_03e0, 0x9100_03ff | bytes << 10]);
        assert_eq!(traps(&mut harness, Target::Aarch64, &code)[1], Some(expected));
    }
}

#[test]
fn a_recorded_run_ends_at_the_instruction_that_traps() {
    let mut harness = Harness::new(Config::default()).unwrap();
    harness.emulated.processor.record_steps(10);
    // nop; nop; ldurb w0, [x0, -9]; nop
    let code = then_return(&[0xd503_201f, 0xd503_201f, 0x385f_7000, 0xd503_201f]);
    let (function, end) = install(&mut harness, Target::Aarch64, &code);
    let trap = harness
        .emulated
        .call(&harness.jit, function, end, 4096, 1, &mut Outcome::default())
        .unwrap_err();
    let offsets: Vec<_> =
        harness.emulated.processor.take_steps().iter().map(|step| step.pc - function).collect();
    assert_eq!((trap.symptom, offsets), (BadAccess, vec![0, 4, 8]));
}

#[test]
fn a_misaligned_stack_is_caught_at_a_call() {
    let harness = Harness::new(Config::default()).unwrap();
    let (memory, mut registers) = (&harness.native.world.memory, Registers::default());
    for (target, depth) in [(Target::X86_64, 24), (Target::Aarch64, 16)] {
        let convention = Convention::of(target);
        registers.int[convention.stack_pointer] = memory.region(&arena::STACK).end - depth;
        assert_eq!(convention.check_stack(&registers, memory), Ok(()));
        registers.int[convention.stack_pointer] -= 8;
        assert_eq!(convention.check_stack(&registers, memory).unwrap_err().symptom, Unconventional);
    }
}
