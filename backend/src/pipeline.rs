//! The passes in order: check, select, allocate, verify, emit.

use rustc_hash::FxHashMap;
use tracing::debug_span;

use crate::a64::A64;
use crate::alloc::verify::{Verifier, Violation};
use crate::emit::tables::{Emitted, Input, LabelTarget, Shared};
use crate::emit::{Emit, Emitter};
use crate::faults::Planted;
use crate::ir::cfg::Cfg;
use crate::ir::check::Checker;
use crate::ir::declarations::Declarations;
use crate::ir::{BlockId, Entry, IrError, LabelId, Layouts, Line, LoopId, Unit};
use crate::link::Linker;
use crate::mir::{Allocation, Location, RegisterFile};
use crate::osr::{self, EntryValue};

use crate::alloc::{Allocator, LinearScan};
use crate::select::{Arrival, Selected, Surroundings, select};
use crate::support::{self, Unsupported};
use crate::target::{PerTarget, on_target};
use crate::x64::X64;
use crate::{Options, Target};

/// A stage that has a text dump.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Stage {
    Select,
    Alloc,
}

/// An allocation that the verifier rejected. It is a bug in the allocator.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("at `{instruction}`: {detail}")]
#[non_exhaustive]
pub struct VerifyError {
    /// The line of the op that the instruction was selected for.
    pub line: Line,
    pub instruction: String,
    pub violation: Violation,
    pub location: Location,
    /// What was expected, and what the location held.
    pub detail: String,
    /// A guess at how it came about. It names no value, so one bug keeps one text.
    pub likely_cause: &'static str,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum CompileError {
    /// The client's unit is not valid.
    #[error(transparent)]
    Ir(#[from] IrError),
    #[error("{0}")]
    Options(&'static str),
    #[error("the code memory is full")]
    OutOfCodeMemory,
    #[error("the debug counters are used up")]
    OutOfCounters,
    #[error("the OSR transformation made an invalid unit: {0}")]
    Osr(IrError),
    #[error("the allocation is wrong {0}")]
    Allocation(VerifyError),
    /// The unit is valid, and uses what this back end lacks.
    #[error(transparent)]
    Unsupported(#[from] Unsupported),
}

/// What a bridge takes over from its guard.
#[derive(Clone, Copy)]
pub(crate) struct Guard<'a> {
    pub arrivals: &'a [Arrival],
    pub frame_size: u32,
}

pub(crate) struct Request<'a> {
    pub unit: &'a Unit,
    pub entry: Entry,
    pub guard: Option<Guard<'a>>,
    pub options: &'a Options,
    pub layouts: &'a Layouts,
    pub linker: &'a mut dyn Linker,
    pub shared: Shared,
    pub labels: &'a FxHashMap<LabelId, LabelTarget>,
    pub loop_address: &'a dyn Fn(LoopId) -> u64,
    pub counter: &'a dyn Fn(Option<LabelId>) -> Option<u64>,
}

/// The stages that know the instruction set.
pub(crate) struct TargetStages<I: Emit> {
    pub selected: Selected<I>,
    pub emitter: Emitter<I>,
}

impl<I: Emit> Default for TargetStages<I> {
    fn default() -> Self {
        TargetStages { selected: Selected::default(), emitter: Emitter::default() }
    }
}

/// The stages and their results. Their memory is reused from one compile to the next.
pub(crate) struct Pipeline {
    checker: Checker,
    pub registers: RegisterFile,
    pub stages: PerTarget<TargetStages<X64>, TargetStages<A64>>,
    pub allocator: Box<dyn Allocator>,
    pub allocation: Allocation,
    verifier: Verifier,
    pub emitted: Emitted,
    /// Where the bridge compiled last was told that its inputs are.
    pub arrivals: Vec<Arrival>,
}

impl Default for Pipeline {
    fn default() -> Pipeline {
        Pipeline {
            checker: Checker::default(),
            registers: crate::target::register_file(Target::X86_64, &[]),
            stages: PerTarget::X64(TargetStages::default()),
            allocator: Box::new(LinearScan::default()),
            allocation: Allocation::default(),
            verifier: Verifier::default(),
            emitted: Emitted::default(),
            arrivals: Vec::new(),
        }
    }
}

impl Pipeline {
    pub fn configure(&mut self, options: &Options) -> Result<(), CompileError> {
        let target = options.target;
        if !Target::ALL.contains(&target) {
            return Err(CompileError::Options("this back end compiles for x86_64 and aarch64"));
        }
        target.check_register_file(&options.registers).map_err(CompileError::Options)?;
        self.registers = RegisterFile {
            first_slot: options.reserved_slots.into(),
            ..crate::target::register_file(target, &options.registers)
        };
        match (target, &self.stages) {
            (Target::X86_64, PerTarget::A64(_)) => {
                self.stages = PerTarget::X64(TargetStages::default())
            }
            (Target::Aarch64, PerTarget::X64(_)) => {
                self.stages = PerTarget::A64(TargetStages::default())
            }
            _ => {}
        }
        Ok(())
    }

    /// Takes a unit in, with the IR check or without.
    pub fn admit(
        &mut self,
        options: &Options,
        declarations: &Declarations,
        entry: Entry,
        unit: &Unit,
    ) -> Result<(), IrError> {
        if options.check {
            self.check(declarations, entry, unit)
        } else {
            self.checker.cfg.compute(unit)
        }
    }

    fn check(
        &mut self,
        declarations: &Declarations,
        entry: Entry,
        unit: &Unit,
    ) -> Result<(), IrError> {
        debug_span!("check").in_scope(|| self.checker.check(declarations, entry, unit))
    }

    /// The graph of the unit checked last.
    pub fn cfg(&self) -> &Cfg {
        &self.checker.cfg
    }

    /// Builds the unit that enters `unit` at `block`. It is checked after each pass, and so is the
    /// unit checked last.
    pub fn osr(
        &mut self,
        declarations: &Declarations,
        id: LoopId,
        unit: &Unit,
        block: BlockId,
        values: &[EntryValue],
    ) -> Result<Unit, CompileError> {
        let _span = debug_span!("osr").entered();
        self.check(declarations, Entry::Osr(id), unit)?;
        support::check(self.registers.target, unit)?;
        let mut entered = osr::enter(unit, self.cfg(), block, values)?;
        self.check_entered(declarations, id, &entered).map_err(CompileError::Osr)?;
        for _ in 0..osr::MAX_FOLD_ROUNDS {
            if !osr::fold(&mut entered, self.cfg())? {
                break;
            }
            self.check_entered(declarations, id, &entered).map_err(CompileError::Osr)?;
        }
        Ok(entered)
    }

    fn check_entered(
        &mut self,
        declarations: &Declarations,
        id: LoopId,
        entered: &Unit,
    ) -> Result<(), IrError> {
        self.check(declarations, Entry::Osr(id), entered)?;
        match self.cfg().nodes.iter().find(|node| !node.reachable) {
            Some(node) => {
                Err(IrError::at(entered, node.ops.start, "a block is left that nothing reaches"))
            }
            None => Ok(()),
        }
    }

    /// Compiles the unit checked last into `emitted`.
    pub fn compile(&mut self, request: Request<'_>) -> Result<(), CompileError> {
        let Request {
            unit,
            entry,
            guard,
            options,
            layouts,
            linker,
            shared,
            labels,
            loop_address,
            counter,
        } = request;

        let _faults = Planted::switch_on(options);
        self.arrivals.clear();
        self.arrivals.extend(guard.iter().flat_map(|guard| guard.arrivals));
        let label_locations = |label: LabelId| &labels[&label].locations[..];
        let surroundings = Surroundings {
            options,
            layouts,
            linker,
            label_locations: &label_locations,
            arrivals: guard.map(|guard| guard.arrivals),
        };
        let cfg = &self.checker.cfg;
        debug_span!("select").in_scope(|| {
            on_target!(&mut self.stages, |own| select(unit, cfg, surroundings, &mut own.selected))
        })?;

        let code = on_target!(&self.stages, |own| &own.selected.code);
        debug_span!("allocate").in_scope(|| {
            self.allocator.allocate(code, &self.registers, options.faults, &mut self.allocation)
        });

        if options.verify {
            debug_span!("verify")
                .in_scope(|| self.verify(unit))
                .map_err(CompileError::Allocation)?;
        }

        let _span = debug_span!("emit").entered();
        let allocation = &self.allocation;
        let parent_frame_size = guard.map(|guard| guard.frame_size);
        on_target!(&mut self.stages, |own| {
            let selected = &own.selected;
            let input = Input {
                unit,
                entry,
                selected,
                allocation,
                options,
                shared,
                labels,
                loop_address,
                counter,
                parent_frame_size,
            };
            own.emitter.emit(&input, &mut self.emitted);
        });
        Ok(())
    }

    fn verify(&mut self, unit: &Unit) -> Result<(), VerifyError> {
        let code = on_target!(&self.stages, |own| &own.selected.code);
        let Err(rejection) = self.verifier.verify(code, &self.registers, &self.allocation) else {
            return Ok(());
        };
        let likely_cause =
            self.verifier.likely_cause(code, &self.registers, &self.allocation, &rejection);
        Err(VerifyError {
            line: unit.ops[code.insts[rejection.inst].origin as usize].line,
            instruction: self.inst_text(rejection.inst),
            likely_cause,
            violation: rejection.violation,
            location: rejection.location,
            detail: rejection.detail,
        })
    }

    /// An instruction with its locations.
    pub fn inst_text(&self, inst: usize) -> String {
        let allocation = Some(&self.allocation);
        on_target!(&self.stages, |own| own.selected.inst_text(inst, allocation, &self.registers))
    }

    pub fn dump(&self, stage: Stage) -> String {
        let allocation = (stage == Stage::Alloc).then_some(&self.allocation);
        on_target!(&self.stages, |own| own.selected.dump(allocation, &self.registers))
    }
}
