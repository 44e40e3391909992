//! Which registers hold something that the allocated code will read. It is worked out from the
//! locations alone, so it serves every allocator.

use crate::mir::{Allocation, Code, Location, RegSet, Role};

/// What a stretch of code does to the live registers, going backwards.
#[derive(Clone, Copy, Debug, Default)]
struct Effect {
    /// Read before they are written.
    read: RegSet,
    written: RegSet,
}

impl Effect {
    fn live_before(self, live_after: RegSet) -> RegSet {
        (live_after - self.written) | self.read
    }

    /// Puts code that does `earlier` in front.
    fn prepend(&mut self, earlier: Effect) {
        self.read = earlier.live_before(self.read);
        self.written = self.written | earlier.written;
    }
}

pub(super) fn registers_among(locations: impl IntoIterator<Item = Location>) -> RegSet {
    let mut registers = RegSet::default();
    for reg in locations.into_iter().filter_map(Location::reg) {
        registers.insert(reg);
    }
    registers
}

/// The registers that are live just after each instruction.
pub(super) fn after_each_instruction(code: &Code, allocation: &Allocation) -> Vec<RegSet> {
    let effects = effects_of_instructions(code, allocation);
    let at_ends = live_at_block_ends(code, allocation, &effects);
    let mut after = vec![RegSet::default(); code.insts.len()];
    for (block, mut live) in code.blocks.iter().zip(at_ends) {
        for inst in block.insts.clone().rev() {
            after[inst] = live;
            live = effects[inst].live_before(live);
        }
    }
    after
}

/// Each includes the moves before its instruction.
fn effects_of_instructions(code: &Code, allocation: &Allocation) -> Vec<Effect> {
    let mut effects = Vec::with_capacity(code.insts.len());
    for info in &code.insts {
        let mut effect = Effect { read: RegSet::default(), written: info.clobbers };
        for index in info.operand_range() {
            let reg = registers_among([allocation.locations[index]]);
            match code.operands[index].role {
                Role::Use | Role::LateUse => effect.read = effect.read | reg,
                Role::Temp | Role::Def => effect.written = effect.written | reg,
            }
        }
        effects.push(effect);
    }
    // The collector reads each root, whether or not the code does.
    for map in &allocation.stack_maps {
        let roots = registers_among(allocation.roots[map.roots.clone()].iter().copied());
        let effect = &mut effects[map.inst as usize];
        effect.read = effect.read | roots;
    }
    for step in allocation.moves.iter().rev() {
        let moved =
            Effect { read: registers_among([step.from]), written: registers_among([step.to]) };
        effects[step.before as usize].prepend(moved);
    }
    effects
}

fn live_at_block_ends(code: &Code, allocation: &Allocation, effects: &[Effect]) -> Vec<RegSet> {
    let count = code.blocks.len();
    let mut summaries = vec![Effect::default(); count];
    let mut at_ends = vec![RegSet::default(); count];
    let mut predecessors = vec![Vec::new(); count];
    for (index, block) in code.blocks.iter().enumerate() {
        for &effect in effects[block.insts.clone()].iter().rev() {
            summaries[index].prepend(effect);
        }
        for &succ in code.succs(index) {
            predecessors[succ].push(index);
            // A goto leaves its arguments where the parameters are.
            let params = code.insts[code.blocks[succ].insts.start].operand_range();
            let passed = registers_among(allocation.locations[params].iter().copied());
            at_ends[index] = at_ends[index] | passed;
        }
    }
    let mut changed: Vec<usize> = (0..count).collect();
    while let Some(block) = changed.pop() {
        let at_start = summaries[block].live_before(at_ends[block]);
        for &predecessor in &predecessors[block] {
            if !(at_start - at_ends[predecessor]).is_empty() {
                at_ends[predecessor] = at_ends[predecessor] | at_start;
                changed.push(predecessor);
            }
        }
    }
    at_ends
}
