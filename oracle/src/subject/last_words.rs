//! Finds in what a compiler printed the line that says why it died.

/// A line that holds one of these says why a process is about to die. The first says the most.
const MARKS: [&str; 8] = [
    "Bad machine code",
    "LLVM ERROR",
    "Assertion",
    "assertion",
    "UNREACHABLE",
    "panicked",
    "overflowed its stack",
    "SUMMARY: ",
];
/// How much of the output an explanation shows.
const SHOWN_LINES: usize = 64;
const SHOWN_COLUMNS: usize = 400;

/// A program that aborts or exits `is_deliberate`, and usually says why. One that faults has no
/// time to.
pub(crate) fn last_words(output: &str, is_deliberate: bool) -> Option<String> {
    let marked = MARKS.iter().find_map(|mark| lines(output).find(|line| line.contains(mark)));
    let line = marked.or(lines(output).next_back().filter(|_| is_deliberate))?;
    Some(printable(line.trim_matches(['*', ' ', '\t'])))
}

/// A paragraph with the end of the output, or nothing if there is none.
pub(crate) fn quotation(output: &str) -> String {
    let lines: Vec<&str> = lines(output).collect();
    if lines.is_empty() {
        return String::new();
    }
    let mut text = String::from("\nThe end of its output:\n");
    for line in &lines[lines.len().saturating_sub(SHOWN_LINES)..] {
        text += &format!("  {}\n", printable(line));
    }
    text
}

fn lines(output: &str) -> impl DoubleEndedIterator<Item = &str> {
    output.lines().map(str::trim_end).filter(|line| !line.is_empty())
}

pub(crate) fn printable(line: &str) -> String {
    one_line(line, SHOWN_COLUMNS)
}

/// The first `most` characters, with a space for each control character.
pub(crate) fn one_line(text: &str, most: usize) -> String {
    text.chars().take(most).map(|c| if c.is_control() { ' ' } else { c }).collect()
}

/// `%5`, `$rax`, `t12:` or `0x55d0c8:`, as compilers name the values in an instruction.
fn names_a_value(word: &str) -> bool {
    let is_number = |digits: &str| digits.chars().all(|c| c.is_ascii_hexdigit());
    let node = word.strip_suffix(':').and_then(|name| {
        name.strip_prefix("0x").or(name.strip_prefix('t').filter(|digits| !digits.is_empty()))
    });
    word.starts_with(['%', '$']) || node.is_some_and(is_number)
}

/// A message without what varies from case to case. Of an instruction in it, the opcode stays.
pub(crate) fn gist(message: &str) -> String {
    let words: Vec<&str> = message.split_whitespace().collect();
    let instruction = words.iter().position(|word| names_a_value(word)).unwrap_or(words.len());
    let mut kept = words[..instruction].to_vec();
    if let Some(equals) = words[instruction..].iter().position(|&word| word == "=") {
        let right = &words[instruction + equals + 1..];
        // Flags such as `nsw` may stand before an opcode in capitals.
        let in_capitals = right
            .iter()
            .take_while(|word| word.chars().all(|c| c.is_ascii_alphabetic() || c == '_'))
            .find(|word| word.starts_with(char::is_uppercase));
        let opcode = in_capitals.or(right.first());
        kept.extend(opcode.and_then(|opcode| opcode.split('<').next()));
    }
    without_numbers(&kept.join(" "))
}

/// Writes `N` for each number but a line number after a colon or the word `line`.
/// Digits within a name stay.
fn without_numbers(text: &str) -> String {
    let mut masked = String::new();
    let mut rest = text;
    while let Some(first) = rest.chars().next() {
        let word_length = rest.find(|c: char| !c.is_alphanumeric()).unwrap_or(rest.len());
        let (piece, after) = rest.split_at(word_length.max(first.len_utf8()));
        let is_number =
            first.is_ascii_digit() && !masked.ends_with(':') && !masked.ends_with("line ");
        masked += if is_number { "N" } else { piece };
        rest = after;
    }
    masked
}
