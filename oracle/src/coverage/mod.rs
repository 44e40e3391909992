//! Counts what cases reach: ops by type and operand form, guard outcomes, and instruction forms.

mod forms;

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;
use sidexit_ir::case::{Case, Step};
use sidexit_ir::{Effect, Op, Opcode, Operand, Promises};

use crate::isa::{Encoding, Instruction, Memory};
use crate::witness::interpreter::{Observer, Position, Val};
use forms::Family;
pub(crate) use forms::{Deciding, Forms, Supported, palette};

const EXECUTED: u8 = 1;
const PASSED: u8 = 2;
const FAILED: u8 = 4;

/// Something that a case can reach.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Feature {
    /// An op that ran, its type, and for its first two operands whether each is a constant or a
    /// repeat.
    Op { opcode: Opcode, ty: Option<Family>, forms: [Form; 2] },
    /// The [second](Deciding::second) type of an op that ran.
    SecondType { opcode: Opcode, ty: Family },
    /// One promise on an op that ran.
    Promise { opcode: Opcode, promise: Promises },
    /// A guard that passed or failed, and the op that it tests or else the op before it.
    Guard { guard: Opcode, on: Option<Opcode>, passed: bool },
    /// An emitted instruction, and where its memory operand points.
    Instruction { code: Encoding, memory: Memory },
    /// A kind of case.
    Shape(Shape),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Shape {
    Branches,
    Bridge,
    Osr,
    Invalidate,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Form {
    Absent,
    Value,
    Constant,
    Repeat,
}

/// Campaign folders store features by these names.
impl std::fmt::Display for Feature {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match *self {
            Feature::Op { opcode, ty, forms } => {
                let forms: String =
                    forms.iter().map(|&form| ["", "v", "c", "="][form as usize]).collect();
                let ty = ty.map_or("-".into(), |ty| ty.to_string());
                write!(f, "op {} {ty} ({forms})", opcode.name())
            }
            Feature::SecondType { opcode, ty } => write!(f, "second {} {ty}", opcode.name()),
            Feature::Promise { opcode, promise } => {
                write!(f, "promise {} {promise}", opcode.name())
            }
            Feature::Guard { guard, on, passed } => write!(
                f,
                "guard {} {} {}",
                guard.name(),
                on.map_or("-", Opcode::name),
                if passed { "passed" } else { "failed" }
            ),
            Feature::Instruction { code, memory } => write!(f, "instruction {code} {memory:?}"),
            Feature::Shape(shape) => {
                write!(f, "shape {}", ["branches", "bridge", "osr", "invalidate"][shape as usize])
            }
        }
    }
}

/// Watches one case.
#[derive(Debug, Default)]
pub(crate) struct Recorder {
    /// Where each step's ops start in `visits`.
    starts: Vec<usize>,
    visits: Vec<u8>,
    instructions: Vec<(Encoding, Memory)>,
    producers: Vec<Option<Opcode>>,
}

impl Observer for Recorder {
    #[inline]
    fn op(&mut self, at: Position, _: &Op, _: &[Val]) {
        self.visits[self.starts[at.step] + at.op] |= EXECUTED;
    }

    fn guard(&mut self, at: Position, _: &Op, _: &[Val], passes: bool) -> bool {
        self.visits[self.starts[at.step] + at.op] |= if passes { PASSED } else { FAILED };
        passes
    }
}

impl Recorder {
    pub fn reset(&mut self, case: &Case) {
        self.starts.clear();
        self.visits.clear();
        self.instructions.clear();
        for step in &case.steps {
            self.starts.push(self.visits.len());
            let ops = step.unit().map_or(0, |(_, unit)| unit.ops.len());
            self.visits.resize(self.visits.len() + ops, 0);
        }
    }

    #[inline]
    pub fn instruction(&mut self, instruction: &Instruction) {
        self.instructions.extend(instruction.form());
    }

    /// How many of the case's ops ran at least once.
    pub fn ops_reached(&self) -> u64 {
        self.visits.iter().filter(|&&visit| visit != 0).count() as u64
    }

    /// Counts each feature of the case that was watched last, once for each place that has it.
    pub fn count_features(&mut self, case: &Case, counts: &mut Counts) {
        for &(code, memory) in &self.instructions {
            counts.add(Feature::Instruction { code, memory });
        }
        let mut branches = false;
        for (step, &start) in case.steps.iter().zip(&self.starts) {
            let Some((_, unit)) = step.unit() else { continue };
            self.producers.clear();
            self.producers.resize(unit.value_count(), None);
            for (at, (op, &visits)) in unit.ops.iter().zip(&self.visits[start..]).enumerate() {
                branches |= matches!(op.opcode, Opcode::Branch | Opcode::Switch);
                if let Some(result) = op.result {
                    self.producers[result.index()] = Some(op.opcode);
                }
                if visits != 0 {
                    count_op(op, counts);
                }
                if op.opcode.effect() == Effect::Guard {
                    let tested =
                        op.args.first().and_then(|arg| self.producers[arg.value()?.index()]);
                    let on = tested.or(at.checked_sub(1).map(|before| unit.ops[before].opcode));
                    for (flag, passed) in [(PASSED, true), (FAILED, false)] {
                        if visits & flag != 0 {
                            counts.add(Feature::Guard { guard: op.opcode, on, passed });
                        }
                    }
                }
            }
        }
        let has = |wanted: fn(&Step) -> bool| case.steps.iter().any(wanted);
        let shapes = [
            (Shape::Branches, branches),
            (Shape::Bridge, has(|step| matches!(step, Step::Bridge { .. }))),
            (Shape::Osr, has(|step| matches!(step, Step::Osr(_)))),
            (Shape::Invalidate, has(|step| matches!(step, Step::Invalidate { .. }))),
        ];
        for (shape, is_there) in shapes {
            if is_there {
                counts.add(Feature::Shape(shape));
            }
        }
    }
}

fn count_op(op: &Op, counts: &mut Counts) {
    let opcode = op.opcode;
    let places = opcode.info().args;
    let form = |position: usize| match op.args.get(position).filter(|_| position < places.len()) {
        None => Form::Absent,
        Some(Operand::Value(_)) if position == 1 && op.args[0] == op.args[1] => Form::Repeat,
        Some(Operand::Value(_)) => Form::Value,
        Some(_) => Form::Constant,
    };
    let Deciding { main, second } = Deciding::of(op.signature());
    counts.add(Feature::Op { opcode, ty: main.map(Family::of), forms: [form(0), form(1)] });
    if let Some(ty) = second {
        counts.add(Feature::SecondType { opcode, ty: Family::of(ty) });
    }
    for promise in op.promises.iter() {
        counts.add(Feature::Promise { opcode, promise });
    }
}

impl Feature {
    /// Tells features apart, and is much cheaper to hash.
    #[inline(always)]
    fn key(self) -> u64 {
        let number = |opcode: Option<Opcode>| opcode.map_or(0, |opcode| opcode as u64 + 1);
        let [kind, first, second, third] = match self {
            Feature::Op { opcode, ty, forms } => [
                0,
                opcode as u64,
                ty.map_or(0, Family::key),
                (forms[0] as u64) << 8 | forms[1] as u64,
            ],
            Feature::Guard { guard, on, passed } => [1, guard as u64, number(on), passed.into()],
            Feature::Instruction { code, memory } => [2, code.key(), 0, memory as u64],
            Feature::Shape(shape) => [3, shape as u64, 0, 0],
            Feature::SecondType { opcode, ty } => [4, opcode as u64, ty.key(), 0],
            Feature::Promise { opcode, promise } => {
                let position = opcode.info().promises.iter().take_while(|&other| other != promise);
                [5, opcode as u64, position.count() as u64, 0]
            }
        };
        kind << 48 | third << 32 | second << 16 | first
    }
}

/// How often each feature was reached.
#[derive(Debug, Default)]
pub(crate) struct Counts {
    features: Vec<Feature>,
    /// By key.
    counts: FxHashMap<u64, u64>,
}

impl Counts {
    #[inline(always)]
    fn add(&mut self, feature: Feature) {
        match self.counts.get_mut(&feature.key()) {
            Some(count) => *count += 1,
            None => self.add_new(feature),
        }
    }

    #[cold]
    fn add_new(&mut self, feature: Feature) {
        self.counts.insert(feature.key(), 1);
        self.features.push(feature);
    }

    pub fn by_name(&self) -> BTreeMap<String, u64> {
        self.features
            .iter()
            .map(|feature| (feature.to_string(), self.counts[&feature.key()]))
            .collect()
    }
}
