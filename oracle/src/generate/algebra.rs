//! [Fragments](super::fragments) in which a few related ops combine the same variables.
//!
//! An optimizer knows hundreds of laws such as `(x & y) | (x & ~y) == x` and `max(x, y) >= x`. Each
//! has up to five ops of one or two kinds, and uses a variable several times. A tree over the whole
//! palette is hardly ever one, so here the ops and the variables are drawn first, and are few.

use sidexit_ir::Opcode::{self, *};
use sidexit_ir::{Literal, Operand, Type};
use smallvec::SmallVec;

use super::shape::Shape;
use super::writer::Writer;
use crate::coverage::Form;

const BITS: &[Opcode] = &[IntAnd, IntOr, IntXor, IntInvert];
const SUMS: &[Opcode] = &[IntAdd, IntSub, IntNeg];
const PRODUCTS: &[Opcode] = &[IntMul, IntNeg];
const EXTREMES: &[Opcode] = &[IntMin, IntMax, UintMin, UintMax];
const SIGNED_ORDER: &[Opcode] = &[IntEq, IntNe, IntLt, IntLe, IntGt, IntGe];
const UNSIGNED_ORDER: &[Opcode] = &[IntEq, IntNe, UintLt, UintLe, UintGt, UintGe];
const CHOICE: &[Opcode] = &[Select];
const FLOAT_SIGNS: &[Opcode] = &[FloatNeg, FloatAbs];
const FLOAT_SUMS: &[Opcode] = &[FloatAdd, FloatSub, FloatNeg];
const FLOAT_PRODUCTS: &[Opcode] = &[FloatMul, FloatTruediv, FloatFma, FloatNeg];
const FLOAT_EXTREMES: &[Opcode] = &[FloatMin, FloatMax];
const FLOAT_ORDER: &[Opcode] = &[FloatEq, FloatNe, FloatLt, FloatLe, FloatGt, FloatGe];

/// Each is listed as often as it is drawn.
const INTEGER_FAMILIES: &[&[Opcode]] =
    &[BITS, BITS, BITS, SUMS, PRODUCTS, EXTREMES, SIGNED_ORDER, UNSIGNED_ORDER, CHOICE, CHOICE];
const FLOAT_FAMILIES: &[&[Opcode]] =
    &[FLOAT_SIGNS, FLOAT_SUMS, FLOAT_PRODUCTS, FLOAT_EXTREMES, CHOICE];

/// What the trees of one fragment are made of.
struct Algebra {
    ty: Type,
    variables: [Operand; 3],
    /// The ops of each root, and those below it.
    outer: &'static [Opcode],
    inner: &'static [Opcode],
    /// The comparisons that a select asks.
    order: &'static [Opcode],
}

impl Writer<'_, '_, '_> {
    /// Writes some trees over the same variables, and gives the last.
    pub fn algebra(&mut self, ty: Type) -> Option<Operand> {
        let (families, order) = if ty.lane().is_float() {
            (FLOAT_FAMILIES, FLOAT_ORDER)
        } else {
            (INTEGER_FAMILIES, self.choose.pick(&[SIGNED_ORDER, UNSIGNED_ORDER]))
        };
        let outer = self.choose.pick(families);
        let inner = if self.choose.chance(45) { outer } else { self.choose.pick(families) };
        let shape = Shape::Number(ty);
        let first = self.leaf(shape);
        let variables = [first, self.second_variable(shape), self.second_variable(shape)];
        let algebra = Algebra { ty, variables, outer, inner, order };

        let mut last = None;
        for _ in 0..self.choose.between(1, 5) {
            let root = self.term(&algebra, algebra.outer, 2, 0);
            if let Some(earlier) = last.replace(root) {
                self.keep(earlier);
            }
        }
        last.filter(|root| root.value().is_some() && !variables.contains(root))
    }

    fn second_variable(&mut self, shape: Shape) -> Operand {
        if self.choose.chance(12) { self.tree_constant(shape) } else { self.leaf(shape) }
    }

    /// A tree of about `depth` levels whose root is among `ops`. `turn` numbers the variable that it
    /// prefers, so that the operands of one op mostly differ.
    fn term(&mut self, algebra: &Algebra, ops: &[Opcode], depth: u32, turn: usize) -> Operand {
        let forms = ops.iter().filter_map(|&opcode| self.closed_form(opcode, algebra.ty));
        let (unary, others): (SmallVec<[Form; 6]>, SmallVec<[Form; 6]>) =
            forms.partition(|form| form.signature.operands().len() == 1);
        let form = self.choose.among(others.into_iter()).filter(|_| depth > 0);
        let term = form.and_then(|form| self.compound(algebra, form, depth));
        let term = term.unwrap_or_else(|| self.atom(algebra, turn));
        match self.choose.sometimes_among(if depth == 2 { 6 } else { 18 }, unary.into_iter()) {
            Some(form) => self.emit(form, &[term]),
            None => term,
        }
    }

    /// The op with `ty` as its operands and its result.
    fn closed_form(&self, opcode: Opcode, ty: Type) -> Option<Form> {
        let mut operands = [ty; 3];
        if opcode == Select && ty.lane().is_float() {
            operands[0] = ty.with_lane(Type::int(ty.lane_bits())?)?;
        }
        self.form(opcode, &operands[..opcode.info().args.len()], ty)
    }

    fn compound(&mut self, algebra: &Algebra, form: Form, depth: u32) -> Option<Operand> {
        if form.signature.opcode == Select {
            return self.choice_of_terms(algebra, depth);
        }
        let first_turn = self.choose.below(2);
        let operands = 0..form.signature.operands().len();
        let args: SmallVec<[Operand; 3]> =
            operands.map(|position| self.subterm(algebra, depth, first_turn + position)).collect();
        Some(self.emit(form, &args))
    }

    /// An operand of an op at `depth`. Now and then it is as deep as that op's own operands are.
    fn subterm(&mut self, algebra: &Algebra, depth: u32, turn: usize) -> Operand {
        let depth = match self.choose.below(20) {
            0..=4 => 0,
            5 => 1,
            _ => depth - 1,
        };
        self.term(algebra, algebra.inner, depth, turn)
    }

    /// A select on a comparison of the variables. Its arms are often -1, 0 or 1.
    fn choice_of_terms(&mut self, algebra: &Algebra, depth: u32) -> Option<Operand> {
        let ty = algebra.ty;
        let opcode = self.choose.pick(algebra.order);
        let test = self.test_on(opcode, ty)?;
        let select = self.form(Select, &[test.signature.result?, ty, ty], ty)?;
        let turn = self.choose.below(2);
        let compared = [turn, turn + 1].map(|turn| self.atom(algebra, turn));
        let condition = self.emit(test, &compared);
        let turn = self.choose.below(2);
        let [yes, no] = [turn, turn + 1].map(|turn| {
            if ty.lane().is_int() && self.choose.chance(25) {
                self.unit_constant(ty)
            } else {
                self.subterm(algebra, depth, turn)
            }
        });
        Some(self.emit(select, &[condition, yes, no]))
    }

    fn atom(&mut self, algebra: &Algebra, turn: usize) -> Operand {
        match self.choose.below(20) {
            0 if algebra.ty.lane().is_int() => self.unit_constant(algebra.ty),
            1 | 2 => algebra.variables[2],
            _ => algebra.variables[turn % 2],
        }
    }

    fn unit_constant(&mut self, ty: Type) -> Operand {
        Literal::splat(ty, self.choose.pick(&[0, 1, u128::MAX])).into()
    }
}
