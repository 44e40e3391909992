//! Tells profilers where the code is.

use std::fs::File;
use std::io::{self, Write};

/// Hears of each unit as it is installed.
pub trait ProfileAgent {
    fn code_written(&mut self, name: &str, address: u64, size: u64);
}

/// Writes the map by which Linux `perf` names JIT code.
#[derive(Debug)]
pub struct PerfMap<W>(W);

impl PerfMap<File> {
    /// Appends to the file that `perf` looks for.
    pub fn for_this_process() -> io::Result<PerfMap<File>> {
        File::options()
            .create(true)
            .append(true)
            .open(format!("/tmp/perf-{}.map", std::process::id()))
            .map(PerfMap)
    }
}

impl<W: Write> PerfMap<W> {
    pub fn new(writer: W) -> PerfMap<W> {
        PerfMap(writer)
    }
}

impl<W: Write> ProfileAgent for PerfMap<W> {
    fn code_written(&mut self, name: &str, address: u64, size: u64) {
        // perf passes over a name of fewer than three bytes.
        let line = format!("{address:x} {size:x} {:3}\n", name.replace(char::is_control, " "));
        if let Err(error) = self.0.write_all(line.as_bytes()) {
            tracing::warn!(%error, "the perf map misses a unit");
        }
    }
}
