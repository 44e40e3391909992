//! Reads the text after `descr=`.

use sidexit_ir::Item;

use super::program::{Field, Kind};

/// The words of `<Name word word>`, and what follows `prefix` in its name.
fn words<'a>(text: &'a str, prefix: &str) -> Option<(&'a str, Vec<&'a str>)> {
    let mut words = text.strip_prefix('<')?.strip_suffix('>')?.split_whitespace();
    Some((words.next()?.strip_prefix(prefix)?, words.collect()))
}

pub(super) fn integer_item(size: u64, signed: bool) -> Option<Item> {
    let fits =
        |item: &Item| u64::from(item.size()) == size && (item.is_signed() == signed || size == 8);
    Item::ALL.into_iter().filter(|item| item.value_type().is_int()).find(fits)
}

fn item(flag: &str, size: u64) -> Option<Item> {
    match flag {
        "P" => Some(Item::Ref),
        "F" => Some(Item::F64),
        "S" | "U" => integer_item(size, flag == "S"),
        _ => None,
    }
}

/// `<FieldS owner.name 8 pure>`, alone or within `<InteriorFieldDescr >`. It has no size, so an
/// integer is as wide as its offset's alignment allows.
pub(super) fn field(text: &str) -> Option<Field<'_>> {
    let inner = text.strip_prefix("<InteriorFieldDescr").and_then(|inner| inner.strip_suffix('>'));
    let (flag, words) = words(inner.unwrap_or(text).trim(), "Field")?;
    let offset: u32 = words.iter().rev().find_map(|word| word.parse().ok())?;
    let (owner, name) = words.first()?.rsplit_once('.').unwrap_or(("", words[0]));
    let size = 1 << offset.trailing_zeros().min(3);
    Some(Field { owner, name, offset, item: item(flag, size)? })
}

/// `<ArrayU 2>`, or `<ArrayX 24>` for an array of structs.
pub(super) fn array(text: &str) -> Option<Kind> {
    let (flag, words) = words(text, "Array")?;
    if flag == "X" {
        Some(Kind::Records)
    } else {
        item(flag, words.first()?.parse().ok()?).map(Kind::Array)
    }
}

/// `<SizeDescr 16>`
pub(super) fn size(text: &str) -> Option<u32> {
    words(text, "SizeDescr")?.1.first()?.parse().ok()
}

/// The size of the result in `<Calli 1 rri EF=4>`.
pub(super) fn result_size(text: &str) -> Option<u64> {
    words(text, "Call")?.1.first()?.parse().ok()
}

/// Whether the descr is of a reference that has four bytes, or is aligned to no more.
pub(super) fn has_a_short_reference(text: &str) -> bool {
    let is_short = |name| words(text, name).is_some_and(|(_, words)| words.first() == Some(&"4"));
    is_short("ArrayP")
        || is_short("Callr")
        || field(text).is_some_and(|field| field.item == Item::Ref && field.offset % 8 == 4)
}

/// What follows `prefix` in `<Loop3>` or `<Guard0x7f10>`.
pub(super) fn tagged<'a>(text: &'a str, prefix: &str) -> Option<&'a str> {
    Some(words(text, prefix)?.0)
}

/// What `name(` and `)` enclose.
pub(super) fn wrapped<'a>(text: &'a str, name: &str) -> Option<&'a str> {
    text.strip_prefix(name)?.strip_prefix('(')?.strip_suffix(')')
}
