//! What is known of one selected instruction once it has registers and an address.

use std::ops::Range;

use super::{AnyKind, Family, Inspected, family};
use crate::mir::{Reg, RegSet, Role, VReg};
use crate::select::Kind;

/// The part that an instruction plays in its unit.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Purpose {
    /// Defines a block's parameters.
    StartsBlock,
    /// Leaves the unit if a condition holds.
    Guard,
    /// Has no code until invalidation makes it a jump.
    Invalidation,
    /// Goes on in another block or unit, or leaves the code.
    EndsBlock,
    Call,
    /// May take a path behind the unit's blocks, which makes a call and comes back.
    HasSlowPath,
    /// Goes straight on to the next instruction.
    Computes,
}

impl Purpose {
    pub(super) fn of(kind: AnyKind) -> Purpose {
        match kind {
            Kind::Params => Purpose::StartsBlock,
            Kind::Guard(_) => Purpose::Guard,
            Kind::Invalidation => Purpose::Invalidation,
            Kind::Goto
            | Kind::Branch(_)
            | Kind::Switch(_)
            | Kind::Jump(_)
            | Kind::Finish
            | Kind::Return => Purpose::EndsBlock,
            Kind::Call(call) if call.only_if.is_some() => Purpose::HasSlowPath,
            Kind::Call(_) | Kind::CallLoop(_) => Purpose::Call,
            Kind::Allocate(_) | Kind::WriteBarrier => Purpose::HasSlowPath,
            Kind::Keep
            | Kind::Copy
            | Kind::Set(_)
            | Kind::CopyBytes
            | Kind::MatchClass(_)
            | Kind::MatchSubclass(_)
            | Kind::Target(_) => Purpose::Computes,
        }
    }
}

/// A virtual register, and the register that holds it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Placed {
    pub vreg: VReg,
    pub reg: Reg,
}

/// One selected instruction, after emission.
#[derive(Clone, Debug)]
pub struct Emitted {
    pub inst: usize,
    /// The index of the IR op.
    pub op: usize,
    pub purpose: Purpose,
    /// `None` if the IR op says best what it does.
    pub family: Option<Family>,
    /// Whether it has an addressing mode, even if it only takes the address.
    pub has_memory_operand: bool,
    /// For people to read.
    pub text: String,
    /// The address of the allocator's moves before it.
    pub moves: u64,
    pub code: Range<u64>,
    /// Each register that it reads.
    pub inputs: Vec<Placed>,
    pub output: Option<Placed>,
    /// All registers that the allocation gives it.
    pub registers: RegSet,
    /// Allocatable registers that its code names though they are no operands.
    pub implicit_registers: RegSet,
    /// The registers in its stack map, which the collector may change.
    pub roots: RegSet,
}

impl Emitted {
    pub(super) fn new(unit: &Inspected, inst: usize, moves: u64, code: Range<u64>) -> Emitted {
        let info = &unit.code.insts[inst];
        let mut emitted = Emitted {
            inst,
            op: unit.origin(inst),
            purpose: unit.purpose(inst),
            family: family::of(unit.kinds[inst]),
            has_memory_operand: family::has_memory_operand(unit.kinds[inst]),
            text: String::new(),
            moves,
            code,
            inputs: Vec::new(),
            output: None,
            registers: info.clobbers,
            implicit_registers: RegSet::default(),
            roots: RegSet::default(),
        };
        for index in info.operand_range() {
            let Some(reg) = unit.allocation.locations[index].reg() else { continue };
            let operand = unit.code.operands[index];
            let placed = Placed { vreg: operand.vreg, reg };
            emitted.registers.insert(reg);
            if operand.is_read() {
                emitted.inputs.push(placed);
            } else if operand.role == Role::Def && emitted.purpose != Purpose::StartsBlock {
                emitted.output.get_or_insert(placed);
            }
        }
        let roots = unit.allocation.roots_at(inst).unwrap_or_default();
        for reg in roots.iter().filter_map(|root| root.reg()) {
            emitted.roots.insert(reg);
        }
        emitted
    }
}
