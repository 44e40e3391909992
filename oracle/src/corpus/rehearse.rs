//! Plays a case on the interpreter alone, to learn whether it is valid and which ops run.

use sidexit_ir::Op;
use sidexit_ir::case::{Case, Step};

use crate::witness::interpreter::{Interpreter, InvalidRun, Limits, Observer, Position, Val};

/// A longer run would hold up the campaign, and is left out of mutants.
pub(super) const LIMITS: Limits = Limits { max_steps: 100_000, portable: true };

#[derive(Debug)]
pub(super) struct Rehearsal {
    /// The ops that ran, in order of position.
    pub reached: Vec<Position>,
    pub longest_run: u64,
}

/// For each step, which of its ops have run.
struct Visited(Vec<Vec<bool>>);

impl Observer for Visited {
    fn op(&mut self, at: Position, _: &Op, _: &[Val]) {
        self.0[at.step][at.op] = true;
    }
}

impl Rehearsal {
    /// The case must pass [`Case::validate`].
    pub fn of(
        interpreter: &mut Interpreter,
        case: &Case,
        limits: Limits,
    ) -> Result<Rehearsal, InvalidRun> {
        let unvisited =
            |step: &Step| vec![false; step.unit().map_or(0, |(_, unit)| unit.ops.len())];
        let mut visited = Visited(case.steps.iter().map(unvisited).collect());
        let longest_run = interpreter.play(case, limits, &mut visited, None)?;
        let mut reached = Vec::new();
        for (step, ops) in visited.0.iter().enumerate() {
            reached.extend((0..ops.len()).filter(|&op| ops[op]).map(|op| Position { step, op }));
        }
        Ok(Rehearsal { reached, longest_run })
    }
}
