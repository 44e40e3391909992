//! What emission takes and gives: bytes, relocations and the tables of a unit.

use std::cell::Cell;
use std::ops::Range;

use rustc_hash::FxHashMap;

use super::Description;
use super::assembler::{Assembler, JumpForm};
use crate::Options;
use crate::faults::{Fault, planted};
use crate::ir::{Const, Entry, ExitId, FrameState, LabelId, LoopId, Type, Unit};
use crate::mir::{Allocation, Location, Safepoint, VReg};
use crate::select::{Arrival, Isa, Kind, Selected};

/// The addresses that all units share.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Shared {
    pub context: u64,
    /// For each class number, that of its parent or 0, in 32 bits.
    pub parents: u64,
    pub enter: u64,
    pub exit: u64,
    pub allocate: u64,
    pub write_barrier: u64,
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Stub {
    Enter,
    Exit,
    Allocate,
    WriteBarrier,
}

impl Shared {
    /// Has `emit` write each stub, notes where they are, and gives their bytes for the address
    /// `base`.
    pub fn assemble<J: JumpForm>(
        &mut self,
        description: &Description,
        base: u64,

        emit: impl Fn(&mut Assembler<J>, Stub),
    ) -> Vec<u8> {
        let mut asm = Assembler::default();

        let mut write = |stub: Stub| {
            let address = base + u64::from(asm.offset());
            emit(&mut asm, stub);
            address
        };
        self.enter = write(Stub::Enter);
        self.exit = write(Stub::Exit);
        self.allocate = write(Stub::Allocate);
        self.write_barrier = write(Stub::WriteBarrier);
        let mut bytes = Vec::new();
        let mut relocations = Vec::new();
        asm.finish(&mut bytes, &mut relocations);
        relocate(description, &mut bytes, &relocations, base, 0);
        bytes
    }
}

/// How to enter a label from another unit.
#[derive(Clone, Debug)]
pub(crate) struct LabelTarget {
    /// An offset until the unit is installed.
    pub address: u64,
    pub frame_size: u32,
    pub locations: Vec<Location>,
}

pub(crate) struct Input<'a, I: Isa> {
    pub unit: &'a Unit,
    pub entry: Entry,
    pub selected: &'a Selected<I>,
    pub allocation: &'a Allocation,
    pub options: &'a Options,
    pub shared: Shared,
    pub labels: &'a FxHashMap<LabelId, LabelTarget>,
    pub loop_address: &'a dyn Fn(LoopId) -> u64,
    /// Makes a counter for a label or for the unit's entry if counting is on, and gives its offset
    /// in the context.
    pub counter: &'a dyn Fn(Option<LabelId>) -> Option<u64>,
    /// For a bridge, the frame that it starts in.
    pub parent_frame_size: Option<u32>,
}

/// A 32-bit field that depends on where the unit is installed.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Relocation {
    Relative { at: u32, from: u32, target: u64 },
    Site { at: u32 },
}

pub(crate) fn relocate(
    description: &Description,
    bytes: &mut [u8],
    relocations: &[Relocation],
    address: u64,
    first_site: u32,
) {
    for &relocation in relocations {
        match relocation {
            Relocation::Site { at } => {
                (description.add_to_site)(&mut bytes[..at as usize + 4], first_site)
            }
            Relocation::Relative { at, from, target } => {
                let field: &mut [u8; 4] =
                    bytes[at as usize..].first_chunk_mut().expect("a field is within the code");
                let distance = target.wrapping_sub(address + u64::from(from)) as i64;
                let aimed = (description.aim)(u32::from_le_bytes(*field), distance);
                *field = aimed.expect("all of the code space is in reach").to_le_bytes();
            }
        }
    }
}

/// Where an exit finds one of its values.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Stored {
    Hole,
    At(Location, Type),
    Const(Const),
    /// In the result register, as the unit returns.
    Result(Type),
}

impl Stored {
    fn of<I: Isa>(input: &Input<'_, I>, operand: usize) -> Stored {
        let code = &input.selected.code;
        let vreg = code.operands[operand].vreg;
        if vreg == VReg::HOLE {
            return Stored::Hole;
        }
        let ty = code.ty(vreg);
        match code.vregs[vreg.index()].constant {
            None => Stored::At(input.allocation.locations[operand], ty),
            Some(bits) if planted(Fault::ExitConstTruncated) && ty == Type::I64 => {
                Stored::Const(i64::from(bits as i32).into())
            }
            Some(bits) => Stored::Const(Const { ty, bits }),
        }
    }

    /// Whether this is in a register or a slot, with the type of `other`.
    fn is_held_like(self, other: Stored) -> bool {
        match (self, other) {
            (Stored::At(_, held), Stored::At(_, ty) | Stored::Const(Const { ty, .. })) => {
                held == ty
            }
            _ => false,
        }
    }
}

/// A place where compiled code hands over to the runtime: an exit, a safepoint, or both.
#[derive(Clone, Debug, Default)]
pub(crate) struct Site {
    pub exit: Option<ExitId>,
    pub values: Range<usize>,
    pub frames: Vec<FrameState>,
    pub roots: Range<usize>,
    /// It leaves by returning, not through the exit hook.
    pub returns: bool,
    /// It is a call, and takes its exit only when it is forced.
    pub is_lazy: bool,
    /// The offset of a guard's stub.
    pub stub: u32,
    /// The address of a guard's bridge.
    pub bridge: Option<u64>,
    pub invalidated: Cell<bool>,
}

/// An offset in the code that leads to a guard's stub, and later to its bridge.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Patch {
    /// The end of a jump, whose last four bytes say where it goes.
    Jump(u32),
    /// Becomes a jump on invalidation.
    Invalidation(u32),
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Tables {
    pub sites: Vec<Site>,
    pub values: Vec<Stored>,
    pub roots: Vec<Location>,
    /// In order of site.
    pub patches: Vec<(u32, Patch)>,
}

impl Tables {
    /// Where a bridge from this guard finds its inputs.
    pub fn arrivals(&self, guard: &Site) -> Vec<Arrival> {
        let values = &self.values[guard.values.clone()];
        let mut arrivals = Vec::with_capacity(values.len());
        for &value in values {
            let slipped = values[arrivals.len()];
            let slips = planted(Fault::HolesNotSkipped) && slipped.is_held_like(value);
            match if slips { slipped } else { value } {
                Stored::At(location, _) => arrivals.push(Arrival::At(location)),
                Stored::Const(constant) => arrivals.push(Arrival::Const(constant)),
                Stored::Hole | Stored::Result(_) => {}
            }
        }
        arrivals
    }
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Emitted {
    pub bytes: Vec<u8>,
    pub relocations: Vec<Relocation>,
    pub tables: Tables,
    pub labels: Vec<(LabelId, LabelTarget)>,
    /// Each op's index and offset, in code order.
    pub op_offsets: Vec<(u32, u32)>,

    /// Where the blocks end and the stubs and slow paths start.
    pub hot_size: u32,
    /// Where the code ends and its constants start.
    pub code_size: u32,
    pub frame_size: u32,
    /// The last instruction that added to `tables.values`, and what it added.
    last_map: Option<(usize, Range<usize>)>,
}

impl Emitted {
    pub fn clear(&mut self) {
        self.tables.sites.clear();
        self.tables.values.clear();
        self.tables.roots.clear();
        self.tables.patches.clear();
        self.labels.clear();
        self.op_offsets.clear();

        self.last_map = None;
    }

    /// Records the exit and the stack map of `inst`, and gives the site's index.
    pub fn add_site<I: Isa>(&mut self, input: &Input<'_, I>, inst: usize) -> u32 {
        let mut site = Site::default();
        if let Some(exit) = input.selected.exit_of(input.unit, inst) {
            site.exit = Some(exit.id);
            site.frames.clone_from(&exit.frames);
            site.is_lazy = input.selected.code.insts[inst].safepoint != Safepoint::No;
            site.returns = matches!(input.selected.kinds[inst], Kind::Return);
            site.values = if site.returns {
                let first = self.tables.values.len();
                self.tables
                    .values
                    .extend(exit.args.iter().flatten().map(|value| Stored::Result(value.ty())));
                first..self.tables.values.len()
            } else {
                self.exit_map(input, inst)
            };
        }
        if input.selected.code.insts[inst].safepoint != Safepoint::No {
            let first = self.tables.roots.len();
            self.tables.roots.extend(input.allocation.roots_at(inst).unwrap_or_default());
            site.roots = first..self.tables.roots.len();
        }
        self.tables.sites.push(site);
        self.tables.sites.len() as u32 - 1
    }

    /// Neighbouring guards often have the same values in the same places, and then share a map.
    fn exit_map<I: Isa>(&mut self, input: &Input<'_, I>, inst: usize) -> Range<usize> {
        let code = &input.selected.code;
        let state = |inst: usize| code.insts[inst].state_operands();
        let first = self.tables.values.len();
        self.tables.values.extend(state(inst).map(|operand| Stored::of(input, operand)));
        if let Some((last, map)) = self.last_map.clone() {
            let same_values = || code.operands[state(last)] == code.operands[state(inst)];
            let same_places = self.tables.values[map.clone()] == self.tables.values[first..];
            if same_places || (planted(Fault::StaleSharedExit) && same_values()) {
                self.tables.values.truncate(first);
                return map;
            }
        }
        self.last_map = Some((inst, first..self.tables.values.len()));
        first..self.tables.values.len()
    }

    /// Moves every recorded offset, after jumps have grown.
    pub fn map_offsets(&mut self, mut moved: impl FnMut(u32) -> u32) {
        for (_, Patch::Jump(at) | Patch::Invalidation(at)) in &mut self.tables.patches {
            *at = moved(*at);
        }
        for site in self.tables.sites.iter_mut().filter(|site| site.stub != 0) {
            site.stub = moved(site.stub);
        }
        for (_, at) in &mut self.op_offsets {
            *at = moved(*at);
        }

        self.hot_size = moved(self.hot_size);
        self.code_size = moved(self.code_size);
        for (_, label) in &mut self.labels {
            label.address = moved(label.address as u32).into();
        }
    }
}
