//! Takes a subject that runs its own code as a witness, in place of the CPU and Unicorn.

use std::time::Duration;

use sidexit_ir::case::{Data, Run, Step};
use sidexit_ir::{Const, GlobalId, Type, Unit};

use super::{Harness, Play};
use crate::outcome::Datum;
use crate::subject::Refusal;
use crate::verdict::{Symptom, Trap};

/// A step of the interpreter takes about a nanosecond as machine code. This allows an adapter to
/// interpret it slowly.
const MICROS_PER_STEP: u64 = 100;

impl Harness {
    /// Passes a declaration on. If it is a buffer's, the subject says where that lies.
    pub(super) fn declare_in_subject(
        &mut self,
        play: &Play<'_>,
        step: &Step,
    ) -> Result<Option<u64>, Refusal> {
        if !play.report.ran_in_subject || !play.is_undecided() {
            return Ok(None);
        }
        let limit = self.limit_in_play(play, step, &Unit::default());
        let runner = self.subjects.present_mut().runner().expect("the subject runs its code");
        if let Step::Answers { function, answers, .. } = step {
            runner.set_answers(*function, answers);
        }
        let &Step::Data { id, data: Data::Buffer(size), .. } = step else { return Ok(None) };
        let address = runner.add_buffer(size, limit)?;
        self.image.placement.relocate(id, address);
        Ok(Some(address))
    }

    /// Leaves the outcome in the CPU's place, and says how it differs from the interpreter's.
    pub(super) fn run_in_subject(
        &mut self,
        play: &Play<'_>,
        step: &Step,
        run: &Run,
        work: u64,
    ) -> Result<Option<Trap>, Refusal> {
        let limit = self.limit_in_play(play, step, &Unit::default())
            + Duration::from_micros(MICROS_PER_STEP * work);
        let runner = self.subjects.present_mut().runner().expect("the subject runs its code");
        let ran = runner.run(run, &self.image, limit)?;
        let [reference, seen, _] = &mut self.outcomes;
        // Such a subject has no references, so no object that the case declares can have changed.
        seen.clone_from(reference);
        seen.exit = Some(ran.exit);
        seen.values =
            ran.values.iter().map(|value| value.map_or(Datum::Hole, Datum::from)).collect();
        seen.buffers = ran.buffers;
        seen.calls.clear();
        seen.arguments.clear();
        for call in ran.calls {
            seen.start_call(GlobalId(call.callee));
            for bits in call.args {
                let ty = match reference.arguments.get(seen.arguments.len()) {
                    Some(&(Datum::Bits(Const { ty, .. }) | Datum::AnyNan(ty))) => ty,
                    _ => Type::I64,
                };
                seen.arguments.push(bits.as_type(ty).into());
            }
        }
        let difference = reference.difference(seen, &play.case.names);
        Ok(difference.map(|difference| Trap::new(Symptom::WrongResult, difference)))
    }
}
