//! Walks the code that a loop can reach, and hands each op to its translation.

use rustc_hash::{FxHashMap, FxHashSet};
use sidexit_ir::{Descr, Effect, ExitId, LoopId, Op, Opcode, Operand, Value};

use super::builder::{Builder, Dialect};
use super::graph::{BlockIndex, Function, Region, Var};
use super::program::{Program, Start};
use crate::subject::{Refusal, Runtime};

/// A block that is still empty.
struct Waiting {
    start: Start,
    scope: Start,
}

pub(super) struct Translator<'a, 'r> {
    pub program: &'a Program,
    pub runtime: &'a mut Runtime<'r>,
    pub builder: Builder<'a>,
    /// The function's argument.
    pub words: Var,
    /// The entry or the label above the code being translated. A label binds its arguments anew.
    scope: Start,
    values: FxHashMap<(Start, Value), Var>,
    blocks: FxHashMap<Start, BlockIndex>,
    waiting: Vec<Waiting>,
    pub guards: FxHashSet<ExitId>,
    /// Whether the last `_ovf` op overflowed.
    pub overflowed: Option<Var>,
    /// The frame's slot holds the record that a force token points to.
    pub slot_size: u32,
}

pub(super) fn function(
    program: &Program,
    id: LoopId,
    entry: Start,
    runtime: &mut Runtime<'_>,
    dialect: &Dialect<'_>,
) -> Result<Function, Refusal> {
    let builder = Builder::new(dialect);
    let mut translator = Translator {
        program,
        runtime,
        words: builder.params(builder.current())[0],
        builder,
        scope: entry,
        values: FxHashMap::default(),
        blocks: FxHashMap::default(),
        waiting: Vec::new(),
        guards: FxHashSet::default(),
        overflowed: None,
        slot_size: 0,
    };
    translator.load_inputs(entry);
    translator.ops(entry)?;
    while let Some(waiting) = translator.waiting.pop() {
        translator.fill(waiting)?;
    }
    Ok(translator.builder.finish(id, translator.slot_size, translator.guards))
}

impl Translator<'_, '_> {
    fn header(&self, start: Start) -> Option<&Op> {
        start.header.map(|at| &self.program.units[start.unit].ops[at])
    }

    fn params(&self, start: Start) -> Vec<Value> {
        match self.header(start) {
            Some(header) => header.args.iter().filter_map(|arg| arg.value()).collect(),
            None => self.program.units[start.unit].inputs.clone(),
        }
    }

    fn load_inputs(&mut self, entry: Start) {
        // The inputs have no op of their own to take a spelling from.
        self.builder.start_op(Opcode::Label);
        let mut offset = 0;
        for input in self.params(entry) {
            let from = self.access(self.words, offset, 8, Region::Words);
            let loaded = self.load(input.ty(), from);
            self.define(Some(input), loaded);
            offset += 8 * input.ty().words() as u32;
        }
    }

    /// The block for `start`. It is filled after one that leads to it, and so after all that
    /// dominate it.
    pub fn block_for(&mut self, start: Start) -> BlockIndex {
        if let Some(&block) = self.blocks.get(&start) {
            return block;
        }
        let params = self.params(start);
        let block = self.builder.new_block(params.iter().map(|param| param.ty()));
        let keeps_scope = self.header(start).is_some_and(|header| header.opcode == Opcode::Block);
        self.waiting.push(Waiting { start, scope: if keeps_scope { self.scope } else { start } });
        self.blocks.insert(start, block);
        block
    }

    fn fill(&mut self, Waiting { start, scope }: Waiting) -> Result<(), Refusal> {
        let block = self.blocks[&start];
        self.scope = scope;
        self.builder.switch_to(block);
        for (position, param) in self.params(start).into_iter().enumerate() {
            self.define(Some(param), self.builder.params(block)[position]);
        }
        self.ops(start)
    }

    fn ops(&mut self, start: Start) -> Result<(), Refusal> {
        let ops = &self.program.units[start.unit].ops;
        let first = start.header.map_or(0, |header| header + 1);
        for (at, op) in ops.iter().enumerate().skip(first) {
            self.builder.start_op(op.opcode);
            match op.opcode.effect() {
                Effect::Pure | Effect::Hint => self.compute(op),
                Effect::Overflow => {
                    let [a, b] = self.args(op);
                    let wrapped = self.builder.overflowing(op.opcode, a, b);
                    self.define(op.result, wrapped.value);
                    self.overflowed = Some(wrapped.overflowed);
                }
                Effect::Read | Effect::Write => self.read_or_write(op),
                Effect::Allocate => self.allocate(op),
                Effect::Call => self.call(op, &ops[at + 1])?,
                Effect::Guard => self.guard(op),
                Effect::Header | Effect::Terminator => {
                    self.transfer(start.unit, op);
                    break;
                }
            }
        }
        Ok(())
    }

    fn compute(&mut self, op: &Op) {
        let Some(result) = op.result else { return };
        let value = if op.opcode == Opcode::ForceToken {
            self.force_token()
        } else {
            let mut args = self.read_all(op.args.iter().copied());
            if let Descr::Positions(positions) = &op.descr {
                args.push(self.builder.positions(positions.iter().map(|&lane| lane.into())));
            }
            self.builder.arithmetic(op.opcode, &args, result.ty(), op.promises)
        };
        self.define(op.result, value);
    }

    pub fn define(&mut self, result: Option<Value>, var: Var) {
        if let Some(result) = result {
            self.values.insert((self.scope, result), var);
        }
    }

    pub fn read(&mut self, operand: Operand) -> Var {
        match operand {
            Operand::Value(value) => self.values[&(self.scope, value)],
            Operand::Wide(literal) => self.builder.lanes(literal.ty(), literal.lanes()),
            Operand::Const(_) | Operand::Global(..) => {
                let bits = self.runtime.bits(operand).expect("it is no value");
                self.builder.constant(operand.ty(), bits.into())
            }
        }
    }

    pub fn read_all(&mut self, operands: impl IntoIterator<Item = Operand>) -> Vec<Var> {
        operands.into_iter().map(|operand| self.read(operand)).collect()
    }

    /// The first `N` arguments of `op`.
    pub fn args<const N: usize>(&mut self, op: &Op) -> [Var; N] {
        std::array::from_fn(|position| self.read(op.args[position]))
    }

    /// Stores values in the words from `base` on, and gives the bytes that they take.
    pub fn store_words(
        &mut self,
        base: Var,
        region: Region,
        operands: impl IntoIterator<Item = Operand>,
    ) -> u32 {
        let mut offset = 0;
        for operand in operands {
            let value = self.read(operand);
            let to = self.access(base, offset, 8, region);
            self.store(value, to);
            offset += 8 * operand.ty().words() as u32;
        }
        offset
    }
}
