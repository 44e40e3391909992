//! The inspected units of one case, with the ways into each.

use std::collections::BTreeMap;
use std::ops::Deref;

use rustc_hash::FxHashMap;

use super::Inspected;
use crate::ir::{Descr, Entry, ExitId, LabelId};

/// A block or a site, by the position of its unit and its own position there.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Within {
    pub unit: usize,
    pub position: usize,
}

/// In the order of their compiles.
#[derive(Debug, Default)]
pub struct Units {
    all: Vec<Inspected>,
    entries: FxHashMap<Entry, usize>,
    starts: BTreeMap<u64, usize>,
    pub(crate) label_blocks: FxHashMap<LabelId, Within>,
    /// The site that a bridge out of each guard starts from.
    pub(super) guard_sites: FxHashMap<ExitId, Within>,
}

impl Units {
    pub fn push(&mut self, inspected: Inspected) {
        let unit = self.all.len();
        self.entries.insert(inspected.entry, unit);
        self.starts.insert(inspected.compiled.address, unit);
        for (position, block) in inspected.code.blocks.iter().enumerate() {
            if block.is_label
                && let Descr::Label(label) = inspected.unit.ops[block.ops.start].descr
            {
                self.label_blocks.entry(label).or_insert(Within { unit, position });
            }
        }
        // An OSR copy has its source's guard names, and no bridges.
        if !matches!(inspected.entry, Entry::Osr(_)) {
            for (position, site) in inspected.tables.sites.iter().enumerate() {
                if let Some(exit) = site.exit.filter(|_| !site.is_lazy) {
                    self.guard_sites.entry(exit).or_insert(Within { unit, position });
                }
            }
        }
        self.all.push(inspected);
    }

    pub fn position_of(&self, entry: Entry) -> Option<usize> {
        self.entries.get(&entry).copied()
    }

    /// The position of the unit whose code holds `address`.
    pub fn position_at(&self, address: u64) -> Option<usize> {
        let (start, &unit) = self.starts.range(..=address).next_back()?;
        (address - start < self.all[unit].compiled.code_size.into()).then_some(unit)
    }
}

impl Deref for Units {
    type Target = [Inspected];

    fn deref(&self) -> &[Inspected] {
        &self.all
    }
}
