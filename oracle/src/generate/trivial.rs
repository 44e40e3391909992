//! Ops that a compiler can fold away: `x * 1` is `x`, and `x - x` is a constant.
//!
//! Inlining and unrolling leave many of them. One that is folded late reaches rules that were
//! written for other constants, or makes a constant where an earlier stage saw none. The
//! interpreter tells which ops are trivial, so there is no list of them.

use sidexit_ir::{Literal, Operand, Type};
use smallvec::SmallVec;

use super::shape::Shape;
use super::writer::Writer;
use crate::coverage::{Boundaries, Form, Role};
use crate::witness::interpreter::LaneOp;

/// What holds for each of these is taken to hold for every value.
const PROBES: [u128; 4] = [0, u128::MAX, u128::MAX / 3, u128::MAX / 3 * 2];

/// The operands of a binary op that has one variable.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Pairing {
    Twice,
    ConstantLeft(u128),
    ConstantRight(u128),
}

impl Pairing {
    fn operands<T: Copy>(self, variable: T, constant: impl Fn(u128) -> T) -> [T; 2] {
        match self {
            Pairing::Twice => [variable, variable],
            Pairing::ConstantLeft(lane) => [constant(lane), variable],
            Pairing::ConstantRight(lane) => [variable, constant(lane)],
        }
    }
}

#[derive(Clone, Copy, Debug)]
enum Gives {
    Variable,
    Constant,
}

impl Writer<'_, '_, '_> {
    /// Mostly `operand` itself. In some cases it often goes through an op that gives it back, so
    /// the ops above it are still tested.
    pub fn perhaps_through_neutral_op(&mut self, operand: Operand) -> Operand {
        match self.trivial_op(operand.ty(), Gives::Variable) {
            Some((form, pairing)) => self.emit_paired(form, pairing, operand),
            None => operand,
        }
    }

    /// Mostly nothing. In some cases it is often an op whose variable has no effect on it.
    pub fn perhaps_hidden_constant(&mut self, ty: Type) -> Option<Operand> {
        let (form, pairing) = self.trivial_op(ty, Gives::Constant)?;
        let variable = self.leaf(Shape::Number(ty));
        Some(self.emit_paired(form, pairing, variable))
    }

    fn trivial_op(&mut self, ty: Type, gives: Gives) -> Option<(Form, Pairing)> {
        if !ty.lane().is_int() || !self.choose.chance(self.plan.rates.trivial) {
            return None;
        }
        let is_closed = |form: &&Form| {
            form.signature.operands() == [ty, ty]
                && Role::of(form.signature.opcode, 1) != Role::ByteCount
        };
        let producers = self.plan.palette.as_ref()?.producers(ty)?;
        let form = *self.choose.among(producers.values.iter().filter(is_closed))?;
        let pairings = trivial_pairings(form, gives);
        // An optimizer leaves constants on the right.
        let usual = pairings.iter().filter(|pairing| !matches!(pairing, Pairing::ConstantLeft(_)));
        let usual = self.choose.sometimes_among(75, usual);
        let pairing = usual.or_else(|| self.choose.among(pairings.iter()))?;
        Some((form, *pairing))
    }

    fn emit_paired(&mut self, form: Form, pairing: Pairing, variable: Operand) -> Operand {
        let splat = |lane| Literal::splat(variable.ty(), lane).into();
        self.emit(form, &pairing.operands(variable, splat))
    }
}

/// Those among the op's boundary values, and its variable taken twice.
fn trivial_pairings(form: Form, gives: Gives) -> SmallVec<[Pairing; 4]> {
    let Some(op) = LaneOp::of(form.signature) else { return SmallVec::new() };
    let boundary_values = |position| {
        let boundaries = Boundaries::of(op.opcode(), position, op.operand);
        (1..boundaries.names().len()).map(move |class| boundaries.value(op.operand, class))
    };
    let result = |pairing: Pairing, variable: u128| {
        let [left, right] = pairing.operands(variable, |lane| lane);
        let args = [left, right, 0];
        op.keeps(form.required, args).then(|| op.apply(args))
    };
    let is_trivial = |&pairing: &Pairing| {
        PROBES.into_iter().all(|probe| {
            let variable = probe & op.operand.lane_mask();
            let wanted = match gives {
                Gives::Variable => Some(variable),
                Gives::Constant => result(pairing, 0),
            };
            wanted.is_some() && result(pairing, variable) == wanted
        })
    };
    std::iter::once(Pairing::Twice)
        .chain(boundary_values(0).map(Pairing::ConstantLeft))
        .chain(boundary_values(1).map(Pairing::ConstantRight))
        .filter(is_trivial)
        .collect()
}

#[cfg(test)]
mod tests {
    use sidexit_ir::Opcode::{self, *};
    use sidexit_ir::{Promises, Signature};

    use super::Pairing::*;
    use super::*;

    fn pairings(opcode: Opcode, gives: Gives) -> Vec<Pairing> {
        let signature = Signature::new(opcode, &[Type::I8; 2], Some(Type::I8));
        trivial_pairings(Form { signature, required: Promises::default() }, gives).to_vec()
    }

    #[test]
    fn the_interpreter_tells_which_ops_give_their_variable() {
        let neutral = |opcode| pairings(opcode, Gives::Variable);
        assert_eq!(neutral(IntMul), [ConstantLeft(1), ConstantRight(1)]);
        assert_eq!(neutral(IntMax), [Twice, ConstantLeft(0x80), ConstantRight(0x80)]);
        assert_eq!(neutral(IntLshift), [ConstantRight(0), ConstantRight(8)]);
        assert_eq!(neutral(IntSub), [ConstantRight(0)]);
        assert_eq!(neutral(UintMulHigh), []);
    }

    #[test]
    fn the_interpreter_tells_which_ops_give_a_constant() {
        let constant = |opcode| pairings(opcode, Gives::Constant);
        assert_eq!(constant(IntSub), [Twice]);
        assert_eq!(constant(IntOr), [ConstantLeft(0xff), ConstantRight(0xff)]);
        assert_eq!(constant(IntAdd), []);
    }
}
