//! What checking a case comes to.

use std::fmt;

use serde::{Deserialize, Serialize};

/// Something that runs a case.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Witness {
    Interpreter,
    /// This CPU.
    Native,
    Unicorn,
    /// The runtime of a compiler in another process.
    Subject,
}

impl fmt::Display for Witness {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Witness::Interpreter => "interpreter",
            Witness::Native => "native",
            Witness::Unicorn => "unicorn",
            Witness::Subject => "subject",
        })
    }
}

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
    /// The compiler's process died or broke its protocol, or the compiler did not return.
    WorkerDied,
}

impl Symptom {
    /// One bug in the code may show in any of these ways.
    pub(crate) fn shows_in_the_code(self) -> bool {
        (Symptom::WrongResult..=Symptom::Undecodable).contains(&self)
    }
}

/// The rule that running code was seen to break. Blame reads this, and never a message.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Evidence {
    /// The symptom says all that is known.
    #[default]
    Unspecific,
    /// An access to a part of the stack that is not the function's own.
    OutsideFrame,
    /// An access so far down the stack that it could miss a guard page.
    PastGuardPage,
    MisalignedStack,
    /// At a call, the stack pointer is outside the stack.
    StackPointerAstray,
    /// A callee-saved register has changed on return.
    NotRestored,
    /// The rounding mode, the direction flag or the like has changed at a call or on return.
    ControlState,
    /// An adapter has not replied in time.
    NoReply,
    /// An adapter has died, and has not said why.
    SilentDeath,
    /// An adapter has died of a signal that may have come from outside.
    Killed,
}

/// Why a run of compiled code went wrong.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Trap {
    pub symptom: Symptom,
    pub evidence: Evidence,
    pub cause: String,
}

impl Trap {
    pub fn new(symptom: Symptom, cause: impl Into<String>) -> Trap {
        Trap { symptom, evidence: Evidence::Unspecific, cause: cause.into() }
    }

    pub fn convention(evidence: Evidence, cause: impl Into<String>) -> Trap {
        Trap { evidence, ..Trap::new(Symptom::Convention, cause) }
    }

    pub fn hang() -> Trap {
        Trap::new(Symptom::Hang, "the code does not stop")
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
    #[serde(default)]
    pub(crate) evidence: Evidence,
}

impl Finding {
    /// A hang of a compiler in this process shows as the death of the process instead.
    pub(crate) fn is_hang_of_adapter(&self) -> bool {
        self.evidence == Evidence::NoReply
    }

    pub(crate) fn new(symptom: Symptom, message: impl Into<String>) -> Finding {
        Finding {
            symptom,
            step: 0,
            line: 0,
            message: message.into(),
            machines: Vec::new(),
            detail: String::new(),
            evidence: Evidence::Unspecific,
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
