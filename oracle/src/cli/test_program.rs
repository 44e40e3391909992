//! Runs the program that `min --test` names on one candidate after another.

use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use rustix::process::{Pid, Signal, kill_process_group};
use tempfile::TempDir;

use crate::campaign::worker::Stopped;

/// A candidate may hang the user's compiler. It gets this long, and ten times what the original
/// did.
const GRACE: Duration = Duration::from_secs(5);
const POLL_EVERY: Duration = Duration::from_millis(1);

pub(super) struct TestProgram<'a> {
    /// The program and its arguments.
    words: Vec<String>,
    /// Holds the candidate's file.
    folder: TempDir,
    stop: &'a AtomicBool,
    limit: Duration,
}

impl<'a> TestProgram<'a> {
    /// `command` is split as a shell would split it, and is not run by one.
    pub fn new(command: &str, stop: &'a AtomicBool) -> Result<Self> {
        let words = shlex::split(command).context("--test has a quote that is not closed")?;
        ensure!(!words.is_empty(), "--test names no program");
        let folder = TempDir::new().context("cannot make a temporary folder")?;
        Ok(TestProgram { words, folder, stop, limit: Duration::MAX })
    }

    /// This run has no time limit and shows its errors, since it may find the script itself wrong.
    pub fn accepts_original(&mut self, text: &str) -> Result<bool> {
        let started = Instant::now();
        let accepts = self.run(text, Stdio::inherit())?;
        self.limit = GRACE + 10 * started.elapsed();
        Ok(accepts)
    }

    pub fn accepts(&self, text: &str) -> Result<bool> {
        self.run(text, Stdio::null())
    }

    fn run(&self, text: &str, stderr: Stdio) -> Result<bool> {
        let path = self.folder.path().join("candidate.trace");
        std::fs::write(&path, text).with_context(|| format!("cannot write {}", path.display()))?;
        let mut child = Command::new(&self.words[0])
            .args(&self.words[1..])
            .arg(&path)
            .stdin(Stdio::null())
            .stdout(Stdio::null())
            .stderr(stderr)
            // So that all which it starts can be ended with it.
            .process_group(0)
            .spawn()
            .with_context(|| format!("cannot start {}", self.words[0]))?;
        let started = Instant::now();
        loop {
            if self.stop.load(Relaxed) {
                end(&mut child)?;
                bail!(Stopped);
            }
            if let Some(status) = child.try_wait()? {
                return Ok(status.success());
            }
            if started.elapsed() > self.limit {
                end(&mut child)?;
                return Ok(false);
            }
            std::thread::sleep(POLL_EVERY);
        }
    }
}

fn end(child: &mut Child) -> Result<()> {
    // It may have left its group, or ended just now.
    _ = kill_process_group(Pid::from_child(child), Signal::KILL);
    _ = child.kill();
    child.wait()?;
    Ok(())
}
