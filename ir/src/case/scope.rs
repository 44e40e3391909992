//! The names of one unit's values and blocks, while it is parsed.
//!
//! A `v` has the type that its definition declares. A block may come below those that it
//! dominates, so the declarations of a unit are gathered before its first op is read.

use rustc_hash::FxHashMap;

use super::cursor::{Cursor, Parsed, Word};
use super::literal;
use crate::unit::ValueName;
use crate::{BlockId, Type, Unit, Value};

#[derive(Debug, Default)]
pub(super) struct Scope<'a> {
    values: FxHashMap<ValueName, Value>,
    pub blocks: FxHashMap<&'a str, BlockId>,
    /// The text of the type that each `v` first declares.
    declared: FxHashMap<ValueName, Word<'a>>,
}

fn value_name(text: &str) -> Option<ValueName> {
    let letter = Type::ALL.into_iter().find(|ty| text.starts_with(ty.letter()));
    if letter.is_none() && !text.starts_with('v') {
        return None;
    }
    let digits = &text[1..];
    if digits.len() > 18 || !digits.bytes().all(|byte| byte.is_ascii_digit()) {
        return None;
    }
    Some(ValueName { letter, number: digits.parse().ok()? })
}

impl<'a> Scope<'a> {
    /// Notes the types that a line of the unit declares. Its errors wait until it is parsed.
    pub fn look_ahead(&mut self, mut line: Cursor<'a>) {
        if line.sees("v") {
            _ = self.note_declaration(&mut line);
        } else if line.sees("block") && line.keyword("block").is_ok() && line.name("").is_ok() {
            _ = line.list("(", ")", |line| self.note_declaration(line));
        }
    }

    fn note_declaration(&mut self, cursor: &mut Cursor<'a>) -> Parsed<()> {
        let name = value_name(cursor.name("a value")?.text);
        if let Some(name) = name
            && cursor.eat(":")
        {
            self.declared.entry(name).or_insert(cursor.name("a type")?);
        }
        Ok(())
    }

    /// A value that the unit has mentioned.
    pub fn find(&self, word: Word<'_>) -> Option<Value> {
        self.values.get(&value_name(word.text)?).copied()
    }

    /// The type that the text of a value or a constant shows.
    pub fn written_type(&self, word: Word<'_>) -> Option<Type> {
        match value_name(word.text) {
            Some(name) => self.type_of(name, word).ok(),
            None => literal::written_type(word),
        }
    }

    fn type_of(&self, name: ValueName, word: Word<'_>) -> Parsed<Type> {
        if let Some(ty) = name.letter {
            return Ok(ty);
        }
        match self.declared.get(&name) {
            Some(&declared) => literal::number_type(declared),
            None => Err(word.error(format!("{} is not defined with a type", word.text))),
        }
    }

    /// The value that `word` names, or `None` if it is no value's name.
    pub fn value(&mut self, unit: &mut Unit, word: Word<'_>) -> Parsed<Option<Value>> {
        let Some(name) = value_name(word.text) else { return Ok(None) };
        if let Some(&value) = self.values.get(&name) {
            return Ok(Some(value));
        }
        let value = unit.new_value(self.type_of(name, word)?);
        unit.spelling.values.push(name);
        self.values.insert(name, value);
        Ok(Some(value))
    }

    /// Reads a value where it is defined: `i0`, or `v0: i16x4`.
    pub fn definition(&mut self, unit: &mut Unit, cursor: &mut Cursor<'a>) -> Parsed<Value> {
        let word = cursor.atom("a value")?;
        let Some(name) = value_name(word.text) else {
            return Err(word.error(format!(
                "expected a value (i, w, f, s, p or v, then digits), found {}",
                word.quoted()
            )));
        };
        if name.letter.is_none() {
            if !cursor.eat(":") {
                return Err(word.error(format!("{0} needs its type, as in `{0}: i8`", word.text)));
            }
            let declared = cursor.name("a type")?;
            let ty = literal::number_type(declared)?;
            if literal::number_type(*self.declared.entry(name).or_insert(declared))? != ty {
                return Err(word.error(format!("{} is defined twice", word.text)));
            }
        } else if cursor.sees(":") {
            return Err(word.error("only a value with the letter v declares its type"));
        }
        Ok(self.value(unit, word)?.expect("the word is a value's name"))
    }

    pub fn block(&mut self, unit: &mut Unit, name: Word<'a>) -> BlockId {
        *self.blocks.entry(name.text).or_insert_with(|| {
            unit.spelling.blocks.push(name.text.into());
            BlockId(unit.spelling.blocks.len() as u32 - 1)
        })
    }
}
