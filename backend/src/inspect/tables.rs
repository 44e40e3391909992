//! Holds a unit's exit maps against its allocation, and against the bridges that start from them.

use super::{Inspected, Purpose, Units};
use crate::emit::tables::{Patch, Stored};
use crate::ir::Entry;
use crate::mir::Location;
use crate::select::Arrival;

/// A place at which invalidation writes a jump.
#[derive(Clone, Copy, Debug)]
pub struct InvalidationPoint {
    /// Its position in [`Inspected::emitted`].
    pub position: usize,
    pub address: u64,
}

/// An instruction whose exit map differs from its allocation.
#[derive(Clone, Copy, Debug)]
pub struct WrongExitMap {
    pub inst: usize,
    /// The map holds another constant, rather than another location.
    pub in_constant: bool,
}

impl Inspected {
    pub fn invalidation_points(&self) -> impl Iterator<Item = InvalidationPoint> {
        let addresses = self.tables.patches.iter().filter_map(|&(_, patch)| match patch {
            Patch::Invalidation(offset) => Some(self.compiled.address + u64::from(offset)),
            _ => None,
        });
        (0..self.emitted.len())
            .filter(|&position| self.emitted[position].purpose == Purpose::Invalidation)
            .zip(addresses)
            .map(|(position, address)| InvalidationPoint { position, address })
    }

    /// The first one, if there is any.
    pub fn wrong_exit_map(&self) -> Option<WrongExitMap> {
        let insts = self.emitted.iter().map(|emitted| emitted.inst);
        let exiting = insts.filter(|&inst| self.exits[inst].is_some());
        let sites = self.tables.sites.iter().filter(|site| site.exit.is_some());
        for (inst, site) in exiting.zip(sites).filter(|(_, site)| !site.returns) {
            let info = &self.code.insts[inst];
            let end = info.operands.end as usize;
            let locations = &self.allocation.locations[end - info.state_len as usize..end];
            let map = &self.tables.values[site.values.clone()];
            for (&location, &stored) in locations.iter().zip(map) {
                match (location, stored) {
                    (Location::None, Stored::Hole) => {}
                    (Location::Const(vreg), Stored::Const(constant)) => {
                        if self.code.vregs[vreg.index()].constant != Some(constant.bits) {
                            return Some(WrongExitMap { inst, in_constant: true });
                        }
                    }
                    (_, Stored::At(mapped, _)) if location == mapped => {}
                    _ => return Some(WrongExitMap { inst, in_constant: false }),
                }
            }
        }
        None
    }
}

impl Units {
    /// Whether a bridge looks for its inputs where its guard's exit map says. That is so of any
    /// other unit too.
    pub fn starts_from_its_guard(&self, bridge: &Inspected) -> bool {
        let Entry::Bridge(guard) = bridge.entry else { return true };
        let Some(site) = self.guard_sites.get(&guard) else { return true };
        let tables = &self[site.unit].tables;
        let map = &tables.values[tables.sites[site.position].values.clone()];
        let stored = map.iter().filter(|stored| **stored != Stored::Hole);
        stored.zip(&bridge.arrivals).all(|pair| match pair {
            (Stored::At(mapped, _), Arrival::At(taken)) => mapped == taken,
            (Stored::Const(mapped), Arrival::Const(taken)) => mapped == taken,
            _ => false,
        })
    }
}
