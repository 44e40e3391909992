//! A running adapter: its three pipes, and the wait for a line that may never come.

use std::io::{self, BufRead, Read, Write};
use std::os::unix::process::ExitStatusExt;
use std::process::{self, ChildStderr, ChildStdin, ChildStdout, Stdio};
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::ioctl_fionbio;
use rustix::process::{Pid, Signal, kill_process};

use super::keeper::{self, SIGNALLED};
use crate::subject::family::Stopwatch;

const POLL_WAIT: Timespec = Timespec { tv_sec: 0, tv_nsec: 50_000_000 };
const KEPT_STDERR_BYTES: usize = 1 << 16;
const CHUNK_BYTES: usize = 1 << 16;
/// No pipe holds less. An adapter that has moved so much may have slept because we were slow.
const PIPE_BYTES: usize = 4096;

/// How long a line may take.
#[derive(Clone, Copy, Debug)]
pub(super) enum Patience {
    Until(Instant),
    /// So much time on a [`Stopwatch`].
    Effort(Duration),
}

/// Why no line came.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Silence {
    Exited(i32),
    Signalled(i32),
    OutOfTime,
    TooLong,
}

pub(super) struct Child {
    keeper: process::Child,
    stdin: ChildStdin,
    stdout: ChildStdout,
    stderr: ChildStderr,
    /// What is queued for the adapter, of which it has taken so many bytes.
    unsent: Vec<u8>,
    sent: usize,
    /// What it has written to stdout that is not yet taken as a line.
    received: Vec<u8>,
    chunk: Vec<u8>,
    /// The end of what it has written to stderr.
    printed: Vec<u8>,
    /// The bytes that have passed through any pipe since the last look at the time.
    moved: usize,
    pub lines_read: u64,
}

impl Drop for Child {
    fn drop(&mut self) {
        if let Ok(None) = self.keeper.try_wait() {
            _ = kill_process(Pid::from_child(&self.keeper), Signal::TERM);
            _ = self.keeper.wait();
        }
    }
}

impl Child {
    pub fn start(words: &[String]) -> io::Result<Child> {
        let mut command = keeper::command(words);
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut keeper = command.spawn()?;
        let child = Child {
            stdin: keeper.stdin.take().expect("it is piped"),
            stdout: keeper.stdout.take().expect("it is piped"),
            stderr: keeper.stderr.take().expect("it is piped"),
            keeper,
            unsent: Vec::new(),
            sent: 0,
            received: Vec::new(),
            chunk: vec![0; CHUNK_BYTES],
            printed: Vec::new(),
            moved: 0,
            lines_read: 0,
        };
        ioctl_fionbio(&child.stdin, true)?;
        ioctl_fionbio(&child.stdout, true)?;
        ioctl_fionbio(&child.stderr, true)?;
        Ok(child)
    }

    /// The line goes out during the next wait.
    pub fn queue(&mut self, line: &str) {
        self.unsent.extend_from_slice(line.as_bytes());
        self.unsent.push(b'\n');
    }

    /// What it has written beyond the lines that have been read.
    pub fn surplus(&self) -> &[u8] {
        &self.received
    }

    pub fn take_printed(&mut self) -> String {
        String::from_utf8_lossy(&std::mem::take(&mut self.printed)).into_owned()
    }

    pub fn read_line(&mut self, patience: Patience, most_bytes: usize) -> Result<Vec<u8>, Silence> {
        let mut stopwatch = Stopwatch::new(self.keeper.id());
        let mut looked = Instant::now();
        let mut searched = 0;
        loop {
            searched += (&self.received[searched..]).skip_until(b'\n').unwrap_or(0);
            if searched > most_bytes {
                return Err(Silence::TooLong);
            }
            if self.received[..searched].ends_with(b"\n") {
                let rest = self.received.split_off(searched);
                self.received.pop();
                self.lines_read += 1;
                return Ok(std::mem::replace(&mut self.received, rest));
            }
            if looked.elapsed() >= Stopwatch::LOOK_EVERY {
                let is_out_of_time = match patience {
                    Patience::Until(deadline) => Instant::now() >= deadline,
                    Patience::Effort(limit) => {
                        stopwatch.has_passed(limit, self.moved >= PIPE_BYTES)
                    }
                };
                if is_out_of_time {
                    return Err(Silence::OutOfTime);
                }
                looked = Instant::now();
                self.moved = 0;
            }
            self.send();
            self.receive()?;
        }
    }

    /// If the write fails, the pipe is full, or else the adapter is dead and its output ends too.
    fn send(&mut self) {
        if self.sent < self.unsent.len() {
            let length = self.stdin.write(&self.unsent[self.sent..]).unwrap_or(0);
            self.sent += length;
            self.moved += length;
        }
        if self.sent == self.unsent.len() {
            self.unsent.clear();
            self.sent = 0;
        }
    }

    fn receive(&mut self) -> Result<(), Silence> {
        let mut watched = [
            PollFd::new(&self.stdout, PollFlags::IN),
            PollFd::new(&self.stderr, PollFlags::IN),
            PollFd::new(&self.stdin, PollFlags::OUT),
        ];
        let count = if self.unsent.is_empty() { 2 } else { 3 };
        _ = poll(&mut watched[..count], Some(&POLL_WAIT));
        let [has_stdout, has_stderr, _] = watched.map(|pipe| !pipe.revents().is_empty());
        if has_stderr {
            self.collect_stderr();
        }
        if has_stdout {
            match self.stdout.read(&mut self.chunk) {
                Ok(0) => return Err(self.ending()),
                Ok(length) => {
                    self.received.extend_from_slice(&self.chunk[..length]);
                    self.moved += length;
                }
                Err(_) => {}
            }
        }
        // A keeper that is killed may leave others who hold the pipe.
        let is_quiet = !has_stdout && !has_stderr;
        if is_quiet && matches!(self.keeper.try_wait(), Ok(Some(_))) && !self.is_readable() {
            return Err(self.ending());
        }
        Ok(())
    }

    fn is_readable(&self) -> bool {
        rustix::io::ioctl_fionread(&self.stdout).is_ok_and(|length| length > 0)
    }

    fn collect_stderr(&mut self) {
        let length = self.stderr.read(&mut self.chunk).unwrap_or(0);
        self.moved += length;
        self.printed.extend_from_slice(&self.chunk[..length]);
        self.printed.drain(..self.printed.len().saturating_sub(KEPT_STDERR_BYTES));
    }

    fn ending(&mut self) -> Silence {
        let status = self.keeper.wait().unwrap_or_default();
        self.collect_stderr();
        match status.code() {
            Some(code) if (SIGNALLED + 1..SIGNALLED + 65).contains(&code) => {
                Silence::Signalled(code - SIGNALLED)
            }
            Some(code) => Silence::Exited(code),
            None => Silence::Signalled(status.signal().unwrap_or(0)),
        }
    }
}
