//! Reads live frames through the tables: exits, forcing and the collector's roots.
//!
//! All of it goes through [`Memory`], so it serves code that runs in an emulator too.

use super::jit::Jit;
use crate::context::{self, ENTRY_SITE, FRAME_SITE};
use crate::emit::tables::{Site, Stored, Tables};
use crate::ir::{Const, ExitId, FrameState};
use crate::link::Linker;
use crate::mir::Location;

/// The memory of the machine that runs the code, by aligned 64-bit words.
pub trait Memory {
    fn read(&self, address: u64) -> u64;
    fn write(&mut self, address: u64, value: u64);
}

/// A frame or a site number that no table describes. Compiled code has gone wrong.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("no {wanted} has the site number {site:#x}")]
pub struct BadFrame {
    wanted: &'static str,
    site: u32,
}

/// How a run left, and with what.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct ExitValue {
    pub exit: ExitId,
    /// Flat, outermost frame first; `None` is a hole.
    pub values: Vec<Option<Const>>,
    frames: Vec<FrameState>,
}

/// One inlined frame of an exit.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct InlinedFrame<'a> {
    pub function: &'a str,
    pub pc: u64,
    pub values: &'a [Option<Const>],
}

impl ExitValue {
    /// The values by inlined frame, outermost first. There are none if the fail args were flat.
    pub fn frames(&self) -> impl Iterator<Item = InlinedFrame<'_>> {
        self.frames.iter().scan(&self.values[..], |rest, frame| {
            let values = rest.split_off(..frame.len)?;
            Some(InlinedFrame { function: &frame.function, pc: frame.pc, values })
        })
    }

    /// The bits that the exit hook returns.
    pub fn first_bits(&self) -> u64 {
        self.values.first().copied().flatten().map_or(0, |value| value.bits)
    }
}

impl<L: Linker> Jit<L> {
    fn context_word(&self, memory: &impl Memory, offset: u64) -> u64 {
        memory.read(self.address_space().context + offset)
    }

    fn site_where(
        &self,
        site: u32,
        wanted: &'static str,
        fits: impl Fn(&Site) -> bool,
    ) -> Result<(&Tables, &Site), BadFrame> {
        self.site(site).filter(|(_, found)| fits(found)).ok_or(BadFrame { wanted, site })
    }

    fn address_of(&self, location: Location, frame: u64) -> u64 {
        match location {
            Location::Reg(reg) => self.address_space().context + context::register(reg),
            Location::Slot(slot) => frame.wrapping_add_signed(context::frame_slot(slot).into()),
            _ => unreachable!("tables name registers and slots"),
        }
    }

    fn exit_value(
        &self,
        memory: &impl Memory,
        (tables, site): (&Tables, &Site),
        frame: u64,
    ) -> ExitValue {
        let read = |stored: &Stored| match *stored {
            Stored::Hole => None,
            Stored::Const(constant) => Some(constant),
            Stored::At(location, ty) => {
                Some(Const::new(ty, memory.read(self.address_of(location, frame))))
            }
            Stored::Result(ty) => Some(Const::new(ty, self.context_word(memory, context::RESULT))),
        };
        let values = tables.values[site.values.clone()].iter().map(read).collect();
        ExitValue {
            exit: site.exit.expect("the site has an exit"),
            values,
            frames: site.frames.clone(),
        }
    }

    /// For the exit hook: the values of the exit that is being taken.
    pub fn read_exit(&self, memory: &impl Memory, site: u64) -> Result<ExitValue, BadFrame> {
        let found = self.site_where(site as u32, "exit", |site| {
            site.exit.is_some() && !site.returns && !site.is_lazy
        })?;
        Ok(self.exit_value(memory, found, self.context_word(memory, context::FRAME)))
    }

    /// How a run left, once the entry stub has returned. `last_read` is what the exit hook read
    /// last.
    pub fn returned(
        &self,
        memory: &impl Memory,
        last_read: Option<ExitValue>,
    ) -> Result<ExitValue, BadFrame> {
        let number = self.context_word(memory, context::EXIT_SITE) as u32;
        let (tables, site) = self.site_where(number, "exit", |site| site.exit.is_some())?;
        if site.returns {
            return Ok(self.exit_value(memory, (tables, site), 0));
        }
        last_read
            .filter(|read| Some(read.exit) == site.exit)
            .ok_or(BadFrame { wanted: "exit that was taken", site: number })
    }

    /// From inside a call that may force: reads the fail args of its `guard_not_forced` from the
    /// frame that made `token`, and makes that guard fail. The call's own result is a hole.
    pub fn force(&self, memory: &mut impl Memory, token: u64) -> Result<ExitValue, BadFrame> {
        let frame = token & !1;
        let word = frame.wrapping_add_signed(FRAME_SITE.into());
        let number = memory.read(word) as u32;
        let found = self.site_where(number, "call that may force", |site| site.is_lazy)?;
        memory.write(word, u64::from(number) | 1 << 32);
        Ok(self.exit_value(memory, found, frame))
    }

    /// From inside a call or the allocation hook: the address of every word in a frame or a saved
    /// register that holds a live reference. One with its low bit set is a force token.
    pub fn roots(&self, memory: &impl Memory) -> Result<Vec<u64>, BadFrame> {
        let mut roots = Vec::new();
        let mut frame = self.context_word(memory, context::FRAME);
        while frame != 0 {
            let number = memory.read(frame.wrapping_add_signed(FRAME_SITE.into())) as u32;
            let link = if number == ENTRY_SITE {
                self.address_of(Location::Slot(0), frame)
            } else {
                let (tables, site) = self.site_where(number, "safepoint", |_| true)?;
                roots.extend(
                    tables.roots[site.roots.clone()]
                        .iter()
                        .map(|&root| self.address_of(root, frame)),
                );
                frame
            };
            let caller = memory.read(link);
            if caller <= frame && (caller != 0 || number != ENTRY_SITE) {
                return Err(BadFrame { wanted: "frame with a caller above it", site: number });
            }
            frame = caller;
        }
        Ok(roots)
    }
}
