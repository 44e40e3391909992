//! The values that a case's runs compute, as constants that could replace them.

use rustc_hash::FxHashMap;
use sidexit_ir::case::{Case, Data, Step};
use sidexit_ir::{Const, Op, Opcode, Operand, Type, Value};

use crate::witness::interpreter::{Interpreter, Limits, Mark, Observer, Position, Val};

/// Which of a value's many visits to take.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Visit {
    /// The first in the last run that computes it.
    First,
    Last,
}

#[derive(Debug, Default)]
pub(super) struct Observed {
    /// By step and value: the run, and its first and last visit.
    values: FxHashMap<(usize, Value), (usize, [Operand; 2])>,
}

struct Watcher<'a> {
    case: &'a Case,
    run: usize,
    seen: FxHashMap<(usize, Value), (usize, [Val; 2])>,
}

impl Observer for Watcher<'_> {
    fn op(&mut self, at: Position, op: &Op, values: &[Val]) {
        let inputs = self.case.steps[at.step]
            .unit()
            .filter(|_| at.op == 0)
            .map_or(&[][..], |(_, unit)| &unit.inputs);
        let label_args =
            op.args.iter().filter(|_| op.opcode == Opcode::Label).filter_map(|arg| arg.value());
        for value in op.defs().chain(inputs.iter().copied()).chain(label_args) {
            let now = values[value.index()];
            let (run, visits) = self.seen.entry((at.step, value)).or_insert((self.run, [now; 2]));
            *visits = [if *run == self.run { visits[0] } else { now }, now];
            *run = self.run;
        }
    }
}

impl Observed {
    pub fn of(case: &Case, max_steps: u64) -> Observed {
        let (mut interpreter, mut watcher) =
            (Interpreter::default(), Watcher { case, run: 0, seen: FxHashMap::default() });
        for (index, step) in case.steps.iter().enumerate() {
            interpreter.declare(step, index, (index as u64 + 1) << 32);
            if let Step::Run(run) = step {
                watcher.run = index;
                _ = interpreter.run(
                    &case.steps,
                    run,
                    Limits { max_steps, portable: false },
                    &mut watcher,
                    None,
                );
            }
        }
        let data = || {
            case.steps.iter().filter_map(|step| {
                if let Step::Data { id, data, .. } = *step {
                    Some((Operand::Global(id, data.ty()), data))
                } else {
                    None
                }
            })
        };
        let constant = |seen: Val, ty: Type| {
            let class = |value: Val| interpreter.heap.shape(value).map(|shape| shape.0);
            let global = match seen.mark {
                Mark::Plain | Mark::MadeNan => return Const::new(ty, seen.bits).into(),
                Mark::Address(_) => data().find(|&(global, data)| {
                    matches!(data, Data::Buffer(_))
                        && interpreter.constant(global).mark == seen.mark
                }),
                // An object that is not fixed may do as well as a fixed one of its class.
                Mark::Object => data()
                    .filter(|&(global, _)| class(interpreter.constant(global)) == class(seen))
                    .max_by_key(|&(global, _)| interpreter.constant(global) == seen),
                Mark::Token => None,
            };
            global.map_or(Const::new(ty, 0).into(), |global| global.0)
        };
        Observed {
            values: watcher
                .seen
                .into_iter()
                .map(|(key, (run, visits))| {
                    (key, (run, visits.map(|seen| constant(seen, key.1.ty()))))
                })
                .collect(),
        }
    }

    /// A constant for a value of the unit of `step`; zero if no run computes it.
    pub fn constant(&self, step: usize, value: Value, visit: Visit) -> Operand {
        self.values
            .get(&(step, value))
            .map_or(Const::new(value.ty(), 0).into(), |(_, visits)| visits[visit as usize])
    }
}
