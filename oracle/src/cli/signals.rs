//! How the commands take signals.

use std::io;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use libc::c_int;
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM, SIGXFSZ};

/// Sets `stop` when the user asks the command to end.
///
/// A hangup that `nohup` has set to be ignored stays so. An interrupt does not: a shell ignores
/// that for each background job of a script, unasked, and the script may still send it.
pub(super) fn stop_on_signals(stop: &Arc<AtomicBool>) -> io::Result<()> {
    for signal in [SIGINT, SIGTERM, SIGHUP] {
        if signal != SIGHUP || !is_ignored(signal) {
            signal_hook::flag::register(signal, stop.clone())?;
        }
    }
    Ok(())
}

/// Makes a write past `ulimit -f` fail as one to a full disk does, instead of killing the process.
pub(super) fn survive_the_file_size_limit() {
    _ = signal_hook::flag::register(SIGXFSZ, Arc::default());
}

fn is_ignored(signal: c_int) -> bool {
    let status = std::fs::read("/proc/self/status").unwrap_or_default();
    let status = String::from_utf8_lossy(&status);
    let mask = status.lines().find_map(|line| line.strip_prefix("SigIgn:"));
    let mask = mask.and_then(|digits| u64::from_str_radix(digits.trim(), 16).ok());
    mask.is_some_and(|mask| mask & (1 << (signal - 1)) != 0)
}
