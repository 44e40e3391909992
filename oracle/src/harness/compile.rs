//! Hands a case's units to its subject, and looks over the code that comes back.

use std::borrow::Cow;
use std::panic::AssertUnwindSafe;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use sidexit_backend::CompiledUnit;
use sidexit_ir::case::{Case, Step};
use sidexit_ir::{Opcode, Unit};

use super::{Harness, Play, judged};
use crate::isa::Decoded;
use crate::machine::GATES;
use crate::subject::{Output, Refusal, Runtime, timed};
use crate::verdict::{Finding, Symptom};
use crate::witness::interpreter::Invalid;
use crate::witness::native;

/// An impatient check gives an adapter that says that it is slow so many times as long.
const SLOW_ADAPTER: u64 = 5;

/// The compiles that have begun, and the limit of the latest in milliseconds, or 0 once it is over.
static BEGUN: AtomicU64 = AtomicU64::new(0);
static LIMIT_MS: AtomicU64 = AtomicU64::new(0);

/// A compile that is under way, as another thread sees it. It makes sense only in a worker, where
/// one thread compiles.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Compiling {
    number: u64,
    pub limit: Duration,
}

impl Compiling {
    pub fn now() -> Option<Compiling> {
        let limit = Duration::from_millis(LIMIT_MS.load(Relaxed));
        (!limit.is_zero()).then(|| Compiling { number: BEGUN.load(Relaxed), limit })
    }

    fn begin(limit_ms: u64) {
        BEGUN.fetch_add(1, Relaxed);
        LIMIT_MS.store(limit_ms, Relaxed);
    }

    fn end() {
        LIMIT_MS.store(0, Relaxed);
    }
}

impl Harness {
    /// Gives the subject a step that compiles `unit` or invalidates.
    fn compile_step(
        &mut self,
        step: &Step,
        unit: &Unit,
        limit: Duration,
    ) -> Result<Output, Refusal> {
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
        runtime.time_limit = limit;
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

    /// The time after which a step that the subject takes counts as a hang.
    fn time_limit(&self, case: &Case, step: &Step, unit: &Unit) -> Duration {
        let capabilities = self.support().capabilities;
        let unit_size = (unit.ops.len() + unit.value_count()) as u64;
        Duration::from_millis(match step {
            _ if capabilities.compiles_slowly => 10_000 + 100 * case.op_count() as u64,
            _ if !capabilities.patches_in_place => 2000 + 20 * case.op_count() as u64,
            // The copy may be far larger than its source.
            Step::Osr(_) => 2000 + 20 * unit_size,
            _ => 2000 + unit_size,
        })
    }

    /// The same, or less if the check is impatient.
    pub(super) fn limit_in_play(&self, play: &Play<'_>, step: &Step, unit: &Unit) -> Duration {
        let is_slow_adapter =
            self.config.has_adapter && self.support().capabilities.compiles_slowly;
        let factor = if is_slow_adapter { SLOW_ADAPTER } else { 1 };
        let impatient = Duration::from_millis(play.max_compile_ms.saturating_mul(factor));
        self.time_limit(play.case, step, unit).min(impatient)
    }

    fn compile_within(
        &mut self,
        limit: Duration,
        step: &Step,
        unit: &Unit,
    ) -> Result<Output, Refusal> {
        let limit_ms = limit.as_millis() as u64;
        let compile = AssertUnwindSafe(|| self.compile_step(step, unit, limit));
        Compiling::begin(limit_ms);
        let compiled = native::with_compile_limit(limit_ms, compile);
        Compiling::end();
        compiled.unwrap_or_else(|panic| Err(Refusal::panicked(&*panic)))
    }

    /// Compiles a step outside a check, under the same limit. `None` if it does not compile.
    pub(crate) fn try_compile(&mut self, case: &Case, step: &Step, unit: &Unit) -> Option<Output> {
        self.compile_within(self.time_limit(case, step, unit), step, unit).ok()
    }

    pub(super) fn compile(
        &mut self,
        play: &mut Play<'_>,
        step: &Step,
        unit: &Unit,
    ) -> Result<Option<Finding>, Invalid> {
        let limit = self.limit_in_play(play, step, unit);
        let (compiled, taken) = timed(|| self.compile_within(limit, step, unit));
        let output = match compiled {
            Ok(output) => output,
            Err(refusal) => return judged(refusal, step),
        };
        play.report.ops_compiled += unit.ops.len() as u64;
        play.report.compile_micros += output.compiler_time.unwrap_or(taken).as_micros() as u64;
        if let Some(meter) = &mut self.meter {
            meter.note(&self.image, &output);
        }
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
