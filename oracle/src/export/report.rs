//! The Markdown report. All text that a user or a compiler wrote stays inside fences.

use super::Reproducer;
use crate::verdict::{Finding, Symptom};

pub(crate) const REPORT: &str = "report.md";
/// How a report ends, which marks its folder as one that a later export may overwrite.
pub(crate) const SIGNATURE: &str =
    "Found by sidexit, which compares compiled code with an interpreter.\n";
/// More lines of one block are left to the files.
const MOST_LINES: usize = 120;

/// What was seen of the bug.
pub(crate) struct Observed<'a> {
    pub finding: &'a Finding,
    /// What `run.sh` printed, if it was run and showed the bug.
    pub script_output: Option<String>,
    pub disassembly: Option<String>,
}

/// A code block that no line of `text` can end.
fn fenced(language: &str, text: &str) -> String {
    let longest = text.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    let fence = "`".repeat(longest.max(2) + 1);
    let mut block = format!("{fence}{language}\n");
    let mut lines = text.trim_end().lines();
    for line in lines.by_ref().take(MOST_LINES) {
        block += &line.trim_end().replace(|c: char| c.is_control() && c != '\t', " ");
        block += "\n";
    }
    match lines.count() {
        0 => {}
        left => block += &format!("... and {left} more lines\n"),
    }
    block + &fence + "\n"
}

impl Reproducer {
    pub(crate) fn report(&self, observed: &Observed<'_>) -> String {
        let Reproducer { compiler, target, .. } = self;
        let title = match observed.finding.symptom {
            Symptom::Convention => "breaks the calling convention",
            _ if self.run.is_some() => "miscompiles a function",
            _ => "fails to compile a function",
        };
        let input = &self.files[0];
        let language = match input.name.as_str() {
            "bug.ll" => Some("llvm"),
            "bug.clif" => Some("clif"),
            _ => None,
        };
        let mut parts = vec![format!("# {compiler} {title} for {target}\n")];
        parts.push(fenced("sh", &self.command));
        parts.extend(language.map(|language| fenced(language, &input.text)));
        if let Some(run) = &self.run {
            parts.push(format!("## Input\n\n{}", fenced("", &run.input)));
            parts.push(format!("## Expected\n\n{}", fenced("", &run.expected)));
        } else {
            parts.push("## Expected\n\nThe input is valid, so it should compile.\n".into());
        }
        let actual = match &observed.script_output {
            Some(output) if self.run.is_some() => fenced("diff", output),
            Some(output) => fenced("", output),
            None => fenced("", &observed.finding.message),
        };
        parts.push(format!("## Actual\n\n{actual}"));
        if let Some(disassembly) = &observed.disassembly {
            parts.push(format!("## Disassembly\n\n{}", fenced("", disassembly)));
        }
        parts.push(format!(
            "## Reproducing it\n\n\
             `./run.sh` exits 1 while the bug is there, 0 once it is gone, and 2 if a tool is \
             missing.\n`{}` chooses the compiler.\n",
            self.variation
        ));
        parts.push(SIGNATURE.into());
        parts.join("\n")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_text_ends_its_block() {
        assert_eq!(fenced("", "a\n````\n# b\r# c"), "`````\na\n````\n# b # c\n`````\n");
        assert!(fenced("", &"a\n".repeat(MOST_LINES + 2)).ends_with("and 2 more lines\n```\n"));
    }
}
