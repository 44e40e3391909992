//! A unit of compilation: inputs and a flat list of ops, in which headers start blocks.

use smallvec::SmallVec;

use super::{
    BlockId, Class, ExitId, Item, LabelId, Layouts, LoopId, Opcode, Operand, Promises, Signature,
    StructId, Type, Value,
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

/// A calling convention.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Abi {
    #[default]
    SysV,
    Win64,
    /// Every argument is on the stack, and the callee removes them.
    CalleePops,
}

impl Abi {
    pub const ALL: [Abi; 3] = [Abi::SysV, Abi::Win64, Abi::CalleePops];

    pub fn name(self) -> &'static str {
        ["sysv", "win64", "callee_pops"][self as usize]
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
    /// A raw access to a value of exactly this type, which is `w` or wide.
    Exact(Type),
    /// For each lane of a shuffle's result, a position among the lanes of both operands.
    Positions(Vec<u8>),
}

impl Descr {
    /// The descr of a raw access to all the bits of a value.
    pub fn raw(ty: Type) -> Descr {
        match ty {
            Type::I32 | Type::Wide(_) => Descr::Exact(ty),
            _ => Descr::Item(Item::holding(ty)),
        }
    }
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
    /// What holds of the operands on every run. A compiler may rely on it, or ignore it.
    pub promises: Promises,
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
            promises: Promises::NONE,
            line: Line::default(),
        }
    }

    pub fn with_exit(mut self, exit: Exit) -> Op {
        self.exit = Some(Box::new(exit));
        self
    }

    pub fn assuming(mut self, promises: Promises) -> Op {
        self.promises = promises;
        self
    }

    /// The opcode, with the types of its fixed operands and its result.
    pub fn signature(&self) -> Signature {
        let operands = self.args.iter().map(|arg| arg.ty());
        Signature::of(self.opcode, operands, self.result.map(Value::ty))
    }

    /// Whether version 1 of the IR has this form of the op, and each type that it mentions.
    pub fn is_version_1(&self) -> bool {
        let mut has_wide = self.defs().any(|value| value.ty().is_wide());
        self.for_each_use(|operand| has_wide |= operand.ty().is_wide());
        !has_wide && self.promises.is_empty() && self.signature().is_version_1()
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

    /// The type of the value that the op loads or stores, if its descr names one.
    pub(crate) fn element(&self, layouts: &Layouts) -> Option<Type> {
        match self.descr {
            Descr::Exact(ty) => Some(ty),
            _ => self.item(layouts).map(Item::value_type),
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
            for &arg in &self.args {
                visit(arg);
            }
        }
        for &arg in self.exit_args().iter().flatten() {
            visit(arg);
        }
        for edge in self.edges() {
            for &arg in &edge.args {
                visit(arg);
            }
        }
    }

    /// Like [`Op::for_each_use`], in the same order.
    pub fn for_each_use_mut(&mut self, mut visit: impl FnMut(&mut Operand)) {
        if self.opcode != Opcode::Block {
            for arg in &mut self.args {
                visit(arg);
            }
        }
        if let Some(exit) = &mut self.exit {
            for arg in exit.args.iter_mut().flatten() {
                visit(arg);
            }
        }
        for edge in self.edges_mut() {
            for arg in &mut edge.args {
                visit(arg);
            }
        }
    }
}

/// A value's name in text, such as `i7`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct ValueName {
    /// The type that the letter stands for. A `v` stands for none, and declares its type.
    pub letter: Option<Type>,
    pub number: u64,
}

/// How a source file spelled a unit's values and blocks. All spellings compare equal.
#[derive(Clone, Debug, Default, Eq)]
pub(crate) struct Spelling {
    pub values: Vec<ValueName>,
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
    /// The most references that may be live across calls and allocations, summed over those.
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
        let letter = value.ty().letter();
        match spelled.get(value.index()) {
            Some(ValueName { letter: None, number }) => format!("v{number}"),
            Some(ValueName { number, .. }) => format!("{letter}{number}"),
            None => {
                // A value made after parsing is numbered past every name in the file.
                let first = spelled.iter().map(|name| name.number + 1).max().unwrap_or(0);
                format!("{letter}{}", first + (value.index() - spelled.len()) as u64)
            }
        }
    }

    /// Whether version 1 of the IR has all of its types and ops.
    pub fn is_version_1(&self) -> bool {
        !self.inputs.iter().any(|input| input.ty().is_wide())
            && self.ops.iter().all(Op::is_version_1)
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
