//! Drops a compare or a test when the flags already say what it would.

use super::X64;
use super::inst::{Alu, Arg, Cond, Inst, Op};
use crate::faults::{Fault, planted};
use crate::mir::{Code, Policy, Role, VReg, VRegInfo};
use crate::select::{Call, Kind, KindOf, Selected};
use crate::{Optimization, Options};

/// How far back to look for what set the flags. A bound keeps the pass linear.
const WINDOW: usize = 16;

pub(super) fn reuse_flags(selected: &mut Selected<X64>, options: &Options) {
    if !options.enables(Optimization::FlagReuse) {
        return;
    }
    for at in 0..selected.kinds.len() {
        let Kind::Target(test @ Inst { op: Op::Alu(Alu::Cmp) | Op::Test | Op::Ucomis, .. }) =
            selected.kinds[at]
        else {
            continue;
        };
        let from =
            (at.saturating_sub(WINDOW)..at).rfind(|&before| !spares_flags(&selected.kinds[before]));
        let Some((from, Kind::Target(set))) = from.map(|from| (from, selected.kinds[from])) else {
            continue;
        };
        if !sets_flags(set)
            || !is_redundant(selected, Placed { at: from, inst: set }, Placed { at, inst: test })
        {
            continue;
        }
        if set.op == Op::Sum {
            selected.kinds[from] = Kind::Target(Inst { op: Op::Alu(Alu::Add), ..set });
            selected.code.operands[selected.code.insts[from].operands.end as usize - 1].policy =
                Policy::SameAsFirst;
        }
        selected.kinds[at] = Kind::Keep;
        selected.code.insts[at].operands.end = selected.code.insts[at].operands.start;
        for (inst, kind) in
            selected.code.insts[from + 1..=at].iter_mut().zip(&selected.kinds[from + 1..])
        {
            inst.keeps_flags |= *kind != Kind::Copy || !planted(Fault::XorClobbersFlags);
        }
    }
}

fn sets_flags(inst: Inst) -> bool {
    matches!(inst.op, Op::Alu(_) | Op::Sum | Op::Neg | Op::Test | Op::Ucomis)
}

fn spares_flags(kind: &KindOf<X64>) -> bool {
    match kind {
        Kind::Copy | Kind::Keep | Kind::Invalidation | Kind::Guard(_) => true,
        Kind::Set(cond) => !matches!(cond, Cond::FloatEq | Cond::FloatNe),
        Kind::Target(Inst { op, .. }) => matches!(
            op,
            Op::Lea
                | Op::Not
                | Op::Load(_)
                | Op::Store(_)
                | Op::Sse(_)
                | Op::Convert(_)
                | Op::Round(_)
                | Op::ByteSwap
                | Op::ShiftFree(_)
                | Op::MoveIf(_)
        ),
        _ => false,
    }
}

/// An instruction with its index.
#[derive(Clone, Copy)]
struct Placed {
    at: usize,
    inst: Inst,
}

fn is_redundant(selected: &Selected<X64>, setter: Placed, tester: Placed) -> bool {
    let Placed { at: from, inst: set } = setter;
    let Placed { at, inst: test } = tester;
    let code = &selected.code;
    if test.ty != set.ty {
        return false;
    }
    if set == test {
        return !test.args.iter().any(|arg| matches!(arg, Arg::Mem(_)))
            && inputs(code, from).eq(inputs(code, at));
    }
    let result = code.operands_of(from).last().filter(|operand| operand.role == Role::Def);
    if test.op != Op::Test
        || test.args[0] != test.args[1]
        || result.is_none_or(|result| result.vreg != code.operands_of(at)[0].vreg)
    {
        return false;
    }
    // The logical ops leave what `test` would. The others agree with it on zero and sign alone.
    matches!(set.op, Op::Alu(Alu::And | Alu::Or | Alu::Xor))
        || match condition(selected.kinds[at + 1]) {
            Some(Cond::E | Cond::Ne | Cond::S | Cond::Ns) => true,
            Some(Cond::L | Cond::Le | Cond::G | Cond::Ge) => planted(Fault::StaleFlags),
            _ => false,
        }
}

/// What an operand stands for. Each use of a constant has a virtual register of its own.
#[derive(PartialEq)]
enum Input {
    Value(VReg),
    Constant(VRegInfo),
}

fn inputs(code: &Code, inst: usize) -> impl Iterator<Item = Input> {
    code.operands_of(inst).iter().map(|operand| {
        if code.is_constant(operand.vreg) {
            Input::Constant(code.vregs[operand.vreg.index()])
        } else {
            Input::Value(operand.vreg)
        }
    })
}

fn condition(kind: KindOf<X64>) -> Option<Cond> {
    match kind {
        Kind::Set(cond) | Kind::Branch(cond) | Kind::Target(Inst { op: Op::MoveIf(cond), .. }) => {
            Some(cond)
        }
        Kind::Guard(cond) | Kind::Call(Call { only_if: cond, .. }) => cond,
        _ => None,
    }
}
