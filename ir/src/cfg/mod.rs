//! The control-flow graph of a unit: blocks, edges, order and dominance.
//!
//! A `label` starts a block of its own, which the ops before it fall into. Any unit may jump
//! there, so for dominance each label hangs from a virtual root, as the entry does.

mod dominators;

use std::ops::Range;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use crate::{BlockId, Descr, Effect, IrError, LabelId, Opcode, Unit, Value};

/// A position in [`Cfg::nodes`]. The entry is 0.
pub type NodeId = usize;

#[derive(Clone, Debug, Default)]
pub struct Node {
    pub ops: Range<usize>,
    pub is_label: bool,
    pub reachable: bool,
    /// `None` when only the virtual root dominates the node.
    pub idom: Option<NodeId>,
    /// The topmost dominator. If that is a label, its arguments are all that is in scope.
    pub region: NodeId,
    /// Preorder numbers of the node's subtree in the dominator tree.
    pub dominated: Range<u32>,
    succs: Range<usize>,
    preds: Range<usize>,
}

#[derive(Debug, Default)]
pub struct Cfg {
    pub nodes: Vec<Node>,
    /// The reachable nodes in reverse postorder, as close to the order of the text as that allows.
    pub order: Vec<NodeId>,
    succs: Vec<NodeId>,
    preds: Vec<NodeId>,
    blocks: FxHashMap<BlockId, NodeId>,
    labels: FxHashMap<LabelId, NodeId>,
    dominators: dominators::Workspace,
    stack: Vec<(NodeId, bool)>,
}

impl Cfg {
    pub fn of(unit: &Unit) -> Result<Cfg, IrError> {
        let mut cfg = Cfg::default();
        cfg.compute(unit)?;
        Ok(cfg)
    }

    /// Builds the graph, leaving out the edges of blocks that nothing reaches.
    pub fn compute(&mut self, unit: &Unit) -> Result<(), IrError> {
        self.split(unit)?;
        self.link(unit)?;
        self.sort();
        self.collect_preds();
        let mut workspace = std::mem::take(&mut self.dominators);
        workspace.compute(self);
        self.dominators = workspace;
        Ok(())
    }

    pub fn succs(&self, node: NodeId) -> &[NodeId] {
        &self.succs[self.nodes[node].succs.clone()]
    }

    pub fn preds(&self, node: NodeId) -> &[NodeId] {
        &self.preds[self.nodes[node].preds.clone()]
    }

    pub fn block(&self, id: BlockId) -> Option<NodeId> {
        self.blocks.get(&id).copied()
    }

    pub fn label(&self, id: LabelId) -> Option<NodeId> {
        self.labels.get(&id).copied()
    }

    pub fn dominates(&self, above: NodeId, below: NodeId) -> bool {
        self.nodes[above].dominated.contains(&self.nodes[below].dominated.start)
    }

    /// The entry's inputs, a block's parameters or a label's arguments.
    pub fn params<'a>(
        &self,
        unit: &'a Unit,
        node: NodeId,
    ) -> impl Iterator<Item = Value> + use<'a> {
        let (inputs, args): (&[Value], &[_]) = if node == 0 {
            (&unit.inputs, &[])
        } else {
            (&[], &unit.ops[self.nodes[node].ops.start].args)
        };
        inputs.iter().copied().chain(args.iter().filter_map(|arg| arg.value()))
    }

    fn split(&mut self, unit: &Unit) -> Result<(), IrError> {
        self.nodes.clear();
        self.blocks.clear();
        self.labels.clear();
        self.nodes.push(Node::default());
        let mut ended = false;
        for (at, op) in unit.ops.iter().enumerate() {
            match (op.opcode == Opcode::Block, ended) {
                (true, false) => {
                    return Err(IrError::at(unit, at, "a block must come after a terminator"));
                }
                (false, true) => {
                    return Err(IrError::at(unit, at, "only a block may come after a terminator"));
                }
                _ => ended = op.opcode.effect() == Effect::Terminator,
            }
            if op.opcode.effect() == Effect::Header {
                let node = self.nodes.len();
                let repeated = match op.descr {
                    Descr::Block(id) => self
                        .blocks
                        .insert(id, node)
                        .map(|_| format!("block {}", unit.block_name(id))),
                    Descr::Label(id) => self.labels.insert(id, node).map(|_| "this label".into()),
                    _ => return Err(IrError::at(unit, at, "a block or a label needs a name")),
                };
                if let Some(what) = repeated {
                    return Err(IrError::at(unit, at, format!("{what} is defined twice")));
                }
                self.nodes.push(Node {
                    ops: at..at,
                    is_label: op.opcode == Opcode::Label,
                    ..Node::default()
                });
            }
            self.nodes.last_mut().expect("the entry is there").ops.end = at + 1;
        }
        if ended {
            return Ok(());
        }
        let line = unit.ops.last().map_or(unit.line, |op| op.line);
        Err(IrError::on_line(line, "the unit ends without a jump, finish, goto, branch or switch"))
    }

    fn link(&mut self, unit: &Unit) -> Result<(), IrError> {
        self.succs.clear();
        for node in 0..self.nodes.len() {
            let first = self.succs.len();
            if self.nodes.get(node + 1).is_some_and(|next| next.is_label) {
                self.succs.push(node + 1);
            } else {
                let at = self.nodes[node].ops.end - 1;
                if let Descr::Label(id) = unit.ops[at].descr {
                    self.succs.extend(self.labels.get(&id));
                }
                for edge in unit.ops[at].edges() {
                    let unknown = || {
                        let name = unit.block_name(edge.block);
                        IrError {
                            token: Some(name.clone()),
                            ..IrError::at(unit, at, format!("no block is named {name}"))
                        }
                    };
                    self.succs.push(self.block(edge.block).ok_or_else(unknown)?);
                }
            }
            self.nodes[node].succs = first..self.succs.len();
        }
        Ok(())
    }

    fn sort(&mut self) {
        self.order.clear();
        for root in 0..self.nodes.len() {
            if self.nodes[root].reachable || (root != 0 && !self.nodes[root].is_label) {
                continue;
            }
            let first = self.order.len();
            self.stack.push((root, false));
            while let Some((node, finished)) = self.stack.pop() {
                if finished {
                    self.order.push(node);
                } else if !std::mem::replace(&mut self.nodes[node].reachable, true) {
                    self.stack.push((node, true));
                    let pushed = self.stack.len();
                    self.stack.extend(
                        self.succs[self.nodes[node].succs.clone()]
                            .iter()
                            .map(|&succ| (succ, false)),
                    );
                    // The successor that is visited last comes first in reverse postorder.
                    self.stack[pushed..].sort_unstable();
                }
            }
            self.order[first..].reverse();
        }
    }

    fn collect_preds(&mut self) {
        for &node in &self.order {
            for edge in self.nodes[node].succs.clone() {
                self.nodes[self.succs[edge]].preds.end += 1;
            }
        }
        let mut total = 0;
        for node in &mut self.nodes {
            let count = node.preds.end;
            node.preds = total..total;
            total += count;
        }
        self.preds.clear();
        self.preds.resize(total, 0);
        for &node in &self.order {
            for edge in self.nodes[node].succs.clone() {
                let preds = &mut self.nodes[self.succs[edge]].preds;
                self.preds[preds.end] = node;
                preds.end += 1;
            }
        }
    }

    /// Checks the predecessor lists against the edges.
    pub(super) fn check_edges(&self, unit: &Unit) -> Result<(), IrError> {
        let at =
            |node: NodeId, cause: &str| Err(IrError::at(unit, self.nodes[node].ops.start, cause));
        if !self.preds(0).is_empty() {
            return at(0, "the entry has a predecessor");
        }
        if self.nodes.len() == 1 {
            return Ok(());
        }
        let [mut edges, mut listed]: [SmallVec<[(NodeId, NodeId); 32]>; 2] = Default::default();
        for &node in &self.order {
            if self.preds(node).iter().any(|&pred| !self.nodes[pred].reachable) {
                return at(node, "a reachable block has a predecessor that nothing reaches");
            }
            edges.extend(self.succs(node).iter().map(|&succ| (succ, node)));
            listed.extend(self.preds(node).iter().map(|&pred| (node, pred)));
        }
        edges.sort_unstable();
        listed.sort_unstable();
        let differing = (0..edges.len().max(listed.len())).find(|&k| edges.get(k) != listed.get(k));
        match differing.and_then(|k| edges.get(k).into_iter().chain(listed.get(k)).min()) {
            Some(&(node, _)) => {
                at(node, "the block's predecessors differ from the edges that lead to it")
            }
            None => Ok(()),
        }
    }
}

impl Unit {
    /// Removes the blocks that nothing reaches. One that holds a label keeps its header.
    pub fn drop_unreachable_blocks(&mut self) -> Result<(), IrError> {
        let cfg = Cfg::of(self)?;
        let mut keep = vec![true; self.ops.len()];
        for (index, node) in cfg.nodes.iter().enumerate().filter(|(_, node)| !node.reachable) {
            keep[node.ops.clone()].fill(false);
            keep[node.ops.start] = cfg.nodes.get(index + 1).is_some_and(|next| next.is_label);
        }
        let mut keep = keep.into_iter();
        self.ops.retain(|_| keep.next() == Some(true));
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::case::{Case, Step};

    /// Nodes: the entry, `a`, `dead` and `join`.
    fn error_after(corrupt: impl FnOnce(&mut Cfg)) -> String {
        let text = "loop f [i0]\nbranch i0 ? a() : join()\nblock a()\ngoto join()\n\
                    block dead()\ngoto join()\nblock join()\nfinish()";
        let case = Case::parse(text).unwrap();
        let Step::Loop { unit, .. } = &case.steps[0] else { panic!("not a loop") };
        let mut cfg = Cfg::of(unit).unwrap();
        assert_eq!(cfg.preds(3), [0, 1]);
        corrupt(&mut cfg);
        cfg.check_edges(unit).unwrap_err().to_string()
    }

    #[test]
    fn the_entry_may_have_no_predecessor() {
        assert_eq!(
            error_after(|cfg| cfg.nodes[0].preds = 0..1),
            "line 2: the entry has a predecessor"
        );
    }

    #[test]
    fn an_edge_must_be_in_its_targets_list() {
        let expected = "line 7: the block's predecessors differ from the edges that lead to it";
        assert_eq!(error_after(|cfg| cfg.nodes[3].preds.end -= 1), expected);
    }

    #[test]
    fn a_predecessor_must_have_the_edge() {
        let expected = "line 3: the block's predecessors differ from the edges that lead to it";
        assert_eq!(error_after(|cfg| cfg.preds[cfg.nodes[1].preds.start] = 3), expected);
    }

    #[test]
    fn a_dead_block_may_not_stay_a_predecessor() {
        let expected = "line 7: a reachable block has a predecessor that nothing reaches";
        assert_eq!(error_after(|cfg| cfg.preds[cfg.nodes[3].preds.start] = 2), expected);
    }
}
