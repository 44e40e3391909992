//! Gives the case of a cell a run for each pair of its op's boundary values.
//!
//! Some bugs need two extremes at once, such as MIN and -1. Drawn operands would meet those in few
//! of a property's runs, and a further run costs little.

use sidexit_ir::case::{Case, Run, Step};
use sidexit_ir::{Literal, Op, Opcode, Unit};

use crate::coverage::{Boundaries, bounded_operands, classes_in, pairs_of};
use crate::promote::with_expectations;
use crate::witness::interpreter::{Interpreter, Limits};

const LIMITS: Limits = Limits { max_steps: 1000, portable: true };

/// `case` ends in one run of its last unit, whose first `opcode` is the op under test. Only those
/// runs are added that are valid and leave by the same exit.
pub(super) fn with_boundary_runs(mut case: Case, opcode: Opcode) -> Case {
    let (_, unit) = case.units().last().expect("the case has a unit");
    let op = unit.ops.iter().find(|op| op.opcode == opcode).expect("the unit has the op");
    let first = case.runs().next().expect("the case has a run");
    let mut runs = boundary_runs(unit, op, first);
    if runs.is_empty() {
        return case;
    }
    let mut interpreter = Interpreter::default();
    for (index, step) in case.steps.iter().enumerate() {
        interpreter.declare_anywhere(step, index);
    }
    let mut exit_of = |run: &Run| {
        interpreter.run(&case.steps, run, LIMITS, &mut (), None).ok().map(|(exit, _)| exit)
    };
    let wanted = exit_of(first);
    runs.retain(|run| exit_of(run) == wanted);
    case.steps.extend(runs.into_iter().map(Step::Run));
    with_expectations(&case, LIMITS.max_steps).expect("each run was valid")
}

/// Copies of `first` in which those of the op's operands that are inputs lie on boundaries.
fn boundary_runs(unit: &Unit, op: &Op, first: &Run) -> Vec<Run> {
    let Some(position) = bounded_operands(op.opcode).next() else { return Vec::new() };
    let ty = op.args[position].ty();
    let mut runs: Vec<Run> = Vec::new();
    for pair in pairs_of(op.opcode, ty.lane()) {
        let mut run = first.clone();
        for (position, class) in classes_in(op.opcode, pair).filter(|&(_, class)| class != 0) {
            let input = unit.inputs.iter().position(|&input| op.args[position] == input.into());
            if let Some(input) = input {
                let bits = Boundaries::of(op.opcode, position, ty.lane()).value(ty.lane(), class);
                run.args[input] = Literal::splat(ty, bits).into();
            }
        }
        if runs.iter().chain([first]).all(|earlier| earlier.args != run.args) {
            runs.push(run);
        }
    }
    runs
}
