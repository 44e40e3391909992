//! A JIT back end for x86-64 and AArch64 Linux: SSA in, machine code out, with guards, bridges,
//! inline allocation, stack maps, forcing, invalidation and on-stack replacement.
//!
//! ```
//! use sidexit_backend::ir::{Builder, ExitId, LabelId, LoopId, Opcode, Type};
//! use sidexit_backend::{Jit, NoHeap, Options};
//!
//! let mut builder = Builder::new();
//! let count = builder.input(Type::I64);
//! builder.label(LabelId(0), &[count]);
//! let next = builder.op(Opcode::IntAdd, &[count.into(), 1i64.into()]);
//! let more = builder.op(Opcode::IntLe, &[next.into(), 9i64.into()]);
//! builder.guard(Opcode::GuardTrue, &[more.into()], ExitId(0), &[next.into()]);
//! builder.jump(LabelId(0), &[next.into()]);
//!
//! let mut jit = Jit::new(Options::default())?;
//! jit.compile_loop(LoopId(0), "count", &builder.build())?;
//! // SAFETY: the loop touches no memory and calls nothing.
//! let left = unsafe { jit.run(LoopId(0), &[2], &NoHeap) };
//! assert_eq!((left.exit, left.values), (ExitId(0), vec![Some(10i64.into())]));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! [`Jit`] is the place to start. [`case`] reads and writes the `.trace` text, [`Stream`] shows
//! what selection chose, and [`mir`] is the contract for another [`Allocator`].

mod a64;
mod alloc;
pub mod context;
mod emit;
pub mod faults;
#[cfg(feature = "inspect")]
#[doc(hidden)]
pub mod inspect;
pub mod ir;
mod link;
pub mod mir;
pub mod osr;
mod pipeline;
mod runtime;
mod select;
#[cfg(feature = "inspect")]
#[doc(hidden)]
pub mod simulate;
mod stream;
mod support;
mod target;
mod x64;

pub use alloc::verify::Violation;
pub use alloc::{Allocator, LinearScan};
pub use link::{Linker, Signature, Unlinked};
pub use pipeline::{CompileError, Stage, VerifyError};
pub use runtime::{
    AddressSpace, BadFrame, CompiledUnit, ExitValue, FreeError, Heap, HostMemory, InlinedFrame,
    Jit, Memory, NoHeap, PerfMap, ProfileAgent,
};
pub use runtime::{CODE_SIZE, CodeMemory};
pub use sidexit_ir::{Counter, Features, Optimization, Options, Target, case};
pub use stream::{Instruction, Stream};
pub use support::{Lack, Unsupported, has_op};
