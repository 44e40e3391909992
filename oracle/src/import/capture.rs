//! Undoes what happens to a log on its way to a file: a terminal's colours, and what a logging
//! service puts before each line.

use std::borrow::Cow;

/// The log without its escape sequences. Each line keeps its number.
pub(crate) fn plain_text(bytes: &[u8]) -> Cow<'_, str> {
    // A merge point quotes the program, whose text may be in any encoding.
    let text = String::from_utf8_lossy(bytes);
    if !text.contains('\x1b') {
        return text;
    }
    // Line by line, so that a sequence that never ends takes no more than its own.
    let lines: Vec<Cow<'_, str>> = text.split('\n').map(console::strip_ansi_codes).collect();
    lines.join("\n").into()
}

/// What stands before one line, such as `Dec 29 04:03:44 host pypy3[71]: `. Those of other lines
/// have other words and numbers between the same punctuation.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Prefix<'a>(pub &'a str);

impl Prefix<'_> {
    /// `line` without its own prefix, or whole if it has none of this form.
    pub fn strip(self, line: &str) -> &str {
        self.rest_of(line).unwrap_or(line)
    }

    fn rest_of(self, mut line: &str) -> Option<&str> {
        let mut model = self.0.trim_start();
        while let Some(next) = model.chars().next() {
            if next.is_alphanumeric() {
                model = after_word(model)?;
                line = after_word(line)?;
            } else {
                model = model.strip_prefix(next)?;
                line = line.strip_prefix(next)?;
            }
            // Numbers are often padded to a width.
            model = model.trim_start();
            line = line.trim_start();
        }
        Some(line)
    }
}

fn after_word(text: &str) -> Option<&str> {
    let rest = text.trim_start_matches(char::is_alphanumeric);
    (rest.len() < text.len()).then_some(rest)
}
