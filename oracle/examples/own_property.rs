//! A property of your own, from sidexit's strategies: switching an optimization off never changes
//! what a comparison and its guard do.
//!
//! Run it with `cargo run --release --example own_property`. In a test, use `proptest!`.

use std::cell::RefCell;

use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::TestRunner;
use sidexit::backend::Optimization;
use sidexit::backend::ir::Opcode;
use sidexit::strategies::matrix;
use sidexit::{Config, Harness, Verdict};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let harness = RefCell::new(Harness::new(Config::default())?);
    let comparisons = matrix(|cell| {
        matches!(cell.op, Opcode::IntLt | Opcode::UintGe | Opcode::FloatEq)
            && cell.guard == Opcode::GuardTrue
    });
    TestRunner::deterministic().run(
        &(comparisons, select(Optimization::ALL)),
        |(mut sample, optimization)| {
            sample.case.settings.options.disabled.push(optimization);
            // The case holds the interpreter's result as its expectation.
            prop_assert_eq!(harness.borrow_mut().check(&sample.case).verdict, Verdict::Agreed);
            Ok(())
        },
    )?;
    println!("the property holds");
    Ok(())
}
