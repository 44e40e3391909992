//! The commands that work on case files, as a script sees them.

mod common;

use std::fs;

use common::{assert_holds, command, expect, finish};
use serde_json::json;
use sidexit::backend::case::Case;
use sidexit::backend::faults::CATALOGUE;
use sidexit::{Config, Harness};
use tempfile::TempDir;

const COUNT: &str = "\
loop count [i0]
label(i0, descr=top)
i1 = int_add(i0, 1)  # step
i2 = int_le(i1, 9)
guard_true(i2, descr=g1) [i1]
jump(i1, descr=top)

run count(2) => g1 [10]

bridge g1 [i1]
i3 = int_le(i1, 19)
guard_true(i3, descr=g2) [i1]
jump(i1, descr=top)

run count(2) => g2 [20]
";

/// Goes wrong on line 5 under `cdq-for-cqo`, which takes bit 31 for the sign.
const DIVIDE: &str = "\
# A wide dividend.
loop divide [i0, i1]
i2 = int_add(i0, 1)
i3 = int_xor(i1, 5)
i4 = int_div(i2, i1)
i5 = int_mul(i3, i3)
finish(i4, i5, descr=done)
run divide(0x1ffffffffe, -2)
";

const NULL_LOAD: &str = "\
struct Point {x: i64}
loop load [p0]
  i1 = getfield_gc(p0, descr=Point.x)
  finish(i1)
run load(null)
";

const WIDE: &str = "\
loop wide [v0: i16x4, v1: i128]
v2: i16x4 = int_add_sat(v0, <1, -2, 3, 0x7fff>)
v3: i128 = int_mul(v1, v1)
v4: i1 = int_lt(v1, 0)
finish(v2, v3, v4, descr=done)
run wide(<5, 1, -9, 9>, -0x100000000)
";

fn folder() -> TempDir {
    let dir = TempDir::new().unwrap();
    let unmet = COUNT.replace("[20]", "[21]");
    for (name, text) in
        [("count", COUNT), ("divide", DIVIDE), ("null", NULL_LOAD), ("unmet", &unmet)]
    {
        fs::write(dir.path().join(format!("{name}.trace")), text).unwrap();
    }
    dir
}

fn read(dir: &TempDir, name: &str) -> String {
    fs::read_to_string(dir.path().join(name)).unwrap()
}

#[test]
fn run_gives_each_exit_its_values_and_its_witnesses() {
    let case = &expect(&folder(), "run count.trace --json", 0).json()["cases"][0];
    let witnesses = ["interpreter", "native", "unicorn"];
    let run = |exit, value| json!({ "exit": exit, "values": [value], "witnesses": witnesses });
    assert_eq!(case["path"], "count.trace");
    assert_eq!(case["status"], "ok");
    assert_eq!(case["runs"], json!([run("g1", "10"), run("g2", "20")]));
}

#[test]
fn run_ends_with_1_on_a_divergence_or_an_unmet_expectation() {
    let dir = folder();
    assert_holds(
        &expect(&dir, "run unmet.trace", 1).out,
        &["unmet.trace:15:1: expected g2 [21]", "g2 [20]"],
    );
    assert_holds(
        &expect(&dir, "run divide.trace --fault cdq-for-cqo", 1).out,
        &["finding  divide.trace:8:1: "],
    );
    expect(&dir, "run divide.trace", 0);
}

#[test]
fn a_fault_that_cannot_act_on_a_case_gets_a_warning() {
    let dir = folder();
    for (flags, absence) in [
        ("--fault cdq-for-cqo --target aarch64", "cdq-for-cqo is not in the code for aarch64"),
        ("--fault bitmask-rotation", "bitmask-rotation is not in the code for x86_64"),
        (
            "--fault scratch-shared --option allocator=ion",
            "scratch-shared is in the allocator linear_scan alone",
        ),
    ] {
        for (command, status) in [("run", 0), ("explain", 0), ("show --stage asm", 0), ("min", 2)] {
            let warning = format!("warning: divide.trace: the fault {absence}");
            assert_holds(
                &expect(&dir, &format!("{command} divide.trace {flags}"), status).err,
                &[&warning],
            );
        }
    }
    assert_eq!(expect(&dir, "run count.trace --fault cdq-for-cqo", 0).err, "");
}

#[test]
fn run_walks_a_folder_to_its_end_and_gives_the_worst_status() {
    let dir = folder();
    fs::create_dir(dir.path().join("sub")).unwrap();
    fs::write(dir.path().join("sub/deep.trace"), COUNT).unwrap();
    fs::write(dir.path().join("notes.txt"), "no case").unwrap();
    let json = expect(&dir, "run . --fault cdq-for-cqo --json", 2).json();
    let seen: Vec<_> = json["cases"]
        .as_array()
        .unwrap()
        .iter()
        .map(|case| [&case["path"], &case["status"]])
        .collect();
    let expected = [
        ["./count.trace", "ok"],
        ["./divide.trace", "finding"],
        ["./null.trace", "invalid"],
        ["./sub/deep.trace", "ok"],
        ["./unmet.trace", "finding"],
    ];
    assert_eq!(json!(seen), json!(expected));
}

#[test]
fn an_invalid_case_is_bad_input_and_never_a_finding() {
    let dir = folder();
    for command in ["run", "min", "explain", "promote"] {
        let ran = expect(&dir, &format!("{command} null.trace"), 2);
        assert_holds(&ran.err, &["null.trace:3:3: the case is invalid", "null"]);
    }
    assert_holds(
        &expect(&dir, "run count.trace --max-steps 5", 2).err,
        &["count.trace:", "--max-steps"],
    );
}

#[test]
fn bad_usage_ends_with_2_and_names_the_cause() {
    let dir = folder();
    fs::create_dir(dir.path().join("empty")).unwrap();
    for (args, cause) in [
        ("", "Usage"),
        ("run", "PATHS"),
        ("run absent.trace", "cannot read absent.trace"),
        ("run empty", "empty holds no .trace file"),
        ("run count.trace --fault absent", "sidexit faults"),
        ("run count.trace --target vax", "x86_64"),
        ("show count.trace --stage link", "select"),
        ("gen --seed 1 --ops 0", "--ops"),
        ("fuzz --shard 2/2", "K/N"),
        ("fuzz --jobs 0", "--jobs"),
        ("fuzz --cases 1 --fault scratch-shared --option allocator=ion", "linear_scan"),
        ("fuzz --time nan", "seconds"),
        ("report empty", "empty is no campaign folder"),
    ] {
        assert_holds(&expect(&dir, args, 2).err, &[cause]);
    }
    assert_holds(
        expect(&dir, "explain absent.trace --json", 2).json()["error"].as_str().unwrap(),
        &["absent.trace"],
    );
    assert_holds(
        expect(&dir, "fuzz --json --shard 2/2", 2).json()["error"].as_str().unwrap(),
        &["K/N"],
    );
}

#[test]
fn unreadable_text_is_refused_with_its_place_by_every_command() {
    let dir = folder();
    let inputs: [(&[u8], &str, &str); 10] = [
        (b"[i0]\ni1 = int_frob(i0)\nfinish(i1)\n", "2:6", "int_frob"),
        (b"[i0]\ni1 = int_add(i0, i7)\nfinish(i1)\n", "2:18", "i7 is not defined"),
        (b"[i0]\ni1 = int_add(i0,", "2:17", "expected an operand"),
        (b"[i0]\ni1 = int_add(i0, 1)\n", "2:1", "the unit ends without"),
        (b"", "1:1", "no steps"),
        (b"version 3\n", "1:9", "version `3`"),
        (b"[i0]\n# \xc3\xa9 caf\xe9\n", "2:8", "not UTF-8"),
        (b"[i0]\r\n\r# caf\xe9\r", "3:6", "not UTF-8"),
        (b"\xef\xbb\xbf# caf\xe9\n", "1:6", "not UTF-8"),
        (b"\xff\xfe[\0i\0", "1:1", "not UTF-8"),
    ];
    for (bytes, place, cause) in inputs {
        fs::write(dir.path().join("bad.trace"), bytes).unwrap();
        for command in ["run", "min", "show --stage ir", "explain", "promote"] {
            let ran = expect(&dir, &format!("{command} bad.trace"), 2);
            assert_holds(&ran.err, &[&format!("error: bad.trace:{place}: "), cause]);
        }
    }
}

#[test]
fn a_file_cut_anywhere_is_a_shorter_case_or_an_error_with_a_place() {
    let dir = TempDir::new().unwrap();
    for length in 0..COUNT.len() {
        fs::write(dir.path().join(format!("{length}.trace")), &COUNT[..length]).unwrap();
    }
    let json = expect(&dir, "run . --json", 2).json();
    let cases = json["cases"].as_array().unwrap();
    assert_eq!(cases.len(), COUNT.len());
    for case in cases.iter().filter(|case| case["status"] != "ok") {
        assert_eq!(case["status"], "invalid", "{case}");
        let parts: Vec<&str> = case["message"].as_str().unwrap().split(':').collect();
        assert_eq!(parts[0], case["path"]);
        assert!(
            parts[1..3].iter().all(|number| number.parse::<u32>().is_ok_and(|number| number > 0)),
            "{case}"
        );
    }
}

#[test]
fn a_file_may_hold_32_mib_and_no_more() {
    let dir = folder();
    let text = format!("{COUNT}#{}", "x".repeat((32 << 20) - COUNT.len() - 1));
    fs::write(dir.path().join("big.trace"), &text).unwrap();
    expect(&dir, "run big.trace", 0);
    fs::write(dir.path().join("big.trace"), text + "x").unwrap();
    assert_holds(&expect(&dir, "run big.trace", 2).err, &["big.trace:1:1: ", "32 MiB"]);
}

#[test]
fn a_unit_may_hold_250_000_ops_and_no_more() {
    let dir = folder();
    let unit = |ops: usize| format!("[p0]\n{}finish()\n", "keepalive(p0)\n".repeat(ops - 1));
    fs::write(dir.path().join("long.trace"), unit(250_000)).unwrap();
    expect(&dir, "run long.trace", 0);
    fs::write(dir.path().join("long.trace"), unit(250_001)).unwrap();
    assert_holds(&expect(&dir, "run long.trace", 2).err, &["long.trace:250002:1: ", "250000 ops"]);
}

#[test]
fn the_way_a_file_was_saved_changes_nothing() {
    let dir = folder();
    let results = || {
        ["run count.trace --json", "show count.trace --stage ir"]
            .map(|args| expect(&dir, args, 0).out)
    };
    let plain = results();
    for text in [
        COUNT.replace('\n', "\r\n"),
        COUNT.replace('\n', "\r"),
        format!("\u{feff}{COUNT}"),
        COUNT.replace(' ', "\t"),
        COUNT.lines().map(|line| format!("  \t{line}  \n\n")).collect(),
        COUNT.trim_end().into(),
    ] {
        fs::write(dir.path().join("count.trace"), &text).unwrap();
        assert_eq!(results(), plain, "{text:?}");
    }
}

#[test]
fn min_writes_a_smaller_case_that_fails_only_with_the_fault() {
    let dir = folder();
    let json = expect(&dir, "min divide.trace --fault cdq-for-cqo --json", 0).json();
    let expected = json!({
        "path": "divide.min.trace",
        "ops": 2,
        "stage": "emit",
        "confirmation": null,
        "interrupted": false,
    });
    assert_eq!(json, expected);
    assert_eq!(Case::parse(&read(&dir, "divide.min.trace")).unwrap().op_count(), 2);
    expect(&dir, "run divide.min.trace --fault cdq-for-cqo", 1);
    expect(&dir, "run divide.min.trace", 0);

    expect(&dir, "min divide.trace --fault cdq-for-cqo -o new/small.trace", 0);
    assert_eq!(read(&dir, "new/small.trace"), read(&dir, "divide.min.trace"));
    assert_eq!(read(&dir, "divide.trace"), DIVIDE);
}

#[test]
fn min_writes_through_a_link_and_into_a_pipe() {
    let dir = folder();
    std::os::unix::fs::symlink("count.trace", dir.path().join("link")).unwrap();
    std::os::unix::fs::symlink("/proc/self/fd/2", dir.path().join("pipe")).unwrap();
    expect(&dir, "min divide.trace --fault cdq-for-cqo -o link", 0);
    assert_holds(&read(&dir, "count.trace"), &["Blame: emit"]);
    assert_holds(
        &expect(&dir, "min divide.trace --fault cdq-for-cqo -o pipe", 0).err,
        &["Blame: emit"],
    );
}

#[test]
fn min_refuses_a_failure_that_depends_on_an_address() {
    let dir = folder();
    fs::write(
        dir.path().join("at.trace"),
        "buffer b 8\n[]\ni1 = int_neg(@b)\nfinish(i1, descr=d)\nrun main() => d [1]",
    )
    .unwrap();
    assert_holds(&expect(&dir, "min at.trace", 2).err, &["at.trace:3:"]);
}

#[test]
fn min_does_not_take_a_broken_case_for_a_libfuzzer_input() {
    let dir = folder();
    fs::write(dir.path().join("BROKEN.TRACE"), "[i0]\ni1 = int_nig(i0)").unwrap();
    let error = expect(&dir, "min BROKEN.TRACE", 2).err;
    assert!(error.contains("BROKEN.TRACE:2:") && !error.contains("libFuzzer"), "{error}");
}

#[test]
fn min_refuses_a_case_that_passes() {
    let dir = folder();
    assert_holds(&expect(&dir, "min divide.trace", 2).err, &["nothing to minimize", "--fault"]);
    assert!(!dir.path().join("divide.min.trace").exists());
}

#[test]
fn min_turns_a_libfuzzer_input_into_a_case() {
    let mut config = Config::default();
    config.faults.push("cdq-for-cqo".into());
    let mut harness = Harness::new(config).unwrap();
    let mut random = fastrand::Rng::with_seed(1);
    let crash = std::iter::repeat_with(|| (0..2000).map(|_| random.u8(..)).collect::<Vec<u8>>())
        .take(5000)
        .find(|bytes| {
            harness.check(&sidexit::fuzzing::case_from(bytes)).verdict.finding().is_some()
        })
        .expect("no input shows the fault");
    let dir = folder();
    fs::write(dir.path().join("crash-1f0c"), &crash).unwrap();

    assert_holds(&expect(&dir, "min crash-1f0c", 2).err, &["as a libFuzzer input"]);
    expect(&dir, "min crash-1f0c --fault cdq-for-cqo", 0);
    let small = Case::parse(&read(&dir, "crash-1f0c.min.trace")).unwrap();
    assert!(small.op_count() < sidexit::fuzzing::case_from(&crash).op_count());
    expect(&dir, "run crash-1f0c.min.trace --fault cdq-for-cqo", 1);
    expect(&dir, "run crash-1f0c.min.trace", 0);
}

#[test]
fn gen_prints_a_case_that_depends_on_the_seed_alone_and_runs() {
    let dir = folder();
    let [first, again, other] =
        [7, 7, 8].map(|seed| expect(&dir, &format!("gen --seed {seed}"), 0).out);
    assert_eq!(first, again);
    assert_ne!(first, other);
    assert_eq!(expect(&dir, "gen --seed 7 --json", 0).json()["text"], first);
    fs::write(dir.path().join("made.trace"), first).unwrap();
    assert_ne!(expect(&dir, "run made.trace --json", 0).json()["cases"][0]["runs"], json!([]));

    let ops = Case::parse(&expect(&dir, "gen --seed 7 --ops 2000", 0).out).unwrap().op_count();
    assert!((1000..4000).contains(&ops), "{ops}");
}

#[test]
fn show_prints_every_unit_at_every_stage() {
    let dir = folder();
    let [ir, select, alloc, asm] = ["ir", "select", "alloc", "asm"].map(|stage| {
        let json = expect(&dir, &format!("show count.trace --stage {stage} --json"), 0).json();
        let units: Vec<_> =
            json["units"].as_array().unwrap().iter().map(|unit| &unit["unit"]).collect();
        assert_eq!(units, ["loop count", "bridge g1"]);
        expect(&dir, &format!("show count.trace --stage {stage}"), 0).out
    });
    assert_holds(&ir, &["loop count [i0]", "i1 = int_add(i0, 1)", "bridge g1 ["]);
    assert_holds(&select, &[":reg", "cmp.i"]);
    assert_holds(&alloc, &["cmp.i"]);
    assert!(!alloc.contains(":reg"), "an operand has no location:\n{alloc}");
    let under_guard =
        asm.split_once("guard_true(i2, descr=g1)").unwrap().1.split_once("jump(").unwrap().0;
    assert_holds(under_guard, &["cmp ", "jg "]);
}

#[test]
fn show_takes_a_fault() {
    let dir = folder();
    assert_holds(&expect(&dir, "show divide.trace --stage asm", 0).out, &[" cqo"]);
    assert_holds(
        &expect(&dir, "show divide.trace --stage asm --fault cdq-for-cqo", 0).out,
        &[" cdq"],
    );
}

#[test]
fn explain_names_the_op_its_instructions_the_registers_and_the_stage() {
    let dir = folder();
    let text = expect(&dir, "explain divide.trace --fault cdq-for-cqo", 1).out;
    assert_holds(
        &text,
        &["in loop divide (line 5):\n  i4 = int_div(i2, i1)", " cdq\n", " idiv ", "Blame: emit"],
    );
    let registers = text.split_once("Unicorn's registers").expect(&text).1;
    assert_holds(registers, &["rax 0000001fffffffff", "rdx 00000000ffffffff"]);

    let json = expect(&dir, "explain divide.trace --fault cdq-for-cqo --json", 1).json();
    assert_eq!(json!([json["status"], json["stage"], json["line"]]), json!(["finding", "emit", 8]));
    assert_holds(&expect(&dir, "explain divide.trace", 0).out, &["all witnesses agree"]);
}

#[test]
fn faults_lists_the_catalogue() {
    let dir = folder();
    let text = expect(&dir, "faults", 0).out;
    let json = expect(&dir, "faults --json", 0).json();
    let faults = json.as_array().unwrap();
    let names = || CATALOGUE.iter().map(|fault| fault.name);
    assert!(faults.iter().map(|fault| fault["name"].as_str().unwrap()).eq(names()));
    assert!(text.lines().map(|line| line.split(' ').next().unwrap()).eq(names()));
    for fault in faults {
        assert!(
            ["select", "alloc", "emit", "osr", "runtime"]
                .contains(&fault["stage"].as_str().unwrap()),
            "{fault}"
        );
        assert!(!fault["about"].as_str().unwrap().is_empty(), "{fault}");
    }
}

#[test]
fn promote_adds_the_results_of_the_interpreter_and_overwrites_no_other_case() {
    let dir = folder();
    assert_eq!(
        expect(&dir, "promote divide.trace --json", 0).json()["path"],
        "regressions/divide.trace"
    );
    let promoted = read(&dir, "regressions/divide.trace");
    assert!(promoted.starts_with("# A wide dividend.\n"), "{promoted}");
    assert_holds(&promoted, &["=> done [-68719476735, 25]"]);
    expect(&dir, "run regressions", 0);
    expect(&dir, "run regressions --fault cdq-for-cqo", 1);

    expect(&dir, "promote divide.trace", 0);
    assert_holds(
        &expect(&dir, "promote count.trace --name divide", 2).err,
        &["holds another case", "--name"],
    );
    assert_holds(&expect(&dir, "promote count.trace --name ../up", 2).err, &["is no file name"]);
    assert_eq!(read(&dir, "regressions/divide.trace"), promoted);
}

#[test]
fn spans_go_to_stderr_and_leave_the_json_whole() {
    let dir = folder();
    let quiet = expect(&dir, "run count.trace --json", 0);
    let loud = finish(command(dir.path(), "run count.trace --json").env("RUST_LOG", "debug"));
    assert_eq!(loud.status, 0);
    assert_eq!(loud.json(), quiet.json());
    assert_holds(
        &loud.err,
        &[":compile{", ":select:", ":allocate:", ":verify:", ":emit:", ":native:", ":unicorn:"],
    );
    assert_eq!(quiet.err, "");
}

#[test]
fn another_target_runs_without_the_cpu_and_says_so() {
    let dir = folder();
    assert_holds(
        &expect(&dir, "run count.trace --target aarch64", 0).out,
        &["interpreter, unicorn; the CPU did not run"],
    );
    assert_holds(
        &expect(&dir, "show count.trace --stage asm --target aarch64", 0).out,
        &["stp x29, x30", "b.gt"],
    );
    let summary =
        expect(&dir, "fuzz --target aarch64 --seed 1 --cases 50 --out arm --json", 0).json();
    assert_eq!(summary["witnesses"], json!({ "interpreter": 50, "native": 0, "unicorn": 50 }));
    assert_holds(
        &expect(&dir, "fuzz --target aarch64 --cases 50 --out arm", 0).out,
        &["The CPU did not run"],
    );
    assert_holds(
        &expect(&dir, "fuzz --cases 50 --out arm", 2).err,
        &["holds a campaign with the options"],
    );
}

#[test]
fn a_target_overrides_the_file_and_its_settings() {
    let dir = folder();
    let generated = |seed| expect(&dir, &format!("gen --seed {seed} --target aarch64"), 0).out;
    let case = (1..20).map(generated).find(|case| case.contains("set registers")).unwrap();
    assert_holds(&case, &["set target aarch64", "set registers x"]);
    fs::write(dir.path().join("arm.trace"), case).unwrap();
    assert_holds(&expect(&dir, "run arm.trace", 0).out, &["the CPU did not run"]);
    assert_holds(
        &expect(&dir, "run arm.trace --target x86_64", 0).out,
        &["interpreter, native, unicorn"],
    );
}

#[test]
fn cranelift_runs_on_three_witnesses_and_shows_its_own_ir() {
    let dir = folder();
    assert_holds(
        &expect(&dir, "run count.trace --subject cranelift", 0).out,
        &["interpreter, native, unicorn"],
    );
    assert_holds(
        &expect(&dir, "show count.trace --subject cranelift --stage select", 0).out,
        &["test compile", "iadd"],
    );
    let out = expect(
        &dir,
        "min unmet.trace --subject cranelift --option opt_level=none -o small.trace",
        0,
    )
    .out;
    assert_holds(
        &read(&dir, "small.trace"),
        &["set subject cranelift", "# set opt_level=none", "# function u0:"],
    );
    assert_holds(&out, &["small.trace"]);
    let summary = expect(
        &dir,
        "fuzz --subject cranelift --option extensions=sse42 --seed 1 --cases 1000 --json",
        0,
    )
    .json();
    assert_eq!(summary["witnesses"]["interpreter"], 1000);
    assert_eq!(summary["witnesses"]["native"], 1000);
    // Unicorn is not trusted with a few instructions, such as `cmpxchg` of 32 bits.
    assert!(summary["witnesses"]["unicorn"].as_u64().unwrap() > 950, "{summary}");
}

#[test]
fn the_subject_none_checks_a_case_on_the_interpreter_alone() {
    let dir = folder();
    let out = expect(&dir, "run count.trace --subject none", 0).out;
    assert_holds(&out, &["(2 runs on interpreter)"]);
    expect(&dir, "run unmet.trace --subject none", 1);
    expect(&dir, "run null.trace --subject none", 2);
    for command in [
        "fuzz --cases 1",
        "gen --seed 1",
        "min unmet.trace",
        "show count.trace --stage ir",
        "explain unmet.trace",
    ] {
        let error = expect(&dir, &format!("{command} --subject none"), 2).err;
        assert_holds(&error, &["only `sidexit run` takes it"]);
    }
}

#[test]
fn wide_values_are_signed_in_json() {
    let dir = folder();
    fs::write(dir.path().join("wide.trace"), WIDE).unwrap();
    let json = expect(&dir, "run wide.trace --subject none --json", 0).json();
    let values = json!(["<6, -1, -6, 32767>", "18446744073709551616", "-1"]);
    let run = json!({ "exit": "done", "values": values, "witnesses": ["interpreter"] });
    assert_eq!(json["cases"][0]["runs"], json!([run]));
}

#[test]
fn a_case_that_its_subject_lacks_names_the_subjects_that_have_it() {
    let dir = folder();
    fs::write(dir.path().join("wide.trace"), WIDE).unwrap();
    for command in ["run", "min", "explain", "show --stage asm"] {
        let error = expect(&dir, &format!("{command} wide.trace"), 2).err;
        assert_holds(&error, &["wide.trace:1:1: ", "the type i16x4; subjects that do: ", "none"]);
    }
}

#[test]
fn a_named_llvm_library_reaches_the_workers_and_is_never_stored() {
    let dir = folder();
    let flags = "--subject llvm --llvm-library libLLVM-14.so.1";
    expect(&dir, &format!("min unmet.trace -o small.trace {flags}"), 0);
    expect(&dir, &format!("fuzz --cases 0 --out c {flags}"), 0);
    assert_holds(&read(&dir, "small.trace"), &["llc-14"]);
    for file in ["small.trace", "c/campaign.json"] {
        assert!(!read(&dir, file).contains("libLLVM"), "{file}");
    }
    let missing = expect(&dir, "run count.trace --subject llvm --llvm-library ./absent.so", 2);
    assert_holds(&missing.err, &["cannot load ./absent.so"]);
}

#[test]
fn check_subject_names_the_llvm_that_it_tests() {
    use std::io::BufRead;

    let dir = folder();
    let mut command =
        common::command(dir.path(), "check-subject --subject llvm --llvm-library libLLVM-14.so.1");
    let mut child = command.stderr(std::process::Stdio::piped()).spawn().unwrap();
    let first_line = std::io::BufReader::new(child.stderr.take().unwrap()).lines().next();
    child.kill().unwrap();
    child.wait().unwrap();
    assert_holds(&first_line.unwrap().unwrap(), &["LLVM 14"]);
}

#[test]
fn what_a_subject_or_a_target_lacks_is_bad_usage() {
    let dir = folder();
    for (args, cause) in [
        ("fuzz --subject gcc", "no subject is named gcc; there are sidexit, cranelift"),
        ("fuzz --subject cranelift --fault stale-flags", "is in the subject sidexit alone"),
        ("fuzz --option allocator=greedy", "has no allocator greedy"),
        ("gen --seed 1 --option speed=high", "has no option speed"),
        ("fuzz --target aarch64 --fault cdq-for-cqo", "is not in the code for aarch64"),
        ("fuzz --target aarch64 --emulate-every 0", "Unicorn must run every case"),
        ("run count.trace --target riscv64", "the subject sidexit does not compile for riscv64"),
        ("fuzz --target riscv64", "the subject sidexit does not compile for riscv64"),
        ("gen --seed 1 --target riscv64", "It takes --target x86_64 or aarch64"),
    ] {
        assert_holds(&expect(&dir, args, 2).err, &[cause]);
    }
    assert!(!dir.path().join("campaigns").exists());
}

#[test]
fn run_prints_results_when_asked() {
    let dir = TempDir::new().unwrap();
    let text =
        "[i0]\ni1 = int_mul(i0, 7)\nfinish(i1, 0.5, descr=done)\nrun main(6)\nrun main(-1)\n";
    std::fs::write(dir.path().join("seven.trace"), text).unwrap();
    let shown = expect(&dir, "run seven.trace --results", 0).out;
    assert_holds(&shown, &["\n  run 1 => done [42, 0.5]\n  run 2 => done [-7, 0.5]\n"]);
    assert!(!expect(&dir, "run seven.trace", 0).out.contains("=>"));
}
