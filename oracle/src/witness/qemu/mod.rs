//! Runs compiled code under qemu-user, as a second opinion on Unicorn.
//!
//! qemu-user runs Linux programs, so it is given one: a [monitor](guest) of some twenty
//! instructions, which makes the system calls that the harness sends it over a socket. Through it
//! the harness maps the machine's memory at the usual addresses, and makes the monitor its own
//! signal handler. The data is shared with this process, and the code is a copy.
//!
//! To run code, the harness writes the registers into the signal's frame and has the monitor return
//! from the signal. Nothing is mapped at the gates, so reaching one raises the next signal, whose
//! frame holds the registers again. Helpers, heap and exits are the machine's, as under any other
//! processor.

mod frame;
mod guest;
mod process;
mod session;

use std::fs::File;
use std::io;
use std::ops::Range;
use std::os::fd::OwnedFd;
use std::os::unix::fs::FileExt;
use std::rc::Rc;
use std::time::Duration;

use libc::c_int;
use sidexit_ir::Target;

use crate::isa::Registers;
use crate::machine::arena::{self, GuestMemory};
use crate::machine::code::{CodeMemory, Views};
use crate::machine::limits::memory_file;
use crate::machine::{Access, CodeStyle, Processor, context};
use crate::verdict::{Symptom, Trap};
use session::{OUT_OF_TIME, Session};

/// Each new qemu lies at other addresses, so one that is in the way is started again.
const STARTS: usize = 4;

/// Why qemu-user has no opinion.
#[derive(Debug, thiserror::Error)]
pub(crate) enum Failure {
    #[error("qemu-{0} is not installed; it is in the package qemu-user")]
    Absent(Target),
    #[error("qemu-user does not answer")]
    Silent,
    #[error("qemu-user died")]
    Died,
    #[error("qemu-user's answer makes no sense")]
    Garbled,
    #[error("qemu-user lies at addresses that the case needs")]
    AddressTaken,
    #[error("qemu-user cannot be set up: {0}")]
    Io(#[from] io::Error),
}

impl From<rustix::io::Errno> for Failure {
    fn from(error: rustix::io::Errno) -> Failure {
        Failure::Io(error.into())
    }
}

/// Memory that both processes map.
struct Region {
    file: OwnedFd,
    addresses: Range<u64>,
    protection: c_int,
}

/// Serves one case.
pub(crate) struct Qemu {
    target: Target,
    /// The arena, the context and the code.
    regions: [Region; 3],
    /// What the code's region is a copy of.
    code: Rc<Views>,
    gates: Range<u64>,
    /// Started when it is first needed. All that outlasts a run is in the regions.
    session: Option<Session>,
    /// How many of the buffers have their guard page in that session.
    guarded_buffers: usize,
    /// The CPU time that the code may take from one gate to the next.
    limit: Duration,
    /// Once this is set, the traps say nothing about the code.
    pub failure: Option<Failure>,
}

impl Qemu {
    /// Clears `memory`, which must be an emulator's own.
    pub fn new(
        target: Target,
        code: &CodeMemory,
        memory: &mut GuestMemory,
        gates: Range<u64>,
    ) -> Result<Qemu, Failure> {
        let data = libc::PROT_READ | libc::PROT_WRITE;
        let own_context = memory.own_context.as_mut().expect("an emulator has its own context");
        let context = Region {
            file: own_context.share()?,
            addresses: memory.context..memory.context + context::SIZE,
            protection: data,
        };
        let arena = Region {
            file: memory.arena.share()?,
            addresses: memory.region(&(0..arena::SIZE)),
            protection: data,
        };
        let file = memory_file("sidexit-code", code.range().end - code.range().start)?;
        let copy =
            Region { file, addresses: code.range(), protection: libc::PROT_READ | libc::PROT_EXEC };
        Ok(Qemu {
            target,
            regions: [arena, context, copy],
            code: code.views.clone(),
            gates,
            session: None,
            guarded_buffers: 0,
            limit: Duration::ZERO,
            failure: None,
        })
    }

    /// qemu keeps its translations of the old code, so a new one takes over.
    pub fn forget_code(&mut self) {
        self.session = None;
    }

    fn copy_code(&self) -> io::Result<()> {
        let [.., copy] = &self.regions;
        let file = File::from(copy.file.try_clone()?);
        for range in self.code.used() {
            let mut bytes = vec![0; (range.end - range.start) as usize];
            self.code.read(range.start, &mut bytes);
            file.write_all_at(&bytes, range.start - copy.addresses.start)?;
        }
        Ok(())
    }

    fn start(&mut self) -> Result<Session, Failure> {
        self.copy_code()?;
        let mut attempts = (0..STARTS).map(|_| Session::start(self.target, &self.regions));
        let started = attempts.find(|started| !matches!(started, Err(Failure::AddressTaken)));
        let mut session = started.unwrap_or(Err(Failure::AddressTaken))?;
        let [arena, ..] = &self.regions;
        session.close_page(arena.addresses.start)?;
        self.guarded_buffers = 0;
        Ok(session)
    }

    fn run(&mut self, registers: &mut Registers, buffers: &[Range<u64>]) -> Result<c_int, Failure> {
        let mut session = match self.session.take() {
            Some(session) => session,
            None => self.start()?,
        };
        for buffer in &buffers[self.guarded_buffers..] {
            session.close_page(buffer.end)?;
        }
        self.guarded_buffers = buffers.len();
        let signal = session.run(registers, self.limit)?;
        self.session = Some(session);
        Ok(signal)
    }
}

impl Processor for Qemu {
    fn begin(&mut self, work: u64, _: CodeStyle) {
        self.limit = Duration::from_secs(1) + Duration::from_micros(work);
    }

    fn resume(&mut self, registers: &mut Registers, access: Access<'_>) -> Result<(), Trap> {
        let cause = match self.run(registers, access.buffers) {
            Ok(OUT_OF_TIME) => return Err(Trap::hang()),
            Ok(_) if self.gates.contains(&registers.pc) => return Ok(()),
            Ok(signal) => {
                let name = signal_hook::low_level::signal_name(signal).unwrap_or("a signal");
                format!("the code faults ({name})")
            }
            Err(failure) => self.failure.insert(failure).to_string(),
        };
        Err(Trap::new(Symptom::Crash, cause))
    }
}
