//! Counts what cases reach: ops by type and operand form, pairs of ops, boundary values, guard
//! outcomes, and instruction forms.

mod boundaries;
mod combinations;
mod forms;
mod repertoire;
mod roles;

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;
use sidexit_ir::case::{Case, Step};
use sidexit_ir::{Effect, Op, Opcode, Operand, Promises};

use crate::isa::{Encoding, Instruction, Memory};
use crate::witness::interpreter::{Observer, Position, Val, lanes_in};
pub(crate) use boundaries::{Boundaries, CLASSES, bounded_operands, classes_in, pair_of, pairs_of};
use combinations::ByOp;
pub(crate) use combinations::{Bits, Combinations, Sets};
pub(crate) use forms::{Deciding, Family, Forms, Supported, palette};
pub(crate) use repertoire::{Form, Repertoire, bounded_type, computes};
pub(crate) use roles::{Role, exposes_nan, makes_nans};

const EXECUTED: u8 = 1;
const PASSED: u8 = 2;
const FAILED: u8 = 4;

/// Something that a case can reach.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Feature {
    /// An op that ran, its type, and for its first two operands whether each is a constant or a
    /// repeat.
    Op { opcode: Opcode, ty: Option<Family>, forms: [Given; 2] },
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

/// How an op gets one operand.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Given {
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
    /// For each op, the pairs of boundaries that it has met.
    boundaries: Vec<u64>,
    instructions: Vec<(Encoding, Memory)>,
    producers: Vec<Option<Opcode>>,
}

impl Observer for Recorder {
    #[inline]
    fn op(&mut self, at: Position, op: &Op, values: &[Val]) {
        let index = self.starts[at.step] + at.op;
        self.visits[index] |= EXECUTED;
        self.boundaries[index] |= boundaries_met(op, values);
    }

    fn guard(&mut self, at: Position, _: &Op, _: &[Val], passes: bool) -> bool {
        self.visits[self.starts[at.step] + at.op] |= if passes { PASSED } else { FAILED };
        passes
    }
}

/// The set of the pairs of boundaries that the operands of `op` lie on, in any lane.
#[inline]
fn boundaries_met(op: &Op, values: &[Val]) -> u64 {
    let positions = bounded_operands(op.opcode);
    let operands = &op.args[positions.clone()];
    let Some(ty) = operands.first().map(|first| first.ty()) else { return 0 };
    if !ty.is_wide() {
        let bits_at = |position: usize| match op.args[position] {
            Operand::Value(value) => values[value.index()].bits.into(),
            Operand::Const(constant) => constant.bits.into(),
            // An address is on no boundary.
            _ => 2,
        };
        return 1 << pair_of(op.opcode, ty, bits_at);
    }
    let ends = [operands[0], operands[operands.len() - 1]];
    let [Some(first), Some(last)] = ends.map(|operand| lanes_in(values, operand)) else { return 0 };
    let mut met = 0;
    for index in 0..ty.lanes() {
        let bits_at =
            |position| if position == positions.start { first } else { last }.literal.lane(index);
        met |= 1 << pair_of(op.opcode, ty.lane(), bits_at);
    }
    met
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
        self.boundaries.clear();
        self.boundaries.resize(self.visits.len(), 0);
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
                    counts.add_combinations(op, &self.producers, self.boundaries[start + at]);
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
        None => Given::Absent,
        Some(Operand::Value(_)) if position == 1 && op.args[0] == op.args[1] => Given::Repeat,
        Some(Operand::Value(_)) => Given::Value,
        Some(_) => Given::Constant,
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
    pairs: ByOp,
    boundaries: ByOp,
}

impl Counts {
    /// `producers` has the op that defines each value, and `met` the boundaries that `op` ran on.
    fn add_combinations(&mut self, op: &Op, producers: &[Option<Opcode>], met: u64) {
        if !computes(op.opcode) {
            return;
        }
        for value in op.args.iter().filter_map(|arg| arg.value()) {
            if let Some(producer) = producers[value.index()].filter(|&producer| computes(producer))
            {
                let consumers = self.pairs.entry((producer, Family::of(value.ty()))).or_default();
                consumers.insert(op.opcode as usize);
            }
        }
        if let Some(ty) = bounded_type(op.signature()) {
            self.boundaries.entry((op.opcode, Family::of(ty))).or_default().add(met.into());
        }
    }

    pub fn combinations(&self) -> Combinations {
        Combinations { pairs: (&self.pairs).into(), boundaries: (&self.boundaries).into() }
    }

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
