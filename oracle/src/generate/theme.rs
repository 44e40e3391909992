//! What a case is mostly about, and which of its sizes are far from the usual.
//!
//! A bug in a memory optimization needs three accesses to one place, and one in a subclass test
//! needs a deep class and a guard on it. A case with some of everything seldom has either. So most
//! histories have a theme, whose ops make up most of the code and whose sizes have a long tail.

use sidexit_ir::{Effect, Opcode, Rule, Takes};

use super::choices::Choices;
use super::storage::Storage;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Theme {
    Anything,
    RawMemory,
    Fields,
    Arrays,
    Strings,
    Classes,
    Calls,
    Branches,
    Loops,
    Bridges,
    /// Many values, passed from place to place.
    Values,
}

/// Something that a case has a number of.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Size {
    Ops,
    Inputs,
    /// Those of a block.
    Parameters,
    Labels,
    /// Bridges, each from a guard of the one before.
    Bridges,
    /// How often a loop of blocks goes round.
    Trips,
    /// How often a run jumps to a label.
    Jumps,
    /// Branches and loops within each other.
    Nesting,
    SwitchKeys,
    /// Structs, each of which extends the one before.
    Classes,
    Fields,
    /// The items of every array and string, and the bytes of a buffer.
    Length,
    /// The items of a new array or string.
    Allocation,
    /// The inlined frames of an exit.
    Frames,
}

impl Size {
    const ALL: [Size; 14] = {
        use Size::*;
        [
            Ops, Inputs, Parameters, Labels, Bridges, Trips, Jumps, Nesting, SwitchKeys, Classes,
            Fields, Length, Allocation, Frames,
        ]
    };

    /// Where its tail ends. A compiler that is slow gets less code, but no less data.
    fn most(self, compiles_slowly: bool) -> usize {
        let (for_quick, for_slow) = match self {
            Size::Ops => (1030, 130),
            Size::Inputs => (260, 34),
            Size::Parameters => (70, 18),
            Size::Labels => (18, 5),
            Size::Bridges => (70, 5),
            Size::Trips | Size::Jumps => (70, 70),
            Size::Nesting => (18, 9),
            Size::SwitchKeys => (260, 70),
            Size::Classes => (70, 70),
            Size::Fields => (520, 520),
            Size::Length => (512, 512),
            Size::Allocation => (16_400, 16_400),
            Size::Frames => (34, 34),
        };
        if compiles_slowly { for_slow } else { for_quick }
    }
}

/// The sizes that have a long tail in one case.
#[derive(Clone, Debug, Default)]
pub(super) struct Tails {
    long: Vec<Size>,
    compiles_slowly: bool,
}

impl Tails {
    /// Any size may be long in any case, but those of the theme often are.
    pub fn draw(choose: &mut Choices<'_, '_>, theme: Theme, compiles_slowly: bool) -> Tails {
        let mut long = Vec::new();
        for size in Size::ALL {
            let themed = theme.sizes().iter().find(|&&(themed, _)| themed == size);
            if choose.chance(themed.map_or(1, |&(_, percent)| percent)) {
                long.push(size);
            }
        }
        let mut tails = Tails { long, compiles_slowly };
        // The product of these would take too much time or memory.
        for (kept, dropped) in [
            (Size::Trips, Size::Jumps),
            (Size::Trips, Size::Nesting),
            (Size::Trips, Size::Ops),
            (Size::Jumps, Size::Ops),
            (Size::Bridges, Size::Allocation),
            (Size::Bridges, Size::Length),
            (Size::Jumps, Size::Allocation),
            (Size::Jumps, Size::Length),
            (Size::Trips, Size::Length),
            (Size::Ops, Size::Length),
            (Size::Fields, Size::Length),
            (Size::Fields, Size::Allocation),
        ] {
            if tails.has(kept) {
                tails.long.retain(|&size| size != dropped);
            }
        }
        tails
    }

    pub fn has(&self, size: Size) -> bool {
        self.long.contains(&size)
    }

    /// A number from the tail of `size`, if that is long in this case.
    pub fn draw_if_long(&self, choose: &mut Choices<'_, '_>, size: Size) -> Option<usize> {
        self.has(size).then(|| choose.long_tail(size.most(self.compiles_slowly)))
    }

    /// The same, but only about `percent` times in a hundred.
    pub fn sometimes(
        &self,
        choose: &mut Choices<'_, '_>,
        size: Size,
        percent: u32,
    ) -> Option<usize> {
        self.draw_if_long(choose, size).filter(|_| choose.chance(percent))
    }

    /// For a case whose number of ops is given.
    pub fn keep_only_sizes_of_data(&mut self) {
        use Size::*;
        self.long.retain(|size| !matches!(size, Ops | Labels | Bridges | Trips | Jumps));
    }

    pub fn lengthen(&mut self, size: Size) {
        self.long.push(size);
    }
}

impl Theme {
    /// Each is listed as often as it is drawn.
    pub const TICKETS: [Theme; 20] = {
        use Theme::*;
        [
            Anything, Anything, Anything, Anything, RawMemory, RawMemory, RawMemory, Fields,
            Fields, Arrays, Arrays, Strings, Classes, Calls, Branches, Branches, Loops, Loops,
            Bridges, Values,
        ]
    };

    /// Those that often have a long tail, each with its chance in a hundred.
    fn sizes(self) -> &'static [(Size, u32)] {
        use Size::*;
        match self {
            Theme::Anything => &[(Ops, 4)],
            Theme::RawMemory => &[(Length, 10)],
            Theme::Fields => &[(Fields, 25)],
            Theme::Arrays => &[(Length, 15), (Allocation, 35)],
            Theme::Strings => &[(Length, 65), (Allocation, 35)],
            Theme::Classes => &[(Classes, 70)],
            Theme::Calls => &[(Inputs, 15)],
            Theme::Branches => &[(SwitchKeys, 45), (Nesting, 25), (Parameters, 20), (Ops, 15)],
            Theme::Loops => &[(Trips, 35), (Jumps, 25), (Labels, 12), (Parameters, 25)],
            Theme::Bridges => &[(Bridges, 50), (Frames, 15)],
            Theme::Values => &[(Inputs, 75), (Parameters, 50), (Frames, 20)],
        }
    }

    /// Whether the op is one of those that the theme is about.
    pub fn favours(self, opcode: Opcode) -> bool {
        use Opcode::*;
        let info = opcode.info();
        let is_indexed = matches!(opcode, GcLoadIndexed | GcStoreIndexed);
        let storage = Storage::of(opcode);
        let is_interior = storage == Some(Storage::Interior);
        match self {
            Theme::RawMemory => matches!(info.rule, Rule::Raw | Rule::Atomic),
            Theme::Fields => matches!(info.takes, Takes::Field | Takes::Struct) && !is_interior,
            Theme::Arrays => {
                matches!(info.takes, Takes::Item | Takes::Array) || is_interior || is_indexed
            }
            Theme::Strings => {
                matches!(storage, Some(Storage::Str | Storage::Unicode)) || is_indexed
            }
            Theme::Classes => {
                matches!(info.takes, Takes::Class | Takes::ArrayClass | Takes::Struct)
                    || matches!(opcode, GuardNonnull | GuardIsnull | GuardIsObject | PtrEq | PtrNe)
            }
            Theme::Calls => info.effect == Effect::Call || storage == Some(Storage::Exception),
            Theme::Branches => matches!(opcode, Branch | Switch),
            Theme::Loops => matches!(opcode, Label | Jump | Goto | Block | SameAs | GuardValue),
            Theme::Bridges => matches!(opcode, GuardValue | GuardNotInvalidated | SameAs),
            Theme::Values => matches!(opcode, ForceSpill | SameAs),
            Theme::Anything => false,
        }
    }

    pub fn needs_heap(self) -> bool {
        matches!(self, Theme::Fields | Theme::Arrays | Theme::Strings | Theme::Classes)
    }

    /// Whether its accesses should crowd onto a few places.
    pub fn is_about_memory(self) -> bool {
        self.needs_heap() || self == Theme::RawMemory
    }
}
