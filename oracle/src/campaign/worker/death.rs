//! Puts a worker's death into words: how it ended, and the line of its output that says why.

use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;

use libc::{SIGABRT, SIGALRM, SIGBUS, SIGFPE, SIGILL, SIGSEGV, SIGTRAP, SIGXCPU};

use super::backtrace::{before_the_stack, place_of_crash};
use crate::subject::last_words::{gist, last_words, printable, quotation};
use crate::verdict::{Finding, Symptom};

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
        let own = [SIGABRT, SIGBUS, SIGFPE, SIGILL, SIGSEGV, SIGTRAP, SIGXCPU, SIGALRM];
        self.signal().is_none_or(|signal| own.contains(&signal))
    }

    fn signal(&self) -> Option<i32> {
        match self.ending {
            Ending::Status(status) => status.signal(),
            Ending::Stuck | Ending::Runaway => None,
        }
    }

    /// Only a compile has these limits.
    pub fn is_out_of_time(&self) -> bool {
        matches!(self.signal(), Some(SIGXCPU | SIGALRM))
    }

    pub fn is_hang(&self) -> bool {
        matches!(self.ending, Ending::Stuck | Ending::Runaway) || self.is_out_of_time()
    }

    fn manner(&self) -> String {
        match (self.ending, self.signal()) {
            (Ending::Stuck, _) | (_, Some(SIGALRM)) => {
                "the compiler waits and does not return".into()
            }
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
        let is_deliberate = matches!(self.signal(), None | Some(SIGABRT));
        last_words(before_the_stack(&self.output), is_deliberate)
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
        quotation(&self.output)
    }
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
