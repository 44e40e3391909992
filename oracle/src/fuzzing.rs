//! The bodies of the libFuzzer targets. Each panics on a finding, as libFuzzer expects.
//!
//! `SIDEXIT_FAULT` may name planted faults, separated by commas. `SIDEXIT_SUBJECT` may name the
//! compiler that [`differential`] tests, which is otherwise our own.

use std::cell::RefCell;

use crate::generate::Aim;
use crate::promote::with_expectations;
use crate::subject::own_support;
use arbitrary::Unstructured;
use sidexit_ir::case::{Case, Step};

use crate::harness::{Config, Harness, Mode};
use crate::import::{INVALID_CASE, Import};
use crate::{Generator, Verdict};

thread_local! {
    static BENCH: RefCell<Bench> = RefCell::new(Bench::from_environment());
}

/// A harness, and a generator of all that its subject supports.
struct Bench {
    harness: Harness,
    generator: Generator,
}

impl Bench {
    fn from_environment() -> Bench {
        let faults = std::env::var("SIDEXIT_FAULT").unwrap_or_default();
        let config = Config {
            faults: faults.split_terminator(',').map(String::from).collect(),
            subject: std::env::var("SIDEXIT_SUBJECT").ok().filter(|name| !name.is_empty()),
            ..Config::default()
        };
        Bench::new(config).unwrap_or_else(|error| {
            // A panic would be saved as a crash.
            eprintln!("error: {error}");
            std::process::exit(2)
        })
    }

    fn new(config: Config) -> std::io::Result<Bench> {
        let harness = Harness::new(config)?;
        Ok(Bench { generator: harness.generator()?, harness })
    }

    fn generate(&mut self, bytes: &[u8]) -> Case {
        self.generator.from_bytes(&mut Unstructured::new(bytes), None)
    }

    fn check(&mut self, case: &Case) {
        let mode = Mode { portable: true, keep_results: false, ..Mode::REPLAY };
        if let Verdict::Finding(finding) = self.harness.check_in(case, mode).verdict {
            panic!("{}\n\n{case}", finding.message);
        }
    }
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
        case.steps.retain(|step| !matches!(step, Step::Run(_)));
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
    let log = String::from_utf8_lossy(bytes);
    let mut import = Import::new(&log);
    while import.next_case().is_some() {}
    let summary = import.summary;
    assert_eq!(summary.units, summary.units_imported + summary.skipped.len());
    assert_eq!(summary.skipped.iter().find(|skipped| skipped.why.starts_with(INVALID_CASE)), None);
}
