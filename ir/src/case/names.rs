//! The names that a case gives its ids in text.

use super::Helper;
use crate::{Entry, ExitId, GlobalId, LabelId, LoopId, StructId};

/// How a case spells its ids. An id with no spelling gets one from its number.
/// Spelling is no part of a case's meaning, so all `Names` compare equal.
#[derive(Clone, Debug, Default, Eq)]
pub struct Names {
    pub(super) exits: Vec<String>,
    pub(super) labels: Vec<String>,
    pub(super) loops: Vec<String>,
    pub(super) structs: Vec<String>,
    /// For each struct, the fields that it adds and the index of the first.
    pub(super) fields: Vec<(Vec<String>, u32)>,
    pub(super) parents: Vec<Option<StructId>>,
    pub(super) data: Vec<String>,
}

impl PartialEq for Names {
    fn eq(&self, _: &Names) -> bool {
        true
    }
}

fn spell(spellings: &[String], prefix: &str, index: usize) -> String {
    spellings.get(index).cloned().unwrap_or_else(|| format!("{prefix}{index}"))
}

impl Names {
    pub fn exit(&self, id: ExitId) -> String {
        spell(&self.exits, "g", id.index())
    }

    pub fn label(&self, id: LabelId) -> String {
        spell(&self.labels, "L", id.index())
    }

    pub fn loop_(&self, id: LoopId) -> String {
        spell(&self.loops, "u", id.index())
    }

    /// A loop's name, or that of a bridge's guard.
    pub fn unit(&self, entry: Entry) -> String {
        match entry {
            Entry::Loop(id) | Entry::Osr(id) => self.loop_(id),
            Entry::Bridge(guard) => self.exit(guard),
        }
    }

    pub fn struct_(&self, id: StructId) -> String {
        spell(&self.structs, "S", id.index())
    }

    pub fn field(&self, owner: StructId, index: u32) -> String {
        let mut lineage = std::iter::successors(Some(owner), |id| *self.parents.get(id.index())?);
        let spelled = lineage.find_map(|id| {
            let (names, first) = self.fields.get(id.index())?;
            names.get(index.checked_sub(*first)? as usize).cloned()
        });
        spelled.unwrap_or_else(|| format!("a{index}"))
    }

    /// The name without its `@`.
    pub fn global(&self, id: GlobalId) -> String {
        match Helper::ALL.get(id.index()) {
            Some(helper) => helper.name().into(),
            None => spell(&self.data, "d", id.0.wrapping_sub(Helper::FIRST_DATA_GLOBAL) as usize),
        }
    }
}
