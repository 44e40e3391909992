//! The interpreter's objects and buffers. Nothing moves and nothing is freed.

use std::ops::Range;

use sidexit_ir::case::Data;
use sidexit_ir::{Class, Const, Item, Layouts, StructId, Type};

use super::{Mark, Val};
use crate::outcome::{Datum, Numbering, Outcome};

/// The most that a case may allocate, counting 8 bytes for each field, float and reference.
pub(crate) const MAX_HEAP_BYTES: u64 = 128 << 20;

/// Why an access is invalid.
pub(super) type Checked<T> = Result<T, String>;

#[derive(Clone, Copy, Debug)]
struct Object {
    class: Class,
    /// Its start in `bytes` if it holds integers, and else in `cells`.
    start: usize,
    len: usize,
}

#[derive(Clone, Debug)]
struct Buffer {
    address: u64,
    /// Its part of `raw`.
    bytes: Range<usize>,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Heap {
    pub layouts: Layouts,
    objects: Vec<Object>,
    cells: Vec<Val>,
    bytes: Vec<u8>,
    fixed: Vec<u64>,
    buffers: Vec<Buffer>,
    /// Their numbers, by rising address. A subject's own runtime may put them anywhere.
    by_address: Vec<usize>,
    raw: Vec<u8>,
    allocated: u64,
    pub(super) activations: u64,
}

fn packed_item(class: Class) -> Option<Item> {
    class.item().filter(|item| item.value_type() == Type::I64)
}

/// What a load gives after `bits` was stored as an `item`.
pub(crate) fn narrowed(item: Item, bits: u64) -> u64 {
    match item {
        Item::I8 => bits as i8 as u64,
        Item::U8 => (bits as u8).into(),
        Item::I16 => bits as i16 as u64,
        Item::U16 => (bits as u16).into(),
        Item::I32 => bits as i32 as u64,
        Item::U32 | Item::F32 => (bits as u32).into(),
        Item::I64 | Item::F64 | Item::Ref => bits,
    }
}

pub(super) fn read_item(bytes: &[u8], item: Item) -> Val {
    Val::plain(narrowed(
        item,
        bytes.iter().rev().fold(0, |bits, &byte| bits << 8 | u64::from(byte)),
    ))
}

pub(super) fn write_item(bytes: &mut [u8], value: Val) {
    bytes.copy_from_slice(&value.bits.to_le_bytes()[..bytes.len()]);
}

impl Heap {
    pub(super) fn clear(&mut self) {
        self.layouts.clear();
        self.objects.clear();
        self.cells.clear();
        self.bytes.clear();
        self.fixed.clear();
        self.buffers.clear();
        self.by_address.clear();
        self.raw.clear();
        self.allocated = 0;
        self.activations = 0;
    }

    pub(super) fn add_buffer(&mut self, address: u64, size: u64) -> Val {
        let position = self.by_address.partition_point(|&number| {
            let other = &self.buffers[number];
            (other.address, other.bytes.len() as u64) <= (address, size)
        });
        self.by_address.insert(position, self.buffers.len());
        self.buffers
            .push(Buffer { address, bytes: self.raw.len()..self.raw.len() + size as usize });
        self.raw.resize(self.raw.len() + size as usize, 0);
        Val { bits: address, mark: Mark::Address(self.buffers.len() as u16 - 1) }
    }

    pub(super) fn add_fixed(&mut self, data: Data) -> Val {
        let object = match data.object().expect("a buffer is no object") {
            (Class::Struct(id), _) => {
                self.add_object(Class::Struct(id), self.layouts[id].fields.len())
            }
            (class, len) => self.add_object(class, len as usize),
        };
        self.fixed.push(object.bits);
        object
    }

    fn add_object(&mut self, class: Class, len: usize) -> Val {
        let start = match packed_item(class) {
            Some(item) => {
                self.bytes.resize(self.bytes.len() + len * item.size() as usize, 0);
                self.bytes.len() - len * item.size() as usize
            }
            None => {
                let start = self.cells.len();
                self.cells.resize(start + len * self.cells_per_item(class), Val::default());
                start
            }
        };
        self.objects.push(Object { class, start, len });
        Val { bits: self.objects.len() as u64 - 1, mark: Mark::Object }
    }

    fn cells_per_item(&self, class: Class) -> usize {
        if let Class::Records(id) = class { self.layouts[id].fields.len() } else { 1 }
    }

    /// The fields and items of an object that holds more than integers.
    fn cells_of(&self, Object { class, start, len }: Object) -> &[Val] {
        if packed_item(class).is_some() {
            &[]
        } else {
            &self.cells[start..start + len * self.cells_per_item(class)]
        }
    }

    fn size(&self, class: Class, len: u64) -> u64 {
        let item_size = packed_item(class)
            .map_or(8 * self.cells_per_item(class).max(1) as u64, |item| item.size().into());
        len.saturating_mul(item_size).saturating_add(24)
    }

    pub(super) fn allocate(&mut self, class: Class, len: i64) -> Checked<Val> {
        let len = u64::try_from(len).map_err(|_| format!("the length {len} is negative"))?;
        self.allocated = self.allocated.saturating_add(self.size(class, len));
        if self.allocated > MAX_HEAP_BYTES {
            return Err(format!(
                "the case allocates more than the limit of {} MiB",
                MAX_HEAP_BYTES >> 20
            ));
        }
        Ok(self.add_object(class, len as usize))
    }

    pub(super) fn new_struct(&mut self, id: StructId) -> Checked<Val> {
        self.allocate(Class::Struct(id), self.layouts[id].fields.len() as i64)
    }

    fn object(&self, reference: Val) -> Checked<Object> {
        match reference.mark {
            Mark::Object => Ok(self.objects[reference.bits as usize]),
            Mark::Token => Err("a force token is used as an object".into()),
            _ => Err("the reference is null".into()),
        }
    }

    /// The class and the length of a reference that is not null and no token.
    pub fn shape(&self, reference: Val) -> Option<(Class, usize)> {
        self.object(reference).ok().map(|object| (object.class, object.len))
    }

    pub(super) fn class_of(&self, reference: Val) -> Checked<Class> {
        Ok(self.object(reference)?.class)
    }

    pub(super) fn struct_of(&self, reference: Val) -> Checked<StructId> {
        match self.class_of(reference)? {
            Class::Struct(id) => Ok(id),
            _ => Err("the object is no struct".into()),
        }
    }

    pub(super) fn field(
        &mut self,
        reference: Val,
        owner: StructId,
        index: u32,
    ) -> Checked<&mut Val> {
        if !self.layouts.extends(self.struct_of(reference)?, owner) {
            return Err("the object's class does not have this field".into());
        }
        let start = self.object(reference)?.start;
        Ok(&mut self.cells[start + index as usize])
    }

    pub(super) fn length(&self, reference: Val, class: Class) -> Checked<usize> {
        let object = self.object(reference)?;
        if object.class == class {
            Ok(object.len)
        } else {
            Err("the object is not an array or string of this type".into())
        }
    }

    /// Where `count` items from `index` on lie in their store.
    fn items(&self, reference: Val, class: Class, index: Val, count: i64) -> Checked<Range<usize>> {
        let len = self.length(reference, class)? as i64;
        let index = index.bits as i64;
        if index < 0 || count < 0 || index.saturating_add(count) > len {
            let extent = if count == 1 {
                format!("index {index} is")
            } else {
                format!("{count} items from index {index} are")
            };
            return Err(format!("{extent} out of bounds for a length of {len}"));
        }
        let start = self.object(reference)?.start;
        let size =
            packed_item(class).map_or(self.cells_per_item(class), |item| item.size() as usize);
        Ok(start + index as usize * size..start + (index + count) as usize * size)
    }

    pub(super) fn get_item(&self, reference: Val, class: Class, index: Val) -> Checked<Val> {
        let range = self.items(reference, class, index, 1)?;
        Ok(packed_item(class).map_or_else(
            || self.cells[range.start],
            |item| read_item(&self.bytes[range.clone()], item),
        ))
    }

    pub(super) fn set_item(
        &mut self,
        reference: Val,
        class: Class,
        index: Val,
        value: Val,
    ) -> Checked<()> {
        let range = self.items(reference, class, index, 1)?;
        match packed_item(class) {
            Some(_) => write_item(&mut self.bytes[range], value),
            None => self.cells[range.start] = value,
        }
        Ok(())
    }

    pub(super) fn record_field(
        &mut self,
        reference: Val,
        class: Class,
        index: Val,
        field: u32,
    ) -> Checked<&mut Val> {
        let record = self.items(reference, class, index, 1)?;
        Ok(&mut self.cells[record][field as usize])
    }

    /// The `size` bytes from byte `at` on among the items of a string or an array of integers.
    pub(super) fn item_bytes(&mut self, reference: Val, at: i64, size: u32) -> Checked<&mut [u8]> {
        let Object { class, start, len } = self.object(reference)?;
        let item = packed_item(class).ok_or("the object is no string and no array of integers")?;
        let len = len * item.size() as usize;
        let found = usize::try_from(at)
            .ok()
            .and_then(|at| self.bytes[start..start + len].get_mut(at..at + size as usize));
        found.ok_or_else(|| {
            format!("{size} bytes from byte {at} are out of bounds for {len} bytes of items")
        })
    }

    /// Gives the number of bytes that it copied.
    pub(super) fn copy_string(
        &mut self,
        class: Class,
        [from, to, from_at, to_at, count]: [Val; 5],
    ) -> Checked<u64> {
        let from = self.items(from, class, from_at, count.bits as i64)?;
        let to = self.items(to, class, to_at, count.bits as i64)?;
        if from.start < to.end && to.start < from.end {
            return Err("the source and the destination overlap".into());
        }
        self.bytes.copy_within(from, to.start);
        Ok(to.len() as u64)
    }

    /// The number of the only buffer that could hold `address`.
    fn buffer_below(&self, address: u64) -> Option<usize> {
        let is_below = |&number: &usize| self.buffers[number].address <= address;
        self.by_address[..self.by_address.partition_point(is_below)].last().copied()
    }

    /// The `size` raw bytes at `address`, and the number of their buffer.
    pub(super) fn raw(&mut self, address: u64, size: u32) -> Checked<(&mut [u8], u16)> {
        let outside = || format!("the {size} bytes at this address are not all within one buffer");
        let number = self.buffer_below(address).ok_or_else(outside)?;
        let buffer = &self.buffers[number];
        let rest = self.raw[buffer.bytes.clone()].get_mut((address - buffer.address) as usize..);
        let bytes = rest.and_then(|rest| rest.get_mut(..size as usize)).ok_or_else(outside)?;
        Ok((bytes, number as u16))
    }

    /// Whether a machine has `address` at a multiple of `size`. Its buffers end where a page does,
    /// so this holds wherever the interpreter was told that they lie.
    pub(super) fn is_aligned(&self, address: u64, size: u64) -> bool {
        self.buffer_below(address).is_some_and(|number| {
            let buffer = &self.buffers[number];
            let end = buffer.address + buffer.bytes.len() as u64;
            end.wrapping_sub(address).is_multiple_of(size)
        })
    }

    /// The bytes that a collector would have to go through, given all the values in frames.
    pub(super) fn reachable_bytes(&self, roots: &[Val], numbering: &mut Numbering) -> u64 {
        self.number_fixed(numbering);
        for root in roots {
            if root.mark == Mark::Object && (root.bits as usize) < self.objects.len() {
                numbering.number(root.bits);
            }
        }
        let mut total = 0;
        while let Some(index) = numbering.next() {
            let object = self.objects[index as usize];
            total += self.size(object.class, object.len as u64);
            for cell in self.cells_of(object).iter().filter(|cell| cell.mark == Mark::Object) {
                numbering.number(cell.bits);
            }
        }
        total
    }

    /// A value as an outcome holds it. `object` says what to make of an object's index.
    #[inline(always)]
    pub(super) fn datum(value: Val, ty: Type, object: impl FnOnce(u64) -> Datum) -> Datum {
        match value.mark {
            Mark::Plain | Mark::Address(_) => Datum::Bits(Const::new(ty, value.bits)),
            Mark::MadeNan => Datum::AnyNan(ty),
            Mark::Token => Datum::Token,
            Mark::Object => object(value.bits),
            Mark::Wide(_) => unreachable!("only its frame holds a wide value's bits"),
        }
    }

    /// An object as the log of calls holds it.
    pub(super) fn logged(&self, index: u64) -> Datum {
        Datum::SomeObject(self.objects[index as usize].class)
    }

    /// Starts a walk at the fixed objects.
    pub(super) fn number_fixed(&self, numbering: &mut Numbering) {
        numbering.clear();
        for &object in &self.fixed {
            numbering.number(object);
        }
    }

    /// Records the objects that are numbered so far, all that they reach, and the buffers.
    pub(super) fn record(&self, numbering: &mut Numbering, outcome: &mut Outcome) {
        while let Some(index) = numbering.next() {
            let object @ Object { class, start, len } = self.objects[index as usize];
            if let Some(item) = packed_item(class) {
                outcome.bytes.extend(&self.bytes[start..start + len * item.size() as usize]);
            }
            for (position, &cell) in self.cells_of(object).iter().enumerate() {
                let ty = self.cell_type(class, position);
                outcome.cells.push(Heap::datum(cell, ty, |index| numbering.number(index)));
            }
            outcome.end_object(class);
        }
        outcome.buffers.extend_from_slice(&self.raw);
    }

    fn cell_type(&self, class: Class, position: usize) -> Type {
        match class {
            Class::Struct(id) | Class::Records(id) => {
                let fields = &self.layouts[id].fields;
                fields[position % fields.len()].item.value_type()
            }
            _ => class.item().map_or(Type::I64, Item::value_type),
        }
    }
}
