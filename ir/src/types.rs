//! Value types, constants and the typed indices that name things.

use std::fmt;

/// The type of a value. Each has the letter that starts a value's name.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Type {
    /// `i`
    I64,
    /// `w`
    I32,
    /// `f`
    F64,
    /// `s`
    F32,
    /// `p`
    Ref,
}

impl Type {
    pub const ALL: [Type; 5] = [Type::I64, Type::I32, Type::F64, Type::F32, Type::Ref];

    pub fn letter(self) -> char {
        ['i', 'w', 'f', 's', 'p'][self as usize]
    }

    pub fn is_int(self) -> bool {
        matches!(self, Type::I64 | Type::I32)
    }

    pub fn is_float(self) -> bool {
        matches!(self, Type::F64 | Type::F32)
    }

    /// The width in bits.
    pub fn bits(self) -> u32 {
        if matches!(self, Type::I32 | Type::F32) { 32 } else { 64 }
    }

    /// The bits that a value of this type occupies.
    pub fn mask(self) -> u64 {
        u64::MAX >> (64 - self.bits())
    }
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let words = [
            "an integer (i)",
            "a 32-bit integer (w)",
            "a double (f)",
            "a single (s)",
            "a reference (p)",
        ];
        f.write_str(words[*self as usize])
    }
}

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

    /// The item that holds exactly the bits of a value.
    #[doc(hidden)]
    pub fn holding(ty: Type) -> Item {
        [Item::I64, Item::U32, Item::F64, Item::F32, Item::Ref][ty as usize]
    }
}

/// An SSA value: a dense index within its unit, and a type.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Value(u32);

impl Value {
    pub fn new(index: usize, ty: Type) -> Value {
        Value((index as u32) << 3 | ty as u32)
    }

    pub fn index(self) -> usize {
        (self.0 >> 3) as usize
    }

    pub fn ty(self) -> Type {
        match self.0 & 7 {
            0 => Type::I64,
            1 => Type::I32,
            2 => Type::F64,
            3 => Type::F32,
            _ => Type::Ref,
        }
    }
}

impl fmt::Debug for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}", self.ty().letter(), self.index())
    }
}

/// A typed bit pattern. The upper half of a 32-bit constant is zero.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Const {
    pub ty: Type,
    pub bits: u64,
}

impl Const {
    pub const NULL: Const = Const { ty: Type::Ref, bits: 0 };

    /// Keeps the bits that fit `ty`.
    pub fn new(ty: Type, bits: u64) -> Const {
        Const { ty, bits: bits & ty.mask() }
    }

    /// The bits, sign-extended from the type's width.
    pub fn signed(self) -> i64 {
        if self.ty.bits() == 32 { i64::from(self.bits as i32) } else { self.bits as i64 }
    }

    pub fn is_nan(self) -> bool {
        match self.ty {
            Type::F64 => f64::from_bits(self.bits).is_nan(),
            Type::F32 => f32::from_bits(self.bits as u32).is_nan(),
            _ => false,
        }
    }
}

impl From<i64> for Const {
    fn from(value: i64) -> Const {
        Const::new(Type::I64, value as u64)
    }
}

impl From<f64> for Const {
    fn from(value: f64) -> Const {
        Const::new(Type::F64, value.to_bits())
    }
}

impl From<f32> for Const {
    fn from(value: f32) -> Const {
        Const::new(Type::F32, value.to_bits().into())
    }
}

/// What an op reads.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Operand {
    Value(Value),
    Const(Const),
    /// `@name`: a constant address, which the compiler's linker supplies at compile time.
    Global(GlobalId, Type),
}

impl Operand {
    pub fn ty(self) -> Type {
        match self {
            Operand::Value(value) => value.ty(),
            Operand::Const(constant) => constant.ty,
            Operand::Global(_, ty) => ty,
        }
    }

    pub fn value(self) -> Option<Value> {
        if let Operand::Value(value) = self { Some(value) } else { None }
    }

    pub fn constant(self) -> Option<Const> {
        if let Operand::Const(constant) = self { Some(constant) } else { None }
    }
}

impl From<Value> for Operand {
    fn from(value: Value) -> Operand {
        Operand::Value(value)
    }
}

impl<T: Into<Const>> From<T> for Operand {
    fn from(constant: T) -> Operand {
        Operand::Const(constant.into())
    }
}

macro_rules! ids {
    ($($(#[$doc:meta])* $name:ident,)*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
        pub struct $name(pub u32);

        impl $name {
            pub fn index(self) -> usize {
                self.0 as usize
            }
        }
    )*};
}

ids! {
    /// Names a guard or a `finish`. The client chooses it.
    ExitId,
    /// Names a label. The client chooses it.
    LabelId,
    /// Names a loop. The client chooses it.
    LoopId,
    /// Names a block within its unit. Keep these dense.
    BlockId,
    /// Names a struct, in order of declaration.
    StructId,
    /// Names a function, buffer or fixed object.
    GlobalId,
}

/// A calling convention.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Abi {
    #[default]
    SysV,
    Win64,
    /// Every argument is on the stack, and the callee removes them.
    CalleePops,
}

impl Abi {
    pub const ALL: [Abi; 3] = [Abi::SysV, Abi::Win64, Abi::CalleePops];

    pub fn name(self) -> &'static str {
        ["sysv", "win64", "callee_pops"][self as usize]
    }
}
