//! How little the generator may waste in version 1.

use crate::generate::Generator;

/// The runs dropped from the first `cases` cases, each of which must be valid all the same.
fn dropped_runs(mut generator: Generator, cases: u64) -> u64 {
    let mut dropped = 0;
    for index in 0..cases {
        generator.numbered(3, index, None).validate().unwrap();
        dropped += generator.dropped_runs();
    }
    dropped
}

#[test]
fn under_one_case_in_a_hundred_loses_a_run() {
    let dropped = dropped_runs(Generator::new(), 2000);
    assert!(dropped < 20, "{dropped} of 2000");
}

#[test]
fn a_run_that_is_too_long_is_counted() {
    let dropped = dropped_runs(Generator { max_steps: Some(30), ..Generator::new() }, 100);
    assert!((30..100).contains(&dropped), "{dropped} of 100");
}
