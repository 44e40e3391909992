//! Reads the words and marks of one line.

use std::ops::Range;

use crate::{IrError, Line};

/// Text that is not a valid case. Lines and columns count from 1.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{line}:{column}: {cause}")]
#[non_exhaustive]
pub struct ParseError {
    pub line: u32,
    pub column: u32,
    pub cause: String,
}

pub(super) type Parsed<T> = Result<T, ParseError>;

impl ParseError {
    /// An error about line `line` of `text`, at `token` if the line has it and else at its start.
    pub fn locate(text: &str, line: Line, token: Option<&str>, cause: String) -> ParseError {
        let source = lines(text).nth(line.0.saturating_sub(1) as usize).unwrap_or_default();
        let alone = |&(at, found): &(usize, &str)| {
            !source[..at].ends_with(is_name_char)
                && !source[at + found.len()..].starts_with(is_name_char)
        };
        let at = token.and_then(|token| source.match_indices(token).find(alone)).map(|(at, _)| at);
        let at = at.unwrap_or(source.len() - source.trim_start().len());
        Word { text: "", line: line.0.max(1), source, start: at }.error(cause)
    }

    pub(super) fn from_ir(text: &str, error: IrError) -> ParseError {
        ParseError::locate(text, error.line, error.token.as_deref(), error.cause)
    }
}

/// Splits at LF, CRLF or a lone CR, after any byte order mark.
pub(super) fn lines(text: &str) -> impl Iterator<Item = &str> + Clone {
    text.strip_prefix('\u{feff}').unwrap_or(text).lines().flat_map(|line| line.split('\r'))
}

fn is_name_char(c: char) -> bool {
    c.is_alphanumeric() || c == '_'
}

/// A piece of a line, and where it stands.
#[derive(Clone, Copy, Debug)]
pub(super) struct Word<'a> {
    pub text: &'a str,
    pub line: u32,
    /// The whole line, and the word's offset in it.
    source: &'a str,
    start: usize,
}

impl<'a> Word<'a> {
    pub fn part(self, bytes: Range<usize>) -> Word<'a> {
        Word { start: self.start + bytes.start, text: &self.text[bytes], ..self }
    }

    /// Reads the inside of the word.
    pub fn cursor(self) -> Cursor<'a> {
        let source = &self.source[..self.start + self.text.len()];
        Cursor { source, at: self.start, line: Line(self.line) }
    }

    pub fn error(&self, cause: impl Into<String>) -> ParseError {
        ParseError {
            line: self.line,
            column: self.source[..self.start].chars().count() as u32 + 1,
            cause: cause.into(),
        }
    }

    /// The end of a message about an unknown name. It offers the nearest of `names`, if one is near.
    pub fn suggestion<'n>(&self, names: impl IntoIterator<Item = &'n str>) -> String {
        const LONGEST: usize = 64;
        let word = self.text.trim_start_matches('@').to_ascii_lowercase();
        if word.len() > LONGEST {
            return String::new();
        }
        let distance = |name: &str| {
            let name = name.to_ascii_lowercase();
            // `add` is short for `int_add`.
            let is_short_for = name.split_once('_').is_some_and(|(_, rest)| rest == word);
            if is_short_for { 1 } else { strsim::osa_distance(&word, &name) }
        };
        let nearest = names.into_iter().map(|name| (distance(name), name.len(), name)).min();
        match nearest {
            Some((distance, _, name)) if 3 * distance <= word.len().max(2) + 1 => {
                let sigil = if self.text.starts_with('@') { "@" } else { "" };
                format!("; did you mean `{sigil}{name}`?")
            }
            _ => String::new(),
        }
    }

    /// The text for a message: escaped, and cut if it is long.
    pub fn quoted(&self) -> String {
        let shown: String = self.text.chars().take(40).flat_map(char::escape_debug).collect();
        format!("`{shown}{}`", if self.text.chars().nth(40).is_some() { "..." } else { "" })
    }
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Cursor<'a> {
    source: &'a str,
    at: usize,
    pub line: Line,
}

impl<'a> Cursor<'a> {
    pub fn new(source: &'a str, line: u32) -> Cursor<'a> {
        let source = source.split_once('#').map_or(source, |(code, _)| code);
        let mut cursor = Cursor { source, at: 0, line: Line(line) };
        cursor.take(0);
        cursor
    }

    fn rest(&self) -> &'a str {
        &self.source[self.at..]
    }

    fn take(&mut self, len: usize) -> Word<'a> {
        let word = Word {
            text: &self.rest()[..len],
            line: self.line.0,
            source: self.source,
            start: self.at,
        };
        self.at = self.source.len() - self.rest()[len..].trim_start().len();
        word
    }

    pub fn is_done(&self) -> bool {
        self.rest().is_empty()
    }

    pub fn sees(&self, mark: &str) -> bool {
        self.rest().starts_with(mark)
    }

    pub fn eat(&mut self, mark: &str) -> bool {
        let seen = self.sees(mark);
        if seen {
            self.take(mark.len());
        }
        seen
    }

    pub fn unexpected(&self, wanted: &str) -> ParseError {
        let mut ahead = *self;
        let len = self.name_len().max(self.rest().chars().next().map_or(0, char::len_utf8));
        let found = ahead.take(len);
        let what = if len == 0 { "the end of the line".into() } else { found.quoted() };
        found.error(format!("expected {wanted}, found {what}"))
    }

    pub fn expect(&mut self, mark: &str) -> Parsed<()> {
        if self.eat(mark) { Ok(()) } else { Err(self.unexpected(&format!("`{mark}`"))) }
    }

    pub fn keyword(&mut self, keyword: &str) -> Parsed<()> {
        if &self.rest()[..self.name_len()] != keyword {
            return Err(self.unexpected(&format!("`{keyword}`")));
        }
        self.expect(keyword)
    }

    pub fn end(&self) -> Parsed<()> {
        if self.is_done() { Ok(()) } else { Err(self.unexpected("the end of the line")) }
    }

    fn name_len(&self) -> usize {
        self.rest().find(|c| !is_name_char(c)).unwrap_or(self.rest().len())
    }

    pub fn name(&mut self, what: &str) -> Parsed<Word<'a>> {
        match self.name_len() {
            0 => Err(self.unexpected(what)),
            len => Ok(self.take(len)),
        }
    }

    /// Takes a name if `mark` follows it, and the mark too.
    pub fn name_before(&mut self, mark: &str) -> Option<Word<'a>> {
        let mut ahead = *self;
        let name = ahead.take(self.name_len());
        if name.text.is_empty() || !ahead.eat(mark) {
            return None;
        }
        *self = ahead;
        Some(name)
    }

    /// A value's name or a constant, `nan(0x...)_s` and `<1, 2>_i8x2` included.
    pub fn atom(&mut self, what: &str) -> Parsed<Word<'a>> {
        let rest = self.rest();
        let stop = |text: &str| {
            text.find(|c| !is_name_char(c) && !"@.+-".contains(c)).unwrap_or(text.len())
        };
        let through = |close: char| match rest.find(close) {
            Some(at) => at + 1 + stop(&rest[at + 1..]),
            None => rest.len(),
        };
        let len = match rest.as_bytes() {
            [b'n', b'a', b'n', b'(', ..] => through(')'),
            [b'<', ..] if !rest.contains('>') => {
                return Err(self.take(1).error("the vector lacks its `>`"));
            }
            [b'<', ..] => through('>'),
            _ => stop(rest),
        };
        if len == 0 { Err(self.unexpected(what)) } else { Ok(self.take(len)) }
    }

    pub fn number(&mut self, what: &str, max: u64) -> Parsed<u64> {
        let word = self.atom(what)?;
        let number = match word.text.strip_prefix("0x") {
            Some(digits) => u64::from_str_radix(digits, 16),
            None => word.text.parse(),
        };
        let refuse =
            || word.error(format!("expected {what} from 0 to {max}, found {}", word.quoted()));
        number.ok().filter(|&number| number <= max).ok_or_else(refuse)
    }

    /// Reads `open item, item close`. A comma may follow the last item.
    pub fn list<T>(
        &mut self,
        open: &str,
        close: &str,
        mut item: impl FnMut(&mut Self) -> Parsed<T>,
    ) -> Parsed<Vec<T>> {
        self.expect(open)?;
        let mut items = Vec::new();
        while !self.eat(close) {
            items.push(item(self)?);
            if !self.eat(",") && !self.sees(close) {
                return Err(self.unexpected(&format!("`,` or `{close}`")));
            }
        }
        Ok(items)
    }
}
