//! What is left of a case after minimizing, as a way to tell another compiler's bugs apart.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use serde::{Deserialize, Serialize};
use sidexit_ir::case::Case;
use sidexit_ir::{Effect, Op, Opcode};

/// How a minimized case fares with each value of one of its subject's options.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Tried {
    pub option: String,
    pub default: String,
    /// A value that is in neither list could not be tried, such as a version that is not installed.
    pub fails: Vec<String>,
    pub passes: Vec<String>,
}

impl fmt::Display for Tried {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: fails with {}", self.option, self.fails.join(", "))?;
        if !self.passes.is_empty() {
            write!(f, "; passes with {}", self.passes.join(", "))?;
        }
        Ok(())
    }
}

/// The values of an option that a bug needs.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
struct Needed {
    values: Vec<String>,
    default: String,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Pattern {
    target: String,
    /// As [`kind_of`] names them.
    ops: BTreeSet<String>,
    /// Only those that have a value with which the case passes.
    options: BTreeMap<String, Needed>,
}

/// An op's name and the class of its types. One bug usually shows at many widths, but scalars,
/// register pairs and vectors go through different code.
pub(super) fn kind_of(op: &Op) -> String {
    let signature = op.signature();
    let name = op.opcode.name();
    if signature.types().any(|ty| ty.is_vector()) {
        format!("{name} of vectors")
    } else if signature.types().any(|ty| ty.bits() > 64) {
        format!("{name} over 64 bits")
    } else {
        name.into()
    }
}

fn is_of_kind(op: &Op, kind: &str) -> bool {
    kind.starts_with(op.opcode.name()) && kind_of(op) == kind
}

/// Most bugs need only some exit for their wrong value, so a guard or a branch is a part of the
/// pattern only if nothing else is left.
fn telling_ops(case: &Case) -> BTreeSet<String> {
    let is_control =
        |op: &Op| matches!(op.opcode.effect(), Effect::Guard | Effect::Terminator | Effect::Header);
    let computing: BTreeSet<String> =
        case.ops().filter(|op| !is_control(op)).map(kind_of).collect();
    if !computing.is_empty() {
        return computing;
    }
    let decides = |op: &&Op| {
        op.opcode.effect() == Effect::Guard || matches!(op.opcode, Opcode::Branch | Opcode::Switch)
    };
    case.ops().filter(decides).map(kind_of).collect()
}

impl Pattern {
    pub fn of(minimized: &Case, tried: &[Tried]) -> Pattern {
        let mut options = BTreeMap::new();
        for tried in tried.iter().filter(|tried| !tried.passes.is_empty()) {
            let needed = Needed { values: tried.fails.clone(), default: tried.default.clone() };
            options.insert(tried.option.clone(), needed);
        }
        let target = minimized.settings.options.target.to_string();
        Pattern { target, ops: telling_ops(minimized), options }
    }

    pub fn op_count(&self) -> usize {
        self.ops.len()
    }

    /// The op that only this has and the one that only `other` has, if no other op tells them apart.
    pub fn differing_ops<'a>(&'a self, other: &'a Pattern) -> Option<(&'a str, &'a str)> {
        let ours: Vec<&String> = self.ops.difference(&other.ops).collect();
        let theirs: Vec<&String> = other.ops.difference(&self.ops).collect();
        let ([ours], [theirs]) = (&ours[..], &theirs[..]) else { return None };
        (self.target == other.target).then_some((ours.as_str(), theirs.as_str()))
    }

    pub fn has(&self, op: &Op) -> bool {
        self.ops.iter().any(|kind| is_of_kind(op, kind))
    }

    /// Whether `case` has all that this bug is known to need. A pattern with no op would be in
    /// every case, so it is only in those that have none either.
    pub fn is_in(&self, case: &Case) -> bool {
        let settings = &case.settings;
        let has_option = |(name, needed): (&String, &Needed)| {
            needed.values.contains(settings.choices.get(name).unwrap_or(&needed.default))
        };
        if self.target != settings.options.target.name() || !self.options.iter().all(has_option) {
            return false;
        }
        if self.ops.is_empty() {
            return telling_ops(case).is_empty();
        }
        self.ops.iter().all(|kind| case.ops().any(|op| is_of_kind(op, kind)))
    }

    /// Whether `case` holds this pattern, and no other op that tells.
    pub fn is_all_of(&self, case: &Case) -> bool {
        self.is_in(case) && telling_ops(case) == self.ops
    }
}

impl fmt::Display for Pattern {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.ops.is_empty() {
            f.write_str("moves and jumps")?;
        }
        let ops: Vec<&str> = self.ops.iter().map(String::as_str).collect();
        write!(f, "{} on {}", ops.join(", "), self.target)?;
        for (position, (name, needed)) in self.options.iter().enumerate() {
            let joint = if position == 0 { " with" } else { "," };
            write!(f, "{joint} {name}={}", needed.values.join("|"))?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn case(selector: Option<&str>, body: &str) -> Case {
        let mut case = Case::parse(&format!("[i0, v9: i8x4]\n{body}\nfinish(i0)")).unwrap();
        case.settings.choices.extend(selector.map(|value| ("selector".into(), value.into())));
        case
    }

    #[test]
    fn a_pattern_is_in_a_case_that_has_its_ops_its_types_and_its_options() {
        let tried = Tried {
            option: "selector".into(),
            default: "dag".into(),
            fails: vec!["dag".into(), "fast".into()],
            passes: vec!["global".into()],
        };
        let bug = Pattern::of(&case(None, "i1 = int_neg(i0)\nguard_true(i1) []"), &[tried]);
        let longer = "i1 = int_neg(i0)\ni2 = int_mul(i1, i1)";
        assert!(bug.is_in(&case(None, longer)));
        assert!(bug.is_in(&case(Some("fast"), longer)));
        assert!(!bug.is_all_of(&case(None, longer)));
        assert!(!bug.is_in(&case(Some("global"), longer)));
        assert!(!bug.is_in(&case(None, "i1 = int_mul(i0, i0)")));
        assert!(!bug.is_in(&case(None, "v1: i8x4 = int_neg(v9)")));
        assert_eq!(bug.to_string(), "int_neg on x86_64 with selector=dag|fast");
    }

    #[test]
    fn a_pattern_without_ops_does_not_take_in_other_cases() {
        let bare = Pattern::of(&case(None, ""), &[]);
        assert!(bare.is_in(&case(Some("fast"), "")));
        assert!(!bare.is_in(&case(None, "i1 = int_neg(i0)")));
        assert!(!bare.is_in(&case(None, "guard_true(i0) []")));
    }
}
