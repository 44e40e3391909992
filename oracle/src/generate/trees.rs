//! Expression trees over the [palette](super::palette).
//!
//! Instruction selectors match an op together with the ops that feed it, and mostly only when
//! those have no other use. So a tree is written from the root down, each operand is computed just
//! for its one user, and only the root comes into scope.

use sidexit_ir::{Descr, Effect, Literal, Opcode, Operand, Rule, Type};
use smallvec::SmallVec;

use super::choices::Choices;
use super::guards::Purpose;
use super::palette::{Palette, form_in};
use super::shape::Shape;
use super::writer::Writer;
use crate::coverage::{Form, Role, exposes_nan, makes_nans};

/// The variables of a tree have a narrower type, and are extended.
#[derive(Clone, Copy, Debug)]
pub(super) struct Widening {
    pub narrow: Type,
    pub is_signed: bool,
}

/// How the tree that is being written grows. The rates are chances in a hundred.
#[derive(Debug, Default)]
pub(super) struct Growth {
    /// How often an op has a constant on the left, and how often elsewhere.
    pub constant_rates: [u32; 2],
    /// How often an operand is a part of the tree that something else uses too.
    pub sharing_rate: u32,
    /// How often the next op is a comparison.
    pub test_rate: u32,
    /// Only one operand of each op is computed.
    pub is_chain: bool,
    /// The ops that the chain must have, the next one last.
    pub script: Vec<Form>,
    /// The next variable of its type.
    pub first_leaf: Option<Operand>,
    pub widening: Option<Widening>,
}

impl Growth {
    fn draw(choose: &mut Choices<'_, '_>) -> Growth {
        // Mostly as an optimizer leaves them: on the right. The last is for constant folding.
        const CONSTANT_RATES: [[u32; 2]; 8] =
            [[0, 5], [3, 35], [5, 55], [3, 90], [3, 90], [3, 90], [25, 70], [45, 70]];
        Growth {
            constant_rates: choose.pick(&CONSTANT_RATES),
            sharing_rate: choose.pick(&[5, 25, 50]),
            test_rate: 25,
            ..Growth::default()
        }
    }
}

impl<'w> Writer<'w, '_, '_> {
    pub fn palette(&self) -> &'w Palette {
        self.plan.palette.as_ref().expect("only a case with a palette has trees")
    }

    /// Whether what comes next should be a tree.
    pub fn wants_tree(&mut self) -> bool {
        self.plan.palette.is_some() && self.choose.chance(self.plan.rates.tree)
    }

    /// Forgets the last tree, so that the next has parts and constants of its own.
    pub fn begin_tree(&mut self) {
        self.nodes.clear();
        self.choose.recent.clear();
        self.growth = Growth::draw(self.choose);
    }

    /// Writes a fragment and brings its root into scope, or an access with trees in it.
    pub fn tree_statement(&mut self) {
        self.begin_tree();
        let memory_rate = if self.plan.theme.is_about_memory() { 75 } else { 25 };
        if !self.plan.buffers.is_empty()
            && self.choose.chance(memory_rate)
            && self.access_with_trees()
        {
            return;
        }
        let ty = self.palette().root(self.choose);
        let Some(root) = self.fragment(ty) else { return };
        self.keep(root);
        if self.support.has(Opcode::ForceSpill) && self.choose.chance(4) {
            self.builder.effect(Opcode::ForceSpill, &[root], Descr::None);
        }
    }

    /// A tree for an op that is no part of one.
    pub fn tree(&mut self, shape: Shape) -> Operand {
        self.begin_tree();
        self.growth.is_chain = self.choose.chance(65);
        let depth = self.choose.pick(&[1, 1, 2, 2, 3]);
        self.branching(shape, depth).unwrap_or_else(|| self.leaf(shape))
    }

    /// A scalar integer of the palette to test for zero.
    pub fn tree_condition(&mut self) -> Option<Operand> {
        let ty = self.palette().such_as(self.choose, Type::is_int)?;
        self.begin_tree();
        self.growth.is_chain = self.choose.chance(65);
        let depth = self.choose.between(1, 3) as u32;
        Some(self.truth(ty, depth))
    }

    /// Checks a scalar integer of the palette against a constant.
    pub fn tree_guard_value(&mut self) {
        let Some(ty) = self.palette().such_as(self.choose, Type::is_int) else { return };
        let args = [self.tree(Shape::Number(ty)), self.choose.literal(ty).into()];
        self.guard(Opcode::GuardValue, &args, Purpose::Tunable);
    }

    /// An operand with at most `depth` levels of ops.
    pub fn expression(&mut self, shape: Shape, depth: u32) -> Operand {
        if self.choose.chance(self.growth.sharing_rate)
            && let Some(node) = self.shared_node(shape)
        {
            return node;
        }
        let computed =
            if depth > 0 && !self.choose.chance(15) { self.branching(shape, depth) } else { None };
        let node = computed.unwrap_or_else(|| self.leaf(shape));
        self.nodes.push((node, shape));
        node
    }

    /// A part of the tree that is already written.
    fn shared_node(&mut self, shape: Shape) -> Option<Operand> {
        let fitting = self.nodes.iter().filter(|&&(_, given)| self.plan.fits(given, shape));
        self.choose.among(fitting).map(|&(node, _)| node)
    }

    /// An op and its operands, if the palette has an op for this shape.
    pub fn branching(&mut self, shape: Shape, depth: u32) -> Option<Operand> {
        let ty = shape.ty();
        let form = self.growth.script.pop().or_else(|| self.producer_of(ty))?;
        // A comparison is mostly the root of what a rule matches, and seldom lies inside.
        self.growth.test_rate = 7;
        let is_exact = matches!(shape, Shape::Exact(_)) && ty.lane().is_float();
        if is_exact && makes_nans(form.signature.opcode) {
            return self.without_nans(form, depth - 1);
        }
        let result = self.apply(form, is_exact, depth - 1);
        Some(self.perhaps_through_neutral_op(result))
    }

    fn producer_of(&mut self, ty: Type) -> Option<Form> {
        let producers = self.palette().producers(ty)?;
        let test_rate = if ty.lane_bits() == 1 { 60 } else { self.growth.test_rate };
        let tests = producers.values.is_empty() || self.choose.chance(test_rate);
        let forms =
            if tests && !producers.tests.is_empty() { &producers.tests } else { &producers.values };
        self.choose.among(forms.iter()).copied()
    }

    /// Float arithmetic whose bits may be looked at, since a constant replaces each NaN.
    fn without_nans(&mut self, form: Form, depth: u32) -> Option<Operand> {
        let ty = form.signature.result?;
        let test = self.test_on(Opcode::FloatEq, ty)?;
        let select = self.form(Opcode::Select, &[test.signature.result?, ty, ty], ty)?;
        let value = self.apply(form, false, depth);
        let is_number = self.emit(test, &[value, value]);
        let otherwise = self.choose.literal(ty).into();
        Some(self.emit(select, &[is_number, value, otherwise]))
    }

    /// A comparison of two `ty` that gives a truth of the palette, or else one that any subject has.
    pub fn test_on(&mut self, test: Opcode, ty: Type) -> Option<Form> {
        let is_truth = |other: Type| other.lane().is_int() && other.lanes() == ty.lanes();
        let truth = self.palette().such_as(self.choose, is_truth);
        let usual =
            if ty.is_vector() { ty.with_lane(Type::int(ty.lane_bits())?) } else { Some(Type::I64) };
        truth.into_iter().chain(usual).find_map(|truth| self.form(test, &[ty, ty], truth))
    }

    /// The form with these types, if the subject has it. It need not be among the palette's.
    pub fn form(&self, opcode: Opcode, operands: &[Type], result: Type) -> Option<Form> {
        form_in(self.support, opcode, operands, result)
    }

    /// Mostly a comparison, else any integers.
    pub fn truth(&mut self, ty: Type, depth: u32) -> Operand {
        let tests = self.palette().producers(ty).map_or(&[][..], |producers| &producers.tests);
        match self.choose.sometimes_among(75, tests.iter()) {
            Some(&test) => self.apply(test, false, depth.saturating_sub(1)),
            None => self.expression(Shape::Number(ty), depth),
        }
    }

    /// Writes operands for `form`, then the op. With `is_exact`, arithmetic made no NaN in them.
    fn apply(&mut self, form: Form, is_exact: bool, depth: u32) -> Operand {
        if !self.growth.is_chain {
            return self.complete(form, None, is_exact, depth);
        }
        let position = self.link_position(form);
        let shape = operand_shape(form, position, is_exact);
        let is_condition = Role::of(form.signature.opcode, position) == Role::Condition;
        if is_condition {
            self.growth.test_rate = 60;
        }
        let link = match depth {
            0 if self.choose.chance(self.growth.constant_rates[0] / 2) => {
                Some(self.tree_constant(shape))
            }
            0 => None,
            _ => self.branching(shape, depth),
        };
        let link = link.unwrap_or_else(|| self.leaf(shape));
        self.nodes.push((link, shape));
        self.complete(form, Some((position, link)), is_exact, 0)
    }

    /// Which operand of `form` the rest of a chain computes.
    fn link_position(&mut self, form: Form) -> usize {
        let opcode = form.signature.opcode;
        let next = self.growth.script.last().map(|next| next.signature);
        let mut tickets: SmallVec<[usize; 16]> = SmallVec::new();
        for (position, &ty) in form.signature.operands().iter().enumerate() {
            let fits = next.is_none_or(|next| {
                next.result == Some(ty)
                    && !(exposes_nan(opcode, position)
                        && ty.lane().is_float()
                        && makes_nans(next.opcode))
            });
            let weight = match Role::of(opcode, position) {
                Role::ByteCount => 0,
                _ if position == 0 => 5,
                _ if opcode == Opcode::Select => 3,
                Role::Value => 2,
                _ => 1,
            };
            tickets.extend(std::iter::repeat_n(position, if fits { weight } else { 0 }));
        }
        if tickets.is_empty() {
            self.growth.script.clear();
        }
        self.choose.among(tickets.iter().copied()).unwrap_or(0)
    }

    /// Writes `form` with `operand` at `position`, and with no further op for its other operands.
    pub fn apply_to(&mut self, form: Form, position: usize, operand: Operand) -> Operand {
        self.complete(form, Some((position, operand)), false, 0)
    }

    /// Writes the operands that are not `given`, and then the op.
    fn complete(
        &mut self,
        form: Form,
        given: Option<(usize, Operand)>,
        is_exact: bool,
        depth: u32,
    ) -> Operand {
        let opcode = form.signature.opcode;
        self.choose.recent.note_op(opcode);
        let mut args: SmallVec<[Operand; 3]> = SmallVec::new();
        for (position, &ty) in form.signature.operands().iter().enumerate() {
            let shape = operand_shape(form, position, is_exact);
            let partner = given.map(|(_, link)| link).or(args.last().copied());
            let partner = partner.filter(|partner| partner.ty() == ty);
            let arg = match (given, Role::of(opcode, position)) {
                (Some((at, link)), _) if at == position => link,
                (_, Role::Value) => {
                    let side = if given.is_some() { 1 } else { position.min(1) };
                    self.value_operand(shape, side, partner, depth)
                }
                (_, role) => self.operand_in_role(form, role, ty, partner, depth),
            };
            args.push(arg);
        }
        self.emit(form, &args)
    }

    /// `partner` is another operand of the same op and type.
    fn value_operand(
        &mut self,
        shape: Shape,
        side: usize,
        partner: Option<Operand>,
        depth: u32,
    ) -> Operand {
        let may_repeat = !matches!(shape, Shape::Exact(_));
        if let Some(partner) = partner.filter(|_| may_repeat && self.choose.chance(3)) {
            return partner;
        }
        if self.choose.chance(self.growth.constant_rates[side]) {
            return match partner {
                Some(partner) if shape.ty() != Type::Ref => self.constant_beside(partner),
                _ => self.tree_constant(shape),
            };
        }
        let drawn = self.expression(shape, depth);
        // With few values to share, twins would be far too common.
        if partner == Some(drawn) { self.stranger(shape) } else { drawn }
    }

    /// Often a constant or a value that is kept in range, so that a promise can hold.
    fn operand_in_role(
        &mut self,
        form: Form,
        role: Role,
        ty: Type,
        partner: Option<Operand>,
        depth: u32,
    ) -> Operand {
        let stays_in_range = !form.required.is_empty();
        let lanes = form.signature.operands()[0].lanes();
        let constant_rate =
            if role == Role::Lane { 75 } else { self.growth.constant_rates[1].max(25) };
        match role {
            Role::Condition => return self.truth(ty, depth),
            Role::Lane
                if self.choose.chance(constant_rate)
                    && (stays_in_range || !self.choose.chance(8)) =>
            {
                return Literal::splat(ty, self.choose.below(lanes as usize) as u128).into();
            }
            Role::Count if stays_in_range && self.choose.chance(constant_rate) => {
                let width = u128::from(ty.lane_bits());
                return self.choose.spread(ty, |choose| choose.count(ty.lane()) % width).into();
            }
            _ if role == Role::ByteCount || self.choose.chance(constant_rate) => {
                return self.constant_in_role(role, ty, partner);
            }
            _ => {}
        }
        let value = self.expression(Shape::Number(ty), depth);
        if !stays_in_range && !self.choose.chance(25) {
            return value;
        }
        let bound = if role == Role::Lane { lanes } else { ty.lane_bits() };
        let mask: u128 = (1 << bound.ilog2()) - 1;
        match role {
            Role::Divisor => self.combined(Opcode::IntOr, value, 1),
            // A mask that is one bit off is none that the instruction applies anyway.
            _ if !stays_in_range && self.choose.chance(35) => {
                let mask = self.choose.pick(&[mask >> 1, mask >> 1, mask << 1 | 1, mask & !1]);
                self.combined(Opcode::IntAnd, value, mask)
            }
            _ => self.combined(Opcode::IntAnd, value, mask),
        }
    }

    /// `value` with a constant in each lane, or as it is if the subject lacks the op.
    fn combined(&mut self, opcode: Opcode, value: Operand, lane: u128) -> Operand {
        let ty = value.ty();
        match self.form(opcode, &[ty, ty], ty) {
            Some(form) => self.emit(form, &[value, Literal::splat(ty, lane).into()]),
            None => value,
        }
    }

    /// Appends the op itself. Its promises come later, once its runs have been seen.
    pub fn emit(&mut self, form: Form, args: &[Operand]) -> Operand {
        let opcode = form.signature.opcode;
        let ty = form.signature.result.expect("a form has a result");
        let descr = match opcode.info().rule {
            Rule::Shuffle => {
                let lanes = args[0].ty().lanes() as usize;
                Descr::Positions(self.choose.shuffle_positions(lanes, ty.lanes() as usize))
            }
            _ => Descr::None,
        };
        let result = self.builder.typed(opcode, ty, args, descr);
        if opcode.effect() == Effect::Overflow {
            self.overflow_guard(result);
        }
        result.into()
    }
}

/// With `is_exact`, the op's result must hold no NaN that arithmetic made.
fn operand_shape(form: Form, position: usize, is_exact: bool) -> Shape {
    let ty = form.signature.operands()[position];
    let needs_bits = ty != Type::Ref && (is_exact || exposes_nan(form.signature.opcode, position));
    if needs_bits { Shape::exact(ty) } else { Shape::any(ty) }
}
