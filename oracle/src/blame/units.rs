//! Compiles a case's units one by one, and keeps all that the stages made of each.

use std::ops::Range;

use sidexit_backend::inspect::{Emitted, Inspected, Units};
use sidexit_ir::case::{Case, Step};
use sidexit_ir::{Entry, Target};

use super::{Investigator, Lead, Stage};
use crate::isa::{self, Instruction, Isa};

/// An IR op, by its unit's position among those compiled and its own in the unit.
#[derive(Clone, Copy, Debug)]
pub(super) struct OpAt {
    pub unit: usize,
    pub op: usize,
}

/// What the back end's own record of a unit leaves out.
#[derive(Debug)]
pub(super) struct Source {
    pub step: usize,
    /// The code as it was installed, before any patch.
    pub code: Vec<u8>,
}

impl Investigator {
    pub(super) fn target(&self) -> Target {
        self.harness.image.target
    }

    pub(super) fn forget_units(&mut self) {
        self.units = Units::default();
        self.sources.clear();
    }

    /// Compiles the unit of the step at `index`, and keeps it. `None` if it does not compile.
    pub(super) fn compile(&mut self, case: &Case, index: usize) -> Option<&Inspected> {
        let step = &case.steps[index];
        let (entry, written) = match step {
            Step::Osr(osr) => (Entry::Osr(osr.id), case.unit(osr.source)?),
            _ => step.unit()?,
        };
        let unit = match step {
            Step::Osr(osr) => self
                .harness
                .back_end_mut()?
                .osr_unit(osr.id, written, osr.block, &osr.values)
                .ok()?,
            _ => written.clone(),
        };
        let compiled = self.harness.try_compile(case, step, written)?.described?;
        let code = self.code(compiled.address..compiled.address + u64::from(compiled.code_size));
        self.sources.push(Source { step: index, code });
        self.units.push(self.harness.back_end()?.inspect(entry, unit, compiled));
        self.units.last()
    }

    /// Installed code as it is now.
    pub(super) fn code(&self, addresses: Range<u64>) -> Vec<u8> {
        let mut code = vec![0; (addresses.end - addresses.start) as usize];
        self.harness.image.code.read(addresses.start, &mut code);
        code
    }

    /// The instruction that is now at `pc`, if that is in a unit.
    pub(super) fn instruction_at(&self, pc: u64) -> Option<Instruction> {
        let longest = Isa::of(self.target()).longest_instruction as u64;
        let unit = addresses(&self.units[self.units.position_at(pc)?]);
        let code = self.code(pc..unit.end.min(pc + longest));
        isa::instructions(self.target(), &code, pc).next()
    }

    /// The selected instruction whose moves or own code hold `pc`, and the position of its unit.
    pub(super) fn emitted_at(&self, pc: u64) -> Option<(usize, &Emitted)> {
        let position = self.units.position_at(pc)?;
        let emitted = &self.units[position].emitted;
        let found = emitted.get(emitted.partition_point(|emitted| emitted.code.end <= pc))?;
        (found.moves <= pc).then_some((position, found))
    }

    /// The last address that Unicorn ran in a unit's blocks, if the trace reaches that far.
    pub(super) fn last_pc(&self) -> Option<u64> {
        if self.trace.is_cut_short() {
            return None;
        }
        self.trace.steps.iter().map(|step| step.pc).rfind(|&pc| self.emitted_at(pc).is_some())
    }

    pub(super) fn lead_at(&self, pc: Option<u64>, stage: Stage, evidence: &str) -> Lead {
        let found = pc.and_then(|pc| self.emitted_at(pc));
        let op = found.map(|(unit, emitted)| OpAt { unit, op: emitted.op });
        Lead { op, pc, ..Lead::new(stage, evidence) }
    }
}

/// Where a unit's code lies, exits and slow paths included.
pub(super) fn addresses(unit: &Inspected) -> Range<u64> {
    unit.compiled.address..unit.compiled.address + u64::from(unit.compiled.code_size)
}
