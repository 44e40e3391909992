//! Campaigns: many cases, in worker processes, into a folder that survives anything.
//!
//! Case indices are dealt out in [epochs](epoch). Workers finish them in any order, and they are
//! entered into the folder in order, so a campaign's state is the same for any number of jobs.
//!
//! Imports run one way: build, invalid, pattern, bucket, state, lock, folder, merge, workbench,
//! epoch, worker, minimize, survey, recognize, kin, known, sort, findings, resume, coordinator.

mod bucket;
mod build;
mod coordinator;
mod epoch;
mod findings;
mod folder;
mod invalid;
mod kin;
mod known;
mod lock;
mod merge;
mod minimize;
mod pattern;
mod recognize;
mod resume;
mod sort;
mod state;
mod survey;
mod workbench;
pub(crate) mod worker;

pub(crate) use bucket::Bucket;
pub(crate) use coordinator::{Ending, News, run};
pub(crate) use folder::{Folder, keeps_findings_in, read_state, write_atomically};
pub(crate) use known::known_bugs;
pub(crate) use merge::merge;
pub(crate) use minimize::{Minimizing, minimize_watched};
pub(crate) use resume::Plan;
pub(crate) use state::{Recipe, Sample, Shard, State};
pub(crate) use workbench::Customize;
