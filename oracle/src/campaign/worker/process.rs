//! One worker process, from the outside: its socket, what it prints, and how it ends.
//!
//! The worker's standard input is a socket that carries requests and messages. Its standard output
//! is a pipe that takes all that it prints. That is passed on once the worker has answered, and
//! else it is kept as the worker's last words.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::Shutdown;
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::process::{Child, ChildStdout, Command, Stdio};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::process::{Pid, Signal, kill_process_group};

use super::death::{Death, Ending};
use super::protocol::{Answer, Content, Message, Notice, Request};
use super::usage::{Activity, private_bytes};
use crate::subject::family::{Member, descendants};

const POLL_WAIT: Timespec = Timespec { tv_sec: 0, tv_nsec: 50_000_000 };
/// A silent worker is looked at once a second.
const POLLS_PER_LOOK: u32 = 20;
/// It is stuck if so many looks in a row find it idle, with no more CPU time used.
const IDLE_LOOKS: u32 = 3;
const KEPT_OUTPUT_BYTES: usize = 1 << 20;

/// What the processes of one command share.
#[derive(Debug, Default)]
pub(crate) struct Shared {
    /// Once this is set, every request ends in [`Stopped`].
    pub stop: Arc<AtomicBool>,
    /// A worker is killed once it holds more memory of its own, unless a case's runs need that.
    pub memory_cap: Option<u64>,
    pub cpu_micros: AtomicU64,
    pub peak_bytes: AtomicU64,
}

#[derive(Debug, thiserror::Error)]
#[error("stopped")]
pub(crate) struct Stopped;

#[derive(Debug)]
pub(super) enum Reply {
    Answered(Box<Answer>),
    Died(Death),
}

#[derive(Debug)]
pub(super) struct Process<'a> {
    shared: &'a Shared,
    child: Child,
    socket: BufReader<UnixStream>,
    /// `None` once the worker has closed it.
    printing: Option<ChildStdout>,
    printed: Vec<u8>,
    /// The part of its CPU time that has been added to the shared count.
    cpu_micros: u64,
    is_fresh: bool,
    pub memory_cap: Option<u64>,
    /// Then the worker itself watches over all that it waits for.
    has_adapter: bool,
    /// It has a request that it has not answered.
    is_busy: bool,
    /// It is dead, or should take no more requests.
    pub is_spent: bool,
}

impl Drop for Process<'_> {
    fn drop(&mut self) {
        let mut family = Vec::new();
        if self.has_adapter && matches!(self.child.try_wait(), Ok(None)) {
            family = descendants(self.child.id());
            // An idle worker ends its adapter, and waits for it, once its requests end.
            _ = self.socket.get_ref().shutdown(Shutdown::Both);
            wait_briefly(|| self.is_busy || !matches!(self.child.try_wait(), Ok(None)));
        }
        // The group holds what a subject in the worker has started.
        if let Ok(None) = self.child.try_wait() {
            _ = kill_process_group(Pid::from_child(&self.child), Signal::KILL);
        }
        _ = self.child.kill();
        _ = self.child.wait();
        // An adapter's keeper has now been told by the kernel.
        let is_gone = |one: &Member| Member::of(one.pid).is_none_or(|now| now.is_dead());
        wait_briefly(|| family.iter().all(is_gone));
    }
}

fn wait_briefly(mut is_over: impl FnMut() -> bool) {
    let started = Instant::now();
    while !is_over() && started.elapsed() < Duration::from_secs(2) {
        std::thread::sleep(Duration::from_millis(1));
    }
}

impl Process<'_> {
    pub fn start(mut command: Command, shared: &Shared, has_adapter: bool) -> Result<Process<'_>> {
        let (ours, theirs) = UnixStream::pair().context("cannot make a socket for a worker")?;
        command.stdin(OwnedFd::from(theirs)).stdout(Stdio::piped());
        // In a group of its own, a worker does not get the terminal's Ctrl-C.
        command.process_group(0);
        let mut child = command.spawn().context("cannot start a worker")?;
        let printing = child.stdout.take().context("the worker has no pipe")?;
        rustix::io::ioctl_fionbio(&printing, true)?;
        Ok(Process {
            shared,
            child,
            socket: BufReader::new(ours),
            printing: Some(printing),
            printed: Vec::new(),
            cpu_micros: 0,
            is_fresh: true,
            memory_cap: None,
            has_adapter,
            is_busy: false,
            is_spent: false,
        })
    }

    pub fn ask(&mut self, request: &Request, mut hear: impl FnMut(Notice)) -> Result<Reply> {
        let line = serde_json::to_string(request)? + "\n";
        self.is_busy = true;
        // If this fails the worker is dead, and its messages end too.
        _ = self.socket.get_ref().write_all(line.as_bytes());
        loop {
            if let Some(ending) = self.wait_for_message()? {
                let death = self.bury()?;
                return Ok(Reply::Died(Death { ending, ..death }));
            }
            let Some(message) = self.read_message() else {
                return Ok(Reply::Died(self.bury()?));
            };
            self.count_cpu(message.cpu_micros);
            self.shared.peak_bytes.fetch_max(message.peak_bytes, Relaxed);
            match message.content {
                Content::Notice(notice) => hear(notice),
                Content::Error(error) => {
                    self.pass_on_output();
                    bail!(error);
                }
                Content::Answer { answer, is_spent } => {
                    self.pass_on_output();
                    self.is_fresh = false;
                    self.is_busy = false;
                    self.is_spent = is_spent;
                    return Ok(Reply::Answered(Box::new(answer)));
                }
            }
        }
    }

    /// Gives a reason to kill the worker instead, if there is one. A worker that spins is stopped
    /// by its own limit on CPU time.
    fn wait_for_message(&mut self) -> Result<Option<Ending>> {
        let mut silent_polls = 0;
        let mut idle_looks = 0;
        let mut last_seen = None;
        while idle_looks < IDLE_LOOKS {
            if self.shared.stop.load(Relaxed) {
                bail!(Stopped);
            }
            if !self.socket.buffer().is_empty() {
                return Ok(None);
            }
            let mut watched = vec![PollFd::new(self.socket.get_ref(), PollFlags::IN)];
            watched.extend(self.printing.iter().map(|pipe| PollFd::new(pipe, PollFlags::IN)));
            let ready = poll(&mut watched, Some(&POLL_WAIT)).unwrap_or(0);
            if !watched[0].revents().is_empty() {
                return Ok(None);
            }
            if ready > 0 {
                self.collect_output();
                continue;
            }
            if self.memory_cap.is_some_and(|cap| private_bytes(self.child.id()) > Some(cap)) {
                return Ok(Some(Ending::Runaway));
            }
            silent_polls += 1;
            if silent_polls % POLLS_PER_LOOK == 0 && !self.has_adapter {
                let seen = Activity::of(self.child.id()).filter(|activity| activity.is_idle);
                idle_looks = if seen.is_some() && seen == last_seen { idle_looks + 1 } else { 0 };
                last_seen = seen;
            }
        }
        Ok(Some(Ending::Stuck))
    }

    /// Gives `None` if the worker has died, or talks nonsense.
    fn read_message(&mut self) -> Option<Message> {
        let mut line = Vec::new();
        self.socket.read_until(b'\n', &mut line).ok()?;
        serde_json::from_slice(&line).ok()
    }

    fn collect_output(&mut self) {
        let Some(pipe) = &mut self.printing else { return };
        // While the pipe is open, this ends in an error as soon as it is empty.
        let read = pipe.take(KEPT_OUTPUT_BYTES as u64).read_to_end(&mut self.printed);
        if read.is_ok_and(|length| length < KEPT_OUTPUT_BYTES) {
            self.printing = None;
        }
        if self.printed.len() > 2 * KEPT_OUTPUT_BYTES {
            self.printed.drain(..self.printed.len() - KEPT_OUTPUT_BYTES);
        }
    }

    fn pass_on_output(&mut self) {
        self.collect_output();
        _ = io::stderr().write_all(&self.printed);
        self.printed.clear();
    }

    fn count_cpu(&mut self, since_start: u64) {
        self.shared.cpu_micros.fetch_add(since_start.saturating_sub(self.cpu_micros), Relaxed);
        self.cpu_micros = self.cpu_micros.max(since_start);
    }

    /// A process that is dying already keeps its own status.
    fn bury(&mut self) -> io::Result<Death> {
        self.is_spent = true;
        _ = kill_process_group(Pid::from_child(&self.child), Signal::KILL);
        self.child.kill()?;
        if let Some(activity) = Activity::of(self.child.id()) {
            self.count_cpu(activity.cpu_micros);
        }
        let status = self.child.wait()?;
        self.collect_output();
        Ok(Death {
            ending: Ending::Status(status),
            output: String::from_utf8_lossy(&self.printed).into_owned(),
            was_fresh: self.is_fresh,
        })
    }
}
