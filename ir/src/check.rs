//! The IR check: each value is defined once, its definition dominates its uses, and names
//! are unique. Types are checked in `typing`, edges in [`cfg`](super::cfg).

use rustc_hash::FxHashSet;

use super::cfg::{Cfg, NodeId};
use super::declarations::{Declarations, Entry, ExitState};
use super::typing::{Typing, expect_types};
use super::{Descr, Effect, ExitId, IrError, Opcode, Operand, Type, Unit, Value};

const UNDEFINED: &str = "is not defined";

#[derive(Clone, Copy, Debug)]
struct Definition {
    value: Value,
    node: u32,
    /// The first op that may use the value.
    usable_from: u32,
}

/// Checks units, reusing its memory from one to the next.
#[derive(Debug, Default)]
pub struct Checker {
    /// The graph of the unit checked last.
    pub cfg: Cfg,
    definitions: Vec<Option<Definition>>,
    /// For each value, the label that listed it last.
    listed_by: Vec<u32>,
    nodes_by_region: Vec<NodeId>,
    exits: FxHashSet<ExitId>,
}

impl Checker {
    pub fn check(
        &mut self,
        declarations: &Declarations,
        entry: Entry,
        unit: &Unit,
    ) -> Result<(), IrError> {
        check_header(declarations, entry, unit)?;
        self.cfg.compute(unit)?;
        self.cfg.check_edges(unit)?;
        self.define_values(unit)?;
        check_stack_map_size(unit)?;
        self.exits.clear();
        self.listed_by.clear();
        self.listed_by.resize(unit.value_count(), u32::MAX);

        let mut nodes = std::mem::take(&mut self.nodes_by_region);
        nodes.clone_from(&self.cfg.order);
        nodes.sort_unstable_by_key(|&node| {
            (self.cfg.nodes[node].region, node != self.cfg.nodes[node].region, node)
        });
        let result =
            nodes.iter().try_for_each(|&node| self.check_node(declarations, entry, unit, node));
        self.nodes_by_region = nodes;
        result
    }

    fn define_values(&mut self, unit: &Unit) -> Result<(), IrError> {
        self.definitions.clear();
        self.definitions.resize(unit.value_count(), None);
        let mut define = |value: Value, node: NodeId, op: Option<usize>| {
            let definition = Definition {
                value,
                node: node as u32,
                usable_from: op.map_or(0, |op| op as u32 + 1),
            };
            match self.definitions.get_mut(value.index()).map(|slot| slot.replace(definition)) {
                Some(None) => Ok(()),
                Some(Some(_)) => Err(IrError::about(unit, op, value, "is defined twice")),
                None => Err(IrError::about(unit, op, value, "belongs to another unit")),
            }
        };
        for &input in &unit.inputs {
            define(input, 0, None)?;
        }
        for (index, node) in self.cfg.nodes.iter().enumerate() {
            for at in node.ops.clone() {
                for value in unit.ops[at].defs() {
                    define(value, index, Some(at))?;
                }
            }
        }
        Ok(())
    }

    fn check_node(
        &mut self,
        declarations: &Declarations,
        entry: Entry,
        unit: &Unit,
        node: NodeId,
    ) -> Result<(), IrError> {
        for at in self.cfg.nodes[node].ops.clone() {
            let op = &unit.ops[at];
            if let (Opcode::Label, &Descr::Label(id)) = (op.opcode, &op.descr) {
                if declarations.labels.contains_key(&id) && !matches!(entry, Entry::Osr(_)) {
                    return Err(IrError::at(unit, at, "this label is defined twice"));
                }
                self.list_label_args(unit, node, at)?;
            } else {
                self.check_operands(unit, node, at)?;
            }
            Typing { declarations, entry, unit, cfg: &self.cfg, at }.check()?;
            if let Some(exit) = &op.exit
                && !matches!(entry, Entry::Osr(_))
                && (declarations.exits.contains_key(&exit.id) || !self.exits.insert(exit.id))
            {
                return Err(IrError::at(unit, at, "another guard or finish has this name"));
            }
        }
        // The node that falls into a label supplies its arguments.
        if self.cfg.nodes.get(node + 1).is_some_and(|next| next.is_label) {
            let at = self.cfg.nodes[node].ops.end;
            for value in self.cfg.params(unit, node + 1) {
                self.check_use(unit, node, at, value)?;
            }
        }
        Ok(())
    }

    fn check_operands(&self, unit: &Unit, node: NodeId, at: usize) -> Result<(), IrError> {
        let mut wrong = None;
        unit.ops[at].for_each_use(
            #[inline(always)]
            |operand| {
                let is_wrong = match operand {
                    Operand::Value(value) => self.misuse(node, at, value).is_some(),
                    _ => operand.flaw().is_some(),
                };
                if is_wrong && wrong.is_none() {
                    wrong = Some(operand);
                }
            },
        );
        match wrong {
            None => Ok(()),
            Some(Operand::Value(value)) => self.check_use(unit, node, at, value),
            Some(constant) => Err(IrError::at(unit, at, constant.flaw().unwrap_or_default())),
        }
    }

    fn list_label_args(&mut self, unit: &Unit, node: NodeId, at: usize) -> Result<(), IrError> {
        for arg in &unit.ops[at].args {
            let value = arg.value().ok_or_else(|| {
                IrError::at(unit, at, "a label's arguments are values, never constants")
            })?;
            self.definition(value)
                .ok_or_else(|| IrError::about(unit, Some(at), value, UNDEFINED))?;
            if std::mem::replace(&mut self.listed_by[value.index()], node as u32) == node as u32 {
                return Err(IrError::about(unit, Some(at), value, "is listed twice in the label"));
            }
        }
        Ok(())
    }

    fn definition(&self, value: Value) -> Option<Definition> {
        self.definitions.get(value.index()).copied().flatten().filter(|found| found.value == value)
    }

    fn check_use(&self, unit: &Unit, node: NodeId, at: usize, value: Value) -> Result<(), IrError> {
        self.misuse(node, at, value)
            .map_or(Ok(()), |problem| Err(IrError::about(unit, Some(at), value, problem)))
    }

    /// What is wrong with using `value` at this op.
    #[inline(always)]
    fn misuse(&self, node: NodeId, at: usize, value: Value) -> Option<&'static str> {
        let Some(definition) = self.definition(value) else { return Some(UNDEFINED) };
        let home = definition.node as usize;
        let region = self.cfg.nodes[node].region;
        let is_early = (home == node) & (at < definition.usable_from as usize);
        if (self.listed_by[value.index()] == region as u32)
            | (!is_early & self.cfg.dominates(home, node))
        {
            None
        } else if is_early {
            Some("is used before its definition")
        } else if self.cfg.nodes[region].is_label && self.cfg.nodes[home].region != region {
            Some("is not an argument of the label above, so it is out of scope here")
        } else {
            Some("is used where its definition does not dominate")
        }
    }
}

/// Stack maps grow with live references times safepoints, which the limit on ops does not bound.
fn check_stack_map_size(unit: &Unit) -> Result<(), IrError> {
    if unit.ops.len() * unit.value_count() <= Unit::MAX_ROOTS {
        return Ok(());
    }
    // For each reference, the safepoints before its first mention and before its last.
    let mut spans: Vec<Option<(usize, usize)>> = vec![None; unit.value_count()];
    let mut mention = |value: Value, safepoints: usize| {
        if let Some(span) = spans.get_mut(value.index()).filter(|_| value.ty() == Type::Ref) {
            span.get_or_insert((safepoints, safepoints)).1 = safepoints;
        }
    };
    for &input in &unit.inputs {
        mention(input, 0);
    }
    let mut safepoints = 0;
    for op in &unit.ops {
        op.for_each_use(|operand| {
            if let Some(value) = operand.value() {
                mention(value, safepoints);
            }
        });
        safepoints += usize::from(matches!(op.opcode.effect(), Effect::Allocate | Effect::Call));
        for value in op.defs() {
            mention(value, safepoints);
        }
    }
    if spans.iter().flatten().map(|(first, last)| last - first).sum::<usize>() <= Unit::MAX_ROOTS {
        return Ok(());
    }
    Err(IrError::on_line(
        unit.line,
        format!("the unit's stack maps would list more than {} references", Unit::MAX_ROOTS),
    ))
}

fn check_header(declarations: &Declarations, entry: Entry, unit: &Unit) -> Result<(), IrError> {
    let refuse = |cause: String| Err(IrError::on_line(unit.line, cause));
    // A wide value counts once for each of its words.
    let input_words = || unit.inputs.iter().map(|input| input.ty().words()).sum::<usize>();
    if unit.ops.len() > Unit::MAX_OPS {
        return refuse(format!("the unit has more than {} ops", Unit::MAX_OPS));
    }
    match entry {
        Entry::Loop(id) | Entry::Osr(id) if declarations.loops.contains_key(&id) => {
            refuse("this loop is defined twice".into())
        }
        Entry::Loop(_) | Entry::Osr(_) if input_words() > Unit::MAX_INPUTS => {
            refuse(format!("the loop has more than {} inputs", Unit::MAX_INPUTS))
        }
        Entry::Loop(_) | Entry::Osr(_) => Ok(()),
        Entry::Bridge(guard) => match declarations.exits.get(&guard) {
            None => refuse("no compiled guard has this name".into()),
            Some(ExitState::Finish) => {
                refuse("a bridge attaches to a guard, and this is a finish".into())
            }
            Some(ExitState::Bridged) => refuse("this guard already has a bridge".into()),
            Some(ExitState::Open(types)) => {
                let inputs: Vec<_> = unit.inputs.iter().map(|&input| input.into()).collect();
                expect_types(unit, None, "the guard gives", types.iter().copied(), &inputs)
            }
        },
    }
}
