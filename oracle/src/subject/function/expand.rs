//! Operations in terms of simpler ones, for a compiler that lacks them. No expansion leads back to
//! the operation that it expands.

use sidexit_ir::Type;

use super::builder::{Builder, Wrapped};
use super::graph::{Checked, Var};
use super::operation::Operation::{self, *};
use super::operation::Relation;
use super::operation::Sign::{self, Signed, Unsigned};

/// The integer type with as many lanes as `ty`, each of `bits` bits.
pub(super) fn with_lane_bits(ty: Type, bits: u32) -> Option<Type> {
    ty.with_lane(Type::int(bits)?)
}

fn sign_bit(ty: Type) -> u128 {
    1 << (ty.lane_bits() - 1)
}

impl Builder<'_> {
    /// Gives `None`, and appends nothing, if there is no simpler way.
    pub fn expand(&mut self, operation: Operation, args: &[Var], ty: Type) -> Option<Var> {
        let a = args[0];
        let b = args.get(1).copied().unwrap_or(a);
        Some(match operation {
            Neg => {
                let zero = self.constant(ty, 0);
                self.apply(Sub, &[zero, a])
            }
            Copy => a,
            Bitcast if a.ty == ty => a,
            Not => self.apply_with(Xor, a, u128::MAX),
            Abs => {
                let is_negative = self.is_negative(a);
                let negated = self.apply(Neg, &[a]);
                self.select(is_negative, negated, a)
            }
            Min(sign) | Max(sign) => {
                let is_less = self.less(sign, a, b);
                let [yes, no] = if operation == Min(sign) { [a, b] } else { [b, a] };
                self.select(is_less, yes, no)
            }
            MulHigh(sign) => {
                let widened = self.attempt(|this| this.mul_high_by_widening(sign, a, b));
                widened.unwrap_or_else(|| self.mul_high_by_halves(sign, a, b))
            }
            AddSat(sign) => self.saturate(Checked::Add, sign, a, b),
            SubSat(sign) => self.saturate(Checked::Sub, sign, a, b),
            RotateLeft => self.rotate(true, a, b),
            RotateRight => self.rotate(false, a, b),
            FunnelLeft => self.funnel(true, a, b, args[2]),
            FunnelRight => self.funnel(false, a, b, args[2]),
            ThreeWay(sign) => {
                let is_less = self.less(sign, a, b);
                let is_greater = self.less(sign, b, a);
                let less = self.compute(Truth, &[is_less], ty);
                let greater = self.compute(Truth, &[is_greater], ty);
                // A true lane is -1, and a true scalar is 1.
                self.apply(Sub, &if ty.is_vector() { [less, greater] } else { [greater, less] })
            }
            NonZero => self.apply_with(Compare(Relation::NotEqual, Unsigned), a, 0),
            FloatNeg | FloatAbs | Copysign => self.change_sign(operation, a, b),
            ReduceAdd => self.reduce_by_halving(Add, a),
            ReduceAnd => self.reduce_by_halving(And, a),
            ReduceOr => self.reduce_by_halving(Or, a),
            ReduceXor => self.reduce_by_halving(Xor, a),
            _ => return None,
        })
    }

    pub fn expand_checked(&mut self, operation: Checked, sign: Sign, a: Var, b: Var) -> Wrapped {
        let plain = match operation {
            Checked::Add => Add,
            Checked::Sub => Sub,
            Checked::Mul => Mul,
        };
        let value = self.apply(plain, &[a, b]);
        let overflowed = match (operation, sign) {
            (Checked::Add, Unsigned) => self.less(Unsigned, value, a),
            (Checked::Sub, Unsigned) => self.less(Unsigned, a, b),
            (Checked::Add | Checked::Sub, Signed) => {
                let changed = self.apply(Xor, &[a, value]);
                let other = if operation == Checked::Add { value } else { a };
                let unlike = self.apply(Xor, &[b, other]);
                let both = self.apply(And, &[changed, unlike]);
                self.is_negative(both)
            }
            (Checked::Mul, _) => {
                let high = self.apply(MulHigh(sign), &[a, b]);
                let wanted = match sign {
                    Signed => self.sign_mask(value),
                    Unsigned => self.constant(a.ty, 0),
                };
                self.apply(Compare(Relation::NotEqual, Unsigned), &[high, wanted])
            }
        };
        Wrapped { value, overflowed }
    }

    /// All ones where `value` is negative.
    pub fn sign_mask(&mut self, value: Var) -> Var {
        self.apply_with(ShiftRight(Signed), value, (value.ty.lane_bits() - 1).into())
    }

    fn saturate(&mut self, operation: Checked, sign: Sign, a: Var, b: Var) -> Var {
        let wrapped = self.checked(operation, sign, a, b);
        let bound = match (sign, operation) {
            (Unsigned, Checked::Add) => self.constant(a.ty, u128::MAX),
            (Unsigned, _) => self.constant(a.ty, 0),
            (Signed, _) => {
                let mask = self.sign_mask(a);
                self.apply_with(Xor, mask, sign_bit(a.ty) - 1)
            }
        };
        self.select(wrapped.overflowed, bound, wrapped.value)
    }

    fn mul_high_by_widening(&mut self, sign: Sign, a: Var, b: Var) -> Option<Var> {
        let width = a.ty.lane_bits();
        let wide = with_lane_bits(a.ty, 2 * width)?;
        let factors = [a, b].map(|factor| self.compute(Extend(sign), &[factor], wide));
        let product = self.apply(Mul, &factors);
        let high = self.apply_with(ShiftRight(sign), product, width.into());
        Some(self.compute(Trunc, &[high], a.ty))
    }

    /// Long multiplication with two digits, after Hacker's Delight.
    pub fn mul_high_by_halves(&mut self, sign: Sign, a: Var, b: Var) -> Var {
        let width = a.ty.lane_bits();
        if width % 2 == 1 {
            // One more bit makes the width even, and doubling a factor makes up for it.
            let even = with_lane_bits(a.ty, width + 1).expect("an odd width leaves room");
            let [wide_a, wide_b] = [a, b].map(|factor| self.compute(Extend(sign), &[factor], even));
            let doubled = self.apply(Add, &[wide_a, wide_a]);
            let high = self.mul_high_by_halves(sign, doubled, wide_b);
            return self.compute(Trunc, &[high], a.ty);
        }
        let half = u128::from(width / 2);
        let mask = (1 << half) - 1;
        let [a_low, b_low] = [a, b].map(|factor| self.apply_with(And, factor, mask));
        let [a_high, b_high] = [a, b].map(|factor| self.apply_with(ShiftRight(sign), factor, half));

        let lows = self.apply(Mul, &[a_low, b_low]);
        let carry = self.apply_with(ShiftRight(Unsigned), lows, half);
        let first = self.apply(Mul, &[a_high, b_low]);
        let first = self.apply(Add, &[first, carry]);
        let digit = self.apply_with(And, first, mask);
        let second = self.apply(Mul, &[a_low, b_high]);
        let second = self.apply(Add, &[second, digit]);

        let mut high = self.apply(Mul, &[a_high, b_high]);
        for middle in [first, second] {
            let carry = self.apply_with(ShiftRight(sign), middle, half);
            high = self.apply(Add, &[high, carry]);
        }
        high
    }

    fn rotate(&mut self, is_left: bool, value: Var, count: Var) -> Var {
        if !value.ty.lane_bits().is_power_of_two() || self.known(count).is_some() {
            return self.funnel(is_left, value, value, count);
        }
        let back = self.apply(Neg, &[count]);
        let [left, right] = if is_left { [count, back] } else { [back, count] };
        self.join(value, left, value, right)
    }

    fn funnel(&mut self, is_left: bool, high: Var, low: Var, count: Var) -> Var {
        let ty = high.ty;
        let width = u128::from(ty.lane_bits());
        let known = if width == 1 { Some(0) } else { self.known(count) };
        match known.map(|count| count % width) {
            // Shifts take their counts modulo the width, which suits only a rotate.
            Some(0) if high != low => self.apply(Copy, &[if is_left { high } else { low }]),
            Some(count) => {
                let left = if is_left { count } else { width - count };
                let [left, right] = [left, width - left].map(|count| self.constant(ty, count));
                self.join(high, left, low, right)
            }
            None => {
                let count = if width.is_power_of_two() {
                    self.apply_with(And, count, width - 1)
                } else {
                    self.apply_with(Rem(Unsigned), count, width)
                };
                // The other half is shifted in two steps, since one could be the whole width.
                let last = self.constant(ty, width - 1);
                let rest = self.apply(Sub, &[last, count]);
                if is_left {
                    let low = self.apply_with(ShiftRight(Unsigned), low, 1);
                    self.join(high, count, low, rest)
                } else {
                    let high = self.apply_with(ShiftLeft, high, 1);
                    self.join(high, rest, low, count)
                }
            }
        }
    }

    /// `high << left | low >> right`
    fn join(&mut self, high: Var, left: Var, low: Var, right: Var) -> Var {
        let upper = self.apply(ShiftLeft, &[high, left]);
        let lower = self.apply(ShiftRight(Unsigned), &[low, right]);
        self.apply(Or, &[upper, lower])
    }

    fn change_sign(&mut self, operation: Operation, value: Var, source: Var) -> Var {
        let integer = with_lane_bits(value.ty, value.ty.lane_bits()).expect("the size is the same");
        let sign = sign_bit(integer);
        let bits = self.compute(Bitcast, &[value], integer);
        let mut changed = match operation {
            FloatNeg => self.apply_with(Xor, bits, sign),
            _ => self.apply_with(And, bits, !sign),
        };
        if operation == Copysign {
            let source = self.compute(Bitcast, &[source], integer);
            let source_sign = self.apply_with(And, source, sign);
            changed = self.apply(Or, &[changed, source_sign]);
        }
        self.compute(Bitcast, &[changed], value.ty)
    }

    fn reduce_by_halving(&mut self, operation: Operation, mut vector: Var) -> Var {
        let lanes = vector.ty.lanes();
        for step in (0..lanes.ilog2()).rev() {
            let positions = self.positions((0..lanes).map(|lane| lane ^ (1 << step)));
            let swapped = self.apply(Shuffle, &[vector, vector, positions]);
            vector = self.apply(operation, &[vector, swapped]);
        }
        let first = self.word(0);
        self.compute(GetLane, &[vector, first], vector.ty.lane())
    }
}
