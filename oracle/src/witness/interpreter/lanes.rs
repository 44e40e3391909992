//! What the ops that only compute give on any type, lane by lane.
//!
//! Everything here is pure, so the generator and the reducer can ask what an op would give.

use sidexit_ir::{Descr, Literal, Opcode, Promises, Rule, Signature, Type};

use super::floats::{self, double_op, single_op};
use super::integers::{self, Int};
use super::{Lanes, Mark, Val, evaluate};

pub(super) const EXPOSED_NAN: &str = "this exposes the bits of a NaN that arithmetic made";

#[derive(Clone, Copy, Debug)]
struct Lane {
    bits: u128,
    is_made_nan: bool,
}

impl From<u128> for Lane {
    fn from(bits: u128) -> Lane {
        Lane { bits, is_made_nan: false }
    }
}

impl From<Val> for Lane {
    fn from(value: Val) -> Lane {
        Lane { bits: value.bits.into(), is_made_nan: value.mark == Mark::MadeNan }
    }
}

impl Lanes {
    fn build(ty: Type, lane_at: impl Fn(u32) -> Lane) -> Lanes {
        let mut made_nans = 0;
        let lanes = (0..ty.lanes()).map(|index| {
            let lane = lane_at(index);
            made_nans |= u32::from(lane.is_made_nan) << index;
            lane.bits
        });
        let literal = Literal::from_lanes(ty, lanes);
        Lanes { literal, made_nans }
    }

    fn ty(&self) -> Type {
        self.literal.ty()
    }

    fn lane(&self, index: u32) -> Lane {
        Lane { bits: self.literal.lane(index), is_made_nan: self.is_made_nan(index) }
    }

    fn int(&self, index: u32) -> Int {
        Int { unsigned: self.literal.lane(index), width: self.ty().lane_bits() }
    }

    fn float(&self, index: u32) -> f64 {
        floats::widened(self.ty().lane(), self.literal.lane(index) as u64)
    }

    /// A lane of at most 64 bits.
    pub(super) fn val(&self, index: u32) -> Val {
        floats::made(self.literal.lane(index) as u64, self.is_made_nan(index))
    }

    /// The lane that the scalar `index` chooses.
    fn chosen_by(&self, index: &Lanes) -> u32 {
        (index.literal.lane(0) % u128::from(self.ty().lanes())) as u32
    }
}

/// The first operands. An op that has fewer ignores the rest, which repeat its last.
fn padded<const N: usize>(args: &[Lanes]) -> [&Lanes; N] {
    std::array::from_fn(|position| &args[position.min(args.len() - 1)])
}

/// The result of an op on numbers whose effect is `Pure` or `Overflow`, or why the run is invalid.
pub(crate) fn compute(
    signature: Signature,
    descr: &Descr,
    args: &[Lanes],
) -> Result<Lanes, &'static str> {
    let opcode = signature.opcode;
    let result = signature.result.expect("an op that computes has a result");
    let [first, second, third] = padded(args);
    let exposed = match opcode {
        Opcode::Bitcast | Opcode::FloatToBits => first.made_nans,
        Opcode::FloatCopysign => second.made_nans,
        _ => 0,
    };
    if exposed != 0 {
        return Err(EXPOSED_NAN);
    }
    Ok(match opcode.info().rule {
        Rule::Move => *first,
        Rule::Bitcast => first.literal.bitcast(result).into(),
        Rule::Select => Lanes::build(result, |index| {
            let condition = first.literal.lane(if first.ty().is_vector() { index } else { 0 });
            if condition != 0 { second.lane(index) } else { third.lane(index) }
        }),
        Rule::Splat => Lanes::build(result, |_| first.lane(0)),
        Rule::Get => Lanes::build(result, |_| first.lane(first.chosen_by(second))),
        Rule::Set => Lanes::build(result, |index| {
            if index == first.chosen_by(second) { third.lane(0) } else { first.lane(index) }
        }),
        Rule::Shuffle => {
            let Descr::Positions(positions) = descr else {
                unreachable!("a shuffle has positions")
            };
            let count = first.ty().lanes();
            Lanes::build(result, |index| {
                let position = u32::from(positions[index as usize]);
                if position < count { first.lane(position) } else { second.lane(position - count) }
            })
        }
        Rule::Reduce => {
            let mut total = first.int(0);
            for index in 1..first.ty().lanes() {
                let lane = first.int(index);
                total.unsigned = integers::number(opcode, [total, lane, lane]) & result.lane_mask();
            }
            Literal::splat(result, total.unsigned).into()
        }
        Rule::Truth => {
            let truth: u128 = if result.is_vector() { u128::MAX } else { 1 };
            Lanes::build(result, |index| {
                Lane::from(if holds(opcode, first, second, index) { truth } else { 0 })
            })
        }
        _ => Lanes::build(result, |index| {
            number(opcode, [first, second, third], index, result.lane())
        }),
    })
}

fn float_op(opcode: Opcode, args: [&Lanes; 3], index: u32) -> Option<Val> {
    let lanes = args.map(|arg| arg.val(index));
    match args[0].ty().lane() {
        Type::F32 => single_op(opcode, lanes),
        _ => double_op(opcode, lanes),
    }
}

/// One lane of a truth.
fn holds(opcode: Opcode, left: &Lanes, right: &Lanes, index: u32) -> bool {
    if left.ty().lane().is_float() {
        float_op(opcode, [left, right, right], index) == Some(Val::plain(1))
    } else {
        integers::truth(opcode, left.int(index), right.int(index))
    }
}

/// One lane of a number, whose type is `result`.
fn number(opcode: Opcode, args: [&Lanes; 3], index: u32, result: Type) -> Lane {
    use Opcode::*;
    let first = args[0];
    match opcode {
        IntToFloat | UintToFloat => {
            Val::plain(floats::from_integer(opcode, first.int(index), result)).into()
        }
        FloatToIntSat | FloatToUintSat => {
            floats::saturated(opcode, first.float(index), result.bits()).into()
        }
        CastIntToFloat | CastFloatToInt | FloatToWord32 | FloatDemote | FloatPromote
        | FloatToBits | FloatFromBits => {
            evaluate(opcode, first.ty().lane(), first.val(index), Val::default()).0.into()
        }
        _ if result.is_float() => float_op(opcode, args, index).expect("a float op").into(),
        _ => integers::number(opcode, args.map(|arg| arg.int(index))).into(),
    }
}

/// Whether an `_ovf` op overflows.
pub(crate) fn overflows(signature: Signature, args: &[Lanes]) -> bool {
    integers::truth(signature.opcode, args[0].int(0), args[1].int(0))
}

/// What an atomic op leaves in memory that held `old`. `args` are its operands after the address.
pub(super) fn atomic_update(opcode: Opcode, old: Literal, args: &[Lanes]) -> Literal {
    let [second, third] = padded(args);
    let operands = [Lanes::from(old).int(0), second.int(0), third.int(0)];
    Literal::splat(old.ty(), integers::number(opcode, operands))
}

/// Those of the promises that the op can carry which hold of these operands, in every lane.
pub(crate) fn promises_that_hold(signature: Signature, args: &[Lanes]) -> Promises {
    let opcode = signature.opcode;
    let mut held = Promises::NONE;
    for promise in opcode.info().promises.iter() {
        let [first, second] = padded(args);
        let width = signature.result.map_or(0, Type::lane_bits);
        let holds_in = |index: u32| match opcode {
            Opcode::VecGet | Opcode::VecSet => second.literal.lane(0) < first.ty().lanes().into(),
            _ if first.ty().lane().is_float() => {
                floats::is_in_range(opcode, first.float(index), width)
            }
            _ => integers::keeps(opcode, promise, [first.int(index), second.int(index)], width),
        };
        if (0..first.ty().lanes()).all(holds_in) {
            held |= promise;
        }
    }
    held
}
