//! Feeds the machines code that is broken by hand, to show that each of their checks can fail.

use sidexit_backend::case::Case;

use super::*;
use crate::harness::{Config, Harness};

/// What the CPU and Unicorn make of a function with these bytes. It is handed the end of a buffer.
fn traps(harness: &mut Harness, code: &[u8]) -> [Option<Symptom>; 2] {
    // Code memory takes only compiled units, so the bytes get there as one's 64-bit immediate.
    let mut word = [0x90; 8];
    word[..code.len()].copy_from_slice(code);
    let text = format!("buffer b 8\n[]\nfinish({:#x})\nrun main()", u64::from_le_bytes(word));
    let case = Case::parse(&text).unwrap();
    assert_eq!(harness.check(&case).verdict, crate::Verdict::Agreed);
    let (jit, start) = (&harness.jit, harness.jit.loop_address(sidexit_backend::ir::LoopId(0)).unwrap());
    let mut bytes = [0; 256];
    jit.read_code(start, &mut bytes);
    let function = start + bytes.windows(8).position(|window| window == word).unwrap() as u64;
    let (end, outcome) = (jit.linker().buffers[0].end, &mut Outcome::default());
    let native = harness.native.call(jit, function, end, 4096, 1, outcome);
    let emulated = harness.emulated.call(jit, function, end, 4096, 1, outcome);
    [native, emulated].map(|ran| ran.err().map(|trap| trap.symptom))
}

#[test]
fn broken_code_is_caught_and_the_machines_live_on() {
    use Symptom::{BadAccess, Convention, Crash, Hang};
    let mut harness = Harness::new(Config::default()).unwrap();
    let table: [(_, &[u8], _); 12] = [
        ("ret", &[0xc3], [None, None]),
        ("a read of the buffer's last byte", &[0x8a, 0x47, 0xff, 0xc3], [None, None]),
        ("a read past its end", &[0x8a, 0x07, 0xc3], [Some(Crash), Some(BadAccess)]),
        ("a read before its start", &[0x8a, 0x47, 0xf7, 0xc3], [None, Some(BadAccess)]),
        ("a write below the frame", &[0x88, 0x44, 0x24, 0xc0, 0xc3], [None, Some(BadAccess)]),
        ("a push far below the last", &[0x66, 0x81, 0xec, 0x00, 0x20, 0x55, 0xcc], [Some(Crash), Some(BadAccess)]),
        ("a read through poison", &[0x8a, 0x00, 0xc3], [Some(Crash), Some(Crash)]),
        ("rbx is not restored", &[0x31, 0xdb, 0xc3], [Some(Convention), Some(Convention)]),
        ("rsp is not restored", &[0xc2, 0x10, 0x00], [Some(Convention), Some(Convention)]),
        ("an endless loop", &[0xeb, 0xfe], [Some(Hang), Some(Hang)]),
        ("ud2", &[0x0f, 0x0b], [Some(Crash), Some(Crash)]),
        ("a division by zero", &[0x31, 0xc9, 0xf7, 0xf1, 0xc3], [Some(Crash), Some(Crash)]),
    ];
    // Twice, as a fault must leave nothing behind that changes the next one.
    for (what, code, expected) in table.iter().chain(&table) {
        assert_eq!(traps(&mut harness, code), *expected, "{what}");
    }
}

#[test]
fn a_misaligned_stack_is_caught_at_a_call() {
    let harness = Harness::new(Config::default()).unwrap();
    let (memory, mut registers) = (&harness.native.world.memory, Registers::default());
    registers.int[RSP] = memory.region(&arena::STACK).end - 24;
    assert_eq!(convention::check_stack(&registers, memory), Ok(()));
    registers.int[RSP] -= 8;
    assert_eq!(convention::check_stack(&registers, memory).unwrap_err().symptom, Symptom::Convention);
}
