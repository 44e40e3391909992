//! Loads, stores, atomics, allocation and the pending exception.

use sidexit_ir::layout::{ITEMS_OFFSET, LENGTH_OFFSET};
use sidexit_ir::{Class, Descr, Effect, Item, Op, Opcode, Type};

use super::graph::{Access, Inst, Region, Var};
use super::operation::{Atomic, Operation, Sign};
use super::translate::Translator;

/// No type is larger. A buffer ends at a page, so these bits of its address never change.
const MOST_ALIGNMENT: u32 = 32;

fn atomic(opcode: Opcode) -> Option<Atomic> {
    Some(match opcode {
        Opcode::AtomicAdd => Atomic::Add,
        Opcode::AtomicSub => Atomic::Sub,
        Opcode::AtomicAnd => Atomic::And,
        Opcode::AtomicOr => Atomic::Or,
        Opcode::AtomicXor => Atomic::Xor,
        Opcode::AtomicNand => Atomic::Nand,
        Opcode::AtomicSwap => Atomic::Swap,
        Opcode::AtomicMin => Atomic::Min(Sign::Signed),
        Opcode::AtomicMax => Atomic::Max(Sign::Signed),
        Opcode::AtomicUmin => Atomic::Min(Sign::Unsigned),
        Opcode::AtomicUmax => Atomic::Max(Sign::Unsigned),
        Opcode::AtomicCas => Atomic::CompareAndSwap,
        _ => return None,
    })
}

impl Translator<'_, '_> {
    pub fn access(&mut self, base: Var, offset: u32, alignment: u32, region: Region) -> Access {
        Access { base, offset, alignment, region, spelling: self.builder.draw() }
    }

    pub fn load(&mut self, ty: Type, from: Access) -> Var {
        let result = self.builder.var(ty);
        self.builder.push(Inst::Load { result, from, narrow: None });
        result
    }

    pub fn store(&mut self, value: Var, to: Access) {
        self.builder.push(Inst::Store { value, to, narrow: None });
    }

    pub fn read_or_write(&mut self, op: &Op) {
        if let Some(operation) = atomic(op.opcode) {
            return self.update_atomically(op, operation);
        }
        match op.opcode {
            Opcode::Copystrcontent | Opcode::Copyunicodecontent => self.copy_string(op),
            Opcode::SaveException => {
                let exception = self.pending_exception();
                self.define(op.result, exception);
                self.clear_exception();
            }
            Opcode::RestoreException => {
                let [exception] = self.args(op);
                let to = self.exception();
                self.store(exception, to);
            }
            Opcode::ArraylenGc | Opcode::Strlen | Opcode::Unicodelen => {
                let [array] = self.args(op);
                let from = self.access(array, LENGTH_OFFSET, 8, Region::Objects);
                let length = self.load(Type::I64, from);
                self.define(op.result, length);
            }
            _ => self.move_item(op),
        }
    }

    fn move_item(&mut self, op: &Op) {
        let item = match op.descr {
            Descr::Exact(_) => None,
            _ => op.item(self.runtime.layouts()).or(op.array_class().item()),
        };
        let narrow = item.filter(|item| item.is_narrow());
        let place = self.place(op, item.map_or(1, Item::size));
        if op.opcode.effect() == Effect::Read {
            let result = self.builder.var(op.result.expect("a load has a result").ty());
            self.builder.push(Inst::Load { result, from: place, narrow });
            self.define(op.result, result);
        } else {
            let value = self.read(op.args[if op.opcode == Opcode::SetfieldGc { 1 } else { 2 }]);
            self.builder.push(Inst::Store { value, to: place, narrow });
        }
    }

    fn update_atomically(&mut self, op: &Op, operation: Atomic) {
        let place = self.raw_place(op);
        let args = self.read_all(op.args[2..].iter().copied());
        let result = self.builder.var(args[0].ty);
        let at = Access { alignment: result.ty.bits() / 8, ..place };
        self.builder.push(Inst::Atomic { result, operation, at, args });
        self.define(op.result, result);
    }

    fn exception(&mut self) -> Access {
        let address = self.builder.word(self.runtime.exception());
        self.access(address, 0, 8, Region::Runtime)
    }

    pub fn pending_exception(&mut self) -> Var {
        let from = self.exception();
        self.load(Type::Ref, from)
    }

    pub fn clear_exception(&mut self) {
        let null = self.builder.word(0);
        let to = self.exception();
        self.store(null, to);
    }

    fn scaled(&mut self, index: Var, stride: u64) -> Var {
        if stride == 1 {
            index
        } else if stride.is_power_of_two() && self.builder.draw().pick(2) == 0 {
            self.builder.apply_with(Operation::ShiftLeft, index, stride.ilog2().into())
        } else {
            self.builder.apply_with(Operation::Mul, index, stride.into())
        }
    }

    pub fn indexed(&mut self, base: Var, index: Var, stride: u64) -> Var {
        let scaled = self.scaled(index, stride);
        self.builder.apply(Operation::Add, &[base, scaled])
    }

    fn stride(&self, op: &Op) -> u64 {
        self.runtime.layouts().stride(op.array_class()).expect("an array has items").into()
    }

    /// Where `op` reads or writes. Fields and array items are aligned to their `size`.
    fn place(&mut self, op: &Op, size: u32) -> Access {
        let field = match op.descr {
            Descr::Field(owner, index) => self.runtime.layouts().field(owner, index),
            _ => None,
        };
        match (op.opcode, field) {
            (Opcode::RawLoad | Opcode::RawStore, _) => self.raw_place(op),
            (Opcode::GetfieldGc | Opcode::SetfieldGc, Some(field)) => {
                let [object] = self.args(op);
                self.access(object, field.offset, size, Region::Objects)
            }
            (Opcode::GcLoadIndexed | Opcode::GcStoreIndexed, _) => {
                let [.., scale, offset] = op.args[..] else { unreachable!("the op is checked") };
                let scale = scale.constant().expect("a scale is a constant").bits;
                let [array, index] = self.args(op);
                let offset = self.read(offset);
                let item = self.indexed(array, index, scale);
                let address = self.indexed(item, offset, 1);
                self.access(address, ITEMS_OFFSET, 1, Region::Objects)
            }
            _ => {
                let [array, index] = self.args(op);
                let address = self.indexed(array, index, self.stride(op));
                let offset = field.map_or(ITEMS_OFFSET, |field| field.offset_in_array());
                self.access(address, offset, size, Region::Objects)
            }
        }
    }

    fn raw_place(&mut self, op: &Op) -> Access {
        let [base, offset] = self.args(op);
        let known_offset = self.builder.known(offset);
        let alignment = match self.builder.known(base).zip(known_offset) {
            Some((base, offset)) => {
                1 << (base + offset).trailing_zeros().min(MOST_ALIGNMENT.ilog2())
            }
            None => 1,
        };
        match known_offset.filter(|&offset| offset <= i32::MAX as u128) {
            Some(offset) if self.builder.draw().pick(2) == 1 => {
                self.access(base, offset as u32, alignment, Region::Buffers)
            }
            _ => {
                let address = self.indexed(base, offset, 1);
                self.access(address, 0, alignment, Region::Buffers)
            }
        }
    }

    pub fn allocate(&mut self, op: &Op) {
        let length = op.args.first().map(|&length| self.read(length));
        let (class, size) = match (length, &op.descr) {
            (None, &Descr::Struct(id)) => {
                (Class::Struct(id), self.builder.word(self.runtime.layouts()[id].size.into()))
            }
            _ => {
                let items = self.scaled(length.expect("an array has a length"), self.stride(op));
                let end = self.builder.apply_with(Operation::Add, items, (ITEMS_OFFSET + 7).into());
                (op.array_class(), self.builder.apply_with(Operation::And, end, !7))
            }
        };
        let allocator = self.builder.word(self.runtime.allocator());
        let object = self.call_c(allocator, size, Type::Ref);
        let number = self.builder.constant(Type::I32, class.number().into());
        let header = self.access(object, 0, 8, Region::Objects);
        self.store(number, header);
        if let Some(length) = length {
            let to = self.access(object, LENGTH_OFFSET, 8, Region::Objects);
            self.store(length, to);
        }
        self.define(op.result, object);
    }

    fn copy_string(&mut self, op: &Op) {
        let [source, target, source_at, target_at, count] = self.args(op);
        let stride = self.stride(op);
        let narrow = op.array_class().item();
        let source = self.indexed(source, source_at, stride);
        let target = self.indexed(target, target_at, stride);
        let head = self.builder.new_block([Type::I64]);
        let body = self.builder.new_block([]);
        let done = self.builder.new_block([]);
        let zero = self.builder.word(0);
        self.builder.jump(head, &[zero]);

        self.builder.switch_to(head);
        let at = self.builder.params(head)[0];
        let goes_on = self.builder.less(Sign::Signed, at, count);
        self.builder.branch(goes_on, body, done);

        self.builder.switch_to(body);
        let [from, to] = [source, target].map(|string| {
            let address = self.indexed(string, at, stride);
            self.access(address, ITEMS_OFFSET, stride as u32, Region::Objects)
        });
        let copied = self.builder.var(Type::I64);
        self.builder.push(Inst::Load { result: copied, from, narrow });
        self.builder.push(Inst::Store { value: copied, to, narrow });
        let next = self.builder.apply_with(Operation::Add, at, 1);
        self.builder.jump(head, &[next]);

        self.builder.switch_to(done);
    }
}
