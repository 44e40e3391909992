//! The three witnesses: the reference interpreter, this CPU, and Unicorn. qemu-user can stand in
//! for the last.

pub(crate) mod emulator;
pub(crate) mod interpreter;
pub(crate) mod native;
pub(crate) mod qemu;
