//! What one unit may know of the others: the types of labels, guards and loops, and the structs.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::cfg::Cfg;
use super::{Descr, ExitId, LabelId, Layouts, LoopId, Opcode, Type, Unit};

pub type Types = SmallVec<[Type; 16]>;

/// How a unit is entered.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Entry {
    Loop(LoopId),
    Bridge(ExitId),
    /// A loop copied from another unit. Its exits repeat that unit's names and take no bridges.
    Osr(LoopId),
}

#[derive(Clone, Debug)]
pub enum ExitState {
    Finish,
    /// A guard, with the inputs that its bridge must have.
    Open(Types),
    Bridged,
}

#[derive(Clone, Debug, Default)]
pub struct Declarations {
    pub layouts: Layouts,
    pub loops: FxHashMap<LoopId, Types>,
    pub labels: FxHashMap<LabelId, Types>,
    pub exits: FxHashMap<ExitId, ExitState>,
}

impl Declarations {
    /// Records what a unit offers to later ones. Its exits matter only if those will be checked.
    pub fn add(&mut self, entry: Entry, unit: &Unit, cfg: &Cfg, with_exits: bool) {
        match entry {
            Entry::Bridge(guard) if with_exits => {
                self.exits.insert(guard, ExitState::Bridged);
            }
            Entry::Bridge(_) => {}
            Entry::Loop(id) | Entry::Osr(id) => {
                self.loops.insert(id, unit.inputs.iter().map(|input| input.ty()).collect());
            }
        }
        if matches!(entry, Entry::Osr(_)) {
            return;
        }
        // A label can only be the first op of its node.
        let depth = if with_exits { usize::MAX } else { 1 };
        let looked_at = |&node: &usize| unit.ops[cfg.nodes[node].ops.clone()].iter().take(depth);
        for op in cfg.order.iter().flat_map(looked_at) {
            if let (Opcode::Label, &Descr::Label(id)) = (op.opcode, &op.descr) {
                self.labels.insert(id, op.args.iter().map(|arg| arg.ty()).collect());
            } else if let Some(exit) = op.exit.as_ref().filter(|_| with_exits) {
                let state = match op.opcode {
                    Opcode::Finish => ExitState::Finish,
                    _ => ExitState::Open(exit.args.iter().flatten().map(|arg| arg.ty()).collect()),
                };
                self.exits.insert(exit.id, state);
            }
        }
    }

    pub fn clear(&mut self) {
        self.layouts.clear();
        self.loops.clear();
        self.labels.clear();
        self.exits.clear();
    }
}
