//! What a parent and its worker say to each other: JSON, a line at a time, over a socket.

use serde::{Deserialize, Serialize};

use crate::blame::{Blame, Confirmation, Listed, Listing, Stage};
use crate::campaign::build::Build;
use crate::campaign::epoch::{Done, Task};
use crate::coverage::{Combinations, Supported};
use crate::export::Reproducer;
use crate::harness::{Measured, Method, Mode, Report};
use crate::subject::Progress;
use crate::verdict::Finding;

/// How far to go once a case has a finding.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) enum Inquiry {
    None,
    /// As `None`, and the configuration does not override the case's settings.
    AsWritten,
    /// Blame it, if it could be the bug that gave this finding.
    BlameIfLike(Finding),
    /// Blame it, and take a death at its word, without a second try or a stage.
    QuickBlame,
    Blame,
    Explain,
    /// The same, but without compiling any variant of the case.
    ExplainWithoutProbes,
}

#[derive(Debug, Serialize, Deserialize)]
pub(super) enum Request {
    /// Fails if the configured subject is not installed.
    Installed,
    /// Fails if the configuration names what the harness does not have.
    Supported,
    /// Asks for the identity of the program and of the configured subject.
    Build,
    /// Asks which stage is to blame if compiling this case kills the worker.
    StageOfDeath {
        text: String,
    },
    Describe {
        text: String,
    },
    Check {
        text: String,
        mode: Mode,
        inquiry: Inquiry,
    },
    /// Asks for a reproducer of the finding that this case gave. It compiles nothing.
    Export {
        text: String,
        finding: Finding,
    },
    List {
        text: String,
        stage: Listing,
    },
    Measure {
        text: String,
        method: Method,
    },
    /// The worker may stop before the task's end, when it has grown too large.
    Epoch {
        task: Task,
        /// Asks for a notice before and after each case, so that a death loses only one.
        case_by_case: bool,
    },
}

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Checked {
    pub report: Report,
    /// The worker ran out of time in the compiler.
    pub is_compiler_hang: bool,
    pub blame: Option<Blame>,
    pub explanation: String,
    /// The [subject's own listing](crate::subject::Subject::listing), along with an explanation.
    pub listing: String,
    /// What qemu-user says, along with an explanation.
    pub confirmation: Option<Confirmation>,
}

impl Checked {
    pub(super) fn of(report: Report) -> Checked {
        Checked {
            is_compiler_hang: report.verdict.finding().is_some_and(Finding::is_hang_of_adapter),
            report,
            blame: None,
            explanation: String::new(),
            listing: String::new(),
            confirmation: None,
        }
    }
}

/// The subject of a case.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Description {
    pub version: Option<String>,
    /// The name and the values of each option, with the default first.
    pub options: Vec<(String, Vec<String>)>,
}

/// What a worker says on the way to an answer, in case it does not get there.
#[derive(Debug, Serialize, Deserialize)]
pub(super) enum Notice {
    Starting {
        index: u64,
        text: String,
    },
    Finished(Done),
    /// The check is over, and its finding is being looked into.
    Investigating(Report),
    /// Sent only for a case that is to be explained.
    Progress(Progress),
}

#[derive(Debug, Serialize, Deserialize)]
pub(super) enum Answer {
    Installed,
    /// The ops and types that the subject lacks, by their names.
    Supported(Supported, Combinations),
    Build(Build),
    Stage(Stage),
    Description(Description),
    Checked(Checked),
    Listed(Listed),
    Measured(Measured),
    Exported(Reproducer),
    Done(Done),
}

#[derive(Debug, Serialize, Deserialize)]
pub(super) enum Content {
    Notice(Notice),
    Answer {
        answer: Answer,
        /// The next request should go to a new process.
        is_spent: bool,
    },
    Error(String),
}

#[derive(Debug, Serialize, Deserialize)]
pub(super) struct Message {
    pub content: Content,
    /// Since the process started.
    pub cpu_micros: u64,
    pub peak_bytes: u64,
}
