//! Adds promises to a finished case, where they held on every run.
//!
//! Only then are all runs known: a bridge can bring new values to code that was written long before
//! it. An op that breaks a promise which the subject requires gets a harmless operand instead.

use std::collections::BTreeMap;

use sidexit_ir::case::{Case, Step};
use sidexit_ir::{Literal, Op, Promises, Unit};
use smallvec::SmallVec;

use super::choices::Choices;
use crate::coverage::Role;
use crate::subject::Support;
use crate::witness::interpreter::{
    Interpreter, Lanes, Limits, Observer, Position, Val, lanes_in, promises_that_hold,
};

/// The promises that have held so far, for each op that has run and may carry any.
#[derive(Debug, Default)]
struct Record {
    /// By step and op.
    held: BTreeMap<(usize, usize), Promises>,
}

impl Observer for Record {
    fn op(&mut self, at: Position, op: &Op, values: &[Val]) {
        let allowed = op.opcode.info().promises;
        if allowed.is_empty() {
            return;
        }
        let held = self.held.entry((at.step, at.op)).or_insert(allowed);
        if held.is_empty() {
            return;
        }
        // An address has no lanes, and nothing can be promised of it.
        let args: Option<SmallVec<[Lanes; 3]>> =
            op.args.iter().map(|&arg| lanes_in(values, arg)).collect();
        *held =
            *held & args.map_or(Promises::NONE, |args| promises_that_hold(op.signature(), &args));
    }
}

/// Gives the ops of a case their promises.
pub(super) struct Promiser<'a> {
    pub support: &'a Support,
    pub interpreter: &'a mut Interpreter,
    pub limits: Limits,
    /// How often, in a hundred, a promise is made that is true and not required.
    pub rate: u32,
}

impl Promiser<'_> {
    /// Gives the number of runs that it had to drop because its changes made one invalid.
    pub fn promise(&mut self, choose: &mut Choices<'_, '_>, case: &mut Case) -> u64 {
        let support = self.support;
        let required = |op: &Op| {
            let may_promise = !op.opcode.info().promises.is_empty();
            may_promise.then(|| support.requires(op.signature())).flatten().unwrap_or_default()
        };
        let requires_any = |unit: &Unit| unit.ops.iter().any(|op| !required(op).is_empty());
        if self.rate == 0 && !case.units().any(|(_, unit)| requires_any(unit)) {
            return 0;
        }

        let runs = case.runs().count();
        // A change gives other ops new values, but no op needs a second one, so this ends.
        let record = loop {
            let record = self.replay(case);
            let mut is_changed = false;
            for (&(step, at), held) in &record.held {
                let op = op_at(case, step, at);
                let required = required(op);
                if !held.contains(required) {
                    is_changed |= make_harmless(op, required);
                }
            }
            if !is_changed {
                break record;
            }
        };
        for unit in case.steps.iter_mut().filter_map(Step::unit_mut) {
            for op in &mut unit.ops {
                op.promises = required(op);
            }
        }
        for (&(step, at), held) in &record.held {
            for promise in held.iter().filter(|_| choose.chance(self.rate)) {
                op_at(case, step, at).promises |= promise;
            }
        }
        (runs - case.runs().count()) as u64
    }

    /// Runs the case, and ends it before a run that is invalid.
    fn replay(&mut self, case: &mut Case) -> Record {
        let mut record = Record::default();
        self.interpreter.reset();
        for (index, step) in case.steps.iter().enumerate() {
            let Step::Run(run) = step else {
                self.interpreter.declare_anywhere(step, index);
                continue;
            };
            if self.interpreter.run(&case.steps, run, self.limits, &mut record, None).is_err() {
                case.steps.truncate(index);
                break;
            }
        }
        record
    }
}

fn op_at(case: &mut Case, step: usize, at: usize) -> &mut Op {
    &mut case.steps[step].unit_mut().expect("the step has a unit").ops[at]
}

/// Makes `required` hold whatever the op's other operands are, and tells whether that changed it.
///
/// Every promise holds for a second operand of 0, or a divisor of 1. Where the op has only one
/// operand, that is 0, or 1 for a count of zeros.
fn make_harmless(op: &mut Op, required: Promises) -> bool {
    let before = op.args.clone();
    let position = op.args.len().min(2) - 1;
    let ty = op.args[position].ty();
    let signature = op.signature();
    let zeros = || signature.operands().iter().map(|&ty| Lanes::from(Literal::zero(ty)));
    let zero_will_do = Role::of(op.opcode, position) != Role::Divisor
        && promises_that_hold(signature, &zeros().collect::<Vec<_>>()).contains(required);
    op.args[position] = Literal::splat(ty, (!zero_will_do).into()).into();
    // In one bit, 1 is also -1, which cannot divide everything.
    if ty.lane_bits() == 1 && Role::of(op.opcode, position) == Role::Divisor {
        op.args[0] = Literal::zero(ty).into();
    }
    op.args != before
}
