//! A crash has no message, so a worker prints its stack, and the parent reads the place from that.
//!
//! The lines are glibc's: `FILE(SYMBOL+OFFSET)[ADDRESS]`, with no symbol if none is exported.

use std::backtrace::Backtrace;
use std::cell::{Cell, RefCell};
use std::mem::zeroed;
use std::panic::PanicHookInfo;
use std::ptr::null_mut;
use std::sync::OnceLock;

use libc::{SIGABRT, SIGBUS, SIGFPE, SIGILL, SIGSEGV, SIGXCPU, STDERR_FILENO, c_int};

const SIGNALS: [c_int; 6] = [SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGABRT, SIGXCPU];
const HEADING: &str = "\nThe stack at the crash:\n";
const FRAMES: usize = 24;

static PREVIOUS: OnceLock<[libc::sigaction; SIGNALS.len()]> = OnceLock::new();

/// Gives the signal back to its earlier handler, which gets it when the instruction faults again.
extern "C" fn on_crash(signal: c_int) {
    let mut frames = [null_mut(); FRAMES];
    let previous = PREVIOUS.get().zip(SIGNALS.iter().position(|&known| known == signal));
    // SAFETY: the buffers have the lengths that are given, and none of these calls allocates now
    // that the unwinder is loaded.
    unsafe {
        match previous {
            Some((actions, position)) => {
                _ = libc::sigaction(signal, &actions[position], null_mut())
            }
            None => _ = libc::signal(signal, libc::SIG_DFL),
        }
        libc::write(STDERR_FILENO, HEADING.as_ptr().cast(), HEADING.len());
        let count = libc::backtrace(frames.as_mut_ptr(), FRAMES as c_int);
        libc::backtrace_symbols_fd(frames.as_ptr(), count, STDERR_FILENO);
        // No instruction will raise these again.
        if [SIGABRT, SIGXCPU].contains(&signal) {
            libc::raise(signal);
        }
    }
}

/// Comes before the first harness, which keeps the faults of compiled code and passes others on.
pub(super) fn print_on_crash() {
    // SAFETY: there is room for one frame. This first call loads the unwinder.
    unsafe { libc::backtrace([null_mut()].as_mut_ptr(), 1) };
    PREVIOUS.get_or_init(|| {
        // SAFETY: zeros are a valid `sigaction`, and `on_crash` has the type that its flags say.
        SIGNALS.map(|signal| unsafe {
            let mut action: libc::sigaction = zeroed();
            action.sa_sigaction = on_crash as *const () as usize;
            action.sa_flags = libc::SA_ONSTACK;
            let mut previous = zeroed();
            libc::sigaction(signal, &action, &mut previous);
            previous
        })
    });
}

thread_local! {
    static IS_WATCHING: Cell<bool> = const { Cell::new(false) };
    static STACK_OF_PANIC: RefCell<String> = const { RefCell::new(String::new()) };
}

/// Naming a stack's frames is slow, so a panic's are kept only on request.
pub(super) fn watch_for_a_panic(is_wanted: bool) {
    IS_WATCHING.set(is_wanted);
}

pub(super) fn note_panic(panic: &PanicHookInfo<'_>) {
    if IS_WATCHING.replace(false) {
        let place = panic.location().map(|place| format!(" in {place}")).unwrap_or_default();
        let stack = Backtrace::force_capture();
        STACK_OF_PANIC.set(format!("\nThe stack at the panic{place}:\n{stack}"));
    }
}

/// Ends the watch, and gives a paragraph on the first panic in it, or nothing.
pub(super) fn stack_of_panic() -> String {
    IS_WATCHING.set(false);
    STACK_OF_PANIC.take()
}

/// What a worker printed before its stack.
pub(super) fn before_the_stack(output: &str) -> &str {
    output.split_once(HEADING).map_or(output, |(before, _)| before)
}

/// The function that crashed, or else the offset in its file, by the stack in a worker's output.
pub(super) fn place_of_crash(output: &str) -> Option<String> {
    let (_, stack) = output.rsplit_once(HEADING)?;
    // The handlers come first, and then the system's return from them. A crash in `memcpy` and the
    // like is its caller's.
    let is_of_system = |frame: &&str| frame.contains("/libc.so") || frame.contains("vdso");
    let mut frames =
        stack.lines().skip_while(|frame| !is_of_system(frame)).skip_while(is_of_system);
    let (path, rest) = frames.next()?.rsplit_once('(')?;
    let (symbol, rest) = rest.split_once('+')?;
    let (offset, _) = rest.split_once(')')?;
    let file = path.rsplit('/').next()?;
    Some(if symbol.is_empty() { format!("{file}+{offset}") } else { symbol.into() })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_place_is_the_first_frame_below_the_handlers_and_the_c_library() {
        let place = |frames: &str| {
            let handlers = "sidexit(+0x10)[0x5510]\n/lib/libc.so.6(+0x3c050)[0x7f50]\n";
            place_of_crash(&format!("a warning{HEADING}{handlers}{frames}"))
        };
        let in_memcpy = "/lib/libc.so.6(+0x99)[0x7f99]\n/lib/libx.so(fold+0x2a)[0x7e2a]\n";
        assert_eq!(place(in_memcpy).unwrap(), "fold");
        assert_eq!(place("/lib/libx.so(+0x12ab)[0x7eab]\n").unwrap(), "libx.so+0x12ab");
        assert_eq!(place(""), None);
        assert_eq!(place_of_crash("/lib/libc.so.6(+0x1)[0x1]\nx(f+0x1)[0x2]\n"), None);
    }
}
