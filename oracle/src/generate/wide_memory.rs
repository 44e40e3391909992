//! Loads, stores and atomics on the types of the [palette](super::palette).

use sidexit_ir::{Descr, Opcode, Operand, Type};

use super::shape::Shape;
use super::writer::Writer;
use crate::coverage::Form;

impl Writer<'_, '_, '_> {
    /// Writes a load, a store or an atomic, and tells whether the palette has any.
    pub fn access_with_trees(&mut self) -> bool {
        let palette = self.palette();
        let atomic = self.choose.sometimes_among(40, palette.atomics.iter()).copied();
        let ty = match atomic {
            Some(atomic) => atomic.signature.result,
            None => self.choose.among(palette.in_memory.iter()).copied(),
        };
        let Some(ty) = ty else { return false };
        if atomic.is_none() && self.given_term.is_some() && self.choose.chance(60) {
            let loaded = self.load(ty);
            self.keep(loaded);
            return true;
        }
        let address = self.raw_address((ty.bits() / 8).into(), atomic.is_some());
        let is_in_memory = palette.in_memory.contains(&ty);
        let before = (is_in_memory && self.choose.chance(35)).then(|| self.load_from(address, ty));
        let is_updated = before.is_some() && self.choose.chance(40);
        match atomic {
            Some(atomic) => self.atomic(atomic, address),
            None => {
                let value = self.stored_tree(ty, before.filter(|_| is_updated));
                let descr = self.descr_of(ty);
                self.builder.effect(Opcode::RawStore, &[address[0], address[1], value], descr);
            }
        }
        // A load that is used only after the update must not be folded into its user.
        if let Some(before) = before.filter(|_| !is_updated) {
            let user = self.read_by(before, ty, false);
            self.keep(user.unwrap_or(before));
        }
        true
    }

    /// A constant or a tree. Given the `old` value, one op on that, which may be done in place.
    fn stored_tree(&mut self, ty: Type, old: Option<Operand>) -> Operand {
        let updated =
            old.filter(|_| ty.lane().is_int()).and_then(|old| self.read_by(old, ty, false));
        match updated {
            Some(updated) => updated,
            None if self.choose.chance(20) => self.tree_constant(Shape::exact(ty)),
            None => self.tree(Shape::exact(ty)),
        }
    }

    /// An `i` often lies in memory as a narrower item.
    fn descr_of(&mut self, ty: Type) -> Descr {
        let narrow = self.plan.items.iter().copied().filter(|item| item.is_narrow());
        let item = self.choose.sometimes_among(50, narrow).filter(|_| ty == Type::I64);
        item.map_or(Descr::raw(ty), Descr::Item)
    }

    fn load_from(&mut self, address: [Operand; 2], ty: Type) -> Operand {
        self.builder.typed(Opcode::RawLoad, ty, &address, Descr::raw(ty)).into()
    }

    pub fn store(&mut self, [base, offset]: [Operand; 2], value: Operand) {
        self.builder.effect(Opcode::RawStore, &[base, offset, value], Descr::raw(value.ty()));
    }

    pub fn load(&mut self, ty: Type) -> Operand {
        let address = self.raw_address((ty.bits() / 8).into(), false);
        if self.open_inputs.is_some() {
            self.loads.push((self.last_place, ty));
        }
        let descr = self.descr_of(ty);
        self.builder.typed(Opcode::RawLoad, ty, &address, descr).into()
    }

    fn atomic(&mut self, form: Form, address: [Operand; 2]) {
        let ty = form.signature.result.expect("an atomic gives the old value");
        let mut args = address.to_vec();
        let compares = form.signature.opcode == Opcode::AtomicCas;
        // By chance alone a compare-and-swap would hardly ever find what it expects.
        if compares && self.palette().in_memory.contains(&ty) && self.choose.chance(50) {
            args.push(self.load_from(address, ty));
        }
        while args.len() < form.signature.operands().len() {
            let shape = Shape::Number(ty);
            let is_constant = self.choose.chance(50);
            args.push(if is_constant { self.tree_constant(shape) } else { self.tree(shape) });
        }
        let old = self.emit(form, &args);
        // Many targets have a shorter way for one whose result is not used.
        if !self.choose.chance(25) {
            self.keep(old);
        }
    }
}
