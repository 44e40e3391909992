//! The documented API, as a client that has only this crate uses it.

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use iced_x86::{Decoder, DecoderOptions, Instruction, Mnemonic, OpKind};
use rustix::mm::{MapFlags, ProtFlags, mmap_anonymous, munmap};
use sidexit_backend::case::{Case, Helper};
use sidexit_backend::ir::{
    Abi, Builder, Const, Descr, Edge, Entry, ExitId, GlobalId, Item, LabelId, LoopId, Opcode,
    Operand, Type, Unit, layout,
};
use sidexit_backend::{
    CompiledUnit, Counter, ExitValue, FreeError, Heap, HostMemory, Jit, Linker, Memory, NoHeap,
    Options, PerfMap, ProfileAgent, Signature, context,
};

const MAIN: LoopId = LoopId(0);

const COUNT: &str = "
    loop count [i0]
    label(i0, descr=top)
    i1 = int_add(i0, 1)
    i2 = int_le(i1, 9)
    guard_true(i2, descr=g0) [i1]
    jump(i1, descr=top)
";

const BRIDGE: &str = "
    bridge g0 [i1]
    i3 = int_le(i1, 19)
    guard_true(i3, descr=g1) [i1]
    jump(i1, descr=top)
";

fn jit() -> Jit {
    Jit::new(Options::default()).unwrap()
}

/// Compiles each unit of `text`. Ids count from 0 in order of appearance.
fn compile(jit: &mut Jit<impl Linker>, text: &str) -> Vec<CompiledUnit> {
    let case = Case::parse(text).unwrap();
    let compiled = case.units().map(|(entry, unit)| match entry {
        Entry::Bridge(guard) => jit.compile_bridge(guard, &case.names.unit(entry), unit),
        Entry::Loop(id) | Entry::Osr(id) => jit.compile_loop(id, &case.names.unit(entry), unit),
    });
    compiled.map(Result::unwrap).collect()
}

fn unit(text: &str) -> Unit {
    Case::parse(text).unwrap().units().last().unwrap().1.clone()
}

fn run(jit: &Jit<impl Linker>, id: LoopId, args: &[u64]) -> ExitValue {
    // SAFETY: each test's code touches only memory, and calls only functions, that the test set up
    // for it.
    unsafe { jit.run(id, args, &NoHeap) }
}

/// The exit's number and the bits of its values.
fn outcome(left: ExitValue) -> (u32, Vec<u64>) {
    (left.exit.0, left.values.iter().map(|value| value.unwrap().bits).collect())
}

/// The instructions from op `op` to the end mark.
fn decode(jit: &Jit, compiled: &CompiledUnit, op: u32) -> Vec<Instruction> {
    let start = compiled.op_offsets.iter().find(|entry| entry.0 == op).unwrap().1;
    let address = compiled.address + u64::from(start);
    let mut code = vec![0; (compiled.end_offset - start) as usize];
    jit.read_code(address, &mut code);
    Decoder::with_ip(64, &code, address, DecoderOptions::NONE).into_iter().collect()
}

/// Links `@weigh`, which a case may call with any arguments, to a function of the test's.
struct Function(*const ());

impl Linker for Function {
    fn data(&mut self, _: GlobalId) -> u64 {
        unreachable!("these cases declare no data")
    }

    fn function(&mut self, id: GlobalId, _: &Signature<'_>) -> u64 {
        assert_eq!(Operand::Global(id, Type::I64), Helper::Weigh.operand());
        self.0 as u64
    }
}

/// What a called function is handed, so that it can reach the `Jit`.
struct Host {
    jit: Jit<Function>,
    forced: RefCell<Vec<ExitValue>>,
}

impl Host {
    fn new(function: *const (), text: &str) -> Host {
        let mut jit = Jit::with_linker(Options::default(), Function(function)).unwrap();
        compile(&mut jit, text);
        Host { jit, forced: RefCell::default() }
    }

    fn run(&self, arg: u64) -> (u32, Vec<u64>) {
        outcome(run(&self.jit, MAIN, &[std::ptr::from_ref(self) as u64, arg]))
    }
}

#[test]
fn a_bridge_continues_where_its_guard_failed() {
    let mut jit = jit();
    compile(&mut jit, COUNT);
    assert_eq!(outcome(run(&jit, MAIN, &[2])), (0, vec![10]));
    jit.compile_bridge(ExitId(0), "more", &unit(&[COUNT, BRIDGE].concat())).unwrap();
    assert_eq!(outcome(run(&jit, MAIN, &[2])), (1, vec![20]));
}

#[test]
fn op_offsets_rise_to_the_end_mark() {
    let compiled = compile(&mut jit(), COUNT).remove(0);
    let (ops, offsets): (Vec<u32>, Vec<u32>) = compiled.op_offsets.iter().copied().unzip();
    assert_eq!(ops, [0, 1, 2, 3, 4]);
    assert!(offsets.is_sorted() && offsets[1] < offsets[2], "{offsets:?}");
    assert!(
        [offsets[4], compiled.end_offset, compiled.code_size, compiled.size].is_sorted(),
        "{compiled:?}"
    );
    assert!(offsets[3] < compiled.end_offset);
}

#[test]
#[cfg_attr(not(target_arch = "x86_64"), ignore = "it is about x86-64")]
fn a_counting_loop_is_add_compare_and_jumps() {
    let mut jit = jit();
    let compiled = compile(&mut jit, &[COUNT, BRIDGE].concat());
    let body = decode(&jit, &compiled[0], 1);
    let mnemonics: Vec<Mnemonic> = body.iter().map(Instruction::mnemonic).collect();
    use Mnemonic::{Add, Cmp, Jg, Jle, Jmp};
    assert!(
        matches!(mnemonics[..], [Add, Cmp, Jg | Jle] | [Add, Cmp, Jg | Jle, Jmp]),
        "{mnemonics:?}"
    );
    let targets: Vec<u64> = body[2..].iter().map(Instruction::near_branch_target).collect();
    assert!(
        targets.contains(&body[0].ip()) && targets.contains(&compiled[1].address),
        "{targets:x?}"
    );

    let bridge = decode(&jit, &compiled[1], 0);
    assert_eq!(
        bridge.last().map(|jump| (jump.mnemonic(), jump.near_branch_target())),
        Some((Jmp, body[0].ip()))
    );
}

#[test]
fn a_profile_agent_hears_of_each_unit() {
    struct Recorder(Rc<RefCell<Vec<(String, u64, u64)>>>);
    impl ProfileAgent for Recorder {
        fn code_written(&mut self, name: &str, address: u64, size: u64) {
            self.0.borrow_mut().push((name.into(), address, size));
        }
    }
    let mut jit = jit();
    let heard = Rc::default();
    jit.set_profile_agent(Box::new(Recorder(Rc::clone(&heard))));
    let [main, bridge] = &compile(&mut jit, &[COUNT, BRIDGE].concat())[..] else {
        panic!("two units")
    };
    let expected = [
        ("count".into(), main.address, main.size.into()),
        ("g0".into(), bridge.address, bridge.size.into()),
    ];
    assert_eq!(*heard.borrow(), expected);
    assert_eq!(jit.loop_address(MAIN), Some(main.address));
    assert!(bridge.address >= main.address + u64::from(main.size));
    assert_eq!(outcome(run(&jit, MAIN, &[2])), (1, vec![20]));
}

#[test]
fn the_perf_map_has_one_line_for_each_unit() {
    let mut jit = jit();
    let file = tempfile::NamedTempFile::new().unwrap();
    jit.set_profile_agent(Box::new(PerfMap::new(file.reopen().unwrap())));
    let main = jit.compile_loop(MAIN, "two\nlines", &unit(COUNT)).unwrap();
    let bridge = jit.compile_bridge(ExitId(0), "more", &unit(&[COUNT, BRIDGE].concat())).unwrap();
    let expected = format!(
        "{:x} {:x} two lines\n{:x} {:x} more\n",
        main.address, main.size, bridge.address, bridge.size
    );
    assert_eq!(std::fs::read_to_string(file.path()).unwrap(), expected);
}

#[test]
fn the_perf_map_pads_a_name_that_perf_would_pass_over() {
    let mut text = Vec::new();
    PerfMap::new(&mut text).code_written("f", 0x1000, 16);
    assert_eq!(text, b"1000 10 f  \n");
}

/// perf reads the map only for code whose mapping has a name that it takes for anonymous.
#[test]
#[cfg_attr(not(target_arch = "x86_64"), ignore = "qemu-user falls back on a memfd")]
fn the_code_is_in_an_anonymous_mapping() {
    let jit = jit();
    let start = format!("{:x}-", jit.address_space().code.start);
    let maps = std::fs::read_to_string("/proc/self/maps").unwrap();
    let mapping = maps.lines().find(|line| line.starts_with(&start)).unwrap();
    assert_eq!(mapping.split_whitespace().nth(5), Some("/dev/zero"), "{mapping}");
}

/// It runs itself again under `perf record`, and there it spins in a loop named `f`.
#[test]
#[ignore = "it needs perf, and the right to use it"]
fn perf_names_the_code() {
    const PROFILED: &str = "SIDEXIT_TEST_PROFILED";
    if std::env::var_os(PROFILED).is_some() {
        let mut jit = jit();
        jit.set_profile_agent(Box::new(PerfMap::for_this_process().unwrap()));
        jit.compile_loop(MAIN, "f", &unit(COUNT)).unwrap();
        run(&jit, MAIN, &[-500_000_000i64 as u64]);
        return println!("map /tmp/perf-{}.map", std::process::id());
    }
    let dir = tempfile::tempdir().unwrap();
    let perf = |args: &[&str]| {
        let mut command = std::process::Command::new("perf");
        let output = command.args(args).current_dir(&dir).env(PROFILED, "1").output().unwrap();
        assert!(output.status.success(), "{output:?}");
        String::from_utf8(output.stdout).unwrap()
    };
    let this = std::env::current_exe().unwrap();
    let record = ["record", "--output=perf.data", "--no-buildid-cache", "--event=cpu-clock:u"];
    let test = [this.to_str().unwrap(), "--ignored", "--nocapture", "perf_names"];
    let recorded = perf(&[record, test].concat());
    let report = perf(&["report", "--input=perf.data", "--stdio", "--quiet", "--sort=symbol"]);
    let map = recorded.split_whitespace().find(|word| word.starts_with("/tmp/perf-"));
    std::fs::remove_file(map.unwrap()).unwrap();
    let hottest: Vec<&str> = report.split_whitespace().skip(1).take(2).collect();
    assert_eq!(hottest, ["[.]", "f"], "{report}");
}

#[test]
fn counters_count_entries_labels_and_bridges() {
    let text = "
        loop peeled [i0]
        label(i0, descr=preamble)
        i1 = int_add(i0, 1)
        i2 = int_lt(i1, 10)
        guard_true(i2) []
        label(i1, descr=body)
        i3 = int_add(i1, 1)
        i4 = int_lt(i3, 10)
        guard_true(i4, descr=done) []
        jump(i3, descr=body)
        bridge done []
        finish()
    ";
    let mut jit = jit();
    compile(&mut jit, text);
    assert_eq!(jit.counters(MAIN), []);

    let mut options = Options::default();
    options.counters = true;
    jit.reset(options).unwrap();
    compile(&mut jit, text);
    let places = [
        Counter::Entry(MAIN),
        Counter::Label(LabelId(0)),
        Counter::Label(LabelId(1)),
        Counter::Bridge(ExitId(1)),
    ];
    for (start, counts) in [(0, [1, 1, 9, 1]), (50, [2, 2, 9, 1])] {
        run(&jit, MAIN, &[start]);
        assert_eq!(jit.counters(MAIN), places.into_iter().zip(counts).collect::<Vec<_>>());
    }
}

#[test]
fn the_checksum_follows_the_opcodes_and_their_order() {
    let checksum = |ops: &str| unit(&format!("[i0]\n{ops}\nfinish()")).checksum();
    let original = checksum("i1 = int_add(i0, 1)\ni2 = int_neg(i0)");
    assert_eq!(original, checksum("i7 = int_add(5, i0)\ni8 = int_neg(i7)"));
    assert_ne!(original, checksum("i1 = int_sub(i0, 1)\ni2 = int_neg(i0)"));
    assert_ne!(original, checksum("i2 = int_neg(i0)\ni1 = int_add(i0, 1)"));
    // Logs outlive releases, so the digest is pinned: FNV-1a of "finish\0".
    assert_eq!(checksum(""), 0xa86f_8e48_7f1d_5b36);
}

#[test]
fn freeing_gives_back_memory_and_ids() {
    let mut jit = jit();
    let mut in_use = Vec::new();
    for _ in 0..200 {
        compile(&mut jit, &[COUNT, BRIDGE].concat());
        assert_eq!(outcome(run(&jit, MAIN, &[2])), (1, vec![20]));
        in_use.push((jit.code_in_use(), jit.loop_address(MAIN)));
        jit.free(&[MAIN]).unwrap();
        assert_eq!((jit.code_in_use(), jit.loop_address(MAIN)), (0, None));
    }
    assert!(in_use[0].0 > 0 && in_use.iter().all(|&used| used == in_use[0]), "{in_use:?}");
    assert_eq!(jit.free(&[MAIN]), Err(FreeError::Unknown(MAIN)));
}

#[test]
fn a_loop_that_other_code_reaches_is_not_freed() {
    for user in ["jump(i0, descr=top)", "i1 = call_assembler(i0, descr=count)\nfinish(i1)"] {
        let mut jit = jit();
        compile(&mut jit, &format!("{COUNT}loop user [i0]\n{user}"));
        assert_eq!(jit.free(&[MAIN]), Err(FreeError::InUse(MAIN)));
        assert_eq!(outcome(run(&jit, LoopId(1), &[2])).1, [10]);
        assert_eq!((jit.free(&[LoopId(1)]), jit.free(&[MAIN])), (Ok(()), Ok(())));
    }
}

#[test]
fn loops_that_reach_each_other_are_freed_together() {
    let mut jit = jit();
    let other = "loop other [i0]\nlabel(i0, descr=back)\njump(i0, descr=top)\nbridge g0 [i0]\n\
                 jump(i0, descr=back)";
    compile(&mut jit, &[COUNT, other].concat());
    for id in [MAIN, LoopId(1)] {
        assert_eq!(jit.free(&[id]), Err(FreeError::InUse(id)));
    }
    assert_eq!((jit.free(&[MAIN, LoopId(1)]), jit.code_in_use()), (Ok(()), 0));
}

#[test]
fn an_exit_lists_its_inlined_frames() {
    let mut jit = jit();
    compile(
        &mut jit,
        "[i0, f1]\nguard_false(i0) [outer@62: i0, None, 7 | inner@42: f1]\nfinish(i0)",
    );
    let left = run(&jit, MAIN, &[3, 0.25f64.to_bits()]);
    let frames: Vec<_> =
        left.frames().map(|frame| (frame.function, frame.pc, frame.values.to_vec())).collect();
    let outer = vec![Some(3i64.into()), None, Some(7i64.into())];
    let inner = vec![Some(0.25f64.into())];
    assert_eq!(left.values, [&outer[..], &inner[..]].concat());
    assert_eq!(frames, [("outer", 62, outer), ("inner", 42, inner)]);
    assert_eq!(run(&jit, MAIN, &[0, 0]).frames().count(), 0);
}

thread_local!(static RECEIVED: RefCell<Vec<u64>> = RefCell::default());

/// Ten integers and ten floats, so that both kinds overflow onto the stack in both conventions.
macro_rules! receiver {
    ($name:ident, $abi:literal) => {
        #[rustfmt::skip]
        extern $abi fn $name(
            a: i64, b: f64, c: u32, d: f32, e: i64, f: f64, g: u32, h: f32, i: i64, j: f64,
            k: u32, l: f32, m: i64, n: f64, o: u32, p: f32, q: i64, r: f64, s: u32, t: f32,
        ) -> f64 {
            let groups = [(a, b, c, d), (e, f, g, h), (i, j, k, l), (m, n, o, p), (q, r, s, t)];
            let bits =
                groups.map(|(i, f, w, s)| [i as u64, f.to_bits(), w.into(), s.to_bits().into()]);
            RECEIVED.with_borrow_mut(|received| received.extend(bits.concat()));
            r - b
        }
    };
}

receiver!(receive_sysv, "C");
#[cfg(target_arch = "x86_64")]
receiver!(receive_win64, "win64");
#[cfg(target_arch = "aarch64")]
receiver!(receive_win64, "C");

#[test]
fn calls_reach_rust_functions_in_both_conventions() {
    let group = |n: i32| -> [Const; 4] {
        let word = Const::new(Type::I32, !n as u64);
        [
            (i64::from(n) << 40 | 1).into(),
            (f64::from(n) + 0.5).into(),
            word,
            (n as f32 - 0.25).into(),
        ]
    };
    let values = [1, 2, 3, 4, 5].map(group).concat();
    let bits: Vec<u64> = values.iter().map(|value| value.bits).collect();
    for (abi, function) in
        [(Abi::SysV, receive_sysv as *const ()), (Abi::Win64, receive_win64 as *const ())]
    {
        let mut builder = Builder::new();
        let inputs: Vec<Operand> =
            values.iter().map(|value| builder.input(value.ty).into()).collect();
        let constants: Vec<Operand> = values.iter().map(|&value| value.into()).collect();
        // The inputs live across every call, and a stack that drifted would show by the third.
        let results = [&inputs, &constants, &inputs].map(|args| -> Operand {
            let args = [&[(function as i64).into()], &args[..]].concat();
            builder.typed(Opcode::Call, Type::F64, &args, Descr::Call { abi, ret: None }).into()
        });
        builder.finish(ExitId(0), &[&results[..], &inputs].concat());
        let mut jit = jit();
        jit.compile_loop(MAIN, "calls", &builder.build()).unwrap();
        assert_eq!(
            outcome(run(&jit, MAIN, &bits)).1,
            [&[4f64.to_bits(); 3], &bits[..]].concat(),
            "{abi:?}"
        );
        assert_eq!(RECEIVED.take(), bits.repeat(3), "{abi:?}");
    }
}

#[test]
fn a_variadic_c_function_gets_its_floats() {
    unsafe extern "C" {
        fn snprintf(buffer: *mut u8, size: usize, format: *const u8, ...) -> i32;
        fn abs(number: i32) -> i32;
    }
    let descr = || Descr::Call { abi: Abi::SysV, ret: None };
    for opcode in [Opcode::Call, Opcode::CondCall] {
        let mut builder = Builder::new();
        let buffer = builder.input(Type::I64);
        let float = builder.input(Type::F64);
        // This leaves 0 in AL, which would say that no register holds a float.
        builder.effect(Opcode::Call, &[(abs as *const () as i64).into(), 0i64.into()], descr());
        let condition = (opcode == Opcode::CondCall).then_some(buffer.into());
        let mut args: Vec<Operand> = condition.into_iter().collect();
        args.push((snprintf as *const () as i64).into());
        args.extend([buffer.into(), Operand::from(64i64)]);
        args.push((c"%g %ld %g %g %g %g %g %g %g %g".as_ptr() as i64).into());
        args.extend([float.into(), Operand::from(-7i64)]);
        args.extend((1..=8).map(|number| Operand::from(f64::from(number) + 0.5)));
        builder.effect(opcode, &args, descr());
        builder.finish(ExitId(0), &[]);
        let mut jit = jit();
        jit.compile_loop(MAIN, "print", &builder.build()).unwrap();
        let mut printed = [0u8; 64];
        run(&jit, MAIN, &[printed.as_mut_ptr() as u64, 0.25f64.to_bits()]);
        let printed = std::ffi::CStr::from_bytes_until_nul(&printed).unwrap();
        assert_eq!(printed, c"0.25 -7 1.5 2.5 3.5 4.5 5.5 6.5 7.5 8.5", "{opcode:?}");
    }
}

/// A variadic Windows function takes each argument from the integer register of its position.
#[test]
#[cfg(target_arch = "x86_64")]
fn a_windows_callee_finds_floats_in_integer_registers_too() {
    extern "win64" fn sum(first: u64, _: u64, third: u64, fourth: u64) -> f64 {
        f64::from_bits(first) + f64::from_bits(third) + f64::from_bits(fourth)
    }
    let text = "[i0, i1]\nf2 = call(@weigh, 0.5, i1, 2.0, 8.0, abi=win64)\nfinish(f2)";
    assert_eq!(Host::new(sum as *const (), text).run(1), (0, vec![10.5f64.to_bits()]));
}

#[test]
#[cfg_attr(not(target_arch = "x86_64"), ignore = "it is about x86-64")]
fn a_conditional_call_that_is_not_made_touches_no_memory() {
    let text = "
        [i0, f1, p2]
        label(i0, f1, p2, descr=top)
        i3 = int_and(i0, 1023)
        cond_call(i3, @weigh, f1, i0, p2)
        i4 = cond_call_value(i3, @weigh, p2, i0)
        i5 = int_add(i0, i4)
        f6 = float_add(f1, f1)
        jump(i5, f6, p2, descr=top)
    ";
    let mut jit = jit();
    let compiled = compile(&mut jit, text);
    for instruction in decode(&jit, &compiled[0], 1) {
        let touches_memory = instruction.op_kinds().any(|kind| kind == OpKind::Memory);
        assert!(!touches_memory || instruction.mnemonic() == Mnemonic::Lea, "{instruction}");
        assert_ne!(instruction.mnemonic(), Mnemonic::Call);
    }
}

/// Registers that were saved in the context would be lost here.
#[test]
fn a_conditional_call_may_run_compiled_code_again() {
    extern "C" fn recurse(host: &Host, n: u64) -> u64 {
        host.run(n).1[0]
    }
    let text = "
        [i0, i1]
        f2 = cast_int_to_float(i1)
        i3 = int_sub(i1, 1)
        i4 = int_is_zero(i3)
        i5 = cond_call_value(i4, @weigh, i0, i3)
        i6 = int_mul(i1, i5)
        finish(i6, i3, f2)
    ";
    let host = Host::new(recurse as *const (), text);
    assert_eq!(host.run(10), (0, vec![3_628_800, 9, 10f64.to_bits()]));
}

#[test]
fn a_called_function_forces_the_frame() {
    extern "C" fn force(host: &Host, token: u64, wanted: u64) -> u64 {
        if wanted != 0 {
            // SAFETY: the run that made the token has called out to here.
            let mut memory = unsafe { HostMemory::new() };
            host.forced.borrow_mut().extend(host.jit.force(&mut memory, token));
        }
        77
    }
    let text = "
        [i0, i1]
        f2 = cast_int_to_float(i1)
        p3 = force_token()
        i4 = call_may_force(@weigh, i0, p3, i1)
        guard_not_forced() [i1, f2, i4]
        finish(i4)
    ";
    let host = Host::new(force as *const (), text);
    assert_eq!(host.run(5), (0, vec![5, 5f64.to_bits(), 77]));
    assert_eq!(host.run(0), (1, vec![77]));
    let forced: Vec<_> =
        host.forced.take().into_iter().map(|read| (read.exit, read.values)).collect();
    assert_eq!(forced, [(ExitId(0), vec![Some(5i64.into()), Some(5f64.into()), None])]);
}

#[test]
fn a_called_function_invalidates_the_running_loop() {
    extern "C" fn invalidate_at_four(host: &Host, count: u64) {
        if count == 4 {
            host.jit.invalidate(MAIN);
        }
    }
    let text = "
        [i0, i1]
        label(i0, i1, descr=top)
        call(@weigh, i0, i1)
        guard_not_invalidated() [i1]
        i2 = int_add(i1, 1)
        i3 = int_lt(i2, 10)
        guard_true(i3) [i2]
        jump(i0, i2, descr=top)
    ";
    let host = Host::new(invalidate_at_four as *const (), text);
    assert_eq!(
        [host.run(5), host.run(0), host.run(5)],
        [(1, vec![10]), (0, vec![4]), (0, vec![5])]
    );
}

#[test]
fn a_called_function_runs_compiled_code_again() {
    extern "C" fn recurse(host: &Host, n: u64) -> u64 {
        host.run(n).1[0]
    }
    let text = "
        [i0, i1]
        guard_true(i1) [1]
        i2 = int_sub(i1, 1)
        i3 = call(@weigh, i0, i2)
        i4 = int_mul(i1, i3)
        guard_always_fails() [i4, i1]
        finish()
    ";
    let host = Host::new(recurse as *const (), text);
    assert_eq!(host.run(10), (1, vec![3_628_800, 10]));
    assert_eq!(host.jit.context(context::FRAME), 0);
}

#[test]
fn the_heap_is_asked_for_the_size_of_each_array() {
    struct Arena([Cell<u64>; 16], Cell<u64>);
    impl Heap for Arena {
        fn allocate(&self, size: u64) -> u64 {
            self.1.set(size);
            self.0.as_ptr() as u64
        }

        fn write_barrier(&self, _: u64) {}
    }
    for (op, size) in [("newstr(N)", 32), ("newunicode(N)", 64), ("new_array(N, descr=i64)", 104)] {
        for length in ["11", "i0"] {
            let mut jit = jit();
            let arena = Arena(Default::default(), Cell::new(0));
            compile(&mut jit, &format!("[i0]\np1 = {}\nfinish(p1)", op.replace('N', length)));
            // SAFETY: the one object fits the arena.
            let left = unsafe { jit.run(MAIN, &[11], &arena) };
            assert_eq!(
                (left.first_bits(), arena.1.get()),
                (arena.0.as_ptr() as u64, size),
                "{op} of {length}"
            );
            assert_eq!(arena.0[layout::LENGTH_OFFSET as usize / 8].get(), 11);
        }
    }
}

#[test]
fn a_collector_moves_an_object_that_the_code_holds() {
    /// Three strings' room: one that moves, its new place, and a fresh one.
    struct Moving<'a>(&'a Jit, [[Cell<u64>; 4]; 3]);
    impl Heap for Moving<'_> {
        fn allocate(&self, _: u64) -> u64 {
            let [old, new, fresh] = &self.1;
            for (from, to) in old.iter().zip(new) {
                to.set(from.replace(u64::MAX));
            }
            // SAFETY: the run has called out.
            let mut memory = unsafe { HostMemory::new() };
            for root in self.0.roots(&memory).unwrap() {
                assert_eq!(memory.read(root), old.as_ptr() as u64);
                memory.write(root, new.as_ptr() as u64);
            }
            fresh.as_ptr() as u64
        }

        fn write_barrier(&self, _: u64) {}
    }
    let mut jit = jit();
    compile(&mut jit, "[]\np0 = newstr(3)\np1 = newstr(16)\ni2 = strlen(p0)\nfinish(p0, p1, i2)");
    let heap = Moving(&jit, Default::default());
    let [old, new, fresh] = heap.1.each_ref().map(|room| room.as_ptr() as u64);
    jit.set_context(context::NURSERY_TOP, old);
    jit.set_context(context::NURSERY_LIMIT, new);
    // SAFETY: each string fits its room.
    let left = unsafe { jit.run(MAIN, &[], &heap) };
    assert_eq!(
        left.values.iter().flatten().map(|value| value.bits).collect::<Vec<_>>(),
        [new, fresh, 3]
    );
}

/// The address fits a displacement and the value fits no immediate, so each takes its own route.
#[test]
#[cfg_attr(not(target_arch = "x86_64"), ignore = "it is about x86-64")]
fn a_wide_constant_is_stored_through_a_32_bit_address() {
    const WIDE: i64 = 0x0123_4567_89ab_cdef;
    // rustix has no name for MAP_32BIT.
    let flags = MapFlags::PRIVATE | MapFlags::from_bits_retain(0x40);
    // SAFETY: the kernel picks the address.
    let page = unsafe {
        mmap_anonymous(std::ptr::null_mut(), 4096, ProtFlags::READ | ProtFlags::WRITE, flags)
    }
    .unwrap();
    assert!(i32::try_from(page as i64).is_ok());
    let mut builder = Builder::new();
    builder.effect(
        Opcode::RawStore,
        &[(page as i64).into(), 8i64.into(), WIDE.into()],
        Descr::Item(Item::I64),
    );
    builder.finish(ExitId(0), &[]);
    let mut jit = jit();
    jit.compile_loop(MAIN, "store", &builder.build()).unwrap();
    run(&jit, MAIN, &[]);
    // SAFETY: the page is ours, and nothing uses it afterwards.
    unsafe {
        assert_eq!(page.cast::<[i64; 3]>().read(), [0, WIDE, 0]);
        munmap(page, 4096).unwrap();
    }
}

#[test]
fn no_mapping_of_the_code_is_writable_and_executable() {
    let mut jit = jit();
    let address = compile(&mut jit, &[COUNT, BRIDGE].concat())[0].address;
    let maps = std::fs::read_to_string("/proc/self/maps").unwrap();
    // The columns are range, permissions, offset, device and inode.
    let mappings: Vec<Vec<&str>> =
        maps.lines().map(|line| line.split_whitespace().collect()).collect();
    let holds_code = |mapping: &&Vec<&str>| {
        let (start, end) = mapping[0].split_once('-').unwrap();
        (u64::from_str_radix(start, 16).unwrap()..u64::from_str_radix(end, 16).unwrap())
            .contains(&address)
    };
    let code = mappings.iter().find(holds_code).unwrap();
    let mut views: Vec<&str> =
        mappings.iter().filter(|view| view[3..5] == code[3..5]).map(|view| &view[1][..3]).collect();
    views.sort_unstable();
    views.dedup();
    assert_eq!((&code[1][..3], views), ("r-x", vec!["r-x", "rw-"]));
}

#[test]
fn ten_thousand_blocks_compile_on_a_small_stack() {
    let compile_and_run = || {
        let mut builder = Builder::new();
        let limit = builder.input(Type::I64);
        let out = builder.new_block();
        let mut count: Operand = 0i64.into();
        // Each block dominates the next, so the dominator tree is as deep as the unit is long.
        for _ in 0..10_000 {
            let next = builder.new_block();
            let more = builder.op(Opcode::IntLt, &[count, limit.into()]);
            builder.branch(more.into(), Edge::new(next, [count]), Edge::new(out, [count]));
            let before = builder.block(next, &[Type::I64])[0];
            count = builder.op(Opcode::IntAdd, &[before.into(), 1i64.into()]).into();
        }
        builder.goto(Edge::new(out, [count]));
        let result = builder.block(out, &[Type::I64])[0];
        builder.finish(ExitId(0), &[result.into()]);
        let mut jit = jit();
        jit.compile_loop(MAIN, "chain", &builder.build()).unwrap();
        [0, 4321, 20_000].map(|limit| run(&jit, MAIN, &[limit]).first_bits())
    };
    let thread = std::thread::Builder::new().stack_size(256 << 10).spawn(compile_and_run).unwrap();
    assert_eq!(thread.join().unwrap(), [0, 4321, 10_000]);
}
