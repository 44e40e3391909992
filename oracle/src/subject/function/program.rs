//! The units of a case so far, and which functions each step makes stale.

use std::collections::BTreeMap;

use rustc_hash::{FxHashMap, FxHashSet};
use sidexit_ir::{BlockId, Descr, ExitId, LabelId, LoopId, Opcode, Unit};

use super::builder::Dialect;
use super::graph::Function;
use super::translate;
use crate::subject::{Refusal, Runtime};

/// A place that control can enter.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Start {
    /// A position in [`Program::units`].
    pub unit: usize,
    /// The index of a label or a block. `None` is the unit's entry.
    pub header: Option<usize>,
}

#[derive(Debug, Default)]
pub struct Program {
    pub(super) units: Vec<Unit>,
    /// The loop that each unit belongs to.
    owners: Vec<LoopId>,
    loops: FxHashMap<LoopId, Start>,
    /// The unit that holds each guard.
    guards: FxHashMap<ExitId, usize>,
    pub(super) bridges: FxHashMap<ExitId, Start>,
    pub(super) labels: FxHashMap<LabelId, Start>,
    pub(super) blocks: FxHashMap<(usize, BlockId), Start>,
    pub(super) invalidated: FxHashSet<ExitId>,
    /// The guards in each loop's latest function.
    reached: BTreeMap<LoopId, FxHashSet<ExitId>>,
}

impl Program {
    /// Gives the loops to compile now.
    pub fn add_loop(&mut self, id: LoopId, unit: &Unit) -> Vec<LoopId> {
        let entry = self.add(unit, id);
        self.loops.insert(id, entry);
        vec![id]
    }

    /// Gives the loops to compile again.
    pub fn add_bridge(&mut self, guard: ExitId, unit: &Unit) -> Vec<LoopId> {
        let entry = self.add(unit, self.owners[self.guards[&guard]]);
        self.bridges.insert(guard, entry);
        self.loops_that_reach(&[guard])
    }

    /// Gives the loops to compile again.
    pub fn invalidate(&mut self, id: LoopId) -> Vec<LoopId> {
        let mut changed = Vec::new();
        let owned = self.units.iter().zip(&self.owners).filter(|&(_, &owner)| owner == id);
        for op in owned.flat_map(|(unit, _)| &unit.ops) {
            if let (Opcode::GuardNotInvalidated, Some(exit)) = (op.opcode, &op.exit)
                && self.invalidated.insert(exit.id)
            {
                changed.push(exit.id);
            }
        }
        self.loops_that_reach(&changed)
    }

    /// The function for a loop, as things stand.
    pub fn function(
        &mut self,
        id: LoopId,
        runtime: &mut Runtime<'_>,
        dialect: &Dialect<'_>,
    ) -> Result<Function, Refusal> {
        let mut function = translate::function(self, id, self.loops[&id], runtime, dialect)?;
        self.reached.insert(id, std::mem::take(&mut function.guards));
        Ok(function)
    }

    fn add(&mut self, unit: &Unit, owner: LoopId) -> Start {
        let position = self.units.len();
        for (at, op) in unit.ops.iter().enumerate() {
            let start = Start { unit: position, header: Some(at) };
            if let Some(exit) = &op.exit {
                self.guards.insert(exit.id, position);
            } else if let (Opcode::Label, &Descr::Label(label)) = (op.opcode, &op.descr) {
                self.labels.insert(label, start);
            } else if let Descr::Block(block) = op.descr {
                self.blocks.insert((position, block), start);
            }
        }
        self.units.push(unit.clone());
        self.owners.push(owner);
        Start { unit: position, header: None }
    }

    fn loops_that_reach(&self, changed: &[ExitId]) -> Vec<LoopId> {
        self.reached
            .iter()
            .filter(|(_, guards)| changed.iter().any(|guard| guards.contains(guard)))
            .map(|(&id, _)| id)
            .collect()
    }
}
