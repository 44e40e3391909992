use sidexit_ir::Opcode::{Block, SameAs};
use sidexit_ir::{Descr, Op, Operand};

use crate::site::{Site, require};

/// Replaces a block's parameter by the one operand that all edges pass, but for those that pass
/// the parameter back to itself.
///
/// It lacks the condition that what a back edge passes is this parameter, and not another of them.
pub fn rewrite(site: &mut Site<'_>) -> Option<()> {
    let (Block, &Descr::Block(block)) = (site.op.opcode, &site.op.descr) else { return None };
    require(site.cfg.nodes[site.node].region != site.node)?;
    let edges: Vec<_> =
        site.unit.ops.iter().flat_map(Op::edges).filter(|edge| edge.block == block).collect();
    let mut header = site.op.clone();
    let mut copies = Vec::new();
    for (position, param) in header.args.iter_mut().enumerate() {
        let passed: Option<Vec<Operand>> =
            edges.iter().map(|edge| edge.args.get(position).copied()).collect();
        let mut others = passed?.into_iter().filter(|arg| !site.op.args.contains(arg));
        if let Some(only) = others.next()
            && others.all(|arg| arg == only)
        {
            copies.push(Op::new(SameAs, param.value(), &[only], Descr::None));
            *param = site.output.new_value(param.ty()).into();
        }
    }
    site.output.ops.push(header);
    site.output.ops.extend(copies);
    Some(())
}
