//! The types of what memory holds.

use crate::Type;

/// The type of a field, an array item or a raw access.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Item {
    I8,
    U8,
    I16,
    U16,
    I32,
    U32,
    I64,
    F32,
    F64,
    Ref,
}

impl Item {
    pub const ALL: [Item; 10] = [
        Item::I8,
        Item::U8,
        Item::I16,
        Item::U16,
        Item::I32,
        Item::U32,
        Item::I64,
        Item::F32,
        Item::F64,
        Item::Ref,
    ];

    pub fn name(self) -> &'static str {
        ["i8", "u8", "i16", "u16", "i32", "u32", "i64", "f32", "f64", "ref"][self as usize]
    }

    /// The size in bytes.
    pub fn size(self) -> u32 {
        [1, 1, 2, 2, 4, 4, 8, 4, 8, 8][self as usize]
    }

    pub fn is_signed(self) -> bool {
        matches!(self, Item::I8 | Item::I16 | Item::I32 | Item::I64)
    }

    /// Whether this is an integer of less than 64 bits.
    pub fn is_narrow(self) -> bool {
        self.value_type() == Type::I64 && self != Item::I64
    }

    /// The type that a load gives and a store takes.
    pub fn value_type(self) -> Type {
        match self {
            Item::F32 => Type::F32,
            Item::F64 => Type::F64,
            Item::Ref => Type::Ref,
            _ => Type::I64,
        }
    }

    /// The item that holds exactly the bits of a value that is not wide.
    #[doc(hidden)]
    pub fn holding(ty: Type) -> Item {
        match ty {
            Type::I64 => Item::I64,
            Type::I32 => Item::U32,
            Type::F64 => Item::F64,
            Type::F32 => Item::F32,
            Type::Ref => Item::Ref,
            Type::Wide(_) => panic!("no item holds {ty}"),
        }
    }
}
