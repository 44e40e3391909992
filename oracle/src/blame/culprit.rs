//! Explains a run of code whose stages are closed to us, from Unicorn's trace of it.

use std::fmt::Write;
use std::ops::Range;

use sidexit_ir::case::Case;
use sidexit_ir::{ExitId, Operand};

use super::Investigator;
use super::slice::{Roots, Slice};
use crate::isa::{Isa, Places, Registers};
use crate::machine::context;
use crate::verdict::{Evidence, Finding, Symptom, Witness};

/// The most instructions that are shown.
const SHOWN: usize = 40;

impl Investigator {
    /// Follows a replay of `case`, which ends in `finding`.
    pub(super) fn write_trace(&mut self, case: &Case, finding: &Finding, text: &mut String) {
        if !finding.machines.contains(&(Witness::Unicorn, false)) {
            if finding.machines == [(Witness::Native, false)] {
                text.push_str("\nUnicorn does not run this code, so there is no trace of it.\n");
            }
            return;
        }
        let Some(&on_entry) = self.trace.steps.first() else { return };
        self.move_to_the_end(case);
        if matches!(finding.evidence, Evidence::NotRestored | Evidence::ControlState)
            && let Some((name, step)) = self.spoiling_write(&on_entry)
        {
            _ = writeln!(text, "\nThe write to {name} that is never undone:");
            let steps = (step.saturating_sub(3)..self.trace.steps.len().min(step + 4)).collect();
            let slice = Slice { steps, is_cut_short: false };
            return self.write_slice(&slice, Some(step), on_entry.pc, text);
        }

        let end = self.trace.steps.len();
        let after_the_run = Roots { steps: end..end, with_jumps: true, ..Roots::default() };
        let [expected, _, seen] = &self.harness.outcomes;
        let (heading, roots) = if finding.symptom != Symptom::WrongResult {
            (
                "that lead to the last one",
                Roots { steps: end.saturating_sub(1)..end, ..after_the_run },
            )
        } else if expected.exit != seen.exit {
            let mut places = Places::default();
            places.insert(Isa::of(self.target()).convention.results[0]);
            ("that chose the exit", Roots { places, ..after_the_run })
        } else if let Some(memory) = seen.exit.and_then(|exit| self.wrong_words(case, exit)) {
            ("that made the exit's wrong value", Roots { memory, ..after_the_run })
        } else {
            ("of the run", Roots { steps: 0..end, ..after_the_run })
        };
        let slice = self.slice(&roots, SHOWN);
        let marked = end.checked_sub(1).filter(|_| finding.symptom != Symptom::WrongResult);
        _ = writeln!(text, "\nThe instructions {heading}, on Unicorn:");
        self.write_slice(&slice, marked, on_entry.pc, text);
    }

    /// Where the code has left the first wrong value of `exit`.
    fn wrong_words(&self, case: &Case, exit: ExitId) -> Option<Range<u64>> {
        let [expected, _, seen] = &self.harness.outcomes;
        let mut pairs = expected.values.iter().zip(&seen.values);
        let position = pairs.position(|(expected, &seen)| !expected.admits(seen))?;
        let mut ops = case.ops();
        let args = &ops.find_map(|op| op.exit.as_ref().filter(|own| own.id == exit))?.args;
        let address = |args: &[Option<Operand>]| {
            let words = args.iter().flatten().map(|arg| arg.ty().words()).sum();
            self.harness.emulated.world.memory.context + context::word(words)
        };
        Some(address(args.get(..position)?)..address(args.get(..=position)?))
    }

    /// The name of a register that a callee must keep and that has changed by the end of the trace,
    /// and the last step that took it from its value `on_entry`.
    fn spoiling_write(&self, on_entry: &Registers) -> Option<(String, usize)> {
        let convention = &Isa::of(self.target()).convention;
        let steps = &self.trace.steps;
        let write_to = |value: &dyn Fn(&Registers) -> u64| {
            let step = steps.iter().rposition(|step| value(step) == value(on_entry))?;
            (step + 1 < steps.len()).then_some(step)
        };
        for &number in convention.kept {
            if let Some(step) = write_to(&|registers| registers.int[number]) {
                return Some((self.place_name(number), step));
            }
        }
        for &number in convention.kept_floats {
            if let Some(step) = write_to(&|registers| registers.float[number][0]) {
                return Some((self.place_name(32 + number), step));
            }
        }
        convention.controls.iter().enumerate().find_map(|(position, control)| {
            let step = write_to(&|registers| registers.control[position] & control.kept_bits)?;
            Some((control.name.into(), step))
        })
    }
}
