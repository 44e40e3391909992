//! Copies the graph from an entry block on, peeling the loops around that block.
//!
//! Number those loops from 0, innermost first. Copy `n` of the graph finishes the iteration of
//! loop `n` that is under way, and holds the loops inside it whole. Control moves to copy `n + 1`
//! when it reaches the header of loop `n` or leaves that loop. So each loop is entered only at
//! its header. A value that has several definitions after copying travels as a block parameter
//! wherever it is live; [`fold`](super::fold()) removes the parameters that merge nothing.

use rustc_hash::FxHashMap;

use crate::faults::{Fault, planted};
use crate::ir::cfg::{Cfg, NodeId};
use crate::ir::{BlockId, Const, Descr, Edge, Op, Opcode, Operand, Type, Unit, Value};
use sidexit_ir::entrance::{EntryValue, MAX_CARRIED};
use sidexit_ir::liveness::{Liveness, copied_succs};

/// The loops around the entry.
#[derive(Debug)]
struct Nest {
    headers: Vec<NodeId>,
    /// For each node, the innermost of the loops that holds it, or their count.
    innermost: Vec<usize>,
}

impl Nest {
    fn around(unit: &Unit, cfg: &Cfg, entry: NodeId, carrying_costs: &[usize]) -> Nest {
        let mut nest = Nest { headers: Vec::new(), innermost: vec![usize::MAX; cfg.nodes.len()] };
        let mut seen = vec![usize::MAX; cfg.nodes.len()];
        let mut copied_ops = unit.ops.len();
        let mut carried = 0;
        let dominators = std::iter::successors(cfg.nodes[entry].idom, |&node| cfg.nodes[node].idom);
        for header in dominators.filter(|&node| !cfg.nodes[node].is_label) {
            let mut stack: Vec<NodeId> = cfg
                .preds(header)
                .iter()
                .copied()
                .filter(|&pred| cfg.dominates(header, pred))
                .collect();
            let mut body = vec![header];
            seen[header] = header;
            while let Some(node) = stack.pop() {
                if std::mem::replace(&mut seen[node], header) != header {
                    body.push(node);
                    stack.extend(cfg.preds(node));
                }
            }
            if seen[entry] != header {
                continue;
            }
            copied_ops += body.iter().map(|&node| cfg.nodes[node].ops.len() + 1).sum::<usize>();
            carried += body.iter().map(|&node| carrying_costs[node]).sum::<usize>();
            // Loops left unpeeled get a second entry, which costs speed and nothing else.
            if copied_ops > Unit::MAX_OPS / 2 || carried > MAX_CARRIED {
                break;
            }
            for &node in &body {
                nest.innermost[node] = nest.innermost[node].min(nest.headers.len());
            }
            nest.headers.push(header);
        }
        for innermost in &mut nest.innermost {
            *innermost = nest.headers.len().min(*innermost);
        }
        nest
    }

    /// The copy that an edge from copy `from` to `target` leads to.
    fn copy_for(&self, from: usize, target: NodeId) -> usize {
        let innermost = self.innermost[target];
        from.max(innermost + usize::from(self.headers.get(innermost) == Some(&target)))
    }
}

/// A block to copy, with the edge that first led to it.
struct Queued {
    node: NodeId,
    copy: usize,
    from_copy: usize,
    args: Vec<Operand>,
}

struct Copier<'a> {
    source: &'a Unit,
    cfg: &'a Cfg,
    nest: Nest,

    /// For each node, the values that it takes as extra parameters.
    carried: Vec<Vec<Value>>,
    /// What stands for each source value in the block being copied.
    current: Vec<Option<Operand>>,
    blocks: FxHashMap<(NodeId, usize), BlockId>,
    queue: Vec<Queued>,
    unit: Unit,
}

pub(super) fn enter_at(
    source: &Unit,
    cfg: &Cfg,
    entry: NodeId,
    liveness: &Liveness<'_>,
    values: &[EntryValue],
) -> Unit {
    let nest = Nest::around(source, cfg, entry, &liveness.carrying_costs(source));
    let mut has_several_definitions: Vec<bool> =
        liveness.homes.iter().map(|&home| nest.innermost[home] < nest.headers.len()).collect();
    for value in &liveness.at_entry {
        has_several_definitions[value.index()] = true;
    }
    let is_carried = |value: Value| {
        has_several_definitions[value.index()] && liveness.reached[liveness.homes[value.index()]]
    };
    let mut carried = vec![Vec::new(); cfg.nodes.len()];
    liveness.for_each_live_in(is_carried, |value, node| carried[node].push(value));

    let mut unit = Unit::default();
    unit.line = source.line;
    unit.ops.reserve(2 * source.ops.len());
    let current = vec![None; source.value_count()];
    let mut copier = Copier {
        source,
        cfg,
        nest,
        carried,
        current,
        blocks: FxHashMap::default(),
        queue: Vec::new(),
        unit,
    };
    for &(value, fixed) in values {
        let home = liveness.homes[value.index()];
        let is_redefined = liveness.reached[home];
        let operand = copier.entry_operand(value, fixed, is_redefined);
        let needed = !is_redefined || is_carried(value) || home == entry;
        copier.current[value.index()] = needed.then_some(operand);
    }
    let args: Vec<Operand> =
        cfg.params(source, entry).map(|param| copier.translate(param.into())).collect();
    let edge = copier.edge(0, entry, args);
    copier.unit.ops.push(Op::new(Opcode::Goto, None, &[], Descr::Edges(vec![edge])));
    // Breadth first, so that a definition is copied before the blocks that it dominates.
    let mut next = 0;
    while let Some(&Queued { node, copy, .. }) = copier.queue.get(next) {
        copier.copy_block(BlockId(next as u32), node, copy);
        next += 1;
    }
    copier.unit
}

impl Copier<'_> {
    fn entry_operand(&mut self, value: Value, fixed: Option<Operand>, redefined: bool) -> Operand {
        let operand = fixed.unwrap_or_else(|| {
            let input = self.unit.new_value(value.ty());
            self.unit.inputs.push(input);
            input.into()
        });
        if planted(Fault::OsrSkipsDefinition) && !redefined && self.only_fail_args_use(value) {
            return Const::new(value.ty(), 0).into();
        }
        match operand {
            Operand::Const(fixed) if planted(Fault::OsrNarrowEntry) && fixed.ty == Type::I32 => {
                Const { bits: fixed.signed() as u64, ..fixed }.into()
            }
            _ => operand,
        }
    }

    fn only_fail_args_use(&self, value: Value) -> bool {
        let mut uses = 0;
        let mut in_fail_args = 0;
        for op in &self.source.ops {
            op.for_each_use(|operand| uses += usize::from(operand == value.into()));
            if op.opcode != Opcode::Finish {
                in_fail_args +=
                    op.exit_args().iter().filter(|&&arg| arg == Some(value.into())).count();
            }
        }
        uses == in_fail_args
    }

    fn translate(&self, operand: Operand) -> Operand {
        operand.value().map_or(operand, |value| {
            self.current[value.index()].expect("a live value has been carried here")
        })
    }

    fn define(&mut self, value: Value) -> Value {
        let copy = self.unit.new_value(value.ty());
        self.current[value.index()] = Some(copy.into());
        copy
    }

    fn edge(&mut self, from: usize, target: NodeId, mut args: Vec<Operand>) -> Edge {
        args.extend(self.carried[target].iter().map(|&value| self.translate(value.into())));
        let copy = self.nest.copy_for(from, target);
        let block = *self.blocks.entry((target, copy)).or_insert_with(|| {
            self.queue.push(Queued { node: target, copy, from_copy: from, args: args.clone() });
            BlockId(self.queue.len() as u32 - 1)
        });
        let first = &self.queue[block.index()];
        let joins_copies = from < copy && from != first.from_copy;
        if planted(Fault::OsrMissingPhi) && joins_copies && self.nest.headers.contains(&target) {
            args.clone_from(&first.args);
        }
        Edge::new(block, args)
    }

    fn copy_block(&mut self, block: BlockId, node: NodeId, copy: usize) {
        let (header, body) = self.source.ops[self.cfg.nodes[node].ops.clone()]
            .split_first()
            .expect("a block has a header");
        let carried = std::mem::take(&mut self.carried[node]);
        let args: Vec<Operand> = header
            .defs()
            .chain(carried.iter().copied())
            .map(|param| self.define(param).into())
            .collect();
        self.carried[node] = carried;
        self.unit
            .ops
            .push(Op::new(Opcode::Block, None, &args, Descr::Block(block)).on_line(header.line));
        let succs = copied_succs(self.source, self.cfg, node);
        for op in body {
            let mut op = op.clone();
            op.for_each_use_mut(|operand| *operand = self.translate(*operand));
            op.result = op.result.map(|result| self.define(result));
            for (edge, &target) in op.edges_mut().iter_mut().zip(succs) {
                let copied = self.edge(copy, target, std::mem::take(&mut edge.args));
                edge.block = copied.block;
                edge.args = copied.args;
            }
            self.unit.ops.push(op);
        }
        // A label is an ordinary block in the copy.
        if self.cfg.nodes.get(node + 1).is_some_and(|next| next.is_label) {
            let edge = self.edge(copy, node + 1, Vec::new());
            self.unit.ops.push(
                Op::new(Opcode::Goto, None, &[], Descr::Edges(vec![edge])).on_line(header.line),
            );
        }
    }
}
