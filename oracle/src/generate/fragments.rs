//! The forms that a [tree](super::trees) takes.
//!
//! A peephole rule matches two to four ops. Most are a chain, in which each op feeds the next, or
//! twins, which are two like operands of one op. A tree that grows at random is seldom either, and
//! its ops seldom share an operand. So a fragment has one of these forms, and few variables.

use sidexit_ir::{Opcode, Operand, Rule, Type};
use smallvec::SmallVec;

use super::relatives::Kinship;
use super::shape::Shape;
use super::writer::Writer;
use crate::coverage::{Form, Role, computes, exposes_nan};

/// The longest chain, for a compiler that is quick and for one that is slow.
const LONGEST_CHAINS: [usize; 2] = [70, 18];

impl Writer<'_, '_, '_> {
    /// Writes a fragment on `ty`. Its root may have another type, such as that of a comparison.
    pub fn fragment(&mut self, ty: Type) -> Option<Operand> {
        if ty == Type::Ref {
            return self.branching(Shape::Opaque, 2);
        }
        let is_narrower = |other: Type| is_alike(other, ty) && other.bits() < ty.bits();
        if self.choose.chance(18)
            && ty.lane().is_int()
            && let Some(narrow) = self.palette().such_as(self.choose, is_narrower)
        {
            return self.widened(ty, narrow);
        }
        self.in_some_form(ty)
    }

    pub fn in_some_form(&mut self, ty: Type) -> Option<Operand> {
        let shape = Shape::Number(ty);
        // A compiler that takes its time is one that knows many laws.
        if self.plan.compiles_slowly && self.choose.chance(14) {
            return self.algebra(ty).or_else(|| self.chain(shape, 2));
        }
        // A compiler of whole functions has more rules that need a single use, so it gets fewer fans.
        match self.choose.below(if self.plan.compiles_slowly { 70 } else { 92 }) {
            0..5 => self.chain(shape, 1),
            5..23 => self.chain(shape, 2),
            23..29 => self.round_trip(ty).or_else(|| self.chain(shape, 2)),
            29..35 => self.chain(shape, 3),
            35..38 => self.logic(ty).or_else(|| self.chain(shape, 2)),
            38 => self.long_chain(ty),
            39..46 => self.twins(ty),
            46..51 => self.spelling(ty).or_else(|| self.chain(shape, 2)),
            51..56 => self.choice(ty).or_else(|| self.chain(shape, 2)),
            56..59 => {
                self.growth.sharing_rate = 60;
                self.branching(shape, 2)
            }
            59..62 => {
                let depth = self.choose.pick(&[2, 2, 3, 3, 4]);
                self.branching(shape, depth)
            }
            62..65 | 70..77 => self.questions(ty).or_else(|| self.chain(shape, 2)),
            _ => self.fan(ty),
        }
    }

    /// So many ops, each of which reads the one before it.
    pub fn chain(&mut self, shape: Shape, length: u32) -> Option<Operand> {
        let was_chain = std::mem::replace(&mut self.growth.is_chain, true);
        let root = self.branching(shape, length);
        self.growth.is_chain = was_chain;
        root
    }

    /// A chain of these forms, from its root down.
    pub fn chain_of(&mut self, forms: &[Form]) -> Option<Operand> {
        let ty = forms.first()?.signature.result?;
        self.growth.script = forms.iter().rev().copied().collect();
        let root = self.chain(Shape::Number(ty), forms.len() as u32);
        self.growth.script.clear();
        root
    }

    /// One op again and again, or two by turns, for a rule that gives up or overflows at some depth.
    fn long_chain(&mut self, ty: Type) -> Option<Operand> {
        let most = LONGEST_CHAINS[usize::from(self.plan.compiles_slowly)];
        let length = if self.choose.chance(70) {
            self.choose.between(3, 6)
        } else {
            self.choose.long_tail(most)
        };
        let forms = self.palette().producers(ty)?.values.iter().copied();
        let closed = forms.filter(|form| form.signature.operands().contains(&ty));
        let first = self.choose.among(closed.clone())?;
        let second = self.choose.sometimes_among(35, closed).unwrap_or(first);
        let forms: Vec<Form> = [first, second].into_iter().cycle().take(length).collect();
        self.chain_of(&forms)
    }

    /// A select between relatives of what its condition tests.
    fn choice(&mut self, ty: Type) -> Option<Operand> {
        let forms = self.palette().producers(ty)?.values.iter().copied();
        let select =
            self.choose.among(forms.filter(|form| form.signature.opcode == Opcode::Select))?;
        let condition_type = select.signature.operands()[0];
        let condition = match self.choose.below(8) {
            0 => self.chain(Shape::Number(condition_type), 2),
            1 | 2 => self.logic(condition_type),
            _ => None,
        };
        let condition = condition.unwrap_or_else(|| self.truth_about(condition_type, ty));
        self.growth.sharing_rate = 80;
        self.choose.recent.note_op(Opcode::Select);
        let are_constants = self.choose.chance(20);
        let arm =
            |()| if are_constants { self.tree_constant(Shape::Number(ty)) } else { self.arm(ty) };
        let [yes, no] = [(); 2].map(arm);
        Some(self.emit(select, &[condition, yes, no]))
    }

    /// A comparison, and an op that joins it to a near copy, to another one or to any value.
    fn logic(&mut self, truth: Type) -> Option<Operand> {
        let producers =
            self.palette().producers(truth).filter(|producers| !producers.tests.is_empty())?;
        let joins = producers.values.iter().filter(|form| form.signature.operands() == [truth; 2]);
        let is_bitwise = |form: &&Form| Kinship::of(form.signature.opcode) == Some(Kinship::Bits);
        let bitwise = self.choose.sometimes_among(75, joins.clone().filter(is_bitwise));
        let join = *bitwise.or_else(|| self.choose.among(joins))?;
        let start = self.op_count();
        let compared = self.palette().root(self.choose);
        let left = self.truth_about(truth, compared);
        let right = match self.choose.below(8) {
            _ if Role::of(join.signature.opcode, 1) == Role::ByteCount => {
                return Some(self.apply_to(join, 0, left));
            }
            0..=3 => self.echo(left, start, Role::Value, true),
            4 => self.truth_about(truth, compared),
            _ => return Some(self.apply_to(join, 0, left)),
        };
        Some(self.emit(join, &[left, right]))
    }

    /// A `truth`, if it can be then of a comparison of two `ty`.
    fn truth_about(&mut self, truth: Type, ty: Type) -> Operand {
        let tests = self.palette().producers(truth).map_or(&[][..], |producers| &producers.tests);
        let on_type = tests.iter().filter(|form| form.signature.operands()[0] == ty);
        let Some(&test) = self.choose.sometimes_among(85, on_type) else {
            return self.truth(truth, 1);
        };
        self.growth.script.push(test);
        let length = self.choose.pick(&[1, 1, 1, 2]);
        self.chain(Shape::Number(truth), length).expect("the script has an op")
    }

    fn arm(&mut self, ty: Type) -> Operand {
        let shape = Shape::Number(ty);
        match self.choose.below(10) {
            0..=3 => self.tree_constant(shape),
            4..=6 => self.expression(shape, 0),
            _ => {
                self.growth.first_leaf = self.variables_so_far(ty);
                self.chain(shape, 1).unwrap_or_else(|| self.expression(shape, 0))
            }
        }
    }

    /// The first variable of the fragment that is a `ty`.
    fn variables_so_far(&self, ty: Type) -> Option<Operand> {
        let mut nodes = self.nodes.iter().map(|&(node, _)| node);
        nodes.find(|node| node.ty() == ty && node.value().is_some())
    }

    /// A short chain and a near copy of it, mostly as the two operands of one op.
    fn twins(&mut self, ty: Type) -> Option<Operand> {
        let producers = self.palette().producers(ty)?;
        let is_test = self.choose.chance(25);
        let forms = if is_test { &producers.tests } else { &producers.values };
        let joins = |form: &&Form| {
            let opcode = form.signature.opcode;
            matches!(form.signature.operands(), [left, right] if left == right)
                && Role::of(opcode, 1) != Role::ByteCount
                && !exposes_nan(opcode, 1)
        };
        let join = *self.choose.among(forms.iter().filter(joins))?;
        let shape = Shape::Number(join.signature.operands()[0]);
        let start = self.op_count();
        self.growth.test_rate = 20;
        let length = self.choose.pick(&[1, 1, 1, 1, 2]);
        let left = self.chain(shape, length)?;
        let right = self.echo(left, start, Role::Value, true);
        if self.choose.chance(12) {
            // Value numbering must keep them apart.
            self.keep(left);
            return Some(right);
        }
        Some(self.emit(join, &[left, right]))
    }

    /// Writes what gave `operand` since op `start` again, with a change here and there.
    fn echo(&mut self, operand: Operand, start: usize, role: Role, is_root: bool) -> Operand {
        let ty = operand.ty();
        if operand.literal().is_some() {
            return match role {
                _ if role == Role::ByteCount || self.choose.chance(45) => operand,
                _ => self.constant_in_role(role, ty, None),
            };
        }
        let written = &self.builder.unit_mut().ops[start..];
        let source = written.iter().find(|op| op.result.map(Operand::Value) == Some(operand));
        let Some(op) = source.filter(|op| computes(op.opcode)).cloned() else {
            let is_same = self.choose.chance(55);
            return if is_same { operand } else { self.leaf(Shape::exact(ty)) };
        };
        let signature = op.signature();
        let mut args: SmallVec<[Operand; 3]> = SmallVec::new();
        for (position, &arg) in op.args.iter().enumerate() {
            args.push(self.echo(arg, start, Role::of(op.opcode, position), false));
        }
        let same = self.form(op.opcode, signature.operands(), ty).expect("it was just written");
        // Below the root, a NaN in the place of a number could be exposed.
        let may_change = is_root || !ty.lane().is_float();
        let sibling_rate = if op.opcode.info().rule == Rule::Truth { 70 } else { 25 };
        let form =
            if may_change && self.choose.chance(sibling_rate) { self.sibling(same) } else { same };
        if self.choose.chance(10) {
            swap_operands(form, &mut args);
        }
        self.emit(form, &args)
    }

    /// Another op of the palette whose operands have the same types and roles, if there is one.
    pub fn sibling(&mut self, form: Form) -> Form {
        let signature = form.signature;
        let Some(producers) = signature.result.and_then(|ty| self.palette().producers(ty)) else {
            return form;
        };
        let is_test = signature.opcode.info().rule == Rule::Truth;
        let forms = if is_test { &producers.tests } else { &producers.values };
        let is_like = |other: &&Form| {
            let opcode = other.signature.opcode;
            let has_same_role = |position| {
                Role::of(opcode, position) == Role::of(signature.opcode, position)
                    && !exposes_nan(opcode, position)
            };
            other.signature.operands() == signature.operands()
                && (0..signature.operands().len()).all(has_same_role)
        };
        self.choose.among(forms.iter().filter(is_like)).copied().unwrap_or(form)
    }

    /// Writes an op that reads `operand`, among the palette's tests or among its other ops.
    pub fn read_by(&mut self, operand: Operand, result: Type, is_test: bool) -> Option<Operand> {
        let producers = self.palette().producers(result)?;
        let forms = if is_test { &producers.tests } else { &producers.values };
        let reads_it = |form: &&Form| {
            form.signature.operands()[0] == operand.ty() && !exposes_nan(form.signature.opcode, 0)
        };
        let form = *self.choose.among(forms.iter().filter(reads_it))?;
        Some(self.apply_to(form, 0, operand))
    }
}

/// Swaps two operands of one type, unless the second has a role of its own.
pub(super) fn swap_operands(form: Form, args: &mut [Operand]) {
    let opcode = form.signature.opcode;
    let first = usize::from(opcode == Opcode::Select);
    if args.len() > first + 1
        && args[first].ty() == args[first + 1].ty()
        && Role::of(opcode, first + 1) == Role::Value
        && !exposes_nan(opcode, first + 1)
    {
        args.swap(first, first + 1);
    }
}

/// Whether `other` has an integer for each lane of `ty`.
fn is_alike(other: Type, ty: Type) -> bool {
    other.lane().is_int() && other.lanes() == ty.lanes()
}
