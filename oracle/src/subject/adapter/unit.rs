//! A unit as an adapter gets it, with each name resolved to an offset, a size or an address.

use sidexit_ir::case::Helper;
use sidexit_ir::layout::{ITEMS_OFFSET, LENGTH_OFFSET};
use sidexit_ir::{Class, Const, Descr, Effect, Literal, Op, Opcode, Operand, StructId, Type, Unit};

use super::greeting::Mode;
use super::request::{self, Edge, Field, Values};
use crate::machine::Placement;
use crate::subject::{Refusal, Runtime};

/// The bits of an operand that is no value.
pub(super) fn literal(operand: Operand, placement: &Placement) -> Literal {
    operand.literal().unwrap_or_else(|| Const::new(operand.ty(), placement.bits(operand)).into())
}

pub(super) fn resolved(
    unit: &Unit,
    mode: Mode,
    runtime: &mut Runtime<'_>,
) -> Result<request::Unit, Refusal> {
    let mut resolver = Resolver { runtime, mode, values: Values::default() };
    let inputs = unit.inputs.iter().map(|&input| resolver.number(input.into())).collect();
    let ops = unit.ops.iter().map(|op| resolver.op(op)).collect::<Result<_, _>>()?;
    Ok(request::Unit { values: resolver.values, inputs, ops })
}

struct Resolver<'a, 'r> {
    runtime: &'a mut Runtime<'r>,
    mode: Mode,
    values: Values,
}

impl Resolver<'_, '_> {
    fn number(&mut self, operand: Operand) -> u32 {
        match operand {
            Operand::Value(value) => self.values.variable(value.index(), value.ty()),
            _ => self.values.constant(literal(operand, &self.runtime.image.placement)),
        }
    }

    fn numbers(&mut self, operands: &[Operand]) -> Vec<u32> {
        operands.iter().map(|&operand| self.number(operand)).collect()
    }

    fn op(&mut self, op: &Op) -> Result<request::Op, Refusal> {
        let to = op.result.map(|result| self.number(result.into()));
        let mut args = op.args.clone();
        let mut helper = None;
        if let Descr::Call { .. } = op.descr {
            let callee = &mut args[op.opcode.info().args.len() - 1];
            let bits = match *callee {
                Operand::Global(id, _) if self.mode == Mode::Run => {
                    helper = Some(Helper::of(*callee).map_or("answer", Helper::name));
                    id.0.into()
                }
                _ => self.runtime.callee(op).0,
            };
            *callee = Const::new(Type::I64, bits).into();
        }
        let mut resolved = request::Op::new(op.opcode.name(), to, self.numbers(&args));
        if let Some(helper) = helper {
            resolved.set("helper", Field::Name(helper));
        }
        resolved.assume(op.promises);
        if let Some(exit) = &op.exit {
            resolved.set_number("exit", exit.id.0);
            let values = exit.args.iter().map(|arg| arg.map(|arg| self.number(arg))).collect();
            resolved.set("values", Field::WithHoles(values));
        }
        match &op.descr {
            Descr::Label(label) => resolved.set_number("label", label.0),
            Descr::Block(block) => resolved.set_number("block", block.0),
            Descr::Edges(_) => self.add_edges(op, &mut resolved),
            Descr::Positions(positions) => {
                let positions = positions.iter().map(|&position| position.into()).collect();
                resolved.set("positions", Field::Numbers(positions));
            }
            &Descr::Call { abi, ret } => {
                resolved.set("abi", Field::Name(abi.name()));
                resolved.set_item(ret.filter(|item| to.is_some() && item.is_narrow()));
            }
            &Descr::Loop(id) => {
                resolved.set_number("loop", id.0);
                if self.mode != Mode::Run {
                    resolved.set_number("cell", self.runtime.entry_cell(id)?);
                }
            }
            _ => self.add_layout(op, &mut resolved),
        }
        Ok(resolved)
    }

    fn add_edges(&mut self, op: &Op, resolved: &mut request::Op) {
        if op.opcode == Opcode::Switch {
            let keys = op.edges().iter().filter_map(|edge| edge.key);
            let keys = keys.map(|key| self.values.key(key, op.args[0].ty())).collect();
            resolved.set("keys", Field::Numbers(keys));
        }
        let edges = op.edges().iter();
        let edges = edges.map(|edge| Edge { block: edge.block.0, args: self.numbers(&edge.args) });
        resolved.set("edges", Field::Edges(edges.collect()));
    }

    fn add_layout(&self, op: &Op, resolved: &mut request::Op) {
        use Opcode::*;
        let layouts = self.runtime.layouts();
        let field = match op.descr {
            Descr::Field(owner, index) => layouts.field(owner, index),
            _ => None,
        };
        let stride = || layouts.stride(op.array_class()).expect("an array has items");
        let is_about_exception = matches!(
            op.opcode,
            GuardNoException | GuardException | SaveException | RestoreException
        );
        if is_about_exception && self.mode != Mode::Run {
            resolved.set_number("exception", self.runtime.exception());
        }
        if op.opcode.effect() == Effect::Allocate {
            resolved.set_number("allocator", self.runtime.allocator());
        }
        match (op.opcode, &op.descr) {
            (RawLoad | RawStore, _) => resolved.set_item(op.item(layouts)),
            (GetfieldGc | SetfieldGc, _) => {
                resolved.set_item(op.item(layouts));
                resolved.set_number("offset", field.expect("the op names a field").offset);
            }
            (GcLoadIndexed | GcStoreIndexed, _) => {
                resolved.set_item(op.item(layouts));
                resolved.set_number("offset", ITEMS_OFFSET);
            }
            (ArraylenGc | Strlen | Unicodelen, _) => resolved.set_number("offset", LENGTH_OFFSET),
            (
                GetarrayitemGc | SetarrayitemGc | GetinteriorfieldGc | SetinteriorfieldGc
                | Strgetitem | Strsetitem | Copystrcontent | Unicodegetitem | Unicodesetitem
                | Copyunicodecontent,
                _,
            ) => {
                resolved.set_item(op.item(layouts).or(op.array_class().item()));
                let offset = field.map_or(ITEMS_OFFSET, |field| field.offset_in_array());
                resolved.set_number("offset", offset);
                resolved.set_number("stride", stride());
            }
            (NewArray | NewArrayClear | Newstr | Newunicode, _) => {
                resolved.set_number("class", op.array_class().number());
                resolved.set_number("size", ITEMS_OFFSET);
                resolved.set_number("stride", stride());
                resolved.set_number("offset", LENGTH_OFFSET);
            }
            (GuardGcType, _) => resolved.set_number("class", op.array_class().number()),
            (GuardIsObject, _) => resolved.set_number("class", Class::Struct(StructId(0)).number()),
            (_, &Descr::Struct(id)) => {
                resolved.set_number("class", Class::Struct(id).number());
                match op.opcode {
                    New | NewWithVtable => resolved.set_number("size", layouts[id].size),
                    GuardSubclass => resolved.set_number("parents", self.runtime.parents()),
                    _ => {}
                }
            }
            _ => {}
        }
    }
}
