//! The order in which edits are tried. Coarse ones come first, as they save the most work.

use sidexit_ir::case::{Case, Step};
use sidexit_ir::{Effect, Features, Opcode, Takes};

use super::bridges::Ancestor;
use super::sweeps::{StepSweep, Sweep};
use super::{Edit, chunks, constants, declarations, ops_of, structure, types, units_of};
use crate::reduce::observe::{MAX_LAPS, Visit};
use crate::subject::Choice;

/// Lists some of the edits that may suit a case.
pub(in crate::reduce) type Pass = fn(&Case) -> Vec<Edit>;

pub(in crate::reduce) const COARSE_PASSES: &[Pass] = &[
    earlier_runs,
    runs,
    all_promises,
    steps,
    unused,
    units,
    results,
    runs_of_ops,
    single_ops,
    lists,
];
/// These may give a case types that version 1 lacks.
pub(in crate::reduce) const TYPE_PASSES: &[Pass] = &[lanes, widths];
pub(in crate::reduce) const FINE_PASSES: &[Pass] =
    &[calls, single_promises, settings, constants, laps];

const VISITS: [Visit; 2] = [Visit::Last, Visit::First];

/// Mostly the case ends in the run that fails, which needs no other.
pub(super) fn earlier_runs(case: &Case) -> Vec<Edit> {
    let count = case.runs().count();
    if count > 2 { vec![Edit::DropRuns(0..count - 1)] } else { Vec::new() }
}

/// Else halving finds those that are needed.
pub(super) fn runs(case: &Case) -> Vec<Edit> {
    chunks(case.runs().count()).map(Edit::DropRuns).collect()
}

/// Other edits change values, and would break the promises about them.
pub(super) fn all_promises(_: &Case) -> Vec<Edit> {
    vec![Edit::DropAllPromises]
}

pub(super) fn steps(case: &Case) -> Vec<Edit> {
    chunks(case.steps.len()).map(Edit::DropSteps).collect()
}

fn unused(case: &Case) -> Vec<Edit> {
    let sweep = Sweep::Steps(StepSweep::UnusedDeclarations);
    chunks(declarations::unused(case).len()).map(|which| Edit::Sweep(sweep, which)).collect()
}

fn units(case: &Case) -> Vec<Edit> {
    let mut edits = Vec::new();
    for (index, step) in case.steps.iter().enumerate().rev() {
        if matches!(step, Step::Bridge { .. }) {
            edits.extend(VISITS.map(|visit| Edit::BridgeToLoop(index, Ancestor::Parent, visit)));
            edits.push(Edit::InlineBridge(index));
        }
    }
    for (at, op) in ops_of(case) {
        match op.opcode {
            Opcode::Label | Opcode::Block => {
                edits.extend(VISITS.map(|visit| Edit::StartAt(at, visit)));
                edits.push(Edit::DropLabel(at));
            }
            Opcode::Branch | Opcode::Switch => {
                edits.extend((0..op.edges().len()).map(|edge| Edit::TakeEdge(at, edge)));
            }
            Opcode::Goto => edits.push(Edit::MergeBlock(at)),
            _ => {}
        }
    }
    edits
}

/// Mostly one result is wrong, and needs few of the ops.
pub(super) fn results(case: &Case) -> Vec<Edit> {
    let mut edits = Vec::new();
    for (at, op) in ops_of(case).filter(|(_, op)| op.opcode == Opcode::Finish) {
        edits.extend(chunks(op.exit_args().len()).map(|args| Edit::DropResults(at, args)));
    }
    edits
}

fn runs_of_ops(case: &Case) -> Vec<Edit> {
    let mut edits = Vec::new();
    for (step, unit) in units_of(case).rev() {
        edits.extend(chunks(unit.ops.len()).map(|ops| Edit::DropOps(step, ops, Visit::Last)));
    }
    edits
}

fn single_ops(case: &Case) -> Vec<Edit> {
    let mut edits = Vec::new();
    for (at, op) in ops_of(case).filter(|(_, op)| op.opcode.effect() != Effect::Header) {
        edits.push(Edit::EndAt(at));
        if op.result.is_some() {
            edits.push(Edit::DropOps(at.step, at.op..at.op + 1, Visit::First));
            edits.extend((0..op.args.len()).map(|arg| Edit::Forward(at, arg)));
            for visit in VISITS {
                edits.extend([Edit::Hoist(at, visit), Edit::Freeze(at, visit)]);
            }
        }
    }
    edits
}

/// Shortens the lists of fail args, arguments, edges, inputs, fields and answers.
pub(super) fn lists(case: &Case) -> Vec<Edit> {
    let mut edits = Vec::new();
    for (at, op) in ops_of(case) {
        edits.extend(chunks(op.exit_args().len()).map(|args| Edit::DropExitArgs(at, args)));
        let info = op.opcode.info();
        if matches!(info.takes, Takes::Call | Takes::Block) || op.opcode == Opcode::Label {
            let fixed = info.args.len();
            let extra = chunks(op.args.len() - fixed);
            edits
                .extend(extra.map(|args| Edit::DropArgs(at, fixed + args.start..fixed + args.end)));
        }
        if op.opcode == Opcode::Switch {
            // The default edge comes last, and stays.
            edits.extend(chunks(op.edges().len() - 1).map(|edges| Edit::DropEdges(at, edges)));
        }
    }
    for (index, step) in case.steps.iter().enumerate() {
        match step {
            Step::Loop { unit, .. } => {
                edits.push(Edit::DropUnusedInputs(index));
                for inputs in chunks(unit.inputs.len()) {
                    edits
                        .extend(VISITS.map(|visit| Edit::DropInputs(index, inputs.clone(), visit)));
                }
            }
            Step::Struct { fields, .. } => {
                edits.extend(chunks(fields.len()).map(|range| Edit::DropFields(index, range)));
            }
            Step::Answers { answers, .. } => {
                edits.extend(chunks(answers.len()).map(|range| Edit::DropAnswers(index, range)));
            }
            _ => {}
        }
    }
    edits
}

fn lanes(case: &Case) -> Vec<Edit> {
    types::fewer_lanes(case).into_iter().map(Edit::Retype).collect()
}

fn widths(case: &Case) -> Vec<Edit> {
    types::narrower(case).into_iter().map(Edit::Retype).collect()
}

fn calls(case: &Case) -> Vec<Edit> {
    let calls = ops_of(case).filter(|(_, op)| super::plain_call::suits(op.opcode));
    calls.map(|(at, _)| Edit::PlainCall(at)).collect()
}

fn single_promises(case: &Case) -> Vec<Edit> {
    let mut edits = Vec::new();
    for (at, op) in ops_of(case) {
        edits.extend(op.promises.iter().map(|promise| Edit::DropPromise(at, promise)));
    }
    edits
}

fn settings(case: &Case) -> Vec<Edit> {
    let mut edits = Vec::new();
    edits.extend((0..structure::RESTORATIONS.len()).map(Edit::RestoreSetting));
    edits.extend((0..Features::NAMES.len()).map(Edit::DropFeature));
    // The default version is another compiler on another machine.
    let choices = case.settings.choices.keys().filter(|&name| name != Choice::VERSION);
    edits.extend(choices.cloned().map(Edit::DropChoice));
    edits.extend((0..case.settings.options.registers.len()).rev().map(Edit::DropRegister));
    edits
}

fn constants(case: &Case) -> Vec<Edit> {
    let mut edits = Vec::new();
    for (index, step) in case.steps.iter().enumerate() {
        for (which, constant) in constants::constants_of(step).into_iter().enumerate() {
            let ways = constants::ways_to_shrink(constant.ty());
            edits.extend(ways.into_iter().map(|how| Edit::ShrinkConstant(index, which, how)));
        }
    }
    edits
}

/// A loop may be there only to count up to the value that fails. By now it has few laps.
fn laps(case: &Case) -> Vec<Edit> {
    let labels = ops_of(case).filter(|(_, op)| op.opcode == Opcode::Label);
    labels.flat_map(|(at, _)| (1..MAX_LAPS).map(move |lap| Edit::KeepLap(at, lap))).collect()
}
