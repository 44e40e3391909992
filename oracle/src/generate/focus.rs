//! `--focus` and `--exclude`: the ops and types that cases must have, and those that none may.

use sidexit_ir::case::Case;
use sidexit_ir::{Op, Opcode, Type};

use crate::coverage::palette;
use crate::subject::Support;

/// Some ops and types.
#[derive(Clone, Debug, Default)]
pub(crate) struct Selection {
    pub ops: Vec<Opcode>,
    pub types: Vec<Type>,
}

impl Selection {
    /// A name is that of an op or of a type, or the letter of a type.
    fn parse(flag: &str, names: &[String]) -> Result<Selection, String> {
        let mut selection = Selection::default();
        for name in names {
            let by_letter = || Type::ALL.into_iter().find(|ty| ty.letter().to_string() == *name);
            if let Some(opcode) = Opcode::named(name) {
                selection.ops.push(opcode);
            } else if let Some(ty) = Type::named(name).or_else(by_letter) {
                selection.types.push(ty);
            } else {
                return Err(format!(
                    "{flag}: {name:?} is no op and no type; names are such as int_mod, i8 and f32x4"
                ));
            }
        }
        Ok(selection)
    }

    /// Whether the case has one of the ops, if there are any, and likewise one of the types.
    pub(super) fn is_featured_in(&self, case: &Case) -> bool {
        let ops = || case.ops();
        let has_type = |op: &Op| op.signature().types().any(|ty| self.types.contains(&ty));
        (self.ops.is_empty() || ops().any(|op| self.ops.contains(&op.opcode)))
            && (self.types.is_empty() || ops().any(has_type))
    }
}

/// Takes `exclude` out of `support`, and gives the focus if what is left has all of it.
pub(super) fn narrow(
    support: &mut Support,
    focus: &[String],
    exclude: &[String],
) -> Result<Selection, String> {
    let excluded = Selection::parse("--exclude", exclude)?;
    let focus = Selection::parse("--focus", focus)?;
    if excluded.ops.contains(&Opcode::Finish) {
        return Err("--exclude: no case can do without finish".into());
    }
    support.excluded_ops = excluded.ops;
    support.excluded_types = excluded.types;
    let lacks =
        |name: &str| format!("--focus: {name} is excluded, or the subject does not have it");
    if let Some(ty) = focus.types.iter().find(|&&ty| !support.holds(ty)) {
        return Err(lacks(&ty.name()));
    }
    if focus.ops.is_empty() && support.excluded_types.is_empty() {
        return Ok(focus);
    }
    let held = palette(|ty| support.holds(ty));
    if held.iter().all(|&ty| ty == Type::Ref) {
        return Err("--exclude: no type of number is left".into());
    }
    let is_taken = |opcode: Opcode| !support.signatures(opcode, &held).is_empty();
    match focus.ops.iter().find(|&&opcode| !is_taken(opcode)) {
        Some(opcode) => Err(lacks(opcode.name())),
        None => Ok(focus),
    }
}
