//! Small edits of one op or one run. They go by the op table and by what the subject supports, and
//! may leave the case invalid.
//!
//! None moves an op that comes before its place, so several can be made from the last place to the
//! first.

use sidexit_ir::case::{Answer, Case, Data, Helper, Step};
use sidexit_ir::{
    Const, Descr, Effect, GlobalId, Item, Literal, Op, Opcode, Operand, Place, Rule, Signature,
    StructId, Takes, Type, Unit,
};

use super::fail_args;
use super::scope::{Scope, gap_from, struct_count, unit_at};
use crate::generate::{Choices, opposite};
use crate::subject::Support;
use crate::witness::interpreter::Position;

/// The most ops that one [`Edit::Compute`] adds. Later ones take up the types that earlier ones
/// gave.
const MAX_NEW_OPS: usize = 4;
/// How many opcodes are tried for each of those.
const OPCODE_DRAWS: usize = 20;

#[derive(Clone, Copy, Debug)]
pub(super) enum Edit {
    Constant,
    Opcode,
    Operand,
    /// Adds a promise, or takes one away.
    Promise,
    FlipGuard,
    FailArgs,
    Spill,
    Call,
    /// Adds a few pure ops on the values in scope.
    Compute,
    PermuteJump,
}

impl Edit {
    /// Each as often as it should be drawn.
    #[rustfmt::skip]
    pub const TICKETS: &[Edit] = {
        use Edit::*;
        &[
            Constant, Constant, Constant, Opcode, Opcode, Operand, Operand, Promise, FlipGuard,
            FailArgs, FailArgs, Spill, Call, Compute, Compute, PermuteJump,
        ]
    };

    pub fn suits(self, op: &Op, support: &Support) -> bool {
        let info = op.opcode.info();
        match self {
            Edit::Constant => numbers(op).next().is_some(),
            Edit::Opcode => {
                use Effect::{Call, Guard, Overflow, Pure};
                matches!(info.effect, Pure | Overflow | Guard | Call) || info.rule == Rule::Atomic
            }
            Edit::Operand => free_operands(op).next().is_some(),
            Edit::Promise => !support.is_version_1() && !info.promises.is_empty(),
            Edit::FlipGuard => {
                op.exit.is_some() && (opposite(op.opcode).is_some() || op.descr != Descr::None)
            }
            Edit::FailArgs => op.exit.is_some(),
            Edit::Spill => support.has(Opcode::ForceSpill),
            Edit::Call => support.has(Opcode::Call),
            Edit::Compute => true,
            Edit::PermuteJump => {
                op.opcode == Opcode::Jump || op.edges().iter().any(|edge| edge.args.len() > 1)
            }
        }
    }
}

/// Whether a place takes only certain constants.
fn is_constrained(place: &Place) -> bool {
    matches!(place, Place::ByteCount | Place::Scale)
}

/// The positions of the arguments that any operand of the same type could fill.
fn free_operands(op: &Op) -> impl Iterator<Item = usize> + Clone {
    let count = if op.opcode.effect() == Effect::Header { 0 } else { op.args.len() };
    (0..count).filter(|&at| {
        !op.opcode.info().args.get(at).is_some_and(is_constrained)
            && !matches!(op.args[at], Operand::Global(_, Type::I64))
    })
}

/// The free operands that are constant numbers, with their positions.
fn numbers(op: &Op) -> impl Iterator<Item = (usize, Literal)> + Clone {
    let constants = free_operands(op).filter_map(|at| Some((at, op.args[at].literal()?)));
    constants.filter(|(_, constant)| constant.ty() != Type::Ref)
}

/// A boundary value, or a neighbour of the old one, which is likelier to get past the guards.
fn vary(choose: &mut Choices<'_, '_>, old: Literal) -> Operand {
    if choose.below(4) > 0 {
        return choose.literal(old.ty()).into();
    }
    let lane = choose.below(old.ty().lanes() as usize) as u32;
    let neighbour = old.lane(lane).wrapping_add_signed(choose.pick(&[-2, -1, 1, 2]));
    old.with_lane(lane, neighbour).into()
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
        let old = *inputs[which];
        if old.ty() == Type::Ref {
            *inputs[which] = vary_reference(choose, old, &objects);
        } else if let Some(number) = old.literal() {
            *inputs[which] = vary(choose, number);
        }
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

pub(super) struct Editor<'e, 'a, 'b> {
    pub choose: &'e mut Choices<'a, 'b>,
    pub support: &'e Support,
    /// The types that an edit may bring in.
    pub palette: &'e [Type],
}

/// Each edit gives `None` if it found nothing to change.
impl Editor<'_, '_, '_> {
    pub fn apply(&mut self, edit: Edit, case: &mut Case, at: Position) -> Option<()> {
        let structs = struct_count(case);
        let unit = unit_at(case, at.step);
        let gap = Position { op: gap_from(unit, at.op), ..at };
        let op = &mut unit.ops[at.op];
        match edit {
            Edit::Constant => self.change_constant(op),
            Edit::Opcode => self.swap_opcode(op),
            Edit::Operand => self.swap_operand(unit, at.op),
            Edit::Promise => self.toggle_promise(op),
            Edit::FlipGuard => self.flip_guard(op, structs),
            Edit::FailArgs => self.change_fail_args(case, at),
            Edit::Spill => self.spill(unit, gap.op),
            Edit::Call => self.add_call(case, gap),
            Edit::Compute => self.add_ops(case, gap),
            Edit::PermuteJump => self.permute_jump(op),
        }
    }

    fn change_constant(&mut self, op: &mut Op) -> Option<()> {
        let (at, old) = self.choose.among(numbers(op))?;
        op.args[at] = vary(self.choose, old);
        Some(())
    }

    /// Takes another op with the same types, or another convention for a call.
    fn swap_opcode(&mut self, op: &mut Op) -> Option<()> {
        if let Descr::Call { abi, .. } = &mut op.descr {
            *abi = *self
                .choose
                .among(self.support.conventions.iter().filter(|other| *other != abi))?;
            return Some(());
        }
        let old = op.signature();
        let role = |opcode: Opcode| (opcode.info().takes, opcode.effect(), opcode.follows_its_op());
        let mut alike = Vec::new();
        for &opcode in Opcode::ALL {
            let signature = Signature::new(opcode, old.operands(), old.result);
            if opcode != op.opcode
                && role(opcode) == role(op.opcode)
                && !opcode.info().args.iter().any(is_constrained)
                && signature.is_valid()
                && let Some(required) = self.support.requires(signature)
            {
                alike.push((opcode, required));
            }
        }
        let (opcode, required) = self.choose.among(alike.into_iter())?;
        op.opcode = opcode;
        op.promises = required;
        Some(())
    }

    fn swap_operand(&mut self, unit: &mut Unit, at: usize) -> Option<()> {
        let scope = Scope::before(unit, at);
        let op = &mut unit.ops[at];
        let which = self.choose.among(free_operands(op))?;
        op.args[which] = scope.operand(self.choose, op.args[which].ty());
        Some(())
    }

    fn toggle_promise(&mut self, op: &mut Op) -> Option<()> {
        let required = self.support.requires(op.signature())?;
        let promise = self.choose.among(op.opcode.info().promises.without(required).iter())?;
        if op.promises.contains(promise) {
            op.promises = op.promises.without(promise);
        } else {
            op.promises |= promise;
        }
        Some(())
    }

    fn flip_guard(&mut self, guard: &mut Op, structs: usize) -> Option<()> {
        match &mut guard.descr {
            Descr::Struct(class) => *class = StructId(self.choose.below(structs) as u32),
            _ => guard.opcode = opposite(guard.opcode)?,
        }
        Some(())
    }

    fn change_fail_args(&mut self, case: &mut Case, at: Position) -> Option<()> {
        let choose = &mut *self.choose;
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
                    let arg = scope.any(choose, self.palette);
                    fail_args::insert(choose, case, at, place, Some(arg));
                }
            }
        }
        Some(())
    }

    fn spill(&mut self, unit: &mut Unit, at: usize) -> Option<()> {
        let scope = Scope::before(unit, at);
        for _ in 0..self.choose.between(1, 3) {
            let ty = self.choose.among(scope.0.iter())?.ty();
            let spilled = scope.operand(self.choose, ty);
            unit.ops.insert(at, Op::new(Opcode::ForceSpill, None, &[spilled], Descr::None));
        }
        Some(())
    }

    fn add_call(&mut self, case: &mut Case, at: Position) -> Option<()> {
        let choose = &mut *self.choose;
        let unit = unit_at(case, at.step);
        let abi = *choose.among(self.support.conventions.iter())?;
        if choose.chance(40) {
            let descr = Descr::Call { abi, ret: None };
            unit.ops
                .insert(at.op, Op::new(Opcode::Call, None, &[Helper::Collect.operand()], descr));
            return Some(());
        }
        // Nothing wide is passed or returned.
        let types = &self.support.types;
        let mut scope = Scope::before(unit, at.op);
        scope.0.retain(|value| !value.ty().is_wide());
        let mut args = vec![Helper::Weigh.operand()];
        let most = choose.pick(&[3, 9, 20]);
        args.extend((0..choose.between(0, most)).map(|_| scope.any(choose, types)));
        let result = unit.new_value(*choose.among(types.iter().filter(|&&ty| ty != Type::Ref))?);
        let item = choose.pick(&Item::ALL);
        let ret = (item.is_narrow() && result.ty() == Type::I64).then_some(item);
        unit.ops
            .insert(at.op, Op::new(Opcode::Call, Some(result), &args, Descr::Call { abi, ret }));
        fail_args::keep_alive(choose, case, Position { op: at.op + 1, ..at }, result);
        Some(())
    }

    fn add_ops(&mut self, case: &mut Case, mut at: Position) -> Option<()> {
        let mut scope = Scope::before(unit_at(case, at.step), at.op);
        for _ in 0..self.choose.between(1, MAX_NEW_OPS) {
            let unit = unit_at(case, at.step);
            let Some(op) = self.draw_op(unit, &scope) else { continue };
            let result = op.result?;
            unit.ops.insert(at.op, op);
            at.op += 1;
            scope.0.push(result);
            fail_args::keep_alive(self.choose, case, at, result);
        }
        Some(())
    }

    /// A pure op that takes the type of one of the latest values, and perhaps a new type besides.
    fn draw_op(&mut self, unit: &mut Unit, scope: &Scope) -> Option<Op> {
        let choose = &mut *self.choose;
        let known = choose.among(scope.0.iter().rev().take(4))?.ty();
        let new = choose.pick(self.palette);
        let types = [known, known.lane(), new, Type::I64];
        let (signature, required) = (0..OPCODE_DRAWS).find_map(|_| {
            let opcode = choose.pick(Opcode::ALL);
            if opcode.effect() != Effect::Pure || opcode.info().args.iter().any(is_constrained) {
                return None;
            }
            let signatures = self.support.signatures(opcode, &types).into_iter();
            choose.among(signatures.filter(|(signature, _)| signature.operands().contains(&known)))
        })?;
        let operands = signature.operands();
        let args: Vec<Operand> = operands.iter().map(|&ty| scope.operand(choose, ty)).collect();
        let result = unit.new_value(signature.result?);
        let mut descr = Descr::None;
        if signature.opcode.info().takes == Takes::Positions {
            let lanes = operands[0].lanes() as usize;
            descr = Descr::Positions(choose.shuffle_positions(lanes, result.ty().lanes() as usize));
        }
        Some(Op::new(signature.opcode, Some(result), &args, descr).assuming(required))
    }

    fn permute_jump(&mut self, op: &mut Op) -> Option<()> {
        let choose = &mut *self.choose;
        let args: &mut [Operand] = match choose.among(0..op.edges().len()) {
            Some(edge) => &mut op.edges_mut()[edge].args,
            None => &mut op.args,
        };
        for _ in 0..choose.between(1, 4) {
            let from = choose.among(0..args.len())?;
            let alike =
                (0..args.len()).filter(|&to| to != from && args[to].ty() == args[from].ty());
            match choose.among(alike) {
                Some(to) if choose.chance(20) => args[to] = args[from],
                Some(to) => args.swap(from, to),
                None => {}
            }
        }
        Some(())
    }
}
