//! The bugs of other compilers in `upstream/`: each is in the table, and still shows.
//!
//! Those of asmjit and PyPy are replayed by `subjects/*/test`, which install their compilers.

mod common;
#[path = "../../upstream/fastalloc-starves-an-early-use.rs"]
#[expect(dead_code, reason = "its `main` is for use without sidexit")]
mod fastalloc;

use std::fs;
use std::path::{Path, PathBuf};

const LLVM_VERSIONS: [&str; 3] = ["14", "19", "22"];

struct Bug {
    name: String,
    text: String,
    /// Those in which it shows, as its row lists them.
    versions: String,
}

fn folder() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../upstream")
}

/// One for each row, which starts with a link to its case.
fn bugs() -> Vec<Bug> {
    let table = fs::read_to_string(folder().join("README.md")).unwrap();
    let bug = |row: &str| {
        let (_, link) = row.strip_prefix("| [")?.split_once("](")?;
        let (name, _) = link.split_once(".trace)")?;
        let text = fs::read_to_string(folder().join(format!("{name}.trace"))).unwrap();
        let versions = row.split('|').nth(3).unwrap().into();
        Some(Bug { name: name.into(), text, versions })
    };
    table.lines().filter_map(bug).collect()
}

fn bugs_of(compiler: &str) -> Vec<Bug> {
    let mut bugs = bugs();
    bugs.retain(|bug| bug.name.starts_with(compiler));
    assert!(bugs.len() >= 5, "{compiler} has {} rows", bugs.len());
    bugs
}

impl Bug {
    fn replay(&self, options: &str) -> common::Ran {
        common::sidexit(&folder(), &format!("run {}.trace {options}", self.name))
    }

    /// An extension that the host lacks is dropped, and its bugs go with it. So do those that only
    /// the CPU shows, on another kind of host.
    fn can_show_here(&self) -> bool {
        #[cfg(target_arch = "x86_64")]
        let lacks = |extension: &str| match extension {
            "avx512" => !is_x86_feature_detected!("avx512vl"),
            _ => !is_x86_feature_detected!("avx2") || !is_x86_feature_detected!("bmi2"),
        };
        #[cfg(not(target_arch = "x86_64"))]
        let lacks = |_: &str| true;
        let needs = |extension: &&str| self.text.contains(&format!("extensions {extension}"));
        let needs_the_cpu = self.text.contains("unicorn: agrees");
        !["avx512", "avx2", "bmi"].into_iter().filter(needs).any(lacks)
            && (cfg!(target_arch = "x86_64") || !needs_the_cpu)
    }
}

#[test]
fn each_case_is_in_the_table_and_has_a_reproducer() {
    let table = fs::read_to_string(folder().join("README.md")).unwrap();
    for entry in fs::read_dir(folder()).unwrap() {
        let path = entry.unwrap().path();
        let name = path.file_name().unwrap().to_str().unwrap();
        assert!(name == "README.md" || table.contains(&format!("]({name})")), "no link to {name}");
        if name.ends_with(".trace") {
            let ending = match name.split('-').next() {
                Some("llvm") => "ll",
                Some("cranelift") => "clif",
                Some("asmjit") => "cpp",
                Some("pypy") => "py",
                Some("fastalloc") => "rs",
                _ => panic!("{name} is named for no compiler"),
            };
            assert!(path.with_extension(ending).exists(), "{name} has no reproducer");
        }
    }
}

/// The table lists the versions in which the case fails.
#[test]
fn each_bug_of_llvm_shows_in_just_the_versions_that_its_row_names() {
    for bug in bugs_of("llvm") {
        for version in LLVM_VERSIONS {
            let is_affected = bug.versions.contains(version);
            // To wait for the watchdog would cost each of these many seconds, and gigabytes.
            if is_affected && (bug.name.ends_with("-hangs") || !bug.can_show_here()) {
                continue;
            }
            let ran = bug.replay(&format!("--option version={version}"));
            let output = ran.out + &ran.err;
            if output.contains(&format!("install the package libllvm{version}")) {
                eprintln!("skipped {}: LLVM {version} is not installed", bug.name);
                continue;
            }
            assert_eq!(ran.status, i32::from(is_affected), "{} in {version}:\n{output}", bug.name);
        }
    }
}

#[test]
fn fastalloc_refuses_its_reproducer_and_ion_does_not() {
    use regalloc2::{Algorithm, RegAllocError};
    assert!(fastalloc::allocate(Algorithm::Ion).is_ok());
    let refused = fastalloc::allocate(Algorithm::Fastalloc);
    assert!(matches!(refused, Err(RegAllocError::TooManyLiveRegs)), "{refused:?}");
}

/// Once a new release of Cranelift fails this test, a bug is gone, and its files can go too.
#[test]
fn each_bug_of_cranelift_is_still_there() {
    if !cfg!(feature = "cranelift") {
        eprintln!("skipped: Cranelift is not built in");
        return;
    }
    let mut bugs = bugs_of("cranelift");
    bugs.retain(Bug::can_show_here);
    assert!(bugs.len() >= 4, "only {}", bugs.len());
    for bug in bugs {
        let expected = bug.text.lines().find_map(|line| line.strip_prefix("# Finding: ")).unwrap();
        let ran = bug.replay("");
        assert_eq!(ran.status, 1, "{}:\n{}{}", bug.name, ran.out, ran.err);
        common::assert_holds(&ran.out, &[expected]);
    }
}
