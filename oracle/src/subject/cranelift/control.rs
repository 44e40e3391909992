//! The ends of blocks.

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::{BlockArg, BlockCall, InstBuilder, JumpTableData, Value, types};

use super::emit::Emitter;
use crate::subject::function::{End, Jump, Sign};

impl Emitter<'_> {
    pub fn end(&mut self, end: &End) {
        match end {
            End::Jump(jump) => self.jump(jump),
            End::Branch { condition, yes, no } => {
                let condition = self.value(*condition);
                let [yes_args, no_args] = [yes, no].map(|jump| self.block_args(jump));
                let [yes, no] = [yes, no].map(|jump| self.blocks[jump.to]);
                self.cursor.ins().brif(condition, yes, &yes_args, no, &no_args);
            }
            End::Switch { tested, cases, default, spelling } => {
                let tested = self.value(*tested);
                let spread = cases[cases.len() - 1].0.abs_diff(cases[0].0);
                let is_dense = match spelling.pick(2) {
                    0 => cases.len() >= 3 && spread < 3 * cases.len() as u64,
                    _ => spread < 64,
                };
                if is_dense {
                    self.switch_by_table(tested, cases, default);
                } else {
                    self.switch_by_comparing(tested, cases, default);
                }
            }
            End::Return(value) => {
                let value = self.value(*value);
                self.cursor.ins().return_(&[value]);
            }
        }
    }

    fn block_args(&self, jump: &Jump) -> Vec<BlockArg> {
        jump.args.iter().map(|&arg| self.value(arg).into()).collect()
    }

    fn block_call(&mut self, jump: &Jump) -> BlockCall {
        let args = self.block_args(jump);
        self.cursor.func.dfg.block_call(self.blocks[jump.to], &args)
    }

    fn jump(&mut self, jump: &Jump) {
        let args = self.block_args(jump);
        self.cursor.ins().jump(self.blocks[jump.to], &args);
    }

    fn key(&mut self, tested: Value, key: i64) -> Value {
        self.number(self.type_of(tested), i128::from(key) as u128)
    }

    fn switch_by_comparing(&mut self, tested: Value, cases: &[(i64, Jump)], default: &Jump) {
        for (key, jump) in cases {
            let key = self.key(tested, *key);
            let matches = self.cursor.ins().icmp(IntCC::Equal, tested, key);
            let args = self.block_args(jump);
            let next = self.cursor.func.dfg.make_block();
            self.cursor.ins().brif(matches, self.blocks[jump.to], &args, next, &[]);
            self.switch_to(next);
        }
        self.jump(default);
    }

    fn switch_by_table(&mut self, tested: Value, cases: &[(i64, Jump)], default: &Jump) {
        let lowest = cases[0].0;
        let mut jumps = Vec::new();
        for (key, jump) in cases {
            jumps.resize(key.abs_diff(lowest) as usize, default);
            jumps.push(jump);
        }
        let first = self.key(tested, lowest);
        let mut position = self.cursor.ins().isub(tested, first);
        if self.type_of(tested).bits() > 32 {
            let past_the_end = self.key(tested, jumps.len() as i64);
            let fits = self.cursor.ins().icmp(IntCC::UnsignedLessThan, position, past_the_end);
            position = self.select(fits, position, past_the_end);
        }
        let position = self.resize(types::I32, Sign::Unsigned, position);
        let entries: Vec<BlockCall> = jumps.into_iter().map(|jump| self.block_call(jump)).collect();
        let table = JumpTableData::new(self.block_call(default), &entries);
        let table = self.cursor.func.create_jump_table(table);
        self.cursor.ins().br_table(position, table);
    }
}
