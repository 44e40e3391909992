//! Hands a case's units to its subject, and looks over the code that comes back.

use std::borrow::Cow;
use std::panic::AssertUnwindSafe;

use sidexit_backend::CompiledUnit;
use sidexit_ir::case::Step;
use sidexit_ir::{Opcode, Unit};

use super::{Harness, Play};
use crate::subject::{Refusal, Runtime};
use crate::verdict::{Finding, Symptom};
use crate::witness::decode::Decoded;
use crate::witness::interpreter::Invalid;
use crate::witness::machine::GATES;
use crate::witness::native;

impl Harness {
    /// Gives the subject a step that compiles `unit` or invalidates. Only our own back end describes its code.
    pub(crate) fn compile_step(
        &mut self,
        step: &Step,
        unit: &Unit,
    ) -> Result<Option<CompiledUnit>, Refusal> {
        let mut unit = Cow::Borrowed(unit);
        if let Some(foreign) = &mut self.jit.linker_mut().foreign {
            // Blocks that nothing reaches are unchecked.
            if unit.ops.iter().any(|op| op.opcode == Opcode::Block) {
                unit.to_mut().drop_unreachable_blocks().expect("the unit is valid");
            }
            foreign.installed.clear();
            foreign.declare_exits(&unit);
        }
        let unit = &*unit;
        let (subject, mut runtime) =
            (&mut self.subjects[self.subject].0, Runtime::new(&mut self.jit));
        match step {
            Step::Loop { id, .. } => subject.compile_loop(&mut runtime, *id, unit)?,
            Step::Bridge { guard, .. } => subject.attach_bridge(&mut runtime, *guard, unit)?,
            Step::Invalidate { target, .. } => subject.invalidate(&mut runtime, *target)?,
            Step::Osr(osr) => {
                return Ok(Some(self.jit.compile_osr(osr.id, "", unit, osr.block, &osr.values)?));
            }
            _ => unreachable!("the step compiles nothing"),
        }
        Ok(runtime.compiled)
    }

    pub(super) fn compile(
        &mut self,
        play: &mut Play<'_>,
        step: &Step,
        unit: &Unit,
    ) -> Result<Option<Finding>, Invalid> {
        // An OSR copy may be far larger than its source, and another compiler may compile the whole case anew.
        let limit_ms = 2000
            + match step {
                _ if play.case.settings.subject.is_some() => 20 * play.case.op_count(),
                Step::Osr(_) => 20 * (unit.ops.len() + unit.value_count()),
                _ => unit.ops.len() + unit.value_count(),
            } as u64;
        let compiled = native::with_compile_limit(
            limit_ms,
            AssertUnwindSafe(|| self.compile_step(step, unit)),
        );
        let compiled = match compiled.unwrap_or_else(|panic| Err(Refusal::panicked(&*panic))) {
            Ok(_) if self.jit.linker().is_overfull() => {
                Err(Refusal::limit(format!("the case calls helpers in more than {GATES} ways")))
            }
            compiled => compiled,
        };
        match compiled {
            Err(refusal) => refusal
                .into_finding()
                .map(Some)
                .map_err(|cause| Invalid { line: step.line(), cause }),
            Ok(compiled) => {
                play.report.ops_compiled += unit.ops.len() as u64;
                Ok(compiled.and_then(|compiled| self.decode(play, &compiled)))
            }
        }
    }

    fn decode(&mut self, play: &mut Play<'_>, compiled: &CompiledUnit) -> Option<Finding> {
        play.frame_size = play.frame_size.max(compiled.frame_size);
        self.code.resize(compiled.code_size as usize, 0);
        self.jit.read_code(compiled.address, &mut self.code);
        let target = play.case.settings.options.target;
        match self
            .inspector
            .inspect(target, &self.code, |instruction| self.recorder.instruction(instruction))
        {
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
