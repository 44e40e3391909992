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

/// A persistent map from slots. A node holds the first keys itself and deals the rest to its
/// children.
#[derive(Clone, Debug, Default)]
struct Trie(Option<Rc<Node>>);

#[derive(Clone, Debug, Default)]
struct Node {
    cells: [Packed; FAN_OUT],
    children: Option<Box<[Trie; FAN_OUT]>>,
}

/// The child that holds `key`, and the key there. Neighbouring slots stay together.
fn descend(key: usize) -> (usize, usize) {
    let run = key / FAN_OUT - 1;
    (run % FAN_OUT, run / FAN_OUT * FAN_OUT + key % FAN_OUT)
}

impl Trie {
    fn get(&self, slot: u32) -> Packed {
        let mut trie = self;
        let mut key = slot as usize;
        while let Some(node) = &trie.0 {
            if key < FAN_OUT {
                return node.cells[key];
            }
            let Some(children) = &node.children else { break };
            let (child, rest) = descend(key);
            trie = &children[child];
            key = rest;
        }
        0
    }

    fn set(&mut self, slot: u32, packed: Packed) {
        if self.get(slot) == packed {
            return;
        }
        let mut node = Rc::make_mut(self.0.get_or_insert_default());
        let mut key = slot as usize;
        while key >= FAN_OUT {
            let (child, rest) = descend(key);
            let children = node.children.get_or_insert_default();
            node = Rc::make_mut(children[child].0.get_or_insert_default());
            key = rest;
        }
        node.cells[key] = packed;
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
