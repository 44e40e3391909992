//! Guesses why a value was not where the verifier looked. The rejection is often far from the
//! mistake, so this replays the code in text order and finds the write that displaced the value.

use rustc_hash::FxHashMap;

use super::{Rejection, Violation};
use crate::ir::Type;
use crate::mir::{Allocation, Code, Location, Policy, RegisterFile, Role, Safepoint, VReg, take_moves};

/// What a location holds, and the values that were overwritten on that content's way there.
#[derive(Clone, Debug, Default)]
struct History {
    holds: Option<VReg>,
    victims: Vec<(VReg, &'static str)>,
}

const STACK_MAP: &str = "a stack map is wrong";
const CALL_MOVES: &str = "the moves before a call destroy an argument";

pub(crate) fn likely_cause(
    code: &Code,
    file: &RegisterFile,
    allocation: &Allocation,
    rejection: &Rejection,
) -> &'static str {
    let is_call = |inst: usize| code.insts[inst].safepoint == Safepoint::Slots;
    let expected = match (rejection.violation, rejection.expected) {
        (Violation::StackMap | Violation::StaleReference, _) => return STACK_MAP,
        (Violation::Move, _) if is_call(rejection.inst) => return CALL_MOVES,
        (Violation::Move, _) => return "a move is malformed",
        (_, None) => return "an operand breaks its policy",
        (_, Some(expected)) => expected,
    };
    let is_fail_arg = code
        .operands_of(rejection.inst)
        .iter()
        .any(|operand| operand.vreg == expected && operand.policy == Policy::Recorded);
    let history = replay(code, file, allocation, rejection.inst).remove(&rejection.location).unwrap_or_default();
    match history.victims.iter().rfind(|victim| victim.0 == expected) {
        _ if history.holds == Some(expected) && rejection.violation == Violation::WrongWidth => {
            "a move has the wrong width"
        }
        _ if history.holds == Some(expected) && code.ty(expected) == Type::Ref => STACK_MAP,
        _ if is_fail_arg && rejection.location.reg().is_some() => "a fail arg has lost its register",
        Some(&(_, cause)) => cause,
        None => "a value is never brought to its place",
    }
}

fn replay(code: &Code, file: &RegisterFile, allocation: &Allocation, until: usize) -> FxHashMap<Location, History> {
    let mut places: FxHashMap<Location, History> = FxHashMap::default();
    let mut moves = &allocation.moves[..];
    for inst in 0..=until {
        let info = &code.insts[inst];
        let ends_block = inst + 1 == code.insts.len()
            || code.blocks.binary_search_by_key(&(inst + 1), |block| block.insts.start).is_ok();
        let write = |places: &mut FxHashMap<Location, History>, to: Location, mut history: History, is_store: bool| {
            let cause = match to {
                Location::Reg(reg) if reg == file.int_scratch || reg == file.float_scratch => {
                    "a scratch register is used twice at once"
                }
                Location::Slot(_) if ends_block && !is_store => "the moves on an edge overwrite a slot too soon",
                Location::Slot(_) => "a slot is reused while its value lives",
                _ if info.safepoint == Safepoint::Slots => CALL_MOVES,
                _ => "a register is reused while its value lives",
            };
            history.victims.drain(..history.victims.len().saturating_sub(8));
            let old = places.remove(&to).unwrap_or_default();
            history
                .victims
                .splice(0..0, old.victims.into_iter().rev().take(2).chain(old.holds.map(|victim| (victim, cause))));
            places.insert(to, history);
        };
        for group in take_moves(&mut moves, inst).chunk_by(|_, next| !next.starts_group) {
            for step in group {
                let constant = if let Location::Const(vreg) = step.from { Some(vreg) } else { None };
                let history =
                    places.get(&step.from).cloned().unwrap_or(History { holds: constant, victims: Vec::new() });
                write(&mut places, step.to, history, group.len() == 1);
            }
        }
        for index in info
            .operand_range()
            .filter(|&index| inst < until && matches!(code.operands[index].role, Role::Def | Role::Temp))
        {
            write(
                &mut places,
                allocation.locations[index],
                History { holds: Some(code.operands[index].vreg), victims: Vec::new() },
                true,
            );
        }
    }
    places
}
