//! The intermediate representation, from the crate `sidexit-ir`.

pub use sidexit_ir::{
    Abi, BlockId, Builder, Class, Const, Descr, Edge, Effect, Entry, Exit, ExitId, FrameState,
    GlobalId, IrError, Item, LabelId, Layouts, Line, Literal, LoopId, Op, OpInfo, Opcode, Operand,
    Place, Promises, Rule, Signature, StructId, Takes, Type, Unit, Value, Wide, layout,
};
pub(crate) use sidexit_ir::{cfg, check, declarations};
