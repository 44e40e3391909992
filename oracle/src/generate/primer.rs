//! A loop that fills a case's memory before its own code runs.
//!
//! Memory starts as zeros, where a load from the wrong place or a copy of the wrong length would
//! not show.

use sidexit_ir::{Class, Descr, Item, Opcode, Operand, Type};

use super::writer::Writer;

/// The most items or words that it fills.
const MOST_TRIPS: i64 = 256;

/// One kind of store, without its index and its value.
struct Fill {
    store: Opcode,
    object: Operand,
    descr: Descr,
}

impl Writer<'_, '_, '_> {
    /// Writes a loop that fills the first buffer, or else all fixed strings and arrays of integers.
    /// Gives the arguments of its run, if there is anything to fill.
    pub fn primer(&mut self) -> Option<Vec<Operand>> {
        let (fills, step, end) = match self.plan.buffers.first() {
            Some(buffer) => {
                let descr = Descr::Item(Item::I64);
                (
                    vec![Fill { store: Opcode::RawStore, object: buffer.start, descr }],
                    8,
                    buffer.size,
                )
            }
            None => (self.fills_of_objects(), 1, self.plan.min_len as i64),
        };
        if fills.is_empty() {
            return None;
        }
        let [position, value] = [Type::I64; 2].map(|ty| self.builder.input(ty));
        let label = self.catalog.new_label();
        self.builder.label(label, &[position, value]);
        let position = self.with_constant(Opcode::IntSub, position.into(), step);
        for Fill { store, object, descr } in fills {
            self.builder.effect(store, &[object, position, value.into()], descr);
        }
        let addend = self.choose.bits() as i64 | 0x0101_0101_0101_0101;
        let value = self.with_constant(Opcode::IntAdd, value.into(), addend);
        let goes_on = self.with_constant(Opcode::IntGe, position, step);
        let exit = self.catalog.new_exit();
        self.builder.guard(Opcode::GuardTrue, &[goes_on], exit, &[]);
        self.builder.jump(label, &[position, value]);
        let args = vec![end.min(step * MOST_TRIPS).into(), (self.choose.bits() as i64).into()];
        self.is_supported_since(0).then_some(args)
    }

    fn fills_of_objects(&self) -> Vec<Fill> {
        let mut fills = Vec::new();
        for fixed in &self.plan.fixed {
            let (store, descr) = match fixed.class {
                Class::Array(item) if item.value_type() == Type::I64 => {
                    (Opcode::SetarrayitemGc, Descr::Item(item))
                }
                Class::Str => (Opcode::Strsetitem, Descr::None),
                Class::Unicode => (Opcode::Unicodesetitem, Descr::None),
                _ => continue,
            };
            fills.push(Fill { store, object: fixed.object, descr });
        }
        fills
    }
}
