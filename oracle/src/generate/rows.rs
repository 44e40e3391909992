//! Rows of like accesses that lie side by side, which a compiler merges into wider ones or pairs.

use sidexit_ir::{Descr, Item, Opcode, Operand, Takes};

use super::shape::Shape;
use super::storage::takes_index;
use super::writer::Writer;

impl Writer<'_, '_, '_> {
    /// Writes a row of loads or of stores, if the case has any.
    pub fn row_of_accesses(&mut self) {
        let is_raw = |opcode: Opcode| matches!(opcode, Opcode::RawLoad | Opcode::RawStore);
        let is_item = |opcode: Opcode| takes_index(opcode) && opcode.info().takes != Takes::RawItem;
        let accesses = self.plan.mix.ops.iter().copied();
        let Some(opcode) = self.choose.among(accesses.filter(|&op| is_raw(op) || is_item(op)))
        else {
            return;
        };
        let count = self.choose.pick(&[2, 2, 2, 2, 3, 4, 4, 8]);
        if is_raw(opcode) { self.raw_row(opcode, count) } else { self.row_of_items(opcode, count) }
    }

    /// The numbers below `count`, mostly rising.
    fn in_some_order(&mut self, count: i64) -> Vec<i64> {
        let mut numbers: Vec<i64> = (0..count).collect();
        match self.choose.below(6) {
            0..=3 => {}
            4 => numbers.reverse(),
            _ => self.choose.shuffle(&mut numbers),
        }
        numbers
    }

    fn row_of_items(&mut self, opcode: Opcode, count: i64) {
        let count = count.min(self.plan.min_len as i64);
        let first = self.choose.place(self.plan.min_len + 1 - count as usize) as i64;
        self.in_one_place(|this| {
            for number in this.in_some_order(count) {
                this.given_index = Some((first + number).into());
                this.write_into_scope(opcode);
            }
        });
    }

    fn raw_row(&mut self, opcode: Opcode, count: i64) {
        let numbers = self.plan.items.iter().copied().filter(|&item| item != Item::Ref);
        let item = self.choose.among(numbers).unwrap_or(Item::I64);
        let size = i64::from(item.size());
        let least_buffer = self.plan.buffers.iter().map(|buffer| buffer.size).min().unwrap_or(0);
        let count = count.min(least_buffer / size);
        if count < 2 {
            return;
        }
        let [base, offset] = self.raw_address(count * size, false);
        let (base, offset) = match offset.constant() {
            Some(offset) => (base, offset.signed()),
            None => (self.builder.op(Opcode::IntAdd, &[base, offset]).into(), 0),
        };
        let shape = Shape::exact(item.value_type());
        // Narrow items are often the pieces of one number.
        let are_pieces = item.is_narrow() && count * size <= 8 && self.choose.chance(30);
        let are_constants = self.choose.chance(55);
        let mut whole = are_pieces.then(|| self.existing(shape, 0));
        for number in self.in_some_order(count) {
            let place: Operand = offset.wrapping_add(number * size).into();
            let shift = 8 * size * number;
            if opcode == Opcode::RawStore {
                let value = match whole {
                    Some(whole) => self.with_constant(Opcode::UintRshift, whole, shift),
                    None => self.existing(shape, if are_constants { 100 } else { 15 }),
                };
                self.builder.effect(opcode, &[base, place, value], Descr::Item(item));
                continue;
            }
            let loaded = self.builder.typed(opcode, shape.ty(), &[base, place], Descr::Item(item));
            match &mut whole {
                Some(whole) => {
                    let piece = self.scaled(loaded.into(), shift);
                    *whole = self.builder.op(Opcode::IntOr, &[*whole, piece]).into();
                }
                None => _ = self.define(loaded, shape),
            }
        }
        if let Some(whole) = whole.filter(|_| opcode == Opcode::RawLoad) {
            self.keep(whole);
        }
    }
}
