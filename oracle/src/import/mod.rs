//! Turns the traces in a PyPy log into cases, one for each loop.
//!
//! [`log`] finds the traces, [`link`] and [`mapping`] make units of our ops from them, and
//! [`synthesis`] makes up a heap for them to run on. A case is then written as text, and replayed
//! on the reference interpreter: that decides which runs stay, and counts the ops that they reach.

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
mod translate;

use std::collections::{BTreeMap, BTreeSet};

use rustc_hash::FxHashSet;
use serde::Serialize;
use sidexit_ir::Op;
use sidexit_ir::case::{Case, Step};

use crate::witness::interpreter::{Interpreter, Limits, Observer, Position, Val};
use layout::Layouts;
use link::Linker;
use names::Names;
use print::{Printer, Text};
use program::{Descr, Place, Program};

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
    /// Of the imported units, without their merge points.
    pub ops: usize,
    pub ops_reached: usize,
    pub skipped: Vec<Skipped>,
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
        let (mut linker, mut lines, mut summary) =
            (Linker::default(), Vec::new(), Summary::default());
        for section in log::sections(log) {
            summary.units += 1;
            match linker.add(&section) {
                Ok(()) => lines.push(section.line),
                Err(flaw) => summary.skipped.push(Skipped {
                    unit: section.name(),
                    why: flaw.cause,
                    line: flaw.line,
                }),
            }
        }
        let (program, mut families) = (linker.program, BTreeMap::<usize, Vec<usize>>::new());
        program
            .units
            .iter()
            .enumerate()
            .for_each(|(index, unit)| families.entry(unit.root).or_default().push(index));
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
            let units = &self.program.units;
            match case(&self.program, root, &family) {
                Ok((text, reached)) => {
                    // A loop that this one needs has had its turn, and was counted then.
                    self.reached
                        .extend(reached.into_iter().filter(|place| units[place.unit].root == root));
                    for &unit in &family {
                        let is_missed = |&op: &usize| !self.reached.contains(&Place { unit, op });
                        let missed =
                            (0..units[unit].ops.len()).filter(|&op| !units[unit].ops[op].is_added);
                        tracing::debug!(
                            unit = units[unit].name,
                            ops_missed = missed.filter(is_missed).count()
                        );
                    }
                    self.summary.units_imported += family.len();
                    self.summary.ops += family
                        .iter()
                        .flat_map(|&unit| &units[unit].ops)
                        .filter(|op| !op.is_added)
                        .count();
                    self.summary.ops_reached = self.reached.len();
                    return Some((self.names.fresh(&units[root].name.replace(' ', "")), text));
                }
                Err(why) => self.summary.skipped.extend(family.iter().map(|&unit| Skipped {
                    unit: units[unit].name.clone(),
                    why: why.clone(),
                    line: self.lines[unit],
                })),
            }
        }
        None
    }
}

/// `family`, and all that it jumps to or calls.
fn closure(program: &Program<'_>, family: &[usize]) -> Result<BTreeSet<usize>, String> {
    let (mut units, mut waiting, mut ops) = (BTreeSet::new(), family.to_vec(), 0);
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

/// The text of one loop's case, and the ops that its runs reach.
fn case(
    program: &Program<'_>,
    root: usize,
    family: &[usize],
) -> Result<(String, Vec<Place>), String> {
    let units = closure(program, family)?;
    let (runs, facts) = synthesis::explore(program, &units, root);
    let printer =
        Printer::new(program, &facts, Layouts::new(program, &units, &runs, &facts), &units);

    let (mut texts, mut bytes): (Vec<Text>, usize) = (Vec::new(), printer.out.text.len());
    for run in &runs {
        let calls = run.walk.path.iter().any(|&at| matches!(program.op(at).descr, Descr::Loop(_)));
        let goes_on = calls && matches!(run.purpose, synthesis::Purpose::Enters(_));
        for nested in [0].into_iter().chain(goes_on.then_some(NESTED_CALLS)) {
            let text = printer.run(run, texts.len(), nested);
            bytes += text.text.len();
            texts.extend((bytes < MAX_CASE_BYTES).then_some(text));
        }
    }
    loop {
        let text: String =
            [&printer.out].into_iter().chain(&texts).map(|part| part.text.as_str()).collect();
        let case =
            Case::parse(&text).map_err(|error| format!("{INVALID_CASE}: {}", error.cause))?;
        let (reached, invalid) = replay(&case);
        if invalid.is_empty() {
            return Ok((
                text,
                reached.iter().filter_map(|line| printer.places.get(line)).copied().collect(),
            ));
        }
        let mut end = printer.out.lines;
        texts.retain(|part| {
            end += part.lines;
            invalid.range(end + 1 - part.lines..=end).next().is_none()
        });
    }
}

struct Lines(FxHashSet<u32>);

impl Observer for Lines {
    fn op(&mut self, _: Position, op: &Op, _: &[Val]) {
        self.0.insert(op.line.0);
    }
}

/// The lines of the ops that run, and those of the runs that are invalid.
fn replay(case: &Case) -> (FxHashSet<u32>, BTreeSet<u32>) {
    let (mut interpreter, mut reached, mut invalid) =
        (Interpreter::default(), Lines(FxHashSet::default()), BTreeSet::new());
    let limits = Limits { max_steps: 1_000_000, portable: true };
    for (index, step) in case.steps.iter().enumerate() {
        interpreter.declare(step, index, (index as u64 + 1) << 32);
        if let Step::Run(run) = step
            && let Err(error) = interpreter.run(&case.steps, run, limits, &mut reached, None)
        {
            tracing::debug!(line = error.line.0, error.cause, "a run is left out");
            invalid.insert(run.line.0);
        }
    }
    (reached.0, invalid)
}
