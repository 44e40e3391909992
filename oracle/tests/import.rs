//! `import pypy`, on logs of the programs in `fixtures/pypy` and on small ones written here.

mod common;

use std::fs;
use std::path::Path;

use common::{Ran, sidexit};
use serde_json::{Value, json};
use tempfile::TempDir;

const PROGRAMS: [&str; 4] = ["ledger", "paths", "springs", "tally"];

fn fixture(name: &str) -> String {
    fs::read_to_string(
        Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("tests/fixtures/pypy/{name}.log")),
    )
    .unwrap()
}

struct Imported {
    dir: TempDir,
    ran: Ran,
}

fn import(log: impl AsRef<[u8]>) -> Imported {
    let dir = tempfile::tempdir().unwrap();
    fs::write(dir.path().join("run.log"), log).unwrap();
    Imported { ran: sidexit(dir.path(), "import pypy run.log --out cases --json"), dir }
}

impl Imported {
    fn count(&self, key: &str) -> u64 {
        self.ran.json()[key].as_u64().unwrap()
    }

    fn case(&self, name: &str) -> String {
        fs::read_to_string(self.dir.path().join(format!("cases/run-{name}.trace"))).unwrap()
    }

    fn reasons(&self) -> Vec<String> {
        let told = |unit: &Value| {
            format!("{}: {}", unit["unit"].as_str().unwrap(), unit["why"].as_str().unwrap())
        };
        self.ran.json()["skipped"].as_array().unwrap().iter().map(told).collect()
    }

    /// The exits that the runs leave by. All three witnesses must agree on them.
    fn exits(&self) -> Vec<String> {
        let replayed = sidexit(self.dir.path(), "run cases --json");
        assert_eq!(replayed.status, 0, "{}{}", replayed.out, replayed.err);
        let cases = replayed.json()["cases"].as_array().unwrap().clone();
        let exit = |run: &Value| {
            assert_eq!(run["witnesses"], json!(["interpreter", "native", "unicorn"]));
            run["exit"].as_str().unwrap().to_string()
        };
        cases.iter().flat_map(|case| case["runs"].as_array().unwrap()).map(exit).collect()
    }

    fn assert_wholly_reached(&self) {
        assert_eq!(self.reasons(), [""; 0]);
        assert_eq!(self.count("ops_reached"), self.count("ops"), "{}", self.case("loop1"));
        assert!(!self.exits().is_empty());
    }
}

fn a_loop(number: u32, body: &str) -> String {
    let header = format!("# Loop {number} (f) : loop with 9 ops");
    format!("[1a] {{jit-log-opt-loop\n{header}\n{body}\n[1b] jit-log-opt-loop}}\n")
}

fn a_bridge(guard: &str, body: &str) -> String {
    let header = format!("# bridge out of Guard {guard} with 9 ops");
    format!("[2a] {{jit-log-opt-bridge\n{header}\n{body}\n[2b] jit-log-opt-bridge}}\n")
}

const COUNT: &str = "[i0, p1]
+10: label(i0, p1, descr=TargetToken(77))
debug_merge_point(0, 0, 'count;#4 LOAD_FAST')
+14: i2 = int_add(i0, 1)
+18: i3 = int_lt(i2, 1000)
+22: guard_true(i3, descr=<Guard0xa0>) [p1, None, i2]
+28: jump(i2, p1, descr=TargetToken(77))
+30: --end of the loop--";

const DONE: &str =
    "[p0, i1]\ni2 = int_mul(i1, 3)\nfinish(i2, descr=<DoneWithThisFrameDescrInt object at 0x7f>)";

#[test]
fn another_log_of_the_same_name_overwrites_no_case() {
    let imported = import(a_loop(1, COUNT));
    let dir = imported.dir.path();
    let first = imported.case("loop1");
    let again = || sidexit(dir, "import pypy run.log --out cases --json").json()["cases"].clone();
    assert_eq!(again(), json!(["cases/run-loop1.trace"]));

    fs::write(dir.join("run.log"), a_loop(1, DONE)).unwrap();
    assert_eq!([again(), again()], [0; 2].map(|_| json!(["cases/run-loop1-2.trace"])));
    assert_eq!(imported.case("loop1"), first);
    assert_ne!(imported.case("loop1-2"), first);
}

#[test]
fn real_logs_import_whole_and_run_deep() {
    for name in PROGRAMS {
        let log = fixture(name);
        let imported = import(&log);
        assert_eq!((imported.ran.status, imported.reasons()), (0, vec![]), "{name}");
        assert_eq!(imported.count("units_imported"), log.matches("] {jit-log-opt-").count() as u64);
        let is_op = |line: &&str| line.ends_with([')', ']']) && !line.starts_with(['[', '#']);
        let ops =
            log.lines().filter(is_op).filter(|line| !line.starts_with("debug_merge_point")).count()
                as u64;
        assert_eq!(imported.count("ops"), ops, "{name}");
        assert!(10 * imported.count("ops_reached") >= 8 * ops, "{name}: {}", imported.ran.out);
        assert!(!imported.exits().is_empty());
    }
}

#[test]
fn no_guard_is_dropped() {
    for name in PROGRAMS {
        let log = fixture(name);
        let imported = import(&log);
        let paths = imported.ran.json()["cases"].as_array().unwrap().clone();
        let read = |path: &Value| {
            fs::read_to_string(imported.dir.path().join(path.as_str().unwrap())).unwrap()
        };
        let cases: String = paths.iter().map(read).collect();
        for address in log.split("<Guard0x").skip(1).map(|rest| rest.split_once('>').unwrap().0) {
            assert!(cases.contains(&format!("descr=g{address})")), "{name}: {address}");
        }
    }
}

#[test]
fn a_bridge_is_entered_past_a_hole_and_an_endless_loop_is_bounded() {
    let endless = "[i0]
        label(i0, descr=TargetToken(5))
        i1 = int_add(i0, 1)
        jump(i1, descr=TargetToken(5))";
    let imported = import(a_loop(1, COUNT) + &a_bridge("0xa0", DONE) + &a_loop(2, endless));
    imported.assert_wholly_reached();
    let case = imported.case("loop1");
    assert!(
        case.contains("guard_true(i3, descr=ga0) [p1, None, i2]\n")
            && case.contains("bridge ga0 [p0, i1]\n")
    );
    assert!(
        case.contains("# count;#4 LOAD_FAST\ni2 = int_add(i0, 1)\n") && !case.contains("loop2")
    );
}

#[test]
fn a_path_that_only_a_later_lap_takes_is_reached() {
    let body = "[]
        i0 = same_as_i(0)
        label(i0, descr=TargetToken(5))
        i1 = int_add(i0, 1)
        i2 = int_ge(i1, 4)
        guard_true(i2, descr=<Guard0x10>) [i1]
        finish(i1, descr=<Done>)";
    import(a_loop(1, body) + &a_bridge("0x10", "[i0]\njump(i0, descr=TargetToken(5))"))
        .assert_wholly_reached();
}

#[test]
fn a_bridge_is_entered_though_no_run_gets_to_the_end_of_its_loop_at_once() {
    let body = "[i0, i1]
        guard_true(i0, descr=<Guard0x10>) [i1]
        i2 = same_as_i(0)
        label(i2, descr=TargetToken(5))
        guard_true(i2, descr=<Guard0x18>) []
        finish(i2, descr=<Done>)";
    let again = a_bridge("0x18", "[]\njump(1, descr=TargetToken(5))");
    import(a_loop(1, body) + &a_bridge("0x10", "[i0]\nfinish(i0, descr=<Done>)") + &again)
        .assert_wholly_reached();
}

#[test]
fn the_bridge_of_an_invalidated_guard_is_entered_past_an_earlier_one() {
    let body = "[p0, i1]
        guard_not_invalidated(descr=<Guard0x10>) []
        guard_not_invalidated(descr=<Guard0x18>) [p0, i1]
        finish(i1, descr=<Done>)";
    let imported = import(a_loop(1, body) + &a_bridge("0x18", DONE));
    imported.assert_wholly_reached();
    assert_eq!(imported.case("loop1").matches("guard_not_invalidated(").count(), 2);
}

#[test]
fn a_float_guard_on_a_converted_integer_goes_both_ways() {
    let body = "[i0]
        f1 = cast_int_to_float(i0)
        f2 = float_truediv(f1, 70.000000)
        f3 = float_mul(f2, f2)
        i4 = float_gt(f3, 7.000000)
        guard_true(i4, descr=<Guard0x10>) [f3]
        finish(f3, descr=<Done>)";
    let imported = import(a_loop(1, body));
    imported.assert_wholly_reached();
    assert!(imported.exits().contains(&"g10".into()));
}

#[test]
fn guards_without_a_bridge_are_made_to_fail() {
    assert!(import(a_loop(1, COUNT)).exits().contains(&"ga0".into()));
}

#[test]
fn a_case_holds_what_it_jumps_to_and_calls() {
    let jumps = "[i0]\njump(i0, ConstPtr(null), descr=TargetToken(77))";
    let calls =
        "[i0]\ni1 = call_assembler_i(i0, descr=<Loop2>)\nguard_not_forced(descr=<Guard0xb0>) [i1]
                 guard_value(i1, 41, descr=<Guard0xb8>) []\nfinish(descr=<Done>)";
    let imported =
        import(a_loop(1, COUNT) + &a_bridge("0xa0", DONE) + &a_loop(2, jumps) + &a_loop(3, calls));
    imported.assert_wholly_reached();
    let case = imported.case("loop3");
    assert!(
        ["loop loop1 ", "loop loop2 ", "call_assembler(i0, descr=loop2)"]
            .iter()
            .all(|part| case.contains(part))
    );
    assert!(!case.contains("bridge "));
}

#[test]
fn a_heap_is_made_for_classes_constants_lengths_and_calls() {
    let body = "[p0, p1]
        guard_nonnull_class(p0, ConstClass(W_List), descr=<Guard0x10>) [p0]
        p2 = getfield_gc_r(p0, descr=<FieldP a.W_List.inst_items 24>)
        i3 = getfield_gc_i(p0, descr=<FieldS a.W_List.inst_at 8 pure>)
        i4 = int_gt(i3, 40)
        guard_true(i4, descr=<Guard0x18>) [p0]
        p5 = getarrayitem_gc_r(p2, i3, descr=<ArrayP 8>)
        guard_value(p5, ConstPtr(ptr6), descr=<Guard0x20>) [p5]
        i7 = instance_ptr_eq(p5, p1)
        guard_true(i7, descr=<Guard0x28>) []
        p8 = call_r(ConstClass(look_up), p1, 2.500000, descr=<Callr 8 rf EF=5>)
        guard_no_exception(descr=<Guard0x30>) [p8]
        guard_class(p8, 140000, descr=<Guard0x38>) [p8]
        guard_subclass(p8, 140080, descr=<Guard0x40>) [p8]
        p9 = getfield_gc_r(p8, descr=<FieldP dicttable.entries 48>)
        f10 = getinteriorfield_gc_f(p9, 3, descr=<InteriorFieldDescr <FieldF entry.value 8>>)
        i11 = float_lt(f10, -7.000000)
        guard_true(i11, descr=<Guard0x48>) [f10]
        finish(p8, descr=<Done>)";
    let catches = "[p0]\ni1 = save_exc_class()\np2 = save_exception()\nrestore_exception(i1, p2)
        p3 = guard_exception(ConstClass(KeyError), descr=<Guard0x50>) []\nfinish(p3, descr=<Exit>)";
    let imported = import(a_loop(1, body) + &a_bridge("0x30", catches));
    imported.assert_wholly_reached();
    assert!(imported.case("loop1").contains("struct W_List {at: i64, unused16: i64, items: ref}"));
}

#[test]
fn raw_memory_and_packed_bytes_are_mapped() {
    let body = "[i0, i1, p2]
        i3 = getfield_raw_i(139000000, descr=<FieldS ticker.c_value 0>)
        guard_value(i3, -9, descr=<Guard0x10>) []
        check_memory_error(i0)
        i4 = getarrayitem_raw_i(i0, i1, descr=<ArrayU 4>)
        f5 = cast_singlefloat_to_float(i4)
        i6 = cast_float_to_singlefloat(f5)
        setarrayitem_raw(i0, 2, i6, descr=<ArrayU 4>)
        i7 = strhash(p2)
        i8 = cond_call_value_i(i7, ConstClass(hash), p2, descr=<Calli 8 r EF=5>)
        i9 = gc_load_indexed_i(p2, i1, 1, 24, -2)
        guard_value(i9, -300, descr=<Guard0x18>) [i8]
        i10 = call_release_gil_i(0, i0, i9, descr=<Calli 1 i EF=7>)
        guard_not_forced(descr=<Guard0x20>) [i10]
        guard_not_forced_2(descr=<Guard0x28>) [p2]
        finish(i10, descr=<Done>)";
    import(a_loop(1, body)).assert_wholly_reached();
}

#[test]
fn what_a_callee_writes_is_made_up_too() {
    let body = "[]
        p0 = new(descr=<SizeDescr 24>)
        call_n(ConstClass(fill), p0, descr=<Callv 0 r EF=5>)
        p1 = getfield_gc_r(p0, descr=<FieldP builder.buffer 16>)
        i2 = strlen(p1)
        guard_value(i2, 3, descr=<Guard0x10>) []
        p3 = new_array_clear(0, descr=<ArrayP 8>)
        setfield_gc(p0, p3, descr=<FieldP builder.pieces 8>)
        cond_call(1, ConstClass(grow), p0, descr=<Callv 0 r EF=5>)
        p4 = getfield_gc_r(p0, descr=<FieldP builder.pieces 8>)
        setarrayitem_gc(p4, 0, p1, descr=<ArrayP 8>)
        finish(p1, descr=<Done>)";
    import(a_loop(1, body)).assert_wholly_reached();
}

#[test]
fn other_sections_and_any_text_in_a_merge_point_change_nothing() {
    let clean = a_loop(1, COUNT) + &a_bridge("0xa0", DONE);
    let ops = |log: &[u8]| {
        let case = import(log).case("loop1");
        case.lines().filter(|line| !line.starts_with('#')).map(String::from).collect::<Vec<_>>()
    };
    let unoptimized = a_loop(1, "[i0]\nnonsense(i0)").replace("opt-loop", "noopt");
    let variants = [
        format!(
            "output\n[9] {{jit-tracing\n{unoptimized}{clean}[9] jit-tracing}}\n\
             [a] {{gc-minor\n[b] gc-minor}}\n"
        ),
        clean.replace(
            "+14:",
            "[c] {gc-minor\nminor collect, total memory used: 7\n[d] gc-minor}\n+14:",
        ),
        clean.replace("count;#4", "a) [i9], descr=<'x'>\nfinish()\n\u{1b} [f] {jit-log-opt-loop'"),
        clean.replace("(f)", "(re [a\nb]"),
        format!("\u{feff}{}", clean.replace('\n', "\r\n\r\n\t").trim_end()),
        clean.replace('\n', "\r"),
    ];
    let expected = ops(clean.as_bytes());
    for log in variants {
        assert_eq!(ops(log.as_bytes()), expected, "{log}");
    }
    let (before, after) = clean.split_once("count;").unwrap();
    assert_eq!(ops(&[before.as_bytes(), b"caf\xe9", after.as_bytes()].concat()), expected);
}

/// Changes the line with this number.
type Capture = fn(usize, &str) -> String;

#[test]
fn a_log_imports_the_same_however_it_was_captured() {
    let captures: [Capture; 9] = [
        |_, line| match line.starts_with('[') && line.contains("jit-log") {
            true => format!("\x1b[1m\x1b[31m{line}\r\n\x1b[0m"),
            false => format!("{line}\r\r\n"),
        },
        |n, line| format!("Feb {:2} 09:15:{:02} {line}\n", n / 20, n % 60),
        |n, line| format!("2031-02-03T09:15:{:02}.{n}Z {line}\n", n % 60),
        |n, line| format!("[{:8.3}] {line}\n", n as f64 / 7.0),
        |n, line| format!("Feb 03 09:15:{:02} host pypy3[71]: {line}\n", n % 60),
        |n, line| format!("\x1b[36mweb-1  |\x1b[0m {n}|{line}\n"),
        |_, line| format!("#7\u{a0}{line}\n"),
        |n, line| format!("{n}:{line}\n{n}:\n"),
        // The program's own output need not end its line.
        |n, line| format!("{}{line}\n", if n == 0 { "### 50% [ok]" } else { "" }),
    ];
    let log = fixture("tally");
    let expected = import(&log).case("loop1");
    for capture in captures {
        let captured: String = log.lines().enumerate().map(|(n, line)| capture(n, line)).collect();
        let imported = import(&captured);
        assert_eq!(imported.reasons(), [""; 0], "{}", &captured[..300]);
        assert!(imported.case("loop1") == expected, "{}", &captured[..300]);
    }
}

#[test]
fn a_line_without_the_others_prefix_is_read_whole() {
    let log = a_loop(1, COUNT);
    let stamp = |line: &str| if line.contains("int_add") { "" } else { "09:15:00 " };
    let stamped: String = log.lines().map(|line| format!("{}{line}\n", stamp(line))).collect();
    assert_eq!(import(stamped).case("loop1"), import(log).case("loop1"));
}

#[test]
fn the_log_of_a_32_bit_pypy_is_refused_whole() {
    for sign in [
        "p9 = getarrayitem_gc_r(p1, 0, descr=<ArrayP 4>)",
        "p9 = getfield_gc_r(p1, descr=<FieldP a.Frame.inst_code 28 pure>)",
        "p9 = getinteriorfield_gc_r(p1, 0, descr=<InteriorFieldDescr <FieldP entry.value 4>>)",
        "p9 = call_r(ConstClass(make), descr=<Callr 4 EF=5>)",
    ] {
        let log = a_loop(1, COUNT) + &a_loop(2, &format!("[p1]\n{sign}\nfinish(p9, descr=<Done>)"));
        let imported = import(&log);
        assert_eq!((imported.ran.status, imported.count("units_imported")), (2, 0));
        let message = "run.log:15:1: skipped 2 units: the log is of a 32-bit PyPy";
        common::assert_holds(&imported.ran.err, &[message]);
        // Narrow integers, and the program's own text, are no such sign.
        let quoted =
            format!("debug_merge_point(0, 0, '{sign}')\ni9 = call_i(7, descr=<Calli 4 EF=5>)");
        import(a_loop(1, &COUNT.replace("+14:", &format!("{quoted}\n+14:"))))
            .assert_wholly_reached();
    }
}

#[test]
fn jit_debug_becomes_a_comment() {
    let debug = "jit_debug('at (3). descr=[x]', -1, box)";
    let imported = import(a_loop(1, &COUNT.replace("+18:", &format!("{debug}\n+18:"))));
    imported.assert_wholly_reached();
    assert_eq!(imported.count("ops"), 5);
    common::assert_holds(&imported.case("loop1"), &[&format!("# {debug}\ni3 = int_lt(")]);
}

#[test]
fn a_log_of_times_alone_names_the_setting() {
    let imported = import("[1a] {jit-log-opt-loop\n[1b] jit-log-opt-loop}\n");
    assert_eq!(imported.ran.status, 2);
    common::assert_holds(&imported.ran.err, &["it is empty", "PYPYLOG=jit-log-opt:FILE"]);
}

#[test]
fn a_cut_log_gives_its_whole_units_and_names_the_rest() {
    let log = a_loop(1, COUNT) + &a_bridge("0xa0", DONE);
    let imported = import(&log[..log.find("int_mul").unwrap()]);
    assert_eq!(
        (imported.ran.status, imported.count("units"), imported.count("units_imported")),
        (0, 2, 1)
    );
    assert_eq!(
        imported.reasons(),
        ["bridge out of guard 0xa0: the log is cut off in the middle of it"]
    );
    assert!(!imported.exits().is_empty());
}

#[test]
fn a_flawed_unit_is_skipped_with_its_reason_and_so_is_what_needs_it() {
    let flaws = [
        ("int_add(", "vec_int_add(", "no op is named `vec_int_add`"),
        ("int_lt(i2,", "int_lt(i8,", "i8 is not in scope"),
        ("int_lt(i2,", "int_lt(p1,", "the operands or the result do not suit int_lt"),
        ("int_add(", "int_add_ovf(", "int_lt does not belong behind the op before it"),
        ("jump(i2, p1", "jump(i2", "a jump or a call passes other values than its target takes"),
    ];
    for (old, new, reason) in flaws {
        let imported = import(
            a_loop(1, &COUNT.replace(old, new)) + &a_bridge("0xa0", DONE) + &a_loop(2, DONE),
        );
        let orphan = "bridge out of guard 0xa0: its guard is in no imported unit";
        assert_eq!(imported.reasons(), [&format!("loop 1: {reason}"), orphan]);
        assert_eq!((imported.ran.status, imported.count("units_imported")), (0, 1));
    }
}

#[test]
fn an_address_that_is_used_again_means_its_latest_guard() {
    let imported = import((a_loop(1, COUNT) + &a_bridge("0xa0", DONE)).repeat(2));
    imported.assert_wholly_reached();
    assert_eq!(imported.case("loop1"), imported.case("loop1_2"));
}

#[test]
fn a_file_with_no_trace_names_the_setting() {
    for log in ["", "print(1)\n", "[1] {jit-summary\nTracing: 3\n[2] jit-summary}\n"] {
        let ran = import(log).ran;
        assert!(
            ran.status == 2
                && ran.err.contains("run.log:1:1")
                && ran.err.contains("PYPYLOG=jit-log-opt:"),
            "{}",
            ran.err
        );
    }
    assert_eq!(import(a_loop(1, "[]\nnonsense()")).ran.status, 2);
}

#[test]
fn damaged_logs_never_panic() {
    let log = fixture("tally");
    let mut rng = fastrand::Rng::with_seed(1);
    let words: Vec<&str> = log.split_inclusive([' ', '(', '\n']).take(4000).collect();
    for _ in 0..300 {
        let mut damaged = words.clone();
        let at = rng.usize(..words.len());
        damaged[at] = words[rng.usize(..words.len())];
        sidexit::fuzzing::pypy_log(damaged.concat().as_bytes());
    }
}
