//! Feeds the machines code that is broken by hand, to show that each of their checks can fail.

use sidexit_ir::Target;
use sidexit_ir::case::Case;

use super::{Config, Harness};
use crate::isa::{Isa, Registers};
use crate::machine::{Budget, Call, arena};
use crate::outcome::Outcome;
use crate::subject::{NONE_NAME, OWN_NAME, Runtime};
use crate::verdict::Symptom::{BadAccess, Convention as Unconventional, Crash, Hang};
use crate::verdict::{Evidence, Symptom, Trap, Verdict};

/// Subjects whose code is watched in each of the two styles.
const DESCRIBED: &str = OWN_NAME;
const OPAQUE: &str = NONE_NAME;

const BUDGET: Budget = Budget { work: 1, stack: 4096 };

fn start_case(harness: &mut Harness, target: Target, subject: &str) {
    let text = format!("set target {target}\nset subject {subject}\nbuffer b 8\n[]\nfinish()");
    assert_eq!(harness.check(&Case::parse(&text).unwrap()).verdict, Verdict::Agreed);
}

/// A call that hands a function with these bytes the end of the buffer.
fn install(harness: &mut Harness, code: &[u8]) -> Call {
    let function = Runtime::new(&mut harness.image).install(code).unwrap();
    harness.image.code.views.drain_written(|range| harness.emulated.processor.forget(range));
    Call { function, argument: harness.image.placement.buffers[0].end }
}

/// What the CPU and Unicorn make of a function. The CPU gives nothing for another target.
fn results(harness: &mut Harness, code: &[u8]) -> [Option<Result<u64, Trap>>; 2] {
    let call = install(harness, code);
    let image = &harness.image;
    let linkage = &mut *harness.subjects.present().linkage(image);
    let outcome = &mut Outcome::default();
    let native = (image.target == Target::HOST)
        .then(|| harness.native.call(image, linkage, call, BUDGET, outcome));
    [native, Some(harness.emulated.call(image, linkage, call, BUDGET, outcome))]
}

/// What the code is, its bytes, and the symptoms on the CPU and in Unicorn.
type Row<'a> = (&'a str, &'a [u8], [Option<Symptom>; 2]);

fn expect(target: Target, subject: &str, table: &[Row<'_>]) {
    let mut harness = Harness::new(Config::default()).unwrap();
    // Twice, as a fault must leave nothing behind that changes the next one.
    for &(what, code, [native, emulated]) in table.iter().chain(table) {
        start_case(&mut harness, target, subject);
        let symptoms = results(&mut harness, code)
            .map(|ran| ran.map(|ran| ran.err().map(|trap| trap.symptom)));
        assert_eq!(
            symptoms,
            [(target == Target::HOST).then_some(native), Some(emulated)],
            "{what}"
        );
    }
}

#[test]
fn broken_x86_code_is_caught_and_the_machines_live_on() {
    let table: [(_, &[u8], _); 15] = [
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
        ("std", &[0xfd, 0xc3], [Some(Unconventional), Some(Unconventional)]),
        ("int3", &[0xcc, 0xc3], [Some(Crash), Some(Crash)]),
        ("ud2", &[0x0f, 0x0b], [Some(Crash), Some(Crash)]),
        ("a division by zero", &[0x31, 0xc9, 0xf7, 0xf1, 0xc3], [Some(Crash), Some(Crash)]),
    ];
    expect(Target::X86_64, DESCRIBED, &table);
}

#[test]
fn broken_aarch64_code_is_caught_and_the_machines_live_on() {
    let table: [(_, &[u32], _); 14] = [
        ("nothing", &[], [None, None]),
        ("ldurb w0, [x0, -1]", &[0x385f_f000], [None, None]),
        ("ldrb w0, [x0]", &[0x3940_0000], [Some(Crash), Some(BadAccess)]),
        ("ldurb w0, [x0, -9]", &[0x385f_7000], [None, Some(BadAccess)]),
        ("stur x0, [sp, -64]", &[0xf81c_03e0], [None, Some(BadAccess)]),
        ("ldrb w0, [x1]", &[0x3940_0020], [Some(Crash), Some(Crash)]),
        ("mov x19, 0", &[0xd280_0013], [Some(Unconventional), Some(Unconventional)]),
        ("fmov d8, x0", &[0x9e67_0008], [Some(Unconventional), Some(Unconventional)]),
        ("sub sp, sp, 16", &[0xd100_43ff], [Some(Unconventional), Some(Unconventional)]),
        (
            "mov x0, 0xc00000; msr fpcr, x0",
            &[0xd2a0_1800, 0xd51b_4400],
            [Some(Unconventional), Some(Unconventional)],
        ),
        ("b .", &[0x1400_0000], [Some(Hang), Some(Hang)]),
        ("adr x0, .; str w0, [x0]", &[0x1000_0000, 0xb900_0000], [Some(Crash), Some(Crash)]),
        ("brk 0", &[0xd420_0000], [Some(Crash), Some(Crash)]),
        ("udf", &[0], [Some(Crash), Some(Crash)]),
    ];
    let code = table.map(|row| then_return(row.1));
    expect(
        Target::Aarch64,
        DESCRIBED,
        &table.iter().zip(&code).map(|(row, code)| (row.0, &code[..], row.2)).collect::<Vec<_>>(),
    );
}

fn bytes(words: &[u32]) -> Vec<u8> {
    words.iter().flat_map(|word| word.to_le_bytes()).collect()
}

fn then_return(words: &[u32]) -> Vec<u8> {
    bytes(&[words, &[0xd65f_03c0]].concat())
}

#[test]
fn broken_riscv_code_is_caught_and_the_machine_lives_on() {
    let table: [(_, &[u32], _); 13] = [
        ("nothing", &[], None),
        ("lbu a0, -1(a0)", &[0xfff5_4503], None),
        ("fadd.d ft0, ft0, ft0", &[0x0200_7053], None),
        ("lbu a0, 0(a0)", &[0x0005_4503], Some(BadAccess)),
        ("sd a0, -8(sp)", &[0xfea1_3c23], Some(BadAccess)),
        ("lbu a0, 0(a1)", &[0x0005_c503], Some(Crash)),
        ("li s1, 0", &[0x0000_0493], Some(Unconventional)),
        ("fmv.d.x fs0, a0", &[0xf205_0453], Some(Unconventional)),
        ("addi sp, sp, -16", &[0xff01_0113], Some(Unconventional)),
        ("fsrmi 1", &[0x0020_d073], Some(Unconventional)),
        ("j .", &[0x0000_006f], Some(Hang)),
        ("ebreak", &[0x0010_0073], Some(Crash)),
        ("clz a0, a0, which is not in RV64GC", &[0x6005_1513], Some(Crash)),
    ];
    let code = table.map(|(_, words, _)| bytes(&[words, &[0x0000_8067]].concat()));
    let rows = table.iter().zip(&code).map(|(row, code)| (row.0, &code[..], [None, row.2]));
    expect(Target::Riscv64, OPAQUE, &rows.collect::<Vec<_>>());
}

#[test]
fn riscv_fmin_and_fmax_pass_over_a_signalling_nan() {
    let mut harness = Harness::new(Config::default()).unwrap();
    // li a0, 2047; slli a0, a0, 52; addi a0, a0, 1; fmv.d.x ft0, a0; li a0, 7; fmv.d.x ft1, a0
    let double = [0x7ff0_0513, 0x0345_1513, 0x0015_0513, 0xf205_0053, 0x0070_0513, 0xf205_00d3];
    // The same with 255 and 23, which make a single.
    let single = [0x0ff0_0513, 0x0175_1513, 0x0015_0513, 0xf205_0053, 0x0070_0513, 0xf205_00d3];
    for (operands, instruction) in [
        (double, 0x2a10_0153), // fmin.d ft2, ft0, ft1
        (double, 0x2a00_9153), // fmax.d ft2, ft1, ft0
        (single, 0x2810_1153), // fmax.s ft2, ft0, ft1
    ] {
        start_case(&mut harness, Target::Riscv64, OPAQUE);
        // fmv.x.d a0, ft2; ret
        let code = bytes(&[&operands[..], &[instruction, 0xe201_0553, 0x0000_8067]].concat());
        assert_eq!(results(&mut harness, &code)[1], Some(Ok(7)), "{instruction:#x}");
    }
}

#[test]
fn narrow_aarch64_atomics_compare_at_their_own_size() {
    let mut harness = Harness::new(Config::default()).unwrap();
    // Each works on a byte that holds 5, with an operand whose low byte is -127 or 129.
    for (instruction, expected) in [
        (0x3821_4002, 5),   // ldsmaxb w1, w2, [x0]
        (0x3821_5002, 129), // ldsminb
        (0x3821_6002, 129), // ldumaxb
        (0x3821_7002, 5),   // lduminb
    ] {
        start_case(&mut harness, Target::Aarch64, OPAQUE);
        // sub x0, x0, 8; mov w1, 5; strb w1, [x0]; mov w1, 0x181
        let before = [0xd100_2000, 0x5280_00a1, 0x3900_0001, 0x5280_3021];
        // ldrb w0, [x0]; add x0, x0, x2, lsl 8
        let after = [0x3940_0000, 0x8b02_2000];
        let code = then_return(&[&before[..], &[instruction], &after].concat());
        assert_eq!(results(&mut harness, &code)[1], Some(Ok(0x500 + expected)), "{instruction:#x}");
    }
    let past_the_end = then_return(&[0x3821_5002]);
    let row: Row<'_> = ("ldsminb past the buffer", &past_the_end, [Some(Crash), Some(BadAccess)]);
    expect(Target::Aarch64, OPAQUE, &[row]);
}

#[test]
fn only_a_push_or_a_red_zone_reaches_below_the_stack_pointer() {
    let push = then_return(&[0xa9bc_07e0, 0xa8c4_07e0]);
    let store = then_return(&[0xf81f_83e0]);
    let beside_a_push = then_return(&[0xf81c_03e0, 0xa9bf_07e0, 0xa8c1_07e0]);
    let lse = then_return(&[0xd100_2000, 0xf821_0001]);
    let table: [Row<'_>; 4] = [
        ("stp x0, x1, [sp, -64]!; ldp x0, x1, [sp], 64", &push, [None, None]),
        ("stur x0, [sp, -8]", &store, [None, Some(BadAccess)]),
        ("stur x0, [sp, -64], then a push of 16", &beside_a_push, [None, Some(BadAccess)]),
        ("sub x0, x0, 8; ldadd x1, x1, [x0]", &lse, [None, None]),
    ];
    expect(Target::Aarch64, OPAQUE, &table);
    let table: [Row<'_>; 2] = [
        ("mov [rsp - 128], al", &[0x88, 0x44, 0x24, 0x80, 0xc3], [None, None]),
        (
            "mov [rsp - 129], al",
            &[0x88, 0x84, 0x24, 0x7f, 0xff, 0xff, 0xff, 0xc3],
            [None, Some(BadAccess)],
        ),
    ];
    expect(Target::X86_64, OPAQUE, &table);
}

#[test]
fn a_changed_rounding_mode_is_caught() {
    // push 0x7f80; ldmxcsr [rsp]; pop rax
    let code = [0x68, 0x80, 0x7f, 0, 0, 0x0f, 0xae, 0x14, 0x24, 0x58, 0xc3];
    let symptoms = [Some(Unconventional), Some(Unconventional)];
    expect(Target::X86_64, OPAQUE, &[("MXCSR is not restored", &code, symptoms)]);
    let third = std::hint::black_box(2.0f32) / std::hint::black_box(3.0);
    assert_eq!(third.to_bits(), 0x3f2a_aaab, "the harness still rounds to nearest");
}

#[test]
fn unicorn_stops_before_an_instruction_that_it_is_not_trusted_with() {
    let mut harness = Harness::new(Config::default()).unwrap();
    let instructions: [(&[u8], &str); 3] = [
        (&[0xc5, 0xfb, 0x58, 0xc1], "vaddsd xmm0, xmm0, xmm1"),
        (&[0xc5, 0xfd, 0xfe, 0xc1], "vpaddd ymm0, ymm0, ymm1"),
        (&[0x62, 0xf1, 0x7d, 0x48, 0xfe, 0xc1], "vpaddd zmm0, zmm0, zmm1"),
    ];
    for (code, text) in instructions {
        for before in [&[][..], &[0x90]] {
            start_case(&mut harness, Target::X86_64, OPAQUE);
            results(&mut harness, &[before, code, &[0xc3]].concat());
            assert_eq!(harness.emulated.processor.unemulable(), Some(text));
        }
    }
}

/// x86-64 code that loads its arguments and jumps to a routine of the library.
fn tail_call(harness: &mut Harness, routine: &str, arguments: [u64; 4]) -> Vec<u8> {
    let address = Runtime::new(&mut harness.image).library_function(routine).unwrap();
    let mut code = Vec::new();
    // `movabs` into rdi, rsi, rdx, rcx and rax.
    let values = arguments.into_iter().chain([address]);
    for (opcode, value) in [0xbf, 0xbe, 0xba, 0xb9, 0xb8].into_iter().zip(values) {
        code.extend([0x48, opcode]);
        code.extend(value.to_le_bytes());
    }
    code.extend([0xff, 0xe0]);
    code
}

#[test]
fn the_library_serves_good_calls_and_catches_bad_ones() {
    let mut harness = Harness::new(Config::default()).unwrap();
    start_case(&mut harness, Target::X86_64, OPAQUE);
    let buffer = harness.image.placement.buffers[0].start;
    let mut call = |routine: &str, arguments: [u64; 4]| {
        let code = tail_call(&mut harness, routine, arguments);
        let [_, emulated] = results(&mut harness, &code);
        emulated.unwrap().map_err(|trap| trap.symptom)
    };
    assert_eq!(call("__udivti3", [0, 1, 4, 0]), Ok(1 << 62));
    assert_eq!(call("__modti3", [-7i64 as u64, u64::MAX, 4, 0]), Ok(-3i64 as u64));
    assert_eq!(call("__divti3", [1, 0, 0, 0]), Err(Crash));
    assert_eq!(call("__mulosi4", [1 << 16, 1 << 15, buffer, 0]), Ok(i32::MIN as u64));
    assert_eq!(call("__mulodi4", [2, 3, buffer + 5, 0]), Err(BadAccess));
    assert_eq!(call("memcpy", [buffer + 4, buffer, 2, 0]), Ok(buffer + 4));
    assert_eq!(call("memset", [buffer + 6, 9, 2, 0]), Ok(buffer + 6));
    assert_eq!(call("memset", [buffer + 6, 9, 3, 0]), Err(BadAccess));
    assert_eq!(harness.emulated.world.memory.bytes(buffer..buffer + 8), [1, 0, 0, 0, 1, 0, 9, 9]);
    assert_eq!(Runtime::new(&mut harness.image).library_function("system"), None);
}

#[test]
#[should_panic(expected = "a patch is outside the installed code")]
fn a_patch_does_not_wrap_round() {
    let mut harness = Harness::new(Config::default()).unwrap();
    let mut runtime = Runtime::new(&mut harness.image);
    let address = runtime.install(&[0; 16]).unwrap();
    runtime.patch(address + (1 << 32), &[1]);
}

#[test]
fn an_access_through_a_misaligned_aarch64_stack_pointer_is_caught() {
    let mut harness = Harness::new(Config::default()).unwrap();
    start_case(&mut harness, Target::Aarch64, DESCRIBED);
    for (size, expected) in [(16, None), (8, Some(Evidence::MisalignedStack))] {
        // sub sp, sp, size; str x0, [sp]; add sp, sp, size
        let code = then_return(&[0xd100_03ff | size << 10, 0xf900_03e0, 0x9100_03ff | size << 10]);
        let [_, emulated] = results(&mut harness, &code);
        assert_eq!(emulated.unwrap().err().map(|trap| trap.evidence), expected);
    }
}

#[test]
fn a_recorded_run_ends_at_the_instruction_that_traps() {
    let mut harness = Harness::new(Config::default()).unwrap();
    harness.emulated.processor.record_steps(10);
    start_case(&mut harness, Target::Aarch64, DESCRIBED);
    let function = Runtime::new(&mut harness.image).next_address(16).unwrap();
    // nop; nop; ldurb w0, [x0, -9]; nop
    let code = then_return(&[0xd503_201f, 0xd503_201f, 0x385f_7000, 0xd503_201f]);
    let [_, emulated] = results(&mut harness, &code);
    assert_eq!(emulated.unwrap().unwrap_err().symptom, BadAccess);
    let steps = harness.emulated.processor.take_trace().steps;
    let offsets: Vec<u64> = steps.iter().map(|step| step.pc - function).collect();
    assert_eq!(offsets, [0, 4, 8]);
}

#[test]
fn a_misaligned_stack_or_a_changed_mode_is_caught_at_a_call() {
    let harness = Harness::new(Config::default()).unwrap();
    let memory = &harness.native.world.memory;
    for (target, depth) in [(Target::X86_64, 24), (Target::Aarch64, 16), (Target::Riscv64, 16)] {
        let convention = &Isa::of(target).convention;
        let evidence = |registers: &Registers| {
            convention.check_call(registers, memory).err().map(|trap| trap.evidence)
        };
        let mut registers = Registers::default();
        registers.control[0] = convention.controls[0].initial;
        registers.int[convention.stack_pointer] = memory.region(&arena::STACK).end - depth;
        assert_eq!(evidence(&registers), None);
        registers.control[0] ^= 1 << 14;
        assert_eq!(evidence(&registers), Some(Evidence::ControlState));
        registers.int[convention.stack_pointer] -= 8;
        assert_eq!(evidence(&registers), Some(Evidence::MisalignedStack));
    }
}
