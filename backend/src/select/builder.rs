//! What a target's lowering works with: questions about the graph, and the instruction being built.

use super::{Isa, Kind, KindOf, Selected, Surroundings};
use crate::Optimization;
use crate::faults::{Fault, planted};
use crate::ir::cfg::{Cfg, NodeId};
use crate::ir::{Const, Effect, Exit, Op, Opcode, Operand, Promises, Rule, Type, Unit, Value};
use crate::mir::{self, Inst, Policy, RegSet, Role, Safepoint, VReg, VRegInfo};
use crate::support::{self, Unsupported};

/// An operand with its names resolved.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Source {
    VReg(VReg),
    Const(Const),
}

impl Source {
    /// An `i` constant.
    pub fn number(bits: impl Into<u64>) -> Source {
        Source::Const(Const::new(Type::I64, bits.into()))
    }

    /// The constant of type `ty` with as many of these bits as it has room for.
    pub fn bits(ty: Type, bits: u64) -> Source {
        Source::Const(Const::new(ty, bits))
    }

    /// The constant of a float type that is nearest to `value`.
    pub fn float(ty: Type, value: f64) -> Source {
        Source::Const(if ty == Type::F32 { (value as f32).into() } else { value.into() })
    }

    pub fn constant(self) -> Option<Const> {
        if let Source::Const(constant) = self { Some(constant) } else { None }
    }
}

/// Whether the operands of `op` are promised to be none that it has a special rule for.
pub(crate) fn is_in_range(op: &Op) -> bool {
    op.promises.contains(Promises::IN_RANGE)
}

/// How many ops of each kind come before an op.
#[derive(Clone, Copy, Debug, Default)]
struct EffectsBefore {
    writes: u32,
    calls: u32,
    allocations: u32,
}

#[derive(Clone, Copy, Debug, Default)]
struct ValueFacts {
    /// The op that has the value as its result.
    producer: Option<u32>,
    uses: u32,
    ends_region: bool,
}

/// Memory that one selection leaves to the next. A value's own virtual register has its index.
#[derive(Debug, Default)]
pub(super) struct Workspace {
    facts: Vec<ValueFacts>,
    effects: Vec<EffectsBefore>,
    /// What each value stands for in the region being selected.
    pub sources: Vec<Source>,
    /// The entries of `sources` that the region's label has replaced.
    pub shadowed: Vec<(Value, Source)>,
    /// Whether an instruction selected so far reads each virtual register.
    pub read: Vec<bool>,
    pub nodes: Vec<NodeStart>,
}

/// What was made for a node of the graph.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct NodeStart {
    pub block: usize,
    /// For a label, the first virtual register of its parameters.
    pub first_param: u32,
}

pub(crate) struct Selector<'a, I: Isa> {
    pub unit: &'a Unit,
    pub(super) cfg: &'a Cfg,
    pub around: Surroundings<'a>,
    pub(super) out: &'a mut Selected<I>,
    pub(super) node: NodeId,
    /// The op being selected.
    pub(super) at: usize,
    /// The instruction being built.
    pending: Inst,
}

impl<'a, I: Isa> Selector<'a, I> {
    pub(super) fn new(
        unit: &'a Unit,
        cfg: &'a Cfg,
        around: Surroundings<'a>,
        out: &'a mut Selected<I>,
    ) -> Result<Self, Unsupported> {
        let code = &mut out.code;
        let work = &mut out.workspace;
        let values = unit.value_count();
        out.kinds.clear();
        code.blocks.clear();
        code.insts.clear();
        code.operands.clear();
        code.vregs.clear();
        code.vregs.resize(values, VRegInfo { ty: Type::I64, constant: None });
        work.facts.clear();
        work.facts.resize(values, ValueFacts::default());
        work.read.clear();
        work.read.resize(values, false);
        work.sources.clear();
        work.sources.extend((0..values as u32).map(|index| Source::VReg(VReg(index))));
        work.shadowed.clear();
        work.effects.clear();
        for input in &unit.inputs {
            code.vregs[input.index()].ty = input.ty();
        }
        let mut before = EffectsBefore::default();
        // This walk sees every operand anyway, so the search for what is lacking is seldom made.
        let mut may_lack = false;
        for (at, op) in unit.ops.iter().enumerate() {
            work.effects.push(before);
            let effect = op.opcode.effect();
            let is_overlooked =
                || planted(Fault::LoadPastAtomic) && op.opcode.info().rule == Rule::Atomic;
            before.writes += u32::from(effect == Effect::Write && !is_overlooked());
            before.calls += u32::from(effect == Effect::Call);
            before.allocations += u32::from(effect == Effect::Allocate);
            if let Some(result) = op.result {
                let facts = &mut work.facts[result.index()];
                facts.producer = Some(at as u32);
                facts.ends_region = op.opcode == Opcode::FinishRegion;
                code.vregs[result.index()].ty = result.ty();
            } else if op.opcode == Opcode::Block {
                for value in op.defs() {
                    code.vregs[value.index()].ty = value.ty();
                }
            }
            may_lack |= !op.opcode.is_version_1();
            op.for_each_use(|operand| match operand {
                // Blocks that nothing reaches are unchecked, and may name anything.
                Operand::Value(value) if let Some(facts) = work.facts.get_mut(value.index()) => {
                    facts.uses += 1
                }
                Operand::Wide(_) => may_lack = true,
                _ => {}
            });
        }
        if may_lack || code.vregs.iter().any(|info| info.ty.is_wide()) {
            support::check(around.options.target, unit)?;
        }
        Ok(Selector { unit, cfg, around, out, node: 0, at: 0, pending: Inst::default() })
    }

    pub fn enables(&self, optimization: Optimization) -> bool {
        self.around.options.enables(optimization)
    }

    #[inline(always)]
    pub fn source(&mut self, operand: Operand) -> Source {
        match operand {
            Operand::Value(value) if self.out.workspace.facts[value.index()].ends_region => {
                self.past_regions(value)
            }
            Operand::Value(value) => self.out.workspace.sources[value.index()],
            Operand::Const(constant) => Source::Const(constant),
            Operand::Wide(_) => unreachable!("wide types have been refused"),
            Operand::Global(id, ty) => Source::Const(Const::new(ty, self.around.linker.data(id))),
        }
    }

    /// A `finish_region` gives its argument.
    fn past_regions(&mut self, mut value: Value) -> Source {
        loop {
            let source = self.out.workspace.sources[value.index()];
            let producer = self.definition(source).map(|at| &self.unit.ops[at]);
            match producer.filter(|op| op.opcode == Opcode::FinishRegion) {
                Some(op) if let Some(inner) = op.args[0].value() => value = inner,
                Some(op) => return self.source(op.args[0]),
                None => return source,
            }
        }
    }

    /// The first `N` arguments of `op`.
    pub fn args<const N: usize>(&mut self, op: &Op) -> [Source; N] {
        let mut sources = [Source::VReg(VReg::HOLE); N];
        for (source, &arg) in sources.iter_mut().zip(&op.args[..N]) {
            *source = self.source(arg);
        }
        sources
    }

    pub fn ty(&self, source: Source) -> Type {
        match source {
            Source::VReg(vreg) => self.out.code.ty(vreg),
            Source::Const(constant) => constant.ty,
        }
    }

    fn facts(&self, source: Source) -> Option<ValueFacts> {
        let Source::VReg(vreg) = source else { return None };
        self.out.workspace.facts.get(vreg.index()).copied()
    }

    fn definition(&self, source: Source) -> Option<usize> {
        Some(self.facts(source)?.producer? as usize)
    }

    fn definition_in_block(&self, source: Source) -> Option<usize> {
        self.definition(source).filter(|at| self.cfg.nodes[self.node].ops.contains(at))
    }

    /// The op in this block that computes `source`.
    pub fn producer(&self, source: Source) -> Option<&'a Op> {
        self.definition_in_block(source).map(|at| &self.unit.ops[at])
    }

    /// Like [`Selector::producer`], if folding it into this user removes it.
    pub fn sole_producer(&self, source: Source) -> Option<&'a Op> {
        self.producer(source).filter(|_| self.facts(source).is_some_and(|facts| facts.uses == 1))
    }

    /// The load that gives `source`, if it may be done here instead.
    pub fn foldable_load(&self, source: Source) -> Option<&'a Op> {
        let load = self.sole_producer(source).filter(|op| op.opcode.effect() == Effect::Read)?;
        let (then, now) = self.effects_since(source)?;
        let calls_ignored = planted(Fault::LoadPastCall) && load.opcode == Opcode::RawLoad;
        let is_unchanged = then.writes == now.writes && (then.calls == now.calls || calls_ignored);
        (is_unchanged && self.enables(Optimization::LoadFolding)).then_some(load)
    }

    /// Whether `object` was allocated with no chance of a collection since.
    pub fn is_young(&self, object: Source) -> bool {
        if !self.producer(object).is_some_and(|op| op.opcode.effect() == Effect::Allocate) {
            return false;
        }
        let Some((then, now)) = self.effects_since(object) else { return false };
        let is_latest =
            then.allocations + 1 == now.allocations || planted(Fault::MissingWriteBarrier);
        is_latest && then.calls == now.calls && self.enables(Optimization::BarrierElision)
    }

    fn effects_since(&self, source: Source) -> Option<(EffectsBefore, EffectsBefore)> {
        let effects = &self.out.workspace.effects;
        Some((effects[self.definition_in_block(source)?], effects[self.at]))
    }

    /// Whether a later instruction reads `source`.
    pub fn lives_on(&self, source: Source) -> bool {
        matches!(source, Source::VReg(vreg) if self.out.workspace.read[vreg.index()])
    }

    /// The exit of the `guard_not_forced` behind the call being selected.
    pub fn lazy_exit(&self) -> Option<&'a Exit> {
        let next = self.unit.ops.get(self.at + 1)?;
        next.exit.as_deref().filter(|_| next.opcode == Opcode::GuardNotForced)
    }

    pub fn result(&self, op: &Op) -> VReg {
        VReg(op.result.expect("the op has a result").index() as u32)
    }

    pub fn new_vreg(&mut self, ty: Type) -> VReg {
        self.push_vreg(VRegInfo { ty, constant: None })
    }

    /// Gives a new virtual register that `define` fills.
    pub fn intermediate(&mut self, ty: Type, define: impl FnOnce(&mut Self, VReg)) -> Source {
        let vreg = self.new_vreg(ty);
        define(self, vreg);
        Source::VReg(vreg)
    }

    fn push_vreg(&mut self, info: VRegInfo) -> VReg {
        self.out.code.vregs.push(info);
        self.out.workspace.read.push(false);
        VReg(self.out.code.vregs.len() as u32 - 1)
    }

    /// Adds an operand to the instruction being built, and gives its position there.
    #[inline]
    pub(super) fn operand(&mut self, vreg: VReg, role: Role, policy: Policy) -> u8 {
        self.out.code.operands.push(mir::Operand { vreg, role, policy });
        self.pending.operands.end += 1;
        (self.pending.operands.len() - 1) as u8
    }

    #[inline(always)]
    fn read_as(&mut self, source: Source, role: Role, policy: Policy) -> u8 {
        let vreg = match source {
            Source::VReg(vreg) => vreg,
            Source::Const(Const { ty, bits }) => {
                self.push_vreg(VRegInfo { ty, constant: Some(bits) })
            }
        };
        self.out.workspace.read[vreg.index()] = true;
        self.operand(vreg, role, policy)
    }

    #[inline]
    pub fn read(&mut self, source: Source, policy: Policy) -> u8 {
        self.read_as(source, Role::Use, policy)
    }

    #[inline]
    pub fn read_late(&mut self, source: Source, policy: Policy) -> u8 {
        self.read_as(source, Role::LateUse, policy)
    }

    pub fn temp(&mut self, policy: Policy) -> u8 {
        let vreg = self.new_vreg(Type::I64);
        self.operand(vreg, Role::Temp, policy)
    }

    pub fn define(&mut self, vreg: VReg, policy: Policy) {
        self.operand(vreg, Role::Def, policy);
    }

    pub fn clobber(&mut self, regs: RegSet) {
        self.pending.clobbers = regs;
    }

    pub fn safepoint(&mut self, safepoint: Safepoint) {
        self.pending.safepoint = safepoint;
    }

    pub fn keep_flags(&mut self) {
        self.pending.keeps_flags = true;
    }

    /// Adds an exit's values as the last operands. `policy` gives `None` for one to leave out.
    pub fn state(&mut self, exit: &Exit, policy: impl Fn(&Self, Source) -> Option<Policy>) {
        for arg in &exit.args {
            let source = arg.map(|arg| self.source(arg));
            match source.zip(source.and_then(|source| policy(self, source))) {
                Some((source, policy)) => self.read_late(source, policy),
                None => self.operand(VReg::HOLE, Role::LateUse, Policy::Recorded),
            };
        }
        self.pending.state_len = exit.args.len() as u32;
    }

    /// Adds the fail args of `op`, to be found wherever they are.
    pub fn fail_args(&mut self, op: &Op) {
        self.state(op.exit.as_ref().expect("the op exits"), |_, _| Some(Policy::Recorded));
    }

    #[inline]
    pub fn emit(&mut self, kind: KindOf<I>) {
        let end = self.pending.operands.end;
        let inst =
            std::mem::replace(&mut self.pending, Inst { operands: end..end, ..Inst::default() });
        self.out.code.insts.push(Inst { origin: self.at as u32, ..inst });
        self.out.kinds.push(kind);
    }

    pub fn copy(&mut self, into: VReg, source: Source, policy: Policy) {
        self.read(source, policy);
        self.define(into, Policy::Register);
        self.emit(Kind::Copy);
    }
}
