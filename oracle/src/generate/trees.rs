//! Expression trees over the [palette](super::palette).
//!
//! Instruction selectors match an op together with the ops that feed it, and mostly only when
//! those have no other use. So a tree is written from the root down, each operand is computed just
//! for its one user, and only the root comes into scope.

use sidexit_ir::{Descr, Effect, Literal, Opcode, Operand, Place, Rule, Signature, Type};
use smallvec::SmallVec;

use super::guards::Purpose;
use super::inputs::Input;
use super::palette::{Form, Palette};
use super::plan::Shape;
use super::writer::Writer;

/// What an operand means to its op, which decides what is interesting there.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Role {
    Value,
    Condition,
    Count,
    Divisor,
    /// The number of a lane.
    Lane,
    ByteCount,
}

impl Role {
    pub fn of(opcode: Opcode, position: usize) -> Role {
        use Opcode::*;
        match (opcode, position) {
            (Select, 0) => Role::Condition,
            (IntLshift | IntRshift | UintRshift | IntRotl | IntRotr, 1) => Role::Count,
            (IntFunnelLeft | IntFunnelRight, 2) => Role::Count,
            (IntDiv | IntMod | UintDiv | UintMod, 1) => Role::Divisor,
            (VecGet | VecSet, 1) => Role::Lane,
            _ if opcode.info().args[position] == Place::ByteCount => Role::ByteCount,
            _ => Role::Value,
        }
    }
}

/// Whether the op looks at the bits of a NaN in this position.
fn exposes_nan(opcode: Opcode, position: usize) -> bool {
    use Opcode::*;
    matches!((opcode, position), (Bitcast | FloatToBits, 0) | (FloatCopysign, 1))
}

/// Whether the op gives no NaN but those that it is given, bit for bit apart from the sign.
fn makes_no_nan(signature: Signature) -> bool {
    use Opcode::*;
    let info = signature.opcode.info();
    let is_arithmetic = matches!(info.rule, Rule::Lanewise | Rule::Demote | Rule::Promote);
    !is_arithmetic || matches!(signature.opcode, FloatNeg | FloatAbs | FloatCopysign)
}

impl<'w> Writer<'w, '_, '_> {
    pub fn palette(&self) -> &'w Palette {
        self.plan.palette.as_ref().expect("only a case with a palette has trees")
    }

    /// Whether what comes next should be a tree. Without a palette it draws nothing.
    pub fn wants_tree(&mut self) -> bool {
        self.plan.palette.is_some() && self.choose.chance(self.plan.tree_rate)
    }

    /// Writes a tree, and stores its value or brings it into scope.
    pub fn tree_statement(&mut self) {
        self.nodes.clear();
        if !self.plan.buffers.is_empty() && self.choose.chance(25) && self.update_memory() {
            return;
        }
        let ty = self.palette().root(self.choose);
        let shape = if ty != Type::Ref && self.choose.chance(15) {
            Shape::exact(ty)
        } else {
            Shape::any(ty)
        };
        let depth = self.choose.pick(&[1, 2, 2, 2, 3, 3, 3, 4]);
        let Some(Operand::Value(root)) = self.branching(shape, depth) else { return };
        self.define(root, shape);
        if self.plan.ops.contains(&Opcode::ForceSpill) && self.choose.chance(5) {
            self.builder.effect(Opcode::ForceSpill, &[root.into()], Descr::None);
        }
    }

    /// A tree for an op that is no part of one.
    pub fn tree(&mut self, shape: Shape) -> Operand {
        self.nodes.clear();
        let depth = self.choose.between(1, 3) as u32;
        self.branching(shape, depth).unwrap_or_else(|| self.leaf(shape))
    }

    /// A scalar integer of the palette to test for zero.
    pub fn tree_condition(&mut self) -> Option<Operand> {
        let ty = self.palette().such_as(self.choose, Type::is_int)?;
        self.nodes.clear();
        let depth = self.choose.between(1, 3) as u32;
        Some(self.truth(ty, depth))
    }

    /// Checks a scalar integer of the palette against a constant.
    pub fn tree_guard_value(&mut self) {
        let Some(ty) = self.palette().such_as(self.choose, Type::is_int) else { return };
        let args = [self.tree(Shape::Number(ty)), self.choose.literal(ty).into()];
        self.guard(Opcode::GuardValue, &args, Purpose::Tunable);
    }

    /// An operand with at most `depth` levels of ops, apart from those of a motif.
    pub fn expression(&mut self, shape: Shape, depth: u32) -> Operand {
        if self.choose.chance(self.plan.sharing_rate)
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
    fn branching(&mut self, shape: Shape, depth: u32) -> Option<Operand> {
        let ty = shape.ty();
        let producers = self.palette().producers(ty)?;
        let is_exact = matches!(shape, Shape::Exact(_)) && ty.lane().is_float();
        if !is_exact
            && self.choose.chance(self.plan.motif_rate)
            && let Some(motif) = self.motif(ty, depth - 1)
        {
            return Some(motif);
        }
        let test_rate = if ty.lane_bits() == 1 { 60 } else { 8 };
        let tests = producers.values.is_empty() || self.choose.chance(test_rate);
        let forms =
            if tests && !producers.tests.is_empty() { &producers.tests } else { &producers.values };
        let form = *self.choose.among(forms.iter())?;
        if is_exact && !makes_no_nan(form.signature) {
            return self.without_nans(form, depth - 1);
        }
        Some(self.apply(form, is_exact, depth - 1))
    }

    /// Float arithmetic whose bits may be looked at, since a constant replaces each NaN.
    fn without_nans(&mut self, form: Form, depth: u32) -> Option<Operand> {
        let ty = form.signature.result?;
        let (test, select) = self.test_and_select(Opcode::FloatEq, ty)?;
        let value = self.apply(form, false, depth);
        let is_number = self.emit(test, &[value, value]);
        let otherwise = self.choose.literal(ty).into();
        Some(self.emit(select, &[is_number, value, otherwise]))
    }

    /// A comparison of two `ty`, and a select between two on its result.
    pub fn test_and_select(&mut self, test: Opcode, ty: Type) -> Option<(Form, Form)> {
        let is_truth = |other: Type| other.lane().is_int() && other.lanes() == ty.lanes();
        let truth = self.palette().such_as(self.choose, is_truth);
        let truth = truth.or(ty.with_lane(Type::int(ty.lane_bits())?))?;
        let test = self.form(test, &[ty, ty], truth)?;
        Some((test, self.form(Opcode::Select, &[truth, ty, ty], ty)?))
    }

    /// The form with these types, if the subject has it. It need not be among the palette's.
    pub fn form(&self, opcode: Opcode, operands: &[Type], result: Type) -> Option<Form> {
        Form::of(self.support, opcode, operands, result)
    }

    /// Mostly a comparison, else any integers.
    fn truth(&mut self, ty: Type, depth: u32) -> Operand {
        let tests = self.palette().producers(ty).map_or(&[][..], |producers| &producers.tests);
        match self.choose.sometimes_among(75, tests.iter()) {
            Some(&test) => self.apply(test, false, depth.saturating_sub(1)),
            None => self.expression(Shape::Number(ty), depth),
        }
    }

    /// Writes operands for `form`, then the op. With `is_exact`, arithmetic made no NaN in them.
    fn apply(&mut self, form: Form, is_exact: bool, depth: u32) -> Operand {
        let signature = form.signature;
        let opcode = signature.opcode;
        let mut args: SmallVec<[Operand; 3]> = SmallVec::new();
        // Some bugs need two extremes at once.
        let in_a_corner = self.choose.chance(3);
        for (position, &ty) in signature.operands().iter().enumerate() {
            let needs_bits = ty != Type::Ref && (is_exact || exposes_nan(opcode, position));
            let shape = if needs_bits { Shape::exact(ty) } else { Shape::any(ty) };
            let role = Role::of(opcode, position);
            let twin = args.last().filter(|last| last.ty() == ty && role == Role::Value);
            let arg = match twin {
                Some(&twin) if !needs_bits && self.choose.chance(6) => twin,
                _ if in_a_corner && ty.lane().is_int() && role == Role::Value => self.corner(ty),
                _ if role == Role::Value => {
                    let drawn = self.value_operand(shape, position, depth);
                    // With few values in scope, twins would be far too common.
                    if twin == Some(&drawn) { self.stranger(shape) } else { drawn }
                }
                _ => self.operand_in_role(form, role, ty, depth),
            };
            args.push(arg);
        }
        self.emit(form, &args)
    }

    fn value_operand(&mut self, shape: Shape, position: usize, depth: u32) -> Operand {
        if self.choose.chance(self.plan.tree_constant_rates[position.min(1)]) {
            return self.tree_constant(shape);
        }
        self.expression(shape, depth)
    }

    /// A value that nothing has used yet, or else a constant.
    pub fn stranger(&mut self, shape: Shape) -> Operand {
        if self.open_inputs.is_some() {
            return self.new_input(Input::Varying(Shape::exact(shape.ty())));
        }
        self.tree_constant(shape)
    }

    /// A constant, or a conversion of one, which a compiler must fold or look through.
    pub fn tree_constant(&mut self, shape: Shape) -> Operand {
        let ty = shape.ty();
        if ty == Type::Ref {
            return self.plan.constant(self.choose, shape);
        }
        let is_source = |other: Type| other != ty && other.lane().is_int();
        if self.choose.chance(self.plan.conversion_rate)
            && let Some(source) = self.palette().such_as(self.choose, is_source)
            && let source = self.choose.literal(source)
            && let Some(converted) = self.convert(source.into(), ty)
        {
            return converted;
        }
        self.choose.literal(ty).into()
    }

    fn corner(&mut self, ty: Type) -> Operand {
        let sign = 1 << (ty.lane_bits() - 1);
        let extreme = self.choose.pick(&[sign, sign, u128::MAX, u128::MAX, 0, 1, sign - 1]);
        let extreme = Literal::splat(ty, extreme).into();
        if self.choose.chance(50) { extreme } else { self.opaque(extreme) }
    }

    /// Often a constant or a value that is kept in range, so that a promise can hold.
    fn operand_in_role(&mut self, form: Form, role: Role, ty: Type, depth: u32) -> Operand {
        let stays_in_range = !form.required.is_empty();
        let lanes = form.signature.operands()[0].lanes();
        let constant_rate = if role == Role::Lane { 75 } else { 55 };
        let is_constant = self.choose.chance(constant_rate);
        let constant = match role {
            Role::Condition => return self.truth(ty, depth),
            Role::ByteCount => Literal::splat(ty, self.choose.pick(&[1, 2, 4])),
            _ if !is_constant => {
                let value = self.expression(Shape::Number(ty), depth);
                if !stays_in_range && !self.choose.chance(35) {
                    return value;
                }
                let bound = if role == Role::Lane { lanes } else { ty.lane_bits() };
                return match role {
                    Role::Divisor => self.combined(Opcode::IntOr, value, 1),
                    _ => self.combined(Opcode::IntAnd, value, (1 << bound.ilog2()) - 1),
                };
            }
            Role::Count if stays_in_range => {
                self.choose.spread(ty, |choose| choose.position(ty.lane_bits()).into())
            }
            Role::Count => self.choose.spread(ty, |choose| choose.count(ty.lane())),
            Role::Lane if stays_in_range || !self.choose.chance(8) => {
                Literal::splat(ty, self.choose.below(lanes as usize) as u128)
            }
            Role::Divisor if self.choose.chance(35) => {
                self.choose.spread(ty, |choose| choose.between(2, 999) as u128)
            }
            _ => self.choose.literal(ty),
        };
        constant.into()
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

    /// A load, a value in scope or an input; failing those, a conversion of some other value.
    fn leaf(&mut self, shape: Shape) -> Operand {
        let ty = shape.ty();
        if ty == Type::Ref {
            return self.comparable_reference();
        }
        let can_load = !self.plan.buffers.is_empty() && self.palette().in_memory.contains(&ty);
        if can_load && self.choose.chance(20) {
            return self.load(ty);
        }
        if let Some(input) = self.maybe_new_input(ty) {
            return input;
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

    /// A `ty` made of integers by one op, if there is such an op.
    fn convert(&mut self, source: Operand, ty: Type) -> Option<Operand> {
        use Opcode::*;
        let forms = [IntTrunc, IntSext, IntZext, VecSplat, Bitcast, IntToFloat]
            .map(|opcode| self.form(opcode, &[source.ty()], ty));
        let form = self.choose.among(forms.into_iter().flatten())?;
        Some(self.emit(form, &[source]))
    }
}
