//! The places that the current block has accessed, for later accesses to go back to.
//!
//! Forwarding a store, merging two loads and dropping a dead store all start from two accesses that
//! name one place in the same way. The bug is in what lies between them, or in how they differ.

use sidexit_ir::{Class, Effect, Opcode, Operand, Type, Value};
use smallvec::SmallVec;

use super::shape::Shape;
use super::storage::{is_access, share_places};
use super::writer::Writer;

/// So many of the latest places are gone back to.
const REMEMBERED: usize = 3;

/// An access to a buffer.
#[derive(Clone, Copy, Debug)]
pub(super) struct RawVisit {
    pub address: [Operand; 2],
    pub width: i64,
    /// The bytes that surely lie between the address and its buffer's end.
    pub room: i64,
    pub is_aligned: bool,
}

/// An access to an object.
#[derive(Clone, Copy, Debug)]
pub(super) struct HeapVisit {
    pub class: Class,
    pub object: Operand,
    pub field: usize,
    pub index: Option<Operand>,
}

/// Their operands may be out of scope in the next block, so it starts with none.
#[derive(Clone, Debug, Default)]
pub(super) struct Visits {
    pub raw: Vec<RawVisit>,
    pub heap: Vec<HeapVisit>,
    /// Within a [sandwich](Writer::sandwich), nearly every access goes back to its first.
    is_in_sandwich: bool,
}

impl Writer<'_, '_, '_> {
    /// Accesses to one place, and between them statements that a compiler must not look past
    /// carelessly. After a load it may end with the load's one use.
    pub fn sandwich(&mut self) {
        let ops = self.plan.mix.ops.iter().copied();
        let accesses = ops.filter(|&opcode| is_access(opcode));
        let Some(first) = self.choose.among(accesses.clone()) else { return };
        let alike = accesses.filter(|&other| share_places(first, other));

        self.visits = Visits::default();
        let mut loaded = self.write(first, None);
        let used_late = loaded.take_if(|var| var.value.ty() != Type::Ref && self.choose.chance(35));
        self.scope.extend(loaded);
        if let Some(loaded) = used_late {
            self.filling(first);
            self.use_once(loaded.value);
        } else {
            let mut last = first;
            for _ in 0..self.choose.pick(&[1, 1, 2, 3]) {
                self.filling(first);
                let opposite = alike.clone().filter(|next| next.effect() != last.effect());
                let next = self.choose.sometimes_among(40, opposite);
                last = next.or_else(|| self.choose.among(alike.clone())).unwrap_or(first);
                self.visits.is_in_sandwich = true;
                self.write_into_scope(last);
            }
        }
        self.visits.is_in_sandwich = false;
    }

    /// What lies between two accesses of a sandwich that starts with `first`.
    fn filling(&mut self, first: Opcode) {
        // The rare ops are the ones that get forgotten, so here each is as likely as any other.
        let mut effects: SmallVec<[Opcode; 32]> = self.plan.mix.ops.iter().copied().collect();
        effects.retain(|op| matches!(op.effect(), Effect::Write | Effect::Call | Effect::Allocate));
        effects.dedup();
        let is_rival = |op: &&Opcode| op.effect() == Effect::Write && share_places(first, **op);
        let is_checked = |op: &&Opcode| op.effect() == Effect::Overflow && self.support.has(**op);
        let checked: SmallVec<[Opcode; 4]> =
            Opcode::VERSION_1.iter().filter(is_checked).copied().collect();
        let has_trees = self.plan.palette.is_some() && !self.plan.buffers.is_empty();

        for _ in 0..self.choose.pick(&[0, 1, 1, 1, 1, 2]) {
            self.visits.is_in_sandwich = true;
            let drawn = match self.choose.below(16) {
                0..=6 => self.choose.among(effects.iter()),
                7..=10 => self.choose.among(effects.iter().filter(is_rival)),
                11 => self.choose.among(checked.iter()),
                _ => None,
            };
            match drawn {
                Some(&opcode) => self.write_into_scope(opcode),
                None if has_trees && self.choose.chance(60) => {
                    self.begin_tree();
                    self.access_with_trees();
                }
                None => self.random_guard(),
            }
        }
        if self.choose.chance(2) {
            self.distance();
        }
    }

    /// Ops that do nothing but take up room, since a compiler looks back only so far.
    fn distance(&mut self) {
        let mut value = self.existing(Shape::Number(Type::I64), 0);
        for _ in 0..self.choose.long_tail(if self.plan.compiles_slowly { 34 } else { 70 }) {
            value = self.with_constant(Opcode::IntAdd, value, 3);
        }
        self.keep(value);
    }

    /// The accesses that `write` makes nearly all go to the object of the first.
    pub fn in_one_place(&mut self, write: impl FnOnce(&mut Self)) {
        self.visits = Visits { is_in_sandwich: true, ..Visits::default() };
        write(self);
        self.visits.is_in_sandwich = false;
    }

    /// Writes an op that a target could fold the load of `value` into.
    fn use_once(&mut self, value: Value) {
        use Opcode::*;
        let ty = value.ty();
        let users: &[Opcode] = if ty.is_int() {
            &[IntAdd, IntSub, IntXor, IntMul, IntLt]
        } else {
            &[FloatAdd, FloatSub, FloatMul, FloatGt]
        };
        let other = self.existing(Shape::Number(ty), 10);
        let result = self.builder.op(self.choose.pick(users), &[other, value.into()]);
        self.keep(result.into());
    }

    pub fn is_in_sandwich(&self) -> bool {
        self.visits.is_in_sandwich
    }

    fn revisit_rate(&self) -> u32 {
        if self.visits.is_in_sandwich { 88 } else { self.plan.rates.locality / 2 }
    }

    /// Those of `visits` that may be gone back to.
    fn recent<'v, T>(&self, visits: &'v [T]) -> &'v [T] {
        if self.visits.is_in_sandwich {
            &visits[..visits.len().min(1)]
        } else {
            &visits[visits.len().saturating_sub(REMEMBERED)..]
        }
    }

    /// Now and then a recent address that has room for `width` bytes.
    pub fn raw_revisit(&mut self, width: i64, must_align: bool) -> Option<RawVisit> {
        let latest = self.recent(&self.visits.raw).iter().copied();
        let fits = |visit: &RawVisit| {
            width <= visit.room && (!must_align || (visit.is_aligned && width <= visit.width))
        };
        self.choose.sometimes_among(self.revisit_rate(), latest.filter(fits))
    }

    /// Now and then a recent access to an object of the same kind as `class`.
    pub fn heap_revisit(&mut self, class: Class) -> Option<HeapVisit> {
        let latest = self.recent(&self.visits.heap).iter().copied();
        let is_alike = |visit: &HeapVisit| {
            std::mem::discriminant(&visit.class) == std::mem::discriminant(&class)
        };
        self.choose.sometimes_among(self.revisit_rate(), latest.filter(is_alike))
    }
}
