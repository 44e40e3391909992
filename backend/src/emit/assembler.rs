//! A code buffer with labels, jump relaxation and relocations.
//!
//! Jumps to labels are laid down short. Those that do not reach grow when the code is finished,
//! and [`Assembler::final_offsets`] tells where each earlier position ends up.

use super::tables::Relocation;

/// Padding for [`Options::jump_span`](crate::Options::jump_span) ends once a unit is this much
/// larger than two spans.
const PADDED_SIZE: u32 = 128 << 10;

/// A kind of jump that has a short encoding and a long one. Distances count from the jump's start.
pub(crate) trait JumpForm: Copy + std::fmt::Debug {
    const ALWAYS: Self;
    /// The size of the short encoding.
    const SHORT: u32;

    /// How much larger the long encoding is.
    fn growth(self) -> u32;

    fn is_in_short_reach(self, distance: i64) -> bool;

    fn write(self, is_long: bool, distance: i64, code: &mut Vec<u8>);

    /// Appends at least `len` bytes that do nothing.
    fn pad(len: u32, code: &mut Vec<u8>);
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Label(u32);

/// What a 32-bit field refers to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Destination {
    Label(Label),
    /// An address in the code space or the context.
    Absolute(u64),
}

#[derive(Clone, Copy, Debug)]
enum Fixup {
    /// The distance from `from`, an offset in the buffer.
    Relative { to: Destination, from: u32 },
    /// The number of one of the unit's sites.
    Site,
}

#[derive(Clone, Copy, Debug)]
struct Jump<J> {
    at: u32,
    form: J,
    to: Label,
    /// The bytes that this jump and those before it have grown by.
    growth: u32,
    is_long: bool,
}

#[derive(Clone, Copy, Debug, Default)]
struct LabelState {
    at: Option<u32>,
    jumps_before: u32,
    /// The end of the last jump here while the label was unbound.
    last_jump: Option<u32>,
}

#[derive(Debug)]
pub(crate) struct Assembler<J> {
    bytes: Vec<u8>,
    labels: Vec<LabelState>,
    jumps: Vec<Jump<J>>,
    fixups: Vec<(u32, Fixup)>,
    /// The end of the bytes that invalidation may overwrite.
    patch_end: u32,
    jump_span: u32,
}

impl<J> Default for Assembler<J> {
    fn default() -> Self {
        Assembler {
            bytes: Vec::new(),
            labels: Vec::new(),
            jumps: Vec::new(),
            fixups: Vec::new(),
            patch_end: 0,
            jump_span: 0,
        }
    }
}

impl<J: JumpForm> Assembler<J> {
    pub fn reset(&mut self, jump_span: u32) {
        self.bytes.clear();
        self.labels.clear();
        self.jumps.clear();
        self.fixups.clear();
        self.patch_end = 0;
        self.jump_span = jump_span;
    }

    pub fn offset(&self) -> u32 {
        self.bytes.len() as u32
    }

    pub fn byte(&mut self, byte: u8) {
        self.bytes.push(byte);
    }

    pub fn put(&mut self, bytes: &[u8]) {
        self.bytes.extend_from_slice(bytes);
    }

    /// The low `len` bytes of `bits`. A copy of fixed size needs no call and no branch.
    pub fn put_low(&mut self, bits: u64, len: u32) {
        let end = self.bytes.len() + len as usize;
        self.bytes.extend_from_slice(&bits.to_le_bytes());
        self.bytes.truncate(end);
    }

    /// A 32-bit field that holds the distance to `to` from `trailing` bytes past its own end.
    pub fn relative(&mut self, to: Destination, trailing: u32) {
        self.distance(to, self.offset() + 4 + trailing);
    }

    /// A 32-bit field that holds the distance to `to` from the offset `from`.
    pub fn distance(&mut self, to: Destination, from: u32) {
        self.fixups.push((self.offset(), Fixup::Relative { to, from }));
        self.put(&[0; 4]);
    }

    /// Marks the last four bytes, a jump or a call, to be aimed at `address` once the code is
    /// installed.
    pub fn aim_at(&mut self, address: u64) {
        let fixup = Fixup::Relative { to: Destination::Absolute(address), from: self.offset() };
        self.fixups.push((self.offset() - 4, fixup));
    }

    /// Marks what was loaded last, an index among the unit's sites, to become a number among all
    /// sites.
    pub fn number_site(&mut self) {
        self.fixups.push((self.offset() - 4, Fixup::Site));
    }

    pub fn new_label(&mut self) -> Label {
        self.labels.push(LabelState::default());
        Label(self.labels.len() as u32 - 1)
    }

    pub fn bind(&mut self, label: Label) {
        self.leave_patch_room();
        self.bind_without_room(label);
    }

    pub fn bind_without_room(&mut self, label: Label) {
        if let Some(jump_end) = self.labels[label.0 as usize].last_jump {
            self.stretch_to(jump_end + self.jump_span);
        }
        let at = Some(self.offset());
        let jumps_before = self.jumps.len() as u32;
        self.labels[label.0 as usize] = LabelState { at, jumps_before, last_jump: None };
    }

    pub fn here(&mut self) -> Label {
        let label = self.new_label();
        self.bind(label);
        label
    }

    pub fn jump(&mut self, form: J, to: Label) {
        if let Some(target) = self.labels[to.0 as usize].at {
            self.stretch_to((target + self.jump_span).saturating_sub(J::SHORT));
        }
        self.jump_unpadded(form, to);
    }

    pub fn jump_unpadded(&mut self, form: J, to: Label) {
        self.jumps.push(Jump { at: self.offset(), form, to, growth: 0, is_long: false });
        self.put_low(0, J::SHORT);
        self.labels[to.0 as usize].last_jump = Some(self.offset());
    }

    /// Notes that the next `size` bytes may be overwritten later, and gives their offset.
    pub fn patch_point(&mut self, size: u32) -> u32 {
        self.leave_patch_room();
        self.patch_end = self.offset() + size;
        self.offset()
    }

    /// Pads so that what comes next is out of reach of the last patch point.
    pub fn leave_patch_room(&mut self) {
        self.pad_to(self.patch_end);
    }

    fn stretch_to(&mut self, end: u32) {
        if end <= PADDED_SIZE + 2 * self.jump_span {
            self.pad_to(end);
        }
    }

    fn pad_to(&mut self, end: u32) {
        if end > self.offset() {
            J::pad(end - self.offset(), &mut self.bytes);
        }
    }

    /// The bytes that the first `count` jumps have grown by.
    fn growth_of_first(&self, count: usize) -> u32 {
        self.jumps.get(count.wrapping_sub(1)).map_or(0, |jump| jump.growth)
    }

    /// Tells where an offset is once the jumps before it have grown. It is quick for offsets that
    /// rise.
    pub fn final_offsets(&self) -> impl FnMut(u32) -> u32 {
        let mut passed = 0;
        let mut last = 0;
        move |offset| {
            if offset < last {
                passed = self.jumps.partition_point(|jump| jump.at < offset);
            }
            last = offset;
            while self.jumps.get(passed).is_some_and(|jump| jump.at < offset) {
                passed += 1;
            }
            offset + self.growth_of_first(passed)
        }
    }

    fn label_offset(&self, label: Label) -> u32 {
        let LabelState { at, jumps_before, .. } = self.labels[label.0 as usize];
        at.expect("every label is bound") + self.growth_of_first(jumps_before as usize)
    }

    fn distance_of(&self, index: usize) -> i64 {
        let jump = &self.jumps[index];
        i64::from(self.label_offset(jump.to)) - i64::from(jump.at + self.growth_of_first(index))
    }

    fn relax(&mut self) {
        // One jump that grows can push the next out of reach. Past a few rounds, all go long.
        for round in 0.. {
            let mut grew = false;
            for index in 0..self.jumps.len() {
                let jump = self.jumps[index];
                let falls_short =
                    || round == 16 || !jump.form.is_in_short_reach(self.distance_of(index));
                if !jump.is_long && falls_short() {
                    self.jumps[index].is_long = true;
                    grew = true;
                }
            }
            if !grew {
                return;
            }
            let mut growth = 0;
            for jump in &mut self.jumps {
                growth += if jump.is_long { jump.form.growth() } else { 0 };
                jump.growth = growth;
            }
        }
    }

    /// Writes the finished code, and what must be filled in once its address is known.
    pub fn finish(&mut self, code: &mut Vec<u8>, relocations: &mut Vec<Relocation>) {
        self.relax();
        code.clear();
        relocations.clear();
        let mut copied = 0;
        for (index, jump) in self.jumps.iter().enumerate() {
            code.extend_from_slice(&self.bytes[copied..jump.at as usize]);
            copied = (jump.at + J::SHORT) as usize;
            jump.form.write(jump.is_long, self.distance_of(index), code);
        }
        code.extend_from_slice(&self.bytes[copied..]);
        let mut moved = self.final_offsets();
        for &(field, fixup) in &self.fixups {
            let at = moved(field);
            // No jump that grows lies between a field and the place that it counts from.
            let shifted = |from: u32| from + at - field;
            match fixup {
                Fixup::Site => relocations.push(Relocation::Site { at }),
                Fixup::Relative { to: Destination::Absolute(target), from } => {
                    relocations.push(Relocation::Relative { at, from: shifted(from), target })
                }
                Fixup::Relative { to: Destination::Label(label), from } => {
                    let distance = self.label_offset(label).wrapping_sub(shifted(from));
                    code[at as usize..][..4].copy_from_slice(&distance.to_le_bytes());
                }
            }
        }
    }
}
