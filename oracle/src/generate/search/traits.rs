//! What a row shows of each op: the boundaries and signs of its operands and its result, how the
//! operands lie to each other, and whether it overflows or drops bits.

use sidexit_ir::Promises;
use smallvec::SmallVec;

use super::circuit::{Group, Node};
use crate::coverage::{Boundaries, CLASSES, pair_of};

/// A set for each node of a group. The lower word has the pair of boundaries.
#[derive(Debug)]
pub(super) struct Traits(SmallVec<[u128; 4]>);

impl Traits {
    pub fn none(group: &Group) -> Traits {
        Traits(group.nodes.iter().map(|_| 0).collect())
    }

    pub fn of(group: &Group, slots: &[u128]) -> Traits {
        let mut sets = SmallVec::with_capacity(group.nodes.len());
        let mut has_lost_bits = false;
        for node in &group.nodes {
            sets.push(traits(node, slots, &mut has_lost_bits));
        }
        Traits(sets)
    }

    pub fn add(&mut self, other: &Traits) {
        for (own, other) in self.0.iter_mut().zip(&other.0) {
            *own |= other;
        }
    }

    pub fn count_without(&self, seen: &Traits) -> u32 {
        self.0.iter().zip(&seen.0).map(|(own, seen)| (own & !seen).count_ones()).sum()
    }
}

/// Fills a set with one answer after another.
struct Answers {
    set: u128,
    next: usize,
}

impl Answers {
    fn add(&mut self, answer: usize, possible: usize) {
        self.set |= 1 << (self.next + answer);
        self.next += possible;
    }
}

/// `has_lost_bits` says whether the op before this one broke all its promises, and then of this one.
fn traits(node: &Node, slots: &[u128], has_lost_bits: &mut bool) -> u128 {
    let op = &node.op;
    let opcode = op.opcode();
    let args = node.operands(slots);
    let [left, right, _] = args;
    let result = slots[node.result];
    let is_negative = |bits: u128| usize::from(bits > op.operand.lane_mask() >> 1);
    let result_is_negative = usize::from(result > op.result.lane_mask() >> 1);

    let mut answers = Answers { set: 0, next: 0 };
    let pair = pair_of(opcode, op.operand, |position| args[position]);
    answers.add(pair, CLASSES * CLASSES);
    answers.add(pair / CLASSES, CLASSES);
    answers.add(pair % CLASSES, CLASSES);
    answers.add(Boundaries::of_type(op.result).class(op.result, result), CLASSES);
    answers.add(4 * is_negative(left) + 2 * is_negative(right) + result_is_negative, 8);
    let distance = match left.wrapping_sub(right).wrapping_add(1) & op.operand.lane_mask() {
        near @ 0..=2 => near as usize,
        _ => 3 + usize::from(left < right),
    };
    answers.add(2 * distance + usize::from(*has_lost_bits), 10);
    answers.add(usize::from(result == left) + 2 * (left & 1) as usize, 4);
    // Which promises hold says whether the op overflows, drops a bit or leaves its range.
    let promises = if op.operand.is_int() { opcode.info().promises } else { Promises::NONE };
    *has_lost_bits = !promises.is_empty();
    for promise in promises.iter() {
        let is_kept = op.keeps(promise, args);
        answers.add(2 * usize::from(is_kept) + is_negative(left), 4);
        *has_lost_bits &= !is_kept || promise == Promises::IN_RANGE;
    }
    answers.set
}
