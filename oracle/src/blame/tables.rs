//! Evidence from the exit maps, and from the bridges that start from them.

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
            if !self.units.starts_from_its_guard(unit) {
                let evidence = "a bridge does not start from its guard's locations";
                let op = Some(OpAt { unit: position, op: 0 });
                return Some(Lead { op, ..Lead::new(Stage::Runtime, evidence) });
            }
        }
        None
    }
}
