//! What is known of a value wherever it is in scope. It is enough to keep every use valid.

use sidexit_ir::{Class, Type};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Shape {
    Number(Type),
    /// A float that is no NaN made by arithmetic, so that its bits may be looked at.
    Exact(Type),
    /// An `i` from 0 to below this.
    Index(usize),
    /// An object of this class or an extension; an array has at least
    /// [`Plan::min_len`](super::plan::Plan::min_len) items.
    Object {
        class: Class,
        nullable: bool,
    },
    /// Any reference. It is only stored, passed on and tested for null.
    Opaque,
    /// So many bytes from the start of a buffer.
    Address {
        buffer: usize,
        offset: i64,
    },
    /// The count that ends all jumping and recursion.
    Fuel,
}

impl Shape {
    pub fn ty(self) -> Type {
        match self {
            Shape::Number(ty) | Shape::Exact(ty) => ty,
            Shape::Object { .. } | Shape::Opaque => Type::Ref,
            Shape::Index(_) | Shape::Address { .. } | Shape::Fuel => Type::I64,
        }
    }

    /// The shape that takes any value of `ty`.
    pub fn any(ty: Type) -> Shape {
        if ty == Type::Ref { Shape::Opaque } else { Shape::Number(ty) }
    }

    /// The shape of a number whose bits may be looked at.
    pub fn exact(ty: Type) -> Shape {
        if ty.lane().is_float() { Shape::Exact(ty) } else { Shape::Number(ty) }
    }

    pub fn nonnull(class: Class) -> Shape {
        Shape::Object { class, nullable: false }
    }

    /// A shape that this one fits and that a constant can fit too.
    pub fn loosened(self) -> Shape {
        match self {
            Shape::Object { class, .. } => Shape::Object { class, nullable: true },
            Shape::Index(_) => self,
            other => Shape::any(other.ty()),
        }
    }
}
