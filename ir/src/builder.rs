//! Builds a [`Unit`] op by op.

use super::{
    BlockId, Descr, Edge, Exit, ExitId, LabelId, Op, Opcode, Operand, Place, Rule, Type, Unit,
    Value,
};

/// Appends ops to a unit. Nothing is checked until the unit is compiled.
#[derive(Debug, Default)]
pub struct Builder {
    unit: Unit,
    blocks: u32,
}

impl Builder {
    pub fn new() -> Builder {
        Builder::default()
    }

    pub fn input(&mut self, ty: Type) -> Value {
        let value = self.unit.new_value(ty);
        self.unit.inputs.push(value);
        value
    }

    /// Appends an op whose result type follows from its signature and its operands. A comparison
    /// of scalars gives an `i`, and one of vectors a vector of `i1`.
    ///
    /// # Panics
    /// If it does not follow; use [`Builder::typed`] for loads, calls and conversions.
    pub fn op(&mut self, opcode: Opcode, args: &[Operand]) -> Value {
        let info = opcode.info();
        let generic = info.args.iter().position(|place| place.is_generic());
        let ty = match (info.result, generic) {
            (_, Some(at)) if info.rule == Rule::Truth && args[at].ty().is_vector() => {
                args[at].ty().with_lane(Type::I1).expect("no lane is narrower")
            }
            (Some(Place::Is(ty)), _) => ty,
            (Some(result), Some(at)) if result.is_generic() => args[at].ty(),
            _ => panic!("the result type of {} does not follow from its operands", info.name),
        };
        self.typed(opcode, ty, args, Descr::None)
    }

    /// Appends an op with a result of type `ty`.
    pub fn typed(&mut self, opcode: Opcode, ty: Type, args: &[Operand], descr: Descr) -> Value {
        let result = self.unit.new_value(ty);
        self.push(Op::new(opcode, Some(result), args, descr));
        result
    }

    /// Appends an op that has no result.
    pub fn effect(&mut self, opcode: Opcode, args: &[Operand], descr: Descr) {
        self.push(Op::new(opcode, None, args, descr));
    }

    pub fn guard(&mut self, opcode: Opcode, args: &[Operand], exit: ExitId, fail_args: &[Operand]) {
        let exit = Exit::new(exit, fail_args.iter().copied().map(Some));
        self.push(Op::new(opcode, None, args, Descr::None).with_exit(exit));
    }

    pub fn finish(&mut self, exit: ExitId, values: &[Operand]) {
        self.guard(Opcode::Finish, &[], exit, values);
    }

    pub fn label(&mut self, label: LabelId, values: &[Value]) {
        let args: Vec<Operand> = values.iter().copied().map(Operand::Value).collect();
        self.effect(Opcode::Label, &args, Descr::Label(label));
    }

    pub fn jump(&mut self, label: LabelId, args: &[Operand]) {
        self.effect(Opcode::Jump, args, Descr::Label(label));
    }

    /// Reserves a block, so that edges can name it before it starts.
    pub fn new_block(&mut self) -> BlockId {
        self.blocks += 1;
        BlockId(self.blocks - 1)
    }

    /// Starts `block` and returns its parameters.
    pub fn block(&mut self, block: BlockId, params: &[Type]) -> Vec<Value> {
        let params: Vec<Value> = params.iter().map(|&ty| self.unit.new_value(ty)).collect();
        let args: Vec<Operand> = params.iter().copied().map(Operand::Value).collect();
        self.effect(Opcode::Block, &args, Descr::Block(block));
        params
    }

    pub fn goto(&mut self, edge: Edge) {
        self.effect(Opcode::Goto, &[], Descr::Edges(vec![edge]));
    }

    pub fn branch(&mut self, condition: Operand, yes: Edge, no: Edge) {
        self.effect(Opcode::Branch, &[condition], Descr::Edges(vec![yes, no]));
    }

    /// Appends any op.
    pub fn push(&mut self, op: Op) {
        self.unit.ops.push(op);
    }

    /// The unit so far.
    pub fn unit_mut(&mut self) -> &mut Unit {
        &mut self.unit
    }

    pub fn build(self) -> Unit {
        self.unit
    }
}
