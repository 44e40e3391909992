//! Blames a subject whose stages are closed to us. All that we have is the symptom.

use sidexit_ir::case::Case;

use super::{Investigator, Lead, Stage, self_evident, wrong_emulation};
use crate::verdict::{Evidence, Finding, Symptom};

impl Investigator {
    /// Leaves the subject with `case` compiled up to the finding.
    pub(super) fn opaque_lead(&mut self, case: &Case, finding: &Finding) -> Lead {
        // A replay of that one would end this process too.
        let finding = match finding.symptom {
            Symptom::WorkerDied => finding.clone(),
            _ => self.replay(case, finding),
        };
        self.lead_by_symptom(&finding)
    }

    pub(super) fn lead_by_symptom(&self, finding: &Finding) -> Lead {
        if let Some(lead) = self_evident(finding, Stage::Compiler) {
            return lead;
        }
        let flaw = match finding.symptom {
            Symptom::Convention => "breaks the calling convention",
            _ => "is wrong",
        };
        let mut evidence = format!("the code from {} {flaw}", self.subject_name());
        if finding.evidence == Evidence::NotRestored {
            // The register tells such bugs apart, and the ops that need it do not.
            evidence += &format!(" ({})", finding.message);
        }
        wrong_emulation(finding).unwrap_or_else(|| Lead::new(Stage::Compiler, evidence))
    }

    pub(super) fn subject_name(&self) -> &str {
        self.harness.subject().name()
    }

    /// What the subject says of the case that was investigated last.
    pub(crate) fn subject_listing(&self) -> String {
        self.harness.subject().listing()
    }
}
