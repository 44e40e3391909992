//! LLVM as a subject. These tests need the libraries of versions 14, 19 and 22.

mod common;

use std::path::{Path, PathBuf};

use sidexit::backend::Target;
use sidexit::backend::case::{Case, Step};
use sidexit::backend::ir::Abi;
use sidexit::{Config, Harness, Verdict};

const VERSIONS: [&str; 3] = ["14", "19", "22"];

const SUM: &str =
    "loop u [i0]\ni1 = int_add(i0, 1)\nfinish(i1, descr=done)\nrun u(1) => done [2]\n";

fn harness(target: Target, options: &[(&str, &str)]) -> Harness {
    let mut config = Config::default();
    config.subject = Some("llvm".into());
    config.target = Some(target);
    config.options = options.iter().map(|&(name, value)| (name.into(), value.into())).collect();
    Harness::new(config).unwrap()
}

fn cases_in(folder: &str) -> Vec<PathBuf> {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join(folder);
    let entries = walkdir::WalkDir::new(folder).sort_by_file_name().into_iter();
    let mut paths: Vec<PathBuf> = entries.map(|entry| entry.unwrap().into_path()).collect();
    paths.retain(|path| path.extension().is_some_and(|ending| ending == "trace"));
    assert!(!paths.is_empty());
    paths
}

fn read(path: &Path) -> Case {
    Case::parse(&std::fs::read_to_string(path).unwrap()).unwrap()
}

fn suits_llvm(case: &Case) -> bool {
    !case.steps.iter().any(|step| matches!(step, Step::Osr(_)))
        && !case.to_string().contains(Abi::CalleePops.name())
}

#[test]
fn the_scenarios_pass_on_each_target() {
    for &target in Target::EVERY.iter() {
        let mut harness = harness(target, &[]);
        for path in cases_in("tests/cases") {
            let case = read(&path);
            if suits_llvm(&case) {
                let report = harness.check(&case);
                assert_eq!(report.verdict, Verdict::Agreed, "{} on {target}", path.display());
                assert!(report.emulated, "{} on {target}", path.display());
            }
        }
    }
}

/// The selector is a switch of the whole library, and this bug is GlobalISel's alone.
#[test]
fn one_process_goes_back_and_forth_between_versions_and_selectors() {
    let path =
        Path::new(env!("CARGO_MANIFEST_DIR")).join("../upstream/llvm-14-mask-after-or.trace");
    let mut case = read(&path);
    let mut harness = Harness::new(Config::default()).unwrap();
    for verifier in ["on", "off"] {
        for version in VERSIONS {
            for selector in ["global", "dag", "global", "fast"] {
                let options =
                    [("version", version), ("selector", selector), ("machine_verifier", verifier)];
                case.settings
                    .choices
                    .extend(options.map(|(name, value)| (name.into(), value.into())));
                let verdict = harness.check(&case).verdict;
                if version == "14" && selector == "global" {
                    assert!(verdict.finding().is_some(), "{options:?}");
                } else {
                    assert_eq!(verdict, Verdict::Agreed, "{options:?}");
                }
            }
        }
    }
}

#[test]
fn the_machine_verifier_stops_llvm_and_the_finding_has_its_message() {
    let dir = tempfile::tempdir().unwrap();
    let path = Path::new(env!("CARGO_MANIFEST_DIR"))
        .join("../upstream/llvm-22-byte-swap-of-zero-crashes.trace");
    std::fs::copy(path, dir.path().join("swap.trace")).unwrap();
    for (verifier, objects) in [("on", true), ("off", false)] {
        let ran = common::expect(
            &dir,
            &format!("run swap.trace --option machine_verifier={verifier}"),
            1,
        );
        assert_eq!(ran.out.contains("virtual register without a def"), objects, "{}", ran.out);
    }
}

/// Version 14 puts riscv64's constants in `.sdata`, and needs typed pointers for atomics.
#[test]
fn constant_pools_and_atomics_work_in_every_version() {
    let text = "
        buffer b 8
        loop u [f0, w1]
        f2 = float_add(f0, 1.25)
        w3 = atomic_add(@b, 0, w1)
        w4 = atomic_cas(@b, 0, w1, 9)
        finish(f2, w3, w4, descr=done)
        run u(1.0, 1) => done [2.25, 0, 1]";
    let case = Case::parse(text).unwrap();
    for &target in Target::EVERY {
        for version in VERSIONS {
            let verdict = harness(target, &[("version", version)]).check(&case).verdict;
            assert_eq!(verdict, Verdict::Agreed, "{target}, version {version}");
        }
    }
}

#[test]
fn a_generated_case_names_its_version() {
    let dir = tempfile::tempdir().unwrap();
    let case = common::expect(&dir, "gen --seed 1 --subject llvm", 0).out;
    assert!(case.contains("set option version 22\n"), "{case}");
}

#[test]
fn a_named_library_stands_for_its_version() {
    let dir = tempfile::tempdir().unwrap();
    std::fs::write(dir.path().join("sum.trace"), SUM).unwrap();
    let show = "show sum.trace --stage select --subject llvm";
    assert!(common::expect(&dir, show, 0).out.contains("llc-22 "));
    let mut command = common::command(dir.path(), show);
    let named = common::finish(command.env("SIDEXIT_LLVM_LIBRARY", "libLLVM-14.so.1"));
    assert!(named.out.contains("llc-14 "), "{}", named.out);
}

#[test]
fn a_library_that_is_missing_or_not_llvm_is_a_usage_error() {
    let dir = tempfile::tempdir().unwrap();
    std::fs::write(dir.path().join("sum.trace"), SUM).unwrap();
    for (library, cause) in [("./none.so", "cannot load"), ("libm.so.6", "not LLVM 14 or later")] {
        for command in ["run sum.trace", "fuzz --cases 1"] {
            let mut command = common::command(dir.path(), &format!("{command} --subject llvm"));
            let ran = common::finish(command.env("SIDEXIT_LLVM_LIBRARY", library));
            assert_eq!(ran.status, 2, "{}{}", ran.out, ran.err);
            assert!((ran.out + &ran.err).contains(cause), "{}", ran.err);
        }
    }
}

/// The bug of `upstream/llvm-22-overflow-mask-is-the-sum`, which each checked op leads to.
fn write_overflow_masks(folder: &Path) {
    std::fs::create_dir(folder).unwrap();
    for op in ["int_add", "uint_add", "int_sub", "uint_sub", "int_mul", "uint_mul"] {
        let text = format!(
            "set subject llvm
            loop u [v0: i32x2, v1: i32x2]
            v2: i1x2 = {op}_overflows(v0, v1)
            finish(v2)
            run u(<3, -3>, <2, 5>)
            run u(<3, 8>, <5, -474456694>)"
        );
        std::fs::write(folder.join(format!("{op}.trace")), text).unwrap();
    }
}

#[test]
fn a_short_campaign_on_each_target_finds_nothing_new() {
    for target in Target::EVERY.iter() {
        let dir = tempfile::tempdir().unwrap();
        write_overflow_masks(&dir.path().join("known"));
        let subject = format!("--subject llvm --target {target} --option selector=dag");
        let args = format!("fuzz {subject} --seed 1 --cases 150 --jobs 1 --known known --json");
        let summary = common::expect(&dir, &args, 0).json();
        assert_eq!(summary["cases"], 150);
        assert_eq!(summary["invalid"], 0, "{summary:#}");
        assert!(summary["witnesses"]["unicorn"].as_u64() > Some(0), "{summary:#}");
    }
}
