//! Calls to helpers and to loops, exceptions and forcing.

use sidexit_backend::case::Helper;
use sidexit_backend::ir::{Abi, Class, Descr, Item, Op, Opcode, Operand, Type, Unit, Value};

use super::guards::Purpose;
use super::plan::Shape;
use super::writer::Writer;

impl Writer<'_, '_, '_> {
    pub fn call(&mut self, opcode: Opcode) -> Option<(Value, Shape)> {
        if opcode == Opcode::CallAssembler {
            return self.call_loop();
        }
        let helper = match self.choose.below(10) {
            0..=3 if opcode == Opcode::CallMayForce => Helper::Force,
            0..=3 if !self.plan.buffers.is_empty() => Helper::Poke,
            4..=6 if !self.plan.fixed.is_empty() => Helper::Collect,
            7 if !self.plan.fixed.is_empty() && self.choose.chance(40) => Helper::Raise,
            _ => Helper::Weigh,
        };
        let args = self.helper_args(helper);
        self.call_helper(opcode, helper, &args)
    }

    fn helper_args(&mut self, helper: Helper) -> Vec<Operand> {
        match helper {
            Helper::Collect => Vec::new(),
            Helper::Raise => {
                let class = Class::Struct(self.any_struct());
                vec![self.existing(Shape::Object { class, nullable: true }, 20)]
            }
            Helper::Poke => {
                let address = self.raw_address(8);
                let ty = if self.plan.number_types.contains(&Type::F64) && self.choose.chance(20) {
                    Type::F64
                } else {
                    Type::I64
                };
                vec![self.builder.op(Opcode::IntAdd, &address).into(), self.operand(Shape::Exact(ty))]
            }
            Helper::Force => {
                let token = self.builder.op(Opcode::ForceToken, &[]);
                if self.choose.chance(30) {
                    self.define(token, Shape::Opaque);
                }
                let source = self.existing(Shape::Number(Type::I64), 20);
                vec![token.into(), self.with_constant(Opcode::IntAnd, source, 1)]
            }
            Helper::Weigh => {
                let most = self.choose.pick(&[3, 3, 6, 6, 10, 16, Unit::MAX_CALL_ARGS]);
                let argument = |this: &mut Self| {
                    let ty = if !this.plan.fixed.is_empty() && this.choose.chance(15) {
                        Type::Ref
                    } else {
                        this.number_type()
                    };
                    this.existing(Shape::any(ty), 20)
                };
                (0..self.choose.between(most / 3, most)).map(|_| argument(self)).collect()
            }
        }
    }

    pub fn call_helper(&mut self, opcode: Opcode, helper: Helper, args: &[Operand]) -> Option<(Value, Shape)> {
        let condition = (opcode == Opcode::CondCall).then(|| self.condition());
        let operands: Vec<Operand> =
            condition.into_iter().chain([helper.operand()]).chain(args.iter().copied()).collect();
        let ty = (helper == Helper::Weigh && condition.is_none() && self.choose.chance(85)).then(|| self.number_type());
        let ret = (ty == Some(Type::I64) && self.choose.chance(35)).then(|| self.choose.pick(&Item::ALL[..6]));
        let descr = Descr::Call {
            abi: self.choose.pick(&[Abi::SysV, Abi::SysV, Abi::Win64, Abi::Win64, Abi::CalleePops]),
            ret,
        };
        self.push_call(
            opcode,
            &operands,
            descr,
            ty.map(Shape::Number),
            matches!(opcode, Opcode::CallMayForce | Opcode::CallReleaseGil),
        )
    }

    fn push_call(
        &mut self,
        opcode: Opcode,
        args: &[Operand],
        descr: Descr,
        result: Option<Shape>,
        may_force: bool,
    ) -> Option<(Value, Shape)> {
        let result = result.map(|shape| (self.builder.unit_mut().new_value(shape.ty()), shape));
        self.builder.push(Op::new(opcode, result.map(|result| result.0), args, descr));
        if may_force {
            self.push_guard(
                Op::new(Opcode::GuardNotForced, None, &[], Descr::None),
                Purpose::Protects,
                result.map(|result| result.0),
            );
        }
        result
    }

    fn call_loop(&mut self) -> Option<(Value, Shape)> {
        let (target, inputs) = self.catalog.loops[self.choose.below(self.catalog.loops.len())].clone();
        // Fuel spent in a branch would be out of scope after it, and in a loop it would multiply the calls.
        if self.depth > 0 || self.fuel.is_none() {
            return self.call(Opcode::Call);
        }
        let fuel = self.burn_fuel(Purpose::Ends)?;
        let args: Vec<Operand> =
            inputs.iter().map(|&shape| if shape == Shape::Fuel { fuel } else { self.existing(shape, 15) }).collect();
        let (result, may_force) = (self.plan.result.filter(|_| !self.choose.chance(10)), self.choose.chance(40));
        self.push_call(Opcode::CallAssembler, &args, Descr::Loop(target), result, may_force)
    }

    pub fn raise_and_catch(&mut self) {
        let class = self.any_struct();
        if self.choose.chance(92) {
            let exception = self.object(Class::Struct(class));
            let opcode = self.choose.pick(&[Opcode::Call, Opcode::Call, Opcode::Call, Opcode::CondCall]);
            self.call_helper(opcode, Helper::Raise, &[exception]);
            self.interlude(30);
        }
        let caught = self.choose.chance(85).then(|| self.builder.unit_mut().new_value(Type::Ref));
        self.push_guard(Op::new(Opcode::GuardException, caught, &[], Descr::Struct(class)), Purpose::Protects, None);
        caught
            .into_iter()
            .for_each(|caught| _ = self.define(caught, Shape::Object { class: Class::Struct(class), nullable: false }));
    }
}
