//! The passes in order: check, select, allocate, verify, emit.

use rustc_hash::FxHashMap;
use tracing::debug_span;

use crate::alloc::verify::{Verifier, Violation};
use crate::faults::Faults;
use crate::ir::cfg::Cfg;
use crate::ir::check::Checker;
use crate::ir::declarations::Declarations;
use crate::ir::{BlockId, Entry, IrError, LabelId, Layouts, Line, LoopId, Unit};
use crate::mir::{Allocation, Location, RegisterFile};
use crate::osr::{self, EntryValue};
use crate::runtime::Linker;
use crate::runtime::unit::{Emitted, Input, LabelTarget, Shared};
use crate::select::{self, Arrival, Selected, Surroundings};
use crate::x64::{self, X64};
use crate::{Allocator, LinearScan, Options};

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
    #[error("the OSR transformation made an invalid unit: {0}")]
    Osr(IrError),
    #[error("the allocation is wrong {0}")]
    Allocation(VerifyError),
}

pub(crate) struct Request<'a> {
    pub unit: &'a Unit,
    pub entry: Entry,
    /// For a bridge, where its inputs are and the size of the frame that it starts in.
    pub guard: Option<(&'a [Arrival], u32)>,
    pub options: &'a Options,
    pub layouts: &'a Layouts,
    pub linker: &'a mut dyn Linker,
    pub shared: Shared,
    pub labels: &'a FxHashMap<LabelId, LabelTarget>,
    pub loop_address: &'a dyn Fn(LoopId) -> u64,
    pub counter: &'a dyn Fn(Option<LabelId>) -> Option<u64>,
}

/// The stages and their results. Their memory is reused from one compile to the next.
pub(crate) struct Pipeline {
    checker: Checker,
    pub registers: RegisterFile,
    pub selected: Selected<X64>,
    pub allocator: Box<dyn Allocator>,
    pub allocation: Allocation,
    verifier: Verifier,
    emitter: x64::Emitter,
    pub emitted: Emitted,
    /// Where the bridge compiled last was told that its inputs are.
    pub arrivals: Vec<Arrival>,
}

impl Default for Pipeline {
    fn default() -> Pipeline {
        Pipeline {
            checker: Checker::default(),
            registers: x64::register_file(&[]),
            selected: Selected::default(),
            allocator: Box::new(LinearScan::default()),
            allocation: Allocation::default(),
            verifier: Verifier::default(),
            emitter: x64::Emitter::default(),
            emitted: Emitted::default(),
            arrivals: Vec::new(),
        }
    }
}

impl Pipeline {
    pub fn choose_registers(&mut self, options: &Options) -> Result<(), CompileError> {
        x64::check_register_file(&options.registers).map_err(CompileError::Options)?;
        self.registers =
            RegisterFile { first_slot: options.reserved_slots.into(), ..x64::register_file(&options.registers) };
        Ok(())
    }

    pub fn check(&mut self, declarations: &Declarations, entry: Entry, unit: &Unit) -> Result<(), IrError> {
        debug_span!("check").in_scope(|| self.checker.check(declarations, entry, unit))
    }

    /// The graph of the unit checked last.
    pub fn cfg(&self) -> &Cfg {
        &self.checker.cfg
    }

    pub fn osr(
        &mut self,
        declarations: &Declarations,
        id: LoopId,
        unit: &Unit,
        block: BlockId,
        values: &[EntryValue],
        faults: Faults,
    ) -> Result<Unit, CompileError> {
        self.check(declarations, Entry::Osr(id), unit)?;
        osr::transform(unit, block, values, faults, |entered| {
            self.check(declarations, Entry::Osr(id), entered).map_err(CompileError::Osr)?;
            match self.cfg().nodes.iter().find(|node| !node.reachable) {
                Some(node) => {
                    Err(CompileError::Osr(IrError::at(entered, node.ops.start, "a block is left that nothing reaches")))
                }
                None => Ok(()),
            }
        })
    }

    /// Compiles the unit checked last into `emitted`.
    pub fn compile(&mut self, request: Request<'_>) -> Result<(), CompileError> {
        let Request { unit, entry, guard, options, layouts, linker, shared, labels, loop_address, counter } = request;
        self.arrivals.clear();
        self.arrivals.extend(guard.iter().flat_map(|guard| guard.0));
        let label_locations = |label: LabelId| &labels[&label].locations[..];
        let surroundings = Surroundings {
            options,
            layouts,
            linker,
            label_locations: &label_locations,
            arrivals: guard.map(|guard| guard.0),
        };
        debug_span!("select").in_scope(|| select::select(unit, &self.checker.cfg, surroundings, &mut self.selected));

        let (selected, allocation) = (&self.selected, &mut self.allocation);
        debug_span!("allocate")
            .in_scope(|| self.allocator.allocate(&selected.code, &self.registers, options.faults, allocation));

        if options.verify {
            let verdict =
                debug_span!("verify").in_scope(|| self.verifier.verify(&selected.code, &self.registers, allocation));
            verdict.map_err(|rejection| {
                CompileError::Allocation(VerifyError {
                    line: unit.ops[selected.code.insts[rejection.inst].origin as usize].line,
                    instruction: selected.inst_text(rejection.inst, Some(allocation), &self.registers),
                    likely_cause: self.verifier.likely_cause(&selected.code, &self.registers, allocation, &rejection),
                    violation: rejection.violation,
                    location: rejection.location,
                    detail: rejection.detail,
                })
            })?;
        }

        let parent_frame_size = guard.map(|guard| guard.1);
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
        debug_span!("emit").in_scope(|| self.emitter.emit(&input, &mut self.emitted));
        Ok(())
    }

    pub fn dump(&self, stage: Stage) -> String {
        self.selected.dump((stage == Stage::Alloc).then_some(&self.allocation), &self.registers)
    }
}
