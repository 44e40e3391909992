//! Lists a case's units at one stage, for `show`.

use std::fmt::Write;
use std::ops::Range;

use serde::{Deserialize, Serialize};
use sidexit_ir::case::{Case, Step};
use sidexit_ir::{Entry, Line, Target};

use super::Investigator;
use crate::isa::{self, Isa};
use crate::witness::interpreter::Invalid;

/// What `show` can print.
#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Listing {
    /// The IR that is compiled; for an OSR entry, after its transformation
    Ir,
    /// Machine instructions over virtual registers
    Select,
    /// The same with locations, moves and stack maps
    Alloc,
    /// The disassembly, under the ops that it was made for
    Asm,
}

/// Each unit's heading and its text at one stage, and why the list stops early, if it does.
pub(crate) type Listed = (Vec<(String, String)>, Option<String>);

pub(super) fn heading(case: &Case, entry: Entry) -> String {
    let kind = match entry {
        Entry::Loop(_) => "loop",
        Entry::Bridge(_) => "bridge",
        Entry::Osr(_) => "osr",
    };
    format!("{kind} {}", case.names.unit(entry))
}

/// The way into the unit that `step` compiles.
pub(super) fn entry_of(step: &Step) -> Option<Entry> {
    match step {
        Step::Osr(osr) => Some(Entry::Osr(osr.id)),
        _ => step.unit().map(|(entry, _)| entry),
    }
}

pub(crate) fn listing(
    investigator: &mut Investigator,
    case: &Case,
    stage: Listing,
) -> Result<Listed, Invalid> {
    investigator.harness.config.verify = false;
    investigator.harness.reset(case)?;
    let has_stages = investigator.harness.support().capabilities.stage_evidence;
    if !has_stages && stage == Listing::Alloc {
        let cause = format!(
            "the subject {} has no such stage that we can see; --stage select shows its input, \
             and --stage asm its code",
            investigator.subject_name()
        );
        return Err(Invalid { line: Line::default(), cause });
    }
    if investigator.harness.support().capabilities.runs_its_code && stage == Listing::Asm {
        let cause = format!(
            "the subject {} keeps its code; --stage select shows its listing",
            investigator.subject_name()
        );
        return Err(Invalid { line: Line::default(), cause });
    }
    let mut texts = Vec::new();
    for (index, step) in case.steps.iter().enumerate() {
        _ = investigator.harness.declare(step);
        let Some(entry) = entry_of(step) else { continue };
        let text = if has_stages {
            investigator.stage_text(case, index, stage)
        } else {
            investigator.opaque_text(case, step, stage)
        };
        let Some(text) = text else {
            let cause = format!("the unit on line {} does not compile", step.line().0);
            return Ok((texts, Some(cause)));
        };
        texts.push((heading(case, entry), text));
    }
    // All that such a subject shows of its stages is its own listing, of the whole case.
    if !has_stages && stage == Listing::Select {
        let heading = format!("; subject {}", investigator.subject_name());
        texts = vec![(heading, investigator.subject_listing())];
    }
    Ok((texts, None))
}

impl Investigator {
    fn stage_text(&mut self, case: &Case, index: usize, stage: Listing) -> Option<String> {
        self.forget_units();
        let unit = self.compile(case, index)?;
        Some(match stage {
            Listing::Ir => {
                let mut unit = unit.unit.clone();
                unit.drop_unreachable_blocks().expect("the unit has compiled");
                case.names.unit_text(&unit)
            }
            Listing::Select => self.harness.back_end()?.dump(sidexit_backend::Stage::Select),
            Listing::Alloc => self.harness.back_end()?.dump(sidexit_backend::Stage::Alloc),
            Listing::Asm => self.disassembly(case, 0),
        })
    }

    /// The unit as it is written, or else the code that the subject installs for it.
    fn opaque_text(&mut self, case: &Case, step: &Step, stage: Listing) -> Option<String> {
        let unit = match step {
            Step::Osr(osr) => case.unit(osr.source)?,
            _ => step.unit()?.1,
        };
        let output = self.harness.try_compile(case, step, unit)?;
        if stage == Listing::Ir {
            return Some(case.names.unit_text(unit));
        }
        let mut text = String::new();
        for range in output.installed {
            let code = self.code(range);
            self.write_instructions(&code, 0..code.len(), None, &mut text);
        }
        Some(text)
    }

    /// Each op of a unit, with its instructions below it.
    fn disassembly(&self, case: &Case, position: usize) -> String {
        let unit = &self.units[position];
        let code = &self.sources[position].code;
        let mut captions = Vec::new();
        for &(op, offset) in &unit.compiled.op_offsets {
            let caption = case.names.op(&unit.unit, &unit.unit.ops[op as usize]);
            captions.push((offset as usize, caption));
        }
        if unit.compiled.end_offset < unit.compiled.code_size {
            captions.push((unit.compiled.end_offset as usize, "# exits and slow paths".into()));
        }
        let mut text = String::new();
        let mut listed = 0;
        for (offset, caption) in captions {
            self.write_instructions(code, listed..offset, None, &mut text);
            _ = writeln!(text, "{caption}");
            listed = offset;
        }
        self.write_instructions(code, listed..code.len(), None, &mut text);
        text
    }

    /// Adds a line for each instruction at `offsets`, and points at the one at `marked`.
    pub(super) fn write_instructions(
        &self,
        code: &[u8],
        offsets: Range<usize>,
        marked: Option<u64>,
        text: &mut String,
    ) {
        let start = offsets.start as u64;
        for instruction in isa::instructions(self.target(), &code[offsets], start) {
            let offset = instruction.address;
            let end = code.len().min(instruction.end() as usize);
            let bytes = hex(self.target(), &code[offset as usize..end]);
            let mark = if Some(offset) == marked { '>' } else { ' ' };
            _ = writeln!(text, "  {mark} {offset:04x}  {bytes} {}", instruction.text());
        }
    }
}

/// An instruction's bytes as its manual writes them, in a column as wide as the usual ones need.
fn hex(target: Target, bytes: &[u8]) -> String {
    let digits = |byte: &u8| format!("{byte:02x}");
    if Isa::of(target).is_byte_coded {
        format!("{:22}", bytes.iter().map(digits).collect::<String>())
    } else {
        format!("{:9}", bytes.iter().take(4).rev().map(digits).collect::<String>())
    }
}
