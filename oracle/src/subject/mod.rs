//! The compilers under test. Our back end is one, Cranelift is another, and yours can be a third.
//!
//! # What a subject's code must do
//! A loop is a C function `fn(words: *mut u64) -> u32`. Its inputs are in `words`, in order; of a
//! 32-bit value only the low half counts. To leave by an exit, it stores the exit's values there
//! in the same way, holes left out, and returns the number of the [`ExitId`]. Frames, labels and
//! bridges are the subject's own affair: it may patch its code, or compile all of it again.
//!
//! Objects lie as [`layout`](sidexit_ir::layout) says. They never move under such code,
//! so it needs no stack maps and no barriers.
//!
//! A force token is one more than the address of a record in the frame. During a call that a
//! `guard_not_forced` follows, the record's words hold the number of that guard's exit, then 0,
//! then the exit's values. Forcing reads the values and makes the second word 1.

#[cfg(feature = "cranelift")]
#[doc(hidden)]
pub mod cranelift;
mod own;
mod refusal;
mod regalloc2;
mod runtime;
mod support;

use sidexit_backend::Jit;
use sidexit_ir::case::Settings;
use sidexit_ir::{ExitId, LoopId, Unit};

pub use self::regalloc2::Regalloc2;
use crate::witness::machine::Placement;
pub use refusal::Refusal;
pub use runtime::Runtime;
pub use support::{Choice, Support};

pub(crate) const OWN_NAME: &str = "sidexit";

/// A compiler under test. It is given only valid units that keep to its [`Support`].
///
/// A panic or a [`Refusal`] is a finding, and so is code that crashes, hangs or gives a wrong result.
pub trait Subject {
    /// For `--subject` and `set subject`: letters, digits and `_`.
    fn name(&self) -> &'static str;

    fn support(&self) -> Support;

    /// Starts a case: all earlier code is gone. An option that the settings leave out has its first value.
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

    /// From now on, each `guard_not_invalidated` so far in the loop and its bridges fails.
    fn invalidate(&mut self, _runtime: &mut Runtime<'_>, _id: LoopId) -> Result<(), Refusal> {
        Ok(())
    }

    /// The case so far in the compiler's own terms. Findings, `explain` and `show` print it.
    fn listing(&self) -> String {
        String::new()
    }
}

pub(crate) fn built_in(jit: &mut Jit<Placement>) -> Vec<Box<dyn Subject>> {
    vec![
        Box::new(own::Own::new(jit)),
        #[cfg(feature = "cranelift")]
        Box::new(cranelift::Cranelift::default()),
    ]
}

pub(crate) use own::{ALLOCATOR, support as own_support};
