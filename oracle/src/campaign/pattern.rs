//! What is left of a case after minimizing, as a way to tell another compiler's bugs apart.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use serde::{Deserialize, Serialize};
use sidexit_ir::Effect;
use sidexit_ir::case::Case;

use crate::harness::Config;

/// This option is a number that seeds many small choices, so one bug shows under many values.
const SPELLING: &str = "spelling";

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Pattern {
    target: String,
    /// Control flow is left out, since most bugs need only some exit for their wrong value.
    ops: BTreeSet<String>,
    /// The reducer drops each option whose default will do, so those that are left matter.
    options: BTreeMap<String, String>,
}

impl Pattern {
    /// Options that `config` fixes are the same in every case, and are left out.
    pub fn of(case: &Case, config: &Config) -> Pattern {
        let ops = case
            .units()
            .flat_map(|(_, unit)| &unit.ops)
            .map(|op| op.opcode)
            .filter(|opcode| {
                !matches!(opcode.effect(), Effect::Guard | Effect::Terminator | Effect::Header)
            })
            .map(|opcode| opcode.name().to_string())
            .collect();
        let mut options = case.settings.choices.clone();
        options.retain(|name, _| name != SPELLING && !config.options.contains_key(name));
        Pattern { target: case.settings.options.target.to_string(), ops, options }
    }

    /// Whether a case with the pattern `other` has all that this bug is known to need. A pattern
    /// with no op would be in nearly every case, so it is only in its equal.
    pub fn is_in(&self, other: &Pattern) -> bool {
        if self.ops.is_empty() {
            return self == other;
        }
        self.target == other.target
            && self.ops.is_subset(&other.ops)
            && self.options.iter().all(|(name, value)| other.options.get(name) == Some(value))
    }
}

impl fmt::Display for Pattern {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.ops.is_empty() {
            f.write_str("control flow alone")?;
        }
        let ops: Vec<&str> = self.ops.iter().map(String::as_str).collect();
        write!(f, "{} on {}", ops.join(", "), self.target)?;
        for (position, (name, value)) in self.options.iter().enumerate() {
            let joint = if position == 0 { " with" } else { "," };
            write!(f, "{joint} {name}={value}")?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn pattern(options: &[(&str, &str)], body: &str) -> Pattern {
        let mut case = Case::parse(&format!("[i0]\n{body}\nfinish(i0)")).unwrap();
        for &(name, value) in options {
            case.settings.choices.insert(name.into(), value.into());
        }
        Pattern::of(&case, &Config::default())
    }

    #[test]
    fn a_pattern_is_in_a_case_that_has_its_ops_and_its_options() {
        let fast = [("selector", "fast")];
        let bug = pattern(&fast, "i1 = int_neg(i0)\nguard_true(i1) []");
        let longer = "i1 = int_neg(i0)\ni2 = int_mul(i1, i1)";
        assert!(bug.is_in(&pattern(&[("selector", "fast"), ("cpu", "any")], longer)));
        assert!(!bug.is_in(&pattern(&[("selector", "global")], longer)));
        assert!(!bug.is_in(&pattern(&fast, "i1 = int_mul(i0, i0)")));
        assert_eq!(bug.to_string(), "int_neg on x86_64 with selector=fast");
    }

    #[test]
    fn a_pattern_without_ops_does_not_take_in_other_cases() {
        let bare = pattern(&[], "");
        assert!(bare.is_in(&pattern(&[(SPELLING, "7")], "guard_true(i0) []")));
        assert!(!bare.is_in(&pattern(&[], "i1 = int_neg(i0)")));
    }
}
