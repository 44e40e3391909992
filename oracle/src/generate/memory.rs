//! Allocations and accesses that are in bounds whatever the values turn out to be.

use sidexit_ir::{Class, Descr, Effect, Item, Opcode, Operand, Place, Takes, Type};

use super::guards::Purpose;
use super::plan::Shape;
use super::writer::{Var, WINDOW, Writer};

impl Writer<'_, '_, '_> {
    pub fn access(&mut self, opcode: Opcode) -> Option<Var> {
        use Opcode::*;
        let class = match (opcode, opcode.info().takes) {
            (RawLoad | RawStore, _) => return self.raw_access(opcode),
            (GcLoadIndexed | GcStoreIndexed, _) => return self.indexed_access(opcode),
            (Copystrcontent | Copyunicodecontent, _) => {
                self.copy_string(opcode);
                return None;
            }
            (SaveException, _) => return Some(self.save_exception()),
            (RestoreException, _) => {
                self.restore_exception();
                return None;
            }
            (GetinteriorfieldGc | SetinteriorfieldGc, _) => self.records_class(),
            (_, Takes::Array) if self.choose.chance(20) => self.records_class(),
            (_, Takes::Struct | Takes::Field) => Class::Struct(self.any_struct()),
            (_, Takes::Item | Takes::Array) => self.array_class(),
            (Newunicode | Unicodelen | Unicodegetitem | Unicodesetitem, _) => Class::Unicode,
            _ => Class::Str,
        };
        if opcode.effect() == Effect::Allocate {
            return Some(self.allocate(class, true));
        }
        let mut args = vec![self.object(class)];
        let (descr, shape) = match class {
            Class::Records(id) if opcode == ArraylenGc => {
                (Descr::Struct(id), Shape::Number(Type::I64))
            }
            Class::Struct(owner) | Class::Records(owner) => {
                let index = self.choose.below(self.plan.fields[owner.index()].len());
                (Descr::Field(owner, index as u32), self.plan.fields[owner.index()][index])
            }
            Class::Array(Item::Ref) => (Descr::Item(Item::Ref), self.plan.element),
            Class::Array(item) => (Descr::Item(item), Shape::Number(item.value_type())),
            Class::Str | Class::Unicode => (Descr::None, Shape::Number(Type::I64)),
        };
        if opcode.info().args.get(1) == Some(&Place::Is(Type::I64)) {
            args.push(self.index(self.plan.min_len));
        }
        if opcode.effect() == Effect::Write {
            args.push(self.stored(shape));
            self.builder.effect(opcode, &args, descr);
            return None;
        }
        let shape = if opcode.info().result == Some(Place::Element) {
            shape
        } else {
            Shape::Number(Type::I64)
        };
        Some(Var::new(self.builder.typed(opcode, shape.ty(), &args, descr), shape))
    }

    pub fn array_class(&mut self) -> Class {
        self.class_at_hand(|class| matches!(class, Class::Array(_)))
            .unwrap_or_else(|| Class::Array(self.choose.pick(&self.plan.items)))
    }

    pub fn records_class(&mut self) -> Class {
        self.class_at_hand(|class| matches!(class, Class::Records(_)))
            .unwrap_or_else(|| Class::Records(self.any_struct()))
    }

    /// Mostly the class of a recent value or a fixed object, if `wanted` accepts one.
    pub fn class_at_hand(&mut self, wanted: fn(Class) -> bool) -> Option<Class> {
        let in_scope = self.scope.iter().rev().take(24).filter_map(|var| {
            if let Shape::Object { class, .. } = var.shape { Some(class) } else { None }
        });
        let fixed = self.plan.fixed.iter().map(|fixed| fixed.class);
        self.choose.sometimes_among(80, in_scope.chain(fixed).filter(|&class| wanted(class)))
    }

    /// A value to store. A reference is often new, since that is what barriers are about.
    fn stored(&mut self, shape: Shape) -> Operand {
        let class = match shape {
            Shape::Object { class, .. } if self.choose.chance(45) => class,
            Shape::Opaque if self.choose.chance(45) => Class::Struct(self.any_struct()),
            _ => return self.operand(shape),
        };
        let object = self.allocate(class, false);
        if self.choose.chance(50) {
            self.scope.push(object);
        }
        object.value.into()
    }

    /// Allocates an object, and brings it into scope.
    fn new_object(&mut self, class: Class) -> Operand {
        let object = self.allocate(class, false);
        self.scope.push(object);
        object.value.into()
    }

    /// With `any_length`, an array may be too short to be indexed.
    pub fn allocate(&mut self, class: Class, any_length: bool) -> Var {
        let mut shape = Shape::nonnull(class);
        let (opcode, descr) = match class {
            Class::Struct(id) => {
                let opcode = self.choose.pick(&[Opcode::New, Opcode::NewWithVtable]);
                let object = self.builder.typed(opcode, Type::Ref, &[], Descr::Struct(id));
                return Var::new(object, shape);
            }
            Class::Array(item) => {
                (self.choose.pick(&[Opcode::NewArray, Opcode::NewArrayClear]), Descr::Item(item))
            }
            Class::Records(id) => {
                (self.choose.pick(&[Opcode::NewArray, Opcode::NewArrayClear]), Descr::Struct(id))
            }
            Class::Str => (Opcode::Newstr, Descr::None),
            Class::Unicode => (Opcode::Newunicode, Descr::None),
        };
        let mut length = self.index(8);
        if any_length && self.choose.chance(15) {
            shape = Shape::Opaque;
        } else if let Some(constant) = length.constant() {
            // Once in a long while, one that is too large for the nursery.
            let large =
                class == Class::Array(Item::I64) && self.choose.chance(1) && self.choose.chance(20);
            let extra = if large { 8200 } else { self.plan.min_len as i64 };
            length = (constant.signed() + extra).into();
        } else {
            length = self.with_constant(Opcode::IntAdd, length, self.plan.min_len as i64);
        }
        Var::new(self.builder.typed(opcode, Type::Ref, &[length], descr), shape)
    }

    /// An object of `class` that is not null.
    pub fn object(&mut self, class: Class) -> Operand {
        let plan = self.plan;
        let nonnull = Shape::nonnull(class);
        let may_be_null =
            |shape| plan.fits(shape, nonnull.loosened()) && !plan.fits(shape, nonnull);
        if self.choose.chance(12)
            && let Some(var) = self.variable(may_be_null)
        {
            self.guard(Opcode::GuardNonnull, &[var.value.into()], Purpose::Protects);
            return self.define(var.value, nonnull).into();
        }
        let of_class = plan.fixed.iter().filter(|fixed| fixed.class == class);
        let fixed = self.choose.sometimes_among(30, of_class);
        let in_scope = self.variable(|shape| plan.fits(shape, nonnull));
        if let Some(fixed) = fixed {
            return fixed.object;
        }
        let Some(var) = in_scope else { return self.new_object(class) };
        // Reading a reference does not show what is stored behind it; an exit does.
        for other in self.scope.iter_mut().rev().take(WINDOW) {
            if other.value == var.value {
                other.consumed = false;
            }
        }
        var.value.into()
    }

    /// An integer from 0 to below `bound`, which is a power of two.
    pub fn index(&mut self, bound: usize) -> Operand {
        if self.choose.chance(40) {
            return (self.choose.below(bound) as i64).into();
        }
        let ty = self.integer_type();
        let source = self.existing(Shape::Number(ty), 0);
        let offset = bound >= 2 && self.choose.chance(25);
        let span = if offset { bound / 2 } else { bound } as i64;
        let shift = if self.choose.chance(30) {
            self.choose.below(span.ilog2().max(1) as usize) as i64
        } else {
            0
        };
        let mut index = self.with_constant(Opcode::IntAnd, source, (span >> shift) - 1);
        if ty == Type::I32 {
            let extend = self.choose.pick(&[Opcode::IntZext, Opcode::IntSext]);
            index = self.builder.op(extend, &[index]).into();
        }
        index = self.scaled(index, shift);
        self.plus(index, if offset { span } else { 0 })
    }

    /// `term << shift`, in one of the ways to write it.
    pub fn scaled(&mut self, term: Operand, shift: i64) -> Operand {
        match shift {
            0 => term,
            _ if self.choose.chance(70) => self.with_constant(Opcode::IntLshift, term, shift),
            _ => self.with_constant(Opcode::IntMul, term, 1 << shift),
        }
    }

    /// `term + addend`, likewise.
    pub fn plus(&mut self, term: Operand, addend: i64) -> Operand {
        match term.constant() {
            Some(constant) => constant.signed().wrapping_add(addend).into(),
            None if addend == 0 => term,
            None if self.choose.chance(25) => {
                self.with_constant(Opcode::IntSub, term, addend.wrapping_neg())
            }
            None => self.with_constant(Opcode::IntAdd, term, addend),
        }
    }

    fn copy_string(&mut self, opcode: Opcode) {
        let class = if opcode == Opcode::Copystrcontent { Class::Str } else { Class::Unicode };
        let half = self.plan.min_len.div_ceil(2);
        let from = self.object(class);
        let from_at = self.index(half);
        let count = self.index(half);
        // Within one string, the halves are apart.
        let (to, to_at) = if self.choose.chance(30) {
            (self.object(class), (self.plan.min_len as i64 - half as i64).into())
        } else {
            let to = self.new_object(class);
            (to, self.index(half))
        };
        let from_at = if to_at.constant().is_some() { 0i64.into() } else { from_at };
        self.builder.effect(opcode, &[from, to, from_at, to_at, count], Descr::None);
    }
}
