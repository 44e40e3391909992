//! Turns a case into a regression test.

use sidexit_ir::case::{Case, Expected, Step};

use crate::outcome::{Datum, Outcome};
use crate::witness::interpreter::{Interpreter, Invalid, Limits};

/// Gives every run of `case` the interpreter's result as its expectation.
pub(crate) fn with_expectations(case: &Case, max_steps: u64) -> Result<Case, Invalid> {
    let (mut interpreter, mut outcome, mut promoted) =
        (Interpreter::default(), Outcome::default(), case.clone());
    let mut fixed = Vec::new();
    for (index, step) in promoted.steps.iter_mut().enumerate() {
        interpreter.declare(step, index, (index as u64 + 1) << 32);
        match step {
            Step::Data { id, data, .. } if data.object().is_some() => fixed.push(*id),
            Step::Run(run) => {
                let (exit, _) = interpreter.run(
                    &case.steps,
                    run,
                    Limits { max_steps, portable: true },
                    &mut (),
                    Some(&mut outcome),
                )?;
                let expected = |datum: &Datum| match *datum {
                    Datum::Hole => Expected::Hole,
                    Datum::Bits(constant) => Expected::Bits(constant),
                    Datum::AnyNan(_) => Expected::AnyNan,
                    Datum::Object(number) => fixed
                        .get(number as usize)
                        .map_or(Expected::NonNull, |&id| Expected::Global(id)),
                    Datum::SomeObject(_) | Datum::Token | Datum::Dangling => Expected::NonNull,
                };
                run.expect = Some((exit, outcome.values.iter().map(expected).collect()));
            }
            _ => {}
        }
    }
    Ok(promoted)
}
