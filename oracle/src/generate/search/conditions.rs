//! Keeps a search to the rows on which a unit's guards pass and its promises hold.
//!
//! A guard that fails ends its run, and hides all that follows it. So the rows that fail one are
//! kept apart, for runs of their own.

use sidexit_ir::{Effect, ExitId, Op, Opcode, Promises, Unit};

use super::circuit::{Group, Node};
use super::{Candidate, backward, drawn, most_telling};
use crate::generate::choices::Choices;
use crate::generate::tune::opposite;
use crate::subject::Support;

const FAILING_ROWS_PER_GUARD: usize = 2;
/// With fewer rows than this, a condition would leave too little to choose from.
const ENOUGH_ROWS: usize = 6;

/// What a node must do on a row.
#[derive(Clone, Copy, Debug)]
enum Condition {
    /// A comparison's answer, or whether an `_ovf` op overflows.
    Answers(bool),
    Keeps(Promises),
}

#[derive(Clone, Copy, Debug)]
struct Demand<'g> {
    node: &'g Node,
    condition: Condition,
}

impl Demand<'_> {
    fn is_met(&self, slots: &[u128]) -> bool {
        let args = self.node.operands(slots);
        match self.condition {
            Condition::Answers(answer) => self.node.op.holds(args) == answer,
            Condition::Keeps(promises) => self.node.op.keeps(promises, args),
        }
    }
}

pub(in crate::generate) struct Conditions<'a> {
    /// A guard that never passes is changed.
    pub unit: &'a mut Unit,
    pub support: &'a Support,
    /// The guards to decide, each with whether it may be changed.
    pub guards: &'a [(ExitId, bool)],
    /// How often, in a hundred, rows are kept to a promise that is not required.
    pub promise_rate: u32,
    /// The guards that pass on every passing row.
    pub settled: Vec<ExitId>,
}

impl Conditions<'_> {
    /// Leaves the candidates that meet each condition in turn, and gives rows that fail a guard.
    pub(super) fn apply(
        &mut self,
        choose: &mut Choices<'_, '_>,
        group: &Group,
        candidates: &mut Vec<Candidate>,
    ) -> Vec<Vec<u128>> {
        let mut failing = Vec::new();
        let mut met = Vec::new();
        let count = candidates.len();
        for (number, node) in group.nodes.iter().enumerate() {
            let guard = self.guard_of(node);
            let Some(condition) = self.condition(choose, node, guard) else { continue };
            let mut demand = Demand { node, condition };
            let mut passing = meeting(candidates, demand);
            if passing < count / 2 {
                add_candidates(choose, group, candidates, number, &met, demand);
                passing = meeting(candidates, demand);
            }
            match guard {
                Some(at) if passing == 0 => match self.turn(at) {
                    Some(condition) => demand.condition = condition,
                    None => continue,
                },
                None if passing == 0 || (passing < ENOUGH_ROWS && !self.is_required(node)) => {
                    continue;
                }
                _ => {}
            }
            let failed: Vec<Candidate> =
                candidates.extract_if(.., |candidate| !demand.is_met(&candidate.slots)).collect();
            met.push(demand);
            if let Some(at) = guard {
                self.settled.extend(self.unit.ops[at].exit.as_ref().map(|exit| exit.id));
                failing.extend(most_telling(choose, group, failed, FAILING_ROWS_PER_GUARD));
            }
        }
        failing
    }

    /// Where the guard is that `node` decides, if it is one of those to decide.
    fn guard_of(&self, node: &Node) -> Option<usize> {
        let at = node.at + usize::from(node.op.opcode().effect() == Effect::Overflow);
        self.may_change(&self.unit.ops[at]).map(|_| at)
    }

    fn may_change(&self, guard: &Op) -> Option<bool> {
        let id = guard.exit.as_ref()?.id;
        self.guards.iter().find(|&&(other, _)| other == id).map(|&(_, may_change)| may_change)
    }

    fn required(&self, node: &Node) -> Promises {
        self.support.requires(self.unit.ops[node.at].signature()).unwrap_or_default()
    }

    fn is_required(&self, node: &Node) -> bool {
        !self.required(node).is_empty()
    }

    fn condition(
        &self,
        choose: &mut Choices<'_, '_>,
        node: &Node,
        guard: Option<usize>,
    ) -> Option<Condition> {
        if let Some(at) = guard {
            return Some(passes(self.unit.ops[at].opcode));
        }
        let possible = node.op.opcode().info().promises;
        if possible.is_empty() {
            return None;
        }
        let wished = choose.sometimes_among(self.promise_rate, possible.iter());
        let promises = self.required(node) | wished.unwrap_or_default();
        (!promises.is_empty()).then_some(Condition::Keeps(promises))
    }

    /// Makes the guard at `at` into its opposite. One that has none is left to be tuned.
    fn turn(&mut self, at: usize) -> Option<Condition> {
        let guard = &self.unit.ops[at];
        let opposite = opposite(guard.opcode).filter(|_| self.may_change(guard) == Some(true))?;
        let mut signature = guard.signature();
        signature.opcode = opposite;
        self.support.requires(signature)?;
        self.unit.ops[at].opcode = opposite;
        Some(passes(opposite))
    }
}

/// What the node of a guard answers when the guard passes.
fn passes(guard: Opcode) -> Condition {
    Condition::Answers(!matches!(guard, Opcode::GuardFalse | Opcode::GuardNoOverflow))
}

fn meeting(candidates: &[Candidate], demand: Demand<'_>) -> usize {
    candidates.iter().filter(|candidate| demand.is_met(&candidate.slots)).count()
}

/// Adds rows that meet `demand`, which is on node `number`, and all that were `met` before it.
fn add_candidates(
    choose: &mut Choices<'_, '_>,
    group: &Group,
    candidates: &mut Vec<Candidate>,
    number: usize,
    met: &[Demand<'_>],
    demand: Demand<'_>,
) {
    let node = demand.node;
    for _ in 0..4 * ENOUGH_ROWS {
        let mut slots = if met.is_empty() {
            drawn(choose, group, false)
        } else {
            candidates[choose.below(candidates.len())].slots.clone()
        };
        match demand.condition {
            Condition::Answers(answer) if node.op.opcode().effect() != Effect::Overflow => {
                backward::steer(choose, group, &mut slots, node.result, answer.into());
            }
            _ if choose.chance(50) => backward::aim(choose, group, &mut slots, number),
            // Small operands keep most promises.
            _ => {
                let position = choose.below(2);
                let small = choose.of_any_magnitude(node.op.operand.bits().div_ceil(3));
                let small = if choose.chance(50) { small & 0x1f } else { small };
                let wanted = small & node.op.operand.lane_mask();
                backward::steer(choose, group, &mut slots, node.args[position], wanted);
            }
        }
        if demand.is_met(&slots) && met.iter().all(|earlier| earlier.is_met(&slots)) {
            candidates.push(Candidate { slots, is_ordinary: false });
        }
    }
}
