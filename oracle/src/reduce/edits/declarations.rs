//! Edits of structs, data and functions. A struct's number is its position among the structs, and a
//! field's is its position among the inherited and own ones, so dropping either renumbers others.

use std::ops::Range;

use rustc_hash::FxHashSet;
use sidexit_ir::case::{Answer, Case, Data, Step};
use sidexit_ir::{Descr, GlobalId, Item, Operand, StructId};

use super::constants::for_each_operand;
use crate::reduce::tidy::remove_at;

pub(crate) fn for_each_struct(case: &mut Case, mut change: impl FnMut(&mut StructId)) {
    for step in &mut case.steps {
        if let Step::Struct { parent: Some(id), .. } = step {
            change(id);
        }
    }
    for_each_use_of_a_struct(case, change);
}

/// To be extended is no use.
fn for_each_use_of_a_struct(case: &mut Case, mut change: impl FnMut(&mut StructId)) {
    for step in &mut case.steps {
        if let Step::Data { data: Data::Object(id) | Data::Records(id, _), .. } = step {
            change(id);
        }
    }
    for op in case.ops_mut() {
        if let Descr::Struct(id) | Descr::Field(id, _) = &mut op.descr {
            change(id);
        }
    }
}

/// The steps that declare what nothing uses.
pub(super) fn unused(case: &Case) -> Vec<usize> {
    let mut case = case.clone();
    let mut structs: FxHashSet<StructId> = FxHashSet::default();
    for_each_use_of_a_struct(&mut case, |id| _ = structs.insert(*id));
    let mut globals: FxHashSet<GlobalId> = FxHashSet::default();
    for step in &mut case.steps {
        for_each_operand(step, |operand| {
            if let Operand::Global(id, _) = *operand {
                globals.insert(id);
            }
        });
        let Step::Answers { answers, .. } = step else { continue };
        for answer in answers {
            if let Answer::Raise(id) = *answer {
                globals.insert(id);
            }
        }
    }

    let mut unused = Vec::new();
    let mut struct_count = 0;
    for (index, step) in case.steps.iter().enumerate() {
        let is_used = match step {
            Step::Struct { .. } => {
                struct_count += 1;
                structs.contains(&StructId(struct_count - 1))
            }
            Step::Data { id, .. } | Step::Function { id, .. } => globals.contains(id),
            _ => true,
        };
        if !is_used {
            unused.push(index);
        }
    }
    unused
}

/// What the extensions of a struct get from it.
#[derive(Clone, Default)]
struct Bequest {
    /// The new number of the struct, or of its nearest ancestor that stays.
    parent: Option<StructId>,
    /// The fields that are gone between that and the extension.
    fields: Vec<Item>,
}

/// Removes some of the [`unused`] steps. An extension takes over the fields of a struct that goes,
/// so it keeps its layout.
pub(super) fn remove(case: &mut Case, steps: &FxHashSet<usize>) {
    let mut bequests: Vec<Bequest> = Vec::new();
    let mut next_number = 0;
    for (index, step) in case.steps.iter_mut().enumerate() {
        let Step::Struct { parent, fields, .. } = step else { continue };
        let mut inherited = parent.map(|id| bequests[id.index()].clone()).unwrap_or_default();
        inherited.fields.append(fields);
        if steps.contains(&index) {
            bequests.push(inherited);
        } else {
            *parent = inherited.parent;
            *fields = inherited.fields;
            bequests.push(Bequest { parent: Some(StructId(next_number)), fields: Vec::new() });
            next_number += 1;
        }
    }
    remove_at(&mut case.steps, |step| steps.contains(&step));
    for_each_use_of_a_struct(case, |id| {
        *id = bequests[id.index()].parent.expect("a struct that is used stays");
    });
}

/// Drops some of the own fields of the struct at `step`, unless an op names one of them.
pub(super) fn drop_fields(case: &mut Case, step: usize, own: Range<usize>) -> Option<()> {
    // For each struct, how many fields it has, and whether these are among them.
    let mut counts: Vec<usize> = Vec::new();
    let mut loses: Vec<bool> = Vec::new();
    let mut dropped = 0..0;
    for (index, declaration) in case.steps.iter_mut().enumerate() {
        let Step::Struct { parent, fields, .. } = declaration else { continue };
        let inherited = parent.map_or(0, |id| counts[id.index()]);
        counts.push(inherited + fields.len());
        loses.push(index == step || parent.is_some_and(|id| loses[id.index()]));
        if index == step {
            dropped = (inherited + own.start) as u32..(inherited + own.end) as u32;
            fields.drain(own.clone());
        }
    }
    for op in case.ops_mut() {
        let Descr::Field(id, field) = &mut op.descr else { continue };
        if !loses[id.index()] || *field < dropped.start {
            continue;
        }
        if dropped.contains(field) {
            return None;
        }
        *field -= dropped.len() as u32;
    }
    Some(())
}
