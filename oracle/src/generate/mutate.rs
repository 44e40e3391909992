//! Makes a new case from ones that reached something new: changes ops, operands and constants,
//! and splices in runs of arithmetic.

use arbitrary::Unstructured;
use rustc_hash::FxHashMap;
use sidexit_backend::case::{Case, Step};
use sidexit_backend::ir::{Effect, Op, Opcode, Operand, Unit, Value};

use super::choices::Choices;
use super::plan::draw_settings;

/// The mutant may be invalid.
pub(crate) fn mutate(bytes: &mut Unstructured<'_>, parent: &Case, donor: &Case) -> Case {
    let (mut choose, mut case) = (Choices::new(bytes), parent.clone());
    if choose.chance(50) {
        draw_settings(&mut choose, &mut case, true);
    }
    for _ in 0..choose.between(2, 8) {
        let at = choose.below(case.steps.len());
        match &mut case.steps[at] {
            Step::Run(run) => {
                let at = choose.below(run.args.len());
                run.args
                    .get_mut(at)
                    .filter(|arg| arg.constant().is_some_and(|c| c.bits > 8))
                    .into_iter()
                    .for_each(|arg| *arg = choose.constant(arg.ty()).into());
            }
            step => step.unit_mut().into_iter().for_each(|unit| change(&mut choose, unit, donor)),
        }
    }
    case
}

fn earlier(choose: &mut Choices<'_, '_>, unit: &Unit, at: usize, like: Operand) -> Operand {
    let block = unit.ops[..at].iter().rev().take_while(|op| op.opcode.effect() != Effect::Header);
    choose
        .among(block.filter_map(|op| op.result).filter(|value| value.ty() == like.ty()))
        .map_or_else(|| choose.constant(like.ty()).into(), Operand::Value)
}

fn change(choose: &mut Choices<'_, '_>, unit: &mut Unit, donor: &Case) {
    let is_pure =
        |op: &Op| op.opcode.effect() == Effect::Pure && !op.args.is_empty() && op.opcode != Opcode::IntSignext;
    let Some(at) = choose.among((0..unit.ops.len()).filter(|&at| is_pure(&unit.ops[at]))) else { return };
    let (info, position) = (unit.ops[at].opcode.info(), choose.below(unit.ops[at].args.len()));
    let old = unit.ops[at].args[position];
    match choose.below(4) {
        0 => {
            let alike = Opcode::ALL.iter().filter(|other| {
                other.info().args == info.args && other.info().result == info.result && other.effect() == Effect::Pure
            });
            unit.ops[at].opcode = *choose.among(alike).expect("the op is like itself");
        }
        1 => unit.ops[at].args[position] = choose.constant(old.ty()).into(),
        2 => unit.ops[at].args[position] = earlier(choose, unit, at, old),
        _ => {
            let Some((_, source)) = choose.among(donor.units().collect::<Vec<_>>().into_iter()) else { return };
            let mut renamed: FxHashMap<Value, Operand> = FxHashMap::default();
            let mut at = at;
            for op in source.ops[choose.below(source.ops.len())..].iter().filter(|op| is_pure(op)).take(5) {
                let mut op = op.clone();
                op.for_each_use_mut(|arg| {
                    *arg = if let Operand::Const(_) = arg {
                        *arg
                    } else {
                        arg.value()
                            .and_then(|value| renamed.get(&value).copied())
                            .unwrap_or_else(|| earlier(choose, unit, at, *arg))
                    }
                });
                let result = op.result.expect("a pure op has a result");
                op.result = Some(unit.new_value(result.ty()));
                renamed.insert(result, op.result.expect("it was just set").into());
                unit.ops.insert(at, op);
                at += 1;
            }
            unit.ops[at].args[position] = earlier(choose, unit, at, old);
        }
    }
}
