//! Worker processes. All compiling and running happens in one, so that nothing the code under test
//! does can take the command down. This is the parent's side.

mod protocol;
mod serve;

use std::io::{BufRead, BufReader, Write};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Child, ChildStdin, ChildStdout, Command, ExitStatus, Stdio};
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};

use anyhow::{Context, Result, bail};
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use sidexit_ir::case::Case;

use super::epoch::{Done, Task};
use crate::blame::{Blame, Listed, Listing, Stage};
use crate::harness::{Config, Mode, Report};
use crate::verdict::{Finding, Symptom, Verdict};
use protocol::{Answer, Reply, Request};
pub(crate) use protocol::{Checked, Inquiry};
pub(super) use serve::{Bench, own_cpu_micros};
pub(crate) use serve::{Customize, serve};

/// Unicorn's memory creeps up with the code that it has translated, so a worker is retired in time.
const EPOCHS_PER_PROCESS: u32 = 40;

/// What all workers of one command share.
#[derive(Debug)]
pub(crate) struct Crew {
    pub config: Config,
    /// Once this is set, every request ends in [`Stopped`].
    pub stop: std::sync::Arc<AtomicBool>,
    pub cpu_micros: AtomicU64,
    pub peak_bytes: AtomicU64,
}

impl Crew {
    pub fn new(config: Config) -> Crew {
        Crew {
            config,
            stop: Default::default(),
            cpu_micros: AtomicU64::new(0),
            peak_bytes: AtomicU64::new(0),
        }
    }

    pub fn worker(&self) -> Worker<'_> {
        Worker { crew: self, process: None }
    }
}

#[derive(Debug, thiserror::Error)]
#[error("stopped")]
pub(crate) struct Stopped;

#[derive(Debug)]
struct Process {
    child: Child,
    input: ChildStdin,
    output: BufReader<ChildStdout>,
    epochs: u32,
    cpu_micros: u64,
}

impl Drop for Process {
    fn drop(&mut self) {
        _ = self.child.kill();
        _ = self.child.wait();
    }
}

/// The parent's side. The process starts when it is needed, and again after each death.
#[derive(Debug)]
pub(crate) struct Worker<'a> {
    crew: &'a Crew,
    process: Option<Process>,
}

fn death(status: ExitStatus) -> (Finding, Blame) {
    let message = match status.signal() {
        Some(libc::SIGXCPU) => "the compiler does not return".into(),
        Some(signal) => format!("the worker dies of signal {signal}"),
        None => format!("the worker ends with {status}"),
    };
    (Finding::new(Symptom::WorkerDied, &message), Blame::new(Stage::Unknown, message))
}

impl Worker<'_> {
    fn start(&self) -> Result<Process> {
        // This path names the running program even after a rebuild has replaced its file.
        let mut command = Command::new("/proc/self/exe");
        command.arg0("sidexit").arg("worker").arg(serde_json::to_string(&self.crew.config)?);
        // In a group of its own, a worker does not get the terminal's Ctrl-C.
        let mut child = command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .process_group(0)
            .spawn()
            .context("cannot start a worker")?;
        let (input, output) =
            child.stdin.take().zip(child.stdout.take()).context("the worker has no pipes")?;
        Ok(Process { child, input, output: BufReader::new(output), epochs: 0, cpu_micros: 0 })
    }

    /// Gives the answer, or how the worker died. `starting` hears of each case that it announces.
    fn ask(
        &mut self,
        request: &Request,
        mut starting: impl FnMut(u64, String),
    ) -> Result<Result<Answer, ExitStatus>> {
        let mut process = self.process.take().map_or_else(|| self.start(), Ok)?;
        // If this fails the worker is dead, and its output ends too.
        _ = process.input.write_all((serde_json::to_string(request)? + "\n").as_bytes());
        loop {
            if self.crew.stop.load(Relaxed) {
                bail!(Stopped);
            }
            let wait = Timespec { tv_sec: 0, tv_nsec: 50_000_000 };
            if process.output.buffer().is_empty()
                && poll(&mut [PollFd::new(process.output.get_ref(), PollFlags::IN)], Some(&wait))
                    .unwrap_or(0)
                    == 0
            {
                continue;
            }
            let mut line = Vec::new();
            process.output.read_until(b'\n', &mut line)?;
            let Ok(Reply { answer, cpu_micros, peak_bytes }) = serde_json::from_slice(&line) else {
                if !line.is_empty() {
                    process.child.kill()?;
                }
                return Ok(Err(process.child.wait()?));
            };
            self.crew.cpu_micros.fetch_add(
                cpu_micros - std::mem::replace(&mut process.cpu_micros, cpu_micros),
                Relaxed,
            );
            self.crew.peak_bytes.fetch_max(peak_bytes, Relaxed);
            match answer {
                Answer::Starting(index, text) => starting(index, text),
                Answer::Failed(message) => bail!(message),
                _ => {
                    self.process = Some(process);
                    return Ok(Ok(answer));
                }
            }
        }
    }

    /// A worker may be killed from outside, so a death counts only if a fresh one dies of the request too.
    fn ask_twice(&mut self, request: &Request) -> Result<Result<Answer, ExitStatus>> {
        let first = self.ask(request, |_, _| {})?;
        if first.is_ok() { Ok(first) } else { self.ask(request, |_, _| {}) }
    }

    /// Makes the next request go to a new process.
    pub fn restart(&mut self) {
        self.process = None;
    }

    /// Checks a case. A death is a finding.
    pub fn check(&mut self, text: &str, mode: Mode, inquiry: Inquiry) -> Result<Checked> {
        match self.ask_twice(&Request::Check { text: text.into(), mode, inquiry })? {
            Ok(Answer::Checked(checked)) => Ok(checked),
            Ok(other) => bail!("a worker answers a check with {other:?}"),
            Err(status) => {
                let (finding, blame) = death(status);
                let explanation = format!("{}\n\nBlame: {}\n", finding.message, blame.stage);
                Ok(Checked {
                    blame: Some(blame),
                    explanation,
                    ..Checked::of(Report::of(Verdict::Finding(finding)))
                })
            }
        }
    }

    /// Gives the verdict instead if the case is invalid.
    pub fn list(&mut self, text: &str, stage: Listing) -> Result<Result<Listed, Verdict>> {
        match self.ask_twice(&Request::List { text: text.into(), stage })? {
            Ok(Answer::Listed(listed)) => Ok(Ok(listed)),
            Ok(Answer::Checked(checked)) => Ok(Err(checked.report.verdict)),
            Ok(other) => bail!("a worker answers a listing with {other:?}"),
            Err(status) => Ok(Ok((Vec::new(), Some(death(status).0.message)))),
        }
    }

    /// What the configured subject [lacks](crate::subject::Support::lacking), if there is one like that.
    pub fn lacking(&mut self) -> Result<Vec<String>> {
        if self.config().subject.is_none() && self.config().options.is_empty() {
            return Ok(Vec::new());
        }
        match self.ask_twice(&Request::Support)? {
            Ok(Answer::Lacking(names)) => Ok(names),
            Ok(other) => bail!("a worker describes its subject with {other:?}"),
            Err(status) => bail!(death(status).0.message),
        }
    }

    pub fn config(&self) -> &Config {
        &self.crew.config
    }

    /// Runs an epoch. After a death it runs it again, case by case, to learn which one is to blame.
    pub(super) fn epoch(&mut self, mut task: Task) -> Result<Done> {
        let (mut fatal, mut unexplained) = (Vec::new(), 0);
        loop {
            let mut last = None;
            match (
                self.ask(&Request::Epoch(task.clone()), |index, text| last = Some((index, text)))?,
                last,
            ) {
                (Ok(Answer::Done(mut done)), _) => {
                    fatal
                        .into_iter()
                        .for_each(|(blame, index, case)| done.add_hit(blame, index, &case));
                    self.process.take_if(|process| {
                        process.epochs += 1;
                        done.tainted || process.epochs == EPOCHS_PER_PROCESS
                    });
                    return Ok(done);
                }
                (Ok(other), _) => bail!("a worker answers an epoch with {other:?}"),
                (Err(status), last) => {
                    let confirmed = last
                        .map(|(index, text)| {
                            Ok::<_, anyhow::Error>((
                                index,
                                self.check(&text, Mode::REPLAY, Inquiry::Explain)?.blame,
                                text,
                            ))
                        })
                        .transpose()?;
                    if let Some((index, Some(blame), text)) = confirmed {
                        fatal.push((blame, index, Case::parse(&text)?));
                        task.skip.push(index);
                        task.cases.end =
                            if task.stop_at_finding { index + 1 } else { task.cases.end };
                    } else {
                        unexplained += 1;
                        tracing::warn!(%status, "a worker died; its epoch is run again");
                        anyhow::ensure!(
                            unexplained < 10,
                            "workers keep dying in cases {:?}, and no one case is the cause ({status})",
                            task.cases
                        );
                    }
                    task.announce = true;
                }
            }
        }
    }
}
