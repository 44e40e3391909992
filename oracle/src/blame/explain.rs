//! Puts an investigation into words.

use std::fmt::Write;

use sidexit_backend::inspect::Emitted;
use sidexit_ir::Entry;
use sidexit_ir::case::{Case, Step};

use super::execution::register_value;
use super::listing::{entry_of, heading};
use super::probe::{Probing, WrongValue};
use super::slice::Roots;
use super::units::{OpAt, addresses};
use super::{Blame, Confirmation, Investigator, Stage, up_to};
use crate::isa::{Isa, Registers};
use crate::verdict::{Finding, Symptom};

/// The most instructions that are shown of an op, and of those that lead to it.
const SHOWN: usize = 12;

impl Investigator {
    /// The blame for `finding`, and all the evidence as text.
    ///
    /// If this CPU cannot run the code, it is run again under qemu-user. Should that differ from
    /// Unicorn, the stage is [`Stage::Emulator`].
    pub fn explain(&mut self, case: &Case, finding: &Finding) -> (Blame, String) {
        self.explain_with(case, finding, Probing::Allowed)
    }

    pub(crate) fn explain_with(
        &mut self,
        case: &Case,
        finding: &Finding,
        probing: Probing,
    ) -> (Blame, String) {
        let case = &*self.harness.config.imposed_on(case);
        self.confirmation = self.confirm(case, finding);
        let failing = up_to(case, finding);
        let is_opaque = !self.has_stage_evidence(case);
        let may_have_wrong_value = matches!(
            finding.symptom,
            Symptom::WrongResult | Symptom::BadAccess | Symptom::Crash | Symptom::Hang
        );
        let mut wrong_value = None;
        if is_opaque && may_have_wrong_value && probing == Probing::Allowed {
            wrong_value = self.first_wrong_value(&failing);
        }
        let mut lead = self.investigate(case, finding);
        if let Some(Confirmation::Disputed(_)) = self.confirmation {
            lead.blame = Blame::new(Stage::Emulator, "Unicorn and qemu-user differ");
        }
        let mut text = format!("At {}:\n  {}\n", step_name(case, finding.step), finding.message);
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
            if lead.pc.is_none() {
                self.move_to_the_end(&failing);
            }
            self.write_machine_side(at, lead.pc, &mut text);
        }
        if let Some(wrong) = wrong_value {
            write_wrong_value(case, &wrong, &mut text);
        }
        if is_opaque {
            self.write_trace(&failing, finding, &mut text);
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
        let steps = &self.trace.steps;
        let Some(visit) = steps.iter().rposition(|step| step.pc == pc) else { return };
        let registers = &steps[visit];
        _ = writeln!(text, "\nUnicorn's registers on its last visit to {:04x}:", offset(pc));
        for row in self.register_cells(&own, registers).chunks(4) {
            _ = writeln!(text, "  {}", row.join("  "));
        }

        let is_own =
            |pc: u64| own.iter().any(|emitted| (emitted.moves..emitted.code.end).contains(&pc));
        let count = steps[visit..].iter().take(SHOWN).take_while(|step| is_own(step.pc)).count();
        let roots = Roots { steps: visit..visit + count.max(1), ..Roots::default() };
        text.push_str("\nWhat they did there, after the instructions that made their operands:\n");
        self.write_slice(
            &self.slice(&roots, count + SHOWN),
            Some(visit),
            unit.compiled.address,
            text,
        );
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

/// Such as `loop main (line 3)`.
pub(crate) fn step_name(case: &Case, index: usize) -> String {
    let Some(step) = case.steps.get(index) else { return "the case".into() };
    let name = match step {
        Step::Run(run) => case.names.run(run),
        Step::Invalidate { target, .. } => {
            format!("invalidate {}", case.names.unit(Entry::Loop(*target)))
        }
        _ => entry_of(step).map_or("the case".into(), |entry| heading(case, entry)),
    };
    name + &at_line(step.line().0)
}

fn write_wrong_value(case: &Case, wrong: &WrongValue, text: &mut String) {
    let Some((entry, unit)) = case.steps[wrong.at.step].unit() else { return };
    let op = &unit.ops[wrong.at.op];
    let place = heading(case, entry) + &at_line(op.line.0);
    _ = writeln!(text, "\nThe first value that goes wrong, in {place}:");
    _ = writeln!(text, "  {}", case.names.op(unit, op));
    let WrongValue { value, seen, expected, .. } = wrong;
    let name = unit.value_name(*value);
    _ = writeln!(text, "  {name} is {seen:#}, not {expected:#}, at an exit put right behind it");
}

/// A case that has no text has no line numbers.
fn at_line(line: u32) -> String {
    if line == 0 { String::new() } else { format!(" (line {line})") }
}
