//! A code buffer with labels, jump relaxation and relocations.
//!
//! Jumps to labels are laid down short. Those that do not reach grow when the code is finished,
//! and [`Assembler::final_offset`] tells where each earlier position ends up.

use crate::faults::{Fault, Faults};
use crate::runtime::unit::Relocation;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Label(u32);

/// What a 32-bit field refers to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Target {
    Label(Label),
    /// An address within 2 GiB of the code.
    Absolute(u64),
}

#[derive(Clone, Copy, Debug)]
enum Fixup {
    /// The distance from `from`, an offset in the buffer.
    Relative { to: Target, from: u32 },
    /// The number of one of the unit's sites.
    Site,
}

#[derive(Clone, Copy, Debug)]
struct Jump {
    at: u32,
    /// The hardware's condition code; `None` always jumps.
    code: Option<u8>,
    to: Label,
    /// The bytes that this jump and those before it have grown by.
    growth: u32,
    is_long: bool,
}

#[derive(Clone, Copy, Debug, Default)]
struct LabelState {
    at: Option<u32>,
    /// The end of the last jump here while the label was unbound.
    last_jump: Option<u32>,
}

#[derive(Debug, Default)]
pub(super) struct Assembler {
    bytes: Vec<u8>,
    labels: Vec<LabelState>,
    jumps: Vec<Jump>,
    fixups: Vec<(u32, Fixup)>,
    /// The end of the bytes that invalidation may overwrite.
    patch_end: u32,
    jump_span: u32,
    pub faults: Faults,
}

const SHORT: u32 = 2;

impl Assembler {
    pub fn reset(&mut self, jump_span: u8, faults: Faults) {
        self.bytes.clear();
        self.labels.clear();
        self.jumps.clear();
        self.fixups.clear();
        (self.patch_end, self.jump_span, self.faults) = (0, jump_span.into(), faults);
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

    /// A 32-bit field that holds the distance to `to` from `trailing` bytes past its own end.
    pub fn relative(&mut self, to: Target, trailing: u32) {
        self.distance(to, self.offset() + 4 + trailing);
    }

    /// A 32-bit field that holds the distance to `to` from the offset `from`.
    pub fn distance(&mut self, to: Target, from: u32) {
        self.fixups.push((self.offset(), Fixup::Relative { to, from }));
        self.put(&[0; 4]);
    }

    /// Marks the last four bytes, an index among the unit's sites, to become a number among all sites.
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
            self.pad_to(jump_end + self.jump_span);
        }
        self.labels[label.0 as usize].at = Some(self.offset());
    }

    pub fn here(&mut self) -> Label {
        let label = self.new_label();
        self.bind(label);
        label
    }

    pub fn jump(&mut self, code: Option<u8>, to: Label) {
        if let Some(target) = self.labels[to.0 as usize].at {
            self.pad_to((target + self.jump_span).saturating_sub(SHORT));
        }
        self.jumps.push(Jump { at: self.offset(), code, to, growth: 0, is_long: false });
        self.put(&[0; SHORT as usize]);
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

    fn pad_to(&mut self, end: u32) {
        const NOPS: [&[u8]; 8] = [
            &[0x90],
            &[0x66, 0x90],
            &[0x0f, 0x1f, 0x00],
            &[0x0f, 0x1f, 0x40, 0],
            &[0x0f, 0x1f, 0x44, 0, 0],
            &[0x66, 0x0f, 0x1f, 0x44, 0, 0],
            &[0x0f, 0x1f, 0x80, 0, 0, 0, 0],
            &[0x0f, 0x1f, 0x84, 0, 0, 0, 0, 0],
        ];
        while self.offset() < end {
            self.put(NOPS[(end - self.offset()).min(8) as usize - 1]);
        }
    }

    /// Where `offset` is once the jumps before it have grown.
    pub fn final_offset(&self, offset: u32) -> u32 {
        if self.jumps.last().is_none_or(|last| last.growth == 0) {
            return offset;
        }
        offset + self.jumps[..self.jumps.partition_point(|jump| jump.at < offset)].last().map_or(0, |jump| jump.growth)
    }

    pub fn label_offset(&self, label: Label) -> u32 {
        self.final_offset(self.labels[label.0 as usize].at.expect("every label is bound"))
    }

    fn displacement(&self, jump: &Jump) -> i64 {
        i64::from(self.label_offset(jump.to)) - i64::from(jump.at + SHORT + jump.growth)
    }

    fn relax(&mut self) {
        let slack = i64::from(self.faults.has(Fault::ShortJumpRange));
        // One jump that grows can push the next out of reach. Past a few rounds, all go long.
        for round in 0.. {
            let mut grew = false;
            for index in 0..self.jumps.len() {
                let jump = self.jumps[index];
                if !jump.is_long && (round == 16 || !(-128 - slack..=127 + slack).contains(&self.displacement(&jump))) {
                    (self.jumps[index].is_long, grew) = (true, true);
                }
            }
            if !grew {
                return;
            }
            let mut growth = 0;
            for jump in &mut self.jumps {
                growth += if jump.is_long { 3 + u32::from(jump.code.is_some()) } else { 0 };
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
        for jump in &self.jumps {
            code.extend_from_slice(&self.bytes[copied..jump.at as usize]);
            copied = (jump.at + SHORT) as usize;
            let displacement = (self.displacement(jump) as i32).to_le_bytes();
            match jump.code {
                None => code.push(if jump.is_long { 0xe9 } else { 0xeb }),
                Some(cc) if jump.is_long => code.extend([0x0f, 0x80 | cc]),
                Some(cc) => code.push(0x70 | cc),
            }
            code.extend_from_slice(&displacement[..if jump.is_long { 4 } else { 1 }]);
        }
        code.extend_from_slice(&self.bytes[copied..]);
        for &(at, fixup) in &self.fixups {
            let at = self.final_offset(at);
            match fixup {
                Fixup::Site => relocations.push(Relocation::Site { at }),
                Fixup::Relative { to: Target::Absolute(target), from } => {
                    relocations.push(Relocation::Relative { at, from: self.final_offset(from), target })
                }
                Fixup::Relative { to: Target::Label(label), from } => {
                    let distance = self.label_offset(label).wrapping_sub(self.final_offset(from));
                    code[at as usize..][..4].copy_from_slice(&distance.to_le_bytes());
                }
            }
        }
    }
}
