//! Guards, their conditions and their fail args.

use sidexit_ir::{
    Class, Const, Descr, Exit, FrameState, Op, Opcode, Operand, StructId, Takes, Type, Value,
};

use super::declarations::string_or_records;
use super::shape::Shape;
use super::theme::Size;
use super::writer::{GuardInfo, Var, Writer};

/// What a guard is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Purpose {
    /// Later ops rely on it.
    Protects,
    Tunable,
    /// It is how the unit usually ends, so its fail args hold all that nothing else has read.
    Ends,
}

/// A fail arg or a result, and what a bridge may know of it.
#[derive(Clone, Copy, Debug)]
struct ExitArg {
    operand: Operand,
    shape: Shape,
}

impl From<Var> for ExitArg {
    fn from(var: Var) -> ExitArg {
        ExitArg { operand: var.value.into(), shape: var.shape }
    }
}

const INTEGER_TESTS: &[Opcode] = {
    use Opcode::*;
    &[
        IntLt, IntLe, IntEq, IntNe, IntGt, IntGe, UintLt, UintLe, UintGt, UintGe, IntIsTrue,
        IntIsZero,
    ]
};

const FLOAT_TESTS: &[Opcode] = {
    use Opcode::*;
    &[FloatLt, FloatLe, FloatEq, FloatNe, FloatGt, FloatGe]
};

impl Writer<'_, '_, '_> {
    /// An integer to test for zero: mostly a comparison, sometimes any result.
    pub fn condition(&mut self) -> Operand {
        use Opcode::*;
        if self.wants_tree()
            && let Some(condition) = self.tree_condition()
        {
            return condition;
        }
        let ty = self.integer_type();
        let mut condition = match self.choose.below(10) {
            0..=5 => {
                let ty = self.number_type();
                let test = self.choose.pick(if ty.is_int() { INTEGER_TESTS } else { FLOAT_TESTS });
                self.write(test, Some(ty)).expect("a comparison has a result").value.into()
            }
            6 | 7 => {
                let opcode = self.choose.pick(&[IntAdd, IntSub, IntAnd, IntXor, IntMul, IntNeg]);
                let result = self.write(opcode, Some(ty)).expect("arithmetic has a result").value;
                if self.choose.chance(50) {
                    self.define(result, Shape::Number(ty));
                }
                if self.choose.chance(25) {
                    let mask = self.operand(Shape::Number(ty));
                    return self.builder.op(IntAnd, &[result.into(), mask]).into();
                }
                let sign_test = self.choose.pick(&[IntLt, IntLe, IntGt, IntGe, IntEq, UintGt]);
                if self.choose.chance(65) {
                    self.with_constant(sign_test, result.into(), 0)
                } else {
                    result.into()
                }
            }
            _ => self.operand(Shape::Number(ty)),
        };
        while self.choose.chance(12) {
            let test = self.choose.pick(&[IntIsZero, IntIsZero, IntIsTrue]);
            condition = self.builder.op(test, &[condition]).into();
        }
        condition
    }

    pub fn guard_on(&mut self, condition: Operand) {
        let opcode = self.choose.pick(&[Opcode::GuardTrue, Opcode::GuardFalse]);
        // A bridge knows something of the condition that its guard failed on.
        let passed_on = condition.value().filter(|_| self.choose.chance(35));
        self.push_guard(
            Op::new(opcode, None, &[condition], Descr::None),
            Purpose::Tunable,
            passed_on,
        );
    }

    pub fn random_guard(&mut self) {
        let opcode = self.choose.pick(&self.plan.mix.guards);
        match opcode {
            Opcode::GuardTrue | Opcode::GuardFalse => {
                let condition = self.condition();
                if self.choose.chance(20) {
                    self.keep(condition);
                }
                self.interlude(25);
                self.guard_on(condition);
            }
            Opcode::GuardValue if self.wants_tree() => self.tree_guard_value(),
            Opcode::GuardValue => {
                let ty = self.number_type();
                let compared = |this: &mut Self| {
                    if this.plan.fixed.is_empty() || ty != Type::I64 {
                        this.operand(Shape::Exact(ty))
                    } else {
                        this.comparable_reference()
                    }
                };
                let args = if self.choose.chance(25) {
                    [compared(self), compared(self)]
                } else {
                    [self.existing(Shape::Exact(ty), 3), self.choose.constant(ty).into()]
                };
                self.guard(opcode, &args, Purpose::Tunable);
            }
            Opcode::GuardNonnull | Opcode::GuardIsnull => {
                let reference = self.existing(Shape::Opaque, 5);
                self.guard(opcode, &[reference], Purpose::Tunable);
            }
            Opcode::GuardException => self.raise_and_catch(),
            Opcode::GuardIsObject | Opcode::GuardGcType => self.kind_guard(opcode),
            _ if opcode.info().takes == Takes::Class => self.class_guard(opcode),
            // All that follows it is dead, so it is kept rare.
            Opcode::GuardAlwaysFails if !self.choose.chance(8) => {}
            _ => self.guard(opcode, &[], Purpose::Protects),
        }
    }

    pub fn any_struct(&mut self) -> StructId {
        StructId(self.choose.place(self.plan.fields.len()) as u32)
    }

    /// The struct itself if it extends none.
    fn ancestor_of(&mut self, class: StructId) -> StructId {
        let parent = |&class: &StructId| self.plan.layouts[class].parent;
        let ancestors: Vec<StructId> = std::iter::successors(parent(&class), parent).collect();
        ancestors.get(self.choose.place(ancestors.len())).copied().unwrap_or(class)
    }

    fn class_guard(&mut self, opcode: Opcode) {
        let known = self.any_struct();
        let shape = Shape::Object { class: Class::Struct(known), nullable: true };
        let object = if opcode == Opcode::GuardNonnullClass {
            self.existing(shape, 10)
        } else {
            self.object(Class::Struct(known))
        };
        let class = match self.choose.below(10) {
            0..=3 => known,
            4..=6 => self.ancestor_of(known),
            _ => self.any_struct(),
        };
        let refines = object.value().filter(|_| self.choose.chance(25));
        let op = Op::new(opcode, None, &[object], Descr::Struct(class));
        if let Some(object) = refines {
            self.push_guard(op, Purpose::Protects, None);
            self.define(object, Shape::nonnull(Class::Struct(class)));
        } else {
            self.push_guard(op, Purpose::Tunable, None);
        }
    }

    /// A guard that takes an object of any class. Mostly it gets one that passes.
    fn kind_guard(&mut self, opcode: Opcode) {
        let passing = match opcode {
            Opcode::GuardIsObject => Class::Struct(self.any_struct()),
            _ if self.choose.chance(35) => self.records_class(),
            _ => self.array_class(),
        };
        let descr = match passing {
            Class::Array(item) => Descr::Item(item),
            Class::Records(id) => Descr::Struct(id),
            _ => Descr::None,
        };
        let class = match self.choose.below(10) {
            0 => Class::Struct(self.any_struct()),
            1 => self.array_class(),
            2 | 3 => string_or_records(self.choose, self.plan.fields.len()),
            _ => passing,
        };
        let object = self.object(class);
        self.push_guard(Op::new(opcode, None, &[object], descr), Purpose::Tunable, None);
    }

    pub fn overflow_guard(&mut self, result: Value) {
        let opcode = self.choose.pick(&[Opcode::GuardNoOverflow, Opcode::GuardOverflow]);
        self.push_guard(Op::new(opcode, None, &[], Descr::None), Purpose::Tunable, Some(result));
    }

    pub fn guard(&mut self, opcode: Opcode, args: &[Operand], purpose: Purpose) {
        self.push_guard(Op::new(opcode, None, args, Descr::None), purpose, None);
    }

    /// Gives `op` an exit and appends it. `newest` is a value that is not in scope yet.
    pub fn push_guard(&mut self, op: Op, purpose: Purpose, newest: Option<Value>) {
        let state = self.state(purpose == Purpose::Ends);
        // `None` is a hole.
        let mut args: Vec<Option<ExitArg>> = state.into_iter().map(Some).collect();
        if let Some(value) = newest
            && self.choose.chance(50)
        {
            args.push(Some(Var::any(value).into()));
        }
        if let Some(fuel) = self.fuel
            && (self.catalog.is_chaining || !self.choose.chance(8))
        {
            let fuel = ExitArg { operand: fuel.into(), shape: Shape::Fuel };
            args.insert(self.choose.below(args.len() + 1), Some(fuel));
        }
        while self.choose.chance(12) {
            args.insert(self.choose.below(args.len() + 1), None);
        }
        if let Some(result) = self.exit_result() {
            args.insert(0, Some(result));
        }
        let mut exit = self.exit(args.iter().map(|arg| arg.map(|arg| arg.operand)));
        let many = self.plan.tails.sometimes(self.choose, Size::Frames, 40);
        if let Some(count) = many.or_else(|| self.choose.chance(3).then_some(2)) {
            exit.frames = self.frames(count, args.len());
        }
        let mut inputs = Vec::with_capacity(args.len());
        inputs.extend(args.iter().flatten().map(|arg| arg.shape));
        self.catalog.guards.push(GuardInfo {
            id: exit.id,
            inputs,
            fuel_floor: self.fuel_floor,
            tunable: purpose == Purpose::Tunable,
        });
        self.builder.push(op.with_exit(exit));
    }

    /// So many inlined frames, which share out `values`.
    fn frames(&mut self, count: usize, mut values: usize) -> Vec<FrameState> {
        let mut frames = Vec::with_capacity(count);
        for after in (0..count).rev() {
            let len = match (2 * values).checked_div(after) {
                Some(double_share) => self.choose.below(values.min(double_share + 1) + 1),
                None => values,
            };
            values -= len;
            frames.push(FrameState { function: format!("f{after}"), pc: len as u64, len });
        }
        frames
    }

    /// The first value of an exit, where loops are called for theirs.
    fn exit_result(&mut self) -> Option<ExitArg> {
        let shape = self.plan.result?;
        let recent = self.scope.iter().rev().take(12);
        let fitting = recent.filter(|var| self.plan.fits(var.shape, shape));
        let operand = match self.choose.among(fitting) {
            Some(var) => var.value.into(),
            None => self.plan.constant(self.choose, shape),
        };
        Some(ExitArg { operand, shape })
    }

    fn exit(&mut self, args: impl Iterator<Item = Option<Operand>>) -> Exit {
        Exit::new(self.catalog.new_exit(), args)
    }

    /// Values for an exit. Real traces repeat one list from guard to guard.
    fn state(&mut self, complete: bool) -> Vec<ExitArg> {
        let repeats = !complete && self.choose.chance(35);
        let percent = self.choose.pick(&[0, 15, 30, 70]);
        let first = if complete || self.plan.tails.has(Size::Inputs) {
            0
        } else {
            self.scope.len().saturating_sub(24)
        };
        let mut args: Vec<ExitArg> = Vec::with_capacity(16);
        for &var in &self.scope[first..] {
            let wanted = if repeats {
                self.last_state.contains(&var.value)
            } else {
                (complete && !var.consumed) || self.choose.chance(percent)
            };
            if wanted && !matches!(var.shape, Shape::Address { .. } | Shape::Fuel) {
                args.push(var.into());
            }
        }
        self.last_state.clear();
        self.last_state.extend(args.iter().filter_map(|arg| arg.operand.value()));
        while !repeats && self.choose.chance(20) {
            let shape = Shape::exact(self.plan.value_type(self.choose));
            let mut arg = ExitArg { operand: self.plan.constant(self.choose, shape), shape };
            if self.choose.chance(30) {
                arg = self.choose.among(args.iter().copied()).unwrap_or(arg);
            }
            args.insert(self.choose.below(args.len() + 1), arg);
        }
        args
    }

    pub fn finish(&mut self) {
        let result = self.exit_result();
        let state = self.state(true);
        let mut args: Vec<Operand> = result.iter().chain(&state).map(|arg| arg.operand).collect();
        // An exit with one value or none takes a shorter way.
        if self.choose.chance(10) {
            args.truncate(if self.plan.result.is_some() { 1 } else { self.choose.below(2) });
        }
        self.finish_with(args);
    }

    pub fn finish_with(&mut self, args: Vec<Operand>) {
        let exit = self.exit(args.into_iter().map(Some));
        self.builder.push(Op::new(Opcode::Finish, None, &[], Descr::None).with_exit(exit));
    }

    /// A guard that always fails, though no compiler can tell, for the next bridge of a chain.
    pub fn dead_end(&mut self) {
        if let Some(fuel) = self.fuel {
            let is_spent = self.with_constant(Opcode::IntLt, fuel.into(), self.fuel_floor - 1000);
            self.guard(Opcode::GuardTrue, &[is_spent], Purpose::Ends);
        }
    }

    /// Spends one unit of fuel, and leaves if there is none left.
    pub fn burn_fuel(&mut self, purpose: Purpose) -> Option<Operand> {
        let left = self.with_constant(Opcode::IntSub, self.fuel?.into(), 1);
        self.fuel = left.value();
        let floor = Const::from(self.fuel_floor).into();
        let (test, args, guard) = self.choose.pick(&[
            (Opcode::IntGt, [left, floor], Opcode::GuardTrue),
            (Opcode::IntLe, [left, floor], Opcode::GuardFalse),
            (Opcode::IntLt, [floor, left], Opcode::GuardTrue),
        ]);
        let condition = self.builder.op(test, &args);
        self.guard(guard, &[condition.into()], purpose);
        Some(left)
    }
}
