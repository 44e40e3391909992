//! Makes structs of the fields and classes that a case names.
//!
//! A log does not say which classes have which fields. Those that met on one object in a run form
//! a family, with one struct for its fields and an empty extension for each class.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Write;

use rustc_hash::FxHashMap;
use sidexit_ir::layout::HEADER_SIZE;
use sidexit_ir::{Item, Opcode};

use super::names::Names;
use super::program::{Descr, Program};
use super::synthesis::{Facts, Object, Origin, Run, Slot, Tag};

/// Gaps are filled up to this offset, so that fields keep theirs.
const PADDED: u32 = 1024;
pub(super) const RECORD: &str = "Record";

#[derive(Debug, Default)]
pub(super) struct Layouts {
    pub declarations: String,
    leaders: FxHashMap<Tag, Tag>,
    families: FxHashMap<Tag, String>,
    pub classes: FxHashMap<usize, String>,
    /// As `Struct.field`, and apart from those the fields of records.
    pub fields: FxHashMap<usize, String>,
    pub interior_fields: FxHashMap<usize, String>,
}

/// The struct of an object that has no fields and no class.
const PLAIN: &str = "Plain";

pub(super) fn tags(object: &Object, facts: &Facts) -> impl Iterator<Item = Tag> {
    let own = match object.origin {
        Origin::Site(site) => Some(Tag::Site(site)),
        Origin::Constant(id) => Some(Tag::Constant(facts.constant(id))),
        _ => None,
    };
    object.shape.lineage().map(Tag::Class).chain(own)
}

impl Layouts {
    pub fn new(
        program: &Program<'_>,
        units: &BTreeSet<usize>,
        runs: &[Run],
        facts: &Facts,
    ) -> Layouts {
        let mut layouts = Layouts::default();
        let mut named = BTreeSet::new();
        let mut interior = BTreeSet::new();
        let mut by_owner: FxHashMap<&str, Tag> = FxHashMap::default();
        for op in units.iter().flat_map(|&unit| &program.units[unit].ops) {
            match (op.opcode, op.descr) {
                (Opcode::GetfieldGc | Opcode::SetfieldGc, Descr::Field(field)) => {
                    let owner = program.fields.items[field].owner;
                    let sibling = *by_owner.entry(owner).or_insert(Tag::Field(field));
                    layouts.join(sibling, Tag::Field(field));
                    named.insert(Tag::Field(field))
                }
                (_, Descr::Field(field)) => interior.insert(field),
                (_, Descr::Class(class)) => named.insert(Tag::Class(class)),
                (_, Descr::Site(site)) => named.insert(Tag::Site(site)),
                _ => continue,
            };
        }
        let mut parents = Parents::default();
        for run in runs {
            layouts.join_what_met(run, facts);
            for object in &run.walk.heap.objects {
                let lineage: Vec<usize> = object.shape.lineage().collect();
                for pair in lineage.windows(2) {
                    adopt(&mut parents, pair[0], pair[1]);
                }
            }
        }

        _ = writeln!(layouts.declarations, "struct {PLAIN} {{}}");
        let record = lay_out(program, RECORD, interior.into_iter().collect(), None);
        layouts.interior_fields.extend(record.descrs);
        let list = if record.list.is_empty() { "word: i64" } else { &record.list };
        _ = writeln!(layouts.declarations, "struct {RECORD} {{{list}}}");

        let mut families: BTreeMap<Tag, Vec<Tag>> = BTreeMap::new();
        for tag in named {
            families.entry(layouts.leader(tag)).or_default().push(tag);
        }
        let mut names =
            Names::reserving(Item::ALL.map(Item::name).into_iter().chain([PLAIN, RECORD]));
        for (leader, tags) in families {
            layouts.declare(program, leader, &tags, &parents, &mut names);
        }
        layouts
    }

    /// Puts the tags that meet on one object of `run` in one family.
    fn join_what_met(&mut self, run: &Run, facts: &Facts) {
        let heap = &run.walk.heap;
        let mut met: Vec<Vec<Tag>> =
            heap.objects.iter().map(|object| tags(object, facts).collect()).collect();
        for &(object, slot) in heap.cells.keys() {
            if let Slot::Field(field) = slot {
                met[object].push(Tag::Field(field));
            }
        }
        for pair in met.iter().flat_map(|tags| tags.windows(2)) {
            self.join(pair[0], pair[1]);
        }
    }

    fn leader(&self, mut tag: Tag) -> Tag {
        while let Some(&next) = self.leaders.get(&tag) {
            tag = next;
        }
        tag
    }

    fn join(&mut self, a: Tag, b: Tag) {
        let leaders = [self.leader(a), self.leader(b)];
        let leader = leaders[0].min(leaders[1]);
        for tag in [a, b].into_iter().chain(leaders) {
            if tag != leader {
                self.leaders.insert(tag, leader);
            }
        }
    }

    fn declare(
        &mut self,
        program: &Program<'_>,
        leader: Tag,
        tags: &[Tag],
        parents: &Parents,
        names: &mut Names,
    ) {
        let mut fields = Vec::new();
        let mut classes = Vec::new();
        let mut size = 0;
        for &tag in tags {
            match tag {
                Tag::Field(field) => fields.push(field),
                Tag::Class(class) => classes.push(class),
                Tag::Site(site) => size = size.max(program.site_sizes[site]),
                Tag::Constant(_) => {}
            }
        }
        let owner =
            fields.first().and_then(|&field| program.fields.items[field].owner.rsplit('.').next());
        let family = names.fresh(owner.unwrap_or("Object"));
        let Fields { list, descrs } = lay_out(program, &family, fields, Some(size));
        self.fields.extend(descrs);
        _ = writeln!(self.declarations, "struct {family} {{{list}}}");
        classes.sort_by_cached_key(|&class| lineage(parents, class).count());
        for class in classes {
            let name = names.fresh(&format!("Class_{}", program.classes.items[class]));
            let parent =
                parents.get(&class).and_then(|parent| self.classes.get(parent)).unwrap_or(&family);
            _ = writeln!(self.declarations, "struct {name}: {parent} {{}}");
            self.classes.insert(class, name);
        }
        self.families.insert(leader, family);
    }

    /// The struct for an object of `class`, or else of the family of `tag`.
    pub fn struct_of(&self, class: Option<usize>, tag: Option<Tag>) -> &str {
        let family = || self.families.get(&self.leader(tag?));
        class
            .and_then(|class| self.classes.get(&class))
            .or_else(family)
            .map_or(PLAIN, String::as_str)
    }
}

type Parents = FxHashMap<usize, usize>;

fn lineage(parents: &Parents, class: usize) -> impl Iterator<Item = usize> {
    std::iter::successors(Some(class), |class| parents.get(class).copied())
}

/// Makes `class` extend `ancestor`, by way of the topmost class that it extends so far.
fn adopt(parents: &mut Parents, class: usize, ancestor: usize) {
    let top = lineage(parents, class).last().unwrap_or(class);
    if lineage(parents, ancestor).all(|other| other != top) {
        parents.insert(top, ancestor);
    }
}

/// The fields of one struct.
struct Fields {
    /// As they stand between its braces.
    list: String,
    /// What an op calls each, by the field's number.
    descrs: Vec<(usize, String)>,
}

/// With a `size`, gaps are filled.
fn lay_out(
    program: &Program<'_>,
    owner: &str,
    mut fields: Vec<usize>,
    size: Option<u32>,
) -> Fields {
    fields.sort_by_key(|&field| program.fields.items[field].offset);
    let mut names = Names::default();
    let mut list = Vec::new();
    let mut descrs = Vec::new();
    let mut end = HEADER_SIZE;
    // The last turn has no field, and fills the gap up to the size.
    for number in fields.into_iter().map(Some).chain([None]) {
        let field = number.map(|number| program.fields.items[number]);
        let offset = size.map_or(0, |size| field.map_or(size, |field| field.offset)).min(PADDED);
        while end.next_multiple_of(8) + 8 <= offset {
            let gap = end.next_multiple_of(8);
            list.push(format!("{}: i64", names.fresh(&format!("unused{gap}"))));
            end = gap + 8;
        }
        let Some((number, field)) = number.zip(field) else { break };
        let name = names.fresh(field.name.trim_start_matches("inst_"));
        end = end.next_multiple_of(field.item.size()) + field.item.size();
        list.push(format!("{name}: {}", field.item.name()));
        descrs.push((number, format!("{owner}.{name}")));
    }
    Fields { list: list.join(", "), descrs }
}
