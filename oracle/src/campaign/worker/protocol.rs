//! What a parent and its worker say to each other: JSON, a line at a time, over the worker's standard streams.

use serde::{Deserialize, Serialize};

use crate::blame::{Blame, Listed, Listing};
use crate::campaign::epoch::{Done, Task};
use crate::harness::{Mode, Report};
use crate::verdict::Finding;

/// How far to go once a case has a finding.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) enum Inquiry {
    None,
    /// Blame it, if it could be the bug that gave this finding.
    BlameIfLike(Finding),
    Explain,
}

#[derive(Debug, Serialize, Deserialize)]
pub(super) enum Request {
    /// Fails if the configuration names what the harness does not have.
    Support,
    Check {
        text: String,
        mode: Mode,
        inquiry: Inquiry,
    },
    List {
        text: String,
        stage: Listing,
    },
    Epoch(Task),
}

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Checked {
    pub report: Report,
    pub blame: Option<Blame>,
    pub explanation: String,
    /// The [subject's own listing](crate::subject::Subject::listing), along with an explanation.
    pub listing: String,
}

impl Checked {
    pub(super) fn of(report: Report) -> Checked {
        Checked { report, blame: None, explanation: String::new(), listing: String::new() }
    }
}

#[derive(Debug, Serialize, Deserialize)]
pub(super) enum Answer {
    /// The ops and types that the subject lacks, by their names.
    Lacking(Vec<String>),
    Checked(Checked),
    Listed(Listed),
    /// A case that is about to run. The answer proper follows.
    Starting(u64, String),
    Done(Done),
    Failed(String),
}

#[derive(Debug, Serialize, Deserialize)]
pub(super) struct Reply {
    pub answer: Answer,
    pub cpu_micros: u64,
    pub peak_bytes: u64,
}
