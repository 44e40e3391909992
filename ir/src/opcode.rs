//! The op table. The parser, printer, type check, generator, reducer and property matrix read it.

use super::Type;

/// What may stand in one position of a signature.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Place {
    /// `i` or `w`, the same throughout the op.
    Int,
    /// `f` or `s`, the same throughout the op.
    Float,
    /// `i` or `p`, the same throughout the op.
    Word,
    /// Any type, the same throughout the op.
    Any,
    Is(Type),
    /// The type that the op's field or item loads into.
    Element,
    /// The constant 1, 2 or 4, of the op's integer type.
    ByteCount,
    /// The `i` constant 1, 2, 4 or 8.
    Scale,
}

impl Place {
    /// Whether the place takes the type that the op is used on.
    pub fn is_generic(self) -> bool {
        matches!(self, Place::Int | Place::Float | Place::Word | Place::Any | Place::ByteCount)
    }

    /// Whether a generic place can take `ty`.
    pub fn admits(self, ty: Type) -> bool {
        match self {
            Place::Int | Place::ByteCount => ty.is_int(),
            Place::Float => ty.is_float(),
            Place::Word => matches!(ty, Type::I64 | Type::Ref),
            Place::Scale => ty == Type::I64,
            Place::Is(required) => ty == required,
            Place::Any | Place::Element => true,
        }
    }
}

/// What an op's `descr` holds, and with it what may follow the fixed operands.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Takes {
    Nothing,
    /// `descr=Point`
    Struct,
    /// A struct's name as the last argument.
    Class,
    /// `descr=Point.x`
    Field,
    /// `descr=i16`
    Item,
    /// What an array holds: `descr=i16` or `descr=Point`.
    Array,
    /// The same as the last argument.
    ArrayClass,
    /// An item type other than `ref`.
    RawItem,
    /// A function, then any arguments; `abi=` and `ret=`. The result is optional.
    Call,
    /// Arguments for a loop. The result is optional.
    Loop,
    /// Arguments of or for a label.
    Label,
    /// The block's parameters.
    Block,
    Edges,
}

/// What an op does besides giving its result.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Effect {
    Pure,
    /// Pure, and tells the guard behind it whether it overflowed.
    Overflow,
    /// Steers the back end and computes nothing.
    Hint,
    Read,
    Write,
    /// May run the collector.
    Allocate,
    /// May read, write and collect.
    Call,
    Guard,
    /// Starts a block.
    Header,
    Terminator,
}

/// One row of the table.
#[derive(Debug)]
#[non_exhaustive]
pub struct OpInfo {
    pub name: &'static str,
    pub args: &'static [Place],
    pub result: Option<Place>,
    pub takes: Takes,
    pub effect: Effect,
}

const I: Place = Place::Is(Type::I64);
const W: Place = Place::Is(Type::I32);
const F: Place = Place::Is(Type::F64);
const S: Place = Place::Is(Type::F32);
const P: Place = Place::Is(Type::Ref);

macro_rules! op_table {
    (@result) => { None };
    (@result $place:ident) => { Some($place) };
    ($($opcode:ident $name:literal ($($arg:ident),*) $(-> $result:ident)?, $takes:ident, $effect:ident;)*) => {
        /// An operation. Later releases add to this list.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
        pub enum Opcode {
            $(#[doc = concat!("`", $name, "`")] $opcode,)*
        }

        static TABLE: &[OpInfo] = {
            use Place::{Any, ByteCount, Element, Float, Int, Scale, Word};
            &[$(OpInfo {
                name: $name,
                args: &[$($arg),*],
                result: op_table!(@result $($result)?),
                takes: Takes::$takes,
                effect: Effect::$effect,
            },)*]
        };

        impl Opcode {
            pub const ALL: &[Opcode] = &[$(Opcode::$opcode,)*];

            fn exactly_named(name: &str) -> Option<Opcode> {
                match name {
                    $($name => Some(Opcode::$opcode),)*
                    _ => None,
                }
            }
        }
    };
}

op_table! {
    IntAdd "int_add" (Int, Int) -> Int, Nothing, Pure;
    IntSub "int_sub" (Int, Int) -> Int, Nothing, Pure;
    IntMul "int_mul" (Int, Int) -> Int, Nothing, Pure;
    IntAnd "int_and" (Int, Int) -> Int, Nothing, Pure;
    IntOr "int_or" (Int, Int) -> Int, Nothing, Pure;
    IntXor "int_xor" (Int, Int) -> Int, Nothing, Pure;
    IntNeg "int_neg" (Int) -> Int, Nothing, Pure;
    IntInvert "int_invert" (Int) -> Int, Nothing, Pure;
    UintMulHigh "uint_mul_high" (Int, Int) -> Int, Nothing, Pure;
    IntAddOvf "int_add_ovf" (Int, Int) -> Int, Nothing, Overflow;
    IntSubOvf "int_sub_ovf" (Int, Int) -> Int, Nothing, Overflow;
    IntMulOvf "int_mul_ovf" (Int, Int) -> Int, Nothing, Overflow;
    IntLshift "int_lshift" (Int, Int) -> Int, Nothing, Pure;
    IntRshift "int_rshift" (Int, Int) -> Int, Nothing, Pure;
    UintRshift "uint_rshift" (Int, Int) -> Int, Nothing, Pure;
    IntDiv "int_div" (Int, Int) -> Int, Nothing, Pure;
    IntMod "int_mod" (Int, Int) -> Int, Nothing, Pure;
    UintDiv "uint_div" (Int, Int) -> Int, Nothing, Pure;
    UintMod "uint_mod" (Int, Int) -> Int, Nothing, Pure;
    IntLt "int_lt" (Int, Int) -> I, Nothing, Pure;
    IntLe "int_le" (Int, Int) -> I, Nothing, Pure;
    IntEq "int_eq" (Int, Int) -> I, Nothing, Pure;
    IntNe "int_ne" (Int, Int) -> I, Nothing, Pure;
    IntGt "int_gt" (Int, Int) -> I, Nothing, Pure;
    IntGe "int_ge" (Int, Int) -> I, Nothing, Pure;
    UintLt "uint_lt" (Int, Int) -> I, Nothing, Pure;
    UintLe "uint_le" (Int, Int) -> I, Nothing, Pure;
    UintGt "uint_gt" (Int, Int) -> I, Nothing, Pure;
    UintGe "uint_ge" (Int, Int) -> I, Nothing, Pure;
    IntIsTrue "int_is_true" (Int) -> I, Nothing, Pure;
    IntIsZero "int_is_zero" (Int) -> I, Nothing, Pure;
    PtrEq "ptr_eq" (P, P) -> I, Nothing, Pure;
    PtrNe "ptr_ne" (P, P) -> I, Nothing, Pure;
    IntForceGeZero "int_force_ge_zero" (Int) -> Int, Nothing, Pure;
    IntSignext "int_signext" (Int, ByteCount) -> Int, Nothing, Pure;
    IntTrunc "int_trunc" (I) -> W, Nothing, Pure;
    IntSext "int_sext" (W) -> I, Nothing, Pure;
    IntZext "int_zext" (W) -> I, Nothing, Pure;

    FloatAdd "float_add" (Float, Float) -> Float, Nothing, Pure;
    FloatSub "float_sub" (Float, Float) -> Float, Nothing, Pure;
    FloatMul "float_mul" (Float, Float) -> Float, Nothing, Pure;
    FloatTruediv "float_truediv" (Float, Float) -> Float, Nothing, Pure;
    FloatSqrt "float_sqrt" (Float) -> Float, Nothing, Pure;
    FloatNeg "float_neg" (Float) -> Float, Nothing, Pure;
    FloatAbs "float_abs" (Float) -> Float, Nothing, Pure;
    FloatLt "float_lt" (Float, Float) -> I, Nothing, Pure;
    FloatLe "float_le" (Float, Float) -> I, Nothing, Pure;
    FloatEq "float_eq" (Float, Float) -> I, Nothing, Pure;
    FloatNe "float_ne" (Float, Float) -> I, Nothing, Pure;
    FloatGt "float_gt" (Float, Float) -> I, Nothing, Pure;
    FloatGe "float_ge" (Float, Float) -> I, Nothing, Pure;
    CastIntToFloat "cast_int_to_float" (I) -> F, Nothing, Pure;
    CastFloatToInt "cast_float_to_int" (F) -> I, Nothing, Pure;
    FloatToWord32 "float_to_word32" (F) -> W, Nothing, Pure;
    FloatDemote "float_demote" (F) -> S, Nothing, Pure;
    FloatPromote "float_promote" (S) -> F, Nothing, Pure;
    FloatToBits "convert_float_bytes_to_longlong" (F) -> I, Nothing, Pure;
    FloatFromBits "convert_longlong_bytes_to_float" (I) -> F, Nothing, Pure;

    SameAs "same_as" (Any) -> Any, Nothing, Pure;
    ForceSpill "force_spill" (Any), Nothing, Hint;
    Keepalive "keepalive" (P), Nothing, Hint;
    BeginRegion "begin_region" (), Nothing, Hint;
    FinishRegion "finish_region" (Any) -> Any, Nothing, Hint;
    EnterPortalFrame "enter_portal_frame" (I, I), Nothing, Hint;
    LeavePortalFrame "leave_portal_frame" (I), Nothing, Hint;

    New "new" () -> P, Struct, Allocate;
    NewWithVtable "new_with_vtable" () -> P, Struct, Allocate;
    GetfieldGc "getfield_gc" (P) -> Element, Field, Read;
    SetfieldGc "setfield_gc" (P, Element), Field, Write;
    NewArray "new_array" (I) -> P, Array, Allocate;
    NewArrayClear "new_array_clear" (I) -> P, Array, Allocate;
    ArraylenGc "arraylen_gc" (P) -> I, Array, Read;
    GetarrayitemGc "getarrayitem_gc" (P, I) -> Element, Item, Read;
    SetarrayitemGc "setarrayitem_gc" (P, I, Element), Item, Write;
    GetinteriorfieldGc "getinteriorfield_gc" (P, I) -> Element, Field, Read;
    SetinteriorfieldGc "setinteriorfield_gc" (P, I, Element), Field, Write;
    GcLoadIndexed "gc_load_indexed" (P, I, Scale, I) -> Element, RawItem, Read;
    GcStoreIndexed "gc_store_indexed" (P, I, Element, Scale, I), RawItem, Write;
    RawLoad "raw_load" (I, I) -> Element, RawItem, Read;
    RawStore "raw_store" (I, I, Element), RawItem, Write;
    Newstr "newstr" (I) -> P, Nothing, Allocate;
    Strlen "strlen" (P) -> I, Nothing, Read;
    Strgetitem "strgetitem" (P, I) -> I, Nothing, Read;
    Strsetitem "strsetitem" (P, I, I), Nothing, Write;
    Copystrcontent "copystrcontent" (P, P, I, I, I), Nothing, Write;
    Newunicode "newunicode" (I) -> P, Nothing, Allocate;
    Unicodelen "unicodelen" (P) -> I, Nothing, Read;
    Unicodegetitem "unicodegetitem" (P, I) -> I, Nothing, Read;
    Unicodesetitem "unicodesetitem" (P, I, I), Nothing, Write;
    Copyunicodecontent "copyunicodecontent" (P, P, I, I, I), Nothing, Write;

    Call "call" (I) -> Any, Call, Call;
    CallMayForce "call_may_force" (I) -> Any, Call, Call;
    CallReleaseGil "call_release_gil" (I) -> Any, Call, Call;
    CondCall "cond_call" (Int, I), Call, Call;
    CondCallValue "cond_call_value" (Word, I) -> Word, Call, Call;
    CallAssembler "call_assembler" () -> Any, Loop, Call;
    ForceToken "force_token" () -> P, Nothing, Pure;
    SaveException "save_exception" () -> P, Nothing, Write;
    RestoreException "restore_exception" (P), Nothing, Write;

    GuardTrue "guard_true" (Int), Nothing, Guard;
    GuardFalse "guard_false" (Int), Nothing, Guard;
    GuardValue "guard_value" (Any, Any), Nothing, Guard;
    GuardNoOverflow "guard_no_overflow" (), Nothing, Guard;
    GuardOverflow "guard_overflow" (), Nothing, Guard;
    GuardNonnull "guard_nonnull" (P), Nothing, Guard;
    GuardIsnull "guard_isnull" (P), Nothing, Guard;
    GuardClass "guard_class" (P), Class, Guard;
    GuardNonnullClass "guard_nonnull_class" (P), Class, Guard;
    GuardSubclass "guard_subclass" (P), Class, Guard;
    GuardIsObject "guard_is_object" (P), Nothing, Guard;
    GuardGcType "guard_gc_type" (P), ArrayClass, Guard;
    GuardNoException "guard_no_exception" (), Nothing, Guard;
    GuardException "guard_exception" () -> P, Class, Guard;
    GuardNotForced "guard_not_forced" (), Nothing, Guard;
    GuardNotInvalidated "guard_not_invalidated" (), Nothing, Guard;
    GuardAlwaysFails "guard_always_fails" (), Nothing, Guard;

    Label "label" (), Label, Header;
    Block "block" (), Block, Header;
    Jump "jump" (), Label, Terminator;
    Finish "finish" (), Nothing, Terminator;
    Goto "goto" (), Edges, Terminator;
    Branch "branch" (Int), Edges, Terminator;
    Switch "switch" (Int), Edges, Terminator;
}

impl Opcode {
    pub fn info(self) -> &'static OpInfo {
        &TABLE[self as usize]
    }

    pub fn name(self) -> &'static str {
        self.info().name
    }

    pub fn effect(self) -> Effect {
        self.info().effect
    }

    /// Finds an op by name, with or without one of PyPy's endings `_i`, `_r`, `_f` and `_n`.
    pub fn named(name: &str) -> Option<Opcode> {
        let without_ending =
            || ["_i", "_r", "_f", "_n"].iter().find_map(|ending| name.strip_suffix(ending));
        Opcode::exactly_named(name).or_else(|| Opcode::exactly_named(without_ending()?))
    }

    /// Whether the op carries an [`Exit`](super::Exit).
    pub fn exits(self) -> bool {
        self.effect() == Effect::Guard || self == Opcode::Finish
    }

    /// Whether operands may follow those of the signature.
    pub fn is_variadic(self) -> bool {
        matches!(self.info().takes, Takes::Call | Takes::Loop | Takes::Label | Takes::Block)
    }

    /// The types that the op can be used on, or one entry of `None` if its signature is fixed.
    pub fn instances(self) -> impl Iterator<Item = Option<Type>> {
        let generic = self.info().args.iter().find(|place| place.is_generic());
        let admitted =
            Type::ALL.into_iter().filter(move |&ty| generic.is_some_and(|place| place.admits(ty)));
        admitted.map(Some).chain(generic.is_none().then_some(None))
    }

    /// Whether this guard reads what the op just before it left behind.
    pub fn follows_its_op(self) -> bool {
        matches!(self, Opcode::GuardNoOverflow | Opcode::GuardOverflow | Opcode::GuardNotForced)
    }
}
