//! What emission asks of a target. Any of these may use the scratch registers.

use super::assembler::{Destination, JumpForm, Label};
use super::{Emission, Size};
use crate::ir::{Abi, Type};
use crate::mir::{Location, Reg};
use crate::select::Isa;

pub(crate) trait Emit: Isa {
    type Jump: JumpForm;

    /// The size of the jump that invalidation writes.
    const JUMP_SIZE: u32;
    /// Carries a word to a shared stub and back.
    const SCRATCH: Reg;
    /// Carries the site of an exit that returns.
    const EXIT_SITE: Reg;

    fn instruction(emission: &mut Emission<'_, Self>, inst: Self::Inst);

    /// One side is a register.
    fn copy(emission: &mut Emission<'_, Self>, ty: Type, to: Location, from: Location);

    fn constant(emission: &mut Emission<'_, Self>, to: Reg, bits: u64);

    fn set(emission: &mut Emission<'_, Self>, cond: Self::Cond, result: Reg);

    /// Saves the return address and the caller's frame base, and sets the base below them.
    fn open_frame(emission: &mut Emission<'_, Self>);

    /// Puts the stack pointer so far below the frame's base.
    fn size_frame(emission: &mut Emission<'_, Self>, size: u32);

    /// Reads the stack so far below the frame's base.
    fn probe(emission: &mut Emission<'_, Self>, depth: u32);

    fn close_frame_and_return(emission: &mut Emission<'_, Self>);

    fn jump_if(emission: &mut Emission<'_, Self>, cond: Self::Cond, to: Label);

    /// Jumps to a guard's stub, and [notes](Emission::note_exit_jump) each jump that does.
    fn exit_if(emission: &mut Emission<'_, Self>, cond: Option<Self::Cond>, stub: Label);

    /// Jumps within the code space.
    fn jump_out(emission: &mut Emission<'_, Self>, address: u64);

    /// Calls within the code space.
    fn call_near(emission: &mut Emission<'_, Self>, callee: Destination);

    /// Does what a variadic callee needs beyond its arguments. Bit n of `float_registers` is set if
    /// the convention's nth float register holds one.
    fn allow_for_variadic(emission: &mut Emission<'_, Self>, abi: Abi, float_registers: u8);

    /// Publishes the frame and calls any address. The callee removes `popped_words` from the stack.
    fn call_far(emission: &mut Emission<'_, Self>, address: u64, popped_words: u8);

    fn load_site(emission: &mut Emission<'_, Self>, to: Reg, site: u32);

    /// Tells the runtime where this frame is stopped, and clears its forced flag.
    fn record_site(emission: &mut Emission<'_, Self>, site: u32);

    /// Adds 1 to a word of the context.
    fn count(emission: &mut Emission<'_, Self>, offset: u64);

    fn compare_key(emission: &mut Emission<'_, Self>, ty: Type, value: Reg, key: i64);

    /// Jumps to entry `value - lowest`, or else to `default`. It may use the instruction's temp.
    fn jump_table(
        emission: &mut Emission<'_, Self>,
        ty: Type,
        lowest: i64,
        entries: Vec<Label>,
        default: Label,
    );

    /// Takes `size` bytes from the nursery, or goes to `slow`. It writes `result` last, since until
    /// then that register may be one of the roots.
    fn bump(emission: &mut Emission<'_, Self>, result: Reg, size: Size, slow: Label);

    fn jump_if_barrier_is_due(emission: &mut Emission<'_, Self>, object: Reg, slow: Label);

    fn match_class(emission: &mut Emission<'_, Self>, object: Reg, class: u32);

    /// A parent has a lower number than its extensions, so the walk up stops at or below `class`.
    fn match_subclass(emission: &mut Emission<'_, Self>, object: Reg, class: u32);

    fn copy_bytes(emission: &mut Emission<'_, Self>);
}
