//! Loads, stores and allocation.

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::{InstBuilder, Value, types};
use sidexit_ir::layout::{ITEMS_OFFSET, LENGTH_OFFSET};
use sidexit_ir::{Abi, Class, Descr, Effect, Item, Op, Opcode, Type};

use super::translate::{ACCESS, Translator, clif_type};

impl Translator<'_, '_> {
    pub fn access(&mut self, op: &Op) {
        match op.opcode {
            Opcode::Copystrcontent | Opcode::Copyunicodecontent => self.copy_string(op),
            Opcode::SaveException => {
                let exception = self.pending_exception();
                self.define(op.result, exception);
                self.set_exception(None);
            }
            Opcode::RestoreException => {
                let [exception] = self.args(op);
                self.set_exception(Some(exception));
            }
            _ if op.opcode.effect() == Effect::Allocate => self.allocate(op),
            _ if op.opcode.effect() == Effect::Read => {
                let (address, offset, item) = self.place(op);
                let loaded = self.load(item, address, offset);
                self.define(op.result, loaded);
            }
            _ => {
                let (address, offset, item) = self.place(op);
                let value = self.read(op.args[if op.opcode == Opcode::SetfieldGc { 1 } else { 2 }]);
                self.store(item, value, address, offset);
            }
        }
    }

    pub fn pending_exception(&mut self) -> Value {
        let address = self.constant(Type::I64, self.runtime.exception());
        self.load(Item::Ref, address, 0)
    }

    pub fn set_exception(&mut self, exception: Option<Value>) {
        let exception = exception.unwrap_or_else(|| self.constant(Type::Ref, 0));
        let address = self.constant(Type::I64, self.runtime.exception());
        self.store(Item::Ref, exception, address, 0);
    }

    pub fn load(&mut self, item: Item, address: Value, offset: u32) -> Value {
        let (ins, offset) = (self.cursor.ins(), offset as i32);
        match item {
            Item::I8 => ins.sload8(types::I64, ACCESS, address, offset),
            Item::U8 => ins.uload8(types::I64, ACCESS, address, offset),
            Item::I16 => ins.sload16(types::I64, ACCESS, address, offset),
            Item::U16 => ins.uload16(types::I64, ACCESS, address, offset),
            Item::I32 => ins.sload32(ACCESS, address, offset),
            Item::U32 => ins.uload32(ACCESS, address, offset),
            _ => ins.load(clif_type(item.value_type()), ACCESS, address, offset),
        }
    }

    fn store(&mut self, item: Item, value: Value, address: Value, offset: u32) {
        let (ins, offset) = (self.cursor.ins(), offset as i32);
        match item {
            Item::I8 | Item::U8 => ins.istore8(ACCESS, value, address, offset),
            Item::I16 | Item::U16 => ins.istore16(ACCESS, value, address, offset),
            Item::I32 | Item::U32 => ins.istore32(ACCESS, value, address, offset),
            _ => ins.store(ACCESS, value, address, offset),
        };
    }

    fn scaled(&mut self, index: Value, stride: u64) -> Value {
        match stride {
            1 => index,
            _ if stride.is_power_of_two() => {
                self.cursor.ins().ishl_imm_u(index, i64::from(stride.ilog2()))
            }
            _ => self.cursor.ins().imul_imm_u(index, stride as i64),
        }
    }

    pub fn indexed(&mut self, base: Value, index: Value, stride: u64) -> Value {
        let scaled = self.scaled(index, stride);
        self.cursor.ins().iadd(base, scaled)
    }

    fn stride(&self, op: &Op) -> u64 {
        self.runtime.layouts().stride(op.array_class()).expect("an array has items").into()
    }

    /// The address, the offset from it and the type of what `op` reads or writes.
    fn place(&mut self, op: &Op) -> (Value, u32, Item) {
        use Opcode::*;
        let ([base], layouts) = (self.args(op), self.runtime.layouts());
        let field = if let Descr::Field(owner, index) = op.descr {
            layouts.field(owner, index)
        } else {
            None
        };
        let item = op.item(layouts).or(op.array_class().item());
        let (address, offset) = match (op.opcode, field) {
            (ArraylenGc | Strlen | Unicodelen, _) => return (base, LENGTH_OFFSET, Item::I64),
            (GetfieldGc | SetfieldGc, Some(field)) => (base, field.offset),
            (RawLoad | RawStore, _) => {
                let offset = self.read(op.args[1]);
                (self.indexed(base, offset, 1), 0)
            }
            (GcLoadIndexed | GcStoreIndexed, _) => {
                let [_, index, .., scale, offset] = op.args[..] else {
                    unreachable!("the op has been checked")
                };
                let (index, offset) = (self.read(index), self.read(offset));
                let indexed = self.indexed(
                    base,
                    index,
                    scale.constant().expect("a scale is a constant").bits,
                );
                (self.indexed(indexed, offset, 1), ITEMS_OFFSET)
            }
            _ => {
                let index = self.read(op.args[1]);
                (
                    self.indexed(base, index, self.stride(op)),
                    field.map_or(ITEMS_OFFSET, |field| field.offset_in_array()),
                )
            }
        };
        (address, offset, item.expect("the op has a field or an item"))
    }

    fn allocate(&mut self, op: &Op) {
        let length = op.args.first().map(|&length| self.read(length));
        let (class, size) = match (length, &op.descr) {
            (None, &Descr::Struct(id)) => (
                Class::Struct(id),
                self.constant(Type::I64, self.runtime.layouts()[id].size.into()),
            ),
            _ => {
                let items = self.scaled(length.expect("an array has a length"), self.stride(op));
                let unrounded = self.cursor.ins().iadd_imm_u(items, i64::from(ITEMS_OFFSET) + 7);
                (op.array_class(), self.cursor.ins().band_imm_s(unrounded, -8))
            }
        };
        let object = self
            .call_address(self.runtime.allocator(), Abi::SysV, &[size], Some(types::I64))
            .expect("it has a result");
        let number = self.constant(Type::I64, class.number().into());
        self.store(Item::U32, number, object, 0);
        length.into_iter().for_each(|length| self.store(Item::I64, length, object, LENGTH_OFFSET));
        self.define(op.result, object);
    }

    fn copy_string(&mut self, op: &Op) {
        let ([from, to, from_at, to_at, count], stride) = (self.args(op), self.stride(op));
        let [from, to] =
            [(from, from_at), (to, to_at)].map(|(string, at)| self.indexed(string, at, stride));
        let (head, body, done) =
            (self.new_block(&[types::I64]), self.new_block(&[]), self.new_block(&[]));
        let (zero, item) =
            (self.constant(Type::I64, 0), op.array_class().item().expect("a string has items"));
        self.cursor.ins().jump(head, &[zero.into()]);
        let at = self.switch_to(head).expect("the block has a parameter");
        let goes_on = self.cursor.ins().icmp(IntCC::SignedLessThan, at, count);
        self.cursor.ins().brif(goes_on, body, &[], done, &[]);
        self.switch_to(body);
        let [from, to] = [from, to].map(|string| self.indexed(string, at, stride));
        let copied = self.load(item, from, ITEMS_OFFSET);
        self.store(item, copied, to, ITEMS_OFFSET);
        let next = self.cursor.ins().iadd_imm_u(at, 1);
        self.cursor.ins().jump(head, &[next.into()]);
        self.switch_to(done);
    }
}
