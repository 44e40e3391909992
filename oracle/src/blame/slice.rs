//! Picks from Unicorn's trace the instructions that made a value, and prints what each did.
//!
//! It walks backwards from some roots, with a set of the registers, flags and bytes that are
//! wanted. An instruction that writes one is kept, and what it reads is wanted in turn.

use std::fmt::Write;
use std::ops::Range;

use rustc_hash::FxHashSet;

use super::Investigator;
use crate::isa::{self, Flow, Instruction, Isa, Places};

/// Where to start a slice.
#[derive(Debug, Default)]
pub(super) struct Roots {
    /// Steps to keep in any case.
    pub steps: Range<usize>,
    /// What is wanted as it is behind those steps.
    pub places: Places,
    pub memory: Range<u64>,
    /// Whether to keep each conditional jump, since it may have chosen the value.
    pub with_jumps: bool,
}

/// Some steps of the trace, in order.
#[derive(Debug, Default)]
pub(super) struct Slice {
    pub steps: Vec<usize>,
    /// Earlier steps would belong to it too.
    pub is_cut_short: bool,
}

impl Investigator {
    fn executed(&self, step: usize) -> Option<(Instruction, Flow)> {
        let pc = self.trace.steps[step].pc;
        let longest = Isa::of(self.target()).longest_instruction as u64;
        let code = self.code(pc..self.harness.image.code.range().end.min(pc + longest));
        let instruction = isa::instructions(self.target(), &code, pc).next()?;
        let stores = self.trace.accesses_of(step).iter().any(|access| access.is_store);
        Some((instruction, instruction.flow(stores)))
    }

    /// The last `most` steps that lead to `roots`.
    pub(super) fn slice(&self, roots: &Roots, most: usize) -> Slice {
        let convention = &Isa::of(self.target()).convention;
        let mut places = roots.places;
        let mut bytes: FxHashSet<u64> = roots.memory.clone().collect();
        let mut slice = Slice::default();
        for step in (0..roots.steps.end).rev() {
            let Some((instruction, flow)) = self.executed(step) else { continue };
            let accesses = self.trace.accesses_of(step);
            let mut is_kept = roots.steps.contains(&step) || (roots.with_jumps && flow.decides);
            for place in places.iter() {
                // A call changes registers that it does not name.
                if flow.writes.contains(place) || self.changes(step, place) {
                    places.remove(place);
                    is_kept = true;
                }
            }
            for store in accesses.iter().filter(|access| access.is_store) {
                for byte in store.place.clone() {
                    is_kept |= bytes.remove(&byte);
                }
            }
            if !is_kept || instruction.is_padding() {
                continue;
            }
            if slice.steps.len() == most {
                slice.is_cut_short = true;
                break;
            }
            slice.steps.push(step);
            for place in flow.reads.iter().filter(|&place| place != convention.stack_pointer) {
                places.insert(place);
            }
            for load in accesses.iter().filter(|access| !access.is_store) {
                bytes.extend(load.place.clone());
            }
        }
        slice.steps.reverse();
        slice
    }

    /// A register or the flags before `step`, if the trace has that step.
    pub(super) fn before(&self, step: usize, place: usize) -> Option<u128> {
        let registers = self.trace.steps.get(step)?;
        Some(match place {
            Places::FLAGS => self.trace.flags[step].into(),
            32.. => {
                let [low, high] = registers.float[place - 32];
                u128::from(high) << 64 | u128::from(low)
            }
            _ => registers.int[place].into(),
        })
    }

    fn changes(&self, step: usize, place: usize) -> bool {
        self.before(step + 1, place).is_some_and(|after| Some(after) != self.before(step, place))
    }

    pub(super) fn place_name(&self, place: usize) -> String {
        let convention = &Isa::of(self.target()).convention;
        match place {
            Places::FLAGS => "flags".into(),
            32.. => format!("{}{}", convention.float_prefix, place - 32),
            _ => convention.name(place).into(),
        }
    }

    /// Such as `rax=0x5 flags=[SF OF]`.
    fn values(&self, step: usize, places: Places) -> Vec<String> {
        let shown = |place: usize| {
            let bits = self.before(step, place)?;
            if place != Places::FLAGS {
                return Some(format!("{}={bits:#x}", self.place_name(place)));
            }
            let set = Isa::of(self.target()).flags.iter().filter(|&&(_, bit)| bits >> bit & 1 != 0);
            Some(format!("flags=[{}]", set.map(|&(name, _)| name).collect::<Vec<_>>().join(" ")))
        };
        places.iter().filter_map(shown).collect()
    }

    /// A line for each step: the instruction, what it read, and after `->` what it wrote. Addresses
    /// count from `base`.
    pub(super) fn write_slice(
        &self,
        slice: &Slice,
        marked: Option<usize>,
        base: u64,
        text: &mut String,
    ) {
        if slice.is_cut_short {
            text.push_str("    ...\n");
        }
        for &step in &slice.steps {
            let Some((mut instruction, flow)) = self.executed(step) else { continue };
            let offset = instruction.address.wrapping_sub(base);
            if offset < 1 << 32 {
                // Decoded at its offset, a jump names its target as `show` does.
                let code = self.code(instruction.address..instruction.end());
                let mut moved = isa::instructions(self.target(), &code, offset);
                instruction = moved.next().unwrap_or(instruction);
            }
            let mut effects = self.values(step, flow.reads);
            let written = self.values(step + 1, flow.writes);
            if !written.is_empty() {
                effects.push("->".into());
                effects.extend(written);
            }
            let mark = if Some(step) == marked { '>' } else { ' ' };
            let line = format!(
                "  {mark} {:04x}  {:32} {}",
                instruction.address,
                instruction.text(),
                effects.join(" ")
            );
            _ = writeln!(text, "{}", line.trim_end());
        }
    }
}
