//! Finds the stage that is to blame for a finding, from evidence alone.
//!
//! Each stage is asked in turn whether its output is still right: the OSR [transformation] by
//! interpreting its result, [selection] by [simulating](simulation) the selected code, allocation
//! by the verifier, and the emitter by checking its [tables], [decoding](encoding) its bytes and
//! following Unicorn's [execution] of them. The first that is wrong gets the blame. A subject that
//! gives no evidence of its stages is blamed [as a whole](opaque). What only Unicorn has seen gets
//! a [second opinion](confirmation) when it is explained.
//!
//! All evidence is typed. No rule reads a message, or knows of one particular bug.

mod confirmation;
mod culprit;
mod encoding;
mod execution;
mod explain;
mod invariants;
mod listing;
mod opaque;
mod probe;
mod selection;
mod simulation;
mod slice;
mod tables;
#[cfg(test)]
mod tests;
mod transformation;
mod units;

use std::fmt;
use std::io;

use serde::{Deserialize, Serialize};
use sidexit_backend::inspect::Units;
use sidexit_ir::case::Case;

use crate::harness::{Config, Harness, Mode};
use crate::verdict::{Finding, Symptom, Verdict, Witness};
use crate::witness::emulator::Trace;
pub(crate) use confirmation::Confirmation;
pub(crate) use explain::step_name;
pub(crate) use listing::{Listed, Listing, listing};
pub(crate) use probe::Probing;
use units::{OpAt, Source};

/// The most machine instructions and simulated steps of one run that are kept at a time.
const MAX_TRACE: usize = 200_000;
/// A longer run is followed in up to so many windows of that size, each of which takes a replay.
const MAX_WINDOWS: usize = 12;

/// Where a bug sits.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Stage {
    Select,
    Alloc,
    Emit,
    Osr,
    Runtime,
    Emulator,
    Unknown,
    /// Another compiler is at fault, in a stage that we cannot see.
    Compiler,
}

impl fmt::Display for Stage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Stage::Select => "select",
            Stage::Alloc => "alloc",
            Stage::Emit => "emit",
            Stage::Osr => "osr",
            Stage::Runtime => "runtime",
            Stage::Emulator => "emulator",
            Stage::Unknown => "unknown",
            Stage::Compiler => "compiler",
        })
    }
}

/// The verdict on a finding. Findings with equal blame share one report.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Blame {
    pub stage: Stage,
    /// What the evidence shows, in words that do not depend on the case.
    pub evidence: String,
    /// The run cannot be followed, and a smaller case may tell more.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    is_tentative: bool,
}

impl Blame {
    pub(crate) fn new(stage: Stage, evidence: impl Into<String>) -> Blame {
        Blame { stage, evidence: evidence.into(), is_tentative: false }
    }

    fn tentative(stage: Stage, evidence: &str) -> Blame {
        Blame { is_tentative: true, ..Blame::new(stage, evidence) }
    }

    /// Whether a smaller case with the blame `other` may be taken for the same bug.
    pub(crate) fn admits(&self, other: &Blame) -> bool {
        self == other || (self.is_tentative && [Stage::Unknown, other.stage].contains(&self.stage))
    }
}

/// Where the evidence points.
#[derive(Clone, Debug)]
struct Lead {
    blame: Blame,
    op: Option<OpAt>,
    /// Says what is wrong with the op.
    remark: String,
    /// The address at which Unicorn's registers are worth showing.
    pc: Option<u64>,
}

impl Lead {
    fn new(stage: Stage, evidence: impl Into<String>) -> Lead {
        Lead { blame: Blame::new(stage, evidence), op: None, remark: String::new(), pc: None }
    }
}

/// Investigates findings. It has a harness of its own, whose emulator records every step.
pub struct Investigator {
    harness: Harness,
    /// The units compiled by the last replay, and where each came from.
    units: Units,
    sources: Vec<Source>,
    /// A window of the failing run on Unicorn. It is empty if Unicorn has not run that.
    trace: Trace,
    confirmation: Option<Confirmation>,
}

impl Investigator {
    pub fn new(config: Config) -> io::Result<Investigator> {
        let mut harness = Harness::new(Config { verify: true, ..config })?;
        harness.emulated.processor.record_steps(MAX_TRACE);
        Ok(Investigator {
            harness,
            units: Units::default(),
            sources: Vec::new(),
            trace: Trace::default(),
            confirmation: None,
        })
    }

    /// For changes that the harness which made the findings had too.
    pub fn harness_mut(&mut self) -> &mut Harness {
        &mut self.harness
    }

    /// The stage to blame for `finding`, which checking `case` gave. Unlike
    /// [`explain`](Self::explain), it never asks qemu-user.
    pub fn blame(&mut self, case: &Case, finding: &Finding) -> Blame {
        let case = &self.harness.config.imposed_on(case);
        // A replay of another compiler's code adds only what Unicorn sees, if it can run that.
        let tells_all = |&(witness, _): &_| matches!(witness, Witness::Unicorn | Witness::Subject);
        if finding.machines.iter().any(tells_all) && !self.has_stage_evidence(case) {
            return self.lead_by_symptom(finding).blame;
        }
        self.investigate(case, finding).blame
    }

    fn investigate(&mut self, case: &Case, finding: &Finding) -> Lead {
        let _span = tracing::debug_span!("blame").entered();
        self.forget_units();
        self.trace = Trace::default();
        if !self.has_stage_evidence(case) {
            return self.opaque_lead(case, finding);
        }
        if let Some(lead) = self_evident(finding, Stage::Unknown) {
            return lead;
        }
        let finding = self.replay(case, finding);
        if let Some(lead) = self_evident(&finding, Stage::Unknown) {
            return lead;
        }
        let case = up_to(case, &finding);
        let simulated = self.simulate(&case);
        self.wrong_transformation(&case)
            .or_else(|| self.wrong_tables())
            .or_else(|| self.wrong_selection(&case, &simulated))
            .or_else(|| self.wrong_encoding())
            .or_else(|| wrong_emulation(&finding))
            .or_else(|| self.broken_invariant(&finding))
            .unwrap_or_else(|| self.wrong_execution(&case, simulated, &finding))
    }

    fn has_stage_evidence(&mut self, case: &Case) -> bool {
        self.harness.subjects.choose(case).is_ok()
            && self.harness.support().capabilities.stage_evidence
    }

    /// Checks the case again, since the first check may have gone without the verifier or without
    /// Unicorn. Code that reads what is undefined need not fail twice, and then `finding` stands.
    fn replay(&mut self, case: &Case, finding: &Finding) -> Finding {
        self.trace_from(&up_to(case, finding), 0).finding().unwrap_or(finding).clone()
    }

    /// Checks the case, and keeps the window of its last run that starts at step `first`.
    fn trace_from(&mut self, case: &Case, first: usize) -> Verdict {
        self.trace = Trace::default();
        // Other checks have left their last run there.
        self.harness.emulated.processor.take_trace();
        self.harness.emulated.processor.skip_steps(first);
        let mode = Mode { keep_results: false, ..Mode::REPLAY };
        let report = self.harness.check_in(case, mode);
        let trace = self.harness.emulated.processor.take_trace();
        // If Unicorn has dropped out, its trace is of an earlier run.
        if report.emulated {
            self.trace = trace;
        }
        report.verdict
    }

    /// Moves the window to the end of the run.
    fn move_to_the_end(&mut self, case: &Case) {
        if self.trace.is_cut_short() {
            self.trace_from(case, self.trace.length.saturating_sub(MAX_TRACE));
        }
    }
}

/// The case without the steps behind the finding.
fn up_to(case: &Case, finding: &Finding) -> Case {
    let mut case = case.clone();
    case.steps.truncate(finding.step + 1);
    case
}

fn wrong_emulation(finding: &Finding) -> Option<Lead> {
    let only_unicorn = finding.machines.contains(&(Witness::Native, true))
        && matches!(finding.symptom, Symptom::WrongResult | Symptom::Crash | Symptom::Hang);
    only_unicorn.then(|| {
        Lead::new(Stage::Emulator, "the CPU agrees with the interpreter, and Unicorn does not")
    })
}

/// The lead of a finding that needs no look at the code. A compiler that fails in no known stage
/// is blamed on `whole`.
fn self_evident(finding: &Finding, whole: Stage) -> Option<Lead> {
    let detail = &finding.detail;
    Some(match finding.symptom {
        Symptom::RejectedAllocation => {
            Lead::new(Stage::Alloc, format!("the verifier objects: {detail}"))
        }
        Symptom::RejectedOsr => Lead::new(Stage::Osr, format!("in the transformed unit {detail}")),
        Symptom::CompilerPanic => Lead::new(whole, format!("the compiler panics: {detail}")),
        Symptom::WorkerDied if detail.is_empty() => Lead::new(whole, finding.message.clone()),
        Symptom::WorkerDied => Lead::new(whole, detail),
        Symptom::UnmetExpectation => {
            Lead::new(Stage::Unknown, "the witnesses agree, and the expectation is another")
        }
        _ => return None,
    })
}
