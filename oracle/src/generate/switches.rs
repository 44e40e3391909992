//! Switches: their keys, and one whose arms each give another number.

use sidexit_ir::{Const, Descr, Edge, Opcode, Operand, Type};

use super::control::Target;
use super::shape::Shape;
use super::theme::Size;
use super::writer::Writer;

/// A cluster of keys from `base` on, and a few that lie far off.
struct Keys {
    /// How far the cluster reaches.
    span: usize,
    /// In rising order within the cluster.
    keys: Vec<i64>,
}

impl Writer<'_, '_, '_> {
    fn keys(&mut self, ty: Type, base: i64) -> Keys {
        let long = self.plan.tails.sometimes(self.choose, Size::SwitchKeys, 60);
        let count = long.unwrap_or_else(|| self.choose.between(2, 8));
        let stride = self.choose.pick(&[1, 1, 1, 1, 1, 2, 3, 4, 8]);
        let density = self.choose.pick(&[35, 70, 90, 100, 100]);
        let mut keys = Vec::new();
        for step in 0..count {
            if step == 0 || step + 1 == count || self.choose.chance(density) {
                keys.push(base.wrapping_add((step * stride) as i64));
            }
        }
        for _ in 0..self.choose.pick(&[0, 0, 0, 1, 3, 6]) {
            keys.push(self.choose.integer(ty));
        }
        let mut distinct = Vec::with_capacity(keys.len());
        for key in keys.into_iter().map(|key| Const::new(ty, key as u64).signed()) {
            if !distinct.contains(&key) {
                distinct.push(key);
            }
        }
        Keys { span: count * stride, keys: distinct }
    }

    /// A value to switch on, and keys that lie about where it does.
    pub fn tested_and_keys(&mut self) -> (Operand, Vec<i64>) {
        let of_palette = if self.wants_tree() {
            self.palette().such_as(self.choose, Type::is_int)
        } else {
            None
        };
        let ty = of_palette.unwrap_or_else(|| self.integer_type());
        let base = if self.choose.chance(50) { self.choose.integer(ty) } else { 0 };
        let Keys { span, mut keys } = self.keys(ty, base);
        let mut tested = self.operand(Shape::Number(ty));
        if self.choose.chance(80) {
            tested =
                self.with_constant(Opcode::IntAnd, tested, span.next_power_of_two() as i64 - 1);
        }
        if base != 0 {
            tested = self.with_constant(Opcode::IntAdd, tested, base);
        }
        self.choose.shuffle(&mut keys);
        (tested, keys)
    }

    /// A switch on `tested` that gives a number, which tells the arms apart. Neighbouring keys
    /// often share an arm, so that a compiler can test for their range.
    pub fn switch_to_numbers(&mut self, tested: Operand) {
        let near =
            self.constant_beside(tested).literal().map_or(0, |near| near.signed_lane(0) as i64);
        let below_zero = -(self.choose.between(1, 8) as i64);
        let base = self.choose.pick(&[0, 0, 1, below_zero, near, near]);
        let keys = self.keys(tested.ty(), base).keys;
        let join =
            Target { block: self.builder.new_block(), params: vec![Shape::Number(Type::I64)] };
        let scope = self.scope.len();
        let arm_count = self.choose.pick(&[0, 2, 3, 5]);
        let arms: Vec<Target> = (0..arm_count)
            .map(|_| Target { block: self.builder.new_block(), params: Vec::new() })
            .collect();
        let mut edges = Vec::new();
        let mut arm = 0;
        for (number, &key) in keys.iter().enumerate() {
            if self.choose.chance(45) {
                arm = self.choose.below(arms.len());
            }
            let mut edge = match arms.get(arm) {
                Some(arm) => Edge::new(arm.block, []),
                None => Edge::new(join.block, [(number as i64).into()]),
            };
            edge.key = Some(key);
            edges.push(edge);
        }
        self.choose.shuffle(&mut edges);
        edges.push(Edge::new(join.block, [(-1i64).into()]));
        self.builder.effect(Opcode::Switch, &[tested], Descr::Edges(edges));
        for (number, arm) in arms.iter().enumerate() {
            self.start(arm, scope, None);
            self.builder.goto(Edge::new(join.block, [(number as i64).into()]));
        }
        self.start(&join, scope, None);
    }
}
