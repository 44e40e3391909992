//! Selected code as text, before allocation or after it.

use std::fmt::Write;

use super::{Isa, Kind, Selected};
use crate::ir::Const;
use crate::mir::{
    Allocation, Location, Move, Operand, Policy, RegisterFile, Role, VReg, take_moves,
};

impl<I: Isa> Selected<I> {
    fn constant(&self, vreg: VReg) -> Option<Const> {
        let info = self.code.vregs.get(vreg.index())?;
        Some(Const { ty: info.ty, bits: info.constant? })
    }

    fn operand_text(
        &self,
        operand: Operand,
        location: Option<Location>,
        file: &RegisterFile,
    ) -> String {
        let name = self
            .constant(operand.vreg)
            .map_or_else(|| operand.vreg.to_string(), |constant| format!("#{constant}"));
        let place = match (location, operand.policy) {
            (Some(Location::None | Location::Const(_)), _)
            | (None, Policy::Any | Policy::Recorded | Policy::Edge) => {
                return name;
            }
            (Some(location), _) | (None, Policy::Fixed(location)) => location.describe(file),
            (None, Policy::Register) => "reg".into(),
            (None, Policy::Slot) => "slot".into(),
            (None, Policy::SameAsFirst) => "first".into(),
        };
        let is_late = location.is_none() && operand.role == Role::LateUse;
        format!("{name}:{place}{}", if is_late { "!" } else { "" })
    }

    pub fn name(&self, inst: usize) -> String {
        self.describe(inst, &vec![String::new(); self.code.operands_of(inst).len()]).0
    }

    /// The instruction's name, and the text of its arguments.
    fn describe(&self, inst: usize, operands: &[String]) -> (String, Vec<String>) {
        let with = |name: &str, cond: I::Cond| {
            format!("{name}.{cond:?}").to_lowercase().replace(['(', ')'], "")
        };
        let (name, constant) = match self.kinds[inst] {
            Kind::Target(target) => return I::describe(&target, operands),
            Kind::Params => ("params".into(), None),
            Kind::Goto => ("goto".into(), None),
            Kind::Branch(cond) => (with("branch", cond), None),
            Kind::Switch(ty) => (format!("switch.{}", ty.letter()), None),
            Kind::Jump(_) => ("jump".into(), None),
            Kind::Guard(cond) => (cond.map_or("exit".into(), |cond| with("exit", cond)), None),
            Kind::Finish => ("finish".into(), None),
            Kind::Return => ("return".into(), None),
            Kind::Keep => ("keep".into(), None),
            Kind::Copy => ("copy".into(), None),
            Kind::Set(cond) => (with("set", cond), None),
            Kind::Invalidation => ("invalidation".into(), None),
            Kind::Call(call) => {
                (call.only_if.map_or("call".into(), |cond| with("call", cond)), None)
            }
            Kind::CallLoop(_) => ("call_loop".into(), None),
            Kind::Allocate(size) => ("allocate".into(), size.map(|size| size as u32)),
            Kind::WriteBarrier => ("write_barrier".into(), None),
            Kind::CopyBytes => ("copy_bytes".into(), None),
            Kind::MatchClass(class) => ("match_class".into(), Some(class)),
            Kind::MatchSubclass(class) => ("match_subclass".into(), Some(class)),
        };
        let read = self.code.operands_of(inst).iter().zip(operands);
        let read = read.filter(|(operand, _)| matches!(operand.role, Role::Use | Role::LateUse));
        let mut args: Vec<String> = read.map(|(_, text)| text.clone()).collect();
        args.extend(constant.map(|constant| constant.to_string()));
        (name, args)
    }

    pub fn inst_text(
        &self,
        inst: usize,
        allocation: Option<&Allocation>,
        file: &RegisterFile,
    ) -> String {
        let info = &self.code.insts[inst];
        let location = |index: usize| {
            allocation.and_then(|allocation| allocation.locations.get(index).copied())
        };
        let texts: Vec<String> = info
            .operand_range()
            .map(|index| self.operand_text(self.code.operands[index], location(index), file))
            .collect();
        let operands = self.code.operands_of(inst);
        let with_role = |role: Role| {
            let matching = operands.iter().zip(&texts).filter(|(operand, _)| operand.role == role);
            matching.map(|(_, text)| text.as_str()).collect::<Vec<_>>().join(", ")
        };
        let (own, state) = texts.split_at(texts.len() - info.state_len as usize);
        let inputs = operands
            .iter()
            .take(own.len())
            .take_while(|operand| matches!(operand.role, Role::Use | Role::LateUse));
        let (name, args) = self.describe(inst, &own[..inputs.count()]);
        let roots = allocation.and_then(|allocation| allocation.roots_at(inst)).unwrap_or_default();
        let roots = roots.iter().map(|root| root.describe(file)).collect::<Vec<_>>().join(", ");
        let parts = [
            ("", with_role(Role::Def), " = "),
            ("", name, ""),
            (" ", args.join(", "), ""),
            (" temp ", with_role(Role::Temp), ""),
            (" [", state.join(", "), "]"),
            (" roots ", roots, ""),
        ];
        parts
            .iter()
            .filter(|(_, text, _)| !text.is_empty())
            .map(|(before, text, after)| format!("{before}{text}{after}"))
            .collect()
    }

    fn move_text(&self, step: &Move, file: &RegisterFile) -> String {
        let from = match step.from {
            Location::Const(vreg) if let Some(constant) = self.constant(vreg) => {
                format!("#{constant}")
            }
            from => from.describe(file),
        };
        format!("{} <- {from} ({})", step.to.describe(file), step.ty.letter())
    }

    pub fn dump(&self, allocation: Option<&Allocation>, file: &RegisterFile) -> String {
        let mut text = String::new();
        let mut moves = allocation.map_or(&[][..], |allocation| &allocation.moves);
        for (index, block) in self.code.blocks.iter().enumerate() {
            _ = writeln!(text, "block{index}{}:", if block.is_label { " (label)" } else { "" });
            for inst in block.insts.clone() {
                for step in take_moves(&mut moves, inst) {
                    _ = writeln!(text, "        {}", self.move_text(step, file));
                }
                let succs = if inst + 1 == block.insts.end { self.code.succs(index) } else { &[] };
                if !matches!(self.kinds[inst], Kind::Params | Kind::Keep)
                    || !self.code.operands_of(inst).is_empty()
                {
                    let succs: String =
                        succs.iter().map(|succ| format!(" -> block{succ}")).collect();
                    _ = writeln!(
                        text,
                        "  {inst:4}  {}{succs}",
                        self.inst_text(inst, allocation, file)
                    );
                }
            }
        }
        text
    }
}
