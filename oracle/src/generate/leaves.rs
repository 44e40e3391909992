//! The leaves of a [tree](super::trees): its constants, and the values that it starts from.

use sidexit_ir::{Literal, Opcode, Operand, Type};

use super::inputs::Input;
use super::relatives::Model;
use super::search::{Circuit, sample};
use super::shape::Shape;
use super::trees::Widening;
use super::writer::Writer;
use crate::coverage::Role;

impl Writer<'_, '_, '_> {
    /// A constant of the type of `partner`. It often lies at an end of the partner's range, which
    /// is where a compiler that knows that range can be off by one.
    pub fn constant_beside(&mut self, partner: Operand) -> Operand {
        let ty = partner.ty();
        let end = if self.choose.chance(22) { self.end_of_range(partner) } else { None };
        let Some(end) = end else { return self.tree_constant(Shape::Number(ty)) };
        let bits = end.wrapping_add_signed(self.choose.pick(&[0, 0, 1, -1])) & ty.lane_mask();
        self.choose.recent.push(Model::Value(ty.lane(), bits));
        Literal::splat(ty, bits).into()
    }

    /// Mostly the greatest or the least value that one lane of a computed operand is seen to take.
    fn end_of_range(&mut self, operand: Operand) -> Option<u128> {
        let value = operand.value().filter(|_| !self.is_input(operand))?;
        let circuit = Circuit::behind(self.builder.unit_mut(), value);
        let seen = sample(self.choose, &circuit, value);
        let lanes = seen.into_iter().map(|bits| Literal::splat(value.ty().lane(), bits));
        let chosen = match self.choose.below(6) {
            0 | 1 => lanes.max_by_key(|lane| lane.signed_lane(0)),
            2 => lanes.min_by_key(|lane| lane.signed_lane(0)),
            3 => lanes.max_by_key(|lane| lane.lane(0)),
            _ => self.choose.among(lanes),
        };
        chosen.map(|lane| lane.lane(0))
    }

    /// A value that nothing has used yet, or else a constant.
    pub fn stranger(&mut self, shape: Shape) -> Operand {
        if self.open_inputs.is_some() && shape.ty() != Type::Ref {
            return self.new_input(Input::Varying(Shape::exact(shape.ty())));
        }
        self.tree_constant(shape)
    }

    /// A constant, or ops that give one, which a compiler must fold or look through.
    pub fn tree_constant(&mut self, shape: Shape) -> Operand {
        let ty = shape.ty();
        if ty == Type::Ref {
            return self.plan.constant(self.choose, shape);
        }
        if let Some(hidden) = self.perhaps_hidden_constant(ty) {
            return hidden;
        }
        let is_source = |other: Type| other != ty && other.lane().is_int();
        if self.choose.chance(self.plan.rates.conversion)
            && let Some(source) = self.palette().such_as(self.choose, is_source)
            && let source = self.choose.literal(source)
            && let Some(converted) = self.convert(source.into(), ty)
        {
            return converted;
        }
        // One of these makes most ops trivial, and each compiler has a rule for that.
        if ty.lane().is_int() && self.choose.chance(12) {
            let sign = 1 << (ty.lane_bits() - 1);
            return Literal::splat(ty, self.choose.pick(&[0, 1, 1, u128::MAX, sign])).into();
        }
        self.choose.spread(ty, |choose| choose.related_lane(ty.lane(), 50)).into()
    }

    pub fn constant_in_role(&mut self, role: Role, ty: Type, partner: Option<Operand>) -> Operand {
        match (role, partner) {
            (Role::ByteCount, _) => {
                let bytes = self.choose.pick(&[1, 2, 4]);
                self.choose.remember_count(8 * bytes);
                Literal::splat(ty, bytes.into()).into()
            }
            // Such a count leaves one bit of the partner, or none.
            (Role::Count, Some(partner))
                if self.choose.chance(20)
                    && let Some(end) = self.end_of_range(partner) =>
            {
                let count =
                    self.choose.relative_count(ty.lane_bits(), Model::Value(ty.lane(), end));
                self.choose.remember_count(count);
                Literal::splat(ty, count.into()).into()
            }
            (Role::Count, _) => self.choose.spread(ty, |choose| choose.count(ty.lane())).into(),
            (Role::Divisor, _) if self.choose.chance(15) => {
                let most = self.choose.pick(&[12, 999]);
                let divisor = self.choose.spread(ty, |choose| choose.between(2, most) as u128);
                self.choose.recent.push(Model::Value(ty.lane(), divisor.lane(0)));
                divisor.into()
            }
            (_, Some(partner)) => self.constant_beside(partner),
            _ => self.tree_constant(Shape::Number(ty)),
        }
    }

    /// A load, a value in scope or an input; failing those, a conversion of some other value.
    pub fn leaf(&mut self, shape: Shape) -> Operand {
        let ty = shape.ty();
        if ty == Type::Ref {
            return self.comparable_reference();
        }
        let may_be_any = !matches!(shape, Shape::Exact(_));
        if let Some(leaf) = self.growth.first_leaf.take_if(|leaf| leaf.ty() == ty && may_be_any) {
            return leaf;
        }
        if let Some(extended) = self.extended_leaf(ty) {
            return extended;
        }
        let can_load = !self.plan.buffers.is_empty() && self.palette().in_memory.contains(&ty);
        if can_load && self.choose.chance(12) {
            return self.load(ty);
        }
        if self.open_inputs.is_some() && !self.choose.chance(3) {
            return self.new_input(Input::Varying(Shape::exact(ty)));
        }
        let plan = self.plan;
        if let Some(var) = self.variable(|given| plan.fits(given, shape)) {
            return var.value.into();
        }
        let integer =
            self.variable(|given| matches!(given, Shape::Number(ty) if ty.lane().is_int()));
        let converted = integer.and_then(|integer| self.convert(integer.value.into(), ty));
        converted.unwrap_or_else(|| self.tree_constant(shape))
    }

    /// One op on leaves, if that is wanted and the palette has one. Otherwise a leaf.
    pub fn op_or_leaf(&mut self, ty: Type, wants_op: bool) -> Operand {
        let shape = Shape::Number(ty);
        let computed = if wants_op { self.chain(shape, 1) } else { None };
        computed.unwrap_or_else(|| self.leaf(shape))
    }

    fn extended_leaf(&mut self, ty: Type) -> Option<Operand> {
        let Widening { narrow, is_signed } = self.growth.widening?;
        let is_signed = is_signed != self.choose.chance(12);
        let extend = if is_signed { Opcode::IntSext } else { Opcode::IntZext };
        let form = self.form(extend, &[narrow], ty)?;
        // An input comes from memory, and a compiler would make its extension a part of the load.
        let is_computed = self.growth.script.is_empty() && self.choose.chance(45);
        let variable = self.op_or_leaf(narrow, is_computed);
        let extended = self.emit(form, &[variable]);
        Some(self.perhaps_through_neutral_op(extended))
    }

    /// A `ty` made of integers by one op, if there is such an op.
    fn convert(&mut self, source: Operand, ty: Type) -> Option<Operand> {
        use Opcode::*;
        let forms = [IntTrunc, IntSext, IntZext, VecSplat, Bitcast, IntToFloat]
            .map(|opcode| self.form(opcode, &[source.ty()], ty));
        let form = self.choose.among(forms.into_iter().flatten())?;
        Some(self.emit(form, &[source]))
    }
}
