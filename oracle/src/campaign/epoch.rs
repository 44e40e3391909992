//! Runs the cases of one epoch, inside a worker.

use std::ffi::OsString;
use std::ops::Range;

use anyhow::Result;
use serde::{Deserialize, Serialize};
use sidexit_ir::case::Case;

use super::invalid::Invalid;
use super::state::{Totals, add_counts};
use super::workbench::Workbench;
use crate::blame::{Blame, Stage};
use crate::corpus::{CaseSource, Corpus};
use crate::coverage::Counts;
use crate::harness::Mode;
use crate::verdict::{Evidence, Finding, Symptom, Verdict};

/// The cases to mutate.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct CorpusPlace {
    /// A path would have to be UTF-8 to be sent.
    pub folder: OsString,
    pub digest: String,
}

impl CorpusPlace {
    pub fn open(&self) -> Result<Corpus> {
        Corpus::reopen(self.folder.as_ref(), &self.digest)
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Task {
    pub seed: u64,
    pub corpus: Option<CorpusPlace>,
    pub cases: Range<u64>,
    pub emulate_every: u64,
    pub stop_at_finding: bool,
    /// The compiler has hung before, so it gets a short limit.
    pub is_impatient: bool,
}

/// The findings of one epoch that share a blame.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Hits {
    pub blame: Blame,
    /// The blame would fit many bugs. Such hits are kept one by one, to be told apart later.
    pub is_coarse: bool,
    /// The compiler did not return.
    pub is_hang: bool,
    /// It had only the short limit, so the compile may just be a slow one.
    pub may_be_slow: bool,
    pub first_case: u64,
    pub count: u64,
    /// The smallest of them.
    pub text: String,
    pub ops: usize,
}

impl Hits {
    pub fn one(blame: Blame, finding: &Finding, is_hang: bool, index: u64, case: &Case) -> Hits {
        let is_coarse = is_coarse(&blame, finding, is_hang);
        let mut case = case.clone();
        if is_coarse && !is_hang {
            // The values that tell its bug are those of the run that fails.
            case.steps.truncate(finding.step + 1);
        }
        let text = case.to_string();
        let ops = case.op_count();
        Hits {
            blame,
            is_coarse,
            is_hang,
            may_be_slow: false,
            first_case: index,
            count: 1,
            text,
            ops,
        }
    }

    /// Whether nothing is left to find out about each one alone.
    fn can_share(&self) -> bool {
        !self.is_coarse && !self.may_be_slow
    }

    pub fn seen_with_short_limit(self, is_impatient: bool) -> Hits {
        Hits { may_be_slow: self.is_hang && is_impatient, ..self }
    }
}

/// Whether `blame` would fit many bugs. That for a register which is not restored names it.
pub(super) fn is_coarse(blame: &Blame, finding: &Finding, is_hang: bool) -> bool {
    let is_wrong_code =
        finding.symptom.shows_in_the_code() && finding.evidence != Evidence::NotRestored;
    let is_silent = matches!(finding.evidence, Evidence::SilentDeath | Evidence::Killed);
    blame.stage == Stage::Compiler && (is_wrong_code || is_hang || is_silent)
}

/// What some consecutive cases came to.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Done {
    pub totals: Totals,
    pub invalid: Invalid,
    pub compile_micros: u64,
    pub hits: Vec<Hits>,
}

impl Done {
    /// `later` come from later cases than all that are here.
    pub fn add_hits(&mut self, later: Hits) {
        let is_alike =
            |hits: &&mut Hits| hits.can_share() && later.can_share() && hits.blame == later.blame;
        let Some(hits) = self.hits.iter_mut().find(is_alike) else {
            return self.hits.push(later);
        };
        hits.count += later.count;
        if later.ops < hits.ops {
            hits.text = later.text;
            hits.ops = later.ops;
        }
    }

    pub fn add(&mut self, later: Done) {
        self.totals.add(&later.totals);
        self.invalid.add(&later.invalid);
        self.compile_micros += later.compile_micros;
        for hits in later.hits {
            self.add_hits(hits);
        }
    }
}

/// An epoch under way.
pub(super) struct Epoch<'a> {
    task: &'a Task,
    done: Done,
    features: Counts,
    /// Wild code or a panic may have damaged the process.
    pub is_tainted: bool,
}

impl Epoch<'_> {
    pub fn new(task: &Task) -> Epoch<'_> {
        Epoch { task, done: Done::default(), features: Counts::default(), is_tainted: false }
    }

    pub fn make_case(&mut self, source: &mut CaseSource, index: u64) -> Case {
        let case = source.numbered(self.task.seed, index, None);
        self.done.totals.dropped_runs += source.dropped_runs();
        case
    }

    /// Checks and counts a case, and says whether it is a finding.
    pub fn check(&mut self, bench: &mut Workbench, index: u64, case: &Case) -> Result<bool> {
        let every = self.task.emulate_every;
        let emulate = every != 0 && index.is_multiple_of(every);
        let limits = if self.task.is_impatient { Mode::impatient(case) } else { Mode::REPLAY };
        let mode = Mode { emulate, portable: true, validate: false, keep_results: false, ..limits };
        let harness = bench.harness()?;
        let report = harness.check_in(case, mode);

        self.done.compile_micros += report.compile_micros;
        let totals = &mut self.done.totals;
        add_counts(&mut totals.counts, &report.counts);
        totals.cases += 1;
        totals.runs += report.machine_runs;
        if report.machine_runs > 0 {
            totals.native += u64::from(report.native);
            totals.unicorn += u64::from(report.emulated);
            totals.subject += u64::from(report.ran_in_subject);
            totals.not_emulated += u64::from(emulate && !report.emulated && !report.ran_in_subject);
        }
        totals.ops_compiled += report.ops_compiled;
        totals.ops_executed += report.ops_executed;
        if let Verdict::Invalid { cause, .. } = &report.verdict {
            totals.invalid += 1;
            self.done.invalid.count(index, cause);
            return Ok(false);
        }
        // After a finding the interpreter goes on, through units that are no longer compiled.
        totals.ops_reached += harness.recorder.ops_reached().min(report.ops_compiled);
        harness.recorder.count_features(case, &mut self.features);

        let Some(finding) = report.verdict.finding() else { return Ok(false) };
        self.is_tainted |= may_have_done_damage(finding);
        let blame = bench.investigator()?.blame(case, finding);
        let hits = Hits::one(blame, finding, finding.is_hang_of_adapter(), index, case);
        self.done.add_hits(hits.seen_with_short_limit(self.task.is_impatient));
        Ok(true)
    }

    /// What the cases have come to since this was last called.
    pub fn take_done(&mut self) -> Done {
        let reached = std::mem::take(&mut self.features);
        self.done.totals.features = reached.by_name();
        self.done.totals.combinations = reached.combinations();
        std::mem::take(&mut self.done)
    }
}

fn may_have_done_damage(finding: &Finding) -> bool {
    matches!(
        finding.symptom,
        Symptom::Crash | Symptom::Hang | Symptom::BadAccess | Symptom::CompilerPanic
    )
}
