//! What the IR check says of a unit that it refuses.

use super::{Line, Unit, Value};

/// A unit that breaks a rule of the IR.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{}{cause}", place(*.op, *.line))]
#[non_exhaustive]
pub struct IrError {
    /// The index of the op at fault; `None` for the unit's header.
    pub op: Option<usize>,
    pub line: Line,
    /// The name at fault, where there is one.
    pub token: Option<String>,
    pub cause: String,
}

fn place(op: Option<usize>, line: Line) -> String {
    match (line.0, op) {
        (0, None) => String::new(),
        (0, Some(op)) => format!("op {op}: "),
        (line, _) => format!("line {line}: "),
    }
}

impl IrError {
    #[doc(hidden)]
    pub fn on_line(line: Line, cause: impl Into<String>) -> IrError {
        IrError { op: None, line, token: None, cause: cause.into() }
    }

    #[doc(hidden)]
    pub fn at(unit: &Unit, op: usize, cause: impl Into<String>) -> IrError {
        IrError { op: Some(op), ..IrError::on_line(unit.ops[op].line, cause) }
    }

    /// An error that reads "`value` `predicate`".
    #[doc(hidden)]
    pub fn about(unit: &Unit, op: Option<usize>, value: Value, predicate: &str) -> IrError {
        let name = unit.value_name(value);
        let line = op.map_or(unit.line, |op| unit.ops[op].line);
        IrError { op, line, cause: format!("{name} {predicate}"), token: Some(name) }
    }
}
