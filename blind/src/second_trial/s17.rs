use sidexit_ir::Opcode::Switch;
use sidexit_ir::{Descr, Edge};

use crate::site::{Site, require};

/// Drops the cases of a switch that lead where its default does, with the same arguments.
///
/// It lacks the comparison of constant arguments: it compares values, and takes all else as alike.
pub fn rewrite(site: &mut Site<'_>) -> Option<()> {
    require(site.op.opcode == Switch)?;
    let default = site.op.edges().last()?;
    let is_like_default = |edge: &Edge| {
        edge.block == default.block
            && edge.args.iter().zip(&default.args).all(|(a, b)| a.value() == b.value())
    };
    let mut edges = site.op.edges().to_vec();
    edges.retain(|edge| edge.key.is_none() || !is_like_default(edge));
    let mut switch = site.op.clone();
    switch.descr = Descr::Edges(edges);
    site.replace(switch)
}
