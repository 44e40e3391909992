//! Puts an investigation into words, and lists a case's stages.

use std::fmt::Write;
use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind};

use sidexit_ir::Target;

use sidexit_backend::inspect::Inspected;
use sidexit_ir::Entry;
use sidexit_ir::case::{Case, Step};

use super::machine_code::register_value;
use super::{Blame, Investigator};
use crate::verdict::Finding;
use crate::witness::decode;
use crate::witness::interpreter::Invalid;
use crate::witness::machine::Convention;

/// What `show` can print.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum, serde::Serialize, serde::Deserialize,
)]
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

fn heading(case: &Case, entry: Entry) -> String {
    let kind = match entry {
        Entry::Loop(_) => "loop",
        Entry::Bridge(_) => "bridge",
        Entry::Osr(_) => "osr",
    };
    format!("{kind} {}", case.names.unit(entry))
}

/// Each unit's heading and its text at one stage. The second part says why the list stops early, if it does.
pub(crate) type Listed = (Vec<(String, String)>, Option<String>);

pub(crate) fn listing(
    investigator: &mut Investigator,
    case: &Case,
    stage: Listing,
) -> Result<Listed, Invalid> {
    investigator.harness.config.verify = false;
    investigator.harness.reset(case)?;
    if case.settings.subject.is_some() {
        return Ok(investigator.foreign_listing(case, stage));
    }
    investigator.units.clear();
    let mut texts = Vec::new();
    for (index, step) in case.steps.iter().enumerate() {
        if !matches!(step, Step::Loop { .. } | Step::Bridge { .. } | Step::Osr(_)) {
            _ = investigator.harness.declare(step);
            continue;
        }
        if investigator.compile(case, index).is_none() {
            return Ok((texts, Some(does_not_compile(step))));
        }
        let mut unit = investigator.units.pop().expect("the unit was compiled");
        let text = match stage {
            Listing::Ir => {
                unit.unit.drop_unreachable_blocks().expect("the unit has compiled");
                case.names.unit_text(&unit.unit)
            }
            Listing::Select => investigator.harness.jit.dump(sidexit_backend::Stage::Select),
            Listing::Alloc => investigator.harness.jit.dump(sidexit_backend::Stage::Alloc),
            Listing::Asm => investigator.disassembly(case, &unit),
        };
        texts.push((heading(case, unit.entry), text));
    }
    Ok((texts, None))
}

fn does_not_compile(step: &Step) -> String {
    format!("the unit on line {} does not compile", step.line().0)
}

impl Investigator {
    /// The instructions at `offsets` of the unit, a line each.
    fn lines(&self, code: &[u8], offsets: Range<usize>, marked: Option<u64>, text: &mut String) {
        for instruction in
            decode::instructions(self.target(), &code[offsets.clone()], offsets.start as u64)
        {
            let bytes = &code[instruction.address as usize..instruction.end() as usize];
            let (bytes, width): (String, usize) = match bytes.first_chunk() {
                Some(&word) if self.target() == Target::Aarch64 => {
                    (format!("{:08x}", u32::from_le_bytes(word)), 9)
                }
                _ => (bytes.iter().map(|byte| format!("{byte:02x}")).collect(), 22),
            };
            let mark = if Some(instruction.address) == marked { '>' } else { ' ' };
            _ = writeln!(
                text,
                "  {mark} {:04x}  {bytes:width$} {}",
                instruction.address,
                instruction.text()
            );
        }
    }

    /// Another compiler's stages are its own listing, and the code that it installs for each unit.
    fn foreign_listing(&mut self, case: &Case, stage: Listing) -> Listed {
        let mut texts = Vec::new();
        for step in &case.steps {
            _ = self.harness.declare(step);
            let Some((entry, unit)) = step.unit() else { continue };
            if !catch_unwind(AssertUnwindSafe(|| self.harness.compile_step(step, unit).is_ok()))
                .unwrap_or(false)
            {
                return (texts, Some(does_not_compile(step)));
            }
            let mut text = String::new();
            for range in
                self.harness.jit.linker().foreign.iter().flat_map(|foreign| &foreign.installed)
            {
                let mut code = vec![0; (range.end - range.start) as usize];
                self.harness.jit.read_code(range.start, &mut code);
                self.lines(&code, 0..code.len(), None, &mut text);
            }
            texts.push((
                heading(case, entry),
                if stage == Listing::Ir { case.names.unit_text(unit) } else { text },
            ));
        }
        if matches!(stage, Listing::Select | Listing::Alloc) {
            texts = vec![(
                format!("; subject {}", self.harness.subject().0.name()),
                self.subject_listing(),
            )];
        }
        (texts, None)
    }

    fn disassembly(&self, case: &Case, unit: &Inspected) -> String {
        let (code, compiled, mut text, mut listed) =
            (self.code(unit), &unit.compiled, String::new(), 0);
        let ops = compiled
            .op_offsets
            .iter()
            .map(|&(op, offset)| (case.names.op(&unit.unit, &unit.unit.ops[op as usize]), offset));
        let rest = (compiled.end_offset < compiled.code_size)
            .then(|| ("# exits and slow paths".to_string(), compiled.end_offset));
        for (line, offset) in ops.chain(rest) {
            self.lines(&code, listed..offset as usize, None, &mut text);
            _ = writeln!(text, "{line}");
            listed = offset as usize;
        }
        self.lines(&code, listed..code.len(), None, &mut text);
        text
    }

    /// The blame for `finding`, and all the evidence as text.
    pub fn explain(&mut self, case: &Case, finding: &Finding) -> (Blame, String) {
        let case = &*self.harness.config.imposed_on(case);
        let lead = self.investigate(case, finding);
        let at_line = |line: u32| if line == 0 { String::new() } else { format!(" (line {line})") };
        let step = match case.steps.get(finding.step) {
            Some(Step::Run(run)) => case.names.run(run),
            Some(Step::Osr(osr)) => heading(case, Entry::Osr(osr.id)),
            step => step
                .and_then(Step::unit)
                .map_or("the case".into(), |(entry, _)| heading(case, entry)),
        };
        let mut text = format!("At {step}{}:\n  {}\n", at_line(finding.line), finding.message);
        if let Some((unit, op)) = lead.op.map(|(unit, op)| (&self.units[unit], op)) {
            let source = &unit.unit.ops[op];
            _ = writeln!(
                text,
                "\nThe first op that goes wrong, in {}{}:\n  {}",
                heading(case, unit.entry),
                at_line(source.line.0),
                case.names.op(&unit.unit, source)
            );
            if !lead.remark.is_empty() {
                _ = writeln!(text, "  {}", lead.remark);
            }
            self.machine_side(unit, op, lead.pc, &mut text);
        } else if !lead.remark.is_empty() {
            _ = writeln!(text, "  {}", lead.remark);
        }
        _ = writeln!(text, "\nBlame: {}, because {}", lead.blame.stage, lead.blame.evidence);
        let listing = self.subject_listing();
        if !listing.is_empty() {
            _ = write!(text, "\n{listing}");
        }
        (lead.blame, text)
    }

    /// An op's instructions, and Unicorn's registers on the way into them.
    fn machine_side(&self, unit: &Inspected, op: usize, pc: Option<u64>, text: &mut String) {
        let (code, offset) = (self.code(unit), |address: u64| address - unit.compiled.address);
        let own: Vec<_> = unit
            .emitted
            .iter()
            .filter(|emitted| emitted.op == op && emitted.moves < emitted.code.end)
            .collect();
        let Some(first) = own.first() else { return };
        text.push_str("\nIts instructions:\n");
        for emitted in &own {
            _ = writeln!(text, "  {}", emitted.text);
            self.lines(
                &code,
                offset(emitted.moves) as usize..offset(emitted.code.end) as usize,
                pc.map(offset),
                text,
            );
        }
        let pc = pc.unwrap_or(first.code.start);
        let Some(registers) = self.steps.iter().rfind(|step| step.pc == pc) else { return };
        _ = writeln!(text, "\nUnicorn's registers on its last visit to {:04x}:", offset(pc));
        let is_used = |reg: &&sidexit_backend::mir::Reg| {
            own.iter().any(|emitted| emitted.registers.contains(**reg))
        };
        let shown: Vec<String> = self
            .target()
            .registers()
            .iter()
            .filter(is_used)
            .map(|&reg| {
                format!(
                    "{:>5} {:016x}",
                    self.target().register_name(reg),
                    register_value(registers, reg)
                )
            })
            .collect();
        let convention = Convention::of(self.target());
        let frame = [convention.stack_pointer, convention.frame_pointer]
            .map(|number| format!("{:>5} {:016x}", convention.name(number), registers.int[number]));
        [shown, frame.into()]
            .concat()
            .chunks(4)
            .for_each(|row| _ = writeln!(text, "  {}", row.join("  ")));
    }
}
