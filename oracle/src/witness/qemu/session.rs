//! A monitor that has mapped the machine's memory, and waits in its signal handler.

use std::fs::File;
use std::ops::Range;
use std::os::fd::{AsFd, RawFd};
use std::os::unix::fs::FileExt;
use std::time::Duration;

use libc::c_int;
use rustix::fs::{MemfdFlags, memfd_create};
use sidexit_ir::Target;

use super::frame::{Direction, Frame};
use super::guest::Guest;
use super::process::{Answer, MONITOR, PATIENCE, Process};
use super::{Failure, Region};
use crate::isa::Registers;
use crate::machine::arena::PAGE;

/// The scratch memory starts with a system call's arguments, and the handler's stack follows.
const SIGNAL_STACK: Range<u64> = PAGE..32 * PAGE;

/// The signal that ends code which has had its time. These numbers are the same on every target.
pub(super) const OUT_OF_TIME: c_int = libc::SIGPROF;
const CAUGHT: [c_int; 6] =
    [libc::SIGSEGV, libc::SIGBUS, libc::SIGILL, libc::SIGFPE, libc::SIGTRAP, OUT_OF_TIME];
/// x86-64 insists on this flag, though the handler never returns.
const SA_RESTORER: c_int = 0x0400_0000;

pub(super) struct Session {
    guest: &'static Guest,
    process: Process,
    /// Memory that the monitor has at `scratch_address`.
    scratch: File,
    scratch_address: u64,
    /// That of the signal which the monitor is handling.
    frame: Frame,
}

impl Session {
    pub fn start(target: Target, regions: &[Region; 3]) -> Result<Session, Failure> {
        let guest = Guest::of(target).ok_or(Failure::Absent(target))?;
        let scratch = File::from(memfd_create("sidexit-scratch", MemfdFlags::CLOEXEC)?);
        scratch.set_len(SIGNAL_STACK.end)?;
        let [arena, context, code] = regions.each_ref().map(|region| region.file.as_fd());
        let (process, [numbers @ .., scratch_number]) =
            Process::start(target, guest, [arena, context, code, scratch.as_fd()])?;
        let frame = Frame { address: 0, bytes: Vec::new(), direction: Direction::FromFrame };
        let mut session = Session { guest, process, scratch, scratch_address: 0, frame };
        for (region, number) in regions.iter().zip(numbers) {
            let address = session.map(region.addresses.clone(), region.protection, number)?;
            if address != region.addresses.start {
                return Err(Failure::AddressTaken);
            }
        }
        let writable = libc::PROT_READ | libc::PROT_WRITE;
        session.scratch_address = session.map(0..SIGNAL_STACK.end, writable, scratch_number)?;
        session.enter_handler()?;
        Ok(session)
    }

    /// Maps a file, at `addresses` if they are free. A fixed mapping could replace qemu's own.
    fn map(
        &mut self,
        addresses: Range<u64>,
        protection: c_int,
        file: RawFd,
    ) -> Result<u64, Failure> {
        let Range { start, end } = addresses;
        let args = [start, end - start, protection as u64, libc::MAP_SHARED as u64, file as u64, 0];
        self.process.call(self.guest.calls.mmap, &args)
    }

    /// Makes each access to a page fault.
    pub fn close_page(&mut self, address: u64) -> Result<(), Failure> {
        self.process.call(self.guest.calls.mprotect, &[address, PAGE, libc::PROT_NONE as u64])?;
        Ok(())
    }

    /// Puts a struct of words where the next system call can read it, and gives its address.
    fn argument(&self, words: [u64; 4]) -> Result<u64, Failure> {
        self.scratch.write_all_at(words.map(u64::to_le_bytes).as_flattened(), 0)?;
        Ok(self.scratch_address)
    }

    fn enter_handler(&mut self) -> Result<(), Failure> {
        let calls = &self.guest.calls;
        let bottom = self.scratch_address + SIGNAL_STACK.start;
        // The spare word lets the last field of a frame be read as a whole word.
        let stack = self.argument([bottom, 0, SIGNAL_STACK.end - SIGNAL_STACK.start - 8, 0])?;
        self.process.call(calls.sigaltstack, &[stack, 0])?;

        // The mask is the third word or the fourth, by the target. It blocks every signal.
        let flags = libc::SA_SIGINFO | libc::SA_ONSTACK | SA_RESTORER;
        let action = self.argument([MONITOR, flags as u64, u64::MAX, u64::MAX])?;
        for signal in CAUGHT {
            self.process.call(calls.rt_sigaction, &[signal as u64, action, 0, 8])?;
        }
        let pid = self.process.call(calls.getpid, &[])?;
        let answer = self.process.request(calls.kill, &[pid, libc::SIGTRAP as u64], PATIENCE)?;
        self.read_frame(answer)
    }

    fn read_frame(&mut self, answer: Answer) -> Result<(), Failure> {
        let offset = answer.context.wrapping_sub(self.scratch_address);
        if !SIGNAL_STACK.contains(&offset) {
            return Err(Failure::Garbled);
        }
        self.frame.address = answer.context;
        self.frame.bytes.resize((SIGNAL_STACK.end - offset) as usize, 0);
        Ok(self.scratch.read_exact_at(&mut self.frame.bytes, offset)?)
    }

    fn exchange(&mut self, direction: Direction, registers: &mut Registers) -> Result<(), Failure> {
        self.frame.direction = direction;
        (self.guest.exchange)(&mut self.frame, registers).ok_or(Failure::Garbled)
    }

    /// Runs from `registers` until a signal, and gives its number. The `limit` is on CPU time, so
    /// that a busy machine does not make the code seem to hang.
    pub fn run(&mut self, registers: &mut Registers, limit: Duration) -> Result<c_int, Failure> {
        let calls = &self.guest.calls;
        let timer = self.argument([0, 0, limit.as_secs(), limit.subsec_micros().into()])?;
        self.process.call(calls.setitimer, &[libc::ITIMER_PROF as u64, timer, 0])?;

        self.exchange(Direction::ToFrame, registers)?;
        self.scratch.write_all_at(&self.frame.bytes, self.frame.address - self.scratch_address)?;
        let answer = self.process.request(calls.rt_sigreturn, &[], PATIENCE + 4 * limit)?;
        self.read_frame(answer)?;
        self.exchange(Direction::FromFrame, registers)?;
        Ok(answer.value as c_int)
    }
}
