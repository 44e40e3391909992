//! A process and all that it has started, as the kernel sees them.
//!
//! A time limit on such a family must not depend on the machine's load. So a [`Stopwatch`] counts
//! only the time that the family computes or sleeps, and none that it waits for a core or a disk.

use std::fs;
use std::path::Path;
use std::time::Duration;

use rustc_hash::FxHashMap;
use rustix::param::{clock_ticks_per_second, page_size};

/// What `/proc` says of a process or a thread.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Member {
    pub pid: u32,
    parent: u32,
    state: u8,
    own_ticks: u64,
    /// Those of the children that it has waited for.
    reaped_ticks: u64,
    resident_pages: u64,
}

impl Member {
    pub fn of(pid: u32) -> Option<Member> {
        Member::read(Path::new(&format!("/proc/{pid}")))
    }

    fn read(folder: &Path) -> Option<Member> {
        let pid = folder.file_name()?.to_str()?.parse().ok()?;
        let stat = fs::read(folder.join("stat")).ok()?;
        // The program's name may hold anything. The fields after it are numbered from 3.
        let rest = stat.rsplit(|&byte| byte == b')').next()?;
        let fields: Vec<&str> = str::from_utf8(rest).ok()?.split_whitespace().collect();
        let field = |number: usize| fields.get(number - 3)?.parse::<u64>().ok();
        Some(Member {
            pid,
            parent: field(4)? as u32,
            state: fields.first()?.as_bytes()[0],
            own_ticks: field(14)? + field(15)?,
            reaped_ticks: field(16)? + field(17)?,
            resident_pages: field(24)?,
        })
    }

    /// Without that of its children.
    pub fn cpu_time(&self) -> Duration {
        duration_of(self.own_ticks)
    }

    /// One that waits for a core or a disk, or that a debugger has stopped, does not sleep.
    pub fn sleeps(&self) -> bool {
        self.state == b'S'
    }

    pub fn is_dead(&self) -> bool {
        matches!(self.state, b'Z' | b'X')
    }

    fn sleeps_in_all_threads(&self, ignored_thread: Option<u32>) -> bool {
        let threads = members_in(&format!("/proc/{}/task", self.pid));
        let mut others = threads.filter(|thread| Some(thread.pid) != ignored_thread);
        others.all(|thread| thread.sleeps() || thread.is_dead())
    }
}

fn duration_of(ticks: u64) -> Duration {
    Duration::from_micros(ticks * 1_000_000 / clock_ticks_per_second())
}

fn members_in(folder: &str) -> impl Iterator<Item = Member> + use<> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    entries.filter_map(|entry| Member::read(&entry.path()))
}

/// Not every kernel lists a process's children, but each process names its parent.
pub(crate) fn descendants(pid: u32) -> Vec<Member> {
    let mut children: FxHashMap<u32, Vec<Member>> = FxHashMap::default();
    for member in members_in("/proc") {
        children.entry(member.parent).or_default().push(member);
    }
    let mut found = children.remove(&pid).unwrap_or_default();
    let mut visited = 0;
    while let Some(member) = found.get(visited) {
        found.extend(children.remove(&member.pid).unwrap_or_default());
        visited += 1;
    }
    found
}

/// The descendants of a process at one moment.
pub(crate) struct Family {
    root: Option<Member>,
    members: Vec<Member>,
}

impl Family {
    pub fn of(pid: u32) -> Family {
        Family { root: Member::of(pid), members: descendants(pid) }
    }

    /// That of the living and the dead, without the root's own.
    pub fn cpu_time(&self) -> Duration {
        let living: u64 = self.members.iter().map(|one| one.own_ticks + one.reaped_ticks).sum();
        duration_of(living + self.root.map_or(0, |root| root.reaped_ticks))
    }

    fn resident_bytes(&self) -> u64 {
        self.members.iter().map(|one| one.resident_pages).sum::<u64>() * page_size() as u64
    }

    fn is_asleep(&self, ignored_thread: Option<u32>) -> bool {
        self.root.iter().chain(&self.members).all(|one| one.sleeps_in_all_threads(ignored_thread))
    }
}

/// Adds up the time that the descendants of a process compute, and that it sleeps along with them.
pub(crate) struct Stopwatch {
    pid: u32,
    /// The thread that looks, if it is of that process.
    pub ignored_thread: Option<u32>,
    /// The CPU time and the memory at the first look.
    start: Option<(Duration, u64)>,
    asleep: Duration,
}

impl Stopwatch {
    /// A look is costly, and most waits are over before the first.
    pub const LOOK_EVERY: Duration = Duration::from_millis(100);
    /// What grows by so much in one compile would take the machine down before its time is up.
    const MOST_GROWTH: u64 = 2 << 30;

    pub fn new(pid: u32) -> Stopwatch {
        Stopwatch { pid, ignored_thread: None, start: None, asleep: Duration::ZERO }
    }

    /// Takes a look, at least [`Self::LOOK_EVERY`] after the last one. Sleep `is_excused` if the
    /// family may have been waiting for the one who looks.
    pub fn has_passed(&mut self, limit: Duration, is_excused: bool) -> bool {
        let family = Family::of(self.pid);
        let cpu_time = family.cpu_time();
        let bytes = family.resident_bytes();
        let (first_cpu_time, first_bytes) = *self.start.get_or_insert((cpu_time, bytes));
        if !is_excused && family.is_asleep(self.ignored_thread) {
            self.asleep += Stopwatch::LOOK_EVERY;
        }
        self.asleep + cpu_time.saturating_sub(first_cpu_time) > limit
            || bytes > first_bytes + Stopwatch::MOST_GROWTH
    }
}

#[cfg(test)]
mod tests {
    use std::process::Command;

    use rustix::process::{Pid, Signal, kill_process};

    use super::*;

    #[test]
    fn sleep_counts_and_being_kept_from_running_does_not() {
        let mut child = Command::new("sleep").arg("100").spawn().unwrap();
        let wait_for = |state: u8| {
            while Member::of(child.id()).unwrap().state != state {
                std::thread::sleep(Duration::from_millis(1));
            }
        };
        let mut stopwatch = Stopwatch::new(child.id());
        let limit = 3 * Stopwatch::LOOK_EVERY;
        kill_process(Pid::from_child(&child), Signal::STOP).unwrap();
        wait_for(b'T');
        assert!(!(0..10).any(|_| stopwatch.has_passed(limit, false)));
        kill_process(Pid::from_child(&child), Signal::CONT).unwrap();
        wait_for(b'S');
        assert!(!(0..10).any(|_| stopwatch.has_passed(limit, true)));
        assert!((0..10).any(|_| stopwatch.has_passed(limit, false)));
        child.kill().unwrap();
        child.wait().unwrap();
    }
}
