//! Small edits of one op or one run. They go by the op table, and may leave the case invalid.
//!
//! None moves an op that comes before its place, so several can be made from the last place to the
//! first.

use sidexit_ir::case::{Answer, Case, Data, Helper, Step};
use sidexit_ir::{
    Abi, Const, Descr, Effect, GlobalId, Item, Op, Opcode, Operand, Place, StructId, Type, Unit,
};

use super::fail_args;
use super::scope::{Scope, gap_from, struct_count, unit_at};
use crate::generate::{Choices, opposite};
use crate::witness::interpreter::Position;

#[derive(Clone, Copy, Debug)]
pub(super) enum Edit {
    Constant,
    Opcode,
    Operand,
    FlipGuard,
    FailArgs,
    Spill,
    Call,
    PermuteJump,
}

impl Edit {
    /// Each as often as it should be drawn.
    pub const TICKETS: &[Edit] = {
        use Edit::*;
        &[
            Constant,
            Constant,
            Constant,
            Opcode,
            Opcode,
            Operand,
            Operand,
            FlipGuard,
            FailArgs,
            FailArgs,
            Spill,
            Call,
            PermuteJump,
        ]
    };

    pub fn suits(self, op: &Op) -> bool {
        match self {
            Edit::Constant => free_operands(op)
                .any(|at| op.args[at].constant().is_some_and(|c| c.ty != Type::Ref)),
            Edit::Opcode => {
                matches!(
                    op.opcode.effect(),
                    Effect::Pure | Effect::Overflow | Effect::Guard | Effect::Call
                )
            }
            Edit::Operand => free_operands(op).next().is_some(),
            Edit::FlipGuard => {
                op.exit.is_some() && (opposite(op.opcode).is_some() || op.descr != Descr::None)
            }
            Edit::FailArgs => op.exit.is_some(),
            Edit::Spill | Edit::Call => true,
            Edit::PermuteJump => {
                op.opcode == Opcode::Jump || op.edges().iter().any(|edge| edge.args.len() > 1)
            }
        }
    }

    /// Gives `None` if it found nothing to change.
    pub fn apply(self, choose: &mut Choices<'_, '_>, case: &mut Case, at: Position) -> Option<()> {
        let structs = struct_count(case);
        let unit = unit_at(case, at.step);
        match self {
            Edit::Constant => change_constant(choose, &mut unit.ops[at.op]),
            Edit::Opcode => swap_opcode(choose, &mut unit.ops[at.op]),
            Edit::Operand => swap_operand(choose, unit, at.op),
            Edit::FlipGuard => flip_guard(choose, &mut unit.ops[at.op], structs),
            Edit::FailArgs => change_fail_args(choose, case, at),
            Edit::Spill => spill(choose, unit, gap_from(unit, at.op)),
            Edit::Call => {
                let op = gap_from(unit, at.op);
                add_call(choose, case, Position { op, ..at })
            }
            Edit::PermuteJump => permute_jump(choose, &mut unit.ops[at.op]),
        }
    }
}

/// The positions of the arguments that any operand of the same type could fill.
fn free_operands(op: &Op) -> impl Iterator<Item = usize> + Clone {
    let count = if op.opcode.effect() == Effect::Header { 0 } else { op.args.len() };
    (0..count).filter(|&at| {
        !matches!(op.opcode.info().args.get(at), Some(Place::ByteCount | Place::Scale))
            && !matches!(op.args[at], Operand::Global(_, Type::I64))
    })
}

/// A boundary value, or a neighbour of the old one, which is likelier to get past the guards.
fn vary(choose: &mut Choices<'_, '_>, old: Const) -> Operand {
    match choose.below(4) {
        0 if old.ty != Type::Ref => {
            Const::new(old.ty, old.bits.wrapping_add_signed(choose.pick(&[-2, -1, 1, 2])))
        }
        _ => choose.constant(old.ty),
    }
    .into()
}

/// Varies what runs pass, what OSR entries fix and what functions answer.
pub(super) fn vary_inputs(choose: &mut Choices<'_, '_>, case: &mut Case) -> Option<()> {
    let mut objects = Vec::new();
    let mut inputs: Vec<&mut Operand> = Vec::new();
    for step in &mut case.steps {
        match step {
            Step::Data { id, data, .. } if data.ty() == Type::Ref => objects.push((*id, *data)),
            Step::Run(run) => inputs.extend(&mut run.args),
            Step::Answers { answers, .. } => {
                for answer in answers {
                    if let Answer::Give(value) = answer {
                        inputs.push(value);
                    }
                }
            }
            Step::Osr(osr) => {
                inputs.extend(osr.values.iter_mut().filter_map(|(_, fixed)| fixed.as_mut()));
            }
            _ => {}
        }
    }
    for _ in 0..choose.between(1, 3) {
        let which = choose.among(0..inputs.len())?;
        *inputs[which] = match *inputs[which] {
            old if old.ty() == Type::Ref => vary_reference(choose, old, &objects),
            Operand::Const(old) => vary(choose, old),
            address => address,
        };
    }
    Some(())
}

/// A fixed object of the same kind as `old`, or now and then null.
fn vary_reference(
    choose: &mut Choices<'_, '_>,
    old: Operand,
    objects: &[(GlobalId, Data)],
) -> Operand {
    let own = objects.iter().find(|&&(id, _)| old == Operand::Global(id, Type::Ref));
    let alike = objects.iter().filter(|(_, data)| own.is_none_or(|(_, kind)| kind == data));
    match choose.among(alike) {
        Some(&(id, _)) if !choose.chance(15) => Operand::Global(id, Type::Ref),
        _ => Const::NULL.into(),
    }
}

fn change_constant(choose: &mut Choices<'_, '_>, op: &mut Op) -> Option<()> {
    let (at, old) =
        choose.among(free_operands(op).filter_map(|at| Some((at, op.args[at].constant()?))))?;
    op.args[at] = vary(choose, old);
    Some(())
}

fn swap_opcode(choose: &mut Choices<'_, '_>, op: &mut Op) -> Option<()> {
    if let Descr::Call { abi, .. } = &mut op.descr {
        *abi = choose.among(Abi::ALL.into_iter().filter(|other| other != abi))?;
        return Some(());
    }
    let signature = |opcode: Opcode| {
        let info = opcode.info();
        (info.args, info.result, info.takes, info.effect, opcode.follows_its_op())
    };
    let alike = Opcode::VERSION_1
        .iter()
        .filter(|&&other| other != op.opcode && signature(other) == signature(op.opcode));
    op.opcode = *choose.among(alike)?;
    Some(())
}

fn swap_operand(choose: &mut Choices<'_, '_>, unit: &mut Unit, at: usize) -> Option<()> {
    let scope = Scope::before(unit, at);
    let op = &mut unit.ops[at];
    let which = choose.among(free_operands(op))?;
    op.args[which] = scope.operand(choose, op.args[which].ty());
    Some(())
}

fn flip_guard(choose: &mut Choices<'_, '_>, guard: &mut Op, structs: usize) -> Option<()> {
    match &mut guard.descr {
        Descr::Struct(class) => *class = StructId(choose.below(structs) as u32),
        _ => guard.opcode = opposite(guard.opcode)?,
    }
    Some(())
}

fn change_fail_args(choose: &mut Choices<'_, '_>, case: &mut Case, at: Position) -> Option<()> {
    let scope = Scope::before(unit_at(case, at.step), at.op);
    for _ in 0..choose.pick(&[1, 2, 4, 12]) {
        let op = &mut unit_at(case, at.step).ops[at.op];
        let takes_holes = op.opcode != Opcode::Finish;
        let args = &mut op.exit.as_mut()?.args;
        let place = choose.below(args.len() + 1);
        match (choose.below(5), args.get_mut(place)) {
            (0, Some(Some(arg))) => *arg = scope.operand(choose, arg.ty()),
            (1, _) if takes_holes => fail_args::insert(choose, case, at, place, None),
            _ => {
                let arg = scope.any(choose);
                fail_args::insert(choose, case, at, place, Some(arg));
            }
        }
    }
    Some(())
}

fn spill(choose: &mut Choices<'_, '_>, unit: &mut Unit, at: usize) -> Option<()> {
    let scope = Scope::before(unit, at);
    for _ in 0..choose.between(1, 3) {
        let ty = choose.among(scope.0.iter())?.ty();
        let spilled = scope.operand(choose, ty);
        unit.ops.insert(at, Op::new(Opcode::ForceSpill, None, &[spilled], Descr::None));
    }
    Some(())
}

fn add_call(choose: &mut Choices<'_, '_>, case: &mut Case, at: Position) -> Option<()> {
    let unit = unit_at(case, at.step);
    let abi = choose.pick(&Abi::ALL);
    if choose.chance(40) {
        let descr = Descr::Call { abi, ret: None };
        unit.ops.insert(at.op, Op::new(Opcode::Call, None, &[Helper::Collect.operand()], descr));
        return Some(());
    }
    let scope = Scope::before(unit, at.op);
    let mut args = vec![Helper::Weigh.operand()];
    let most = choose.pick(&[3, 9, 20]);
    args.extend((0..choose.between(0, most)).map(|_| scope.any(choose)));
    let result = unit.new_value(choose.among(Type::ALL.into_iter().filter(|&ty| ty != Type::Ref))?);
    let ret =
        Some(choose.pick(&Item::ALL)).filter(|item| item.is_narrow() && result.ty() == Type::I64);
    unit.ops.insert(at.op, Op::new(Opcode::Call, Some(result), &args, Descr::Call { abi, ret }));
    fail_args::keep_alive(choose, case, Position { op: at.op + 1, ..at }, result);
    Some(())
}

fn permute_jump(choose: &mut Choices<'_, '_>, op: &mut Op) -> Option<()> {
    let edge = choose.among(0..op.edges().len());
    let args: &mut [Operand] =
        if let Some(edge) = edge { &mut op.edges_mut()[edge].args } else { &mut op.args };
    for _ in 0..choose.between(1, 4) {
        let from = choose.among(0..args.len())?;
        let alike = (0..args.len()).filter(|&to| to != from && args[to].ty() == args[from].ty());
        match choose.among(alike) {
            Some(to) if choose.chance(20) => args[to] = args[from],
            Some(to) => args.swap(from, to),
            None => {}
        }
    }
    Some(())
}
