//! The optimizer: one sweep that offers each reachable op to one rule.
//!
//! A rule reads the unit as it was written, and replaces only the op that it is offered. The
//! replacement defines the same result, so whatever a rule learns about other ops stays true.

use sidexit_ir::cfg::Cfg;
use sidexit_ir::{Entry, Layouts, Unit};

use crate::site::{Definition, Site};

/// Gives `Some` to replace the op by those that it has emitted, and `None` to leave it.
pub type Rule = fn(&mut Site<'_>) -> Option<()>;

pub fn run(rule: Rule, entry: Entry, unit: &Unit, layouts: &Layouts) -> Unit {
    let cfg = Cfg::of(unit).expect("a subject is given valid units");
    let mut definitions = vec![None; unit.value_count()];
    for (node, block) in cfg.nodes.iter().enumerate().filter(|(_, block)| block.reachable) {
        for op in &unit.ops[block.ops.clone()] {
            if let Some(result) = op.result {
                definitions[result.index()] = Some(Definition { node, op });
            }
        }
    }

    let mut output = unit.clone();
    output.ops.clear();
    for (node, block) in cfg.nodes.iter().enumerate() {
        for at in block.ops.clone() {
            let op = &unit.ops[at];
            let done = output.ops.len();
            let mut site = Site {
                entry,
                unit,
                layouts,
                cfg: &cfg,
                definitions: &definitions,
                node,
                at,
                op,
                output: &mut output,
            };
            if !block.reachable || rule(&mut site).is_none() {
                output.ops.truncate(done);
                output.ops.push(op.clone());
            }
        }
    }
    output
}
