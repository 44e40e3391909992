//! Selected code as regalloc2 wants to see it.
//!
//! regalloc2 has no constants and no named slots, so each load or store of those is an instruction
//! here. Nor does it tell where a block's parameters are. So a block with parameters gets a head: a
//! block of one jump that reads them all, whose operands give their locations.

use std::ops::Range;

use regalloc2::{
    Algorithm, Block, Inst, InstRange, MachineEnv, Operand, OperandConstraint, OperandKind,
    OperandPos, PReg, PRegSet, RegClass, VReg,
};
use sidexit_backend::mir::{self, Code, Location, Policy, Reg, RegisterFile, Role, Safepoint};
use sidexit_ir::Type;

/// What one of regalloc2's instructions stands for.
#[derive(Clone, Copy, Debug)]
pub(super) enum Meaning {
    /// Nothing: it only completes the graph.
    Glue,
    /// An instruction of ours.
    Ours,
    /// The head of this block of ours.
    Head(usize),
    Load(Location),
    Store(Location),
}

#[derive(Debug)]
pub(super) struct Instruction {
    pub meaning: Meaning,
    /// The instruction of ours that moves come before, if they come before this one.
    pub next: Option<usize>,
    pub operands: Vec<Operand>,
    /// The index in [`Code::operands`] of each operand, if it has one.
    pub origins: Vec<usize>,
    clobbers: PRegSet,
}

#[derive(Debug, Default)]
struct Node {
    insts: Range<usize>,
    params: Vec<VReg>,
    /// For the one successor.
    args: Vec<VReg>,
    succs: Vec<Block>,
    preds: Vec<Block>,
}

#[derive(Debug)]
pub(super) struct Function {
    pub insts: Vec<Instruction>,
    pub machine: MachineEnv,
    /// The operands whose location needs no allocator.
    pub settled: Vec<(usize, Location)>,
    /// The slots below this one are the code's own; regalloc2's follow.
    pub first_slot: u32,
    nodes: Vec<Node>,
    vregs: usize,
    /// For each instruction, the block that it ends.
    ends: Vec<Option<usize>>,
}

pub(super) fn physical(reg: Reg) -> PReg {
    PReg::new(reg.number().into(), if reg.is_float() { RegClass::Float } else { RegClass::Int })
}

fn class(ty: Type) -> RegClass {
    if ty.is_float() { RegClass::Float } else { RegClass::Int }
}

fn virtual_of(code: &Code, vreg: mir::VReg) -> VReg {
    VReg::new(vreg.index(), class(code.ty(vreg)))
}

fn fixed_locations(code: &Code) -> impl Iterator<Item = Location> {
    code.operands.iter().filter_map(|operand| {
        if let Policy::Fixed(location) = operand.policy { Some(location) } else { None }
    })
}

fn by_class(regs: impl Iterator<Item = Reg>) -> [PRegSet; 3] {
    let mut sets = [PRegSet::empty(); 3];
    for reg in regs {
        sets[usize::from(reg.is_float())].add(physical(reg));
    }
    sets
}

/// A register that an operand names must be one that regalloc2 may choose too.
fn machine(code: &Code, file: &RegisterFile) -> MachineEnv {
    let named =
        fixed_locations(code).filter_map(Location::reg).filter(|&reg| !file.allowed.contains(reg));
    MachineEnv {
        preferred_regs_by_class: by_class(file.allowed.iter()),
        non_preferred_regs_by_class: by_class(named),
        scratch_by_class: [
            Some(physical(file.int_scratch)),
            Some(physical(file.float_scratch)),
            None,
        ],
        fixed_stack_slots: Vec::new(),
    }
}

struct Writer<'a> {
    code: &'a Code,
    file: &'a RegisterFile,
    function: Function,
    /// Where the slots start that operands with [`Policy::Slot`] are stored in.
    first_temporary: u32,
    has_references: bool,
    /// Whether an instruction with an exit reads all its operands late.
    reads_late: bool,
}

impl Function {
    pub fn new(
        code: &Code,
        file: &RegisterFile,
        algorithm: Algorithm,
        reads_late: bool,
    ) -> Function {
        let named = fixed_locations(code).filter_map(|location| {
            if let Location::Slot(slot) = location { Some(slot + 1) } else { None }
        });
        let first_slot = named.fold(file.first_slot, u32::max);
        let function = Function {
            insts: Vec::new(),
            machine: machine(code, file),
            settled: Vec::new(),
            first_slot,
            nodes: Vec::new(),
            vregs: code.vregs.len(),
            ends: Vec::new(),
        };
        let has_references =
            code.vregs.iter().any(|info| info.ty == Type::Ref && info.constant.is_none());
        let mut writer = Writer {
            code,
            file,
            function,
            first_temporary: first_slot,
            has_references,
            reads_late,
        };
        writer.blocks(algorithm);
        writer.function
    }

    fn link(&mut self, from: usize, to: usize) {
        self.nodes[from].succs.push(Block::new(to));
        self.nodes[to].preds.push(Block::new(from));
    }
}

impl Writer<'_> {
    fn push(
        &mut self,
        meaning: Meaning,
        next: Option<usize>,
        operands: Vec<Operand>,
    ) -> &mut Instruction {
        self.function.ends.push(None);
        self.function.insts.push_mut(Instruction {
            meaning,
            next,
            operands,
            origins: Vec::new(),
            clobbers: PRegSet::empty(),
        })
    }

    /// Makes a block of the instructions since the last one.
    fn end_block(&mut self, params: Vec<VReg>, args: Vec<VReg>) -> usize {
        let Function { nodes, insts, ends, .. } = &mut self.function;
        let insts = nodes.last().map_or(0, |last| last.insts.end)..insts.len();
        ends[insts.end - 1] = Some(nodes.len());
        nodes.push(Node { insts, params, args, ..Node::default() });
        nodes.len() - 1
    }

    fn blocks(&mut self, algorithm: Algorithm) {
        let code = self.code;
        self.push(Meaning::Glue, None, Vec::new());
        let root = self.end_block(Vec::new(), Vec::new());
        let mut reached = vec![false; code.blocks.len()];
        // The first and the last node of each block of ours.
        let mut firsts = Vec::new();
        let mut lasts = Vec::new();
        for block in 0..code.blocks.len() {
            let params = if block == 0 { &[] } else { code.params(block) };
            let params: Vec<VReg> =
                params.iter().map(|param| virtual_of(code, param.vreg)).collect();
            let outside = (!reached[block]).then(|| self.way_in(&params));
            let head = (!params.is_empty()).then(|| self.head(block, params, algorithm));
            let body = self.body(block);
            let first = head.unwrap_or(body);
            if let Some(outside) = outside {
                self.function.link(root, outside);
                self.function.link(outside, first);
            }
            if let Some(head) = head {
                self.function.link(head, body);
            }
            firsts.push(first);
            lasts.push(body);
            for &succ in code.succs(block) {
                reached[succ] = true;
            }
        }
        for (block, &last) in lasts.iter().enumerate() {
            for &succ in code.succs(block) {
                self.function.link(last, firsts[succ]);
            }
        }
    }

    /// Stands for the other units that jump to a label, since regalloc2 wants every block to be
    /// reached.
    fn way_in(&mut self, params: &[VReg]) -> usize {
        let mut args = Vec::new();
        for param in params {
            let arg = VReg::new(self.function.vregs, param.class());
            self.function.vregs += 1;
            self.push(Meaning::Glue, None, vec![Operand::reg_def(arg)]);
            args.push(arg);
        }
        self.push(Meaning::Glue, None, Vec::new());
        self.end_block(Vec::new(), args)
    }

    /// Between blocks a value has one place, which for fastalloc is its slot.
    fn head(&mut self, block: usize, params: Vec<VReg>, algorithm: Algorithm) -> usize {
        let constraint = if matches!(algorithm, Algorithm::Ion) {
            OperandConstraint::Any
        } else {
            OperandConstraint::Stack
        };
        let uses = params
            .iter()
            .map(|&param| Operand::new(param, constraint, OperandKind::Use, OperandPos::Early));
        let origins =
            self.code.insts[self.code.blocks[block].insts.start].operand_range().collect();
        self.push(Meaning::Head(block), None, uses.collect()).origins = origins;
        self.end_block(params, Vec::new())
    }

    fn body(&mut self, block: usize) -> usize {
        let code = self.code;
        let insts = code.blocks[block].insts.clone();
        for inst in insts.start + usize::from(block != 0)..insts.end {
            self.instruction(inst);
        }
        let passed = code
            .operands_of(insts.end - 1)
            .iter()
            .filter(|operand| operand.policy == Policy::Edge && operand.is_read());
        self.end_block(Vec::new(), passed.map(|arg| virtual_of(code, arg.vreg)).collect())
    }

    fn clobbers(&self, inst: usize) -> PRegSet {
        let info = &self.code.insts[inst];
        // The collector cannot see into the registers that a callee has saved.
        let hides_references = self.has_references && info.safepoint == Safepoint::Slots;
        let hiding = self.file.allocatable.iter().filter(|reg| hides_references && !reg.is_float());
        let mut clobbers = PRegSet::empty();
        for reg in info.clobbers.iter().chain(hiding) {
            clobbers.add(physical(reg));
        }
        clobbers
    }

    fn operand(
        &self,
        inst: usize,
        vreg: VReg,
        role: Role,
        constraint: OperandConstraint,
    ) -> Operand {
        let info = &self.code.insts[inst];
        // Our instructions may destroy their clobbers before they have read all else.
        let reads_late = !info.clobbers.is_empty() || (self.reads_late && info.state_len > 0);
        let is_fixed = matches!(constraint, OperandConstraint::FixedReg(_));
        let (kind, position) = match role {
            Role::Use if is_fixed || !reads_late => (OperandKind::Use, OperandPos::Early),
            Role::Use | Role::LateUse => (OperandKind::Use, OperandPos::Late),
            Role::Temp => (OperandKind::Def, OperandPos::Early),
            Role::Def => (OperandKind::Def, OperandPos::Late),
        };
        Operand::new(vreg, constraint, kind, position)
    }

    fn instruction(&mut self, inst: usize) {
        let code = self.code;
        let mut clobbers = self.clobbers(inst);
        let mut operands = Vec::new();
        let mut origins = Vec::new();
        let mut arriving = Vec::new();
        let mut temporary = self.first_temporary;
        for index in code.insts[inst].operand_range() {
            let mir::Operand { vreg: ours, role, policy, .. } = code.operands[index];
            if ours == mir::VReg::HOLE {
                continue;
            }
            let vreg = virtual_of(code, ours);
            if code.is_constant(ours) {
                let constant = Location::Const(ours);
                if matches!(policy, Policy::Any | Policy::Recorded) {
                    self.function.settled.push((index, constant));
                    continue;
                }
                self.push(Meaning::Load(constant), Some(inst), vec![Operand::reg_def(vreg)]);
            }
            let constraint = match policy {
                Policy::Edge => continue,
                Policy::Any | Policy::Recorded => OperandConstraint::Any,
                Policy::Register => OperandConstraint::Reg,
                Policy::SameAsFirst => OperandConstraint::Reuse(0),
                Policy::Fixed(Location::Reg(reg)) => OperandConstraint::FixedReg(physical(reg)),
                Policy::Fixed(_) | Policy::Slot => {
                    let location = match policy {
                        Policy::Fixed(location) => location,
                        _ => Location::Slot(temporary),
                    };
                    temporary += u32::from(policy == Policy::Slot);
                    self.function.settled.push((index, location));
                    if role == Role::Def {
                        arriving.push((location, vreg));
                    } else {
                        self.push(
                            Meaning::Store(location),
                            Some(inst),
                            vec![Operand::reg_use(vreg)],
                        );
                    }
                    continue;
                }
            };
            if let (Role::Def | Role::Temp, OperandConstraint::FixedReg(reg)) = (role, constraint) {
                clobbers.remove(reg);
            }
            operands.push(self.operand(inst, vreg, role, constraint));
            origins.push(index);
        }
        self.function.first_slot = self.function.first_slot.max(temporary);
        let written = self.push(Meaning::Ours, Some(inst.max(1)), operands);
        written.origins = origins;
        written.clobbers = clobbers;
        for (location, vreg) in arriving {
            self.push(Meaning::Load(location), Some(inst + 1), vec![Operand::reg_def(vreg)]);
        }
    }
}

impl regalloc2::Function for Function {
    fn num_insts(&self) -> usize {
        self.insts.len()
    }

    fn num_blocks(&self) -> usize {
        self.nodes.len()
    }

    fn entry_block(&self) -> Block {
        Block::new(0)
    }

    fn block_insns(&self, block: Block) -> InstRange {
        let insts = &self.nodes[block.index()].insts;
        InstRange::new(Inst::new(insts.start), Inst::new(insts.end))
    }

    fn block_succs(&self, block: Block) -> &[Block] {
        &self.nodes[block.index()].succs
    }

    fn block_preds(&self, block: Block) -> &[Block] {
        &self.nodes[block.index()].preds
    }

    fn block_params(&self, block: Block) -> &[VReg] {
        &self.nodes[block.index()].params
    }

    fn is_ret(&self, inst: Inst) -> bool {
        self.ends[inst.index()].is_some_and(|node| self.nodes[node].succs.is_empty())
    }

    fn is_branch(&self, inst: Inst) -> bool {
        self.ends[inst.index()].is_some() && !self.is_ret(inst)
    }

    fn branch_blockparams(&self, block: Block, _: Inst, _: usize) -> &[VReg] {
        &self.nodes[block.index()].args
    }

    fn inst_operands(&self, inst: Inst) -> &[Operand] {
        &self.insts[inst.index()].operands
    }

    fn inst_clobbers(&self, inst: Inst) -> PRegSet {
        self.insts[inst.index()].clobbers
    }

    fn num_vregs(&self) -> usize {
        self.vregs
    }

    fn spillslot_size(&self, _: RegClass) -> usize {
        1
    }
}
