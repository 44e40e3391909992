//! Merges a test of one register into the guard or the branch behind it: `cbz`, `cbnz`, `tbz` and
//! `tbnz`.

use super::A64;
use super::inst::{Alu, Arg, Cond, Inst, Op};
use crate::select::{Condition, Kind, Selected};
use crate::{Optimization, Options};

pub(super) fn fuse_tests(Selected { code, kinds, .. }: &mut Selected<A64>, options: &Options) {
    if !options.enables(Optimization::CompareFusion) {
        return;
    }
    for at in 1..kinds.len() {
        let [Kind::Target(test), Kind::Guard(Some(cond)) | Kind::Branch(cond)] =
            &mut kinds[at - 1..=at]
        else {
            continue;
        };
        let Some(fused) = fused(*test, *cond) else { continue };
        let tested = code.insts[at - 1].operands.clone();
        if tested.end != code.insts[at].operands.start {
            continue;
        }
        // The user takes over the operand, and the test becomes nothing.
        *cond = fused;
        kinds[at - 1] = Kind::Keep;
        code.insts[at - 1].operands.end = tested.start;
        code.insts[at].operands.start = tested.start;
        code.insts[at].keeps_flags = false;
    }
}

/// The condition on the tested register that stands for `cond` on the flags.
fn fused(Inst { op, ty, args }: Inst, cond: Cond) -> Option<Cond> {
    let sign = ty.bits() as u8 - 1;
    let (on_flags, on_register) = match (op, args) {
        (Op::Compare(Alu::Subs), [Arg::Operand(0), Arg::Imm(0), _])
            if matches!(cond, Cond::Lt | Cond::Ge) =>
        {
            (Cond::Lt, Cond::BitSet(sign))
        }
        (Op::Compare(Alu::Subs), [Arg::Operand(0), Arg::Imm(0), _]) => (Cond::Eq, Cond::Zero),
        (Op::Compare(Alu::Ands), [Arg::Operand(0), Arg::Imm(mask), _])
            if (mask as u64 & ty.mask()).is_power_of_two() =>
        {
            (Cond::Eq, Cond::BitClear(mask.trailing_zeros() as u8))
        }
        _ => return None,
    };
    if cond == on_flags {
        Some(on_register)
    } else {
        (cond == on_flags.negated()).then(|| on_register.negated())
    }
}
