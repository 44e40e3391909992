//! One translator for the compilers that take whole functions.
//!
//! Each loop becomes one [`Function`] that holds all the code that the loop can reach: its own,
//! that of bridges, and that behind other units' labels. A guard without a bridge is a cold block
//! that returns. Objects, classes, exceptions and forcing become loads, stores, calls and branches,
//! so that a subject has only to spell each [`Inst`] in its compiler's terms.
//!
//! A subject keeps a [`Program`], which says which functions a new bridge or an invalidation makes
//! stale, and describes its compiler with a [`Dialect`].

// Each subject uses a part, and one of them can be left out of the build.
#![cfg_attr(not(feature = "cranelift"), allow(dead_code, unused_imports))]

mod arithmetic;
mod builder;
mod calls;
mod control;
mod expand;
mod graph;
mod memory;
mod operation;
mod program;
mod respell;
mod spelling;
mod translate;

pub use builder::Dialect;
pub use graph::{Access, BlockIndex, Checked, Compute, End, Function, Inst, Jump, Var};
pub use operation::{Atomic, Operation, Relation, Sign};
pub use program::Program;
pub use spelling::{SPELLING, Spelling, Spellings};
