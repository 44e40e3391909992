//! Ends a worker whose compiler is blocked: it sleeps, or waits for a child that does not end.
//!
//! A compiler that spins runs into its limit on CPU time. One that waits uses none, so a thread
//! looks at it from the outside.

use std::sync::Once;
use std::thread;

use signal_hook::consts::SIGALRM;
use signal_hook::low_level::raise;

use crate::harness::Compiling;
use crate::subject::family::Stopwatch;

/// Starting a tool takes longer than compiling in this process, so waiting gets a longer limit.
const PATIENCE: u32 = 3;
const STACK_BYTES: usize = 256 << 10;

/// If no thread is to be had, the parent still notices a worker that does nothing at all.
pub(super) fn start() {
    static STARTED: Once = Once::new();
    STARTED.call_once(|| _ = thread::Builder::new().stack_size(STACK_BYTES).spawn(watch));
}

fn watch() {
    let own_thread = std::fs::read_link("/proc/thread-self").ok();
    let own_thread = own_thread.and_then(|path| path.file_name()?.to_str()?.parse().ok());
    loop {
        let compiling = Compiling::now();
        let mut stopwatch = Stopwatch::new(std::process::id());
        stopwatch.ignored_thread = own_thread;
        thread::sleep(Stopwatch::LOOK_EVERY);
        let Some(Compiling { limit, .. }) = compiling else { continue };
        while Compiling::now() == compiling {
            if stopwatch.has_passed(PATIENCE * limit, false) && Compiling::now() == compiling {
                _ = raise(SIGALRM);
            }
            thread::sleep(Stopwatch::LOOK_EVERY);
        }
    }
}
