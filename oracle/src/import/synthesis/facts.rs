//! What all runs of a case have to agree on: the constant objects, and the classes.

use rustc_hash::{FxHashMap, FxHashSet};

use super::heap::{Origin, Shape};
use super::{Choice, Scenario, Unknown, Walk};
use crate::import::program::Place;

/// Something that says what a struct is. Tags that meet on one object share a layout.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(in crate::import) enum Tag {
    Field(usize),
    Class(usize),
    Site(usize),
    Constant(usize),
}

#[derive(Clone, Copy, Debug, Default)]
pub(in crate::import) struct Length {
    pub items: u64,
    /// A run has read it, so it can no longer grow.
    pub is_known: bool,
}

#[derive(Debug, Default)]
pub(in crate::import) struct Facts {
    merged: FxHashMap<usize, usize>,
    /// Constants that a run needs to be two objects.
    apart: FxHashSet<[usize; 2]>,
    /// Of each constant, and of all that each site allocates.
    pub shapes: FxHashMap<Tag, Shape>,
    pub lengths: FxHashMap<usize, Length>,
    /// Loads that have to see what a callee wrote, and whether that set is closed.
    pub rewritten: FxHashSet<Place>,
    pub(super) rewrites_no_more: bool,
}

impl Facts {
    pub(super) fn rewriting(rewritten: FxHashSet<Place>) -> Facts {
        Facts { rewritten, rewrites_no_more: true, ..Facts::default() }
    }

    /// The constant that stands for all that are one object with it.
    pub fn constant(&self, mut id: usize) -> usize {
        while let Some(&other) = self.merged.get(&id) {
            id = other;
        }
        id
    }

    /// What is known of a constant, or of all that a site allocates.
    pub fn shape(&self, tag: Tag) -> Shape {
        self.shapes.get(&tag).cloned().unwrap_or_default()
    }

    pub(super) fn may_merge(&self, lost: usize, kept: usize) -> bool {
        let Some(shape) = self.shapes.get(&Tag::Constant(lost)) else { return true };
        let agrees = self.shapes.get(&Tag::Constant(kept)).is_some_and(|kept| {
            shape.kind.is_none_or(|_| shape.kind == kept.kind)
                && shape.class.is_none_or(|_| shape.class == kept.class)
        });
        let pairs = || self.apart.iter().map(|pair| pair.map(|id| self.constant(id)));
        agrees
            && !self.lengths.contains_key(&lost)
            && pairs().all(|pair| pair != [lost, kept] && pair != [kept, lost])
    }

    pub(super) fn learn(&mut self, walk: &Walk, scenario: &Scenario) {
        let mut merges: Vec<(usize, usize)> = scenario
            .choices
            .iter()
            .filter_map(|change| match change {
                (&Unknown::Identity(lost), &Choice::Constant(kept)) => Some((lost, kept)),
                _ => None,
            })
            .collect();
        merges.sort_unstable();
        for (lost, kept) in merges {
            let kept = self.constant(kept);
            if self.constant(lost) == lost && lost != kept {
                self.merged.insert(lost, kept);
            }
        }
        self.apart.extend(&walk.apart);
        self.rewritten.extend(&walk.rewritten);
        for object in &walk.heap.objects {
            match object.origin {
                Origin::Constant(id) => {
                    self.shapes.insert(Tag::Constant(id), object.shape.clone());
                    let Some(items) = object.length.map(|length| length.bits) else { continue };
                    let length = self.lengths.entry(id).or_default();
                    *length = Length { items, is_known: length.is_known || object.length_was_read };
                }
                Origin::Site(site) => {
                    let shape = self.shapes.entry(Tag::Site(site)).or_default();
                    shape.class = shape.class.or(object.shape.class);
                    shape.excluded.extend(&object.shape.excluded);
                }
                Origin::Found(_) | Origin::Allocated | Origin::Token | Origin::Buffer(_) => {}
            }
        }
    }
}
