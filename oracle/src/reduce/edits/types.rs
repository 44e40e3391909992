//! Edits that narrow types, drop lanes and turn vectors into scalars.
//!
//! Ops tie the types of their operands together, so an edit changes a type wherever it stands in
//! the case. Each op that no longer fits its types is then replaced by one that does.

use std::collections::BTreeSet;

use sidexit_ir::case::{Case, Step};
use sidexit_ir::{Const, Descr, Literal, Op, Opcode, Operand, Rule, Takes, Type, Value};

use super::constants::for_each_operand;
use crate::reduce::tidy::copy_of;

/// The widths that machines have, which are tried first.
const USUAL_WIDTHS: [u32; 5] = [8, 16, 32, 64, 128];
/// An unusual width may matter only for lying between two usual ones.
const UNUSUAL_WIDTHS: [u32; 5] = [1, 9, 17, 33, 65];

#[derive(Clone, Copy, Debug)]
pub(in crate::reduce) enum Retyping {
    /// Scalars and lanes of the type `from` get the narrower type `to`.
    Narrow { from: Type, to: Type, keep: Keep },
    /// Vectors of `lanes` lanes keep `kept` of them, from `first` on. One lane is a scalar.
    Lanes { lanes: u32, first: u32, kept: u32 },
    /// Every vector keeps half of its lanes, so a `bitcast` between two still fits.
    Halves { upper: bool },
}

/// Which bits of an integer constant are left when it is narrowed.
#[derive(Clone, Copy, Debug)]
pub(in crate::reduce) enum Keep {
    /// Half from each end. Small numbers stay, and the least and the greatest stay so.
    Ends,
    Lowest,
}

fn types_of(case: &Case) -> BTreeSet<Type> {
    let mut types = BTreeSet::new();
    for (_, unit) in case.units() {
        types.extend(unit.inputs.iter().map(|input| input.ty()));
        for op in &unit.ops {
            types.extend(op.defs().map(Value::ty));
            op.for_each_use(|operand| types.extend([operand.ty()]));
        }
    }
    types
}

pub(super) fn fewer_lanes(case: &Case) -> Vec<Retyping> {
    let mut counts: BTreeSet<u32> = types_of(case).into_iter().map(Type::lanes).collect();
    counts.remove(&1);
    let mut retypings = Vec::new();
    if counts.len() > 1 {
        retypings.extend([false, true].map(|upper| Retyping::Halves { upper }));
    }
    // A subject may lack the shorter vectors and still have the scalars.
    for lanes in counts.into_iter().rev() {
        let mut kept = lanes / 2;
        while kept > 0 {
            let firsts = (0..lanes).step_by(kept as usize);
            retypings.extend(firsts.map(|first| Retyping::Lanes { lanes, first, kept }));
            kept = if kept > 1 { 1 } else { 0 };
        }
    }
    retypings
}

pub(super) fn narrower(case: &Case) -> Vec<Retyping> {
    let lanes: BTreeSet<Type> = types_of(case).into_iter().map(Type::lane).collect();
    let mut retypings = Vec::new();
    for from in lanes {
        if from == Type::F64 {
            retypings.push(Retyping::Narrow { from, to: Type::F32, keep: Keep::Lowest });
        }
        if !from.is_int() {
            continue;
        }
        let mut widths = USUAL_WIDTHS.to_vec();
        if !widths.contains(&from.bits()) {
            widths.extend(UNUSUAL_WIDTHS);
        }
        for to in widths.into_iter().filter(|&bits| bits < from.bits()).filter_map(Type::int) {
            retypings.extend([Keep::Ends, Keep::Lowest].map(|keep| Retyping::Narrow {
                from,
                to,
                keep,
            }));
        }
    }
    retypings
}

impl Retyping {
    pub(super) fn apply(self, case: &mut Case) -> Option<()> {
        for step in &mut case.steps {
            match step {
                Step::Loop { unit, .. } | Step::Bridge { unit, .. } => {
                    for input in &mut unit.inputs {
                        *input = self.value(*input);
                    }
                    for op in &mut unit.ops {
                        *op = self.op(op)?;
                    }
                }
                _ => for_each_operand(step, |operand| *operand = self.operand(*operand)),
            }
            if let Step::Osr(osr) = step {
                for (value, _) in &mut osr.values {
                    *value = self.value(*value);
                }
            }
        }
        Some(())
    }

    fn ty(self, ty: Type) -> Type {
        let changed = match self {
            Retyping::Narrow { from, to, .. } if ty.lane() == from => ty.with_lane(to),
            Retyping::Lanes { lanes, kept, .. } if ty.lanes() == lanes => ty.lane().vector(kept),
            Retyping::Halves { .. } if ty.is_vector() => ty.lane().vector(ty.lanes() / 2),
            _ => None,
        };
        changed.unwrap_or(ty)
    }

    /// The lane of a `ty` that becomes lane 0.
    fn first_lane(self, ty: Type) -> u32 {
        match self {
            Retyping::Lanes { lanes, first, .. } if ty.lanes() == lanes => first,
            Retyping::Halves { upper: true } => ty.lanes() / 2,
            _ => 0,
        }
    }

    /// Where a lane of a `ty` goes, if it is kept.
    fn lane(self, ty: Type, lane: u32) -> Option<u32> {
        lane.checked_sub(self.first_lane(ty)).filter(|&moved| moved < self.ty(ty).lanes())
    }

    fn value(self, value: Value) -> Value {
        Value::new(value.index(), self.ty(value.ty()))
    }

    fn operand(self, operand: Operand) -> Operand {
        match (operand.value(), operand.literal()) {
            (Some(value), _) => self.value(value).into(),
            (_, Some(literal)) => self.literal(literal).into(),
            _ => operand,
        }
    }

    fn literal(self, literal: Literal) -> Literal {
        let ty = literal.ty();
        let lanes = literal.lanes().skip(self.first_lane(ty) as usize);
        match self {
            Retyping::Narrow { from, to, keep } if ty.lane() == from => {
                Literal::from_lanes(self.ty(ty), lanes.map(|bits| narrowed(bits, from, to, keep)))
            }
            _ => Literal::from_lanes(self.ty(ty), lanes),
        }
    }

    fn op(self, old: &Op) -> Option<Op> {
        let mut op = old.clone();
        op.result = old.result.map(|result| self.value(result));
        op.for_each_use_mut(|operand| *operand = self.operand(*operand));
        for (position, &arg) in old.args.iter().enumerate() {
            let stays = arg.value().is_none() && has_fixed_type(old, position);
            op.args[position] = if stays { arg } else { self.operand(arg) };
        }
        match op.opcode.info().rule {
            Rule::Raw => retype_access(old, &mut op),
            Rule::Narrow
            | Rule::Widen
            | Rule::Demote
            | Rule::Promote
            | Rule::Splat
            | Rule::Reduce => {
                let result = op.result?;
                if result.ty() == op.args[0].ty() {
                    return Some(copy_of(result, op.args[0]));
                }
            }
            Rule::Get | Rule::Set => return self.lane_access(old, op),
            Rule::Shuffle => return self.shuffle(old, op),
            _ if op.opcode == Opcode::Switch => self.retype_keys(old.args[0].ty(), &mut op),
            _ => {}
        }
        Some(op)
    }

    /// A `vec_get` or a `vec_set` follows its lane.
    fn lane_access(self, old: &Op, mut op: Op) -> Option<Op> {
        let ty = old.args[0].ty();
        let index = old.args[1].constant().map(|index| (index.bits % u64::from(ty.lanes())) as u32);
        let moved = index.and_then(|index| self.lane(ty, index));
        let is_dropped = index.is_some() && moved.is_none();
        if op.opcode == Opcode::VecSet && is_dropped {
            return Some(copy_of(op.result?, op.args[0]));
        }
        if !op.args[0].ty().is_vector() {
            let source = if op.opcode == Opcode::VecSet { op.args[2] } else { op.args[0] };
            return Some(copy_of(op.result?, source));
        }
        if index.is_some() && op.args[0].ty().lanes() < ty.lanes() {
            op.args[1] = i64::from(moved.unwrap_or(0)).into();
        }
        Some(op)
    }

    /// A position whose lane is dropped moves to another lane of the same operand.
    fn shuffle(self, old: &Op, mut op: Op) -> Option<Op> {
        let Descr::Positions(positions) = &old.descr else { return None };
        let result = op.result?;
        let old_lanes = old.args[0].ty().lanes();
        let lanes = op.args[0].ty().lanes();
        let first = self.first_lane(old.result?.ty()) as usize;
        let kept = &positions[first..first + result.ty().lanes() as usize];
        let moved = |&position: &u8| {
            let operand = u32::from(position) / old_lanes;
            (operand * lanes + u32::from(position) % lanes) as u8
        };
        let positions: Vec<u8> = kept.iter().map(moved).collect();
        let source = op.args[usize::from(positions[0]) / lanes as usize];
        let lane = i64::from(positions[0]) % i64::from(lanes);
        let replacement = |opcode, args| Op::new(opcode, Some(result), args, Descr::None);
        Some(match (result.ty().is_vector(), source.ty().is_vector()) {
            (false, false) => copy_of(result, source),
            (false, true) => replacement(Opcode::VecGet, &[source, lane.into()]),
            (true, false) => Op::new(Opcode::VecSplat, Some(result), &[source], Descr::None),
            (true, true) => {
                op.descr = Descr::Positions(positions);
                op
            }
        })
    }

    /// The keys of a `switch` on a `ty` are narrowed as its constants are.
    fn retype_keys(self, ty: Type, op: &mut Op) {
        for key in op.edges_mut().iter_mut().filter_map(|edge| edge.key.as_mut()) {
            let narrow = self.literal(Literal::splat(ty, i128::from(*key) as u128));
            *key = narrow.signed_lane(0) as i64;
        }
    }
}

/// Whether the operand at `position` is an address, an index or the like, or goes to a function.
fn has_fixed_type(op: &Op, position: usize) -> bool {
    let info = op.opcode.info();
    match info.rule {
        Rule::Fixed => position < info.args.len() || info.takes == Takes::Call,
        Rule::Raw | Rule::Atomic => position < 2,
        Rule::Get | Rule::Set => position == 1,
        _ => false,
    }
}

/// A raw access names the type that it loads or stores.
fn retype_access(old: &Op, op: &mut Op) {
    let accessed = |op: &Op| op.result.map_or_else(|| op.args[2].ty(), Value::ty);
    if accessed(op) != accessed(old) {
        op.descr = Descr::raw(accessed(op));
    }
}

fn narrowed(bits: u128, from: Type, to: Type, keep: Keep) -> u128 {
    if from == Type::F64 {
        let double = f64::from_bits(bits as u64);
        // A cast would leave a NaN's bits to the host.
        let single = if double.is_nan() { f32::NAN } else { double as f32 };
        return Const::from(single).bits.into();
    }
    match keep {
        Keep::Lowest => bits,
        Keep::Ends => {
            let lower_half = (1 << (to.bits() / 2)) - 1;
            (bits >> (from.bits() - to.bits())) & !lower_half | bits & lower_half
        }
    }
}
