//! The bodies of the libFuzzer targets. Each panics on a finding, as libFuzzer expects.
//!
//! `SIDEXIT_FAULT` may name planted faults, separated by commas.

use std::cell::RefCell;

use arbitrary::Unstructured;
use sidexit_ir::case::{Case, Step};

use crate::harness::{Config, Harness, Mode};
use crate::import::{INVALID_CASE, Import};
use crate::{Generator, Verdict};

thread_local! {
    static HARNESS: RefCell<Harness> = RefCell::new(harness());
}

fn harness() -> Harness {
    let faults = std::env::var("SIDEXIT_FAULT")
        .unwrap_or_default()
        .split_terminator(',')
        .map(String::from)
        .collect();
    Harness::new(Config { faults, ..Config::default() }).unwrap_or_else(|error| {
        // A panic would be saved as a crash.
        eprintln!("error: {error}");
        std::process::exit(2)
    })
}

/// The case that [`differential`] and [`allocator`] make of `bytes`.
pub fn case_from(bytes: &[u8]) -> Case {
    Generator::new().from_bytes(&mut Unstructured::new(bytes), None)
}

fn check(case: &Case) {
    let mode = Mode { portable: true, keep_results: false, ..Mode::REPLAY };
    if let Verdict::Finding(finding) =
        HARNESS.with_borrow_mut(|harness| harness.check_in(case, mode)).verdict
    {
        panic!("{}\n\n{case}", finding.message);
    }
}

/// Runs a generated case on all three witnesses.
pub fn differential(bytes: &[u8]) {
    check(&case_from(bytes));
}

/// Compiles a generated case under the allocation verifier, and runs nothing.
pub fn allocator(bytes: &[u8]) {
    let mut case = case_from(bytes);
    case.steps.retain(|step| !matches!(step, Step::Run(_)));
    check(&case);
}

/// Parses any text. An error must have a place, and a case must survive printing.
pub fn parser(bytes: &[u8]) {
    match Case::parse(&String::from_utf8_lossy(bytes)) {
        Err(error) => assert!(error.line >= 1 && error.column >= 1, "{error}"),
        Ok(case) => {
            let text = case.to_string();
            let again = Case::parse(&text).unwrap_or_else(|error| panic!("{error}\n{text}"));
            assert_eq!(again.to_string(), text);
            assert!(again.units().eq(case.units()), "the units change in printing:\n{text}");
        }
    }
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
