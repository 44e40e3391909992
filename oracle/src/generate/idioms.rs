//! Chains of ops that front ends emit and back ends match. By chance alone they would be rare.

use sidexit_ir::case::Helper;
use sidexit_ir::{Class, Const, Descr, Effect, Item, Opcode, Operand, Type};

use super::plan::Shape;
use super::writer::{Var, Writer};

impl Writer<'_, '_, '_> {
    pub fn idiom(&mut self) {
        if self.plan.result == Some(self.plan.element) && self.choose.chance(50) {
            return self.late_first_store();
        }
        match self.choose.below(9) {
            0..2 => self.address_arithmetic(),
            2..4 => self.distant_load(),
            4..6 => self.round_trip_through_the_frame(),
            6..8 => self.condition_kept_for_later(),
            _ => self.last_step_of_a_quotient(),
        }
    }

    /// A base plus an index that is offset, scaled and widened in some order.
    fn address_arithmetic(&mut self) {
        let ty = self.integer_type();
        let mut term = self.existing(Shape::Number(ty), 0);
        let mut steps = [
            Opcode::IntAdd,
            Opcode::IntLshift,
            Opcode::IntMul,
            self.choose.pick(&[Opcode::IntZext, Opcode::IntZext, Opcode::IntSext]),
        ];
        self.choose.shuffle(&mut steps);
        for step in steps {
            let constant = match step {
                Opcode::IntZext | Opcode::IntSext
                    if term.ty() == Type::I32 && self.choose.chance(85) =>
                {
                    term = self.builder.op(step, &[term]).into();
                    continue;
                }
                Opcode::IntLshift if self.choose.chance(50) => self.choose.below(5) as i64,
                Opcode::IntMul if self.choose.chance(25) => self.choose.between(2, 9) as i64,
                Opcode::IntAdd if self.choose.chance(35) => self.choose.integer(term.ty()),
                _ => continue,
            };
            let opcode = if step == Opcode::IntAdd {
                self.choose.pick(&[Opcode::IntAdd, Opcode::IntSub])
            } else {
                step
            };
            term = self.with_constant(opcode, term, constant);
        }
        let mut args = [self.operand(Shape::Number(term.ty())), term];
        self.choose.shuffle(&mut args);
        let sum = self.builder.op(Opcode::IntAdd, &args);
        self.define(sum, Shape::Number(sum.ty()));
    }

    /// `[f()]`: a new array, a call that may make it old, and a store of what the call gave.
    fn late_first_store(&mut self) {
        let array = self.allocate(Class::Array(Item::Ref), false);
        let item = match self.call(Opcode::CallAssembler) {
            Some(given) if self.plan.fits(given.shape, self.plan.element) => given.value.into(),
            _ => self.existing(self.plan.element, 0),
        };
        let args = [array.value.into(), self.index(self.plan.min_len), item];
        self.builder.effect(Opcode::SetarrayitemGc, &args, Descr::Item(Item::Ref));
        self.scope.push(array);
    }

    /// A division by a constant, at the multiple farthest from zero or just short of it. An
    /// approximation errs most there.
    fn last_step_of_a_quotient(&mut self) {
        let ty = self.integer_type();
        let signed = self.choose.chance(50);
        let divisor = if self.choose.chance(60) {
            self.choose.between(3, 999) as i64
        } else {
            self.choose.integer(ty)
        };
        let divisor = Const::new(ty, divisor as u64);
        let opcodes;
        let farthest: i128;
        let step: i128;
        if signed {
            let highest = i128::from(ty.mask() >> 1);
            opcodes = [Opcode::IntDiv, Opcode::IntMod];
            farthest = self.choose.pick(&[highest, !highest]);
            step = divisor.signed().into();
        } else {
            opcodes = [Opcode::UintDiv, Opcode::UintMod];
            farthest = ty.mask().into();
            step = divisor.bits.into();
        }
        let multiple = farthest - farthest.checked_rem(step).unwrap_or(0);
        let dividend = multiple - self.choose.pick(&[0, 1, 1]) * farthest.signum();
        let dividend = self.builder.op(Opcode::SameAs, &[Const::new(ty, dividend as u64).into()]);
        let result =
            self.builder.op(self.choose.pick(&opcodes), &[dividend.into(), divisor.into()]);
        self.define(result, Shape::Number(ty));
    }

    /// A load, something that may change the memory, and only then the load's one use.
    fn distant_load(&mut self) {
        let with = |effects: &'static [Effect]| {
            self.plan.ops.iter().copied().filter(move |opcode| effects.contains(&opcode.effect()))
        };
        let load = self.choose.among(with(&[Effect::Read]));
        let change = self.choose.among(with(&[Effect::Write, Effect::Call]));
        let Some(Var { value: loaded, shape, .. }) = load.and_then(|load| self.write(load, None))
        else {
            return self.address_arithmetic();
        };
        if self.choose.chance(60) {
            self.overwrite_last_load(shape);
        } else if let Some(change) = change {
            let written = self.write(change, None);
            self.scope.extend(written);
        }
        if loaded.ty() == Type::Ref {
            self.define(loaded, shape);
            return;
        }
        let user = {
            use Opcode::*;
            if loaded.ty().is_int() {
                self.choose.pick(&[IntAdd, IntSub, IntXor, IntMul, IntLt])
            } else {
                self.choose.pick(&[FloatAdd, FloatSub, FloatMul, FloatGt])
            }
        };
        let other = self.existing(Shape::Number(loaded.ty()), 10);
        let result = self.builder.op(user, &[other, loaded.into()]);
        self.define(result, Shape::Number(result.ty()));
    }

    /// Stores to the very place that the last op read, directly or through a helper.
    fn overwrite_last_load(&mut self, shape: Shape) {
        let load = self.builder.unit_mut().ops.last().expect("a load was just written").clone();
        let store = match load.opcode {
            Opcode::RawLoad
                if matches!(load.descr, Descr::Item(item) if item.size() == 8)
                    && self.choose.chance(50) =>
            {
                let args =
                    [self.builder.op(Opcode::IntAdd, &load.args).into(), self.existing(shape, 30)];
                self.call_helper(Opcode::Call, Helper::Poke, &args);
                return;
            }
            Opcode::RawLoad => Opcode::RawStore,
            Opcode::GetfieldGc => Opcode::SetfieldGc,
            Opcode::GetarrayitemGc => Opcode::SetarrayitemGc,
            Opcode::GetinteriorfieldGc => Opcode::SetinteriorfieldGc,
            Opcode::GcLoadIndexed => Opcode::GcStoreIndexed,
            Opcode::Strgetitem => Opcode::Strsetitem,
            Opcode::Unicodegetitem => Opcode::Unicodesetitem,
            _ => return,
        };
        // The value comes after the object and the index, and before any scale.
        let mut args = load.args;
        args.insert(args.len().min(2), self.existing(shape, 30));
        self.builder.effect(store, &args, load.descr);
    }

    /// Sends values to their slots, so that the next ops find them there or reload them.
    fn round_trip_through_the_frame(&mut self) {
        for _ in 0..self.choose.between(1, 4) {
            let recent = self.choose.among(self.scope.iter().rev().take(8));
            let spilled = recent.map_or(0i64.into(), |var| Operand::from(var.value));
            self.builder.effect(Opcode::ForceSpill, &[spilled], Descr::None);
        }
    }

    /// A condition that is a value too, tested a little later while its flags may still be there.
    fn condition_kept_for_later(&mut self) {
        let condition = self.condition();
        self.scope.extend(condition.value().map(Var::any));
        for _ in 0..self.choose.between(1, 2) {
            let ty = self.number_type();
            let source = if self.choose.chance(50) {
                Const::new(ty, 0).into()
            } else {
                self.existing(Shape::Number(ty), 50)
            };
            let copy = self.builder.op(Opcode::SameAs, &[source]);
            self.define(copy, Shape::Number(ty));
        }
        self.guard_on(condition);
    }
}
