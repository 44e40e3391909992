//! Evidence from the simulated run: the first op at which it parts from the interpreter, and the
//! optimization that it needs to do so.

use std::ops::ControlFlow;

use sidexit_backend::inspect::{Inspected, Purpose};
use sidexit_backend::mir::Role;
use sidexit_backend::simulate::Stop;
use sidexit_ir::case::Case;
use sidexit_ir::{Const, Effect, Op, Opcode, Optimization, Type, Value};

use super::simulation::{Parting, Simulated, Visit};
use super::transformation::Reading;
use super::units::OpAt;
use super::{Blame, Investigator, Lead, MAX_TRACE, MAX_WINDOWS, Stage};
use crate::witness::interpreter::{Mark, Observer, Position, Val};

const MOST_EVENTS: usize = MAX_WINDOWS * MAX_TRACE;

/// The run was not followed to the place where it goes wrong.
struct TooLong;

/// An op whose selected code is wrong, and how.
#[derive(Debug)]
struct Culprit {
    at: OpAt,
    remark: String,
}

/// Something that both the interpreter and the selected code do.
enum Event {
    Defines(Position, Value, Val),
    ReachesGuard(Position),
}

#[derive(Default)]
struct Events(Vec<Event>);

impl Observer for Events {
    fn op(&mut self, at: Position, op: &Op, values: &[Val]) {
        if self.0.len() < MOST_EVENTS && op.opcode.effect() != Effect::Guard {
            self.0.extend(op.defs().map(|value| Event::Defines(at, value, values[value.index()])));
        }
    }

    fn guard(&mut self, at: Position, _: &Op, _: &[Val], passes: bool) -> bool {
        if self.0.len() < MOST_EVENTS {
            self.0.push(Event::ReachesGuard(at));
        }
        passes
    }
}

/// The interpreter's events that the selected code is yet to match. Ops that were folded or dropped
/// have no code, so their events are passed over.
struct Pending {
    events: std::vec::IntoIter<Event>,
    /// The last guard that both have reached.
    last_guard: Option<OpAt>,
}

impl Pending {
    /// What the op at `at` gives for `value`, unless a guard comes first.
    fn value(&mut self, at: Position, value: Value) -> Option<Val> {
        loop {
            match self.events.next()? {
                Event::Defines(op, own, val) if op == at && own == value => return Some(val),
                Event::Defines(..) => {}
                Event::ReachesGuard(_) => return None,
            }
        }
    }

    fn next_guard(&mut self) -> Option<Position> {
        self.events.find_map(|event| match event {
            Event::ReachesGuard(at) => Some(at),
            Event::Defines(..) => None,
        })
    }
}

/// An IR value that the selected code has just given.
struct Definition {
    op: usize,
    value: Value,
    bits: u64,
}

impl Investigator {
    /// Names the bug by the optimization that it needs, or else by the op that it hits.
    pub(super) fn wrong_selection(&mut self, case: &Case, simulated: &Simulated) -> Option<Lead> {
        let parting = simulated.parting.as_ref()?;
        let mut found = self.first_wrong_op(case, simulated);
        let needed = self.needed_optimization(case);
        if needed.is_none() {
            // An op that is folded into its user has no value to compare until nothing is folded.
            let mut plain = case.clone();
            plain.settings.options.disabled = Optimization::ALL.into();
            let unfolded = self.simulate(&plain);
            if let Ok(Some(culprit)) = self.first_wrong_op(&plain, &unfolded) {
                found = Ok(Some(culprit));
            }
        }
        self.simulate(case);
        if found.is_err() && needed.is_none() {
            let evidence = "the selected code is wrong, late in a run that is too long to follow";
            let blame = Blame::tentative(Stage::Select, evidence);
            return Some(Lead { blame, op: None, remark: parting.to_string(), pc: None });
        }

        let culprit = found.unwrap_or(None);
        let op = culprit.as_ref().map(|culprit| culprit.at);
        let opcode = op.map(|at| self.units[at.unit].unit.ops[at.op].opcode);
        let what = match (parting, needed, opcode) {
            (Parting::Stops(Stop::FlagsNotKept), ..) => "reads flags that it does not keep".into(),
            (_, Some(needed), _) => format!("is wrong, and right without {}", needed.name()),
            (.., Some(opcode)) if opcode.effect() == Effect::Call => "is wrong at a call".into(),
            (.., Some(opcode)) => format!("is wrong at {}", opcode.name()),
            (.., None) => "has the right values and the wrong effects".into(),
        };
        let remark = culprit.map_or_else(|| parting.to_string(), |culprit| culprit.remark);
        Some(Lead { op, remark, ..Lead::new(Stage::Select, format!("the selected code {what}")) })
    }

    /// The first optimization without which the selected code is right.
    fn needed_optimization(&mut self, case: &Case) -> Option<Optimization> {
        let options = &case.settings.options;
        let mut enabled = Optimization::ALL.iter().copied().filter(|&one| options.enables(one));
        enabled.find(|&optimization| {
            let mut without = case.clone();
            without.settings.options.disabled.push(optimization);
            self.simulate(&without).parting.is_none()
        })
    }

    /// The first op whose code gives another value or takes another way than the interpreter.
    fn first_wrong_op(
        &mut self,
        case: &Case,
        simulated: &Simulated,
    ) -> Result<Option<Culprit>, TooLong> {
        let Some(parting) = &simulated.parting else { return Ok(None) };
        let mut case = case.clone();
        case.steps.truncate(simulated.step + 1);
        let mut events = Events::default();
        self.interpret(&case, Reading::Transformed, self.harness.config.max_steps, &mut events);
        let is_cut_short = events.0.len() >= MOST_EVENTS;
        let mut pending = Pending { events: events.0.into_iter(), last_guard: None };

        let mut later: Option<Simulated> = None;
        let mut last = None;
        for number in 1..=MAX_WINDOWS {
            let window = later.as_ref().unwrap_or(simulated);
            let parted =
                window.visits.iter().try_for_each(|visit| self.follow(visit, &mut pending));
            if is_cut_short && pending.events.len() == 0 {
                break;
            }
            if let ControlFlow::Break(culprit) = parted {
                return Ok(culprit);
            }
            last = window.visits.last().cloned().or(last);
            if !window.is_cut_short() {
                return Ok(last.and_then(|last| self.wrong_ending(&last, parting, &mut pending)));
            }
            later = Some(self.simulate_from(&case, number * MAX_TRACE));
        }
        Err(TooLong)
    }

    /// Matches one visit with the interpreter's events, and breaks if they part.
    fn follow(&self, visit: &Visit, pending: &mut Pending) -> ControlFlow<Option<Culprit>> {
        let unit = &self.units[visit.unit];
        let step = self.sources[visit.unit].step;
        for Definition { op, value, bits } in definitions(unit, visit) {
            let Some(wanted) = pending.value(Position { step, op }, value) else {
                return ControlFlow::Break(pending.last_guard.map(wrong_way));
            };
            let seen = Const { ty: value.ty(), bits };
            if !is_right(wanted, seen) {
                let remark = format!(
                    "{} is {seen} in the selected code, and {} in the interpreter",
                    unit.unit.value_name(value),
                    describe(wanted, value.ty()),
                );
                let at = OpAt { unit: visit.unit, op };
                return ControlFlow::Break(Some(Culprit { at, remark }));
            }
        }
        if matches!(unit.purpose(visit.inst), Purpose::Guard | Purpose::Invalidation) {
            let op = unit.origin(visit.inst);
            if pending.next_guard() != Some(Position { step, op }) {
                return ControlFlow::Break(pending.last_guard.map(wrong_way));
            }
            pending.last_guard = Some(OpAt { unit: visit.unit, op });
        }
        ControlFlow::Continue(())
    }

    /// The culprit of a run that is right up to its `last` visit.
    fn wrong_ending(
        &self,
        last: &Visit,
        parting: &Parting,
        pending: &mut Pending,
    ) -> Option<Culprit> {
        let unit = &self.units[last.unit];
        let op = unit.origin(last.inst);
        if unit.unit.ops[op].opcode.exits() {
            pending.next_guard().and(pending.last_guard).map(wrong_way)
        } else {
            Some(Culprit { at: OpAt { unit: last.unit, op }, remark: parting.to_string() })
        }
    }
}

fn wrong_way(guard: OpAt) -> Culprit {
    let remark = "the selected code and the interpreter go different ways after it".into();
    Culprit { at: guard, remark }
}

/// The values that are new at `visit`: its block's parameters, or the last instruction's result.
fn definitions(unit: &Inspected, visit: &Visit) -> Vec<Definition> {
    if unit.purpose(visit.inst) != Purpose::StartsBlock {
        return last_result(unit, visit).into_iter().collect();
    }
    let op = unit.origin(visit.inst);
    let params = unit.code.operands_of(visit.inst).iter().zip(&visit.operands);
    params
        .filter_map(|(param, &bits)| {
            Some(Definition { op, value: unit.value_of(visit.inst, param.vreg)?, bits })
        })
        .collect()
}

fn last_result(unit: &Inspected, visit: &Visit) -> Option<Definition> {
    let inst = visit.inst.checked_sub(1)?;
    let result = unit.code.operands_of(inst).iter().find(|operand| operand.role == Role::Def)?;
    let value = unit.value_of(inst, result.vreg)?;
    let op = unit.origin(inst);
    let opcode = unit.unit.ops[op].opcode;
    // A guard's result has no event, and a block's parameters were compared as it started.
    if opcode.effect() == Effect::Guard || opcode == Opcode::Block {
        return None;
    }
    Some(Definition { op, value, bits: visit.previous_result? })
}

fn is_right(wanted: Val, seen: Const) -> bool {
    match wanted.mark {
        Mark::MadeNan => seen.is_nan(),
        Mark::Object | Mark::Token => seen.bits != 0,
        _ => wanted.bits == seen.bits,
    }
}

fn describe(value: Val, ty: Type) -> String {
    if ty == Type::Ref && value.mark != Mark::Plain {
        "an object".into()
    } else {
        Const::new(ty, value.bits).to_string()
    }
}
