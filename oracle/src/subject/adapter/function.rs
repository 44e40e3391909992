//! A whole function as an adapter gets it. Operations go by the names of the IR's ops.

use std::sync::LazyLock;

use rustc_hash::FxHashMap;
use sidexit_ir::{Literal, Opcode};

use super::request::{Block, Edge, Field, Op, Request, Values};
use crate::subject::Support;
use crate::subject::function::Operation::{self, *};
use crate::subject::function::Relation::*;
use crate::subject::function::Sign::{self, Signed, Unsigned};
use crate::subject::function::{Access, Atomic, Checked, Compute, End, Function, Inst, Jump, Var};

const OPERATIONS: &[(Operation, Opcode)] = &[
    (Add, Opcode::IntAdd),
    (Sub, Opcode::IntSub),
    (Mul, Opcode::IntMul),
    (And, Opcode::IntAnd),
    (Or, Opcode::IntOr),
    (Xor, Opcode::IntXor),
    (Neg, Opcode::IntNeg),
    (Not, Opcode::IntInvert),
    (Abs, Opcode::IntAbs),
    (Min(Signed), Opcode::IntMin),
    (Max(Signed), Opcode::IntMax),
    (Min(Unsigned), Opcode::UintMin),
    (Max(Unsigned), Opcode::UintMax),
    (MulHigh(Signed), Opcode::IntMulHigh),
    (MulHigh(Unsigned), Opcode::UintMulHigh),
    (AddSat(Signed), Opcode::IntAddSat),
    (SubSat(Signed), Opcode::IntSubSat),
    (AddSat(Unsigned), Opcode::UintAddSat),
    (SubSat(Unsigned), Opcode::UintSubSat),
    (ShiftLeft, Opcode::IntLshift),
    (ShiftRight(Signed), Opcode::IntRshift),
    (ShiftRight(Unsigned), Opcode::UintRshift),
    (RotateLeft, Opcode::IntRotl),
    (RotateRight, Opcode::IntRotr),
    (FunnelLeft, Opcode::IntFunnelLeft),
    (FunnelRight, Opcode::IntFunnelRight),
    (Clz, Opcode::IntClz),
    (Ctz, Opcode::IntCtz),
    (Popcount, Opcode::IntPopcount),
    (Bitreverse, Opcode::IntBitreverse),
    (Bswap, Opcode::IntBswap),
    (ThreeWay(Signed), Opcode::IntCompare),
    (ThreeWay(Unsigned), Opcode::UintCompare),
    (Trunc, Opcode::IntTrunc),
    (Extend(Signed), Opcode::IntSext),
    (Extend(Unsigned), Opcode::IntZext),
    (Bitcast, Opcode::Bitcast),
    (Copy, Opcode::SameAs),
    (FloatAdd, Opcode::FloatAdd),
    (FloatSub, Opcode::FloatSub),
    (FloatMul, Opcode::FloatMul),
    (FloatDiv, Opcode::FloatTruediv),
    (FloatSqrt, Opcode::FloatSqrt),
    (FloatNeg, Opcode::FloatNeg),
    (FloatAbs, Opcode::FloatAbs),
    (FloatMin, Opcode::FloatMin),
    (FloatMax, Opcode::FloatMax),
    (Copysign, Opcode::FloatCopysign),
    (Floor, Opcode::FloatFloor),
    (Ceil, Opcode::FloatCeil),
    (FloatTrunc, Opcode::FloatTrunc),
    (Nearest, Opcode::FloatNearest),
    (Fma, Opcode::FloatFma),
    (Demote, Opcode::FloatDemote),
    (Promote, Opcode::FloatPromote),
    (ToFloat(Signed), Opcode::IntToFloat),
    (ToFloat(Unsigned), Opcode::UintToFloat),
    (ToInt(Signed), Opcode::FloatToIntSat),
    (ToInt(Unsigned), Opcode::FloatToUintSat),
    (Splat, Opcode::VecSplat),
    (Shuffle, Opcode::VecShuffle),
    (ReduceAdd, Opcode::VecReduceAdd),
    (ReduceAnd, Opcode::VecReduceAnd),
    (ReduceOr, Opcode::VecReduceOr),
    (ReduceXor, Opcode::VecReduceXor),
    (Compare(Equal, Unsigned), Opcode::IntEq),
    (Compare(NotEqual, Unsigned), Opcode::IntNe),
    (Compare(Less, Signed), Opcode::IntLt),
    (Compare(LessOrEqual, Signed), Opcode::IntLe),
    (Compare(Greater, Signed), Opcode::IntGt),
    (Compare(GreaterOrEqual, Signed), Opcode::IntGe),
    (Compare(Less, Unsigned), Opcode::UintLt),
    (Compare(LessOrEqual, Unsigned), Opcode::UintLe),
    (Compare(Greater, Unsigned), Opcode::UintGt),
    (Compare(GreaterOrEqual, Unsigned), Opcode::UintGe),
    (NonZero, Opcode::IntIsTrue),
    (FloatCompare(Equal), Opcode::FloatEq),
    (FloatCompare(NotEqual), Opcode::FloatNe),
    (FloatCompare(Less), Opcode::FloatLt),
    (FloatCompare(LessOrEqual), Opcode::FloatLe),
    (FloatCompare(Greater), Opcode::FloatGt),
    (FloatCompare(GreaterOrEqual), Opcode::FloatGe),
    (Div(Signed), Opcode::IntDiv),
    (Rem(Signed), Opcode::IntMod),
    (Div(Unsigned), Opcode::UintDiv),
    (Rem(Unsigned), Opcode::UintMod),
    (Compare(Equal, Signed), Opcode::IntEq),
    (Compare(NotEqual, Signed), Opcode::IntNe),
    (Select, Opcode::Select),
    (GetLane, Opcode::VecGet),
    (SetLane, Opcode::VecSet),
];

const ATOMICS: [(Atomic, Opcode); 12] = [
    (Atomic::Add, Opcode::AtomicAdd),
    (Atomic::Sub, Opcode::AtomicSub),
    (Atomic::And, Opcode::AtomicAnd),
    (Atomic::Or, Opcode::AtomicOr),
    (Atomic::Xor, Opcode::AtomicXor),
    (Atomic::Nand, Opcode::AtomicNand),
    (Atomic::Swap, Opcode::AtomicSwap),
    (Atomic::Min(Signed), Opcode::AtomicMin),
    (Atomic::Max(Signed), Opcode::AtomicMax),
    (Atomic::Min(Unsigned), Opcode::AtomicUmin),
    (Atomic::Max(Unsigned), Opcode::AtomicUmax),
    (Atomic::CompareAndSwap, Opcode::AtomicCas),
];

/// For each of [`Checked`], the signed name and the unsigned one.
const CHECKED: [[&str; 2]; 3] = [
    ["int_add_checked", "uint_add_checked"],
    ["int_sub_checked", "uint_sub_checked"],
    ["int_mul_checked", "uint_mul_checked"],
];

pub(super) fn name_of(operation: Operation) -> &'static str {
    static NAMES: LazyLock<FxHashMap<Operation, &str>> = LazyLock::new(|| {
        let named = OPERATIONS.iter().map(|&(operation, opcode)| (operation, opcode.name()));
        named.chain([(Truth, "truth")]).collect()
    });
    NAMES[&operation]
}

pub(super) fn checked_name(operation: Checked, sign: Sign) -> &'static str {
    CHECKED[operation as usize][sign as usize]
}

pub(super) fn is_core_of_functions(name: &str) -> bool {
    let is_arithmetic = name.contains("int_");
    matches!(name, "truth" | "load" | "store" | "goto" | "branch" | "return")
        || (is_arithmetic && Support::CORE.iter().any(|opcode| opcode.name() == name))
}

pub(super) fn is_op_of_functions(name: &str) -> bool {
    is_core_of_functions(name)
        || matches!(name, "switch" | "call" | "slot_address")
        || CHECKED.as_flattened().contains(&name)
        || OPERATIONS.iter().any(|(_, opcode)| opcode.name() == name)
        || ATOMICS.iter().any(|(_, opcode)| opcode.name() == name)
}

pub(super) fn request(function: &Function, address: u64) -> Request<'static> {
    let mut writer = Writer { function, values: Values::default() };
    let mut blocks = Vec::with_capacity(function.blocks.len());
    for block in &function.blocks {
        let params = writer.numbers(&block.params);
        let mut ops = Vec::with_capacity(block.insts.len() + 1);
        ops.extend(block.insts.iter().filter_map(|inst| writer.inst(inst)));
        ops.push(writer.end(&block.end));
        blocks.push(Block { params, cold: block.is_cold, ops });
    }
    let slot_size = function.slot_size;
    Request::Function { r#loop: function.id.0, address, slot_size, values: writer.values, blocks }
}

struct Writer<'a> {
    function: &'a Function,
    values: Values,
}

impl Writer<'_> {
    fn number(&mut self, var: Var) -> u32 {
        match self.function.constant(var) {
            Some(lanes) => self.values.constant(Literal::from_lanes(var.ty, lanes.iter().copied())),
            None => self.values.variable(var.index, var.ty),
        }
    }

    fn numbers(&mut self, vars: &[Var]) -> Vec<u32> {
        vars.iter().map(|&var| self.number(var)).collect()
    }

    fn op(&mut self, name: &'static str, result: Option<Var>, args: &[Var]) -> Op {
        let to = result.map(|result| self.number(result));
        Op::new(name, to, self.numbers(args))
    }

    fn access(&mut self, name: &'static str, result: Option<Var>, at: &Access, args: &[Var]) -> Op {
        let mut op = self.op(name, result, &[&[at.base], args].concat());
        op.set_number("offset", at.offset);
        op
    }

    /// A constant has no op.
    fn inst(&mut self, inst: &Inst) -> Option<Op> {
        let (mut op, narrow) = match *inst {
            Inst::Constant(_) => return None,
            Inst::Compute(ref compute) => (self.compute(compute), None),
            Inst::Checked { result, overflowed, operation, sign, args, .. } => {
                let mut op = self.op(checked_name(operation, sign), Some(result), &args);
                op.set_number("overflow", self.values.condition(overflowed.index));
                (op, None)
            }
            Inst::Load { result, ref from, narrow } => {
                (self.access("load", Some(result), from, &[]), narrow)
            }
            Inst::Store { value, ref to, narrow } => {
                (self.access("store", None, to, &[value]), narrow)
            }
            Inst::Atomic { result, operation, ref at, ref args } => {
                let listed = ATOMICS.iter().find(|(listed, _)| *listed == operation);
                let (_, opcode) = listed.expect("each is listed");
                (self.access(opcode.name(), Some(result), at, args), None)
            }
            Inst::SlotAddress(result) => (self.op("slot_address", Some(result), &[]), None),
            Inst::Call { result, callee, abi, ref args, narrow } => {
                let mut op = self.op("call", result, &[&[callee], &args[..]].concat());
                op.set("abi", Field::Name(abi.name()));
                (op, narrow)
            }
        };
        op.set_item(narrow);
        Some(op)
    }

    fn compute(&mut self, compute: &Compute) -> Op {
        let &Compute { result, operation, ref args, promises, .. } = compute;
        if matches!(operation, Compare(..) | FloatCompare(_) | NonZero) {
            self.values.condition(result.index);
        }
        let values = if operation == Shuffle { &args[..2] } else { args };
        let mut op = self.op(name_of(operation), Some(result), values);
        if operation == Shuffle {
            let lanes = self.function.constant(args[2]).expect("positions are constant");
            op.set("positions", Field::Numbers(lanes.iter().map(|&lane| lane as u32).collect()));
        }
        op.assume(promises);
        op
    }

    fn end(&mut self, end: &End) -> Op {
        let (mut op, jumps): (Op, Vec<&Jump>) = match end {
            End::Jump(jump) => (self.op("goto", None, &[]), vec![jump]),
            End::Branch { condition, yes, no } => {
                (self.op("branch", None, &[*condition]), vec![yes, no])
            }
            End::Switch { tested, cases, default, .. } => {
                let mut op = self.op("switch", None, &[*tested]);
                let keys = cases.iter().map(|&(key, _)| self.values.key(key, tested.ty));
                op.set("keys", Field::Numbers(keys.collect()));
                (op, cases.iter().map(|(_, jump)| jump).chain([default]).collect())
            }
            &End::Return(exit) => {
                let number = self.function.constant(exit).expect("an exit's number is constant");
                let mut op = self.op("return", None, &[]);
                op.set_number("exit", number[0] as u64);
                return op;
            }
        };
        let edge = |jump: &Jump| Edge { block: jump.to as u32, args: self.numbers(&jump.args) };
        op.set("edges", Field::Edges(jumps.into_iter().map(edge).collect()));
        op
    }
}
