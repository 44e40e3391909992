//! Each op of a case as a case of its own.
//!
//! The reducer takes many small steps, each of which still fails. Where a failure is slow, as a hang
//! is, it is cheaper to guess at the smallest cases first, since a wrong guess costs little.

use rustc_hash::FxHashSet;
use sidexit_ir::case::{Case, Step};
use sidexit_ir::{Builder, Effect, ExitId, LoopId, Op};

use super::tidy::finish;

/// One for each signature among the pure ops. They keep the case's settings, and have no run.
pub(crate) fn lone_ops(case: &Case) -> Vec<Case> {
    let mut seen = FxHashSet::default();
    let ops = case.ops();
    ops.filter(|op| op.opcode.effect() == Effect::Pure && seen.insert(op.signature()))
        .filter_map(|op| alone(case, op))
        .collect()
}

fn alone(case: &Case, op: &Op) -> Option<Case> {
    let mut builder = Builder::new();
    let mut op = op.clone();
    for arg in op.args.iter_mut().filter(|arg| arg.literal().is_none()) {
        *arg = builder.input(arg.ty()).into();
    }
    let result = builder.unit_mut().new_value(op.result?.ty());
    op.result = Some(result);
    builder.push(op);
    builder.push(finish(ExitId(0), [result.into()]));

    let mut lone = Case::default();
    lone.settings = case.settings.clone();
    lone.steps.push(Step::Loop { id: LoopId(0), unit: builder.build() });
    lone.validate().is_ok().then_some(lone)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_signature_gets_one_case_with_its_constants_and_the_settings() {
        let text = "set target aarch64
            [i0]
            i1 = int_add(i0, 5)
            i2 = int_add(i1, 6)
            guard_true(i2) []
            i3 = int_mul(i1, i2)
            finish(i3)
            run main(1)";
        let lone = lone_ops(&Case::parse(text).unwrap());
        let [sum, product] = &lone.iter().map(Case::to_string).collect::<Vec<_>>()[..] else {
            panic!("{lone:?}")
        };
        assert!(sum.contains("[i0]\ni1 = int_add(i0, 5)\nfinish(i1"), "{sum}");
        assert!(product.contains("[i0, i1]\ni2 = int_mul(i0, i1)\nfinish(i2"), "{product}");
        assert!(product.contains("set target aarch64") && !product.contains("run"), "{product}");
    }
}
