//! Which operations Cranelift has on each target.
//!
//! One is missing either because CLIF has no such instruction, or because Cranelift documents that
//! the target does not implement it. docs/cranelift.md lists the second kind. Whatever else
//! Cranelift rejects is a finding.

use sidexit_ir::{Effect, Signature, Target, Type};

use crate::subject::function::Operation::{self, *};
use crate::subject::function::{Checked, Dialect, Spellings};

#[derive(Clone, Copy)]
pub(super) struct Repertoire(pub Target);

impl Repertoire {
    /// RV64GC has no vectors.
    pub fn holds(self, ty: Type) -> bool {
        let lane_bits = ty.lane_bits();
        let has_lane = lane_bits >= 8 && lane_bits.is_power_of_two();
        has_lane && (!ty.is_vector() || (ty.bits() == 128 && self.0 != Target::Riscv64))
    }

    /// Whether an op on types that it holds can be translated.
    pub fn takes(self, signature: Signature) -> bool {
        signature.opcode.effect() != Effect::Pure
            || self.with_dialect(Spellings::default(), |dialect| dialect.can_compute(signature))
    }

    pub fn with_dialect<T>(self, spellings: Spellings, work: impl FnOnce(&Dialect<'_>) -> T) -> T {
        work(&Dialect {
            spellings,
            has: &|operation, args, result| self.has(operation, args, result),
            has_checked: &|operation, _, ty| self.has_checked(operation, ty),
        })
    }

    fn has(self, operation: Operation, args: &[Type], result: Type) -> bool {
        // A shuffle's positions become an immediate.
        let values = if operation == Shuffle { &args[..2] } else { args };
        values.iter().chain([&result]).all(|&ty| self.holds(ty))
            && is_in_clif(operation, args[0])
            && !self.is_unimplemented(operation, args[0], result)
    }

    fn has_checked(self, operation: Checked, ty: Type) -> bool {
        let is_unimplemented =
            self.0 == Target::Riscv64 || (operation == Checked::Mul && ty == Type::I128);
        self.holds(ty) && !ty.is_vector() && !is_unimplemented
    }

    /// The entries in cranelift-fuzzgen's list of exceptions that have no lowering yet. The
    /// others in it do compile, and are worth testing since that fuzzer leaves them out.
    fn is_unimplemented(self, operation: Operation, operand: Type, result: Type) -> bool {
        let is_x86 = self.0 == Target::X86_64;
        let lane_bits = operand.lane_bits();
        if !operand.is_vector() {
            return match operation {
                Div(_) | Rem(_) | MulHigh(_) | ToFloat(_) => operand == Type::I128,
                Min(_) | Max(_) => operand == Type::I128 && self.0 != Target::Riscv64,
                Abs => operand == Type::I128 && self.0 == Target::Riscv64,
                ToInt(_) => result == Type::I128 || (is_x86 && result.bits() < 32),
                _ => false,
            };
        }
        match operation {
            RotateLeft | RotateRight => true,
            // The others are spelled with widening multiplications.
            MulHigh(_) => lane_bits == 64,
            Popcount => lane_bits > 8,
            AddSat(_) | SubSat(_) => is_x86 && lane_bits > 16,
            Copysign => is_x86,
            Mul => is_x86 && lane_bits == 8,
            ToInt(_) => is_x86 && lane_bits == 64,
            _ => false,
        }
    }
}

fn is_in_clif(operation: Operation, operand: Type) -> bool {
    match operation {
        FunnelLeft | FunnelRight | ThreeWay(_) | ReduceAnd | ReduceOr | ReduceXor => false,
        AddSat(_) | SubSat(_) => operand.is_vector(),
        ReduceAdd => operand.lane_bits() < 64,
        Div(_) | Rem(_) | Clz | Ctz | Bitreverse | Bswap | NonZero => !operand.is_vector(),
        _ => true,
    }
}
