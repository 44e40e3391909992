//! One lane of an op, on bare bits. The generator tries thousands of operands on it for each case.

use sidexit_ir::{Descr, Effect, Literal, Opcode, Promises, Rule, Signature, Type};
use smallvec::SmallVec;

use super::integers::{self, Int};
use super::{Lanes, compute, promises_that_hold};

/// An op each of whose result's lanes depends on that lane of its operands alone.
///
/// An op with fewer than three operands ignores the rest. Every NaN counts as one that was given.
#[derive(Clone, Copy, Debug)]
pub(crate) struct LaneOp {
    /// On scalars.
    pub signature: Signature,
    /// The type of the last operand.
    pub operand: Type,
    pub result: Type,
    rule: Rule,
    /// The bits of a comparison that holds.
    truth: u128,
}

impl LaneOp {
    pub fn of(signature: Signature) -> Option<LaneOp> {
        use Rule::*;
        let info = signature.opcode.info();
        let result = signature.result?;
        let operand = *signature.operands().last()?;
        let is_lanewise = matches!(info.effect, Effect::Pure | Effect::Overflow)
            && !matches!(info.rule, Splat | Get | Set | Shuffle | Reduce)
            && signature.types().all(|ty| ty != Type::Ref && ty.lanes() == result.lanes());
        if !is_lanewise {
            return None;
        }
        let lanes: SmallVec<[Type; 3]> = signature.operands().iter().map(|ty| ty.lane()).collect();
        Some(LaneOp {
            signature: Signature::new(signature.opcode, &lanes, Some(result.lane())),
            operand: operand.lane(),
            result: result.lane(),
            rule: info.rule,
            truth: if result.is_vector() { result.lane_mask() } else { 1 },
        })
    }

    pub fn opcode(&self) -> Opcode {
        self.signature.opcode
    }

    pub fn apply(&self, args: [u128; 3]) -> u128 {
        match self.rule {
            Rule::Move | Rule::Bitcast => args[0],
            Rule::Select if args[0] != 0 => args[1],
            Rule::Select => args[2],
            Rule::Truth if self.holds(args) => self.truth,
            Rule::Truth => 0,
            _ if self.operand.is_int() && self.result.is_int() => {
                integers::number(self.opcode(), self.integers(args)) & self.result.lane_mask()
            }
            _ => self.apply_slowly(args),
        }
    }

    /// Whether a comparison holds, or an `_ovf` op overflows.
    pub fn holds(&self, args: [u128; 3]) -> bool {
        if self.operand.is_float() {
            return self.apply_slowly(args) != 0;
        }
        let [left, right, _] = self.integers(args);
        integers::truth(self.opcode(), left, right)
    }

    pub fn keeps(&self, promises: Promises, args: [u128; 3]) -> bool {
        if self.operand.is_float() {
            return promises_that_hold(self.signature, &self.lanes(args)).contains(promises);
        }
        let [left, right, _] = self.integers(args);
        let width = self.result.bits();
        promises.iter().all(|promise| integers::keeps(self.opcode(), promise, [left, right], width))
    }

    fn integers(&self, args: [u128; 3]) -> [Int; 3] {
        let width = self.operand.bits();
        args.map(|unsigned| Int { unsigned, width })
    }

    fn lanes(&self, args: [u128; 3]) -> SmallVec<[Lanes; 3]> {
        let typed = self.signature.operands().iter().zip(args);
        typed.map(|(&ty, bits)| Literal::splat(ty, bits).into()).collect()
    }

    fn apply_slowly(&self, args: [u128; 3]) -> u128 {
        let result = compute(self.signature, &Descr::None, &self.lanes(args));
        let result = result.expect("no operand is a NaN that arithmetic made");
        if result.made_nans == 0 {
            return result.literal.lane(0);
        }
        // The host's choice of a NaN must not steer the generator.
        if self.result == Type::F32 { 0x7fc0_0000 } else { 0x7ff8 << 48 }
    }
}
