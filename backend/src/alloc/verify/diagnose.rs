//! Guesses what kind of mistake led to a rejection. The rejection is often far from the mistake,
//! so signs that can be seen on the spot, anywhere in the unit, count for more.

use rustc_hash::FxHashSet;

use super::{Rejection, Violation};
use crate::ir::Type;
use crate::mir::{Allocation, Code, Location, Move, Policy, RegisterFile, Safepoint, VReg};

/// What the verifier noticed on its way.
#[derive(Debug, Default)]
pub(super) struct Signs {
    /// The values that a move of another width has copied.
    pub miscopied: Vec<VReg>,
    /// The values that a move has overwritten in a slot. That is right only once they are dead.
    pub lost_slots: Vec<VReg>,
}

pub(super) fn likely_cause(
    code: &Code,
    file: &RegisterFile,
    allocation: &Allocation,
    signs: &Signs,
    rejection: &Rejection,
) -> &'static str {
    if let Some(cause) = allocation
        .moves
        .chunk_by(|_, next| !next.starts_group)
        .find_map(|group| misordered(code, file, group))
    {
        return cause;
    }
    let operands = code.operands_of(rejection.inst);
    let has_policy = |policy: Policy| {
        operands
            .iter()
            .any(|operand| Some(operand.vreg) == rejection.expected && operand.policy == policy)
    };
    let is_reference = rejection.expected.is_some_and(|vreg| code.ty(vreg) == Type::Ref);
    match (rejection.violation, rejection.expected) {
        (_, Some(expected)) if signs.miscopied.contains(&expected) => "a move has the wrong width",
        (Violation::StackMap | Violation::StaleReference, _) => "a stack map is wrong",
        (_, None) => "an operand or a move breaks a rule",
        (Violation::Undefined, _) if is_reference && !has_policy(Policy::Edge) => {
            "a stack map is wrong"
        }
        _ if has_policy(Policy::Edge) => "a block parameter does not get its argument",
        (_, Some(expected)) if signs.lost_slots.contains(&expected) => {
            "a slot is reused while its value lives"
        }
        _ => "a register is reused while its value lives",
    }
}

/// A parallel move may not touch a place that it has written, nor fill a scratch register that is
/// full.
fn misordered(code: &Code, file: &RegisterFile, group: &[Move]) -> Option<&'static str> {
    let is_scratch = |location: Location| {
        location.reg().is_some_and(|reg| reg == file.int_scratch || reg == file.float_scratch)
    };
    let mut written = FxHashSet::default();
    for step in group {
        let rereads = written.contains(&step.from) && !is_scratch(step.from);
        written.remove(&step.from);
        let rewrites = !written.insert(step.to);
        if !rewrites && !rereads {
            continue;
        }
        if is_scratch(step.to) && !rereads {
            return Some("a scratch register is used for two things at once");
        }
        if code.insts.get(step.before as usize)?.safepoint == Safepoint::Slots {
            return Some("the moves before a call destroy an argument");
        }
        return Some("a parallel move reads a place that it has overwritten");
    }
    None
}
