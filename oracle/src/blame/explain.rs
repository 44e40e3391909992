//! Puts an investigation into words.

use std::fmt::Write;

use sidexit_backend::inspect::Emitted;
use sidexit_ir::case::{Case, Step};

use super::execution::register_value;
use super::listing::{entry_of, heading};
use super::units::{OpAt, addresses};
use super::{Blame, Confirmation, Investigator, Stage};
use crate::isa::{Isa, Registers};
use crate::verdict::Finding;

impl Investigator {
    /// The blame for `finding`, and all the evidence as text.
    ///
    /// If this CPU cannot run the code, it is run again under qemu-user. Should that differ from
    /// Unicorn, the stage is [`Stage::Emulator`].
    pub fn explain(&mut self, case: &Case, finding: &Finding) -> (Blame, String) {
        let case = &*self.harness.config.imposed_on(case);
        self.confirmation = self.confirm(case, finding);
        let mut lead = self.investigate(case, finding);
        if let Some(Confirmation::Disputed(_)) = self.confirmation {
            lead.blame = Blame::new(Stage::Emulator, "Unicorn and qemu-user differ");
        }
        let step = match case.steps.get(finding.step) {
            Some(Step::Run(run)) => case.names.run(run),
            step => step.and_then(entry_of).map_or("the case".into(), |entry| heading(case, entry)),
        };
        let mut text = format!("At {step}{}:\n  {}\n", at_line(finding.line), finding.message);
        if let Some(at) = lead.op {
            let unit = &self.units[at.unit];
            let op = &unit.unit.ops[at.op];
            let place = heading(case, unit.entry) + &at_line(op.line.0);
            _ = writeln!(text, "\nThe first op that goes wrong, in {place}:");
            _ = writeln!(text, "  {}", case.names.op(&unit.unit, op));
        }
        if !lead.remark.is_empty() {
            _ = writeln!(text, "  {}", lead.remark);
        }
        if let Some(at) = lead.op {
            self.write_machine_side(at, lead.pc, &mut text);
        }
        _ = writeln!(text, "\nBlame: {}, because {}", lead.blame.stage, lead.blame.evidence);
        if let Some(confirmation) = &self.confirmation {
            _ = writeln!(text, "{confirmation}");
        }
        let listing = self.subject_listing();
        if !listing.is_empty() {
            _ = write!(text, "\n{listing}");
        }
        (lead.blame, text)
    }

    /// An op's instructions, and Unicorn's registers at `pc` or else on the way into them.
    fn write_machine_side(&self, at: OpAt, pc: Option<u64>, text: &mut String) {
        let unit = &self.units[at.unit];
        let has_code = |emitted: &&Emitted| emitted.op == at.op && emitted.moves < emitted.code.end;
        let own: Vec<&Emitted> = unit.emitted.iter().filter(has_code).collect();
        let Some(first) = own.first() else { return };

        let code = self.code(addresses(unit));
        let offset = |address: u64| address.wrapping_sub(unit.compiled.address);
        text.push_str("\nIts instructions:\n");
        for emitted in &own {
            _ = writeln!(text, "  {}", emitted.text);
            let offsets = offset(emitted.moves) as usize..offset(emitted.code.end) as usize;
            self.write_instructions(&code, offsets, pc.map(offset), text);
        }

        let pc = pc.unwrap_or(first.code.start);
        let Some(registers) = self.steps.iter().rfind(|step| step.pc == pc) else { return };
        _ = writeln!(text, "\nUnicorn's registers on its last visit to {:04x}:", offset(pc));
        for row in self.register_cells(&own, registers).chunks(4) {
            _ = writeln!(text, "  {}", row.join("  "));
        }
    }

    /// The registers that these instructions use, and the two that bound the frame.
    fn register_cells(&self, instructions: &[&Emitted], registers: &Registers) -> Vec<String> {
        let target = self.target();
        let mut cells = Vec::new();
        for &reg in target.registers() {
            if instructions.iter().any(|emitted| emitted.registers.contains(reg)) {
                let name = target.register_name(reg);
                cells.push(format!("{name:>5} {:016x}", register_value(registers, reg)));
            }
        }
        let convention = &Isa::of(target).convention;
        for number in [convention.stack_pointer, convention.frame_pointer] {
            cells.push(format!("{:>5} {:016x}", convention.name(number), registers.int[number]));
        }
        cells
    }
}

/// A case that has no text has no line numbers.
fn at_line(line: u32) -> String {
    if line == 0 { String::new() } else { format!(" (line {line})") }
}
