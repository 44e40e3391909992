//! The three witnesses: the reference interpreter, this CPU, and Unicorn.

pub(crate) mod emulator;
pub(crate) mod interpreter;
pub(crate) mod native;
