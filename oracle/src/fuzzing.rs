//! The bodies of the libFuzzer targets. Each panics on a finding, and aborts if the compiler hangs,
//! so that libFuzzer saves the input.
//!
//! `SIDEXIT_FAULT` may name planted faults, separated by commas. `SIDEXIT_SUBJECT` may name the
//! compiler that [`differential`] tests, which is otherwise our own. With `SIDEXIT_PRINT_CASE` set,
//! each case is printed before it is compiled.

use std::cell::RefCell;

use crate::generate::Aim;
use crate::promote::with_expectations;
use crate::subject::own_support;
use arbitrary::Unstructured;
use sidexit_ir::case::Case;

use crate::harness::{Config, Harness, Mode};
use crate::import::{INVALID_CASE, Import};
use crate::witness::native;
use crate::{Generator, Verdict};

thread_local! {
    static BENCH: RefCell<Bench> = RefCell::new(Bench::from_environment());
}

/// A harness, and a generator of all that its subject supports.
struct Bench {
    harness: Harness,
    generator: Generator,
    prints_cases: bool,
}

impl Bench {
    fn from_environment() -> Bench {
        let faults = std::env::var("SIDEXIT_FAULT").unwrap_or_default();
        let config = Config {
            faults: faults.split_terminator(',').map(String::from).collect(),
            subject: std::env::var("SIDEXIT_SUBJECT").ok().filter(|name| !name.is_empty()),
            ..Config::default()
        };
        native::abort_on_compiler_hangs();
        let harness = or_exit(Harness::new(config));
        let prints_cases = std::env::var_os("SIDEXIT_PRINT_CASE").is_some();
        Bench { generator: or_exit(harness.generator()), harness, prints_cases }
    }

    fn generate(&mut self, bytes: &[u8]) -> Case {
        self.generator.from_bytes(&mut Unstructured::new(bytes), None)
    }

    fn check(&mut self, case: &Case) {
        if self.prints_cases {
            println!("{case}");
        }
        let mode = Mode { portable: true, keep_results: false, ..Mode::REPLAY };
        if let Verdict::Finding(finding) = self.harness.check_in(case, mode).verdict {
            panic!("{}\n\n{case}", finding.message);
        }
    }
}

/// A panic would be saved as a crash.
fn or_exit<T>(result: std::io::Result<T>) -> T {
    result.unwrap_or_else(|error| {
        eprintln!("error: {error}");
        std::process::exit(2)
    })
}

/// Changes the harness of this thread's targets, say to put another allocator under test.
pub fn customize(change: impl FnOnce(&mut Harness)) {
    BENCH.with_borrow_mut(|bench| {
        change(&mut bench.harness);
        bench.generator = or_exit(bench.harness.generator());
    });
}

/// The case that [`differential`] and [`allocator`] make of `bytes` for our back end.
pub fn case_from(bytes: &[u8]) -> Case {
    let aim = Aim { support: own_support(), ..Aim::default() };
    Generator::aimed(aim).from_bytes(&mut Unstructured::new(bytes), None)
}

/// Runs a generated case on all three witnesses.
pub fn differential(bytes: &[u8]) {
    BENCH.with_borrow_mut(|bench| {
        let case = bench.generate(bytes);
        bench.check(&case);
    });
}

/// Compiles a generated case under the allocation verifier, and runs nothing.
pub fn allocator(bytes: &[u8]) {
    BENCH.with_borrow_mut(|bench| {
        let mut case = bench.generate(bytes);
        case.drop_runs();
        bench.check(&case);
    });
}

/// Parses any text. An error must have a place. A case must survive printing, and the interpreter
/// must take it, since it trusts the parser's checks of widths, lanes and constants.
pub fn parser(bytes: &[u8]) {
    const MAX_STEPS: u64 = 1000;
    match Case::parse(&String::from_utf8_lossy(bytes)) {
        Err(error) => assert!(error.line >= 1 && error.column >= 1, "{error}"),
        Ok(case) => {
            assert_survives_printing(&case);
            if let Ok(promoted) = with_expectations(&case, MAX_STEPS) {
                assert_survives_printing(&promoted);
            }
        }
    }
}

fn assert_survives_printing(case: &Case) {
    let text = case.to_string();
    let again = Case::parse(&text).unwrap_or_else(|error| panic!("{error}\n{text}"));
    assert_eq!(again.to_string(), text);
    assert!(again.units().eq(case.units()), "the units change in printing:\n{text}");
    let says_version_2 = text.lines().any(|line| line == "version 2");
    assert_eq!(says_version_2, !case.is_version_1(), "the version is wrong:\n{text}");
}

/// Imports any text as a PyPy log. Every unit must be accounted for, and no case may be refused.
pub fn pypy_log(bytes: &[u8]) {
    let log = crate::import::plain_text(bytes);
    let mut import = Import::new(&log);
    while import.next_case().is_some() {}
    let summary = import.summary;
    assert_eq!(summary.units, summary.units_imported + summary.skipped.len());
    assert_eq!(summary.skipped.iter().find(|skipped| skipped.why.starts_with(INVALID_CASE)), None);
}
