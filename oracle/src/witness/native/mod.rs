//! Runs compiled code on this CPU, as a coroutine with its own stack.
//!
//! The code runs until it reaches a gate, which saves every register and returns here. A fault or
//! a spent time budget raises a signal, whose handler abandons the code and also returns here.

#[cfg_attr(target_arch = "x86_64", path = "x64.rs")]
#[cfg_attr(target_arch = "aarch64", path = "a64.rs")]
mod host;

use std::cell::Cell;
use std::io;
use std::mem::zeroed;
use std::ptr::null_mut;
use std::sync::OnceLock;

use libc::{SIGBUS, SIGFPE, SIGILL, SIGSEGV, SIGTRAP, SIGVTALRM, c_int, c_void};
use rustix::mm::MprotectFlags;

use super::arena::{PAGE, Pages};
use super::machine::{Access, GATE_HEADER, GATE_SIZE, GATES, Processor, Registers, Trap};
use crate::verdict::Symptom;

/// The watchdog counts ticks of this thread's CPU time, so a busy machine cannot trip it.
const TICK_MS: u64 = 4;
const SIGNALS: [c_int; 6] = [SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGTRAP, SIGVTALRM];

#[repr(C)]
#[derive(Debug, Default)]
struct Switch {
    registers: Registers,
    /// Our stack pointer while the code runs, and 0 otherwise.
    host_sp: u64,
    ticks_left: u64,
    signal: c_int,
}

thread_local! {
    static RUNNING: Cell<*mut Switch> = const { Cell::new(null_mut()) };
    /// The ticks that the compiler has left, or 0 outside it.
    static COMPILER_TICKS: Cell<u64> = const { Cell::new(0) };
    static THREAD_SETUP: io::Result<ThreadSetup> = ThreadSetup::new();
}

static PREVIOUS_HANDLERS: OnceLock<[libc::sigaction; SIGNALS.len()]> = OnceLock::new();

extern "C" fn on_signal(signal: c_int, info: *mut libc::siginfo_t, context: *mut c_void) {
    // SAFETY: `RUNNING` is null or the live `Switch` of this thread, and the kernel's context is valid.
    let (running, saved) =
        unsafe { (RUNNING.get().as_mut(), &mut (*context.cast::<libc::ucontext_t>()).uc_mcontext) };
    match running.filter(|switch| switch.host_sp != 0) {
        Some(switch) if signal == SIGVTALRM && switch.ticks_left > 0 => switch.ticks_left -= 1,
        Some(switch) => {
            switch.signal = signal;
            host::abandon(saved, switch);
        }
        None if signal == SIGVTALRM => match COMPILER_TICKS.get() {
            // SAFETY: `raise` is safe in a handler.
            1 => _ = unsafe { libc::raise(libc::SIGXCPU) },
            ticks => COMPILER_TICKS.set(ticks.saturating_sub(1)),
        },
        None => pass_on(signal, info, context),
    }
}

/// Hands a fault that is not the code's to whoever had the signal before, such as libFuzzer.
fn pass_on(signal: c_int, info: *mut libc::siginfo_t, context: *mut c_void) {
    let previous = PREVIOUS_HANDLERS
        .get()
        .zip(SIGNALS.iter().position(|&known| known == signal))
        .map(|(handlers, at)| handlers[at]);
    // SAFETY: the handler has the type that its flags say. Without one, the signal is raised anew under its default.
    unsafe {
        match previous
            .filter(|previous| ![libc::SIG_DFL, libc::SIG_IGN].contains(&previous.sa_sigaction))
        {
            Some(previous) if previous.sa_flags & libc::SA_SIGINFO != 0 => {
                std::mem::transmute::<usize, extern "C" fn(c_int, *mut libc::siginfo_t, *mut c_void)>(
                    previous.sa_sigaction,
                )(signal, info, context);
            }
            Some(previous) => {
                std::mem::transmute::<usize, extern "C" fn(c_int)>(previous.sa_sigaction)(signal)
            }
            None => {
                libc::signal(signal, libc::SIG_DFL);
                libc::raise(signal);
            }
        }
    }
}

fn install_handlers() {
    PREVIOUS_HANDLERS.get_or_init(|| {
        // SAFETY: zeros are a valid `sigaction`, and `on_signal` has the type that SA_SIGINFO asks for.
        SIGNALS.map(|signal| unsafe {
            let (mut action, mut previous): (libc::sigaction, libc::sigaction) =
                (zeroed(), zeroed());
            action.sa_sigaction = on_signal as *const () as usize;
            action.sa_flags = libc::SA_SIGINFO | libc::SA_ONSTACK | libc::SA_RESTART;
            libc::sigaddset(&mut action.sa_mask, SIGVTALRM);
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
        let mut timer = null_mut();
        // SAFETY: plain system calls on valid structs; `drop` withdraws the stack before it is unmapped.
        let failed = unsafe {
            let mut event: libc::sigevent = zeroed();
            (event.sigev_notify, event.sigev_signo, event.sigev_notify_thread_id) =
                (libc::SIGEV_THREAD_ID, SIGVTALRM, libc::gettid());
            libc::timer_create(libc::CLOCK_THREAD_CPUTIME_ID, &mut event, &mut timer) != 0
                || libc::timer_settime(
                    timer,
                    0,
                    &libc::itimerspec { it_interval: tick, it_value: tick },
                    null_mut(),
                ) != 0
                || libc::sigaltstack(
                    &libc::stack_t {
                        ss_sp: stack.address() as *mut c_void,
                        ss_flags: 0,
                        ss_size: STACK_SIZE as usize,
                    },
                    null_mut(),
                ) != 0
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

/// Runs `compile`, and ends the process with SIGXCPU if that takes more than `limit_ms` of CPU time.
/// Rust code cannot be abandoned as compiled code can, so a hang there is for a parent to report.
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
        let mut cpu = Cpu { switch: Box::default(), gates: Pages::new(size)? };
        let header = host::gate_header(&raw mut *cpu.switch as u64);
        cpu.gates.bytes_mut(0..header.len() as u64).copy_from_slice(&header);
        let gates = cpu.gates.bytes_mut(GATE_HEADER..size).as_chunks_mut().0.iter_mut();
        gates
            .zip((GATE_HEADER..).step_by(GATE_SIZE as usize))
            .for_each(|(gate, distance)| *gate = host::gate(distance));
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
    fn begin(&mut self, work: u64) {
        // A step takes about a nanosecond. This allows it 8 microseconds, and the run 3 ticks more.
        self.switch.ticks_left = 3 + work / (125 * TICK_MS);
    }

    fn resume(&mut self, registers: &mut Registers, _: Access<'_>) -> Result<(), Trap> {
        (self.switch.registers, self.switch.signal) = (*registers, 0);
        let switch = &raw mut *self.switch;
        RUNNING.set(switch);
        // SAFETY: none can be proved, since running code that may be wrong is the job. Faults and
        // hangs come back through `on_signal`, and worker processes contain the rest.
        unsafe { host::launch(switch) };
        RUNNING.set(null_mut());
        *registers = self.switch.registers;
        let (symptom, cause) = match self.switch.signal {
            0 => {
                registers.pc -= host::PAST_GATE;
                return Ok(());
            }
            SIGVTALRM => (Symptom::Hang, "the code does not stop"),
            SIGSEGV | SIGBUS => (Symptom::Crash, "the code touches memory that is not mapped"),
            SIGFPE => (Symptom::Crash, "a division traps"),
            _ => (Symptom::Crash, "the code reaches an illegal or trapping instruction"),
        };
        Err(Trap::new(symptom, cause))
    }
}
