//! Frees loops, once no other code leads to them.

use rustc_hash::FxHashMap;

use super::{Jit, Linker};
use crate::ir::{Descr, LoopId, Opcode, Unit};

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum FreeError {
    #[error("loop {} is not compiled", .0.0)]
    Unknown(LoopId),
    #[error("code that stays still jumps to or calls loop {}", .0.0)]
    InUse(LoopId),
}

impl<L: Linker> Jit<L> {
    pub(super) fn note_needs(&mut self, owner: LoopId, unit: &Unit) {
        for op in &unit.ops {
            let needed = match op.descr {
                Descr::Loop(id) => Some(id),
                Descr::Label(id) if op.opcode == Opcode::Jump => {
                    self.label_owners.get(&id).copied()
                }
                _ => None,
            };
            if let Some((needed, family)) = needed
                .filter(|&needed| needed != owner)
                .and_then(|id| Some((id, self.families.get_mut(&id)?)))
            {
                family.needed_by += 1;
                self.families.entry(owner).or_default().needs.push(needed);
            }
        }
    }

    /// Frees loops with their bridges, and their ids. Loops that reach each other go in one call.
    pub fn free(&mut self, ids: &[LoopId]) -> Result<(), FreeError> {
        let mut needed_within: FxHashMap<LoopId, usize> = ids.iter().map(|&id| (id, 0)).collect();
        for id in needed_within.keys().copied().collect::<Vec<_>>() {
            for needed in &self.families.get(&id).ok_or(FreeError::Unknown(id))?.needs {
                needed_within.entry(*needed).and_modify(|count| *count += 1);
            }
        }
        if let Some(&id) = ids.iter().find(|&id| self.families[id].needed_by > needed_within[id]) {
            return Err(FreeError::InUse(id));
        }
        for &id in ids {
            self.free_family(id);
        }
        Ok(())
    }

    fn free_family(&mut self, id: LoopId) {
        let Some(family) = self.families.remove(&id) else { return };
        self.declarations.loops.remove(&id);
        self.spare_counters.get_mut().0.extend(family.counters.iter().map(|&(offset, _)| offset));
        for needed in &family.needs {
            if let Some(other) = self.families.get_mut(needed) {
                other.needed_by -= 1;
            }
        }
        for label in &family.labels {
            self.labels.remove(label);
            self.label_owners.remove(label);
            self.declarations.labels.remove(label);
        }
        for unit in family.units.iter().filter_map(|offset| self.units.remove(offset)) {
            for exit in
                unit.tables.sites.iter().filter_map(|site| site.exit).filter(|_| !family.is_osr)
            {
                self.guards.remove(&exit);
                self.declarations.exits.remove(&exit);
            }
            self.space.free(unit.range);
        }
    }
}
