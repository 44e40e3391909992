//! The compilers under test: our back end, Cranelift, LLVM, and yours.
//!
//! # What a subject's code must do
//! A loop is a C function `fn(words: *mut u64) -> u32`. Its inputs are in `words`, in order. Each
//! takes as many [words](sidexit_ir::Type::words) as its bits need, the lowest first, and the bits
//! above its size do not count. To leave by an exit, the function stores the exit's values there
//! in the same way, holes left out, and returns the number of the [`ExitId`]. Frames, labels and
//! bridges are the subject's own affair: it may patch its code, or compile all of it again.
//!
//! Objects lie as [`layout`](sidexit_ir::layout) says. They never move under such code,
//! so it needs no stack maps and no barriers.
//!
//! A force token is one more than the address of a record in the frame. During a call that a
//! `guard_not_forced` follows, the record's words hold the number of that guard's exit, then 0,
//! then the exit's values. Forcing reads the values and makes the second word 1.

mod adapter;
mod capabilities;
#[cfg(feature = "cranelift")]
#[doc(hidden)]
pub mod cranelift;
mod extensions;
pub(crate) mod family;
mod function;
pub(crate) mod last_words;
mod llvm;
mod none;
mod object;
mod own;
mod refusal;
mod regalloc2;
mod runtime;
mod source;
mod support;

use std::io;
use std::path::PathBuf;

use sidexit_backend::Jit;
use sidexit_ir::case::Settings;
use sidexit_ir::{BlockId, EntryValue, ExitId, LoopId, Target, Unit};

pub use self::regalloc2::Regalloc2;
use crate::machine::{Image, Linkage, Placement};
pub(crate) use adapter::{Adapter, Connection, Runner, keep};
pub(crate) use capabilities::Capabilities;
pub(crate) use own::{ALLOCATOR, AfterPass, Pass, support as own_support};
pub use refusal::Refusal;
pub(crate) use refusal::note_panic_place;
pub use runtime::Runtime;
pub(crate) use runtime::{Listener, Output, Progress, timed};
pub(crate) use source::{Source, Translation};
pub use support::{Choice, Support};

pub(crate) const OWN_NAME: &str = "sidexit";
pub(crate) const NONE_NAME: &str = "none";
const BUILT_IN_NAMES: [&str; 4] = [OWN_NAME, "cranelift", "llvm", NONE_NAME];

/// A compiler under test. It is given only valid units that keep to its [`Support`].
///
/// A panic or a [`Refusal`] is a finding, and so is code that crashes, hangs or gives a wrong
/// result. Under [`Harness::check`](crate::Harness::check), the subject and its code both run in
/// the caller's process.
pub trait Subject {
    /// For `--subject` and `set subject`: letters, digits and `_`.
    fn name(&self) -> &'static str;

    fn support(&self) -> Support;

    /// What it supports on one target, if that differs from one to the next.
    fn support_for(&self, _target: Target) -> Support {
        self.support()
    }

    /// Says what to install, if the compiler that `settings` ask for is missing. That is never a
    /// finding.
    fn check_installed(&self, _settings: &Settings) -> Result<(), String> {
        Ok(())
    }

    /// The name and version of the compiler that `settings` ask for. A finding records it.
    fn version(&self, _settings: &Settings) -> Option<String> {
        None
    }

    /// The files and folders that the compiler is made of, besides this program, the shared
    /// libraries that it has loaded and the programs that it has started. A campaign starts again
    /// at its first case once any of that has changed. With `None`, it does so on every run.
    fn sources(&self, _settings: &Settings) -> Option<Vec<PathBuf>> {
        Some(Vec::new())
    }

    /// Starts a case: all earlier code is gone. An option that the settings leave out has its
    /// first value.
    fn reset(&mut self, settings: &Settings);

    /// Installs code for a loop, and [sets its entry](Runtime::set_entry).
    fn compile_loop(
        &mut self,
        runtime: &mut Runtime<'_>,
        id: LoopId,
        unit: &Unit,
    ) -> Result<(), Refusal>;

    /// From now on, `guard` continues in `unit` when it fails.
    fn attach_bridge(
        &mut self,
        runtime: &mut Runtime<'_>,
        guard: ExitId,
        unit: &Unit,
    ) -> Result<(), Refusal>;

    /// Installs a loop that enters `unit` at `block`, with those of `values` that are not fixed as
    /// its inputs. Only a subject that declares [`Support::osr`] is asked.
    fn compile_osr(
        &mut self,
        _runtime: &mut Runtime<'_>,
        _id: LoopId,
        _unit: &Unit,
        _block: BlockId,
        _values: &[EntryValue],
    ) -> Result<(), Refusal> {
        Err(Refusal::limit("the subject has no on-stack replacement"))
    }

    /// From now on, each `guard_not_invalidated` so far in the loop and its bridges fails.
    fn invalidate(&mut self, _runtime: &mut Runtime<'_>, _id: LoopId) -> Result<(), Refusal> {
        Ok(())
    }

    /// The case so far in the compiler's own terms. Findings, `explain` and `show` print it.
    fn listing(&self) -> String {
        String::new()
    }

    /// How one run enters the code and reads its exits. Exit tables, stack maps and counters each
    /// need a linkage of the subject's own.
    #[doc(hidden)]
    #[allow(private_interfaces)]
    fn linkage<'a>(&'a self, image: &'a Image) -> Box<dyn Linkage + 'a> {
        Box::new(&image.functions)
    }

    /// The subject as a witness, if it runs its own code.
    #[doc(hidden)]
    #[allow(private_interfaces)]
    fn runner(&mut self) -> Option<&mut dyn Runner> {
        None
    }

    /// The stages that blame looks into, if the subject has stage evidence.
    #[doc(hidden)]
    #[allow(private_interfaces)]
    fn stages(&self) -> Option<&Jit<Placement>> {
        None
    }

    /// The same, after they have learnt the structs of `image`.
    #[doc(hidden)]
    #[allow(private_interfaces)]
    fn stages_mut(&mut self, _image: &Image) -> Option<&mut Jit<Placement>> {
        None
    }
}

pub(crate) fn built_in(image: &Image) -> io::Result<Vec<Box<dyn Subject>>> {
    Ok(vec![
        Box::new(own::Own::new(image)?),
        #[cfg(feature = "cranelift")]
        Box::new(cranelift::Cranelift::default()),
        Box::new(llvm::Llvm::default()),
        Box::new(none::NoCompiler),
    ])
}
