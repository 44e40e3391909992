//! How objects lie in memory.
//!
//! Every object starts with a 32-bit class and 32 bits of flags. An array or a string follows
//! them with a 64-bit length and its items. Objects are aligned to 8 bytes. The items of an array
//! of structs are records: a struct's fields without the header, padded to the widest of them.

use super::{Item, StructId};

/// The offset of the byte that holds [`NEEDS_BARRIER`].
pub const FLAGS_OFFSET: u32 = 4;
/// Set by the collector on an object whose next reference store it wants to hear of.
pub const NEEDS_BARRIER: u8 = 1;
pub const HEADER_SIZE: u32 = 8;
pub const LENGTH_OFFSET: u32 = 8;
pub const ITEMS_OFFSET: u32 = 16;

/// What an object is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Class {
    Array(Item),
    Str,
    Unicode,
    Struct(StructId),
    /// An array of structs.
    Records(StructId),
}

impl Class {
    /// Taken as signed, the numbers from this one up are those of structs and of nothing else.
    #[doc(hidden)]
    pub const FIRST_STRUCT: u32 = 16;
    const FIRST_RECORDS: u32 = 1 << 31;

    /// The number in the object's header. It is never zero.
    pub fn number(self) -> u32 {
        match self {
            Class::Str => 1,
            Class::Unicode => 2,
            Class::Array(item) => 3 + item as u32,
            Class::Struct(id) => Class::FIRST_STRUCT + id.0,
            Class::Records(id) => Class::FIRST_RECORDS + id.0,
        }
    }

    /// The item type, unless this is a struct or an array of them.
    pub fn item(self) -> Option<Item> {
        match self {
            Class::Array(item) => Some(item),
            Class::Str => Some(Item::U8),
            Class::Unicode => Some(Item::U32),
            Class::Struct(_) | Class::Records(_) => None,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Field {
    pub item: Item,
    pub offset: u32,
}

impl Field {
    /// Where the field of the first record lies in an array of structs.
    pub fn offset_in_array(self) -> u32 {
        ITEMS_OFFSET + self.offset - HEADER_SIZE
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Layout {
    pub parent: Option<StructId>,
    /// Inherited fields come first.
    pub fields: Vec<Field>,
    /// In bytes, with the header and the padding.
    pub size: u32,
    /// The bytes from one record to the next; never zero.
    pub stride: u32,
}

/// The structs declared so far.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Layouts(Vec<Layout>);

impl Layouts {
    pub const MAX_STRUCTS: usize = 16_384;
    /// The most fields of one struct, inherited ones included.
    pub const MAX_FIELDS: usize = 1024;

    /// Lays out a struct. Gives `None` if the parent is unknown or a limit is passed.
    pub fn declare(&mut self, parent: Option<StructId>, items: &[Item]) -> Option<StructId> {
        let mut fields = match parent {
            Some(parent) => self.get(parent)?.fields.clone(),
            None => Vec::with_capacity(items.len()),
        };
        if self.0.len() == Layouts::MAX_STRUCTS || fields.len() + items.len() > Layouts::MAX_FIELDS
        {
            return None;
        }
        let mut end = fields.last().map_or(HEADER_SIZE, |field| field.offset + field.item.size());
        for &item in items {
            let offset = end.next_multiple_of(item.size());
            fields.push(Field { item, offset });
            end = offset + item.size();
        }
        let alignment = fields.iter().map(|field| field.item.size()).max().unwrap_or(1);
        let stride = (end - HEADER_SIZE).max(1).next_multiple_of(alignment);
        self.0.push(Layout { parent, fields, size: end.next_multiple_of(8), stride });
        Some(StructId(self.0.len() as u32 - 1))
    }

    pub fn get(&self, id: StructId) -> Option<&Layout> {
        self.0.get(id.index())
    }

    pub fn field(&self, id: StructId, index: u32) -> Option<Field> {
        self.get(id)?.fields.get(index as usize).copied()
    }

    /// The bytes from one item to the next, unless `class` is a struct.
    pub fn stride(&self, class: Class) -> Option<u32> {
        if let Class::Records(id) = class {
            Some(self.get(id)?.stride)
        } else {
            class.item().map(Item::size)
        }
    }

    /// The bytes of a struct, or of an array or a string with `len` items, if 64 bits hold it.
    pub fn size_of(&self, class: Class, len: u64) -> Option<u64> {
        match class {
            Class::Struct(id) => Some(self.get(id)?.size.into()),
            _ => {
                let items = len.checked_mul(self.stride(class)?.into())?;
                items.checked_add(ITEMS_OFFSET.into())?.checked_next_multiple_of(8)
            }
        }
    }

    /// Whether `class` is `ancestor` or an extension of it.
    pub fn extends(&self, class: StructId, ancestor: StructId) -> bool {
        std::iter::successors(Some(class), |&id| self.get(id)?.parent).any(|id| id == ancestor)
    }

    /// The class that a header's number stands for.
    pub fn class_numbered(&self, number: u32) -> Option<Class> {
        let declared =
            |first: u32| Some(StructId(number - first)).filter(|&id| self.get(id).is_some());
        match number {
            0 => None,
            1 => Some(Class::Str),
            2 => Some(Class::Unicode),
            3..Class::FIRST_STRUCT => Item::ALL.get(number as usize - 3).copied().map(Class::Array),
            Class::FIRST_STRUCT..Class::FIRST_RECORDS => {
                declared(Class::FIRST_STRUCT).map(Class::Struct)
            }
            _ => declared(Class::FIRST_RECORDS).map(Class::Records),
        }
    }

    pub fn clear(&mut self) {
        self.0.clear();
    }
}

impl std::ops::Index<StructId> for Layouts {
    type Output = Layout;

    fn index(&self, id: StructId) -> &Layout {
        &self.0[id.index()]
    }
}
