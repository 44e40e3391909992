//! Evidence from following Unicorn and the simulator side by side, once the selected code is known
//! to be right. The first register that differs shows which instruction was emitted wrongly.

use rustc_hash::FxHashSet;
use sidexit_backend::inspect::{Emitted, Family, Placed, Purpose};
use sidexit_backend::mir::Reg;
use sidexit_ir::case::Case;
use sidexit_ir::{Const, Options, Type};

use super::simulation::{Simulated, Visit};
use super::units::OpAt;
use super::{Blame, Investigator, Lead, MAX_TRACE, MAX_WINDOWS, Stage};
use crate::harness::Mode;
use crate::isa::Registers;
use crate::machine::arena;
use crate::verdict::{Finding, Symptom, Verdict};

/// An option that changes where code and slots lie, and nothing that selection or allocation does.
struct LayoutOption {
    name: &'static str,
    clear: fn(&mut Options),
}

const LAYOUT_OPTIONS: [LayoutOption; 3] = [
    LayoutOption { name: "frame_padding", clear: |options| options.frame_padding = 0 },
    LayoutOption { name: "jump_span", clear: |options| options.jump_span = 0 },
    LayoutOption { name: "counters", clear: |options| options.counters = false },
];

/// With fewer steps of Unicorn left, a missing address means only that its run has ended.
const LAST_STEPS: usize = 64;

/// What one window of each run shows.
#[derive(Debug)]
pub(super) enum Followed {
    Parts(Lead),
    /// No register differs, up to the end of one of the runs.
    Ends,
    /// A window has ended. The next ones should start at these positions in them.
    Pauses {
        visit: usize,
        step: usize,
    },
}

/// A selected instruction, and the position of its unit.
#[derive(Clone, Copy)]
struct Site<'a> {
    unit: usize,
    emitted: &'a Emitted,
}

impl Site<'_> {
    fn lead(self, evidence: impl Into<String>, remark: String) -> Lead {
        let op = Some(OpAt { unit: self.unit, op: self.emitted.op });
        Lead { op, pc: Some(self.emitted.code.start), remark, ..Lead::new(Stage::Emit, evidence) }
    }
}

pub(super) fn register_value(registers: &Registers, reg: Reg) -> u64 {
    let number = usize::from(reg.number());
    if reg.is_float() { registers.float[number][0] } else { registers.int[number] }
}

/// The lead of a run that cannot be followed, which leaves both the emitter and the stubs.
fn unfollowed(evidence: &str) -> Lead {
    let blame = Blame::tentative(Stage::Unknown, evidence);
    Lead { blame, op: None, remark: String::new(), pc: None }
}

impl Investigator {
    pub(super) fn wrong_execution(
        &mut self,
        case: &Case,
        simulated: Simulated,
        finding: &Finding,
    ) -> Lead {
        let mut lead = self.follow_execution(case, simulated, finding);
        // A bug that needs some layout shows at any instruction, so the option names it better.
        if let Some(option) = self.needed_layout_option(case) {
            let evidence = format!("the machine code is wrong, and right without {option}");
            lead.blame = Blame::new(Stage::Emit, evidence);
        }
        lead
    }

    fn needed_layout_option(&mut self, case: &Case) -> Option<&'static str> {
        LAYOUT_OPTIONS.iter().find_map(|option| {
            let mut without = case.clone();
            (option.clear)(&mut without.settings.options);
            if without.settings.options == case.settings.options {
                return None;
            }
            let verdict = self.harness.check_in(&without, Mode::REPLAY).verdict;
            // The explanation lists the code of the case itself.
            self.simulate(case);
            (verdict == Verdict::Agreed).then_some(option.name)
        })
    }

    /// Follows the two runs window by window.
    fn follow_execution(
        &mut self,
        case: &Case,
        mut simulated: Simulated,
        finding: &Finding,
    ) -> Lead {
        if self.trace.length == 0 {
            return unfollowed("the selected code is right, and Unicorn does not run this case");
        }
        let mut nans = FxHashSet::default();
        let mut first_visit = 0;
        for _ in 0..MAX_WINDOWS {
            match self.follow_window(&simulated, &mut nans) {
                Followed::Parts(lead) => return lead,
                Followed::Ends => {
                    self.move_to_the_end(case);
                    return self.wrong_effects(finding);
                }
                Followed::Pauses { visit: 0, .. } => break,
                Followed::Pauses { visit, step } => {
                    first_visit += visit;
                    self.trace_from(case, self.trace.skipped + step);
                    simulated = self.simulate_from(case, first_visit);
                }
            }
            if let Some(lead) = self.broken_invariant(finding) {
                return lead;
            }
        }
        unfollowed("the selected code is right, and the run is too long to follow on Unicorn")
    }

    /// The lead of a run in which no register is seen to go wrong.
    fn wrong_effects(&self, finding: &Finding) -> Lead {
        let last = self.last_pc().and_then(|pc| self.emitted_at(pc));
        match (finding.symptom, last) {
            (Symptom::Crash | Symptom::BadAccess, Some((unit, emitted))) => {
                let evidence = self.wrong_code_for(Site { unit, emitted });
                self.lead_at(self.last_pc(), Stage::Emit, &evidence)
            }
            _ => Lead::new(
                Stage::Emit,
                "the machine code has the right values and the wrong effects",
            ),
        }
    }

    pub(super) fn follow_window(
        &self,
        simulated: &Simulated,
        nans: &mut FxHashSet<[u64; 2]>,
    ) -> Followed {
        let mut comparison = Comparison { investigator: self, nans, open_bits: 0 };
        let steps = &self.trace.steps;
        let find = |from: usize, pc: u64| (from..steps.len()).find(|&step| steps[step].pc == pc);
        let mut next = 0;
        let mut previous: Option<Site<'_>> = None;
        let mut pause = Followed::Pauses { visit: 0, step: 0 };
        for (position, visit) in simulated.visits.iter().enumerate() {
            let Some(site) = self.site_of(visit) else { continue };
            let emitted = site.emitted;
            let Some(at_moves) = find(next, emitted.moves) else {
                // An instruction that only computes may loop for longer than any window.
                let may_be_busy = |site: Site<'_>| site.emitted.purpose == Purpose::Computes;
                let is_far_from_the_end = steps.len() - next > MAX_TRACE / 2;
                if self.trace.is_cut_short()
                    && (!is_far_from_the_end || previous.is_none_or(may_be_busy))
                {
                    return pause;
                }
                let Some(previous) = previous.filter(|_| steps.len() - next > LAST_STEPS) else {
                    return Followed::Ends;
                };
                let lead = previous.lead("the machine code takes another way", String::new());
                return Followed::Parts(lead);
            };
            let seen = &steps[at_moves];
            if let Some(lead) = previous.and_then(|last| comparison.wrong_result(last, visit, seen))
            {
                return Followed::Parts(lead);
            }
            pause = Followed::Pauses { visit: position, step: at_moves };
            let Some(at_start) = find(at_moves, emitted.code.start) else {
                return if self.trace.is_cut_short() { pause } else { Followed::Ends };
            };
            if let Some(lead) = comparison.wrong_input(site, visit, &steps[at_start]) {
                return Followed::Parts(lead);
            }
            next = at_start + usize::from(!emitted.code.is_empty());
            previous = Some(site);
        }
        if simulated.is_cut_short() { pause } else { Followed::Ends }
    }

    /// `None` in the block of an edge that needs no code.
    fn site_of(&self, visit: &Visit) -> Option<Site<'_>> {
        let emitted = &self.units[visit.unit].emitted;
        let position = emitted.binary_search_by_key(&visit.inst, |emitted| emitted.inst).ok()?;
        Some(Site { unit: visit.unit, emitted: &emitted[position] })
    }

    fn wrong_code_for(&self, Site { unit, emitted }: Site<'_>) -> String {
        let subject = match emitted.family {
            _ if emitted.has_memory_operand => "a memory operand",
            Some(Family::Sum) => "a sum",
            Some(Family::Logical) => "a logical op",
            Some(Family::Shift) => "a shift",
            Some(Family::Multiply) => "mul",
            Some(Family::Divide) => "div",
            Some(Family::Extend) => "extend",
            Some(Family::Float) => "a float op",
            Some(Family::Convert) => "convert",
            Some(Family::Copy) => "copy",
            Some(Family::Set) => "set",
            Some(Family::Branch) => "branch",
            Some(Family::Call) => "call",
            Some(Family::Allocate) => "allocate",
            None => self.units[unit].unit.ops[emitted.op].opcode.name(),
        };
        format!("the machine code for {subject} is wrong")
    }
}

/// Compares Unicorn's registers with the simulator's values, over one run.
struct Comparison<'a> {
    investigator: &'a Investigator,
    /// Each pair of NaNs that the two have had for one value, and each pair made from their bits.
    /// A NaN's sign and payload are open, and the code may take it apart, as rounding does.
    nans: &'a mut FxHashSet<[u64; 2]>,
    /// The bits in which such pairs differ among the inputs of the last instruction.
    open_bits: u64,
}

impl Comparison<'_> {
    /// Checks what `previous` has left in its result register, if it led straight on to `visit`.
    fn wrong_result(
        &mut self,
        previous: Site<'_>,
        visit: &Visit,
        seen: &Registers,
    ) -> Option<Lead> {
        if previous.unit != visit.unit || previous.emitted.inst + 1 != visit.inst {
            return None;
        }
        let output = previous.emitted.output?;
        let bits = visit.previous_result?;
        let open_bits = match previous.emitted.family {
            // These give the same for every NaN.
            Some(Family::Convert | Family::Call) => 0,
            Some(Family::Shift) if self.open_bits != 0 => u64::MAX,
            _ => self.open_bits,
        };
        let result = self.read(visit, output, seen).bits;
        if result != bits && (result ^ bits) & !open_bits == 0 {
            self.nans.insert([result, bits]);
        }
        let remark = self.difference(visit, output, seen, bits)?;
        Some(previous.lead(self.investigator.wrong_code_for(previous), remark))
    }

    fn wrong_input(&mut self, site: Site<'_>, visit: &Visit, seen: &Registers) -> Option<Lead> {
        let operands = self.investigator.units[visit.unit].code.operands_of(visit.inst);
        self.open_bits = 0;
        for &input in &site.emitted.inputs {
            let position = operands.iter().position(|operand| operand.vreg == input.vreg);
            let Some(bits) = position.map(|position| visit.operands[position]) else { continue };
            if let Some(remark) = self.difference(visit, input, seen, bits) {
                let evidence = "a move that the allocator asked for is wrong in the machine code";
                return Some(site.lead(evidence, remark));
            }
            let in_register = self.read(visit, input, seen).bits;
            if self.nans.contains(&[in_register, bits]) {
                self.open_bits |= in_register ^ bits;
            }
        }
        None
    }

    fn read(&self, visit: &Visit, placed: Placed, registers: &Registers) -> Const {
        let ty = self.investigator.units[visit.unit].code.ty(placed.vreg);
        // The upper half of a 32-bit integer must be zero, and that of a single may be anything.
        let mask = if ty.is_float() { ty.mask() } else { u64::MAX };
        Const { ty, bits: register_value(registers, placed.reg) & mask }
    }

    /// Says how a register of Unicorn's differs from the `bits` that the simulator has for it.
    fn difference(
        &mut self,
        visit: &Visit,
        placed: Placed,
        registers: &Registers,
        bits: u64,
    ) -> Option<String> {
        let seen = self.read(visit, placed, registers);
        let ty = seen.ty;
        let wanted = Const { ty, bits };
        // The two runs collect at different times, so their addresses differ.
        let arena = self.investigator.harness.emulated.world.memory.region(&(0..arena::SIZE));
        let is_address = ty == Type::Ref || arena.contains(&bits);
        if seen.is_nan() && wanted.is_nan() {
            self.nans.insert([seen.bits, bits]);
        }
        let is_same = seen == wanted
            || self.nans.contains(&[seen.bits, bits])
            || (is_address && seen.bits != 0 && bits != 0);
        let name = self.investigator.target().register_name(placed.reg);
        (!is_same).then(|| {
            format!("{name} is {:#x} in Unicorn, and {bits:#x} in the selected code", seen.bits)
        })
    }
}
