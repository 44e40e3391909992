//! What each integer op gives on one lane of any width, and which promises hold of it.
//!
//! Below, `x` and `y` are the first two operands read as unsigned, and `a` and `b` as signed.

use sidexit_ir::{Opcode, Promises};

/// An integer of 1 to 128 bits.
#[derive(Clone, Copy, Debug)]
pub(super) struct Int {
    /// The bits above the width are zero.
    pub unsigned: u128,
    pub width: u32,
}

impl Int {
    pub fn signed(self) -> i128 {
        let spare = 128 - self.width;
        (self.unsigned as i128) << spare >> spare
    }

    /// The integer of this width with the low bits of `bits`.
    fn wrap(self, bits: u128) -> Int {
        Int { unsigned: bits & unsigned_max(self.width), ..self }
    }

    /// As a count for a shift or a rotation.
    fn count(self) -> u32 {
        (self.unsigned % u128::from(self.width)) as u32
    }
}

pub(super) fn unsigned_max(width: u32) -> u128 {
    u128::MAX >> (128 - width)
}

pub(super) fn signed_max(width: u32) -> i128 {
    i128::MAX >> (128 - width)
}

pub(super) fn signed_min(width: u32) -> i128 {
    i128::MIN >> (128 - width)
}

/// Whether an exact result, which is `None` beyond 128 bits, fits `width` bits.
fn fits_signed(exact: Option<i128>, width: u32) -> bool {
    exact.is_some_and(|exact| (signed_min(width)..=signed_max(width)).contains(&exact))
}

fn fits_unsigned(exact: Option<u128>, width: u32) -> bool {
    exact.is_some_and(|exact| exact <= unsigned_max(width))
}

fn unsigned_high_half(left: Int, right: Int) -> u128 {
    let (low, high) = left.unsigned.carrying_mul(right.unsigned, 0);
    high << (128 - left.width) | low.unbounded_shr(left.width)
}

/// A negative factor is its unsigned reading less 2^width, which takes the other off the high half.
fn signed_high_half(left: Int, right: Int) -> u128 {
    let mut high = unsigned_high_half(left, right);
    if left.signed() < 0 {
        high = high.wrapping_sub(right.unsigned);
    }
    if right.signed() < 0 {
        high = high.wrapping_sub(left.unsigned);
    }
    high
}

fn funnel_left(high: Int, low: Int, count: u32) -> u128 {
    high.unsigned << count | low.unsigned.unbounded_shr(high.width - count)
}

fn funnel_right(high: Int, low: Int, count: u32) -> u128 {
    high.unsigned.unbounded_shl(high.width - count) | low.unsigned >> count
}

/// The result of an op that gives a number. The caller cuts it to the result's width.
/// An op with fewer than three operands ignores the rest.
pub(super) fn number(opcode: Opcode, [left, right, third]: [Int; 3]) -> u128 {
    use Opcode::*;
    let width = left.width;
    let x = left.unsigned;
    let y = right.unsigned;
    let a = left.signed();
    let b = right.signed();
    let clamped = |exact: i128| exact.clamp(signed_min(width), signed_max(width)) as u128;
    match opcode {
        IntAdd | IntAddOvf | AtomicAdd | VecReduceAdd => x.wrapping_add(y),
        IntSub | IntSubOvf | AtomicSub => x.wrapping_sub(y),
        IntMul | IntMulOvf => x.wrapping_mul(y),
        IntAnd | AtomicAnd | VecReduceAnd => x & y,
        IntOr | AtomicOr | VecReduceOr => x | y,
        IntXor | AtomicXor | VecReduceXor => x ^ y,
        IntNeg => x.wrapping_neg(),
        IntInvert => !x,
        IntAbs => a.unsigned_abs(),
        IntMulHigh => signed_high_half(left, right),
        UintMulHigh => unsigned_high_half(left, right),

        IntDiv | UintDiv if y == 0 => 0,
        IntMod | UintMod if y == 0 => x,
        IntDiv => a.wrapping_div(b) as u128,
        IntMod => a.wrapping_rem(b) as u128,
        UintDiv => x / y,
        UintMod => x % y,

        IntLshift => x << right.count(),
        IntRshift => (a >> right.count()) as u128,
        UintRshift => x >> right.count(),
        IntRotl => funnel_left(left, left, right.count()),
        IntRotr => funnel_right(left, left, right.count()),
        IntFunnelLeft => funnel_left(left, right, third.count()),
        IntFunnelRight => funnel_right(left, right, third.count()),

        IntClz => (x.leading_zeros() - (128 - width)).into(),
        IntCtz => x.trailing_zeros().min(width).into(),
        IntPopcount => x.count_ones().into(),
        IntBitreverse => x.reverse_bits() >> (128 - width),
        IntBswap => x.swap_bytes() >> (128 - width),

        IntMin | AtomicMin => a.min(b) as u128,
        IntMax | AtomicMax => a.max(b) as u128,
        UintMin | AtomicUmin => x.min(y),
        UintMax | AtomicUmax => x.max(y),
        IntForceGeZero => a.max(0) as u128,
        IntAddSat => clamped(a.saturating_add(b)),
        IntSubSat => clamped(a.saturating_sub(b)),
        UintAddSat => x.saturating_add(y).min(unsigned_max(width)),
        UintSubSat => x.saturating_sub(y),
        IntCompare => a.cmp(&b) as i128 as u128,
        UintCompare => x.cmp(&y) as i128 as u128,

        IntTrunc | IntZext => x,
        IntSext => a as u128,
        IntSignext => Int { width: 8 * y as u32, ..left }.signed() as u128,

        AtomicNand => !(x & y),
        AtomicSwap => y,
        AtomicCas if x == y => third.unsigned,
        AtomicCas => x,
        _ => unreachable!("{} gives no number from integers", opcode.name()),
    }
}

/// The result of an op that gives a truth. For an `_ovf` op, whether it overflows.
pub(super) fn truth(opcode: Opcode, left: Int, right: Int) -> bool {
    use Opcode::*;
    let width = left.width;
    let x = left.unsigned;
    let y = right.unsigned;
    let a = left.signed();
    let b = right.signed();
    match opcode {
        IntEq | PtrEq => x == y,
        IntNe | PtrNe => x != y,
        IntLt => a < b,
        IntLe => a <= b,
        IntGt => a > b,
        IntGe => a >= b,
        UintLt => x < y,
        UintLe => x <= y,
        UintGt => x > y,
        UintGe => x >= y,
        IntIsTrue => x != 0,
        IntIsZero => x == 0,
        IntAddOverflows | IntAddOvf => !fits_signed(a.checked_add(b), width),
        IntSubOverflows | IntSubOvf => !fits_signed(a.checked_sub(b), width),
        IntMulOverflows | IntMulOvf => !fits_signed(a.checked_mul(b), width),
        UintAddOverflows => !fits_unsigned(x.checked_add(y), width),
        UintSubOverflows => x < y,
        UintMulOverflows => !fits_unsigned(x.checked_mul(y), width),
        _ => unreachable!("{} gives no truth from integers", opcode.name()),
    }
}

/// Whether one promise that the op can carry holds. Its result has `result_width` bits.
pub(super) fn keeps(
    opcode: Opcode,
    promise: Promises,
    [left, right]: [Int; 2],
    result_width: u32,
) -> bool {
    use Opcode::*;
    let width = left.width;
    let x = left.unsigned;
    let y = right.unsigned;
    let a = left.signed();
    let b = right.signed();
    let shifted = || left.wrap(x << right.count());
    match (promise, opcode) {
        (Promises::NSW, IntAdd) => !truth(IntAddOverflows, left, right),
        (Promises::NSW, IntSub) => !truth(IntSubOverflows, left, right),
        (Promises::NSW, IntMul) => !truth(IntMulOverflows, left, right),
        (Promises::NSW, IntNeg) => a != signed_min(width),
        (Promises::NSW, IntLshift) => shifted().signed() >> right.count() == a,
        (Promises::NSW, IntTrunc) => fits_signed(Some(a), result_width),

        (Promises::NUW, IntAdd) => !truth(UintAddOverflows, left, right),
        (Promises::NUW, IntSub) => !truth(UintSubOverflows, left, right),
        (Promises::NUW, IntMul) => !truth(UintMulOverflows, left, right),
        (Promises::NUW, IntNeg) => x == 0,
        (Promises::NUW, IntLshift) => shifted().unsigned >> right.count() == x,
        (Promises::NUW, IntTrunc) => fits_unsigned(Some(x), result_width),

        (Promises::EXACT, IntDiv) => number(IntMod, [left, right, right]) == 0,
        (Promises::EXACT, UintDiv) => number(UintMod, [left, right, right]) == 0,
        (Promises::EXACT, IntRshift | UintRshift) => x.trailing_zeros() >= right.count(),
        (Promises::DISJOINT, IntOr) => x & y == 0,

        (Promises::IN_RANGE, IntLshift | IntRshift | UintRshift) => y < width.into(),
        (Promises::IN_RANGE, IntDiv | IntMod) => b != 0 && !(a == signed_min(width) && b == -1),
        (Promises::IN_RANGE, UintDiv | UintMod) => y != 0,
        (Promises::IN_RANGE, IntClz | IntCtz) => x != 0,
        (Promises::IN_RANGE, IntAbs) => a != signed_min(width),
        _ => unreachable!("{} takes no promise {promise}", opcode.name()),
    }
}
