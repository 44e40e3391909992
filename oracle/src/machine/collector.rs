//! A generational copying collector that leaves nothing to luck.
//!
//! A minor collection moves the nursery's survivors to the old space, and looks into an old or
//! fixed object only if a write barrier has reported it. A major one does that first and then
//! moves every old object too. What is left behind is poisoned, and every reference is checked
//! before it is followed.

use std::ops::Range;

use sidexit_ir::case::Settings;
use sidexit_ir::layout::{FLAGS_OFFSET, ITEMS_OFFSET, LENGTH_OFFSET, NEEDS_BARRIER};
use sidexit_ir::{Class, Item, Layouts};

use super::arena::{self, GuestMemory, PAGE};
use super::{POISON, context, covers};
use crate::verdict::{Symptom, Trap};

const DEFAULT_NURSERY: u32 = 4096;
/// Anything larger is born old.
const LARGEST_YOUNG: u64 = 65_536;
const BARRIER: u64 = (NEEDS_BARRIER as u64) << (8 * FLAGS_OFFSET);
/// Set in the header of an object that has moved, whose other bits are then its new address.
const FORWARDED: u64 = 1 << 63;

/// An object that has passed the checks.
#[derive(Clone, Copy, Debug)]
pub(super) struct Object {
    pub address: u64,
    pub class: Class,
    pub size: u64,
    /// For an array or a string, its number of items.
    pub len: u64,
}

impl Object {
    /// The address and type of each field or item.
    pub fn slots(self, layouts: &Layouts) -> impl Iterator<Item = (u64, Item)> {
        let fields = match self.class {
            Class::Struct(id) => &layouts[id].fields[..],
            _ => &[],
        };
        let records = match self.class {
            Class::Records(id) => &layouts[id].fields[..],
            _ => &[],
        };
        let stride = u64::from(layouts.stride(self.class).unwrap_or(0));
        let items = (0..self.len).flat_map(move |index| {
            let plain = self.class.item().map(|item| (ITEMS_OFFSET, item));
            let in_first =
                records.iter().map(|field| (field.offset_in_array(), field.item)).chain(plain);
            in_first.map(move |(offset, item)| (u64::from(offset) + index * stride, item))
        });
        fields
            .iter()
            .map(|field| (field.offset.into(), field.item))
            .chain(items)
            .map(move |(offset, item)| (self.address + offset, item))
    }
}

#[derive(Debug, Default)]
pub(crate) struct Collector {
    /// Under code that has no stack maps, objects are born old and stay where they are.
    is_off: bool,
    nursery_size: u64,
    /// The part of the nursery that compiled code allocates in.
    chunk: Range<u64>,
    old: Range<u64>,
    fixed: Range<u64>,
    remembered: Vec<u64>,
    /// The most of either old space that this case has used.
    high_water: u64,
}

/// One collection in progress.
struct Evacuation<'a> {
    collector: &'a mut Collector,
    memory: &'a mut GuestMemory,
    layouts: &'a Layouts,
    from: Range<u64>,
}

fn dangling() -> Trap {
    Trap::new(Symptom::Crash, "the collector meets a reference to no object")
}

impl Collector {
    pub fn reset(&mut self, memory: &mut GuestMemory, settings: &Settings, may_move: bool) {
        self.is_off = !may_move;
        if self.high_water + (self.fixed.end - self.fixed.start) > 256 * PAGE {
            memory.arena.release(arena::STACK.start..arena::BUFFERS.start);
        }
        let empty_at = |region: &Range<u64>| memory.base + region.start..memory.base + region.start;
        self.chunk = empty_at(&arena::NURSERY);
        self.old = empty_at(&arena::OLD[0]);
        self.fixed = empty_at(&arena::FIXED);
        self.nursery_size = u64::from(settings.nursery.unwrap_or(DEFAULT_NURSERY)) & !7;
        self.high_water = 0;
        self.remembered.clear();
        self.open_chunk(memory, 0);
    }

    pub fn in_use(&self) -> [Range<u64>; 3] {
        [self.chunk.clone(), self.old.clone(), self.fixed.clone()]
    }

    /// Whether all of `place` lies in one of the spaces in use.
    pub fn holds(&self, place: &Range<u64>) -> bool {
        self.in_use().iter().any(|space| covers(space, place))
    }

    pub fn add_fixed(
        &mut self,
        memory: &mut GuestMemory,
        place: Range<u64>,
        class: Class,
        len: u64,
    ) {
        memory.fill(place.clone(), 0);
        memory.write(place.start, u64::from(class.number()) | BARRIER);
        if has_length(class) {
            memory.write(place.start + u64::from(LENGTH_OFFSET), len);
        }
        self.fixed.end = place.end;
    }

    pub(super) fn object(
        &self,
        memory: &GuestMemory,
        layouts: &Layouts,
        address: u64,
    ) -> Option<Object> {
        let space = [&self.chunk, &self.old, &self.fixed]
            .into_iter()
            .find(|space| space.contains(&address))?;
        object_in(space, memory, layouts, address)
    }

    /// Hands compiled code the next chunk of the nursery, of which `taken` bytes are gone already.
    fn open_chunk(&mut self, memory: &mut GuestMemory, taken: u64) {
        let nursery = memory.region(&arena::NURSERY);
        let size = self.nursery_size.max(taken);
        let start =
            if self.chunk.end + size <= nursery.end { self.chunk.end } else { nursery.start };
        self.chunk = start..start + size;
        memory.fill(self.chunk.clone(), 0);
        memory.set_context_word(context::NURSERY_TOP, start + taken);
        memory.set_context_word(context::NURSERY_LIMIT, self.chunk.end);
    }

    fn grow_old(&mut self, size: u64) -> Result<Range<u64>, Trap> {
        let capacity = arena::OLD[0].end - arena::OLD[0].start;
        if size > capacity - (self.old.end - self.old.start) {
            return Err(Trap::new(Symptom::Crash, "the code allocates more than the case does"));
        }
        self.old.end += size;
        self.high_water = self.high_water.max(self.old.end - self.old.start);
        Ok(self.old.end - size..self.old.end)
    }

    /// The slow path of allocation.
    pub fn allocate(
        &mut self,
        memory: &mut GuestMemory,
        layouts: &Layouts,
        roots: &mut [u64],
        size: u64,
    ) -> Result<u64, Trap> {
        if size == 0 || !size.is_multiple_of(8) {
            return Err(Trap::new(
                Symptom::Convention,
                format!("the code asks for an object of {size} bytes"),
            ));
        }
        if !self.is_off {
            self.evacuate_nursery(memory, layouts, roots)?;
            if size <= LARGEST_YOUNG {
                self.open_chunk(memory, size);
                return Ok(self.chunk.start);
            }
            self.open_chunk(memory, 0);
        }
        let place = self.grow_old(size)?;
        memory.fill(place.clone(), 0);
        self.remembered.push(place.start);
        Ok(place.start)
    }

    pub fn remember(
        &mut self,
        memory: &mut GuestMemory,
        layouts: &Layouts,
        address: u64,
    ) -> Result<(), Trap> {
        self.object(memory, layouts, address).ok_or_else(dangling)?;
        memory.write(address, memory.read(address) & !BARRIER);
        self.remembered.push(address);
        Ok(())
    }

    pub fn collect_young(
        &mut self,
        memory: &mut GuestMemory,
        layouts: &Layouts,
        roots: &mut [u64],
    ) -> Result<(), Trap> {
        if memory.context_word(context::NURSERY_TOP) != self.chunk.start {
            self.evacuate_nursery(memory, layouts, roots)?;
            self.open_chunk(memory, 0);
        }
        Ok(())
    }

    fn evacuate_nursery(
        &mut self,
        memory: &mut GuestMemory,
        layouts: &Layouts,
        roots: &mut [u64],
    ) -> Result<(), Trap> {
        let used = self.chunk.start..memory.context_word(context::NURSERY_TOP);
        if !(self.chunk.start..=self.chunk.end).contains(&used.end) {
            return Err(Trap::new(
                Symptom::BadAccess,
                "the allocation pointer has left the nursery",
            ));
        }
        let remembered = std::mem::take(&mut self.remembered);
        Evacuation { collector: self, memory, layouts, from: used.clone() }
            .run(roots, remembered.into_iter())?;
        memory.fill(used, POISON);
        Ok(())
    }

    pub fn collect_all(
        &mut self,
        memory: &mut GuestMemory,
        layouts: &Layouts,
        roots: &mut [u64],
        fixed: impl Iterator<Item = u64>,
    ) -> Result<(), Trap> {
        if self.is_off {
            return Ok(());
        }
        self.evacuate_nursery(memory, layouts, roots)?;
        self.open_chunk(memory, 0);
        let other = memory
            .region(&arena::OLD[usize::from(self.old.start == memory.base + arena::OLD[0].start)]);
        let from = std::mem::replace(&mut self.old, other.start..other.start);
        Evacuation { collector: self, memory, layouts, from: from.clone() }.run(roots, fixed)?;
        memory.fill(from, POISON);
        Ok(())
    }
}

fn has_length(class: Class) -> bool {
    !matches!(class, Class::Struct(_))
}

fn object_in(
    space: &Range<u64>,
    memory: &GuestMemory,
    layouts: &Layouts,
    address: u64,
) -> Option<Object> {
    let header = Some(memory.read(address))
        .filter(|header| (header & !BARRIER) >> 32 == 0 && address.is_multiple_of(8))?;
    let class = layouts.class_numbered(header as u32)?;
    let len = if has_length(class) { memory.read(address + u64::from(LENGTH_OFFSET)) } else { 0 };
    let size = layouts.size_of(class, len)?;
    (size <= space.end - address).then_some(Object { address, class, size, len })
}

impl Evacuation<'_> {
    /// Moves all in `from` that the roots, the pending exception and the `holders` reach.
    fn run(&mut self, roots: &mut [u64], holders: impl Iterator<Item = u64>) -> Result<(), Trap> {
        let mut scanned = self.collector.old.end;
        for root in roots {
            *root = self.moved(*root)?;
        }
        self.update(self.memory.context + context::EXCEPTION)?;
        for holder in holders {
            self.scan(holder)?;
        }
        while scanned < self.collector.old.end {
            scanned += self.scan(scanned)?;
        }
        Ok(())
    }

    /// Updates an object's references, asks to hear of the next store into it, and gives its size.
    fn scan(&mut self, address: u64) -> Result<u64, Trap> {
        let object =
            self.collector.object(self.memory, self.layouts, address).ok_or_else(dangling)?;
        self.memory.write(address, self.memory.read(address) | BARRIER);
        if object.class.item().is_none_or(|item| item == Item::Ref) {
            for (slot, item) in object.slots(self.layouts) {
                if item == Item::Ref {
                    self.update(slot)?;
                }
            }
        }
        Ok(object.size)
    }

    fn update(&mut self, slot: u64) -> Result<(), Trap> {
        let moved = self.moved(self.memory.read(slot))?;
        self.memory.write(slot, moved);
        Ok(())
    }

    fn moved(&mut self, reference: u64) -> Result<u64, Trap> {
        if reference == 0
            || reference & 1 == 1
            || self.collector.fixed.contains(&reference)
            || self.collector.old.contains(&reference)
        {
            return Ok(reference);
        }
        if !self.from.contains(&reference) {
            return Err(dangling());
        }
        let header = self.memory.read(reference);
        if header & FORWARDED != 0 {
            return Some(header & !FORWARDED)
                .filter(|moved| self.collector.old.contains(moved))
                .ok_or_else(dangling);
        }
        let object =
            object_in(&self.from, self.memory, self.layouts, reference).ok_or_else(dangling)?;
        let copy = self.collector.grow_old(object.size)?;
        for offset in (0..object.size).step_by(8) {
            self.memory.write(copy.start + offset, self.memory.read(reference + offset));
        }
        self.memory.write(reference, copy.start | FORWARDED);
        Ok(copy.start)
    }
}
