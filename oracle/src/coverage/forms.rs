//! The forms of an op that are told apart in counts and reports.
//!
//! There are hundreds of types and far more signatures, so types are counted by [`Family`], and a
//! signature by the one or two types that decide the rest.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use serde::{Deserialize, Serialize};
use sidexit_ir::{Opcode, Place, Promises, Rule, Signature, Type};

/// Each type of lane that is a family of its own, with its name as a scalar and in a vector. The
/// last stands for all other widths.
const LANES: [(&str, &str); 10] = [
    ("i1", "i1"),
    ("i8", "i8"),
    ("i16", "i16"),
    ("w", "i32"),
    ("i", "i64"),
    ("i128", "i128"),
    ("s", "f32"),
    ("f", "f64"),
    ("p", "ref"),
    ("iN", "iN"),
];

/// Widths that lie between the usual ones: part of a byte, whole bytes, and part of a second word.
const UNUSUAL_WIDTHS: [u32; 3] = [7, 24, 65];

/// A scalar type, or all vectors of one type of lane. The unusual widths count as one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) struct Family {
    is_vector: bool,
    /// A position in [`LANES`].
    lane: u8,
}

impl Family {
    #[inline]
    pub fn of(ty: Type) -> Family {
        let lane = match ty.lane() {
            Type::I1 => 0,
            Type::I8 => 1,
            Type::I16 => 2,
            Type::I32 => 3,
            Type::I64 => 4,
            Type::I128 => 5,
            Type::F32 => 6,
            Type::F64 => 7,
            Type::Ref => 8,
            Type::Wide(_) => 9,
        };
        Family { is_vector: ty.is_vector(), lane }
    }

    /// Tells families apart, and is never 0.
    #[inline]
    pub fn key(self) -> u64 {
        1 + 2 * u64::from(self.lane) + u64::from(self.is_vector)
    }

    fn is_unusual(self) -> bool {
        usize::from(self.lane) == LANES.len() - 1
    }
}

/// Such as `w`, `i8` or `f32xL`.
impl fmt::Display for Family {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (scalar, lane) = LANES[usize::from(self.lane)];
        if self.is_vector { write!(f, "{lane}xL") } else { f.write_str(scalar) }
    }
}

/// The types that `holds` accepts, with only a few of the unusual widths.
pub(crate) fn palette(holds: impl Fn(Type) -> bool) -> Vec<Type> {
    let stands_for_others =
        |ty: Type| !Family::of(ty).is_unusual() || UNUSUAL_WIDTHS.contains(&ty.lane_bits());
    Type::every().filter(|&ty| stands_for_others(ty) && holds(ty)).collect()
}

/// The types by which a signature is counted.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Deciding {
    pub main: Option<Type>,
    /// One that the main type leaves open, such as the result's of a comparison.
    pub second: Option<Type>,
}

impl Deciding {
    pub fn of(signature: Signature) -> Deciding {
        use Rule::*;
        let info = signature.opcode.info();
        let first = signature.operands().first().copied();
        let result = signature.result;
        let only = |main: Option<Type>| Deciding { main, second: None };
        match info.rule {
            Fixed => {
                let generic = info.args.iter().position(|place| place.is_generic());
                only(generic.map(|at| signature.operands()[at]).or(result))
            }
            Lanewise | Swap | Scalar | Move | Get | Set | Shuffle | Reduce => only(first),
            Splat | Demote | Promote | Raw | Atomic => only(signature.types().last()),
            Truth | Order => Deciding { main: first, second: result },
            Select | Narrow | Widen | Bitcast | ToFloat | ToInt => {
                Deciding { main: result, second: first }
            }
        }
    }

    /// The words before an op's main type and its second, as in "int_sext to i" and "from i8".
    pub fn prepositions(opcode: Opcode) -> [&'static str; 2] {
        use Rule::*;
        match opcode.info().rule {
            Narrow | Widen | Demote | Promote | Bitcast | ToFloat | ToInt => ["to", "from"],
            Select => ["on", "by"],
            _ => ["on", "to"],
        }
    }
}

/// What a subject takes of one op. Each list has names with spaces between them.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Forms {
    /// The families of its main type; none if the op has no choice of types.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub types: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub second_types: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub promises: String,
}

/// The ops that a subject takes, by name. A campaign's folder keeps this for the report.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Supported(BTreeMap<String, Forms>);

fn listed(names: impl IntoIterator<Item: ToString>) -> String {
    names.into_iter().map(|name| name.to_string()).collect::<Vec<_>>().join(" ")
}

impl Supported {
    /// Of the signatures over `palette` that a subject `takes`.
    pub fn new(palette: &[Type], takes: impl Fn(Signature) -> bool, takes_promises: bool) -> Self {
        let mut ops = BTreeMap::new();
        for &opcode in Opcode::ALL {
            let mut signatures = opcode.signatures(palette);
            signatures.retain(|&signature| takes(signature));
            if signatures.is_empty() {
                continue;
            }
            let info = opcode.info();
            let mut forms = Forms::default();
            if info.rule != Rule::Fixed || info.args.iter().any(|place| place.is_generic()) {
                let families = |pick: fn(Deciding) -> Option<Type>| {
                    let types = signatures.iter().copied().map(Deciding::of).filter_map(pick);
                    listed(types.map(Family::of).collect::<BTreeSet<_>>())
                };
                forms.types = families(|deciding| deciding.main);
                forms.second_types = families(|deciding| deciding.second);
            }
            let promises = if takes_promises { info.promises } else { Promises::NONE };
            forms.promises = listed(promises.iter());
            ops.insert(opcode.name().into(), forms);
        }
        Supported(ops)
    }

    /// For a folder of the first release, which lists only the ops and the letters of the types
    /// that its subject lacks.
    pub fn all_but(lacking: &[String]) -> Supported {
        let has = |name: &str| !lacking.iter().any(|lacking| lacking == name);
        let has_type = |ty: Type| has(&ty.letter().to_string());
        let mut ops = BTreeMap::new();
        for opcode in Opcode::VERSION_1 {
            let info = opcode.info();
            let mut places = info.args.iter().chain(&info.result);
            let lacks_a_type = places.any(|&place| matches!(place, Place::Is(ty) if !has_type(ty)));
            let types: Vec<Option<Type>> =
                opcode.instances().filter(|ty| ty.is_none_or(has_type)).collect();
            if has(info.name) && !lacks_a_type && !types.is_empty() {
                let types = listed(types.into_iter().flatten().map(Family::of));
                ops.insert(info.name.into(), Forms { types, ..Forms::default() });
            }
        }
        Supported(ops)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// In the order of the op table.
    pub fn ops(&self) -> impl Iterator<Item = (Opcode, &Forms)> + Clone {
        Opcode::ALL.iter().filter_map(|&opcode| Some((opcode, self.0.get(opcode.name())?)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn forms(supported: &Supported, opcode: Opcode) -> Option<[&str; 3]> {
        let forms = supported.0.get(opcode.name())?;
        Some([&forms.types, &forms.second_types, &forms.promises])
    }

    #[test]
    fn an_op_is_listed_with_the_families_of_the_signatures_that_are_taken() {
        let held = ["i64", "i8", "i24", "i8x16", "i8x2"].map(|name| Type::named(name).unwrap());
        let palette = palette(|ty| held.contains(&ty));
        let takes = |signature: Signature| {
            signature.opcode != Opcode::IntMul || !signature.operands()[0].is_vector()
        };
        let supported = Supported::new(&palette, takes, true);
        assert_eq!(forms(&supported, Opcode::IntAdd), Some(["i8 i iN i8xL", "", "nsw nuw"]));
        assert_eq!(forms(&supported, Opcode::IntMul), Some(["i8 i iN", "", "nsw nuw"]));
        assert_eq!(forms(&supported, Opcode::IntSext), Some(["i iN", "i8 iN", ""]));
        assert_eq!(forms(&supported, Opcode::RawStore), Some(["i8 i iN i8xL", "", ""]));
        assert_eq!(forms(&supported, Opcode::Jump), Some(["", "", ""]));
        assert_eq!(forms(&supported, Opcode::FloatAdd), None);
    }

    #[test]
    fn an_old_list_of_what_is_lacking_leaves_the_rest_of_version_1() {
        let supported = Supported::all_but(&["int_mul".into(), "w".into()]);
        assert_eq!(forms(&supported, Opcode::IntAdd), Some(["i", "", ""]));
        for lacking in [Opcode::IntMul, Opcode::IntTrunc, Opcode::IntClz] {
            assert_eq!(forms(&supported, lacking), None);
        }
    }
}
