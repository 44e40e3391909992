//! The values that a case's runs compute, as constants that could replace them.

use rustc_hash::FxHashMap;
use sidexit_ir::case::{Case, Data, Step};
use sidexit_ir::{Const, Op, Opcode, Operand, Type, Value};

use crate::witness::interpreter::{Interpreter, Limits, Mark, Observer, Position, Val};

/// Which of a value's many visits to take, in the last run that computes it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Visit {
    First,
    Last,
}

/// What a value was in the last run that computed it.
#[derive(Clone, Copy, Debug)]
struct Visits<T> {
    run: usize,
    first: T,
    last: T,
}

#[derive(Debug, Default)]
pub(super) struct Observed {
    /// By step and value.
    values: FxHashMap<(usize, Value), Visits<Operand>>,
}

struct Watcher<'a> {
    case: &'a Case,
    run: usize,
    seen: FxHashMap<(usize, Value), Visits<Val>>,
}

impl Observer for Watcher<'_> {
    fn op(&mut self, at: Position, op: &Op, values: &[Val]) {
        let inputs: &[Value] = match self.case.steps[at.step].unit() {
            Some((_, unit)) if at.op == 0 => &unit.inputs,
            _ => &[],
        };
        let label_args: &[Operand] = if op.opcode == Opcode::Label { &op.args } else { &[] };
        let label_args = label_args.iter().filter_map(|arg| arg.value());
        for value in op.defs().chain(inputs.iter().copied()).chain(label_args) {
            let now = values[value.index()];
            let only = Visits { run: self.run, first: now, last: now };
            let visits = self.seen.entry((at.step, value)).or_insert(only);
            if visits.run == self.run {
                visits.last = now;
            } else {
                *visits = only;
            }
        }
    }
}

impl Observed {
    pub fn of(case: &Case, max_steps: u64) -> Observed {
        let mut interpreter = Interpreter::default();
        let mut watcher = Watcher { case, run: 0, seen: FxHashMap::default() };
        let limits = Limits { max_steps, portable: false };
        for (index, step) in case.steps.iter().enumerate() {
            interpreter.declare(step, index, (index as u64 + 1) << 32);
            if let Step::Run(run) = step {
                watcher.run = index;
                _ = interpreter.run(&case.steps, run, limits, &mut watcher, None);
            }
        }
        let mut observed = Observed::default();
        for ((step, value), visits) in watcher.seen {
            let first = constant_for(visits.first, value.ty(), case, &interpreter);
            let last = constant_for(visits.last, value.ty(), case, &interpreter);
            observed.values.insert((step, value), Visits { run: visits.run, first, last });
        }
        observed
    }

    /// A constant for a value of the unit of `step`; zero if no run computes it.
    pub fn constant(&self, step: usize, value: Value, visit: Visit) -> Operand {
        match (self.values.get(&(step, value)), visit) {
            (Some(visits), Visit::First) => visits.first,
            (Some(visits), Visit::Last) => visits.last,
            (None, _) => zero(value.ty()),
        }
    }
}

pub(super) fn zero(ty: Type) -> Operand {
    Const::new(ty, 0).into()
}

/// The constant that comes closest to what was `seen`.
fn constant_for(seen: Val, ty: Type, case: &Case, interpreter: &Interpreter) -> Operand {
    let globals = |wanted: fn(Data) -> bool| {
        case.steps.iter().filter_map(move |step| match *step {
            Step::Data { id, data, .. } if wanted(data) => Some(Operand::Global(id, data.ty())),
            _ => None,
        })
    };
    let class = |value: Val| interpreter.heap.shape(value).map(|(class, _)| class);
    let global = match seen.mark {
        Mark::Plain | Mark::MadeNan => return Const::new(ty, seen.bits).into(),
        Mark::Address(_) => globals(|data| matches!(data, Data::Buffer(_)))
            .find(|&global| interpreter.constant(global).mark == seen.mark),
        // An object that is not fixed may do as well as a fixed one of its class.
        Mark::Object => globals(|data| data.object().is_some())
            .filter(|&global| class(interpreter.constant(global)) == class(seen))
            .max_by_key(|&global| interpreter.constant(global) == seen),
        Mark::Token | Mark::Wide(_) => None,
    };
    global.unwrap_or_else(|| zero(ty))
}
