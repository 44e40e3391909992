//! Control flow: labels and jumps, and blocks in every shape. Each cycle counts down, so all of
//! it ends.

use sidexit_ir::{BlockId, Const, Descr, Edge, LabelId, Opcode, Operand, Type, Value};

use super::guards::Purpose;
use super::plan::Shape;
use super::writer::{Var, Writer};

/// A block, and what its parameters take.
#[derive(Clone, Debug)]
pub(super) struct Target {
    block: BlockId,
    params: Vec<Shape>,
}

#[derive(Clone, Debug)]
pub(super) struct OpenLoop {
    /// The header and the count to give it, if the header itself tests the count.
    again: Option<(Target, Operand)>,
    exit: Target,
}

impl Writer<'_, '_, '_> {
    /// Writes a whole unit of about `ops` ops.
    pub fn unit(&mut self, ops: usize) {
        // Statements run over a little.
        self.builder.unit_mut().ops.reserve(ops + 16);
        let labels =
            if self.fuel.is_some() { self.choose.pick(&[0, 0, 0, 1, 1, 1, 1, 2]) } else { 0 };
        let ops = ops.saturating_sub(2 + 2 * labels);
        // The arguments of the last label.
        let mut own = None;
        for _ in 0..labels {
            let share = self.choose.below(ops / 3 + 1);
            self.statements(share);
            if self.plan.guards.contains(&Opcode::GuardNotInvalidated) && self.choose.chance(30) {
                self.guard(Opcode::GuardNotInvalidated, &[], Purpose::Protects);
            }
            own = Some(self.label());
        }
        let left = ops.saturating_sub(self.op_count());
        self.statements(left);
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
        for var in std::mem::take(&mut self.scope).into_iter().rev().take(40) {
            if !matches!(var.shape, Shape::Address { .. })
                && kept.iter().all(|kept| kept.value != var.value)
                && (!var.consumed || self.choose.chance(70))
            {
                kept.push(Var::new(var.value, self.passable(var.shape)));
            }
        }
        self.choose.shuffle(&mut kept);
        let id = LabelId(self.catalog.labels.len() as u32);
        let values: Vec<Value> = kept.iter().map(|var| var.value).collect();
        let shapes = kept.iter().map(|var| var.shape).collect();
        self.scope = kept;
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
        let keep_rate = self.choose.pick(&[20, 50, 90]);
        for _ in 0..self.choose.pick(&[0, 1, shapes.len(), 3 * shapes.len()]) {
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
    fn target(&mut self, most: usize) -> Target {
        let mut params = Vec::new();
        for _ in 0..self.choose.between(0, most) {
            let like = self.choose.sometimes_among(80, self.scope.iter().rev().take(12)).copied();
            let number = Shape::Number(self.plan.value_type(self.choose));
            params.push(like.map_or(number, |var| self.passable(var.shape)));
        }
        Target { block: self.builder.new_block(), params }
    }

    fn edge(&mut self, target: &Target) -> Edge {
        Edge::new(target.block, self.passed(&target.params, None))
    }

    /// An edge to a block whose first parameter is a count.
    fn counted_edge(&mut self, target: &Target, count: Operand, present: Option<&[Value]>) -> Edge {
        Edge::new(target.block, [count].into_iter().chain(self.passed(&target.params, present)))
    }

    /// Starts `target`, with the first `scope` values still in scope, and gives its parameters.
    fn start(&mut self, target: &Target, scope: usize, count: Option<Type>) -> Vec<Value> {
        self.scope.truncate(scope);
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
        let ops = self.choose.between(room.min(6) / 2, room.min(40));
        self.depth += 1;
        let loops = self.choose.chance(self.plan.loop_rate);
        match self.choose.below(10) {
            _ if loops && self.open_loops.len() < 2 => self.counted_loop(room.min(40)),
            _ if loops => self.leave_early(),
            0..=2 if !self.open_loops.is_empty() => self.leave_early(),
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
            if switches { self.switch_keys() } else { (self.condition(), vec![0]) };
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
            self.statements(ops.saturating_sub(3) / arms.len());
            if position > 0 && self.choose.chance(6) {
                self.finish();
            } else {
                let edge = self.edge(&join);
                self.builder.goto(edge);
            }
        }
        self.start(&join, scope, None);
    }

    /// A value to switch on, and keys in clusters, of which one lies about where the value does.
    fn switch_keys(&mut self) -> (Operand, Vec<i64>) {
        let of_palette = if self.wants_tree() {
            self.palette().such_as(self.choose, Type::is_int)
        } else {
            None
        };
        let ty = of_palette.unwrap_or_else(|| self.integer_type());
        let mut tested = self.operand(Shape::Number(ty));
        let mut base = 0;
        if self.choose.chance(80) {
            tested = self.with_constant(Opcode::IntAnd, tested, 7);
        }
        if self.choose.chance(50) {
            base = self.choose.integer(ty);
            tested = self.with_constant(Opcode::IntAdd, tested, base);
        }
        let density = self.choose.pick(&[25, 60, 90]);
        let mut keys: Vec<i64> = (0..8)
            .filter(|_| self.choose.chance(density))
            .map(|offset| base.wrapping_add(offset))
            .collect();
        for _ in 0..self.choose.pick(&[0, 0, 1, 3, 6]) {
            keys.push(self.choose.integer(ty));
        }
        keys.push(base.wrapping_add(1));
        for key in &mut keys {
            *key = Const::new(ty, *key as u64).signed();
        }
        keys.sort_unstable();
        keys.dedup();
        self.choose.shuffle(&mut keys);
        (tested, keys)
    }

    /// `break` or `continue`, for any of the loops around.
    fn leave_early(&mut self) {
        let condition = self.condition();
        let level = self.choose.below(self.open_loops.len());
        self.catalog.leaves_a_nest |= level + 1 < self.open_loops.len();
        let around = self.open_loops[level].clone();
        let away = match around.again.filter(|_| self.choose.chance(60)) {
            Some((header, count)) => self.counted_edge(&header, count, None),
            None => self.edge(&around.exit),
        };
        let on = self.target(0);
        self.branch_either_way(condition, away, Edge::new(on.block, []), false);
        self.start(&on, self.scope.len(), None);
    }

    /// With `exact`, `yes` is taken just when the condition holds, in one spelling or another.
    fn branch_either_way(&mut self, condition: Operand, yes: Edge, no: Edge, exact: bool) {
        if !self.choose.chance(30) {
            return self.builder.branch(condition, yes, no);
        }
        let condition =
            if exact { self.builder.op(Opcode::IntIsZero, &[condition]).into() } else { condition };
        self.builder.branch(condition, no, yes);
    }

    /// Branches to `more` while `count` is above zero.
    fn branch_on_count(&mut self, count: Operand, more: Edge, exit: &Target) {
        let condition = self.with_constant(Opcode::IntGt, count, 0);
        let done = self.edge(exit);
        self.branch_either_way(condition, more, done, true);
    }

    fn trip_count(&mut self) -> Operand {
        Const::new(self.integer_type(), self.choose.between(1, 3) as u64).into()
    }

    fn counted_loop(&mut self, ops: usize) {
        let header = self.target(4);
        let exit = self.target(3);
        let trips = self.trip_count();
        let entry = self.counted_edge(&header, trips, None);
        self.builder.goto(entry);
        let params = self.start(&header, self.scope.len(), Some(trips.ty()));
        let left = self.with_constant(Opcode::IntSub, params[0].into(), 1);
        let scope = self.scope.len();
        let tests_first = self.choose.chance(65);
        if tests_first {
            let body = self.target(0);
            self.branch_on_count(params[0].into(), Edge::new(body.block, []), &exit);
            self.start(&body, scope, None);
        }
        self.open_loops.push(OpenLoop {
            again: tests_first.then(|| (header.clone(), left)),
            exit: exit.clone(),
        });
        self.loop_body(ops.saturating_sub(4));
        self.open_loops.pop();
        let again = self.counted_edge(&header, left, Some(&params[1..]));
        if tests_first {
            self.builder.goto(again);
        } else {
            self.branch_on_count(left, again, &exit);
        }
        self.start(&exit, scope, None);
    }

    /// Left to `control_rate`, a nest with an edge across its levels would need three lucky draws.
    fn loop_body(&mut self, ops: usize) {
        let end = self.op_count() + ops;
        let lead = self.choose.below(ops / 2 + 1);
        self.statements(lead);
        let room = end.saturating_sub(self.op_count());
        match self.open_loops.len() {
            1 if room >= 6 && self.choose.chance(30) => self.counted_loop(room),
            2.. if self.choose.chance(50) => self.leave_early(),
            _ => {}
        }
        let room = end.saturating_sub(self.op_count());
        self.statements(room);
    }

    /// Two blocks that lead to each other and can each be entered first: an irreducible graph.
    fn two_entry_cycle(&mut self, ops: usize) {
        let condition = self.condition();
        let trips = self.trip_count();
        let halves = [self.target(3), self.target(3)];
        let exit = self.target(3);
        let scope = self.scope.len();
        let [yes, no] = [0, 1].map(|half| self.counted_edge(&halves[half], trips, None));
        self.builder.branch(condition, yes, no);
        for half in 0..2 {
            let count = self.start(&halves[half], scope, Some(trips.ty()))[0];
            self.open_loops.push(OpenLoop { again: None, exit: exit.clone() });
            self.statements(ops.saturating_sub(6) / 2);
            self.open_loops.pop();
            let left = self.with_constant(Opcode::IntSub, count.into(), 1);
            let onward = self.counted_edge(&halves[1 - half], left, None);
            self.branch_on_count(count.into(), onward, &exit);
        }
        self.start(&exit, scope, None);
    }
}
