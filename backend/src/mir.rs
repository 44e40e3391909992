//! Selected code as an allocator sees it, on any target, and what an allocator gives back.
//!
//! # The contract
//! - Each virtual register is defined once, or is a constant that can be loaded anywhere.
//! - Blocks are in reverse postorder. Each starts with an instruction that defines its parameters.
//! - A block with one successor ends in a goto, whose operands are that block's arguments. Any
//!   other successor has one predecessor and no parameters, so no edge is critical.
//! - An instruction first takes its temps, then reads [`Role::Use`] operands, then destroys its
//!   clobbers and may collect, and last writes its definitions. A [`Role::LateUse`] survives all
//!   that.
//! - A 32-bit integer in a register has a zero upper half.

use std::fmt;
use std::ops::Range;

pub use sidexit_ir::Reg;

use crate::Target;
use crate::ir::Type;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct RegSet(pub(crate) u64);

impl RegSet {
    pub(crate) const ALL: RegSet = RegSet(u64::MAX);

    pub(crate) const fn of(regs: &[Reg]) -> RegSet {
        let mut set = 0;
        let mut at = 0;
        while at < regs.len() {
            set |= 1 << regs[at].0;
            at += 1;
        }
        RegSet(set)
    }

    /// All registers that can hold a value of type `ty`.
    pub(crate) fn class(ty: Type) -> RegSet {
        RegSet(if ty.is_float() { u64::MAX << 32 } else { u64::MAX >> 32 })
    }

    pub fn contains(self, reg: Reg) -> bool {
        self.0 >> reg.0 & 1 != 0
    }

    pub fn is_empty(self) -> bool {
        self.0 == 0
    }

    pub(crate) fn insert(&mut self, reg: Reg) {
        self.0 |= 1 << reg.0;
    }

    pub(crate) fn remove(&mut self, reg: Reg) {
        self.0 &= !(1 << reg.0);
    }

    pub(crate) fn lowest(self) -> Option<Reg> {
        (self.0 != 0).then(|| Reg(self.0.trailing_zeros() as u8))
    }

    pub fn iter(mut self) -> impl Iterator<Item = Reg> {
        std::iter::from_fn(move || {
            let reg = self.lowest()?;
            self.0 &= self.0 - 1;
            Some(reg)
        })
    }
}

macro_rules! set_operators {
    ($($trait:ident $method:ident |$a:ident, $b:ident| $bits:expr;)*) => {$(
        impl std::ops::$trait for RegSet {
            type Output = RegSet;

            fn $method(self, RegSet($b): RegSet) -> RegSet {
                let RegSet($a) = self;
                RegSet($bits)
            }
        }
    )*};
}

set_operators! {
    BitOr bitor |a, b| a | b;
    BitAnd bitand |a, b| a & b;
    Sub sub |a, b| a & !b;
}

/// The registers of a target, and those that this compile may choose.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct RegisterFile {
    /// The choices, best first.
    pub preferred: Vec<Reg>,
    /// `preferred` cut into rising runs, in each of which the lowest register is the best.
    pub(crate) runs: Vec<RegSet>,
    pub allowed: RegSet,
    /// All that may hold a value. A fixed operand can name one that is not `allowed`.
    pub allocatable: RegSet,
    /// Free between instructions for sequencing moves, and destroyed by every instruction.
    pub int_scratch: Reg,
    pub float_scratch: Reg,
    /// The lowest slot that an allocator should choose.
    pub first_slot: u32,
    /// An integer register that passes an argument in every convention that uses registers.
    pub(crate) argument: Reg,
    pub(crate) target: Target,
}

impl RegisterFile {
    /// With no register `chosen`, all of the target's are.
    pub(crate) fn new(
        target: Target,
        chosen: &[Reg],
        [int_scratch, float_scratch]: [Reg; 2],
        argument: Reg,
    ) -> RegisterFile {
        let preferred = if chosen.is_empty() { target.registers() } else { chosen };
        RegisterFile {
            preferred: preferred.to_vec(),
            runs: preferred.chunk_by(|a, b| a < b).map(RegSet::of).collect(),
            allowed: RegSet::of(preferred),
            allocatable: RegSet::of(target.registers()),
            int_scratch,
            float_scratch,
            first_slot: 0,
            argument,
            target,
        }
    }
}

/// A virtual register.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct VReg(pub(crate) u32);

impl VReg {
    /// Stands in the operands for a hole in fail args, or an argument that its label ignores.
    pub const HOLE: VReg = VReg(u32::MAX);

    pub fn index(self) -> usize {
        self.0 as usize
    }
}

impl fmt::Display for VReg {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if *self == VReg::HOLE { f.write_str("None") } else { write!(f, "v{}", self.0) }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct VRegInfo {
    pub ty: Type,
    /// The bits, for a constant.
    pub constant: Option<u64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Location {
    /// A hole, an argument on an edge, or a parameter that nothing reads.
    None,
    Reg(Reg),
    /// An 8-byte slot of the frame.
    Slot(u32),
    /// An 8-byte word of a call's stack arguments.
    Outgoing(u32),
    Const(VReg),
}

impl Location {
    pub fn reg(self) -> Option<Reg> {
        if let Location::Reg(reg) = self { Some(reg) } else { None }
    }

    pub fn is_memory(self) -> bool {
        matches!(self, Location::Slot(_) | Location::Outgoing(_))
    }

    pub(crate) fn describe(self, registers: &RegisterFile) -> String {
        match self {
            Location::None => "nowhere".into(),
            Location::Reg(reg) => registers.target.register_name(reg).into(),
            Location::Slot(slot) => format!("slot{slot}"),
            Location::Outgoing(word) => format!("out{word}"),
            Location::Const(vreg) => format!("const({vreg})"),
        }
    }
}

/// Where an operand has to be.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Policy {
    /// A register, a slot, or nowhere if it is a constant.
    Any,
    /// Like `Any`, with no gain from a register: a fail arg.
    Recorded,
    Register,
    Slot,
    Fixed(Location),
    /// A definition that overwrites the register of operand 0.
    SameAsFirst,
    /// An argument of a goto. It is read from the location of its block parameter.
    Edge,
}

impl Policy {
    pub(crate) fn fixed(reg: Reg) -> Policy {
        Policy::Fixed(Location::Reg(reg))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// Used at the start: a definition may take its register.
    Use,
    LateUse,
    Temp,
    Def,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Operand {
    pub vreg: VReg,
    pub role: Role,
    pub policy: Policy,
}

impl Operand {
    pub fn is_read(self) -> bool {
        matches!(self.role, Role::Use | Role::LateUse) && self.vreg != VReg::HOLE
    }
}

/// Whether the collector may run during an instruction, and what it can reach.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Safepoint {
    #[default]
    No,
    Slots,
    SlotsAndRegisters,
}

#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Inst {
    pub operands: Range<u32>,
    pub clobbers: RegSet,
    pub safepoint: Safepoint,
    /// The index of the IR op that this was selected for.
    pub origin: u32,
    /// How many of the last operands are an exit's values.
    pub state_len: u32,
    /// The condition flags are live on the way in, so the moves before it must spare them.
    pub keeps_flags: bool,
}

impl Inst {
    pub fn operand_range(&self) -> Range<usize> {
        self.operands.start as usize..self.operands.end as usize
    }

    /// All but an exit's values. A result comes last among them.
    pub(crate) fn own_operands(&self) -> Range<usize> {
        self.operands.start as usize..(self.operands.end - self.state_len) as usize
    }

    pub(crate) fn state_operands(&self) -> Range<usize> {
        (self.operands.end - self.state_len) as usize..self.operands.end as usize
    }
}

#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Block {
    pub insts: Range<usize>,
    /// Other units may jump here, with nothing but the parameters.
    pub is_label: bool,
    pub(crate) succs: Range<usize>,
    /// Preorder numbers of the subtree in the dominator tree.
    pub(crate) dominated: Range<u32>,
    /// The IR ops that it was selected from.
    pub(crate) ops: Range<usize>,
}

#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Code {
    pub blocks: Vec<Block>,
    pub insts: Vec<Inst>,
    pub operands: Vec<Operand>,
    pub vregs: Vec<VRegInfo>,
    pub(crate) succs: Vec<usize>,
}

impl Code {
    pub fn operands_of(&self, inst: usize) -> &[Operand] {
        &self.operands[self.insts[inst].operand_range()]
    }

    pub fn succs(&self, block: usize) -> &[usize] {
        &self.succs[self.blocks[block].succs.clone()]
    }

    pub fn params(&self, block: usize) -> &[Operand] {
        self.operands_of(self.blocks[block].insts.start)
    }

    pub fn ty(&self, vreg: VReg) -> Type {
        self.vregs[vreg.index()].ty
    }

    pub fn is_constant(&self, vreg: VReg) -> bool {
        self.vregs[vreg.index()].constant.is_some()
    }

    pub fn dominates(&self, above: usize, below: usize) -> bool {
        self.blocks[above].dominated.contains(&self.blocks[below].dominated.start)
    }
}

/// A copy that the allocator adds. At most one side is in memory, and a constant goes to an
/// integer register.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Move {
    /// The instruction that it comes before.
    pub before: u32,
    pub from: Location,
    pub to: Location,
    /// Its width is that of this type.
    pub ty: Type,
    /// Whether it starts a new parallel move, whose steps write no place but a scratch twice.
    pub starts_group: bool,
}

/// Where the live references are during one safepoint.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct StackMap {
    pub inst: u32,
    /// A range of [`Allocation::roots`].
    pub roots: Range<usize>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Allocation {
    /// One for each of [`Code::operands`].
    pub locations: Vec<Location>,
    /// In the order that they run.
    pub moves: Vec<Move>,
    /// One for each safepoint, in order.
    pub stack_maps: Vec<StackMap>,
    pub roots: Vec<Location>,
    pub slots: u32,
}

impl Allocation {
    pub fn roots_at(&self, inst: usize) -> Option<&[Location]> {
        let found = self.stack_maps.binary_search_by_key(&(inst as u32), |map| map.inst).ok()?;
        self.roots.get(self.stack_maps[found].roots.clone())
    }

    /// The moves from those before `inst` on.
    pub(crate) fn moves_from(&self, inst: usize) -> &[Move] {
        &self.moves[self.moves.partition_point(|step| (step.before as usize) < inst)..]
    }
}

/// Splits off the leading moves that come before `inst`.
pub(crate) fn take_moves<'a>(moves: &mut &'a [Move], inst: usize) -> &'a [Move] {
    let count = moves.iter().take_while(|step| step.before as usize == inst).count();
    let (taken, rest) = moves.split_at(count);
    *moves = rest;
    taken
}
