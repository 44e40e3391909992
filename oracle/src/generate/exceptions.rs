//! Raising, catching and putting aside the pending exception.

use sidexit_ir::case::Helper;
use sidexit_ir::{Class, Descr, Op, Opcode, StructId, Type};

use super::guards::Purpose;
use super::shape::Shape;
use super::writer::{Var, Writer};

impl Writer<'_, '_, '_> {
    fn raise(&mut self, class: StructId) {
        let exception = self.object(Class::Struct(class));
        let opcode =
            self.choose.pick(&[Opcode::Call, Opcode::Call, Opcode::Call, Opcode::CondCall]);
        self.call_helper(opcode, Helper::Raise, &[exception]);
        self.interlude(30);
    }

    pub fn raise_and_catch(&mut self) {
        let class = self.any_struct();
        if self.choose.chance(92) {
            self.raise(class);
        }
        let caught = self.choose.chance(85).then(|| self.builder.unit_mut().new_value(Type::Ref));
        let guard = Op::new(Opcode::GuardException, caught, &[], Descr::Struct(class));
        self.push_guard(guard, Purpose::Protects, None);
        if let Some(caught) = caught {
            self.define(caught, Shape::nonnull(Class::Struct(class)));
        }
    }

    /// What is saved has no known class, so only here can it be put back.
    pub fn save_exception(&mut self) -> Var {
        if self.choose.chance(60) {
            let class = self.any_struct();
            self.raise(class);
        }
        let saved = self.builder.op(Opcode::SaveException, &[]);
        if self.plan.mix.ops.contains(&Opcode::RestoreException) && self.choose.chance(40) {
            self.interlude(85);
            self.builder.effect(Opcode::RestoreException, &[saved.into()], Descr::None);
        }
        Var::new(saved, Shape::Opaque)
    }

    pub fn restore_exception(&mut self) {
        let class = Class::Struct(self.any_struct());
        let exception = self.existing(Shape::Object { class, nullable: true }, 20);
        self.builder.effect(Opcode::RestoreException, &[exception], Descr::None);
    }
}
