//! Loads, stores, allocation and class checks.

use super::{Condition, Integer, Isa, Kind, Place, Selector, Source};
use crate::ir::layout::{Field, ITEMS_OFFSET, LENGTH_OFFSET};
use crate::ir::{self, Class, Const, Descr, Item, Opcode, Type};
use crate::mir::{Policy, RegSet, Safepoint, VReg};

impl<I: Isa> Selector<'_, I> {
    /// The type of what `op` reads, writes or allocates.
    pub fn item(&self, op: &ir::Op) -> Item {
        match op.opcode {
            Opcode::ArraylenGc | Opcode::Strlen | Opcode::Unicodelen => Item::I64,
            Opcode::Strgetitem | Opcode::Strsetitem => Item::U8,
            Opcode::Unicodegetitem | Opcode::Unicodesetitem => Item::U32,
            _ if let Descr::Exact(ty) = op.descr => Item::holding(ty),
            _ => op.item(self.around.layouts).expect("the op has a field or an item"),
        }
    }

    pub fn stride(&self, op: &ir::Op) -> u32 {
        self.around.layouts.stride(op.array_class()).expect("an array has items")
    }

    /// The place and type of a load or a store. Finding the place may take an instruction.
    pub fn accessed(&mut self, op: &ir::Op) -> (Place, Item) {
        use Opcode::*;
        let [base] = self.args(op);
        let item = self.item(op);
        let layouts = self.around.layouts;
        let field = if let Descr::Field(owner, index) = op.descr {
            layouts.field(owner, index)
        } else {
            None
        };
        let place = match (op.opcode, field) {
            (GetfieldGc | SetfieldGc, Some(field)) => {
                self.place(base, None, 0, field.offset.into())
            }
            (ArraylenGc | Strlen | Unicodelen, _) => {
                self.place(base, None, 0, LENGTH_OFFSET.into())
            }
            (RawLoad | RawStore, _) => {
                let offset = self.source(op.args[1]);
                self.place(base, Some(offset), 0, 0)
            }
            (GcLoadIndexed | GcStoreIndexed, _) => {
                let [_, index, .., scale, offset] = op.args[..] else {
                    unreachable!("the op has been checked")
                };
                let shift = scale.constant().expect("a scale is a constant").bits.ilog2() as u8;
                let terms = [base, self.source(index), self.source(offset)];
                self.offset_place(terms, shift, ITEMS_OFFSET.into())
            }
            _ => {
                let index = self.source(op.args[1]);
                let first = field.map_or(ITEMS_OFFSET, Field::offset_in_array);
                self.strided_place(base, index, self.stride(op), first.into())
            }
        };
        (place, item)
    }

    pub(super) fn load(&mut self, op: &ir::Op) {
        let (place, item) = self.accessed(op);
        I::load(self, self.result(op), item, place);
    }

    pub(super) fn store(&mut self, op: &ir::Op) {
        let value = self.source(op.args[if op.opcode == Opcode::SetfieldGc { 1 } else { 2 }]);
        let [object] = self.args(op);
        let (place, item) = self.accessed(op);
        // A constant is null or never moves, so the collector need not hear of it.
        if item == Item::Ref && value.constant().is_none() && !self.is_young(object) {
            self.read(object, Policy::Register);
            self.emit(Kind::WriteBarrier);
        }
        self.store_to(place, item, value);
    }

    /// A constant is stored as the integer with its bits, cut to the item's size.
    pub(super) fn store_to(&mut self, place: Place, item: Item, value: Source) {
        let Source::Const(constant) = value else {
            return I::store(self, place, item, value);
        };
        if item.size() == 8 {
            return I::store(self, place, Item::I64, Source::number(constant.bits));
        }
        let item = if item == Item::F32 { Item::U32 } else { item };
        I::store(self, place, item, Source::Const(Const::new(Type::I32, constant.bits)));
    }

    fn allocate(&mut self, object: VReg, size: Source, class: Class) {
        let known = size.constant().and_then(|size| i32::try_from(size.bits).ok());
        if known.is_none() {
            self.read_late(size, Policy::Register);
        }
        self.safepoint(Safepoint::SlotsAndRegisters);
        self.define(object, Policy::Register);
        self.emit(Kind::Allocate(known));
        self.initialize(object, 0, Item::U32, Source::number(class.number()));
    }

    fn initialize(&mut self, object: VReg, offset: u32, item: Item, value: Source) {
        let place =
            Place { base: Some(Source::VReg(object)), disp: offset.into(), ..Place::default() };
        self.store_to(place, item, value);
    }

    pub(super) fn new_struct(&mut self, op: &ir::Op) {
        let Descr::Struct(id) = op.descr else { unreachable!("new names a struct") };
        let size = Source::number(self.around.layouts[id].size);
        self.allocate(self.result(op), size, Class::Struct(id));
    }

    pub(super) fn new_array(&mut self, op: &ir::Op) {
        let [length] = self.args(op);
        let place =
            self.strided_place(Source::number(ITEMS_OFFSET + 7), length, self.stride(op), 0);
        let size = if place.base.or(place.index).is_none() {
            Source::number(place.disp as u64 & !7)
        } else {
            let unrounded =
                self.intermediate(Type::I64, |this, size| I::address(this, size, place));
            self.combine(Integer::And, unrounded, Source::number(!7u64))
        };
        self.allocate(self.result(op), size, op.array_class());
        self.initialize(self.result(op), LENGTH_OFFSET, Item::I64, length);
    }

    pub(super) fn copy_string(&mut self, op: &ir::Op) {
        let [from, to, from_at, to_at, count] = self.args(op);
        let stride = self.stride(op);
        let bytes = match count.constant() {
            _ if stride == 1 => count,
            Some(count) => Source::number(count.bits.wrapping_mul(stride.into())),
            None => self.combine(Integer::Mul, count, Source::number(stride)),
        };
        // No collection can come between these inner pointers and the copy.
        let [from, to] = [(from, from_at), (to, to_at)].map(|(string, at)| {
            let place = self.strided_place(string, at, stride, ITEMS_OFFSET.into());
            self.intermediate(Type::I64, |this, pointer| I::address(this, pointer, place))
        });
        for (source, reg) in [from, to, bytes].into_iter().zip(I::COPY_REGISTERS) {
            self.read(source, Policy::fixed(reg));
        }
        self.clobber(RegSet::of(&I::COPY_REGISTERS));
        self.emit(Kind::CopyBytes);
    }

    fn compare_header(&mut self, object: Source, number: u32) {
        let place = self.place(object, None, 0, 0);
        I::compare_memory(self, place, Type::I32, number as i32);
    }

    pub(super) fn compare_class(&mut self, op: &ir::Op, object: Source) {
        let Descr::Struct(id) = op.descr else { unreachable!("a class guard names a struct") };
        let class = Class::Struct(id).number();
        if op.opcode == Opcode::GuardClass {
            return self.compare_header(object, class);
        }
        self.read(object, Policy::Register);
        if op.opcode == Opcode::GuardSubclass {
            self.temp(Policy::Register);
            return self.emit(Kind::MatchSubclass(class));
        }
        self.emit(Kind::MatchClass(class));
    }

    pub(super) fn guard_class(&mut self, op: &ir::Op) {
        let [object] = self.args(op);
        self.compare_class(op, object);
        self.guard(op, I::Cond::EQUAL);
    }

    /// The guards that take any object.
    pub(super) fn guard_kind(&mut self, op: &ir::Op) {
        let [object] = self.args(op);
        let (number, passes) = match op.opcode {
            Opcode::GuardIsObject => (Class::FIRST_STRUCT, I::Cond::GREATER_OR_EQUAL),
            _ => (op.array_class().number(), I::Cond::EQUAL),
        };
        self.compare_header(object, number);
        self.guard(op, passes);
    }
}
