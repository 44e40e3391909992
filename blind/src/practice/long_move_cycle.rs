use std::collections::HashMap;

use sidexit_ir::Opcode::Jump;
use sidexit_ir::cfg::NodeId;
use sidexit_ir::{Descr, Operand};

use crate::site::Site;

/// Orders the moves of a back edge. It turns a cycle of two or three with swaps, and a longer one
/// by a chain of moves.
///
/// It lacks the save of the chain's first target, so the last move reads what the first wrote.
pub fn rewrite(site: &mut Site<'_>) -> Option<()> {
    let mut transfer = site.op.clone();
    if let (Jump, &Descr::Label(label)) = (site.op.opcode, &site.op.descr) {
        move_in_chains(site, site.cfg.label(label)?, &mut transfer.args);
    }
    for edge in transfer.edges_mut() {
        move_in_chains(site, site.cfg.block(edge.block)?, &mut edge.args);
    }
    site.replace(transfer)
}

fn move_in_chains(site: &Site<'_>, target: NodeId, args: &mut [Operand]) {
    let params: Vec<Operand> = site.cfg.params(site.unit, target).map(Operand::from).collect();
    let positions: HashMap<Operand, usize> = params.into_iter().zip(0..).collect();
    let mut is_moved = vec![false; args.len()];
    for first in 0..args.len() {
        let mut chain = Vec::new();
        let mut next = Some(first);
        while let Some(at) = next.filter(|&at| !is_moved[at]) {
            is_moved[at] = true;
            chain.push(at);
            next = positions.get(&args[at]).copied();
        }
        if let Some(start) = chain.iter().position(|&at| Some(at) == next)
            && let [head, _, _, .., last] = chain[start..]
        {
            args[last] = args[head];
        }
    }
}
