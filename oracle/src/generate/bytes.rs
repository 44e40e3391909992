//! Accesses at any alignment: in buffers, and among the items of strings and arrays of integers.

use sidexit_ir::{Class, Descr, Item, Opcode, Operand, Type};

use super::declarations::Buffer;
use super::inputs::Input;
use super::revisits::RawVisit;
use super::shape::Shape;
use super::writer::{Var, Writer};

/// An address to measure from. It may lie far outside its buffer.
struct Base {
    address: Operand,
    /// From the buffer's start.
    offset: i64,
}

impl Writer<'_, '_, '_> {
    /// Two operands whose sum is the address of `width` bytes in a buffer.
    pub fn raw_address(&mut self, width: i64, must_align: bool) -> [Operand; 2] {
        let is_free = self.given_term.is_none() && self.open_inputs.is_none();
        let revisit = if is_free { self.raw_revisit(width, must_align) } else { None };
        let visit = match revisit {
            Some(visit) => RawVisit { width, is_aligned: must_align, ..visit },
            None => self.new_visit(width, must_align),
        };
        self.visits.raw.push(visit);
        visit.address
    }

    fn new_visit(&mut self, width: i64, must_align: bool) -> RawVisit {
        let is_local = self.choose.chance(self.plan.rates.locality);
        let number = if is_local { 0 } else { self.choose.below(self.plan.buffers.len()) };
        let buffer = self.plan.buffers[number];
        let position = self.position_in(buffer, width, is_local, must_align);
        self.last_place = [buffer.start, position.into()];
        let room = buffer.size - position;
        let visit = |address| RawVisit { address, width, room, is_aligned: room % width == 0 };
        if let Some(term) = self.given_term.take() {
            return visit(self.address_with(term, number, position));
        }
        if self.choose.chance(if is_local { 6 } else { 30 }) {
            return visit(self.address_at_a_limit(number, position));
        }
        let base = self.raw_base(number);
        let step =
            if must_align || self.choose.chance(50) { width } else { 1 << self.choose.below(4) };
        let varies = step.count_ones() == 1 && 3 * step <= buffer.size - width;
        if !varies || !self.choose.chance(if is_local { 20 } else { 40 }) {
            return visit([base.address, position.wrapping_sub(base.offset).into()]);
        }
        // The index keeps the access within three steps of the position, on one side or the other.
        let excess = (position + 3 * step - (buffer.size - width)).max(0);
        let lowest = (position - (excess + step - 1) / step * step).max(position % step);
        let bound = if lowest + 3 * step <= buffer.size - width { 4 } else { 1 };
        let index = self.index(bound);
        let offset = self.scaled(index, step.ilog2().into());
        let address = [base.address, self.plus(offset, lowest.wrapping_sub(base.offset))];
        let room = buffer.size - lowest - (bound as i64 - 1) * step;
        RawVisit { address, width, room, is_aligned: must_align }
    }

    /// Near the buffer's busy place, so that accesses coincide, overlap and adjoin. Otherwise it is
    /// often at an end, where an access shows if it touches too much.
    fn position_in(&mut self, buffer: Buffer, width: i64, is_local: bool, must_align: bool) -> i64 {
        let last = buffer.size - width;
        let position = match self.choose.below(8) {
            0 if is_local => buffer.busy + self.choose.below(12) as i64 - 3,
            _ if is_local => buffer.busy + width * self.choose.pick(&[0, 0, 0, 0, 1, 1, 2, 3, -1]),
            0 | 1 => 0,
            2..=4 => last,
            _ => self.choose.place(last as usize + 1) as i64,
        };
        let position = position.clamp(0, last);
        // A buffer's end is aligned.
        if must_align { last - (last - position) / width * width } else { position }
    }

    /// Mostly a name that the buffer already has, and else a new one.
    fn raw_base(&mut self, buffer: usize) -> Base {
        let is_in_buffer =
            |shape| matches!(shape, Shape::Address { buffer: other, .. } if other == buffer);
        if self.choose.chance(self.plan.rates.locality.max(50))
            && let Some(var) = self.variable(is_in_buffer)
            && let Shape::Address { offset, .. } = var.shape
        {
            return Base { address: var.value.into(), offset };
        }
        let start = self.plan.buffers[buffer].start;
        let (address, offset) = match self.choose.below(8) {
            0 | 1 => (start, 0),
            2..=4 => (self.opaque(start), 0),
            choice => {
                let small = self.choose.below(17) as i64 - 8;
                let offset = if choice == 5 { small } else { self.choose.integer(Type::I64) };
                (self.with_constant(Opcode::IntAdd, start, offset), offset)
            }
        };
        if let Some(value) = address.value() {
            self.define(value, Shape::Address { buffer, offset });
        }
        Base { address, offset }
    }

    /// A displacement that just fits an address mode or just does not, at times as the sum of two.
    fn address_at_a_limit(&mut self, buffer: usize, position: i64) -> [Operand; 2] {
        let displacement = self.choose.encoding_limit();
        let base = self.raw_base(buffer);
        let rest = position.wrapping_sub(displacement).wrapping_sub(base.offset);
        let rest = self.opaque(rest.into());
        let base = self.builder.op(Opcode::IntAdd, &[base.address, rest]).into();
        self.displaced(base, displacement)
    }

    fn displaced(&mut self, base: Operand, displacement: i64) -> [Operand; 2] {
        if !self.choose.chance(40) {
            return [base, displacement.into()];
        }
        let small = self.choose.below(33) as i64 - 16;
        let first = self.choose.pick(&[displacement, displacement / 2, small]);
        [self.with_constant(Opcode::IntAdd, base, first), (displacement - first).into()]
    }

    /// An address of which `term` is a part. That may be anything, since the base makes up for it.
    fn address_with(&mut self, term: Operand, buffer: usize, position: i64) -> [Operand; 2] {
        let limit = self.choose.encoding_limit();
        let displacement = self.choose.pick(&[0, 0, 0, position, 8, -8, limit, limit]);
        let value = term.value().expect("a term is computed");
        let rest = self.new_input(Input::Balancing { term: value, sum: position - displacement });
        let start = self.plan.buffers[buffer].start;
        let start = if self.choose.chance(50) { self.opaque(start) } else { start };
        let mut terms = [self.builder.op(Opcode::IntAdd, &[start, rest]).into(), term];
        if self.choose.chance(25) {
            terms.reverse();
        }
        if displacement == 0 && self.choose.chance(75) {
            return terms;
        }
        let sum = self.builder.op(Opcode::IntAdd, &terms).into();
        self.displaced(sum, displacement)
    }

    pub fn raw_access(&mut self, opcode: Opcode) -> Option<Var> {
        let numbers = self.plan.items.iter().copied().filter(|&item| item != Item::Ref);
        // Most rules are for two accesses of one size.
        let earlier =
            if self.is_in_sandwich() { self.visits.raw.first() } else { self.visits.raw.last() };
        let width = earlier.map(|visit| visit.width);
        let as_wide = numbers.clone().filter(|item| Some(item.size().into()) == width);
        let item = self.choose.sometimes_among(60, as_wide).or_else(|| self.choose.among(numbers));
        let item = item.unwrap_or(Item::I64);
        let mut address = self.raw_address(item.size().into(), false);
        if self.choose.chance(5) {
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
            let bound = 1 << (room / step + 1).min(self.choose.pick(&[1, 4, 4, 16])).ilog2();
            room -= (bound - 1) * step;
            self.index(bound as usize)
        });
        let bias = if self.choose.chance(30) { self.choose.integer(Type::I64) } else { 0 };
        let anywhere = self.choose.below(room as usize + 1) as i64;
        let rest = self.choose.pick(&[0, room, anywhere]).wrapping_sub(bias.wrapping_mul(scale));
        [self.plus(index, bias), scale.into(), self.plus(offset, rest)]
    }
}
