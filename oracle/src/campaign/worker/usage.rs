//! The CPU time and the memory of a process, as the kernel counts them.

use std::fs::{self, File};
use std::io;
use std::os::unix::fs::FileExt;

use rustix::param::page_size;
use rustix::time::{ClockId, clock_gettime};

use crate::subject::family::{Member, descendants};

/// A worker is replaced once it holds more than this, which leaves room for a case under 500 MB.
const MEMORY_LIMIT: u64 = 350_000_000;
/// One that is large from its first case on, say with a large corpus, may still grow by this much.
const LEAST_GROWTH: u64 = 100_000_000;

pub(in crate::campaign) fn own_cpu_micros() -> u64 {
    let time = clock_gettime(ClockId::ProcessCPUTime);
    time.tv_sec as u64 * 1_000_000 + time.tv_nsec as u64 / 1000
}

pub(super) fn own_peak_bytes() -> Option<u64> {
    let status = fs::read_to_string("/proc/self/status").ok()?;
    let (_, rest) = status.split_once("VmHWM:")?;
    let kibibytes: u64 = rest.split_whitespace().next()?.parse().ok()?;
    Some(kibibytes << 10)
}

/// Watches this process's resident memory, cheaply enough to be read after every case.
pub(super) struct MemoryGauge {
    statm: File,
    limit: Option<u64>,
    /// At the last reading.
    pub resident_bytes: u64,
}

impl MemoryGauge {
    pub fn new() -> io::Result<MemoryGauge> {
        Ok(MemoryGauge { statm: File::open("/proc/self/statm")?, limit: None, resident_bytes: 0 })
    }

    pub fn has_grown_too_large(&mut self) -> bool {
        let resident = self.read().unwrap_or(0);
        self.resident_bytes = resident;
        resident > *self.limit.get_or_insert(MEMORY_LIMIT.max(resident + LEAST_GROWTH))
    }

    fn read(&self) -> Option<u64> {
        let mut bytes = [0; 128];
        let length = self.statm.read_at(&mut bytes, 0).ok()?;
        let text = str::from_utf8(&bytes[..length]).ok()?;
        let pages: u64 = text.split(' ').nth(1)?.parse().ok()?;
        Some(pages * page_size() as u64)
    }
}

/// The resident memory of another process, less the files that it has mapped.
pub(super) fn private_bytes(pid: u32) -> Option<u64> {
    let statm = fs::read_to_string(format!("/proc/{pid}/statm")).ok()?;
    let mut pages = statm.split(' ').skip(1).map(str::parse::<u64>);
    let resident = pages.next()?.ok()?;
    let shared = pages.next()?.ok()?;
    Some(resident.saturating_sub(shared) * page_size() as u64)
}

/// What another process is doing.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Activity {
    pub cpu_micros: u64,
    /// It sleeps, and has no child that it could be waiting for.
    pub is_idle: bool,
}

impl Activity {
    pub fn of(pid: u32) -> Option<Activity> {
        let process = Member::of(pid)?;
        Some(Activity {
            cpu_micros: process.cpu_time().as_micros() as u64,
            is_idle: process.sleeps() && descendants(pid).is_empty(),
        })
    }
}
