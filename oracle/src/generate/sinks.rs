//! What comes before and after a [fragment](super::fragments) in a [straight](super::straight)
//! unit: guards that bound its variable, and a guard, a branch, an address or a store that reads
//! its root.
//!
//! A compiler folds a tree into each of those in another way, and learns ranges from the guards.

use sidexit_ir::{Opcode, Operand, Type};

use super::choices::Choices;
use super::guards::Purpose;
use super::inputs::Input;
use super::search::{Circuit, can_be_below};
use super::shape::Shape;
use super::storage::takes_index;
use super::writer::Writer;
use crate::coverage::Form;

/// The ops that address modes are made of.
const ADDRESS_OPS: &[Opcode] = {
    use Opcode::*;
    &[
        IntAdd, IntAdd, IntSub, IntLshift, IntLshift, IntMul, IntAnd, IntOr, IntZext, IntZext,
        IntSext,
    ]
};

/// How often, in a hundred, a fragment of this unit has each of them.
#[derive(Clone, Copy, Debug)]
pub(super) struct SinkRates {
    assumption: u32,
    guard: u32,
    branch: u32,
    memory: u32,
}

impl SinkRates {
    pub fn draw(choose: &mut Choices<'_, '_>) -> SinkRates {
        SinkRates {
            assumption: choose.pick(&[0, 0, 0, 8, 35]),
            guard: choose.pick(&[0, 0, 0, 8, 25]),
            branch: choose.pick(&[0, 0, 0, 15]),
            memory: choose.pick(&[15, 30, 60]),
        }
    }
}

impl Writer<'_, '_, '_> {
    pub fn fragment_and_sink(&mut self, rates: SinkRates) {
        self.begin_tree();
        if self.choose.chance(rates.memory) && self.memory_sink() {
            return;
        }
        let ty = self.palette().root(self.choose);
        let is_bounded = !ty.is_vector() && ty != Type::Ref && self.choose.chance(rates.assumption);
        if is_bounded {
            self.assume_something(ty);
        }
        let is_asked_again = is_bounded && self.choose.chance(35);
        let answer = if is_asked_again { self.questions(ty) } else { None };
        let Some(root) = answer.or_else(|| self.fragment(ty)) else { return };
        let root_type = root.ty();
        let is_scalar = !root_type.is_vector() && root_type != Type::Ref;
        if is_scalar && self.choose.chance(if is_bounded { 35 } else { rates.guard }) {
            self.guard_root(root);
        } else if is_scalar && self.choose.chance(rates.branch) {
            self.branch_on_root(root);
        } else {
            self.keep(root);
        }
        // A rule may be right only while a part of what it matches has no other use.
        if let Some(&(part, _)) = self.choose.sometimes_among(8, self.nodes.iter()) {
            self.keep(part);
        }
    }

    /// Guards on a new variable, which the next fragment starts from.
    fn assume_something(&mut self, ty: Type) {
        let variable = self.new_input(Input::Varying(Shape::exact(ty)));
        self.nodes.push((variable, Shape::exact(ty)));
        for _ in 0..self.choose.pick(&[1, 1, 1, 2]) {
            self.guard_root(variable);
        }
        self.growth.first_leaf = Some(variable);
    }

    /// Mostly a comparison of `root` with something, and else `root` itself if that is an integer.
    fn condition_from(&mut self, root: Operand) -> Option<Operand> {
        let is_test = self.is_test(root);
        let truth = self.palette().such_as(self.choose, Type::is_int).unwrap_or(Type::I64);
        let compares = root.ty().is_float() || self.choose.chance(if is_test { 5 } else { 85 });
        let compared = if compares { self.read_by(root, truth, true) } else { None };
        compared.or(Some(root).filter(|root| root.ty().is_int()))
    }

    fn guard_root(&mut self, root: Operand) {
        if self.choose.chance(10) && (root.ty().is_int() || self.is_input(root)) {
            let expected = self.constant_beside(root);
            return self.guard(Opcode::GuardValue, &[root, expected], Purpose::Tunable);
        }
        match self.condition_from(root) {
            Some(condition) => self.guard_on(condition),
            None => self.keep(root),
        }
    }

    /// A switch on `root`, or a branch on it whose arms compute with the fragment's variables.
    fn branch_on_root(&mut self, root: Operand) {
        if root.ty().is_int() && !self.is_test(root) && self.choose.chance(35) {
            return self.switch_to_numbers(root);
        }
        let Some(condition) = self.condition_from(root) else { return self.keep(root) };
        let shared = self.nodes.clone();
        let Some(&(variable, _)) = shared.iter().find(|(node, _)| node.value().is_some()) else {
            return self.keep(root);
        };
        let shape = Shape::any(variable.ty());
        self.diamond(condition, shape, |this| {
            this.nodes.clone_from(&shared);
            this.growth.first_leaf = Some(variable);
            let length = this.choose.below(3) as u32;
            let arm = if length == 0 { None } else { this.chain(shape, length) };
            this.growth.first_leaf = None;
            arm.unwrap_or_else(|| {
                if this.choose.chance(50) { variable } else { this.tree_constant(shape) }
            })
        });
        self.nodes = shared;
    }

    /// Writes an access, and tells whether the case has any memory for one.
    fn memory_sink(&mut self) -> bool {
        let indexed = self.plan.mix.ops.iter().copied().filter(|&opcode| takes_index(opcode));
        if let Some(opcode) = self.choose.among(indexed)
            && (self.plan.buffers.is_empty() || self.choose.chance(50))
        {
            self.given_index = self.checked_index();
            self.write_into_scope(opcode);
            self.given_index = None;
            return true;
        }
        if self.plan.buffers.is_empty() {
            return false;
        }
        if self.choose.chance(55) {
            self.given_term = self.address_term();
        }
        let is_written = self.access_with_trees();
        self.given_term = None;
        is_written
    }

    /// An `i` whose value the search will know on every run: mostly what an address mode can hold,
    /// and else any chain.
    fn address_term(&mut self) -> Option<Operand> {
        let length = self.choose.pick(&[1, 2, 2, 2, 3, 3, 4]);
        self.growth.constant_rates[1] = 85;
        let term = if self.choose.chance(80) {
            let forms = self.address_forms(length);
            self.chain_of(&forms)?
        } else {
            self.chain(Shape::Number(Type::I64), length.min(2))?
        };
        let unit = &*self.builder.unit_mut();
        let circuit = Circuit::behind(unit, term.value()?);
        // An op that needs a promise might be changed later, and the address with it.
        let is_total =
            |at: usize| self.support.requires(unit.ops[at].signature()) == Some(Default::default());
        let open_inputs = self.open_inputs.as_deref().unwrap_or_default();
        let is_searched = |leaf| {
            let position = unit.inputs.iter().position(|&input| input == leaf);
            position.is_some_and(|position| matches!(open_inputs[position], Input::Varying(_)))
        };
        let is_known = circuit.holds(term.value()?)
            && circuit.inputs().all(is_searched)
            && circuit.positions().all(is_total);
        if !is_known {
            self.keep(term);
        }
        is_known.then_some(term)
    }

    fn address_forms(&mut self, length: u32) -> Vec<Form> {
        let mut forms = Vec::new();
        let mut ty = Type::I64;
        for _ in 0..length {
            let opcode = self.choose.pick(ADDRESS_OPS);
            if !matches!(opcode, Opcode::IntZext | Opcode::IntSext) {
                forms.extend(self.form(opcode, &[ty, ty], ty));
                continue;
            }
            let is_narrower = |other: Type| other.is_int() && other.bits() < ty.bits();
            let narrow = self.palette().such_as(self.choose, is_narrower).unwrap_or(Type::I32);
            if let Some(form) = self.form(opcode, &[narrow], ty) {
                forms.push(form);
                ty = narrow;
            }
        }
        forms
    }

    /// An index that is any tree, behind a bounds check as a JIT emits it.
    fn checked_index(&mut self) -> Option<Operand> {
        let term = self.address_term()?;
        let circuit = Circuit::behind(self.builder.unit_mut(), term.value()?);
        let bound = self.plan.min_len;
        if !can_be_below(self.choose, &circuit, term.value()?, bound) {
            self.keep(term);
            return None;
        }
        let is_inside = self.with_constant(Opcode::UintLt, term, bound as i64);
        self.guard(Opcode::GuardTrue, &[is_inside], Purpose::Protects);
        Some(term)
    }
}
