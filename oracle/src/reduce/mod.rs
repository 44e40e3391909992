//! The reducer. It edits the IR, to a fixpoint, and keeps each edit after which the case is
//! smaller, still valid, and still fails in the same way.

mod edits;
mod observe;
mod tidy;

use sidexit_ir::Operand;
use sidexit_ir::case::{Answer, Case, Step};

use edits::PASSES;
pub(crate) use edits::for_each_struct;
use observe::Observed;
pub(crate) use tidy::{tidy, unused_exit};

/// Compared in order. Every kept edit lowers it, so reduction ends.
fn size(case: &Case) -> [u64; 5] {
    let (mut operands, mut constant_bits, mut weight) = (0, 0, 0);
    let mut count = |operand: Operand| {
        operands += 1;
        constant_bits += operand
            .constant()
            .map_or(0, |constant| u64::from(64 - constant.signed().unsigned_abs().leading_zeros()));
    };
    for step in &case.steps {
        match step {
            Step::Run(run) => run.args.iter().copied().for_each(&mut count),
            Step::Osr(osr) => {
                osr.values.iter().for_each(|&(value, fixed)| count(fixed.unwrap_or(value.into())))
            }
            Step::Struct { fields, .. } => weight += fields.len(),
            Step::Answers { answers, .. } => answers.iter().for_each(|&answer| match answer {
                Answer::Give(constant) => count(constant),
                Answer::Raise(_) => weight += 1,
            }),
            _ => {}
        }
        for op in step.unit().iter().flat_map(|(_, unit)| &unit.ops) {
            op.for_each_use(&mut count);
            weight += op.defs().count()
                + op.exit_args().len()
                + op.edges().len()
                + op.exit.as_ref().map_or(0, |exit| exit.frames.len());
        }
        weight += step.unit().map_or(0, |(_, unit)| unit.inputs.len());
    }
    let (settings, options) = (&case.settings, &case.settings.options);
    let unusual = [
        options.features.bmi2,
        options.jump_span != 0,
        options.reserved_slots != 0,
        options.frame_padding != 0,
        options.counters,
        settings.nursery.is_some(),
    ]
    .into_iter()
    .filter(|&set| set)
    .count();
    let settings =
        unusual + options.disabled.len() + options.registers.len() + settings.choices.len();
    [
        case.op_count() as u64,
        case.steps.len() as u64,
        operands + weight as u64,
        settings as u64,
        constant_bits,
    ]
}

/// Gives the smallest case that it can reach from `case` for which `still_fails` holds. That is
/// asked only of cases that pass [`Case::validate`]. It may return `None` to stop the search.
pub fn reduce(
    case: &Case,
    max_steps: u64,
    mut still_fails: impl FnMut(&Case) -> Option<bool>,
) -> Case {
    let _span = tracing::debug_span!("reduce", ops = case.op_count()).entered();
    let mut best = case.clone();
    // Expectations are about the case as it was.
    best.steps.iter_mut().for_each(|step| {
        if let Step::Run(run) = step {
            run.expect = None;
        }
    });
    tidy::tidy(&mut best);
    best.renumber();
    if best.validate().is_err() || still_fails(&best) != Some(true) {
        return case.clone();
    }
    let mut progressed = true;
    'search: while std::mem::take(&mut progressed) {
        for pass in PASSES {
            let (mut observed, mut edits, mut next) =
                (Observed::of(&best, max_steps), pass(&best), 0);
            while let Some(edit) = edits.get(next) {
                let mut candidate = best.clone();
                let worth_trying = edit
                    .apply(&mut candidate, &observed)
                    .and_then(|()| tidy::tidy(&mut candidate))
                    .is_some()
                    && size(&candidate) < size(&best)
                    && candidate.validate().is_ok();
                match if worth_trying { still_fails(&candidate) } else { Some(false) } {
                    None => break 'search,
                    Some(false) => next += 1,
                    Some(true) => {
                        tracing::debug!(?edit, ops = candidate.op_count(), "kept");
                        (best, progressed) = (candidate, true);
                        let fresh = pass(&best);
                        // The list has shrunk, mostly before this point.
                        next = next.saturating_sub(
                            edits.len().saturating_sub(fresh.len()).saturating_sub(1),
                        );
                        (observed, edits) = (Observed::of(&best, max_steps), fresh);
                    }
                }
            }
        }
    }
    best.renumber();
    best
}
