//! [Fragments](super::fragments) that go through another type and come back.
//!
//! A compiler drops such a pair of conversions, or does the ops between them in the first type. That
//! is right only while the values and the constants fit.

use sidexit_ir::{Effect, Opcode, Operand, Rule, Type};

use super::trees::Widening;
use super::writer::Writer;
use crate::coverage::{Form, exposes_nan};

impl Writer<'_, '_, '_> {
    /// A fragment on extended variables, which is often cut back to their width.
    pub fn widened(&mut self, ty: Type, narrow: Type) -> Option<Operand> {
        self.growth.widening = Some(Widening { narrow, is_signed: self.choose.chance(50) });
        self.choose.remember_count(narrow.lane_bits());
        let root = self.in_some_form(ty)?;
        match self.form(Opcode::IntTrunc, &[root.ty()], narrow) {
            Some(form) if self.choose.chance(40) => Some(self.emit(form, &[root])),
            _ => Some(root),
        }
    }

    /// A conversion and one back to `ty`, with an op before them or between them.
    pub fn round_trip(&mut self, ty: Type) -> Option<Operand> {
        let is_other = |other: Type| other != ty && other != Type::Ref;
        let is_alike = |other: Type| {
            is_other(other)
                && other.lanes() == ty.lanes()
                && other.lane().is_int() == ty.lane().is_int()
        };
        let alike = self.palette().such_as(self.choose, is_alike);
        let other = alike
            .filter(|_| self.choose.chance(75))
            .or_else(|| self.palette().such_as(self.choose, is_other))?;
        let there = self.conversion(ty, other)?;
        let back = self.conversion(other, ty)?;

        self.choose.remember_count(other.lane_bits().min(ty.lane_bits()));
        self.growth.test_rate = 3;
        self.growth.constant_rates[1] = self.growth.constant_rates[1].max(75);
        // An op matters most on the side that has more bits.
        let is_before =
            self.choose.chance(if other.lane_bits() < ty.lane_bits() { 75 } else { 25 });
        let start = self.op_or_leaf(ty, is_before);
        let mut value = self.emit(there, &[start]);
        if self.choose.chance(if is_before { 15 } else { 85 }) {
            value = self.read_by(value, other, false).unwrap_or(value);
        }
        Some(self.emit(back, &[value]))
    }

    fn conversion(&mut self, from: Type, to: Type) -> Option<Form> {
        let converts = |opcode: &Opcode| {
            let info = opcode.info();
            info.args.len() == 1
                && info.effect == Effect::Pure
                && info.rule != Rule::Truth
                && !(from.lane().is_float() && exposes_nan(*opcode, 0))
        };
        let opcodes = Opcode::ALL.iter().copied().filter(converts);
        let forms: Vec<Form> =
            opcodes.filter_map(|opcode| self.form(opcode, &[from], to)).collect();
        self.choose.among(forms.into_iter())
    }
}
