//! Calls to functions and to loops, and the record that forcing reads.

use sidexit_ir::{Abi, Descr, Exit, LoopId, Op, Opcode, Operand, Type};

use super::graph::{End, Inst, Jump, Region, Var};
use super::operation::Operation;
use super::translate::Translator;
use crate::subject::Refusal;

/// The record starts with the guard's number and this flag.
const FORCED_OFFSET: u32 = 8;
const LEAST_RECORD_SIZE: u32 = 16;

impl Translator<'_, '_> {
    /// `next` is the op behind the call.
    pub fn call(&mut self, op: &Op, next: &Op) -> Result<(), Refusal> {
        if let (Opcode::GuardNotForced, Some(exit)) = (next.opcode, &next.exit) {
            self.fill_record(op, exit);
        }
        let result = match (op.opcode, &op.descr) {
            (_, &Descr::Loop(id)) => self.call_loop(op, id)?,
            (Opcode::CondCall | Opcode::CondCallValue, _) => self.call_if(op),
            _ => self.call_function(op),
        };
        if let Some(result) = result {
            self.define(op.result, result);
        }
        Ok(())
    }

    fn record(&mut self) -> Var {
        self.slot_size = self.slot_size.max(LEAST_RECORD_SIZE);
        let address = self.builder.var(Type::I64);
        self.builder.push(Inst::SlotAddress(address));
        address
    }

    pub fn force_token(&mut self) -> Var {
        let record = self.record();
        self.builder.apply_with(Operation::Add, record, 1)
    }

    pub fn forced_flag(&mut self) -> Var {
        let record = self.record();
        let flag = self.access(record, FORCED_OFFSET, 8, Region::Runtime);
        self.load(Type::I64, flag)
    }

    fn fill_record(&mut self, call: &Op, exit: &Exit) {
        let zero = Operand::from(0i64);
        let mut words = vec![i64::from(exit.id.0).into(), zero];
        for &arg in exit.args.iter().flatten() {
            // Only a call without a result can force, so the result's word need not be right.
            let is_result = call.result.is_some_and(|result| arg == result.into());
            words.push(if is_result { zero } else { arg });
        }
        let record = self.record();
        let size = self.store_words(record, Region::Runtime, words);
        self.slot_size = self.slot_size.max(size);
    }

    /// A call in the C convention, with one argument and a result.
    pub fn call_c(&mut self, callee: Var, arg: Var, ty: Type) -> Var {
        let result = self.builder.var(ty);
        self.builder.push(Inst::Call {
            result: Some(result),
            callee,
            abi: Abi::SysV,
            args: vec![arg],
            narrow: None,
        });
        result
    }

    fn call_function(&mut self, op: &Op) -> Option<Var> {
        let Descr::Call { abi, ret } = op.descr else { unreachable!("a call has a convention") };
        let (address, args) = self.runtime.callee(op);
        let args = self.read_all(args.iter().copied());
        let callee = self.builder.word(address);
        let result = op.result.map(|result| self.builder.var(result.ty()));
        let narrow = ret.filter(|&item| result.is_some() && item.is_narrow());
        self.builder.push(Inst::Call { result, callee, abi, args, narrow });
        result
    }

    /// `cond_call` calls unless its operand is 0. `cond_call_value` calls if it is, or gives it.
    fn call_if(&mut self, op: &Op) -> Option<Var> {
        let [tested] = self.args(op);
        let condition = self.builder.condition(tested);
        let calling = self.builder.new_block([]);
        let done = self.builder.new_block(op.result.map(|result| result.ty()));
        let call = Jump { to: calling, args: Vec::new() };
        let skip = Jump { to: done, args: op.result.map(|_| tested).into_iter().collect() };
        self.builder.end(match op.opcode {
            Opcode::CondCall => End::Branch { condition, yes: call, no: skip },
            _ => End::Branch { condition, yes: skip, no: call },
        });

        self.builder.switch_to(calling);
        let result = self.call_function(op);
        self.builder.jump(done, result.as_slice());

        self.builder.switch_to(done);
        self.builder.params(done).first().copied()
    }

    fn call_loop(&mut self, op: &Op, id: LoopId) -> Result<Option<Var>, Refusal> {
        self.store_words(self.words, Region::Words, op.args.iter().copied());
        let cell = self.builder.word(self.runtime.entry_cell(id)?);
        let cell = self.access(cell, 0, 8, Region::Runtime);
        let callee = self.load(Type::I64, cell);
        self.call_c(callee, self.words, Type::I32);
        let first = self.access(self.words, 0, 8, Region::Words);
        Ok(op.result.map(|result| self.load(result.ty(), first)))
    }
}
