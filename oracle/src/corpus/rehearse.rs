//! Plays a case on the interpreter alone, to learn whether it is valid and which ops run.

use sidexit_ir::Op;
use sidexit_ir::case::{Case, Step};

use crate::witness::interpreter::{Interpreter, Invalid, Limits, Observer, Position, Val};

/// A longer run would hold up the campaign, and is left out of mutants.
pub(super) const LIMITS: Limits = Limits { max_steps: 100_000, portable: true };

pub(super) fn declare(interpreter: &mut Interpreter, step: &Step, index: usize) {
    // Any address will do for a buffer, so long as they lie apart.
    interpreter.declare(step, index, (index as u64 + 1) << 32);
}

#[derive(Debug)]
pub(super) struct InvalidRun {
    /// Its index among the steps.
    pub step: usize,
    pub error: Invalid,
}

/// Gives the steps that the longest run took, or the first invalid run.
pub(super) fn play(
    interpreter: &mut Interpreter,
    case: &Case,
    limits: Limits,
    observer: &mut impl Observer,
) -> Result<u64, InvalidRun> {
    interpreter.reset();
    let mut longest = 0;
    for (index, step) in case.steps.iter().enumerate() {
        declare(interpreter, step, index);
        if let Step::Run(run) = step {
            let (_, cost) = interpreter
                .run(&case.steps, run, limits, observer, None)
                .map_err(|error| InvalidRun { step: index, error })?;
            longest = longest.max(cost.work);
        }
    }
    Ok(longest)
}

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
        let longest_run = play(interpreter, case, limits, &mut visited)?;
        let mut reached = Vec::new();
        for (step, ops) in visited.0.iter().enumerate() {
            reached.extend((0..ops.len()).filter(|&op| ops[op]).map(|op| Position { step, op }));
        }
        Ok(Rehearsal { reached, longest_run })
    }
}
