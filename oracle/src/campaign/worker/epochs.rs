//! Carries an epoch on past the deaths of its workers.

use anyhow::{Result, bail, ensure};
use sidexit_ir::case::Case;

use super::Worker;
use super::death::{Death, Ending};
use super::process::Reply;
use super::protocol::{Answer, Inquiry, Notice, Request};
use crate::blame::Blame;
use crate::campaign::epoch::{Done, Hits, Task};
use crate::harness::Mode;
use crate::subject::Adapter;
use crate::verdict::Finding;

/// An epoch is given up after so many deaths that no case repeats.
const MOST_UNEXPLAINED_DEATHS: u32 = 10;
/// A slow adapter's cases are delivered so many at a time, so that a stop loses few.
const SLOW_CASES: u64 = 25;

impl Worker<'_> {
    /// Runs an epoch, in as many processes as it takes.
    ///
    /// Reporting each case costs time, so a worker does not until one has died. The first death
    /// repeats the epoch so far, and each later one loses only the case that caused it.
    pub(in crate::campaign) fn epoch(&mut self, task: &Task) -> Result<Done> {
        let mut done = Done::default();
        let mut unexplained = 0;
        let mut end = task.cases.end;
        if self.crew.adapter.as_ref().is_some_and(Adapter::is_slow) {
            end = end.min((task.cases.start + 1).next_multiple_of(SLOW_CASES));
        }
        loop {
            let cases = task.cases.start + done.totals.cases..end;
            if cases.is_empty() || (task.stop_at_finding && !done.hits.is_empty()) {
                return Ok(done);
            }
            if self.is_late() {
                return Ok(done);
            }
            let is_impatient = self.has_hung;
            let request = Request::Epoch {
                task: Task { cases, is_impatient, ..task.clone() },
                case_by_case: unexplained > 0 || !self.known_deaths.is_empty(),
            };
            let mut running = None;
            let reply = self.ask(&request, |notice| match notice {
                Notice::Starting { index, text } => running = Some((index, text)),
                Notice::Finished(more) => {
                    running = None;
                    done.add(more);
                }
                Notice::Investigating(_) | Notice::Progress(_) => {}
            })?;
            let death = match reply {
                Reply::Died(death) => death,
                Reply::Answered(answer) => {
                    let Answer::Done(more) = *answer else {
                        bail!("a worker answers an epoch with {answer:?}")
                    };
                    done.add(more);
                    self.has_hung |= done.hits.iter().any(|hits| hits.is_hang);
                    continue;
                }
            };
            self.has_hung |= death.is_hang() && death.ending != Ending::Runaway;
            if let Some((index, text)) = running
                && let Some(hits) = self.confirm(&death, index, &text)?
            {
                done.totals.cases += 1;
                done.add_hits(hits.seen_with_short_limit(is_impatient));
                continue;
            }
            unexplained += 1;
            tracing::warn!(cause = death.evidence(), "a worker died; its cases are run again");
            ensure!(
                unexplained < MOST_UNEXPLAINED_DEATHS,
                "workers keep dying in cases {:?}, and no one case is the cause ({})",
                task.cases,
                death.finding().message
            );
        }
    }

    /// The hit for a death during the case `text`, if that case is its cause.
    fn confirm(&mut self, death: &Death, index: u64, text: &str) -> Result<Option<Hits>> {
        let case = Case::parse(text)?;
        let hit = |blame: Blame, finding: &Finding, is_hang: bool| {
            Some(Hits::one(blame, finding, is_hang, index, &case))
        };
        if let Some(blame) = self.known_deaths.get(&death.evidence())
            && death.ending != Ending::Runaway
        {
            return Ok(hit(blame.clone(), &death.finding(), death.is_hang()));
        }
        // Minimizing a hang tries the full limit again.
        let mode = if death.is_hang() { Mode::impatient(&case) } else { Mode::REPLAY };
        let checked = self.check(text, mode, Inquiry::Blame)?;
        let (Some(finding), Some(blame)) = (checked.report.verdict.finding(), checked.blame) else {
            return Ok(None);
        };
        if death.is_its_own_doing() {
            self.known_deaths.insert(blame.evidence.clone(), blame.clone());
        }
        Ok(hit(blame, finding, checked.is_compiler_hang))
    }
}
