//! The values that a case's runs compute, as constants that could replace them.

use rustc_hash::FxHashMap;
use sidexit_ir::case::{Case, Data, Step};
use sidexit_ir::{Literal, Op, Opcode, Operand, Type, Value};

use crate::witness::interpreter::{Interpreter, Limits, Mark, Observer, Position, Val, lanes_in};

/// Which of a value's many visits to take, in the last run that computes it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Visit {
    First,
    Last,
}

/// How many of a label's visits are kept.
pub(super) const MAX_LAPS: usize = 64;

/// What a value was in the last run that computed it.
#[derive(Debug)]
struct Visits<T> {
    run: usize,
    first: T,
    last: T,
    /// For an argument of a label, what it was there each time.
    laps: Vec<T>,
}

#[derive(Clone, Copy, Debug)]
enum Seen {
    Number(Literal),
    /// A reference or an address, which only a name can stand for.
    Pointer(Val),
}

#[derive(Debug)]
pub(super) struct Observed {
    /// By step and value.
    values: FxHashMap<(usize, Value), Visits<Operand>>,
    pub has_invalid_run: bool,
}

struct Watcher<'a> {
    case: &'a Case,
    run: usize,
    seen: FxHashMap<(usize, Value), Visits<Seen>>,
}

impl Watcher<'_> {
    fn note(&mut self, step: usize, value: Value, values: &[Val]) -> &mut Visits<Seen> {
        let now = match lanes_in(values, value.into()) {
            Some(lanes) => Seen::Number(lanes.literal),
            None => Seen::Pointer(values[value.index()]),
        };
        let only = || Visits { run: self.run, first: now, last: now, laps: Vec::new() };
        let visits = self.seen.entry((step, value)).or_insert_with(only);
        if visits.run != self.run {
            *visits = only();
        }
        visits.last = now;
        visits
    }
}

impl Observer for Watcher<'_> {
    fn op(&mut self, at: Position, op: &Op, values: &[Val]) {
        let inputs: &[Value] = match self.case.steps[at.step].unit() {
            Some((_, unit)) if at.op == 0 => &unit.inputs,
            _ => &[],
        };
        for value in op.defs().chain(inputs.iter().copied()) {
            self.note(at.step, value, values);
        }
        if op.opcode == Opcode::Label {
            for value in op.args.iter().filter_map(|arg| arg.value()) {
                let visits = self.note(at.step, value, values);
                if visits.laps.len() < MAX_LAPS {
                    visits.laps.push(visits.last);
                }
            }
        }
    }
}

fn declare(interpreter: &mut Interpreter, step: &Step, index: usize) {
    // Any address will do for a buffer, so long as they lie apart.
    interpreter.declare(step, index, (index as u64 + 1) << 32);
}

pub(crate) fn runs_are_valid(case: &Case, max_steps: u64) -> bool {
    let mut interpreter = Interpreter::default();
    let limits = Limits { max_steps, portable: false };
    for (index, step) in case.steps.iter().enumerate() {
        declare(&mut interpreter, step, index);
        if let Step::Run(run) = step
            && interpreter.run(&case.steps, run, limits, &mut (), None).is_err()
        {
            return false;
        }
    }
    true
}

impl Observed {
    pub fn of(case: &Case, max_steps: u64) -> Observed {
        let mut interpreter = Interpreter::default();
        let mut watcher = Watcher { case, run: 0, seen: FxHashMap::default() };
        let mut has_invalid_run = false;
        let limits = Limits { max_steps, portable: false };
        for (index, step) in case.steps.iter().enumerate() {
            declare(&mut interpreter, step, index);
            if let Step::Run(run) = step {
                watcher.run = index;
                let ran = interpreter.run(&case.steps, run, limits, &mut watcher, None);
                has_invalid_run |= ran.is_err();
            }
        }
        let mut values = FxHashMap::default();
        for ((step, value), Visits { run, first, last, laps }) in watcher.seen {
            let constant = |seen: Seen| match seen {
                Seen::Number(literal) => literal.into(),
                Seen::Pointer(pointer) => {
                    global_like(pointer, case, &interpreter).unwrap_or(zero(value.ty()))
                }
            };
            let laps = laps.into_iter().map(constant).collect();
            let visits = Visits { run, first: constant(first), last: constant(last), laps };
            values.insert((step, value), visits);
        }
        Observed { values, has_invalid_run }
    }

    /// What an argument of a label was on one visit there, counted from 0.
    pub fn on_lap(&self, step: usize, value: Value, lap: usize) -> Option<Operand> {
        self.values.get(&(step, value))?.laps.get(lap).copied()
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
    Literal::zero(ty).into()
}

/// The buffer or the fixed object that comes closest to `pointer`.
fn global_like(pointer: Val, case: &Case, interpreter: &Interpreter) -> Option<Operand> {
    let globals = |wanted: fn(Data) -> bool| {
        case.steps.iter().filter_map(move |step| match *step {
            Step::Data { id, data, .. } if wanted(data) => Some(Operand::Global(id, data.ty())),
            _ => None,
        })
    };
    let class = |value: Val| interpreter.heap.shape(value).map(|(class, _)| class);
    match pointer.mark {
        Mark::Address(_) => globals(|data| matches!(data, Data::Buffer(_)))
            .find(|&global| interpreter.constant(global).mark == pointer.mark),
        // An object that is not fixed may do as well as a fixed one of its class.
        Mark::Object => globals(|data| data.object().is_some())
            .filter(|&global| class(interpreter.constant(global)) == class(pointer))
            .max_by_key(|&global| interpreter.constant(global) == pointer),
        _ => None,
    }
}
