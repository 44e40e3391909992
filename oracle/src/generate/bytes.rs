//! Accesses at any alignment: in buffers, and among the items of strings and arrays of integers.

use sidexit_ir::{Class, Descr, Item, Opcode, Operand, Type, Value};

use super::plan::Shape;
use super::writer::Writer;

impl Writer<'_, '_, '_> {
    /// A base, how far from its buffer's start that points, and the buffer's size.
    fn raw_base(&mut self) -> (Operand, i64, i64) {
        let buffer = self.choose.below(self.plan.buffers.len());
        let (start, size) = self.plan.buffers[buffer];
        let at_hand = self.choose.chance(50).then(|| {
            self.variable(
                |shape| matches!(shape, Shape::Address { buffer: other, .. } if other == buffer),
            )
        });
        if let Some((value, Shape::Address { offset, .. })) =
            at_hand.flatten().map(|var| (var.value, var.shape))
        {
            return (value.into(), offset, size);
        }
        let (base, offset) = match self.choose.below(4) {
            0 => return (start, 0, size),
            1 => (self.builder.op(Opcode::SameAs, &[start]).into(), 0),
            _ => {
                let offset = self.choose.integer(Type::I64);
                (self.with_constant(Opcode::IntAdd, start, offset), offset)
            }
        };
        base.value()
            .into_iter()
            .for_each(|value| _ = self.define(value, Shape::Address { buffer, offset }));
        (base, offset, size)
    }

    /// Two operands whose sum is the address of `width` bytes in a buffer, often its first or last.
    pub fn raw_address(&mut self, width: i64) -> [Operand; 2] {
        let (base, base_offset, size) = self.raw_base();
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

    pub fn raw_access(&mut self, opcode: Opcode) -> Option<(Value, Shape)> {
        let item = self
            .choose
            .among(self.plan.items.iter().copied().filter(|&item| item != Item::Ref))
            .unwrap_or(Item::I64);
        let mut address = self.raw_address(item.size().into());
        if self.choose.chance(10) {
            address.reverse();
        }
        let shape = Shape::exact(item.value_type());
        if opcode == Opcode::RawLoad {
            return Some((
                self.builder.typed(opcode, shape.ty(), &address, Descr::Item(item)),
                shape,
            ));
        }
        let value = self.operand(shape);
        self.builder.effect(opcode, &[address[0], address[1], value], Descr::Item(item));
        None
    }

    pub fn indexed_access(&mut self, opcode: Opcode) -> Option<(Value, Shape)> {
        let holds_integers =
            |class: Class| class.item().is_some_and(|item| item.value_type() == Type::I64);
        let class = self.class_at_hand(holds_integers).unwrap_or_else(|| {
            self.choose.pick(&[
                Class::Str,
                Class::Unicode,
                Class::Array(Item::I16),
                Class::Array(Item::I64),
            ])
        });
        let size =
            self.plan.min_len as i64 * i64::from(class.item().expect("the class has items").size());
        let fitting = self
            .plan
            .items
            .iter()
            .filter(|&&item| item != Item::Ref && i64::from(item.size()) <= size);
        let item = self.choose.among(fitting.copied()).unwrap_or(Item::U8);
        let (object, shape) = (self.object(class), Shape::exact(item.value_type()));
        let [index, scale, offset] = self.scaled_position(size - i64::from(item.size()));
        if opcode == Opcode::GcLoadIndexed {
            let args = [object, index, scale, offset];
            return Some((self.builder.typed(opcode, shape.ty(), &args, Descr::Item(item)), shape));
        }
        let value = self.operand(shape);
        self.builder.effect(opcode, &[object, index, value, scale, offset], Descr::Item(item));
        None
    }

    /// An index, a scale and an offset that come to between 0 and `room`, though each term may be far outside.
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
