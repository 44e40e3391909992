//! Why a subject gave no code.

use std::any::Any;
use std::cell::Cell;
use std::panic::Location;
use std::path::Path;

use sidexit_backend::CompileError;

use crate::verdict::{Evidence, Finding, Symptom};

/// Why a subject gave no code for a unit.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct Refusal {
    /// `None` if the case is to blame.
    symptom: Option<Symptom>,
    message: String,
    /// The part of the message that one bug keeps from case to case.
    detail: String,
    evidence: Evidence,
}

thread_local! {
    /// Where the last panic was raised, if a panic hook has said so.
    static PANIC_PLACE: Cell<Option<String>> = const { Cell::new(None) };
}

/// For a panic hook. Every `unwrap` has the same message, so only the place tells two apart.
pub(crate) fn note_panic_place(location: &Location<'_>) {
    let file = Path::new(location.file()).file_name().unwrap_or_default();
    PANIC_PLACE.set(Some(format!("{}:{}", file.display(), location.line())));
}

fn without_digits(text: &str) -> String {
    text.lines().next().unwrap_or_default().replace(|c: char| c.is_ascii_digit(), "")
}

impl Refusal {
    /// The compiler fails on a unit that it should take. This is a finding.
    pub fn bug(cause: impl std::fmt::Display) -> Refusal {
        Refusal {
            symptom: Some(Symptom::CompilerPanic),
            message: format!("the compiler refuses a valid unit: {cause}"),
            detail: without_digits(&cause.to_string()),
            evidence: Evidence::Unspecific,
        }
    }

    /// The unit is past one of the compiler's limits. This makes the case invalid.
    pub fn limit(cause: impl std::fmt::Display) -> Refusal {
        Refusal::new(None, cause.to_string(), String::new())
    }

    fn new(symptom: Option<Symptom>, message: String, detail: String) -> Refusal {
        Refusal { symptom, message, detail, evidence: Evidence::Unspecific }
    }

    /// An adapter has failed in the way that `message` tells.
    pub(crate) fn of_adapter(message: String, detail: String, evidence: Evidence) -> Refusal {
        Refusal { symptom: Some(Symptom::WorkerDied), message, detail, evidence }
    }

    pub(crate) fn panicked(payload: &(dyn Any + Send)) -> Refusal {
        let text = payload
            .downcast_ref::<String>()
            .map(String::as_str)
            .or(payload.downcast_ref::<&str>().copied());
        let text = text.unwrap_or("no message");
        let mut refusal = Refusal::bug(text);
        refusal.message = format!("the compiler panics: {text}");
        if let Some(place) = PANIC_PLACE.take() {
            refusal.detail += &format!(" (at {place})");
        }
        refusal
    }

    /// The finding, or why the case is invalid.
    pub(crate) fn into_finding(self) -> Result<Finding, String> {
        match self.symptom {
            Some(symptom) => {
                let finding = Finding::new(symptom, self.message);
                Ok(Finding { detail: self.detail, evidence: self.evidence, ..finding })
            }
            None => Err(self.message),
        }
    }
}

impl From<CompileError> for Refusal {
    fn from(error: CompileError) -> Refusal {
        let (symptom, message, detail) = match &error {
            CompileError::OutOfCodeMemory
            | CompileError::OutOfCounters
            | CompileError::Unsupported(_) => {
                return Refusal::limit(error);
            }
            CompileError::Osr(broken) => {
                let rule = if broken.token.is_some() {
                    "a value is used where it is not defined"
                } else {
                    &broken.cause
                };
                (Symptom::RejectedOsr, error.to_string(), rule)
            }
            CompileError::Allocation(error) => {
                let line = if error.line.0 == 0 {
                    String::new()
                } else {
                    format!(" for line {}", error.line.0)
                };
                let message = format!("the verifier rejects the allocation{line} {error}");
                (Symptom::RejectedAllocation, message, error.likely_cause)
            }
            _ => return Refusal::bug(error),
        };
        Refusal::new(Some(symptom), message, detail.into())
    }
}
