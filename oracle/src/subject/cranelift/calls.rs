//! Calls to functions and to loops, and the record that forcing reads.

use cranelift_codegen::ir::{
    self as clif, AbiParam, InstBuilder, Signature, StackSlotData, StackSlotKind, Value, types,
};
use cranelift_codegen::isa::CallConv;
use sidexit_ir::{Abi, Descr, Item, Op, Opcode, Operand, Type};

use super::translate::{ACCESS, Translator, clif_type, loop_signature};
use crate::subject::Refusal;

impl Translator<'_, '_> {
    /// `next` is the op behind the call.
    pub fn call(&mut self, op: &Op, next: &Op) -> Result<(), Refusal> {
        if let (Opcode::GuardNotForced, Some(exit)) = (next.opcode, &next.exit) {
            // Only a call without a result can force, so the result's word need not be right.
            let known = |&arg: &Operand| {
                if arg.value().is_some_and(|value| Some(value) == op.result) {
                    0i64.into()
                } else {
                    arg
                }
            };
            let words: Vec<Operand> = [exit.id.0.into(), 0i64]
                .map(Operand::from)
                .into_iter()
                .chain(exit.args.iter().flatten().map(known))
                .collect();
            let record = self.record_address(0);
            let slot =
                &mut self.cursor.func.sized_stack_slots[self.record.expect("it was just made")];
            slot.size = slot.size.max(8 * words.len() as u32);
            self.store_words(record, words);
        }
        let result = match (op.opcode, &op.descr) {
            (_, &Descr::Loop(id)) => {
                let cell = self.runtime.entry_cell(id)?;
                self.call_loop(op, cell)
            }
            (Opcode::CondCall | Opcode::CondCallValue, _) => self.call_if(op),
            _ => self.call_function(op),
        };
        result.into_iter().for_each(|result| self.define(op.result, result));
        Ok(())
    }

    pub fn record_address(&mut self, offset: i32) -> Value {
        let new = || {
            self.cursor.func.create_sized_stack_slot(StackSlotData::new(
                StackSlotKind::ExplicitSlot,
                16,
                3,
            ))
        };
        let record = *self.record.get_or_insert_with(new);
        self.cursor.ins().stack_addr(types::I64, record, offset)
    }

    pub fn call_address(
        &mut self,
        address: u64,
        abi: Abi,
        args: &[Value],
        result: Option<clif::Type>,
    ) -> Option<Value> {
        let signature = Signature {
            params: args
                .iter()
                .map(|&arg| AbiParam::new(self.cursor.func.dfg.value_type(arg)))
                .collect(),
            returns: result.map(AbiParam::new).into_iter().collect(),
            call_conv: if abi == Abi::Win64 {
                CallConv::WindowsFastcall
            } else {
                CallConv::SystemV
            },
        };
        let signature = self.cursor.func.import_signature(signature);
        let callee = self.constant(Type::I64, address);
        let call = self.cursor.ins().call_indirect(signature, callee, args);
        self.cursor.func.dfg.inst_results(call).first().copied()
    }

    fn call_function(&mut self, op: &Op) -> Option<Value> {
        let (Descr::Call { abi, ret }, (address, args)) = (&op.descr, self.runtime.callee(op))
        else {
            unreachable!("a call has a convention")
        };
        let args: Vec<Value> = args.iter().map(|&arg| self.read(arg)).collect();
        let narrow = ret.filter(|item| item.is_narrow());
        let returned = narrow.and_then(|item| clif::Type::int_with_byte_size(item.size() as u16));
        let result = self.call_address(
            address,
            *abi,
            &args,
            op.result.map(|result| returned.unwrap_or(clif_type(result.ty()))),
        )?;
        Some(match narrow.map(Item::is_signed) {
            Some(true) => self.cursor.ins().sextend(types::I64, result),
            Some(false) => self.cursor.ins().uextend(types::I64, result),
            None => result,
        })
    }

    fn call_if(&mut self, op: &Op) -> Option<Value> {
        let ([tested], has_result) = (self.args(op), op.result.is_some());
        let (calling, done) =
            (self.new_block(&[]), self.new_block(&[types::I64][..has_result.into()]));
        match op.opcode {
            Opcode::CondCall => self.cursor.ins().brif(tested, calling, &[], done, &[]),
            _ => self.cursor.ins().brif(
                tested,
                done,
                &[tested.into()][..has_result.into()],
                calling,
                &[],
            ),
        };
        self.switch_to(calling);
        let result = self.call_function(op).map(Into::into);
        self.cursor.ins().jump(done, &result);
        self.switch_to(done)
    }

    fn call_loop(&mut self, op: &Op, cell: u64) -> Option<Value> {
        self.store_words(self.words, op.args.iter().copied());
        let (signature, cell) =
            (self.cursor.func.import_signature(loop_signature()), self.constant(Type::I64, cell));
        let callee = self.load(Item::I64, cell, 0);
        self.cursor.ins().call_indirect(signature, callee, &[self.words]);
        op.result
            .map(|result| self.cursor.ins().load(clif_type(result.ty()), ACCESS, self.words, 0))
    }
}
