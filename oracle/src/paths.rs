//! Puts a path into text, JSON or a shell command without losing a byte.
//!
//! A path need not be UTF-8, and a `String` must be. So [`exact`] writes each stray byte as a mark
//! and two hex digits, and the command's output turns those back just before it is printed.

use std::ffi::OsStr;
use std::fmt::Write;

/// A noncharacter, which Unicode sets aside for a program's own use.
const MARK: char = '\u{fdd0}';

/// `path`, for text that goes through [`as_bytes`] or [`as_json`].
pub(crate) fn exact(path: impl AsRef<OsStr>) -> String {
    let marked = |bytes: &[u8]| bytes.iter().map(|byte| format!("{MARK}{byte:02x}")).collect();
    let mark_itself: String = marked(MARK.to_string().as_bytes());
    let mut text = String::new();
    for chunk in path.as_ref().as_encoded_bytes().utf8_chunks() {
        text += &chunk.valid().replace(MARK, &mark_itself);
        text += &marked(chunk.invalid());
    }
    text
}

/// Replaces each marked byte with what `spelled` makes of it.
fn unmarked(text: &str, spelled: impl Fn(u8) -> Vec<u8>) -> Vec<u8> {
    let mut pieces = text.split(MARK);
    let mut bytes = Vec::from(pieces.next().unwrap_or_default());
    for piece in pieces {
        let byte = piece.get(..2).and_then(|digits| u8::from_str_radix(digits, 16).ok());
        if let Some(byte) = byte.filter(|byte| !byte.is_ascii()) {
            bytes.extend(spelled(byte));
            bytes.extend(piece[2..].bytes());
        } else {
            bytes.extend(format!("{MARK}{piece}").bytes());
        }
    }
    bytes
}

pub(crate) fn as_bytes(text: &str) -> Vec<u8> {
    unmarked(text, |byte| vec![byte])
}

/// A stray byte becomes a lone surrogate, from `\udc80` to `\udcff`, as in Python's file names.
pub(crate) fn as_json(document: &str) -> Vec<u8> {
    unmarked(document, |byte| format!("\\udc{byte:02x}").into_bytes())
}

/// One word of a command for any POSIX shell. It is plain UTF-8, so that it can be copied.
pub(crate) fn shell_word(word: impl AsRef<OsStr>) -> String {
    let mut quoted = String::new();
    for chunk in word.as_ref().as_encoded_bytes().utf8_chunks() {
        if !chunk.valid().is_empty() {
            quoted += &shlex::try_quote(chunk.valid()).unwrap_or_default();
        }
        for byte in chunk.invalid() {
            _ = write!(quoted, r#""$(printf '\{byte:o}')""#);
        }
    }
    if quoted.is_empty() { "''".into() } else { quoted }
}

#[cfg(test)]
mod tests {
    use std::os::unix::ffi::OsStrExt;
    use std::process::Command;

    use super::*;

    const NAMES: [&[u8]; 5] =
        [b"plain", b"caf\xe9 it's", b"\xff\xfe$x\n\xc3", "\u{fdd0}e9 é".as_bytes(), b""];

    #[test]
    fn every_name_comes_back_from_text_and_from_a_shell() {
        for name in NAMES.map(OsStr::from_bytes) {
            assert_eq!(as_bytes(&exact(name)), name.as_bytes());
            let command = format!("printf %s/ {}", shell_word(name));
            let printed = Command::new("sh").args(["-c", &command]).output().unwrap().stdout;
            assert_eq!(printed, [name.as_bytes(), b"/"].concat(), "{command}");
        }
    }

    #[test]
    fn json_has_a_surrogate_for_each_stray_byte_and_keeps_other_text() {
        let document = serde_json::json!([exact(OsStr::from_bytes(b"\\caf\xe9")), "\u{fdd0}22"]);
        let expected = "[\"\\\\caf\\udce9\",\"\u{fdd0}22\"]";
        assert_eq!(as_json(&document.to_string()), expected.as_bytes());
    }
}
