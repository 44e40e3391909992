//! One qemu-user process, which runs the monitor and makes system calls on request.

use std::fs::File;
use std::io::{self, ErrorKind, Read, Write};
use std::os::fd::{AsRawFd, BorrowedFd, OwnedFd, RawFd};
use std::os::unix::net::UnixStream;
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use rustix::fs::{MemfdFlags, memfd_create};
use rustix::process::{Pid, Resource, Rlimit, prlimit};
use sidexit_ir::Target;

use super::Failure;
use super::guest::Guest;

const LOAD_ADDRESS: u64 = 0x40_0000;
const FILE_HEADER_SIZE: u16 = 64;
const SEGMENT_HEADER_SIZE: u16 = 56;
/// The address of the monitor's first instruction.
pub(super) const MONITOR: u64 = LOAD_ADDRESS + (FILE_HEADER_SIZE + SEGMENT_HEADER_SIZE) as u64;

/// How long an answer may take, besides the time that the code under test is allowed.
pub(super) const PATIENCE: Duration = Duration::from_secs(10);

/// The monitor's first and third argument registers.
#[derive(Clone, Copy, Debug)]
pub(super) struct Answer {
    /// The result of a system call, or else a signal's number.
    pub value: u64,
    /// After a signal, the address of its `ucontext_t`.
    pub context: u64,
}

#[derive(Debug)]
pub(super) struct Process {
    child: Child,
    socket: UnixStream,
}

impl Process {
    /// Starts the monitor, and gives the numbers by which it knows `files`.
    pub fn start<const N: usize>(
        target: Target,
        guest: &Guest,
        files: [BorrowedFd<'_>; N],
    ) -> Result<(Process, [RawFd; N]), Failure> {
        let mut program = File::from(memfd_create("sidexit-monitor", MemfdFlags::CLOEXEC)?);
        program.write_all(&executable(guest))?;
        // Unlike the originals, these copies stay open in the child.
        let program = rustix::io::dup(program)?;
        let files = files.iter().map(rustix::io::dup).collect::<Result<Vec<OwnedFd>, _>>()?;
        let (socket, theirs) = UnixStream::pair()?;
        let child = spawn(target, &program, theirs.into())?;
        let mut process = Process { child, socket };
        let no_core = Rlimit { current: Some(0), maximum: Some(0) };
        _ = prlimit(Some(Pid::from_child(&process.child)), Resource::Core, no_core);
        process.answer(PATIENCE)?;
        Ok((process, std::array::from_fn(|position| files[position].as_raw_fd())))
    }

    /// Makes a system call that must succeed, and gives its result.
    pub fn call(&mut self, number: u64, args: &[u64]) -> Result<u64, Failure> {
        let result = self.request(number, args, PATIENCE)?.value;
        match result as i64 {
            error @ -4095..0 => Err(io::Error::from_raw_os_error(-error as i32).into()),
            _ => Ok(result),
        }
    }

    /// Makes a system call, and waits for its result or for the signal that it leads to.
    pub fn request(
        &mut self,
        number: u64,
        args: &[u64],
        patience: Duration,
    ) -> Result<Answer, Failure> {
        let mut words = [0, 0, 0, 0, 0, 0, number];
        words[..args.len()].copy_from_slice(args);
        self.socket.write_all(words.map(u64::to_le_bytes).as_flattened()).map_err(lost)?;
        self.answer(patience)
    }

    fn answer(&mut self, patience: Duration) -> Result<Answer, Failure> {
        let mut words = [[0; 8]; 2];
        self.socket.set_read_timeout(Some(patience))?;
        self.socket.read_exact(words.as_flattened_mut()).map_err(lost)?;
        let [value, context] = words.map(u64::from_le_bytes);
        Ok(Answer { value, context })
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        _ = self.child.kill();
        _ = self.child.wait();
    }
}

fn lost(error: io::Error) -> Failure {
    match error.kind() {
        ErrorKind::WouldBlock | ErrorKind::TimedOut => Failure::Silent,
        _ => Failure::Died,
    }
}

fn spawn(target: Target, program: &OwnedFd, socket: OwnedFd) -> Result<Child, Failure> {
    for name in [format!("qemu-{target}"), format!("qemu-{target}-static")] {
        let spawned = Command::new(name)
            .arg(format!("/proc/self/fd/{}", program.as_raw_fd()))
            .stdin(socket.try_clone()?)
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn();
        match spawned {
            Err(error) if error.kind() == ErrorKind::NotFound => {}
            spawned => return Ok(spawned?),
        }
    }
    Err(Failure::Absent(target))
}

/// A static ELF file of one segment, which holds its headers and the monitor.
fn executable(guest: &Guest) -> Vec<u8> {
    const EXECUTABLE: u16 = 2;
    const LOADED: u32 = 1;
    const READ_AND_EXECUTE: u32 = 5;
    let monitor = (guest.monitor)();
    let size = MONITOR - LOAD_ADDRESS + monitor.len() as u64;
    let parts: &[&[u8]] = &[
        b"\x7fELF\x02\x01\x01\0\0\0\0\0\0\0\0\0", // 64 bits, little-endian
        &EXECUTABLE.to_le_bytes(),
        &guest.machine.to_le_bytes(),
        &1u32.to_le_bytes(), // the version
        &MONITOR.to_le_bytes(),
        &u64::from(FILE_HEADER_SIZE).to_le_bytes(), // where the segment's header is
        &[0; 12],                                   // no sections, no flags
        &FILE_HEADER_SIZE.to_le_bytes(),
        &SEGMENT_HEADER_SIZE.to_le_bytes(),
        &1u16.to_le_bytes(), // one segment
        &[0; 6],             // no sections
        &LOADED.to_le_bytes(),
        &READ_AND_EXECUTE.to_le_bytes(),
        &0u64.to_le_bytes(), // from the start of the file
        &[LOAD_ADDRESS.to_le_bytes(); 2].concat(),
        &[size.to_le_bytes(); 2].concat(),
        &4096u64.to_le_bytes(), // the alignment
        &monitor,
    ];
    parts.concat()
}
