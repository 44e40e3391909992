//! Decides whether code can run without the harness around it.

use anyhow::{Result, bail};
use sidexit_ir::case::{Case, Helper, Step};
use sidexit_ir::{Effect, Op, Opcode, Operand};

/// The helpers that a driver stands in for. Without a heap, `@collect` has nothing to do.
const DRIVER_HELPERS: [Helper; 3] = [Helper::Weigh, Helper::Poke, Helper::Collect];

/// Fails, and says why, if the case's code needs the harness. If not, its references are all null.
pub(super) fn check(case: &Case) -> Result<()> {
    for step in &case.steps {
        match step {
            Step::Data { data, line, .. } if data.object().is_some() => {
                bail!("the object on line {} needs sidexit's heap", line.0)
            }
            Step::Function { line, .. } => {
                bail!("only sidexit can answer for the function on line {}", line.0)
            }
            _ => {}
        }
    }
    for op in case.ops() {
        if let Some(need) = need_of(op) {
            bail!("{} on line {} needs sidexit's {need}", op.opcode.name(), op.line.0);
        }
    }
    Ok(())
}

pub(super) fn helper_of(op: &Op) -> Option<Helper> {
    op.args.iter().find_map(|&arg: &Operand| Helper::of(arg))
}

fn need_of(op: &Op) -> Option<String> {
    use Opcode::*;
    match op.opcode {
        GuardNoException | GuardException | SaveException | RestoreException => {
            Some("pending exception".into())
        }
        ForceToken => Some("frames".into()),
        opcode if opcode.effect() == Effect::Allocate => Some("heap".into()),
        _ => helper_of(op)
            .filter(|helper| !DRIVER_HELPERS.contains(helper))
            .map(|helper| format!("helper @{}", helper.name())),
    }
}
