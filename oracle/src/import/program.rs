//! A log's units in our ops. What only a heap can settle, such as a struct's layout, is still open.

use std::collections::BTreeSet;
use std::hash::Hash;

use rustc_hash::FxHashMap;
use sidexit_ir::{Const, Item, Opcode, Type, Value};

/// Numbers things in order of first mention.
#[derive(Debug)]
pub(super) struct Table<T> {
    pub items: Vec<T>,
    numbers: FxHashMap<T, usize>,
}

impl<T> Default for Table<T> {
    fn default() -> Self {
        Table { items: Vec::new(), numbers: FxHashMap::default() }
    }
}

impl<T: Clone + Eq + Hash> Table<T> {
    pub fn number(&mut self, item: T) -> usize {
        *self.numbers.entry(item).or_insert_with_key(|item| {
            self.items.push(item.clone());
            self.items.len() - 1
        })
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Field<'a> {
    pub owner: &'a str,
    pub name: &'a str,
    pub offset: u32,
    pub item: Item,
}

/// Code that the log does not hold.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Function<'a> {
    pub name: &'a str,
    pub result: Option<Type>,
}

impl Function<'_> {
    pub const INVALIDATED: Self = Function { name: "invalidated", result: Some(Type::I64) };

    pub fn writer(ty: Type) -> Self {
        Function { name: "callee_wrote", result: Some(ty) }
    }
}

/// What an object is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Kind {
    Struct,
    Array(Item),
    /// An array of structs.
    Records,
    Str,
    Unicode,
}

/// Raw memory. A pointer that a trace computes becomes an offset into one buffer, so that no
/// result depends on where that lies. Each constant address has a buffer of its own.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(super) enum Buffer {
    Computed,
    At(u64),
}

impl Buffer {
    pub const SIZE: u64 = 2048;
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Arg {
    Value(Value),
    Const(Const),
    /// A `ConstPtr`. The log does not tell which of them are one object.
    Object(usize),
    Buffer(Buffer),
}

impl Arg {
    pub fn ty(self) -> Type {
        match self {
            Arg::Value(value) => value.ty(),
            Arg::Const(constant) => constant.ty,
            Arg::Object(_) => Type::Ref,
            Arg::Buffer(_) => Type::I64,
        }
    }
}

/// The numbers are positions in the [`Program`]'s lists.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Descr {
    None,
    Class(usize),
    /// An allocation of a struct. The log gives its size, and not its class.
    Site(usize),
    Field(usize),
    Kind(Kind),
    Item(Item),
    Call(usize, Option<Item>),
    Loop(usize),
    Label(usize),
}

#[derive(Clone, Debug)]
pub(super) struct Op<'a> {
    pub opcode: Opcode,
    pub result: Option<Value>,
    /// Without the function of a call.
    pub args: Vec<Arg>,
    pub descr: Descr,
    pub fail_args: Vec<Option<Arg>>,
    /// A guard's address in the log.
    pub address: &'a str,
    /// It helps to express the next op of the log, and is not counted as imported.
    pub is_added: bool,
    /// The merge point or `jit_debug` that was passed last, if that was since the op before.
    pub note: Option<&'a str>,
}

impl Op<'_> {
    pub fn new(opcode: Opcode, args: Vec<Arg>, descr: Descr) -> Self {
        Op {
            opcode,
            result: None,
            args,
            descr,
            fail_args: Vec::new(),
            address: "",
            is_added: false,
            note: None,
        }
    }

    /// For a load of the log's, the op that takes the same operands and then a value to store
    /// there.
    pub fn store_to_match(&self) -> Option<Opcode> {
        Some(match self.opcode {
            _ if self.is_added => return None,
            Opcode::GetfieldGc => Opcode::SetfieldGc,
            Opcode::GetarrayitemGc => Opcode::SetarrayitemGc,
            Opcode::GetinteriorfieldGc => Opcode::SetinteriorfieldGc,
            Opcode::Strgetitem => Opcode::Strsetitem,
            Opcode::RawLoad => Opcode::RawStore,
            _ => return None,
        })
    }
}

/// An op, by its unit and its index there.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(super) struct Place {
    pub unit: usize,
    pub op: usize,
}

#[derive(Debug, Default)]
pub(super) struct Unit<'a> {
    /// What the summary calls it, such as `loop 3`.
    pub name: String,
    pub title: &'a str,
    /// For a bridge, its guard.
    pub guard: Option<Place>,
    /// The loop that it is or belongs to.
    pub root: usize,
    pub inputs: Vec<Value>,
    pub ops: Vec<Op<'a>>,
    /// The number in each value's name.
    pub numbers: Vec<u64>,
}

#[derive(Debug, Default)]
pub(super) struct Program<'a> {
    /// In the log's order, so each comes after those that it needs.
    pub units: Vec<Unit<'a>>,
    pub bridges: FxHashMap<Place, usize>,
    /// Each label's token in the log, and where it stands.
    pub labels: Vec<(&'a str, Place)>,
    pub fields: Table<Field<'a>>,
    pub classes: Table<&'a str>,
    pub functions: Table<Function<'a>>,
    pub site_sizes: Vec<u32>,
    pub object_count: usize,
}

impl<'a> Program<'a> {
    pub fn op(&self, place: Place) -> &Op<'a> {
        &self.units[place.unit].ops[place.op]
    }

    /// Each op of `units`, in order.
    pub fn ops_of(&self, units: &BTreeSet<usize>) -> impl Iterator<Item = (Place, &Op<'a>)> {
        let places =
            move |&unit: &usize| (0..self.units[unit].ops.len()).map(move |op| Place { unit, op });
        units.iter().flat_map(places).map(|place| (place, self.op(place)))
    }

    /// The function that gives what a callee has written, for a value of this type.
    pub fn writer(&self, ty: Type) -> usize {
        self.functions.numbers[&Function::writer(ty)]
    }

    /// For a `guard_not_invalidated` with a bridge, the function that says whether to take that. An
    /// `invalidate` step would not do: it fails every such guard, those on the way to this one too.
    pub fn invalidator(&self, guard: Place) -> Option<usize> {
        let is_bridged = self.op(guard).opcode == Opcode::GuardNotInvalidated
            && self.bridges.contains_key(&guard);
        is_bridged.then(|| self.functions.numbers[&Function::INVALIDATED])
    }

    /// The units that `unit` cannot be compiled without.
    pub fn needs(&self, unit: usize) -> impl Iterator<Item = usize> {
        let reached = self.units[unit].ops.iter().filter_map(|op| match op.descr {
            Descr::Loop(target) => Some(target),
            Descr::Label(label) => Some(self.labels[label].1.unit),
            _ => None,
        });
        reached.chain(self.units[unit].guard.map(|guard| guard.unit))
    }
}
