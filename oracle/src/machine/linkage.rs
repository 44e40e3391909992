//! How the harness enters a subject's code, and reads its exits and frames.

use std::ops::Range;

use sidexit_ir::{Const, Counter, ExitId, Literal, LoopId};

use super::arena::GuestMemory;
use crate::verdict::{Symptom, Trap};

/// The values of an exit. `None` is a hole.
pub(crate) type Values = Vec<Option<Literal>>;

/// The values of an exit that has no wide ones.
pub(crate) fn values_of(constants: &[Option<Const>]) -> Values {
    constants.iter().map(|value| value.map(Literal::from)).collect()
}

pub(crate) type UpdateRoots<'a> = dyn FnMut(&mut GuestMemory, &mut [u64]) -> Result<(), Trap> + 'a;

/// The frames of the code that has called out.
pub(crate) trait Activation {
    /// Lets `update` change every live reference.
    fn update_roots(
        &mut self,
        memory: &mut GuestMemory,
        update: &mut UpdateRoots<'_>,
    ) -> Result<(), Trap>;

    /// Forces the frame of `token`, and gives the values that it read there.
    fn force(&mut self, memory: &mut GuestMemory, token: u64) -> Result<Values, Trap>;
}

/// A call to a C function of one word.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Call {
    pub function: u64,
    pub argument: u64,
}

/// How much the harness knows of the shape of the code.
#[derive(Clone, Debug, Default)]
pub(crate) enum CodeStyle {
    /// Frames are of the compiler's own design, and data may lie among the instructions.
    #[default]
    Opaque,
    /// Each unit was decoded when it was compiled. Its frame lies between the stack pointer and
    /// the frame pointer, and it probes the stack as it grows. The `stubs` are exempt.
    Described { stubs: Range<u64> },
}

/// One run's view of a subject's code. Most subjects make plain [functions](super::Functions).
pub(crate) trait Linkage: Activation {
    fn style(&self) -> CodeStyle;

    /// Gets ready to run a loop whose inputs take the first `input_words` of the context's words.
    fn prepare(
        &mut self,
        id: LoopId,
        input_words: usize,
        memory: &mut GuestMemory,
    ) -> Result<Call, Trap>;

    /// Which argument holds the size, the object or the exit at a fixed gate.
    fn gate_argument(&self) -> usize {
        0
    }

    /// Serves the gate through which code may report an exit, and gives what that returns.
    fn take_exit(&mut self, _memory: &GuestMemory, _site: u64) -> Result<u64, Trap> {
        Err(Trap::new(Symptom::Crash, "the code calls an address that is no function"))
    }

    /// How the run left, once its function has returned `result`.
    fn exit(&mut self, memory: &GuestMemory, result: u64) -> Result<(ExitId, Values), Trap>;

    /// The offset in the context, and the meaning, of each debug counter of a loop.
    fn counters(&self, _id: LoopId) -> Vec<(u64, Counter)> {
        Vec::new()
    }
}
