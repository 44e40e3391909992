//! Edits that make constants smaller, lane by lane.

use std::ops::Range;

use sidexit_ir::case::{Answer, Step};
use sidexit_ir::{Literal, Operand, Type};

use super::chunks;

/// Visits each operand of a step: those of its ops, or what it passes, fixes or answers.
pub(super) fn for_each_operand(step: &mut Step, mut visit: impl FnMut(&mut Operand)) {
    match step {
        Step::Loop { unit, .. } | Step::Bridge { unit, .. } => {
            for op in &mut unit.ops {
                op.for_each_use_mut(&mut visit);
            }
        }
        Step::Run(run) => {
            for arg in &mut run.args {
                visit(arg);
            }
        }
        Step::Osr(osr) => {
            for fixed in osr.values.iter_mut().filter_map(|(_, fixed)| fixed.as_mut()) {
                visit(fixed);
            }
        }
        Step::Answers { answers, .. } => {
            for answer in answers {
                if let Answer::Give(constant) = answer {
                    visit(constant);
                }
            }
        }
        _ => {}
    }
}

pub(super) fn constants_of(step: &Step) -> Vec<Literal> {
    let mut constants = Vec::new();
    for_each_operand(&mut step.clone(), |operand| constants.extend(operand.literal()));
    constants
}

/// One way to make a constant smaller.
#[derive(Clone, Debug)]
pub(in crate::reduce) enum Shrink {
    ZeroLanes(Range<usize>),
    /// Gives a lane the n-th of the [`smaller`] values.
    Lane {
        lane: u32,
        way: usize,
    },
}

/// The list depends on the type alone, so that the search keeps its place as a constant shrinks.
pub(super) fn ways_to_shrink(ty: Type) -> Vec<Shrink> {
    let mut ways: Vec<Shrink> = chunks(ty.lanes() as usize).map(Shrink::ZeroLanes).collect();
    let count = smaller(ty.lane(), 0).len();
    for lane in 0..ty.lanes() {
        ways.extend((0..count).map(|way| Shrink::Lane { lane, way }));
    }
    ways
}

/// Shrinks the constant of `step` that has this position among [`constants_of`].
pub(super) fn shrink(step: &mut Step, which: usize, how: Shrink) -> Option<()> {
    let mut constant = *constants_of(step).get(which)?;
    let before = constant;
    match how {
        Shrink::ZeroLanes(lanes) => {
            for lane in lanes {
                constant = constant.with_lane(lane as u32, 0);
            }
        }
        Shrink::Lane { lane, way } => {
            let values = smaller(constant.ty().lane(), constant.signed_lane(lane));
            constant = constant.with_lane(lane, values[way] as u128);
        }
    }
    let mut position = 0;
    for_each_operand(step, |operand| {
        if operand.literal().is_some() {
            if position == which {
                *operand = constant.into();
            }
            position += 1;
        }
    });
    (constant != before).then_some(())
}

/// What a scalar may become, other than zero.
fn smaller(ty: Type, value: i128) -> Vec<i128> {
    match ty {
        Type::F64 => return vec![1f64.to_bits().into()],
        Type::F32 => return vec![1f32.to_bits().into()],
        Type::Ref => return Vec::new(),
        _ => {}
    }
    let mut values = vec![value.signum()];
    // Bit patterns shrink by losing their lower bits, and wide ones their upper half.
    let shifts = [64, 32, 8].into_iter().filter(|&shift| shift < ty.bits());
    values.extend(shifts.map(|shift| value >> shift));
    if ty.is_wide() {
        values.push(value & ((1 << (ty.bits() / 2)) - 1));
    }
    // Trip counts shrink by halving.
    values.push(if value > 0 { (1 << value.ilog2()) / 2 } else { value / 2 });
    values
}
