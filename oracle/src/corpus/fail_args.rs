//! Adds to fail args, and keeps each bridge's inputs in step with its guard's.

use sidexit_ir::case::{Case, Step};
use sidexit_ir::{Operand, Value};

use super::scope::{rest_of_block, unit_at};
use crate::generate::Choices;
use crate::witness::interpreter::Position;

/// Puts `arg` at `place` among the values of the exit of the op `at`. `None` is a hole.
pub(super) fn insert(
    choose: &mut Choices<'_, '_>,
    case: &mut Case,
    at: Position,
    place: usize,
    arg: Option<Operand>,
) {
    let exit = unit_at(case, at.step).ops[at.op].exit.as_mut().expect("the op has an exit");
    exit.args.insert(place, arg);
    let mut end = 0;
    for frame in &mut exit.frames {
        end += frame.len;
        if place <= end {
            frame.len += 1;
            break;
        }
    }
    let id = exit.id;
    let input_place = exit.args[..place].iter().flatten().count();
    let bridge = case
        .steps
        .iter()
        .position(|step| matches!(step, Step::Bridge { guard, .. } if *guard == id));
    if let Some((step, arg)) = bridge.zip(arg) {
        let bridge = unit_at(case, step);
        let input = bridge.new_value(arg.ty());
        bridge.inputs.insert(input_place, input);
        keep_alive(choose, case, Position { step, op: 0 }, input);
    }
}

/// Appends `value` to the last exit in the rest of the block, and to one more. Gives `None` if
/// there is none.
pub(super) fn keep_alive(
    choose: &mut Choices<'_, '_>,
    case: &mut Case,
    from: Position,
    value: Value,
) -> Option<()> {
    let unit = unit_at(case, from.step);
    let exits: Vec<usize> =
        rest_of_block(unit, from.op).filter(|&op| unit.ops[op].exit.is_some()).collect();
    let (&last, earlier) = exits.split_last()?;
    // A bridge takes only one, or a chain of them would double the work at each link.
    let also = choose.among(earlier.iter().copied()).filter(|_| from.op > 0);
    for op in also.into_iter().chain([last]) {
        let end = unit_at(case, from.step).ops[op].exit_args().len();
        insert(choose, case, Position { op, ..from }, end, Some(value.into()));
    }
    Some(())
}
