//! Accesses at any alignment: in buffers, and among the items of strings and arrays of integers.

use sidexit_ir::{Class, Descr, Item, Opcode, Operand, Type};

use super::declarations::Buffer;
use super::plan::Shape;
use super::writer::{Var, Writer};

/// An address to measure from. It may lie far outside its buffer.
pub(super) struct Base {
    pub address: Operand,
    /// From the buffer's start.
    pub offset: i64,
    pub buffer_size: i64,
}

impl Writer<'_, '_, '_> {
    pub fn raw_base(&mut self) -> Base {
        let buffer = self.choose.below(self.plan.buffers.len());
        let Buffer { start, size: buffer_size } = self.plan.buffers[buffer];
        let is_in_buffer =
            |shape| matches!(shape, Shape::Address { buffer: other, .. } if other == buffer);
        if self.choose.chance(50)
            && let Some(var) = self.variable(is_in_buffer)
            && let Shape::Address { offset, .. } = var.shape
        {
            return Base { address: var.value.into(), offset, buffer_size };
        }
        let (address, offset) = match self.choose.below(4) {
            0 => (start, 0),
            1 => (self.builder.op(Opcode::SameAs, &[start]).into(), 0),
            _ => {
                let offset = self.choose.integer(Type::I64);
                (self.with_constant(Opcode::IntAdd, start, offset), offset)
            }
        };
        if let Some(value) = address.value() {
            self.define(value, Shape::Address { buffer, offset });
        }
        Base { address, offset, buffer_size }
    }

    /// Two operands whose sum is the address of `width` bytes in a buffer, often its first or last.
    pub fn raw_address(&mut self, width: i64) -> [Operand; 2] {
        let Base { address: base, offset: base_offset, buffer_size: size } = self.raw_base();
        let shift = self.choose.below(4) as i64;
        let varies = size - width >= 3 << shift && self.choose.chance(45);
        let room = size - width - if varies { 3 << shift } else { 0 };
        let anywhere = self.choose.below(room as usize + 1) as i64;
        let constant = self.choose.pick(&[0, 0, room, room, anywhere]).wrapping_sub(base_offset);
        if !varies {
            return [base, constant.into()];
        }
        let index = self.index(4);
        let offset = self.scaled(index, shift);
        [base, self.plus(offset, constant)]
    }

    pub fn raw_access(&mut self, opcode: Opcode) -> Option<Var> {
        let numbers = self.plan.items.iter().copied().filter(|&item| item != Item::Ref);
        let item = self.choose.among(numbers).unwrap_or(Item::I64);
        let mut address = self.raw_address(item.size().into());
        if self.choose.chance(10) {
            address.reverse();
        }
        let shape = Shape::exact(item.value_type());
        if opcode == Opcode::RawLoad {
            let value = self.builder.typed(opcode, shape.ty(), &address, Descr::Item(item));
            return Some(Var::new(value, shape));
        }
        let value = self.operand(shape);
        self.builder.effect(opcode, &[address[0], address[1], value], Descr::Item(item));
        None
    }

    pub fn indexed_access(&mut self, opcode: Opcode) -> Option<Var> {
        let holds_integers =
            |class: Class| class.item().is_some_and(|item| item.value_type() == Type::I64);
        let others = [Class::Str, Class::Unicode, Class::Array(Item::I16), Class::Array(Item::I64)];
        let class = self.class_at_hand(holds_integers).unwrap_or_else(|| self.choose.pick(&others));
        let stride = class.item().expect("the class has items").size();
        let size = self.plan.min_len as i64 * i64::from(stride);
        let fits = |item: &Item| *item != Item::Ref && i64::from(item.size()) <= size;
        let fitting = self.plan.items.iter().copied().filter(fits);
        let item = self.choose.among(fitting).unwrap_or(Item::U8);
        let object = self.object(class);
        let shape = Shape::exact(item.value_type());
        let [index, scale, offset] = self.scaled_position(size - i64::from(item.size()));
        if opcode == Opcode::GcLoadIndexed {
            let args = [object, index, scale, offset];
            let value = self.builder.typed(opcode, shape.ty(), &args, Descr::Item(item));
            return Some(Var::new(value, shape));
        }
        let value = self.operand(shape);
        self.builder.effect(opcode, &[object, index, value, scale, offset], Descr::Item(item));
        None
    }

    /// An index, a scale and an offset that come to between 0 and `room`, though each term may be
    /// far outside.
    fn scaled_position(&mut self, mut room: i64) -> [Operand; 3] {
        let scale: i64 = self.choose.pick(&[1, 2, 4, 8]);
        let [index, offset] = [scale, 1].map(|step| {
            let bound = 1 << (room / step + 1).min(self.choose.pick(&[4, 4, 16])).ilog2();
            room -= (bound - 1) * step;
            self.index(bound as usize)
        });
        let bias = if self.choose.chance(30) { self.choose.integer(Type::I64) } else { 0 };
        let anywhere = self.choose.below(room as usize + 1) as i64;
        let rest = self.choose.pick(&[0, room, anywhere]).wrapping_sub(bias.wrapping_mul(scale));
        [self.plus(index, bias), scale.into(), self.plus(offset, rest)]
    }
}
