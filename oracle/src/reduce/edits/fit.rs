//! Cuts a case down to what a subject supports, with the reducer's edits.

use sidexit_ir::case::{Case, Step};
use sidexit_ir::{Effect, Operand, Promises};

use super::{Edit, unit_mut, values};
use crate::reduce::observe::{Observed, Visit};
use crate::reduce::tidy::tidy;
use crate::subject::Support;
use crate::witness::interpreter::Position;

/// A value that the subject cannot hold or compute becomes the constant that it was seen to be, and
/// a step that still needs more is dropped. The runs that are left may be invalid.
pub(crate) fn fit(case: &mut Case, support: &Support, max_steps: u64) {
    if support.check_steps(case).is_ok() {
        return;
    }
    let observed = Observed::of(case, max_steps);
    if support.is_version_1() {
        for op in case.ops_mut() {
            op.promises = Promises::NONE;
        }
    }
    for step in 0..case.steps.len() {
        fit_unit(case, step, support, &observed);
    }
    let mut alone = Case::default();
    case.steps.retain(|step| {
        alone.steps = vec![step.clone()];
        support.check_steps(&alone).is_ok()
    });
    let is_mended = tidy(case).is_some() && case.validate().is_ok();
    if !is_mended || support.check_steps(case).is_err() {
        case.steps.clear();
    }
}

/// Earlier units come first, since the fail args that a guard loses are lost to its bridge too.
fn fit_unit(case: &mut Case, step: usize, support: &Support, observed: &Observed) -> Option<()> {
    let unit = case.steps[step].unit()?.1;
    let is_lacking = |operand: Operand| !support.holds(operand.ty());
    // Each list is shortened from its end, so that the positions stay right.
    let mut edits = Vec::new();
    if matches!(case.steps[step], Step::Loop { .. }) {
        let inputs = (0..unit.inputs.len()).rev().filter(|&at| is_lacking(unit.inputs[at].into()));
        edits.extend(inputs.map(|input| Edit::DropInputs(step, input..input + 1, Visit::First)));
    }
    for (index, op) in unit.ops.iter().enumerate() {
        let at = Position { step, op: index };
        if op.opcode.effect() == Effect::Header {
            let args = (0..op.args.len()).rev().filter(|&arg| is_lacking(op.args[arg]));
            edits.extend(args.map(|arg| Edit::DropArgs(at, arg..arg + 1)));
        }
        for (position, arg) in op.exit_args().iter().enumerate().rev() {
            if arg.is_some_and(is_lacking) {
                edits.push(Edit::DropExitArgs(at, position..position + 1));
            }
        }
    }
    for edit in edits {
        edit.apply(case, observed)?;
    }
    let constant = |value| observed.constant(step, value, Visit::Last);
    values::drop_ops(unit_mut(case, step)?, |_, op| support.lack(op).is_some(), constant);
    Some(())
}
