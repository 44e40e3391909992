//! The heap of a walk. An object is nothing in particular until the path uses it.

use std::collections::BTreeSet;

use rustc_hash::FxHashMap;
use sidexit_ir::{Effect, Item, Opcode, Type};

use super::walk::{Answer, Step, Walker};
use super::wish::{Goal, Node, Term};
use super::{Choice, Tag, Unknown};
use crate::import::program::{Arg, Buffer, Descr, Kind, Op};
use crate::witness::interpreter::narrowed;

const USUAL_LENGTH: u64 = 8;
/// An array is stretched to this for an index that is computed, and further only for a constant
/// one.
const LONG: u64 = 1024;
const MAX_LENGTH: u64 = 1 << 17;
/// The items of a copy that are followed one by one.
const COPIED: u64 = 32;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(in crate::import) enum Origin {
    Found(Unknown),
    Constant(usize),
    Site(usize),
    /// An array or a string that the path made.
    Allocated,
    Token,
    Buffer(Buffer),
}

#[derive(Clone, Debug, Default)]
pub(in crate::import) struct Shape {
    pub kind: Option<Kind>,
    pub class: Option<usize>,
    /// Classes that it extends, and classes that it does not have.
    pub ancestors: BTreeSet<usize>,
    pub excluded: BTreeSet<usize>,
}

impl Shape {
    /// Its class, if that is known, and then those that it extends.
    pub fn lineage(&self) -> impl Iterator<Item = usize> {
        self.class.iter().chain(&self.ancestors).copied()
    }
}

/// A place within an object.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(in crate::import) enum Slot {
    Field(usize),
    Item(u64),
    Interior(u64, usize),
    Bytes(u64, Item),
}

#[derive(Debug)]
pub(in crate::import) struct Object {
    pub origin: Origin,
    pub shape: Shape,
    pub length: Option<Term>,
    pub length_was_read: bool,
    /// A run passes it or a call gives it, so it needs a name.
    pub is_fixed: bool,
    /// The step that allocated it.
    born: u32,
}

/// A reference is an object's position plus one.
#[derive(Debug, Default)]
pub(in crate::import) struct Heap {
    pub objects: Vec<Object>,
    /// What has to be in the objects before the run.
    pub initial: Vec<(usize, Slot, Term)>,
    /// What they hold now.
    pub cells: FxHashMap<(usize, Slot), Cell>,
    by_origin: FxHashMap<Origin, u64>,
}

#[derive(Clone, Copy, Debug)]
pub(in crate::import) struct Cell {
    value: Term,
    /// The step since which the value is known to be there.
    since: u32,
}

/// Where a load or a store goes.
struct Target {
    object: usize,
    slot: Slot,
    item: Item,
    /// The index or offset that chose the slot.
    index: Term,
}

impl Heap {
    fn add(&mut self, origin: Origin, shape: Shape, born: u32) -> u64 {
        self.objects.push(Object {
            origin,
            shape,
            length: None,
            length_was_read: false,
            is_fixed: false,
            born,
        });
        self.objects.len() as u64
    }

    /// The object, unless the reference is null.
    pub(super) fn get(&self, reference: Term) -> Option<&Object> {
        self.objects.get((reference.bits as usize).wrapping_sub(1))
    }

    /// The one object of this origin.
    pub(super) fn only(&mut self, origin: Origin, shape: impl FnOnce() -> Shape) -> u64 {
        if let Some(&reference) = self.by_origin.get(&origin) {
            return reference;
        }
        let reference = self.add(origin, shape(), 0);
        self.by_origin.insert(origin, reference);
        reference
    }
}

impl Walker<'_> {
    pub fn constant(&mut self, id: usize) -> u64 {
        let mut id = self.facts.constant(id);
        // Merges that a scenario inherits may since have become facts the other way round.
        for _ in 0..self.scenario.choices.len() {
            let Choice::Constant(other) = self.choice(Unknown::Identity(id)) else { break };
            let other = self.facts.constant(other);
            if other == id {
                break;
            }
            id = other;
        }
        self.walk.heap.only(Origin::Constant(id), || self.facts.shape(Tag::Constant(id)))
    }

    /// Something that the current op finds.
    pub fn find(&mut self, part: u32, item: Item) -> Term {
        let unknown = Unknown::Found { step: self.step(), part };
        let small = 1 + u64::from(self.step() + part) % 5;
        let bits = match (self.choice(unknown), item.value_type()) {
            (Choice::Constant(id), Type::Ref) => self.constant(id),
            (Choice::Alias(other), Type::Ref) => {
                self.walk.heap.only(Origin::Found(other), Shape::default)
            }
            (Choice::Bits(_), Type::Ref) => 0,
            (_, Type::Ref) => self.walk.heap.only(Origin::Found(unknown), Shape::default),
            (Choice::Bits(bits), _) => narrowed(item, bits),
            (_, Type::F64) => (small as f64 / 4.0).to_bits(),
            (_, Type::F32) => (small as f32 / 4.0).to_bits().into(),
            _ => small,
        };
        self.terms.add(bits, Node::Unknown(unknown, item))
    }

    /// Like [`Walker::find`], for something that a case has to write as a constant.
    pub fn find_named(&mut self, part: u32, item: Item) -> Term {
        let term = self.find(part, item);
        if item == Item::Ref && term.bits != 0 {
            self.walk.heap.objects[term.bits as usize - 1].is_fixed = true;
        }
        term
    }

    /// The object, which becomes one of `kind` if it was none.
    pub fn object(&mut self, reference: Term, kind: Kind) -> Step<usize> {
        let index = (reference.bits as usize).wrapping_sub(1);
        let object =
            self.walk.heap.objects.get_mut(index).filter(|object| object.origin != Origin::Token);
        match object.map(|object| *object.shape.kind.get_or_insert(kind)) {
            Some(found) if found == kind => Ok(index),
            _ => Err(self.renew(reference)),
        }
    }

    fn length(&mut self, index: usize) -> Step<Term> {
        let object = &self.walk.heap.objects[index];
        let (unknown, least) = match (object.length, object.origin) {
            (Some(length), _) => return Ok(length),
            (_, Origin::Constant(id)) => {
                (Unknown::ConstantLength(id), self.facts.lengths.get(&id).copied())
            }
            (_, Origin::Found(Unknown::Found { step, part })) => {
                (Unknown::Length { step, part }, None)
            }
            _ => unreachable!("an allocation sets the length"),
        };
        let length = match (least, self.choice(unknown)) {
            (Some(least), _) if least.is_known => Term::known(least.items),
            (_, choice) => {
                let bits = if let Choice::Bits(bits) = choice { bits } else { USUAL_LENGTH };
                self.terms.add(
                    bits.max(least.map_or(0, |least| least.items)),
                    Node::Unknown(unknown, Item::I64),
                )
            }
        };
        self.walk.heap.objects[index].length = Some(length);
        if length.bits <= MAX_LENGTH { Ok(length) } else { Err(Vec::new()) }
    }

    /// Checks that `first + count` is within `length`.
    fn within(&mut self, first: Term, count: Term, length: Term) -> Step<()> {
        let end = first.bits.saturating_add(count.bits);
        if end <= length.bits {
            return Ok(());
        }
        let stretches = end <= LONG || (end <= MAX_LENGTH && first.is_known());
        let mut changes =
            if stretches { self.wish(length, Goal::Between(end, end + LONG)) } else { Vec::new() };
        for (term, other) in [(first, count), (count, first)] {
            let room = length.bits.checked_sub(other.bits).unwrap_or(USUAL_LENGTH);
            changes.extend(self.wish(term, Goal::Between(0, room)));
        }
        Err(changes)
    }

    /// What is in a slot. One that the path has not met is zero in a new object, and else found.
    fn load(&mut self, object: usize, slot: Slot, item: Item, part: u32) -> Cell {
        if let Some(&cell) = self.walk.heap.cells.get(&(object, slot)) {
            return cell;
        }
        let Object { origin, born, .. } = self.walk.heap.objects[object];
        let cell = if matches!(origin, Origin::Site(_) | Origin::Allocated) {
            Cell { value: Term::known(0), since: born }
        } else {
            let value = self.find(part, item);
            self.walk.heap.initial.push((object, slot, value));
            Cell { value, since: self.step() }
        };
        self.walk.heap.cells.insert((object, slot), cell);
        cell
    }

    fn store(&mut self, object: usize, slot: Slot, value: Term) {
        let since = self.step();
        self.walk.heap.cells.insert((object, slot), Cell { value, since });
    }

    /// A load of the log's. After a call it may find something else than was there before.
    fn reload(&mut self, op: &Op<'_>, object: usize, slot: Slot, item: Item) -> Term {
        let at = *self.walk.path.last().expect("the op is on the path");
        if self.facts.rewritten.contains(&at)
            || self.choice(Unknown::Rewritten(at)) != Choice::Default
        {
            let value = self.find_named(0, item);
            self.walk.rewritten.push(at);
            let writer = self.program.writer(item.value_type());
            self.walk.answers.push((writer, Answer::Gives(value.bits)));
            self.store(object, slot, value);
            return value;
        }
        let Cell { value, since } = self.load(object, slot, item, 0);
        let may_differ = self.last_call > Some(since)
            && !self.facts.rewrites_no_more
            && op.store_to_match().is_some();
        if may_differ { self.terms.add(value.bits, Node::Stale { value, at }) } else { value }
    }

    fn item_of(kind: Kind) -> Item {
        match kind {
            Kind::Array(item) => item,
            Kind::Unicode => Item::U32,
            Kind::Str | Kind::Struct | Kind::Records => Item::U8,
        }
    }

    /// Walks an op that reads, writes or allocates.
    pub fn access(&mut self, op: &Op<'_>, args: &[Term]) -> Step<Term> {
        use Opcode::*;
        match (op.opcode, op.descr) {
            (_, Descr::Site(site)) => {
                let shape = Shape { kind: Some(Kind::Struct), ..self.facts.shape(Tag::Site(site)) };
                Ok(Term::known(self.walk.heap.add(Origin::Site(site), shape, self.step())))
            }
            (NewArray | NewArrayClear | Newstr | Newunicode, Descr::Kind(kind)) => {
                self.allocate(kind, args[0])
            }
            (ArraylenGc | Strlen | Unicodelen, Descr::Kind(kind)) => {
                let object = self.object(args[0], kind)?;
                self.walk.heap.objects[object].length_was_read = true;
                self.length(object)
            }
            (Copystrcontent | Copyunicodecontent, Descr::Kind(kind)) => self.copy(kind, args),
            _ => self.load_or_store(op, args),
        }
    }

    fn allocate(&mut self, kind: Kind, length: Term) -> Step<Term> {
        let most = if length.is_known() { MAX_LENGTH } else { LONG };
        self.within(Term::known(0), length, Term::known(most))?;
        let shape = Shape { kind: Some(kind), ..Shape::default() };
        let reference = self.walk.heap.add(Origin::Allocated, shape, self.step());
        self.walk.heap.objects[reference as usize - 1].length = Some(length);
        Ok(Term::known(reference))
    }

    fn load_or_store(&mut self, op: &Op<'_>, args: &[Term]) -> Step<Term> {
        let Target { object, slot, item, index } = self.target(op, args)?;
        if op.opcode.effect() == Effect::Read {
            let value = self.reload(op, object, slot, item);
            return Ok(self.terms.loaded(value, index));
        }
        let mut value = if op.opcode == Opcode::SetfieldGc { args[1] } else { args[2] };
        let kept = narrowed(item, value.bits);
        if kept != value.bits {
            value = Term::known(kept);
        }
        self.store(object, slot, value);
        Ok(value)
    }

    fn target(&mut self, op: &Op<'_>, args: &[Term]) -> Step<Target> {
        use Opcode::*;
        Ok(match (op.opcode, op.descr) {
            (GetfieldGc | SetfieldGc, Descr::Field(field)) => Target {
                object: self.object(args[0], Kind::Struct)?,
                slot: Slot::Field(field),
                item: self.program.fields.items[field].item,
                index: Term::known(0),
            },
            (_, Descr::Field(field)) => Target {
                object: self.indexed(args, Kind::Records)?,
                slot: Slot::Interior(args[1].bits, field),
                item: self.program.fields.items[field].item,
                index: args[1],
            },
            (_, Descr::Kind(kind)) => Target {
                object: self.indexed(args, kind)?,
                slot: Slot::Item(args[1].bits),
                item: Self::item_of(kind),
                index: args[1],
            },
            (RawLoad | RawStore, Descr::Item(item)) => {
                let Arg::Buffer(buffer) = op.args[0] else {
                    unreachable!("a raw access names its buffer")
                };
                self.check_address(args[1], item)?;
                let reference = self.walk.heap.only(Origin::Buffer(buffer), Shape::default);
                let slot = Slot::Bytes(args[1].bits, item);
                Target { object: reference as usize - 1, slot, item, index: args[1] }
            }
            (_, Descr::Item(item)) => self.bytes(args, item)?,
            _ => unreachable!("{} is no access", op.opcode.name()),
        })
    }

    fn indexed(&mut self, args: &[Term], kind: Kind) -> Step<usize> {
        let object = self.object(args[0], kind)?;
        let length = self.length(object)?;
        let within = self.within(args[1], Term::known(1), length);
        // A callee may have put a longer array in its place.
        within
            .map(|()| object)
            .map_err(|changes| changes.into_iter().chain(self.reroutes(args[0])).collect())
    }

    /// Raw cells are aligned, so that they do not overlap in part.
    fn check_address(&mut self, address: Term, item: Item) -> Step<()> {
        let size = u64::from(item.size());
        let fits = address.bits <= Buffer::SIZE - size
            && (address.is_known() || address.bits.is_multiple_of(size));
        let spot = 128 * (1 + u64::from(self.step()) % 8);
        if fits { Ok(()) } else { Err(self.wish(address, Goal::Between(spot, spot))) }
    }

    /// Where an indexed load or store goes.
    fn bytes(&mut self, args: &[Term], item: Item) -> Step<Target> {
        let kind = match self.walk.heap.get(args[0]).and_then(|object| object.shape.kind) {
            Some(Kind::Array(held)) if held.value_type().is_int() => Kind::Array(held),
            Some(_) => Kind::Str,
            None => Kind::Array(Item::U8),
        };
        let object = self.object(args[0], kind)?;
        let [scale, offset] = *args.last_chunk().expect("the op has a scale and an offset");
        let scaled = self.terms.compute_int(Opcode::IntMul, args[1], scale);
        let first = self.terms.compute_int(Opcode::IntAdd, scaled, offset);
        let length = self.length(object)?;
        let item_size = Term::known(Self::item_of(kind).size().into());
        let bytes = self.terms.compute_int(Opcode::IntMul, length, item_size);
        self.within(first, Term::known(item.size().into()), bytes)?;
        Ok(Target { object, slot: Slot::Bytes(first.bits, item), item, index: first })
    }

    fn copy(&mut self, kind: Kind, args: &[Term]) -> Step<Term> {
        let &[from, to, from_at, to_at, count] = args else {
            unreachable!("a copy has five operands")
        };
        let source = self.object(from, kind)?;
        let target = self.object(to, kind)?;
        for (object, at) in [(source, from_at), (target, to_at)] {
            let length = self.length(object)?;
            self.within(at, count, length)?;
        }
        if source == target && from_at.bits.abs_diff(to_at.bits) < count.bits {
            return Err([self.renew(from), self.wish(count, Goal::Between(0, 0))].concat());
        }
        for at in 0..count.bits.min(COPIED) {
            let cell =
                self.load(source, Slot::Item(from_at.bits + at), Self::item_of(kind), at as u32);
            self.store(target, Slot::Item(to_at.bits + at), cell.value);
        }
        Ok(count)
    }
}
