//! Proposes changes to the unknowns that would give a value another outcome.
//!
//! Guesses flow from the value down to the unknowns, by inverting each op. A guess is proposed
//! only if computing the value again with it meets the goal.

use std::collections::BinaryHeap;

use rustc_hash::FxHashMap;
use sidexit_ir::{Item, Opcode, Type};

use super::heap::Origin;
use super::walk::{Manner, Walker};
use super::{Change, Choice, Unknown};
use crate::import::program::Place;
use crate::witness::interpreter::{Val, evaluate, narrowed};

/// The most nodes below a value that are looked at.
const REACH: usize = 160;
/// Guessing at one node takes about as long as walking so many ops and operands.
const WORK_FOR_EACH_NODE: usize = 50;
const GUESSES_FOR_EACH_NODE: usize = 6;
const PROPOSALS_FOR_EACH_UNKNOWN: usize = 3;

/// A value, and the node that it came from unless that is a constant.
#[derive(Clone, Copy, Debug, Default)]
pub(in crate::import) struct Term {
    pub bits: u64,
    node: Option<u32>,
}

impl Term {
    pub(super) fn known(bits: u64) -> Term {
        Term { bits, node: None }
    }

    pub(super) fn is_known(self) -> bool {
        self.node.is_none()
    }
}

/// What an arithmetic op gave.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Computed {
    pub result: Term,
    pub overflowed: bool,
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Node {
    Unknown(Unknown, Item),
    Op(Opcode, Type, Term, Term),
    /// A comparison of two references.
    Same(Term, Term),
    /// A value that was found at a computed index.
    Loaded {
        value: Term,
        index: Term,
    },
    /// A value that a callee could have overwritten before this load.
    Stale {
        value: Term,
        at: Place,
    },
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Goal {
    Between(u64, u64),
    NonZero,
    Overflow(bool),
    /// A double that is no NaN.
    Ordered,
}

impl Goal {
    fn is_met(self, (bits, overflowed): (u64, bool)) -> bool {
        match self {
            Goal::Between(least, most) => (least..=most).contains(&bits),
            Goal::NonZero => bits != 0,
            Goal::Overflow(wanted) => overflowed == wanted,
            Goal::Ordered => !f64::from_bits(bits).is_nan(),
        }
    }

    fn example(self) -> u64 {
        if let Goal::Between(least, _) = self { least } else { 1 }
    }
}

/// Each node comes after those that it is made from.
#[derive(Debug, Default)]
pub(super) struct Terms(Vec<(Node, u64)>);

fn apply(opcode: Opcode, ty: Type, left: u64, right: u64) -> (u64, bool) {
    let (result, overflowed) = evaluate(opcode, ty, Val::plain(left), Val::plain(right));
    (result.bits, overflowed)
}

/// Values for an operand that is `own` now, by which some op with `other` might give `wanted`.
fn inverses(ty: Type, wanted: u64, own: u64, other: u64) -> Vec<u64> {
    if ty.is_float() {
        float_inverses(f64::from_bits(wanted), f64::from_bits(other))
    } else {
        int_inverses(wanted as i64, own as i64, other as i64)
    }
}

fn float_inverses(wanted: f64, other: f64) -> Vec<u64> {
    let for_comparisons = [other + 1.0, other - 1.0, other];
    let for_sums = [wanted - other, wanted + other, other - wanted];
    let for_products = [wanted / other, wanted * other, other / wanted];
    let for_unary_ops = [wanted, -wanted, wanted.sqrt(), wanted.to_bits() as i64 as f64];
    let extremes = [2.0 * other, 0.0, f64::INFINITY, f64::NAN];
    let guesses = [&for_comparisons[..], &for_sums, &for_products, &for_unary_ops, &extremes];
    guesses.into_iter().flatten().map(|guess| guess.to_bits()).collect()
}

fn int_inverses(wanted: i64, own: i64, other: i64) -> Vec<u64> {
    let for_comparisons = [1, -1, 0, 4, -4].map(|distance| other.wrapping_add(distance));
    let for_sums =
        [wanted.wrapping_sub(other), wanted.wrapping_add(other), other.wrapping_sub(wanted)];
    let for_bit_ops = [wanted ^ other, own & !other | wanted, own | other];
    let for_scaling = [
        wanted.checked_div(other).unwrap_or(0),
        wanted.wrapping_shl(other as u32),
        wanted.wrapping_shr(other as u32),
    ];
    let for_unary_ops =
        [wanted, wanted.wrapping_neg(), !wanted, f64::from_bits(wanted as u64) as i64];
    let extremes = [0, 1, -1, i64::MAX, i64::MIN];
    let guesses =
        [&for_comparisons[..], &for_sums, &for_bit_ops, &for_scaling, &for_unary_ops, &extremes];
    guesses.into_iter().flatten().map(|&guess| guess as u64).collect()
}

/// An operand by which the op comes close to `wanted`. A product or a float seldom hits a number
/// exactly.
fn nearest(
    opcode: Opcode,
    ty: Type,
    wanted: u64,
    other: u64,
    gives: impl Fn(u64) -> u64,
) -> Option<u64> {
    if !matches!(
        opcode.info().result,
        Some(sidexit_ir::Place::Float | sidexit_ir::Place::Is(Type::F64))
    ) {
        return (wanted as i64)
            .checked_div(other as i64)
            .map(|near| near as u64)
            .filter(|_| ty.is_int());
    }
    let miss =
        |&guess: &u64| (f64::from_bits(gives(guess)) - f64::from_bits(wanted)).abs().to_bits();
    inverses(ty, wanted, other, other).into_iter().min_by_key(miss)
}

impl Terms {
    pub fn add(&mut self, bits: u64, node: Node) -> Term {
        self.0.push((node, bits));
        Term { bits, node: Some(self.0.len() as u32 - 1) }
    }

    pub fn compute(&mut self, opcode: Opcode, ty: Type, left: Term, right: Term) -> Computed {
        let (bits, overflowed) = apply(opcode, ty, left.bits, right.bits);
        let result = if left.is_known() && right.is_known() {
            Term::known(bits)
        } else {
            self.add(bits, Node::Op(opcode, ty, left, right))
        };
        Computed { result, overflowed }
    }

    pub fn compute_int(&mut self, opcode: Opcode, left: Term, right: Term) -> Term {
        self.compute(opcode, Type::I64, left, right).result
    }

    pub fn compare_references(&mut self, same: bool, left: Term, right: Term) -> Term {
        self.add(((left.bits == right.bits) == same).into(), Node::Same(left, right))
    }

    pub fn loaded(&mut self, value: Term, index: Term) -> Term {
        if index.is_known() { value } else { self.add(value.bits, Node::Loaded { value, index }) }
    }

    /// The nodes that `root` is made from, latest first, each with values that might meet `goal`.
    fn guesses(&self, root: u32, goal: Goal) -> Vec<(u32, Vec<u64>)> {
        let mut cone = Vec::new();
        let mut queue = BinaryHeap::from([root]);
        let mut guesses: FxHashMap<u32, Vec<u64>> =
            [(root, vec![goal.example()])].into_iter().collect();
        while let Some(node) = queue.pop().filter(|_| cone.len() < REACH) {
            let wanted = guesses.remove(&node).unwrap_or_default();
            let mut pass_down = |term: Term, values: Vec<u64>| {
                let Some(below) = term.node else { return };
                let known = guesses.entry(below).or_insert_with(|| {
                    queue.push(below);
                    Vec::new()
                });
                for value in values {
                    if known.len() < GUESSES_FOR_EACH_NODE && !known.contains(&value) {
                        known.push(value);
                    }
                }
            };
            match self.0[node as usize].0 {
                Node::Loaded { value, .. } | Node::Stale { value, .. } => {
                    pass_down(value, wanted.clone())
                }
                Node::Op(opcode, ty, left, right) => {
                    for (own, other, is_left) in [(left, right, true), (right, left, false)] {
                        let gives = |guess: u64| match (left.node == right.node, is_left) {
                            (true, _) => apply(opcode, ty, guess, guess),
                            (_, true) => apply(opcode, ty, guess, other.bits),
                            (_, false) => apply(opcode, ty, other.bits, guess),
                        };
                        let fitting = |&target: &u64| {
                            let goal =
                                if node == root { goal } else { Goal::Between(target, target) };
                            let mut values = inverses(ty, target, own.bits, other.bits);
                            values.retain(|&guess| goal.is_met(gives(guess)));
                            if values.is_empty() {
                                values.extend(nearest(opcode, ty, target, other.bits, |guess| {
                                    gives(guess).0
                                }));
                            }
                            values.into_iter().take(if wanted.len() == 1 { 3 } else { 1 })
                        };
                        pass_down(own, wanted.iter().flat_map(fitting).collect());
                    }
                }
                Node::Unknown(..) | Node::Same(..) => {}
            }
            cone.push((node, wanted));
        }
        cone
    }

    /// What the first node of `cone` would give if the one at `position` were `bits`.
    fn recompute(&self, cone: &[(u32, Vec<u64>)], position: usize, bits: u64) -> (u64, bool) {
        let mut values = vec![(bits, false); position + 1];
        for at in (0..position).rev() {
            let now = |term: Term| {
                let found = term
                    .node
                    .and_then(|node| cone[..=position].binary_search_by(|at| node.cmp(&at.0)).ok());
                found.map_or(term.bits, |at| values[at].0)
            };
            values[at] = match self.0[cone[at].0 as usize] {
                (Node::Op(opcode, ty, left, right), _) => apply(opcode, ty, now(left), now(right)),
                (Node::Loaded { value, .. } | Node::Stale { value, .. }, _) => (now(value), false),
                (_, bits) => (bits, false),
            };
        }
        values[0]
    }

    /// The nodes that a reference has passed through, back to its unknown.
    fn history(&self, term: Term) -> impl Iterator<Item = Node> {
        let node = |term: Term| Some(self.0[term.node? as usize].0);
        std::iter::successors(node(term), move |later| match *later {
            Node::Loaded { value, .. } | Node::Stale { value, .. } => node(value),
            _ => None,
        })
    }

    fn source(&self, reference: Term) -> Option<Unknown> {
        if let Node::Unknown(unknown, _) = self.history(reference).last()? {
            Some(unknown)
        } else {
            None
        }
    }
}

impl Walker<'_> {
    /// Changes by which `term` would meet `goal`, the likeliest first.
    pub fn wish(&self, term: Term, goal: Goal) -> Vec<Change> {
        if let Manner::Drifting { .. } = self.manner {
            return Vec::new();
        }
        self.wish_within(term, goal, true)
    }

    fn wish_within(&self, term: Term, goal: Goal, reroutes: bool) -> Vec<Change> {
        let cone = term.node.map_or(Vec::new(), |root| self.terms.guesses(root, goal));
        self.budget.spend(WORK_FOR_EACH_NODE * cone.len());
        let mut ranked: Vec<(usize, Change)> = Vec::new();
        for (position, (node, guesses)) in cone.iter().enumerate() {
            let helps = |bits: &u64| goal.is_met(self.terms.recompute(&cone, position, *bits));
            let (first_rank, changes) = match self.terms.0[*node as usize] {
                (Node::Unknown(unknown, item), now) => {
                    let near = guesses
                        .iter()
                        .flat_map(|guess| [guess.wrapping_add(1), guess.wrapping_sub(1)]);
                    let small = (0..12).map(|n| {
                        if item == Item::F64 { (f64::from(n) - 4.0).to_bits() } else { n as u64 }
                    });
                    let mut values: Vec<u64> = Vec::new();
                    for guess in guesses.iter().copied().chain(near).chain(small) {
                        let bits = narrowed(item, guess);
                        let is_new = values.len() < PROPOSALS_FOR_EACH_UNKNOWN
                            && bits != now
                            && !values.contains(&bits);
                        if is_new && helps(&bits) {
                            values.push(bits);
                        }
                    }
                    (0, values.into_iter().map(|bits| (unknown, Choice::Bits(bits))).collect())
                }
                (Node::Same(left, right), now) if helps(&(now ^ 1)) => {
                    let differ = || [self.renew(left), self.renew(right)].concat();
                    (0, if left.bits == right.bits { differ() } else { self.unite(left, right) })
                }
                (load, _) if reroutes => (PROPOSALS_FOR_EACH_UNKNOWN, self.reroute(load)),
                _ => continue,
            };
            ranked.extend((first_rank..).zip(changes));
        }
        ranked.sort_by_key(|&(rank, _)| rank);
        ranked.into_iter().map(|(_, change)| change).collect()
    }

    /// Changes by which a load finds something else: in another item, since two may meet by chance,
    /// or from a callee.
    fn reroute(&self, node: Node) -> Vec<Change> {
        match node {
            Node::Loaded { index, .. } => {
                let next = index.bits.wrapping_add(1);
                self.wish_within(index, Goal::Between(next, next.saturating_add(4)), false)
            }
            Node::Stale { at, .. } => vec![(Unknown::Rewritten(at), Choice::Bits(1))],
            _ => Vec::new(),
        }
    }

    pub fn reroutes(&self, reference: Term) -> impl Iterator<Item = Change> {
        self.terms.history(reference).take(4).flat_map(|node| self.reroute(node))
    }

    /// Changes that make a reference a new object, or failing that null.
    pub fn renew(&self, reference: Term) -> Vec<Change> {
        let other = |unknown| {
            if self.choice(unknown) == Choice::Default { Choice::Bits(0) } else { Choice::Default }
        };
        let own = self.terms.source(reference).map(|unknown| (unknown, other(unknown)));
        own.into_iter().chain(self.reroutes(reference)).collect()
    }

    /// Changes that make two references one.
    fn unite(&self, left: Term, right: Term) -> Vec<Change> {
        let origin = |term: Term| self.walk.heap.get(term).map(|object| object.origin);
        let mut changes: Vec<Change> = Vec::new();
        for (own, other) in [(left, right), (right, left)] {
            let choice = match origin(other) {
                None => Some(Choice::Bits(0)),
                Some(Origin::Constant(id)) => Some(Choice::Constant(id)),
                Some(Origin::Found(unknown)) => Some(Choice::Alias(unknown)),
                Some(_) => None,
            };
            changes.extend(self.terms.source(own).zip(choice));
            if let Some(Origin::Constant(lost)) = origin(own)
                && let Some(Origin::Constant(kept)) = origin(other)
                && self.facts.may_merge(lost, kept)
            {
                changes.push((Unknown::Identity(lost), Choice::Constant(kept)));
            }
        }
        // What was found last has the fewest other duties.
        changes.sort_by_key(|change| std::cmp::Reverse(change.0));
        changes.extend(self.reroutes(left).chain(self.reroutes(right)));
        changes
    }
}
