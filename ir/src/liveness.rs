//! Which values are live in the part of a graph that an entry reaches.

use crate::cfg::{Cfg, NodeId};
use crate::{Opcode, Unit, Value};

#[derive(Debug)]
pub struct Liveness<'a> {
    cfg: &'a Cfg,
    /// Whether the entry reaches each node without a `jump`.
    pub reached: Vec<bool>,
    /// The node that defines each value.
    pub homes: Vec<NodeId>,
    /// For each value that the reached nodes use, the nodes that use it and do not define it.
    users: Vec<(Value, NodeId)>,
    /// The values live into the entry, without its parameters.
    pub at_entry: Vec<Value>,
}

/// The successors that a copy follows. A `jump` leaves the copy for the original's label.
pub fn copied_succs<'a>(unit: &Unit, cfg: &'a Cfg, node: NodeId) -> &'a [NodeId] {
    if unit.ops[cfg.nodes[node].ops.clone()].last().is_some_and(|op| op.opcode == Opcode::Jump) {
        &[]
    } else {
        cfg.succs(node)
    }
}

impl<'a> Liveness<'a> {
    pub fn new(unit: &Unit, cfg: &'a Cfg, entry: NodeId) -> Liveness<'a> {
        let mut homes = vec![0; unit.value_count()];
        for (index, node) in cfg.nodes.iter().enumerate() {
            for value in unit.ops[node.ops.clone()].iter().flat_map(|op| op.defs()) {
                homes[value.index()] = index;
            }
        }
        let mut reached = vec![false; cfg.nodes.len()];
        let mut users = Vec::new();
        let mut stack = vec![entry];
        while let Some(node) = stack.pop() {
            if reached[node] {
                continue;
            }
            reached[node] = true;
            stack.extend(copied_succs(unit, cfg, node));
            for op in &unit.ops[cfg.nodes[node].ops.clone()] {
                op.for_each_use(|operand| {
                    if let Some(value) = operand.value()
                        && homes[value.index()] != node
                    {
                        users.push((value, node));
                    }
                });
            }
        }
        users.sort_unstable();
        users.dedup();
        let mut liveness = Liveness { cfg, reached, homes, users, at_entry: Vec::new() };
        // A value whose definition is never reached again can only come in through the entry.
        let mut at_entry: Vec<Value> = liveness.users.iter().map(|&(value, _)| value).collect();
        at_entry.dedup();
        let mut live = vec![false; unit.value_count()];
        let may_be_live = |home: NodeId| {
            home != entry
                && (cfg.dominates(home, entry) || cfg.nodes[home].region != cfg.nodes[entry].region)
        };
        let redefined = |value: Value| liveness.reached[liveness.homes[value.index()]];
        liveness.for_each_live_in(
            |value| redefined(value) && may_be_live(liveness.homes[value.index()]),
            |value, node| live[value.index()] |= node == entry,
        );
        at_entry.retain(|&value| live[value.index()] || !redefined(value));
        liveness.at_entry = at_entry;
        liveness
    }

    /// For each node, at most how many operands it takes to carry values into a copy of it.
    /// A small unit cannot come near a limit, and gets zeros.
    pub fn carrying_costs(&self, unit: &Unit) -> Vec<usize> {
        let mut costs = vec![0; self.cfg.nodes.len()];
        if unit.ops.len() * unit.value_count() > 100_000 {
            let is_redefined = |value: Value| self.reached[self.homes[value.index()]];
            self.for_each_live_in(is_redefined, |_, node| {
                costs[node] += 1 + self.cfg.preds(node).len()
            });
        }
        costs
    }

    /// Visits each pair of a `chosen` value and a reached node that it is live into.
    pub fn for_each_live_in(
        &self,
        chosen: impl Fn(Value) -> bool,
        mut visit: impl FnMut(Value, NodeId),
    ) {
        let mut seen: Vec<Option<Value>> = vec![None; self.cfg.nodes.len()];
        let mut stack = Vec::new();
        for &(value, user) in self.users.iter().filter(|&&(value, _)| chosen(value)) {
            stack.push(user);
            while let Some(node) = stack.pop() {
                if self.reached[node]
                    && self.homes[value.index()] != node
                    && seen[node].replace(value) != Some(value)
                {
                    visit(value, node);
                    if self.cfg.nodes[node].is_label {
                        stack.push(node - 1);
                    } else {
                        stack.extend(self.cfg.preds(node));
                    }
                }
            }
        }
    }
}
