//! The operations on vectors that are no single instruction, and other spellings of some that are.
//!
//! Every vector has 128 bits. A condition on lanes is a mask of integers as wide as they are.

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::{
    self as clif, ConstantData, InstBuilder, InstructionData, Opcode, Value, types,
};
use sidexit_ir::Target;

use super::emit::{Emitter, clif_type};
use crate::subject::extensions::Extension;
use crate::subject::function::Operation::{self, *};
use crate::subject::function::Sign::{self, Signed, Unsigned};
use crate::subject::function::{Compute, Spelling, Var};

/// A position for `swizzle` and `x86_pshufb` that gives 0.
const NO_BYTE: u8 = 0x80;

/// The positions of the bytes of these lanes.
pub(super) fn bytes_of(lanes: impl IntoIterator<Item = u32>, lane_bytes: u32) -> Vec<u8> {
    let bytes = lanes.into_iter().flat_map(|lane| lane * lane_bytes..(lane + 1) * lane_bytes);
    bytes.map(|byte| byte as u8).collect()
}

impl Emitter<'_> {
    /// Gives `None` where the plain instruction is wanted.
    pub fn on_vectors(&mut self, compute: &Compute) -> Option<Value> {
        let Compute { operation, spelling, ref args, .. } = *compute;
        let ty = clif_type(compute.result.ty);
        let a = self.value(args[0]);
        let b = args.get(1).map_or(a, |&second| self.value(second));
        Some(match operation {
            Truth => a,
            Select if args[0].ty.is_vector() => self.blend(a, b, self.value(args[2]), spelling),
            ShiftLeft | ShiftRight(_) => self.shift(operation, a, args[1]),
            MulHigh(sign) => self.mul_high(sign, a, b),
            GetLane => self.get_lane(a, args[1]),
            SetLane => self.set_lane(a, args[1], self.value(args[2])),
            Shuffle => {
                let lanes = self.source.constant(args[2]).expect("the positions are a constant");
                let bytes = bytes_of(lanes.iter().map(|&lane| lane as u32), ty.lane_type().bytes());
                self.shuffle_as_spelled(ty, [a, b], bytes, spelling)
            }
            ReduceAdd => {
                let mut sums = a;
                for _ in 0..self.type_of(a).log2_lane_count() {
                    sums = self.cursor.ins().iadd_pairwise(sums, sums);
                }
                self.cursor.ins().extractlane(sums, 0)
            }
            _ if spelling.pick(2) == 0 => return None,

            AddSat(sign) | SubSat(sign) if ty.lane_bits() <= 16 => {
                self.saturate_by_narrowing(operation, sign, a, b)
            }
            FloatNeg | FloatAbs | Copysign => self.change_sign(operation, a, b),
            // x86-64 has no `scalar_to_vector` of a byte.
            Splat if ty != types::I8X16 || self.target() != Target::X86_64 => {
                let vector = self.cursor.ins().scalar_to_vector(ty, a);
                let bytes = bytes_of((0..ty.lane_count()).map(|_| 0), ty.lane_type().bytes());
                self.shuffle(ty, [vector, vector], bytes)
            }
            _ => return None,
        })
    }

    fn blend(&mut self, mask: Value, yes: Value, no: Value, spelling: Spelling) -> Value {
        let ty = self.type_of(yes);
        if !self.has(Extension::Sse42) || spelling.pick(2) == 0 {
            let mask = self.bitcast(ty, mask);
            return self.cursor.ins().bitselect(mask, yes, no);
        }
        let integers = if ty == types::I16X8 { types::I8X16 } else { ty.as_int() };
        let [mask, yes, no] = [mask, yes, no].map(|vector| self.bitcast(integers, vector));
        let blended = self.cursor.ins().blendv(mask, yes, no);
        self.bitcast(ty, blended)
    }

    /// CLIF shifts all lanes by one count. Counts that differ are applied a bit at a time.
    fn shift(&mut self, operation: Operation, mut vector: Value, counts: Var) -> Value {
        let ty = self.type_of(vector);
        if let Some(count) = self.common_lane(counts) {
            return self.plain(operation, &[vector, count], ty);
        }
        let counts = self.value(counts);
        for step in 0..ty.lane_bits().ilog2() {
            let bit = self.number(ty, 1 << step);
            let kept = self.cursor.ins().band(counts, bit);
            let is_set = self.cursor.ins().icmp(IntCC::Equal, kept, bit);
            let count = self.number(types::I32, 1 << step);
            let shifted = self.plain(operation, &[vector, count], ty);
            vector = self.cursor.ins().bitselect(is_set, shifted, vector);
        }
        vector
    }

    /// What each lane holds, if they are known to be the same.
    fn common_lane(&mut self, vector: Var) -> Option<Value> {
        if let Some(lanes) = self.source.constant(vector) {
            let is_common = lanes.iter().all(|&lane| lane == lanes[0]);
            return is_common.then(|| self.number(clif_type(vector.ty.lane()), lanes[0]));
        }
        let dfg = &self.cursor.func.dfg;
        match dfg.insts[dfg.value_def(self.value(vector)).inst()?] {
            InstructionData::Unary { opcode: Opcode::Splat, arg } => Some(arg),
            _ => None,
        }
    }

    /// `operation` on the lower lanes and on the upper ones, each widened.
    fn on_halves(&mut self, operation: Operation, sign: Sign, a: Value, b: Value) -> [Value; 2] {
        [false, true].map(|is_upper| {
            let args = [a, b].map(|vector| match (sign, is_upper) {
                (Signed, false) => self.cursor.ins().swiden_low(vector),
                (Signed, true) => self.cursor.ins().swiden_high(vector),
                (Unsigned, false) => self.cursor.ins().uwiden_low(vector),
                (Unsigned, true) => self.cursor.ins().uwiden_high(vector),
            });
            self.plain(operation, &args, self.type_of(args[0]))
        })
    }

    fn mul_high(&mut self, sign: Sign, a: Value, b: Value) -> Value {
        let ty = self.type_of(a);
        let products = self.on_halves(Mul, sign, a, b);
        let odd_lanes = (0..ty.lane_count()).map(|lane| 2 * lane + 1);
        self.shuffle(ty, products, bytes_of(odd_lanes, ty.lane_type().bytes()))
    }

    fn saturate_by_narrowing(
        &mut self,
        operation: Operation,
        sign: Sign,
        a: Value,
        b: Value,
    ) -> Value {
        let exact = if operation == AddSat(sign) { Add } else { Sub };
        let [lower, upper] = self.on_halves(exact, sign, a, b);
        match sign {
            Signed => self.cursor.ins().snarrow(lower, upper),
            Unsigned if exact == Add && self.target() == Target::Aarch64 => {
                self.cursor.ins().uunarrow(lower, upper)
            }
            Unsigned => self.cursor.ins().unarrow(lower, upper),
        }
    }

    fn get_lane(&mut self, vector: Value, position: Var) -> Value {
        if let Some(&[lane]) = self.source.constant(position) {
            return self.cursor.ins().extractlane(vector, lane as u8);
        }
        let ty = self.type_of(vector);
        let position = self.resize(types::I8, Unsigned, self.value(position));
        let first = self.cursor.ins().imul_imm_u(position, i64::from(ty.lane_type().bytes()));
        let firsts = self.cursor.ins().splat(types::I8X16, first);
        let steps = self.counting(types::I8X16);
        let positions = self.cursor.ins().iadd(firsts, steps);
        let bytes = self.bitcast(types::I8X16, vector);
        let moved = self.cursor.ins().swizzle(bytes, positions);
        let moved = self.bitcast(ty, moved);
        self.cursor.ins().extractlane(moved, 0)
    }

    fn set_lane(&mut self, vector: Value, position: Var, value: Value) -> Value {
        if let Some(&[lane]) = self.source.constant(position) {
            return self.cursor.ins().insertlane(vector, value, lane as u8);
        }
        let ty = self.type_of(vector);
        let position = self.resize(ty.as_int().lane_type(), Unsigned, self.value(position));
        let wanted = self.cursor.ins().splat(ty.as_int(), position);
        let positions = self.counting(ty.as_int());
        let is_wanted = self.cursor.ins().icmp(IntCC::Equal, positions, wanted);
        let values = self.cursor.ins().splat(ty, value);
        self.blend(is_wanted, values, vector, Spelling::default())
    }

    /// `<0, 1, 2, ..>`
    fn counting(&mut self, ty: clif::Type) -> Value {
        let lanes: Vec<u128> = (0..ty.lane_count().into()).collect();
        self.constant(ty, &lanes)
    }

    /// A vector of type `ty` from the bytes of two others.
    pub fn shuffle(&mut self, ty: clif::Type, sources: [Value; 2], bytes: Vec<u8>) -> Value {
        let [a, b] = sources.map(|source| self.bitcast(types::I8X16, source));
        let mask = self.cursor.func.dfg.immediates.push(ConstantData::from(bytes));
        let shuffled = self.cursor.ins().shuffle(a, b, mask);
        self.bitcast(ty, shuffled)
    }

    /// One `shuffle`, or a table lookup in each source.
    fn shuffle_as_spelled(
        &mut self,
        ty: clif::Type,
        sources: [Value; 2],
        bytes: Vec<u8>,
        spelling: Spelling,
    ) -> Value {
        let form = spelling.pick(3);
        if form == 0 {
            return self.shuffle(ty, sources, bytes);
        }
        let [from_first, from_second] = [0, 1].map(|source| {
            let in_source = |&byte: &u8| if byte / 16 == source { byte % 16 } else { NO_BYTE };
            let positions: Vec<u128> = bytes.iter().map(in_source).map(u128::from).collect();
            let positions = self.constant(types::I8X16, &positions);
            let table = self.bitcast(types::I8X16, sources[usize::from(source)]);
            if form == 2 && self.has(Extension::Sse42) {
                self.cursor.ins().x86_pshufb(table, positions)
            } else {
                self.cursor.ins().swizzle(table, positions)
            }
        });
        let joined = self.cursor.ins().bor(from_first, from_second);
        self.bitcast(ty, joined)
    }

    /// Demotes or promotes a scalar as lane 0 of a vector.
    pub fn convert_in_a_vector(&mut self, operation: Operation, value: Value) -> Value {
        let converted = if operation == Demote {
            let vector = self.cursor.ins().scalar_to_vector(types::F64X2, value);
            self.cursor.ins().fvdemote(vector)
        } else {
            let vector = self.cursor.ins().scalar_to_vector(types::F32X4, value);
            self.cursor.ins().fvpromote_low(vector)
        };
        self.cursor.ins().extractlane(converted, 0)
    }
}
