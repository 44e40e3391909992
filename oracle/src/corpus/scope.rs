//! What an edit may use at one place in a unit.

use std::ops::Range;

use rustc_hash::FxHashSet;
use sidexit_ir::case::{Case, Step};
use sidexit_ir::{Effect, GlobalId, Op, Opcode, Operand, Place, Type, Unit, Value};

use crate::generate::Choices;

pub(super) fn unit_at(case: &mut Case, step: usize) -> &mut Unit {
    case.steps[step].unit_mut().expect("the step has a unit")
}

/// A mutant has all its structs first.
pub(super) fn struct_count(case: &Case) -> usize {
    case.steps.iter().take_while(|step| matches!(step, Step::Struct { .. })).count()
}

pub(super) fn declared_global(step: &Step) -> Option<GlobalId> {
    if let Step::Data { id, .. } | Step::Function { id, .. } = *step { Some(id) } else { None }
}

/// Whether the second operand of an access is an index or an offset.
pub(super) fn is_indexed(op: &Op) -> bool {
    op.opcode.info().args.get(1) == Some(&Place::Is(Type::I64))
}

/// The ops from `at` up to the next label or block.
pub(super) fn rest_of_block(unit: &Unit, at: usize) -> Range<usize> {
    at..at + unit.ops[at..].iter().take_while(|op| op.opcode.effect() != Effect::Header).count()
}

/// The first place from `at` on where an op can be put without parting a pair or coming before a
/// header.
pub(super) fn gap_from(unit: &Unit, at: usize) -> usize {
    let is_tied = |opcode: Opcode| opcode.follows_its_op() || opcode.effect() == Effect::Header;
    at + unit.ops[at..].iter().take_while(|op| is_tied(op.opcode)).count()
}

/// Values that are in scope, the oldest first.
#[derive(Debug)]
pub(super) struct Scope(pub Vec<Value>);

impl Scope {
    /// Of the values of dominating blocks, it knows only those that this block has used.
    pub fn before(unit: &Unit, at: usize) -> Scope {
        let header = unit.ops[..at].iter().rposition(|op| op.opcode.effect() == Effect::Header);
        let mut values = if header.is_none() { unit.inputs.clone() } else { Vec::new() };
        for op in &unit.ops[header.unwrap_or(0)..at] {
            op.for_each_use(|operand| values.extend(operand.value()));
            values.extend(op.defs());
        }
        let mut listed = FxHashSet::default();
        values.retain(|&value| listed.insert(value));
        Scope(values)
    }

    /// A value of this type, often a recent one; or now and then a constant.
    pub fn operand(&self, choose: &mut Choices<'_, '_>, ty: Type) -> Operand {
        let reach = choose.pick(&[3, usize::MAX]);
        let value = choose.among(self.0.iter().rev().filter(|value| value.ty() == ty).take(reach));
        match value {
            Some(&value) if !choose.chance(8) => value.into(),
            _ => choose.literal(ty).into(),
        }
    }

    /// Mostly a value, and else a constant of one of `types`.
    pub fn any(&self, choose: &mut Choices<'_, '_>, types: &[Type]) -> Operand {
        let value = choose.among(self.0.iter());
        let ty = choose.pick(types);
        match value {
            Some(&value) if !choose.chance(20) => value.into(),
            _ => choose.literal(ty).into(),
        }
    }
}
