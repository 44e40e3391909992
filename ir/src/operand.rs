//! Values, and what else an op can read.

use std::fmt;
use std::hash::{Hash, Hasher};

use crate::{Const, GlobalId, Literal, Type};

/// An SSA value: a dense index within its unit, and a type.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Value {
    index: u32,
    ty: Type,
}

impl Value {
    #[inline]
    pub fn new(index: usize, ty: Type) -> Value {
        Value { index: index as u32, ty }
    }

    #[inline]
    pub fn index(self) -> usize {
        self.index as usize
    }

    #[inline]
    pub fn ty(self) -> Type {
        self.ty
    }
}

/// Within a unit the index alone tells values apart.
impl Hash for Value {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.index.hash(state);
    }
}

impl fmt::Debug for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}", self.ty.letter(), self.index)
    }
}

/// What an op reads. `Operand::from` picks the right variant for a constant.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Operand {
    Value(Value),
    /// A constant whose type is not wide.
    Const(Const),
    /// `@name`: a constant address, which the compiler's linker supplies at compile time.
    Global(GlobalId, Type),
    /// A constant whose type is wide.
    Wide(Literal),
}

impl Operand {
    #[inline]
    pub fn ty(self) -> Type {
        match self {
            Operand::Value(value) => value.ty(),
            Operand::Const(constant) => constant.ty,
            Operand::Global(_, ty) => ty,
            Operand::Wide(literal) => literal.ty(),
        }
    }

    #[inline]
    pub fn value(self) -> Option<Value> {
        if let Operand::Value(value) = self { Some(value) } else { None }
    }

    /// The constant, unless it is wide.
    #[inline]
    pub fn constant(self) -> Option<Const> {
        if let Operand::Const(constant) = self { Some(constant) } else { None }
    }

    /// The constant, wide or not.
    pub fn literal(self) -> Option<Literal> {
        match self {
            Operand::Const(constant) => Some(constant.into()),
            Operand::Wide(literal) => Some(literal),
            Operand::Value(_) | Operand::Global(..) => None,
        }
    }

    /// What is wrong with a constant that was put together by hand.
    #[inline]
    pub(crate) fn flaw(self) -> Option<&'static str> {
        match self {
            Operand::Const(Const { ty: Type::Wide(_), .. }) | Operand::Global(_, Type::Wide(_)) => {
                Some("a constant of a wide type must be an Operand::Wide")
            }
            Operand::Const(constant) if constant.bits > constant.ty.mask() => {
                Some("a 32-bit constant has bits in its upper half")
            }
            Operand::Wide(literal) if !literal.ty().is_wide() => {
                Some("an Operand::Wide must have a wide type")
            }
            _ => None,
        }
    }
}

impl From<Value> for Operand {
    #[inline]
    fn from(value: Value) -> Operand {
        Operand::Value(value)
    }
}

impl From<Literal> for Operand {
    fn from(literal: Literal) -> Operand {
        literal.to_const().map_or(Operand::Wide(literal), Operand::Const)
    }
}

impl<T: Into<Const>> From<T> for Operand {
    fn from(constant: T) -> Operand {
        let constant: Const = constant.into();
        if constant.ty.is_wide() {
            Operand::Wide(constant.into())
        } else {
            Operand::Const(constant)
        }
    }
}
