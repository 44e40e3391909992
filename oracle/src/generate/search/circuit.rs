//! The ops of a unit that depend on its inputs alone, in a form that is quick to evaluate.
//!
//! It holds one lane of each value. A guard, a branch and each of some keys of a switch become a
//! comparison, so that the search aims at them like at any other op.

use rustc_hash::FxHashMap;
use sidexit_ir::{Op, Opcode, Operand, Signature, Type, Unit, Value};
use smallvec::SmallVec;

use crate::witness::interpreter::LaneOp;

/// How far before a value's definition [`Circuit::behind`] looks.
const LOOK_BACK: usize = 24;
/// Besides its least and greatest, so many keys of a switch are aimed at.
const INNER_KEYS: usize = 4;

/// An input.
#[derive(Clone, Copy, Debug)]
pub(super) struct Leaf {
    pub value: Value,
    pub slot: usize,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Node {
    pub op: LaneOp,
    /// Slots. An op with fewer operands repeats its last.
    pub args: [usize; 3],
    pub result: usize,
    /// Where the op is in its unit.
    pub at: usize,
}

impl Node {
    #[inline]
    pub fn operands(&self, slots: &[u128]) -> [u128; 3] {
        self.args.map(|slot| slots[slot])
    }
}

/// What gives a slot its value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Origin {
    Constant,
    Input,
    Node(usize),
}

/// Inputs, and the ops that depend on those and on no others.
#[derive(Debug, Default)]
pub(super) struct Group {
    pub leaves: Vec<Leaf>,
    pub nodes: Vec<Node>,
    /// By slot. Those that are no constants hold 0.
    pub constants: Vec<u128>,
    pub origins: Vec<Origin>,
    slots: SmallVec<[(Value, usize); 8]>,
}

impl Group {
    pub fn evaluate(&self, slots: &mut [u128]) {
        for node in &self.nodes {
            slots[node.result] = node.op.apply(node.operands(slots));
        }
    }

    pub fn slot_of(&self, value: Value) -> Option<usize> {
        self.slots.iter().rev().find(|&&(known, _)| known == value).map(|&(_, slot)| slot)
    }

    fn new_slot(&mut self, origin: Origin, bits: u128) -> usize {
        self.origins.push(origin);
        self.constants.push(bits);
        self.origins.len() - 1
    }

    fn add_leaf(&mut self, value: Value) {
        let slot = self.new_slot(Origin::Input, 0);
        self.slots.push((value, slot));
        self.leaves.push(Leaf { value, slot });
    }

    fn add_node(&mut self, step: &Step) {
        let mut args = [0; 3];
        for position in 0..3 {
            args[position] = match step.args.get(position) {
                None => args[position - 1],
                Some(&Arg::Bits(bits)) => self.new_slot(Origin::Constant, bits),
                Some(&Arg::Value(value)) => self.slot_of(value).expect("it is in this group"),
            };
        }
        let result = self.new_slot(Origin::Node(self.nodes.len()), 0);
        self.slots.extend(step.result.map(|value| (value, result)));
        self.nodes.push(Node { op: step.op, args, result, at: step.at });
    }
}

#[derive(Clone, Copy, Debug)]
enum Arg {
    Value(Value),
    /// The first lane of a constant.
    Bits(u128),
}

/// A node before it has a group.
struct Step {
    op: LaneOp,
    args: SmallVec<[Arg; 3]>,
    result: Option<Value>,
    at: usize,
}

fn arg(operand: Operand) -> Option<Arg> {
    let constant = || operand.literal().map(|literal| Arg::Bits(literal.lane(0)));
    operand.value().map(Arg::Value).or_else(constant)
}

/// Compares the bits of `tested`, which may be a float, with `other`.
fn comparison(opcode: Opcode, tested: Operand, other: Arg, at: usize) -> Option<Step> {
    let ty = Type::int(tested.ty().bits()).filter(|_| tested.ty() != Type::Ref)?;
    let op = LaneOp::of(Signature::new(opcode, &[ty, ty], Some(Type::I64)))?;
    Some(Step { op, args: [arg(tested)?, other].into_iter().collect(), result: None, at })
}

/// The first and the last key, and a few that are spread between them.
fn keys_to_aim_at(switch: &Op) -> Vec<i64> {
    let mut keys: Vec<i64> = switch.edges().iter().filter_map(|edge| edge.key).collect();
    // They are in no order, so the first few are as good as any.
    let mut chosen: Vec<i64> = keys.iter().copied().take(INNER_KEYS).collect();
    keys.sort_unstable();
    chosen.extend(keys.first().into_iter().chain(keys.last()));
    chosen
}

fn add_steps(steps: &mut Vec<Step>, op: &Op, at: usize) {
    use Opcode::*;
    match op.opcode {
        GuardTrue | GuardFalse | Branch => {
            steps.extend(comparison(IntNe, op.args[0], Arg::Bits(0), at));
        }
        GuardValue => {
            steps
                .extend(arg(op.args[1]).and_then(|other| comparison(IntEq, op.args[0], other, at)));
        }
        Switch => {
            for key in keys_to_aim_at(op) {
                let bits = i128::from(key) as u128 & op.args[0].ty().lane_mask();
                steps.extend(comparison(IntEq, op.args[0], Arg::Bits(bits), at));
            }
        }
        _ => {
            if let Some(lane_op) = LaneOp::of(op.signature())
                && let Some(args) = op.args.iter().map(|&operand| arg(operand)).collect()
            {
                steps.push(Step { op: lane_op, args, result: op.result, at });
            }
        }
    }
}

#[derive(Debug)]
pub(in crate::generate) struct Circuit {
    pub(super) groups: Vec<Group>,
}

impl Circuit {
    /// Of the ops that depend on nothing but `leaves` and constants.
    pub fn of(unit: &Unit, leaves: &[Value]) -> Circuit {
        let mut steps = Vec::new();
        for (at, op) in unit.ops.iter().enumerate() {
            add_steps(&mut steps, op, at);
        }
        Circuit::grouped(leaves, steps)
    }

    /// Of the last ops that `value` depends on. Whatever those read counts as an input.
    pub fn behind(unit: &Unit, value: Value) -> Circuit {
        let mut leaves = vec![value];
        let mut steps = Vec::new();
        for (at, op) in unit.ops.iter().enumerate().rev().take(LOOK_BACK) {
            let Some(position) = leaves.iter().position(|&leaf| Some(leaf) == op.result) else {
                continue;
            };
            let known = steps.len();
            add_steps(&mut steps, op, at);
            if steps.len() > known {
                leaves.swap_remove(position);
                for read in op.args.iter().filter_map(|arg| arg.value()) {
                    if !leaves.contains(&read) {
                        leaves.push(read);
                    }
                }
            }
        }
        steps.reverse();
        Circuit::grouped(&leaves, steps)
    }

    /// Drops the steps that read an unknown value, and joins those that share one.
    fn grouped(leaves: &[Value], steps: Vec<Step>) -> Circuit {
        // Each set is named by one of its members: a leaf, or a step on constants alone.
        let mut parents: Vec<usize> = (0..leaves.len()).collect();
        let mut sets: FxHashMap<Value, usize> = leaves.iter().copied().zip(0..).collect();
        let mut known = Vec::with_capacity(steps.len());
        for step in steps {
            let read = step.args.iter().filter_map(|arg| match arg {
                Arg::Value(value) => Some(sets.get(value).copied()),
                Arg::Bits(_) => None,
            });
            let Some(read) = read.collect::<Option<SmallVec<[usize; 3]>>>() else { continue };
            let set = match read.first() {
                Some(&first) => root(&parents, first),
                None => {
                    parents.push(parents.len());
                    parents.len() - 1
                }
            };
            for other in read {
                let other = root(&parents, other);
                parents[other] = set;
            }
            sets.extend(step.result.map(|result| (result, set)));
            known.push((set, step));
        }
        let mut groups: Vec<Group> = parents.iter().map(|_| Group::default()).collect();
        for (set, &leaf) in leaves.iter().enumerate() {
            groups[root(&parents, set)].add_leaf(leaf);
        }
        for (set, step) in &known {
            groups[root(&parents, *set)].add_node(step);
        }
        groups.retain(|group| !group.leaves.is_empty());
        Circuit { groups }
    }

    pub fn inputs(&self) -> impl Iterator<Item = Value> {
        self.groups.iter().flat_map(|group| &group.leaves).map(|leaf| leaf.value)
    }

    /// Where its ops are in their unit.
    pub fn positions(&self) -> impl Iterator<Item = usize> {
        self.groups.iter().flat_map(|group| &group.nodes).map(|node| node.at)
    }

    pub fn holds(&self, value: Value) -> bool {
        self.find(value).is_some()
    }

    pub(super) fn find(&self, value: Value) -> Option<(&Group, usize)> {
        self.groups.iter().find_map(|group| Some((group, group.slot_of(value)?)))
    }
}

fn root(parents: &[usize], mut set: usize) -> usize {
    while parents[set] != set {
        set = parents[set];
    }
    set
}
