//! Specializes a unit that has no labels: removes block parameters that merge one value, and
//! folds integer ops and branches on constants.

use smallvec::SmallVec;

use crate::ir::cfg::{Cfg, NodeId};
use crate::ir::{Const, Descr, Edge, IrError, Op, Opcode, Operand, Type, Unit};

/// What each value has been found to equal.
struct Replacements(Vec<Option<Operand>>);

impl Replacements {
    fn resolve(&self, mut operand: Operand) -> Operand {
        while let Some(replacement) = operand.value().and_then(|value| self.0[value.index()]) {
            operand = replacement;
        }
        operand
    }
}

/// An edge, by the index of its terminator and its position there.
#[derive(Clone, Copy)]
struct EdgeAt {
    terminator: usize,
    edge: usize,
}

/// The edges into a node.
type Incoming = SmallVec<[EdgeAt; 2]>;

/// Makes one pass in reverse postorder over a unit with this graph, and tells whether it changed
/// the unit.
pub(crate) fn fold(unit: &mut Unit, cfg: &Cfg) -> Result<bool, IrError> {
    let mut found = Replacements(vec![None; unit.value_count()]);
    let mut incoming = vec![Incoming::new(); cfg.nodes.len()];
    for &node in &cfg.order {
        let terminator = cfg.nodes[node].ops.end - 1;
        for edge in 0..unit.ops[terminator].edges().len() {
            incoming[cfg.succs(node)[edge]].push(EdgeAt { terminator, edge });
        }
    }
    for &node in &cfg.order {
        merge_params(unit, cfg, node, &incoming[node], &mut found);
        for op in &unit.ops[cfg.nodes[node].ops.clone()] {
            if let Some(result) = op.result
                && let Some(bits) = evaluate(op, &found)
            {
                found.0[result.index()] = Some(Const::new(result.ty(), bits).into());
            }
        }
    }
    let has_replaced = found.0.iter().any(Option::is_some);
    if has_replaced {
        for &node in cfg.order.iter().skip(1) {
            drop_params(unit, cfg.nodes[node].ops.start, &incoming[node], &found);
        }
        unit.ops.retain(|op| op.result.is_none_or(|result| found.0[result.index()].is_none()));
        for op in &mut unit.ops {
            op.for_each_use_mut(|operand| *operand = found.resolve(*operand));
        }
    }
    let mut has_decided = false;
    for op in &mut unit.ops {
        if let Some(edge) = decided_edge(op) {
            *op = Op::new(Opcode::Goto, None, &[], Descr::Edges(vec![edge])).on_line(op.line);
            has_decided = true;
        }
    }
    if has_decided {
        unit.drop_unreachable_blocks()?;
    }
    Ok(has_replaced || has_decided)
}

/// Removes the replaced parameters of the block that starts at `header`, and their arguments.
fn drop_params(unit: &mut Unit, header: usize, incoming: &Incoming, found: &Replacements) {
    let stays =
        |param: &Operand| param.value().is_some_and(|param| found.0[param.index()].is_none());
    let mut params = std::mem::take(&mut unit.ops[header].args);
    for &EdgeAt { terminator, edge } in incoming {
        let mut params = params.iter();
        unit.ops[terminator].edges_mut()[edge].args.retain(|_| params.next().is_some_and(stays));
    }
    params.retain(|param| stays(param));
    unit.ops[header].args = params;
}

fn merge_params(
    unit: &Unit,
    cfg: &Cfg,
    node: NodeId,
    incoming: &Incoming,
    found: &mut Replacements,
) {
    for (position, param) in cfg.params(unit, node).enumerate() {
        let args = incoming.iter().map(|&EdgeAt { terminator, edge }| {
            found.resolve(unit.ops[terminator].edges()[edge].args[position])
        });
        let mut others = args.filter(|&arg| arg != param.into());
        found.0[param.index()] = others.next().filter(|&first| others.all(|other| other == first));
    }
}

fn decided_edge(op: &Op) -> Option<Edge> {
    let tested = op.args.first()?.constant()?;
    let edge = match op.opcode {
        Opcode::Branch => &op.edges()[usize::from(tested.bits == 0)],
        Opcode::Switch => {
            op.edges().iter().find(|edge| edge.key.is_none_or(|key| key == tested.signed()))?
        }
        _ => return None,
    };
    Some(Edge::new(edge.block, edge.args.iter().copied()))
}

/// The result of an integer op on constants.
fn evaluate(op: &Op, found: &Replacements) -> Option<u64> {
    let constant = |operand: &Operand| found.resolve(*operand).constant();
    let left = constant(op.args.first()?)?;
    let right = constant(op.args.last()?)?;
    let a = left.bits;
    let b = right.bits;
    let count = b as u32 % left.ty.bits();
    Some(match op.opcode {
        Opcode::IntAdd => a.wrapping_add(b),
        Opcode::IntSub => a.wrapping_sub(b),
        Opcode::IntMul => a.wrapping_mul(b),
        Opcode::IntAnd => a & b,
        Opcode::IntOr => a | b,
        Opcode::IntXor => a ^ b,
        Opcode::IntNeg => a.wrapping_neg(),
        Opcode::IntInvert => !a,
        Opcode::IntLshift => a << count,
        Opcode::IntRshift => (left.signed() >> count) as u64,
        Opcode::UintRshift => a >> count,
        Opcode::IntLt => (left.signed() < right.signed()).into(),
        Opcode::IntLe => (left.signed() <= right.signed()).into(),
        Opcode::IntGt => (left.signed() > right.signed()).into(),
        Opcode::IntGe => (left.signed() >= right.signed()).into(),
        Opcode::IntEq => (a == b).into(),
        Opcode::IntNe => (a != b).into(),
        Opcode::UintLt => (a < b).into(),
        Opcode::UintLe => (a <= b).into(),
        Opcode::UintGt => (a > b).into(),
        Opcode::UintGe => (a >= b).into(),
        Opcode::IntIsTrue => (a != 0).into(),
        Opcode::IntIsZero => (a == 0).into(),
        Opcode::IntTrunc | Opcode::IntZext => a,
        Opcode::IntSext => left.signed() as u64,
        Opcode::SameAs if left.ty != Type::Ref => a,
        _ => return None,
    })
}
