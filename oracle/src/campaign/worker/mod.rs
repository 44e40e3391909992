//! Worker processes. All compiling and running happens in one, so that nothing the code under test
//! does can take the command down. This is the parent's side, which turns a death into a finding.

mod backtrace;
mod death;
mod epochs;
mod process;
mod protocol;
mod serve;
mod usage;
mod watchdog;

use std::collections::HashMap;
use std::ffi::OsString;
use std::os::unix::process::CommandExt;
use std::process::Command;
use std::time::{Duration, Instant};

use anyhow::{Result, bail};
use sidexit_ir::case::Case;

use super::build::Build;
use crate::blame::{Blame, Listed, Listing, Stage, step_name};
use crate::coverage::{Combinations, Supported};
use crate::export::Reproducer;
use crate::harness::{Config, Measured, Method, Mode, Report};
use crate::machine::limits::address_limit;
use crate::subject::{Adapter, Progress};
use crate::verdict::{Evidence, Finding, Verdict};
use death::{Death, Ending};
pub(crate) use process::Stopped;
use process::{Process, Reply, Shared};
use protocol::{Answer, Notice, Request};
pub(crate) use protocol::{Checked, Description, Inquiry};
pub(crate) use serve::serve;
pub(super) use usage::own_cpu_micros;

/// What a death and a hang add to a worker's effort, where an answer adds 1.
const EFFORT_OF_A_DEATH: u64 = 20;
const EFFORT_OF_A_HANG: u64 = 100;

/// What all workers of one command have in common.
#[derive(Debug)]
pub(crate) struct Crew {
    pub config: Config,
    /// Variables for the workers' environment. Unlike the configuration, they are never stored.
    pub environment: Vec<(&'static str, OsString)>,
    /// The subject, if it is a program. It is never stored either.
    pub adapter: Option<Adapter>,
    pub shared: Shared,
}

impl Crew {
    pub fn new(config: Config, environment: Vec<(&'static str, OsString)>) -> Crew {
        Crew { config, environment, adapter: None, shared: Shared::default() }
    }

    pub fn worker(&self) -> Worker<'_> {
        Worker {
            crew: self,
            process: None,
            known_deaths: HashMap::new(),
            has_hung: false,
            // An adapter's memory is not the worker's.
            memory_cap: self.shared.memory_cap.filter(|_| self.adapter.is_none()),
            effort: 0,
            overtime: None,
            deadline: None,
        }
    }

    fn start_process(&self) -> Result<Process<'_>> {
        // This path names the running program even after a rebuild has replaced its file.
        let mut command = Command::new("/proc/self/exe");
        command.arg0("sidexit").arg("worker").arg(serde_json::to_string(&self.config)?);
        command.envs(self.environment.iter().cloned());
        if address_limit().is_some() {
            // The allocator would reserve a gigabyte at once.
            command.env("MIMALLOC_ARENA_RESERVE", "64MiB");
        }
        if let Some(adapter) = &self.adapter {
            command.arg("--").arg(&adapter.command).arg(&adapter.greeting_line);
        }
        Process::start(command, &self.shared, self.adapter.is_some())
    }
}

fn effort_of(answer: &Answer) -> u64 {
    let Answer::Checked(checked) = answer else { return 1 };
    match checked.report.verdict.finding().map(|finding| finding.evidence) {
        Some(Evidence::NoReply) => EFFORT_OF_A_HANG,
        Some(Evidence::SilentDeath | Evidence::Killed) => EFFORT_OF_A_DEATH,
        _ => 1,
    }
}

/// What `show` comes to.
#[derive(Debug)]
pub(crate) enum Shown {
    Listed(Listed),
    Refused(Verdict),
    Died { message: String },
}

/// How long a worker may still be used once a campaign's time is up.
#[derive(Clone, Copy, Debug)]
pub(super) struct Overtime {
    pub from: Instant,
    pub left: Duration,
}

/// The parent's side. The process starts when it is needed, and again after each death.
#[derive(Debug)]
pub(crate) struct Worker<'a> {
    crew: &'a Crew,
    process: Option<Process<'a>>,
    /// The deaths that a case of an epoch has repeated in a fresh process, by their evidence.
    known_deaths: HashMap<String, Blame>,
    has_hung: bool,
    memory_cap: Option<u64>,
    /// A measure of the work so far that does not depend on the machine.
    pub(super) effort: u64,
    pub(super) overtime: Option<Overtime>,
    /// An adapter may take minutes for an epoch, so that is cut short at this time.
    pub(super) deadline: Option<Instant>,
}

impl Worker<'_> {
    pub fn config(&self) -> &Config {
        &self.crew.config
    }

    /// Makes the next request go to a new process.
    pub fn restart(&mut self) {
        self.process = None;
    }

    /// Then each request ends in [`Stopped`].
    pub(super) fn is_out_of_time(&self) -> bool {
        self.overtime.is_some_and(|overtime| overtime.left.is_zero())
    }

    pub(super) fn is_late(&self) -> bool {
        self.crew.adapter.is_some() && self.deadline.is_some_and(|end| Instant::now() >= end)
    }

    fn ask(&mut self, request: &Request, hear: impl FnMut(Notice)) -> Result<Reply> {
        if self.is_out_of_time() {
            bail!(Stopped);
        }
        let started = Instant::now();
        let mut process = match self.process.take() {
            Some(process) => process,
            None => self.crew.start_process()?,
        };
        process.memory_cap = self.memory_cap;
        let reply = process.ask(request, hear)?;
        if !process.is_spent {
            self.process = Some(process);
        }
        self.effort += match &reply {
            Reply::Answered(answer) => effort_of(answer),
            Reply::Died(death) if death.is_hang() => EFFORT_OF_A_HANG,
            Reply::Died(_) => EFFORT_OF_A_DEATH,
        };
        if let Some(Overtime { from, left }) = &mut self.overtime {
            *left = left.saturating_sub(started.max(*from).elapsed());
        }
        Ok(reply)
    }

    /// A worker may be killed from outside, or by what an earlier request did to it. So unless its
    /// death has the `expected` evidence, the request goes to a fresh one.
    fn ask_firmly(
        &mut self,
        request: &Request,
        expected: Option<&str>,
        mut hear: impl FnMut(Notice),
    ) -> Result<Reply> {
        let is_quick = matches!(request, Request::Check { inquiry: Inquiry::QuickBlame, .. });
        let is_certain = |death: &Death| {
            let is_expected = is_quick || expected == Some(&death.evidence());
            death.is_its_own_doing() && (death.was_fresh || death.is_out_of_time() || is_expected)
        };
        let mut reply = self.ask(request, &mut hear)?;
        if matches!(&reply, Reply::Died(death) if !is_certain(death)) {
            reply = self.ask(request, &mut hear)?;
        }
        // The interpreter and the machines take memory too, and that is no fault of the compiler's.
        while let (Reply::Died(death), Request::Check { text, .. }) = (&reply, request)
            && death.ending == Ending::Runaway
            && self.survives_without_runs(text)?
        {
            self.memory_cap = self.memory_cap.map(|cap| 2 * cap);
            reply = self.ask(request, &mut hear)?;
        }
        Ok(reply)
    }

    /// For a case that has just killed a worker.
    fn survives_without_runs(&mut self, text: &str) -> Result<bool> {
        let mut case = Case::parse(text)?;
        let steps = case.steps.len();
        case.drop_runs();
        if case.steps.len() == steps {
            return Ok(false);
        }
        let request =
            Request::Check { text: case.to_string(), mode: Mode::REPLAY, inquiry: Inquiry::None };
        Ok(matches!(self.ask(&request, drop)?, Reply::Answered(_)))
    }

    /// For a request that compiles nothing, so that a death is an error.
    fn inquire(&mut self, request: &Request) -> Result<Answer> {
        match self.ask_firmly(request, None, drop)? {
            Reply::Answered(answer) => Ok(*answer),
            Reply::Died(death) => bail!(death.finding().message),
        }
    }

    /// Fails, and says what to install, if the configured subject needs something that is missing.
    pub fn check_installed(&mut self) -> Result<()> {
        self.inquire(&Request::Installed).map(drop)
    }

    /// What the configured subject supports.
    pub fn supported(&mut self) -> Result<(Supported, Combinations)> {
        match self.inquire(&Request::Supported)? {
            Answer::Supported(ops, combinations) => Ok((ops, combinations)),
            other => bail!("a worker describes its subject with {other:?}"),
        }
    }

    pub fn build(&mut self) -> Result<Build> {
        match self.inquire(&Request::Build)? {
            Answer::Build(build) => Ok(build),
            other => bail!("a worker describes its build with {other:?}"),
        }
    }

    /// Fails, and says why, if the finding that the case gave cannot be shown without sidexit.
    pub fn export(&mut self, text: &str, finding: &Finding) -> Result<Reproducer> {
        match self.inquire(&Request::Export { text: text.into(), finding: finding.clone() })? {
            Answer::Exported(reproducer) => Ok(reproducer),
            other => bail!("a worker answers an export with {other:?}"),
        }
    }

    pub fn describe(&mut self, text: &str) -> Result<Description> {
        match self.inquire(&Request::Describe { text: text.into() })? {
            Answer::Description(description) => Ok(description),
            other => bail!("a worker describes a case's subject with {other:?}"),
        }
    }

    pub fn list(&mut self, text: &str, stage: Listing) -> Result<Shown> {
        let answer =
            match self.ask_firmly(&Request::List { text: text.into(), stage }, None, drop)? {
                Reply::Answered(answer) => *answer,
                Reply::Died(death) => return Ok(Shown::Died { message: death.finding().message }),
            };
        match answer {
            Answer::Listed(listed) => Ok(Shown::Listed(listed)),
            Answer::Checked(checked) => Ok(Shown::Refused(checked.report.verdict)),
            other => bail!("a worker answers a listing with {other:?}"),
        }
    }

    /// Measures a case that parses. A death is a finding.
    pub fn measure(&mut self, text: &str, method: Method) -> Result<Measured> {
        match self.ask_firmly(&Request::Measure { text: text.into(), method }, None, drop)? {
            Reply::Died(death) => Ok(Measured::Failed(Verdict::Finding(death.finding()))),
            Reply::Answered(answer) => match *answer {
                Answer::Measured(measured) => Ok(measured),
                other => bail!("a worker measures a case with {other:?}"),
            },
        }
    }

    /// Checks a case. A death is a finding.
    pub fn check(&mut self, text: &str, mode: Mode, inquiry: Inquiry) -> Result<Checked> {
        let wants_blame =
            matches!(inquiry, Inquiry::Blame | Inquiry::Explain | Inquiry::ExplainWithoutProbes);
        let may_probe = matches!(inquiry, Inquiry::Explain);
        let expected = match &inquiry {
            Inquiry::BlameIfLike(finding) => Some(finding.detail.clone()),
            _ => None,
        };
        let mut investigated = None;
        let mut step = None;
        let mut input = String::new();
        let request = Request::Check { text: text.into(), mode, inquiry };
        let reply = self.ask_firmly(&request, expected.as_deref(), |notice| match notice {
            Notice::Investigating(report) => investigated = Some(report),
            Notice::Progress(Progress::Step(index)) => {
                step = Some(index);
                input.clear();
            }
            Notice::Progress(Progress::Input(text)) => input = text,
            Notice::Starting { .. } | Notice::Finished(_) => {}
        })?;
        let death = match reply {
            Reply::Died(death) => death,
            Reply::Answered(answer) => match *answer {
                Answer::Checked(checked) => return Ok(checked),
                other => bail!("a worker answers a check with {other:?}"),
            },
        };
        if investigated.is_some() {
            if may_probe {
                return self.check(text, mode, Inquiry::ExplainWithoutProbes);
            }
            step = None;
        }
        let is_compiler_hang = investigated.is_none() && death.is_hang();
        let (report, blame) = match investigated {
            Some(report) => {
                let evidence = format!("while the finding is investigated, {}", death.evidence());
                (report, Blame::new(Stage::Unknown, evidence))
            }
            None => {
                let stage =
                    if wants_blame { self.stage_of_death(&death, text)? } else { Stage::Unknown };
                (Report::of(Verdict::Finding(death.finding())), Blame::new(stage, death.evidence()))
            }
        };
        let mut explanation = String::new();
        if let Some(index) = step {
            explanation = format!("At {}:\n  ", step_name(&Case::parse(text)?, index));
        }
        explanation += &format!("{}\n{}", report.verdict, death.quotation());
        explanation += &format!("\nBlame: {}, because {}\n", blame.stage, blame.evidence);
        if !input.is_empty() {
            explanation += &format!("\nThe compiler's input:\n{input}");
        }
        Ok(Checked {
            blame: Some(blame),
            explanation,
            listing: input,
            is_compiler_hang,
            ..Checked::of(report)
        })
    }

    /// The compiler is to blame only if the case kills a worker without its runs too.
    fn stage_of_death(&mut self, death: &Death, text: &str) -> Result<Stage> {
        let stage = match self.inquire(&Request::StageOfDeath { text: text.into() })? {
            Answer::Stage(Stage::Unknown) => return Ok(Stage::Unknown),
            Answer::Stage(stage) => stage,
            other => bail!("a worker names a stage with {other:?}"),
        };
        let is_in_the_compiler = death.is_out_of_time()
            || death.ending == Ending::Runaway
            || !self.survives_without_runs(text)?;
        Ok(if is_in_the_compiler { stage } else { Stage::Unknown })
    }
}
