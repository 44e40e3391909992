//! Loads, stores and atomics on the types of the [palette](super::palette).

use sidexit_ir::{Descr, Item, Literal, Opcode, Operand, Type};

use super::palette::Form;
use super::plan::Shape;
use super::writer::{Var, Writer};
use crate::witness::interpreter::compute;

/// An integer that the compiler must compute, and what it comes to on every run.
#[derive(Clone, Copy, Debug)]
struct Known {
    operand: Operand,
    value: Literal,
}

impl Writer<'_, '_, '_> {
    /// Writes a store or an atomic, and tells whether the palette has either.
    pub fn update_memory(&mut self) -> bool {
        let palette = self.palette();
        let atomic = self.choose.sometimes_among(45, palette.atomics.iter()).copied();
        let ty = match atomic {
            Some(atomic) => atomic.signature.result,
            None => self.choose.among(palette.in_memory.iter()).copied(),
        };
        let Some(ty) = ty else { return false };
        let address = self.address_of(ty, atomic.is_some());
        // A load that is used only after the update must not be folded into its user.
        let loads_first = palette.in_memory.contains(&ty) && self.choose.chance(35);
        let before = loads_first.then(|| self.load_from(address, ty));
        match atomic {
            Some(atomic) => self.atomic(atomic, address),
            None => {
                let value = self.tree(Shape::exact(ty));
                self.store(address, value);
            }
        }
        if let Some(before) = before {
            self.use_late(before);
        }
        true
    }

    fn use_late(&mut self, loaded: Operand) {
        use Opcode::*;
        let ty = loaded.ty();
        let users: &[Opcode] = if ty.lane().is_int() {
            &[IntAdd, IntSub, IntXor, IntMul]
        } else {
            &[FloatAdd, FloatMul]
        };
        let user = self.choose.pick(users);
        let mut result = loaded;
        if let Some(form) = self.form(user, &[ty, ty], ty) {
            let other = self.expression(Shape::Number(ty), 0);
            result = self.emit(form, &[other, loaded]);
        }
        self.scope.extend(result.value().map(Var::any));
    }

    fn load_from(&mut self, address: [Operand; 2], ty: Type) -> Operand {
        self.builder.typed(Opcode::RawLoad, ty, &address, Descr::raw(ty)).into()
    }

    pub fn store(&mut self, [base, offset]: [Operand; 2], value: Operand) {
        self.builder.effect(Opcode::RawStore, &[base, offset, value], Descr::raw(value.ty()));
    }

    pub fn load(&mut self, ty: Type) -> Operand {
        let address = self.address_of(ty, false);
        let descr = match ty {
            Type::I64 if self.choose.chance(50) => Descr::Item(self.choose.pick(&Item::ALL[..6])),
            _ => Descr::raw(ty),
        };
        let loaded = self.builder.typed(Opcode::RawLoad, ty, &address, descr);
        if self.open_inputs.is_some() {
            self.loads.push((address, ty));
        }
        loaded.into()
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
            let is_constant = self.choose.chance(25);
            args.push(if is_constant { self.tree_constant(shape) } else { self.tree(shape) });
        }
        let old = self.emit(form, &args);
        // Many targets have a shorter way for one whose result is not used.
        if !self.choose.chance(25) {
            self.scope.extend(old.value().map(Var::any));
        }
    }

    /// Two operands whose sum is the address of a `ty` in a buffer.
    fn address_of(&mut self, ty: Type, must_align: bool) -> [Operand; 2] {
        let size = i64::from(ty.bits() / 8);
        if !must_align && self.choose.chance(30) {
            return self.raw_address(size);
        }
        let buffer = self.choose.pick(&self.plan.buffers);
        let step = if must_align || self.choose.chance(60) { size } else { 1 };
        // A buffer's end is aligned, and a wide access shows there if it touches too much.
        let steps = (buffer.size - size) / step;
        let anywhere = self.choose.below(steps as usize + 1) as i64;
        let offset = buffer.size - size - step * self.choose.pick(&[0, 0, 1.min(steps), anywhere]);
        let start = if self.choose.chance(50) { self.opaque(buffer.start) } else { buffer.start };
        if self.choose.chance(50) {
            return [start, offset.into()];
        }
        // The index may be anything at all, since the base makes up for it.
        let index = self.known_index();
        let displacement = self.choose.pick(&[0, 0, offset, size, -size]);
        let rest = (offset - displacement).wrapping_sub(index.value.lane(0) as i64);
        let rest = self.opaque(rest.into());
        let base = self.builder.op(Opcode::IntAdd, &[start, rest]).into();
        let mut terms = [base, index.operand];
        self.choose.shuffle(&mut terms);
        if displacement == 0 && self.choose.chance(50) {
            return terms;
        }
        [self.builder.op(Opcode::IntAdd, &terms).into(), displacement.into()]
    }

    /// An `i` that is offset, scaled, masked and widened in some order, as an address mode may be.
    fn known_index(&mut self) -> Known {
        use Opcode::*;
        let is_narrow = |ty: Type| ty.is_int() && ty.bits() <= 64;
        let narrow = self.palette().such_as(self.choose, is_narrow).unwrap_or(Type::I64);
        let extend = self.choose.pick(&[IntZext, IntZext, IntSext]);
        let extend = self.form(extend, &[narrow], Type::I64);
        let value = self.choose.literal(if extend.is_some() { narrow } else { Type::I64 });
        let mut index = Known { operand: self.opaque(value.into()), value };
        let mut steps = [Some(IntLshift), Some(self.choose.pick(&[IntAdd, IntMul, IntAnd])), None];
        self.choose.shuffle(&mut steps);
        for step in steps {
            let ty = index.value.ty();
            let Some(opcode) = step else {
                if let Some(extend) = extend {
                    index = self.known_result(extend, &[index]);
                }
                continue;
            };
            let lane = match opcode {
                IntLshift if self.choose.chance(40) => self.choose.below(5) as u128,
                IntLshift if self.choose.chance(70) => self.choose.count(ty),
                IntAdd | IntMul | IntAnd if self.choose.chance(35) => self.choose.lane(ty),
                _ => continue,
            };
            // An op that needs a promise might be changed later, and the address with it.
            if let Some(form) = self.form(opcode, &[ty, ty], ty)
                && form.required.is_empty()
            {
                let value = Literal::splat(ty, lane);
                index = self.known_result(form, &[index, Known { operand: value.into(), value }]);
            }
        }
        index
    }

    fn known_result(&mut self, form: Form, args: &[Known]) -> Known {
        let operands: Vec<Operand> = args.iter().map(|arg| arg.operand).collect();
        let values: Vec<_> = args.iter().map(|arg| arg.value.into()).collect();
        let result = compute(form.signature, &Descr::None, &values).expect("integers hold no NaN");
        Known { operand: self.emit(form, &operands), value: result.literal }
    }
}
