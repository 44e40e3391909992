//! Changes installed code: for a new bridge, and for invalidation.

use super::{Installed, Jit, Linker};
use crate::emit::tables::Patch;
use crate::ir::LoopId;

impl<L: Linker> Jit<L> {
    /// Points each of a guard's jumps at its bridge, or at its stub if it has none.
    pub(super) fn patch(&self, unit: &Installed, index: u32) {
        let site = &unit.tables.sites[index as usize];
        let patches = &unit.tables.patches;
        let target = site.bridge.unwrap_or(self.space.address(unit.range.start + site.stub));
        let description = crate::target::description(self.options.target);
        let distance_from =
            |at: u32| target.wrapping_sub(self.space.address(unit.range.start + at)) as i64;
        let write_jump = |at: u32| {
            self.space.write(unit.range.start + at, &(description.jump)(distance_from(at)))
        };
        for &(_, patch) in patches[patches.partition_point(|patch| patch.0 < index)..]
            .iter()
            .take_while(|patch| patch.0 == index)
        {
            match patch {
                Patch::Jump(end) => {
                    let at = unit.range.start + end - 4;
                    let mut field = [0; 4];
                    self.space.read(at, &mut field);
                    match (description.aim)(u32::from_le_bytes(field), distance_from(end)) {
                        Some(aimed) => self.space.write(at, &aimed.to_le_bytes()),
                        // A jump of short reach still reaches its own stub.
                        None => write_jump(site.stub),
                    }
                }
                Patch::Invalidation(at) if site.invalidated.get() => write_jump(at),
                Patch::Invalidation(_) => {}
            }
        }
    }

    /// Makes each `guard_not_invalidated` compiled so far in the loop and its bridges fail from
    /// now on. It may be called from inside a run. An OSR copy is never invalidated.
    pub fn invalidate(&self, id: LoopId) {
        let Some(family) = self.families.get(&id).filter(|family| !family.is_osr) else { return };
        let first_valid = family.invalidated.replace(family.units.len());
        for unit in family.units[first_valid..].iter().map(|offset| &self.units[offset]) {
            for &(index, patch) in &unit.tables.patches {
                if matches!(patch, Patch::Invalidation(_))
                    && !unit.tables.sites[index as usize].invalidated.replace(true)
                {
                    self.patch(unit, index);
                }
            }
        }
    }
}
