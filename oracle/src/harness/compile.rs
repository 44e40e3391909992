//! Hands a case's units to its subject, and looks over the code that comes back.

use std::borrow::Cow;
use std::panic::AssertUnwindSafe;

use sidexit_backend::CompiledUnit;
use sidexit_ir::case::{Case, Step};
use sidexit_ir::{Opcode, Unit};

use super::{Harness, Play};
use crate::isa::Decoded;
use crate::machine::GATES;
use crate::subject::{Output, Refusal, Runtime, timed};
use crate::verdict::{Finding, Symptom};
use crate::witness::interpreter::Invalid;
use crate::witness::native;

impl Harness {
    /// Gives the subject a step that compiles `unit` or invalidates.
    pub(crate) fn compile_step(&mut self, step: &Step, unit: &Unit) -> Result<Output, Refusal> {
        let capabilities = self.support().capabilities;
        let mut unit = Cow::Borrowed(unit);
        let has_blocks = || unit.ops.iter().any(|op| op.opcode == Opcode::Block);
        if !capabilities.unreachable_blocks && has_blocks() {
            unit.to_mut().drop_unreachable_blocks().expect("the unit is valid");
        }
        if !capabilities.exit_tables {
            self.image.functions.declare_exits(&unit);
        }
        let subject = self.subjects.present_mut();
        let mut runtime = Runtime::new(&mut self.image);
        runtime.listener = self.listener.as_deref();
        match step {
            Step::Loop { id, .. } => subject.compile_loop(&mut runtime, *id, &unit)?,
            Step::Bridge { guard, .. } => subject.attach_bridge(&mut runtime, *guard, &unit)?,
            Step::Invalidate { target, .. } => subject.invalidate(&mut runtime, *target)?,
            Step::Osr(osr) => {
                subject.compile_osr(&mut runtime, osr.id, &unit, osr.block, &osr.values)?;
            }
            _ => unreachable!("the step compiles nothing"),
        }
        let output = runtime.output;
        if self.image.placement.is_overfull() {
            return Err(Refusal::limit(format!(
                "the case calls helpers in more than {GATES} ways"
            )));
        }
        Ok(output)
    }

    /// The milliseconds of CPU time after which a compile counts as a hang.
    fn compile_limit(&self, case: &Case, step: &Step, unit: &Unit) -> u64 {
        let capabilities = self.support().capabilities;
        let unit_size = (unit.ops.len() + unit.value_count()) as u64;
        match step {
            _ if capabilities.compiles_slowly => 10_000 + 100 * case.op_count() as u64,
            _ if !capabilities.patches_in_place => 2000 + 20 * case.op_count() as u64,
            // The copy may be far larger than its source.
            Step::Osr(_) => 2000 + 20 * unit_size,
            _ => 2000 + unit_size,
        }
    }

    /// Compiles a step outside a check, under the same limit. `None` if it does not compile.
    pub(crate) fn try_compile(&mut self, case: &Case, step: &Step, unit: &Unit) -> Option<Output> {
        let limit = self.compile_limit(case, step, unit);
        let compile = AssertUnwindSafe(|| self.compile_step(step, unit));
        native::with_compile_limit(limit, compile).ok()?.ok()
    }

    pub(super) fn compile(
        &mut self,
        play: &mut Play<'_>,
        step: &Step,
        unit: &Unit,
    ) -> Result<Option<Finding>, Invalid> {
        let limit = self.compile_limit(play.case, step, unit).min(play.max_compile_ms);
        let compile = AssertUnwindSafe(|| self.compile_step(step, unit));
        let (compiled, taken) = timed(|| native::with_compile_limit(limit, compile));
        let output = match compiled.unwrap_or_else(|panic| Err(Refusal::panicked(&*panic))) {
            Ok(output) => output,
            Err(refusal) => {
                let finding = refusal.into_finding();
                return finding.map(Some).map_err(|cause| Invalid { line: step.line(), cause });
            }
        };
        play.report.ops_compiled += unit.ops.len() as u64;
        play.report.compile_micros += output.compiler_time.unwrap_or(taken).as_micros() as u64;
        for name in output.counts {
            *play.report.counts.entry(name.into()).or_default() += 1;
        }
        Ok(output.described.and_then(|compiled| self.decode(play, &compiled)))
    }

    fn decode(&mut self, play: &mut Play<'_>, compiled: &CompiledUnit) -> Option<Finding> {
        play.frame_size = play.frame_size.max(Some(compiled.frame_size));
        self.code.resize(compiled.code_size as usize, 0);
        self.image.code.read(compiled.address, &mut self.code);
        let decoded = self.inspector.inspect(self.image.target, &self.code, |instruction| {
            self.recorder.instruction(instruction);
        });
        match decoded {
            Decoded::Emulable => None,
            Decoded::NotEmulable(instruction) => {
                play.leave_out_unicorn(&instruction);
                None
            }
            Decoded::Malformed(offset, cause) => Some(Finding::new(
                Symptom::Undecodable,
                format!("at offset {offset:#x} of the unit's code, {cause}"),
            )),
        }
    }
}
