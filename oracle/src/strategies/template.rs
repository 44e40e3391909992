//! Writes the case for one cell of the matrix. It lists the ways in which the guard could be set
//! up, and takes the first that the interpreter finds to pass or fail as the cell says.

use sidexit_ir::case::{Case, Expected};
use sidexit_ir::{Const, Effect, Opcode, Type};

use super::boundary_runs::with_boundary_runs;
use super::draft::{Draft, draft};
use super::{Cell, OperandForm};
use crate::generate::Choices;
use crate::promote::with_expectations;

/// Operands of which some overflow each `_ovf` op, and some do not.
const OVERFLOW_OPERANDS: [[i64; 2]; 3] = [[0, 0], [1 << 62, 1 << 62], [i64::MIN, 1 << 62]];

/// The op may need one of these guards just behind it.
const COMPANIONS: [&str; 4] =
    ["", "guard_no_overflow() []", "guard_overflow() []", "guard_not_forced() []"];

pub(super) fn case(cell: Cell, choose: &mut Choices<'_, '_>) -> Case {
    let mut attempts = vec![None];
    if cell.op.effect() == Effect::Overflow {
        attempts.extend(OVERFLOW_OPERANDS.map(Some));
    }
    for forced in attempts {
        if let Some(case) = with_guard(cell, &draft(cell, choose, forced)) {
            return with_boundary_runs(case, cell.op);
        }
    }
    panic!("no way to set up {cell:?} is listed")
}

fn with_guard(cell: Cell, draft: &Draft) -> Option<Case> {
    let subject = &draft.subject;
    let mut fail_args = format!("{subject}, i90");
    if cell.form == OperandForm::Twice {
        fail_args += &format!(", {subject}");
    }
    let name = cell.guard.name();
    let exit = if cell.passes { "passed" } else { "failed" };
    setups(cell, draft).into_iter().find_map(|Setup { ops, args }| {
        let comma = if args.is_empty() { "" } else { ", " };
        let guard = format!("{ops}\n{name}({args}{comma}descr=failed) [{fail_args}]");
        completed(cell, draft, &guard, exit)
    })
}

/// The draft, then `rest` and a `finish`, if that is valid and its run leaves by `exit`.
fn completed(cell: Cell, draft: &Draft, rest: &str, exit: &str) -> Option<Case> {
    let Draft { declarations, ops, subject, .. } = draft;
    let inputs = draft.inputs.join(", ");
    let passed = draft.passed.join(", ");
    let invalidates = cell.guard == Opcode::GuardNotInvalidated && !cell.passes;
    let invalidation = if invalidates { "invalidate main" } else { "" };
    COMPANIONS.iter().find_map(|companion| {
        let text = format!(
            "{declarations}
            loop main [{inputs}]
            {ops}
            {companion}
            {rest}
            finish({subject}, descr=passed)
            {invalidation}
            run main({passed})"
        );
        let case = with_expectations(&Case::parse(&text).ok()?, 1000).ok()?;
        let &(taken, _) = case.runs().next()?.expect.as_ref()?;
        (case.names.exit(taken) == exit).then_some(case)
    })
}

/// The number that the draft's subject turns out to be.
fn subject_value(cell: Cell, draft: &Draft) -> Option<Const> {
    let case = completed(cell, draft, "", "passed")?;
    let (_, values) = case.runs().next()?.expect.as_ref()?;
    match values[0] {
        Expected::Bits(constant) if constant.ty != Type::Ref => Some(constant),
        _ => None,
    }
}

/// One way to set up a guard: the ops before it, and its arguments.
#[derive(Clone)]
struct Setup {
    ops: String,
    args: String,
}

fn direct(args: &str) -> Setup {
    after("", args)
}

fn after(ops: &str, args: &str) -> Setup {
    Setup { ops: ops.into(), args: args.into() }
}

/// Each of `setups` with each of `lasts` as one more argument.
fn with_last_argument(setups: Vec<Setup>, lasts: &[&str]) -> Vec<Setup> {
    let mut longer = Vec::new();
    for Setup { ops, args } in setups {
        longer.extend(lasts.iter().map(|last| after(&ops, &format!("{args}, {last}"))));
    }
    longer
}

fn setups(cell: Cell, draft: &Draft) -> Vec<Setup> {
    use Opcode::*;
    let subject = &draft.subject;
    let ty = draft.subject_type;
    let copy = |constant: &str| after(&format!("p60 = same_as({constant})"), "p60");
    let references = || vec![direct(subject), copy("@o"), copy("null")];
    let objects = || [references(), vec![copy("@a")]].concat();
    match cell.guard {
        GuardTrue | GuardFalse if ty.is_int() => {
            vec![direct(subject), after(&format!("i60 = int_is_zero({subject})"), "i60")]
        }
        GuardTrue | GuardFalse => {
            let tests = if ty.is_float() { ["float_eq", "float_ne"] } else { ["ptr_eq", "ptr_ne"] };
            tests.map(|test| after(&format!("i60 = {test}({subject}, {subject})"), "i60")).into()
        }
        GuardValue => {
            let mut setups = Vec::new();
            if let Some(seen) = subject_value(cell, draft) {
                let near = [seen, Const::new(ty, seen.bits ^ 1)];
                setups.extend(near.map(|value| direct(&format!("{subject}, {value}"))));
            }
            setups.extend(with_last_argument(vec![direct(subject)], &["@o", "null"]));
            setups.extend([direct("i90, 1"), direct("i90, 2")]);
            setups
        }
        GuardNonnull | GuardIsnull => references(),
        GuardClass | GuardNonnullClass | GuardSubclass => {
            with_last_argument(references(), &["A", "B", "C"])
        }
        GuardIsObject => objects(),
        GuardGcType => with_last_argument(objects(), &[draft.item.name(), "A"]),
        GuardNoException => {
            vec![direct(""), after("call(@raise, @o)", ""), after("restore_exception(null)", "")]
        }
        GuardException => vec![after("call(@raise, @o)", "A"), after("call(@raise, @o)", "B")],
        GuardNoOverflow | GuardOverflow if cell.op.effect() != Effect::Overflow => {
            let adding = |addend: i64| after(&format!("i60 = int_add_ovf(i90, {addend})"), "");
            vec![adding(1), adding(i64::MAX)]
        }
        GuardNotForced => {
            let forcing = |forces: u8| {
                after(&format!("p60 = force_token()\ncall_may_force(@force, p60, {forces})"), "")
            };
            vec![direct(""), forcing(0), forcing(1)]
        }
        _ => vec![direct("")],
    }
}
