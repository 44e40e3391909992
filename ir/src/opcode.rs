//! The op table. The parser, printer, type check, generator, reducer and property matrix read it.
//!
//! A row gives an op's name, its places, the [`Rule`] that takes it to all other types, what its
//! `descr` holds, its effect, and the promises that it may carry.

use super::{Promises, Rule, Type};

/// What may stand in one position of a signature, among the types of [`Type::ALL`].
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
    /// Only the op's [`Rule`] can say.
    Ruled,
}

impl Place {
    /// Whether the place takes the type that the op is used on.
    pub fn is_generic(self) -> bool {
        matches!(self, Place::Int | Place::Float | Place::Word | Place::Any | Place::ByteCount)
    }

    /// Whether a generic place can take `ty`.
    pub fn admits(self, ty: Type) -> bool {
        match self {
            Place::Int | Place::ByteCount => matches!(ty, Type::I64 | Type::I32),
            Place::Float => ty.is_float(),
            Place::Word => matches!(ty, Type::I64 | Type::Ref),
            Place::Scale => ty == Type::I64,
            Place::Is(required) => ty == required,
            Place::Any | Place::Element => !ty.is_wide(),
            Place::Ruled => false,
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
    /// An item type other than `ref`. Under [`Rule::Raw`], also any type of whole bytes.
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
    /// `<0, 5, 2, 7>` as the last argument.
    Positions,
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
    pub rule: Rule,
    /// Those that the op may carry.
    pub promises: Promises,
}

const I: Place = Place::Is(Type::I64);
const W: Place = Place::Is(Type::I32);
const F: Place = Place::Is(Type::F64);
const S: Place = Place::Is(Type::F32);
const P: Place = Place::Is(Type::Ref);

macro_rules! op_table {
    (@result) => { None };
    (@result $place:ident) => { Some($place) };
    ($(
        $opcode:ident $name:literal ($($arg:ident),*) $(-> $result:ident)?,
        $rule:ident, $takes:ident, $effect:ident $(, $($promise:ident)|+)?;
    )*) => {
        /// An operation. Later releases add to this list.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
        pub enum Opcode {
            $(#[doc = concat!("`", $name, "`")] $opcode,)*
        }

        static TABLE: &[OpInfo] = {
            use Place::{Any, ByteCount, Element, Float, Int, Ruled, Scale, Word};
            &[$(OpInfo {
                name: $name,
                args: &[$($arg),*],
                result: op_table!(@result $($result)?),
                takes: Takes::$takes,
                effect: Effect::$effect,
                rule: Rule::$rule,
                promises: Promises::NONE$($(.with(Promises::$promise))+)?,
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
    IntAdd "int_add" (Int, Int) -> Int, Lanewise, Nothing, Pure, NSW | NUW;
    IntSub "int_sub" (Int, Int) -> Int, Lanewise, Nothing, Pure, NSW | NUW;
    IntMul "int_mul" (Int, Int) -> Int, Lanewise, Nothing, Pure, NSW | NUW;
    IntAnd "int_and" (Int, Int) -> Int, Lanewise, Nothing, Pure;
    IntOr "int_or" (Int, Int) -> Int, Lanewise, Nothing, Pure, DISJOINT;
    IntXor "int_xor" (Int, Int) -> Int, Lanewise, Nothing, Pure;
    IntNeg "int_neg" (Int) -> Int, Lanewise, Nothing, Pure, NSW | NUW;
    IntInvert "int_invert" (Int) -> Int, Lanewise, Nothing, Pure;
    UintMulHigh "uint_mul_high" (Int, Int) -> Int, Lanewise, Nothing, Pure;
    IntAddOvf "int_add_ovf" (Int, Int) -> Int, Scalar, Nothing, Overflow;
    IntSubOvf "int_sub_ovf" (Int, Int) -> Int, Scalar, Nothing, Overflow;
    IntMulOvf "int_mul_ovf" (Int, Int) -> Int, Scalar, Nothing, Overflow;
    IntLshift "int_lshift" (Int, Int) -> Int, Lanewise, Nothing, Pure, NSW | NUW | IN_RANGE;
    IntRshift "int_rshift" (Int, Int) -> Int, Lanewise, Nothing, Pure, EXACT | IN_RANGE;
    UintRshift "uint_rshift" (Int, Int) -> Int, Lanewise, Nothing, Pure, EXACT | IN_RANGE;
    IntDiv "int_div" (Int, Int) -> Int, Lanewise, Nothing, Pure, EXACT | IN_RANGE;
    IntMod "int_mod" (Int, Int) -> Int, Lanewise, Nothing, Pure, IN_RANGE;
    UintDiv "uint_div" (Int, Int) -> Int, Lanewise, Nothing, Pure, EXACT | IN_RANGE;
    UintMod "uint_mod" (Int, Int) -> Int, Lanewise, Nothing, Pure, IN_RANGE;
    IntLt "int_lt" (Int, Int) -> I, Truth, Nothing, Pure;
    IntLe "int_le" (Int, Int) -> I, Truth, Nothing, Pure;
    IntEq "int_eq" (Int, Int) -> I, Truth, Nothing, Pure;
    IntNe "int_ne" (Int, Int) -> I, Truth, Nothing, Pure;
    IntGt "int_gt" (Int, Int) -> I, Truth, Nothing, Pure;
    IntGe "int_ge" (Int, Int) -> I, Truth, Nothing, Pure;
    UintLt "uint_lt" (Int, Int) -> I, Truth, Nothing, Pure;
    UintLe "uint_le" (Int, Int) -> I, Truth, Nothing, Pure;
    UintGt "uint_gt" (Int, Int) -> I, Truth, Nothing, Pure;
    UintGe "uint_ge" (Int, Int) -> I, Truth, Nothing, Pure;
    IntIsTrue "int_is_true" (Int) -> I, Truth, Nothing, Pure;
    IntIsZero "int_is_zero" (Int) -> I, Truth, Nothing, Pure;
    PtrEq "ptr_eq" (P, P) -> I, Truth, Nothing, Pure;
    PtrNe "ptr_ne" (P, P) -> I, Truth, Nothing, Pure;
    IntForceGeZero "int_force_ge_zero" (Int) -> Int, Lanewise, Nothing, Pure;
    IntSignext "int_signext" (Int, ByteCount) -> Int, Fixed, Nothing, Pure;
    IntTrunc "int_trunc" (I) -> W, Narrow, Nothing, Pure, NSW | NUW;
    IntSext "int_sext" (W) -> I, Widen, Nothing, Pure;
    IntZext "int_zext" (W) -> I, Widen, Nothing, Pure;

    FloatAdd "float_add" (Float, Float) -> Float, Lanewise, Nothing, Pure;
    FloatSub "float_sub" (Float, Float) -> Float, Lanewise, Nothing, Pure;
    FloatMul "float_mul" (Float, Float) -> Float, Lanewise, Nothing, Pure;
    FloatTruediv "float_truediv" (Float, Float) -> Float, Lanewise, Nothing, Pure;
    FloatSqrt "float_sqrt" (Float) -> Float, Lanewise, Nothing, Pure;
    FloatNeg "float_neg" (Float) -> Float, Lanewise, Nothing, Pure;
    FloatAbs "float_abs" (Float) -> Float, Lanewise, Nothing, Pure;
    FloatLt "float_lt" (Float, Float) -> I, Truth, Nothing, Pure;
    FloatLe "float_le" (Float, Float) -> I, Truth, Nothing, Pure;
    FloatEq "float_eq" (Float, Float) -> I, Truth, Nothing, Pure;
    FloatNe "float_ne" (Float, Float) -> I, Truth, Nothing, Pure;
    FloatGt "float_gt" (Float, Float) -> I, Truth, Nothing, Pure;
    FloatGe "float_ge" (Float, Float) -> I, Truth, Nothing, Pure;
    CastIntToFloat "cast_int_to_float" (I) -> F, Fixed, Nothing, Pure;
    CastFloatToInt "cast_float_to_int" (F) -> I, Fixed, Nothing, Pure, IN_RANGE;
    FloatToWord32 "float_to_word32" (F) -> W, Fixed, Nothing, Pure, IN_RANGE;
    FloatDemote "float_demote" (F) -> S, Demote, Nothing, Pure;
    FloatPromote "float_promote" (S) -> F, Promote, Nothing, Pure;
    FloatToBits "convert_float_bytes_to_longlong" (F) -> I, Fixed, Nothing, Pure;
    FloatFromBits "convert_longlong_bytes_to_float" (I) -> F, Fixed, Nothing, Pure;

    SameAs "same_as" (Any) -> Any, Move, Nothing, Pure;
    ForceSpill "force_spill" (Any), Move, Nothing, Hint;
    Keepalive "keepalive" (P), Fixed, Nothing, Hint;
    BeginRegion "begin_region" (), Fixed, Nothing, Hint;
    FinishRegion "finish_region" (Any) -> Any, Move, Nothing, Hint;
    EnterPortalFrame "enter_portal_frame" (I, I), Fixed, Nothing, Hint;
    LeavePortalFrame "leave_portal_frame" (I), Fixed, Nothing, Hint;

    New "new" () -> P, Fixed, Struct, Allocate;
    NewWithVtable "new_with_vtable" () -> P, Fixed, Struct, Allocate;
    GetfieldGc "getfield_gc" (P) -> Element, Fixed, Field, Read;
    SetfieldGc "setfield_gc" (P, Element), Fixed, Field, Write;
    NewArray "new_array" (I) -> P, Fixed, Array, Allocate;
    NewArrayClear "new_array_clear" (I) -> P, Fixed, Array, Allocate;
    ArraylenGc "arraylen_gc" (P) -> I, Fixed, Array, Read;
    GetarrayitemGc "getarrayitem_gc" (P, I) -> Element, Fixed, Item, Read;
    SetarrayitemGc "setarrayitem_gc" (P, I, Element), Fixed, Item, Write;
    GetinteriorfieldGc "getinteriorfield_gc" (P, I) -> Element, Fixed, Field, Read;
    SetinteriorfieldGc "setinteriorfield_gc" (P, I, Element), Fixed, Field, Write;
    GcLoadIndexed "gc_load_indexed" (P, I, Scale, I) -> Element, Fixed, RawItem, Read;
    GcStoreIndexed "gc_store_indexed" (P, I, Element, Scale, I), Fixed, RawItem, Write;
    RawLoad "raw_load" (I, I) -> Element, Raw, RawItem, Read;
    RawStore "raw_store" (I, I, Element), Raw, RawItem, Write;
    Newstr "newstr" (I) -> P, Fixed, Nothing, Allocate;
    Strlen "strlen" (P) -> I, Fixed, Nothing, Read;
    Strgetitem "strgetitem" (P, I) -> I, Fixed, Nothing, Read;
    Strsetitem "strsetitem" (P, I, I), Fixed, Nothing, Write;
    Copystrcontent "copystrcontent" (P, P, I, I, I), Fixed, Nothing, Write;
    Newunicode "newunicode" (I) -> P, Fixed, Nothing, Allocate;
    Unicodelen "unicodelen" (P) -> I, Fixed, Nothing, Read;
    Unicodegetitem "unicodegetitem" (P, I) -> I, Fixed, Nothing, Read;
    Unicodesetitem "unicodesetitem" (P, I, I), Fixed, Nothing, Write;
    Copyunicodecontent "copyunicodecontent" (P, P, I, I, I), Fixed, Nothing, Write;

    Call "call" (I) -> Any, Fixed, Call, Call;
    CallMayForce "call_may_force" (I) -> Any, Fixed, Call, Call;
    CallReleaseGil "call_release_gil" (I) -> Any, Fixed, Call, Call;
    CondCall "cond_call" (Int, I), Fixed, Call, Call;
    CondCallValue "cond_call_value" (Word, I) -> Word, Fixed, Call, Call;
    CallAssembler "call_assembler" () -> Any, Fixed, Loop, Call;
    ForceToken "force_token" () -> P, Fixed, Nothing, Pure;
    SaveException "save_exception" () -> P, Fixed, Nothing, Write;
    RestoreException "restore_exception" (P), Fixed, Nothing, Write;

    GuardTrue "guard_true" (Int), Scalar, Nothing, Guard;
    GuardFalse "guard_false" (Int), Scalar, Nothing, Guard;
    GuardValue "guard_value" (Any, Any), Scalar, Nothing, Guard;
    GuardNoOverflow "guard_no_overflow" (), Fixed, Nothing, Guard;
    GuardOverflow "guard_overflow" (), Fixed, Nothing, Guard;
    GuardNonnull "guard_nonnull" (P), Fixed, Nothing, Guard;
    GuardIsnull "guard_isnull" (P), Fixed, Nothing, Guard;
    GuardClass "guard_class" (P), Fixed, Class, Guard;
    GuardNonnullClass "guard_nonnull_class" (P), Fixed, Class, Guard;
    GuardSubclass "guard_subclass" (P), Fixed, Class, Guard;
    GuardIsObject "guard_is_object" (P), Fixed, Nothing, Guard;
    GuardGcType "guard_gc_type" (P), Fixed, ArrayClass, Guard;
    GuardNoException "guard_no_exception" (), Fixed, Nothing, Guard;
    GuardException "guard_exception" () -> P, Fixed, Class, Guard;
    GuardNotForced "guard_not_forced" (), Fixed, Nothing, Guard;
    GuardNotInvalidated "guard_not_invalidated" (), Fixed, Nothing, Guard;
    GuardAlwaysFails "guard_always_fails" (), Fixed, Nothing, Guard;

    Label "label" (), Fixed, Label, Header;
    Block "block" (), Fixed, Block, Header;
    Jump "jump" (), Fixed, Label, Terminator;
    Finish "finish" (), Fixed, Nothing, Terminator;
    Goto "goto" (), Fixed, Edges, Terminator;
    Branch "branch" (Int), Scalar, Edges, Terminator;
    Switch "switch" (Int), Scalar, Edges, Terminator;

    // Version 2
    IntMin "int_min" (Int, Int) -> Int, Lanewise, Nothing, Pure;
    IntMax "int_max" (Int, Int) -> Int, Lanewise, Nothing, Pure;
    UintMin "uint_min" (Int, Int) -> Int, Lanewise, Nothing, Pure;
    UintMax "uint_max" (Int, Int) -> Int, Lanewise, Nothing, Pure;
    IntAbs "int_abs" (Int) -> Int, Lanewise, Nothing, Pure, IN_RANGE;
    IntMulHigh "int_mul_high" (Int, Int) -> Int, Lanewise, Nothing, Pure;
    IntRotl "int_rotl" (Int, Int) -> Int, Lanewise, Nothing, Pure;
    IntRotr "int_rotr" (Int, Int) -> Int, Lanewise, Nothing, Pure;
    IntFunnelLeft "int_funnel_left" (Int, Int, Int) -> Int, Lanewise, Nothing, Pure;
    IntFunnelRight "int_funnel_right" (Int, Int, Int) -> Int, Lanewise, Nothing, Pure;
    IntClz "int_clz" (Int) -> Int, Lanewise, Nothing, Pure, IN_RANGE;
    IntCtz "int_ctz" (Int) -> Int, Lanewise, Nothing, Pure, IN_RANGE;
    IntPopcount "int_popcount" (Int) -> Int, Lanewise, Nothing, Pure;
    IntBitreverse "int_bitreverse" (Int) -> Int, Lanewise, Nothing, Pure;
    IntBswap "int_bswap" (Int) -> Int, Swap, Nothing, Pure;
    IntAddSat "int_add_sat" (Int, Int) -> Int, Lanewise, Nothing, Pure;
    IntSubSat "int_sub_sat" (Int, Int) -> Int, Lanewise, Nothing, Pure;
    UintAddSat "uint_add_sat" (Int, Int) -> Int, Lanewise, Nothing, Pure;
    UintSubSat "uint_sub_sat" (Int, Int) -> Int, Lanewise, Nothing, Pure;
    IntAddOverflows "int_add_overflows" (Int, Int) -> I, Truth, Nothing, Pure;
    IntSubOverflows "int_sub_overflows" (Int, Int) -> I, Truth, Nothing, Pure;
    IntMulOverflows "int_mul_overflows" (Int, Int) -> I, Truth, Nothing, Pure;
    UintAddOverflows "uint_add_overflows" (Int, Int) -> I, Truth, Nothing, Pure;
    UintSubOverflows "uint_sub_overflows" (Int, Int) -> I, Truth, Nothing, Pure;
    UintMulOverflows "uint_mul_overflows" (Int, Int) -> I, Truth, Nothing, Pure;
    IntCompare "int_compare" (Int, Int) -> I, Order, Nothing, Pure;
    UintCompare "uint_compare" (Int, Int) -> I, Order, Nothing, Pure;
    Select "select" (Ruled, Any, Any) -> Any, Select, Nothing, Pure;
    Bitcast "bitcast" (Any) -> Ruled, Bitcast, Nothing, Pure;

    FloatMin "float_min" (Float, Float) -> Float, Lanewise, Nothing, Pure;
    FloatMax "float_max" (Float, Float) -> Float, Lanewise, Nothing, Pure;
    FloatCopysign "float_copysign" (Float, Float) -> Float, Lanewise, Nothing, Pure;
    FloatFloor "float_floor" (Float) -> Float, Lanewise, Nothing, Pure;
    FloatCeil "float_ceil" (Float) -> Float, Lanewise, Nothing, Pure;
    FloatTrunc "float_trunc" (Float) -> Float, Lanewise, Nothing, Pure;
    FloatNearest "float_nearest" (Float) -> Float, Lanewise, Nothing, Pure;
    FloatFma "float_fma" (Float, Float, Float) -> Float, Lanewise, Nothing, Pure;
    IntToFloat "int_to_float" (Int) -> Ruled, ToFloat, Nothing, Pure;
    UintToFloat "uint_to_float" (Int) -> Ruled, ToFloat, Nothing, Pure;
    FloatToIntSat "float_to_int_sat" (Float) -> Ruled, ToInt, Nothing, Pure, IN_RANGE;
    FloatToUintSat "float_to_uint_sat" (Float) -> Ruled, ToInt, Nothing, Pure, IN_RANGE;

    VecSplat "vec_splat" (Ruled) -> Ruled, Splat, Nothing, Pure;
    VecGet "vec_get" (Ruled, I) -> Ruled, Get, Nothing, Pure, IN_RANGE;
    VecSet "vec_set" (Ruled, I, Ruled) -> Ruled, Set, Nothing, Pure, IN_RANGE;
    VecShuffle "vec_shuffle" (Ruled, Ruled) -> Ruled, Shuffle, Positions, Pure;
    VecReduceAdd "vec_reduce_add" (Ruled) -> Ruled, Reduce, Nothing, Pure;
    VecReduceAnd "vec_reduce_and" (Ruled) -> Ruled, Reduce, Nothing, Pure;
    VecReduceOr "vec_reduce_or" (Ruled) -> Ruled, Reduce, Nothing, Pure;
    VecReduceXor "vec_reduce_xor" (Ruled) -> Ruled, Reduce, Nothing, Pure;

    AtomicAdd "atomic_add" (I, I, Int) -> Int, Atomic, Nothing, Write;
    AtomicSub "atomic_sub" (I, I, Int) -> Int, Atomic, Nothing, Write;
    AtomicAnd "atomic_and" (I, I, Int) -> Int, Atomic, Nothing, Write;
    AtomicOr "atomic_or" (I, I, Int) -> Int, Atomic, Nothing, Write;
    AtomicXor "atomic_xor" (I, I, Int) -> Int, Atomic, Nothing, Write;
    AtomicNand "atomic_nand" (I, I, Int) -> Int, Atomic, Nothing, Write;
    AtomicSwap "atomic_swap" (I, I, Int) -> Int, Atomic, Nothing, Write;
    AtomicMin "atomic_min" (I, I, Int) -> Int, Atomic, Nothing, Write;
    AtomicMax "atomic_max" (I, I, Int) -> Int, Atomic, Nothing, Write;
    AtomicUmin "atomic_umin" (I, I, Int) -> Int, Atomic, Nothing, Write;
    AtomicUmax "atomic_umax" (I, I, Int) -> Int, Atomic, Nothing, Write;
    AtomicCas "atomic_cas" (I, I, Int, Int) -> Int, Atomic, Nothing, Write;
}

impl Opcode {
    /// The ops of version 1 of the IR, with which [`Opcode::ALL`] starts.
    pub const VERSION_1: &[Opcode] = Opcode::ALL.split_at(Opcode::Switch as usize + 1).0;

    pub fn is_version_1(self) -> bool {
        (self as usize) < Opcode::VERSION_1.len()
    }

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

    /// The types of [`Type::ALL`] that the op's generic places take, or one entry of `None` if it
    /// has no such place. [`Opcode::signatures`] gives every form.
    pub fn instances(self) -> impl Iterator<Item = Option<Type>> {
        let generic = self.info().args.iter().find(|place| place.is_generic());
        let admitted =
            Type::ALL.into_iter().filter(move |&ty| generic.is_some_and(|place| place.admits(ty)));
        admitted.map(Some).chain(generic.is_none().then_some(None))
    }

    /// Says that the op cannot carry `promise`, and which it can.
    #[cold]
    pub(crate) fn refusal_of(self, promise: impl std::fmt::Display) -> String {
        let allowed: Vec<String> = self.info().promises.iter().map(|one| one.to_string()).collect();
        let allowed = if allowed.is_empty() { "none".into() } else { allowed.join(", ") };
        format!("{} takes no promise {promise}; it takes {allowed}", self.name())
    }

    /// Whether this guard reads what the op just before it left behind.
    pub fn follows_its_op(self) -> bool {
        matches!(self, Opcode::GuardNoOverflow | Opcode::GuardOverflow | Opcode::GuardNotForced)
    }
}
