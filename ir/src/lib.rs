//! The IR of sidexit, and the `.trace` text of its test cases.
//!
//! A [`Unit`] is an SSA control-flow graph with block parameters. Each [`Opcode`] is one row of a
//! table. A [`Case`](case::Case) is a history of compiles and runs. This crate says what is valid,
//! and holds nothing that computes a result or compiles one.
//!
//! The hidden items serve sidexit's other crates, and are no stable interface.

mod builder;
pub mod case;
#[doc(hidden)]
pub mod cfg;
#[doc(hidden)]
pub mod check;
mod constant;
#[doc(hidden)]
pub mod declarations;

#[doc(hidden)]
pub mod entrance;
mod error;
#[doc(hidden)]
pub mod faults;
mod ids;
mod item;
pub mod layout;
#[doc(hidden)]
pub mod liveness;
mod opcode;
mod operand;
mod options;
mod promises;
mod rule;
mod signature;
mod target;
mod types;
mod typing;
mod unit;

pub use builder::Builder;
pub use constant::{Const, Literal};
pub use declarations::Entry;
pub use entrance::EntryValue;
pub use error::IrError;
pub use faults::Faults;
pub use ids::{BlockId, ExitId, GlobalId, LabelId, LoopId, StructId};
pub use item::Item;
pub use layout::{Class, Layouts};
pub use opcode::{Effect, OpInfo, Opcode, Place, Takes};
pub use operand::{Operand, Value};
pub use options::{Counter, Features, Optimization, Options};
pub use promises::Promises;
pub use rule::Rule;
pub use signature::Signature;
pub use target::{Reg, Target};
pub use types::{Type, Wide};
pub use unit::{Abi, Descr, Edge, Exit, FrameState, Line, Op, Unit};
