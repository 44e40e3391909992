//! The generator. It runs what it writes, so it knows which guards fail and what the values are.
//!
//! A case grows as a tracing JIT's code does: a loop is compiled and run on several inputs, a guard
//! that failed gets a bridge, and the runs are repeated. Code is valid by construction, from the
//! [shape](plan::Shape) of each value; a trial run then [tunes](tune) its guards.

mod bytes;
mod calls;
mod choices;
mod control;
mod exceptions;
mod guards;
mod idioms;
mod memory;
mod plan;
mod sample;
mod settings;
mod tune;
mod writer;

use arbitrary::Unstructured;
use sidexit_ir::case::{Case, Osr, Run, Step};
use sidexit_ir::entrance;
use sidexit_ir::{Class, Const, ExitId, Line, LoopId, Op, Opcode, Operand, Type, Unit};

use crate::witness::interpreter::{Interpreter, Limits, Mark, Val};
pub(crate) use choices::Choices;
use plan::{Plan, Shape};
use sample::{Sample, Visit};
pub(crate) use settings::Aim;
pub(crate) use tune::{Trial, opposite};
use writer::{Catalog, Writer};

/// Makes valid cases from bytes, the same ones on every machine.
#[derive(Debug, Default)]
pub struct Generator {
    aim: Aim,
    interpreter: Interpreter,
    bytes: Vec<u8>,
}

impl Generator {
    /// For our own back end and this CPU. [`Harness::generator`](crate::Harness::generator) gives others.
    pub fn new() -> Generator {
        Generator::default()
    }

    pub(crate) fn aimed(aim: Aim) -> Generator {
        Generator { aim, ..Generator::default() }
    }

    /// Case `index` of the campaign with this seed. Without `ops`, the size varies around 50.
    pub fn numbered(&mut self, seed: u64, index: u64, ops: Option<usize>) -> Case {
        let mut bytes = std::mem::take(&mut self.bytes);
        bytes.resize(4096 + 64 * ops.unwrap_or(0), 0);
        random_stream(seed, index).fill(&mut bytes);
        let case = self.from_bytes(&mut Unstructured::new(&bytes), ops);
        self.bytes = bytes;
        case
    }

    /// The case that a fuzzer's bytes stand for. Any bytes will do.
    pub fn from_bytes(&mut self, bytes: &mut Unstructured<'_>, ops: Option<usize>) -> Case {
        let _span = tracing::debug_span!("generate").entered();
        let (mut choose, mut case) = (Choices::new(bytes), Case::default());
        case.steps.reserve(32);
        let plan = Plan::draw(&mut choose, &self.aim, &mut case);
        let drawn = [(6, 30), (25, 65), (25, 65), (50, 140)][choose.below(4)];
        let ops = ops.unwrap_or_else(|| choose.between(drawn.0, drawn.1));
        self.interpreter.reset();
        for (index, step) in case.steps.iter().enumerate() {
            // Nothing depends on where the buffers lie, so long as they lie apart.
            self.interpreter.declare(step, index, (index as u64 + 1) << 32);
        }
        let limits = Limits { max_steps: 5000 + 100 * ops as u64, portable: true };
        let mut history = History {
            choose,
            plan,
            case,
            catalog: Catalog::default(),
            interpreter: &mut self.interpreter,
            limits,
            runs: Vec::new(),
            sample: None,
        };
        if history.grow(ops).is_none() {
            tracing::debug!("a run was too long or invalid, and the case ends before it");
        }
        history.case
    }
}

/// The random numbers of one case. They depend on nothing but the seed and the index.
pub(crate) fn random_stream(seed: u64, index: u64) -> fastrand::Rng {
    let mixed = |value: u64| fastrand::Rng::with_seed(value).u64(..);
    fastrand::Rng::with_seed(mixed(mixed(seed) ^ index))
}

struct History<'g, 'a, 'b> {
    choose: Choices<'a, 'b>,
    plan: Plan,
    case: Case,
    catalog: Catalog,
    interpreter: &'g mut Interpreter,
    limits: Limits,
    /// Each run of a loop, and the exit that it took last.
    runs: Vec<(Run, ExitId)>,
    /// `None` while no run could lead to an OSR entry.
    sample: Option<Sample>,
}

impl History<'_, '_, '_> {
    /// Gives `None` if it had to stop early. The case is valid then too.
    fn grow(&mut self, ops: usize) -> Option<()> {
        let mut next_loop = 0;
        while let left @ 4.. = ops.max(4).saturating_sub(self.case.op_count()) {
            let share = self.choose.between(left / 3, left).max(left.min(8)).min(Unit::MAX_OPS / 2);
            let entropy = self.choose.below(256) as u64;
            self.sample = self.plan.limits.is_none().then(|| Sample::new(entropy));

            match self.guard_to_bridge().filter(|_| !self.choose.chance(12)) {
                Some(position) => self.add_bridge(position, share)?,
                None => {
                    next_loop += 1;
                    self.add_loop(LoopId(next_loop - 1), share)?;
                }
            }
            for visit in self.osr_entries() {
                next_loop += 1;
                self.add_osr(LoopId(next_loop - 1), visit)?;
            }
            if self.plan.guards.contains(&Opcode::GuardNotInvalidated) && self.choose.chance(30) {
                self.invalidate()?;
            }
            if let Some(&function) =
                self.choose.among(self.plan.functions.iter()).filter(|_| self.choose.chance(25))
            {
                let answers = self.plan.answers(&mut self.choose, function);
                self.push(answers);
            }
        }
        Some(())
    }

    /// The sampled visits to enter at. Where an edge leaves several loops at once, each block is peeled in
    /// another way, so one entry would test little.
    fn osr_entries(&mut self) -> Vec<Visit> {
        let Some(Sample { mut taken, .. }) = self.sample.take() else { return Vec::new() };
        if !std::mem::take(&mut self.catalog.leaves_a_nest) {
            taken.truncate(self.choose.chance(45).into());
        }
        taken
    }

    fn push(&mut self, step: Step) {
        self.interpreter.declare(&step, self.case.steps.len(), 0);
        self.case.steps.push(step);
    }

    fn run(&mut self, run: Run) -> Option<ExitId> {
        let (exit, _) = self
            .interpreter
            .run(&self.case.steps, &run, self.limits, &mut self.sample, None)
            .ok()?;
        self.case.steps.push(Step::Run(run));
        Some(exit)
    }

    fn rerun(&mut self, which: usize) -> Option<()> {
        self.runs[which].1 = self.run(self.runs[which].0.clone())?;
        Some(())
    }

    /// Adds a unit, with its guards fitted to `runs`.
    fn add_unit(&mut self, step: Step, runs: &[Run]) {
        let index = self.case.steps.len();
        let tunable = |id: ExitId| {
            self.catalog
                .guards
                .binary_search_by_key(&id, |guard| guard.id)
                .is_ok_and(|at| self.catalog.guards[at].tunable)
        };
        let mut trial = Trial::new(index, step.unit().expect("the step has a unit").1, tunable);
        self.push(step);
        if !trial.is_empty() {
            let before = (self.interpreter.heap.clone(), self.interpreter.answers.clone());
            runs.iter().for_each(|run| {
                _ = self.interpreter.run(&self.case.steps, run, self.limits, &mut trial, None)
            });
            let unit = self.case.steps[index].unit_mut().expect("the step has a unit");
            let removed = trial.tune(&mut self.choose, unit, &self.interpreter.heap);
            self.catalog.guards.retain(|guard| !removed.contains(&guard.id));
            (self.interpreter.heap, self.interpreter.answers) = before;
        }
        if self.plan.control_rate > 0 && self.choose.chance(25) {
            shuffle_blocks(
                &mut self.choose,
                self.case.steps[index].unit_mut().expect("the step has a unit"),
            );
        }
        self.interpreter.declare(&self.case.steps[index], index, 0);
    }

    fn input_shape(&mut self) -> Shape {
        match self.choose.among(self.plan.fixed.iter()).filter(|_| self.choose.chance(25)) {
            Some(&(_, class)) => Shape::Object { class, nullable: true },
            None => match self.choose.pick(&self.plan.number_types) {
                ty if ty.is_float() && self.plan.result.is_none() => Shape::Exact(ty),
                ty => Shape::Number(ty),
            },
        }
    }

    fn add_loop(&mut self, id: LoopId, ops: usize) -> Option<()> {
        let count = self.choose.pick(&[1, 2, 3, 4, 6, 9, 16]);
        let mut inputs: Vec<Shape> = (0..count).map(|_| self.input_shape()).collect();
        inputs.insert(self.choose.below(count + 1), Shape::Fuel);
        self.catalog.loops.push((id, inputs.clone()));
        let mut writer = Writer::new(
            &mut self.choose,
            &self.plan,
            &mut self.catalog,
            &inputs,
            self.plan.fuel_floor,
        );
        writer.unit(ops);
        let unit = writer.builder.build();
        let argument = |this: &mut Self, shape: Shape| match shape {
            Shape::Fuel => (this.plan.fuel_floor + this.choose.between(2, 4) as i64).into(),
            _ => this.plan.constant(&mut this.choose, shape),
        };
        let runs = 0..self.choose.between(2, 3);
        let runs: Vec<Run> = runs
            .map(|_| plain_run(id, inputs.iter().map(|&shape| argument(self, shape)).collect()))
            .collect();
        self.add_unit(Step::Loop { id, unit }, &runs);
        for run in runs {
            let exit = self.run(run.clone())?;
            self.runs.push((run, exit));
        }
        Some(())
    }

    /// Mostly a guard that a run has left by, as a position in the catalog.
    fn guard_to_bridge(&mut self) -> Option<usize> {
        let guards = &self.catalog.guards;
        let hot = self
            .runs
            .iter()
            .rev()
            .take(8)
            .filter_map(|(_, exit)| guards.binary_search_by_key(exit, |guard| guard.id).ok());
        self.choose
            .among(hot)
            .or_else(|| self.choose.among(0..guards.len()).filter(|_| self.choose.chance(10)))
    }

    fn add_bridge(&mut self, position: usize, ops: usize) -> Option<()> {
        let guard = self.catalog.guards.remove(position);
        // A lower floor lets the bridge of a loop's last guard send it round again.
        let floor = guard.fuel_floor - self.choose.pick(&[0, 1, 2, 2]);
        let mut writer =
            Writer::new(&mut self.choose, &self.plan, &mut self.catalog, &guard.inputs, floor);
        writer.unit(ops);
        let unit = writer.builder.build();
        let mut affected: Vec<usize> = (0..self.runs.len())
            .rev()
            .filter(|&which| self.runs[which].1 == guard.id)
            .take(2)
            .collect();
        if affected.is_empty() {
            affected.extend(self.runs.len().checked_sub(1));
        }
        let runs: Vec<Run> = affected.iter().map(|&which| self.runs[which].0.clone()).collect();
        self.add_unit(Step::Bridge { guard: guard.id, unit }, &runs);
        affected.into_iter().try_for_each(|which| self.rerun(which))
    }

    fn invalidate(&mut self) -> Option<()> {
        let which = self.choose.below(self.runs.len());
        self.push(Step::Invalidate { target: self.runs[which].0.target, line: Line::default() });
        self.rerun(which)
    }

    /// A constant that can stand for `value`. An object that may move gives way to a fixed one of its class.
    fn stand_in(&self, value: Val, ty: Type) -> Option<Operand> {
        let fixed_of = |class: Class| {
            self.plan.fixed.iter().find(|fixed| fixed.1 == class).map(|fixed| fixed.0)
        };
        match value.mark {
            Mark::Plain => Some(Const::new(ty, value.bits).into()),
            Mark::MadeNan => Some(if ty == Type::F32 { f32::NAN.into() } else { f64::NAN.into() }),
            Mark::Object => fixed_of(self.interpreter.heap.shape(value)?.0),
            Mark::Address(_) | Mark::Token => None,
        }
    }

    /// Enters a block with the values that a real run had there, if constants can stand for them.
    fn add_osr(&mut self, id: LoopId, Visit { step, block, frame }: Visit) -> Option<()> {
        let (source, unit) = self.case.steps[step].unit().expect("the step has a unit");
        let live = entrance::values_at(unit, block).expect("the run reached the block");
        let Some(mut given) = live
            .into_iter()
            .map(|value| Some((value, self.stand_in(frame[value.index()], value.ty())?)))
            .collect::<Option<Vec<_>>>()
        else {
            return Some(());
        };
        self.choose.shuffle(&mut given);
        let fix_rate = self.choose.pick(&[0, 0, 25, 70]);
        let values: Vec<entrance::EntryValue> = given
            .iter()
            .map(|&(value, constant)| (value, self.choose.chance(fix_rate).then_some(constant)))
            .collect();
        let args = given
            .iter()
            .zip(&values)
            .filter(|(_, value)| value.1.is_none())
            .map(|(given, _)| given.1)
            .collect();
        self.push(Step::Osr(Osr { id, source, block, values, line: Line::default() }));
        self.run(plain_run(id, args)).map(drop)
    }
}

fn plain_run(target: LoopId, args: Vec<Operand>) -> Run {
    Run { target, args, expect: None, line: Line::default() }
}

/// The order of the text steers the order of the code, so it should not always be the natural one.
fn shuffle_blocks(choose: &mut Choices<'_, '_>, unit: &mut Unit) {
    let mut blocks: Vec<Vec<Op>> =
        unit.ops.chunk_by(|_, next| next.opcode != Opcode::Block).map(<[Op]>::to_vec).collect();
    choose.shuffle(&mut blocks[1..]);
    unit.ops = blocks.concat();
}
