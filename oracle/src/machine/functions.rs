//! Loops as plain C functions, which is the convention that the `subject` module documents.

use rustc_hash::FxHashMap;
use sidexit_ir::{ExitId, Literal, LoopId, Operand, Type, Unit};
use smallvec::SmallVec;

use super::arena::GuestMemory;
use super::{Activation, Call, CodeStyle, Linkage, POISON, UpdateRoots, Values, context};
use crate::verdict::{Symptom, Trap};

/// The functions that a subject has installed for the case, and their exits.
#[derive(Debug, Default)]
pub(crate) struct Functions {
    pub entries: FxHashMap<LoopId, u64>,
    /// The addresses of the words that hold the entries.
    pub cells: FxHashMap<LoopId, u64>,
    /// The types of each exit's values; `None` is a hole.
    exits: FxHashMap<ExitId, Vec<Option<Type>>>,
    most_words: usize,
}

impl Functions {
    pub fn declare_exits(&mut self, unit: &Unit) {
        for exit in unit.ops.iter().filter_map(|op| op.exit.as_deref()) {
            let types: Vec<_> = exit.args.iter().map(|arg| arg.map(Operand::ty)).collect();
            let words = types.iter().map(|ty| ty.map_or(1, Type::words)).sum();
            self.most_words = self.most_words.max(words);
            self.exits.insert(exit.id, types);
        }
    }

    pub fn types_of(&self, exit: ExitId) -> Option<&[Option<Type>]> {
        self.exits.get(&exit).map(Vec::as_slice)
    }

    /// The exit whose number is in the low half of `number`, and its values from `address` on.
    fn read_exit(
        &self,
        number: u64,
        address: u64,
        memory: &GuestMemory,
    ) -> Result<(ExitId, Values), Trap> {
        let exit = ExitId(number as u32);
        let Some(types) = self.exits.get(&exit) else {
            return Err(Trap::new(Symptom::Crash, "the code names no exit"));
        };
        let mut words = (0..).map(|position: u64| memory.read(address.wrapping_add(8 * position)));
        let mut read = |ty: Type| {
            let own: SmallVec<[u64; 4]> = words.by_ref().take(ty.words()).collect();
            Literal::from_words(ty, &own)
        };
        Ok((exit, types.iter().map(|ty| ty.map(&mut read)).collect()))
    }
}

impl Activation for &Functions {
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
        let (_, values) = self.read_exit(memory.read(record), record.wrapping_add(16), memory)?;
        Ok(values)
    }
}

impl Linkage for &Functions {
    fn style(&self) -> CodeStyle {
        CodeStyle::Opaque
    }

    fn prepare(
        &mut self,
        id: LoopId,
        input_words: usize,
        memory: &mut GuestMemory,
    ) -> Result<Call, Trap> {
        // A value that the code forgets to store must not be right by luck.
        for position in input_words..self.most_words {
            memory.set_context_word(context::word(position), POISON);
        }
        let Some(&function) = self.entries.get(&id) else {
            return Err(Trap::new(Symptom::Crash, "the loop has no entry"));
        };
        Ok(Call { function, argument: memory.context + context::word(0) })
    }

    fn exit(&mut self, memory: &GuestMemory, result: u64) -> Result<(ExitId, Values), Trap> {
        self.read_exit(result, memory.context + context::word(0), memory)
    }
}
