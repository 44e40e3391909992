//! Why a subject gave no code.

use std::any::Any;

use sidexit_backend::CompileError;

use crate::verdict::{Finding, Symptom};

/// Why a subject gave no code for a unit.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct Refusal {
    /// `None` if the case is to blame.
    symptom: Option<Symptom>,
    message: String,
    /// The part of the message that one bug keeps from case to case.
    detail: String,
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
        }
    }

    /// The unit is past one of the compiler's limits. This makes the case invalid.
    pub fn limit(cause: impl std::fmt::Display) -> Refusal {
        Refusal { symptom: None, message: cause.to_string(), detail: String::new() }
    }

    pub(crate) fn panicked(payload: &(dyn Any + Send)) -> Refusal {
        let text = payload
            .downcast_ref::<String>()
            .map(String::as_str)
            .or(payload.downcast_ref::<&str>().copied());
        let text = text.unwrap_or("no message");
        Refusal { message: format!("the compiler panics: {text}"), ..Refusal::bug(text) }
    }

    /// The finding, or why the case is invalid.
    pub(crate) fn into_finding(self) -> Result<Finding, String> {
        match self.symptom {
            Some(symptom) => {
                Ok(Finding { detail: self.detail, ..Finding::new(symptom, self.message) })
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
        Refusal { symptom: Some(symptom), message, detail: detail.into() }
    }
}
