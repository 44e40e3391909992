//! Evidence against another compiler, whose stages are closed to us: the symptom, and the options that it needs.

use sidexit_ir::case::Case;

use super::{Investigator, Lead, Stage, self_evident, wrong_emulation};
use crate::harness::Mode;
use crate::verdict::{Finding, Symptom, Verdict};

impl Investigator {
    /// Leaves the subject with `case` compiled up to the finding.
    pub(super) fn foreign_lead(&mut self, case: &Case, finding: &Finding) -> Lead {
        let mut case = case.clone();
        case.steps.truncate(finding.step + 1);
        let replayed = self.harness.check_in(&case, Mode::REPLAY).verdict;
        let finding = replayed.finding().unwrap_or(finding);
        if let Some(lead) = self_evident(finding).or_else(|| wrong_emulation(finding)) {
            return lead;
        }
        let symptom = match finding.symptom {
            Symptom::Convention => "breaks the calling convention",
            _ => "is wrong",
        };
        let mut evidence = format!("the code from {} {symptom}", self.harness.subject().0.name());
        for choice in self.harness.subject().1.options.clone() {
            let cures = |&(value, _): &&(&str, usize)| {
                let mut other = case.clone();
                other.settings.choices.insert(choice.name.into(), (*value).into());
                self.harness.check_in(&other, Mode::REPLAY).verdict == Verdict::Agreed
            };
            if let Some((value, _)) = choice
                .values
                .iter()
                .filter(|value| value.0 != choice.value_in(&case.settings))
                .find(cures)
            {
                evidence += &format!(", and right with {} {value}", choice.name);
                break;
            }
        }
        self.harness.check_in(&case, Mode::REPLAY);
        Lead::new(Stage::Unknown, evidence)
    }

    /// What the subject says of the case that was investigated last.
    pub(crate) fn subject_listing(&self) -> String {
        self.harness.subject().0.listing()
    }
}
