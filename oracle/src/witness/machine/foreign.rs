//! Code from another compiler, which keeps to the plain convention of [`subject`](crate::subject).

use std::ops::Range;

use rustc_hash::FxHashMap;
use sidexit_backend::{Memory, context};
use sidexit_ir::case::Run;
use sidexit_ir::{Const, ExitId, LoopId, Operand, Type, Unit};

use super::{Activation, POISON, Trap, UpdateRoots};
use crate::verdict::Symptom;
use crate::witness::arena::GuestMemory;

type Values = Vec<Option<Const>>;

/// What another compiler has installed for the case.
#[derive(Debug, Default)]
pub(crate) struct Foreign {
    pub entries: FxHashMap<LoopId, u64>,
    /// The addresses of the words that hold the entries.
    pub cells: FxHashMap<LoopId, u64>,
    /// The code installed for the present step.
    pub installed: Vec<Range<u64>>,
    /// The types of each exit's values; `None` is a hole.
    exits: FxHashMap<ExitId, Vec<Option<Type>>>,
    most_values: usize,
}

impl Foreign {
    pub fn declare_exits(&mut self, unit: &Unit) {
        for exit in unit.ops.iter().filter_map(|op| op.exit.as_deref()) {
            self.most_values = self.most_values.max(exit.args.len());
            self.exits.insert(exit.id, exit.args.iter().map(|arg| arg.map(Operand::ty)).collect());
        }
    }

    /// Poisons the words behind the inputs, and gives the loop's function and its argument.
    pub(super) fn prepare(&self, run: &Run, memory: &mut GuestMemory) -> Result<(u64, u64), Trap> {
        (run.args.len()..self.most_values)
            .for_each(|word| memory.set_context_word(context::argument(word), POISON));
        let entry = self
            .entries
            .get(&run.target)
            .ok_or_else(|| Trap::new(Symptom::Crash, "the loop has no entry"))?;
        Ok((*entry, memory.context + context::argument(0)))
    }

    /// The exit whose number is in the low half of `number`, and its values from `address` on.
    pub(super) fn read_exit(
        &self,
        number: u64,
        address: u64,
        memory: &GuestMemory,
    ) -> Result<(ExitId, Values), Trap> {
        let exit = ExitId(number as u32);
        let types = self
            .exits
            .get(&exit)
            .ok_or_else(|| Trap::new(Symptom::Crash, "the code names no exit"))?;
        let mut words = (0..).map(|position: u64| memory.read(address.wrapping_add(8 * position)));
        Ok((exit, types.iter().map(|&ty| Some(Const::new(ty?, words.next()?))).collect()))
    }
}

impl Activation for &Foreign {
    /// No object moves under such code, so there is nothing to update.
    fn update_roots(
        &mut self,
        memory: &mut GuestMemory,
        update: &mut UpdateRoots<'_>,
    ) -> Result<(), Trap> {
        update(memory, &mut [])
    }

    fn force(&mut self, memory: &mut GuestMemory, token: u64) -> Result<Values, Trap> {
        let record = token & !1;
        memory.write(record.wrapping_add(8), 1);
        Ok(self.read_exit(memory.read(record), record.wrapping_add(16), memory)?.1)
    }
}
