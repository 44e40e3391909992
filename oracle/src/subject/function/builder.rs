//! Appends instructions to a function, keeping to those that the compiler has.

use rustc_hash::{FxHashMap, FxHashSet};
use sidexit_ir::{Effect, ExitId, LoopId, Opcode, Promises, Signature, Type};

use super::graph::{Block, BlockIndex, Checked, Compute, End, Function, Inst, Jump, Var};
use super::operation::{Operation, Relation, Sign};
use super::spelling::{Spelling, Spellings};

/// What the translator needs to know of a compiler.
pub struct Dialect<'a> {
    pub spellings: Spellings,
    /// Whether the subject can spell an operation with these operands and this result. Where it
    /// cannot, the operation is expanded into simpler ones.
    pub has: &'a dyn Fn(Operation, &[Type], Type) -> bool,
    /// The same for [`Inst::Checked`].
    pub has_checked: &'a dyn Fn(Checked, Sign, Type) -> bool,
}

impl Dialect<'_> {
    /// That of a compiler that has every operation.
    pub fn plain(spellings: Spellings) -> Dialect<'static> {
        Dialect { spellings, has: &|_, _, _| true, has_checked: &|_, _, _| true }
    }

    /// Whether an op that only computes can be translated, with no promise, into what the compiler
    /// has.
    pub fn can_compute(&self, signature: Signature) -> bool {
        let Some(result) = signature.result else { return true };
        let mut builder = Builder::new(self);
        let mut args: Vec<Var> = signature.operands().iter().map(|&ty| builder.var(ty)).collect();
        if signature.opcode == Opcode::VecShuffle {
            args.push(builder.positions((0..result.lanes()).map(|_| 0)));
        }
        if signature.opcode == Opcode::IntSignext {
            for bytes in [1, 2, 4] {
                args[1] = builder.constant(result, bytes);
                builder.arithmetic(signature.opcode, &args, result, Promises::NONE);
            }
        } else if signature.opcode.effect() == Effect::Overflow {
            builder.overflowing(signature.opcode, args[0], args[1]);
        } else {
            builder.arithmetic(signature.opcode, &args, result, Promises::NONE);
        }
        !builder.lacks
    }
}

/// What [`Inst::Checked`] gives.
#[derive(Clone, Copy)]
pub(super) struct Wrapped {
    pub value: Var,
    pub overflowed: Var,
}

/// A block under construction.
struct Draft {
    params: Vec<Var>,
    insts: Vec<Inst>,
    end: Option<End>,
    is_cold: bool,
    /// Its place in the function, once it has been started.
    position: Option<usize>,
}

pub(super) struct Builder<'a> {
    dialect: &'a Dialect<'a>,
    blocks: Vec<Draft>,
    current: BlockIndex,
    started: usize,
    var_count: usize,
    constants: FxHashMap<Var, Vec<u128>>,
    /// The condition that each truth was made from.
    pub truths: FxHashMap<Var, Var>,
    /// The latest draw for the op that is being translated.
    spelling: Spelling,
    /// Whether an instruction has been appended that the compiler does not have.
    lacks: bool,
}

impl<'a> Builder<'a> {
    /// It starts in the entry, which is block 0.
    pub fn new(dialect: &'a Dialect<'a>) -> Builder<'a> {
        let mut builder = Builder {
            dialect,
            blocks: Vec::new(),
            current: 0,
            started: 0,
            var_count: 0,
            constants: FxHashMap::default(),
            truths: FxHashMap::default(),
            spelling: Spelling::default(),
            lacks: false,
        };
        let entry = builder.new_block([Type::I64]);
        builder.switch_to(entry);
        builder
    }

    /// Puts the blocks in the order in which they were started.
    pub fn finish(self, id: LoopId, slot_size: u32, guards: FxHashSet<ExitId>) -> Function {
        assert!(!self.lacks, "the subject's support admits an op that its dialect lacks");
        let mut drafts = self.blocks;
        let positions: Vec<usize> =
            drafts.iter().map(|draft| draft.position.expect("each block is started")).collect();
        drafts.sort_by_key(|draft| draft.position);
        let mut blocks = Vec::with_capacity(drafts.len());
        for Draft { params, insts, end, is_cold, .. } in drafts {
            let mut end = end.expect("each block is ended");
            for jump in jumps(&mut end) {
                jump.to = positions[jump.to];
            }
            blocks.push(Block { params, insts, end, is_cold });
        }
        Function {
            id,
            blocks,
            var_count: self.var_count,
            slot_size,
            spelling: self.dialect.spellings.for_op(Opcode::Finish).derive(1),
            constants: self.constants,
            guards,
        }
    }

    pub fn var(&mut self, ty: Type) -> Var {
        self.var_count += 1;
        Var { index: self.var_count - 1, ty: if ty == Type::Ref { Type::I64 } else { ty } }
    }

    pub fn new_block(&mut self, types: impl IntoIterator<Item = Type>) -> BlockIndex {
        let params = types.into_iter().map(|ty| self.var(ty)).collect();
        let draft = Draft { params, insts: Vec::new(), end: None, is_cold: false, position: None };
        self.blocks.push(draft);
        self.blocks.len() - 1
    }

    pub fn params(&self, block: BlockIndex) -> &[Var] {
        &self.blocks[block].params
    }

    pub fn current(&self) -> BlockIndex {
        self.current
    }

    /// Starts `block`, or goes back to it. Something must jump to it already.
    pub fn switch_to(&mut self, block: BlockIndex) {
        self.current = block;
        if self.blocks[block].position.is_none() {
            self.blocks[block].position = Some(self.started);
            self.started += 1;
        }
    }

    pub fn set_cold(&mut self) {
        self.blocks[self.current].is_cold = true;
    }

    pub fn push(&mut self, inst: Inst) {
        self.blocks[self.current].insts.push(inst);
    }

    pub fn end(&mut self, end: End) {
        self.blocks[self.current].end = Some(end);
    }

    pub fn jump(&mut self, to: BlockIndex, args: &[Var]) {
        self.end(End::Jump(Jump { to, args: args.to_vec() }));
    }

    pub fn branch(&mut self, condition: Var, yes: BlockIndex, no: BlockIndex) {
        let [yes, no] = [yes, no].map(|to| Jump { to, args: Vec::new() });
        self.end(End::Branch { condition, yes, no });
    }

    pub fn start_op(&mut self, opcode: Opcode) {
        self.spelling = self.dialect.spellings.for_op(opcode);
    }

    /// The next draw within the op.
    pub fn draw(&mut self) -> Spelling {
        self.spelling = self.spelling.derive(0);
        self.spelling
    }

    /// Keeps what `build` appends to this block only if the compiler has all of it.
    pub fn attempt<T>(&mut self, build: impl FnOnce(&mut Self) -> Option<T>) -> Option<T> {
        let length = self.blocks[self.current].insts.len();
        let lacked = std::mem::take(&mut self.lacks);
        let result = build(self).filter(|_| !self.lacks);
        self.lacks = lacked;
        if result.is_none() {
            self.blocks[self.current].insts.truncate(length);
        }
        result
    }

    pub fn lanes(&mut self, ty: Type, lanes: impl IntoIterator<Item = u128>) -> Var {
        let var = self.var(ty);
        self.constants.insert(var, lanes.into_iter().map(|bits| bits & ty.lane_mask()).collect());
        self.push(Inst::Constant(var));
        var
    }

    /// A constant with these bits in each lane.
    pub fn constant(&mut self, ty: Type, bits: u128) -> Var {
        self.lanes(ty, (0..ty.lanes()).map(|_| bits))
    }

    pub fn word(&mut self, bits: u64) -> Var {
        self.constant(Type::I64, bits.into())
    }

    /// The last operand of a shuffle.
    pub fn positions(&mut self, positions: impl IntoIterator<Item = u32>) -> Var {
        let lanes: Vec<u128> = positions.into_iter().map(u128::from).collect();
        let ty = Type::I8.vector(lanes.len() as u32).expect("a shuffle gives a vector");
        self.lanes(ty, lanes)
    }

    pub fn known_lanes(&self, var: Var) -> Option<&[u128]> {
        self.constants.get(&var).map(Vec::as_slice)
    }

    /// The bits of a constant whose lanes are all the same.
    pub fn known(&self, var: Var) -> Option<u128> {
        let lanes = self.known_lanes(var)?;
        lanes.iter().all(|&lane| lane == lanes[0]).then_some(lanes[0])
    }

    /// The operation itself if the compiler has it, and else its expansion.
    pub fn promised(
        &mut self,
        operation: Operation,
        args: &[Var],
        ty: Type,
        promises: Promises,
    ) -> Var {
        let result = self.var(ty);
        let types: Vec<Type> = args.iter().map(|arg| arg.ty).collect();
        if !(self.dialect.has)(operation, &types, result.ty) {
            if let Some(expanded) = self.expand(operation, args, result.ty) {
                return expanded;
            }
            self.lacks = true;
        }
        let spelling = self.draw();
        let args = args.to_vec();
        self.push(Inst::Compute(Compute { result, operation, args, promises, spelling }));
        result
    }

    pub fn compute(&mut self, operation: Operation, args: &[Var], ty: Type) -> Var {
        self.promised(operation, args, ty, Promises::NONE)
    }

    /// An operation whose result has the type of its first operand.
    pub fn apply(&mut self, operation: Operation, args: &[Var]) -> Var {
        self.compute(operation, args, args[0].ty)
    }

    /// The same, with a constant as the second operand.
    pub fn apply_with(&mut self, operation: Operation, first: Var, bits: u128) -> Var {
        let second = self.constant(first.ty, bits);
        self.apply(operation, &[first, second])
    }

    pub fn less(&mut self, sign: Sign, a: Var, b: Var) -> Var {
        self.apply(Operation::Compare(Relation::Less, sign), &[a, b])
    }

    pub fn equals(&mut self, value: Var, bits: u128) -> Var {
        self.apply_with(Operation::Compare(Relation::Equal, Sign::Unsigned), value, bits)
    }

    pub fn is_negative(&mut self, value: Var) -> Var {
        self.apply_with(Operation::Compare(Relation::Less, Sign::Signed), value, 0)
    }

    pub fn select(&mut self, condition: Var, yes: Var, no: Var) -> Var {
        self.compute(Operation::Select, &[condition, yes, no], yes.ty)
    }

    pub fn checked(&mut self, operation: Checked, sign: Sign, a: Var, b: Var) -> Wrapped {
        if !(self.dialect.has_checked)(operation, sign, a.ty) {
            return self.expand_checked(operation, sign, a, b);
        }
        let result = self.var(a.ty);
        let overflowed = self.var(a.ty);
        let spelling = self.draw();
        self.push(Inst::Checked { result, overflowed, operation, sign, args: [a, b], spelling });
        Wrapped { value: result, overflowed }
    }
}

fn jumps(end: &mut End) -> Vec<&mut Jump> {
    match end {
        End::Jump(jump) => vec![jump],
        End::Branch { yes, no, .. } => vec![yes, no],
        End::Switch { cases, default, .. } => {
            cases.iter_mut().map(|(_, jump)| jump).chain([default]).collect()
        }
        End::Return(_) => Vec::new(),
    }
}
