//! Worker processes. All compiling and running happens in one, so that nothing the code under test
//! does can take the command down. They speak JSON, a line at a time, over their standard streams.

use std::io::{self, BufRead, BufReader, Write};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Child, ChildStdin, ChildStdout, Command, ExitStatus, Stdio};
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};

use anyhow::{Context, Result, bail};
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::process::{Signal, set_parent_process_death_signal};
use serde::{Deserialize, Serialize};
use sidexit_backend::case::{Case, ParseError};

use super::epoch::{self, Done, Task};
use crate::blame::{Blame, Investigator, Listed, Listing, Stage, listing};

use crate::harness::{Config, Harness, Mode, Report};
use crate::verdict::{Finding, Symptom, Verdict};
use crate::witness::interpreter::Invalid;

/// Unicorn's memory creeps up with the code that it has translated, so a worker is retired in time.
const EPOCHS_PER_PROCESS: u32 = 40;

/// Changes each harness that a worker makes.
pub type Customize = fn(&mut Harness);

/// How far to go once a case has a finding.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) enum Inquiry {
    None,
    /// Blame it, if it could be the bug that gave this finding.
    BlameIfLike(Finding),
    Explain,
}

#[derive(Debug, Serialize, Deserialize)]
enum Request {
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
    fn of(report: Report) -> Checked {
        Checked { report, blame: None, explanation: String::new(), listing: String::new() }
    }
}

#[derive(Debug, Serialize, Deserialize)]
enum Answer {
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
struct Reply {
    answer: Answer,
    cpu_micros: u64,
    peak_bytes: u64,
}

/// What a worker works with.
pub(super) struct Bench {
    pub harness: Harness,
    /// Made for the first epoch.
    pub source: Option<epoch::Source>,
    investigator: Option<Investigator>,
    customize: Customize,
}

impl Bench {
    pub fn investigator(&mut self) -> io::Result<&mut Investigator> {
        if self.investigator.is_none() {
            (self.customize)(self.investigator.insert(Investigator::new(self.harness.config.clone())?).harness_mut());
        }
        Ok(self.investigator.as_mut().expect("it was just made"))
    }

    fn parse(&self, text: &str) -> Result<Case, ParseError> {
        let mut case = Case::parse(text)?;
        self.harness.config.impose(&mut case.settings);
        Ok(case)
    }

    fn answer(&mut self, request: Request) -> Result<Answer> {
        Ok(match request {
            Request::Epoch(task) => Answer::Done(epoch::run(self, &task, |index, case| {
                _ = reply(Answer::Starting(index, case.to_string()))
            })?),
            Request::Support => Answer::Lacking(self.harness.aim().map_err(anyhow::Error::msg)?.support.lacking()),
            Request::List { text, stage } => {
                let case = self.parse(&text)?;
                match listing(self.investigator()?, &case, stage) {
                    Ok(listed) => Answer::Listed(listed),
                    Err(Invalid { line, cause }) => {
                        Answer::Checked(Checked::of(Report::of(Verdict::Invalid { line: line.0, cause })))
                    }
                }
            }
            Request::Check { text, mode, inquiry } => {
                let case = match self.parse(&text) {
                    Ok(case) => case,
                    Err(ParseError { line, cause, .. }) => {
                        return Ok(Answer::Checked(Checked::of(Report::of(Verdict::Invalid { line, cause }))));
                    }
                };
                let report = self.harness.check_in(&case, mode);
                let alike = |a: Symptom, b: Symptom| a == b || (a.shows_in_the_code() && b.shows_in_the_code());
                let (blame, explanation) = match (report.verdict.finding(), inquiry) {
                    (Some(finding), Inquiry::Explain) => Some(self.investigator()?.explain(&case, finding)).unzip(),
                    (Some(finding), Inquiry::BlameIfLike(other)) if alike(finding.symptom, other.symptom) => {
                        (Some(self.investigator()?.blame(&case, finding)), None)
                    }
                    _ => (None, None),
                };
                let listing = explanation.as_ref().and(self.investigator.as_ref()).map(Investigator::subject_listing);
                let [explanation, listing] = [explanation, listing].map(Option::unwrap_or_default);
                Answer::Checked(Checked { report, blame, explanation, listing })
            }
        })
    }
}

pub(super) fn own_cpu_micros() -> u64 {
    let time = rustix::time::clock_gettime(rustix::time::ClockId::ProcessCPUTime);
    time.tv_sec as u64 * 1_000_000 + time.tv_nsec as u64 / 1000
}

fn peak_bytes() -> Option<u64> {
    let status = std::fs::read_to_string("/proc/self/status").ok()?;
    Some(status.split_once("VmHWM:")?.1.split_whitespace().next()?.parse::<u64>().ok()? << 10)
}

fn reply(answer: Answer) -> io::Result<()> {
    let peak_bytes = matches!(answer, Answer::Done(_)).then(peak_bytes).flatten().unwrap_or(0);
    let line = serde_json::to_string(&Reply { answer, cpu_micros: own_cpu_micros(), peak_bytes })? + "\n";
    io::stdout().write_all(line.as_bytes())
}

/// The worker's side: answers requests until its input ends or its parent dies.
pub(crate) fn serve(config: &str, customize: Customize) -> Result<()> {
    set_parent_process_death_signal(Some(Signal::KILL))?;
    // A panic of the compiler is a finding, and its text travels in that.
    std::panic::set_hook(Box::new(|panic| tracing::info!(%panic)));
    let mut bench = Harness::new(serde_json::from_str(config)?).map(|mut harness| {
        customize(&mut harness);
        Bench { harness, source: None, investigator: None, customize }
    });
    for line in io::stdin().lines() {
        let request = serde_json::from_str(&line?)?;
        let answer = bench.as_mut().map_err(|error| anyhow::anyhow!("{error}")).and_then(|bench| bench.answer(request));
        reply(answer.unwrap_or_else(|error| Answer::Failed(format!("{error:#}"))))?;
    }
    Ok(())
}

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
        Crew { config, stop: Default::default(), cpu_micros: AtomicU64::new(0), peak_bytes: AtomicU64::new(0) }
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
        let (input, output) = child.stdin.take().zip(child.stdout.take()).context("the worker has no pipes")?;
        Ok(Process { child, input, output: BufReader::new(output), epochs: 0, cpu_micros: 0 })
    }

    /// Gives the answer, or how the worker died. `starting` hears of each case that it announces.
    fn ask(&mut self, request: &Request, mut starting: impl FnMut(u64, String)) -> Result<Result<Answer, ExitStatus>> {
        let mut process = self.process.take().map_or_else(|| self.start(), Ok)?;
        // If this fails the worker is dead, and its output ends too.
        _ = process.input.write_all((serde_json::to_string(request)? + "\n").as_bytes());
        loop {
            if self.crew.stop.load(Relaxed) {
                bail!(Stopped);
            }
            let wait = Timespec { tv_sec: 0, tv_nsec: 50_000_000 };
            if process.output.buffer().is_empty()
                && poll(&mut [PollFd::new(process.output.get_ref(), PollFlags::IN)], Some(&wait)).unwrap_or(0) == 0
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
            self.crew
                .cpu_micros
                .fetch_add(cpu_micros - std::mem::replace(&mut process.cpu_micros, cpu_micros), Relaxed);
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
                Ok(Checked { blame: Some(blame), explanation, ..Checked::of(Report::of(Verdict::Finding(finding))) })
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
            match (self.ask(&Request::Epoch(task.clone()), |index, text| last = Some((index, text)))?, last) {
                (Ok(Answer::Done(mut done)), _) => {
                    fatal.into_iter().for_each(|(blame, index, case)| done.add_hit(blame, index, &case));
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
                        task.cases.end = if task.stop_at_finding { index + 1 } else { task.cases.end };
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
