//! Runs compiled code on this CPU, as a coroutine with its own stack.
//!
//! The code runs until it reaches a gate, which saves every register and returns here. A fault or
//! a spent time budget raises a signal, whose handler abandons the code and also returns here.

#[cfg_attr(target_arch = "x86_64", path = "x64.rs")]
#[cfg_attr(target_arch = "aarch64", path = "a64.rs")]
mod host;

use std::cell::Cell;
use std::io;
use std::mem::{transmute, zeroed};
use std::ptr::null_mut;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering};

use libc::{SIGBUS, SIGFPE, SIGILL, SIGSEGV, SIGTRAP, SIGVTALRM, c_int, c_void};
use rustix::mm::MprotectFlags;

use crate::isa::Registers;
use crate::machine::arena::{PAGE, Pages};
use crate::machine::{Access, CodeStyle, GATE_HEADER, GATE_SIZE, GATES, Processor};
use crate::verdict::{Symptom, Trap};

/// The watchdog counts ticks of this thread's CPU time, so a busy machine cannot trip it.
const TICK_MS: u64 = 4;
const SIGNALS: [c_int; 6] = [SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGTRAP, SIGVTALRM];

#[repr(C)]
#[derive(Debug, Default)]
struct Switch {
    registers: Registers,
    /// Our stack pointer while the code runs, and 0 otherwise.
    host_sp: u64,
    /// Our MXCSR or FPCR while the code runs.
    host_control: u64,
    has_wide_vectors: bool,
    ticks_left: u64,
    signal: c_int,
}

thread_local! {
    static RUNNING: Cell<*mut Switch> = const { Cell::new(null_mut()) };
    /// The ticks that the compiler has left, or 0 outside it.
    static COMPILER_TICKS: Cell<u64> = const { Cell::new(0) };
    static THREAD_SETUP: io::Result<ThreadSetup> = ThreadSetup::new();
}

static ABORTS_ON_HANG: AtomicBool = AtomicBool::new(false);
static PREVIOUS_HANDLERS: OnceLock<[libc::sigaction; SIGNALS.len()]> = OnceLock::new();

extern "C" fn on_signal(signal: c_int, info: *mut libc::siginfo_t, context: *mut c_void) {
    // SAFETY: `RUNNING` is null or the live `Switch` of this thread.
    let running = unsafe { RUNNING.get().as_mut() };
    // SAFETY: the kernel's context is valid while its handler runs.
    let saved = unsafe { &mut (*context.cast::<libc::ucontext_t>()).uc_mcontext };
    match running.filter(|switch| switch.host_sp != 0) {
        Some(switch) if signal == SIGVTALRM && switch.ticks_left > 0 => switch.ticks_left -= 1,
        Some(switch) => {
            switch.signal = signal;
            host::abandon(saved, switch);
        }
        None if signal == SIGVTALRM => match COMPILER_TICKS.get() {
            1 => end_hung_compile(),
            ticks => COMPILER_TICKS.set(ticks.saturating_sub(1)),
        },
        None => pass_on(signal, info, context),
    }
}

fn end_hung_compile() {
    if ABORTS_ON_HANG.load(Ordering::Relaxed) {
        _ = rustix::io::write(rustix::stdio::stderr(), b"sidexit: the compiler hangs\n");
        std::process::abort();
    }
    // SAFETY: `raise` is safe in a handler.
    unsafe { libc::raise(libc::SIGXCPU) };
}

/// From now on, a compile that passes its limit aborts the process. libFuzzer saves its input on an
/// abort, and does not catch SIGXCPU.
pub(crate) fn abort_on_compiler_hangs() {
    ABORTS_ON_HANG.store(true, Ordering::Relaxed);
}

/// Hands a fault that is not the code's to whoever had the signal before, such as libFuzzer.
fn pass_on(signal: c_int, info: *mut libc::siginfo_t, context: *mut c_void) {
    type PlainHandler = extern "C" fn(c_int);
    type InformedHandler = extern "C" fn(c_int, *mut libc::siginfo_t, *mut c_void);
    let position = SIGNALS.iter().position(|&known| known == signal);
    let previous = PREVIOUS_HANDLERS
        .get()
        .zip(position)
        .map(|(handlers, position)| handlers[position])
        .filter(|previous| ![libc::SIG_DFL, libc::SIG_IGN].contains(&previous.sa_sigaction));
    // SAFETY: the handler has the type that its flags say. Without one, the signal is raised anew
    // under its default.
    unsafe {
        match previous {
            Some(previous) if previous.sa_flags & libc::SA_SIGINFO != 0 => {
                transmute::<usize, InformedHandler>(previous.sa_sigaction)(signal, info, context);
            }
            Some(previous) => transmute::<usize, PlainHandler>(previous.sa_sigaction)(signal),
            None => {
                libc::signal(signal, libc::SIG_DFL);
                libc::raise(signal);
            }
        }
    }
}

fn install_handlers() {
    PREVIOUS_HANDLERS.get_or_init(|| {
        // SAFETY: zeros are a valid `sigaction`, and `on_signal` has the type for SA_SIGINFO.
        SIGNALS.map(|signal| unsafe {
            let mut action: libc::sigaction = zeroed();
            action.sa_sigaction = on_signal as *const () as usize;
            action.sa_flags = libc::SA_SIGINFO | libc::SA_ONSTACK | libc::SA_RESTART;
            libc::sigaddset(&mut action.sa_mask, SIGVTALRM);
            let mut previous = zeroed();
            libc::sigaction(signal, &action, &mut previous);
            previous
        })
    });
}

/// A thread's signal stack and tick timer.
struct ThreadSetup {
    _stack: Pages,
    timer: libc::timer_t,
}

impl ThreadSetup {
    fn new() -> io::Result<ThreadSetup> {
        const STACK_SIZE: u64 = 256 << 10;
        install_handlers();
        let stack = Pages::new(STACK_SIZE)?;
        let tick = libc::timespec { tv_sec: 0, tv_nsec: TICK_MS as i64 * 1_000_000 };
        let period = libc::itimerspec { it_interval: tick, it_value: tick };
        let signal_stack = libc::stack_t {
            ss_sp: stack.address() as *mut c_void,
            ss_flags: 0,
            ss_size: STACK_SIZE as usize,
        };
        let mut timer = null_mut();
        // SAFETY: these are system calls on valid structs, and `drop` withdraws the stack before
        // it is unmapped.
        let failed = unsafe {
            let mut event: libc::sigevent = zeroed();
            event.sigev_notify = libc::SIGEV_THREAD_ID;
            event.sigev_signo = SIGVTALRM;
            event.sigev_notify_thread_id = libc::gettid();
            libc::timer_create(libc::CLOCK_THREAD_CPUTIME_ID, &mut event, &mut timer) != 0
                || libc::timer_settime(timer, 0, &period, null_mut()) != 0
                || libc::sigaltstack(&signal_stack, null_mut()) != 0
        };
        if failed {
            Err(io::Error::last_os_error())
        } else {
            Ok(ThreadSetup { _stack: stack, timer })
        }
    }
}

impl Drop for ThreadSetup {
    fn drop(&mut self) {
        // SAFETY: the timer is ours, and no handler runs on the stack now.
        unsafe {
            libc::timer_delete(self.timer);
            libc::sigaltstack(
                &libc::stack_t { ss_sp: null_mut(), ss_flags: libc::SS_DISABLE, ss_size: 0 },
                null_mut(),
            );
        }
    }
}

/// Runs `compile`, and ends the process with SIGXCPU if that takes over `limit_ms` of CPU time.
/// A compiler cannot be abandoned as compiled code can, so a hang there is for a parent to report.
pub(crate) fn with_compile_limit<T>(
    limit_ms: u64,
    compile: impl FnOnce() -> T + std::panic::UnwindSafe,
) -> std::thread::Result<T> {
    COMPILER_TICKS.set(limit_ms / TICK_MS + 1);
    let result = std::panic::catch_unwind(compile);
    COMPILER_TICKS.set(0);
    result
}

#[derive(Debug)]
pub(crate) struct Cpu {
    switch: Box<Switch>,
    gates: Pages,
}

impl Cpu {
    pub fn new() -> io::Result<Cpu> {
        THREAD_SETUP.with(|setup| {
            setup
                .as_ref()
                .map(drop)
                .map_err(|error| io::Error::new(error.kind(), error.to_string()))
        })?;
        if rustix::param::page_size() as u64 != PAGE {
            return Err(io::Error::other("the harness needs a kernel with pages of 4 KiB"));
        }
        let size = GATE_HEADER + GATES * GATE_SIZE;
        let switch = Switch { has_wide_vectors: host::has_wide_vectors(), ..Switch::default() };
        let mut cpu = Cpu { switch: Box::new(switch), gates: Pages::new(size)? };
        let header = host::gate_header(&raw mut *cpu.switch as u64);
        cpu.gates.bytes_mut(0..header.len() as u64).copy_from_slice(&header);
        let gates = cpu.gates.bytes_mut(GATE_HEADER..size).as_chunks_mut().0.iter_mut();
        for (gate, distance) in gates.zip((GATE_HEADER..).step_by(GATE_SIZE as usize)) {
            *gate = host::gate(distance);
        }
        // The kernel also flushes the instruction cache for pages that become executable.
        cpu.gates.protect(0..size, MprotectFlags::READ | MprotectFlags::EXEC)?;
        Ok(cpu)
    }

    /// The address of gate 0.
    pub fn gates(&self) -> u64 {
        self.gates.address() + GATE_HEADER
    }
}

impl Processor for Cpu {
    fn begin(&mut self, work: u64, _: CodeStyle) {
        // A step takes about a nanosecond. This allows 8 microseconds, and the run 3 ticks more.
        self.switch.ticks_left = 3 + work / (125 * TICK_MS);
    }

    fn resume(&mut self, registers: &mut Registers, _: Access<'_>) -> Result<(), Trap> {
        self.switch.registers = *registers;
        self.switch.signal = 0;
        let switch = &raw mut *self.switch;
        RUNNING.set(switch);
        // SAFETY: none can be proved, since running code that may be wrong is the job. Faults and
        // hangs come back through `on_signal`, and worker processes contain the rest.
        unsafe { host::launch(switch) };
        RUNNING.set(null_mut());
        *registers = self.switch.registers;
        let cause = match self.switch.signal {
            0 => {
                registers.pc -= host::PAST_GATE;
                return Ok(());
            }
            SIGVTALRM => return Err(Trap::hang()),
            SIGSEGV | SIGBUS => "the code touches memory that is not mapped",
            SIGFPE => "a division traps",
            _ => "the code reaches an illegal or trapping instruction",
        };
        Err(Trap::new(Symptom::Crash, cause))
    }
}
