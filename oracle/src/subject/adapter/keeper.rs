//! The process that stands between sidexit and an adapter, so that nothing outlives either.
//!
//! A process that is killed cannot clean up, and the kernel tells only its direct children. So the
//! adapter is the child of a keeper, which is this program again. The keeper adopts whatever the
//! adapter orphans, and kills it all when the adapter ends or its own parent does.

use std::io;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Command, exit};
use std::time::Duration;

use rustix::io::Errno;
use rustix::process::{
    Pid, Resource, Rlimit, Signal, WaitOptions, getpid, getppid, kill_process, set_child_subreaper,
    set_parent_process_death_signal, setrlimit, setsid, wait,
};
use signal_hook::consts::{SIGCHLD, SIGHUP, SIGINT, SIGTERM};
use signal_hook::iterator::Signals;

use crate::subject::family::descendants;

/// As in a shell, the keeper exits with this plus the number of a signal that killed the adapter.
pub(super) const SIGNALLED: i32 = 128;
const CANNOT_START: i32 = 127;

/// The keeper of the program that `words` name. SIGTERM makes it end everything.
pub(super) fn command(words: &[String]) -> Command {
    let mut command = Command::new("/proc/self/exe");
    command.arg0("keeper").arg("keep").arg(std::process::id().to_string()).arg("--").args(words);
    command
}

/// The keeper's `main`. The adapter shares its streams, which therefore end only once all is dead.
pub(crate) fn keep(parent: u32, words: &[String]) -> ! {
    let status = watch(parent, words).unwrap_or_else(|error| {
        eprintln!("cannot start {}: {error}", words[0]);
        CANNOT_START
    });
    kill_descendants();
    exit(status)
}

fn watch(parent: u32, words: &[String]) -> io::Result<i32> {
    let mut signals = Signals::new([SIGCHLD, SIGHUP, SIGINT, SIGTERM])?;
    // Without a terminal, the adapter gets no Ctrl-C, and cannot stop to ask for a password.
    setsid()?;
    set_child_subreaper(Some(getpid()))?;
    set_parent_process_death_signal(Some(Signal::TERM))?;
    if getppid() != Pid::from_raw(parent as i32) {
        return Ok(SIGNALLED + SIGTERM);
    }
    // A compiler may crash thousands of times in a campaign.
    setrlimit(Resource::Core, Rlimit { current: Some(0), maximum: Some(0) })?;

    let mut command = Command::new(&words[0]);
    command.args(&words[1..]).process_group(0);
    // SAFETY: the hook makes one system call. It covers a kill of the keeper itself.
    unsafe { command.pre_exec(|| Ok(set_parent_process_death_signal(Some(Signal::KILL))?)) };
    let adapter = Pid::from_child(&command.spawn()?);
    while signals.forever().next() == Some(SIGCHLD) {
        while let Ok(Some((pid, status))) = wait(WaitOptions::NOHANG) {
            if pid == adapter {
                let status = std::process::ExitStatus::from_raw(status.as_raw());
                return Ok(status.code().unwrap_or(SIGNALLED + status.signal().unwrap_or(0)));
            }
        }
    }
    Ok(SIGNALLED + SIGTERM)
}

/// One may fork while the others are killed, so this goes on until no child is left. It gives up on
/// those that belong to another user.
fn kill_descendants() {
    loop {
        let mut is_any_killed = false;
        for member in descendants(std::process::id()) {
            let pid = Pid::from_raw(member.pid as i32);
            let killed = pid.map(|pid| kill_process(pid, Signal::KILL));
            is_any_killed |= killed.is_some_and(|killed| killed != Err(Errno::PERM));
        }
        std::thread::sleep(Duration::from_millis(1));
        let mut reaped = wait(WaitOptions::NOHANG);
        while let Ok(Some(_)) = reaped {
            reaped = wait(WaitOptions::NOHANG);
        }
        if reaped.is_err() || !is_any_killed {
            return;
        }
    }
}
