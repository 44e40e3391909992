//! Evidence from the exit maps, and from the bridges that start from them.

use sidexit_ir::Entry;

use super::units::OpAt;
use super::{Investigator, Lead, Stage};

impl Investigator {
    pub(super) fn wrong_tables(&self) -> Option<Lead> {
        for (position, unit) in self.units.iter().enumerate() {
            if let Some(wrong) = unit.wrong_exit_map() {
                let evidence = if wrong.in_constant {
                    "an exit map holds a wrong constant"
                } else {
                    "an exit map differs from the allocation"
                };
                let op = Some(OpAt { unit: position, op: unit.origin(wrong.inst) });
                return Some(Lead { op, ..Lead::new(Stage::Emit, evidence) });
            }
            // An OSR copy has its source's guard names, and no bridges.
            let mut parents = self.units.iter().filter(|unit| !matches!(unit.entry, Entry::Osr(_)));
            if !parents.all(|parent| unit.starts_from_its_guard(parent)) {
                let evidence = "a bridge does not start from its guard's locations";
                let op = Some(OpAt { unit: position, op: 0 });
                return Some(Lead { op, ..Lead::new(Stage::Runtime, evidence) });
            }
        }
        None
    }
}
