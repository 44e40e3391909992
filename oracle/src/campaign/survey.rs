//! Tries a minimized case with each value of each option, to say where its bug shows.

use anyhow::Result;
use sidexit_ir::case::Case;

use super::build::versions;
use super::pattern::Tried;
use super::worker::{Inquiry, Worker};
use crate::harness::Mode;
use crate::verdict::Verdict;

/// An option with more values is a seed for small choices, and says little about a bug.
const MOST_VALUES: usize = 32;
/// For a hang, where each value that fails costs a time limit.
const MOST_VALUES_FOR_A_HANG: usize = 4;

#[derive(Debug)]
pub(super) struct Survey {
    /// Ours and the subject's.
    pub versions: String,
    pub tried: Vec<Tried>,
}

/// One option changes at a time, also one that the command line fixes.
pub(super) fn survey(worker: &mut Worker<'_>, case: &Case, is_hang: bool) -> Result<Survey> {
    let description = worker.describe(&case.to_string())?;
    let versions = versions(description.version);
    let most_values = if is_hang { MOST_VALUES_FOR_A_HANG } else { MOST_VALUES };
    let mode = Mode::impatient(case);
    let mut all = Vec::new();
    for (option, values) in description.options {
        if values.len() > most_values {
            continue;
        }
        let default = values[0].clone();
        let own = case.settings.choices.get(&option).unwrap_or(&default).clone();
        let mut tried = Tried { option, default, fails: Vec::new(), passes: Vec::new() };
        for value in values {
            if value == own {
                tried.fails.push(value);
                continue;
            }
            let mut other = case.clone();
            other.settings.choices.insert(tried.option.clone(), value.clone());
            let checked = worker.check(&other.to_string(), mode, Inquiry::AsWritten)?;
            match checked.report.verdict {
                Verdict::Agreed => tried.passes.push(value),
                Verdict::Finding(_) if checked.is_compiler_hang == is_hang => {
                    tried.fails.push(value)
                }
                Verdict::Finding(_) | Verdict::Invalid { .. } => {}
            }
        }
        all.push(tried);
    }
    Ok(Survey { versions, tried: all })
}
