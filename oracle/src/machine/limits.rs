//! What the host may deny a machine, in words that say what to change.

use std::io;
use std::os::fd::OwnedFd;

use rustix::fs::{MemfdFlags, ftruncate, memfd_create};
use rustix::process::{Resource, getrlimit};

/// The address space that a worker needs, with LLVM loaded. Little of it is ever touched.
const NEEDED_KIB: u64 = 4_000_000;

/// The flag of `ulimit` that bounds this process's mappings most, and its value in KiB.
pub(crate) fn address_limit() -> Option<(&'static str, u64)> {
    let limit = |(flag, resource)| Some((flag, getrlimit(resource).current? >> 10));
    let limits = [("-v", Resource::As), ("-d", Resource::Data)].into_iter().filter_map(limit);
    limits.min_by_key(|&(_, kibibytes)| kibibytes)
}

/// Adds the likely cause to an error that says no more than that memory has run out.
pub(crate) fn explain_shortage(error: io::Error) -> io::Error {
    if error.raw_os_error() != Some(libc::ENOMEM) {
        return error;
    }
    let cause = match address_limit() {
        Some((flag, kibibytes)) => format!("`ulimit {flag}` allows {kibibytes}"),
        None => "the system refuses that, as it may if vm.overcommit_memory is 2".into(),
    };
    let message = format!(
        "a worker reserves about {NEEDED_KIB} KiB of address space, though it uses little of it, \
         and {cause}"
    );
    io::Error::new(error.kind(), message)
}

/// A file in memory. One that is too large for `ulimit -f` is an error here, and not a signal.
pub(crate) fn memory_file(name: &str, len: u64) -> io::Result<OwnedFd> {
    if getrlimit(Resource::Fsize).current.is_some_and(|limit| limit < len) {
        let message = format!("`ulimit -f` forbids a shared memory of {} MiB", len >> 20);
        return Err(io::Error::new(io::ErrorKind::FileTooLarge, message));
    }
    let file = memfd_create(name, MemfdFlags::CLOEXEC)?;
    ftruncate(&file, len)?;
    Ok(file)
}

/// Says why pages cannot become executable.
pub(super) fn explain_ban(error: io::Error) -> io::Error {
    if error.kind() != io::ErrorKind::PermissionDenied {
        return error;
    }
    let message = format!(
        "this host forbids executable mappings, which compiled code and Unicorn need; look for \
         SELinux's execmem, systemd's MemoryDenyWriteExecute or a seccomp filter ({error})"
    );
    io::Error::new(error.kind(), message)
}
