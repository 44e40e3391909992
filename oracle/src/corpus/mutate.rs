//! Makes a mutant: a slice, some rounds of changes that leave it valid, and new settings.

use std::cmp::Reverse;

use arbitrary::Unstructured;
use sidexit_ir::Effect;
use sidexit_ir::case::{Case, Step};

use super::edits::{Edit, vary_inputs};
use super::rehearse::{LIMITS, Rehearsal, play};
use super::scope::unit_at;
use super::splice::{Spliced, splice};
use super::{Corpus, slice};
use crate::generate::{Aim, Choices, Trial, random_stream};
use crate::reduce::tidy;
use crate::witness::interpreter::{Interpreter, Limits, Position};

const RANDOM_BYTES: usize = 8192;
const MAX_ATTEMPTS: usize = 8;

/// Makes valid mutants of a corpus, the same ones on every machine.
#[derive(Debug)]
pub(crate) struct Mutator {
    corpus: Corpus,
    aim: Aim,
    interpreter: Interpreter,
}

impl Mutator {
    pub fn new(corpus: Corpus, aim: Aim) -> Mutator {
        Mutator { corpus, aim, interpreter: Interpreter::default() }
    }

    /// Case `index` of the campaign with this seed.
    pub fn numbered(&mut self, seed: u64, index: u64) -> Case {
        let _span = tracing::debug_span!("mutate").entered();
        let mut bytes = [0; RANDOM_BYTES];
        random_stream(seed, index).fill(&mut bytes);
        let mut bytes = Unstructured::new(&bytes);
        let mut choose = Choices::new(&mut bytes);
        let host = choose.below(self.corpus.files.len());
        let mut case = slice::draw(&mut choose, self.corpus.files[host].survey());
        let rehearsal = loop {
            match Rehearsal::of(&mut self.interpreter, &case, LIMITS) {
                Ok(rehearsal) => break rehearsal,
                Err(invalid) => case.steps.remove(invalid.step),
            };
        };
        let limits =
            Limits { max_steps: LIMITS.max_steps.min(1000 + 4 * rehearsal.longest_run), ..LIMITS };
        let mutation = Mutation {
            choose,
            corpus: &self.corpus,
            host,
            interpreter: &mut self.interpreter,
            limits,
            case,
            reached: rehearsal.reached,
        };
        mutation.finish(&self.aim)
    }
}

struct Mutation<'m, 'a, 'b> {
    choose: Choices<'a, 'b>,
    corpus: &'m Corpus,
    /// The file that the slice is from.
    host: usize,
    interpreter: &'m mut Interpreter,
    limits: Limits,
    case: Case,
    /// Changes go where they will run.
    reached: Vec<Position>,
}

impl Mutation<'_, '_, '_> {
    fn finish(mut self, aim: &Aim) -> Case {
        let mut rounds_left = self.choose.between(1, 3);
        for _ in 0..MAX_ATTEMPTS {
            if rounds_left > 0 && self.round().is_some() {
                rounds_left -= 1;
            }
        }
        let own = &self.case.settings;
        let suits = own.options.target == aim.settings.options.target
            && own.subject == aim.settings.subject;
        if suits && self.choose.chance(5) {
            self.case.settings.choices.extend(aim.settings.choices.clone());
        } else {
            let ops = self.case.units().flat_map(|(_, unit)| &unit.ops);
            let allocates =
                ops.map(|op| op.opcode.effect()).any(|effect| effect == Effect::Allocate);
            self.case.settings = aim.draw_settings(&mut self.choose, allocates);
        }
        self.case.renumber();
        self.case
    }

    /// Gives `None`, and leaves the case as it was, if the changes were no good.
    fn round(&mut self) -> Option<()> {
        let mut candidate = self.case.clone();
        if self.choose.chance(30) {
            self.splice(&mut candidate)?;
        } else {
            self.edit(&mut candidate);
        }
        mend(&mut candidate)?;
        if candidate == self.case {
            return None;
        }
        let reached = Rehearsal::of(self.interpreter, &candidate, self.limits).ok()?.reached;
        // Most changes to a real trace fail an early guard, and the rest of it would never run.
        let runs_enough = 3 * reached.len() >= 2 * self.reached.len() || self.choose.chance(15);
        if !runs_enough {
            return None;
        }
        self.case = candidate;
        self.reached = reached;
        Some(())
    }

    fn edit(&mut self, case: &mut Case) {
        if self.choose.chance(40) {
            vary_inputs(&mut self.choose, case);
        }
        let mut edits: Vec<(Position, Edit)> = Vec::new();
        for _ in 0..self.choose.between(1, 4) {
            let edit = self.choose.pick(Edit::TICKETS);
            let suits = |at: &&Position| {
                case.steps[at.step].unit().is_some_and(|(_, unit)| edit.suits(&unit.ops[at.op]))
            };
            if let Some(&at) = self.choose.among(self.reached.iter().filter(suits)) {
                edits.push((at, edit));
            }
        }
        edits.sort_by_key(|(at, _)| Reverse((at.step, at.op)));
        edits.dedup_by_key(|(at, _)| *at);
        for (at, edit) in edits {
            edit.apply(&mut self.choose, case, at);
        }
    }

    fn splice(&mut self, case: &mut Case) -> Option<()> {
        let files = &self.corpus.files;
        let other = (self.host + 1 + self.choose.below(files.len() - 1)) % files.len();
        let donor = &files[other].survey().case;
        let at = *self.choose.among(self.reached.iter())?;
        let Spliced { step, first_exit } = splice(&mut self.choose, case, at, donor)?;
        let mut trial = Trial::new(step, unit_at(case, step), |exit| exit >= first_exit);
        if !trial.is_empty() {
            mend(case)?;
            play(self.interpreter, case, self.limits, &mut trial).ok()?;
            trial.tune(&mut self.choose, unit_at(case, step), &self.interpreter.heap);
        }
        Some(())
    }
}

/// Lets OSR entries list what is now live. Gives `None` if the case breaks a static rule.
fn mend(case: &mut Case) -> Option<()> {
    if case.steps.iter().any(|step| matches!(step, Step::Osr(_))) {
        tidy(case)?;
    }
    case.validate().ok()
}
