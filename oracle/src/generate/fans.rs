//! [Fragments](super::fragments) in which several ops read one value.
//!
//! Each further op makes another pair with that value's op, so a fan has more pairs for its size
//! than a chain. They test the rules that do not mind a second use, or that forget to.

use sidexit_ir::{Literal, Opcode, Operand, Type};

use super::relatives::Model;
use super::shape::Shape;
use super::writer::Writer;
use crate::coverage::Form;

impl Writer<'_, '_, '_> {
    /// One op, and several that read it.
    pub fn fan(&mut self, ty: Type) -> Option<Operand> {
        self.growth.test_rate = 7;
        if self.choose.chance(60) {
            self.growth.constant_rates[1] = 92;
        }
        let hub = self.chain(Shape::Number(ty), 1)?;
        self.nodes.push((hub, Shape::Number(ty)));
        let recent = self.choose.recent;
        let mut last = hub;
        for _ in 0..self.choose.between(2, 7) {
            // Each reader's constant is related to the hub's.
            self.choose.recent = recent;
            let is_test = self.choose.chance(10);
            let result = if self.choose.chance(80) { ty } else { self.palette().root(self.choose) };
            if let Some(reader) = self.read_by(hub, result, is_test) {
                if last != hub {
                    self.keep(last);
                }
                last = reader;
            }
        }
        Some(last)
    }

    /// A value, and several comparisons of it with constants. Some of those are joined in pairs.
    ///
    /// A compiler answers them from what it knows of the value's op, of a guard on the value, or of
    /// the other comparison.
    pub fn questions(&mut self, ty: Type) -> Option<Operand> {
        let palette = self.palette();
        let tests_giving = |truth| {
            let tests = palette.producers(truth).map_or(&[][..], |producers| &producers.tests);
            tests.iter().copied().filter(move |form| form.signature.operands() == [ty, ty])
        };
        let truth = palette.such_as(self.choose, |truth| tests_giving(truth).next().is_some());
        let truth = truth.or(Some(Type::I64).filter(|&truth| tests_giving(truth).count() > 0))?;

        self.growth.test_rate = 3;
        let is_guarded = self.growth.first_leaf.is_some();
        let is_computed = self.choose.chance(if is_guarded { 40 } else { 85 });
        let value = self.op_or_leaf(ty, is_computed);

        let mut last: Option<(Form, Operand)> = None;
        for _ in 0..self.choose.between(2, 6) {
            let same_test = last.map(|(test, _)| test).filter(|_| self.choose.chance(35));
            let test = same_test.or_else(|| self.choose.among(tests_giving(truth)))?;
            let constant = self.constant_to_compare_with(value);
            let mut answer = self.emit(test, &[value, constant]);
            if let Some((_, earlier)) = last {
                match self.join_for(truth, if same_test.is_some() { 50 } else { 20 }) {
                    Some(join) => answer = self.emit(join, &[earlier, answer]),
                    None => self.keep(earlier),
                }
            }
            last = Some((test, answer));
        }
        last.map(|(_, answer)| answer)
    }

    /// About `percent` times in a hundred, a bitwise op on two truths.
    fn join_for(&mut self, truth: Type, percent: u32) -> Option<Form> {
        use Opcode::*;
        let opcode = self.choose.pick(&[IntAnd, IntAnd, IntOr, IntOr, IntXor]);
        self.form(opcode, &[truth, truth], truth).filter(|_| self.choose.chance(percent))
    }

    /// Often the last constant or one near it, or the smallest of all.
    fn constant_to_compare_with(&mut self, value: Operand) -> Operand {
        let ty = value.ty();
        let lane = ty.lane();
        if lane.is_float() {
            return self.choose.spread(ty, |choose| choose.related_lane(lane, 25)).into();
        }
        let bits = match self.choose.latest_value(lane) {
            Some(latest) if self.choose.chance(35) => {
                let power = 1 << self.choose.position(lane.bits().min(127));
                latest.wrapping_add_signed(self.choose.pick(&[0, 0, 1, 1, -1, -1, power, -power]))
            }
            _ if self.choose.chance(40) => self.choose.pick(&[0, 0, 0, 1, 1, 2, u128::MAX]),
            _ => return self.constant_beside(value),
        };
        self.choose.recent.push(Model::Value(lane, bits & lane.lane_mask()));
        Literal::splat(ty, bits).into()
    }
}
