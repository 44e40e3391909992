//! Plays a file once, and notes which steps each step needs.
//!
//! A run needs the units that it reached, the runs that last wrote what it read, and the answers of
//! the functions that it called. A bridge needs its guard's unit, and an OSR entry its source.
//! Overlapping accesses and a helper's stores are missed; a slice that they make invalid loses a
//! run.

use rustc_hash::{FxHashMap, FxHashSet};
use sidexit_ir::case::{Case, Step};
use sidexit_ir::{Descr, Effect, Entry, ExitId, GlobalId, Op, Operand};

use super::rehearse::LIMITS;
use super::scope::is_indexed;
use crate::witness::interpreter::{Interpreter, Mark, Observer, Position, Val};

/// Past so many guards, a run is no likelier to be drawn.
const MAX_TICKETS: usize = 20;

#[derive(Debug)]
pub(super) struct Survey {
    pub case: Case,
    /// For each step, earlier steps. Declarations are not listed.
    pub needs: Vec<Vec<usize>>,
    /// The runs that suit a mutant, each once and again for each guard that it met.
    /// So one that only fills the heap is seldom drawn for its own sake.
    pub tickets: Vec<usize>,
}

/// A field or an item of an object, or a place in a buffer.
#[derive(Debug, PartialEq, Eq, Hash)]
struct Location {
    object: Option<u64>,
    field: Option<u32>,
    index: u64,
}

#[derive(Debug, Default)]
struct Watcher {
    globals: FxHashMap<GlobalId, Val>,
    /// The step that compiled each loop and bridge.
    entries: FxHashMap<Entry, usize>,
    last_writers: FxHashMap<Location, usize>,
    /// The step that gave each function its present answers.
    answers: FxHashMap<GlobalId, usize>,
    /// The run under way, what it needs and how many guards it has met.
    run: usize,
    needs: FxHashSet<usize>,
    guards: usize,
}

impl Watcher {
    fn location(&self, op: &Op, values: &[Val]) -> Option<Location> {
        let read = |operand: &Operand| match *operand {
            Operand::Value(value) => values[value.index()],
            Operand::Const(constant) => Val::plain(constant.bits),
            Operand::Wide(_) => Val::default(),
            Operand::Global(id, _) => self.globals.get(&id).copied().unwrap_or_default(),
        };

        let base = read(op.args.first()?);
        let index = if is_indexed(op) { read(&op.args[1]).bits } else { 0 };
        let field = if let Descr::Field(_, field) = op.descr { Some(field) } else { None };
        Some(match base.mark {
            Mark::Object => Location { object: Some(base.bits), field, index },
            _ => Location { object: None, field, index: base.bits.wrapping_add(index) },
        })
    }
}

impl Observer for Watcher {
    fn op(&mut self, at: Position, op: &Op, values: &[Val]) {
        self.needs.insert(at.step);
        match (op.opcode.effect(), &op.descr) {
            (Effect::Guard, _) => self.guards += 1,
            (effect @ (Effect::Read | Effect::Write), _) => {
                let Some(location) = self.location(op, values) else { return };
                // An atomic both reads and writes.
                if op.result.is_some() {
                    self.needs.extend(self.last_writers.get(&location));
                }
                if effect == Effect::Write {
                    self.last_writers.insert(location, self.run);
                }
            }
            (_, Descr::Call { .. }) => {
                if let Operand::Global(function, _) = op.args[op.opcode.info().args.len() - 1] {
                    self.needs.extend(self.answers.get(&function));
                }
            }
            (_, &Descr::Loop(id)) => self.needs.extend(self.entries.get(&Entry::Loop(id))),
            _ => {}
        }
    }
}

impl Survey {
    pub fn of(mut case: Case) -> Survey {
        forget_source(&mut case);
        let mut interpreter = Interpreter::default();
        let mut watcher = Watcher::default();
        let mut needs = vec![Vec::new(); case.steps.len()];
        let mut tickets = Vec::new();
        let mut owners: FxHashMap<ExitId, usize> = FxHashMap::default();
        for (index, step) in case.steps.iter().enumerate() {
            interpreter.declare_anywhere(step, index);
            if let Some((entry, unit)) = step.unit() {
                watcher.entries.insert(entry, index);
                owners.extend(unit.ops.iter().filter_map(|op| Some((op.exit.as_ref()?.id, index))));
            }
            match step {
                Step::Struct { .. }
                | Step::Function { .. }
                | Step::Loop { .. }
                | Step::Invalidate { .. } => {}
                Step::Answers { function, .. } => {
                    watcher.answers.insert(*function, index);
                }
                &Step::Data { id, data, .. } => {
                    let value = interpreter.constant(Operand::Global(id, data.ty()));
                    watcher.globals.insert(id, value);
                }
                Step::Bridge { guard, .. } => needs[index].extend(owners.get(guard)),
                Step::Osr(osr) => {
                    needs[index].extend(watcher.entries.get(&osr.source));
                    watcher.entries.insert(Entry::Loop(osr.id), index);
                }
                Step::Run(run) => {
                    watcher.run = index;
                    watcher.guards = 0;
                    if interpreter.run(&case.steps, run, LIMITS, &mut watcher, None).is_ok() {
                        let count = MAX_TICKETS.min(1 + watcher.guards);
                        tickets.extend(std::iter::repeat_n(index, count));
                    }
                    watcher.needs.extend(watcher.entries.get(&Entry::Loop(run.target)));
                    needs[index].extend(watcher.needs.drain().filter(|&step| step != index));
                    needs[index].sort_unstable();
                }
            }
        }
        Survey { case, needs, tickets }
    }

    pub fn has_ops(&self) -> bool {
        self.case.op_count() > 0
    }

    /// Whether mutants start from this file. If it has runs and none suits a mutant, it only gives
    /// splices, since its own mutants would run nothing.
    pub fn can_host(&self) -> bool {
        self.has_ops() && (!self.tickets.is_empty() || self.case.runs().next().is_none())
    }
}

/// Neither the lines nor the expectations of a file hold for its mutants.
fn forget_source(case: &mut Case) {
    case.clear_expectations();
    for step in &mut case.steps {
        if let Some(unit) = step.unit_mut() {
            for op in &mut unit.ops {
                op.line = Default::default();
            }
        }
    }
}
