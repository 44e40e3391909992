//! Copies a run of ops from one case into another.
//!
//! A value from above the run becomes one that is in scope at the new place. The donor's heap stays
//! behind, so an access gets a new object or buffer, a masked index and a copy of its struct, and a
//! call goes to `@weigh`. An op that cannot be made safe in this way is left out.

use rustc_hash::FxHashMap;
use sidexit_ir::case::{Case, Data, Helper, Step};
use sidexit_ir::{
    Class, Descr, Effect, ExitId, GlobalId, Line, Op, Opcode, Operand, Place, Rule, StructId,
    Takes, Type, Unit, Value,
};

use super::fail_args::keep_alive;
use super::scope::{
    Scope, declared_global, gap_from, is_indexed, rest_of_block, struct_count, unit_at,
};
use crate::generate::Choices;
use crate::reduce::unused_exit;
use crate::subject::Support;
use crate::witness::interpreter::Position;

/// The length of every array and string that a splice makes. A power of two.
const LEN: i64 = 8;
/// The size of the buffer, which holds the widest value at any masked offset.
const BUFFER_BYTES: u64 = 40;
const MAX_KEPT_ALIVE: usize = 8;

/// Where a splice has gone. The guards from `first_exit` on are its own, and are yet to be fitted
/// to the runs.
pub(super) struct Spliced {
    pub step: usize,
    pub first_exit: ExitId,
}

struct Splicer<'s, 'a, 'b> {
    choose: &'s mut Choices<'a, 'b>,
    support: &'s Support,
    donor: &'s Case,
    unit: &'s mut Unit,
    scope: Scope,
    ops: Vec<Op>,
    /// What the donor's values and structs have become.
    values: FxHashMap<Value, Operand>,
    structs: FxHashMap<StructId, StructId>,
    objects: FxHashMap<Operand, Class>,
    /// They go behind the host's structs.
    declarations: Vec<Step>,
    host_structs: usize,
    buffer: GlobalId,
    next_exit: ExitId,
}

pub(super) fn splice(
    choose: &mut Choices<'_, '_>,
    support: &Support,
    case: &mut Case,
    at: Position,
    donor: &Case,
) -> Option<Spliced> {
    let source = draw_ops(choose, donor)?;
    let host_structs = struct_count(case);
    let globals = case.steps.iter().filter_map(declared_global).map(|id| id.0 + 1);
    let buffer = GlobalId(globals.max().unwrap_or(Helper::FIRST_DATA_GLOBAL));
    let first_exit = unused_exit(case);
    let unit = unit_at(case, at.step);
    let start = gap_from(unit, at.op);
    let mut splicer = Splicer {
        scope: Scope::before(unit, start),
        choose,
        support,
        donor,
        unit,
        ops: Vec::new(),
        values: FxHashMap::default(),
        structs: FxHashMap::default(),
        objects: FxHashMap::default(),
        declarations: Vec::new(),
        host_structs,
        buffer,
        next_exit: first_exit,
    };
    for group in source.chunk_by(|_, next| next.opcode.follows_its_op()) {
        for op in group {
            // A guard that follows its op is left out with it.
            if splicer.copy(op).is_none() {
                break;
            }
        }
    }
    let Splicer { ops, mut declarations, .. } = splicer;
    if ops.is_empty() {
        return None;
    }
    if ops.iter().any(|op| op.args.first() == Some(&Operand::Global(buffer, Type::I64))) {
        let data = Data::Buffer(BUFFER_BYTES);
        declarations.push(Step::Data { id: buffer, data, line: Line::default() });
    }

    let results: Vec<Value> =
        ops.iter().rev().filter_map(|op| op.result).take(MAX_KEPT_ALIVE).collect();
    let end = Position { op: start + ops.len(), ..at };
    unit_at(case, at.step).ops.splice(start..start, ops);
    observe(choose, support, case, end, &results);
    let step = at.step + declarations.len();
    case.steps.splice(host_structs..host_structs, declarations);
    Some(Spliced { step, first_exit })
}

/// Some ops of one block, with no pair parted.
fn draw_ops<'c>(choose: &mut Choices<'_, '_>, donor: &'c Case) -> Option<&'c [Op]> {
    // Long stretches of stores only set the scene, so a unit with guards is preferred.
    let units: Vec<&Unit> = donor.units().map(|(_, unit)| unit).collect();
    let drawn = [choose.among(units.iter())?, choose.among(units.iter())?];
    let unit = drawn
        .into_iter()
        .max_by_key(|unit| unit.ops.iter().filter(|op| op.exit.is_some()).count())?;
    let start = gap_from(unit, choose.below(unit.ops.len() - 1));
    let ops = &unit.ops[rest_of_block(unit, start)];
    let mut len = ops.len().min(choose.pick(&[3, 6, 12, 30]));
    if ops.get(len).is_some_and(|next| next.opcode.follows_its_op()) {
        len += 1;
    }
    Some(&ops[..len])
}

/// Puts `results` in later fail args. Those may never be taken, so often a call logs them too.
fn observe(
    choose: &mut Choices<'_, '_>,
    support: &Support,
    case: &mut Case,
    from: Position,
    results: &[Value],
) {
    let mut has_exit = true;
    for &result in results {
        has_exit &= keep_alive(choose, case, from, result).is_some();
    }
    let unit = unit_at(case, from.step);
    let gaps = rest_of_block(unit, from.op).filter(|&at| !unit.ops[at].opcode.follows_its_op());
    if support.has(Opcode::Call) && (!has_exit || choose.chance(50)) {
        let at = choose.among(gaps).unwrap_or(from.op);
        let mut args = vec![Helper::Weigh.operand()];
        let passable = results.iter().filter(|result| !result.ty().is_wide());
        args.extend(passable.copied().map(Operand::Value));
        let descr = Descr::Call { abi: choose.pick(&support.conventions), ret: None };
        unit.ops.insert(at, Op::new(Opcode::Call, None, &args, descr));
    }
}

/// The class of the object that `op` accesses or allocates.
fn class_of(op: &Op) -> Class {
    match (op.opcode.info().takes, &op.descr) {
        (Takes::Struct | Takes::Class, &Descr::Struct(id)) => Class::Struct(id),
        (Takes::Field, &Descr::Field(id, _)) if !is_indexed(op) => Class::Struct(id),
        _ => op.array_class(),
    }
}

impl Splicer<'_, '_, '_> {
    /// Gives `None` if the op is left out.
    fn copy(&mut self, source: &Op) -> Option<()> {
        let mut op = source.clone();
        let info = op.opcode.info();
        if info.effect == Effect::Terminator || (op.exit.is_some() && info.result.is_some()) {
            return None;
        }
        match &mut op.descr {
            Descr::Struct(id) | Descr::Field(id, _) => *id = self.copy_struct(*id),
            Descr::Loop(_) | Descr::Label(_) | Descr::Block(_) | Descr::Edges(_) => return None,
            _ => {}
        }
        op.for_each_use_mut(|operand| *operand = self.rewire(*operand));
        // The others held of the donor's values.
        op.promises = self.support.requires(op.signature())?;
        match (info.effect, info.takes) {
            (Effect::Call, _)
                if info.result == Some(Place::Word) && op.args[0].ty() == Type::Ref =>
            {
                return None;
            }
            (Effect::Call, _) => {
                let function = info.args.len() - 1;
                let collects = Helper::of(source.args[function]) == Some(Helper::Collect);
                op.args[function] =
                    if collects { Helper::Collect } else { Helper::Weigh }.operand();
                op.result.take_if(|result| result.ty() == Type::Ref);
            }
            (_, Takes::RawItem) if op.args[0].ty() == Type::Ref => return None,
            (_, Takes::RawItem) => {
                op.args[0] = Operand::Global(self.buffer, Type::I64);
                op.args[1] = self.masked(op.args[1], LEN - 1);
            }
            _ if info.rule == Rule::Atomic => {
                op.args[0] = Operand::Global(self.buffer, Type::I64);
                // Either offset is aligned for every width.
                op.args[1] = self.masked(op.args[1], 8);
            }
            (Effect::Allocate, _) => op.args.fill(LEN.into()),
            // Copies between strings, and ops on the pending exception.
            (Effect::Write, Takes::Nothing) if !is_indexed(&op) => return None,
            (Effect::Read | Effect::Write, _) | (_, Takes::Class | Takes::ArrayClass) => {
                self.give_object(&mut op, source)
            }
            _ => {}
        }
        if let Some(exit) = &mut op.exit {
            exit.id = self.next_exit;
            self.next_exit.0 += 1;
        }
        if let Some(old) = op.result {
            let new = self.unit.new_value(old.ty());
            op.result = Some(new);
            self.values.insert(old, new.into());
            if info.effect == Effect::Allocate {
                self.objects.insert(new.into(), class_of(&op));
            }
        }
        self.ops.push(op);
        Some(())
    }

    fn rewire(&mut self, operand: Operand) -> Operand {
        match operand {
            Operand::Const(_) | Operand::Wide(_) => operand,
            Operand::Global(_, ty) => self.scope.operand(self.choose, ty),
            Operand::Value(value) => *self
                .values
                .entry(value)
                .or_insert_with(|| self.scope.operand(self.choose, value.ty())),
        }
    }

    fn copy_struct(&mut self, id: StructId) -> StructId {
        if let Some(&copy) = self.structs.get(&id) {
            return copy;
        }
        let declared = self
            .donor
            .steps
            .iter()
            .filter(|step| matches!(step, Step::Struct { .. }))
            .nth(id.index());
        let mut declaration = declared.expect("the donor is valid").clone();
        if let Step::Struct { parent: Some(parent), .. } = &mut declaration {
            *parent = self.copy_struct(*parent);
        }
        let copy = StructId((self.host_structs + self.declarations.len()) as u32);
        self.declarations.push(declaration);
        self.structs.insert(id, copy);
        copy
    }

    /// Makes `op` access an object that this splice has made, within its bounds.
    fn give_object(&mut self, op: &mut Op, source: &Op) {
        let class = class_of(op);
        if self.objects.get(&op.args[0]) != Some(&class) {
            let (opcode, descr) = match class {
                Class::Struct(id) => (Opcode::New, Descr::Struct(id)),
                Class::Array(item) => (Opcode::NewArray, Descr::Item(item)),
                Class::Records(id) => (Opcode::NewArray, Descr::Struct(id)),
                Class::Str => (Opcode::Newstr, Descr::None),
                Class::Unicode => (Opcode::Newunicode, Descr::None),
            };
            op.args[0] =
                self.emit(opcode, Type::Ref, &[LEN.into()][..opcode.info().args.len()], descr);
            self.objects.insert(op.args[0], class);
            if let Some(old) = source.args[0].value() {
                self.values.insert(old, op.args[0]);
            }
        }
        if is_indexed(op) {
            op.args[1] = self.masked(op.args[1], LEN - 1);
        }
    }

    fn masked(&mut self, index: Operand, mask: i64) -> Operand {
        match index.constant() {
            Some(constant) => (constant.signed() & mask).into(),
            None => self.emit(Opcode::IntAnd, Type::I64, &[index, mask.into()], Descr::None),
        }
    }

    fn emit(&mut self, opcode: Opcode, ty: Type, args: &[Operand], descr: Descr) -> Operand {
        let result = self.unit.new_value(ty);
        self.ops.push(Op::new(opcode, Some(result), args, descr));
        result.into()
    }
}
