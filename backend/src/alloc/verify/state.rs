//! What each location holds. Copies share their slots, so a block costs what it changes and not
//! the size of the frame.

use std::fmt;
use std::rc::Rc;

use smallvec::SmallVec;

use crate::mir::{Location, Reg, VReg};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Content {
    Unknown,
    Clobbered,
    WrongWidth,
    Stale,
    Value(VReg),
}

/// A [`Content`] in 32 bits; 0 is `Unknown`.
type Packed = u32;

impl Content {
    fn pack(self) -> Packed {
        match self {
            Content::Unknown => 0,
            Content::Clobbered => 1,
            Content::WrongWidth => 2,
            Content::Stale => 3,
            Content::Value(vreg) => vreg.0 + 4,
        }
    }

    fn unpack(packed: Packed) -> Content {
        match packed {
            0 => Content::Unknown,
            1 => Content::Clobbered,
            2 => Content::WrongWidth,
            3 => Content::Stale,
            _ => Content::Value(VReg(packed - 4)),
        }
    }
}

impl fmt::Display for Content {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Content::Unknown => f.write_str("no value that all paths and stack maps keep there"),
            Content::Clobbered => {
                f.write_str("what an instruction left when it destroyed the register")
            }
            Content::WrongWidth => f.write_str("a value copied by a move of the wrong width"),
            Content::Stale => f.write_str("a reference that a stack map left out"),
            Content::Value(vreg) => vreg.fmt(f),
        }
    }
}

#[derive(Clone, Debug)]
pub(super) struct State {
    registers: [Packed; Reg::COUNT],
    /// References that may move are kept apart, so that a safepoint can drop them all at once.
    references: Trie,
    others: Trie,
    outgoing: SmallVec<[(u32, Packed); 2]>,
}

impl Default for State {
    fn default() -> State {
        State {
            registers: [0; Reg::COUNT],
            references: Trie::default(),
            others: Trie::default(),
            outgoing: SmallVec::new(),
        }
    }
}

impl State {
    #[inline(always)]
    pub fn get(&self, location: Location) -> Content {
        Content::unpack(if let Location::Reg(reg) = location {
            self.registers[reg.index()]
        } else {
            self.outside_registers(location)
        })
    }

    fn outside_registers(&self, location: Location) -> Packed {
        match location {
            Location::Slot(slot) => self.references.get(slot) | self.others.get(slot),
            Location::Outgoing(word) => {
                self.outgoing.iter().rfind(|entry| entry.0 == word).map_or(0, |entry| entry.1)
            }
            Location::Const(vreg) => Content::Value(vreg).pack(),
            Location::Reg(_) | Location::None => 0,
        }
    }

    #[inline(always)]
    pub fn set(&mut self, location: Location, content: Content, may_move: bool) {
        match location {
            Location::Reg(reg) => self.registers[reg.index()] = content.pack(),
            Location::Slot(slot) => {
                self.references.set(slot, if may_move { content.pack() } else { 0 });
                self.others.set(slot, if may_move { 0 } else { content.pack() });
            }
            Location::Outgoing(word) => self.outgoing.push((word, content.pack())),
            Location::Const(_) | Location::None => {}
        }
    }

    pub fn destroy(&mut self, reg: Reg) {
        self.registers[reg.index()] = Content::Clobbered.pack();
    }

    pub fn forget_outgoing(&mut self) {
        self.outgoing.clear();
    }

    pub fn forget_references_in_slots(&mut self) {
        self.references = Trie::default();
    }

    /// Keeps what both states agree on, and tells whether that lost anything.
    pub fn meet(&mut self, other: &State) -> bool {
        meet_cells(&mut self.registers, &other.registers)
            | self.references.meet(&other.references)
            | self.others.meet(&other.others)
    }
}

fn meet_cells(ours: &mut [Packed], theirs: &[Packed]) -> bool {
    let mut changed = false;
    for (ours, &theirs) in ours.iter_mut().zip(theirs) {
        changed |= *ours != theirs && *ours != 0;
        *ours = if *ours == theirs { theirs } else { 0 };
    }
    changed
}

const FAN_OUT: usize = 16;

/// A persistent map from slots. A node holds some neighbouring ones, and the root holds the first.
#[derive(Clone, Debug, Default)]
struct Trie(Option<Rc<Node>>);

#[derive(Clone, Debug, Default)]
struct Node {
    cells: [Packed; FAN_OUT],
    children: Option<Box<[Trie; FAN_OUT]>>,
}

/// The children that lead to the node of `slot`. Each subtree holds one stretch of the frame, so
/// two states that differ only at its end share all the rest.
fn path_to(slot: u32) -> impl Iterator<Item = usize> {
    const NEAR: usize = FAN_OUT / 2;
    let node = slot as usize / FAN_OUT;
    // The first nodes are children of the root. The others are sorted by their count of digits.
    let digits = if node < NEAR { 0 } else { node.ilog(FAN_OUT) + 1 };
    let first = (node > 0).then_some(node.min(NEAR) + digits as usize);
    first.into_iter().chain((0..digits).rev().map(move |at| node / FAN_OUT.pow(at) % FAN_OUT))
}

impl Trie {
    fn get(&self, slot: u32) -> Packed {
        let leaf = path_to(slot)
            .try_fold(self, |trie, child| Some(&trie.0.as_ref()?.children.as_ref()?[child]));
        leaf.and_then(|leaf| leaf.0.as_ref()).map_or(0, |node| node.cells[slot as usize % FAN_OUT])
    }

    fn set(&mut self, slot: u32, packed: Packed) {
        if self.get(slot) == packed {
            return;
        }
        let mut node = Rc::make_mut(self.0.get_or_insert_default());
        for child in path_to(slot) {
            let children = node.children.get_or_insert_default();
            node = Rc::make_mut(children[child].0.get_or_insert_default());
        }
        node.cells[slot as usize % FAN_OUT] = packed;
    }

    fn meet(&mut self, other: &Trie) -> bool {
        let (Some(ours), Some(theirs)) = (&mut self.0, &other.0) else {
            return self.0.take().is_some();
        };
        if Rc::ptr_eq(ours, theirs) {
            return false;
        }
        let mut met = Node::clone(ours);
        let mut changed = meet_cells(&mut met.cells, &theirs.cells);
        match (&mut met.children, &theirs.children) {
            (Some(ours), Some(theirs)) => {
                for (ours, theirs) in ours.iter_mut().zip(theirs.iter()) {
                    changed |= ours.meet(theirs);
                }
            }
            (ours, _) => changed |= ours.take().is_some(),
        }
        if changed {
            *ours = Rc::new(met);
        }
        changed
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_slot_has_a_cell_of_its_own() {
        let slots = || (0..70_000).chain([1 << 24, u32::MAX - 1]);
        let mut trie = Trie::default();
        for slot in slots() {
            assert_eq!(trie.get(slot), 0);
            trie.set(slot, slot + 1);
        }
        assert!(slots().all(|slot| trie.get(slot) == slot + 1));
    }
}
