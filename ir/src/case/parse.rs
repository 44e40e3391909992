//! Parses a case's steps. Ops are parsed in [`parse_op`](super::parse_op).

use rustc_hash::FxHashMap;

use super::cursor::{Cursor, ParseError, Parsed, Word, lines};
use super::parse_op::OpenUnit;
use super::parse_setting::setting;
use super::scope::Scope;
use super::{Answer, Case, Data, Expected, Helper, Osr, Run, Step, literal};
use crate::{
    Descr, Entry, ExitId, GlobalId, Item, LabelId, Layouts, LoopId, Operand, StructId, Type, Value,
};

impl Case {
    /// Parses and [validates](Case::validate) the text of a `.trace` file.
    pub fn parse(text: &str) -> Result<Case, ParseError> {
        let about_file = |cause: String| ParseError { line: 1, column: 1, cause };
        if text.len() > Case::MAX_BYTES {
            return Err(about_file(format!(
                "the case is larger than the limit of {} MiB",
                Case::MAX_BYTES >> 20
            )));
        }
        let mut parser = Parser::default();
        let mut cursors = (1..).zip(lines(text)).map(|(number, line)| Cursor::new(line, number));
        while let Some(mut cursor) = cursors.next() {
            if !cursor.is_done() {
                parser.statement(&mut cursor, &cursors)?;
                cursor.end()?;
                parser.started = true;
            }
        }
        let case = parser.finish()?;
        if case.steps.is_empty() {
            return Err(about_file("the case has no steps".into()));
        }
        case.validate().map_err(|error| ParseError::from_ir(text, error))?;
        Ok(case)
    }
}

/// A name in the space that guards, labels and finishes share.
#[derive(Clone, Copy, Debug)]
pub(super) enum Point {
    Exit(ExitId),
    Label(LabelId),
}

#[derive(Debug)]
pub(super) struct Named<'a> {
    pub point: Point,
    pub first_mention: Word<'a>,
    pub defined: bool,
}

#[derive(Debug, Default)]
pub(super) struct Parser<'a> {
    pub case: Case,
    started: bool,
    open: Option<OpenUnit<'a>>,
    pub points: FxHashMap<&'a str, Named<'a>>,
    pub loops: FxHashMap<&'a str, LoopId>,
    structs: FxHashMap<&'a str, StructId>,
    fields: FxHashMap<(StructId, &'a str), u32>,
    data: FxHashMap<&'a str, Operand>,
    pub layouts: Layouts,
    pub loop_types: Vec<Vec<Type>>,
    pub label_types: FxHashMap<LabelId, Vec<Type>>,
    pub exit_types: FxHashMap<ExitId, Vec<Option<Type>>>,
    /// What an `osr` step needs to find a unit's values and blocks by name.
    pub scopes: FxHashMap<Entry, Scope<'a>>,
}

#[rustfmt::skip]
pub(super) const KEYWORDS: [&str; 15] = [
    "version", "set", "struct", "buffer", "object", "array", "string", "unicode", "function",
    "answers", "loop", "bridge", "run", "invalidate", "osr",
];

fn is_step(mut line: Cursor<'_>) -> bool {
    !line.is_done() && line.name("a step").is_ok_and(|word| KEYWORDS.contains(&word.text))
}

impl<'a> Parser<'a> {
    /// Reads one line. A unit's header also looks at the lines `below` it.
    fn statement(
        &mut self,
        cursor: &mut Cursor<'a>,
        below: &(impl Iterator<Item = Cursor<'a>> + Clone),
    ) -> Parsed<()> {
        let ops = || below.clone().take_while(|&line| !is_step(line));
        if cursor.sees("[") && self.open.is_none() && self.loops.is_empty() {
            let id = self.new_loop("main");
            self.open = Some(self.open_unit(Entry::Loop(id), cursor, ops())?);
            return Ok(());
        }
        let mut ahead = *cursor;
        let keyword = ahead.name("a step or an op")?;
        if !KEYWORDS.contains(&keyword.text) {
            let outside = || {
                keyword.error(format!(
                    "{} is no step, and no loop or bridge is open for an op{}",
                    keyword.quoted(),
                    keyword.suggestion(KEYWORDS.iter().copied())
                ))
            };
            let mut open = self.open.take().ok_or_else(outside)?;
            self.op(&mut open, cursor)?;
            self.open = Some(open);
            return Ok(());
        }
        *cursor = ahead;
        self.close_unit()?;
        match keyword.text {
            "version" if self.started => Err(keyword.error("the version must come first")),
            "version" => version(cursor),
            "set" if !self.case.steps.is_empty() => {
                Err(keyword.error("settings come before the first step"))
            }
            "set" => setting(&mut self.case.settings, cursor),
            "loop" | "bridge" => {
                let entry = if keyword.text == "loop" {
                    Entry::Loop(self.declare_loop(cursor)?)
                } else {
                    Entry::Bridge(self.known_exit(cursor)?)
                };
                self.open = Some(self.open_unit(entry, cursor, ops())?);
                Ok(())
            }
            other => {
                let step = match other {
                    "struct" => self.struct_step(cursor)?,
                    "run" => self.run(cursor)?,
                    "function" => {
                        let name = self.unused_global(cursor)?;
                        Step::Function { id: self.new_global(name, Type::I64), line: cursor.line }
                    }
                    "answers" => self.answers(cursor)?,
                    "osr" => self.osr(cursor)?,
                    "invalidate" => {
                        Step::Invalidate { target: self.known_loop(cursor)?, line: cursor.line }
                    }
                    _ => self.data_step(other, cursor)?,
                };
                self.case.steps.push(step);
                Ok(())
            }
        }
    }

    fn close_unit(&mut self) -> Parsed<()> {
        self.open.take().map_or(Ok(()), |open| self.close(open))
    }

    fn finish(mut self) -> Parsed<Case> {
        self.close_unit()?;
        let missing =
            self.points.values().filter(|named| !named.defined).map(|named| named.first_mention);
        if let Some(name) = missing.min_by_key(|name| name.line) {
            return Err(name.error(format!("no guard or finish is named {}", name.quoted())));
        }
        let exits = self.case.names.exits.iter_mut().enumerate();
        for (index, name) in exits.filter(|(_, name)| name.is_empty()) {
            *name = format!("exit{index}");
            while self.points.contains_key(name.as_str()) {
                name.push('_');
            }
        }
        Ok(self.case)
    }

    fn new_loop(&mut self, name: &'a str) -> LoopId {
        let id = LoopId(self.loops.len() as u32);
        self.loops.insert(name, id);
        self.case.names.loops.push(name.into());
        self.loop_types.push(Vec::new());
        id
    }

    fn declare_loop(&mut self, cursor: &mut Cursor<'a>) -> Parsed<LoopId> {
        let name = cursor.name("the loop's name")?;
        refuse_repeat(name, self.loops.contains_key(name.text))?;
        Ok(self.new_loop(name.text))
    }

    pub fn known_loop(&self, cursor: &mut Cursor<'a>) -> Parsed<LoopId> {
        look_up(&self.loops, cursor.name("a loop's name")?, "loop")
    }

    pub fn known_struct(&self, name: Word<'a>) -> Parsed<StructId> {
        look_up(&self.structs, name, "struct")
    }

    /// Reads what an array holds. An item type's name wins over a struct's.
    pub fn array_descr(&self, name: Word<'a>) -> Parsed<Descr> {
        let item = Item::ALL.into_iter().find(|item| item.name() == name.text).map(Descr::Item);
        item.or_else(|| self.structs.get(name.text).map(|&id| Descr::Struct(id))).ok_or_else(|| {
            let items = Item::ALL.map(Item::name).join(", ");
            name.error(format!(
                "expected an item type ({items}) or a struct, found {}",
                name.quoted()
            ))
        })
    }

    pub fn known_field(&self, owner: StructId, name: Word<'a>) -> Parsed<u32> {
        self.field(Some(owner), name.text)
            .ok_or_else(|| name.error(format!("the struct has no field {}", name.quoted())))
    }

    fn field(&self, owner: Option<StructId>, name: &'a str) -> Option<u32> {
        std::iter::successors(owner, |&id| self.layouts.get(id)?.parent)
            .find_map(|id| self.fields.get(&(id, name)).copied())
    }

    fn known_exit(&self, cursor: &mut Cursor<'a>) -> Parsed<ExitId> {
        let name = cursor.name("a guard's name")?;
        match self.points.get(name.text) {
            Some(&Named { point: Point::Exit(id), defined: true, .. }) => Ok(id),
            _ => Err(name.error(format!("no guard above is named {}", name.quoted()))),
        }
    }

    /// Finds or makes the id of a guard, label or finish, which this mention may define.
    pub fn point(&mut self, name: Word<'a>, is_label: bool, defines: bool) -> Parsed<u32> {
        let names = &mut self.case.names;
        let named = self.points.entry(name.text).or_insert_with(|| {
            let spellings = if is_label { &mut names.labels } else { &mut names.exits };
            let index = spellings.len() as u32;
            spellings.push(name.text.into());
            let point =
                if is_label { Point::Label(LabelId(index)) } else { Point::Exit(ExitId(index)) };
            Named { point, first_mention: name, defined: false }
        });
        refuse_repeat(name, defines && named.defined)?;
        named.defined |= defines;
        match (named.point, is_label) {
            (Point::Label(LabelId(index)), true) | (Point::Exit(ExitId(index)), false) => Ok(index),
            _ => Err(name.error(format!("{} is used for a label and for an exit", name.quoted()))),
        }
    }

    /// Reads a literal or an `@name`.
    pub fn constant(&self, word: Word<'a>, required: Option<Type>) -> Parsed<Operand> {
        let Some(name) = word.text.strip_prefix('@') else {
            return Ok(literal::parse(word, required)?.literal.into());
        };
        let helper =
            Helper::ALL.iter().find(|helper| helper.name() == name).map(|helper| helper.operand());
        let global = helper.or_else(|| self.data.get(name).copied());
        global.ok_or_else(|| {
            let helpers = Helper::ALL.iter().map(|helper| -> &str { helper.name() });
            let suggestion = word.suggestion(self.data.keys().copied().chain(helpers));
            let kinds = "helper, function, buffer, object or array";
            word.error(format!("{} is no {kinds}{suggestion}", word.quoted()))
        })
    }

    fn struct_step(&mut self, cursor: &mut Cursor<'a>) -> Parsed<Step> {
        let name = cursor.name("the struct's name")?;
        refuse_repeat(name, self.structs.contains_key(name.text))?;
        let parent = if cursor.eat(":") {
            Some(self.known_struct(cursor.name("a struct's name")?)?)
        } else {
            None
        };
        let id = StructId(self.structs.len() as u32);
        let first = parent.map_or(0, |parent| self.layouts[parent].fields.len() as u32);
        let too_many = || {
            name.error(format!(
                "a case has at most {} structs of {} fields",
                Layouts::MAX_STRUCTS,
                Layouts::MAX_FIELDS
            ))
        };
        let mut spellings = Vec::new();
        let fields = cursor.list("{", "}", |cursor| {
            let field = cursor.name("a field's name")?;
            if spellings.len() == Layouts::MAX_FIELDS {
                return Err(too_many());
            }
            refuse_repeat(field, self.field(parent, field.text).is_some())?;
            let index = first + spellings.len() as u32;
            refuse_repeat(field, self.fields.insert((id, field.text), index).is_some())?;
            spellings.push(field.text.to_string());
            cursor.expect(":")?;
            item(cursor)
        })?;
        self.layouts.declare(parent, &fields).ok_or_else(too_many)?;
        self.structs.insert(name.text, id);
        self.case.names.structs.push(name.text.into());
        self.case.names.fields.push((spellings, first));
        self.case.names.parents.push(parent);
        Ok(Step::Struct { parent, fields, line: cursor.line })
    }

    fn unused_global(&self, cursor: &mut Cursor<'a>) -> Parsed<&'a str> {
        let name = cursor.name("a name")?;
        let is_helper = Helper::ALL.iter().any(|helper| helper.name() == name.text);
        refuse_repeat(name, is_helper || self.data.contains_key(name.text))?;
        Ok(name.text)
    }

    fn new_global(&mut self, name: &'a str, ty: Type) -> GlobalId {
        let id = GlobalId(Helper::FIRST_DATA_GLOBAL + self.data.len() as u32);
        self.data.insert(name, Operand::Global(id, ty));
        self.case.names.data.push(name.into());
        id
    }

    fn data_step(&mut self, keyword: &str, cursor: &mut Cursor<'a>) -> Parsed<Step> {
        let name = self.unused_global(cursor)?;
        let length = |cursor: &mut Cursor<'a>| cursor.number("a length", Case::MAX_DATA_BYTES);
        let data = match keyword {
            "buffer" => Data::Buffer(cursor.number("a size", Case::MAX_DATA_BYTES)?),
            "object" => Data::Object(self.known_struct(cursor.name("a struct's name")?)?),
            "string" => Data::Str(length(cursor)?),
            "unicode" => Data::Unicode(length(cursor)?),
            _ => match self.array_descr(cursor.name("an item type")?)? {
                Descr::Item(item) => Data::Array(item, length(cursor)?),
                Descr::Struct(id) => Data::Records(id, length(cursor)?),
                _ => unreachable!("an array holds items or structs"),
            },
        };
        Ok(Step::Data { id: self.new_global(name, data.ty()), data, line: cursor.line })
    }

    fn answers(&self, cursor: &mut Cursor<'a>) -> Parsed<Step> {
        let Operand::Global(function, _) =
            look_up(&self.data, cursor.name("a function's name")?, "function")?
        else {
            unreachable!("a declared name is a global")
        };
        let answers = cursor.list("[", "]", |cursor| {
            let word = cursor.atom("an answer")?;
            if word.text != "raise" {
                return self.constant(word, None).map(Answer::Give);
            }
            let word = cursor.atom("a fixed object")?;
            match self.constant(word, None)? {
                Operand::Global(id, _) => Ok(Answer::Raise(id)),
                _ => Err(word.error(format!("expected a fixed object, found {}", word.quoted()))),
            }
        })?;
        Ok(Step::Answers { function, answers, line: cursor.line })
    }

    fn run(&mut self, cursor: &mut Cursor<'a>) -> Parsed<Step> {
        let target = self.known_loop(cursor)?;
        let mut types = self.loop_types[target.index()].iter().copied();
        let args = cursor
            .list("(", ")", |cursor| self.constant(cursor.atom("a constant")?, types.next()))?;
        let mut expect = None;
        if cursor.eat("=>") {
            let exit = ExitId(self.point(cursor.name("an exit's name")?, false, false)?);
            let mut types = self.exit_types.get(&exit).into_iter().flatten().copied();
            let values = cursor.list("[", "]", |cursor| {
                self.expected(cursor.atom("a value")?, types.next().flatten())
            })?;
            expect = Some((exit, values));
        }
        Ok(Step::Run(Run { target, args, expect, line: cursor.line }))
    }

    fn expected(&self, word: Word<'a>, ty: Option<Type>) -> Parsed<Expected> {
        match word.text {
            "_" => return Ok(Expected::Anything),
            "None" => return Ok(Expected::Hole),
            "ref" => return Ok(Expected::NonNull),
            "nan" | "nan_s" | "nan_f32" | "nan_f64" => return Ok(Expected::AnyNan),
            _ => {}
        }
        if word.text.starts_with('@')
            && let Operand::Global(id, _) = self.constant(word, None)?
        {
            return Ok(Expected::Global(id));
        }
        let literal::Written { literal, nan_lanes } = match literal::parse(word, ty) {
            // A number that an exit's word cannot hold is an expectation that is never met.
            Err(_) if !ty.is_some_and(Type::is_wide) => literal::parse(word, None)?,
            parsed => parsed?,
        };
        Ok(literal.to_const().map_or(Expected::Wide { literal, nan_lanes }, Expected::Bits))
    }

    fn osr(&mut self, cursor: &mut Cursor<'a>) -> Parsed<Step> {
        let id = self.declare_loop(cursor)?;
        let listed = cursor.list("[", "]", |cursor| {
            let name = cursor.name("a value")?;
            Ok((name, if cursor.eat("=") { Some(cursor.atom("a constant")?) } else { None }))
        })?;
        cursor.keyword("from")?;
        let unit_name = { *cursor }.name("a unit's name")?;
        let source = self.known_exit(&mut { *cursor }).map(Entry::Bridge);
        let source = self.known_loop(cursor).map(Entry::Loop).or(source).ok();
        let found = source.and_then(|source| Some((source, self.scopes.get(&source)?)));
        let (source, scope) = found.ok_or_else(|| {
            unit_name.error(format!("no loop or bridge above is named {}", unit_name.quoted()))
        })?;
        cursor.keyword("at")?;
        let block = look_up(&scope.blocks, cursor.name("a block's name")?, "block")?;
        let mut values = Vec::new();
        for (name, fixed) in listed {
            let value = scope.find(name).ok_or_else(|| {
                name.error(format!("{} is not a value of {}", name.quoted(), unit_name.quoted()))
            })?;
            values.push((
                value,
                fixed.map(|word| self.constant(word, Some(value.ty()))).transpose()?,
            ));
        }
        let osr = Osr { id, source, block, values, line: cursor.line };
        self.loop_types[id.index()] = osr.inputs().map(Value::ty).collect();
        Ok(Step::Osr(osr))
    }
}

pub(super) fn item(cursor: &mut Cursor<'_>) -> Parsed<Item> {
    one_of(cursor, "an item type", Item::ALL.map(|item| (item.name(), item)))
}

pub(super) fn one_of<T: Copy>(
    cursor: &mut Cursor<'_>,
    what: &str,
    choices: impl IntoIterator<Item = (&'static str, T)> + Clone,
) -> Parsed<T> {
    let word = cursor.name(what)?;
    let found = choices.clone().into_iter().find(|&(name, _)| name == word.text);
    found.map(|(_, choice)| choice).ok_or_else(|| {
        let names: Vec<&str> = choices.into_iter().map(|(name, _)| name).collect();
        word.error(format!("expected {what} ({}), found {}", names.join(", "), word.quoted()))
    })
}

fn look_up<T: Copy>(table: &FxHashMap<&str, T>, name: Word<'_>, kind: &str) -> Parsed<T> {
    table.get(name.text).copied().ok_or_else(|| {
        let suggestion = name.suggestion(table.keys().copied());
        name.error(format!("no {kind} above is named {}{suggestion}", name.quoted()))
    })
}

fn refuse_repeat(name: Word<'_>, taken: bool) -> Parsed<()> {
    if taken {
        Err(name.error(format!("the name {} is already taken", name.quoted())))
    } else {
        Ok(())
    }
}

fn version(cursor: &mut Cursor<'_>) -> Parsed<()> {
    let word = cursor.atom("a version number")?;
    match word.text.parse::<u64>() {
        Ok(1..=Case::VERSION) => Ok(()),
        _ => Err(word.error(format!(
            "the case has version {}, and this release reads up to version {}",
            word.quoted(),
            Case::VERSION
        ))),
    }
}
