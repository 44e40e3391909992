//! The worker's side: it answers each request with its own harness.

use std::fs::File;
use std::io::{self, Write};
use std::os::fd::AsFd;

use anyhow::Result;
use rustix::process::{Signal, set_parent_process_death_signal};
use sidexit_ir::case::{Case, ParseError};

use super::protocol::{Answer, Checked, Inquiry, Reply, Request};
use crate::blame::{Investigator, listing};
use crate::campaign::epoch;
use crate::harness::{Harness, Report};
use crate::verdict::{Symptom, Verdict};
use crate::witness::interpreter::Invalid;

/// Changes each harness that a worker makes.
pub type Customize = fn(&mut Harness);

/// What a worker works with.
pub(in crate::campaign) struct Bench {
    pub harness: Harness,
    /// Made for the first epoch.
    pub source: Option<epoch::Source>,
    investigator: Option<Investigator>,
    customize: Customize,
}

impl Bench {
    pub fn investigator(&mut self) -> io::Result<&mut Investigator> {
        if self.investigator.is_none() {
            (self.customize)(
                self.investigator
                    .insert(Investigator::new(self.harness.config.clone())?)
                    .harness_mut(),
            );
        }
        Ok(self.investigator.as_mut().expect("it was just made"))
    }

    fn parse(&self, text: &str) -> Result<Case, ParseError> {
        let mut case = Case::parse(text)?;
        self.harness.config.impose(&mut case.settings);
        Ok(case)
    }

    fn answer(&mut self, request: Request, parent: &File) -> Result<Answer> {
        Ok(match request {
            Request::Epoch(task) => Answer::Done(epoch::run(self, &task, |index, case| {
                _ = reply(parent, Answer::Starting(index, case.to_string()))
            })?),
            Request::Support => {
                Answer::Lacking(self.harness.aim().map_err(anyhow::Error::msg)?.support.lacking())
            }
            Request::List { text, stage } => {
                let case = self.parse(&text)?;
                match listing(self.investigator()?, &case, stage) {
                    Ok(listed) => Answer::Listed(listed),
                    Err(Invalid { line, cause }) => {
                        Answer::Checked(Checked::of(Report::of(Verdict::Invalid {
                            line: line.0,
                            cause,
                        })))
                    }
                }
            }
            Request::Check { text, mode, inquiry } => {
                let case = match self.parse(&text) {
                    Ok(case) => case,
                    Err(ParseError { line, cause, .. }) => {
                        return Ok(Answer::Checked(Checked::of(Report::of(Verdict::Invalid {
                            line,
                            cause,
                        }))));
                    }
                };
                let report = self.harness.check_in(&case, mode);
                let alike = |a: Symptom, b: Symptom| {
                    a == b || (a.shows_in_the_code() && b.shows_in_the_code())
                };
                let (blame, explanation) = match (report.verdict.finding(), inquiry) {
                    (Some(finding), Inquiry::Explain) => {
                        Some(self.investigator()?.explain(&case, finding)).unzip()
                    }
                    (Some(finding), Inquiry::BlameIfLike(other))
                        if alike(finding.symptom, other.symptom) =>
                    {
                        (Some(self.investigator()?.blame(&case, finding)), None)
                    }
                    _ => (None, None),
                };
                let listing = explanation
                    .as_ref()
                    .and(self.investigator.as_ref())
                    .map(Investigator::subject_listing);
                let [explanation, listing] = [explanation, listing].map(Option::unwrap_or_default);
                Answer::Checked(Checked { report, blame, explanation, listing })
            }
        })
    }
}

pub(in crate::campaign) fn own_cpu_micros() -> u64 {
    let time = rustix::time::clock_gettime(rustix::time::ClockId::ProcessCPUTime);
    time.tv_sec as u64 * 1_000_000 + time.tv_nsec as u64 / 1000
}

fn peak_bytes() -> Option<u64> {
    let status = std::fs::read_to_string("/proc/self/status").ok()?;
    Some(status.split_once("VmHWM:")?.1.split_whitespace().next()?.parse::<u64>().ok()? << 10)
}

fn reply(mut parent: &File, answer: Answer) -> io::Result<()> {
    let peak_bytes = matches!(answer, Answer::Done(_)).then(peak_bytes).flatten().unwrap_or(0);
    let line =
        serde_json::to_string(&Reply { answer, cpu_micros: own_cpu_micros(), peak_bytes })? + "\n";
    parent.write_all(line.as_bytes())
}

/// Answers requests until its input ends or its parent dies.
pub(crate) fn serve(config: &str, customize: Customize) -> Result<()> {
    set_parent_process_death_signal(Some(Signal::KILL))?;
    // What a subject prints must not get among the replies.
    let parent = File::from(io::stdout().as_fd().try_clone_to_owned()?);
    rustix::stdio::dup2_stdout(io::stderr())?;
    // A panic of the compiler is a finding, and its text travels in that.
    std::panic::set_hook(Box::new(|panic| tracing::info!(%panic)));
    let mut bench = Harness::new(serde_json::from_str(config)?).map(|mut harness| {
        customize(&mut harness);
        Bench { harness, source: None, investigator: None, customize }
    });
    for line in io::stdin().lines() {
        let request = serde_json::from_str(&line?)?;
        let answer = bench
            .as_mut()
            .map_err(|error| anyhow::anyhow!("{error}"))
            .and_then(|bench| bench.answer(request, &parent));
        reply(&parent, answer.unwrap_or_else(|error| Answer::Failed(format!("{error:#}"))))?;
    }
    Ok(())
}
