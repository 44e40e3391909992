//! How the client gives addresses to the globals that a unit names.

use crate::ir::{Abi, GlobalId, Item, Type};

/// How one call site calls its function.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Signature<'a> {
    pub abi: Abi,
    pub args: &'a [Type],
    pub result: Option<Type>,
    /// The narrow type that the caller extends the result from.
    pub ret: Option<Item>,
}

/// Gives addresses to [`Operand::Global`](crate::ir::Operand::Global).
pub trait Linker {
    /// A buffer, or an object that never moves.
    fn data(&mut self, id: GlobalId) -> u64;
    fn function(&mut self, id: GlobalId, signature: &Signature<'_>) -> u64;
}

/// The linker for clients that write addresses as constants. It puts every global at 0.
#[derive(Clone, Copy, Debug, Default)]
pub struct Unlinked;

impl Linker for Unlinked {
    fn data(&mut self, _: GlobalId) -> u64 {
        0
    }

    fn function(&mut self, _: GlobalId, _: &Signature<'_>) -> u64 {
        0
    }
}
