//! Parses the ops of a unit, by the op table.

use rustc_hash::FxHashMap;

use super::cursor::{Cursor, Parsed, Word};
use super::parse::{KEYWORDS, Parser, item, one_of};
use super::scope::Scope;
use super::{Step, literal};
use crate::{
    Abi, BlockId, Const, Descr, Edge, Entry, Exit, ExitId, FrameState, Item, LabelId, Op, Opcode,
    Operand, Place, Promises, Rule, Takes, Type, Unit, Value,
};

/// A constant passed to a block or a label, whose type is known once the unit ends.
#[derive(Debug)]
struct Pending<'a> {
    op: usize,
    edge: Option<usize>,
    position: usize,
    word: Word<'a>,
}

#[derive(Debug)]
pub(super) struct OpenUnit<'a> {
    entry: Entry,
    unit: Unit,
    scope: Scope<'a>,
    pending: Vec<Pending<'a>>,
    jumps: Vec<(LabelId, Word<'a>)>,
    block_types: FxHashMap<BlockId, Vec<Type>>,
}

impl<'a> OpenUnit<'a> {
    fn value(&mut self, word: Word<'a>) -> Parsed<Option<Value>> {
        self.scope.value(&mut self.unit, word)
    }

    fn definitions(
        &mut self,
        cursor: &mut Cursor<'a>,
        open: &str,
        close: &str,
    ) -> Parsed<Vec<Value>> {
        cursor.list(open, close, |cursor| self.scope.definition(&mut self.unit, cursor))
    }

    /// Reads the `i0 =` or the `v0: i8 =` in front of an op, if it is there.
    fn result(&mut self, cursor: &mut Cursor<'a>) -> Parsed<Option<Value>> {
        let mut ahead = *cursor;
        if ahead.name_before("=").or_else(|| ahead.name_before(":")).is_none() {
            return Ok(None);
        }
        let result = self.scope.definition(&mut self.unit, cursor)?;
        cursor.expect("=")?;
        Ok(Some(result))
    }

    fn block(&mut self, cursor: &mut Cursor<'a>) -> Parsed<BlockId> {
        Ok(self.scope.block(&mut self.unit, cursor.name("a block's name")?))
    }

    fn passed(&mut self, word: Word<'a>, edge: Option<usize>, position: usize) -> Parsed<Operand> {
        if let Some(value) = self.value(word)? {
            return Ok(value.into());
        }
        self.pending.push(Pending { op: self.unit.ops.len(), edge, position, word });
        Ok(Const::NULL.into())
    }

    fn edge(&mut self, cursor: &mut Cursor<'a>, index: usize) -> Parsed<Edge> {
        let mut edge = Edge::new(self.block(cursor)?, []);
        for word in cursor.list("(", ")", |cursor| cursor.atom("an argument"))? {
            edge.args.push(self.passed(word, Some(index), edge.args.len())?);
        }
        Ok(edge)
    }
}

/// What stands between an op's parentheses.
#[derive(Default)]
struct Arguments<'a> {
    words: Vec<Word<'a>>,
    /// The text after `descr=`.
    descr: Option<Cursor<'a>>,
    abi: Abi,
    ret: Option<Item>,
    promises: Promises,
}

fn arguments<'a>(cursor: &mut Cursor<'a>, opcode: Opcode) -> Parsed<Arguments<'a>> {
    let takes = opcode.info().takes;
    let mut found = Arguments::default();
    let mut keys = Vec::new();
    cursor.list("(", ")", |cursor| {
        let Some(key) = cursor.name_before("=") else {
            found.words.push(cursor.atom("an operand")?);
            return Ok(());
        };
        match key.text {
            _ if keys.contains(&key.text) => {
                return Err(key.error(format!("{} is given twice", key.quoted())));
            }
            "abi" if takes == Takes::Call => {
                found.abi = one_of(cursor, "a convention", Abi::ALL.map(|abi| (abi.name(), abi)))?
            }
            "ret" if takes == Takes::Call => found.ret = Some(item(cursor)?),
            "assume" => found.promises = promises(cursor, opcode)?,
            "descr"
                if opcode.exits()
                    || !matches!(takes, Takes::Nothing | Takes::Call | Takes::Positions) =>
            {
                found.descr = Some(*cursor);
                cursor.name("a name")?;
                if takes == Takes::Field {
                    cursor.expect(".")?;
                    cursor.name("a field's name")?;
                }
            }
            _ => return Err(key.error(format!("{} takes no {}", opcode.name(), key.quoted()))),
        }
        keys.push(key.text);
        Ok(())
    })?;
    Ok(found)
}

/// Reads `exact+in_range`.
fn promises(cursor: &mut Cursor<'_>, opcode: Opcode) -> Parsed<Promises> {
    let mut promises = Promises::NONE;
    loop {
        let word = cursor.name("a promise")?;
        let promise = Promises::named(word.text).filter(|&it| opcode.info().promises.contains(it));
        let promise = promise.ok_or_else(|| word.error(opcode.refusal_of(word.quoted())))?;
        if promises.contains(promise) {
            return Err(word.error(format!("{} is given twice", word.quoted())));
        }
        promises |= promise;
        if !cursor.eat("+") {
            return Ok(promises);
        }
    }
}

/// Reads `<0, 5, 2, 7>`.
fn positions(word: Word<'_>) -> Parsed<Vec<u8>> {
    let mut cursor = word.cursor();
    let positions = cursor.list("<", ">", |cursor| Ok(cursor.number("a position", 63)? as u8))?;
    cursor.end()?;
    Ok(positions)
}

/// Reads a key of a `switch` on a value of type `switched`.
fn key(word: Word<'_>, switched: Type) -> Parsed<i64> {
    let ty = if switched.is_int() { switched } else { Type::I64 };
    let key = literal::parse(word, Some(ty))?.literal;
    if key.ty() != ty {
        return Err(word.error(format!("the key must be {ty}")));
    }
    i64::try_from(key.signed_lane(0)).map_err(|_| word.error("a key must fit 64 signed bits"))
}

impl<'a> Parser<'a> {
    /// Reads a unit's inputs, and looks through the lines of its `ops` for declared types.
    pub fn open_unit(
        &mut self,
        entry: Entry,
        cursor: &mut Cursor<'a>,
        ops: impl Iterator<Item = Cursor<'a>>,
    ) -> Parsed<OpenUnit<'a>> {
        let mut open = OpenUnit {
            entry,
            unit: Unit { line: cursor.line, ..Unit::default() },
            scope: Scope::default(),
            pending: Vec::new(),
            jumps: Vec::new(),
            block_types: FxHashMap::default(),
        };
        open.unit.inputs = open.definitions(cursor, "[", "]")?;
        for line in ops {
            open.scope.look_ahead(line);
        }
        if let Entry::Loop(id) = entry {
            self.loop_types[id.index()] = open.unit.inputs.iter().map(|input| input.ty()).collect();
        }
        Ok(open)
    }

    pub fn close(&mut self, mut open: OpenUnit<'a>) -> Parsed<()> {
        if let Some((_, name)) =
            open.jumps.iter().find(|(label, _)| !self.label_types.contains_key(label))
        {
            return Err(
                name.error(format!("no label in this unit or above it is named {}", name.quoted()))
            );
        }
        for Pending { op, edge, position, word } in open.pending {
            let op = &mut open.unit.ops[op];
            let (types, slot) = match (&mut op.descr, edge) {
                (Descr::Edges(edges), Some(edge)) => {
                    (open.block_types.get(&edges[edge].block), &mut edges[edge].args[position])
                }
                (Descr::Label(label), _) => (self.label_types.get(label), &mut op.args[position]),
                _ => unreachable!("only edges and jumps pass constants"),
            };
            *slot = self.constant(word, types.and_then(|types| types.get(position).copied()))?;
        }
        self.scopes.insert(open.entry, open.scope);
        self.case.steps.push(match open.entry {
            Entry::Bridge(guard) => Step::Bridge { guard, unit: open.unit },
            Entry::Loop(id) | Entry::Osr(id) => Step::Loop { id, unit: open.unit },
        });
        Ok(())
    }

    pub fn op(&mut self, open: &mut OpenUnit<'a>, cursor: &mut Cursor<'a>) -> Parsed<()> {
        let result = open.result(cursor)?;
        let name = cursor.name("an op")?;
        if open.unit.ops.len() == Unit::MAX_OPS {
            return Err(name.error(format!("the unit has more than {} ops", Unit::MAX_OPS)));
        }
        let opcode = Opcode::named(name.text).ok_or_else(|| {
            let ops = Opcode::ALL.iter().map(|opcode| opcode.name());
            // A misspelt step is read as an op of the unit above it.
            let steps = KEYWORDS.iter().copied().filter(|_| result.is_none());
            let suggestion = name.suggestion(ops.chain(steps));
            name.error(format!("no op is named {}{suggestion}", name.quoted()))
        })?;
        let mut op = Op { line: cursor.line, ..Op::new(opcode, result, &[], Descr::None) };
        match opcode.info().takes {
            Takes::Block => {
                let block = open.block(cursor)?;
                let params = open.definitions(cursor, "(", ")")?;
                open.block_types.insert(block, params.iter().map(|param| param.ty()).collect());
                op.descr = Descr::Block(block);
                op.args = params.into_iter().map(Operand::Value).collect();
            }
            Takes::Edges => op.descr = Descr::Edges(self.edges(open, &mut op, cursor)?),
            _ => {
                let mut found = arguments(cursor, opcode)?;
                op.descr = self.descr(open, &op, name, &mut found)?;
                op.promises = found.promises;
                self.operands(open, &mut op, &found.words)?;
                if opcode.exits() {
                    self.exit(open, &mut op, found.descr, cursor)?;
                }
            }
        }
        open.unit.ops.push(op);
        Ok(())
    }

    fn operand(
        &self,
        open: &mut OpenUnit<'a>,
        word: Word<'a>,
        required: Option<Type>,
    ) -> Parsed<Operand> {
        match open.value(word)? {
            Some(value) => Ok(value.into()),
            None => self.constant(word, required),
        }
    }

    fn edges(
        &self,
        open: &mut OpenUnit<'a>,
        op: &mut Op,
        cursor: &mut Cursor<'a>,
    ) -> Parsed<Vec<Edge>> {
        if op.opcode == Opcode::Goto {
            return Ok(vec![open.edge(cursor, 0)?]);
        }
        op.args.push(self.operand(open, cursor.atom("an operand")?, Some(Type::I64))?);
        if op.opcode == Opcode::Branch {
            cursor.expect("?")?;
            let yes = open.edge(cursor, 0)?;
            cursor.expect(":")?;
            return Ok(vec![yes, open.edge(cursor, 1)?]);
        }
        let mut count = 0;
        let mut edges = cursor.list("[", "]", |cursor| {
            let key = key(cursor.atom("a key")?, op.args[0].ty())?;
            cursor.expect(":")?;
            let edge = open.edge(cursor, count)?;
            count += 1;
            Ok(Edge { key: Some(key), ..edge })
        })?;
        cursor.keyword("default")?;
        edges.push(open.edge(cursor, count)?);
        Ok(edges)
    }

    fn descr(
        &mut self,
        open: &mut OpenUnit<'a>,
        op: &Op,
        name: Word<'a>,
        found: &mut Arguments<'a>,
    ) -> Parsed<Descr> {
        let opcode = op.opcode;
        let needs = |what: &str| name.error(format!("{} needs {what}", opcode.name()));
        let descr = found.descr;
        let text = || descr.ok_or_else(|| needs("descr="));
        Ok(match opcode.info().takes {
            Takes::Nothing | Takes::Block | Takes::Edges => Descr::None,
            Takes::Call => Descr::Call { abi: found.abi, ret: found.ret },
            Takes::Class => {
                let class = found.words.pop().ok_or_else(|| needs("a struct's name"))?;
                Descr::Struct(self.known_struct(class)?)
            }
            Takes::ArrayClass => {
                self.array_descr(found.words.pop().ok_or_else(|| needs("an item type"))?)?
            }
            Takes::Positions => {
                Descr::Positions(positions(found.words.pop().ok_or_else(|| needs("positions"))?)?)
            }
            Takes::RawItem if opcode.info().rule == Rule::Raw => {
                let stored = found.words.get(2).and_then(|&word| open.scope.written_type(word));
                let value = op.result.map(Value::ty).or(stored);
                literal::raw_descr(text()?.name("an item type")?, value)?
            }
            Takes::Array => self.array_descr(text()?.name("an item type")?)?,
            Takes::Struct => Descr::Struct(self.known_struct(text()?.name("a struct's name")?)?),
            Takes::Item | Takes::RawItem => Descr::Item(item(&mut text()?)?),
            Takes::Loop => Descr::Loop(self.known_loop(&mut text()?)?),
            Takes::Field => {
                let mut text = text()?;
                let owner = self.known_struct(text.name("a struct's name")?)?;
                text.expect(".")?;
                Descr::Field(owner, self.known_field(owner, text.name("a field's name")?)?)
            }
            Takes::Label => {
                let name = text()?.name("a label's name")?;
                let label = LabelId(self.point(name, true, opcode == Opcode::Label)?);
                if opcode == Opcode::Jump {
                    open.jumps.push((label, name));
                }
                Descr::Label(label)
            }
        })
    }

    /// Reads the operands, giving each constant the type that its place requires.
    fn operands(&mut self, open: &mut OpenUnit<'a>, op: &mut Op, words: &[Word<'a>]) -> Parsed<()> {
        for (position, &word) in words.iter().enumerate() {
            let operand = if op.opcode == Opcode::Jump {
                open.passed(word, None, position)?
            } else if let Some(value) = open.value(word)? {
                value.into()
            } else {
                self.constant(word, self.place_type(&open.scope, op, words, position)?)?
            };
            op.args.push(operand);
        }
        if let (Opcode::Label, &Descr::Label(label)) = (op.opcode, &op.descr) {
            self.label_types.insert(label, op.args.iter().map(|arg| arg.ty()).collect());
        }
        Ok(())
    }

    /// The type that the constant in `position` has unless it names one.
    fn place_type(
        &self,
        scope: &Scope<'a>,
        op: &Op,
        words: &[Word<'a>],
        position: usize,
    ) -> Parsed<Option<Type>> {
        let Some(&place) = op.opcode.info().args.get(position) else {
            let Descr::Loop(id) = op.descr else { return Ok(None) };
            return Ok(self.loop_types[id.index()].get(position).copied());
        };
        let written = |at: usize| scope.written_type(*words.get(at)?);
        if let Some(ty) = op.opcode.type_of_constant(position, written, op.result.map(Value::ty)) {
            return Ok(Some(ty));
        }
        let word = words[position];
        if op.opcode == Opcode::Bitcast && written(0).is_none() && !word.text.starts_with('@') {
            literal::parse(word, None)?;
            return Err(word.error("a constant under bitcast needs its type, as in 5_i12"));
        }
        let is_float = |&word: &Word<'_>| {
            literal::parse(word, None).is_ok_and(|written| written.literal.ty().is_float())
        };
        Ok(match place {
            _ if word.text.starts_with('<') && place != Place::Element => None,
            Place::Element => op.element(&self.layouts),
            Place::Float => Some(Type::F64),
            // Of two bare constants, a float decides for both.
            Place::Any => words.iter().any(is_float).then_some(Type::F64),
            _ => Some(Type::I64),
        })
    }

    fn exit(
        &mut self,
        open: &mut OpenUnit<'a>,
        op: &mut Op,
        name: Option<Cursor<'a>>,
        cursor: &mut Cursor<'a>,
    ) -> Parsed<()> {
        let id = ExitId(match name {
            Some(mut text) => self.point(text.name("a name")?, false, true)?,
            None => {
                self.case.names.exits.push(String::new());
                self.case.names.exits.len() as u32 - 1
            }
        });
        let mut exit = Exit::new(id, []);
        if op.opcode == Opcode::Finish {
            exit.args.extend(op.args.drain(..).map(Some));
        } else if cursor.eat("[") {
            self.fail_args(open, &mut exit, cursor)?;
        }
        self.exit_types.insert(id, exit.args.iter().map(|arg| arg.map(Operand::ty)).collect());
        op.exit = Some(Box::new(exit));
        Ok(())
    }

    fn fail_args(
        &self,
        open: &mut OpenUnit<'a>,
        exit: &mut Exit,
        cursor: &mut Cursor<'a>,
    ) -> Parsed<()> {
        loop {
            let function = cursor.name_before("@");
            let pc = function.map(|_| cursor.number("a position", u64::MAX)).transpose()?;
            if pc.is_some() {
                cursor.expect(":")?;
            } else if !exit.frames.is_empty() {
                return Err(cursor.unexpected("a frame such as `inner@42:`"));
            }
            let first = exit.args.len();
            while !cursor.sees("]") && !cursor.sees("|") {
                let word = cursor.atom("a fail arg or `]`")?;
                exit.args.push(if word.text == "None" {
                    None
                } else {
                    Some(self.operand(open, word, None)?)
                });
                if !cursor.eat(",") {
                    break;
                }
            }
            if let (Some(function), Some(pc)) = (function, pc) {
                exit.frames.push(FrameState {
                    function: function.text.into(),
                    pc,
                    len: exit.args.len() - first,
                });
            }
            if pc.is_none() || !cursor.eat("|") {
                return cursor.expect("]");
            }
        }
    }
}
