//! The intermediate representation: an SSA control-flow graph with block parameters.

mod builder;
pub(crate) mod cfg;
pub(crate) mod check;
pub(crate) mod declarations;
mod dominators;
mod error;
pub mod layout;
mod opcode;
mod types;
pub(crate) mod typing;
mod unit;

pub use builder::Builder;
pub use declarations::Entry;
pub use error::IrError;
pub use layout::{Class, Layouts};
pub use opcode::{Effect, OpInfo, Opcode, Place, Takes};
pub use types::{Abi, BlockId, Const, ExitId, GlobalId, Item, LabelId, LoopId, Operand, StructId, Type, Value};
pub use unit::{Descr, Edge, Exit, FrameState, Line, Op, Unit};
