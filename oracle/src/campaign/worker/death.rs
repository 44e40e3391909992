//! Puts a worker's death into words: how it ended, and the line of its output that says why.

use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;

use libc::{SIGABRT, SIGBUS, SIGFPE, SIGILL, SIGSEGV, SIGTRAP, SIGXCPU};

use super::backtrace::{before_the_stack, place_of_crash};
use crate::verdict::{Finding, Symptom};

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
/// How much of a worker's output an explanation shows.
const SHOWN_LINES: usize = 64;
const SHOWN_COLUMNS: usize = 400;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Ending {
    Status(ExitStatus),
    /// It waited for something that never came, so its parent killed it.
    Stuck,
    /// It took more and more memory, so its parent killed it before its time was up.
    Runaway,
}

#[derive(Debug)]
pub(super) struct Death {
    pub ending: Ending,
    /// The end of what it printed since its last answer.
    pub output: String,
    /// It had not answered a request before, so no earlier one can have damaged it.
    pub was_fresh: bool,
}

impl Death {
    /// A user or the out-of-memory killer may send any other signal.
    pub fn is_its_own_doing(&self) -> bool {
        let own = [SIGABRT, SIGBUS, SIGFPE, SIGILL, SIGSEGV, SIGTRAP, SIGXCPU];
        self.signal().is_none_or(|signal| own.contains(&signal))
    }

    fn signal(&self) -> Option<i32> {
        match self.ending {
            Ending::Status(status) => status.signal(),
            Ending::Stuck | Ending::Runaway => None,
        }
    }

    /// Only a compile has this limit.
    pub fn is_out_of_time(&self) -> bool {
        self.signal() == Some(SIGXCPU)
    }

    pub fn is_hang(&self) -> bool {
        matches!(self.ending, Ending::Stuck | Ending::Runaway) || self.is_out_of_time()
    }

    fn manner(&self) -> String {
        match (self.ending, self.signal()) {
            (Ending::Stuck, _) => "the compiler waits and does not return".into(),
            (Ending::Runaway, _) | (_, Some(SIGXCPU)) => "the compiler does not return".into(),
            (_, Some(signal)) => format!("the worker dies of signal {signal}"),
            (Ending::Status(status), None) => format!("the worker ends with {status}"),
        }
    }

    fn manner_and_place(&self) -> String {
        match place_of_crash(&self.output).filter(|_| !self.is_hang()) {
            Some(place) => format!("{} in {}", self.manner(), printable(&place)),
            None => self.manner(),
        }
    }

    fn last_words(&self) -> Option<String> {
        if self.is_hang() {
            return None;
        }
        let said = || lines(before_the_stack(&self.output));
        let marked = MARKS.iter().find_map(|mark| said().find(|line| line.contains(mark)));
        // A program that aborts or exits usually says why. One that faults has no time to.
        let is_deliberate = matches!(self.signal(), None | Some(SIGABRT));
        let line = marked.or(said().next_back().filter(|_| is_deliberate))?;
        Some(printable(line.trim_matches(['*', ' ', '\t'])))
    }

    /// The same for each case that meets one bug.
    pub fn evidence(&self) -> String {
        match self.last_words() {
            Some(words) => format!("{}: {}", self.manner(), gist(&words)),
            None => self.manner_and_place(),
        }
    }

    pub fn finding(&self) -> Finding {
        let message = match self.last_words() {
            Some(words) => format!("{}: {words}", self.manner()),
            None => self.manner_and_place(),
        };
        Finding { detail: self.evidence(), ..Finding::new(Symptom::WorkerDied, message) }
    }

    /// A paragraph with the end of its output, or nothing if it printed nothing.
    pub fn quotation(&self) -> String {
        let lines: Vec<&str> = lines(&self.output).collect();
        if lines.is_empty() {
            return String::new();
        }
        let mut text = String::from("\nThe end of its output:\n");
        for line in &lines[lines.len().saturating_sub(SHOWN_LINES)..] {
            text += &format!("  {}\n", printable(line));
        }
        text
    }
}

fn lines(output: &str) -> impl DoubleEndedIterator<Item = &str> {
    output.lines().map(str::trim_end).filter(|line| !line.is_empty())
}

fn printable(line: &str) -> String {
    line.chars().take(SHOWN_COLUMNS).map(|c| if c.is_control() { ' ' } else { c }).collect()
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
fn gist(message: &str) -> String {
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

/// Writes `N` for each number but a line number after a colon. Digits within a name stay.
fn without_numbers(text: &str) -> String {
    let mut masked = String::new();
    let mut rest = text;
    while let Some(first) = rest.chars().next() {
        let word_length = rest.find(|c: char| !c.is_alphanumeric()).unwrap_or(rest.len());
        let (piece, after) = rest.split_at(word_length.max(first.len_utf8()));
        let is_number = first.is_ascii_digit() && !masked.ends_with(':');
        masked += if is_number { "N" } else { piece };
        rest = after;
    }
    masked
}

#[cfg(test)]
mod tests {
    use super::*;

    fn evidence(signal: i32, output: &str) -> String {
        let ending = Ending::Status(ExitStatus::from_raw(signal));
        Death { ending, output: output.into(), was_fresh: true }.evidence()
    }

    #[test]
    fn the_evidence_is_the_line_that_says_why_without_what_varies() {
        for (output, words) in [
            (
                "LLVM ERROR: Cannot select: 0x55d0c8: v4i32 = X86ISD::BLEND 0x55d1, undef:v4i32\n  \
                 0x55d1: i64 = Constant<3>\nIn function: f\n",
                "LLVM ERROR: Cannot select: X86ISD::BLEND",
            ),
            (
                "LLVM ERROR: Cannot select: t7: i64,ch = load<(load (s8))> t0, Constant:i64<1>\n",
                "LLVM ERROR: Cannot select: load",
            ),
            (
                "LLVM ERROR: unable to legalize instruction: %5:_(s12) = nsw G_MUL %3:_, %4:_\n",
                "LLVM ERROR: unable to legalize instruction: G_MUL",
            ),
            (
                "bb.0:\n*** Bad machine code: Using an undefined register ***\n- function: f\n\
                 LLVM ERROR: Found 2 machine code errors.\n",
                "Bad machine code: Using an undefined register",
            ),
            (
                "a warning\nsidexit: Foo.cpp:812: int f(): Assertion `n < 64' failed.\nbye\n",
                "sidexit: Foo.cpp:812: int f(): Assertion `n < N' failed.",
            ),
            ("a warning\nno slot for i128 at 0x7f3a\n\n", "no slot for i128 at N"),
        ] {
            assert_eq!(evidence(SIGABRT, output), format!("the worker dies of signal 6: {words}"));
        }
    }

    #[test]
    fn what_was_printed_before_a_fault_or_a_hang_is_not_its_cause() {
        assert_eq!(evidence(SIGSEGV, "a warning\n"), "the worker dies of signal 11");
        assert_eq!(evidence(SIGXCPU, "LLVM ERROR: x\n"), "the compiler does not return");
    }
}
