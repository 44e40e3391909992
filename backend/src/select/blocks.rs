//! Selects blocks, edges, jumps and finishes.

use rustc_hash::FxHashMap;

use super::builder::NodeStart;
use super::{Arrival, Isa, Kind, Place, Selector, Source};
use crate::context;
use crate::faults::{Fault, planted};
use crate::ir::cfg::NodeId;
use crate::ir::{Descr, Effect, Item, Op, Opcode, Operand, Type};
use crate::mir::{Block, Location, Policy, Role, VReg};

impl<I: Isa> Selector<'_, I> {
    pub(super) fn select_blocks(&mut self) {
        self.lay_out();
        let inputs = self.bridge_inputs();
        let mut region = 0;
        for &node in self.cfg.order.iter().rev() {
            if region != self.cfg.nodes[node].region {
                region = self.cfg.nodes[node].region;
                self.enter_region(region);
            }
            self.node = node;
            self.select_node(&inputs);
        }
        let code = &mut self.out.code;
        code.insts.reverse();
        self.out.kinds.reverse();
        let total = code.insts.len();
        for block in &mut code.blocks {
            block.insts = total - block.insts.end..total - block.insts.start;
        }
    }

    /// Whether the edge needs a block of its own to hold its moves.
    fn is_split(&self, node: NodeId, target: NodeId) -> bool {
        self.cfg.succs(node).len() > 1
            && (self.cfg.preds(target).len() > 1
                || self.cfg.params(self.unit, target).next().is_some())
    }

    /// Makes a block for each node, followed by one for each of its split edges.
    fn lay_out(&mut self) {
        let cfg = self.cfg;
        self.out.workspace.nodes.clear();
        self.out.workspace.nodes.resize(cfg.nodes.len(), NodeStart::default());
        let mut count = 0;
        for &node in &cfg.order {
            self.out.workspace.nodes[node] =
                NodeStart { block: count, first_param: self.out.code.vregs.len() as u32 };
            count +=
                1 + cfg.succs(node).iter().filter(|&&target| self.is_split(node, target)).count();
            if cfg.nodes[node].is_label {
                for param in cfg.params(self.unit, node) {
                    self.new_vreg(param.ty());
                }
            }
        }

        self.out.code.succs.clear();
        for &node in &cfg.order {
            let block = self.out.code.blocks.len();
            let first = self.out.code.succs.len();
            let info = &cfg.nodes[node];
            let mut split = 0;
            for &target in cfg.succs(node) {
                split += usize::from(self.is_split(node, target));
                let succ = if self.is_split(node, target) {
                    block + split
                } else {
                    self.out.workspace.nodes[target].block
                };
                self.out.code.succs.push(succ);
            }
            let template = Block { dominated: info.dominated.clone(), ..Block::default() };
            let succs = first..self.out.code.succs.len();
            self.out.code.blocks.push(Block {
                is_label: info.is_label,
                succs,
                ops: info.ops.clone(),
                ..template.clone()
            });
            for &target in cfg.succs(node) {
                if self.is_split(node, target) {
                    let code = &mut self.out.code;
                    code.blocks.push(Block {
                        succs: code.succs.len()..code.succs.len() + 1,
                        ..template.clone()
                    });
                    code.succs.push(self.out.workspace.nodes[target].block);
                }
            }
        }
    }

    /// Ties a bridge's inputs to the guard's locations. Constants and repeats need none of their
    /// own.
    fn bridge_inputs(&mut self) -> Vec<(VReg, Location)> {
        let mut inputs = Vec::new();
        let mut first_at = FxHashMap::default();
        let arrivals = self.around.arrivals.unwrap_or_default();
        for (input, &arrival) in self.unit.inputs.iter().zip(arrivals) {
            let own = VReg(input.index() as u32);
            self.out.workspace.sources[input.index()] = match arrival {
                Arrival::Const(constant) => Source::Const(constant),
                Arrival::At(location) => {
                    Source::VReg(*first_at.entry(location).or_insert_with(|| {
                        inputs.push((own, location));
                        own
                    }))
                }
            };
        }
        inputs
    }

    /// Below a label, its arguments stand for its parameters.
    fn enter_region(&mut self, region: NodeId) {
        let work = &mut self.out.workspace;
        for (value, source) in work.shadowed.drain(..) {
            work.sources[value.index()] = source;
        }
        if self.cfg.nodes[region].is_label {
            for (value, vreg) in
                self.cfg.params(self.unit, region).zip(work.nodes[region].first_param..)
            {
                work.shadowed.push((value, work.sources[value.index()]));
                work.sources[value.index()] = Source::VReg(VReg(vreg));
            }
        }
    }

    /// Runs `select`, which emits forwards, within a walk that goes backwards.
    fn backwards(&mut self, select: impl FnOnce(&mut Self)) {
        let first = self.out.kinds.len();
        select(self);
        self.out.kinds[first..].reverse();
        self.out.code.insts[first..].reverse();
    }

    fn select_node(&mut self, bridge_inputs: &[(VReg, Location)]) {
        let unit = self.unit;
        let cfg = self.cfg;
        let node = self.node;
        let ops = cfg.nodes[node].ops.clone();
        let block = self.out.workspace.nodes[node].block;
        let falls_into_label = cfg.nodes.get(node + 1).is_some_and(|next| next.is_label);
        self.at = ops.end - usize::from(!falls_into_label);
        self.select_split_edges(block);

        let first = self.out.kinds.len();
        if falls_into_label {
            self.goto(&unit.ops[ops.end].args);
        }
        for at in ops.clone().rev() {
            self.at = at;
            let op = &unit.ops[at];
            let removable = matches!(op.opcode.effect(), Effect::Pure | Effect::Read);
            if !removable || self.lives_on(Source::VReg(self.result(op))) {
                self.backwards(|selector| selector.select_op(op));
            }
        }
        self.at = ops.start;
        self.backwards(|selector| selector.select_params(bridge_inputs));
        self.out.code.blocks[block].insts = first..self.out.kinds.len();
    }

    fn select_split_edges(&mut self, block: usize) {
        let op = &self.unit.ops[self.at];
        let node = self.node;
        for (position, &target) in self.cfg.succs(node).iter().enumerate().rev() {
            if !self.is_split(node, target) {
                continue;
            }
            let swapped = planted(Fault::BranchSwapsBlockArgs) && self.rejoins_after_zero_test(op);
            let edge_block = self.out.code.succs(block)[position];
            let first = self.out.kinds.len();
            self.goto(&op.edges()[position ^ usize::from(swapped)].args);
            self.emit(Kind::Params);
            self.out.code.blocks[edge_block].insts = first..first + 2;
        }
    }

    /// Whether `op` branches on an `int_is_zero`, with both edges to one block.
    fn rejoins_after_zero_test(&mut self, op: &Op) -> bool {
        if op.opcode != Opcode::Branch || op.edges()[0].block != op.edges()[1].block {
            return false;
        }
        let [condition] = self.args(op);
        self.producer(condition).is_some_and(|producer| producer.opcode == Opcode::IntIsZero)
    }

    fn select_params(&mut self, bridge_inputs: &[(VReg, Location)]) {
        if self.node != 0 {
            for param in self.cfg.params(self.unit, self.node) {
                let Source::VReg(vreg) = self.out.workspace.sources[param.index()] else {
                    unreachable!("a parameter is no constant")
                };
                self.define(vreg, Policy::Any);
            }
            return self.emit(Kind::Params);
        }
        for &(vreg, location) in bridge_inputs {
            self.define(vreg, Policy::Fixed(location));
        }
        self.emit(Kind::Params);
        for (position, input) in self.unit.inputs.iter().enumerate() {
            let vreg = VReg(input.index() as u32);
            if self.around.arrivals.is_none() && self.lives_on(Source::VReg(vreg)) {
                let place = Place::in_context(context::argument(position));
                I::load(self, vreg, Item::holding(input.ty()), place);
            }
        }
    }

    pub(super) fn goto(&mut self, args: &[Operand]) {
        for &arg in args {
            let source = self.source(arg);
            self.read(source, Policy::Edge);
        }
        self.emit(Kind::Goto);
    }

    pub(super) fn jump(&mut self, op: &Op) {
        let Descr::Label(label) = op.descr else { unreachable!("a jump names a label") };
        if self.cfg.label(label).is_some() {
            return self.goto(&op.args);
        }
        for (&arg, &location) in op.args.iter().zip((self.around.label_locations)(label)) {
            let source = self.source(arg);
            match location {
                Location::None => self.operand(VReg::HOLE, Role::Use, Policy::Edge),
                _ => self.read(source, Policy::Fixed(location)),
            };
        }
        self.emit(Kind::Jump(label));
    }

    pub(super) fn finish(&mut self, op: &Op) {
        match *op.exit_args() {
            [] => {}
            [Some(value)] => {
                let mut source = self.source(value);
                if value.ty().is_float() {
                    let bits =
                        self.new_vreg(if value.ty() == Type::F32 { Type::I32 } else { Type::I64 });
                    self.copy(bits, source, Policy::Any);
                    source = Source::VReg(bits);
                }
                self.read(source, Policy::Fixed(Location::Reg(I::RESULT)));
            }
            _ => {
                self.fail_args(op);
                return self.emit(Kind::Finish);
            }
        }
        self.emit(Kind::Return);
    }
}
