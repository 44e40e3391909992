//! Turns any kind of call into a plain one, so that a bug in passing arguments has one form.

use sidexit_ir::{Opcode, Unit};

pub(super) fn suits(opcode: Opcode) -> bool {
    use Opcode::{CallMayForce, CallReleaseGil, CondCall, CondCallValue};
    matches!(opcode, CondCall | CondCallValue | CallMayForce | CallReleaseGil)
}

pub(super) fn apply(unit: &mut Unit, at: usize) {
    let op = &mut unit.ops[at];
    if matches!(op.opcode, Opcode::CondCall | Opcode::CondCallValue) {
        op.args.remove(0);
    }
    op.opcode = Opcode::Call;
    if unit.ops.get(at + 1).is_some_and(|next| next.opcode == Opcode::GuardNotForced) {
        unit.ops.remove(at + 1);
    }
}

#[cfg(test)]
mod tests {
    use sidexit_ir::Effect;
    use sidexit_ir::case::Case;

    use super::*;

    #[test]
    fn each_kind_of_call_becomes_a_plain_one_unless_its_kind_matters() {
        for call in [
            "cond_call(i0, @weigh, 1.5)",
            "i1 = cond_call_value(0, @weigh, 1.5)",
            "call_may_force(@weigh, 1.5)\nguard_not_forced() []",
        ] {
            let case = Case::parse(&format!("[i0]\n{call}\nfinish()\nrun main(1)")).unwrap();
            let call_in = |case: &Case| {
                let mut opcodes = case.ops().map(|op| op.opcode);
                opcodes.find(|opcode| opcode.effect() == Effect::Call)
            };
            let any = crate::reduce(&case, 1000, |other| Some(call_in(other).is_some()));
            assert_eq!(call_in(&any), Some(Opcode::Call), "{any}");
            let same = crate::reduce(&case, 1000, |other| Some(call_in(other) == call_in(&case)));
            assert_eq!(call_in(&same), call_in(&case));
        }
    }
}
