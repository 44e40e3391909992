//! Loads, stores, allocation and class checks.

use super::address::Place;
use super::{Lowering, Source, fixed};
use crate::faults::Fault;
use crate::ir::layout::{ITEMS_OFFSET, LENGTH_OFFSET};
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

    /// The place and type of a load or a store.
    pub(super) fn accessed(&mut self, op: &ir::Op) -> (Place, Item) {
        let ([base], item) = (self.args(op), self.item(op));
        let place = match (op.opcode, &op.descr) {
            (_, &Descr::Field(owner, index)) => {
                self.place(base, None, 0, self.around.layouts[owner].fields[index as usize].offset.into())
            }
            (Opcode::ArraylenGc | Opcode::Strlen | Opcode::Unicodelen, _) => {
                self.place(base, None, 0, LENGTH_OFFSET.into())
            }
            (opcode, _) => {
                let index = Some(self.source(op.args[1]));
                let is_raw = matches!(opcode, Opcode::RawLoad | Opcode::RawStore);
                if is_raw {
                    self.place(base, index, 0, 0)
                } else {
                    self.place(base, index, item.size().ilog2() as u8, ITEMS_OFFSET.into())
                }
            }
        };
        (place, item)
    }

    /// The load behind `source`, if it can be a memory operand: it needs no extension.
    pub(super) fn load_operand(&self, source: Source) -> Option<&'a ir::Op> {
        self.foldable_load(source).filter(|load| {
            let item = self.item(load);
            !item.is_narrow() || (item == Item::U32 && self.has(Fault::WideFoldedLoad))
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
        let value = self.source(*op.args.last().expect("a store has a value"));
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

    pub(super) fn new_array(&mut self, op: &ir::Op, class: Class) {
        let [length] = self.args(op);
        let shift = class.item().expect("an array has items").size().ilog2() as u8;
        let place = self.place(number(ITEMS_OFFSET + 7), Some(length), shift, 0);
        let size = if place.base.or(place.index).is_none() {
            number(place.disp as u64 & !7)
        } else {
            let unrounded = self.intermediate(Type::I64, |this, size| this.lea(size, place));
            self.intermediate(Type::I64, |this, size| this.in_place(size, Op::Alu(Alu::And), unrounded, Arg::Imm(-8)))
        };
        self.allocate(self.result(op), size, class);
        self.initialize(self.result(op), LENGTH_OFFSET, Item::I64, length);
    }

    pub(super) fn copy_string(&mut self, op: &ir::Op) {
        let [from, to, from_at, to_at, count] = self.args(op);
        // No collection can come between these inner pointers and the copy.
        let [from, to] = [(from, from_at), (to, to_at)].map(|(string, at)| {
            let place = self.place(string, Some(at), 0, ITEMS_OFFSET.into());
            self.intermediate(Type::I64, |this, pointer| this.lea(pointer, place))
        });
        for (source, reg) in [(from, RSI), (to, RDI), (count, RCX)] {
            self.read(source, fixed(reg));
        }
        self.clobber(RegSet::of(&[RSI, RDI, RCX]));
        self.emit_op(Op::CopyBytes, Type::I64, [Arg::None; 2]);
    }

    fn compare_class(&mut self, op: &ir::Op, object: Source) {
        let Descr::Struct(id) = op.descr else { unreachable!("a class guard names a struct") };
        let class = Arg::Imm(Class::Struct(id).number() as i32);
        if op.opcode == Opcode::GuardClass {
            let place = self.place(object, None, 0, 0);
            let header = self.memory(place);
            return self.emit_op(Op::Alu(Alu::Cmp), Type::I32, [header, class]);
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

    pub(super) fn guard_exception(&mut self, op: &ir::Op) {
        let pending = in_context(context::EXCEPTION);
        if op.opcode == Opcode::GuardNoException {
            self.emit_op(Op::Alu(Alu::Cmp), Type::I64, [pending, Arg::Imm(0)]);
            return self.guard(op, Cond::E);
        }
        let exception = if op.result.is_some() { self.result(op) } else { self.new_vreg(Type::Ref) };
        self.emit_into(exception, Policy::Register, Op::Load(Item::Ref), [pending, Arg::None]);
        self.compare_class(op, Source::VReg(exception));
        self.guard(op, Cond::E);
        self.store_to(pending, Item::Ref, Source::Const(Const::NULL));
    }
}
