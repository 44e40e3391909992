//! What a rule sees of an op and its surroundings, and how it writes the replacement.

use sidexit_ir::cfg::{Cfg, NodeId};
use sidexit_ir::{Const, Descr, Entry, Layouts, Op, Opcode, Operand, Type, Unit};

#[derive(Clone, Copy)]
pub struct Definition<'a> {
    pub node: NodeId,
    pub op: &'a Op,
}

/// The op `op`, at position `at` of `unit`, in the block `node`.
pub struct Site<'a> {
    pub entry: Entry,
    pub unit: &'a Unit,
    pub layouts: &'a Layouts,
    pub cfg: &'a Cfg,
    /// For each value, the op whose result it is.
    pub definitions: &'a [Option<Definition<'a>>],
    pub node: NodeId,
    pub at: usize,
    pub op: &'a Op,
    pub output: &'a mut Unit,
}

/// One condition of a rule, for use with `?`.
pub fn require(condition: bool) -> Option<()> {
    condition.then_some(())
}

/// An integer constant, cut to `ty`.
pub fn int(ty: Type, value: i64) -> Operand {
    Const::new(ty, value as u64).into()
}

/// The operands of `op`, if it has one of these opcodes.
pub fn operands<const N: usize>(op: &Op, opcodes: &[Opcode]) -> Option<[Operand; N]> {
    require(opcodes.contains(&op.opcode))?;
    op.args[..].try_into().ok()
}

impl<'a> Site<'a> {
    /// The label whose arguments are in scope here.
    pub fn label(&self) -> Option<&'a Op> {
        let region = &self.cfg.nodes[self.cfg.nodes[self.node].region];
        region.is_label.then(|| &self.unit.ops[region.ops.start])
    }

    /// The op that computes `operand`. A label's argument has none, since any jump may set it.
    pub fn def(&self, operand: Operand) -> Option<&'a Op> {
        let definition = self.definitions[operand.value()?.index()]?;
        require(self.label().is_none_or(|label| !label.args.contains(&operand)))?;
        require(self.cfg.dominates(definition.node, self.node))?;
        Some(definition.op)
    }

    /// The constant that `operand` is, or is a copy of.
    pub fn constant(&self, mut operand: Operand) -> Option<Const> {
        while let Some([source]) = self.def(operand).and_then(|op| operands(op, &[Opcode::SameAs]))
        {
            operand = source;
        }
        operand.constant()
    }

    /// Matches `opcode(x, constant)`, in either order if the op commutes.
    pub fn with_constant(&self, op: &Op, opcodes: &[Opcode]) -> Option<(Operand, Const)> {
        use Opcode::{IntAdd, IntAnd, IntEq, IntMul, IntNe, IntOr, IntXor};
        let [left, right] = operands(op, opcodes)?;
        if let Some(constant) = self.constant(right) {
            return Some((left, constant));
        }
        require(matches!(op.opcode, IntAdd | IntMul | IntAnd | IntOr | IntXor | IntEq | IntNe))?;
        Some((right, self.constant(left)?))
    }

    /// The ops of this block that come before this one, the nearest first.
    pub fn earlier(&self) -> impl Iterator<Item = &'a Op> + use<'a> {
        self.unit.ops[self.cfg.nodes[self.node].ops.start..self.at].iter().rev()
    }

    /// Adds an op to the replacement, and gives its result.
    pub fn emit(&mut self, opcode: Opcode, ty: Type, args: &[Operand]) -> Operand {
        let result = self.output.new_value(ty);
        self.output.ops.push(Op::new(opcode, Some(result), args, Descr::None));
        result.into()
    }

    /// Ends the replacement with `op`.
    pub fn replace(&mut self, op: Op) -> Option<()> {
        self.output.ops.push(op);
        Some(())
    }

    /// Ends the replacement with an op that defines the old result, and promises nothing.
    pub fn becomes(&mut self, opcode: Opcode, args: &[Operand]) -> Option<()> {
        self.replace(Op::new(opcode, self.op.result, args, Descr::None))
    }

    /// Ends the replacement with the old op, after `change` has seen each operand that it reads.
    pub fn change_uses(&mut self, change: impl Fn(Operand) -> Option<Operand>) -> Option<()> {
        require(self.op.opcode != Opcode::Label)?;
        let mut op = self.op.clone();
        op.for_each_use_mut(|operand| *operand = change(*operand).unwrap_or(*operand));
        self.replace(op)
    }
}
