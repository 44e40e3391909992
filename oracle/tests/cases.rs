//! Replays the project's cases on all three witnesses, and checks what makes a case invalid.

use std::path::Path;

use sidexit::backend::Target;
use sidexit::backend::case::{Case, Step};
use sidexit::backend::ir::Abi;
use sidexit::{Config, Harness, Symptom, Verdict};

/// Our back end on each target with each allocator, then Cranelift.
fn configs() -> Vec<Config> {
    let mut configs = Vec::new();
    for &target in Target::ALL {
        for allocator in ["linear_scan", "ion", "fastalloc"] {
            let config = configs.push_mut(Config::default());
            config.target = Some(target);
            config.options.insert("allocator".into(), allocator.into());
        }
    }
    if cfg!(feature = "cranelift") {
        let config = configs.push_mut(Config::default());
        config.target = Some(Target::X86_64);
        config.subject = Some("cranelift".into());
    }
    configs
}

fn suits_cranelift(case: &Case) -> bool {
    !case.steps.iter().any(|step| matches!(step, Step::Osr(_)))
        && !case.to_string().contains(Abi::CalleePops.name())
}

fn replay(folder: &str) {
    let entries = walkdir::WalkDir::new(Path::new(env!("CARGO_MANIFEST_DIR")).join(folder));
    let paths = entries.into_iter().map(|entry| entry.unwrap().into_path());
    let paths: Vec<_> =
        paths.filter(|path| path.extension().is_some_and(|ending| ending == "trace")).collect();
    assert!(!paths.is_empty());
    for config in configs() {
        let mut harness = Harness::new(config.clone()).unwrap();
        for path in &paths {
            let case = Case::parse(&std::fs::read_to_string(path).unwrap())
                .unwrap_or_else(|error| panic!("{}:{error}", path.display()));
            if config.subject.is_none() || suits_cranelift(&case) {
                let report = harness.check(&case);
                assert_eq!(
                    (report.verdict, report.emulated),
                    (Verdict::Agreed, true),
                    "{}: {config:?}",
                    path.display()
                );
                assert_eq!(report.native, config.target == Some(Target::HOST));
            }
        }
    }
}

#[test]
fn regressions() {
    replay("../regressions");
}

#[test]
fn scenarios() {
    replay("tests/cases");
}

/// Once a new release of regalloc2 fails this test, the adapter's workaround can go.
#[test]
fn the_upstream_bug_is_still_there_and_is_worked_around() {
    let path = Path::new(env!("CARGO_MANIFEST_DIR"))
        .join("../upstream/fastalloc-starves-an-early-use.trace");
    let text = std::fs::read_to_string(path).unwrap();
    assert!(verdict(&text).finding().unwrap().message.contains("TooManyLiveRegs"));
    replay("../upstream/fastalloc-starves-an-early-use.trace");
}

/// Their slots lie past the reach of every short offset, from either end of the frame.
#[test]
fn thousands_of_values_are_live_at_once() {
    let numbered = |line: &dyn Fn(usize) -> String| (1..9000).map(line).collect::<String>();
    let made = numbered(&|k| format!("i{k} = int_mul(i0, {k})\n"));
    let summed = numbered(&|k| format!("i{} = int_add(i{}, i{k})\n", 9001 + k, 9000 + k));
    let text = format!(
        "[i0]\n{made}i9001 = same_as(0)\n{summed}finish(i18000, descr=done)\n\
         run main(2) => done [80991000]"
    );
    for &target in Target::ALL {
        assert_eq!(verdict(&format!("set target {target}\n{text}")), Verdict::Agreed);
    }
}

fn verdict(text: &str) -> Verdict {
    Harness::new(Config::default()).unwrap().check(&Case::parse(text).unwrap()).verdict
}

/// The last line of `ops` must be the one that is refused.
#[track_caller]
fn refuses(ops: &str, why: &str) {
    let text = format!(
        "struct A {{x: i64}}\nstruct B: A {{y: f64}}\nobject a A\narray v i16 3\nbuffer b 8\n\
         array r B 2\narray floats f64 2\nstring s 4\nunicode u 4\n\
         function g\nanswers g [1.5]\nloop f []\n{ops}\nfinish()\nrun f()"
    );
    let Verdict::Invalid { line, cause } = verdict(&text) else { panic!("it is accepted") };
    assert!(cause.contains(why), "{cause}");
    assert_eq!(line as usize, 12 + ops.lines().count());
}

#[test]
fn bad_accesses_are_invalid() {
    refuses("i0 = getfield_gc(null, descr=A.x)", "null");
    refuses("f0 = getfield_gc(@a, descr=B.y)", "does not have this field");
    refuses("i0 = getarrayitem_gc(@v, 3, descr=i16)", "index 3 is out of bounds for a length of 3");
    refuses("setarrayitem_gc(@v, -1, 0, descr=i16)", "out of bounds");
    refuses("i0 = getarrayitem_gc(@v, 0, descr=u16)", "of this type");
    refuses("i0 = strlen(@v)", "of this type");
    refuses("i0 = raw_load(@b, 1, descr=i64)", "within one buffer");
    refuses("call(@poke, 0, 0)", "within one buffer");
    refuses("guard_class(@v, A) []", "no struct");
    refuses("guard_subclass(null, A) []", "null");
    refuses("p0 = newstr(-1)", "negative");
    refuses("p0 = newstr(9)\ncopystrcontent(p0, p0, 0, 2, 3)", "overlap");
    refuses("p0 = force_token()\ni0 = getfield_gc(p0, descr=A.x)", "token");
}

#[test]
fn bad_uses_of_the_ops_of_a_vm_are_invalid() {
    refuses(
        "i0 = getinteriorfield_gc(@r, 2, descr=B.x)",
        "index 2 is out of bounds for a length of 2",
    );
    refuses("i0 = getinteriorfield_gc(@r, 0, descr=A.x)", "of this type");
    refuses("setinteriorfield_gc(@a, 0, 1, descr=A.x)", "of this type");
    refuses(
        "i0 = gc_load_indexed(@s, 1, 2, 1, descr=i16)",
        "2 bytes from byte 3 are out of bounds",
    );
    refuses("gc_store_indexed(@v, 0, 7, 8, -1, descr=u8)", "out of bounds");
    refuses("f0 = gc_load_indexed(@floats, 0, 8, 0, descr=f64)", "no array of integers");
    refuses("copyunicodecontent(@u, @u, 0, 1, 2)", "overlap");
    refuses("copyunicodecontent(@s, @u, 0, 0, 1)", "of this type");
    refuses("restore_exception(@v)", "no struct");
    refuses("guard_is_object(null) []", "null");
    refuses("p0 = force_token()\nguard_gc_type(p0, i16) []", "token");
    refuses("i0 = call(@g)", "the function answers");
    refuses("p0 = cond_call_value(null, @g)", "the function answers");
}

#[test]
fn ill_formed_functions_and_scales_are_refused_before_any_run() {
    let declared = "struct A {}\nobject a A\nstring s 8\nfunction g\n";
    for (wrong, why) in [
        ("answers a [1]", "only an external function"),
        ("answers g [raise @s]", "only a fixed struct"),
        ("answers g [@g]", "can only be called"),
        ("[]\ni0 = gc_load_indexed(@s, 0, 3, 0, descr=u8)\nfinish()", "1, 2, 4 or 8"),
        ("[i0]\ni1 = gc_load_indexed(@s, 0, i0, 0, descr=u8)\nfinish()", "1, 2, 4 or 8"),
        ("[]\np0 = gc_load_indexed(@s, 0, 1, 0, descr=ref)\nfinish()", "no references"),
        ("[]\ni0 = cond_call_value(0, @g, ret=i8)\nfinish()", "takes no ret="),
        ("[]\np0 = cond_call_value(null, @weigh)\nfinish()", "gives a number"),
    ] {
        let cause = Case::parse(&format!("{declared}{wrong}")).unwrap_err().cause;
        assert!(cause.contains(why), "{wrong}: {cause}");
    }
}

#[test]
fn the_bits_of_a_made_nan_stay_hidden() {
    for exposing in [
        "i0 = convert_float_bytes_to_longlong(f1)",
        "raw_store(@b, 0, f1, descr=f64)",
        "gc_store_indexed(@u, 0, f1, 1, 0, descr=f64)",
        "guard_value(f1, 1.0) []",
    ] {
        refuses(
            &format!("f0 = float_sqrt(-1.0)\nf1 = float_neg(f0)\n{exposing}"),
            "exposes the bits",
        );
    }
}

#[test]
fn limits_are_met_before_any_code_runs() {
    refuses("p0 = new_array(0x7fffffffffffffff, descr=i64)", "128 MiB");
    refuses("call_assembler(descr=f)", "recursion");
    let Verdict::Invalid { cause, .. } =
        verdict("loop f []\nlabel(descr=top)\njump(descr=top)\nrun f()")
    else {
        panic!("it is accepted")
    };
    assert!(cause.contains("10000000 steps"), "{cause}");
}

#[test]
fn a_recursion_in_large_frames_runs_or_meets_the_limit_of_the_stack() {
    for &target in Target::ALL {
        let deep = |depth: usize| {
            verdict(&format!(
                "set target {target}\nset frame_padding 4200\n\
                 loop f [i0]\nguard_true(i0) [0]\ni1 = int_sub(i0, 1)\n\
                 i2 = call_assembler(i1, descr=f)\nfinish(i2)\nrun f({depth})"
            ))
        };
        assert_eq!(deep(3700), Verdict::Agreed);
        let Verdict::Invalid { line: 8, cause } = deep(4000) else {
            panic!("it is not refused at the run")
        };
        assert!(cause.contains("120 MiB of stack"), "{cause}");
    }
}

#[test]
fn more_labels_than_counters_are_no_finding() {
    let counted = |count: usize| {
        let labels: String = (0..count).map(|k| format!("label(descr=L{k})\n")).collect();
        verdict(&format!("set counters on\n[]\n{labels}finish()\nrun main()"))
    };
    let Verdict::Invalid { cause, .. } = counted(197_000) else { panic!("it is not refused") };
    assert!(cause.contains("counters are used up"), "{cause}");
}

#[test]
fn a_called_loop_must_give_what_is_asked() {
    let text =
        "loop g []\nfinish(1.5)\nloop f []\ni0 = call_assembler(descr=g)\nfinish(i0)\nrun f()";
    assert!(matches!(verdict(text), Verdict::Invalid { line: 4, .. }));
}

#[test]
fn each_kind_of_expectation_can_be_unmet() {
    let run = |expected: &str| {
        verdict(&format!(
            "struct A {{}}\nobject a A\nobject b A\n\
             [i0]\nguard_true(i0, descr=g) [None, 1, nan, @a]\nfinish(descr=done)\n\
             run main(0) => {expected}"
        ))
    };
    assert_eq!(run("g [None, 1, nan, ref]"), Verdict::Agreed);
    assert_eq!(run("g [_, _, nan(0x7ff8000000000000), @a]"), Verdict::Agreed);
    let wrong = [
        "done []",
        "g [None, 1, nan]",
        "g [0, 1, nan, ref]",
        "g [None, 2, nan, ref]",
        "g [None, ref, nan, ref]",
        "g [None, 1, nan(0x7ff8000000000001), ref]",
        "g [None, 1, nan, null]",
        "g [None, 1, nan, @b]",
    ];
    for expected in wrong {
        assert_eq!(
            run(expected).finding().map(|finding| finding.symptom),
            Some(Symptom::UnmetExpectation),
            "{expected}"
        );
    }
}

#[test]
fn a_case_that_is_invalid_later_is_no_finding() {
    let mut config = Config::default();
    config.faults.push("shift-mask-5".into());
    let mut harness = Harness::new(config).unwrap();
    let wrong = "loop f [i0]\ni1 = int_lshift(i0, 40)\nfinish(i1)\nrun f(1)\n";
    assert!(harness.check(&Case::parse(wrong).unwrap()).verdict.finding().is_some());
    let then_invalid =
        Case::parse(&format!("{wrong}loop g []\ni0 = strlen(null)\nfinish()\nrun g()")).unwrap();
    assert!(matches!(harness.check(&then_invalid).verdict, Verdict::Invalid { line: 6, .. }));
}

#[test]
fn units_that_would_blow_up_are_refused() {
    let numbered =
        |count: usize, line: &dyn Fn(usize) -> String| (0..count).map(line).collect::<String>();
    let live = numbered(5000, &|k| format!("p{k} = newstr(1)\n"))
        + "finish("
        + &numbered(5000, &|k| format!("p{k}, "));
    assert!(Case::parse(&format!("[]\n{live})")).unwrap_err().cause.contains("stack maps"));
    let short_lived = numbered(5000, &|k| format!("p{k} = newstr(1)\nkeepalive(p{k})\n"));
    assert_eq!(verdict(&format!("[]\n{short_lived}finish()\nrun main()")), Verdict::Agreed);

    let chain =
        numbered(3000, &|k| format!("block b{k}()\ni{k} = same_as(1)\ngoto b{}()\n", k + 1));
    let all = numbered(3000, &|k| format!("i{k}, "));
    let entered =
        format!("[]\ngoto b0()\n{chain}block b3000()\nfinish({all})\nosr g [] from main at b0");
    assert!(Case::parse(&entered).unwrap_err().cause.contains("carries values"));
}

#[test]
fn an_entry_into_a_very_deep_nest_is_peeled_only_in_part() {
    let depth = 600;
    let heads: String = (0..depth).map(|k| format!("block h{k}()\ngoto h{}()\n", k + 1)).collect();
    let ends: String =
        (0..depth).map(|k| format!("block e{}()\nbranch i0 ? h{k}() : e{k}()\n", k + 1)).collect();
    let text = format!(
        "[i0]\ngoto h0()\n{heads}block h{depth}()\ngoto e{depth}()\n{ends}\
         block e0()\nfinish(7, descr=done)\n"
    );
    assert_eq!(
        verdict(&format!("{text}osr g [i0] from main at h{depth}\nrun g(0) => done [7]")),
        Verdict::Agreed
    );
}

#[test]
fn an_earlier_case_does_not_decide_a_later_one() {
    let mut config = Config::default();
    config.faults.push("force-skips-floats".into());
    let mut harness = Harness::new(config).unwrap();
    // With the fault, forcing looks for the float where the stubs save registers.
    let unsaved = "set registers rax rcx rdx xmm6 xmm7\n[f0]\np0 = force_token()\n\
                   call_may_force(@force, p0, 1, abi=win64)\nguard_not_forced() [f0, f0]\n\
                   finish()\nrun main(0.0)";
    for _ in 0..2 {
        assert!(harness.check(&Case::parse(unsaved).unwrap()).verdict.finding().is_some());
    }
}
