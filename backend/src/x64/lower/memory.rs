//! Loads, stores, allocation and class checks.

use super::address::{Place, fits_a_mode};
use super::{Lowering, Source, fixed};
use crate::faults::Fault;
use crate::ir::layout::{Field, ITEMS_OFFSET, LENGTH_OFFSET};
use crate::ir::{self, Class, Const, Descr, Item, Opcode, Type};
use crate::mir::{Policy, RegSet, Safepoint, VReg};
use crate::runtime::context;
use crate::x64::inst::{Alu, Arg, Base, Cond, Op};
use crate::x64::regs::{RCX, RDI, RSI};

fn number(value: impl Into<u64>) -> Source {
    Source::Const(Const::new(Type::I64, value.into()))
}

pub(super) fn in_context(offset: u64) -> Arg {
    Arg::at(Base::Context, offset as i64)
}

impl<'a> Lowering<'a> {
    /// The type of what `op` reads, writes or allocates.
    pub(super) fn item(&self, op: &ir::Op) -> Item {
        match op.opcode {
            Opcode::ArraylenGc | Opcode::Strlen | Opcode::Unicodelen => Item::I64,
            Opcode::Strgetitem | Opcode::Strsetitem => Item::U8,
            Opcode::Unicodegetitem | Opcode::Unicodesetitem => Item::U32,
            _ => op.item(self.around.layouts).expect("the op has a field or an item"),
        }
    }

    fn stride(&self, op: &ir::Op) -> u32 {
        self.around.layouts.stride(op.array_class()).expect("an array has items")
    }

    /// The place and type of a load or a store. Finding the place may take an instruction.
    pub(super) fn accessed(&mut self, op: &ir::Op) -> (Place, Item) {
        use Opcode::*;
        let ([base], item, layouts) = (self.args(op), self.item(op), self.around.layouts);
        let field = if let Descr::Field(owner, index) = op.descr { layouts.field(owner, index) } else { None };
        let place = match (op.opcode, field) {
            (GetfieldGc | SetfieldGc, Some(field)) => self.place(base, None, 0, field.offset.into()),
            (ArraylenGc | Strlen | Unicodelen, _) => self.place(base, None, 0, LENGTH_OFFSET.into()),
            (RawLoad | RawStore, _) => {
                let offset = self.source(op.args[1]);
                self.place(base, Some(offset), 0, 0)
            }
            (GcLoadIndexed | GcStoreIndexed, _) => {
                let [_, index, .., scale, offset] = op.args[..] else { unreachable!("the op has been checked") };
                let shift = scale.constant().expect("a scale is a constant").bits.ilog2() as u8;
                let terms = [base, self.source(index), self.source(offset)];
                self.offset_place(terms, shift, ITEMS_OFFSET.into())
            }
            _ => {
                let (index, first) = (self.source(op.args[1]), field.map_or(ITEMS_OFFSET, Field::offset_in_array));
                self.strided_place(base, index, self.stride(op), first.into())
            }
        };
        (place, item)
    }

    /// The load behind `source`, if it can be a memory operand: it needs no extension, and its place no instruction.
    pub(super) fn load_operand(&self, source: Source) -> Option<&'a ir::Op> {
        self.foldable_load(source).filter(|load| {
            let has_mode = match load.opcode {
                Opcode::GetinteriorfieldGc => fits_a_mode(load.args[1], self.stride(load)),
                Opcode::GcLoadIndexed => load.args[1].constant().or(load.args[3].constant()).is_some(),
                _ => true,
            };
            let item = self.item(load);
            has_mode && (!item.is_narrow() || (item == Item::U32 && self.has(Fault::WideFoldedLoad)))
        })
    }

    pub(super) fn load(&mut self, op: &ir::Op) {
        let (place, item) = self.accessed(op);
        let args = [self.memory(place), Arg::None];
        self.emit_into(self.result(op), Policy::Register, Op::Load(item), args);
    }

    pub(in crate::x64) fn load_argument(&mut self, position: usize, into: VReg) {
        let item = Item::holding(self.ty(Source::VReg(into)));
        self.emit_into(into, Policy::Register, Op::Load(item), [in_context(context::argument(position)), Arg::None]);
    }

    pub(super) fn store(&mut self, op: &ir::Op) {
        let value = self.source(op.args[if op.opcode == Opcode::SetfieldGc { 1 } else { 2 }]);
        let ([object], (place, item)) = (self.args(op), self.accessed(op));
        // A constant is null or never moves, so the collector need not hear of it.
        if item == Item::Ref && value.constant().is_none() && !self.is_young(object) {
            let args = [self.register(object), Arg::None];
            self.emit_op(Op::WriteBarrier, Type::Ref, args);
        }
        let target = self.memory(place);
        self.store_to(target, item, value);
    }

    pub(super) fn store_to(&mut self, target: Arg, item: Item, value: Source) {
        let (item, value) = match value {
            // A constant is stored as the integer with its bits, cut to the item's size.
            Source::Const(constant) if item.size() == 8 => (Item::I64, number(constant.bits)),
            Source::Const(constant) => {
                (if item == Item::F32 { Item::U32 } else { item }, Source::Const(Const::new(Type::I32, constant.bits)))
            }
            Source::VReg(_) => (item, value),
        };
        let args = [target, self.register_or_immediate(value)];
        self.emit_op(Op::Store(item), self.ty(value), args);
    }

    fn allocate(&mut self, object: VReg, size: Source, class: Class) {
        let size = self.immediate(size).map_or_else(|| Arg::Operand(self.read_late(size, Policy::Register)), Arg::Imm);
        self.safepoint(Safepoint::SlotsAndRegisters);
        self.emit_into(object, Policy::Register, Op::Allocate, [size, Arg::None]);
        self.initialize(object, 0, Item::U32, number(class.number()));
    }

    fn initialize(&mut self, object: VReg, offset: u32, item: Item, value: Source) {
        let target = self.memory(Place { base: Some(Source::VReg(object)), disp: offset.into(), ..Place::default() });
        self.store_to(target, item, value);
    }

    pub(super) fn new_struct(&mut self, op: &ir::Op) {
        let Descr::Struct(id) = op.descr else { unreachable!("new names a struct") };
        self.allocate(self.result(op), number(self.around.layouts[id].size), Class::Struct(id));
    }

    pub(super) fn new_array(&mut self, op: &ir::Op) {
        let [length] = self.args(op);
        let place = self.strided_place(number(ITEMS_OFFSET + 7), length, self.stride(op), 0);
        let size = if place.base.or(place.index).is_none() {
            number(place.disp as u64 & !7)
        } else {
            let unrounded = self.intermediate(Type::I64, |this, size| this.lea(size, place));
            self.intermediate(Type::I64, |this, size| this.in_place(size, Op::Alu(Alu::And), unrounded, Arg::Imm(-8)))
        };
        self.allocate(self.result(op), size, op.array_class());
        self.initialize(self.result(op), LENGTH_OFFSET, Item::I64, length);
    }

    pub(super) fn copy_string(&mut self, op: &ir::Op) {
        let [from, to, from_at, to_at, count] = self.args(op);
        let stride = self.stride(op);
        let bytes = match count.constant() {
            _ if stride == 1 => count,
            Some(count) => number(count.bits.wrapping_mul(stride.into())),
            None => self.intermediate(Type::I64, |this, bytes| this.product(bytes, count, number(stride))),
        };
        // No collection can come between these inner pointers and the copy.
        let [from, to] = [(from, from_at), (to, to_at)].map(|(string, at)| {
            let place = self.strided_place(string, at, stride, ITEMS_OFFSET.into());
            self.intermediate(Type::I64, |this, pointer| this.lea(pointer, place))
        });
        for (source, reg) in [(from, RSI), (to, RDI), (bytes, RCX)] {
            self.read(source, fixed(reg));
        }
        self.clobber(RegSet::of(&[RSI, RDI, RCX]));
        self.emit_op(Op::CopyBytes, Type::I64, [Arg::None; 2]);
    }

    fn compare_header(&mut self, object: Source, number: u32) {
        let place = self.place(object, None, 0, 0);
        let header = self.memory(place);
        self.emit_op(Op::Alu(Alu::Cmp), Type::I32, [header, Arg::Imm(number as i32)]);
    }

    pub(super) fn compare_class(&mut self, op: &ir::Op, object: Source) {
        let Descr::Struct(id) = op.descr else { unreachable!("a class guard names a struct") };
        let class = Arg::Imm(Class::Struct(id).number() as i32);
        if op.opcode == Opcode::GuardClass {
            return self.compare_header(object, Class::Struct(id).number());
        }
        let object = self.register(object);
        if op.opcode == Opcode::GuardSubclass {
            self.temp(Policy::Register);
            return self.emit_op(Op::CmpSubclass, Type::Ref, [object, class]);
        }
        self.emit_op(Op::CmpNullableClass, Type::Ref, [object, class]);
    }

    pub(super) fn guard_class(&mut self, op: &ir::Op) {
        let [object] = self.args(op);
        self.compare_class(op, object);
        self.guard(op, Cond::E);
    }

    /// The guards that take any object.
    pub(super) fn guard_kind(&mut self, op: &ir::Op) {
        let [object] = self.args(op);
        let (number, passes) = match op.opcode {
            Opcode::GuardIsObject => (Class::FIRST_STRUCT, Cond::Ge),
            _ => (op.array_class().number(), Cond::E),
        };
        self.compare_header(object, number);
        self.guard(op, passes);
    }
}
