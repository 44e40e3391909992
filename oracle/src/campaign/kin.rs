//! Finds out whether two minimized cases are one bug that is reached through different ops.
//!
//! That they differ in one op proves nothing, and nor does it that each fails with the other's op:
//! two bugs in two ops do that too. The evidence is that the op does not matter. The case also
//! fails with [further ops](FURTHER_OPS) in that place, each time under just the same options.

use anyhow::Result;
use sidexit_ir::case::{Case, Step};
use sidexit_ir::{Literal, Op, Opcode, Operand, Promises, Type};

use super::pattern::{Pattern, Tried, kind_of};
use super::recognize::mode_for;
use super::worker::{Inquiry, Worker};
use crate::blame::Blame;
use crate::verdict::Verdict;
use crate::witness::interpreter::Position;

/// Besides the two that the cases have.
const FURTHER_OPS: usize = 2;
/// A minimized case has just the values that its own op needs, so another op gets more tries.
const TRIES: usize = 24;
/// For each of the many further ops, of which only a few need fail.
const FURTHER_TRIES: usize = 8;

/// A minimized case, with what is known of it.
#[derive(Clone, Copy, Debug)]
pub(super) struct Specimen<'a> {
    pub pattern: &'a Pattern,
    pub case: &'a Case,
    pub tried: &'a [Tried],
}

/// Both have the blame `blame`.
pub(super) fn are_kin(
    worker: &mut Worker<'_>,
    blame: &Blame,
    a: Specimen<'_>,
    b: Specimen<'_>,
) -> Result<bool> {
    let Some((ours, theirs)) = a.pattern.differing_ops(b.pattern) else { return Ok(false) };
    let (Some(a), Some(b)) = (Slot::of(a, ours), Slot::of(b, theirs)) else { return Ok(false) };
    if contradict(a.specimen.tried, b.specimen.tried) {
        return Ok(false);
    }
    let mut lab = Lab { worker, blame };
    if a.specimen.pattern.op_count() > 1 {
        // The ops that they share tie the two cases together.
        return Ok(lab.is_open_to(a, b)? || lab.is_open_to(b, a)?);
    }
    // Only options tie these together. Without one, any few wrong ops would pass for one bug.
    let has_cure = a.specimen.tried.iter().any(|tried| !tried.passes.is_empty());
    Ok(has_cure && lab.fails_with(b, a.op(), TRIES)? && lab.is_open_to(a, b)?)
}

/// Whether one case fails with the value of an option with which the other passes.
fn contradict(a: &[Tried], b: &[Tried]) -> bool {
    let clash = |a: &Tried, b: &Tried| a.fails.iter().any(|value| b.passes.contains(value));
    a.iter().any(|a| b.iter().any(|b| a.option == b.option && (clash(a, b) || clash(b, a))))
}

/// The ops that are typed as `opcode` is.
fn siblings(opcode: Opcode) -> impl Iterator<Item = Opcode> {
    let shape = |opcode: Opcode| {
        let info = opcode.info();
        (info.args.first(), info.result, info.rule, info.takes, info.effect)
    };
    Opcode::ALL
        .iter()
        .copied()
        .filter(move |&other| other != opcode && shape(other) == shape(opcode))
}

/// The place of the one op in which a case differs from another.
#[derive(Clone, Copy)]
struct Slot<'a> {
    specimen: Specimen<'a>,
    at: Position,
}

impl<'a> Slot<'a> {
    /// `None` if the case has several ops of that kind.
    fn of(specimen: Specimen<'a>, kind: &str) -> Option<Slot<'a>> {
        let mut places = Vec::new();
        for (step, found) in specimen.case.steps.iter().enumerate() {
            let ops = found.unit().into_iter().flat_map(|(_, unit)| &unit.ops).enumerate();
            let of_kind = ops.filter(|(_, op)| kind_of(op) == kind);
            places.extend(of_kind.map(|(op, _)| Position { step, op }));
        }
        let [at] = places[..] else { return None };
        Some(Slot { specimen, at })
    }

    fn op(self) -> &'a Op {
        let (_, unit) = self.specimen.case.steps[self.at.step].unit().expect("the slot is in one");
        &unit.ops[self.at.op]
    }

    /// The valid cases with an op like `model` in this place. It reads the operands of the op that
    /// it replaces, in either order, or new inputs of the types that `model` has.
    fn fillings(self, model: &Op) -> Vec<Case> {
        let mut bare = self.specimen.case.clone();
        bare.clear_expectations();
        let filled = |mut case: Case, args: Vec<Operand>| {
            let op = &mut case.steps[self.at.step].unit_mut()?.ops[self.at.op];
            op.opcode = model.opcode;
            op.args = args.into();
            op.promises = Promises::NONE;
            let op = op.clone();
            (case.validate().is_ok() && kind_of(&op) == kind_of(model)).then_some(case)
        };
        let old = self.op().args.iter().copied();
        let count = model.args.len();
        let mut fillings = Vec::new();
        fillings.extend(filled(bare.clone(), old.clone().cycle().take(count).collect()));
        fillings.extend(filled(bare.clone(), old.rev().cycle().take(count).collect()));
        let inputs = model.args.iter().map(|arg| add_input(&mut bare, self.at.step, arg.ty()));
        if let Some(inputs) = inputs.collect() {
            fillings.extend(filled(bare, inputs));
        }
        fillings
    }

    /// Redraws about half of the values that the runs pass and that the op in this place holds.
    fn vary(self, case: &mut Case, random: &mut fastrand::Rng) {
        for (index, step) in case.steps.iter_mut().enumerate() {
            let operands = match step {
                Step::Run(run) => &mut run.args[..],
                Step::Loop { unit, .. } | Step::Bridge { unit, .. } if index == self.at.step => {
                    &mut unit.ops[self.at.op].args[..]
                }
                _ => continue,
            };
            for operand in operands {
                if operand.literal().is_some() && operand.ty() != Type::Ref && random.bool() {
                    *operand = drawn(operand.ty(), random).into();
                }
            }
        }
    }
}

/// Gives the loop at `step` one more input, for which its runs pass zero.
fn add_input(case: &mut Case, step: usize, ty: Type) -> Option<Operand> {
    let Step::Loop { id, unit, .. } = &mut case.steps[step] else { return None };
    let target = *id;
    let input = unit.new_value(ty);
    unit.inputs.push(input);
    for step in &mut case.steps {
        if let Step::Run(run) = step
            && run.target == target
        {
            run.args.push(Literal::zero(ty).into());
        }
    }
    Some(input.into())
}

fn drawn(ty: Type, random: &mut fastrand::Rng) -> Literal {
    let lane = |_| match random.u8(..6) {
        0 => 1,
        1 => u128::MAX,
        _ => random.u128(..),
    };
    Literal::from_lanes(ty, (0..ty.lanes()).map(lane))
}

struct Lab<'l, 'w> {
    worker: &'l mut Worker<'w>,
    blame: &'l Blame,
}

impl Lab<'_, '_> {
    /// Whether the case of `slot` fails with the op of `other` there, and with further ones.
    fn is_open_to(&mut self, slot: Slot<'_>, other: Slot<'_>) -> Result<bool> {
        if !self.fails_with(slot, other.op(), TRIES)? {
            return Ok(false);
        }
        let mut further = 0;
        for opcode in siblings(slot.op().opcode).filter(|&opcode| opcode != other.op().opcode) {
            let mut model = slot.op().clone();
            model.opcode = opcode;
            model.args =
                model.args.iter().copied().cycle().take(opcode.info().args.len()).collect();
            further += usize::from(self.fails_with(slot, &model, FURTHER_TRIES)?);
            if further == FURTHER_OPS {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Whether the case of `slot` fails as it did, with an op like `model` there.
    fn fails_with(&mut self, slot: Slot<'_>, model: &Op, tries: usize) -> Result<bool> {
        let fillings = slot.fillings(model);
        let mut random = fastrand::Rng::with_seed(0);
        for (attempt, filling) in fillings.iter().cycle().take(tries).enumerate() {
            let mut case = filling.clone();
            if attempt >= fillings.len() {
                slot.vary(&mut case, &mut random);
            }
            let text = case.to_string();
            match self.worker.check(&text, mode_for(&case), Inquiry::QuickBlame)?.blame {
                Some(blame) if blame.evidence == self.blame.evidence => {
                    return self.has_the_same_cures(&case, slot.specimen.tried);
                }
                // Another bug is in the way, and may cost a worker or a time limit on each try.
                Some(_) => break,
                None => {}
            }
        }
        Ok(false)
    }

    fn has_the_same_cures(&mut self, case: &Case, tried: &[Tried]) -> Result<bool> {
        for Tried { option, passes, .. } in tried {
            let Some(cure) = passes.first() else { continue };
            let mut cured = case.clone();
            cured.settings.choices.insert(option.clone(), cure.clone());
            let checked =
                self.worker.check(&cured.to_string(), mode_for(case), Inquiry::AsWritten)?;
            if checked.report.verdict != Verdict::Agreed {
                return Ok(false);
            }
        }
        Ok(true)
    }
}
