//! The worker's side: it answers each request with its own harness.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Write};
use std::os::fd::AsFd;
use std::panic::{self, AssertUnwindSafe};
use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant};

use anyhow::Result;
use rustix::process::{Resource, Rlimit, Signal, set_parent_process_death_signal, setrlimit};
use sidexit_ir::case::{Case, ParseError};

use super::protocol::{Answer, Checked, Content, Description, Inquiry, Message, Notice, Request};
use super::usage::{MemoryGauge, own_cpu_micros, own_peak_bytes};
use super::{backtrace, watchdog};
use crate::blame::{Listing, Probing, Stage, listing};
use crate::campaign::build::{Build, versions};
use crate::campaign::epoch::{CorpusPlace, Done, Epoch, Task};
use crate::campaign::workbench::{Customize, Workbench, check_spare_room};
use crate::corpus::CaseSource;
use crate::export;
use crate::harness::{Mode, Report};
use crate::subject::family::Family;
use crate::subject::{Adapter, Choice, Connection, note_panic_place};
use crate::verdict::{Finding, Symptom, Verdict};

/// Unicorn's memory creeps up with the code that it has translated, so a worker is retired in time.
const EPOCHS_PER_PROCESS: u32 = 40;

/// With an adapter, which may be slow, an epoch is answered in parts that take this long.
const PART_OF_AN_EPOCH: Duration = Duration::from_secs(1);
/// Adding up an adapter's CPU time costs more than a small check does.
const COUNT_ADAPTER_EVERY: Duration = Duration::from_millis(200);

/// The CPU time of this worker's adapters, when that was last counted.
static ADAPTER_MICROS: AtomicU64 = AtomicU64::new(0);

/// The text of the last panic. One in the compiler is caught, and travels in its finding.
static LAST_PANIC: Mutex<String> = Mutex::new(String::new());

struct Server<'a> {
    parent: &'a File,
    bench: Workbench,
    /// Made for the first epoch.
    source: Option<CaseSource>,
    memory: MemoryGauge,
    epochs: u32,
    is_spent: bool,
}

fn send(mut parent: &File, content: Content, peak_bytes: u64) -> io::Result<()> {
    let cpu_micros = own_cpu_micros() + ADAPTER_MICROS.load(Relaxed);
    let message = Message { content, cpu_micros, peak_bytes };
    let line = serde_json::to_string(&message)? + "\n";
    parent.write_all(line.as_bytes())
}

fn invalid(line: u32, cause: String) -> Checked {
    Checked::of(Report::of(Verdict::Invalid { line, cause }))
}

fn could_be_one_bug(a: Symptom, b: Symptom) -> bool {
    a == b || (a.shows_in_the_code() && b.shows_in_the_code())
}

impl Server<'_> {
    fn notify(&self, notice: Notice) -> io::Result<()> {
        send(self.parent, Content::Notice(notice), self.memory.resident_bytes)
    }

    fn parse(&self, text: &str) -> Result<Case, ParseError> {
        let mut case = Case::parse(text)?;
        self.bench.config.impose(&mut case.settings);
        Ok(case)
    }

    fn answer(&mut self, request: Request) -> Result<Answer> {
        // The wait for an adapter has a limit of its own. Our own back end waits for nothing, and a
        // second thread would make the C library take locks.
        let is_own_campaign =
            matches!(request, Request::Epoch { .. }) && self.bench.config.subject.is_none();
        if self.bench.adapter.is_none() && !is_own_campaign {
            watchdog::start();
        }
        Ok(match request {
            Request::Installed => {
                self.bench.harness()?.check_installed().map_err(anyhow::Error::msg)?;
                Answer::Installed
            }
            Request::Supported => {
                let aim = self.bench.harness()?.aim().map_err(anyhow::Error::msg)?;
                Answer::Supported(aim.support.summary(), aim.support.combinations())
            }
            Request::Build => Answer::Build(self.build()?),
            Request::StageOfDeath { text } => Answer::Stage(self.stage_of_death(&text)?),
            Request::Describe { text } => Answer::Description(self.describe(&text)?),
            Request::Check { text, mode, inquiry } => {
                Answer::Checked(self.check(&text, mode, inquiry)?)
            }
            Request::Export { text, finding } => {
                let config = &self.bench.config;
                Answer::Exported(export::reproducer(&self.parse(&text)?, &finding, config)?)
            }
            Request::List { text, stage } => self.list(&text, stage)?,
            Request::Measure { text, method } => {
                Answer::Measured(self.bench.harness()?.measure(Case::parse(&text)?, method))
            }
            Request::Epoch { task, case_by_case } => Answer::Done(self.epoch(&task, case_by_case)?),
        })
    }

    fn build(&mut self) -> Result<Build> {
        let settings = self.bench.config.settings();
        let harness = self.bench.harness()?;
        let (version, _) = harness.describe(&settings).map_err(anyhow::Error::msg)?;
        // The subject has loaded its compiler only now.
        check_spare_room()?;
        let sources = harness.subjects.sources(&settings);
        let Some(adapter) = &self.bench.adapter else {
            return Ok(Build::of_this_process(versions(version), sources));
        };
        adapter.start().map_err(anyhow::Error::msg)?;
        Ok(Build::of_this_process(versions(version), sources).given(&adapter.arguments()))
    }

    fn stage_of_death(&mut self, text: &str) -> Result<Stage> {
        let case = self.parse(text)?;
        let death = Finding::new(Symptom::WorkerDied, "");
        Ok(self.bench.investigator()?.blame(&case, &death).stage)
    }

    fn describe(&mut self, text: &str) -> Result<Description> {
        let settings = self.parse(text)?.settings;
        let (version, support) =
            self.bench.harness()?.describe(&settings).map_err(anyhow::Error::msg)?;
        let mut options = Vec::new();
        // An option that is never drawn is for another target.
        let is_drawn = |choice: &Choice| choice.values.iter().any(|&(_, weight)| weight > 0);
        for choice in support.options.into_iter().filter(is_drawn) {
            let values = choice.values.iter().map(|&(value, _)| value.to_string());
            options.push((choice.name.to_string(), values.collect()));
        }
        Ok(Description { version, options })
    }

    fn list(&mut self, text: &str, stage: Listing) -> Result<Answer> {
        let case = self.parse(text)?;
        Ok(match listing(self.bench.investigator()?, &case, stage) {
            Ok(listed) => Answer::Listed(listed),
            Err(error) => Answer::Checked(invalid(error.line.0, error.cause)),
        })
    }

    fn check(&mut self, text: &str, mode: Mode, inquiry: Inquiry) -> Result<Checked> {
        let is_as_written = matches!(inquiry, Inquiry::AsWritten);
        let parsed = if is_as_written { Case::parse(text) } else { self.parse(text) };
        let case = match parsed {
            Ok(case) => case,
            Err(error) => return Ok(invalid(error.line, error.cause)),
        };
        let probing = match inquiry {
            Inquiry::Explain => Some(Probing::Allowed),
            Inquiry::ExplainWithoutProbes => Some(Probing::Forbidden),
            _ => None,
        };
        if probing.is_some() {
            let parent = self.parent.try_clone()?;
            self.bench.harness()?.listener = Some(Box::new(move |progress| {
                _ = send(&parent, Content::Notice(Notice::Progress(progress)), 0);
            }));
        }
        backtrace::watch_for_a_panic(probing.is_some());
        let mut checked = Checked::of(self.bench.harness()?.check_in(&case, mode));
        let stack_of_panic = backtrace::stack_of_panic();
        self.bench.harness()?.listener = None;
        let Some(finding) = checked.report.verdict.finding() else { return Ok(checked) };
        let is_wanted = match &inquiry {
            Inquiry::None | Inquiry::AsWritten => false,
            Inquiry::BlameIfLike(other) => could_be_one_bug(finding.symptom, other.symptom),
            Inquiry::QuickBlame | Inquiry::Blame => true,
            Inquiry::Explain | Inquiry::ExplainWithoutProbes => true,
        };
        if !is_wanted {
            return Ok(checked);
        }
        self.notify(Notice::Investigating(checked.report.clone()))?;
        let investigator = self.bench.investigator()?;
        if let Some(probing) = probing {
            let (blame, explanation) = investigator.explain_with(&case, finding, probing);
            checked.blame = Some(blame);
            checked.explanation = explanation + &stack_of_panic;
            checked.listing = investigator.subject_listing();
            checked.confirmation = investigator.confirmation().cloned();
        } else {
            checked.blame = Some(investigator.blame(&case, finding));
        }
        Ok(checked)
    }

    fn epoch(&mut self, task: &Task, case_by_case: bool) -> Result<Done> {
        let mut source = match self.source.take() {
            Some(source) => source,
            None => {
                let corpus = task.corpus.as_ref().map(CorpusPlace::open).transpose()?;
                CaseSource::new(self.bench.harness()?, corpus)?
            }
        };
        let mut epoch = Epoch::new(task);
        let started = Instant::now();
        let mut is_whole = true;
        for index in task.cases.clone() {
            let case = epoch.make_case(&mut source, index);
            if case_by_case {
                self.notify(Notice::Starting { index, text: case.to_string() })?;
            }
            let is_finding = epoch.check(&mut self.bench, index, &case)?;
            if case_by_case {
                self.notify(Notice::Finished(epoch.take_done()))?;
            }
            if self.memory.has_grown_too_large() || (is_finding && task.stop_at_finding) {
                break;
            }
            // After a hang, the parent lowers the limit for the cases that are left.
            if let Some(adapter) = &self.bench.adapter
                && (adapter.take_hang()
                    || adapter.check_alive().is_err()
                    || started.elapsed() >= PART_OF_AN_EPOCH)
            {
                is_whole = index + 1 == task.cases.end;
                break;
            }
        }
        self.source = Some(source);
        self.epochs += u32::from(is_whole);
        self.is_spent |= epoch.is_tainted || self.epochs == EPOCHS_PER_PROCESS;
        Ok(epoch.take_done())
    }

    fn serve(&mut self) -> Result<()> {
        let mut counted = Instant::now();
        for line in BufReader::new(self.parent).lines() {
            let answer = self.answer(serde_json::from_str(&line?)?)?;
            if let Some(adapter) = &self.bench.adapter {
                adapter.check_alive().map_err(anyhow::Error::msg)?;
                if matches!(answer, Answer::Done(_)) || counted.elapsed() >= COUNT_ADAPTER_EVERY {
                    let cpu_time = Family::of(std::process::id()).cpu_time();
                    ADAPTER_MICROS.store(cpu_time.as_micros() as u64, Relaxed);
                    counted = Instant::now();
                }
            }
            let is_spent = self.memory.has_grown_too_large() || self.is_spent;
            // The exact peak costs more to read than a small check does.
            let exact_peak = matches!(answer, Answer::Done(_)).then(own_peak_bytes).flatten();
            let peak_bytes = exact_peak.unwrap_or(self.memory.resident_bytes);
            send(self.parent, Content::Answer { answer, is_spent }, peak_bytes)?;
        }
        Ok(())
    }
}

/// Takes the socket away from a subject, and sends all that it prints into the parent's pipe.
fn take_over_streams() -> io::Result<File> {
    let socket = File::from(io::stdin().as_fd().try_clone_to_owned()?);
    rustix::stdio::dup2_stdin(File::open("/dev/null")?)?;
    rustix::stdio::dup2_stderr(io::stdout())?;
    Ok(socket)
}

fn start_serving(
    parent: &File,
    config: &str,
    adapter: Option<Connection>,
    customize: Customize,
) -> Result<()> {
    let bench = Workbench::new(serde_json::from_str(config)?, customize, adapter)?;
    let memory = MemoryGauge::new()?;
    Server { parent, bench, source: None, memory, epochs: 0, is_spent: false }.serve()
}

/// Answers requests until one fails, its input ends or its parent dies. `adapter` is nothing, or a
/// command and its greeting.
pub(crate) fn serve(config: &str, adapter: &[String], customize: Customize) -> Result<()> {
    let adapter = match adapter {
        [command, greeting] => Some(Adapter::from_greeting(command, greeting.clone())),
        _ => None,
    };
    let adapter = adapter.transpose().map_err(anyhow::Error::msg)?.map(|it| it.connect());
    set_parent_process_death_signal(Some(Signal::KILL))?;
    // A compiler may crash thousands of times in a campaign.
    setrlimit(Resource::Core, Rlimit { current: Some(0), maximum: Some(0) })?;
    let parent = take_over_streams()?;
    backtrace::print_on_crash();
    panic::set_hook(Box::new(|panic| {
        tracing::info!(%panic);
        backtrace::note_panic(panic);
        if let Some(location) = panic.location() {
            note_panic_place(location);
        }
        if let Ok(mut last) = LAST_PANIC.lock() {
            *last = panic.to_string().replace('\n', " ");
        }
    }));
    let serving = AssertUnwindSafe(|| start_serving(&parent, config, adapter, customize));
    match panic::catch_unwind(serving) {
        Ok(Ok(())) => Ok(()),
        Ok(Err(error)) => Ok(send(&parent, Content::Error(format!("{error:#}")), 0)?),
        Err(_) => {
            if let Ok(last) = LAST_PANIC.lock() {
                eprintln!("{last}");
            }
            // The socket must stay open until the process has its status.
            std::process::exit(101)
        }
    }
}
