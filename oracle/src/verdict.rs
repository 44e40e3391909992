//! What checking a case comes to.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::witness::Witness;

/// The way in which a case went wrong.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Symptom {
    /// The witnesses agree, and the case expects something else.
    UnmetExpectation,
    WrongResult,
    /// An access outside the frame and the case's memory.
    BadAccess,
    /// A misaligned stack, or a register that is not restored.
    Convention,
    Crash,
    Hang,
    Undecodable,
    /// The allocation verifier objects.
    RejectedAllocation,
    /// The IR check objects to what the OSR transformation made.
    RejectedOsr,
    CompilerPanic,
    /// The worker process died, or the compiler did not return.
    WorkerDied,
}

impl Symptom {
    /// One bug in the code may show in any of these ways.
    pub(crate) fn shows_in_the_code(self) -> bool {
        (Symptom::WrongResult..=Symptom::Undecodable).contains(&self)
    }
}

/// A divergence, or another sign of a bug.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Finding {
    pub symptom: Symptom,
    /// The index of the step at which it showed.
    pub step: usize,
    /// That step's line, or 0 if the case has no text.
    pub line: u32,
    pub message: String,
    /// The machines that ran the step, and whether each agreed with the interpreter.
    pub machines: Vec<(Witness, bool)>,
    /// Tells findings of one symptom apart: the verifier's rule, or the text of a panic.
    pub(crate) detail: String,
}

impl Finding {
    pub(crate) fn new(symptom: Symptom, message: impl Into<String>) -> Finding {
        Finding {
            symptom,
            step: 0,
            line: 0,
            message: message.into(),
            machines: Vec::new(),
            detail: String::new(),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Verdict {
    /// Every witness agrees, and every expectation is met.
    Agreed,
    Finding(Finding),
    /// The case breaks a rule, so it says nothing about the compiler.
    Invalid {
        line: u32,
        cause: String,
    },
}

impl Verdict {
    pub fn finding(&self) -> Option<&Finding> {
        if let Verdict::Finding(finding) = self { Some(finding) } else { None }
    }
}

impl fmt::Display for Verdict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Verdict::Agreed => f.write_str("all witnesses agree"),
            Verdict::Finding(finding) => f.write_str(&finding.message),
            Verdict::Invalid { cause, .. } => write!(f, "the case is invalid: {cause}"),
        }
    }
}

/// How one `run` step ended, by the interpreter.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct RunResult {
    pub exit: String,
    pub values: Vec<String>,
    /// Those that really ran it.
    pub witnesses: Vec<Witness>,
}
