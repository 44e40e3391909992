//! Looks inside a compile, so that a harness can tell which stage is wrong: what each selected
//! instruction became, and whether the tables agree with the allocation.

mod emitted;
mod family;
mod tables;
mod units;

use crate::a64::A64;
use crate::emit::Emit;
use crate::emit::InstOffsets;
use crate::emit::tables::Tables;
use crate::ir::{Entry, ExitId, Unit, Value};
use crate::mir::{Allocation, Code, VReg};
use crate::select::{Arrival, Isa, Kind};
use crate::target::{PerTarget, on_target};
use crate::x64::X64;
use crate::{CompiledUnit, Jit, Linker};
pub use emitted::{Emitted, Placed, Purpose};
pub use family::Family;
pub use tables::{InvalidationPoint, WrongExitMap};
pub use units::Units;

pub(crate) type AnyInst = PerTarget<<X64 as Isa>::Inst, <A64 as Isa>::Inst>;
pub(crate) type AnyCond = PerTarget<<X64 as Isa>::Cond, <A64 as Isa>::Cond>;
pub(crate) type AnyKind = Kind<AnyInst, AnyCond>;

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
        let pipeline = &self.pipeline;
        let (kinds, exit_site): (Vec<AnyKind>, _) = match &pipeline.stages {
            PerTarget::X64(own) => {
                let kinds = own.selected.kinds.iter();
                let kinds = kinds.map(|kind| kind.map(PerTarget::X64, PerTarget::X64));
                (kinds.collect(), X64::EXIT_SITE)
            }
            PerTarget::A64(own) => {
                let kinds = own.selected.kinds.iter();
                let kinds = kinds.map(|kind| kind.map(PerTarget::A64, PerTarget::A64));
                (kinds.collect(), A64::EXIT_SITE)
            }
        };
        let exit_of = |inst: usize| {
            on_target!(&pipeline.stages, |own| own.selected.exit_of(&unit, inst))
                .map(|exit| exit.id)
        };
        let mut inspected = Inspected {
            entry,
            exits: (0..kinds.len()).map(exit_of).collect(),
            unit,
            code: on_target!(&pipeline.stages, |own| own.selected.code.clone()),
            compiled,
            emitted: Vec::new(),
            kinds,
            allocation: pipeline.allocation.clone(),
            tables: pipeline.emitted.tables.clone(),
            arrivals: pipeline.arrivals.clone(),
        };

        let offsets = on_target!(&pipeline.stages, |own| own.emitter.inst_offsets());
        let start = inspected.compiled.address;
        let address = |offset: u32| start + u64::from(offset);
        for (position, &InstOffsets { inst, moves, own }) in offsets.iter().enumerate() {
            let next = offsets.get(position + 1);
            let end = next.map_or(inspected.compiled.end_offset, |next| next.moves);
            let inst = inst as usize;
            let code = address(own)..address(end);
            let mut emitted = Emitted::new(&inspected, inst, address(moves), code);
            emitted.text = pipeline.inst_text(inst);
            if inspected.kinds[inst] == Kind::Return {
                emitted.implicit_registers.insert(exit_site);
            }
            inspected.emitted.push(emitted);
        }
        inspected
    }
}

impl Inspected {
    /// The index of the IR op that `inst` was selected for.
    pub fn origin(&self, inst: usize) -> usize {
        self.code.insts[inst].origin as usize
    }

    /// The IR value that `inst` defines as `vreg`, if it is its op's result or a block's parameter.
    pub fn value_of(&self, inst: usize, vreg: VReg) -> Option<Value> {
        // The first instruction defines the inputs, which belong to no op.
        if inst == 0 {
            return None;
        }
        self.unit.ops.get(self.origin(inst))?.defs().find(|value| value.index() == vreg.index())
    }

    pub fn purpose(&self, inst: usize) -> Purpose {
        Purpose::of(self.kinds[inst])
    }
}
