//! A second opinion on a finding that only Unicorn has seen, because this CPU cannot run the code.
//!
//! The case is played twice more from cleared memory: on Unicorn, and with qemu-user in its place.
//! qemu-user does not watch accesses or count blocks, so the two agree if they go wrong in the same
//! run, unless they leave different outcomes or only one of them reaches the end.

use std::fmt;

use serde::{Deserialize, Serialize};
use sidexit_ir::case::Case;

use super::{Investigator, up_to};
use crate::harness::Mode;
use crate::outcome::Outcome;
use crate::verdict::{Evidence, Finding, Symptom, Witness};
use crate::witness::qemu::Failure;

/// What qemu-user says of a finding.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Confirmation {
    Confirmed,
    /// It does something else than Unicorn, which this describes.
    Disputed(String),
    /// It has no opinion, for this reason.
    Unconfirmed(String),
}

impl Confirmation {
    /// Whether code ran and only Unicorn could run it.
    pub fn is_due(finding: &Finding) -> bool {
        finding.machines == [(Witness::Unicorn, false)]
    }

    /// The word for it in JSON.
    pub fn name(&self) -> &'static str {
        match self {
            Confirmation::Confirmed => "confirmed",
            Confirmation::Disputed(_) => "disputed",
            Confirmation::Unconfirmed(_) => "unconfirmed",
        }
    }
}

impl fmt::Display for Confirmation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Confirmation::Confirmed => f.write_str("Confirmed: it fails under qemu-user too"),
            Confirmation::Disputed(what) => write!(f, "Disputed: under qemu-user, {what}"),
            Confirmation::Unconfirmed(reason) => write!(f, "Unconfirmed: {reason}"),
        }
    }
}

/// How a case went wrong on one emulator.
struct Mishap {
    finding: Finding,
    cause: String,
    /// What the run left, if it reached its end.
    outcome: Outcome,
}

impl Investigator {
    /// What qemu-user said of the finding that was explained last, if it was asked.
    pub(crate) fn confirmation(&self) -> Option<&Confirmation> {
        self.confirmation.as_ref()
    }

    /// `None` if none is due.
    pub(super) fn confirm(&mut self, case: &Case, finding: &Finding) -> Option<Confirmation> {
        if !Confirmation::is_due(finding) {
            return None;
        }
        let case = up_to(case, finding);
        self.harness.emulated.world.memory.clear();
        let Some(unicorn) = self.play(&case) else {
            return Some(Confirmation::Unconfirmed("it does not fail a second time".into()));
        };
        Some(match self.play_under_qemu(&case) {
            Ok(qemu) => compare(&unicorn, qemu.as_ref()),
            Err(failure) => Confirmation::Unconfirmed(failure.to_string()),
        })
    }

    fn play(&mut self, case: &Case) -> Option<Mishap> {
        self.harness.emulator_trap = None;
        let mode = Mode { keep_results: false, ..Mode::REPLAY };
        let finding = self.harness.check_in(case, mode).verdict.finding()?.clone();
        let cause = self.harness.emulator_trap.take()?.cause;
        let [.., emulated] = &mut self.harness.outcomes;
        Some(Mishap { finding, cause, outcome: std::mem::take(emulated) })
    }

    fn play_under_qemu(&mut self, case: &Case) -> Result<Option<Mishap>, Failure> {
        let machine = &mut self.harness.emulated;
        machine.processor.step_aside(&self.harness.image.code, &mut machine.world.memory)?;
        let mishap = self.play(case);
        self.harness.emulated.processor.step_back()?;
        Ok(mishap)
    }
}

fn compare(unicorn: &Mishap, qemu: Option<&Mishap>) -> Confirmation {
    let Some(qemu) = qemu else {
        return if only_unicorn_checks(&unicorn.finding) {
            Confirmation::Unconfirmed("qemu-user gets the right result, and cannot see this".into())
        } else {
            Confirmation::Disputed("the code agrees with the interpreter".into())
        };
    };
    if qemu.finding.step != unicorn.finding.step {
        return Confirmation::Disputed(format!("an earlier run fails: {}", qemu.cause));
    }
    let is_alike = match (unicorn.finding.symptom, qemu.finding.symptom) {
        (Symptom::WrongResult, Symptom::WrongResult) => {
            unicorn.outcome.agrees_with_peer(&qemu.outcome)
        }
        // Unicorn stops such code early, and there is no telling what it would have gone on to do.
        (Symptom::Hang, _) => true,
        _ if only_unicorn_checks(&unicorn.finding) => true,
        (first, second) => first == second,
    };
    if is_alike { Confirmation::Confirmed } else { Confirmation::Disputed(qemu.cause.clone()) }
}

/// Whether the finding may come from Unicorn's watch over each access.
fn only_unicorn_checks(finding: &Finding) -> bool {
    finding.symptom == Symptom::BadAccess || finding.evidence == Evidence::MisalignedStack
}

#[cfg(test)]
mod tests {
    use sidexit_ir::Target;

    use super::*;
    use crate::harness::Config;

    /// Right code must pass under qemu-user, or it would confirm anything.
    #[test]
    fn generated_cases_pass_under_qemu() {
        let subjects = [
            ("sidexit", Target::Aarch64),
            ("sidexit", Target::X86_64),
            #[cfg(feature = "cranelift")]
            ("cranelift", Target::Aarch64),
            #[cfg(feature = "cranelift")]
            ("cranelift", Target::Riscv64),
        ];
        for (subject, target) in subjects {
            let config =
                Config { subject: Some(subject.into()), target: Some(target), ..Config::default() };
            let mut investigator = Investigator::new(config).unwrap();
            let mut generator = investigator.harness.generator().unwrap();
            let mut played = 0;
            for index in 0..12 {
                let case = generator.numbered(1, index, None);
                let report = investigator.harness.check(&case);
                if !report.emulated || report.verdict.finding().is_some() {
                    continue;
                }
                let mishap = investigator.play_under_qemu(&case).unwrap();
                assert_eq!(mishap.map(|mishap| mishap.cause), None, "{subject} {target}\n{case}");
                played += 1;
            }
            assert!(played >= 6, "{subject} {target}: {played}");
        }
    }
}
