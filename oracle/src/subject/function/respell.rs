//! Other ways to write an operation that suit any compiler.
//!
//! They are the idioms that front ends emit and that back ends try to recognize. A spelling that
//! needs what the compiler lacks gives way to the plain operation.

use sidexit_ir::{Promises, Type};

use super::builder::{Builder, Wrapped};
use super::expand::with_lane_bits;
use super::graph::{Checked, Var};
use super::operation::Operation::{self, *};
use super::operation::Relation;
use super::operation::Sign::{self, Signed, Unsigned};

/// What is to be spelled.
struct Form<'a> {
    operation: Operation,
    args: &'a [Var],
    ty: Type,
}

/// Gives `None` if it does not suit the form.
type Respelling = fn(&mut Builder<'_>, &Form<'_>) -> Option<Var>;

fn respellings(operation: Operation) -> &'static [Respelling] {
    match operation {
        Add | Sub => &[signed_checked, unsigned_checked, by_negating, widened],
        Mul => &[signed_checked, unsigned_checked, widened],
        And | Or => &[by_de_morgan],
        Xor => &[xor_by_masks],
        Neg | Not | NonZero | FloatNeg | FloatAbs | Copysign => &[expanded],
        AddSat(Signed) | SubSat(Signed) | FunnelLeft | FunnelRight | ThreeWay(_) => &[expanded],
        AddSat(Unsigned) | SubSat(Unsigned) => &[expanded, saturated_by_bounding],
        Min(_) | Max(_) => &[expanded, widened],
        Abs => &[expanded, abs_by_mask],
        MulHigh(_) => &[expanded, mul_high_by_halves],
        Div(_) => &[widened],
        Rem(_) => &[remainder_by_dividing, widened],
        RotateLeft | RotateRight => &[expanded, rotate_as_funnel, rotate_the_other_way],
        Clz | Ctz => &[count_from_the_other_end, count_as_popcount],
        Extend(_) => &[extend_the_other_way],
        Compare(..) | FloatCompare(_) => &[mirrored],
        Truth => &[truth_as_select],
        Select => &[select_by_mask],
        FloatSub => &[by_negating],
        Splat => &[splat_as_shuffle],
        ReduceAdd | ReduceAnd | ReduceOr | ReduceXor => &[expanded, reduce_lane_by_lane],
        _ => &[],
    }
}

impl Builder<'_> {
    /// The operation in the spelling that is drawn for it. Only the plain one keeps the promises.
    pub fn spelled(
        &mut self,
        operation: Operation,
        args: &[Var],
        ty: Type,
        promises: Promises,
    ) -> Var {
        let ways = respellings(operation);
        let form = Form { operation, args, ty: if ty == Type::Ref { Type::I64 } else { ty } };
        let drawn = self.draw().pick(ways.len() + 1).checked_sub(1);
        let respelled = drawn.and_then(|way| self.attempt(|this| ways[way](this, &form)));
        respelled.unwrap_or_else(|| self.promised(operation, args, ty, promises))
    }

    pub fn spelled_checked(&mut self, operation: Checked, sign: Sign, a: Var, b: Var) -> Wrapped {
        let mut expanded = None;
        if self.draw().pick(2) == 1 {
            expanded = self.attempt(|this| Some(this.expand_checked(operation, sign, a, b)));
        }
        expanded.unwrap_or_else(|| self.checked(operation, sign, a, b))
    }
}

fn expanded(builder: &mut Builder<'_>, form: &Form<'_>) -> Option<Var> {
    builder.expand(form.operation, form.args, form.ty)
}

fn value_of_checked(builder: &mut Builder<'_>, form: &Form<'_>, sign: Sign) -> Var {
    let operation = match form.operation {
        Add => Checked::Add,
        Sub => Checked::Sub,
        _ => Checked::Mul,
    };
    builder.checked(operation, sign, form.args[0], form.args[1]).value
}

fn signed_checked(builder: &mut Builder<'_>, form: &Form<'_>) -> Option<Var> {
    Some(value_of_checked(builder, form, Signed))
}

fn unsigned_checked(builder: &mut Builder<'_>, form: &Form<'_>) -> Option<Var> {
    Some(value_of_checked(builder, form, Unsigned))
}

/// `a + b` as `a - -b`, and the reverse.
fn by_negating(builder: &mut Builder<'_>, form: &Form<'_>) -> Option<Var> {
    let [negation, opposite] = match form.operation {
        Add => [Neg, Sub],
        Sub => [Neg, Add],
        _ => [FloatNeg, FloatAdd],
    };
    let negated = builder.apply(negation, &[form.args[1]]);
    Some(builder.apply(opposite, &[form.args[0], negated]))
}

/// In a type twice as wide, as C promotes its narrow integers.
fn widened(builder: &mut Builder<'_>, form: &Form<'_>) -> Option<Var> {
    let wide = with_lane_bits(form.ty, 2 * form.ty.lane_bits())?;
    let sign = match form.operation {
        Min(sign) | Max(sign) | Div(sign) | Rem(sign) => sign,
        Add => Unsigned,
        _ => Signed,
    };
    let args = [0, 1].map(|at| builder.compute(Extend(sign), &[form.args[at]], wide));
    let result = builder.apply(form.operation, &args);
    Some(builder.compute(Trunc, &[result], form.ty))
}

fn by_de_morgan(builder: &mut Builder<'_>, form: &Form<'_>) -> Option<Var> {
    let inverted = [0, 1].map(|at| builder.apply(Not, &[form.args[at]]));
    let dual = builder.apply(if form.operation == And { Or } else { And }, &inverted);
    Some(builder.apply(Not, &[dual]))
}

/// `(a | b) & !(a & b)`
fn xor_by_masks(builder: &mut Builder<'_>, form: &Form<'_>) -> Option<Var> {
    let either = builder.apply(Or, form.args);
    let both = builder.apply(And, form.args);
    let not_both = builder.apply(Not, &[both]);
    Some(builder.apply(And, &[either, not_both]))
}

/// `a + min(b, !a)` and `max(a, b) - b`
fn saturated_by_bounding(builder: &mut Builder<'_>, form: &Form<'_>) -> Option<Var> {
    let &[a, b] = form.args else { return None };
    if form.operation == SubSat(Unsigned) {
        let larger = builder.apply(Max(Unsigned), &[a, b]);
        return Some(builder.apply(Sub, &[larger, b]));
    }
    let room = builder.apply(Not, &[a]);
    let added = builder.apply(Min(Unsigned), &[b, room]);
    Some(builder.apply(Add, &[a, added]))
}

fn abs_by_mask(builder: &mut Builder<'_>, form: &Form<'_>) -> Option<Var> {
    let mask = builder.sign_mask(form.args[0]);
    let flipped = builder.apply(Xor, &[form.args[0], mask]);
    Some(builder.apply(Sub, &[flipped, mask]))
}

fn mul_high_by_halves(builder: &mut Builder<'_>, form: &Form<'_>) -> Option<Var> {
    let MulHigh(sign) = form.operation else { return None };
    Some(builder.mul_high_by_halves(sign, form.args[0], form.args[1]))
}

fn remainder_by_dividing(builder: &mut Builder<'_>, form: &Form<'_>) -> Option<Var> {
    let Rem(sign) = form.operation else { return None };
    let quotient = builder.apply(Div(sign), form.args);
    let multiple = builder.apply(Mul, &[quotient, form.args[1]]);
    Some(builder.apply(Sub, &[form.args[0], multiple]))
}

fn rotate_as_funnel(builder: &mut Builder<'_>, form: &Form<'_>) -> Option<Var> {
    let funnel = if form.operation == RotateLeft { FunnelLeft } else { FunnelRight };
    Some(builder.apply(funnel, &[form.args[0], form.args[0], form.args[1]]))
}

fn rotate_the_other_way(builder: &mut Builder<'_>, form: &Form<'_>) -> Option<Var> {
    if !form.ty.lane_bits().is_power_of_two() {
        return None;
    }
    let opposite = if form.operation == RotateLeft { RotateRight } else { RotateLeft };
    let back = builder.apply(Neg, &[form.args[1]]);
    Some(builder.apply(opposite, &[form.args[0], back]))
}

fn count_from_the_other_end(builder: &mut Builder<'_>, form: &Form<'_>) -> Option<Var> {
    let reversed = builder.apply(Bitreverse, form.args);
    Some(builder.apply(if form.operation == Clz { Ctz } else { Clz }, &[reversed]))
}

/// Sets the bits that are to be counted, and no others.
fn count_as_popcount(builder: &mut Builder<'_>, form: &Form<'_>) -> Option<Var> {
    let mut value = form.args[0];
    let counted = if form.operation == Ctz {
        let below = builder.apply_with(Sub, value, 1);
        let inverted = builder.apply(Not, &[value]);
        builder.apply(And, &[below, inverted])
    } else {
        for step in 0..form.ty.lane_bits().next_power_of_two().ilog2() {
            let shifted = builder.apply_with(ShiftRight(Unsigned), value, 1 << step);
            value = builder.apply(Or, &[value, shifted]);
        }
        builder.apply(Not, &[value])
    };
    Some(builder.apply(Popcount, &[counted]))
}

/// The other extension, put right by a mask or by two shifts.
fn extend_the_other_way(builder: &mut Builder<'_>, form: &Form<'_>) -> Option<Var> {
    let narrow = form.args[0].ty;
    if form.operation == Extend(Unsigned) {
        let extended = builder.compute(Extend(Signed), form.args, form.ty);
        return Some(builder.apply_with(And, extended, narrow.lane_mask()));
    }
    let added = u128::from(form.ty.lane_bits() - narrow.lane_bits());
    let extended = builder.compute(Extend(Unsigned), form.args, form.ty);
    let raised = builder.apply_with(ShiftLeft, extended, added);
    Some(builder.apply_with(ShiftRight(Signed), raised, added))
}

fn mirrored(builder: &mut Builder<'_>, form: &Form<'_>) -> Option<Var> {
    let mirror = |relation| match relation {
        Relation::Less => Relation::Greater,
        Relation::LessOrEqual => Relation::GreaterOrEqual,
        Relation::Greater => Relation::Less,
        Relation::GreaterOrEqual => Relation::LessOrEqual,
        Relation::Equal | Relation::NotEqual => relation,
    };
    let operation = match form.operation {
        Compare(relation, sign) => Compare(mirror(relation), sign),
        FloatCompare(relation) => FloatCompare(mirror(relation)),
        _ => return None,
    };
    Some(builder.apply(operation, &[form.args[1], form.args[0]]))
}

fn truth_as_select(builder: &mut Builder<'_>, form: &Form<'_>) -> Option<Var> {
    let yes = builder.constant(form.ty, if form.ty.is_vector() { u128::MAX } else { 1 });
    let no = builder.constant(form.ty, 0);
    Some(builder.select(form.args[0], yes, no))
}

/// `no ^ (yes ^ no) & mask`
fn select_by_mask(builder: &mut Builder<'_>, form: &Form<'_>) -> Option<Var> {
    let &[condition, yes, no] = form.args else { return None };
    if !form.ty.lane().is_int() || condition.ty.lanes() != form.ty.lanes() {
        return None;
    }
    let truth = builder.compute(Truth, &[condition], form.ty);
    let mask = if form.ty.is_vector() { truth } else { builder.apply(Neg, &[truth]) };
    let difference = builder.apply(Xor, &[yes, no]);
    let kept = builder.apply(And, &[difference, mask]);
    Some(builder.apply(Xor, &[no, kept]))
}

fn splat_as_shuffle(builder: &mut Builder<'_>, form: &Form<'_>) -> Option<Var> {
    let zeros = builder.constant(form.ty, 0);
    let first = builder.word(0);
    let vector = builder.apply(SetLane, &[zeros, first, form.args[0]]);
    let positions = builder.positions((0..form.ty.lanes()).map(|_| 0));
    Some(builder.apply(Shuffle, &[vector, zeros, positions]))
}

fn reduce_lane_by_lane(builder: &mut Builder<'_>, form: &Form<'_>) -> Option<Var> {
    let operation = match form.operation {
        ReduceAdd => Add,
        ReduceAnd => And,
        ReduceOr => Or,
        _ => Xor,
    };
    let vector = form.args[0];
    let mut total = None;
    for position in 0..vector.ty.lanes() {
        let position = builder.word(position.into());
        let lane = builder.compute(GetLane, &[vector, position], form.ty);
        total = Some(total.map_or(lane, |total| builder.apply(operation, &[total, lane])));
    }
    total
}
