//! Shapes of [trees](super::trees) that front ends emit and that back ends turn into one
//! instruction. Each needs the same operand twice or constants that fit together, so by chance
//! alone they would be rare.
//!
//! A motif holds for any width and number of lanes. It is also written slightly wrong now and
//! then, since a rule that matches too much is as much a bug as one that emits the wrong thing.

use sidexit_ir::Opcode::{self, *};
use sidexit_ir::{Literal, Operand, Type};
use smallvec::SmallVec;

use self::Pattern::*;
use super::plan::Shape;
use super::trees::Role;
use super::writer::Writer;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Pattern {
    /// Three expressions, each the same wherever it stands.
    X,
    Y,
    Z,
    /// Any constant, and the same one wherever it stands.
    K,
    /// Any constant, drawn anew.
    Fresh,
    Int(i8),
    /// A count from 0 to the width, the same throughout the motif.
    Count,
    /// The width less [`Count`].
    Rest,
    /// The lowest [`Count`] bits.
    Low,
    /// The width less 1.
    Top,
    /// The width of the motif's narrow type.
    Half,
    /// The least and the greatest value of the narrow type.
    Floor,
    Ceiling,
    /// One of these ops, on operands of the result's type.
    Op(&'static [Opcode], &'static [Pattern]),
    /// One of these tests of two operands, and a select between the other two.
    If(&'static [Opcode], &'static [Pattern; 4]),
    /// Computed on the narrow type, and extended.
    Extended(&'static Pattern),
    /// Computed on a wider type, and truncated. The result's type is then the narrow one.
    Truncated(&'static Pattern),
}

const ADD: &[Opcode] = &[IntAdd, IntSub];
const AND: &[Opcode] = &[IntAnd];
const SUB: &[Opcode] = &[IntSub];
const MUL: &[Opcode] = &[IntMul];
const DIVIDE: &[Opcode] = &[IntDiv, IntDiv, UintDiv, IntMod, UintMod];
const JOIN: &[Opcode] = &[IntOr, IntOr, IntOr, IntXor, IntAdd];
const LOGIC: &[Opcode] = &[IntAnd, IntOr, IntXor];
const ARITHMETIC: &[Opcode] = &[IntAdd, IntSub, IntMul, IntAnd, IntOr, IntXor];
const LEFT: &[Opcode] = &[IntLshift];
const RIGHT: &[Opcode] = &[UintRshift, UintRshift, IntRshift];
const SHIFT: &[Opcode] = &[IntLshift, UintRshift, IntRshift];
const ORDER: &[Opcode] = &[IntLt, IntLe, IntGt, IntGe, UintLt, UintLe, UintGt, UintGe];
const EQUAL: &[Opcode] = &[IntEq, IntNe];
const OVERFLOWS: &[Opcode] = &[
    IntAddOverflows,
    IntSubOverflows,
    IntMulOverflows,
    UintAddOverflows,
    UintSubOverflows,
    UintMulOverflows,
];
const FLOAT_ORDER: &[Opcode] = &[FloatLt, FloatLe, FloatGt, FloatGe, FloatEq, FloatNe];
const FLOAT_SIGN: &[Opcode] = &[FloatNeg, FloatNeg, FloatAbs];

/// Two ops with a constant each. Every compiler has many rules that merge those, and each rule
/// has a condition on the constants.
const CONSTANT_PAIRS: &[Pattern] = &[
    Op(ARITHMETIC, &[Op(ARITHMETIC, &[X, Fresh]), Fresh]),
    Op(LOGIC, &[Op(LOGIC, &[X, Fresh]), Fresh]),
    Op(LOGIC, &[Op(SHIFT, &[X, Count]), Fresh]),
    Op(SHIFT, &[Op(LOGIC, &[X, Fresh]), Count]),
    Op(SHIFT, &[Op(SHIFT, &[X, Count]), Count]),
];

#[rustfmt::skip]
const INTEGER_MOTIFS: &[Pattern] = &[
    // Rotates and funnel shifts.
    Op(JOIN, &[Op(LEFT, &[X, Count]), Op(RIGHT, &[X, Rest])]),
    Op(JOIN, &[Op(LEFT, &[X, Count]), Op(RIGHT, &[Y, Rest])]),
    Op(JOIN, &[Op(LEFT, &[X, Z]), Op(RIGHT, &[X, Op(&[IntNeg], &[Z])])]),
    // Bit fields.
    Op(SHIFT, &[Extended(&X), Half]),
    Op(JOIN, &[Op(AND, &[X, Low]), Op(LEFT, &[Y, Count])]),
    Op(JOIN, &[Op(AND, &[X, K]), Op(AND, &[Y, Op(&[IntInvert], &[K])])]),
    Op(JOIN, &[Op(AND, &[X, Z]), Op(AND, &[Y, Op(&[IntInvert], &[Z])])]),
    // Single bits.
    Op(LOGIC, &[X, Op(ADD, &[X, Int(1)])]),
    Op(LOGIC, &[X, Op(&[IntNeg], &[X])]),
    Op(LOGIC, &[X, Op(LEFT, &[Int(1), Y])]),
    Op(AND, &[X, Op(SUB, &[Op(LEFT, &[Int(1), Y]), Int(1)])]),
    If(EQUAL, &[Op(AND, &[X, Fresh]), Int(0), Y, Z]),
    // Operands that an instruction can shift, extend or multiply.
    Op(ARITHMETIC, &[X, Op(SHIFT, &[Y, Count])]),
    Op(ARITHMETIC, &[X, Op(LEFT, &[Extended(&Y), Count])]),
    Op(ADD, &[Z, Op(MUL, &[X, Y])]),
    // A size divided by that of its items, which leaves no remainder.
    Op(DIVIDE, &[Op(MUL, &[Op(&[IntRshift, UintRshift], &[X, Half]), Count]), Count]),
    // Arithmetic in more bits.
    Op(ARITHMETIC, &[Extended(&X), Extended(&Y)]),
    Op(ARITHMETIC, &[Extended(&X), Fresh]),
    Truncated(&Op(RIGHT, &[Op(MUL, &[Extended(&X), Extended(&Y)]), Half])),
    Truncated(&Op(RIGHT, &[Op(ADD, &[Op(ADD, &[Extended(&X), Extended(&Y)]), Int(1)]), Int(1)])),
    Truncated(&Op(&[IntMin, UintMin], &[Op(&[IntMax], &[X, Floor]), Ceiling])),
    // Divisions that leave no remainder.
    Op(&[IntDiv], &[Op(SUB, &[X, Op(&[IntMod], &[X, K])]), K]),
    Op(&[UintDiv], &[Op(SUB, &[X, Op(&[UintMod], &[X, K])]), K]),
    // Minimum, absolute value, distance, saturation and carry.
    If(ORDER, &[X, Y, X, Y]),
    If(ORDER, &[X, K, X, K]),
    If(ORDER, &[X, Int(0), Op(&[IntNeg], &[X]), X]),
    If(ORDER, &[X, Y, Op(SUB, &[X, Y]), Op(SUB, &[Y, X])]),
    If(ORDER, &[Op(ADD, &[X, Y]), X, Int(-1), Op(ADD, &[X, Y])]),
    If(ORDER, &[X, Y, Fresh, Fresh]),
    If(ORDER, &[X, Y, Op(ARITHMETIC, &[Z, Fresh]), Z]),
    If(OVERFLOWS, &[X, Y, Fresh, Op(ARITHMETIC, &[X, Y])]),
    If(EQUAL, &[X, Int(0), Fresh, Op(&[IntClz, IntCtz], &[X])]),
    Op(ARITHMETIC, &[Op(LOGIC, &[X, Op(RIGHT, &[X, Top])]), Op(RIGHT, &[X, Top])]),
];

#[rustfmt::skip]
const FLOAT_MOTIFS: &[Pattern] = &[
    If(FLOAT_ORDER, &[X, Y, X, Y]),
    If(FLOAT_ORDER, &[X, K, X, K]),
    If(FLOAT_ORDER, &[X, Int(0), Op(FLOAT_SIGN, &[X]), X]),
    Op(&[FloatAdd, FloatSub], &[Op(&[FloatMul], &[X, Y]), Z]),
    Op(&[FloatFma], &[Op(FLOAT_SIGN, &[X]), Y, Op(FLOAT_SIGN, &[Z])]),
    Op(FLOAT_SIGN, &[Op(&[FloatFma], &[X, Y, Z])]),
    Op(FLOAT_SIGN, &[Op(&[FloatSub, FloatMul, FloatMin, FloatMax], &[X, Y])]),
];

/// What stays the same throughout one motif.
struct Bindings {
    /// Each name has an operand for each type that it was wanted in.
    named: SmallVec<[(Pattern, Operand); 4]>,
    count: Option<u32>,
    narrow: Option<Type>,
    is_signed: bool,
    /// For X, Y and Z.
    depth: u32,
}

impl Writer<'_, '_, '_> {
    /// Writes a motif that gives a `ty`, unless the one that it draws has no form for that.
    pub fn motif(&mut self, ty: Type, depth: u32) -> Option<Operand> {
        let motifs = match ty.lane() {
            Type::Ref => return None,
            Type::F64 | Type::F32 => FLOAT_MOTIFS,
            _ if self.choose.chance(35) => CONSTANT_PAIRS,
            _ => INTEGER_MOTIFS,
        };
        let is_narrower = |other: Type| is_alike(other, ty) && other.bits() < ty.bits();
        let mut bindings = Bindings {
            named: SmallVec::new(),
            count: None,
            narrow: self.palette().such_as(self.choose, is_narrower),
            is_signed: self.choose.chance(50),
            depth: depth.min(1),
        };
        let motif = self.choose.pick(motifs);
        self.compound(motif, ty, &mut bindings)
    }

    fn part(&mut self, pattern: Pattern, ty: Type, bindings: &mut Bindings) -> Operand {
        let shape = Shape::Number(ty);
        let width = ty.lane_bits();
        let half = bindings.narrow.map_or(width.div_ceil(2), Type::lane_bits);
        let lane: u128 = match pattern {
            X | Y | Z | K => return self.named(pattern, shape, bindings),
            Fresh => return self.tree_constant(shape),
            Op(..) | If(..) | Extended(_) | Truncated(_) => {
                let written = self.compound(pattern, ty, bindings);
                return written.unwrap_or_else(|| self.expression(shape, bindings.depth));
            }
            Int(value) => i128::from(value) as u128,
            Count => self.motif_count(width, bindings).into(),
            Rest => (width - self.motif_count(width, bindings)).into(),
            Low => !u128::MAX.unbounded_shl(self.motif_count(width, bindings)),
            Top => (width - 1).into(),
            Half => half.into(),
            Floor if bindings.is_signed => u128::MAX << (half - 1),
            Floor => 0,
            Ceiling => (1 << (half - u32::from(bindings.is_signed))) - 1,
        };
        let slip = if self.choose.chance(8) { self.choose.pick(&[1, -1]) } else { 0 };
        Literal::splat(ty, lane.wrapping_add_signed(slip)).into()
    }

    fn named(&mut self, name: Pattern, shape: Shape, bindings: &mut Bindings) -> Operand {
        let is_it =
            |(bound, operand): &&(Pattern, Operand)| *bound == name && operand.ty() == shape.ty();
        if let Some(&(_, operand)) = bindings.named.iter().find(is_it)
            && !self.choose.chance(5)
        {
            return operand;
        }
        let is_constant = name == K || (name != X && self.choose.chance(self.plan.constant_rate));
        let mut operand = if is_constant {
            self.tree_constant(shape)
        } else {
            let depth = if self.choose.chance(40) { bindings.depth } else { 0 };
            self.expression(shape, depth)
        };
        if bindings.named.iter().any(|&(_, other)| other == operand) && self.choose.chance(85) {
            operand = self.stranger(shape);
        }
        bindings.named.push((name, operand));
        operand
    }

    fn motif_count(&mut self, width: u32, bindings: &mut Bindings) -> u32 {
        if bindings.count.is_none() || self.choose.chance(12) {
            let is_at_an_end = self.choose.chance(15);
            let count = if is_at_an_end {
                self.choose.pick(&[0, width])
            } else {
                self.choose.position(width)
            };
            bindings.count = Some(count);
        }
        bindings.count.map_or(0, |count| count.min(width))
    }

    /// Writes nothing if it gives `None`.
    fn compound(&mut self, pattern: Pattern, ty: Type, bindings: &mut Bindings) -> Option<Operand> {
        match pattern {
            Op(opcodes, parts) => {
                let opcode = self.choose.pick(opcodes);
                let form = self.form(opcode, &[ty; 3][..parts.len()], ty)?;
                let mut args: SmallVec<[Operand; 3]> =
                    parts.iter().map(|&part| self.part(part, ty, bindings)).collect();
                let may_swap = args.len() > 1 && Role::of(opcode, 1) == Role::Value;
                if may_swap && self.choose.chance(35) {
                    args.swap(0, 1);
                }
                Some(self.emit(form, &args))
            }
            If(tests, parts) => {
                let test = self.choose.pick(tests);
                let (test, select) = self.test_and_select(test, ty)?;
                let [left, right, yes, no] = parts.map(|part| self.part(part, ty, bindings));
                let compared = if self.choose.chance(20) { [right, left] } else { [left, right] };
                let truth = self.emit(test, &compared);
                let args = if self.choose.chance(40) { [truth, no, yes] } else { [truth, yes, no] };
                Some(self.emit(select, &args))
            }
            Extended(&inner) => {
                let narrow = bindings.narrow?;
                let is_signed = bindings.is_signed != self.choose.chance(12);
                let form = self.form(if is_signed { IntSext } else { IntZext }, &[narrow], ty)?;
                let operand = self.part(inner, narrow, bindings);
                Some(self.emit(form, &[operand]))
            }
            Truncated(&inner) => {
                let is_wider = |other: Type| is_alike(other, ty) && other.bits() > ty.bits();
                let wide = self.palette().such_as(self.choose, is_wider)?;
                let form = self.form(IntTrunc, &[wide], ty)?;
                bindings.narrow = Some(ty);
                let operand = self.part(inner, wide, bindings);
                Some(self.emit(form, &[operand]))
            }
            _ => unreachable!("{pattern:?} has no op"),
        }
    }
}

/// Whether `other` has an integer for each lane of `ty`.
fn is_alike(other: Type, ty: Type) -> bool {
    other.lane().is_int() && other.lanes() == ty.lanes()
}
