//! Turns the traces in a PyPy log into cases, one for each loop.
//!
//! [`log`] finds the traces, [`link`] and [`mapping`] make units of our ops from them, and
//! [`synthesis`] makes up a heap for them to run on. A case is then written as text, and replayed
//! on the reference interpreter: that decides which runs stay, and counts the ops that they reach.

mod capture;
mod descriptor;
mod layout;
mod link;
mod log;
mod mapping;
mod names;
mod print;
mod program;
mod setup;
mod synthesis;
#[cfg(test)]
mod tests;
mod translate;

use std::collections::{BTreeMap, BTreeSet};

use rustc_hash::FxHashSet;
use serde::Serialize;
use sidexit_ir::Op;
use sidexit_ir::case::{Case, Step};

use crate::witness::interpreter::{Interpreter, Limits, Observer, Position, Val};
pub(crate) use capture::plain_text;
use layout::Layouts;
use link::Linker;
use log::{Flaw, Section};
use names::Names;
use print::{Printer, Text};
use program::{Descr, Place, Program};
use synthesis::Explored;

/// The largest log that is read, in bytes.
pub(crate) const MAX_BYTES: u64 = 1 << 30;
/// The most ops of one loop, its bridges and all that they need.
const MAX_CASE_OPS: usize = 100_000;
/// Runs are left out once a case has this much text.
const MAX_CASE_BYTES: usize = Case::MAX_BYTES / 2;
const NESTED_CALLS: u32 = 2;
/// Reading a unit should have found any flaw before this is said of it.
pub(crate) const INVALID_CASE: &str = "its case is invalid";

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub(crate) struct Skipped {
    pub unit: String,
    pub why: String,
    /// In the log.
    pub line: u32,
}

#[derive(Clone, Debug, Default, Serialize)]
pub(crate) struct Summary {
    pub units: usize,
    pub units_imported: usize,
    /// Of the imported units, without their merge points and `jit_debug` lines.
    pub ops: usize,
    pub ops_reached: usize,
    pub skipped: Vec<Skipped>,
    /// The loops whose search for runs spent its budget, so that they may reach fewer ops.
    pub cut_short: Vec<String>,
}

/// A log whose units are read, and whose cases are yet to be made.
#[derive(Debug)]
pub(crate) struct Import<'a> {
    program: Program<'a>,
    /// Where each unit starts in the log.
    lines: Vec<u32>,
    /// The loops that are still to do, each with its bridges.
    families: BTreeMap<usize, Vec<usize>>,
    names: Names,
    reached: FxHashSet<Place>,
    pub summary: Summary,
}

impl<'a> Import<'a> {
    pub fn new(log: &'a str) -> Import<'a> {
        let mut linker = Linker::default();
        let mut lines = Vec::new();
        let mut summary = Summary::default();
        let sections = log::sections(log);
        let refusal = sign_of_32_bits(&sections);
        for section in sections {
            summary.units += 1;
            match refusal.clone().map_or_else(|| linker.add(&section), Err) {
                Ok(()) => lines.push(section.line),
                Err(flaw) => summary.skipped.push(Skipped {
                    unit: section.name(),
                    why: flaw.cause,
                    line: flaw.line,
                }),
            }
        }
        let program = linker.program;
        let mut families: BTreeMap<usize, Vec<usize>> = BTreeMap::new();
        for (index, unit) in program.units.iter().enumerate() {
            families.entry(unit.root).or_default().push(index);
        }
        Import {
            program,
            lines,
            families,
            names: Names::default(),
            reached: FxHashSet::default(),
            summary,
        }
    }

    pub fn loops_left(&self) -> usize {
        self.families.len()
    }

    /// The next case's name, such as `loop3`, and its text.
    pub fn next_case(&mut self) -> Option<(String, String)> {
        while let Some((root, family)) = self.families.pop_first() {
            match case(&self.program, root, &family) {
                Ok(imported) => {
                    self.count_imported(root, &family, &imported.reached);
                    let name = &self.program.units[root].name;
                    if imported.is_cut_short {
                        self.summary.cut_short.push(name.clone());
                    }
                    return Some((self.names.fresh(&name.replace(' ', "")), imported.text));
                }
                Err(why) => {
                    for unit in family {
                        self.summary.skipped.push(Skipped {
                            unit: self.program.units[unit].name.clone(),
                            why: why.clone(),
                            line: self.lines[unit],
                        });
                    }
                }
            }
        }
        None
    }

    fn count_imported(&mut self, root: usize, family: &[usize], reached: &[Place]) {
        let units = &self.program.units;
        // A loop that this one needs has had its turn, and was counted then.
        self.reached.extend(reached.iter().filter(|place| units[place.unit].root == root));
        for &unit in family {
            let ops = &units[unit].ops;
            let from_log = (0..ops.len()).filter(|&op| !ops[op].is_added);
            self.summary.ops += from_log.clone().count();
            let missed = from_log.filter(|&op| !self.reached.contains(&Place { unit, op }));
            tracing::debug!(unit = units[unit].name, ops_missed = missed.count());
        }
        self.summary.units_imported += family.len();
        self.summary.ops_reached = self.reached.len();
    }
}

/// A 32-bit PyPy prints the same ops, but they wrap and overflow at 32 bits and its floats may hold
/// integers. Only a reference's size tells, so one such op speaks for the whole log.
fn sign_of_32_bits(sections: &[Section<'_>]) -> Option<Flaw> {
    let lines = sections.iter().flat_map(|section| &section.lines);
    lines.filter(|(_, text)| log::remark(text).is_none()).find_map(|&(line, text)| {
        let descr = log::op_line(text)?.descr?;
        descriptor::has_a_short_reference(descr).then(|| Flaw {
            line,
            cause: format!(
                "the log is of a 32-bit PyPy, as {} shows; only those of a 64-bit one are read",
                translate::quoted(descr)
            ),
        })
    })
}

/// `family`, and all that it jumps to or calls.
fn closure(program: &Program<'_>, family: &[usize]) -> Result<BTreeSet<usize>, String> {
    let mut units = BTreeSet::new();
    let mut waiting = family.to_vec();
    let mut ops = 0;
    while let Some(unit) = waiting.pop() {
        if units.insert(unit) {
            ops += program.units[unit].ops.len();
            waiting.extend(program.needs(unit));
        }
        if ops > MAX_CASE_OPS {
            return Err(format!("its case would pass the limit of {MAX_CASE_OPS} ops"));
        }
    }
    Ok(units)
}

/// One loop's case.
struct Imported {
    text: String,
    /// The ops that its runs reach.
    reached: Vec<Place>,
    is_cut_short: bool,
}

fn case(program: &Program<'_>, root: usize, family: &[usize]) -> Result<Imported, String> {
    let units = closure(program, family)?;
    let Explored { runs, facts, is_cut_short, work } = synthesis::explore(program, &units, root);
    tracing::debug!(unit = program.units[root].name, runs = runs.len(), work);
    let layouts = Layouts::new(program, &units, &runs, &facts);
    let printer = Printer::new(program, &facts, layouts, &units);

    let mut texts: Vec<Text> = Vec::new();
    let mut bytes = printer.out.text.len();
    for run in &runs {
        let calls = run.walk.path.iter().any(|&at| matches!(program.op(at).descr, Descr::Loop(_)));
        let goes_on = calls && matches!(run.purpose, synthesis::Purpose::Enters(_));
        let depths: &[u32] = if goes_on { &[0, NESTED_CALLS] } else { &[0] };
        for &nested in depths {
            let text = printer.run(run, texts.len(), nested);
            bytes += text.text.len();
            if bytes < MAX_CASE_BYTES {
                texts.push(text);
            }
        }
    }
    // Without one run a later one may turn invalid, so the case is replayed until none is.
    loop {
        let parts = [&printer.out].into_iter().chain(&texts);
        let text: String = parts.map(|part| part.text.as_str()).collect();
        let case =
            Case::parse(&text).map_err(|error| format!("{INVALID_CASE}: {}", error.cause))?;
        let replay = Replay::of(&case);
        if replay.invalid_runs.is_empty() {
            let places = replay.reached_ops.iter().filter_map(|line| printer.places.get(line));
            return Ok(Imported { text, reached: places.copied().collect(), is_cut_short });
        }
        let mut last_line = printer.out.lines;
        texts.retain(|part| {
            let first_line = last_line + 1;
            last_line += part.lines;
            replay.invalid_runs.range(first_line..=last_line).next().is_none()
        });
    }
}

/// What the interpreter makes of a case, by line.
#[derive(Default)]
struct Replay {
    reached_ops: FxHashSet<u32>,
    invalid_runs: BTreeSet<u32>,
}

impl Observer for Replay {
    fn op(&mut self, _: Position, op: &Op, _: &[Val]) {
        self.reached_ops.insert(op.line.0);
    }
}

impl Replay {
    fn of(case: &Case) -> Replay {
        let mut interpreter = Interpreter::default();
        let mut replay = Replay::default();
        let limits = Limits { max_steps: 1_000_000, portable: true };
        for (index, step) in case.steps.iter().enumerate() {
            interpreter.declare_anywhere(step, index);
            if let Step::Run(run) = step
                && let Err(error) = interpreter.run(&case.steps, run, limits, &mut replay, None)
            {
                tracing::debug!(line = error.line.0, error.cause, "a run is left out");
                replay.invalid_runs.insert(run.line.0);
            }
        }
        replay
    }
}
