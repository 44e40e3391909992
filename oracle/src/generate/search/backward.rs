//! Works back from a value that an op should meet to inputs that give it.
//!
//! Each op is undone as far as it can be. The bits that it ignores stay as they were, so the same
//! aim gives many rows. An aim that cannot be reached just gives some other row.

use sidexit_ir::{Literal, Opcode, Rule, Type};

use super::circuit::{Group, Node, Origin};
use crate::coverage::{Boundaries, Role};
use crate::generate::choices::Choices;
use crate::generate::floats::{bits_of, number_in};
use crate::generate::relatives::Model;

/// Changes the inputs in `slots` so that node `number` meets a boundary or a tipping point.
pub(super) fn aim(choose: &mut Choices<'_, '_>, group: &Group, slots: &mut [u128], number: usize) {
    let node = &group.nodes[number];
    let opcode = node.op.opcode();
    let Some(position) = varying_operand(choose, group, node) else { return };
    let ty = node.op.signature.operands()[position];
    if choose.chance(15) && opcode.info().rule != Rule::Truth {
        let wanted = boundary(choose, Boundaries::of_type(node.op.result), node.op.result);
        return steer(choose, group, slots, node.result, wanted);
    }
    let other_position = position.checked_sub(1).unwrap_or(1);
    let other_type = node.op.signature.operands().get(other_position).copied();
    let other = node.args[other_position];
    if other_type == Some(ty) && other != node.args[position] && choose.chance(35) {
        let wanted = boundary(choose, Boundaries::of(opcode, other_position, ty), ty);
        steer(choose, group, slots, other, wanted);
    }
    let wanted = match choose.below(8) {
        0..=2 => boundary(choose, Boundaries::of(opcode, position, ty), ty),
        _ if Role::of(opcode, position) == Role::Count => choose.count(ty),
        _ if other_type != Some(ty) => limit_of_result(choose, ty, node.op.result),
        _ if ty.is_float() => choose.relative(ty, Model::Value(ty, slots[other])),
        _ => tipping_point(choose, opcode, ty, slots[other]),
    };
    steer(choose, group, slots, node.args[position], wanted & ty.lane_mask());
}

fn varying_operand(choose: &mut Choices<'_, '_>, group: &Group, node: &Node) -> Option<usize> {
    let positions = 0..node.op.signature.operands().len();
    choose
        .among(positions.filter(|&position| group.origins[node.args[position]] != Origin::Constant))
}

fn boundary(choose: &mut Choices<'_, '_>, boundaries: Boundaries, ty: Type) -> u128 {
    boundaries.value(ty, choose.between(1, boundaries.names().len() - 1))
}

/// For an op with one operand: where a conversion's result stops fitting, or else any constant.
fn limit_of_result(choose: &mut Choices<'_, '_>, ty: Type, result: Type) -> u128 {
    let digits = match result {
        _ if result == ty || choose.chance(40) => return choose.unrelated_lane(ty),
        Type::F32 => f32::MANTISSA_DIGITS,
        Type::F64 => f64::MANTISSA_DIGITS,
        _ => result.bits() - choose.below(2) as u32,
    };
    let limit = 1u128 << digits.min(126);
    if ty.is_float() {
        let number =
            limit as f64 * choose.pick(&[1.0, -1.0]) + choose.pick(&[0.0, 0.0, -1.0, -0.5]);
        return bits_of(ty, number).wrapping_add_signed(choose.slip());
    }
    // Halfway between two floats, at any height.
    let value = if result.is_float() && digits < ty.bits() {
        (limit + choose.pick(&[1, 3])) << choose.below((ty.bits() - digits) as usize)
    } else {
        limit
    };
    choose.pick(&[value, value, value.wrapping_neg()]).wrapping_add_signed(choose.pick(&[0, 1, -1]))
}

/// An operand at which the op, with this other operand, changes its behaviour.
fn tipping_point(choose: &mut Choices<'_, '_>, opcode: Opcode, ty: Type, other: u128) -> u128 {
    use Opcode::*;
    let signed = Literal::splat(ty, other).signed_lane(0);
    let greatest = (ty.lane_mask() >> 1) as i128;
    let limit = choose.pick(&[greatest, !greatest]);
    let point = match opcode {
        _ if choose.chance(15) => return choose.relative(ty, Model::Value(ty, other)),
        IntAdd | IntAddOvf | IntAddOverflows | IntAddSat | UintAddOverflows | UintAddSat => {
            choose.pick(&[limit, limit, 0]).wrapping_sub(signed) as u128
        }
        IntSub | IntSubOvf | IntSubOverflows | IntSubSat => {
            choose.pick(&[limit, limit, 0]).wrapping_add(signed) as u128
        }
        IntMul | IntMulOvf | IntMulOverflows | IntMulHigh => {
            limit.checked_div(signed).unwrap_or(limit) as u128
        }
        UintMulOverflows | UintMulHigh => ty.lane_mask().checked_div(other).unwrap_or(0),
        // An approximate quotient errs most at the multiple that is farthest from zero.
        IntDiv | IntMod => {
            let far = choose.pick(&[limit, limit, signed, signed.wrapping_neg()]);
            (far - far.checked_rem(signed).unwrap_or(0)) as u128
        }
        UintDiv | UintMod => {
            let far = choose.pick(&[ty.lane_mask(), ty.lane_mask(), other]);
            far - far.checked_rem(other).unwrap_or(0)
        }
        IntAnd | IntOr | IntXor => choose.pick(&[other, !other, other & other.wrapping_neg()]),
        _ if Role::of(opcode, 1) == Role::Count => {
            return choose.relative(ty, Model::Count((other % u128::from(ty.bits())) as u32));
        }
        _ => other,
    };
    point.wrapping_add_signed(choose.pick(&[0, 0, 1, -1]))
}

/// Changes an input so that `slot` comes to hold `wanted`, if it can, and evaluates the group.
pub(super) fn steer(
    choose: &mut Choices<'_, '_>,
    group: &Group,
    slots: &mut [u128],
    mut slot: usize,
    mut wanted: u128,
) {
    while let Origin::Node(number) = group.origins[slot] {
        let node = &group.nodes[number];
        let args = node.operands(slots);
        let position = match node.op.opcode() {
            Opcode::Select if !choose.chance(25) => Some(if args[0] != 0 { 1 } else { 2 }),
            _ => varying_operand(choose, group, node),
        };
        let Some(position) = position else { return };
        let ty = node.op.signature.operands()[position];
        wanted = operand_for(choose, node, position, args, wanted) & ty.lane_mask();
        slot = node.args[position];
    }
    if group.origins[slot] == Origin::Input {
        slots[slot] = wanted;
        group.evaluate(slots);
    }
}

/// What the operand at `position` must be for the op to give `wanted`.
fn operand_for(
    choose: &mut Choices<'_, '_>,
    node: &Node,
    position: usize,
    args: [u128; 3],
    wanted: u128,
) -> u128 {
    let op = &node.op;
    let ty = op.signature.operands()[position];
    let other = args[position.checked_sub(1).unwrap_or(1)];
    match op.opcode().info().rule {
        Rule::Move | Rule::Bitcast => wanted,
        Rule::Select if position == 0 => (args[0] == 0).into(),
        Rule::Select => wanted,
        // Next to the other operand, or at zero, a comparison has both of its answers.
        Rule::Truth | Rule::Order => {
            let mut near = [other, other.wrapping_add(1), other.wrapping_sub(1), 0, 1];
            choose.shuffle(&mut near[..3]);
            let gives_wanted = |&operand: &u128| {
                let mut args = args;
                args[position] = operand & ty.lane_mask();
                op.apply(args) == wanted
            };
            near.into_iter().find(gives_wanted).unwrap_or_else(|| choose.unrelated_lane(ty))
        }
        _ if ty.is_float() => undo_float(node, position, other, wanted),
        // A neighbour is of more interest, if it rounds to the same float.
        _ if op.result.is_float() => {
            let exact = undo_float(node, position, other, wanted);
            let near = exact.wrapping_add_signed(choose.pick(&[0, 1, 1, -1, -1])) & ty.lane_mask();
            if op.apply([near; 3]) == wanted { near } else { exact }
        }
        _ if Role::of(op.opcode(), position) == Role::Count => choose.count(ty),
        _ => undo_integer(node, position, args, wanted),
    }
}

fn undo_float(node: &Node, position: usize, other: u128, wanted: u128) -> u128 {
    use Opcode::*;
    let op = &node.op;
    let result = match op.opcode() {
        FloatToBits | FloatFromBits => return wanted,
        _ if op.result.is_float() => number_in(op.result, wanted),
        FloatToUintSat => wanted as f64,
        _ => Literal::splat(op.result, wanted).signed_lane(0) as f64,
    };
    if !op.operand.is_float() {
        return result as i128 as u128;
    }
    let other = number_in(op.operand, other);
    let operand = match (op.opcode(), position) {
        (FloatAdd, _) => result - other,
        (FloatSub, 0) => result + other,
        (FloatSub, _) => other - result,
        (FloatMul, _) => result / other,
        (FloatTruediv, 0) => result * other,
        (FloatTruediv, _) => other / result,
        (FloatSqrt, _) => result * result,
        (FloatNeg, _) => -result,
        _ => result,
    };
    bits_of(op.operand, operand)
}

fn undo_integer(node: &Node, position: usize, args: [u128; 3], wanted: u128) -> u128 {
    use Opcode::*;
    let op = &node.op;
    let width = op.operand.bits();
    let present = args[position];
    let other = args[position.checked_sub(1).unwrap_or(1)];
    let count = (other % u128::from(width)) as u32;
    // `bits` where `mask` is set, and elsewhere what the operand has now.
    let merged = |bits: u128, mask: u128| bits & mask | present & !mask;
    let low = |count: u32| !u128::MAX.unbounded_shl(count);
    let zeros = wanted.min(width.into()) as u32;
    match (op.opcode(), position) {
        (IntAdd | IntAddOvf | IntAddSat | UintAddSat, _) => wanted.wrapping_sub(other),
        (IntSub | IntSubOvf | IntSubSat | UintSubSat, 0) => wanted.wrapping_add(other),
        (IntSub | IntSubOvf | IntSubSat | UintSubSat, _) => other.wrapping_sub(wanted),
        (IntMul | IntMulOvf, _) if other != 0 => {
            let twos = other.trailing_zeros();
            merged((wanted >> twos).wrapping_mul(inverse(other >> twos)), low(width - twos))
        }
        (IntXor, _) => wanted ^ other,
        (IntAnd, _) => merged(wanted, other),
        (IntOr, _) => merged(wanted, !other),
        (IntNeg, _) => wanted.wrapping_neg(),
        (IntInvert, _) => !wanted,
        (IntLshift, _) => merged(wanted >> count, low(width - count)),
        (IntRshift | UintRshift, _) => merged(wanted << count, !low(count)),
        (IntRotl, _) => wanted >> count | wanted.unbounded_shl(width - count),
        (IntRotr, _) => wanted << count | wanted.unbounded_shr(width - count),
        (IntDiv | UintDiv, 0) => wanted.wrapping_mul(other),
        (IntTrunc, _) => merged(wanted, op.result.lane_mask()),
        (IntSignext, _) => merged(wanted, low(8 * other as u32)),
        (IntBswap | IntBitreverse, _) => op.apply([wanted; 3]),
        (IntPopcount, _) => low(zeros),
        (IntCtz, _) => (present | 1).unbounded_shl(zeros),
        (IntClz, _) => (present | 1 << (width - 1)).unbounded_shr(zeros),
        // Extensions, minima, remainders and the like give their operand where they can.
        _ => wanted,
    }
}

/// The factor that takes `odd` to 1, modulo 2^128. Each step doubles the bits that are right.
fn inverse(odd: u128) -> u128 {
    let mut inverse = odd;
    for _ in 0..6 {
        inverse = inverse.wrapping_mul(2u128.wrapping_sub(odd.wrapping_mul(inverse)));
    }
    inverse
}
