//! The values that a case's runs compute, as constants that could replace them, and the ways that
//! the runs take.

use rustc_hash::FxHashMap;
use sidexit_ir::case::{Case, Step};
use sidexit_ir::{Class, Literal, Op, Opcode, Operand, Type, Value};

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
    ways: Ways,
    pub has_invalid_run: bool,
}

#[derive(Debug)]
struct Ways {
    /// For each step, whether a run comes into its unit.
    entered: Vec<bool>,
    /// The edge that a branch or a switch takes, or `None` if it takes several.
    edges: FxHashMap<Position, Option<usize>>,
}

struct Watcher<'a> {
    case: &'a Case,
    run: usize,
    seen: FxHashMap<(usize, Value), Visits<Seen>>,
    ways: Ways,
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
        self.ways.entered[at.step] = true;
        if matches!(op.opcode, Opcode::Branch | Opcode::Switch) {
            let edge = edge_taken(op, values);
            let known = self.ways.edges.entry(at).or_insert(edge);
            *known = known.filter(|_| *known == edge);
        }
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

fn edge_taken(op: &Op, values: &[Val]) -> Option<usize> {
    let operand = lanes_in(values, op.args[0])?.literal.signed_lane(0);
    if op.opcode == Opcode::Branch {
        return Some(usize::from(operand == 0));
    }
    op.edges().iter().position(|edge| edge.key.is_none_or(|key| operand == key.into()))
}

pub(crate) fn runs_are_valid(case: &Case, max_steps: u64) -> bool {
    let limits = Limits { max_steps, portable: false };
    Interpreter::default().play(case, limits, &mut (), None).is_ok()
}

impl Observed {
    pub fn of(case: &Case, max_steps: u64) -> Observed {
        let mut interpreter = Interpreter::default();
        let ways = Ways { entered: vec![false; case.steps.len()], edges: FxHashMap::default() };
        let mut watcher = Watcher { case, run: 0, seen: FxHashMap::default(), ways };
        let mut has_invalid_run = false;
        let limits = Limits { max_steps, portable: false };
        for (index, step) in case.steps.iter().enumerate() {
            interpreter.declare_anywhere(step, index);
            if let Step::Run(run) = step {
                watcher.run = index;
                let ran = interpreter.run(&case.steps, run, limits, &mut watcher, None);
                has_invalid_run |= ran.is_err();
            }
        }
        let globals = Globals::of(case, &interpreter);
        let mut values = FxHashMap::default();
        for ((step, value), Visits { run, first, last, laps }) in watcher.seen {
            let constant = |seen: Seen| match seen {
                Seen::Number(literal) => literal.into(),
                Seen::Pointer(pointer) => globals.like(pointer).unwrap_or(zero(value.ty())),
            };
            let laps = laps.into_iter().map(constant).collect();
            let visits = Visits { run, first: constant(first), last: constant(last), laps };
            values.insert((step, value), visits);
        }
        Observed { values, ways: watcher.ways, has_invalid_run }
    }

    pub fn is_entered(&self, step: usize) -> bool {
        self.ways.entered[step]
    }

    /// The edge that the branch or the switch at `at` takes each time, if it runs.
    pub fn only_edge(&self, at: Position) -> Option<usize> {
        *self.ways.edges.get(&at)?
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

/// The names that could stand for a pointer.
struct Globals<'a> {
    interpreter: &'a Interpreter,
    buffers: FxHashMap<u16, Operand>,
    objects: FxHashMap<u64, Operand>,
    last_of_class: FxHashMap<Class, Operand>,
}

impl<'a> Globals<'a> {
    fn of(case: &Case, interpreter: &'a Interpreter) -> Globals<'a> {
        let mut globals = Globals {
            interpreter,
            buffers: FxHashMap::default(),
            objects: FxHashMap::default(),
            last_of_class: FxHashMap::default(),
        };
        for step in &case.steps {
            let Step::Data { id, data, .. } = *step else { continue };
            let global = Operand::Global(id, data.ty());
            let value = interpreter.constant(global);
            if let Mark::Address(buffer) = value.mark {
                globals.buffers.insert(buffer, global);
            } else if let Some((class, _)) = data.object() {
                globals.objects.insert(value.bits, global);
                globals.last_of_class.insert(class, global);
            }
        }
        globals
    }

    /// The buffer or the fixed object that comes closest to `pointer`.
    fn like(&self, pointer: Val) -> Option<Operand> {
        match pointer.mark {
            Mark::Address(buffer) => self.buffers.get(&buffer).copied(),
            // An object that is not fixed may do as well as a fixed one of its class.
            Mark::Object => self.objects.get(&pointer.bits).copied().or_else(|| {
                let (class, _) = self.interpreter.heap.shape(pointer)?;
                self.last_of_class.get(&class).copied()
            }),
            _ => None,
        }
    }
}
