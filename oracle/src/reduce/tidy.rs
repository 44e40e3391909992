//! Mends what an edit leaves dangling, so that edits need not know of each other.

use rustc_hash::{FxHashMap, FxHashSet};
use sidexit_ir::case::{Case, Run, Step};
use sidexit_ir::{
    Descr, Effect, Entry, Exit, ExitId, LabelId, LoopId, Op, Opcode, Operand, Unit, Value, entrance,
};

use super::observe::zero;

pub(super) fn substitute(ops: &mut [Op], replacements: &FxHashMap<Value, Operand>) {
    for op in ops {
        op.for_each_use_mut(|operand| {
            if let Some(replacement) = operand.value().and_then(|value| replacements.get(&value)) {
                *operand = *replacement;
            }
        });
    }
}

/// Like [`substitute`], where a replacement may be replaced in turn.
pub(super) fn substitute_through(ops: &mut [Op], mut replacements: FxHashMap<Value, Operand>) {
    let mut ends: FxHashMap<Value, Operand> = FxHashMap::default();
    let starts: Vec<Value> = replacements.keys().copied().collect();
    for start in starts {
        let mut chain = Vec::new();
        let mut end = Operand::Value(start);
        while let Some((value, next)) = end.value().and_then(|at| replacements.remove_entry(&at)) {
            chain.push(value);
            end = next;
        }
        let end = end.value().and_then(|value| ends.get(&value).copied()).unwrap_or(end);
        ends.extend(chain.into_iter().map(|value| (value, end)));
    }
    substitute(ops, &ends);
}

/// Removes the items whose positions `is_dropped` names.
pub(super) fn remove_at<T>(items: &mut Vec<T>, is_dropped: impl Fn(usize) -> bool) {
    let mut positions = 0..;
    items.retain(|_| !positions.next().is_some_and(&is_dropped));
}

pub(super) fn replace_uses(ops: &mut [Op], value: Value, replacement: Operand) {
    substitute(ops, &FxHashMap::from_iter([(value, replacement)]));
}

pub(super) fn copy_of(value: Value, source: Operand) -> Op {
    Op::new(Opcode::SameAs, Some(value), &[source], Descr::None)
}

pub(super) fn finish(id: ExitId, values: impl IntoIterator<Item = Operand>) -> Op {
    let exit = Exit::new(id, values.into_iter().map(Some));
    Op::new(Opcode::Finish, None, &[], Descr::None).with_exit(exit)
}

pub(crate) fn unused_exit(case: &Case) -> ExitId {
    let exits = case.ops().filter_map(|op| op.exit.as_ref());
    ExitId(exits.map(|exit| exit.id.0 + 1).max().unwrap_or(0))
}

/// Removes some positions from the arguments of everything that enters the loop `id`.
pub(super) fn drop_loop_arguments(case: &mut Case, id: LoopId, is_dropped: impl Fn(usize) -> bool) {
    for_each_call(case, id, |args| remove_at(args, &is_dropped));
}

/// Visits the arguments of each run of the loop `id`, and of each call to it.
pub(super) fn for_each_call(
    case: &mut Case,
    id: LoopId,
    mut change: impl FnMut(&mut Vec<Operand>),
) {
    for step in &mut case.steps {
        if let Step::Run(run) = step
            && run.target == id
        {
            change(&mut run.args);
        }
    }
    for op in case.ops_mut().filter(|op| op.descr == Descr::Loop(id)) {
        let mut args = op.args.to_vec();
        change(&mut args);
        op.args = args.into();
    }
}

/// What the steps so far have compiled, and a later one may name.
#[derive(Default)]
struct Compiled {
    /// The step of each loop and bridge.
    units: FxHashMap<Entry, usize>,
    loops: FxHashSet<LoopId>,
    labels: FxHashSet<LabelId>,
    guards: FxHashSet<ExitId>,
    /// No exit has a higher number.
    last_exit: u32,
}

/// Gives `None` if the case is beyond mending.
pub(crate) fn tidy(case: &mut Case) -> Option<()> {
    let mut compiled = Compiled { last_exit: unused_exit(case).0, ..Compiled::default() };
    let mut functions = FxHashSet::default();
    let mut dropped = FxHashSet::default();
    for index in 0..case.steps.len() {
        let stays = match case.steps[index] {
            Step::Run(Run { target, .. }) | Step::Invalidate { target, .. } => {
                compiled.loops.contains(&target)
            }
            Step::Bridge { guard, .. } => compiled.guards.contains(&guard),
            Step::Osr(_) => {
                mend_osr(case, index, &compiled.units).is_some_and(|id| compiled.loops.insert(id))
            }
            Step::Loop { id, .. } => compiled.loops.insert(id),
            Step::Function { id, .. } => functions.insert(id),
            Step::Answers { function, .. } => functions.contains(&function),
            Step::Struct { .. } | Step::Data { .. } => true,
        };
        if !stays {
            dropped.insert(index);
            continue;
        }
        if let Some((entry, _)) = case.steps[index].unit() {
            compiled.units.entry(entry).or_insert(index);
        }
        if let Some(unit) = case.steps[index].unit_mut() {
            compiled.mend_and_add(unit)?;
        }
    }
    remove_at(&mut case.steps, |index| dropped.contains(&index));
    Some(())
}

impl Compiled {
    /// A jump to a lost label becomes a `finish`, and a call to a lost loop gives zero.
    fn mend_and_add(&mut self, unit: &mut Unit) -> Option<()> {
        unit.drop_unreachable_blocks().ok()?;
        for op in &unit.ops {
            if let (Opcode::Label, &Descr::Label(id)) = (op.opcode, &op.descr) {
                self.labels.insert(id);
            }
        }
        for op in &mut unit.ops {
            match (&op.descr, op.result) {
                (Descr::Label(id), _) if !self.labels.contains(id) => {
                    self.last_exit += 1;
                    *op = finish(ExitId(self.last_exit), op.args.clone());
                }
                (Descr::Loop(id), Some(result)) if !self.loops.contains(id) => {
                    *op = copy_of(result, zero(result.ty()));
                }
                _ => {}
            }
        }
        unit.ops.retain(|op| !matches!(op.descr, Descr::Loop(id) if !self.loops.contains(&id)));
        mend_pairs(unit);
        let guards = unit.ops.iter().filter(|op| op.opcode.effect() == Effect::Guard);
        self.guards.extend(guards.filter_map(|op| op.exit.as_ref()).map(|exit| exit.id));
        Some(())
    }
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
        if unit.ops.get(at + 1).is_some_and(|next| next.opcode.follows_its_op()) {
            continue;
        }
        let op = &mut unit.ops[at];
        op.opcode = match op.opcode {
            IntAddOvf => IntAdd,
            IntSubOvf => IntSub,
            IntMulOvf => IntMul,
            CallMayForce | CallReleaseGil => Call,
            other => other,
        };
    }
}

/// Makes an entry list just the values that are live there now.
fn mend_osr(case: &mut Case, index: usize, units: &FxHashMap<Entry, usize>) -> Option<LoopId> {
    let Step::Osr(mut entry) = case.steps[index].clone() else { return None };
    let (_, unit) = case.steps[*units.get(&entry.source)?].unit()?;
    let live = entrance::values_at(unit, entry.block).ok()?;
    let mut unlisted: FxHashSet<Value> = live.iter().copied().collect();
    let is_dead: Vec<bool> = entry.inputs().map(|input| !unlisted.contains(&input)).collect();
    if is_dead.contains(&true) {
        drop_loop_arguments(case, entry.id, |at| is_dead.get(at) == Some(&true));
    }
    entry.values.retain(|(value, _)| unlisted.remove(value));
    let added = live.into_iter().filter(|value| unlisted.contains(value));
    entry.values.extend(added.map(|value| (value, Some(zero(value.ty())))));
    let id = entry.id;
    case.steps[index] = Step::Osr(entry);
    Some(id)
}
