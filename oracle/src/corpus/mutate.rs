//! Makes a mutant: a slice, some rounds of changes that leave it valid, and new settings.

use std::cell::OnceCell;
use std::cmp::Reverse;

use anyhow::{Result, ensure};
use arbitrary::Unstructured;
use sidexit_ir::case::{Case, Step};
use sidexit_ir::{Effect, Type};

use super::edits::{Edit, Editor, vary_inputs};
use super::rehearse::{LIMITS, Rehearsal};
use super::scope::unit_at;
use super::splice::{Spliced, splice};
use super::survey::Survey;
use super::{Corpus, slice};
use crate::coverage::palette;
use crate::generate::{Aim, Choices, Trial, random_stream};
use crate::reduce::{fit, tidy};
use crate::subject::Support;
use crate::witness::interpreter::{Interpreter, Limits, Position};

const RANDOM_BYTES: usize = 8192;
const MAX_ATTEMPTS: usize = 8;

/// Makes valid mutants of a corpus, the same ones on every machine.
#[derive(Debug)]
pub(crate) struct Mutator {
    sources: Sources,
    interpreter: Interpreter,
}

/// What mutants are made from.
#[derive(Debug)]
struct Sources {
    corpus: Corpus,
    aim: Aim,
    /// The types that an edit may bring in.
    palette: Vec<Type>,
    /// One for each file, made when that is first drawn.
    surveys: Vec<OnceCell<Survey>>,
}

impl Sources {
    /// Of as much of a file as the subject supports.
    fn survey(&self, file: usize) -> &Survey {
        self.surveys[file].get_or_init(|| {
            let mut case = self.corpus.files[file].case();
            fit(&mut case, &self.aim.support, LIMITS.max_steps);
            Survey::of(case)
        })
    }

    /// The first file from `start` on, round the end, that `suits`. One with a good run must.
    fn first_from(&self, start: usize, suits: fn(&Survey) -> bool) -> usize {
        let count = self.surveys.len();
        let mut files = (start..start + count).map(|file| file % count);
        files.find(|&file| suits(self.survey(file))).expect("some file has a run")
    }
}

impl Mutator {
    /// Fails if the subject supports too little for any run of the corpus.
    pub fn new(corpus: Corpus, aim: Aim) -> Result<Mutator> {
        let files = corpus.files.len();
        let palette = palette(|ty| aim.support.holds(ty));
        let surveys = (0..files).map(|_| OnceCell::new()).collect();
        let sources = Sources { corpus, aim, palette, surveys };
        ensure!(
            (0..files).any(|file| !sources.survey(file).tickets.is_empty()),
            "each run in the corpus needs something that the subject does not support"
        );
        Ok(Mutator { sources, interpreter: Interpreter::default() })
    }

    /// Case `index` of the campaign with this seed.
    pub fn numbered(&mut self, seed: u64, index: u64) -> Case {
        let _span = tracing::debug_span!("mutate").entered();
        let mut bytes = [0; RANDOM_BYTES];
        random_stream(seed, index).fill(&mut bytes);
        let mut bytes = Unstructured::new(&bytes);
        let mut choose = Choices::new(&mut bytes);
        let sources = &self.sources;
        let host = sources.first_from(choose.below(sources.surveys.len()), Survey::can_host);
        let mut case = slice::draw(&mut choose, sources.survey(host));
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
            sources,
            host,
            interpreter: &mut self.interpreter,
            limits,
            case,
            reached: rehearsal.reached,
        };
        mutation.finish()
    }
}

struct Mutation<'m, 'a, 'b> {
    choose: Choices<'a, 'b>,
    sources: &'m Sources,
    /// The file that the slice is from.
    host: usize,
    interpreter: &'m mut Interpreter,
    limits: Limits,
    case: Case,
    /// Changes go where they will run.
    reached: Vec<Position>,
}

impl Mutation<'_, '_, '_> {
    fn finish(mut self) -> Case {
        let aim = &self.sources.aim;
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
            let ops = self.case.ops();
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
        let support = &self.sources.aim.support;
        mend(&mut candidate)?;
        support.check_steps(&candidate).ok()?;
        let mut rehearsal = Rehearsal::of(self.interpreter, &candidate, self.limits);
        // A change to one value often breaks a promise about a later one.
        if rehearsal.is_err() && drop_optional_promises(&mut candidate, support) {
            rehearsal = Rehearsal::of(self.interpreter, &candidate, self.limits);
        }
        if candidate == self.case {
            return None;
        }
        let reached = rehearsal.ok()?.reached;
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
        let support = &self.sources.aim.support;
        let mut edits: Vec<(Position, Edit)> = Vec::new();
        for _ in 0..self.choose.between(1, 4) {
            let edit = self.choose.pick(Edit::TICKETS);
            let suits = |at: &&Position| {
                let unit = case.steps[at.step].unit();
                unit.is_some_and(|(_, unit)| edit.suits(&unit.ops[at.op], support))
            };
            if let Some(&at) = self.choose.among(self.reached.iter().filter(suits)) {
                edits.push((at, edit));
            }
        }
        edits.sort_by_key(|(at, _)| Reverse((at.step, at.op)));
        edits.dedup_by_key(|(at, _)| *at);
        let mut editor =
            Editor { choose: &mut self.choose, support, palette: &self.sources.palette };
        for (at, edit) in edits {
            editor.apply(edit, case, at);
        }
    }

    fn splice(&mut self, case: &mut Case) -> Option<()> {
        let sources = self.sources;
        let other = self.host + 1 + self.choose.below(sources.surveys.len() - 1);
        let donor = &sources.survey(sources.first_from(other, Survey::has_ops)).case;
        let at = *self.choose.among(self.reached.iter())?;
        let Spliced { step, first_exit } =
            splice(&mut self.choose, &sources.aim.support, case, at, donor)?;
        let unit = unit_at(case, step);
        let mut trial =
            Trial::new(step, unit, |exit| exit >= first_exit).within(&sources.aim.support, unit);
        if !trial.is_empty() {
            mend(case)?;
            self.interpreter.play(case, self.limits, &mut trial, None).ok()?;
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

/// Gives whether there were any.
fn drop_optional_promises(case: &mut Case, support: &Support) -> bool {
    let mut dropped = false;
    for unit in case.steps.iter_mut().filter_map(Step::unit_mut) {
        for op in unit.ops.iter_mut().filter(|op| !op.promises.is_empty()) {
            let required = support.requires(op.signature()).unwrap_or(op.promises);
            dropped |= required != op.promises;
            op.promises = required;
        }
    }
    dropped
}
