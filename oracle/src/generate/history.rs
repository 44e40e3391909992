//! Grows a case as a tracing JIT's code grows: a loop is compiled and run on several inputs, a
//! guard that failed gets a bridge, and the runs are repeated.

use sidexit_ir::case::{Case, Osr, Run, Step};
use sidexit_ir::{Const, ExitId, Line, LoopId, Op, Opcode, Operand, Type, Unit, Value, entrance};

use super::choices::Choices;
use super::inputs::{Input, arguments};
use super::plan::Plan;
use super::promises::Promiser;
use super::sample::{Sample, Visit};
use super::schedule::Style;
use super::search::Conditions;
use super::shape::Shape;
use super::theme::Size;
use super::tune::Trial;
use super::writer::{Catalog, Writer};
use crate::subject::Support;
use crate::witness::interpreter::{Interpreter, Invalid, Limits, Mark, Val, lanes_in};

/// A run of a loop, and the exit that it took last.
struct PastRun {
    run: Run,
    exit: ExitId,
}

pub(super) struct History<'g, 'a, 'b> {
    pub case: Case,
    choose: &'g mut Choices<'a, 'b>,
    plan: &'g Plan,
    support: &'g Support,
    catalog: Catalog,
    interpreter: &'g mut Interpreter,
    limits: Limits,
    runs: Vec<PastRun>,
    loop_count: u32,
    /// `None` while no run could lead to an OSR entry.
    sample: Option<Sample>,
}

impl<'g, 'a, 'b> History<'g, 'a, 'b> {
    /// Starts from a case that holds the plan's declarations.
    pub fn new(
        choose: &'g mut Choices<'a, 'b>,
        plan: &'g Plan,
        support: &'g Support,
        case: Case,
        interpreter: &'g mut Interpreter,
        max_steps: u64,
    ) -> Self {
        interpreter.reset();
        for (index, step) in case.steps.iter().enumerate() {
            interpreter.declare_anywhere(step, index);
        }
        History {
            case,
            choose,
            plan,
            support,
            catalog: Catalog::default(),
            interpreter,
            limits: Limits { max_steps, portable: true },
            runs: Vec::new(),
            loop_count: 0,
            sample: None,
        }
    }

    /// Stops at the first run that is invalid. The case ends before it, and so is valid then too.
    pub fn grow(&mut self, ops: usize) -> Result<(), Invalid> {
        if self.plan.style != Style::History {
            return self.add_straight_loop(ops.min(Unit::MAX_OPS / 2));
        }
        if self.plan.theme.is_about_memory() && self.choose.chance(60) {
            self.add_primer()?;
        }
        let ops = ops.max(4) + self.case.op_count();
        if let Some(bridges) = self.plan.tails.draw_if_long(self.choose, Size::Bridges) {
            self.add_chain_of_bridges(bridges)?;
        }
        while let left @ 4.. = ops.saturating_sub(self.case.op_count()) {
            let least = if self.plan.tails.has(Size::Ops) { left } else { left / 3 };
            let share = self.choose.between(least, left);
            let share = share.clamp(left.min(8), Unit::MAX_OPS / 2);
            let entropy = self.choose.below(256) as u64;
            self.sample = self.support.osr.then(|| Sample::new(entropy));

            match self.guard_to_bridge() {
                Some(position) if !self.choose.chance(12) => self.add_bridge(position, share)?,
                _ => self.add_loop(share)?,
            }
            for visit in self.osr_entries() {
                self.add_osr(visit)?;
            }
            if self.plan.mix.guards.contains(&Opcode::GuardNotInvalidated) && self.choose.chance(30)
            {
                self.invalidate()?;
            }
            if let Some(&function) = self.choose.sometimes_among(25, self.plan.functions.iter()) {
                let answers = self.plan.answers(self.choose, function);
                self.push(answers);
            }
        }
        Ok(())
    }

    /// Gives the number of runs that it had to drop.
    pub fn add_promises(&mut self) -> u64 {
        if self.support.is_version_1() {
            return 0;
        }
        let mut promiser = Promiser {
            support: self.support,
            interpreter: self.interpreter,
            limits: self.limits,
            rate: self.plan.rates.promise,
        };
        promiser.promise(self.choose, &mut self.case)
    }

    fn new_loop_id(&mut self) -> LoopId {
        self.loop_count += 1;
        LoopId(self.loop_count - 1)
    }

    fn push(&mut self, step: Step) {
        self.interpreter.declare(&step, self.case.steps.len(), 0);
        self.case.steps.push(step);
    }

    fn run(&mut self, run: Run) -> Result<ExitId, Invalid> {
        let steps = &self.case.steps;
        let (exit, _) = self.interpreter.run(steps, &run, self.limits, &mut self.sample, None)?;
        self.case.steps.push(Step::Run(run));
        Ok(exit)
    }

    fn rerun(&mut self, which: usize) -> Result<(), Invalid> {
        self.runs[which].exit = self.run(self.runs[which].run.clone())?;
        Ok(())
    }

    /// Adds a unit, with its guards fitted to `runs`.
    fn add_unit(&mut self, step: Step, runs: &[Run]) {
        let index = self.case.steps.len();
        let catalog = &self.catalog;
        let is_tunable = |id| catalog.position_of(id).is_some_and(|at| catalog.guards[at].tunable);
        let (_, unit) = step.unit().expect("the step has a unit");
        let trial = Trial::new(index, unit, is_tunable).within(self.support, unit);
        self.push(step);
        if !trial.is_empty() {
            self.tune(index, trial, runs);
        }
        if self.plan.rates.control > 0 && self.choose.chance(25) {
            let unit = self.case.steps[index].unit_mut().expect("the step has a unit");
            shuffle_blocks(self.choose, unit);
        }
        self.interpreter.declare(&self.case.steps[index], index, 0);
    }

    /// Tries `runs` on the unit of step `index`, changes its guards, and undoes what the runs did.
    fn tune(&mut self, index: usize, mut trial: Trial, runs: &[Run]) {
        let heap = self.interpreter.heap.clone();
        let answers = self.interpreter.answers.clone();
        for run in runs {
            // With every guard passing, a run may go on until the step limit ends it.
            _ = self.interpreter.run(&self.case.steps, run, self.limits, &mut trial, None);
        }
        let unit = self.case.steps[index].unit_mut().expect("the step has a unit");
        let removed = trial.tune(self.choose, unit, &self.interpreter.heap);
        self.catalog.guards.retain(|guard| !removed.contains(&guard.id));
        self.interpreter.heap = heap;
        self.interpreter.answers = answers;
    }

    fn input_shape(&mut self) -> Shape {
        let plan = self.plan;
        let object_rate = if plan.theme.needs_heap() { 45 } else { 25 };
        if let Some(fixed) = self.choose.sometimes_among(object_rate, plan.fixed.iter()) {
            return Shape::Object { class: fixed.class, nullable: self.choose.chance(50) };
        }
        if let Some(buffer) = self.choose.sometimes_among(15, 0..plan.buffers.len()) {
            return Shape::Address { buffer, offset: 0 };
        }
        if plan.theme.is_about_memory() && self.choose.chance(25) {
            return Shape::Index(self.choose.pick(&[
                plan.min_len.min(2),
                plan.min_len.min(4),
                plan.min_len,
            ]));
        }
        let ty = self.plan.value_type(self.choose);
        // Another loop may pass it a NaN that arithmetic made.
        if self.plan.result.is_some() { Shape::Number(ty) } else { Shape::exact(ty) }
    }

    fn writer(&mut self, inputs: &[Shape], fuel_floor: i64) -> Writer<'_, 'a, 'b> {
        let catalog = &mut self.catalog;
        Writer::new(self.choose, self.plan, self.support, catalog, inputs, fuel_floor)
    }

    fn write_unit(&mut self, inputs: &[Shape], fuel_floor: i64, ops: usize) -> Unit {
        let mut writer = self.writer(inputs, fuel_floor);
        writer.unit(ops);
        writer.builder.build()
    }

    fn add_straight_loop(&mut self, ops: usize) -> Result<(), Invalid> {
        let id = self.new_loop_id();
        let mut writer = self.writer(&[], 0);
        let inputs = writer.straight_unit(ops);
        let unit = writer.builder.build();
        self.add_and_run(id, unit, &inputs)?;
        match self.guard_to_bridge() {
            Some(position) if !self.plan.compiles_slowly && self.choose.chance(35) => {
                self.add_bridge(position, 12)
            }
            _ => Ok(()),
        }
    }

    fn add_primer(&mut self) -> Result<(), Invalid> {
        let mut writer = self.writer(&[], 0);
        let Some(args) = writer.primer() else { return Ok(()) };
        let unit = writer.builder.build();
        let id = self.new_loop_id();
        self.push(Step::Loop { id, unit });
        self.run(plain_run(id, args)).map(|_| ())
    }

    /// A loop, and then so many small bridges, each from the guard at which a run has left the last.
    fn add_chain_of_bridges(&mut self, count: usize) -> Result<(), Invalid> {
        self.catalog.is_chaining = true;
        self.add_loop(8)?;
        for left in (0..count).rev() {
            let exit = self.runs.last().map(|past| past.exit);
            let Some(position) = exit.and_then(|exit| self.catalog.position_of(exit)) else {
                break;
            };
            self.catalog.is_chaining = left > 0;
            let ops = self.choose.between(3, 6);
            self.add_bridge(position, ops)?;
        }
        self.catalog.is_chaining = false;
        Ok(())
    }

    fn add_loop(&mut self, ops: usize) -> Result<(), Invalid> {
        let id = self.new_loop_id();
        let long = self.plan.tails.draw_if_long(self.choose, Size::Inputs);
        let count = long.unwrap_or_else(|| self.choose.pick(&[1, 2, 3, 4, 6, 9, 16]));
        let mut inputs: Vec<Shape> = Vec::with_capacity(count + 1);
        for _ in 0..count {
            let before =
                inputs.last().copied().filter(|_| self.choose.chance(self.plan.rates.uniformity));
            inputs.push(before.unwrap_or_else(|| self.input_shape()));
        }
        // Labels, jumps and calls of loops all count with the core's ops.
        if Support::CORE.iter().all(|&opcode| self.support.has(opcode)) {
            inputs.insert(self.choose.below(count + 1), Shape::Fuel);
        }
        self.catalog.loops.push((id, inputs.clone()));
        let unit = self.write_unit(&inputs, self.plan.fuel_floor, ops);
        let inputs: Vec<Input> = inputs.into_iter().map(Input::Varying).collect();
        self.add_and_run(id, unit, &inputs)
    }

    /// Runs for a new loop. In a straight one, the search for them settles most guards as well.
    fn runs_for(&mut self, id: LoopId, unit: &mut Unit, inputs: &[Input]) -> Vec<Run> {
        let mut guards = Vec::new();
        if self.plan.style != Style::History {
            guards.extend(self.catalog.guards.iter().map(|guard| (guard.id, guard.tunable)));
        }
        let mut conditions = Conditions {
            unit,
            support: self.support,
            guards: &guards,
            promise_rate: if self.support.is_version_1() { 0 } else { self.plan.rates.promise },
            settled: Vec::new(),
        };
        let count = self.plan.draw_runs(self.choose);
        let runs = arguments(self.choose, self.plan, inputs, count, &mut conditions);
        for exit in conditions.settled {
            let position = self.catalog.position_of(exit).expect("it was one of the guards");
            self.catalog.guards[position].tunable = false;
        }
        runs.into_iter().map(|args| plain_run(id, args)).collect()
    }

    fn add_and_run(&mut self, id: LoopId, mut unit: Unit, inputs: &[Input]) -> Result<(), Invalid> {
        let runs = self.runs_for(id, &mut unit, inputs);
        self.add_unit(Step::Loop { id, unit }, &runs);
        for run in runs {
            let exit = self.run(run.clone())?;
            self.runs.push(PastRun { run, exit });
        }
        Ok(())
    }

    /// Mostly a guard that a run has left by, as a position in the catalog.
    fn guard_to_bridge(&mut self) -> Option<usize> {
        let recent = self.runs.iter().rev().take(8);
        let hot = recent.filter_map(|past| self.catalog.position_of(past.exit));
        let any = 0..self.catalog.guards.len();
        self.choose.among(hot).or_else(|| self.choose.sometimes_among(10, any))
    }

    fn add_bridge(&mut self, position: usize, ops: usize) -> Result<(), Invalid> {
        let guard = self.catalog.guards.remove(position);
        // A lower floor lets the bridge of a loop's last guard send it round again.
        let floor = guard.fuel_floor - self.choose.pick(&[0, 1, 2, 2]);
        let unit = self.write_unit(&guard.inputs, floor, ops);
        let mut affected: Vec<usize> = (0..self.runs.len())
            .rev()
            .filter(|&which| self.runs[which].exit == guard.id)
            .take(2)
            .collect();
        if affected.is_empty() {
            affected.extend(self.runs.len().checked_sub(1));
        }
        let runs: Vec<Run> = affected.iter().map(|&which| self.runs[which].run.clone()).collect();
        self.add_unit(Step::Bridge { guard: guard.id, unit }, &runs);
        for which in affected {
            self.rerun(which)?;
        }
        Ok(())
    }

    fn invalidate(&mut self) -> Result<(), Invalid> {
        let which = self.choose.below(self.runs.len());
        let target = self.runs[which].run.target;
        self.push(Step::Invalidate { target, line: Line::default() });
        self.rerun(which)
    }

    /// The sampled visits to enter at. Where an edge leaves several loops at once, each block is
    /// peeled in another way, so one entry would test little.
    fn osr_entries(&mut self) -> Vec<Visit> {
        let Some(Sample { mut taken, .. }) = self.sample.take() else { return Vec::new() };
        if !std::mem::take(&mut self.catalog.leaves_a_nest) {
            taken.truncate(self.choose.chance(45).into());
        }
        taken
    }

    /// A constant that can stand for `live`. An object that may move gives way to a fixed one of
    /// its class.
    fn stand_in(&self, frame: &[Val], live: Value) -> Option<Operand> {
        let ty = live.ty();
        let value = frame[live.index()];
        match value.mark {
            Mark::Wide(_) => Some(lanes_in(frame, live.into())?.literal.into()),
            Mark::Plain => Some(Const::new(ty, value.bits).into()),
            Mark::MadeNan if ty == Type::F32 => Some(f32::NAN.into()),
            Mark::MadeNan => Some(f64::NAN.into()),
            Mark::Object => self.plan.fixed_of(self.interpreter.heap.shape(value)?.0),
            Mark::Address(_) | Mark::Token => None,
        }
    }

    /// Enters a block with the values that a real run had there, if constants can stand for them.
    fn add_osr(&mut self, Visit { step, block, frame }: Visit) -> Result<(), Invalid> {
        let id = self.new_loop_id();
        let (source, unit) = self.case.steps[step].unit().expect("the step has a unit");
        let mut given = Vec::new();
        for value in entrance::values_at(unit, block).expect("the run reached the block") {
            match self.stand_in(&frame, value) {
                Some(constant) => given.push((value, constant)),
                None => return Ok(()),
            }
        }
        self.choose.shuffle(&mut given);
        let fix_rate = self.choose.pick(&[0, 0, 25, 70]);
        let mut values = Vec::new();
        let mut args = Vec::new();
        for (value, constant) in given {
            if self.choose.chance(fix_rate) {
                values.push((value, Some(constant)));
            } else {
                values.push((value, None));
                args.push(constant);
            }
        }
        self.push(Step::Osr(Osr { id, source, block, values, line: Line::default() }));
        self.run(plain_run(id, args))?;
        Ok(())
    }
}

fn plain_run(target: LoopId, args: Vec<Operand>) -> Run {
    Run { target, args, expect: None, line: Line::default() }
}

/// The order of the text steers the order of the code, so it should not always be the natural one.
fn shuffle_blocks(choose: &mut Choices<'_, '_>, unit: &mut Unit) {
    let blocks = unit.ops.chunk_by(|_, next| next.opcode != Opcode::Block);
    let mut blocks: Vec<Vec<Op>> = blocks.map(<[Op]>::to_vec).collect();
    choose.shuffle(&mut blocks[1..]);
    unit.ops = blocks.concat();
}
