//! Control flow: labels and jumps, blocks and their edges, and branches that meet again.

use sidexit_ir::{BlockId, Descr, Edge, Opcode, Operand, Type, Value};

use super::guards::Purpose;
use super::revisits::Visits;
use super::shape::Shape;
use super::theme::Size;
use super::writer::{Var, Writer};

/// A block, and what its parameters take.
#[derive(Clone, Debug)]
pub(super) struct Target {
    pub block: BlockId,
    pub params: Vec<Shape>,
}

impl Writer<'_, '_, '_> {
    /// Writes a whole unit of about `ops` ops.
    pub fn unit(&mut self, ops: usize) {
        // Statements run over a little.
        self.builder.unit_mut().ops.reserve(ops + 16);
        let labels = match self.plan.tails.sometimes(self.choose, Size::Labels, 50) {
            _ if self.fuel.is_none() => 0,
            Some(many) => many,
            None if self.catalog.is_chaining => 0,
            None => self.choose.pick(&[0, 0, 0, 1, 1, 1, 1, 2]),
        };
        let ops = ops.saturating_sub(2 + 2 * labels);
        // The arguments of the last label.
        let mut own = None;
        for _ in 0..labels {
            let share = self.choose.below(ops / labels.max(3) + 1);
            self.statements(share);
            if self.plan.mix.guards.contains(&Opcode::GuardNotInvalidated) && self.choose.chance(30)
            {
                self.guard(Opcode::GuardNotInvalidated, &[], Purpose::Protects);
            }
            own = Some(self.label());
        }
        let left = ops.saturating_sub(self.op_count());
        self.statements(left);
        if self.catalog.is_chaining {
            self.dead_end();
            return self.finish();
        }
        let jumps = self.fuel.is_some()
            && !self.catalog.labels.is_empty()
            && self.choose.chance(if own.is_some() { 92 } else { 65 });
        if !jumps {
            return self.finish();
        }
        let own = own.filter(|_| self.choose.chance(85));
        let position = if own.is_some() {
            self.catalog.labels.len() - 1
        } else {
            self.choose.below(self.catalog.labels.len())
        };
        let (label, shapes) = self.catalog.labels[position].clone();
        let mut args = self.passed(&shapes, own.as_deref());
        let fuel = self.burn_fuel(Purpose::Ends).expect("the unit has fuel");
        for (arg, shape) in args.iter_mut().zip(shapes) {
            if shape == Shape::Fuel {
                *arg = fuel;
            }
        }
        self.builder.jump(label, &args);
    }

    /// Writes a label that keeps most of the scope, and gives its arguments.
    fn label(&mut self) -> Vec<Value> {
        let mut kept = Vec::from_iter(self.fuel.map(|fuel| Var::new(fuel, Shape::Fuel)));
        let most = if self.plan.tails.has(Size::Inputs) { usize::MAX } else { 40 };
        for var in std::mem::take(&mut self.scope).into_iter().rev().take(most) {
            if !matches!(var.shape, Shape::Address { .. })
                && kept.iter().all(|kept| kept.value != var.value)
                && (!var.consumed || self.choose.chance(70))
            {
                kept.push(Var::new(var.value, self.passable(var.shape)));
            }
        }
        self.choose.shuffle(&mut kept);
        let id = self.catalog.new_label();
        let values: Vec<Value> = kept.iter().map(|var| var.value).collect();
        let shapes = kept.iter().map(|var| var.shape).collect();
        self.scope = kept;
        self.visits = Visits::default();
        self.builder.label(id, &values);
        self.catalog.labels.push((id, shapes));
        values
    }

    /// A shape that `shape` fits and that any other place can supply.
    fn passable(&self, shape: Shape) -> Shape {
        match shape {
            Shape::Object { class, nullable: false } if self.plan.fixed_of(class).is_some() => {
                shape
            }
            _ => shape.loosened(),
        }
    }

    /// Arguments for parameters of these shapes. Given the `present` ones, it often permutes those.
    fn passed(&mut self, shapes: &[Shape], present: Option<&[Value]>) -> Vec<Operand> {
        let Some(present) = present else {
            return shapes.iter().map(|&shape| self.argument(shape)).collect();
        };
        let mut present = present.to_vec();
        let keep_rate = self.choose.pick(&[20, 50, 90, 100]);
        for _ in 0..self.choose.pick(&[0, 0, 1, shapes.len(), 3 * shapes.len()]) {
            let a = self.choose.below(shapes.len());
            let b = self.choose.below(shapes.len());
            if a != b && shapes[a] == shapes[b] {
                present.swap(a, b);
            }
        }
        let mut args = Vec::with_capacity(shapes.len());
        for (&shape, kept) in shapes.iter().zip(present) {
            let keeps = self.choose.chance(keep_rate);
            args.push(if keeps { kept.into() } else { self.argument(shape) });
        }
        args
    }

    /// An argument for a parameter of a [passable](Self::passable) shape. Fuel is filled in later.
    fn argument(&mut self, shape: Shape) -> Operand {
        let plan = self.plan;
        match shape {
            Shape::Fuel => 0i64.into(),
            Shape::Object { class, nullable: false } => {
                match self.variable(|given| plan.fits(given, shape)) {
                    Some(var) => var.value.into(),
                    None => plan.fixed_of(class).expect("a passable class has a fixed object"),
                }
            }
            _ => self.existing(shape, 10),
        }
    }

    /// A new block whose parameters are like some of the values in scope.
    pub fn target(&mut self, most: usize) -> Target {
        let long =
            self.plan.tails.sometimes(self.choose, Size::Parameters, 50).filter(|_| most > 1);
        let mut params: Vec<Shape> = Vec::new();
        for _ in 0..long.unwrap_or_else(|| self.choose.between(0, most)) {
            let before =
                params.last().copied().filter(|_| self.choose.chance(self.plan.rates.uniformity));
            let like = self.choose.sometimes_among(80, self.scope.iter().rev().take(12)).copied();
            let number = Shape::Number(self.plan.value_type(self.choose));
            params.push(before.unwrap_or(like.map_or(number, |var| self.passable(var.shape))));
        }
        Target { block: self.builder.new_block(), params }
    }

    pub fn edge(&mut self, target: &Target) -> Edge {
        Edge::new(target.block, self.passed(&target.params, None))
    }

    /// An edge to a block whose first parameter is a count.
    pub fn counted_edge(
        &mut self,
        target: &Target,
        count: Operand,
        present: Option<&[Value]>,
    ) -> Edge {
        Edge::new(target.block, [count].into_iter().chain(self.passed(&target.params, present)))
    }

    /// Starts `target`, with the first `scope` values still in scope, and gives its parameters.
    pub fn start(&mut self, target: &Target, scope: usize, count: Option<Type>) -> Vec<Value> {
        self.scope.truncate(scope);
        self.visits = Visits::default();
        let shapes: Vec<Shape> =
            count.map(Shape::Number).into_iter().chain(target.params.iter().copied()).collect();
        let types: Vec<Type> = shapes.iter().map(|shape| shape.ty()).collect();
        let params = self.builder.block(target.block, &types);
        for (&param, shape) in params.iter().zip(shapes) {
            self.define(param, shape);
        }
        params
    }

    /// Writes one piece of control flow of up to about `room` ops.
    pub fn control(&mut self, room: usize) {
        // A long arm or body makes a long jump.
        let is_long = self.plan.tails.has(Size::Ops) && self.choose.chance(15);
        let is_deep = self.depth + 4 < self.plan.max_depth;
        let ops = match room {
            _ if is_deep => room,
            _ if is_long => self.choose.long_tail(room.max(2)),
            _ => self.choose.between(room.min(6) / 2, room.min(40)),
        };
        self.depth += 1;
        let loops = self.choose.chance(self.plan.rates.looping);
        match self.choose.below(10) {
            _ if loops && self.open_loops.len() < 2 => self.counted_loop(room.min(40).max(ops)),
            _ if loops => self.leave_early(),
            0..=2 if !self.open_loops.is_empty() => self.leave_early(),
            0..=5 if self.plan.tails.has(Size::SwitchKeys) => self.fork(ops, true),
            0..=3 => self.fork(ops, false),
            4 => self.fork(ops, true),
            5 if self.open_loops.len() < 3 => self.two_entry_cycle(ops),
            _ if self.open_loops.len() < 3 => self.counted_loop(ops),
            _ => self.leave_early(),
        }
        self.depth -= 1;
    }

    /// A branch or a switch whose edges meet again, some by way of a block and some directly.
    fn fork(&mut self, ops: usize, switches: bool) {
        let (tested, keys) =
            if switches { self.tested_and_keys() } else { (self.condition(), vec![0]) };
        let join = self.target(4);
        let scope = self.scope.len();
        let arm_count = self.choose.pick(&[0, 1, 1, 2, 2, 2]);
        let arms: Vec<Target> = (0..arm_count).map(|_| self.target(switches.into())).collect();
        let mut targets: Vec<&Target> = arms.iter().collect();
        targets.resize_with(keys.len() + 1, || {
            if switches {
                self.choose.among(arms.iter().chain([&join])).unwrap_or(&join)
            } else {
                &join
            }
        });
        self.choose.shuffle(&mut targets);
        let mut edges: Vec<Edge> = targets.into_iter().map(|target| self.edge(target)).collect();
        if switches {
            for (edge, key) in edges.iter_mut().zip(keys) {
                edge.key = Some(key);
            }
        }
        let opcode = if switches { Opcode::Switch } else { Opcode::Branch };
        self.builder.effect(opcode, &[tested], Descr::Edges(edges));
        for (position, arm) in arms.iter().enumerate() {
            self.start(arm, scope, None);
            let room = ops.saturating_sub(3);
            match position {
                _ if self.depth + 4 >= self.plan.max_depth || room < 4 => {
                    self.statements(room / arms.len())
                }
                0 => self.control(room),
                _ => self.statements(1),
            }
            if position > 0 && self.choose.chance(6) {
                self.finish();
            } else {
                let edge = self.edge(&join);
                self.builder.goto(edge);
            }
        }
        self.start(&join, scope, None);
    }

    /// A branch whose arms each give a value of this shape, which comes into scope where they meet.
    pub fn diamond(
        &mut self,
        condition: Operand,
        shape: Shape,
        mut arm: impl FnMut(&mut Self) -> Operand,
    ) {
        let join = Target { block: self.builder.new_block(), params: vec![shape] };
        let arms = [(); 2].map(|()| self.target(0));
        let scope = self.scope.len();
        self.builder.branch(condition, Edge::new(arms[0].block, []), Edge::new(arms[1].block, []));
        for target in &arms {
            self.start(target, scope, None);
            let value = arm(self);
            self.builder.goto(Edge::new(join.block, [value]));
        }
        self.start(&join, scope, None);
    }

    /// With `exact`, `yes` is taken just when the condition holds, in one spelling or another.
    pub fn branch_either_way(&mut self, condition: Operand, yes: Edge, no: Edge, exact: bool) {
        if !self.choose.chance(30) {
            return self.builder.branch(condition, yes, no);
        }
        let condition =
            if exact { self.builder.op(Opcode::IntIsZero, &[condition]).into() } else { condition };
        self.builder.branch(condition, no, yes);
    }
}
