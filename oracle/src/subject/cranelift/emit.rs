//! Walks a function's blocks, and hands each instruction to its spelling in CLIF.

use cranelift_codegen::cursor::{Cursor, FuncCursor};
use cranelift_codegen::ir::immediates::{Ieee32, Ieee64};
use cranelift_codegen::ir::{
    self as clif, ConstantData, Endianness, InstBuilder, MemFlagsData, StackSlot, StackSlotData,
    StackSlotKind, UserFuncName, Value, types,
};
use rustc_hash::FxHashSet;
use sidexit_ir::{Abi, Target, Type};

use super::calls::signature;
use super::options::Options;
use crate::subject::extensions::Extension;
use crate::subject::function::{Function, Inst, Sign, Var};

/// The choices that hold for a whole function. Each is a salt for its spelling.
#[derive(Clone, Copy)]
pub(super) enum Habit {
    Calls,
    Constants,
    AliasRegions,
    Handlers,
}

pub(super) struct Emitter<'a> {
    pub source: &'a Function,
    pub options: &'a Options,
    pub cursor: FuncCursor<'a>,
    pub blocks: Vec<clif::Block>,
    values: Vec<Option<Value>>,
    /// The conditions that are any number but 0 when they hold. Other scalar ones are 1.
    pub loose_conditions: FxHashSet<Var>,
    slot: Option<StackSlot>,
}

pub(super) fn clif_type(ty: Type) -> clif::Type {
    let lane = match ty.lane() {
        Type::F64 => types::F64,
        Type::F32 => types::F32,
        lane => clif::Type::int(lane.bits() as u16).expect("Cranelift has the width"),
    };
    lane.by(ty.lanes()).expect("Cranelift has the vector")
}

pub(super) fn function(source: &Function, options: &Options) -> clif::Function {
    let signature = signature(options.target, Abi::SysV, [types::I64], Some(types::I32));
    let name = UserFuncName::user(0, source.id.0);
    let mut function = clif::Function::with_name_signature(name, signature);
    let slot = StackSlotData::new(StackSlotKind::ExplicitSlot, source.slot_size, 3);
    let mut emitter = Emitter {
        source,
        options,
        slot: (source.slot_size > 0).then(|| function.create_sized_stack_slot(slot)),
        cursor: FuncCursor::new(&mut function),
        blocks: Vec::new(),
        values: vec![None; source.var_count],
        loose_conditions: FxHashSet::default(),
    };
    emitter.declare_blocks();
    emitter.fill_blocks();
    function
}

impl Emitter<'_> {
    fn declare_blocks(&mut self) {
        for block in &self.source.blocks {
            let made = self.cursor.func.dfg.make_block();
            for &param in &block.params {
                let value = self.cursor.func.dfg.append_block_param(made, clif_type(param.ty));
                self.define(param, value);
            }
            self.blocks.push(made);
        }
    }

    fn fill_blocks(&mut self) {
        for (index, block) in self.source.blocks.iter().enumerate() {
            self.switch_to(self.blocks[index]);
            if block.is_cold {
                self.cursor.func.layout.set_cold(self.blocks[index]);
            }
            for inst in &block.insts {
                self.inst(inst);
            }
            self.end(&block.end);
        }
    }

    fn inst(&mut self, inst: &Inst) {
        match *inst {
            Inst::Constant(var) => {
                let lanes = self.source.constant(var).expect("a constant has bits");
                let value = self.constant(clif_type(var.ty), lanes);
                self.define(var, value);
            }
            Inst::Compute(ref compute) => {
                let value = self.compute(compute);
                self.define(compute.result, value);
            }
            Inst::Checked { result, overflowed, operation, sign, args, spelling } => {
                let [value, flag] = self.checked(operation, sign, args, spelling);
                self.define(result, value);
                self.define(overflowed, flag);
            }
            Inst::Load { result, from, narrow } => {
                let value = self.load(clif_type(result.ty), from, narrow);
                self.define(result, value);
            }
            Inst::Store { value, to, narrow } => self.store(self.value(value), to, narrow),
            Inst::Atomic { result, operation, at, ref args } => {
                let value = self.atomic(operation, at, args);
                self.define(result, value);
            }
            Inst::SlotAddress(result) => {
                let slot = self.slot.expect("the function has a slot");
                let value = self.cursor.ins().stack_addr(types::I64, slot, 0);
                self.define(result, value);
            }
            Inst::Call { result, callee, abi, ref args, narrow } => {
                self.call(result, callee, abi, args, narrow);
            }
        }
    }

    pub fn target(&self) -> Target {
        self.options.target
    }

    pub fn has(&self, extension: Extension) -> bool {
        self.options.extensions.contains(&extension)
    }

    /// One of `count` forms, the same throughout the function.
    pub fn habit(&self, habit: Habit, count: usize) -> usize {
        self.source.spelling.derive(habit as u64).pick(count)
    }

    pub fn switch_to(&mut self, block: clif::Block) {
        self.cursor.func.layout.append_block(block);
        self.cursor.goto_bottom(block);
    }

    pub fn define(&mut self, var: Var, value: Value) {
        self.values[var.index] = Some(value);
    }

    pub fn value(&self, var: Var) -> Value {
        self.values[var.index].expect("a definition comes before its uses")
    }

    pub fn type_of(&self, value: Value) -> clif::Type {
        self.cursor.func.dfg.value_type(value)
    }

    /// A constant with these bits in each lane.
    pub fn number(&mut self, ty: clif::Type, bits: u128) -> Value {
        let mask = u128::MAX >> (128 - ty.lane_bits());
        self.constant(ty, &vec![bits & mask; ty.lane_count() as usize])
    }

    pub fn constant(&mut self, ty: clif::Type, lanes: &[u128]) -> Value {
        let bits = lanes[0];
        let is_built = self.habit(Habit::Constants, 2) == 1;
        if ty.is_vector() {
            if is_built && lanes.iter().all(|&lane| lane == bits) {
                let lane = self.constant(ty.lane_type(), &[bits]);
                return self.cursor.ins().splat(ty, lane);
            }
            let lane_bytes = ty.lane_type().bytes() as usize;
            let bytes =
                lanes.iter().flat_map(|lane| lane.to_le_bytes().into_iter().take(lane_bytes));
            let data = self.cursor.func.dfg.constants.insert(ConstantData::from_iter(bytes));
            return self.cursor.ins().vconst(ty, data);
        }
        match ty {
            types::F64 | types::F32 if is_built => {
                let integer = self.constant(ty.as_int(), lanes);
                self.bitcast(ty, integer)
            }
            types::F64 => self.cursor.ins().f64const(Ieee64::with_bits(bits as u64)),
            types::F32 => self.cursor.ins().f32const(Ieee32::with_bits(bits as u32)),
            types::I128 => {
                let low = self.cursor.ins().iconst(types::I64, bits as i64);
                if !is_built && u64::try_from(bits).is_ok() {
                    self.cursor.ins().uextend(ty, low)
                } else if !is_built && i64::try_from(bits as i128).is_ok() {
                    self.cursor.ins().sextend(ty, low)
                } else {
                    let high = self.cursor.ins().iconst(types::I64, (bits >> 64) as i64);
                    self.cursor.ins().iconcat(low, high)
                }
            }
            _ => self.cursor.ins().iconst(ty, bits as i64),
        }
    }

    pub fn bitcast(&mut self, ty: clif::Type, value: Value) -> Value {
        if self.type_of(value) == ty {
            return value;
        }
        let flags = MemFlagsData::new().with_endianness(Endianness::Little);
        self.cursor.ins().bitcast(ty, flags, value)
    }

    /// An integer in another width, or in its own.
    pub fn resize(&mut self, ty: clif::Type, sign: Sign, value: Value) -> Value {
        let bits = self.type_of(value).bits();
        match sign {
            _ if ty.bits() == bits => value,
            _ if ty.bits() < bits => self.cursor.ins().ireduce(ty, value),
            Sign::Signed => self.cursor.ins().sextend(ty, value),
            Sign::Unsigned => self.cursor.ins().uextend(ty, value),
        }
    }
}
