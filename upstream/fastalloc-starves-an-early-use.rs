//! regalloc2 0.15.4: `fastalloc` refuses a function that `ion` allocates. As the `main.rs` of a
//! crate that depends on regalloc2, this prints `Ion: Ok(())` and `Fastalloc: Err(TooManyLiveRegs)`.

use regalloc2::{
    Algorithm, Block, Function, Inst, InstRange, MachineEnv, Operand, OperandConstraint,
    OperandKind, OperandPos, PReg, PRegSet, RegAllocError, RegClass, RegallocOptions, VReg,
};

/// One block. The last instruction returns.
struct Straight(Vec<Vec<Operand>>);

impl Function for Straight {
    fn num_insts(&self) -> usize {
        self.0.len()
    }
    fn num_blocks(&self) -> usize {
        1
    }
    fn entry_block(&self) -> Block {
        Block::new(0)
    }
    fn block_insns(&self, _: Block) -> InstRange {
        InstRange::new(Inst::new(0), Inst::new(self.0.len()))
    }
    fn block_succs(&self, _: Block) -> &[Block] {
        &[]
    }
    fn block_preds(&self, _: Block) -> &[Block] {
        &[]
    }
    fn block_params(&self, _: Block) -> &[VReg] {
        &[]
    }
    fn is_ret(&self, inst: Inst) -> bool {
        inst.index() + 1 == self.0.len()
    }
    fn is_branch(&self, _: Inst) -> bool {
        false
    }
    fn branch_blockparams(&self, _: Block, _: Inst, _: usize) -> &[VReg] {
        &[]
    }
    fn inst_operands(&self, inst: Inst) -> &[Operand] {
        &self.0[inst.index()]
    }
    fn inst_clobbers(&self, _: Inst) -> PRegSet {
        PRegSet::empty()
    }
    fn num_vregs(&self) -> usize {
        3
    }
    fn spillslot_size(&self, _: RegClass) -> usize {
        1
    }
}

/// There are two registers. One use needs a register, and two late uses may be anywhere.
pub fn allocate(algorithm: Algorithm) -> Result<(), RegAllocError> {
    let [a, b, c] = [0, 1, 2].map(|number| VReg::new(number, RegClass::Int));
    let late =
        |vreg| Operand::new(vreg, OperandConstraint::Any, OperandKind::Use, OperandPos::Late);
    let function = Straight(vec![
        vec![Operand::reg_def(a)],
        vec![Operand::reg_def(b)],
        vec![Operand::reg_def(c)],
        vec![Operand::reg_use(a), late(b), late(c)],
        vec![],
    ]);
    let register = |number| PReg::new(number, RegClass::Int);
    let none = PRegSet::empty();
    let machine = MachineEnv {
        preferred_regs_by_class: [none.with(register(0)).with(register(1)), none, none],
        non_preferred_regs_by_class: [none; 3],
        scratch_by_class: [Some(register(2)), None, None],
        fixed_stack_slots: Vec::new(),
    };
    let options = RegallocOptions { verbose_log: false, validate_ssa: true, algorithm };
    regalloc2::run(&function, &machine, &options).map(drop)
}

fn main() {
    for algorithm in [Algorithm::Ion, Algorithm::Fastalloc] {
        println!("{algorithm:?}: {:?}", allocate(algorithm));
    }
}
