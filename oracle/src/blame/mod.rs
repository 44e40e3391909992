//! Finds the stage that is to blame for a finding, from evidence alone.
//!
//! Each stage is asked in turn whether its output is still right: the OSR transformation by
//! interpreting its result, selection by [simulating](simulation) the selected code, allocation by
//! the verifier, and the tables and the encoder by [decoding](machine_code) what was emitted and
//! following Unicorn through it. The first that is wrong gets the blame.

mod encoding;
mod explain;
mod foreign;
mod machine_code;
mod simulation;

use std::fmt;
use std::io;

use serde::{Deserialize, Serialize};
use sidexit_backend::inspect::Inspected;
use sidexit_ir::Optimization;
use sidexit_ir::case::Case;
use sidexit_ir::{Effect, Entry};

use crate::harness::{Config, Harness, Mode};
use crate::verdict::{Finding, Symptom};
use crate::witness::Witness;
use crate::witness::machine::Registers;
pub(crate) use explain::{Listed, Listing, listing};

/// The most machine instructions and simulated steps of one run that are kept as evidence.
const MAX_TRACE: usize = 200_000;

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
}

impl fmt::Display for Stage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(["select", "alloc", "emit", "osr", "runtime", "emulator", "unknown"][*self as usize])
    }
}

/// The verdict on a finding. Findings with equal blame share one report.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Blame {
    pub stage: Stage,
    /// What the evidence shows, in words that do not depend on the case.
    pub evidence: String,
}

impl Blame {
    pub(crate) fn new(stage: Stage, evidence: impl Into<String>) -> Blame {
        Blame { stage, evidence: evidence.into() }
    }
}

/// Where the evidence points.
#[derive(Clone, Debug)]
struct Lead {
    blame: Blame,
    /// A unit, by its position among those compiled, and an op in it.
    op: Option<(usize, usize)>,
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
    /// The units compiled by the last replay, and the step of each.
    units: Vec<Inspected>,
    unit_steps: Vec<usize>,
    /// Unicorn's registers before each instruction of the failing run.
    steps: Vec<Registers>,
}

impl Investigator {
    pub fn new(config: Config) -> io::Result<Investigator> {
        let mut harness = Harness::new(Config { verify: true, ..config })?;
        harness.emulated.processor.record_steps(MAX_TRACE);
        Ok(Investigator { harness, units: Vec::new(), unit_steps: Vec::new(), steps: Vec::new() })
    }

    /// For changes that the harness which made the findings had too.
    pub fn harness_mut(&mut self) -> &mut Harness {
        &mut self.harness
    }

    /// The stage to blame for `finding`, which checking `case` gave.
    pub fn blame(&mut self, case: &Case, finding: &Finding) -> Blame {
        self.investigate(&self.harness.config.imposed_on(case), finding).blame
    }

    fn investigate(&mut self, case: &Case, finding: &Finding) -> Lead {
        let _span = tracing::debug_span!("blame").entered();
        self.units.clear();
        self.steps.clear();
        if case.settings.subject.is_some() && finding.symptom != Symptom::WorkerDied {
            return self.foreign_lead(case, finding);
        }
        if let Some(lead) = self_evident(finding) {
            return lead;
        }
        let mut case = case.clone();
        case.steps.truncate(finding.step + 1);
        // The first check may have gone without the verifier or without Unicorn.
        let replayed =
            self.harness.check_in(&case, Mode { keep_results: false, ..Mode::REPLAY }).verdict;
        self.steps = self.harness.emulated.processor.take_steps();
        // Code that reads what is undefined need not fail twice, and the evidence may be there still.
        let finding = replayed.finding().unwrap_or(finding);
        if let Some(lead) = self_evident(finding) {
            return lead;
        }
        case.steps.truncate(finding.step + 1);
        let trap = self.harness.emulator_trap.take();
        let simulated = self.simulate(&case);
        self.wrong_transformation(&case)
            .or_else(|| self.wrong_tables())
            .or_else(|| {
                simulated.wrong.as_ref().map(|wrong| self.wrong_selection(&case, wrong, &simulated))
            })
            .or_else(|| self.wrong_encoding())
            .or_else(|| wrong_emulation(finding))
            .or_else(|| self.broken_rule(trap))
            .unwrap_or_else(|| {
                let lead = self.wrong_execution(&simulated, finding);
                self.blame_on_frame(&case).map_or(lead.clone(), |blame| Lead { blame, ..lead })
            })
    }

    /// A bug in reaching far slots shows in any instruction that comes after, so it is named by what it needs.
    fn blame_on_frame(&mut self, case: &Case) -> Option<Blame> {
        let mut small = case.clone();
        if std::mem::take(&mut small.settings.options.frame_padding) == 0 {
            return None;
        }
        let is_cured = self.harness.check_in(&small, Mode::REPLAY).verdict.finding().is_none();
        self.simulate(case);
        is_cured.then(|| {
            Blame::new(Stage::Emit, "the machine code is wrong, and right without frame_padding")
        })
    }

    fn wrong_tables(&self) -> Option<Lead> {
        self.units.iter().enumerate().find_map(|(index, unit)| {
            if let Some((inst, is_constant)) = unit.wrong_exit_map() {
                let evidence = if is_constant {
                    "an exit map holds a wrong constant"
                } else {
                    "an exit map differs from the allocation"
                };
                return Some(Lead {
                    op: Some((index, unit.code.insts[inst].origin as usize)),
                    ..Lead::new(Stage::Emit, evidence)
                });
            }
            let mut parents =
                self.units.iter().filter(|parent| !matches!(parent.entry, Entry::Osr(_)));
            let lead = Lead {
                op: Some((index, 0)),
                ..Lead::new(Stage::Runtime, "a bridge does not start from its guard's locations")
            };
            parents.any(|parent| !unit.starts_from_its_guard(parent)).then_some(lead)
        })
    }

    /// Names the bug by the optimization that it needs, or else by the op that it hits.
    fn wrong_selection(
        &mut self,
        case: &Case,
        wrong: &str,
        simulated: &simulation::Simulated,
    ) -> Lead {
        let mut culprit = self.first_wrong_op(case, simulated);
        let mut needed = None;
        for &optimization in Optimization::ALL
            .iter()
            .filter(|optimization| !case.settings.options.disabled.contains(optimization))
        {
            let mut without = case.clone();
            without.settings.options.disabled.push(optimization);
            if self.simulate(&without).wrong.is_none() {
                needed = Some(optimization);
                break;
            }
        }
        if needed.is_none() {
            // An op that is folded into its user has no value to compare until nothing is folded.
            let mut plain = case.clone();
            plain.settings.options.disabled = Optimization::ALL.into();
            let unfolded = self.simulate(&plain);
            culprit = unfolded
                .wrong
                .as_ref()
                .and_then(|_| self.first_wrong_op(&plain, &unfolded))
                .or(culprit);
        }
        self.simulate(case);
        let opcode = culprit.as_ref().map(|&(unit, op, _)| self.units[unit].unit.ops[op].opcode);
        let evidence = match (needed, opcode) {
            _ if wrong.contains("flags") => {
                "the selected code reads flags that it does not keep".into()
            }
            (Some(optimization), _) => {
                format!("the selected code is wrong, and right without {}", optimization.name())
            }
            (None, Some(opcode)) if opcode.effect() == Effect::Call => {
                "the selected code is wrong at a call".into()
            }
            (None, Some(opcode)) => format!("the selected code is wrong at {}", opcode.name()),
            (None, None) => "the selected code has the right values and the wrong effects".into(),
        };
        let (op, remark) =
            culprit.map_or((None, wrong.into()), |(unit, op, remark)| (Some((unit, op)), remark));
        Lead { op, remark, ..Lead::new(Stage::Select, evidence) }
    }
}

fn wrong_emulation(finding: &Finding) -> Option<Lead> {
    let only_unicorn = finding.machines.contains(&(Witness::Native, true))
        && matches!(finding.symptom, Symptom::WrongResult | Symptom::Crash | Symptom::Hang);
    only_unicorn.then(|| {
        Lead::new(Stage::Emulator, "the CPU agrees with the interpreter, and Unicorn does not")
    })
}

fn self_evident(finding: &Finding) -> Option<Lead> {
    Some(match finding.symptom {
        Symptom::RejectedAllocation => {
            Lead::new(Stage::Alloc, format!("the verifier objects: {}", finding.detail))
        }
        Symptom::RejectedOsr => {
            Lead::new(Stage::Osr, format!("in the transformed unit {}", finding.detail))
        }
        Symptom::CompilerPanic => {
            Lead::new(Stage::Unknown, format!("the compiler panics: {}", finding.detail))
        }
        Symptom::WorkerDied => Lead::new(Stage::Unknown, finding.message.clone()),
        Symptom::UnmetExpectation => {
            Lead::new(Stage::Unknown, "the witnesses agree, and the expectation is another")
        }
        _ => return None,
    })
}
