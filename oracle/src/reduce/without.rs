//! Takes some ops out of a case, to see whether a failure goes with them.

use sidexit_ir::Op;
use sidexit_ir::case::Case;

use super::edits::drop_ops;
use super::observe::{Observed, Visit};
use super::tidy::tidy;

/// `case` with each op that `is_dropped` names replaced by its last value. The result keeps the
/// static rules, but one of its runs may be invalid.
pub(crate) fn without_ops(
    case: &Case,
    max_steps: u64,
    is_dropped: impl Fn(&Op) -> bool,
) -> Option<Case> {
    let observed = Observed::of(case, max_steps);
    let mut case = case.clone();
    case.clear_expectations();
    for (index, step) in case.steps.iter_mut().enumerate() {
        if let Some(unit) = step.unit_mut() {
            let constant = |value| observed.constant(index, value, Visit::Last);
            drop_ops(unit, |_, op| is_dropped(op), constant);
        }
    }
    tidy(&mut case)?;
    case.validate().ok()?;
    Some(case)
}
