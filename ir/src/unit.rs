//! A unit of compilation: inputs and a flat list of ops, in which headers start blocks.

use smallvec::SmallVec;

use super::{
    Abi, BlockId, Class, ExitId, Item, LabelId, Layouts, LoopId, Opcode, Operand, StructId, Type,
    Value,
};

/// A position in a source file; 0 when there is none. All lines compare equal.
#[derive(Clone, Copy, Debug, Default, Eq)]
pub struct Line(pub u32);

impl PartialEq for Line {
    fn eq(&self, _: &Line) -> bool {
        true
    }
}

/// One of the inlined frames that share a guard's fail args.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct FrameState {
    pub function: String,
    pub pc: u64,
    /// How many of the fail args belong to this frame.
    pub len: usize,
}

/// Where a guard or a `finish` leaves, and with what.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Exit {
    pub id: ExitId,
    /// `None` is a hole.
    pub args: Vec<Option<Operand>>,
    /// Outermost first; empty when the list is flat.
    pub frames: Vec<FrameState>,
}

impl Exit {
    pub fn new(id: ExitId, args: impl IntoIterator<Item = Option<Operand>>) -> Exit {
        Exit { id, args: args.into_iter().collect(), frames: Vec::new() }
    }
}

/// A transfer to a block.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Edge {
    pub block: BlockId,
    pub args: Vec<Operand>,
    /// The key of a `switch` case, sign-extended. The default edge comes last and has none.
    pub key: Option<i64>,
}

impl Edge {
    pub fn new(block: BlockId, args: impl IntoIterator<Item = Operand>) -> Edge {
        Edge { block, args: args.into_iter().collect(), key: None }
    }
}

/// An op's static argument. [`Takes`](super::Takes) says which one each op has.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Descr {
    None,
    Struct(StructId),
    /// A struct and an index into its fields, inherited ones first.
    Field(StructId, u32),
    Item(Item),
    Call {
        abi: Abi,
        /// A narrow integer result, which the caller extends.
        ret: Option<Item>,
    },
    Loop(LoopId),
    Label(LabelId),
    Block(BlockId),
    Edges(Vec<Edge>),
}

#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Op {
    pub opcode: Opcode,
    pub result: Option<Value>,
    /// For `block`, the parameters that it defines.
    pub args: SmallVec<[Operand; 2]>,
    pub descr: Descr,
    pub exit: Option<Box<Exit>>,
    pub line: Line,
}

impl Op {
    pub fn new(opcode: Opcode, result: Option<Value>, args: &[Operand], descr: Descr) -> Op {
        Op {
            opcode,
            result,
            args: SmallVec::from_slice(args),
            descr,
            exit: None,
            line: Line::default(),
        }
    }

    pub fn with_exit(mut self, exit: Exit) -> Op {
        self.exit = Some(Box::new(exit));
        self
    }

    #[doc(hidden)]
    pub fn on_line(mut self, line: Line) -> Op {
        self.line = line;
        self
    }

    pub fn edges(&self) -> &[Edge] {
        if let Descr::Edges(edges) = &self.descr { edges } else { &[] }
    }

    pub fn edges_mut(&mut self) -> &mut [Edge] {
        if let Descr::Edges(edges) = &mut self.descr { edges } else { &mut [] }
    }

    pub fn exit_args(&self) -> &[Option<Operand>] {
        self.exit.as_ref().map_or(&[], |exit| &exit.args)
    }

    /// The type of the field or item that the op accesses or allocates.
    pub fn item(&self, layouts: &Layouts) -> Option<Item> {
        match self.descr {
            Descr::Field(owner, index) => Some(layouts.field(owner, index)?.item),
            Descr::Item(item) => Some(item),
            _ => None,
        }
    }

    /// The class that an op on an array or a string is about.
    pub fn array_class(&self) -> Class {
        use Opcode::{Copyunicodecontent, Newunicode, Unicodegetitem, Unicodelen, Unicodesetitem};
        match (self.opcode, &self.descr) {
            (_, &Descr::Item(item)) => Class::Array(item),
            (_, &(Descr::Struct(id) | Descr::Field(id, _))) => Class::Records(id),
            (Newunicode | Unicodelen | Unicodegetitem | Unicodesetitem | Copyunicodecontent, _) => {
                Class::Unicode
            }
            _ => Class::Str,
        }
    }

    /// The values that the op defines.
    pub fn defs(&self) -> impl Iterator<Item = Value> {
        let params: &[Operand] = if self.opcode == Opcode::Block { &self.args } else { &[] };
        self.result.into_iter().chain(params.iter().filter_map(|param| param.value()))
    }

    /// Visits all that the op reads: arguments, fail args and edge arguments.
    #[inline]
    pub fn for_each_use(&self, mut visit: impl FnMut(Operand)) {
        if self.opcode != Opcode::Block {
            self.args.iter().copied().for_each(&mut visit);
        }
        self.exit_args().iter().flatten().copied().for_each(&mut visit);
        self.edges().iter().flat_map(|edge| &edge.args).copied().for_each(visit);
    }

    /// Like [`Op::for_each_use`], in the same order.
    pub fn for_each_use_mut(&mut self, mut visit: impl FnMut(&mut Operand)) {
        if self.opcode != Opcode::Block {
            self.args.iter_mut().for_each(&mut visit);
        }
        self.exit.iter_mut().flat_map(|exit| &mut exit.args).flatten().for_each(&mut visit);
        self.edges_mut().iter_mut().flat_map(|edge| &mut edge.args).for_each(visit);
    }
}

/// How a source file spelled a unit's values and blocks. All spellings compare equal.
#[derive(Clone, Debug, Default, Eq)]
pub(crate) struct Spelling {
    pub values: Vec<u64>,
    pub blocks: Vec<String>,
}

impl PartialEq for Spelling {
    fn eq(&self, _: &Spelling) -> bool {
        true
    }
}

/// A loop's or a bridge's code: an SSA graph with block parameters. A trace has no `block`.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Unit {
    pub inputs: Vec<Value>,
    pub ops: Vec<Op>,
    /// The line of the header.
    pub line: Line,
    pub(crate) value_count: usize,
    pub(crate) spelling: Spelling,
}

impl Unit {
    /// The most ops that a unit may hold.
    pub const MAX_OPS: usize = 250_000;
    /// The most references that may be live across a unit's calls and allocations, summed over those.
    pub const MAX_ROOTS: usize = 10_000_000;
    /// The most inputs that a loop may have.
    pub const MAX_INPUTS: usize = 65_536;
    /// The most arguments that a call to a function may pass.
    pub const MAX_CALL_ARGS: usize = 32;

    /// Makes a value that nothing defines yet.
    pub fn new_value(&mut self, ty: Type) -> Value {
        self.value_count += 1;
        Value::new(self.value_count - 1, ty)
    }

    /// An upper bound on the indices of the unit's values.
    pub fn value_count(&self) -> usize {
        self.value_count
    }

    /// The value's name in text, such as `i7`.
    pub fn value_name(&self, value: Value) -> String {
        let spelled = &self.spelling.values;
        // A value made after parsing is numbered past every name in the file.
        let unspelled = || {
            spelled.iter().max().map_or(0, |last| last + 1) + (value.index() - spelled.len()) as u64
        };
        format!(
            "{}{}",
            value.ty().letter(),
            spelled.get(value.index()).copied().unwrap_or_else(unspelled)
        )
    }

    pub fn block_name(&self, block: BlockId) -> String {
        self.spelling.blocks.get(block.index()).cloned().unwrap_or_else(|| format!("b{}", block.0))
    }

    /// A stable digest of the opcodes and their order, to match a log entry with its unit.
    pub fn checksum(&self) -> u64 {
        let bytes = self.ops.iter().flat_map(|op| op.opcode.name().bytes().chain([0]));
        bytes.fold(0xcbf2_9ce4_8422_2325, |sum, byte| {
            (sum ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3)
        })
    }
}
