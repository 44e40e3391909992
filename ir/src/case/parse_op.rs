//! Parses the ops of a unit, by the op table.

use rustc_hash::FxHashMap;

use super::cursor::{Cursor, Parsed, Word};
use super::parse::{Parser, UnitScope, item, one_of, value_key};
use super::{Step, literal};
use crate::{
    Abi, BlockId, Const, Descr, Edge, Entry, Exit, ExitId, FrameState, Item, LabelId, Op, Opcode,
    Operand, Place, Takes, Type, Unit, Value,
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
    scope: UnitScope<'a>,
    pending: Vec<Pending<'a>>,
    jumps: Vec<(LabelId, Word<'a>)>,
    block_types: FxHashMap<BlockId, Vec<Type>>,
}

impl<'a> OpenUnit<'a> {
    fn value(&mut self, word: Word<'a>) -> Option<Value> {
        let key = value_key(word.text)?;
        Some(*self.scope.values.entry(key).or_insert_with(|| {
            self.unit.spelling.values.push(key.1);
            self.unit.new_value(key.0)
        }))
    }

    fn required_value(&mut self, word: Word<'a>) -> Parsed<Value> {
        let refuse = || {
            word.error(format!(
                "expected a value (i, w, f, s or p, then digits), found {}",
                word.quoted()
            ))
        };
        self.value(word).ok_or_else(refuse)
    }

    fn values(&mut self, cursor: &mut Cursor<'a>, open: &str, close: &str) -> Parsed<Vec<Value>> {
        cursor.list(open, close, |cursor| self.required_value(cursor.atom("a value")?))
    }

    fn block(&mut self, cursor: &mut Cursor<'a>) -> Parsed<BlockId> {
        let name = cursor.name("a block's name")?;
        Ok(*self.scope.blocks.entry(name.text).or_insert_with(|| {
            self.unit.spelling.blocks.push(name.text.into());
            BlockId(self.unit.spelling.blocks.len() as u32 - 1)
        }))
    }

    fn passed(&mut self, word: Word<'a>, edge: Option<usize>, position: usize) -> Operand {
        self.value(word).map(Operand::Value).unwrap_or_else(|| {
            self.pending.push(Pending { op: self.unit.ops.len(), edge, position, word });
            Const::NULL.into()
        })
    }

    fn edge(&mut self, cursor: &mut Cursor<'a>, index: usize) -> Parsed<Edge> {
        let block = self.block(cursor)?;
        let words = cursor.list("(", ")", |cursor| cursor.atom("an argument"))?;
        let args = words
            .into_iter()
            .enumerate()
            .map(|(position, word)| self.passed(word, Some(index), position));
        Ok(Edge::new(block, args))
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
}

fn arguments<'a>(cursor: &mut Cursor<'a>, opcode: Opcode) -> Parsed<Arguments<'a>> {
    let takes = opcode.info().takes;
    let (mut found, mut keys) = (Arguments::default(), Vec::new());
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
            "descr" if opcode.exits() || !matches!(takes, Takes::Nothing | Takes::Call) => {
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

impl<'a> Parser<'a> {
    pub fn open_unit(&mut self, entry: Entry, cursor: &mut Cursor<'a>) -> Parsed<OpenUnit<'a>> {
        let mut open = OpenUnit {
            entry,
            unit: Unit { line: cursor.line, ..Unit::default() },
            scope: UnitScope { values: FxHashMap::default(), blocks: FxHashMap::default() },
            pending: Vec::new(),
            jumps: Vec::new(),
            block_types: FxHashMap::default(),
        };
        open.unit.inputs = open.values(cursor, "[", "]")?;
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
        let result = cursor.name_before("=").map(|name| open.required_value(name)).transpose()?;
        let name = cursor.name("an op")?;
        if open.unit.ops.len() == Unit::MAX_OPS {
            return Err(name.error(format!("the unit has more than {} ops", Unit::MAX_OPS)));
        }
        let opcode = Opcode::named(name.text)
            .ok_or_else(|| name.error(format!("no op is named {}", name.quoted())))?;
        let mut op = Op { line: cursor.line, ..Op::new(opcode, result, &[], Descr::None) };
        match opcode.info().takes {
            Takes::Block => {
                let block = open.block(cursor)?;
                let params = open.values(cursor, "(", ")")?;
                open.block_types.insert(block, params.iter().map(|param| param.ty()).collect());
                (op.descr, op.args) =
                    (Descr::Block(block), params.into_iter().map(Operand::Value).collect());
            }
            Takes::Edges => op.descr = Descr::Edges(self.edges(open, &mut op, cursor)?),
            _ => {
                let mut found = arguments(cursor, opcode)?;
                op.descr = self.descr(open, opcode, name, &mut found)?;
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
        open.value(word).map_or_else(|| self.constant(word, required), |value| Ok(value.into()))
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
        let key_type = if op.args[0].ty() == Type::I32 { Type::I32 } else { Type::I64 };
        let mut count = 0;
        let mut edges = cursor.list("[", "]", |cursor| {
            let word = cursor.atom("a key")?;
            let key = Some(literal::parse(word, Some(key_type))?).filter(|key| key.ty == key_type);
            let key = key.ok_or_else(|| word.error(format!("the key must be {key_type}")))?;
            cursor.expect(":")?;
            count += 1;
            Ok(Edge { key: Some(key.signed()), ..open.edge(cursor, count - 1)? })
        })?;
        cursor.keyword("default")?;
        edges.push(open.edge(cursor, count)?);
        Ok(edges)
    }

    fn descr(
        &mut self,
        open: &mut OpenUnit<'a>,
        opcode: Opcode,
        name: Word<'a>,
        found: &mut Arguments<'a>,
    ) -> Parsed<Descr> {
        let text = found.descr.ok_or(());
        let text = || text.map_err(|()| name.error(format!("{} needs descr=", opcode.name())));
        Ok(match opcode.info().takes {
            Takes::Nothing | Takes::Block | Takes::Edges => Descr::None,
            Takes::Call => Descr::Call { abi: found.abi, ret: found.ret },
            Takes::Class => {
                let class = found.words.pop().ok_or_else(|| {
                    name.error(format!("{} needs a struct's name", opcode.name()))
                })?;
                Descr::Struct(self.known_struct(class)?)
            }
            Takes::ArrayClass => {
                let held = found.words.pop();
                self.array_descr(
                    held.ok_or_else(|| {
                        name.error(format!("{} needs an item type", opcode.name()))
                    })?,
                )?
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
        let info = op.opcode.info();
        let written = |word: &Word<'_>| {
            value_key(word.text).map(|(ty, _)| ty).or(literal::written_type(word.text))
        };
        let by_operand = info
            .args
            .iter()
            .zip(words)
            .find_map(|(place, word)| written(word).filter(|_| place.is_generic()));
        let result_is_generic =
            info.result.is_some_and(Place::is_generic) && !op.opcode.is_variadic();
        let generic = by_operand.or(op.result.filter(|_| result_is_generic).map(Value::ty));
        // Of two bare constants, a float decides for both.
        let any_float = || {
            words.iter().any(|&word| {
                literal::parse(word, None).is_ok_and(|constant| constant.ty.is_float())
            })
        };
        for (position, &word) in words.iter().enumerate() {
            let required = match (info.args.get(position), &op.descr) {
                (Some(&Place::Is(ty)), _) => Some(ty),
                (Some(Place::Element), _) => op.item(&self.layouts).map(Item::value_type),
                (Some(&place), _) => {
                    generic.filter(|&ty| place.admits(ty)).or_else(|| match place {
                        Place::Float => Some(Type::F64),
                        Place::Any => any_float().then_some(Type::F64),
                        _ => Some(Type::I64),
                    })
                }
                (None, Descr::Loop(id)) => self.loop_types[id.index()].get(position).copied(),
                (None, _) => None,
            };
            let operand = if op.opcode == Opcode::Jump {
                open.passed(word, None, position)
            } else {
                self.operand(open, word, required)?
            };
            op.args.push(operand);
        }
        if let (Opcode::Label, &Descr::Label(label)) = (op.opcode, &op.descr) {
            self.label_types.insert(label, op.args.iter().map(|arg| arg.ty()).collect());
        }
        Ok(())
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
