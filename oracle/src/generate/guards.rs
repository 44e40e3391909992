//! Guards, their conditions and their fail args.

use std::sync::LazyLock;

use sidexit_ir::{
    Class, Const, Descr, Exit, ExitId, FrameState, Op, Opcode, Operand, Place, StructId, Takes,
    Type, Value,
};

use super::plan::{Shape, string_or_records};
use super::writer::{GuardInfo, Writer};

/// What a guard is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Purpose {
    /// Later ops rely on it.
    Protects,
    Tunable,
    /// It is how the unit usually ends, so its fail args hold all that nothing else has read.
    Ends,
}

/// For each type, the ops that test numbers of it.
static COMPARISONS: LazyLock<[Vec<Opcode>; 5]> = LazyLock::new(|| {
    Type::ALL.map(|ty| {
        let compares = |opcode: &Opcode| {
            matches!(opcode.info().args.first(), Some(place @ (Place::Int | Place::Float)) if place.admits(ty))
                && opcode.info().result == Some(Place::Is(Type::I64))
        };
        Opcode::ALL.iter().copied().filter(compares).collect()
    })
});

impl Writer<'_, '_, '_> {
    /// An integer to test for zero: mostly a comparison, sometimes any result.
    pub fn condition(&mut self) -> Operand {
        let ty = self.integer_type();
        let mut condition = match self.choose.below(10) {
            0..=5 => {
                let ty = self.number_type();
                let opcode = self.choose.pick(&COMPARISONS[ty as usize]);
                self.write(opcode, Some(ty)).expect("a comparison has a result").0.into()
            }
            6 | 7 => {
                let arithmetic = self.choose.pick(&[
                    Opcode::IntAdd,
                    Opcode::IntSub,
                    Opcode::IntAnd,
                    Opcode::IntXor,
                    Opcode::IntMul,
                    Opcode::IntNeg,
                ]);
                let result = self.write(arithmetic, Some(ty)).expect("arithmetic has a result").0;
                if self.choose.chance(50) {
                    self.define(result, Shape::Number(ty));
                }
                if self.choose.chance(25) {
                    let mask = self.operand(Shape::Number(ty));
                    return self.builder.op(Opcode::IntAnd, &[result.into(), mask]).into();
                }
                let sign_test = self.choose.pick(&[
                    Opcode::IntLt,
                    Opcode::IntLe,
                    Opcode::IntGt,
                    Opcode::IntGe,
                    Opcode::IntEq,
                    Opcode::UintGt,
                ]);
                if self.choose.chance(65) {
                    self.with_constant(sign_test, result.into(), 0)
                } else {
                    result.into()
                }
            }
            _ => self.operand(Shape::Number(ty)),
        };
        while self.choose.chance(12) {
            condition = self
                .builder
                .op(
                    self.choose.pick(&[Opcode::IntIsZero, Opcode::IntIsZero, Opcode::IntIsTrue]),
                    &[condition],
                )
                .into();
        }
        condition
    }

    pub fn guard_on(&mut self, condition: Operand) {
        let opcode = self.choose.pick(&[Opcode::GuardTrue, Opcode::GuardFalse]);
        self.guard(opcode, &[condition], Purpose::Tunable);
    }

    pub fn random_guard(&mut self) {
        let opcode = self.choose.pick(&self.plan.guards);
        match opcode {
            Opcode::GuardTrue | Opcode::GuardFalse => {
                let condition = self.condition();
                self.interlude(12);
                self.guard_on(condition);
            }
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
        StructId(self.choose.below(self.plan.fields.len()) as u32)
    }

    fn class_guard(&mut self, opcode: Opcode) {
        let known = self.any_struct();
        let shape = Shape::Object { class: Class::Struct(known), nullable: true };
        let object = if opcode == Opcode::GuardNonnullClass {
            self.existing(shape, 10)
        } else {
            self.object(Class::Struct(known))
        };
        let class = if self.choose.chance(60) { known } else { self.any_struct() };
        let refines = object.value().filter(|_| self.choose.chance(25));
        let op = Op::new(opcode, None, &[object], Descr::Struct(class));
        self.push_guard(
            op,
            if refines.is_some() { Purpose::Protects } else { Purpose::Tunable },
            None,
        );
        refines.into_iter().for_each(|object| {
            _ = self.define(object, Shape::Object { class: Class::Struct(class), nullable: false })
        });
    }

    /// A guard that takes an object of any class. Mostly it gets one that passes.
    fn kind_guard(&mut self, opcode: Opcode) {
        let (passing, descr) = match opcode {
            Opcode::GuardIsObject => (Class::Struct(self.any_struct()), Descr::None),
            _ => {
                match if self.choose.chance(35) { self.records_class() } else { self.array_class() }
                {
                    Class::Array(item) => (Class::Array(item), Descr::Item(item)),
                    Class::Records(id) => (Class::Records(id), Descr::Struct(id)),
                    other => unreachable!("{other:?} is no array"),
                }
            }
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
        let op = Op::new(
            self.choose.pick(&[Opcode::GuardNoOverflow, Opcode::GuardOverflow]),
            None,
            &[],
            Descr::None,
        );
        self.push_guard(op, Purpose::Tunable, Some(result));
    }

    pub fn guard(&mut self, opcode: Opcode, args: &[Operand], purpose: Purpose) {
        self.push_guard(Op::new(opcode, None, args, Descr::None), purpose, None);
    }

    /// Gives `op` an exit and appends it. `newest` is a value that is not in scope yet.
    pub fn push_guard(&mut self, op: Op, purpose: Purpose, newest: Option<Value>) {
        let mut args = self.state(purpose == Purpose::Ends);
        args.extend(
            newest
                .filter(|_| self.choose.chance(50))
                .map(|value| Some((value.into(), Shape::any(value.ty())))),
        );
        if let Some(fuel) = self.fuel.filter(|_| !self.choose.chance(8)) {
            args.insert(self.choose.below(args.len() + 1), Some((fuel.into(), Shape::Fuel)));
        }
        while self.choose.chance(12) {
            args.insert(self.choose.below(args.len() + 1), None);
        }
        self.exit_result().into_iter().for_each(|result| args.insert(0, Some(result)));
        let mut exit = self.exit(args.iter().map(|arg| arg.map(|arg| arg.0)));
        if self.choose.chance(3) {
            let outer = self.choose.below(args.len() + 1);
            exit.frames = [("outer", outer), ("inner", args.len() - outer)]
                .map(|(name, len)| FrameState { function: name.into(), pc: len as u64, len })
                .into();
        }
        let mut inputs = Vec::with_capacity(args.len());
        inputs.extend(args.iter().flatten().map(|arg| arg.1));
        self.catalog.guards.push(GuardInfo {
            id: exit.id,
            inputs,
            fuel_floor: self.fuel_floor,
            tunable: purpose == Purpose::Tunable,
        });
        self.builder.push(op.with_exit(exit));
    }

    /// The first value of an exit, where loops are called for theirs.
    fn exit_result(&mut self) -> Option<(Operand, Shape)> {
        let shape = self.plan.result?;
        let var = self
            .choose
            .among(self.scope.iter().rev().take(12).filter(|var| self.plan.fits(var.shape, shape)));
        Some((
            var.map_or_else(|| self.plan.constant(self.choose, shape), |var| var.value.into()),
            shape,
        ))
    }

    fn exit(&mut self, args: impl Iterator<Item = Option<Operand>>) -> Exit {
        self.catalog.exits += 1;
        Exit::new(ExitId(self.catalog.exits - 1), args)
    }

    /// Values for an exit, with their shapes. Real traces repeat one list from guard to guard.
    fn state(&mut self, complete: bool) -> Vec<Option<(Operand, Shape)>> {
        let (repeats, percent) =
            (!complete && self.choose.chance(35), self.choose.pick(&[0, 15, 30, 70]));
        let mut args = Vec::with_capacity(16);
        for var in &self.scope[if complete { 0 } else { self.scope.len().saturating_sub(24) }..] {
            let wanted = if repeats {
                self.last_state.contains(&var.value)
            } else {
                (complete && !var.consumed) || self.choose.chance(percent)
            };
            if wanted && !matches!(var.shape, Shape::Address { .. } | Shape::Fuel) {
                args.push(Some((var.value.into(), var.shape)));
            }
        }
        self.last_state.clear();
        self.last_state
            .extend(args.iter().flatten().filter_map(|arg: &(Operand, Shape)| arg.0.value()));
        while !repeats && self.choose.chance(20) {
            let ty = self.number_type();
            let constant = Some((self.choose.constant(ty).into(), Shape::exact(ty)));
            let arg = if self.choose.chance(30) {
                self.choose.among(args.iter().copied()).flatten().or(constant)
            } else {
                constant
            };
            args.insert(self.choose.below(args.len() + 1), arg);
        }
        args
    }

    pub fn finish(&mut self) {
        let mut args: Vec<Operand> = self
            .exit_result()
            .into_iter()
            .chain(self.state(true).into_iter().flatten())
            .map(|arg| arg.0)
            .collect();
        // An exit with one value or none takes a shorter way.
        if self.choose.chance(10) {
            args.truncate(if self.plan.result.is_some() { 1 } else { self.choose.below(2) });
        }
        let exit = self.exit(args.into_iter().map(Some));
        self.builder.push(Op::new(Opcode::Finish, None, &[], Descr::None).with_exit(exit));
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
