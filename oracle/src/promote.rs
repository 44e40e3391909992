//! Turns a case into a regression test.

use sidexit_ir::GlobalId;
use sidexit_ir::case::{Case, Expected, Step};

use crate::outcome::{Datum, Outcome};
use crate::witness::interpreter::{Interpreter, Invalid, Limits};

/// Gives every run of `case` the interpreter's result as its expectation.
pub(crate) fn with_expectations(case: &Case, max_steps: u64) -> Result<Case, Invalid> {
    let limits = Limits { max_steps, portable: true };
    let mut interpreter = Interpreter::default();
    let mut outcome = Outcome::default();
    let mut promoted = case.clone();
    let mut fixed = Vec::new();
    for (index, step) in promoted.steps.iter_mut().enumerate() {
        interpreter.declare_anywhere(step, index);
        match step {
            Step::Data { id, data, .. } if data.object().is_some() => fixed.push(*id),
            Step::Run(run) => {
                let (exit, _) =
                    interpreter.run(&case.steps, run, limits, &mut (), Some(&mut outcome))?;
                let values = outcome.values.iter().map(|datum| expectation(datum, &fixed));
                run.expect = Some((exit, values.collect()));
            }
            _ => {}
        }
    }
    Ok(promoted)
}

/// An outcome numbers the `fixed` objects first, and only those have names.
fn expectation(datum: &Datum, fixed: &[GlobalId]) -> Expected {
    match *datum {
        Datum::Hole | Datum::Bits(_) | Datum::AnyNan(_) | Datum::Wide(_) => datum.expectation(),
        Datum::Object(number) => {
            fixed.get(number as usize).map_or(Expected::NonNull, |&id| Expected::Global(id))
        }
        Datum::SomeObject(_) | Datum::Token | Datum::Dangling => Expected::NonNull,
    }
}
