//! Calls to helpers, to external functions and to loops, and forcing.

use sidexit_ir::case::Helper;
use sidexit_ir::{Abi, Class, Const, Descr, Item, Op, Opcode, Operand, Type, Unit};

use super::declarations::Function;
use super::guards::Purpose;
use super::shape::Shape;
use super::theme::Theme;
use super::writer::{Var, Writer};

impl Writer<'_, '_, '_> {
    pub fn call(&mut self, opcode: Opcode) -> Option<Var> {
        match opcode {
            Opcode::CallAssembler => return self.call_loop(),
            Opcode::CondCallValue => return self.call_unless_known(),
            _ => {}
        }
        let helper = match self.choose.below(10) {
            0..=3 if opcode == Opcode::CallMayForce => Helper::Force,
            0..=7 if self.plan.theme == Theme::RawMemory && !self.plan.buffers.is_empty() => {
                Helper::Poke
            }
            0..=3 if !self.plan.buffers.is_empty() => Helper::Poke,
            4..=6 if !self.plan.fixed.is_empty() => Helper::Collect,
            7 if !self.plan.fixed.is_empty() && self.choose.chance(40) => Helper::Raise,
            _ => Helper::Weigh,
        };
        let args = self.helper_args(helper);
        match self.choose.among(self.plan.functions.iter()) {
            Some(&function) if helper == Helper::Weigh && self.choose.chance(45) => {
                self.call_external(opcode, function, &args)
            }
            _ => self.call_helper(opcode, helper, &args),
        }
    }

    fn call_external(
        &mut self,
        opcode: Opcode,
        function: Function,
        args: &[Operand],
    ) -> Option<Var> {
        let callee = Operand::Global(function.id, Type::I64);
        let result = self.call_function(opcode, callee, args, Some(function.gives));
        if self.plan.mix.guards.contains(&Opcode::GuardNoException) && self.choose.chance(40) {
            let guard = Op::new(Opcode::GuardNoException, None, &[], Descr::None);
            self.push_guard(guard, Purpose::Protects, result.map(|result| result.value));
        }
        result
    }

    /// A `cond_call_value` on a value that is often zero or null.
    fn call_unless_known(&mut self) -> Option<Var> {
        let integer = Shape::Number(Type::I64);
        let gives_a_word =
            |function: &&Function| matches!(function.gives.ty(), Type::I64 | Type::Ref);
        let usable = self.plan.functions.iter().filter(gives_a_word);
        let (function, shape) = match self.choose.sometimes_among(75, usable) {
            Some(function) => (Operand::Global(function.id, Type::I64), function.gives),
            None => (Helper::Weigh.operand(), integer),
        };
        let mut known = self.operand(shape);
        if self.choose.chance(50) && shape == integer {
            let mask = self.choose.pick(&[1, 1, 1 << 32, i64::MIN]);
            known = self.with_constant(Opcode::IntAnd, known, mask);
        } else if self.choose.chance(25) && shape != integer {
            known = self.builder.op(Opcode::SameAs, &[Const::NULL.into()]).into();
        }
        let operands = [vec![known, function], self.helper_args(Helper::Weigh)].concat();
        let descr = Descr::Call { abi: self.abi(), ret: None };
        let result = self.choose.chance(90).then_some(shape);
        self.push_call(Opcode::CondCallValue, &operands, descr, result, false)
    }

    fn helper_args(&mut self, helper: Helper) -> Vec<Operand> {
        match helper {
            Helper::Collect => Vec::new(),
            Helper::Raise => {
                let class = Class::Struct(self.any_struct());
                vec![self.existing(Shape::Object { class, nullable: true }, 20)]
            }
            Helper::Poke => {
                let address = self.raw_address(8, false);
                let ty = if self.plan.number_types.contains(&Type::F64) && self.choose.chance(20) {
                    Type::F64
                } else {
                    Type::I64
                };
                vec![
                    self.builder.op(Opcode::IntAdd, &address).into(),
                    self.operand(Shape::Exact(ty)),
                ]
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
                let most = match self.plan.theme {
                    Theme::Calls => self.choose.pick(&[6, 10, 16, Unit::MAX_CALL_ARGS]),
                    _ => self.choose.pick(&[3, 3, 3, 6, 6, 10, 16, Unit::MAX_CALL_ARGS]),
                };
                let count = self.choose.between(most / 3, most);
                let constant_rate = self.choose.pick(&[5, 20, 20, 70]);
                let mut args: Vec<Operand> = Vec::with_capacity(count);
                for _ in 0..count {
                    let ty = self.argument_type(args.last().map(|before| before.ty()));
                    args.push(self.existing(Shape::any(ty), constant_rate));
                }
                args
            }
        }
    }

    fn argument_type(&mut self, before: Option<Type>) -> Type {
        match before {
            Some(ty) if self.choose.chance(self.plan.rates.uniformity) => ty,
            _ if !self.plan.fixed.is_empty() && self.choose.chance(15) => Type::Ref,
            _ => self.number_type(),
        }
    }

    pub fn call_helper(&mut self, opcode: Opcode, helper: Helper, args: &[Operand]) -> Option<Var> {
        let gives = (helper == Helper::Weigh).then(|| Shape::Number(self.number_type()));
        self.call_function(opcode, helper.operand(), args, gives)
    }

    fn call_function(
        &mut self,
        opcode: Opcode,
        function: Operand,
        args: &[Operand],
        gives: Option<Shape>,
    ) -> Option<Var> {
        let condition = (opcode == Opcode::CondCall).then(|| self.narrow_condition());
        let operands: Vec<Operand> =
            condition.into_iter().chain([function]).chain(args.iter().copied()).collect();
        let result = gives.filter(|_| condition.is_none() && self.choose.chance(85));
        let narrows = result == Some(Shape::Number(Type::I64)) && self.choose.chance(35);
        let descr = Descr::Call {
            ret: narrows.then(|| self.choose.pick(&Item::ALL[..6])),
            abi: self.abi(),
        };
        let may_force = matches!(opcode, Opcode::CallMayForce | Opcode::CallReleaseGil);
        self.push_call(opcode, &operands, descr, result, may_force)
    }

    /// A condition for an op that takes no wide one.
    fn narrow_condition(&mut self) -> Operand {
        let condition = self.condition();
        if condition.ty().is_wide() {
            return self.builder.op(Opcode::IntIsTrue, &[condition]).into();
        }
        condition
    }

    fn abi(&mut self) -> Abi {
        self.choose.pick(&[Abi::SysV, Abi::SysV, Abi::Win64, Abi::Win64, Abi::CalleePops])
    }

    fn push_call(
        &mut self,
        opcode: Opcode,
        args: &[Operand],
        descr: Descr,
        result: Option<Shape>,
        may_force: bool,
    ) -> Option<Var> {
        let value = result.map(|shape| self.builder.unit_mut().new_value(shape.ty()));
        self.builder.push(Op::new(opcode, value, args, descr));
        if may_force {
            let guard = Op::new(Opcode::GuardNotForced, None, &[], Descr::None);
            self.push_guard(guard, Purpose::Protects, value);
        }
        Some(Var::new(value?, result?))
    }

    fn call_loop(&mut self) -> Option<Var> {
        let (target, inputs) =
            self.catalog.loops[self.choose.below(self.catalog.loops.len())].clone();
        // Fuel spent in a branch would be out of scope after it, and in a loop it would multiply
        // the calls.
        let passes_wide = inputs.iter().any(|shape| shape.ty().is_wide());
        if self.depth > 0
            || self.fuel.is_none()
            || passes_wide
            || inputs.len() > Unit::MAX_CALL_ARGS
        {
            return self.call(Opcode::Call);
        }
        let fuel = self.burn_fuel(Purpose::Ends)?;
        let args: Vec<Operand> = inputs
            .iter()
            .map(|&shape| if shape == Shape::Fuel { fuel } else { self.existing(shape, 15) })
            .collect();
        let result = self.plan.result.filter(|_| !self.choose.chance(10));
        let may_force = self.choose.chance(40);
        self.push_call(Opcode::CallAssembler, &args, Descr::Loop(target), result, may_force)
    }
}
