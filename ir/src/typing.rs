//! Checks one op against its row of the op table.

use smallvec::SmallVec;

use super::cfg::{Cfg, NodeId};
use super::declarations::{Declarations, Entry};
use super::{
    Descr, Edge, Effect, IrError, Item, Op, Opcode, Operand, Place, Rule, Takes, Type, Unit,
};

pub(super) struct Typing<'a> {
    pub declarations: &'a Declarations,
    pub entry: Entry,
    pub unit: &'a Unit,
    pub cfg: &'a Cfg,
    pub at: usize,
}

impl Typing<'_> {
    #[inline(always)]
    pub fn check(&self) -> Result<(), IrError> {
        let op = &self.unit.ops[self.at];
        self.check_descr(op)?;
        self.check_signature(op)?;
        self.check_promises(op)?;
        self.check_exit(op)?;
        self.check_pairing(op)
    }

    fn error(&self, cause: impl Into<String>) -> IrError {
        IrError::at(self.unit, self.at, cause)
    }

    fn require(&self, holds: bool, cause: impl FnOnce() -> String) -> Result<(), IrError> {
        if holds { Ok(()) } else { Err(self.error(cause())) }
    }

    fn check_signature(&self, op: &Op) -> Result<(), IrError> {
        let info = op.opcode.info();
        let wanted = info.args.len();
        let given = op.args.len();
        self.require(given == wanted || (given > wanted && op.opcode.is_variadic()), || {
            format!("{} takes {}, and has {given}", info.name, counted(wanted, "operand"))
        })?;
        // A call's result is optional, and mostly free of its operands.
        let result = match (info.result, op.result) {
            (Some(Place::Any), _) | (Some(_), None) if info.effect == Effect::Call => None,
            (Some(place), Some(value)) => Some((place, value)),
            (None, None) => None,
            (Some(_), None) if info.effect == Effect::Guard => None,
            (Some(_), None) => {
                return Err(self.error(format!("{} gives a result, which needs a name", info.name)));
            }
            (None, Some(_)) => return Err(self.error(format!("{} gives no result", info.name))),
        };
        if !op.opcode.is_version_1() {
            return self.check_rule(op);
        }
        // Most ops have a form of version 1, which their places alone describe.
        let mut generic = None;
        for (&place, arg) in info.args.iter().zip(&op.args) {
            let required = self.required_type(op, place, arg.ty(), &mut generic);
            if arg.ty() != required {
                return self.check_other_form(op, *arg, required);
            }
            self.check_count(op, place, arg)?;
        }
        if let Some((place, value)) = result {
            let required = self.required_type(op, place, value.ty(), &mut generic);
            if value.ty() != required {
                return self.check_other_form(op, value.into(), required);
            }
        }
        Ok(())
    }

    /// What a place needs that holds `ty`. The first generic place decides for the others.
    #[inline(always)]
    fn required_type(&self, op: &Op, place: Place, ty: Type, generic: &mut Option<Type>) -> Type {
        match place {
            Place::Is(required) => required,
            Place::Scale => Type::I64,
            Place::Element => op.element(&self.declarations.layouts).unwrap_or(ty),
            _ if place.admits(ty) => *generic.get_or_insert(ty),
            Place::Float => generic.unwrap_or(Type::F64),
            _ => generic.unwrap_or(Type::I64),
        }
    }

    /// Checks a place that takes one of a few constants.
    #[inline(always)]
    fn check_count(&self, op: &Op, place: Place, arg: &Operand) -> Result<(), IrError> {
        let bits = || arg.constant().map(|constant| constant.bits);
        match place {
            Place::ByteCount => self.require(matches!(bits(), Some(1 | 2 | 4)), || {
                format!("the byte count of {} is the constant 1, 2 or 4", op.opcode.name())
            }),
            Place::Scale => self.require(matches!(bits(), Some(1 | 2 | 4 | 8)), || {
                format!("the scale of {} is the constant 1, 2, 4 or 8", op.opcode.name())
            }),
            _ => Ok(()),
        }
    }

    /// Checks an op of version 1 whose `operand` is not the `required` type of that version.
    #[cold]
    fn check_other_form(&self, op: &Op, operand: Operand, required: Type) -> Result<(), IrError> {
        let signature = op.signature();
        let has_other_forms = !matches!(op.opcode.info().rule, Rule::Fixed | Rule::Raw);
        if has_other_forms && (signature.is_valid() || signature.types().any(Type::is_wide)) {
            return self.check_rule(op);
        }
        let need = format!("{} needs {required}", op.opcode.name());
        Err(mismatch(self.unit, Some(self.at), operand, &need))
    }

    fn check_rule(&self, op: &Op) -> Result<(), IrError> {
        let Err(wrong) = op.signature().check_rule() else { return Ok(()) };
        let operand = op.args.get(wrong.position).copied().or(op.result.map(Operand::Value));
        let operand = operand.expect("the position after the operands is the result");
        let need = format!("{} needs {}", op.opcode.name(), wrong.need);
        Err(mismatch(self.unit, Some(self.at), operand, &need))
    }

    #[inline(always)]
    fn check_promises(&self, op: &Op) -> Result<(), IrError> {
        match op.promises.without(op.opcode.info().promises).iter().next() {
            None => Ok(()),
            Some(promise) => Err(self.error(op.opcode.refusal_of(promise))),
        }
    }

    fn check_exact(&self, ty: Type) -> Result<(), IrError> {
        self.require(ty.lane_bits().is_multiple_of(8), || {
            format!("a raw access needs lanes of whole bytes, which {} lacks", ty.name())
        })?;
        self.require(Descr::raw(ty) == Descr::Exact(ty), || {
            format!("a raw access to {ty} has an item for its descr")
        })
    }

    fn check_positions(&self, op: &Op, positions: &[u8]) -> Result<(), IrError> {
        self.check_signature(op)?;
        let lanes = op.result.map_or(0, |result| result.ty().lanes()) as usize;
        self.require(positions.len() == lanes, || {
            format!("the result has {lanes} lanes, for {}", counted(positions.len(), "position"))
        })?;
        let limit = 2 * op.args[0].ty().lanes();
        match positions.iter().find(|&&position| u32::from(position) >= limit) {
            None => Ok(()),
            Some(position) => {
                let cause =
                    format!("position {position} is past the {limit} lanes of both operands");
                Err(IrError { token: Some(position.to_string()), ..self.error(cause) })
            }
        }
    }

    fn check_nothing_wide(&self, op: &Op) -> Result<(), IrError> {
        let refuse = |wide: Operand| {
            Err(mismatch(self.unit, Some(self.at), wide, "a call takes and gives i, w, f, s or p"))
        };
        if let Some(&arg) = op.args.iter().find(|arg| arg.ty().is_wide()) {
            return refuse(arg);
        }
        match op.result {
            Some(result) if result.ty().is_wide() => refuse(result.into()),
            _ => Ok(()),
        }
    }

    fn check_descr(&self, op: &Op) -> Result<(), IrError> {
        let info = op.opcode.info();
        let known = self.declarations;
        if info.effect == Effect::Call {
            self.check_nothing_wide(op)?;
        }
        match (info.takes, &op.descr) {
            (Takes::Nothing, Descr::None)
            | (Takes::Item | Takes::Array | Takes::ArrayClass, Descr::Item(_)) => Ok(()),
            (
                Takes::Struct | Takes::Class | Takes::Array | Takes::ArrayClass,
                &Descr::Struct(id),
            ) => self
                .require(known.layouts.get(id).is_some(), || "no such struct is declared".into()),
            (Takes::Field, Descr::Field(..)) => self
                .require(op.item(&known.layouts).is_some(), || "no such field is declared".into()),
            (Takes::RawItem, &Descr::Item(item)) => {
                self.require(item != Item::Ref, || "raw memory holds no references".into())
            }
            (Takes::RawItem, &Descr::Exact(ty)) if info.rule == Rule::Raw => self.check_exact(ty),
            (Takes::Positions, Descr::Positions(positions)) => self.check_positions(op, positions),
            (Takes::Call, &Descr::Call { ret, .. }) => self.check_call(op, ret),
            (Takes::Loop, &Descr::Loop(id)) if self.entry == Entry::Loop(id) => {
                self.expect_params("the loop takes", 0, &op.args)
            }
            (Takes::Loop, Descr::Loop(id)) => {
                self.expect_declared("the loop takes", known.loops.get(id).map(|t| &t[..]), op)
            }
            (Takes::Label, Descr::Label(_)) if op.opcode == Opcode::Label => Ok(()),
            (Takes::Label, &Descr::Label(id)) => match self.cfg.label(id) {
                Some(node) => self.expect_params("the label takes", node, &op.args),
                None => self.expect_declared(
                    "the label takes",
                    known.labels.get(&id).map(|t| &t[..]),
                    op,
                ),
            },
            (Takes::Block, Descr::Block(_)) => self
                .require(op.args.iter().all(|param| param.value().is_some()), || {
                    "a block's parameters are values".into()
                }),
            (Takes::Edges, Descr::Edges(edges)) => self.check_edges(op, edges),
            _ => {
                Err(self
                    .error(format!("{} lacks its descr, or has one of the wrong kind", info.name)))
            }
        }
    }

    fn expect_params(&self, what: &str, node: NodeId, args: &[Operand]) -> Result<(), IrError> {
        expect_types(
            self.unit,
            Some(self.at),
            what,
            self.cfg.params(self.unit, node).map(|param| param.ty()),
            args,
        )
    }

    fn expect_declared(&self, what: &str, types: Option<&[Type]>, op: &Op) -> Result<(), IrError> {
        let missing = || self.error(format!("the target of {} is not compiled", op.opcode.name()));
        let types = types.ok_or_else(missing)?;
        expect_types(self.unit, Some(self.at), what, types.iter().copied(), &op.args)
    }

    fn check_call(&self, op: &Op, ret: Option<Item>) -> Result<(), IrError> {
        let fixed = op.opcode.info().args.len();
        let function = op.args.get(fixed - 1);
        self.require(function.is_some_and(|function| function.value().is_none()), || {
            "a call names its function by a constant".into()
        })?;
        self.require(op.args.len() - fixed <= Unit::MAX_CALL_ARGS, || {
            format!("a call passes at most {} arguments", Unit::MAX_CALL_ARGS)
        })?;
        self.require(ret.is_none() || op.opcode != Opcode::CondCallValue, || {
            "cond_call_value takes no ret=".into()
        })?;
        let fits = |item: Item| {
            item.value_type() == Type::I64
                && op.result.is_none_or(|result| result.ty() == Type::I64)
        };
        self.require(ret.is_none_or(fits), || {
            "ret= names an integer type, and its result is an i".into()
        })
    }

    fn check_edges(&self, op: &Op, edges: &[Edge]) -> Result<(), IrError> {
        let mut keys: SmallVec<[i64; 16]> = edges.iter().filter_map(|edge| edge.key).collect();
        let well_formed = match op.opcode {
            Opcode::Goto => edges.len() == 1 && keys.is_empty(),
            Opcode::Branch => edges.len() == 2 && keys.is_empty(),
            _ => edges.len() == keys.len() + 1 && edges[keys.len()].key.is_none(),
        };
        self.require(well_formed, || {
            format!("{} has the wrong number or kind of edges", op.opcode.name())
        })?;
        let bits = op.args.first().map_or(64, |arg| arg.ty().bits().min(64));
        let fits = |&key: &i64| key << (64 - bits) >> (64 - bits) == key;
        self.require(keys.iter().all(fits), || format!("a key does not fit {bits} bits"))?;
        keys.sort_unstable();
        if let Some(pair) = keys.windows(2).find(|pair| pair[0] == pair[1]) {
            let repeated = self.error(format!("the switch has the key {} twice", pair[0]));
            return Err(IrError { token: Some(pair[0].to_string()), ..repeated });
        }
        for edge in edges {
            let node = self.cfg.block(edge.block).expect("the graph has resolved each edge");
            let params = self.cfg.params(self.unit, node).map(|param| param.ty());
            if !params.eq(edge.args.iter().map(|arg| arg.ty())) {
                let what = format!("block {} takes", self.unit.block_name(edge.block));
                return self.expect_params(&what, node, &edge.args);
            }
        }
        Ok(())
    }

    fn check_exit(&self, op: &Op) -> Result<(), IrError> {
        self.require(op.exit.is_some() == op.opcode.exits(), || {
            "every guard and finish has an exit, and no other op".into()
        })?;
        let Some(exit) = &op.exit else { return Ok(()) };
        let framed: usize = exit.frames.iter().map(|frame| frame.len).sum();
        self.require(exit.frames.is_empty() || framed == exit.args.len(), || {
            "the frames do not add up to the fail args".into()
        })?;
        let plain = || exit.frames.is_empty() && exit.args.iter().all(Option::is_some);
        self.require(op.opcode != Opcode::Finish || plain(), || {
            "a finish has no holes and no frames".into()
        })
    }

    /// Checks the ops that only make sense next to each other.
    fn check_pairing(&self, op: &Op) -> Result<(), IrError> {
        use Opcode::{
            CallAssembler, CallMayForce, CallReleaseGil, GuardNoOverflow, GuardNotForced,
            GuardOverflow,
        };
        let before = || self.at.checked_sub(1).map(|at| self.unit.ops[at].opcode);
        let after = || self.unit.ops.get(self.at + 1).map(|op| op.opcode);
        let (holds, rule) = match op.opcode {
            GuardNoOverflow | GuardOverflow => (
                before().is_some_and(|op| op.effect() == Effect::Overflow),
                "must come straight after an _ovf op",
            ),
            GuardNotForced => (
                matches!(before(), Some(CallMayForce | CallReleaseGil | CallAssembler)),
                "must come straight after call_may_force, call_release_gil or call_assembler",
            ),
            CallMayForce | CallReleaseGil => {
                (after() == Some(GuardNotForced), "must be followed by guard_not_forced")
            }
            opcode if opcode.effect() == Effect::Overflow => (
                matches!(after(), Some(GuardNoOverflow | GuardOverflow)),
                "must be followed by an overflow guard",
            ),
            _ => return Ok(()),
        };
        self.require(holds, || format!("{} {rule}", op.opcode.name()))
    }
}

/// Checks `args` against `types`. `what` reads like "the label takes".
pub(crate) fn expect_types(
    unit: &Unit,
    at: Option<usize>,
    what: &str,
    types: impl Iterator<Item = Type>,
    args: &[Operand],
) -> Result<(), IrError> {
    let mut count = 0;
    let mut wrong = None;
    for ty in types {
        if wrong.is_none() && args.get(count).is_some_and(|arg| arg.ty() != ty) {
            wrong = Some((count, ty));
        }
        count += 1;
    }
    if count != args.len() {
        let line = at.map_or(unit.line, |at| unit.ops[at].line);
        let cause = format!("{what} {}, not {}", counted(count, "value"), args.len());
        return Err(IrError { op: at, ..IrError::on_line(line, cause) });
    }
    let Some((index, ty)) = wrong else { return Ok(()) };
    Err(mismatch(unit, at, args[index], &format!("{what} {ty} in position {}", index + 1)))
}

fn mismatch(unit: &Unit, at: Option<usize>, operand: Operand, need: &str) -> IrError {
    let predicate = format!("is {}, and {need}", operand.ty());
    match operand.value() {
        Some(value) => IrError::about(unit, at, value, &predicate),
        None => {
            let line = at.map_or(unit.line, |at| unit.ops[at].line);
            IrError { op: at, ..IrError::on_line(line, format!("a constant {predicate}")) }
        }
    }
}

fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}
