//! Tests of what the generator writes, which need no compiler.

mod focus;
mod reach;
mod version_1;
mod version_2;

use sidexit_ir::Op;
use sidexit_ir::case::{Case, Settings, Step};

use super::Aim;
use crate::subject::Support;
use crate::witness::interpreter::{Interpreter, Limits, Observer};

fn outside(support: Support) -> Aim {
    let mut settings = Settings::default();
    settings.subject = Some("outside".into());
    Aim::new(settings, support)
}

fn ops_of(case: &Case) -> impl Iterator<Item = &Op> {
    case.ops()
}

/// Runs the case, and fails if a run is invalid.
fn replay(case: &Case, observer: &mut impl Observer) {
    let mut interpreter = Interpreter::default();
    let limits = Limits { max_steps: 1_000_000, portable: true };
    for (index, step) in case.steps.iter().enumerate() {
        let Step::Run(run) = step else {
            interpreter.declare_anywhere(step, index);
            continue;
        };
        if let Err(invalid) = interpreter.run(&case.steps, run, limits, observer, None) {
            panic!("{}\n{case}", invalid.cause);
        }
    }
}
