//! Decides where a case's buffers, fixed objects and helpers lie. Both machines share the answer.

use std::ops::Range;

use rustc_hash::FxHashMap;
use sidexit_ir::case::Data;
use sidexit_ir::{Abi, GlobalId, Item, Operand, Type};
use smallvec::SmallVec;

use super::arena::{self, PAGE};

pub(crate) const GATES: u64 = 65_536;
pub(crate) const GATE_SIZE: u64 = 8;
/// Room before the first gate for a processor's own code.
pub(crate) const GATE_HEADER: u64 = PAGE;

/// A helper or an external function as one call site sees it. As in C, each signature is a
/// function of its own.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct HelperCall {
    pub function: GlobalId,
    pub abi: Abi,
    pub args: SmallVec<[Type; 32]>,
    pub result: Option<Type>,
    pub ret: Option<Item>,
}

/// What compiled code asks for when it reaches a gate.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Gate {
    Return,
    Exit,
    Allocate,
    WriteBarrier,
    Helper(HelperCall),
    /// A routine of the [library](super::library), by its position.
    Library(usize),
}

const FIXED_GATES: [Gate; 4] = [Gate::Return, Gate::Exit, Gate::Allocate, Gate::WriteBarrier];

#[derive(Debug, Default)]
pub(crate) struct Placement {
    arena: u64,
    first_gate: u64,
    gates: Vec<Gate>,
    gate_numbers: FxHashMap<Gate, u64>,
    addresses: FxHashMap<GlobalId, u64>,
    /// In rising order. Each ends where an unmapped page starts.
    pub buffers: Vec<Range<u64>>,
    /// The fixed objects, in order of declaration.
    pub fixed: Vec<(GlobalId, Range<u64>)>,
}

impl Placement {
    pub fn new(arena: u64, first_gate: u64) -> Placement {
        Placement { arena, first_gate, gates: FIXED_GATES.to_vec(), ..Placement::default() }
    }

    pub fn clear(&mut self) {
        self.gates.truncate(FIXED_GATES.len());
        self.gate_numbers.clear();
        self.addresses.clear();
        self.buffers.clear();
        self.fixed.clear();
    }

    /// Finds room for `size` bytes of `data`. The case's limits make sure that there is some.
    pub fn place(&mut self, id: GlobalId, data: Data, size: u64) -> Range<u64> {
        let range;
        if let Data::Buffer(_) = data {
            let first = self.arena + arena::BUFFERS.start;
            let free = self.buffers.last().map_or(first, |last| last.end + PAGE);
            let end = free + size.max(1).next_multiple_of(PAGE);
            range = end - size..end;
            self.buffers.push(range.clone());
        } else {
            let first = self.arena + arena::FIXED.start;
            let start = self.fixed.last().map_or(first, |(_, last)| last.end);
            range = start..start + size;
            self.fixed.push((id, range.clone()));
        }
        self.addresses.insert(id, range.start);
        range
    }

    /// From now on the global's name stands for an address in a subject's own runtime.
    pub fn relocate(&mut self, id: GlobalId, address: u64) {
        self.addresses.insert(id, address);
    }

    pub fn address(&self, id: GlobalId) -> Option<u64> {
        self.addresses.get(&id).copied()
    }

    /// The bits of a constant or a global.
    pub fn bits(&self, operand: Operand) -> u64 {
        match operand {
            Operand::Global(id, _) => self.addresses[&id],
            _ => operand.constant().expect("the operand is a constant").bits,
        }
    }

    pub fn in_buffer(&self, addresses: &Range<u64>) -> bool {
        in_one_of(&self.buffers, addresses)
    }

    pub fn fixed_gate(&self, gate: Gate) -> u64 {
        let number = FIXED_GATES.iter().position(|fixed| *fixed == gate);
        self.first_gate + GATE_SIZE * number.expect("the gate is a fixed one") as u64
    }

    /// The address of a gate that is not a fixed one.
    pub fn gate_for(&mut self, gate: Gate) -> u64 {
        let number = self.gate_numbers.entry(gate).or_insert_with_key(|gate| {
            self.gates.push(gate.clone());
            self.gates.len() as u64 - 1
        });
        self.first_gate + GATE_SIZE * *number
    }

    pub fn gate_at(&self, address: u64) -> Option<&Gate> {
        let offset = address
            .checked_sub(self.first_gate)
            .filter(|offset| offset.is_multiple_of(GATE_SIZE))?;
        self.gates.get((offset / GATE_SIZE) as usize)
    }

    /// Whether the case has asked for more signatures than there are gates.
    pub fn is_overfull(&self) -> bool {
        self.gates.len() as u64 > GATES
    }
}

/// Whether one of `regions`, which are in rising order, holds all of `place`.
pub(crate) fn in_one_of(regions: &[Range<u64>], place: &Range<u64>) -> bool {
    let below = regions.partition_point(|region| region.start <= place.start);
    regions[..below].last().is_some_and(|region| covers(region, place))
}

pub(crate) fn covers(region: &Range<u64>, place: &Range<u64>) -> bool {
    region.start <= place.start && place.start <= place.end && place.end <= region.end
}
