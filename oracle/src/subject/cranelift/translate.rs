//! Walks the code that a loop can reach, and hands each op to its translation.

use cranelift_codegen::cursor::{Cursor, FuncCursor};
use cranelift_codegen::ir::immediates::{Ieee32, Ieee64};
use cranelift_codegen::ir::{
    self as clif, AbiParam, Block, Function, InstBuilder, MemFlagsData, Signature, StackSlot,
    UserFuncName, types,
};
use cranelift_codegen::isa::CallConv;
use rustc_hash::{FxHashMap, FxHashSet};
use sidexit_ir::{Effect, ExitId, Op, Opcode, Operand, Type, Value};

use super::Program;
use crate::subject::{Refusal, Runtime};

/// No access traps, and any may be unaligned.
pub(super) const ACCESS: MemFlagsData = MemFlagsData::new().with_notrap();

/// A unit, and the index of a label or a block in it; `None` is its entry.
pub(super) type Start = (usize, Option<usize>);

pub(super) struct Translator<'a, 'r> {
    pub program: &'a Program,
    pub runtime: &'a mut Runtime<'r>,
    pub cursor: FuncCursor<'a>,
    /// The function's argument.
    pub words: clif::Value,
    /// The entry or the label above the code being translated. A label binds its arguments anew.
    pub region: Start,
    values: FxHashMap<(Start, Value), clif::Value>,
    blocks: FxHashMap<Start, Block>,
    /// The blocks that are still empty, each with its region.
    waiting: Vec<(Start, Start)>,
    pub guards: FxHashSet<ExitId>,
    /// Whether the last `_ovf` op overflowed.
    pub overflowed: Option<clif::Value>,
    /// What a force token points to.
    pub record: Option<StackSlot>,
}

pub(super) fn clif_type(ty: Type) -> clif::Type {
    match ty {
        Type::I64 | Type::Ref => types::I64,
        Type::I32 => types::I32,
        Type::F64 => types::F64,
        Type::F32 => types::F32,
        Type::Wide(_) => unreachable!("no wide type is supported"),
    }
}

pub(super) fn loop_signature() -> Signature {
    Signature {
        params: vec![AbiParam::new(types::I64)],
        returns: vec![AbiParam::new(types::I32)],
        call_conv: CallConv::SystemV,
    }
}

/// The function that starts with `unit`, and the guards in it.
pub(super) fn function(
    program: &Program,
    unit: usize,
    runtime: &mut Runtime<'_>,
) -> Result<(Function, FxHashSet<ExitId>), Refusal> {
    let mut function =
        Function::with_name_signature(UserFuncName::user(0, unit as u32), loop_signature());
    let entry = function.dfg.make_block();
    let words = function.dfg.append_block_param(entry, types::I64);
    function.layout.append_block(entry);
    let (cursor, region) = (FuncCursor::new(&mut function).at_bottom(entry), (unit, None));
    let (values, blocks, waiting, guards, overflowed, record) = Default::default();
    let mut translator = Translator {
        program,
        runtime,
        cursor,
        words,
        region,
        values,
        blocks,
        waiting,
        guards,
        overflowed,
        record,
    };
    for (position, &input) in program.units[unit].0.inputs.iter().enumerate() {
        let loaded =
            translator.cursor.ins().load(clif_type(input.ty()), ACCESS, words, 8 * position as i32);
        translator.define(Some(input), loaded);
    }
    translator.ops(unit, 0)?;
    while let Some((start, region)) = translator.waiting.pop() {
        translator.block(start, region)?;
    }
    let guards = translator.guards;
    Ok((function, guards))
}

impl Translator<'_, '_> {
    fn params(&self, (unit, header): Start) -> Vec<Value> {
        let unit = &self.program.units[unit].0;
        header.map_or_else(
            || unit.inputs.clone(),
            |at| unit.ops[at].args.iter().filter_map(|arg| arg.value()).collect(),
        )
    }

    /// The block for `start`. It is filled after one that leads to it, and so after all that dominate it.
    pub fn block_for(&mut self, start: Start) -> Block {
        if let Some(&block) = self.blocks.get(&start) {
            return block;
        }
        let block = self.cursor.func.dfg.make_block();
        self.params(start).iter().for_each(|param| {
            _ = self.cursor.func.dfg.append_block_param(block, clif_type(param.ty()))
        });
        let keeps_scope =
            start.1.is_some_and(|at| self.program.units[start.0].0.ops[at].opcode == Opcode::Block);
        self.waiting.push((start, if keeps_scope { self.region } else { start }));
        self.blocks.insert(start, block);
        block
    }

    fn block(&mut self, start: Start, region: Start) -> Result<(), Refusal> {
        let block = self.blocks[&start];
        self.region = region;
        self.switch_to(block);
        for (position, param) in self.params(start).into_iter().enumerate() {
            self.define(Some(param), self.cursor.func.dfg.block_params(block)[position]);
        }
        self.ops(start.0, start.1.map_or(0, |header| header + 1))
    }

    fn ops(&mut self, unit: usize, first: usize) -> Result<(), Refusal> {
        let ops = &self.program.units[unit].0.ops;
        for (at, op) in ops.iter().enumerate().skip(first) {
            match op.opcode.effect() {
                Effect::Pure | Effect::Overflow | Effect::Hint => self.compute(op),
                Effect::Read | Effect::Write | Effect::Allocate => self.access(op),
                Effect::Call => self.call(op, &ops[at + 1])?,
                Effect::Guard => self.guard(op),
                Effect::Header | Effect::Terminator => {
                    self.transfer(unit, op);
                    break;
                }
            }
        }
        Ok(())
    }

    pub fn new_block(&mut self, params: &[clif::Type]) -> Block {
        let block = self.cursor.func.dfg.make_block();
        params.iter().for_each(|&ty| _ = self.cursor.func.dfg.append_block_param(block, ty));
        block
    }

    /// Starts `block`, and gives its first parameter if it has one.
    pub fn switch_to(&mut self, block: Block) -> Option<clif::Value> {
        self.cursor.func.layout.append_block(block);
        self.cursor.goto_bottom(block);
        self.cursor.func.dfg.block_params(block).first().copied()
    }

    pub fn define(&mut self, result: Option<Value>, value: clif::Value) {
        self.values.extend(result.map(|result| ((self.region, result), value)));
    }

    pub fn constant(&mut self, ty: Type, bits: u64) -> clif::Value {
        match ty {
            Type::F64 => self.cursor.ins().f64const(Ieee64::with_bits(bits)),
            Type::F32 => self.cursor.ins().f32const(Ieee32::with_bits(bits as u32)),
            _ => self.cursor.ins().iconst(clif_type(ty), (bits & ty.mask()) as i64),
        }
    }

    pub fn read(&mut self, operand: Operand) -> clif::Value {
        match operand {
            Operand::Value(value) => self.values[&(self.region, value)],
            _ => self.constant(operand.ty(), self.runtime.bits(operand).expect("it is no value")),
        }
    }

    /// The first `N` arguments of `op`.
    pub fn args<const N: usize>(&mut self, op: &Op) -> [clif::Value; N] {
        std::array::from_fn(|position| self.read(op.args[position]))
    }

    /// Stores values in the words from `address` on.
    pub fn store_words(
        &mut self,
        address: clif::Value,
        operands: impl IntoIterator<Item = Operand>,
    ) {
        for (operand, offset) in operands.into_iter().zip((0..).step_by(8)) {
            let value = self.read(operand);
            self.cursor.ins().store(ACCESS, value, address, offset);
        }
    }
}
