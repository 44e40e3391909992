//! The catalogue of planted faults: bugs of the kinds that real back ends have shipped.
//!
//! Each is one condition at the place where the real bug would sit. Without the `faults` feature
//! none can be switched on, and every condition is the constant `false`.

macro_rules! catalogue {
    (@target) => { None };
    (@target $target:ident) => { Some(crate::Target::$target) };
    ($($fault:ident $name:literal $stage:literal $($target:ident)? $about:literal;)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        #[doc(hidden)]
        pub enum Fault {
            $($fault,)*
        }

        const _: () = assert!([$($name),*].len() <= CAPACITY, "`Faults` needs more bits");

        /// Every planted fault.
        #[cfg(feature = "faults")]
        pub const CATALOGUE: &[FaultInfo] = &[$(
            FaultInfo {
                name: $name,
                stage: $stage,
                target: catalogue!(@target $($target)?),
                about: $about,
            },
        )*];
    };
}

#[cfg(feature = "faults")]
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct FaultInfo {
    pub name: &'static str,
    /// The stage whose code holds the fault.
    pub stage: &'static str,
    /// The one target that has the fault; `None` if it sits in code that they share.
    pub target: Option<crate::Target>,
    pub about: &'static str,
}

catalogue! {
    Imm32Unsigned "imm32-unsigned" "select" X86_64
        "A constant that fits 32 bits only when unsigned becomes a sign-extended immediate";
    ScaleNarrowShift "scale-narrow-shift" "select"
        "A zero-extended 32-bit shift becomes an address scale and stops wrapping";
    NarrowConstDivisor "narrow-const-divisor" "select"
        "A signed 32-bit constant divisor is widened with zeros";
    LoadPastCall "load-past-call" "select" X86_64
        "A raw load is folded into a user on the far side of a call";
    WideFoldedLoad "wide-folded-load" "select" X86_64
        "A u32 load is folded into a 64-bit operand, which reads 8 bytes";
    ShiftMask5 "shift-mask-5" "select" X86_64
        "A constant count of a 64-bit shift keeps only 5 bits";
    XorClobbersFlags "xor-clobbers-flags" "select" X86_64
        "Reused flags are left unprotected from a zero made with xor";
    StaleFlags "stale-flags" "select" X86_64
        "A signed test against zero trusts the flags of an add or a sub that may have \
         overflowed";
    NanParity "nan-parity" "select" X86_64
        "A negated float equality forgets the unordered case";
    ModMinByMinusOne "mod-min-by-minus-one" "select" X86_64
        "The remainder skips the check that keeps MIN % -1 from idiv";
    NarrowResultDirty "narrow-result-dirty" "select"
        "The upper bits of a call's unsigned narrow result are trusted";
    ForceSkipsFloats "force-skips-floats" "select"
        "Float fail args are not put in the frame before a call that may force it";
    MissingWriteBarrier "missing-write-barrier" "select"
        "An object still counts as young after a later allocation, so its barrier is left out";
    BranchSwapsBlockArgs "branch-swaps-block-args" "select"
        "Two edges of a branch to one block exchange their arguments when the condition is \
         int_is_zero";

    NarrowFixedMove "narrow-fixed-move" "alloc"
        "A 64-bit value leaves a fixed register by a 32-bit move";
    SlotFreedEarly "slot-freed-early" "alloc"
        "A spill slot is reused one instruction before its value's last use";
    ScratchShared "scratch-shared" "alloc"
        "A slot-to-slot copy goes through the scratch register that holds a move cycle";
    MixedClassMoves "mixed-class-moves" "alloc"
        "Integer and float moves are ordered apart though they share slots";
    ExitOnlyValueDies "exit-only-value-dies" "alloc"
        "A value that only the next guard's fail args still use loses its register and is not \
         saved";
    BridgeFloatSlot "bridge-float-slot" "alloc"
        "A bridge does not reserve the slot in which a float input arrives";
    ArgMovesInOrder "arg-moves-in-order" "alloc"
        "Argument registers are filled one by one, overwriting a source";
    StackArgClobber "stack-arg-clobber" "alloc"
        "A stack argument is copied from its slot through an argument register";
    ConstFloatArg "const-float-arg" "alloc"
        "A constant float argument is loaded through an integer argument register";
    StackmapMissesRef "stackmap-misses-ref" "alloc"
        "A reference that is in a register and in a slot is mapped in the register alone";
    JumpDuplicateArg "jump-duplicate-arg" "alloc"
        "A spilled value passed twice on one edge reaches only its first parameter";

    ByteRegRex "byte-reg-rex" "emit" X86_64
        "A byte store from sil or dil lacks its REX prefix";
    BaseR12R13 "base-r12-r13" "emit" X86_64
        "r12 as a base lacks its SIB byte, and r13 its displacement";
    ShortJumpRange "short-jump-range" "emit" X86_64
        "A short jump is chosen one byte past its reach";
    DispOver32 "disp-over-32" "emit" X86_64
        "The displacement of an address with a base and an index is cut to 32 bits";
    RexBefore66 "rex-before-66" "emit" X86_64
        "A 16-bit store has its REX prefix before the operand-size prefix";
    CdqForCqo "cdq-for-cqo" "emit" X86_64
        "A 64-bit signed division extends its dividend with cdq";
    ReloadSignExtends "reload-sign-extends" "emit" X86_64
        "A 32-bit value is reloaded sign-extended, where its upper half is taken to be zero";
    FrameDepthOnJump "frame-depth-on-jump" "emit"
        "A jump to another unit's label keeps the smaller frame";
    PatchOverwritesLabel "patch-overwrites-label" "emit"
        "No room is left between an invalidation point and a label just behind it";
    StaleSharedExit "stale-shared-exit" "emit"
        "Two guards with the same fail args share an exit map though a value moved between them";
    ExitConstTruncated "exit-const-truncated" "emit"
        "An integer constant in an exit map is cut to 32 bits";
    CallMisaligned "call-misaligned" "emit"
        "An odd number of stack arguments leaves the stack misaligned";

    CalleeSavedScratch "callee-saved-scratch" "runtime" X86_64
        "The write barrier's stub uses rbx and does not save it (units save none themselves)";
    HolesNotSkipped "holes-not-skipped" "runtime"
        "A None in the fail args shifts the locations of a bridge's inputs";

    OsrSkipsDefinition "osr-skips-definition" "osr"
        "A value from above the entry that only fail args use is not carried in";
    OsrMissingPhi "osr-missing-phi" "osr"
        "An outer loop header that two peeled copies reach takes the first one's values without \
         a merge";
    OsrNarrowEntry "osr-narrow-entry" "osr"
        "A fixed 32-bit value enters with its upper bits sign-extended";
    ZeroRegisterAsSp "zero-register-as-sp" "select" Aarch64
        "A zero beside an immediate becomes register 31, which is sp there";
    UnorderedLess "unordered-less" "select" Aarch64
        "float_le takes the signed condition, which also holds after an unordered compare";
    BitmaskRotation "bitmask-rotation" "emit" Aarch64
        "An and, or or xor loses the rotation of an immediate whose run of ones wraps round";
    OffsetNotMultiple "offset-not-multiple" "emit" Aarch64
        "An offset that is no multiple of the access's size is encoded as a scaled one";
    TestBranchRange "test-branch-range" "emit" Aarch64
        "tbz and tbnz are taken to reach as far as cbz";
    FarSlotScratch "far-slot-scratch" "emit" Aarch64
        "The offset of a far slot is built in the scratch register that moves go through";
    StubLosesLink "stub-loses-link" "runtime" Aarch64
        "The write barrier's stub calls its hook without saving the link register";

    ExactDivLogicalShift "exact-div-logical-shift" "select"
        "An exact signed division by an even constant starts with a logical shift";
    LoadPastAtomic "load-past-atomic" "select" X86_64
        "A load is folded into a user on the far side of an atomic update";
    CtzZeroIs64 "ctz-zero-is-64" "select" X86_64
        "Without tzcnt, a 32-bit zero has 64 trailing zeros";
    CeilLosesSign "ceil-loses-sign" "select" X86_64
        "Without roundsd, the ceiling of a number between -1 and -0.5 is a positive zero";
    SatLimitExcluded "sat-limit-excluded" "select" X86_64
        "A saturating conversion clamps only what is above 2^31 or 2^63, and not that number \
         itself";
    CmovNanParity "cmov-nan-parity" "emit" X86_64
        "A select on float equality has no second cmov for the unordered case";
    FunnelByZero "funnel-by-zero" "select" Aarch64
        "A funnel shift moves its other half by the negated count, which is wrong for 0";
    FminnmForFmin "fminnm-for-fmin" "emit" Aarch64
        "float_min and float_max are encoded as fminnm and fmaxnm, which pass over a NaN";
    AtomicMinWidened "atomic-min-widened" "emit" Aarch64
        "A 32-bit atomic minimum or maximum compares in 64 bits, where no value is negative";
}

/// How many faults a set can tell apart.
const CAPACITY: usize = u128::BITS as usize;

/// The faults that are switched on. The default is none.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Faults(u128);

impl Faults {
    #[doc(hidden)]
    pub const NONE: Faults = Faults(0);

    /// Adds the fault of this name, if there is one.
    #[cfg(feature = "faults")]
    pub fn with(self, name: &str) -> Option<Faults> {
        let number = CATALOGUE.iter().position(|fault| fault.name == name)?;
        Some(self.with_number(number))
    }

    #[cfg(any(feature = "faults", test))]
    fn with_number(self, number: usize) -> Faults {
        Faults(self.0 | 1 << number)
    }

    #[inline]
    #[doc(hidden)]
    pub fn has(self, fault: Fault) -> bool {
        cfg!(feature = "faults") && self.has_number(fault as usize)
    }

    #[inline]
    fn has_number(self, number: usize) -> bool {
        self.0 >> number & 1 != 0
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_fault_aliases_another_past_the_sixty_fourth() {
        for number in (0..65).chain([CAPACITY - 1]) {
            let faults = Faults::NONE.with_number(number);
            let on: Vec<usize> = (0..CAPACITY).filter(|&other| faults.has_number(other)).collect();
            assert_eq!(on, [number]);
        }
    }
}
