//! LLVM's types and operands, and how it writes them.

use std::fmt;

use sidexit_ir::Type;

use super::list;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Kind {
    Integer,
    Float,
    Pointer,
    BytePointer,
}

/// A type. Unlike ours, it may be as wide as the product of two of ours.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Shape {
    kind: Kind,
    /// The width of a lane.
    pub bits: u32,
    /// 1 for a scalar.
    pub lanes: u32,
}

impl Shape {
    pub const POINTER: Shape = Shape { kind: Kind::Pointer, bits: 64, lanes: 1 };
    /// `i8*`, for a version whose pointers have types.
    pub const BYTE_POINTER: Shape = Shape { kind: Kind::BytePointer, ..Shape::POINTER };

    pub fn integer(bits: u32) -> Shape {
        Shape { kind: Kind::Integer, bits, lanes: 1 }
    }

    /// As many lanes, each an integer of `bits`.
    pub fn with_bits(self, bits: u32) -> Shape {
        Shape { kind: Kind::Integer, bits, ..self }
    }

    pub fn with_lanes(self, lanes: u32) -> Shape {
        Shape { lanes, ..self }
    }

    pub fn is_vector(self) -> bool {
        self.lanes > 1
    }

    pub fn total_bits(self) -> u32 {
        self.bits * self.lanes
    }

    /// As the name of an intrinsic has it.
    pub fn suffix(self) -> String {
        let letter = if self.kind == Kind::Float { 'f' } else { 'i' };
        match self.lanes {
            1 => format!(".{letter}{}", self.bits),
            lanes => format!(".v{lanes}{letter}{}", self.bits),
        }
    }

    /// One lane of a constant.
    fn literal(self, bits: u128) -> String {
        match (self.kind, self.bits) {
            (Kind::Float, 64) => format!("0x{bits:016X}"),
            (Kind::Float, _) => match f32::from_bits(bits as u32) {
                // A `float` is written as a `double`, and converting a NaN may change it.
                single if single.is_nan() => format!("bitcast (i32 {} to float)", bits as i32),
                single => format!("0x{:016X}", f64::from(single).to_bits()),
            },
            (_, 1) => (bits & 1 == 1).to_string(),
            (_, width) => {
                let unused = 128u32.saturating_sub(width);
                ((bits << unused) as i128 >> unused).to_string()
            }
        }
    }
}

impl From<Type> for Shape {
    fn from(ty: Type) -> Shape {
        let kind = if ty.lane().is_float() { Kind::Float } else { Kind::Integer };
        Shape { kind, bits: ty.lane_bits(), lanes: ty.lanes() }
    }
}

impl fmt::Display for Shape {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.kind, self.bits) {
            _ if self.is_vector() => write!(f, "<{} x {}>", self.lanes, self.with_lanes(1)),
            (Kind::Integer, bits) => write!(f, "i{bits}"),
            (Kind::Float, 32) => f.write_str("float"),
            (Kind::Float, _) => f.write_str("double"),
            (Kind::Pointer, _) => f.write_str("ptr"),
            (Kind::BytePointer, _) => f.write_str("i8*"),
        }
    }
}

/// An operand. It prints with its type.
#[derive(Clone, Debug)]
pub(super) struct Term {
    pub shape: Shape,
    /// A value's name, or a constant.
    pub name: String,
}

impl Term {
    pub fn new(shape: Shape, name: impl Into<String>) -> Term {
        Term { shape, name: name.into() }
    }

    pub fn constant(shape: Shape, lanes: &[u128]) -> Term {
        let lane = shape.with_lanes(1);
        if !shape.is_vector() {
            return Term::new(shape, lane.literal(lanes[0]));
        }
        if lanes.iter().all(|&bits| bits == 0) {
            return Term::new(shape, "zeroinitializer");
        }
        let items = lanes.iter().map(|&bits| Term::new(lane, lane.literal(bits)));
        Term::new(shape, format!("<{}>", list(items)))
    }

    /// A constant with the same bits in each lane.
    pub fn splat(shape: Shape, bits: impl Into<u128>) -> Term {
        Term::constant(shape, &vec![bits.into(); shape.lanes as usize])
    }

    pub fn zero(shape: Shape) -> Term {
        Term::splat(shape, 0u8)
    }

    pub fn truth(holds: bool) -> Term {
        Term::splat(Shape::integer(1), holds)
    }
}

impl fmt::Display for Term {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.shape, self.name)
    }
}
