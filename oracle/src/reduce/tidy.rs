//! Mends what an edit leaves dangling, so that edits need not know of each other.

use rustc_hash::{FxHashMap, FxHashSet};
use sidexit_ir::case::{Case, Step};
use sidexit_ir::entrance;
use sidexit_ir::{
    Const, Descr, Effect, Entry, Exit, ExitId, LoopId, Op, Opcode, Operand, Unit, Value,
};

pub(super) fn substitute(ops: &mut [Op], replacements: &FxHashMap<Value, Operand>) {
    for op in ops {
        op.for_each_use_mut(|operand| {
            *operand = operand
                .value()
                .and_then(|value| replacements.get(&value).copied())
                .unwrap_or(*operand)
        });
    }
}

pub(super) fn finish(id: ExitId, values: impl IntoIterator<Item = Operand>) -> Op {
    Op::new(Opcode::Finish, None, &[], Descr::None)
        .with_exit(Exit::new(id, values.into_iter().map(Some)))
}

pub(crate) fn unused_exit(case: &Case) -> ExitId {
    ExitId(
        case.units()
            .flat_map(|(_, unit)| &unit.ops)
            .filter_map(|op| Some(op.exit.as_ref()?.id.0 + 1))
            .max()
            .unwrap_or(0),
    )
}

/// Removes position `at` from the arguments of everything that enters the loop `id`.
pub(super) fn drop_loop_argument(case: &mut Case, id: LoopId, at: usize) {
    for_each_call(case, id, |args| {
        if at < args.len() {
            args.remove(at);
        }
    });
}

/// Visits the arguments of each run of the loop `id`, and of each call to it.
pub(super) fn for_each_call(
    case: &mut Case,
    id: LoopId,
    mut change: impl FnMut(&mut Vec<Operand>),
) {
    for step in &mut case.steps {
        match step {
            Step::Run(run) if run.target == id => change(&mut run.args),
            _ => {
                for op in step
                    .unit_mut()
                    .into_iter()
                    .flat_map(|unit| &mut unit.ops)
                    .filter(|op| op.descr == Descr::Loop(id))
                {
                    let mut args = op.args.to_vec();
                    change(&mut args);
                    op.args = args.into();
                }
            }
        }
    }
}

/// Gives `None` if the case is beyond mending.
pub(crate) fn tidy(case: &mut Case) -> Option<()> {
    let (mut loops, mut labels, mut guards) =
        (FxHashSet::default(), FxHashSet::default(), FxHashSet::default());
    let mut functions = FxHashSet::default();
    let mut fresh_exit = unused_exit(case).0;
    let mut index = 0;
    while index < case.steps.len() {
        let stays = match case.steps[index] {
            Step::Run(sidexit_ir::case::Run { target, .. }) | Step::Invalidate { target, .. } => {
                loops.contains(&target)
            }
            Step::Bridge { guard, .. } => guards.contains(&guard),
            Step::Osr(_) => mend_osr(case, index).is_some_and(|id| loops.insert(id)),
            Step::Loop { id, .. } => loops.insert(id),
            Step::Function { id, .. } => functions.insert(id),
            Step::Answers { function, .. } => functions.contains(&function),
            Step::Struct { .. } | Step::Data { .. } => true,
        };
        if !stays {
            case.steps.remove(index);
            continue;
        }
        if let Some(unit) = case.steps[index].unit_mut() {
            unit.drop_unreachable_blocks().ok()?;
            labels.extend(unit.ops.iter().filter_map(|op| {
                if let (Opcode::Label, &Descr::Label(id)) = (op.opcode, &op.descr) {
                    Some(id)
                } else {
                    None
                }
            }));
            for op in &mut unit.ops {
                match (&op.descr, op.result) {
                    (Descr::Label(id), _) if !labels.contains(id) => {
                        fresh_exit += 1;
                        *op = finish(ExitId(fresh_exit), op.args.clone());
                    }
                    (Descr::Loop(id), Some(result)) if !loops.contains(id) => {
                        *op = Op::new(
                            Opcode::SameAs,
                            op.result,
                            &[Const::new(result.ty(), 0).into()],
                            Descr::None,
                        )
                    }
                    _ => {}
                }
            }
            unit.ops.retain(|op| !matches!(op.descr, Descr::Loop(id) if !loops.contains(&id)));
            mend_pairs(unit);
            guards.extend(
                unit.ops
                    .iter()
                    .filter(|op| op.opcode.effect() == Effect::Guard)
                    .filter_map(|op| Some(op.exit.as_ref()?.id)),
            );
        }
        index += 1;
    }
    Some(())
}

/// Drops a guard whose op is gone, and makes an op whose guard is gone into its plain twin.
fn mend_pairs(unit: &mut Unit) {
    use Opcode::*;
    let mut before = Finish;
    unit.ops.retain(|op| {
        let orphaned = match op.opcode {
            GuardNoOverflow | GuardOverflow => before.effect() != Effect::Overflow,
            GuardNotForced => !matches!(before, CallMayForce | CallReleaseGil | CallAssembler),
            _ => false,
        };
        before = op.opcode;
        !orphaned
    });
    for at in 0..unit.ops.len() {
        if !unit.ops.get(at + 1).is_some_and(|next| next.opcode.follows_its_op()) {
            let twins = [
                (IntAddOvf, IntAdd),
                (IntSubOvf, IntSub),
                (IntMulOvf, IntMul),
                (CallMayForce, Call),
                (CallReleaseGil, Call),
            ];
            let op = &mut unit.ops[at];
            op.opcode =
                twins.iter().find(|twin| twin.0 == op.opcode).map_or(op.opcode, |twin| twin.1);
        }
    }
}

/// Makes an entry list just the values that are live there now.
fn mend_osr(case: &mut Case, index: usize) -> Option<LoopId> {
    let Step::Osr(mut entry) = case.steps[index].clone() else { return None };
    let source: Entry = entry.source;
    let unit = case.steps[..index].iter().filter_map(Step::unit).find(|unit| unit.0 == source)?.1;
    let live = entrance::values_at(unit, entry.block).ok()?;
    for at in (0..entry.values.len())
        .rev()
        .filter(|&at| !live.contains(&entry.values[at].0))
        .collect::<Vec<_>>()
    {
        if entry.values.remove(at).1.is_none() {
            drop_loop_argument(
                case,
                entry.id,
                entry.values[..at].iter().filter(|value| value.1.is_none()).count(),
            );
        }
    }
    let missing: Vec<Value> = live
        .into_iter()
        .filter(|&value| entry.values.iter().all(|listed| listed.0 != value))
        .collect();
    entry
        .values
        .extend(missing.into_iter().map(|value| (value, Some(Const::new(value.ty(), 0).into()))));
    let id = entry.id;
    case.steps[index] = Step::Osr(entry);
    Some(id)
}
