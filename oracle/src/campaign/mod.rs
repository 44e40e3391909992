//! Campaigns: many cases, in worker processes, into a folder that survives anything.
//!
//! Case indices are dealt out in [epochs](epoch). Workers finish them in any order, and they are
//! entered into the folder in order, so a campaign's state is the same for any number of jobs.

mod coordinator;
mod epoch;
mod folder;
mod merge;
mod minimize;
mod state;
pub(crate) mod worker;

pub(crate) use coordinator::{Plan, run};
pub(crate) use folder::{Folder, read_state, write_atomically};
pub(crate) use merge::merge;
pub(crate) use minimize::minimize;
pub(crate) use state::{Recipe, Sample, Shard, State};
