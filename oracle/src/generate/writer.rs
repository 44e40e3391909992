//! Writes one unit: keeps track of the values in scope, and chooses operands among them.

use sidexit_ir::{
    Builder, Const, Descr, Effect, ExitId, LabelId, Literal, LoopId, Op, Opcode, Operand, Place,
    Rule, Type, Value,
};
use smallvec::SmallVec;

use super::choices::Choices;
use super::inputs::Input;
use super::loops::OpenLoop;
use super::plan::Plan;
use super::revisits::Visits;
use super::shape::Shape;
use super::trees::Growth;
use super::tune::opposite;
use crate::subject::Support;

/// Operands are chosen among so many of the newest values.
pub(super) const WINDOW: usize = 48;
const MAX_NESTING: u32 = 3;

#[derive(Clone, Copy, Debug)]
pub(super) struct Var {
    pub value: Value,
    pub shape: Shape,
    /// An op or an edge has read it, so that a wrong value would show further on.
    pub consumed: bool,
}

impl Var {
    pub fn new(value: Value, shape: Shape) -> Var {
        Var { value, shape, consumed: false }
    }

    /// A value of which only the type is known.
    pub fn any(value: Value) -> Var {
        Var::new(value, Shape::any(value.ty()))
    }
}

/// What a bridge needs to know of its guard.
#[derive(Clone, Debug)]
pub(super) struct GuardInfo {
    pub id: ExitId,
    pub inputs: Vec<Shape>,
    pub fuel_floor: i64,
    /// Nothing relies on what it checks, so it may be changed once the run has been seen.
    pub tunable: bool,
}

/// What the units written so far offer to the next.
#[derive(Debug, Default)]
pub(super) struct Catalog {
    pub loops: Vec<(LoopId, Vec<Shape>)>,
    pub labels: Vec<(LabelId, Vec<Shape>)>,
    /// Those without a bridge.
    pub guards: Vec<GuardInfo>,
    exit_count: u32,
    label_count: u32,
    /// Each unit is to end in a guard that fails, so that its bridge can do the same.
    pub is_chaining: bool,
    /// The case has an allocation of thousands of items. More would cost time and show no more.
    pub has_large_object: bool,
    /// The newest unit has an edge from an inner loop to the header or the exit of an outer one.
    pub leaves_a_nest: bool,
}

impl Catalog {
    pub fn new_exit(&mut self) -> ExitId {
        self.exit_count += 1;
        ExitId(self.exit_count - 1)
    }

    pub fn new_label(&mut self) -> LabelId {
        self.label_count += 1;
        LabelId(self.label_count - 1)
    }

    /// Where a guard is in [`Catalog::guards`].
    pub fn position_of(&self, id: ExitId) -> Option<usize> {
        self.guards.binary_search_by_key(&id, |guard| guard.id).ok()
    }
}

pub(super) struct Writer<'w, 'a, 'b> {
    pub choose: &'w mut Choices<'a, 'b>,
    pub plan: &'w Plan,
    pub support: &'w Support,
    pub catalog: &'w mut Catalog,
    pub builder: Builder,
    pub scope: Vec<Var>,
    /// Without fuel a unit may not jump or call a loop.
    pub fuel: Option<Value>,
    pub fuel_floor: i64,
    /// The loops of blocks around the code being written, outermost first.
    pub open_loops: Vec<OpenLoop>,
    /// How many branches and loops are around it.
    pub depth: u32,
    /// The last guard's fail args.
    pub last_state: SmallVec<[Value; 32]>,
    /// The parts of the tree being written, for its other parts to share.
    pub nodes: Vec<(Operand, Shape)>,
    pub growth: Growth,
    pub visits: Visits,
    /// What the next access must have as its index, or as a part of its address.
    pub given_index: Option<Operand>,
    pub given_term: Option<Operand>,
    /// A buffer and a position in it: where the last address points, or near that.
    pub last_place: [Operand; 2],
    /// The inputs of a [straight](super::straight) unit, which may take more.
    pub open_inputs: Option<Vec<Input>>,
    /// The place and the type of each load in such a unit.
    pub loads: Vec<([Operand; 2], Type)>,
    nesting: u32,
}

impl<'w, 'a, 'b> Writer<'w, 'a, 'b> {
    pub fn new(
        choose: &'w mut Choices<'a, 'b>,
        plan: &'w Plan,
        support: &'w Support,
        catalog: &'w mut Catalog,
        inputs: &[Shape],
        fuel_floor: i64,
    ) -> Self {
        let mut builder = Builder::new();
        let mut scope = Vec::with_capacity(inputs.len() + WINDOW);
        for &shape in inputs {
            scope.push(Var::new(builder.input(shape.ty()), shape));
        }
        let fuel = scope.iter().find(|var| var.shape == Shape::Fuel).map(|var| var.value);
        Writer {
            choose,
            plan,
            support,
            catalog,
            builder,
            scope,
            fuel,
            fuel_floor,
            open_loops: Vec::new(),
            depth: 0,
            last_state: SmallVec::new(),
            nodes: Vec::new(),
            growth: Growth::default(),
            visits: Visits::default(),
            given_index: None,
            given_term: None,
            last_place: [0i64.into(); 2],
            open_inputs: None,
            loads: Vec::new(),
            nesting: 0,
        }
    }

    pub fn op_count(&mut self) -> usize {
        self.builder.unit_mut().ops.len()
    }

    /// Writes statements until there are `ops` more ops.
    pub fn statements(&mut self, ops: usize) {
        let end = self.op_count() + ops;
        // The subject may lack all that the statements try, so there is an end to trying.
        for _ in 0..20 * ops {
            let Some(left @ 1..) = end.checked_sub(self.op_count()) else { break };
            self.within_support(|this| this.statement(left));
        }
    }

    fn statement(&mut self, room: usize) {
        let rates = &self.plan.rates;
        if room >= 4 && self.depth < self.plan.max_depth && self.choose.chance(rates.control) {
            self.control(room);
        } else if self.choose.chance(rates.guard) {
            self.random_guard();
        } else if self.wants_tree() {
            self.tree_statement();
        } else if self.choose.chance(if self.nesting == 0 { 3 } else { 30 }) {
            self.known_value();
        } else if self.nesting == 0
            && self.choose.chance(if self.plan.theme.is_about_memory() { 45 } else { 6 })
        {
            if self.choose.chance(20) { self.row_of_accesses() } else { self.sandwich() }
        } else {
            let opcode = self.choose.pick(&self.plan.mix.ops);
            self.write_into_scope(opcode);
        }
    }

    pub fn write_into_scope(&mut self, opcode: Opcode) {
        let written = self.write(opcode, None);
        self.scope.extend(written);
    }

    /// A constant behind a copy, which a compiler may carry along edges, into loops and to bridges.
    fn known_value(&mut self) {
        let ty = self.number_type();
        let constant =
            if self.choose.chance(25) { Const::new(ty, 0) } else { self.choose.constant(ty) };
        let copy = self.builder.op(Opcode::SameAs, &[constant.into()]);
        self.define(copy, Shape::exact(ty));
    }

    /// A statement brings other ops along, so it is taken back if the subject lacks one of those.
    pub fn within_support(&mut self, write: impl FnOnce(&mut Self)) {
        if !self.plan.is_limited {
            return write(self);
        }
        let ops = self.op_count();
        let guards = self.catalog.guards.len();
        let loads = self.loads.len();
        let scope = self.scope.clone();
        let fuel = self.fuel;
        write(self);
        if !self.is_supported_since(ops) {
            self.builder.unit_mut().ops.truncate(ops);
            self.catalog.guards.truncate(guards);
            self.loads.truncate(loads);
            self.scope = scope;
            self.visits = Visits::default();
            self.fuel = fuel;
        }
    }

    /// Whether the subject takes all ops from position `first` on.
    pub fn is_supported_since(&mut self, first: usize) -> bool {
        self.builder.unit_mut().ops[first..].iter().all(|op| is_taken(self.support, op))
    }

    /// Brings a result into scope, from where it goes to an exit unless something reads it.
    pub fn keep(&mut self, result: Operand) {
        if let Some(value) = result.value().filter(|_| !self.is_input(result)) {
            self.scope.push(Var::any(value));
        }
    }

    pub fn is_input(&mut self, operand: Operand) -> bool {
        // Their numbers rise.
        let inputs = &self.builder.unit_mut().inputs;
        operand.value().is_some_and(|value| inputs.binary_search(&value).is_ok())
    }

    /// Whether the last op is a comparison that gives `operand`.
    pub fn is_test(&mut self, operand: Operand) -> bool {
        let last = self.builder.unit_mut().ops.last();
        last.is_some_and(|op| op.result == operand.value() && op.opcode.info().rule == Rule::Truth)
    }

    pub fn define(&mut self, value: Value, shape: Shape) -> Value {
        self.scope.push(Var::new(value, shape));
        value
    }

    /// Writes an op, on values of the type `on` if that is given, with whatever it needs around it.
    /// Its result is not in scope yet.
    pub fn write(&mut self, opcode: Opcode, on: Option<Type>) -> Option<Var> {
        match opcode.effect() {
            Effect::Read | Effect::Write | Effect::Allocate => self.access(opcode),
            Effect::Call => self.call(opcode),
            _ => self.compute(opcode, on),
        }
    }

    /// Writes an op from its row of the table alone.
    fn compute(&mut self, opcode: Opcode, on: Option<Type>) -> Option<Var> {
        let info = opcode.info();
        let generic = on.unwrap_or_else(|| self.type_to_use(opcode));
        let mut args: SmallVec<[Operand; 2]> = SmallVec::new();
        for &place in info.args {
            let ty = if let Place::Is(ty) = place { ty } else { generic };
            let arg = match args.first() {
                _ if place == Place::ByteCount => {
                    Const::new(ty, self.choose.pick(&[1, 2, 4])).into()
                }
                Some(&first) if self.choose.chance(6) => first,
                _ if opcode == Opcode::FloatToBits => self.operand(Shape::Exact(ty)),
                _ if ty == Type::Ref && info.args.len() == 2 => self.comparable_reference(),
                _ => self.operand(Shape::any(ty)),
            };
            args.push(arg);
        }
        let Some(place) = info.result else {
            self.builder.effect(opcode, &args, Descr::None);
            return None;
        };
        let ty = if let Place::Is(ty) = place { ty } else { generic };
        let value = self.builder.typed(opcode, ty, &args, Descr::None);
        if info.effect == Effect::Overflow {
            self.overflow_guard(value);
        }
        let shape = match opcode {
            Opcode::SameAs | Opcode::FinishRegion => {
                self.shape_of(args[0]).filter(|&shape| shape != Shape::Fuel)
            }
            Opcode::CastIntToFloat | Opcode::FloatFromBits => Some(Shape::Exact(ty)),
            _ => None,
        };
        Some(Var::new(value, shape.unwrap_or(Shape::any(ty))))
    }

    fn type_to_use(&mut self, opcode: Opcode) -> Type {
        let is_at_hand = |ty: &Type| match ty {
            Type::Ref => !self.plan.fixed.is_empty(),
            _ => self.plan.number_types.contains(ty),
        };
        let usable: SmallVec<[Type; 5]> = opcode.instances().flatten().filter(is_at_hand).collect();
        self.choose.among(usable.into_iter()).unwrap_or(Type::I64)
    }

    pub fn shape_of(&self, operand: Operand) -> Option<Shape> {
        match operand {
            Operand::Value(value) => {
                let mut newest = self.scope.iter().rev().take(WINDOW);
                newest.find(|var| var.value == value).map(|var| var.shape)
            }
            Operand::Const(constant) if constant.ty == Type::Ref => Some(Shape::Opaque),
            Operand::Const(constant) => Some(Shape::exact(constant.ty)),
            Operand::Wide(literal) => Some(Shape::exact(literal.ty())),
            Operand::Global(..) => {
                let fixed = self.plan.fixed.iter().find(|fixed| fixed.object == operand)?;
                Some(Shape::nonnull(fixed.class))
            }
        }
    }

    /// A value in scope that `wanted` accepts, by preference one that nothing has read yet.
    pub fn variable(&mut self, wanted: impl Fn(Shape) -> bool) -> Option<Var> {
        let first = self.scope.len().saturating_sub(WINDOW);
        // As sets of bits, the newest value lowest.
        let mut fitting = 0u64;
        let mut consumed = 0u64;
        for var in &self.scope[first..] {
            fitting = fitting << 1 | u64::from(wanted(var.shape));
            consumed = consumed << 1 | u64::from(var.consumed);
        }
        let count = fitting.count_ones() as usize;
        let fresh = fitting & !consumed;
        let age = if self.choose.chance(55) && fresh != 0 {
            nth_bit(fresh, self.choose.below(fresh.count_ones().min(3) as usize))
        } else {
            nth_bit(fitting, count.checked_sub(1 + self.choose.below(count))?)
        };
        let var = self.scope.iter_mut().nth_back(age)?;
        var.consumed = true;
        Some(*var)
    }

    /// A value in scope or a constant. It writes no op.
    pub fn existing(&mut self, shape: Shape, constant_rate: u32) -> Operand {
        let plan = self.plan;
        if !self.choose.chance(constant_rate)
            && let Some(var) = self.variable(|given| plan.fits(given, shape))
        {
            return var.value.into();
        }
        plan.constant(self.choose, shape)
    }

    /// An operand of this shape. It may be computed just for this use, so that it can be folded.
    pub fn operand(&mut self, shape: Shape) -> Operand {
        if let Shape::Number(ty) | Shape::Exact(ty) = shape
            && self.wants_tree()
            && self.palette().roots.contains(&ty)
        {
            return self.tree(shape);
        }
        if let Shape::Number(ty) = shape
            && self.nesting < MAX_NESTING
            && self.choose.chance(self.plan.rates.nesting)
            && let Some(value) = self.nested(ty)
        {
            return value.into();
        }
        self.existing(shape, self.plan.rates.constant)
    }

    fn nested(&mut self, ty: Type) -> Option<Value> {
        let gives = |opcode: &Opcode| {
            matches!(opcode.effect(), Effect::Pure | Effect::Read)
                && opcode.info().result.is_some_and(|place| place.admits(ty))
        };
        let opcode = (0..4).map(|_| self.choose.pick(&self.plan.mix.ops)).find(gives)?;
        let is_generic = opcode.info().result.is_some_and(Place::is_generic);
        self.nesting += 1;
        let written = self.write(opcode, is_generic.then_some(ty));
        self.nesting -= 1;
        let Var { value, shape, .. } = written?;
        if value.ty() != ty || self.choose.chance(15) {
            self.define(value, shape);
        }
        (value.ty() == ty).then_some(value)
    }

    /// A reference that is no force token. Two of those cannot be compared.
    pub fn comparable_reference(&mut self) -> Operand {
        if !self.choose.chance(25)
            && let Some(var) = self.variable(|shape| matches!(shape, Shape::Object { .. }))
        {
            return var.value.into();
        }
        self.plan.constant(self.choose, Shape::Opaque)
    }

    /// Writes an integer op whose second operand is a constant.
    pub fn with_constant(&mut self, opcode: Opcode, left: Operand, constant: i64) -> Operand {
        let constant = Literal::splat(left.ty(), i128::from(constant) as u128);
        self.builder.op(opcode, &[left, constant.into()]).into()
    }

    pub fn number_type(&mut self) -> Type {
        self.choose.pick(&self.plan.number_types)
    }

    pub fn integer_type(&mut self) -> Type {
        if self.plan.number_types.contains(&Type::I32) && self.choose.chance(40) {
            Type::I32
        } else {
            Type::I64
        }
    }

    /// Now and then puts other statements between two ops that a back end would like to have
    /// together.
    pub fn interlude(&mut self, percent: u32) {
        if self.nesting == 0 && self.choose.chance(percent) {
            let depth = std::mem::replace(&mut self.depth, u32::MAX);
            let ops = self.choose.between(1, 2);
            self.nesting = 1;
            self.statements(ops);
            self.nesting = 0;
            self.depth = depth;
        }
    }
}

/// Whether the subject takes `op` once it has its promises, and whatever tuning turns it into.
fn is_taken(support: &Support, op: &Op) -> bool {
    let with_every_promise = || op.clone().assuming(op.opcode.info().promises);
    (support.lack(op).is_none() || support.lack(&with_every_promise()).is_none())
        && opposite(op.opcode).is_none_or(|other| support.has(other))
}

/// The position of the set bit that has `n` others below it.
fn nth_bit(bits: u64, n: usize) -> usize {
    (0..n).fold(bits, |bits, _| bits & (bits - 1)).trailing_zeros() as usize
}
