//! Looks inside a compile, so that a harness can tell which stage is wrong: what each selected
//! instruction became, whether the tables agree with the allocation, and a run of the selected
//! code as it was before allocation.

use std::ops::Range;

use crate::emit::tables::{Patch, Stored, Tables};
use crate::ir::{Const, Entry, ExitId, Unit, Value};
use crate::mir::{Allocation, Code, Location, Reg, RegSet, Role, VReg};
use crate::select::{Arrival, Kind};
use crate::simulate::AnyKind;
pub use crate::simulate::{Frames, Host, Simulator};
use crate::target::{PerTarget, on_target};
use crate::{CompiledUnit, Jit, Linker};

/// One selected instruction, after emission.
#[derive(Clone, Debug)]
pub struct Emitted {
    pub inst: usize,
    /// The index of the IR op.
    pub op: usize,
    /// Such as `add.i`.
    pub name: String,
    pub text: String,
    /// The address of the allocator's moves before it.
    pub moves: u64,
    pub code: Range<u64>,
    /// Each register that it reads, with its virtual register.
    pub inputs: Vec<(VReg, Reg)>,
    pub output: Option<(VReg, Reg)>,
    /// All registers that the allocation gives it.
    pub registers: RegSet,
}

/// A copy of all that the stages made of one unit.
#[derive(Debug)]
pub struct Inspected {
    pub entry: Entry,
    pub unit: Unit,
    pub code: Code,
    pub compiled: CompiledUnit,
    /// In code order.
    pub emitted: Vec<Emitted>,
    pub(crate) kinds: Vec<AnyKind>,
    /// The exit of each instruction that has one.
    pub(crate) exits: Vec<Option<ExitId>>,
    allocation: Allocation,
    tables: Tables,
    arrivals: Vec<Arrival>,
}

impl<L: Linker> Jit<L> {
    /// The compile that has just turned `unit` into `compiled`.
    pub fn inspect(&self, entry: Entry, unit: Unit, compiled: CompiledUnit) -> Inspected {
        let (pipeline, code) =
            (&self.pipeline, on_target!(&self.pipeline.stages, |own| &own.selected.code));
        let (allocation, offsets) =
            (&pipeline.allocation, on_target!(&pipeline.stages, |own| own.emitter.inst_offsets()));
        let kinds: Vec<AnyKind> = match &pipeline.stages {
            PerTarget::X64(own) => own
                .selected
                .kinds
                .iter()
                .map(|kind| kind.map(PerTarget::X64, PerTarget::X64))
                .collect(),
            PerTarget::A64(own) => own
                .selected
                .kinds
                .iter()
                .map(|kind| kind.map(PerTarget::A64, PerTarget::A64))
                .collect(),
        };
        let exit_of =
            |inst: usize| on_target!(&pipeline.stages, |own| own.selected.exit_of(&unit, inst));
        let ends = offsets.iter().skip(1).map(|&(_, moves, _)| moves).chain([compiled.end_offset]);
        let address = |offset: u32| compiled.address + u64::from(offset);
        let emitted = offsets.iter().zip(ends).map(|(&(inst, moves, own), end)| {
            let (inst, info) = (inst as usize, &code.insts[inst as usize]);
            let placed = || {
                info.operand_range().filter_map(|index| {
                    Some((code.operands[index], allocation.locations[index].reg()?))
                })
            };
            let mut registers = info.clobbers;
            placed().for_each(|(_, reg)| registers.insert(reg));
            Emitted {
                inst,
                op: info.origin as usize,
                name: on_target!(&pipeline.stages, |own| own.selected.name(inst)),
                text: pipeline.inst_text(inst),
                moves: address(moves),
                code: address(own)..address(end),
                inputs: placed()
                    .filter(|(operand, _)| operand.is_read())
                    .map(|(operand, reg)| (operand.vreg, reg))
                    .collect(),
                output: placed()
                    .find(|(operand, _)| operand.role == Role::Def && kinds[inst] != Kind::Params)
                    .map(|(operand, reg)| (operand.vreg, reg)),
                registers,
            }
        });
        Inspected {
            entry,
            emitted: emitted.collect(),
            exits: (0..kinds.len()).map(|inst| exit_of(inst).map(|exit| exit.id)).collect(),
            unit,
            code: code.clone(),
            compiled,
            kinds,
            allocation: allocation.clone(),
            tables: self.pipeline.emitted.tables.clone(),
            arrivals: self.pipeline.arrivals.clone(),
        }
    }
}

impl Inspected {
    /// The IR value that `inst` defines as `vreg`, if it is its op's result or a block's parameter.
    pub fn value_of(&self, inst: usize, vreg: VReg) -> Option<Value> {
        let defined = self
            .unit
            .ops
            .get(self.code.insts[inst].origin as usize)?
            .defs()
            .find(|value| value.index() == vreg.index());
        defined.filter(|_| inst != 0)
    }

    /// The addresses at which other units may enter.
    pub fn labels(&self) -> impl Iterator<Item = u64> {
        let is_label = |emitted: &&Emitted| {
            self.code.blocks.iter().any(|block| block.is_label && block.insts.start == emitted.inst)
        };
        self.emitted.iter().filter(is_label).map(|emitted| emitted.moves)
    }

    /// The addresses that invalidation writes a jump at.
    pub fn invalidation_points(&self) -> impl Iterator<Item = u64> {
        let offset = |&(_, patch): &(u32, Patch)| {
            if let Patch::Invalidation(at) = patch { Some(at) } else { None }
        };
        self.tables
            .patches
            .iter()
            .filter_map(offset)
            .map(|at| self.compiled.address + u64::from(at))
    }

    /// The first instruction whose exit map differs from its allocation, and whether it does so in a constant.
    pub fn wrong_exit_map(&self) -> Option<(usize, bool)> {
        let exiting = self
            .emitted
            .iter()
            .map(|emitted| emitted.inst)
            .filter(|&inst| self.exits[inst].is_some());
        exiting
            .zip(self.tables.sites.iter().filter(|site| site.exit.is_some()))
            .filter(|(_, site)| !site.returns)
            .find_map(|(inst, site)| {
                let info = &self.code.insts[inst];
                let mut state = (info.operands.end - info.state_len..info.operands.end)
                    .map(|index| index as usize)
                    .zip(&self.tables.values[site.values.clone()]);
                state.find_map(|(index, &stored)| {
                    match (self.allocation.locations[index], stored) {
                        (Location::None, Stored::Hole) => None,
                        (Location::Const(vreg), Stored::Const(Const { bits, .. })) => {
                            (self.code.vregs[vreg.index()].constant != Some(bits))
                                .then_some((inst, true))
                        }
                        (location, Stored::At(mapped, _)) if location == mapped => None,
                        _ => Some((inst, false)),
                    }
                })
            })
    }

    /// Whether this bridge looks for its inputs where the exit map of its guard, in `parent`, says.
    pub fn starts_from_its_guard(&self, parent: &Inspected) -> bool {
        let own = parent
            .tables
            .sites
            .iter()
            .find(|site| !site.is_lazy && site.exit.map(Entry::Bridge) == Some(self.entry));
        own.is_none_or(|site| {
            let stored = parent.tables.values[site.values.clone()]
                .iter()
                .filter(|stored| **stored != Stored::Hole);
            stored.zip(&self.arrivals).all(|pair| match pair {
                (Stored::At(mapped, _), Arrival::At(taken)) => mapped == taken,
                (Stored::Const(mapped), Arrival::Const(taken)) => mapped == taken,
                _ => false,
            })
        })
    }
}
